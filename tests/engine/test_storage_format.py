"""Stored runs are replayed, so the random stream, the order of rows and the arithmetic must never change.

If a test here fails, the change breaks every stored session. Change the code, not the digests.
"""

import hashlib

import pytest

import rlengine as rl
from rlengine.learning.learner import stored_learner
from tests.support.tasks import pool, row, table

GOLDEN_RATIO, BITS = 0x9E3779B97F4A7C15, 2**64


def mix(z):
    z %= BITS
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % BITS
    z = (z ^ z >> 27) * 0x94D049BB133111EB % BITS
    return z ^ z >> 31


@pytest.mark.parametrize("seed", [0, 1, 2**53 - 1])
def test_the_random_stream_is_as_documented(seed):
    spec = table(*(row("s", action, "s", reward, probability=0.25) for action in "abc" for reward in range(4)))
    updates = rl.Run(spec, {"alpha": 0, "epsilon": 0.5}, seed).step(200).updates()
    key = mix((seed + 1) * GOLDEN_RATIO)
    for step, update in enumerate(updates, 1):
        choice, world = (mix(key + number * GOLDEN_RATIO) for number in (2 * step, 2 * step + 1))
        expected = (choice % 2**32 < 2**31, (choice >> 32) * 3 >> 32, (world >> 32) * 4 >> 32)
        assert (update["choice"], update["pair"], update["reward"]) == expected


TASKS = {
    "grid": {
        "kind": "grid",
        "map": ["S.#.a", ".A..H", "S..cG"],
        "legend": {
            "a": {"reward": 2, "send_to": "2,1"},
            "A": {"reward": 0.3, "send_to": "c", "on": "action"},
            "c": {"reward": -0.7},
        },
        "slip": 0.3,
        "step_reward": -0.01,
        "bump_reward": -0.1,
        "wind": [0, 0, 0, 1, 0],
    },
    "queue": {"kind": "queue"},
    "line": {"kind": "line", "servers": 2, "arrival_rate": 7},
    "pool": pool(servers=3, waiting=2, classes=3),
    "table": table(
        row("x", "b", "y", 1, probability=0.333, duration=0.3),
        row("y", "a", "x", -1, probability=0.9),
        row("x", "a", "x", 0.1),
        row("x", "b", "end", 5, probability=0.333, terminated=True),
        row("y", "a", "y", 2, probability=0.1, duration=4),
        row("x", "b", "y", 1, probability=0.333, duration=0.3),
        start={"y": 0.4, "x": 0.6},
    ),
}
SCHEDULES = {"alpha": {"start": 0.1, "half_at": 1000}, "epsilon": {"start": 0.9, "half_at": 3000}, "initial_q": 0.1}
# Those that discount count decisions, because γ^τ comes from the system's pow.
LEARNERS = [
    {},
    {"gate": "before", "rho_error": "recomputed"},
    {"gate": "none", "rho_error": "recomputed-own"},
    {"rho_error": "reward"},
    {"algorithm": "q-learning", "clock": "decision", "terminal_value": 0.5},
    {"algorithm": "differential-q"},
    {"algorithm": "rvi-q"},
    {"algorithm": "centered-q", "clock": "decision"},
    {"algorithm": "differential-sarsa"},
]
DIGESTS = {
    "grid": "21b8fc92b2ec9314",
    "queue": "a14eef8c7ce44a47",
    "line": "2c2672f7603c12ea",
    "pool": "60ab2ec05f3ba50c",
    "table": "33a80aaa0fa84731",
}


def digest(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()[:16]


@pytest.mark.parametrize("kind", TASKS)
def test_golden_runs(kind):
    agents = [rl.Run(TASKS[kind], stored_learner(SCHEDULES | learner), 11).step(100_000).agent for learner in LEARNERS]
    assert digest(agent.entries["q"].tobytes() + repr(agent.rho).encode() for agent in agents) == DIGESTS[kind]
