"""Howard's policy iteration for several recurrent classes: better gains come first, and then better relative values.

An action replaces another only if it wins by more than rounding can explain, so ties cannot make the method cycle. At
the end it checks whether rounding could have hidden a better action, and raises `PrecisionLoss` if so.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.exact.solver import policy_loops as loops
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.precision import Arithmetic, PrecisionLoss, require_finite

MIN_STATES_TO_SWEEP = 300
"""With more states than this, sweeps of value iteration cost less than the policy evaluations that they save."""
_MAX_SWEEPS_PER_ROUND = 24
_MAX_ROUNDS_WITH_SWEEPS = 60
_ROWS_PER_PAUSE = 10_000_000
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
    """A policy that no action improves on, with its chain and the ranking against its bias."""

    policy: Bools
    chain: PolicyChain
    ranking: ActionRanking

    @property
    def q(self) -> Floats:
        return require_finite(self.ranking.advantage + self.chain.bias[self.chain.mdp.pair_state])


def policy_iteration(mdp: Mdp, arithmetic: Arithmetic, policy: Bools, allowed: Bools) -> Optimum:
    """Starting from `policy`, find the best policy that takes only `allowed` pairs."""
    optimum, gain_optimal = improve_until_stable(mdp, arithmetic, policy, allowed)
    arithmetic.policy = optimum.policy
    _check_ties(optimum.chain.check_underflow(), optimum.ranking)
    if not mdp.discounted:
        _check_gains(optimum, gain_optimal)
    return optimum


def improve_until_stable(mdp: Mdp, arithmetic: Arithmetic, policy: Bools, allowed: Bools) -> tuple[Optimum, Bools]:
    """Evaluate and improve until no action is certainly better. Also return the pairs that lead to the best gain."""
    may_sweep, order = arithmetic.is_float and mdp.state_count > MIN_STATES_TO_SWEEP, None
    seen: set[int] = set()
    gap_before_sweeps = np.inf
    while True:
        seen.add(hash(policy.tobytes()))
        began = arithmetic.operations
        chain = PolicyChain(mdp, arithmetic, policy)
        if mdp.discounted:
            relative, gain_optimal = mdp, allowed
        else:
            relative, gain_optimal = _less_the_gain(chain), _gain_optimal_pairs(chain, policy, allowed)
        ranking = rank_actions(relative, arithmetic, chain.bias, chain.bias_magnitude, gain_optimal, policy)
        if not ranking.changed:
            return Optimum(policy, chain, ranking), gain_optimal
        policy = ranking.improved

        # Sweeps look many steps ahead, but need not improve the policy. So they sit out a round if the largest
        # advantage has not halved, and are dropped if a policy comes back.
        if may_sweep and (gap := ranking.advantage[gain_optimal].max()) < gap_before_sweeps / 2:
            values, order = chain.bias.copy(), sweep_order(mdp) if order is None else order
            # They may cost as much as the evaluation that they hope to save.
            sweeps = min((arithmetic.operations - began) // (len(mdp.outcomes.target) + 1), _MAX_SWEEPS_PER_ROUND)
            value_iteration(mdp, arithmetic, np.where(gain_optimal, relative.reward, -np.inf), order, values, sweeps)
            magnitude, gap_before_sweeps = chain.bias_magnitude + abs(values), gap
            further = rank_actions(relative, arithmetic, values, magnitude, gain_optimal, policy).improved
            if hash(further.tobytes()) in seen or len(seen) > _MAX_ROUNDS_WITH_SWEEPS:
                may_sweep, seen = False, set()
            else:
                policy = further
        else:
            gap_before_sweeps = np.inf
        if hash(policy.tobytes()) in seen:
            if not may_sweep:
                raise PrecisionLoss
            may_sweep, seen = False, set()


def _less_the_gain(chain: PolicyChain) -> Mdp:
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
    return _ranking(mdp, arithmetic, advantage, error, allowed, policy)


def _ranking(
    mdp: Mdp, arithmetic: Arithmetic, advantage: Floats, error: Floats, allowed: Bools, policy: Bools
) -> ActionRanking:
    improve = arithmetic.loop(loops.improve_policy, 3 * len(policy))
    return ActionRanking(advantage, error, *improve(mdp.pair_start, advantage, require_finite(error), allowed, policy))


def value_iteration(mdp: Mdp, arithmetic: Arithmetic, reward: Floats, order: Ints, values: Floats, sweeps: int) -> bool:
    """Run at most so many sweeps on `values`, in place, and say whether they have stopped changing."""
    per_pause = max(1, _ROWS_PER_PAUSE // max(1, len(mdp.outcomes.target)))
    for first in range(0, sweeps, per_pause):
        last = min(first + per_pause, sweeps)
        sweep = arithmetic.loop(loops.gauss_seidel, (last - first) * len(mdp.outcomes.target))
        if sweep(mdp.pair_start, mdp.outcomes, reward, order, values, first, last):
            return True
    return False


def sweep_order(mdp: Mdp) -> Ints:
    """The states in order of distance from the best rewards, so that one sweep carries those along a whole corridor."""
    top = mdp.state_max(mdp.reward)
    goals = top == top[:-1].max()
    goals[-1] = top[:-1].max() <= 0  # Where nothing pays, the end of an episode is a goal.
    if goals[-1] and goals.mean() > 0.5:
        goals[:-1] = False
    near = loops.states_that_reach(mdp.pair_start, mdp.outcomes, goals)
    is_far = np.ones(mdp.state_count, bool)
    is_far[near] = False
    return np.concatenate((near, np.flatnonzero(is_far)))


def _gain_optimal_pairs(chain: PolicyChain, policy: Bools, allowed: Bools) -> Bools:
    """The allowed pairs whose next states have the highest expected gain."""
    mdp, arithmetic, gain = chain.mdp, chain.arithmetic, require_finite(chain.gain)
    if gain.min() == gain.max():
        return allowed
    zeros = mdp.reward * 0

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
    return _ranking(mdp, arithmetic, advantage, error, allowed, policy).best


def _check_ties(chain: PolicyChain, ranking: ActionRanking) -> None:
    """Actions that seem to tie must do so to `_TIE_DIGITS` digits of a reward, since a loss may recur at every step."""
    scale = chain.abs_reward.max()
    if ranking.error.max() * 10**_TIE_DIGITS > scale:
        tied = chain.mdp.tied(ranking.best)
        # The error bound is some fifty times what rounding really does.
        if tied.any() and (abs(ranking.advantage[tied]) + ranking.error[tied] / 50).max() * 10**_TIE_DIGITS > scale:
            raise PrecisionLoss


def _check_gains(optimum: Optimum, gain_optimal: Bools) -> None:
    """Raise `PrecisionLoss` if a way to a better gain may be so unlikely that one step along it shows nothing.

    That takes a rise in gain that is lost in the rounding, and tied actions that can stay for long where it is lost.
    """
    chain = optimum.chain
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
    could_rise = loops.states_that_reach(mdp.pair_start, links, goals)
    if mdp.tied(gain_optimal)[np.isin(mdp.pair_state, could_rise[below_best[could_rise]])].any():
        # Each step on which the gain can rise may hide a little. Paying 1 for it finds the policy that takes the most.
        visits = arithmetic.convert(np.bincount(mdp.outcomes.source[rises], minlength=len(mdp.reward)).clip(0.0, 1.0))
        counting = replace(mdp, reward=visits, abs_reward=visits)
        most = improve_until_stable(counting, arithmetic, optimum.policy, gain_optimal)[0].chain
        if most.gain.max() > 0 or most.bias.max() * arithmetic.rounding * 10**9 > 1:
            raise PrecisionLoss
