"""What each algorithm and setting costs in the library. The learners take turns, and the best round counts."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import rlengine as rl
from benchmarks.measuring import Bench, duration, print_table, seconds_of, verdict
from benchmarks.shapes import open_grid

ROUNDS, UPDATES = 9, 2**20
Q_LEARNING = {"algorithm": "q-learning"}
TRACES = {"algorithm": "sarsa", "gamma": 0.99}


@rl.rule(alpha=0.1, eta=0.5)
def own_rule(agent, step, settings):
    delta = step.reward - agent.rho + agent.q[step.next_state].max() - agent.q[step.state, step.action]
    agent.q[step.state, step.action] += settings.alpha * delta
    agent.rho += settings.eta * settings.alpha * delta
    return delta


def _nanoseconds(*runs: rl.Run) -> list[float]:
    """For a step of each run."""

    def one_round(run: rl.Run) -> float:
        steps, start = 1 + UPDATES // run.head.cost_per_step, time.thread_time()
        run.agent.learn(steps)
        return (time.thread_time() - start) / steps * 1e9

    return np.min([[one_round(run) for run in runs] for _ in range(ROUNDS)], axis=0).tolist()


def _half_tied(actions: int) -> dict[str, Any]:
    rows = [{"state": "s", "action": f"a{n}", "next_state": "s", "reward": -(n % 2)} for n in range(actions)]
    return {"kind": "table", "rows": rows}


def _row(what: str, own: float, beside: str, other: float, least_rate: float | None = None) -> tuple[str, ...]:
    met = (f"{least_rate:g}", verdict(other / own >= least_rate)) if least_rate else ("", "")
    return what, f"{own:.1f} ns", f"{beside}, {other:.1f} ns", f"{other / own:.2f}", *met


def _rates() -> Iterator[tuple[str, ...]]:
    for task in ("access-control", "maze"):
        others = {name: {"algorithm": name} for name in ("sarsa", "expected-sarsa", "double-q")}
        others |= {name: Q_LEARNING | {"exploration": name} for name in ("softmax", "ucb")}
        planners = [Q_LEARNING | {"planning": count} for count in (1, 51)]
        plain, *times, with_one, with_many = _nanoseconds(
            *(rl.Run(task, each) for each in (Q_LEARNING, *others.values(), *planners))
        )
        for name, own in zip(others, times, strict=True):
            yield _row(f"{name} on {task}", own, "Q-learning", plain, 0.6 if name in rl.ALGORITHMS else None)
        planned = (with_many - with_one) / 50
        yield _row(f"A planning update on {task}", planned, "the planner's real step", with_one - planned, 1)

    runs = [rl.Run(task, TRACES | {"trace_decay": 0.9}) for task in (open_grid(200), open_grid(30))]
    times = _nanoseconds(*runs)
    live = [np.mean([len(run.agent.eligible) for _ in range(2000) if run.agent.learn(100) == 0]) for run in runs]
    yield _row("A live trace on a 200×200 grid", times[0] / live[0], "on 30×30", times[1] / live[1])

    many, few = _nanoseconds(*(rl.Run(_half_tied(actions), Q_LEARNING) for actions in (2000, 20)))
    yield _row("2,000 actions, half of them tied", many, "20 actions", few, 0.2)

    built_in = {"algorithm": "differential-q", "alpha": 0.1, "eta": 0.5}
    own, other = _nanoseconds(*(rl.Run("access-control", each) for each in (own_rule, built_in)))
    yield _row("Differential Q written with `@rl.rule`", own, "the built-in", other, 0.25)


def _going_back() -> Iterator[tuple[str, ...]]:
    for task, learner in [
        ("maze", Q_LEARNING | {"planning": 50}),
        ("access-control", {"planning": 50}),
        ("cliff", TRACES | {"trace_decay": 0.9}),
        ("server-pool", {"exploration": "ucb", "trace_decay": 0.9}),
    ]:
        run = rl.Run(task, learner).step(2_000_000)
        past = np.random.default_rng(0).integers(run.steps, size=30).tolist()
        slowest = max(seconds_of(partial(run.at, step)) for step in past)
        yield (
            task,
            ", ".join(f"{name} {value}" for name, value in learner.items()),
            duration(slowest),
            verdict(slowest < 0.05),
        )


def report(bench: Bench) -> None:
    print_table("A step of each learner", ("What", "Time", "Beside", "Its rate, as a ratio", "Target", "Met"), _rates())
    print_table(
        "The slowest of 30 past steps, in two million", ("Task", "Learner", "Time", "Under 50 ms"), _going_back()
    )
