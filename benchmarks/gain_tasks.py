"""Families of tasks on which the search for the best gain is measured."""

from collections.abc import Callable

import numpy as np
from scipy.stats import binom

import rlengine as rl
from rlengine.tasks.table import Table
from tests.support.tasks import numbered_table


def random_table(states: int, actions: int, outcomes: int, *, timed: bool = False) -> Table:
    random = np.random.default_rng(1)
    state, action, _ = np.indices((states, actions, outcomes)).reshape(3, -1)
    rows, chances = len(state), random.dirichlet(np.ones(outcomes), states * actions).ravel()
    durations = random.uniform(0.5, 3, rows) if timed else None
    return numbered_table(
        state, action, random.integers(states, size=rows), chances, random.random(rows), duration=durations
    )


def scattered_grid(side: int, letter: str, share: float, **fields: object) -> Table:
    """A slippery grid on which `letter` covers a share of the cells, away from the start and the goal."""
    cells = np.where(np.random.default_rng(1).random((side, side)) < share, letter, ".")
    cells[:3, :3] = cells[-3:, -3:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return rl.load_task({"kind": "grid", "map": ["".join(row) for row in cells], "slip": 0.2, **fields}).table


def tandem(places: int) -> Table:
    """Two queues in a row. Action 0 admits an arrival, for 20, and each job present costs 0.1 a step."""
    state, action, event = np.indices(((places + 1) ** 2, 2, 3)).reshape(3, -1)
    first, second = divmod(state, places + 1)
    enters, leaves = (event == 0) & (action == 0) & (first < places), (event == 2) & (second > 0)
    moves_on = (event == 1) & (first > 0) & (second < places)
    next_state = (first + enters - moves_on) * (places + 1) + second + moves_on - leaves
    return numbered_table(
        state, action, next_state, np.array([0.3, 0.35, 0.35])[event], 20 * enters - 0.1 * (first + second)
    )


def inventory(capacity: int) -> Table:
    """Order up to 19 boxes of five, at a fixed cost of 10, and then meet a binomial demand."""
    rows = np.indices((capacity + 1, 20, 41)).reshape(3, -1)
    stock, boxes, demand = rows[:, rows[0] + 5 * rows[1] <= capacity]
    held = stock + 5 * boxes
    sold = np.minimum(held, demand)
    reward = 4 * sold - 10 * (boxes > 0) - 5 * boxes - 0.05 * held
    return numbered_table(stock, boxes, held - sold, binom.pmf(demand, 40, 0.5), reward)


def machine(levels: int) -> Table:
    """A machine earns less as it wears, by up to two levels a step, until action 1 replaces it."""
    wear, replaces, more = np.indices((levels, 2, 3)).reshape(3, -1)
    next_state = np.where(replaces, 0, np.minimum(wear + more, levels - 1))
    reward = np.where(replaces, -levels / 20, 1 - wear / levels)
    return numbered_table(wear, replaces, next_state, np.array([0.5, 0.3, 0.2])[more], reward)


def pool(servers: int) -> Table:
    classes = [
        {"name": name, "arrival_rate": 0.4 * servers * rate, "service_rate": rate, "payoff": payoff, "holding_cost": 1}
        for name, rate, payoff in (("gold", 1, 30), ("silver", 2, 8), ("bronze", 0.5, 12))
    ]
    return rl.load_task({"kind": "pool", "servers": servers, "waiting": 2, "classes": classes}).table


FAMILIES: dict[str, Callable[[], Table]] = {
    "Slippery 100×100 grid with walls": lambda: scattered_grid(100, "#", 0.2),
    "Random table: 10,000 states, 5 actions, 5 outcomes": lambda: random_table(10_000, 5, 5),
    "Two queues in tandem, 200 places each": lambda: tandem(200),
    "`queue` with 200 servers": lambda: rl.load_task({"kind": "queue", "servers": 200}).table,
    "The same, with a release of 0.003": lambda: (
        rl.load_task({"kind": "queue", "servers": 200, "release": 0.003}).table
    ),
    "Random table with durations: 10,000, 4 and 3": lambda: random_table(10_000, 4, 3, timed=True),
    "Random table with many actions: 2,000, 50 and 3": lambda: random_table(2000, 50, 3),
    "Deterministic random table: 20,000 states": lambda: random_table(20_000, 4, 1),
    "Inventory of 1,000 items": lambda: inventory(1000),
    "Machine with 2,000 levels of wear": lambda: machine(2000),
    "Windy 60×60 grid with holes": lambda: scattered_grid(60, "H", 0.03, wind=[0, 0, 1, 0, 0] * 12),
    "`line` with 2,000 places": lambda: rl.load_task({"kind": "line", "capacity": 2000}).table,
    "`pool` with 30 servers and 3 classes": lambda: pool(30),
}
