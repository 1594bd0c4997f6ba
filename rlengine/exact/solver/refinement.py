"""Iterative refinement of a policy's bias, for ties that the digits of one float cannot settle.

A policy that earns for 1e20 steps before it is trapped has a bias near 1e20, whose rounding hides any choice worth less
than 1e4 a step. So the bias is kept as a sum of floats. Each is the bias of the residuals that those before it leave in
the policy's Bellman equations, and those residuals are worked out exactly.
"""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.components import recurrent_classes
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.precision import TIE_DIGITS, PrecisionLoss
from rlengine.exact.solver.ranking import rank_actions
from rlengine.exact.solver.refinement_loops import exact_advantages

_MAX_PARTS = 40
_OPERATIONS_PER_TERM = 15
_RESIDUAL_SHARE = 1e-6
"""How much of the narrowest tie a residual may be, so that many residuals together still decide nothing."""


class RankingInputs(NamedTuple):
    """An MDP with the gain taken out of its rewards, a policy's bias in it, and the magnitude of that bias."""

    mdp: Mdp
    bias: Floats
    magnitude: Floats


def plain_inputs(chain: PolicyChain) -> RankingInputs:
    return RankingInputs(chain.less_the_gain(), chain.bias, chain.bias_magnitude)


def refined_inputs(chain: PolicyChain) -> RankingInputs:
    """Shape the rewards with the refined bias as the potential. Each is then an advantage, and the policy's bias is 0.

    This is for floats only.
    """
    if chain.gain_magnitude.any() and len(recurrent_classes(chain.transitions)) > 1:
        return plain_inputs(chain)  # Residuals do not show the errors in the offsets and gains of several classes.
    mdp, arithmetic, zeros = chain.check_underflow().less_the_gain(), chain.arithmetic, np.zeros(chain.mdp.state_count)
    input_error, plain_error = (
        rank_actions(mdp, arithmetic, chain.bias, magnitude, chain.policy, chain.policy).error
        for magnitude in (zeros, chain.bias_magnitude)
    )
    # Less than the narrowest tie, at every step of the longest stay, is still lost in the rounding of the bias.
    widest = chain.abs_reward.max() / 10 ** (TIE_DIGITS + 1)
    narrowest = np.minimum(plain_error / chain.longest_stay, widest)
    advantage = _refined_advantages(chain, _RESIDUAL_SHARE * mdp.state_max(narrowest * chain.policy))

    # Actions that differ by the rounding of the table's own numbers still tie, where that is narrow enough.
    error = input_error.clip(narrowest, widest)
    abs_reward = abs(advantage) + error / arithmetic.input_rounding  # `rank_actions` turns this back into the error.
    return RankingInputs(mdp.with_rewards(advantage, abs_reward), zeros, zeros)


def _refined_advantages(chain: PolicyChain, tolerance: Floats) -> Floats:
    """Refine the bias until each state's residual is within its `tolerance`, and return every pair's advantage."""
    mdp, parts = chain.mdp, [chain.bias]  # The bias is the sum of the parts.
    rewards = mdp.outcome_rewards(chain.gain)  # A long stay would multiply the rounding of their means.
    while len(parts) <= _MAX_PARTS:
        chain.arithmetic.spend(_OPERATIONS_PER_TERM * len(parts) * len(mdp.outcomes.target))
        advantage = exact_advantages(mdp.pair_start, mdp.outcomes, rewards, np.array(parts))
        residuals = chain.with_rewards(mdp.with_rewards(advantage, abs(advantage)))
        correction = residuals.bias_above_noise(tolerance)
        if not correction.any():
            return residuals.less_the_gain().reward
        parts.append(correction)
    raise PrecisionLoss
