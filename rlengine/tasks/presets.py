"""The built-in tasks, each with what it teaches and the learner settings that suit it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from rlengine.inputs import InputError, listing
from rlengine.tasks import toy_text


@dataclass(frozen=True)
class Preset:
    """A built-in task. `task` is its spec, which is the `definition` with the title."""

    name: str
    title: str
    teaches: str
    source: dict[str, Any] | Callable[[], dict[str, Any]]
    """The definition or, if that is long, a function that makes it."""
    learner: dict[str, Any] = field(default_factory=dict)
    """Recommended settings. Those that the chosen algorithm lacks are dropped."""
    gymnasium_actions: tuple[str, ...] = ()
    """For a grid that Gymnasium has too: the actions in Gymnasium's order. Its numbers are then aliases."""

    @cached_property
    def definition(self) -> dict[str, Any]:
        return self.source() if callable(self.source) else self.source

    @property
    def task(self) -> dict[str, Any]:
        return {"title": self.title, **self.definition}


def _row(state: str, action: str, next_state: str, reward: float = 0, **more: float) -> dict[str, Any]:
    return {"state": state, "action": action, "next_state": next_state, "reward": reward, **more}


def _table(*rows: dict[str, Any]) -> dict[str, Any]:
    return {"kind": "table", "start": rows[0]["state"], "rows": list(rows)}


def _loop(action: str, rewards: Sequence[float], *, for_ever: bool = False) -> Iterator[dict[str, Any]]:
    """Yield the rows of a cycle that `action` enters from the start. It returns there, or repeats `for_ever`."""
    stops = ["start", *(f"{action} {number}" for number in range(1, len(rewards) + for_ever))]
    path = [*stops, stops[1] if for_ever else "start"]
    for number, state in enumerate(stops):
        yield _row(state, "go" if number else action, path[number + 1], rewards[number % len(rewards)])


def _forest() -> Iterator[dict[str, Any]]:
    for age, older, waiting, cutting in (("young", "grown", 0, 0), ("grown", "old", 0, 1), ("old", "old", 4, 2)):
        yield _row(age, "wait", older, waiting, probability=0.9)
        yield _row(age, "wait", "young", waiting, probability=0.1)
        yield _row(age, "cut", "young", cutting)


def _river() -> Iterator[dict[str, Any]]:
    for place in range(1, 7):
        yield _row(str(place), "left", str(max(place - 1, 1)), 0.005 if place == 1 else 0)
        drifts = {1: {1: 0.6, 0: 0.4}, 6: {0: 0.6, -1: 0.4}}.get(place, {1: 0.35, 0: 0.6, -1: 0.05})
        for drift, chance in drifts.items():
            yield _row(str(place), "right", str(place + drift), 1 if place == 6 else 0, probability=chance)


def _bets() -> Iterator[dict[str, Any]]:
    yield _row("A", "left", "B")
    yield _row("A", "right", "end", terminated=True)
    for bet in range(1, 11):
        for reward in (0.9, -1.1):
            yield _row("B", f"bet {bet}", "end", reward, probability=0.5, terminated=True)


_EXPLORE_FIRST = {"start": 1.0, "half_at": 20_000}
_PLAIN_GOAL = {"G": {"terminated": True}}

_ALL = (
    Preset(
        "access-control",
        "Access-control queue",
        "Turning cheap customers away keeps servers free for better ones, and earns more in the long run.",
        {
            "kind": "queue",
            "servers": 10,
            "release": 0.06,
            "classes": [{"reward": reward, "share": 0.25} for reward in (1, 2, 4, 8)],
        },
    ),
    Preset(
        "near-far",
        "Near prize, far prize",
        "The far prize pays more per step, yet a learner that discounts by 0.9 settles for the near one.",
        {
            "kind": "grid",
            "map": ["a.S....", ".##.##.", ".......", ".#.##.#", "......B"],
            "legend": {"a": {"reward": 2, "send_to": "S"}, "B": {"reward": 10, "send_to": "S"}},
        },
        {"epsilon": _EXPLORE_FIRST},
    ),
    Preset(
        "worked-example",
        "Worked example",
        "One update that you can check by hand: action B moves ρ, and action A does not.",
        _table(_row("S", "A", "T", 4), _row("S", "B", "T", 4), _row("T", "back", "S")),
        {"alpha": 0.1, "beta": 0.05, "initial_rho": 1, "initial_q": {"S": {"A": 3, "B": 5}, "T": {"back": 6}}},
    ),
    Preset(
        "maze",
        "Dyna maze",
        "A single reward at the goal: its credit travels back through the table one step at a time.",
        {"kind": "grid", "map": [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]},
        {"alpha": 0.5, "gamma": 0.95, "epsilon": _EXPLORE_FIRST},
    ),
    Preset(
        "two-cycles",
        "Two cycles",
        "Nine at once or four three times: the average prefers the steady cycle, a short horizon the burst.",
        _table(*_loop("burst", (9, 0, 0)), *_loop("steady", (4, 4, 4))),
    ),
    Preset(
        "two-traps",
        "Two traps",
        "One choice holds for ever, so no single ρ describes the task. It shows a failure: a run tries only one trap.",
        _table(*_loop("burst", (9, 0, 0), for_ever=True), *_loop("steady", (4, 4, 4), for_ever=True)),
    ),
    Preset(
        "two-loops",
        "Two loops",
        "A small reward now or twice as much later: discounting can pick the loop that earns half as much.",
        _table(*_loop("soon", (1, 0, 0, 0, 0)), *_loop("late", (0, 0, 0, 0, 2))),
    ),
    Preset(
        "jobs",
        "Quick job, long job",
        "The long job pays more per decision and less per unit of time, so the clock decides which is best.",
        _table(_row("idle", "quick", "idle", 3), _row("idle", "long", "idle", 10, duration=5)),
    ),
    Preset(
        "waiting-line",
        "Waiting line",
        "Two admission limits earn the same in the long run, and differ in how they start and recover.",
        {
            "kind": "line",
            "servers": 1,
            "capacity": 10,
            "arrival_rate": 5,
            "service_rate": 5,
            "payoff": 12,
            "holding_cost": 10,
        },
    ),
    Preset(
        "server-pool",
        "Server pool",
        "Bronze pays more than Silver but holds a server four times as long, so it is the first to be turned away.",
        {"kind": "pool", "servers": 4, "waiting": 2},
        {"alpha": {"start": 0.5, "half_at": 50}, "epsilon": 0.3, "gamma": 0.9},
    ),
    Preset(
        "forest",
        "Forest management",
        "Cut now, or wait for an old forest that a fire may take first: patience pays, despite the risk.",
        _table(*_forest()),
    ),
    Preset(
        "river-swim",
        "River swim",
        "The prize lies upstream against the current; without bold exploration the learner never finds it.",
        _table(*_river()),
        {"epsilon": _EXPLORE_FIRST, "gamma": 0.8},
    ),
    Preset(
        "jump-grid",
        "Jump grid",
        "Two cells pay and throw the agent across the board: the classic picture of a value function.",
        {
            "kind": "grid",
            "map": [".A.B.", ".....", "..S..", ".....", "....."],
            "legend": {
                "A": {"reward": 10, "send_to": "4,1", "on": "action"},
                "B": {"reward": 5, "send_to": "2,3", "on": "action"},
            },
            "bump_reward": -1,
        },
        {"epsilon": _EXPLORE_FIRST},
    ),
    Preset(
        "windy",
        "Windy grid",
        "A crosswind bends every path; the learner never sees the wind, only where it lands.",
        {
            "kind": "grid",
            "map": [*["." * 10] * 3, "S......G..", *["." * 10] * 3],
            "legend": _PLAIN_GOAL,
            "step_reward": -1,
            "wind": [0, 0, 0, 1, 1, 1, 2, 2, 1, 0],
        },
        {"algorithm": "q-learning", "alpha": 0.5, "gamma": 1},
    ),
    Preset(
        "cliff",
        "Cliff walk",
        "Q-learning finds the path along the edge. Average reward has no reason to reach the goal at all.",
        {
            "kind": "grid",
            "map": [*["." * 12] * 3, "SCCCCCCCCCCG"],
            "legend": {"C": {"reward": -99, "send_to": "S"}, **_PLAIN_GOAL},
            "step_reward": -1,
        },
        {"algorithm": "q-learning", "alpha": 0.5, "gamma": 1},
        gymnasium_actions=toy_text.CLIFF_ACTIONS,
    ),
    Preset(
        "frozen-lake",
        "Frozen lake",
        "On ice two moves in three go sideways, and the safest crossing is not the one that earns most per step.",
        {"kind": "grid", "map": ["S...", ".H.H", "...H", "H..G"], "slip": 2 / 3},
        {"epsilon": 0.3, "alpha": {"start": 0.2, "half_at": 100}, "gamma": 0.99},
        gymnasium_actions=toy_text.LAKE_ACTIONS,
    ),
    Preset(
        "maximization-bias",
        "Maximization bias",
        "Each of ten bets loses on average, yet the luckiest looks good, so Q-learning is slow to stop betting.",
        _table(*_bets()),
        {"algorithm": "q-learning", "alpha": 0.1, "gamma": 1},
    ),
)

PRESETS = {preset.name: preset for preset in _ALL}

_ON_ICE = {"algorithm": "q-learning", **PRESETS["frozen-lake"].learner}
_CLIFF_WALKING = (
    "Every step costs 1 and a fall costs 100: the shortest path runs along the edge.",
    partial(toy_text.cliff, slippery=False),
    PRESETS["cliff"].learner,
)
_TAXI = (
    "Fetch the passenger and drive to the flag. Its 500 states are one map for each passenger and destination.",
    toy_text.taxi,
    {"algorithm": "q-learning", "alpha": 0.5, "gamma": 0.99},
)
_GYMNASIUM: dict[str, tuple[Any, ...]] = {
    "FrozenLake-v1": (
        "The only reward lies beyond the holes, so a Q of zeros stays so until the agent gets there by chance.",
        partial(toy_text.lake, toy_text.SMALL_LAKE),
        _ON_ICE,
    ),
    "FrozenLake8x8-v1": (
        "On the larger lake a random walk reaches the goal in about one episode in 500.",
        partial(toy_text.lake, toy_text.LARGE_LAKE),
        _ON_ICE,
    ),
    "CliffWalking-v0": _CLIFF_WALKING,
    "CliffWalking-v1": _CLIFF_WALKING,
    "CliffWalkingSlippery-v1": (
        "Two moves in three go sideways, so the best path keeps away from the edge.",
        partial(toy_text.cliff, slippery=True),
        _ON_ICE,
    ),
    "Taxi-v3": _TAXI,
    "Taxi-v4": _TAXI,
}
GYMNASIUM_TASKS = {name: Preset(name, name, *fields) for name, fields in _GYMNASIUM.items()}
"""Gymnasium's tasks by their ids, with its numbering. They do not need Gymnasium to be installed."""
NAMED_TASKS = PRESETS | GYMNASIUM_TASKS
"""Every task that can be asked for by name."""


def preset_named(name: str) -> Preset:
    if name not in NAMED_TASKS:
        raise InputError("", f"there is no preset {name[:80]!r}; choose from {listing(NAMED_TASKS, len(NAMED_TASKS))}")
    return NAMED_TASKS[name]
