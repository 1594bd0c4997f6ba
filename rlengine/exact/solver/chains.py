"""Policy evaluation: the gain and the bias of the Markov chain that one policy makes.

Each has a *magnitude*: the same sum taken over |reward|. Its rounding error is proportional to that.
"""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver.components import recurrent_classes
from rlengine.exact.solver.gth import SMALL_CHAIN, GthSolver
from rlengine.exact.solver.krylov import MAX_ITERATIONS, KrylovSolver
from rlengine.exact.solver.mdp import Mdp, SparseRows
from rlengine.exact.solver.ordering import elimination_order
from rlengine.exact.solver.policy_loops import induced_chain
from rlengine.exact.solver.precision import Arithmetic, NoConvergence, PrecisionLoss, require_finite

MAX_FLOAT_STAY = 1e120
"""If a chain can stay anywhere for more steps than this, `Arithmetic.min_probability` may have changed its answer."""
_MIN_OPERATIONS_TO_ITERATE = 5e7


def transitions_under(mdp: Mdp, policy: Bools | Floats) -> tuple[SparseRows, Floats, Floats]:
    """The transitions between different states under a policy of the table, and each state's reward and duration."""
    transitions, reward, _, duration = induced_chain(
        mdp.pair_start, mdp.outcomes, mdp.reward, mdp.abs_reward, mdp.duration, mdp.whole_policy(policy)
    )
    # Rounding must not take a mean out of its range: six actions that each last 1 would last a hair less, together.
    duration[:-1] = duration[:-1].clip(mdp.duration[:-1].min(), mdp.duration[:-1].max())
    return transitions, reward, duration


def _solver_for(chain: SparseRows, arithmetic: Arithmetic, min_probability: float) -> GthSolver | KrylovSolver:
    """Elimination, unless the chain fills in so much that iteration is quicker."""
    count, entries = len(chain.start) - 1, len(chain.target)
    order = np.arange(count)
    if count > SMALL_CHAIN:
        # Iteration gets a short try where elimination is dear, and a long one where it is very dear.
        for iterations, sweeps in ((MAX_ITERATIONS // 10, 256), (MAX_ITERATIONS, 32 * MAX_ITERATIONS), (0, math.inf)):
            limit = max(_MIN_OPERATIONS_TO_ITERATE, sweeps * (entries + count))
            order, is_cheap = elimination_order(chain, arithmetic, limit if arithmetic.may_use_krylov else math.inf)
            if is_cheap:
                break
            if arithmetic.prefers_elimination and iterations < MAX_ITERATIONS and len(recurrent_classes(chain)) > 1:
                continue  # Only elimination shows a tiny risk of ending up in a worse class.
            # The count is only rough: a dense chain that moves one way fills in far less.
            if (gth := GthSolver(chain, order, arithmetic, min_probability)).eliminate(entries**2 / count / 8):
                return gth
            with suppress(NoConvergence):
                return KrylovSolver(chain, arithmetic, iterations)
    gth = GthSolver(chain, order, arithmetic, min_probability)
    gth.eliminate()
    return gth


class PolicyChain:
    """The chain of a policy, given as a weight for each pair. A state picks its actions in proportion to them."""

    def __init__(
        self, mdp: Mdp, arithmetic: Arithmetic, policy: Bools | Floats, solver: GthSolver | KrylovSolver | None = None
    ) -> None:
        self.mdp, self.arithmetic, weights = mdp, arithmetic, mdp.whole_policy(policy)
        self.policy: Bools = weights > 0
        induce = arithmetic.loop(induced_chain, 2 * len(mdp.outcomes.target))
        self.transitions, self.reward, self.abs_reward, self.duration = induce(
            mdp.pair_start, mdp.outcomes, mdp.reward, mdp.abs_reward, mdp.duration, arithmetic.convert(weights)
        )
        # Under a discount, underflow cannot cut off a way out, and a lower bound would only inflate tiny values.
        min_probability = 0.0 if mdp.discounted else arithmetic.min_probability
        self._solver = solver or _solver_for(self.transitions, arithmetic, min_probability)

    def with_rewards(self, mdp: Mdp) -> "PolicyChain":
        """The same chain in an MDP that differs only in its rewards. Its policy must weigh its actions equally."""
        return PolicyChain(mdp, self.arithmetic, self.policy, self._solver)

    def less_the_gain(self) -> Mdp:
        """The chain's MDP, with gain × duration subtracted from each reward."""
        mdp = self.mdp
        if mdp.discounted:
            return mdp
        return mdp.with_rewards(
            mdp.reward - self.gain[mdp.pair_state] * mdp.duration,
            mdp.abs_reward + self.gain_magnitude[mdp.pair_state] * mdp.duration,
        )

    @property
    def longest_stay(self) -> float:
        """For about how many steps the chain can stay in some of its states before it moves on to others."""
        return float(self._solver.stay.max())

    @property
    def may_have_underflowed(self) -> bool:
        return self.arithmetic.is_float and not self.mdp.discounted and not self.longest_stay < MAX_FLOAT_STAY

    def check_underflow(self) -> "PolicyChain":
        """Raise `PrecisionLoss` if underflow may have changed where the chain ends up. Otherwise return the chain."""
        if self.may_have_underflowed:
            raise PrecisionLoss
        return self

    def check_gain(self) -> None:
        """The same check for the gain alone. If all classes earn the same, stays on the way to them do not matter."""
        if self.may_have_underflowed:
            recurrent = np.concatenate(recurrent_classes(self.transitions))
            if np.ptp(self.gain) != 0 or not self._solver.stay[recurrent].max() < MAX_FLOAT_STAY:
                raise PrecisionLoss

    def check_bias(self) -> None:
        """Raise `PrecisionLoss` unless the bias is right to eight digits of the largest bias or reward."""
        scale = max(abs(require_finite(self.bias)).max(), self.abs_reward.max())
        if require_finite(self.bias_magnitude).max() * self.arithmetic.rounding * 10**8 > scale:
            raise PrecisionLoss

    def long_run_rate(self, per_step: Floats) -> Floats:
        """From each state, how much is collected per unit of time in the long run, if a step collects `per_step`."""
        return self._solver.mean_over_classes(self._solver.cycle_totals(per_step) / self._cycle_times)

    @cached_property
    def _cycle_times(self) -> Floats:
        times = require_finite(self._solver.cycle_totals(self.duration))
        times[times == 0] = 1  # Only the restart can take no time, and then it is no reference state.
        return times

    @cached_property
    def gain(self) -> Floats:
        return self.reward * 0 if self.mdp.discounted else self.long_run_rate(self.reward)

    @cached_property
    def gain_magnitude(self) -> Floats:
        return abs(self.gain) if self.mdp.discounted or self._has_one_sign else self.long_run_rate(self.abs_reward)

    def shortfall(self) -> tuple[Floats, Floats]:
        """How far each state's gain is below the highest, and the magnitude of that.

        It shows a risk of ending up in a worse class that is too small to show in the gain itself.
        """
        top = self.gain.argmax()
        below, magnitude = self.gain[top] - self.gain, self.gain_magnitude[top] + self.gain_magnitude
        if isinstance(self._solver, KrylovSolver):  # Its errors are no smaller where its answers are.
            return below, magnitude
        is_below = below > magnitude * self.arithmetic.rounding
        return self._solver.mean_over_classes(below * is_below), self._solver.mean_over_classes(magnitude * is_below)

    @cached_property
    def bias(self) -> Floats:
        """The total reward beyond the gain, which averages 0 in each recurrent class. Under a discount, the value."""
        if self.mdp.discounted:
            return self._solver.total_until_reference(self.reward)
        relative = self._solver.total_until_reference(self.reward - self.gain * self.duration)
        return relative - self.long_run_rate(relative * self.duration)

    @cached_property
    def bias_magnitude(self) -> Floats:
        if self.mdp.discounted:
            return abs(self.bias) if self._has_one_sign else self._solver.magnitude_until_reference(self.abs_reward)
        relative = self._solver.magnitude_until_reference(self.abs_reward + self.gain_magnitude * self.duration)
        return relative + self.long_run_rate(relative * self.duration)

    def bias_above_noise(self, tolerance: Floats) -> Floats:
        """The bias up to an offset in each class, without what may be rounding or is below `tolerance` in each step."""
        relative = self.reward - self.gain * self.duration
        error = (self.abs_reward + self.gain_magnitude * self.duration) * self.arithmetic.rounding
        return self._solver.total_above_noise(relative, error + tolerance)

    @cached_property
    def _has_one_sign(self) -> bool:
        return bool((self.reward == self.abs_reward).all() or (self.reward == -self.abs_reward).all())
