"""The gains of many policies on a small table, in one compiled loop.

An experiment scores thousands of policies, and on a small table the Python in `chains` would cost more than the sums.
"""

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.compiled import compiled
from rlengine.exact.solver.chains import MAX_FLOAT_STAY
from rlengine.exact.solver.gth_loops import LONG_STAY, back_substitute, eliminate, empty_factors, forward_substitute
from rlengine.exact.solver.mdp import Mdp, SparseRows
from rlengine.exact.solver.policy_loops import induced_chain
from rlengine.exact.solver.precision import Arithmetic
from rlengine.pauses import pause

_OPERATIONS_PER_PAUSE = 30_000_000


def batch_start_gains(mdp: Mdp, policies: Bools | Floats) -> Floats:
    """Each row's gain from the start. It is NaN where floats do not suffice, or where a state has no action."""
    gains = np.empty(len(policies))
    per_pause = max(1, _OPERATIONS_PER_PAUSE // (mdp.state_count**3 // 3 + 10 * len(mdp.outcomes.target) + 3000))
    for first in range(0, len(policies), per_pause):
        pause()
        batch = policies[first : first + per_pause]
        weights = np.ones((len(batch), len(mdp.reward)))
        weights[:, :-1] = batch
        gains[first : first + per_pause] = _start_gains(
            mdp.pair_start, mdp.outcomes, mdp.reward, mdp.duration, weights, Arithmetic.min_probability, MAX_FLOAT_STAY
        )
    return gains


@compiled
def _start_gains(
    pair_start: Ints,
    outcomes: SparseRows,
    reward: Floats,
    duration: Floats,
    weights: Floats,
    min_probability: float,
    max_stay: float,
) -> Floats:
    """What `PolicyChain.gain` and `check_underflow` do. The last state restarts, so it has the gain from the start."""
    count = len(pair_start) - 1
    states, zeros, gains = np.arange(count), np.zeros(count), np.empty(len(weights))
    for number in range(len(weights)):
        chain, rewards, _, durations = induced_chain(pair_start, outcomes, reward, reward, duration, weights[number])
        factors = empty_factors(count, count**2, zeros)
        eliminate(chain, states, factors, min_probability, (0, 0, LONG_STAY), np.inf)
        rates, times = forward_substitute(factors, rewards), forward_substitute(factors, durations)
        is_sure = True
        for state in range(count):
            rates[state] /= times[state]
            is_sure &= factors.stay[state] < max_stay and times[state] < np.inf
            is_sure &= durations[state] > 0 or state == count - 1
        gains[number] = back_substitute(factors, zeros, rates)[-1] if is_sure else np.nan
    return gains
