"""What each kind of user does, through every interface that has it, at a usual size and at ten times that."""

import io
import json
import re
import runpy
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import matplotlib.pyplot as plt

import rholab
import rlengine as rl
from benchmarks.features import Feature, arrivals_feature, as_a_person_logs, experiment_feature, print_costs
from benchmarks.measuring import Bench
from benchmarks.recordings import taxi_recording
from benchmarks.shapes import maze
from rholab.lessons import LESSONS
from rlengine.files.exports import updates_csv
from rlengine.files.session_file import session_bytes
from rlengine.own_rules.recording import recording_of
from rlengine.warm_up import warm_up
from tests.support.server import new_session

CHOSEN_ACTIONS = 20_000
Q_LEARNING = {"algorithm": "q-learning", "alpha": 0.5, "gamma": 0.9}
LEARNERS = {
    "Expected Sarsa with softmax": {"algorithm": "expected-sarsa", "exploration": "softmax"},
    "Double Q with UCB": {"algorithm": "double-q", "exploration": "ucb"},
    "Sarsa(λ) with a schedule": {
        "algorithm": "sarsa",
        "trace_decay": 0.9,
        "epsilon": {"start": 1, "end": 0.1, "over": 50, "per": "episode"},
    },
    "Dyna": {"algorithm": "q-learning", "planning": 10},
    "value iteration": {"algorithm": "value-iteration"},
}
OWN_RULE = """
import rlengine as rl

@rl.rule(alpha=0.1, gamma=0.95)
def mine(agent, step, settings):
    onward = 0.0 if step.terminated else settings.gamma * agent.q[step.next_state].max()
    delta = step.reward + onward - agent.q[step.state, step.action]
    agent.q[step.state, step.action] += settings.alpha * delta
    return delta
"""


def _maze(scale: int) -> tuple[dict[str, Any], str]:
    """Return a maze of about 200 states for each unit of the scale, and its size in words."""
    spec = maze(round(10 * scale**0.5))
    return spec, f"{len(rl.load_task(spec).table.states):,} states"


def _show(bench: Bench, shown: Any) -> str:
    with redirect_stdout(io.StringIO()):
        return rholab.show(shown, server=bench.server.url, browser=False)


def _save_figure(plotted: Any, measure: str | None = None) -> None:
    plotted.plot(measure).figure.savefig(io.BytesIO())
    plt.close()


def _lecture(bench: Bench, scale: int) -> Iterator[Feature]:
    get = partial(partial, bench.call, "GET")
    for spec, size in (_maze(scale), ({"kind": "queue", "servers": 10 * scale}, f"{10 * scale} servers")):
        key = new_session(bench.server.api, spec, 100_000)["id"]
        frame = partial(bench.call, "POST", f"/sessions/{key}/steps?present=both")
        yield Feature(f"a presenter's frame, {size}", page=frame, repeats=25)
        yield Feature(f"a picture, {size}", rest=get(f"/api/sessions/{key}/world.svg"))
        yield Feature(f"a GIF of 40 frames, {size}", rest=get(f"/api/sessions/{key}/animation.gif"))
    for slug in LESSONS if scale == 1 else ():
        yield Feature(f"the lesson {slug}, for its first reader", page=get(f"/lessons/{slug}"))


def _homework(bench: Bench, scale: int) -> Iterator[Feature]:
    post, steps = partial(partial, bench.call, "POST"), 2000 * scale
    fields = {"task": (None, "cliff"), "steps": (None, str(steps))}
    yield Feature(
        f"hand out {steps:,} steps",
        lambda: rl.make_handout("cliff", steps=steps),
        post("/api/handouts", files=fields),
        post("/homework/handout", files=fields),
        ("handout", "cliff", f"--steps={steps}"),
    )
    folder, learner = bench.folder / f"handed-in-{scale}", json.dumps(Q_LEARNING)
    folder.mkdir()
    for seed in range(30):
        run = rl.Run("cliff", Q_LEARNING | {"gamma": 0.9 if seed % 3 else 0.8}, seed).step(steps)
        (folder / f"{seed}.csv").write_bytes(as_a_person_logs("".join(updates_csv(run.replay())).encode()))
    files = [("task", (None, "cliff")), *(("files", (path.name, path.read_bytes())) for path in folder.iterdir())]
    yield Feature(
        f"check 30 files of {steps:,} steps, a third of them faulty",
        lambda: rl.check_homework(folder, Q_LEARNING, "cliff"),
        post("/api/homework-checks", files=files, data={"learner": learner}),
        post("/homework", files=files, data={f"learner.{name}": value for name, value in Q_LEARNING.items()}),
        ("check", folder, "--task=cliff", f"--learner={learner}"),
    )


def _opening(bench: Bench, name: str, saved: Any) -> Feature:
    post, path = partial(partial, bench.call, "POST"), bench.folder / "session.json"
    path.write_bytes(content := session_bytes(saved))
    return Feature(
        f"open a file of {name}",
        lambda: rl.load_session(path),
        post("/api/session-imports?q=false", files={"file": content}),
        post("/editor/uploads", files={"file": content}, follow_redirects=True),
        ("show", path, f"--server={bench.server.url}", "--no-browser"),
    )


def _own_agent(bench: Bench, scale: int) -> Iterator[Feature]:
    get, steps = partial(partial, bench.call, "GET"), 50_000 * scale
    recording = taxi_recording(steps)
    yield _opening(bench, f"{steps:,} recorded steps", recording)
    key = _show(bench, recording).rsplit("/")[-1]
    yield Feature(
        "its findings",
        recording.report,
        get(f"/api/sessions/{key}/report"),
        get(f"/sessions/{key}/truth"),
        ("check", bench.folder / "session.json"),
    )


def _chosen_actions(bench: Bench, scale: int) -> Iterator[Feature]:
    run = rl.Run("cliff")
    for number in range(CHOSEN_ACTIONS * scale):
        run.act(run.task.table.actions[number**2 % 7 % 4])
    yield _opening(bench, f"{run.steps:,} chosen actions", run)


def _learners(bench: Bench, scale: int) -> Iterator[Feature]:
    post, (spec, size), steps = partial(partial, bench.call, "POST"), _maze(scale), 1_000_000
    for name, learner in LEARNERS.items():
        rest_key, page_key = (new_session(bench.server.api, spec, learner=learner)["id"] for _ in range(2))
        yield Feature(
            f"{name}, a million steps, {size}",
            partial(rl.Run(spec, learner).step, steps),
            post(f"/api/sessions/{rest_key}/steps?q=false", json={"count": steps}),
            post(f"/sessions/{page_key}/steps?count={steps}"),
            ("run", json.dumps(spec), f"--learner={json.dumps(learner)}", f"--steps={steps}"),
        )


def _experiments(bench: Bench, scale: int) -> Iterator[Feature]:
    for task, algorithm, runs, episodes in (
        ("cliff", "sarsa", 100 * scale, 500),
        ("cliff", "expected-sarsa", 100, 500 * scale),
        ("maximization-bias", "double-q", 1000 * scale, 300),
    ):
        name, learners = f"{task}, 2 × {runs:,} runs of {episodes:,} episodes", [Q_LEARNING, {"algorithm": algorithm}]
        yield experiment_feature(bench, name, task, learners, runs=runs, episodes=episodes)


def _tuning(bench: Bench, scale: int) -> Iterator[Feature]:
    spec, size = _maze(scale)
    key = new_session(bench.server.api, spec)["id"]

    def over_rest() -> None:
        bench.await_job("/api/tunings/" + bench.call("POST", "/api/tunings", json={"task": spec}).json()["id"])

    def on_page() -> None:
        reply = bench.call("POST", f"/sessions/{key}/tunings")
        bench.await_job("/api" + re.findall(r"/tunings/[\w-]+", reply.text)[0])

    yield Feature(f"find settings, {size}", lambda: rl.tune(spec), over_rest, on_page, ("tune", json.dumps(spec)))


def _notebook(bench: Bench, scale: int) -> Iterator[Feature]:
    (spec, size), path, steps = _maze(scale), bench.folder / "rules.py", 100_000
    path.write_text(OWN_RULE)
    rule = runpy.run_path(str(path))["mine"]
    command = ("run", json.dumps(spec), f"--learner={path}", f"--steps={steps}")
    yield Feature(
        f"compile an own rule and take {steps:,} steps, {size}", lambda: rl.Run(spec, rule).step(steps), command=command
    )
    run = rl.Run(spec, rule).step(steps)
    yield Feature("record that run", lambda: recording_of(run))
    yield Feature("show that run", lambda: _show(bench, run))
    yield Feature("display that run", run._repr_html_)
    yield Feature("plot its curve and its Q table", lambda: (_save_figure(run), _save_figure(run, "q")))
    results = rl.run_experiment("cliff", ["q-learning", "sarsa"], runs=100 * scale, episodes=500)
    yield Feature(f"display and plot 2 × {100 * scale:,} runs", lambda: (results._repr_html_(), _save_figure(results)))
    yield Feature("show those results", lambda: bench.call("GET", _show(bench, results)))


def _policies(bench: Bench, scale: int) -> Iterator[Feature]:
    classes = [{"reward": 1 + number % 97, "share": 1 / (30 * scale)} for number in range(30 * scale)]
    for name, spec, horizon in (
        (f"waiting-line to a horizon of {2000 * scale:,}", "waiting-line", {"horizon": 2000 * scale}),
        (f"a queue with {len(classes):,} classes", {"kind": "queue", "servers": 3, "classes": classes}, {}),
    ):
        (path := bench.folder / "task.json").write_text(json.dumps(rl.load_task(spec).spec.as_json()))
        key = new_session(bench.server.api, spec)["id"]
        yield Feature(
            f"compare policies, {name}",
            partial(rl.exact.compare_policies, spec, **horizon),
            partial(bench.call, "POST", "/api/policy-comparisons", json={"task": spec, **horizon}),
            partial(bench.call, "GET", f"/sessions/{key}/policies", params=horizon),
            () if horizon else ("solve", path, "--compare"),
        )


def _arrivals(bench: Bench, scale: int) -> Iterator[Feature]:
    yield arrivals_feature(bench, rl.load_task("server-pool").spec, 100_000 * scale)


USES = {
    "lecture": _lecture,
    "homework": _homework,
    "own-agent": _own_agent,
    "chosen-actions": _chosen_actions,
    "learners": _learners,
    "experiments": _experiments,
    "tuning": _tuning,
    "notebook": _notebook,
    "policies": _policies,
    "arrivals": _arrivals,
}


def report(bench: Bench) -> None:
    warm_up()
    for name in bench.tasks or USES:
        print_costs(bench, name, (feature for scale in (1, 10) for feature in USES[name](bench, scale)))
