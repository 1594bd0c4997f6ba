"""The optimum for each objective: the average reward, a discounted total, and the plain total at γ = 1.

Each `best_…` function returns Q for each pair, and the pairs that are best.
"""

from contextlib import suppress

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver.budget import Unsolvable, WorkLimit
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.horizons import optimum_by_horizons
from rlengine.exact.solver.mdp import Mdp, SparseRows
from rlengine.exact.solver.policy_iteration import Optimum, policy_iteration
from rlengine.exact.solver.precision import Arithmetic, PrecisionLoss, require_finite, should_avoid_decimals
from rlengine.exact.solver.ranking import rank_actions
from rlengine.exact.solver.starts import cautious_start, quick_start
from rlengine.exact.solver.sweeps import MIN_STATES_TO_SWEEP, Sweeps
from rlengine.inputs import InputError

_MAX_SWEEPS = 200
_MAX_TIE_ROUNDS = 8
_TINY = 1e-90
"""Values that are this much smaller than the largest are solved again, on a scale of their own."""


def best_average(mdp: Mdp, arithmetic: Arithmetic) -> tuple[Floats, Bools, Floats]:
    """Q holds relative values, from the bias of the policy that takes all best actions. Its gains come third.

    Floats get up to four tries: from a quick start, from a cautious one, from where the last stopped, and by growing
    horizons. The second and the third may refine the bias.
    """
    is_large = mdp.state_count > MIN_STATES_TO_SWEEP
    if not arithmetic.is_float:
        start = arithmetic.policy if is_large and arithmetic.policy is not None else np.ones(len(mdp.reward), bool)
        return _average_by_policy_iteration(mdp, arithmetic, start)
    arithmetic.may_refine = False  # Another start often avoids the need, at less cost.
    with suppress(PrecisionLoss):
        return _average_by_policy_iteration(mdp, arithmetic, quick_start(mdp, arithmetic))
    arithmetic.may_refine = arithmetic.prefers_elimination = True
    if is_large:
        with suppress(PrecisionLoss):
            return _average_by_policy_iteration(mdp, arithmetic, cautious_start(mdp, arithmetic))
    if arithmetic.policy is not None:
        with suppress(PrecisionLoss):
            return _average_by_policy_iteration(mdp, arithmetic, arithmetic.policy)
    return optimum_by_horizons(mdp, arithmetic)


def _average_by_policy_iteration(mdp: Mdp, arithmetic: Arithmetic, start: Bools) -> tuple[Floats, Bools, Floats]:
    all_pairs = np.ones(len(mdp.reward), bool)
    first = optimum = policy_iteration(mdp, arithmetic, start, all_pairs)
    if (first.chain.gain_magnitude == 0).any():
        # The first optimum is a right answer too, so this choice among several may not cost much more than it did.
        seconds = 0.1 + arithmetic.operations * arithmetic.seconds_per_operation
        with suppress(PrecisionLoss, Unsolvable), WorkLimit(seconds, "the search for the highest bias is too long"):
            optimum = _with_highest_bias(first)
    for _ in range(_MAX_TIE_ROUNDS):
        best = optimum.ranking.best
        if np.array_equal(best, optimum.chain.policy):
            break
        # The policy that takes all tied actions has the same bias, except for an offset in each recurrent class.
        mixed = PolicyChain(mdp, arithmetic, best)
        if mixed.may_have_underflowed or _earns_less(mixed, first.chain):
            _check_no_gain_at_stake(first.chain, mixed)
            break
        offset = mixed.long_run_rate(optimum.chain.bias * mixed.duration)
        if (offset.max() - offset.min()) <= optimum.chain.bias_magnitude.max() * arithmetic.rounding:
            optimum.chain.check_bias()
            return optimum.q - offset[mdp.pair_state], best, mixed.gain
        # The offsets differ between classes, which can change the best way from one to another.
        optimum = policy_iteration(mdp, arithmetic, best, all_pairs)
    if _earns_less(optimum.chain, first.chain):
        _check_no_gain_at_stake(first.chain, optimum.chain)
    optimum.chain.check_bias()
    return optimum.q, optimum.ranking.best, optimum.chain.gain


def _earns_less(chain: PolicyChain, best: PolicyChain) -> bool:
    return bool((best.gain - chain.gain).max() * 10**9 > best.gain_magnitude.max() + chain.gain_magnitude.max())


def _check_no_gain_at_stake(best: PolicyChain, other: PolicyChain) -> None:
    """`other` may earn less than `best`. Ask for decimals, unless they are slow and both gains are negligible."""
    mdp, arithmetic = best.mdp, best.arithmetic
    if not should_avoid_decimals(mdp, arithmetic):
        raise PrecisionLoss
    negligible = arithmetic.rounding * mdp.abs_reward[mdp.abs_reward > 0].min(initial=np.inf) / mdp.duration.max()
    if any(chain.gain_magnitude.max() > negligible and not chain.may_have_underflowed for chain in (best, other)):
        raise PrecisionLoss


def _with_highest_bias(optimum: Optimum) -> Optimum:
    """A loop that pays nothing ties with any way out of it, whatever that costs. Find the optimum that costs least.

    Among tied pairs a policy's bias is this one less its own long-run mean, so that mean is made as low as it can be.
    """
    chain, best = optimum.chain, optimum.ranking.best
    mdp, arithmetic = chain.mdp, chain.arithmetic
    bias, magnitude = (each[mdp.pair_state] * mdp.duration for each in (chain.bias, chain.bias_magnitude))
    if not ((bias < 0).any() and mdp.tied(best).any()):
        return optimum
    lowest = policy_iteration(mdp.with_rewards(-bias, magnitude), arithmetic, best, best)
    return policy_iteration(mdp, arithmetic, lowest.chain.policy, np.ones(len(best), bool))


def best_total(mdp: Mdp, arithmetic: Arithmetic) -> tuple[Floats, Bools]:
    """At γ = 1. It is refused unless the best total from every state is finite and has a limit."""
    all_pairs = np.ones(len(mdp.reward), bool)
    optimum = policy_iteration(mdp, arithmetic, all_pairs, all_pairs)
    _check_finite_total(optimum.chain)
    optimum = _with_highest_bias(optimum)
    chain = optimum.chain
    _check_finite_total(chain)
    if chain.long_run_rate(abs(chain.reward)).max() > chain.gain_magnitude.max() * arithmetic.input_rounding:
        raise InputError("gamma", "at γ = 1 the best total reward swings up and down for ever; use a γ below 1")
    chain.check_bias()
    return optimum.q, optimum.ranking.best


def _check_finite_total(chain: PolicyChain) -> None:
    if (abs(chain.gain) > chain.gain_magnitude * chain.arithmetic.input_rounding).any():
        how = "grows" if chain.gain.max() > 0 else "falls"
        raise InputError("gamma", f"at γ = 1 the best total reward is not finite: it {how} for ever; use a γ below 1")


def best_discounted(mdp: Mdp, arithmetic: Arithmetic) -> tuple[Floats, Bools]:
    """Far from any reward, values shrink until they underflow. Those states are solved again, in a smaller unit."""
    q, best, magnitude = _solve_discounted(mdp, arithmetic)
    scaled_q, pairs, scale = q, np.arange(len(q)), 1.0
    while arithmetic.is_float and ((tiny := magnitude < (unit := _TINY * magnitude.max())) & (magnitude > 0)).any():
        tiny[-1] = True  # The absorbing state.
        pairs, scale = pairs[tiny[mdp.pair_state]], scale * unit
        mdp = _rescaled_part(mdp, tiny, mdp.state_max(scaled_q), unit)
        scaled_q, best[pairs], magnitude = _solve_discounted(mdp, arithmetic)
        q[pairs] = np.where(abs(scaled_q) < 1e20, scaled_q * scale, q[pairs])
    return q, best


def _rescaled_part(mdp: Mdp, kept: Bools, values: Floats, unit: float) -> Mdp:
    """The `kept` states alone, with rewards in multiples of `unit`. A step to any other pays its value and ends."""
    pairs, (start, target, probability) = kept[mdp.pair_state], mdp.outcomes
    source = mdp.outcomes.source
    outside = np.where(kept, 0, values)[target] * probability
    reward = (mdp.reward + np.bincount(source, outside, len(pairs)))[pairs] / unit
    abs_reward = (mdp.abs_reward + np.bincount(source, abs(outside), len(pairs)))[pairs] / unit
    new_number, rows = np.where(kept, np.cumsum(kept), kept.sum()) - 1, pairs[source]
    outcomes = SparseRows(np.append(0, np.cumsum(np.diff(start)[pairs])), new_number[target[rows]], probability[rows])
    pair_start = np.append(0, np.cumsum(np.diff(mdp.pair_start)[kept]))
    # An action whose reward is far below the values of these states is a bad one, and it does not matter by how much.
    reward, abs_reward = np.maximum(reward, -1e30), np.minimum(abs_reward, 1e30)
    return Mdp(pair_start, outcomes, reward, abs_reward, np.ones(len(reward)), discounted=True)


def _solve_discounted(mdp: Mdp, arithmetic: Arithmetic) -> tuple[Floats, Bools, Floats]:
    """Q*, the best pairs, and the magnitude of each state's value. A large table tries value iteration first."""
    policy = all_pairs = np.ones(len(mdp.reward), bool)
    if arithmetic.is_float and mdp.state_count > MIN_STATES_TO_SWEEP and mdp.abs_reward.max() > _TINY:
        values, horizon = _lower_bound(mdp)
        has_converged, _ = Sweeps(mdp, arithmetic).run(mdp.reward, values, values * 0, _MAX_SWEEPS)
        ranking = rank_actions(mdp, arithmetic, values, abs(values), all_pairs, all_pairs)
        # A sweep that changes nothing leaves an error of at most its rounding times the horizon.
        if has_converged and horizon < 1e5:
            return require_finite(ranking.advantage + values[mdp.pair_state]), ranking.best, abs(values)
        policy = ranking.improved
    optimum = policy_iteration(mdp, arithmetic, policy, all_pairs)
    return optimum.q, optimum.ranking.best, optimum.chain.bias_magnitude


def _lower_bound(mdp: Mdp) -> tuple[Floats, float]:
    """Values that sweeps can only raise, and the horizon: the most steps that any policy expects before absorption."""
    start, target, probability = mdp.outcomes
    last = start[1:-1] - 1  # A pair's last entry is its probability of absorption, if it has any.
    absorbed = np.where(target[last] == mdp.state_count - 1, probability[last], 0)
    if_repeated = np.where(mdp.reward[:-1] < 0, mdp.reward[:-1] / absorbed, 0)
    values = np.full(mdp.state_count, mdp.state_max(np.append(if_repeated, 0)).min())
    values[-1] = 0
    return values, float(1 / absorbed[absorbed > 0].min(initial=1))
