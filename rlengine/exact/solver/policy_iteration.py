"""Howard's policy iteration for several recurrent classes: better gains come first, and then better relative values.

An action replaces another only if it wins by more than rounding can explain, so ties cannot make the method cycle. At
the end it checks whether rounding could have hidden a better action, and raises `PrecisionLoss` if so.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver import policy_loops as loops
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.precision import Arithmetic, PrecisionLoss, require_finite
from rlengine.exact.solver.sweeps import MAX_OUTCOMES_TO_SWEEP, MIN_STATES_TO_SWEEP, Sweeps

_MAX_SWEEPS_PER_ROUND = 24
_MAX_SETBACKS = 8
_TIE_DIGITS = 8
_FLOAT_RANGE = 10**120
"""Floats are not trusted with anything that is this many times smaller than the largest value."""


class ActionRanking(NamedTuple):
    """How each pair does against some values. The last three fields are those of `improve_policy`."""

    advantage: Floats
    error: Floats
    best: Bools
    improved: Bools
    changed: bool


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
    _check_ties(optimum.chain.check_underflow(), optimum.ranking)
    if not mdp.discounted:
        check_gains(optimum.chain, optimum.gain_optimal)
    return optimum


def improve_until_stable(mdp: Mdp, arithmetic: Arithmetic, policy: Bools, allowed: Bools) -> Optimum:
    """Evaluate and improve until no action is certainly better."""
    may_sweep = arithmetic.is_float and mdp.state_count > MIN_STATES_TO_SWEEP
    may_sweep &= len(mdp.outcomes.target) <= MAX_OUTCOMES_TO_SWEEP * len(policy)
    sweeps = Sweeps(mdp, arithmetic) if may_sweep else None
    seen, setbacks, gain = set[int](), 0, None
    while True:
        seen.add(hash(policy.tobytes()))
        began = arithmetic.operations
        chain = PolicyChain(mdp, arithmetic, policy)
        if mdp.discounted:
            relative, gain_optimal = mdp, allowed
        else:
            relative, gain_optimal = less_the_gain(chain), gain_optimal_pairs(chain, allowed)
        ranking = rank_actions(relative, arithmetic, chain.bias, chain.bias_magnitude, gain_optimal, policy)
        if not ranking.changed:
            return Optimum(chain, ranking, gain_optimal)
        setbacks += gain is not None and (gain - chain.gain).sum() * 10**9 > chain.gain_magnitude.sum()
        policy, gain = ranking.improved, chain.gain
        if sweeps:
            # Sweeps look many steps ahead. They may cost as much as the evaluation that they hope to save.
            count = min((arithmetic.operations - began) // mdp.size, _MAX_SWEEPS_PER_ROUND)
            reward, errors = np.where(gain_optimal, relative.reward, -np.inf), mdp.state_max(ranking.error)
            policy = sweeps.improve(policy, reward, chain.bias, errors, count)
            if np.ptp(chain.gain) > (error := 1e-9 * chain.gain_magnitude.max()):
                errors = np.full(mdp.state_count, error)
                policy = sweeps.improve(policy, np.where(allowed, 0.0, -np.inf), chain.gain, errors, count)
        # Only rounding can lower the gain or bring a policy back. Sweeps guard against it less, so they go first.
        if setbacks > _MAX_SETBACKS or hash(policy.tobytes()) in seen:
            if not sweeps:
                raise PrecisionLoss
            sweeps, seen, setbacks = None, set(), 0


def less_the_gain(chain: PolicyChain) -> Mdp:
    """The chain's MDP, with gain × duration subtracted from each reward."""
    mdp = chain.mdp
    return replace(
        mdp,
        reward=mdp.reward - chain.gain[mdp.pair_state] * mdp.duration,
        abs_reward=mdp.abs_reward + chain.gain_magnitude[mdp.pair_state] * mdp.duration,
    )


def rank_actions(
    mdp: Mdp, arithmetic: Arithmetic, values: Floats, magnitude: Floats, allowed: Bools, policy: Bools
) -> ActionRanking:
    """Rank the `allowed` pairs against `values`, whose rounding errors are proportional to `magnitude`."""
    value_errors = magnitude * arithmetic.rounding
    if arithmetic.is_float:
        value_errors += value_errors.max() / _FLOAT_RANGE
    advantage, error = arithmetic.loop(loops.advantages, 3 * len(mdp.outcomes.target))(
        mdp.pair_start, mdp.outcomes, mdp.reward, mdp.abs_reward, values, value_errors, arithmetic.input_rounding, False
    )
    return rank_by(mdp, arithmetic, advantage, error, allowed, policy)


def rank_by(
    mdp: Mdp, arithmetic: Arithmetic, advantage: Floats, error: Floats, allowed: Bools, policy: Bools
) -> ActionRanking:
    improve = arithmetic.loop(loops.improve_policy, 3 * len(policy))
    return ActionRanking(advantage, error, *improve(mdp.pair_start, advantage, require_finite(error), allowed, policy))


def gain_optimal_pairs(chain: PolicyChain, allowed: Bools) -> Bools:
    """The allowed pairs whose next states have the highest expected gain."""
    mdp, arithmetic, gain = chain.mdp, chain.arithmetic, require_finite(chain.gain)
    if gain.min() == gain.max():
        return allowed
    zeros, policy = mdp.reward * 0, chain.policy

    def changes_in(values: Floats, magnitude: Floats) -> tuple[Floats, Floats]:
        advantages = arithmetic.loop(loops.advantages, 3 * len(mdp.outcomes.target))
        errors = magnitude * arithmetic.rounding
        return advantages(mdp.pair_start, mdp.outcomes, zeros, zeros, values, errors, arithmetic.input_rounding, True)

    # Near the highest gain, the shortfall has more digits to compare than the gain has.
    shortfall, its_magnitude = chain.shortfall()
    is_near = (its_magnitude < chain.gain_magnitude)[mdp.pair_state]
    advantage, error = np.where(is_near, changes_in(-shortfall, its_magnitude), changes_in(gain, chain.gain_magnitude))
    # A state's only action leads to that state's gain by definition, so even a slightly better one is told from it.
    only_action = policy & ~mdp.tied(policy)
    advantage[only_action] = error[only_action] = zeros[0]
    return rank_by(mdp, arithmetic, advantage, error, allowed, policy).best


def _check_ties(chain: PolicyChain, ranking: ActionRanking) -> None:
    """Actions that seem to tie must do so to `_TIE_DIGITS` digits of a reward, since a loss may recur at every step."""
    scale = chain.abs_reward.max()
    if ranking.error.max() * 10**_TIE_DIGITS > scale:
        tied = chain.mdp.tied(ranking.best)
        # The error bound is some fifty times what rounding really does.
        if tied.any() and (abs(ranking.advantage[tied]) + ranking.error[tied] / 50).max() * 10**_TIE_DIGITS > scale:
            raise PrecisionLoss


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
    goals = np.bincount(source[rises], minlength=mdp.state_count) > 0
    links = mdp.outcomes._replace(probability=np.empty(0))  # The compiled search cannot take decimals.
    could_rise, _ = loops.states_that_reach(mdp.pair_start, links, goals)
    if mdp.tied(gain_optimal)[np.isin(mdp.pair_state, could_rise[below_best[could_rise]])].any():
        # Each step on which the gain can rise may hide a little. Paying 1 for it finds the policy that takes the most.
        visits = arithmetic.convert(np.bincount(mdp.outcomes.source[rises], minlength=len(mdp.reward)).clip(0.0, 1.0))
        counting = replace(mdp, reward=visits, abs_reward=visits)
        most = improve_until_stable(counting, arithmetic, chain.policy, gain_optimal).chain
        if most.gain.max() > 0 or most.bias.max() * arithmetic.rounding * 10**9 > 1:
            raise PrecisionLoss
