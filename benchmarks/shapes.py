"""The tasks that are measured: a preset, three large shapes, and each of those ten times larger."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree


def maze(rooms: int) -> dict[str, Any]:
    """A slippery maze of rooms × rooms, whose passages are a random spanning tree."""
    room = np.arange(rooms**2).reshape(rooms, rooms)
    doors = np.r_[room[:, :-1].ravel(), room[:-1].ravel()], np.r_[room[:, 1:].ravel(), room[1:].ravel()]
    weights = 1 + np.random.default_rng(1).random(len(doors[0]))
    one, other = minimum_spanning_tree(coo_array((weights, doors), shape=(rooms**2,) * 2)).nonzero()
    cells = np.full((2 * rooms - 1,) * 2, "#")
    cells[::2, ::2] = cells[one // rooms + other // rooms, one % rooms + other % rooms] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return {"kind": "grid", "map": ["".join(row) for row in cells], "slip": 0.1}


def open_grid(side: int) -> dict[str, Any]:
    rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    return {"kind": "grid", "map": rows, "slip": 0.2}


def queue(servers: int) -> dict[str, Any]:
    return {"kind": "queue", "servers": servers, "release": 0.6 / servers}


def wide_table(states: int) -> dict[str, Any]:
    """Fifty actions a state, each with three random outcomes."""
    random = np.random.default_rng(1)
    rows = [
        {"state": f"s{state}", "action": f"a{action}", "next_state": f"s{to}", "probability": chance, "reward": pays}
        for state in range(states)
        for action in range(50)
        for to, chance, pays in zip(
            random.integers(states, size=3).tolist(), (0.5, 0.3, 0.2), random.random(3).round(2).tolist(), strict=True
        )
    ]
    return {"kind": "table", "rows": rows}


SHAPES: dict[str, Callable[[], Any]] = {
    "access-control": lambda: "access-control",
    "maze": lambda: maze(32),
    "maze-x10": lambda: maze(101),
    "queue": lambda: queue(100),
    "queue-x10": lambda: queue(317),
    "pool": lambda: {"kind": "pool", "servers": 6, "waiting": 3},
    "pool-x10": lambda: {"kind": "pool", "servers": 12, "waiting": 5},
    "table": lambda: wide_table(200),
    "table-x10": lambda: wide_table(2000),
}
