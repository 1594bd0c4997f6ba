"""A batch of runs, advanced one short slice of time after another.

No job is long, however long a run is. So on any executor a cancel acts quickly, a lost job costs little, and an
experiment can be saved and resumed. Where the slices end has no effect on the results.
"""

import io
import time
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats, Ints, Records
from rlengine.experiments.gains import steps_per_gain
from rlengine.experiments.loop import READING, measure
from rlengine.experiments.plan import Condition
from rlengine.learning.agent import Agent
from rlengine.learning.loop import Memory
from rlengine.learning.memories import arrays_of, from_arrays

_SLICE_SECONDS = 0.2
_STEPS_PER_CALL = 2**23


class Batch(NamedTuple):
    """What has been measured so far in some runs of one condition."""

    readings: Records
    """Runs × curve steps, with the fields of `READING`."""
    gains: Floats
    """Runs × gain curve steps: the exact gain of the greedy policy."""
    readings_taken: int
    """How many readings are filled in, row by row."""
    steps_done: int
    """The steps of all its runs so far. A run that diverged counts in full."""
    run_state: bytes
    """The arrays of the `Memory` of the run in progress, end to end."""

    @property
    def is_done(self) -> bool:
        return self.readings_taken == self.readings.size

    def pack(self) -> bytes:
        """Return the batch as bytes that `unpack` reads."""
        packed = io.BytesIO()
        for array in (self.readings, self.gains, np.array([self.readings_taken, self.steps_done])):
            np.save(packed, array)
        return packed.getvalue() + self.run_state

    @staticmethod
    def unpack(data: bytes) -> "Batch":
        packed = io.BytesIO(data)
        readings, gains, (readings_taken, steps_done) = (np.load(packed) for _ in range(3))
        return Batch(readings, gains, int(readings_taken), int(steps_done), packed.read())


def advance(
    condition: Condition, seeds: range, curve_steps: Ints, gain_curve_steps: Ints, batch: Batch | None
) -> Batch:
    """Work on a batch for one slice of time, and return it as it then is. With `batch` None, start a new one.

    The batch that is passed in is not changed, so a job that was lost can be repeated.
    """
    deadline, task = time.monotonic() + _SLICE_SECONDS, condition.task
    agent = Agent(task, condition.learner, 0)
    initial = agent.memory
    if batch is None:
        readings = np.zeros((len(seeds), len(curve_steps)), READING)
        gains = np.zeros((len(seeds), len(gain_curve_steps)))
        taken, run_state = 0, bytearray(sum(array.nbytes for array in arrays_of(initial)))
    else:
        readings, gains = batch.readings.copy(), batch.gains.copy()
        taken, run_state = batch.readings_taken, bytearray(batch.run_state)
    current = _arrays_in(run_state, like=initial)

    has_gain = np.zeros(len(curve_steps), bool)
    has_gain[curve_steps.searchsorted(gain_curve_steps)] = True
    run, point = divmod(taken, len(curve_steps))
    gains_known = run * len(gain_curve_steps) + int(has_gain[:point].sum())
    # The loop notes greedy policies, and returns when scoring them would take about as long as its steps may.
    policies_per_call = min(max(_STEPS_PER_CALL // steps_per_gain(task.table), 1), gains.size)
    policies = np.empty((policies_per_call, task.table.pair_count), bool)
    fixed_arguments = (agent.rule, task.sampler, initial, current, seeds[0], curve_steps, has_gain, readings)
    steps_per_call = 1 + _STEPS_PER_CALL // agent.cost_per_step
    while True:
        taken, policy_count = measure(*fixed_arguments, taken, policies, steps_per_call)
        gains.flat[gains_known : gains_known + policy_count] = condition.scorer.gains(policies[:policy_count])
        gains_known += policy_count
        if taken == readings.size or time.monotonic() > deadline:
            break

    run, point = divmod(taken, len(curve_steps))
    steps_done = run * int(curve_steps[-1]) + (int(current.cursors["step"][0]) if point else 0)
    return Batch(readings, gains, taken, steps_done, b"" if taken == readings.size else bytes(run_state))


def _arrays_in(buffer: bytearray, like: Memory) -> Memory:
    """View a buffer as arrays of the same types and lengths as those of `like`."""
    arrays = arrays_of(like)
    offsets = np.cumsum([0, *(array.nbytes for array in arrays)])
    return from_arrays(
        np.frombuffer(buffer, array.dtype, len(array), offset) for array, offset in zip(arrays, offsets, strict=False)
    )
