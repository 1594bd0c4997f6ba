"""The compiled loop over the runs of a batch, so that a short run costs no Python."""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import NONE, Bools, Floats, Ints, Records
from rlengine.compiled import compiled, dtype_of, inlined
from rlengine.learning.cursor import Cursor
from rlengine.learning.entry_points import learn
from rlengine.learning.loop import Memory
from rlengine.learning.q_table import mark_greedy
from rlengine.learning.rule import Rule
from rlengine.learning.simulation import begin
from rlengine.learning.stopping import Status
from rlengine.tasks.sampling import Sampler

_STEPS_PER_CALL_OF_LEARN = 20
"""Entering the learning loop takes about as long as this many steps."""


class Reading:
    """A run's totals at one point of its curve. A run that has stopped early stays at its last step."""

    steps: int
    episodes: int
    rho: float
    reward: float
    time: float
    tracked_pair_visits: int
    tracked_state_visits: int
    diverged: bool


READING = dtype_of(Reading)


class Timetable(NamedTuple):
    """Where each run is measured, and where it stops."""

    points: Ints
    """The numbers of steps, or of episodes, after which a run is read, from 0 to its length."""
    is_scored: Bools
    """For each point, whether the exact figures are computed there too."""
    counts_episodes: bool
    max_steps: int


class Tracked(NamedTuple):
    """The pair whose share of its state's visits is measured, and the range of that state's pairs. It may be empty."""

    pair: int
    first: int
    end: int


class Measurements(NamedTuple):
    """The arrays that the loop fills."""

    readings: Records
    """Runs × points."""
    episodes: Floats
    """Returns, steps and perhaps the tracked shares × runs × episodes. It is empty if runs are counted in steps."""
    entries: Records
    policies: Bools
    """A row of `entries` and one of `policies` hold Q and the greedy policy at a point that is to be scored."""


@compiled
def measure(
    rule: Rule,
    sampler: Sampler,
    initial: Memory,
    current: Memory,
    first_seed: int,
    timetable: Timetable,
    tracked: Tracked,
    found: Measurements,
    taken: int,
    steps_left: int,
) -> tuple[int, int]:
    """Go on filling `found`, in which `taken` readings are complete. Each run starts as `initial`, in `current`.

    The loop stops when the readings or the policies are full or no steps are left, and returns how many of each there
    then are.
    """
    cursor, table, policy_count = current.cursors[0], current.table, 0
    points, counts_episodes = timetable.points, timetable.counts_episodes
    while taken < found.readings.size and policy_count < len(found.policies) and steps_left > 0:
        run, point = divmod(taken, len(points))
        reading = found.readings[run, point]
        if point == 0:
            _reset(current, initial)
            begin(current.cursors, rule, sampler, first_seed + run)
        elif not reading.diverged and cursor.step < timetable.max_steps:
            step_before, last_step = cursor.step, timetable.max_steps if counts_episodes else points[point]
            count = min(last_step - step_before, steps_left)
            status = learn(rule, sampler, current, count, cursor.episodes + 1 if counts_episodes else NONE)
            steps_left -= cursor.step - step_before + _STEPS_PER_CALL_OF_LEARN
            reading.diverged = status == Status.DIVERGED
            if status == Status.STOPPED:
                _note_episode(found.episodes, run, reading, cursor, table.entries, tracked)
            is_due = cursor.step == last_step or (counts_episodes and cursor.episodes == points[point])
            if not (is_due or reading.diverged):
                continue

        _read(reading, cursor, table.entries, tracked)
        taken += 1
        if point + 1 < len(points):
            found.readings[run, point + 1] = reading  # Until it is due, a reading holds the latest totals.
        if timetable.is_scored[point]:
            _copy(table.entries, found.entries[policy_count])
            mark_greedy(table.entries, table.rankings, found.policies[policy_count])
            policy_count += 1
    return taken, policy_count


@inlined
def _read(reading: Reading, cursor: Cursor, entries: Records, tracked: Tracked) -> None:
    reading.steps, reading.episodes, reading.rho = cursor.step, cursor.episodes, cursor.rho
    reading.reward, reading.time, reading.tracked_state_visits = cursor.reward, cursor.time, 0
    for pair in range(tracked.first, tracked.end):
        reading.tracked_state_visits += entries[pair].visits
        if pair == tracked.pair:
            reading.tracked_pair_visits = entries[pair].visits


@inlined
def _note_episode(
    episodes: Floats, run: int, reading: Reading, cursor: Cursor, entries: Records, tracked: Tracked
) -> None:
    """Write down the episode that has just ended. `reading` holds the totals at its start, and then at its end."""
    reward, steps, episode = reading.reward, reading.steps, reading.episodes
    pair_visits, state_visits = reading.tracked_pair_visits, reading.tracked_state_visits
    _read(reading, cursor, entries, tracked)
    episodes[0, run, episode], episodes[1, run, episode] = reading.reward - reward, reading.steps - steps
    decisions = reading.tracked_state_visits - state_visits
    if decisions > 0:
        episodes[2, run, episode] = (reading.tracked_pair_visits - pair_visits) / decisions


@compiled
def _reset(memory: Memory, initial: Memory) -> None:
    """The arrays that are left out here are written before they are read."""
    _copy(initial.cursors, memory.cursors)
    _copy(initial.table.entries, memory.table.entries)
    _copy(initial.table.rankings, memory.table.rankings)
    _copy(initial.table.matches, memory.table.matches)
    _copy(initial.table.two_tables, memory.table.two_tables)
    _copy(initial.table.own, memory.table.own)
    _copy(initial.model.shelves, memory.model.shelves)


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]
