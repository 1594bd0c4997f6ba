"""Which actions are best against a policy's gain or bias. Those that rounding cannot tell apart are tied."""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver import policy_loops as loops
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.precision import Arithmetic, require_finite

_FLOAT_RANGE = 10**120
"""Floats are not trusted with anything that is this many times smaller than the largest value."""


class ActionRanking(NamedTuple):
    """How each pair does against some values. The last three fields are those of `improve_policy`."""

    advantage: Floats
    error: Floats
    best: Bools
    improved: Bools
    changed: bool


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
