"""A batch of runs, advanced one short slice of time after another.

No job is long, however long a run is. So on any executor a cancel acts quickly, a lost job costs little, and an
experiment can be saved and resumed. Where the slices end has no effect on the results.
"""

import io
import time
from typing import NamedTuple

import numpy as np

from rlengine.arrays import NONE, Floats, Records
from rlengine.experiments.conditions import Condition
from rlengine.experiments.loop import READING, Measurements, Timetable, Tracked, measure
from rlengine.experiments.scoring import SCORE, steps_per_score
from rlengine.learning.agent import Agent
from rlengine.learning.loop import Memory
from rlengine.learning.memories import arrays_of, from_arrays
from rlengine.learning.own_code import OwnCodeFailed
from rlengine.runs.own_failures import explained
from rlengine.runs.run import Run

_SLICE_SECONDS = 0.2
_STEPS_PER_CALL = 2**23
_ENTRIES_SCORED_AT_ONCE = 100_000


class Batch(NamedTuple):
    """What has been measured so far in some runs of one condition."""

    readings: Records
    """Runs × points, with the fields of `READING`."""
    scores: Records
    """Runs × scored points, with the fields of `SCORE`."""
    episodes: Floats
    """As `Measurements.episodes`, with NaN for those that have not ended."""
    readings_taken: int = 0
    """How many readings are complete, row by row."""
    length_done: int = 0
    """The steps, or the episodes, of all its runs so far. A run that stopped early counts in full."""
    run_state: bytes = b""
    """The arrays of the `Memory` of the run in progress, end to end."""

    @property
    def is_done(self) -> bool:
        return self.readings_taken == self.readings.size

    def pack(self) -> bytes:
        """Return the batch as bytes that `unpack` reads."""
        packed = io.BytesIO()
        for array in (self.readings, self.scores, self.episodes, np.array([self.readings_taken, self.length_done])):
            np.save(packed, array)
        return packed.getvalue() + self.run_state

    @staticmethod
    def unpack(data: bytes) -> "Batch":
        packed = io.BytesIO(data)
        readings, scores, episodes, (readings_taken, length_done) = (np.load(packed) for _ in range(4))
        return Batch(readings.astype(READING), scores, episodes, int(readings_taken), int(length_done), packed.read())


def advance(condition: Condition, seeds: range, timetable: Timetable, batch: Batch | None) -> Batch:
    """Work on a batch for one slice of time, and return it as it then is. With `batch` None, start a new one.

    The batch that is passed in is not changed, so a job that was lost can be repeated.
    """
    deadline, task, scorer = time.monotonic() + _SLICE_SECONDS, condition.task, condition.scorer
    agent, tracked = Agent(task, condition.learner, 0), _tracked(condition)
    batch = batch or _empty_batch(len(seeds), timetable, condition.tracked_pair != NONE)
    readings, scores, episodes = batch.readings.copy(), batch.scores.copy(), batch.episodes.copy()
    run_state = bytearray(batch.run_state or sum(array.nbytes for array in arrays_of(agent.memory)))
    current, taken = _arrays_in(run_state, like=agent.memory), batch.readings_taken

    run, point = divmod(taken, len(timetable.points))
    scored = run * scores.shape[1] + int(timetable.is_scored[:point].sum())
    # The loop notes Q tables, and returns when scoring them would take about as long as its steps may.
    pairs, affordable = task.table.pair_count, _STEPS_PER_CALL // steps_per_score(task.table, scorer.discounting)
    shape = (max(min(affordable, _ENTRIES_SCORED_AT_ONCE // pairs, scores.size), 1), pairs)
    found = Measurements(readings, episodes, np.empty(shape, agent.entries.dtype), np.empty(shape, bool))
    fixed_arguments = (agent.rule, task.sampler, agent.memory, current, seeds[0], timetable, tracked, found)
    while True:
        try:
            with agent.learner.running(current, task.table):
                taken, count = measure(*fixed_arguments, taken, 1 + _STEPS_PER_CALL // agent.cost_per_step)
        except OwnCodeFailed as failure:
            raise _explained(failure, condition, seeds, current) from None
        if count:
            new = scorer.scores(condition.learner, found.entries[:count], found.policies[:count])
            scores.reshape(-1)[scored : scored + count] = new
            scored += count
        if taken == readings.size or time.monotonic() > deadline:
            break

    run, point = divmod(taken, len(timetable.points))
    in_progress = int(current.cursors["episodes" if timetable.counts_episodes else "step"][0]) if point else 0
    length_done = run * int(timetable.points[-1]) + in_progress
    return Batch(readings, scores, episodes, taken, length_done, b"" if taken == readings.size else bytes(run_state))


def _explained(failure: OwnCodeFailed, condition: Condition, seeds: range, failed: Memory) -> BaseException:
    """Find the run in which a user's own rule has failed, and the line."""
    runs = (Run(condition.task, condition.learner, seed) for seed in seeds)
    run = next(each for each in runs if each.agent.cursor["key"] == failed.cursors["key"])
    return explained(failure, run.history, run.seed)


def _empty_batch(runs: int, timetable: Timetable, tracks: bool) -> Batch:
    episodes = timetable.points[-1] if timetable.counts_episodes else 0
    return Batch(
        readings=np.zeros((runs, len(timetable.points)), READING),
        scores=np.zeros((runs, timetable.is_scored.sum()), SCORE),
        episodes=np.full((3 if tracks else 2, runs, episodes), np.nan),
    )


def _tracked(condition: Condition) -> Tracked:
    table, pair = condition.task.table, condition.tracked_pair
    if pair == NONE:
        return Tracked(NONE, 0, 0)
    state = table.pair_state[pair]
    return Tracked(int(pair), int(table.pair_start[state]), int(table.pair_start[state + 1]))


def _arrays_in(buffer: bytearray, like: Memory) -> Memory:
    """View a buffer as arrays of the same types and lengths as those of `like`."""
    arrays = arrays_of(like)
    offsets = np.cumsum([0, *(array.nbytes for array in arrays)])
    return from_arrays(
        np.frombuffer(buffer, array.dtype, len(array), offset) for array, offset in zip(arrays, offsets, strict=False)
    )
