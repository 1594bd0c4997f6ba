"""Policies for policy iteration to start from, for the average reward. Any of them leads to the best gain."""

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver.chains import transitions_under
from rlengine.exact.solver.components import recurrent_pairs
from rlengine.exact.solver.iterative_loops import sweep_both_ways
from rlengine.exact.solver.mdp import Mdp, SparseRows
from rlengine.exact.solver.ordering import elimination_order
from rlengine.exact.solver.policy_iteration import improve_until_stable
from rlengine.exact.solver.precision import Arithmetic, PrecisionLoss
from rlengine.exact.solver.ranking import rank_actions
from rlengine.exact.solver.sweeps import MAX_OUTCOMES_TO_SWEEP

_MIN_ROWS = 30_000
_MAX_ROUNDS, _MAX_SWEEPS = 10, 24
_CHEAP_ELIMINATION = 200
"""With fewer operations than this for each state, as on a line, an exact evaluation costs less than a rough one."""


def quick_start(mdp: Mdp, arithmetic: Arithmetic) -> Bools:
    """Modified policy iteration, which evaluates each policy roughly. If the table mixes quickly, it finds the best."""
    policy = all_pairs = np.ones(len(mdp.reward), bool)
    if len(mdp.outcomes.target) < _MIN_ROWS:
        return policy
    values, gain = np.zeros(mdp.state_count), 0.0
    for number in range(_MAX_ROUNDS):
        relative = mdp.with_rewards(mdp.reward - gain * mdp.duration, mdp.abs_reward)
        *_, policy, changed = rank_actions(relative, arithmetic, values, abs(values), all_pairs, policy)
        if not changed or len(mdp.outcomes.target) > MAX_OUTCOMES_TO_SWEEP * len(policy):
            break
        chain, reward, duration = transitions_under(mdp, policy[:-1])
        if number == 0 and elimination_order(chain, arithmetic, _CHEAP_ELIMINATION * mdp.state_count)[1]:
            break
        if not (estimate := _evaluate_roughly(arithmetic, chain, reward, duration, values, gain)):
            break
        values, gain = estimate
    return policy


def _evaluate_roughly(
    arithmetic: Arithmetic, chain: SparseRows, reward: Floats, duration: Floats, values: Floats, gain: float
) -> tuple[Floats, float] | None:
    """Bring relative values and a gain closer to the chain's, by Gauss–Seidel sweeps. It is None if they diverge."""
    count, zeros, sizes = len(values), np.zeros(len(values)), []
    stay = chain.mean_stay()
    per_unit_of_gain = sweep_both_ways(chain, stay, duration, zeros)
    for _ in range(_MAX_SWEEPS):
        arithmetic.spend(2 * len(chain.target) + 10 * count)
        change = sweep_both_ways(chain, stay, reward - gain * duration, values) - values
        rise = change.sum() / per_unit_of_gain.sum()  # With this much more gain, the values would keep their mean.
        change -= rise * per_unit_of_gain
        values, gain = values + change, gain + rise
        sizes.append(abs(change).sum())
        if sizes[-1] <= sizes[0] / 30:
            break
    return (values, gain) if sizes[-1] <= 4 * sizes[0] else None


def cautious_start(mdp: Mdp, arithmetic: Arithmetic) -> Bools:
    """The best of the policies that never leave a region in which they could stay for ever.

    From other starts the method can end at a loop that leaks once in 1e20 steps, where rounding hides the remedy.
    """
    allowed = recurrent_pairs(mdp, arithmetic)
    allowed |= ~np.logical_or.reduceat(allowed, mdp.pair_start[:-1])[mdp.pair_state]
    if allowed.all():  # It has nothing new to offer.
        raise PrecisionLoss
    return improve_until_stable(mdp, arithmetic, allowed, allowed).chain.policy
