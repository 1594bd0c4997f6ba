"""Updates a second beside the yardsticks, and the server's response times. Rivals take turns, and the best counts."""

import itertools
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import rlengine as rl
from benchmarks.measuring import (
    Bench,
    cost_in,
    cost_of_command,
    duration,
    median_seconds,
    print_table,
    seconds_of,
    verdict,
)
from rlengine.learning.learner import GATES, RHO_ERRORS
from rlengine.learning.rule import Target
from tests.support.server import new_session

YARDSTICKS = Path(__file__).with_name("yardsticks")
TASK, LONG_RUN, ROUNDS = "access-control", 100_000_000, 3
RUNS, STEPS_EACH = 200, 1_000_000
STEPS_FOR_OTHERS = 100_000
READ_ONE_ENTRY = [name for name, each in rl.ALGORITHMS.items() if each.target in (Target.MAXIMUM, Target.NEXT_ACTION)]
"""The others have targets of their own, in `learners.py`."""


def _printed(*command: object) -> list[float]:
    return [float(word) for word in subprocess.check_output(list(map(str, command)), text=True).split()]


def _best(*rates: Callable[[], float]) -> list[float]:
    return [max(each) for each in zip(*([rate() for rate in rates] for _ in range(ROUNDS)), strict=True)]


def _rest_rate(bench: Bench, learner: dict[str, Any], steps: int) -> float:
    path = f"/api/sessions/{new_session(bench.server.api, TASK, learner=learner)['id']}/steps"
    return steps / seconds_of(lambda: bench.call("POST", path, json={"count": steps}))


def _experiment_rate(bench: Bench) -> float:
    spec = {"task": TASK, "learners": [{}], "runs": RUNS, "steps": STEPS_EACH}
    seconds = seconds_of(lambda: bench.await_experiment(bench.call("POST", "/api/experiments", json=spec).json()["id"]))
    return RUNS * STEPS_EACH / seconds


def _other_libraries(bench: Bench) -> list[float]:
    """Neither knows illegal actions, so there `accept` with no free server does what `reject` does."""
    table = rl.load_task(TASK).table
    probability, reward = np.zeros((2, len(table.states), 2, len(table.states)))
    where = (table.pair_state[table.row_pair], table.pair_action[table.row_pair], table.next_state)
    probability[where], reward[where] = table.probability, table.reward
    full = probability[:, 0].sum(axis=1) == 0
    probability[full, 0] = probability[full, 1]
    np.savez(bench.folder / "task.npz", probability=probability / probability.sum(2, keepdims=True), reward=reward)
    return _printed(bench.other_python, YARDSTICKS / "other_libraries.py", bench.folder / "task.npz", STEPS_FOR_OTHERS)


def _row(what: str, rate: float, beside: str, other: float, target: float | None) -> tuple[str, ...]:
    met = (f"{target:g}", verdict(rate >= target * other)) if target else ("", "")
    ratio = f"{rate / other:,.{2 if rate < 100 * other else 0}f}"
    return (what, f"{rate / 1e6:.0f} M/s", f"{beside}, {other / 1e6:.3g} M/s", ratio, *met)


def _rates(bench: Bench) -> Iterator[tuple[str, ...]]:
    loop = bench.folder / "queue_loop"
    subprocess.run(["cc", "-O3", "-o", loop, YARDSTICKS / "queue_loop.c", "-lm"], check=True)
    one_run, in_c = _best(lambda: _rest_rate(bench, {}, LONG_RUN), lambda: _printed(loop, LONG_RUN)[0])
    yield _row("One run through REST", one_run, "C", in_c, 1)

    learners: list[dict[str, Any]] = [
        *({"gate": gate, "rho_error": error} for gate, error in itertools.product(GATES, RHO_ERRORS)),
        *({"algorithm": name} for name in READ_ONE_ENTRY if name != "r-learning"),
    ]
    default, *others = _best(*(partial(_rest_rate, bench, learner, LONG_RUN // 5) for learner in learners))
    slowest = ", ".join(learners[1 + int(np.argmin(others))].values())
    yield _row(f"The slowest other algorithm or convention ({slowest})", min(others), "R-learning", default, 0.7)

    jax = partial(_printed, sys.executable, YARDSTICKS / "queue_jax.py", RUNS, STEPS_EACH)
    many, in_jax = _best(lambda: _experiment_rate(bench), lambda: jax()[0])
    yield _row("200 runs of a million steps through REST", many, "JAX", in_jax, 5)

    if bench.other_python:
        for name, rate in zip(("MushroomRL", "pymdptoolbox"), _other_libraries(bench), strict=True):
            yield _row("One run through REST", one_run, name, rate, None)


def _response_times(bench: Bench) -> Iterator[tuple[str, ...]]:
    def row(what: str, seconds: float, target: float) -> tuple[str, ...]:
        return what, duration(seconds), duration(target), verdict(seconds <= target)

    api = bench.server.api
    for steps in (10, LONG_RUN):
        keys = {name: new_session(api, name, steps)["id"] for name in rl.PRESETS}
        frames = {
            name: median_seconds(partial(bench.call, "POST", f"/sessions/{key}/steps"), 50)
            for name, key in keys.items()
        }
        slowest = max(frames, key=frames.__getitem__)
        yield row(f"A frame at step {steps:,}, round trip, on the slowest preset ({slowest})", frames[slowest], 0.005)

    past = np.random.default_rng(0).integers(LONG_RUN, size=30).tolist()
    backs = [seconds_of(partial(bench.call, "GET", f"/sessions/{keys[TASK]}/frame?step={step}")) for step in past]
    yield row("The slowest of 30 past steps of that run", max(backs), 0.05)
    yield row("`rholab --help`", min(cost_of_command("--help").seconds for _ in range(5)), 0.3)

    bench.server.stop()
    step = partial(bench.call, "POST", f"/api/sessions/{keys[TASK]}/steps", json={"count": 1})
    yield row(
        "A second start, until a step of that run is answered", seconds_of(lambda: (bench.server.start(), step())), 3
    )

    long_run = cost_in(bench.server.process.pid, lambda: new_session(api, TASK, LONG_RUN))
    yield "100 million steps, with the server's added memory", str(long_run), "", ""


def report(bench: Bench) -> None:
    print_table("Updates a second", ("What", "Rate", "Beside", "Ratio", "Target", "Met"), _rates(bench))
    print_table("Response times", ("What", "Time", "Target", "Met"), _response_times(bench))
