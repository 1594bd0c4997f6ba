"""Alias tables for sampling a task, so that a step costs the same however many outcomes there are."""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats, Ints, Records
from rlengine.compiled import compiled
from rlengine.tasks.table import Table

SPAN = np.dtype([("first", "u4"), ("count", "u4")])
# A slot holds all that differs between its two rows, so that a step on a large task reads little memory.
SLOT = np.dtype([(name, "u4") for name in ("keep", "own_next", "other_next", "own_outcome", "other_outcome")])
OUTCOME = np.dtype([("reward", "f8"), ("duration", "f8"), ("terminated", "?")], align=True)

_OUTCOMES_SEARCHED = 16


class Sampler(NamedTuple):
    spans: Records
    """The slots of each pair; one more span, the last, holds the start states."""
    slots: Records
    outcomes: Records
    """What a row pays, takes and ends. Rows that agree in these mostly share one."""
    probabilities: Floats
    """Of each row. A pair's slots are its rows, so `own_next` and `own_outcome` also list the outcomes in full."""
    pair_actions: Ints


def build_sampler(table: Table) -> Sampler:
    starts = np.flatnonzero(table.start)
    bounds = np.append(table.row_start, len(table.reward) + len(starts))
    spans = np.empty(len(bounds) - 1, SPAN)
    spans["first"], spans["count"] = bounds[:-1], np.diff(bounds)
    slots = np.zeros(bounds[-1], SLOT)
    slots["own_next"] = np.concatenate([table.next_state, starts])
    outcomes = np.empty(len(table.reward), OUTCOME)
    used = _fill_outcomes(slots, outcomes, table.reward, table.duration, table.terminated)
    _fill_aliases(slots, bounds, np.concatenate([table.probability, table.start[starts]]))
    return Sampler(
        spans, slots, outcomes[:used].copy(), np.array(table.probability), np.array(table.pair_action, np.int64)
    )


@compiled
def _fill_outcomes(slots: Records, outcomes: Records, reward: Floats, duration: Floats, terminated: Bools) -> int:
    """Give each row one of the latest outcomes if it fits, or else a new one. Returns how many there are."""
    used = 0
    for row in range(len(reward)):
        for number in range(max(used - _OUTCOMES_SEARCHED, 0), used + 1):
            outcome = outcomes[number]
            if number == used:
                outcome["reward"], outcome["duration"] = reward[row], duration[row]
                outcome["terminated"] = terminated[row]
                used += 1
            if (
                outcome["reward"] == reward[row]
                and outcome["duration"] == duration[row]
                and outcome["terminated"] == terminated[row]
            ):
                slots[row]["own_outcome"] = number
                break
    return used


@compiled
def _fill_aliases(slots: Records, bounds: Ints, mass: Floats) -> None:
    """Vose's method, for each span: a slot keeps its own row if 32 random bits are below `keep`."""
    light, heavy = np.empty(len(mass), np.int64), np.empty(len(mass), np.int64)

    def share(taker: int, giver: int, keep: int) -> None:
        slot, other = slots[taker], slots[giver]
        slot["keep"], slot["other_next"], slot["other_outcome"] = keep, other["own_next"], other["own_outcome"]

    for span in range(len(bounds) - 1):
        lights = heavies = 0
        for row in range(bounds[span], bounds[span + 1]):
            share(row, row, 0)
            mass[row] *= bounds[span + 1] - bounds[span]
            if mass[row] < 1:
                light[lights] = row
                lights += 1
            else:
                heavy[heavies] = row
                heavies += 1
        while lights and heavies:
            taker, giver = light[lights - 1], heavy[heavies - 1]
            share(taker, giver, int(max(mass[taker], 0.0) * 2.0**32))
            mass[giver] -= 1 - mass[taker]
            if mass[giver] < 1:
                light[lights - 1] = giver
                heavies -= 1
            else:
                lights -= 1
