"""How a learner at one step stands against the exact answers."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlengine import exact
from rlengine.arrays import Bools, Floats, Records
from rlengine.evaluation import answers
from rlengine.learning.agent import Agent
from rlengine.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Assessment:
    """The exact figures for one learner. Gains are from the start and per unit of time, whatever the learner's clock.

    Each figure is worked out when it is first read, so the agent must not go on learning meanwhile. Reading one may
    raise `exact.Unsolvable`.
    """

    agent: Agent

    @cached_property
    def policy(self) -> Bools:
        """The learner's greedy policy."""
        return self.agent.policy

    @cached_property
    def packed_policy(self) -> bytes:
        """The greedy policy with one bit for each pair, which is the key to its cached figures."""
        return np.packbits(self.policy).tobytes()

    @cached_property
    def best(self) -> exact.Solution:
        """The optimum for the average reward."""
        return answers.solution(self.agent.task)

    @cached_property
    def aim(self) -> exact.Solution | None:
        """The optimum of the learner's own objective, with its γ and its clock. None if that is not finite."""
        return answers.aim_of(self.agent.task, self.agent.learner)

    @cached_property
    def greedy_gain(self) -> float:
        return answers.start_gain(self.agent.task, self.packed_policy)

    @cached_property
    def optimal_gain(self) -> float:
        return self.best.start_gain

    @cached_property
    def q_distance(self) -> float | None:
        """The largest error in Q among the pairs that a run can reach."""
        if self.aim is None:
            return None
        return float(np.abs(errors_against(self.aim, self.agent)[exact.reachable_pairs(self.agent.task.table)]).max())

    @cached_property
    def differs(self) -> Bools | None:
        """For each state, whether the greedy policy has an action there that is not best for the learner's aim."""
        return None if self.aim is None else differs_from(self.aim, self.agent.task, self.policy)

    @property
    def has_values(self) -> bool:
        """Whether this learner maximises the return of an episode."""
        return self.agent.task.table.has_episodes and not self.agent.learner.traits.restarts

    @cached_property
    def greedy_value(self) -> float | None:
        """The greedy policy's value from the start. None without `has_values`, or if γ = 1 and it is not finite."""
        if not self.has_values:
            return None
        value = answers.start_value(self.agent.task, self.packed_policy, self.agent.learner)
        return value if math.isfinite(value) else None

    @cached_property
    def greedy_steps(self) -> float | None:
        """The expected length of the greedy policy's episodes. None without `has_values`, or if one may never end."""
        if not self.has_values:
            return None
        steps = answers.episode_steps(self.agent.task, self.packed_policy)
        return steps if math.isfinite(steps) else None

    @cached_property
    def optimal_value(self) -> float | None:
        return self.aim.start_value if self.has_values and self.aim else None


def errors_against(aim: exact.Solution, agent: Agent) -> Floats:
    """The agent's Q less that of `aim`, for each pair."""
    weights = agent.entries["visits"] if agent.step else exact.reachable_pairs(agent.task.table)
    return q_errors(aim, agent.entries, weights if agent.learner.traits.restarts else None)


def q_errors(aim: exact.Solution, entries: Records, weights: np.ndarray | None) -> Floats:
    """The Q of `entries`, one table or rows of them, less that of `aim`. It is 0 in states that were left unsolved.

    A learner with a ρ has relative values, so their common offset is taken out. Its `weights` for that offset are the
    visits, or else stale entries would make the well-learned ones look wrong.
    """
    with np.errstate(all="ignore"):
        errors = entries["q"] - aim.q
        if weights is not None:
            errors -= np.nansum(errors * (weights / weights.sum(-1, keepdims=True)), axis=-1, keepdims=True)
    finite: Floats = np.nan_to_num(errors)
    return finite


def differs_from(aim: exact.Solution, task: Task, policy: Bools) -> Bools:
    """For each state, whether a run can reach it and `policy` has an action there that `aim` does not count as best."""
    table, wrong = task.table, policy & ~aim.policy & exact.reachable_pairs(task.table)
    return np.bincount(table.pair_state[wrong], minlength=len(table.states)) > 0
