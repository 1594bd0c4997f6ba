"""A policy together with its gain. Solutions and evaluations both build on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Generic, TypeVar

import numpy as np

from rlengine.arrays import Floats
from rlengine.exact.policies import PairPolicy
from rlengine.exact.reachability import reachable_pairs, reachable_states, whole_or_reachable, with_gaps
from rlengine.exact.solver.chains import PolicyChain
from rlengine.exact.solver.horizons import gain_by_horizons
from rlengine.exact.solver.mdp import Mdp, continuing_mdp
from rlengine.exact.solver.precision import (
    PrecisionLoss,
    as_floats,
    require_finite,
    with_enough_precision,
)
from rlengine.tasks.table import Table

P = TypeVar("P", bound=PairPolicy, covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class PolicyGain(Generic[P]):
    """A policy and its gain. Each figure is worked out when it is first read."""

    table: Table
    policy: P
    """An entry for each pair of the table."""
    timed: bool

    def __repr__(self) -> str:
        return f"{type(self).__name__}(start_gain={self.start_gain:.9g}, {self.table})"

    @cached_property
    def gain(self) -> Floats:
        """The long-run reward per unit of time from each state."""
        return for_each_state(self.table, self.policy, partial(continuing_mdp, timed=self.timed), _gain_of)

    @property
    def start_gain(self) -> float:
        """The gain from the task's start."""
        return start_mean(self.table, self.gain)

    def _by_state(self, values: Floats) -> dict[str, float | None]:
        pairs = zip(self.table.states, values.tolist(), strict=True)
        return {state: None if math.isnan(number) else number for state, number in pairs}


def start_mean(table: Table, per_state: Floats) -> float:
    """The expected value of `per_state` in the state that a run starts in."""
    starts = np.flatnonzero(table.start)
    values = per_state[starts]
    if len(starts) == 1:
        return float(values[0])
    # Clipping makes a mean of equal values that value, to the last bit.
    return float(np.clip((values * table.start[starts]).sum(), values.min(), values.max()))


def _gain_of(chain: PolicyChain) -> Floats:
    try:
        chain.check_gain()
        gains = require_finite(chain.gain)
    except PrecisionLoss:
        gains = gain_by_horizons(chain)
    return as_floats(gains, "gain")


def for_each_state(
    whole: Table, policy: PairPolicy, mdp_of: Callable[[Table], Mdp], figure_of: Callable[[PolicyChain], Floats]
) -> Floats:
    """Work out a figure for each state. If only the states that no run can reach stand in the way, they get NaN."""

    def work(table: Table) -> Floats:
        own = policy if table is whole else policy[reachable_pairs(whole)]
        figure = with_enough_precision(mdp_of(table), lambda mdp, numbers: figure_of(PolicyChain(mdp, numbers, own)))
        return figure[: len(table.states)]

    found = whole_or_reachable(whole, work)
    return found if len(found) == len(whole.states) else with_gaps(found, reachable_states(whole))
