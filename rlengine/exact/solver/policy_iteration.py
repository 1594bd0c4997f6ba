"""Howard's policy iteration for several recurrent classes: better gains come first, and then better relative values.

An action replaces another only if it wins by more than rounding can explain, so ties cannot make the method cycle. At
the end it checks whether rounding could have hidden a better action. If so it goes on with a refined bias and, should
that not settle it, raises `PrecisionLoss`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.gth import SMALL_CHAIN
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.policy_loops import states_that_reach
from rlengine.exact.solver.precision import TIE_DIGITS, Arithmetic, PrecisionLoss, require_finite
from rlengine.exact.solver.ranking import ActionRanking, gain_optimal_pairs, rank_actions, rank_by
from rlengine.exact.solver.refinement import RankingInputs, plain_inputs, refined_inputs
from rlengine.exact.solver.sweeps import MAX_OUTCOMES_TO_SWEEP, MIN_STATES_TO_SWEEP, Sweeps

_MAX_SWEEPS_PER_ROUND = 24
_MAX_SETBACKS = 8
_MAX_BIAS_RATIO = 10**5
"""Beside a bias of more rewards than this, a small q would lose its digits if it were found from its advantage."""
_MAX_PLAIN_STAY = 1e12
"""In a longer stay, what one action changes in the chance of leaving may be lost in the rounding of the bias."""


class Optimum(NamedTuple):
    """The chain of a policy that no action improves on, and the ranking against its bias."""

    chain: PolicyChain
    ranking: ActionRanking
    gain_optimal: Bools
    """The pairs that lead to the best gain."""

    @property
    def q(self) -> Floats:
        mdp, bias = self.chain.mdp, self.chain.bias
        q = self.ranking.advantage + bias[mdp.pair_state]
        if abs(bias).max() > _MAX_BIAS_RATIO * mdp.abs_reward.max():
            direct = self.chain.less_the_gain().reward.copy()
            np.add.at(direct, mdp.outcomes.source, mdp.outcomes.probability * bias[mdp.outcomes.target])
            q = np.where(2 * abs(q) < abs(bias)[mdp.pair_state], direct, q)
        return require_finite(q)


def policy_iteration(mdp: Mdp, arithmetic: Arithmetic, policy: Bools, allowed: Bools) -> Optimum:
    """Starting from `policy`, find the best policy that takes only `allowed` pairs."""
    arithmetic.policy = policy
    optimum = improve_until_stable(mdp, arithmetic, policy, allowed)
    arithmetic.policy = optimum.chain.policy
    optimum.chain.check_underflow()
    # A small table goes straight to decimals, which are quick there and add digits to the gain as well.
    if arithmetic.may_refine and mdp.state_count > SMALL_CHAIN and _has_doubtful_ties(optimum):
        optimum.chain.check_bias()  # Refinement adds digits to those that are right.
        optimum = _refine(optimum, allowed)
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
    inputs_of: Callable[[PolicyChain], RankingInputs] = plain_inputs,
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
        relative, bias, magnitude = inputs_of(chain)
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


def _refine(optimum: Optimum, allowed: Bools) -> Optimum:
    """Go on improving, with a refined bias."""
    chain, ranking, _ = optimum
    mdp, arithmetic, no_errors = chain.mdp, chain.arithmetic, np.zeros(len(allowed))
    # If a policy mixes two actions that differ slightly, their advantages cannot both be refined to 0.
    top_actions = rank_by(mdp, arithmetic, ranking.advantage, no_errors, chain.policy, chain.policy).improved
    return improve_until_stable(mdp, arithmetic, top_actions, allowed, refined_inputs)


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
    expected_rise = rise * mdp.outcomes.probability
    if not (rises & (expected_rise < 10**5 * arithmetic.rounding * magnitude)).any():
        return
    # A rise may be so rare that it leaves two gains equal to the last bit. The search below would not see past that.
    leaves_no_trace = (rise * 10**9 > magnitude) & (expected_rise * 10 < arithmetic.rounding * magnitude)
    if arithmetic.is_float and (mdp.state_count <= SMALL_CHAIN or leaves_no_trace.any()):
        raise PrecisionLoss  # Decimals are surer than that search, and quick on a small table.
    goals = np.bincount(source[rises], minlength=mdp.state_count) > 0
    links = mdp.outcomes._replace(probability=np.empty(0))  # The compiled search cannot take decimals.
    could_rise, _ = states_that_reach(mdp.pair_start, links, goals)
    if mdp.tied(gain_optimal)[np.isin(mdp.pair_state, could_rise[below_best[could_rise]])].any():
        # Each step on which the gain can rise may hide a little. Paying 1 for it finds the policy that takes the most.
        visits = arithmetic.convert(np.bincount(mdp.outcomes.source[rises], minlength=len(mdp.reward)).clip(0.0, 1.0))
        counting = mdp.with_rewards(visits, visits)
        most = improve_until_stable(counting, arithmetic, chain.policy, gain_optimal)
        _check_few_visits(most.chain)
        if arithmetic.is_float and most.chain.longest_stay > _MAX_PLAIN_STAY:
            _check_few_visits(_refine(most, gain_optimal).chain)


def _check_few_visits(counting: PolicyChain) -> None:
    """A rounding error at each visit must not add up to the gain's ninth digit."""
    if counting.gain.max() > 0 or counting.bias.max() * counting.arithmetic.rounding * 10**9 > 1:
        raise PrecisionLoss
