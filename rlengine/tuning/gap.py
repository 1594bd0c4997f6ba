"""Judge a greedy policy by the share that it closes of the gap from a random policy to the best."""

import math
from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from rlengine import exact
from rlengine.arrays import Bools, Floats, Records
from rlengine.evaluation import answers
from rlengine.exact.start_values import start_values
from rlengine.experiments.scoring import SCORE, Discounting, Scorer, steps_per_score
from rlengine.learning.learner import Learner
from rlengine.tasks.task import Task

_ROUNDING = 1e-9
_WIDEST_VALUE_GAP = 10
_COST_OF_CHECKING_ENDS = 20_000


class GapScorer(Scorer):
    """Gives each policy one figure: its value if the learner is after an episode's return, and otherwise its gain.

    The figure is −∞ if the policy may never end an episode although the best one does. That of a random policy is
    `random`, and that of the best is `best`. A discount can make a learner aim for a policy with a lower gain, and
    `goal` is the figure of the policy that it aims for.
    """

    def __init__(self, task: Task, learner: Learner) -> None:
        table, aim, self._timed = task.table, answers.aim_of(task, learner), learner.clock == "time"
        has_values = aim is not None and not learner.traits.restarts
        super().__init__(
            task, 0, Discounting(learner.gamma, self._timed, learner.terminal_value) if has_values else None
        )
        best = aim if aim and self.discounting else answers.solution(task, timed=self._timed)
        self._must_end = table.has_episodes and self._always_ends(best.policy)

        self.best = self.goal = best.start_value if self.discounting else best.start_gain
        if aim and aim is not best:
            self.goal = min(self.best, float(self._figures(aim.policy[None])[0]))
        self.random = float(self._figures(np.ones((1, table.pair_count), bool))[0])
        if not math.isfinite(self.random):
            self.random = self.best - _WIDEST_VALUE_GAP * (abs(self.best) or answers.scales(task)[0])

    @property
    def field(self) -> str:
        """The field of `SCORE` that holds the figure."""
        return "greedy_value" if self.discounting else "greedy_gain"

    @property
    def cost(self) -> int:
        """Roughly how many steps of learning take as long as judging one policy."""
        return steps_per_score(self.task.table, self.discounting) + _COST_OF_CHECKING_ENDS * self._must_end

    @property
    def has_gap(self) -> bool:
        """Whether the policy that the learner aims for is any better than a random one."""
        return self.goal - self.random > _ROUNDING * max(abs(self.goal), abs(self.random))

    def scores(self, learner: Learner, entries: Records, policies: Bools) -> Records:
        scores = np.zeros(len(policies), SCORE)
        scores[self.field] = -np.inf
        counts = np.array([not self._must_end or self._always_ends(policy) for policy in policies])
        if counts.any():
            with exact.optional_work():
                scores[self.field][counts] = self._figures(policies[counts])
        return scores

    def shares(self, figures: Floats) -> Floats:
        """The share of the gap that each figure closes, from 0 to 1."""
        return 1 - _shortfalls(figures, self.best, self.best - self.random)

    def shortfalls(self, figures: Floats) -> Floats:
        """How far each figure is from the goal, from 0 to 1. This is what the search lowers."""
        gap = self.goal - self.random
        if self.discounting and self.goal:
            # A random walk on the cliff is worth −65,000, and beside that any route would look as good as the best.
            gap = min(gap, _WIDEST_VALUE_GAP * abs(self.goal))
        return _shortfalls(figures, self.goal, gap)

    def _figures(self, policies: Bools) -> Floats:
        if self.discounting:
            return start_values(self.task.table, policies, *self.discounting)
        with suppress(exact.Unsolvable):
            return exact.start_gains(self.task.table, policies, timed=self._timed)
        if len(policies) == 1:
            return np.array([np.nan])
        return np.concatenate([self._figures(row[None]) for row in policies])

    def _always_ends(self, policy: Bools) -> bool:
        """Whether an end can be reached from every state that the policy can lead to."""
        table, taken = self.task.table, policy[self.task.table.row_pair]
        start, end, starts = len(table.states), len(table.states) + 1, np.flatnonzero(table.start)
        sources = np.append(table.pair_state[table.row_pair[taken]], np.full(len(starts), start))
        targets = np.append(np.where(table.terminated, end, table.next_state)[taken], starts)
        moves = csr_array((np.ones(len(sources)), (sources, targets)), shape=(end + 1, end + 1))
        visited = breadth_first_order(moves, start, return_predecessors=False)
        return bool(np.isin(visited, breadth_first_order(moves.T, end, return_predecessors=False)).all())


def _shortfalls(figures: Floats, goal: float, gap: float) -> Floats:
    """A figure that is not known falls short by all. Rounding keeps the solver's last digits from deciding a tie."""
    with np.errstate(all="ignore"):
        shortfalls = (goal - figures) / max(gap, _ROUNDING * abs(goal), np.finfo(float).tiny)
    rounded: Floats = np.nan_to_num(shortfalls, nan=1).clip(0, 1).round(6)
    return rounded
