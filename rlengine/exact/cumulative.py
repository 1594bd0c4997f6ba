"""Expected cumulative reward: how a policy starts up, and how it recovers from a bad state."""

import math
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats
from rlengine.compiled import compiled, unsigned
from rlengine.exact.arguments import check_flag
from rlengine.exact.choices import ChoiceLike, given_policy
from rlengine.exact.policies import TableLike, table_of
from rlengine.exact.reachability import reachable_states
from rlengine.exact.solver.chains import transitions_under
from rlengine.exact.solver.mdp import SparseRows, continuing_mdp
from rlengine.exact.solver.precision import as_floats
from rlengine.inputs import InputError
from rlengine.pauses import pause
from rlengine.tasks.table import Table

_POINTS = 200
_MAX_TICKS = 1_000_000
_MAX_OPERATIONS = 3e8
_OPERATIONS_PER_SLICE = 5_000_000


class CumulativeReward(NamedTuple):
    times: Floats
    rewards: Floats
    """The expected total reward up to each of the times."""


@np.errstate(over="ignore", invalid="ignore")
def cumulative_reward(
    task: TableLike, policy: ChoiceLike, horizon: float, *, start: str | None = None, timed: bool = True
) -> CumulativeReward:
    """The reward that `policy` expects to collect up to each of about 200 times, from 0 to `horizon`.

    It begins at the task's start, or in the state named `start`. Without durations, times are whole steps. With them,
    a step takes an exponentially distributed time with its mean duration, as in a `line`, and its reward comes evenly
    over that time.
    """
    check_flag(timed, "timed")
    table = table_of(task)
    first = None if start is None else table.state_number(start, "start")
    mdp, is_continuous = continuing_mdp(table, timed), timed and table.has_durations
    if not 0 < horizon <= (longest := longest_horizon(table, timed=timed, start=first)):
        raise InputError("horizon", f"it must be above 0 and, for this task, at most {longest:.6g}")
    if not is_continuous and horizon % 1:
        raise InputError("horizon", "it must be a whole number of steps")
    moves, reward, duration = transitions_under(mdp, given_policy(table, policy))
    distribution = table.start.copy() if first is None else np.eye(1, len(table.states), first)[0]

    # Uniformization: a clock ticks as fast as the shortest step, and slower states act at only some of its ticks.
    duration = np.where(reachable_states(table, first), duration[:-1], np.inf)
    tick = duration.min()
    acts, expected_ticks = tick / duration, horizon / tick
    paid = np.zeros(math.ceil(expected_ticks + _poisson_reach(expected_ticks) * is_continuous))
    ticks_per_slice = 1 + _OPERATIONS_PER_SLICE // (len(moves.target) + len(distribution))
    for done in range(0, len(paid), ticks_per_slice):
        pause()
        _take_ticks(moves, acts, reward, table.start, distribution, paid[done : done + ticks_per_slice])
        distribution[distribution < 1e-200] = 0  # Subnormal numbers would slow every later tick.
    totals = np.append(0, np.cumsum(paid))

    if is_continuous:
        times = np.linspace(0, horizon, _POINTS + 1)
        totals = np.array([_poisson_mean(totals, time / tick) for time in times])
    else:
        times = np.unique(np.linspace(0, len(paid), _POINTS + 1).round())
        totals = totals[times.astype(int)]
    return CumulativeReward(times, as_floats(totals, "cumulative reward"))


@compiled
def _take_ticks(
    moves: SparseRows, acts: Floats, reward: Floats, restart: Floats, distribution: Floats, paid: Floats
) -> None:
    """Move `distribution` on by one tick for each item of `paid`, and add the tick's expected reward to that item.

    `acts` is each state's chance of acting at a tick. A move past the last state ends an episode, and is a `restart`.
    """
    count = len(distribution)
    change = np.empty(count + 1)
    for tick in range(len(paid)):
        change[:] = 0
        for state in range(count):
            acting, leaving = distribution[state] * acts[state], 0.0
            paid[tick] += acting * reward[state]
            for row in range(unsigned(moves.start[state]), unsigned(moves.start[state + 1])):
                leaving += moves.probability[row]
                change[unsigned(moves.target[row])] += acting * moves.probability[row]
            distribution[state] -= acting * leaving
        for state in range(count):
            distribution[state] += change[state] + change[count] * restart[state]


def _poisson_reach(mean: float) -> float:
    """How far from its mean a Poisson count can be. The chance of its being further is lost in rounding."""
    return 9 * math.sqrt(mean) + 30


def _poisson_mean(values: Floats, mean: float) -> float:
    """The expectation of `values[count]`, where the count has a Poisson distribution with this mean."""
    reach = _poisson_reach(mean)
    least, most = max(0, int(mean - reach)), min(len(values) - 1, int(mean + reach))
    # Each count is mean / count times as likely as the one before it.
    weights = np.append(1, np.cumprod(mean / np.arange(least + 1, most + 1)))
    return float((weights / weights.sum() * values[least : most + 1]).sum())


def longest_horizon(
    table: Table, *, timed: bool = True, start: int | None = None, most_ticks: int = _MAX_TICKS
) -> float:
    """How far a curve from the task's start, or from the state numbered `start`, can be followed in about a second."""
    ticks = min(most_ticks, _MAX_OPERATIONS // (len(table.reward) + 10 * len(table.states)))
    durations = continuing_mdp(table, timed).duration[:-1][reachable_states(table, start)[table.pair_state]]
    return float(max(ticks, 1) * durations.min())
