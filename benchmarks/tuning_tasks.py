"""Tasks on which the default settings do badly, in any size and with rewards in any unit."""

import math
from typing import Any


def river(length: int, prize: float = 1.0) -> dict[str, Any]:
    """RiverSwim: a crumb at the near bank, and a prize at the far one, against the current."""
    rows: list[dict[str, Any]] = []
    for place in range(1, length + 1):
        crumb, reward = prize / 200 * (place == 1), prize * (place == length)
        rows.append({"state": str(place), "action": "left", "next_state": str(max(place - 1, 1)), "reward": crumb})
        drifts = {1: {1: 0.6, 0: 0.4}, length: {0: 0.6, -1: 0.4}}.get(place, {1: 0.35, 0: 0.6, -1: 0.05})
        swim = {"state": str(place), "action": "right", "reward": reward}
        rows += [swim | {"next_state": str(place + drift), "probability": chance} for drift, chance in drifts.items()]
    return {"kind": "table", "start": "1", "rows": rows}


def chain(length: int, prize: float = 1.0) -> dict[str, Any]:
    """Going on leads to a prize at the far end. Giving up pays a little, and leads back to the start."""
    rows: list[dict[str, Any]] = []
    for place in range(length):
        onward, reward = (place + 1) % length, prize * (place == length - 1)
        rows += [
            {"state": str(place), "action": "give up", "next_state": "0", "reward": prize / length / 10},
            {"state": str(place), "action": "go on", "next_state": str(onward), "reward": reward},
        ]
    return {"kind": "table", "start": "0", "rows": rows}


def inventory(shelf: int, demand: int, price: float) -> dict[str, Any]:
    """Each day, choose the stock to order up to. The demand is binomial, with this mean."""
    chances = [math.comb(2 * demand, wanted) / 4**demand for wanted in range(2 * demand + 1)]
    rows = [
        {
            "state": str(stock),
            "action": f"up to {level}",
            "next_state": str(max(level - wanted, 0)),
            "reward": price * (min(wanted, level) - 0.4 * (level - stock) - 1.5 * (level > stock) - 0.02 * level),
            "probability": chance,
        }
        for stock in range(shelf + 1)
        for level in range(stock, shelf + 1)
        for wanted, chance in enumerate(chances)
    ]
    return {"kind": "table", "start": "0", "rows": rows}
