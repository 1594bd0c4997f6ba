"""Tasks for the engine's tests."""

import random
from collections import defaultdict

import numpy as np

from rlengine import ALGORITHMS, load_task
from rlengine.tasks.table import build_table

ACTING_ALGORITHMS = [name for name, algorithm in ALGORITHMS.items() if algorithm.acts]


def row(state, action, next_state, reward=0, **more):
    return {"state": state, "action": action, "next_state": next_state, "reward": reward, **more}


def table(*rows, **more):
    return {"kind": "table", "rows": list(rows), **more}


def numbered_table(state, action, next_state, probability, reward, **more):
    count = state.max() + 1
    return build_table(
        states=list(map(str, range(count))),
        actions=list(map(str, range(action.max() + 1))),
        start=np.eye(1, count)[0],
        state=state,
        action=action,
        next_state=next_state,
        probability=probability,
        reward=reward,
        **more,
    )


def random_table(seed, states=5):
    """With one to four legal actions, durations, ends, two starts, and rewards so round that ties are common."""
    draw = random.Random(seed)
    names = [f"s{number}" for number in range(states)]
    rows = []
    for number, state in enumerate(names):
        for action in draw.sample("abcd", draw.randint(1, 4)):
            targets = [names[(number + 1) % states], draw.choice(names), draw.choice([*names, "end", "end"])]
            for target, probability in zip(targets, (0.5, 0.3, 0.2), strict=True):
                ends = target == "end" or draw.random() < 0.1
                outcome = {"probability": probability, "duration": draw.choice([1, 1, 0.5, 1.7]), "terminated": ends}
                rows.append(row(state, action, target, draw.choice([0, 0, 0, 1, -2]), **outcome))
    return table(*rows, start={names[0]: 0.25, names[1]: 0.75})


def outcomes(task):
    """`{(state, action): {(next_state, reward, duration, terminated): probability}}` of a compiled task."""
    found = defaultdict(dict)
    for each in task.as_table()["rows"]:
        outcome = (each["next_state"], each["reward"], each["duration"], each["terminated"])
        found[each["state"], each["action"]][outcome] = each["probability"]
    return dict(found)


def updates_of(run, side=0):
    return [update for batch in run.replay(side=side) for update in batch]


def pool(servers, waiting, classes):
    """A pool whose classes differ in every number."""
    jobs = [
        {
            "name": f"Job {number}",
            "arrival_rate": 0.7 + number / 3,
            "service_rate": 2 / number,
            "payoff": 9 - number,
            "holding_cost": 0.3 * number,
            "rejection_cost": number - 1,
        }
        for number in range(1, classes + 1)
    ]
    return {"kind": "pool", "servers": servers, "waiting": waiting, "classes": jobs}


def windy_grid(side, seed, walls, traps, winds, **fields):
    """Where the wind blows into a corner of walls, the agent may never get out."""
    draw = np.random.default_rng(seed)
    chance = draw.random((side, side))
    cells = np.where(chance < walls, "#", np.where(chance < walls + traps, "T", "."))
    cells[:2, :2] = cells[-2:, -2:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    rows, wind = ["".join(row) for row in cells], draw.choice(winds, side).tolist()
    return load_task({"kind": "grid", "map": rows, "wind": wind, **fields}).table
