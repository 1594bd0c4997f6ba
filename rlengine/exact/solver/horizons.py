"""Relative values by growing horizons, for tables on which policy iteration loses precision and decimals would be slow.

A policy may stay in one region for 1e20 steps, as near one of two equal prizes, and rounding then swamps its bias. A
discount cuts such a stay short. So this method corrects its values by solving a discounted task, again and again with a
longer horizon. Each correction is folded into the rewards, as in reward shaping, so that a small one is not lost beside
a large one. It ends when the optimality equations hold to eleven digits, and otherwise raises `PrecisionLoss`.
"""

import math
from dataclasses import replace

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.mdp import Mdp, discounted_mdp
from rlengine.exact.solver.policy_iteration import check_gains, improve_until_stable
from rlengine.exact.solver.precision import Arithmetic, PrecisionLoss, require_finite, should_avoid_decimals
from rlengine.exact.solver.ranking import gain_optimal_pairs, rank_actions, rank_by

_HORIZONS = 10.0 ** np.array([*range(3, 15), *[8, 20] * 16])
"""A very long horizon gets the level of a region right, and a short one then mends what rounding did within it."""
_TOLERANCE = 1e-11


def gain_by_horizons(chain: PolicyChain) -> Floats:
    """The gain of each state under one policy, provided that they all have the same."""
    count = chain.mdp.state_count
    without_choices = Mdp(np.arange(count + 1), chain.transitions, chain.reward, chain.abs_reward, chain.duration)
    return optimum_by_horizons(without_choices, chain.arithmetic)[2]


def optimum_by_horizons(mdp: Mdp, arithmetic: Arithmetic) -> tuple[Floats, Bools, Floats]:
    """The relative values, the best pairs and the gains, starting from where policy iteration gave up."""
    if not should_avoid_decimals(mdp, arithmetic):
        raise PrecisionLoss
    all_pairs, zeros, shortest = np.ones(len(mdp.reward), bool), np.zeros(mdp.state_count), mdp.duration[:-1].min()
    policy = all_pairs if arithmetic.policy is None else arithmetic.policy
    best = PolicyChain(mdp, arithmetic, policy)
    shaped, values = best.less_the_gain(), zeros  # Each reward of `shaped` is its pair's advantage against `values`.
    for horizon in _HORIZONS:
        # A residual of this much in each unit of time changes the gain by no more than that.
        tolerance = _TOLERANCE * best.gain_magnitude.max() + arithmetic.rounding * best.abs_reward.max() / shortest
        allowed = gain_optimal_pairs(best, all_pairs)
        error = tolerance * shortest + arithmetic.rounding * shaped.abs_reward
        ranking = rank_by(mdp, arithmetic, shaped.reward, error, allowed, policy)
        if (abs(shaped.reward) > 2 * error)[ranking.best].any():
            # Differences below the tolerance, in a whole horizon, are not worth a change of policy.
            coarse = replace(shaped, abs_reward=abs(shaped.reward) + tolerance * shortest / horizon)
            policy, correction = _correction(coarse, arithmetic, ranking.improved, allowed, horizon)
            chain = PolicyChain(mdp, arithmetic, policy)
        else:
            chain = PolicyChain(mdp, arithmetic, ranking.best)
            correction = -require_finite(chain.long_run_rate(values * chain.duration))  # A bias averages 0.
            if np.ptp(correction) <= 1e-9 * abs(values).max():
                _check_answer(chain, values + correction, best, allowed, tolerance)
                return shaped.reward + (values + correction)[mdp.pair_state], ranking.best, best.gain

        advantage, error, *_ = rank_actions(shaped, arithmetic, correction, zeros, allowed, policy)
        rise, rounding = chain.gain - best.gain, arithmetic.rounding * best.gain_magnitude.max()
        if rise.max() > rounding and rise.min() >= -rounding:
            best, advantage = chain, advantage - rise[mdp.pair_state] * mdp.duration
        shaped, values = mdp.with_rewards(advantage, error / arithmetic.rounding), values + correction
    raise PrecisionLoss


def _check_answer(chain: PolicyChain, values: Floats, best: PolicyChain, allowed: Bools, tolerance: float) -> None:
    """The `chain` of all best actions must earn the best gain, and have about these `values` as its bias.

    The two differ by the residuals, summed over a stay. More than that shows that rounding has made up a reward.
    """
    error = 1e-6 * abs(values).max() + 10 * _TOLERANCE * chain.bias_magnitude
    if abs(chain.gain - best.gain).max() > 100 * tolerance or (abs(chain.bias - values) > error).any():
        raise PrecisionLoss
    if np.ptp(best.gain) > tolerance:  # The residuals say nothing of the chances of reaching each class.
        check_gains(best.check_underflow(), allowed)


def _correction(
    mdp: Mdp, arithmetic: Arithmetic, policy: Bools, allowed: Bools, horizon: float
) -> tuple[Bools, Floats]:
    """The policy that collects the most in about `horizon` steps, and how much that is from each state."""
    # A γ so close to 1 is no float. Steps that last 1 / horizon, under a γ of 1 / e, come to the same.
    discounted = discounted_mdp(mdp, 1 / math.e, np.array([1 / horizon]))
    chain = improve_until_stable(discounted, arithmetic, np.append(policy, True), np.append(allowed, True)).chain
    return chain.policy[:-1], chain.bias[:-1]
