"""What a run's steps cost, for whoever must bound the work before it is done.

The unit is one step of one plain learner: one that has no traces, does not plan, and reads only the best of a state's
actions. Such a step counts for 1 on any task.
"""

import bisect
import copy
from itertools import pairwise

from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner
from rlengine.runs.run import Run


def most_cost_of_step(run: Run) -> int:
    """What the next step of the run's dearest learner costs."""
    return max(_cost(agent, agent.learner) for agent in run.head.agents)


def most_cost_so_far(run: Run) -> int:
    """The most that one step of one learner has cost, under any of the settings that the run has had."""
    sides = ((run.head.agents[side], each) for setup in run.history.setups for side, each in enumerate(setup.learners))
    return max(_cost(*side) for side in {id(side[1]): side for side in sides}.values())


def cost_of_steps(run: Run, start: int, end: int) -> int:
    """What it costs to take all the run's learners from step `start` to step `end`, through the edits on the way."""
    every, total = run.history.interventions, 0
    first, last = (bisect.bisect_right(every, step, key=lambda each: each.shows_at) for step in (start, end))
    for step, following in pairwise([start, *(each.step for each in every[first:last] if each.edit), end]):
        if following > step:
            total += (following - step) * sum(map(_cost, run.head.agents, run.history.setup_at(step).learners))
    return total


def _cost(agent: Agent, learner: Learner) -> int:
    """What a step of the agent would cost with these settings."""
    if learner.is_plain:
        return 1
    if learner is not agent.learner:
        agent = copy.copy(agent)
        agent.learner, agent.rule = learner, learner.rule(agent.task.table)
    return agent.cost_per_step
