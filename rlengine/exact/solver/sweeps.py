"""Value iteration by Gauss–Seidel sweeps, on floats. It saves policy iteration most of its rounds on a large table."""

from functools import cached_property

import numpy as np

from rlengine.arrays import NONE, Bools, Floats, Ints
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.policy_loops import gauss_seidel, states_that_reach
from rlengine.exact.solver.precision import Arithmetic

MIN_STATES_TO_SWEEP = 300
"""With more states than this, sweeps cost less than the policy evaluations that they save."""
MAX_OUTCOMES_TO_SWEEP = 100
"""With more outcomes than this for each pair, as in a large queue, a few sweeps cost as much as an evaluation."""
_MIN_DEPTH = 16
_OPERATIONS_PER_PAUSE = 10_000_000


class Sweeps:
    """Sweeps through the states of one MDP, with any rewards. A reward of −inf rules its pair out."""

    def __init__(self, mdp: Mdp, arithmetic: Arithmetic) -> None:
        self._mdp, self._arithmetic = mdp, arithmetic

    def run(self, reward: Floats, values: Floats, errors: Floats, count: int) -> tuple[bool, Ints]:
        """Run at most `count` sweeps on `values`, in place, and say whether they have stopped changing.

        Also return, for each state, the pair that last raised its value by more than its error, or NONE.
        """
        mdp, raised_by = self._mdp, np.full(len(values), NONE)
        per_pause = max(1, _OPERATIONS_PER_PAUSE // mdp.size)
        for first in range(0, count, per_pause):
            last = min(first + per_pause, count)
            self._arithmetic.spend((last - first) * mdp.size)
            if gauss_seidel(mdp.pair_start, mdp.outcomes, reward, self._order, values, errors, raised_by, first, last):
                return True, raised_by
        return False, raised_by

    def improve(self, policy: Bools, reward: Floats, values: Floats, errors: Floats, count: int) -> Bools:
        """The policy in which each state takes the pair that last raised its value, if any did.

        A pair that only ties with that one afterwards may go round in a loop, and never collect the value.
        """
        _, raised_by = self.run(reward, values.copy(), errors, count)
        improved: Bools = policy & (raised_by == NONE)[self._mdp.pair_state]
        improved[raised_by[raised_by != NONE]] = True
        return improved

    @cached_property
    def _order(self) -> Ints:
        """The states by their distance from the best rewards, so that one sweep carries those down a corridor."""
        mdp = self._mdp
        top = mdp.state_max(mdp.reward)
        goals = top == top[:-1].max()
        goals[-1] = top[:-1].max() <= 0  # Where nothing pays, the end of an episode is a goal.
        if goals[-1] and goals.mean() > 0.5:
            goals[:-1] = False
        near, depth = states_that_reach(mdp.pair_start, mdp.outcomes, goals)
        if depth < _MIN_DEPTH:  # There are no corridors, and memory is read faster in its own order.
            return np.arange(mdp.state_count)
        is_far = np.ones(mdp.state_count, bool)
        is_far[near] = False
        return np.concatenate((near, np.flatnonzero(is_far)))
