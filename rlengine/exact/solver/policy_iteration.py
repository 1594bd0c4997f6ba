"""Howard's policy iteration for several recurrent classes: better gains come first, and then better relative values.

An action replaces another only if it wins by more than rounding can explain, so ties cannot make the method cycle. At
the end it checks whether rounding could have hidden a better action. If so it goes on with a refined bias and, should
that not settle it, raises `PrecisionLoss`.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.gth import SMALL_CHAIN
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.policy_loops import states_that_reach
from rlengine.exact.solver.precision import TIE_DIGITS, Arithmetic, PrecisionLoss, require_finite, should_avoid_decimals
from rlengine.exact.solver.ranking import ActionRanking, gain_optimal_pairs, rank_actions, rank_by
from rlengine.exact.solver.refinement import Baseline, plain_baseline, refined_baseline
from rlengine.exact.solver.sweeps import MAX_OUTCOMES_TO_SWEEP, MIN_STATES_TO_SWEEP, Sweeps

_MAX_SWEEPS_PER_ROUND = 24
_MAX_SETBACKS = 8
_MAX_VISIBLE_STAY = 1e12


class Optimum(NamedTuple):
    """The chain of a policy that no action improves on, and the ranking against its bias."""

    chain: PolicyChain
    ranking: ActionRanking
    gain_optimal: Bools
    """The pairs that lead to the best gain."""

    @property
    def q(self) -> Floats:
        return require_finite(self.ranking.advantage + self.chain.bias[self.chain.mdp.pair_state])


def policy_iteration(mdp: Mdp, arithmetic: Arithmetic, policy: Bools, allowed: Bools) -> Optimum:
    """Starting from `policy`, find the best policy that takes only `allowed` pairs."""
    arithmetic.policy = policy
    optimum = improve_until_stable(mdp, arithmetic, policy, allowed)
    arithmetic.policy = optimum.chain.policy
    optimum.chain.check_underflow()
    # A small table goes straight to decimals, which are quick there and add digits to the gain as well.
    if arithmetic.may_refine and mdp.state_count > SMALL_CHAIN and _has_doubtful_ties(optimum):
        optimum.chain.check_bias()  # Refinement adds digits to those that are right.
        optimum = improve_until_stable(mdp, arithmetic, _without_near_ties(optimum), allowed, refined_baseline)
        arithmetic.policy = optimum.chain.policy
    if _has_doubtful_ties(optimum):
        raise PrecisionLoss
    if not mdp.discounted:
        check_gains(optimum.chain, optimum.gain_optimal)
    return optimum


def improve_until_stable(
    mdp: Mdp,
    arithmetic: Arithmetic,
    policy: Bools,
    allowed: Bools,
    baseline_of: Callable[[PolicyChain], Baseline] = plain_baseline,
) -> Optimum:
    """Evaluate and improve until no action is certainly better."""
    may_sweep = arithmetic.is_float and mdp.state_count > MIN_STATES_TO_SWEEP
    may_sweep &= len(mdp.outcomes.target) <= MAX_OUTCOMES_TO_SWEEP * len(policy)
    sweeps = Sweeps(mdp, arithmetic) if may_sweep else None
    seen, setbacks, gain = set[int](), 0, None
    while True:
        seen.add(hash(policy.tobytes()))
        began = arithmetic.operations
        chain = PolicyChain(mdp, arithmetic, policy)
        gain_optimal = allowed if mdp.discounted else gain_optimal_pairs(chain, allowed)
        relative, bias, magnitude = baseline_of(chain)
        ranking = rank_actions(relative, arithmetic, bias, magnitude, gain_optimal, policy)
        if not ranking.changed:
            return Optimum(chain, ranking, gain_optimal)
        setbacks += gain is not None and (gain - chain.gain).sum() * 10**9 > chain.gain_magnitude.sum()
        policy, gain = ranking.improved, chain.gain
        if sweeps:
            # Sweeps look many steps ahead. They may cost as much as the evaluation that they hope to save.
            count = min((arithmetic.operations - began) // mdp.size, _MAX_SWEEPS_PER_ROUND)
            reward, errors = np.where(gain_optimal, relative.reward, -np.inf), mdp.state_max(ranking.error)
            policy = sweeps.improve(policy, reward, bias, errors, count)
            if np.ptp(chain.gain) > (error := 1e-9 * chain.gain_magnitude.max()):
                errors = np.full(mdp.state_count, error)
                policy = sweeps.improve(policy, np.where(allowed, 0.0, -np.inf), chain.gain, errors, count)
        # Only rounding can lower the gain or bring a policy back. Sweeps guard against it less, so they go first.
        if setbacks > _MAX_SETBACKS or hash(policy.tobytes()) in seen:
            if not sweeps:
                raise PrecisionLoss
            sweeps, seen, setbacks = None, set(), 0


def _has_doubtful_ties(optimum: Optimum) -> bool:
    """Whether some actions that seem to tie may differ within `TIE_DIGITS` digits of a reward."""
    chain, ranking, _ = optimum
    scale = chain.abs_reward.max()
    if ranking.error.max() * 10**TIE_DIGITS <= scale:
        return False
    tied = chain.mdp.tied(ranking.best)
    scales = np.maximum(scale, chain.mdp.abs_reward[tied])  # A fair bet ties with a policy that has no rewards at all.
    # The error bound is some fifty times what rounding really does.
    return bool(((abs(ranking.advantage[tied]) + ranking.error[tied] / 50) * 10**TIE_DIGITS > scales).any())


def _without_near_ties(optimum: Optimum) -> Bools:
    """The policy with each state's top actions alone. No bias can shape away the rewards of two that differ."""
    chain, ranking, _ = optimum
    no_errors = np.zeros(len(ranking.error))
    return rank_by(chain.mdp, chain.arithmetic, ranking.advantage, no_errors, chain.policy, chain.policy).improved


def check_gains(chain: PolicyChain, gain_optimal: Bools) -> None:
    """Raise `PrecisionLoss` if a way to a better gain may be so unlikely that one step along it shows nothing.

    That takes a rise in gain that is lost in the rounding, and tied actions that can stay for long where it is lost.
    """
    mdp, arithmetic, gain, magnitude = chain.mdp, chain.arithmetic, chain.gain, chain.gain_magnitude.max()
    below_best = (gain.max() - gain) * 10**9 > magnitude
    if not below_best.any():
        return
    source = mdp.pair_state[mdp.outcomes.source]
    rise = (gain[mdp.outcomes.target] - gain[source]) * below_best[source]
    rises = rise > 10 * arithmetic.rounding * magnitude
    if not (rises & (rise * mdp.outcomes.probability < 10**5 * arithmetic.rounding * magnitude)).any():
        return
    if arithmetic.is_float and mdp.state_count <= SMALL_CHAIN:
        raise PrecisionLoss  # Decimals are quick at this size, and surer than the search below.
    goals = np.bincount(source[rises], minlength=mdp.state_count) > 0
    links = mdp.outcomes._replace(probability=np.empty(0))  # The compiled search cannot take decimals.
    could_rise, _ = states_that_reach(mdp.pair_start, links, goals)
    if mdp.tied(gain_optimal)[np.isin(mdp.pair_state, could_rise[below_best[could_rise]])].any():
        # Each step on which the gain can rise may hide a little. Paying 1 for it finds the policy that takes the most.
        visits = arithmetic.convert(np.bincount(mdp.outcomes.source[rises], minlength=len(mdp.reward)).clip(0.0, 1.0))
        counting = replace(mdp, reward=visits, abs_reward=visits)
        most = improve_until_stable(counting, arithmetic, chain.policy, gain_optimal).chain
        if most.gain.max() > 0 or most.bias.max() * arithmetic.rounding * 10**9 > 1:
            raise PrecisionLoss
        # In a long enough stay, rounding hides a better policy from this search too.
        if arithmetic.is_float and most.longest_stay > _MAX_VISIBLE_STAY and not should_avoid_decimals(mdp, arithmetic):
            raise PrecisionLoss
