"""Whether `tune` finds settings that work, on tasks that it was not developed on.

The settings are judged apart from the search: by `Run` and `exact`, on the seeds 0 to 9, after two million steps.
"""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import rlengine as rl
from benchmarks.measuring import Bench, duration, print_table, verdict
from benchmarks.tuning_tasks import chain, inventory, river

_STEPS, _SEEDS = 2_000_000, 10
_LAKE = {"kind": "grid", "map": ["S....H", "..H...", "....H.", ".H....", "...H..", "H....G"], "slip": 0.4}
_LINE = {"kind": "line", "servers": 2, "capacity": 20, "arrival_rate": 3000, "service_rate": 1200}
_CLASSES = [
    {"name": "urgent", "arrival_rate": 2, "service_rate": 1, "payoff": 20_000, "holding_cost": 3000},
    {"name": "routine", "arrival_rate": 4, "service_rate": 0.7, "payoff": 7000, "holding_cost": 1500},
]


def _cases() -> dict[str, tuple[Any, Any]]:
    return {
        "river of 30, in thousandths": (river(30, 0.001), "r-learning"),
        "chain of 40, in thousands": (chain(40, 5000), "differential-q"),
        "chain of 15, discounted": (chain(15), {"algorithm": "q-learning", "gamma": 0.99}),
        "inventory with 100 actions": (inventory(99, 6, 10), "r-learning"),
        "fast line": (_LINE | {"payoff": 5, "holding_cost": 1000}, "r-learning"),
        "slippery grid": (_LAKE, "r-learning"),
        "slippery grid, discounted": (_LAKE, {"algorithm": "q-learning", "gamma": 0.99}),
        "pool, in thousands": ({"kind": "pool", "servers": 5, "waiting": 3, "classes": _CLASSES}, "r-learning"),
    }


def _successes(task: rl.Task, learner: Any) -> int:
    """On how many seeds the greedy policy closes 99% of the gap from a random policy to the best."""
    runs = [rl.Run(task, learner, seed).step(_STEPS) for seed in range(_SEEDS)]
    table, traits = task.table, runs[0].learner.traits
    gamma = runs[0].learner.gamma if table.has_episodes and not traits.has_rho else None
    policies = [
        np.ones(table.pair_count, bool),
        rl.exact.solve(task, gamma).policy,
        *(run.agent.policy for run in runs),
    ]
    random, best, *found = (
        table.start @ (rl.exact.value(task, policy, gamma) if gamma else rl.exact.gain(task, policy))
        for policy in policies
    )
    return sum(figure - random >= 0.99 * (best - random) for figure in found)


def rows(names: Sequence[str] = ()) -> Iterator[list[object]]:
    for name, (spec, learner) in _cases().items():
        if names and name not in names:
            continue
        task = rl.load_task(spec)
        before, began = _successes(task, learner), time.process_time()
        tuning = rl.tune(task, learner)
        seconds, after = time.process_time() - began, _successes(task, tuning.learner)
        yield [
            name,
            tuning.learner["algorithm"],
            before,
            after,
            duration(seconds),
            verdict(after >= 9 and seconds < 20),
        ]


def report(bench: Bench) -> None:
    header = ["Task", "Algorithm", "Seeds of 10, by default", "Tuned", "Processor time", "Met"]
    print_table("Finding settings", header, rows(bench.tasks))
