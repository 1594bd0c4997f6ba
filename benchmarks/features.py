"""Every feature through every interface that has it, on small and large tasks: time, and peak memory."""

import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import rlengine as rl
from benchmarks.measuring import Bench, cost_in, cost_of_command, print_table
from benchmarks.shapes import SHAPES
from rlengine.arrivals import report as pool_report
from rlengine.files.exports import task_csv, updates_csv
from rlengine.tasks.kinds.pool import PoolSpec
from rlengine.warm_up import warm_up

STEPS, LOG_ROWS = 10_000_000, 1_000_000
NEVER = {"when": "delta_above", "bound": 1e9}
MOST_BYTES_IN_A_FILE = 90_000_000

Work = Callable[[], object]


@dataclass(frozen=True)
class Feature:
    name: str
    library: Work | None = None
    rest: Work | None = None
    page: Work | None = None
    command: tuple[str | Path, ...] = ()
    repeats: int = 1


def experiment_feature(bench: Bench, name: str, spec: Any, learners: list[dict[str, Any]], **size: int) -> Feature:
    experiment, task_file = {"task": spec, "learners": learners, **size}, bench.folder / "experiment-task.json"
    task_file.write_text(json.dumps(rl.load_task(spec).spec.as_json()))
    fields = {"task": spec if isinstance(spec, str) else "own", "task_json": json.dumps(spec), **size}
    fields |= {f"learners.{side}.{name}": each[name] for side, each in enumerate(learners) for name in each}

    def on_page() -> None:
        parts = {name: (None, str(value)) for name, value in {**fields, "learners": len(learners)}.items()}
        address = bench.call("POST", "/experiments", files=parts).headers["location"]
        bench.await_job(f"/api{address}")
        bench.call("GET", address)

    options = [f"--{name}={value}" for name, value in size.items()]
    options += [f"--learner={json.dumps(each)}" for each in learners]
    return Feature(
        name,
        lambda: rl.run_experiment(**experiment),
        lambda: bench.await_experiment(bench.call("POST", "/api/experiments", json=experiment).json()["id"]),
        on_page,
        ("compare", spec if isinstance(spec, str) else task_file, "--json", *options),
    )


def _features(bench: Bench, spec: Any) -> Iterator[Feature]:
    """In order: a later one goes on with the runs that an earlier one left."""
    get, post = partial(partial, bench.call, "GET"), partial(partial, bench.call, "POST")
    task, task_file, log_file = rl.load_task(spec), bench.folder / "task.json", bench.folder / "log.csv"
    task_file.write_text(task.spec.model_dump_json())
    setup = json.dumps({"task": spec})
    as_json = {"content": setup, "headers": {"content-type": "application/json"}}

    yield Feature(
        "create",
        lambda: rl.Run(spec),
        post("/api/sessions", **as_json),
        post("/sessions", files={"setup": (None, setup)}),
        ("run", task_file, "--steps", "0", "--no-exact"),
    )
    run = rl.Run(task)
    rest_key, page_key = (bench.call("POST", "/api/sessions?q=false", **as_json).json()["id"] for _ in range(2))
    api, page = f"/api/sessions/{rest_key}", f"/sessions/{page_key}"
    yield Feature(
        "step, 10 million",
        lambda: run.step(STEPS),
        post(f"{api}/steps?q=false", json={"count": STEPS}),
        post(f"{page}/steps?count={STEPS}"),
        ("run", task_file, "--steps", str(STEPS), "--no-exact"),
    )
    yield Feature("frame, 1 step", run.step, post(f"{api}/steps?q=false", json={}), post(f"{page}/steps"), repeats=25)
    past = STEPS * 7 // 9
    yield Feature("go back", lambda: run.at(past), get(f"{api}?q=false&step={past}"), get(f"{page}/frame?step={past}"))
    yield Feature(
        "run until, 1 million",
        lambda: run.until(NEVER),
        post(f"{api}/steps?q=false", json={"until": NEVER}),
        post(f"{page}/until?count=1000000", data={f"until.{name}": value for name, value in NEVER.items()}),
    )
    yield Feature(
        "edit",
        lambda: run.edit(add_to_q=1),
        partial(bench.call, "PATCH", f"{api}?q=false", json={"add_to_q": 1}),
        post(f"{page}/edits?edit.add_to_q=1"),
    )
    yield Feature(
        "solve",
        lambda: rl.exact.solve(replace(task.table)),
        post("/api/solutions", **as_json),
        get(f"{page}/truth?step=0"),
        ("solve", task_file, "--json"),
    )
    yield Feature("evaluate", lambda: rl.evaluate(run), get(f"{api}/evaluation"), get(f"{page}/dialogs/simulation"))

    if isinstance(task.spec, PoolSpec):
        yield from _pool_features(bench, task.spec, task_file)

    yield experiment_feature(bench, "experiment, 20 × 100,000", spec, [{}], runs=20, steps=100_000)

    rows = "".join(task_csv(task)).encode()
    upload = ("task.csv", rows) if len(rows) <= MOST_BYTES_IN_A_FILE else (task_file.name, task_file.read_bytes())
    yield Feature(
        f"import, {len(upload[1]) / 1e6:.2f} MB",
        lambda: rl.load_task(rl.read_task(upload[1], upload[0])),
        post("/api/task-imports", files={"file": upload}),
        post("/editor/uploads", files={"file": upload}),
    )
    del rows
    yield Feature(
        "export, 1 million updates",
        lambda: deque(updates_csv(run.replay(1, LOG_ROWS)), maxlen=0),
        get(f"{api}/updates.csv?limit={LOG_ROWS}"),
    )
    log = as_a_person_logs("".join(updates_csv(run.replay(1, LOG_ROWS))).encode())
    log_file.write_bytes(log)
    files = {"file": ("log.csv", log), "task": (None, task_file.read_bytes())}
    yield Feature(
        "check, 1 million rows",
        lambda: rl.check_log(log, None, task),
        post("/api/trace-checks", files=files, data={"learner": "{}"}),
        post("/check", files=files),
        ("check", log_file, "--task", task_file),
    )


def _pool_features(bench: Bench, pool: PoolSpec, task_file: Path) -> Iterator[Feature]:
    get, post = partial(partial, bench.call, "GET"), partial(partial, bench.call, "POST")
    spec, policy = pool.as_json(), ("--policy", "best-limits")
    request = {"task": spec, "policy": "best-limits"}
    yield Feature(
        "best limit rule",
        lambda: rl.exact.best_limit_rule(replace(rl.load_task(spec).table)),
        post("/api/limit-rules", json={"task": spec}),
        get("/policies", params={"task": json.dumps(spec)}),
        ("solve", task_file, "--no-critical-gamma"),
    )
    yield Feature(
        "will it hold",
        lambda: rl.sensitivity(spec, "best-limits"),
        post("/api/sensitivities", json=request),
        get("/policies", params={"task": json.dumps(spec), "vary": "load"}),
        ("solve", task_file, "--no-critical-gamma", *policy, "--vary", "load"),
    )
    yield Feature(
        "ship",
        lambda: rl.policy_python(spec, "best-limits"),
        post("/api/policy-exports", json=request),
        get("/policies", params={"task": json.dumps(spec), "chosen": "Best limit rule", "download": "py"}),
        ("ship", task_file, *policy),
    )

    yield arrivals_feature(bench, pool, LOG_ROWS)


def arrivals_feature(bench: Bench, pool: PoolSpec, rows: int) -> Feature:
    post, log_file = partial(partial, bench.call, "POST"), bench.folder / "arrivals.csv"
    _arrivals(pool, rows).write_csv(log_file, float_precision=6, datetime_format="%d.%m.%Y %H:%M:%S")
    fields = {"servers": str(pool.servers), "waiting": str(pool.waiting), "unit": "hour"}
    upload = {"files": {"file": (log_file.name, log_file.read_bytes())}, "data": fields}
    return Feature(
        f"fit and replay, {rows:,} arrivals",
        lambda: pool_report(rl.fit_pool(log_file, servers=pool.servers, waiting=pool.waiting, unit="hour")),
        post("/api/pool-fits", **upload),
        post("/arrivals", **upload),
        ("fit-pool", log_file, *(f"--{name}={value}" for name, value in fields.items())),
    )


def _arrivals(pool: PoolSpec, rows: int) -> pl.DataFrame:
    """Draw a log with dates from a pool whose rates are per hour."""
    random, rates = np.random.default_rng(0), pool.per_class("arrival_rate")
    job_class = random.choice(len(rates), rows, p=rates / rates.sum())
    milliseconds = random.exponential(3_600_000 / rates.sum(), rows).cumsum().astype("timedelta64[ms]")
    return pl.DataFrame(
        {
            "time": np.datetime64("2020-01-01") + milliseconds,
            "class": np.array(pool.class_names())[job_class],
            "service_time": random.exponential(1 / pool.per_class("service_rate")[job_class]),
        }
    )


def as_a_person_logs(updates: bytes) -> bytes:
    names = ["state", "action", "reward", "next_state", "terminated", "delta", "q_after", "rho_after"]
    kinds = dict.fromkeys(("reward", "delta", "q_after", "rho_after"), pl.Float64)
    frame = pl.read_csv(updates, columns=names, infer_schema=False, schema_overrides=kinds)
    return frame.write_csv(float_precision=6).encode()


def print_costs(bench: Bench, title: str, features: Iterable[Feature]) -> None:
    """The columns for REST and the page count the server's processor time and memory, and not the client's."""

    def row(feature: Feature) -> tuple[object, ...]:
        server = bench.server.process.pid
        ways = ((os.getpid(), feature.library), (server, feature.rest), (server, feature.page))
        costs = [cost_in(pid, work, feature.repeats) if work else "" for pid, work in ways]
        return feature.name, *costs, cost_of_command(*feature.command) if feature.command else ""

    print_table(title, ("Feature", "Library", "REST", "Page", "Command line"), map(row, features))


def report(bench: Bench) -> None:
    warm_up()
    for name in bench.tasks or SHAPES:
        spec = SHAPES[name]()
        table = rl.load_task(spec).table
        title = f"{name}: {len(table.states):,} states, {len(table.reward):,} rows"
        print_costs(bench, title, _features(bench, spec))
