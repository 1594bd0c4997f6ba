"""The compiled loop over the runs of a batch, so that a short run costs no Python."""

import numpy as np

from rlengine.arrays import NONE, Bools, Ints, Records
from rlengine.compiled import compiled
from rlengine.learning.entry_points import learn
from rlengine.learning.loop import Memory
from rlengine.learning.q_table import mark_greedy
from rlengine.learning.rule import Rule
from rlengine.learning.simulation import begin
from rlengine.learning.stopping import Status
from rlengine.tasks.sampling import Sampler

READING = np.dtype([("step", "i8"), ("rho", "f8"), ("reward", "f8"), ("time", "f8")])
"""A run's totals at one point of its curve. A run that has diverged stays at its last finite step."""


@compiled
def measure(
    rule: Rule,
    sampler: Sampler,
    initial: Memory,
    current: Memory,
    first_seed: int,
    curve_steps: Ints,
    has_gain: Bools,
    readings: Records,
    taken: int,
    policies: Bools,
    steps_left: int,
) -> tuple[int, int]:
    """Go on filling `readings` (runs × curve steps), of which `taken` are filled already.

    Each run starts as a copy of `initial` in `current`. At the curve steps that `has_gain` marks, the greedy policy is
    written to `policies`. The loop stops when either array is full or no steps are left, and returns how many readings
    and policies there then are.
    """
    cursor, table, policy_count = current.cursors[0], current.table, 0
    while taken < readings.size and policy_count < len(policies) and steps_left > 0:
        run, point = divmod(taken, len(curve_steps))
        if point == 0:
            _reset(current, initial)
            begin(current.cursors, rule, sampler, first_seed + run)
        elif readings[run, point - 1].step == curve_steps[point - 1]:  # If not, the run has diverged.
            due = curve_steps[point] - cursor.step
            count = min(due, steps_left)
            finished = learn(rule, sampler, current, count, NONE) == Status.FINISHED
            steps_left -= count if finished else 1
            if count < due and finished:
                break

        reading = readings[run, point]
        reading.step, reading.rho, reading.reward, reading.time = cursor.step, cursor.rho, cursor.reward, cursor.time
        taken += 1
        if has_gain[point]:
            mark_greedy(table.entries, table.rankings, policies[policy_count])
            policy_count += 1
    return taken, policy_count


@compiled
def _reset(memory: Memory, initial: Memory) -> None:
    """The arrays that are left out here are written before they are read."""
    _copy(initial.cursors, memory.cursors)
    _copy(initial.table.entries, memory.table.entries)
    _copy(initial.table.rankings, memory.table.rankings)
    _copy(initial.table.matches, memory.table.matches)
    _copy(initial.table.two_tables, memory.table.two_tables)
    _copy(initial.model.shelves, memory.model.shelves)


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]
