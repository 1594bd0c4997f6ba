"""A pool as a Markov chain in continuous time over its occupancies, which are several times fewer than its states.

A policy is given here as `admits`: for each occupancy and class, the probability that such an arrival is admitted.
Occupancies are ordered by the jobs present, so a policy that stays below some number of jobs needs only the first ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.pauses import pause
from rlengine.tasks.pool_states import Occupancies


class ChainEvaluation(NamedTuple):
    gain: float
    bias: Floats
    time_share: Floats
    """The long-run share of time that the pool spends in each occupancy."""
    work: int
    """The entries in the LU factors, as a measure of the cost that is the same on every machine."""


@dataclass(frozen=True, eq=False)
class PoolChain:
    """The rates and the money have an entry for each class."""

    occupancies: Occupancies
    arrival_rate: Floats
    service_rate: Floats
    payoff: Floats
    holding_cost: Floats
    rejection_cost: Floats

    @cached_property
    def present(self) -> Ints:
        """The jobs in each occupancy, in service or waiting."""
        present: Ints = (self.occupancies.in_service + self.occupancies.waiting).sum(axis=1)
        return present

    @cached_property
    def worth(self) -> Floats:
        """What admitting a job of each class pays at once. Every arrival is charged as if it were rejected."""
        return self.payoff + self.rejection_cost

    @cached_property
    def _cost_rate(self) -> Floats:
        jobs = self.occupancies.in_service + self.occupancies.waiting
        cost_rate: Floats = jobs @ self.holding_cost + self.arrival_rate @ self.rejection_cost
        return cost_rate

    @cached_property
    def _departure_rate(self) -> Floats:
        return self.occupancies.in_service * self.service_rate

    def evaluate(self, admits: Bools | Floats) -> ChainEvaluation:
        """Solve the policy's evaluation equations. It must not admit its way out of the occupancies that it lists."""
        from scipy.sparse import csc_array
        from scipy.sparse.linalg import splu

        pause()
        count, admission_rate = len(admits), admits * self.arrival_rate
        rates = np.hstack([admission_rate, self._departure_rate[:count]])
        targets = np.hstack([self.occupancies.after_admission[:count], self.occupancies.after_departure[:count]])
        # Every policy returns to the empty pool. Its bias is fixed at 0, which frees its column to stand for the gain.
        source, event = np.nonzero((rates > 0) & (targets > 0))
        every = np.arange(count)
        entries = np.concatenate([-rates[source, event], rates.sum(axis=1)[1:], np.ones(count)])
        rows = np.concatenate([source, every[1:], every])
        columns = np.concatenate([targets[source, event], every[1:], np.zeros_like(every)])
        # Moves go both ways between neighbours, so an ordering for symmetric patterns halves the fill-in.
        factors = splu(
            csc_array((entries, (rows, columns))),
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=1e-3,
            options={"SymmetricMode": True},
        )
        bias = factors.solve(admission_rate @ self.worth - self._cost_rate[:count])
        gain, bias[0] = float(bias[0]), 0
        time_share = factors.solve(np.eye(1, count)[0], trans="T")  # type: ignore[call-overload]  # Not in the stubs.
        return ChainEvaluation(gain, bias, time_share.clip(min=0), factors.nnz)

    def advantage(self, bias: Floats) -> Floats:
        """Return, for each occupancy and class, how much better it is to admit than to reject, according to `bias`."""
        return self.worth + _change(bias, self.occupancies.after_admission)

    def gain_bound(self, admits: Bools, bias: Floats) -> float:
        """Return Odoni's bound: where `admits` is greedy for `bias`, no policy with the same choices earns more."""
        count = len(bias)
        arrivals = (admits * self.advantage(bias)) @ self.arrival_rate
        departures = self._departure_rate[:count] * _change(bias, self.occupancies.after_departure)
        return float((arrivals + departures.sum(axis=1) - self._cost_rate[:count]).max())


def _change(bias: Floats, leads_to: Ints) -> Floats:
    """Where a move is impossible or leads beyond `bias`, the result means nothing and must be given no weight."""
    change: Floats = bias.take(leads_to[: len(bias)], mode="clip") - bias[:, None]
    return change
