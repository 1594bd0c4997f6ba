"""The values of many policies from the start, at the speed of their gains."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.policy_evaluation import value
from rlengine.exact.policy_gain import start_mean
from rlengine.exact.solver.batch_gains import batch_start_gains
from rlengine.exact.solver.budget import Unsolvable
from rlengine.exact.solver.gth import SMALL_CHAIN
from rlengine.exact.solver.mdp import Mdp, SparseRows, absorbing_mdp
from rlengine.tasks.table import Table


def start_values(table: Table, policies: Bools, gamma: float, timed: bool, terminal_value: float) -> Floats:
    """Return the value from the start of each row of policies × pairs.

    At γ = 1 it may be infinite. It is NaN where it has no limit, or where the solver gives up.
    """
    values = np.full(len(policies), np.nan)
    if len(table.states) < SMALL_CHAIN:
        values = _by_renewal(table, absorbing_mdp(table, gamma, timed, terminal_value, restarts=False), policies)
    for number in np.flatnonzero(np.isnan(values)):
        with suppress(Unsolvable), np.errstate(invalid="ignore"):
            per_state = value(table, policies[number], gamma, timed=timed, terminal_value=terminal_value)
            values[number] = start_mean(table, per_state)
    return values


def _by_renewal(table: Table, mdp: Mdp, policies: Bools) -> Floats:
    """If the process restarts whenever it is absorbed, a value is the rate of reward over the rate of restarts.

    It is NaN where that does not settle it.
    """
    starts, (row_start, target, probability) = np.flatnonzero(table.start), mdp.outcomes
    row_start = np.append(row_start[:-1], len(target) + len(starts))
    outcomes = SparseRows(row_start, np.append(target, starts), np.append(probability, table.start[starts]))
    is_restart = np.append(np.zeros(table.pair_count), 1.0)
    reward_rate, restart_rate = (
        batch_start_gains(replace(mdp, outcomes=outcomes, reward=amount), policies)
        for amount in (mdp.reward, is_restart)
    )
    with np.errstate(all="ignore"):
        values = reward_rate / restart_rate
    # A policy that may never end loses for ever if it loses on average and no step along the way can pay.
    only_costs = (table.reward[~table.terminated] <= 0).all()
    return np.where((restart_rate > 0) | (only_costs and (restart_rate == 0)), values, np.nan)
