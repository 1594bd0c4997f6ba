"""Iterative refinement of a policy's bias, for ties that the digits of one float cannot settle.

A policy that earns for 1e20 steps before it is trapped has a bias near 1e20, whose rounding hides any choice worth less
than 1e4 a step. So the bias is kept as a sum of floats. Each is the bias of the residuals that those before it leave in
the policy's equations, and those residuals are worked out exactly.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.precision import TIE_DIGITS, PrecisionLoss
from rlengine.exact.solver.ranking import rank_actions
from rlengine.exact.solver.refinement_loops import exact_advantages

_MAX_PARTS = 32
_OPERATIONS_PER_TERM = 15
_RESIDUAL, _NARROWEST_TIE, _WIDEST_TIE = 1e-22, 1e-15, 0.1 / 10**TIE_DIGITS
"""Each is a share of the policy's largest reward."""


class Baseline(NamedTuple):
    """What actions are ranked against: a bias, its magnitude, and the MDP that it belongs to, less the gain."""

    mdp: Mdp
    bias: Floats
    magnitude: Floats


def plain_baseline(chain: PolicyChain) -> Baseline:
    return Baseline(chain.less_the_gain(), chain.bias, chain.bias_magnitude)


def refined_baseline(chain: PolicyChain) -> Baseline:
    """A bias of 0, in the MDP whose rewards are the advantages against the refined bias. It is for floats only."""
    mdp, arithmetic, scale = chain.less_the_gain(), chain.arithmetic, chain.abs_reward.max()
    advantage, zeros = _refined_advantages(chain.check_underflow(), _RESIDUAL * scale), np.zeros(mdp.state_count)
    input_error, plain_error = (
        rank_actions(mdp, arithmetic, chain.bias, magnitude, chain.policy, chain.policy).error
        for magnitude in (zeros, chain.bias_magnitude)
    )
    # Actions that differ by the rounding of the table's own numbers still tie. No tie is wider than without refinement.
    margin = np.minimum(input_error.clip(_NARROWEST_TIE * scale, _WIDEST_TIE * scale), plain_error)
    abs_reward = abs(advantage) + margin / arithmetic.input_rounding
    return Baseline(replace(mdp, reward=advantage, abs_reward=abs_reward), zeros, zeros)


def _refined_advantages(chain: PolicyChain, tolerance: float) -> Floats:
    """Each pair's advantage, against a bias under which the policy's own have at most `tolerance` in each step."""
    mdp, parts = chain.less_the_gain(), [chain.bias]
    while len(parts) <= _MAX_PARTS:
        chain.arithmetic.spend(_OPERATIONS_PER_TERM * len(parts) * len(mdp.outcomes.target))
        advantage = exact_advantages(mdp.pair_start, mdp.outcomes, mdp.reward, np.array(parts))
        residuals = chain.with_rewards(replace(mdp, reward=advantage, abs_reward=abs(advantage)))
        correction = residuals.certain_bias(tolerance)
        if not correction.any():
            return residuals.less_the_gain().reward
        parts.append(correction)
    raise PrecisionLoss
