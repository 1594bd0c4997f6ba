"""Relative value iteration, for tables on which policy iteration loses precision and decimals would be slow.

With two equal prizes far apart, the bias depends on the last digit of the rewards. This method finds values that meet
the optimality equations to eleven digits instead. Their residuals bound the best gain from both sides, so the gain is
certain. Each function raises `PrecisionLoss` if the method does not apply or does not converge soon.
"""

from dataclasses import replace

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.mdp import Mdp
from rlengine.exact.solver.policy_iteration import rank_actions
from rlengine.exact.solver.policy_loops import advantages
from rlengine.exact.solver.precision import Arithmetic, PrecisionLoss, require_finite

_MIN_ROWS = 15_000
_MAX_OPERATIONS = 2e9
_MAX_SWEEPS, _SWEEPS_TO_HALVE = 20_000, 2000
_TOLERANCE = 1e-11
_DAMPING = 0.9
"""It is below 1 so that the method converges on a periodic chain too."""


def gain_by_iteration(chain: PolicyChain) -> Floats:
    """The gain of each state under one policy, provided that they all have the same."""
    count = chain.mdp.state_count
    without_choices = Mdp(np.arange(count + 1), chain.transitions, chain.reward, chain.abs_reward, chain.duration)
    return np.full(count, _iterate(without_choices, chain.arithmetic)[1])


def optimum_by_iteration(mdp: Mdp, arithmetic: Arithmetic) -> tuple[Floats, Bools, Floats]:
    """The relative values, the best pairs and the gains, provided that all states have the same best gain."""
    values, gain = _iterate(mdp, arithmetic)
    all_pairs, magnitude = np.ones(len(mdp.reward), bool), abs(values).max()
    relative = replace(mdp, reward=mdp.reward - gain * mdp.duration)
    ranking = rank_actions(relative, arithmetic, values, np.full(mdp.state_count, magnitude), all_pairs, all_pairs)
    chain = PolicyChain(mdp, arithmetic, ranking.best)
    offset = require_finite(chain.long_run_rate(values * chain.duration))
    if offset.max() - offset.min() > 1e-9 * magnitude or abs(chain.gain - gain).max() > 1e-9 * abs(gain):
        raise PrecisionLoss
    return ranking.advantage + (values - offset)[mdp.pair_state], ranking.best, np.full(mdp.state_count, gain)


def _iterate(mdp: Mdp, arithmetic: Arithmetic) -> tuple[Floats, float]:
    """The relative values and the best gain of a continuing MDP."""
    if not arithmetic.is_float or len(mdp.outcomes.target) < _MIN_ROWS:
        raise PrecisionLoss
    values, no_errors, outcomes = np.zeros(mdp.state_count), np.zeros(mdp.state_count), mdp.outcomes
    restart = slice(outcomes.start[-2], None)
    step_size = _DAMPING * mdp.duration[:-1].min()
    span = np.inf
    for sweep in range(min(_MAX_SWEEPS, int(_MAX_OPERATIONS / len(outcomes.target)))):
        arithmetic.spend(3 * len(outcomes.target))
        advantage, _ = advantages(mdp.pair_start, outcomes, mdp.reward, mdp.abs_reward, values, no_errors, 0.0, False)
        rates = require_finite(mdp.state_max(advantage / mdp.duration)[:-1])
        if rates.max() - rates.min() <= _TOLERANCE * abs(rates).max():
            return values, float(rates.mean())
        if sweep % _SWEEPS_TO_HALVE == 0:
            span, earlier = rates.max() - rates.min(), span
            if span > earlier / 2:  # As when the states have different gains.
                break
        values[:-1] += step_size * (rates - rates[0])
        values[-1] = (values[outcomes.target[restart]] * outcomes.probability[restart]).sum()
    raise PrecisionLoss
