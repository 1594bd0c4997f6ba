"""How many steps must be replayed to look at a run's past, given the checkpoints that it has now.

A step counts once for each plain learner in the run, and by what it costs for any other.
"""

from itertools import pairwise

from rlengine import Run
from rlengine.runs.costs import cost_of_steps


def steps_to_reach(run: Run, step: int) -> int:
    if run.check_step(step) == run.steps:
        return 0
    return cost_of_steps(run, run.history.checkpoints.nearest(step).step, step)


def steps_to_chart(run: Run, last: int) -> int:
    """For the history of one entry, which visits each of the run's milestones before `last`."""
    return steps_to_walk(run, [*run.history.milestones(run.check_step(last)), last])


def steps_to_walk(run: Run, steps: list[int]) -> int:
    """For `Run.walk`, which goes on from the step before unless a checkpoint is nearer."""
    return sum(min(steps_to_reach(run, end), cost_of_steps(run, start, end)) for start, end in pairwise([0, *steps]))
