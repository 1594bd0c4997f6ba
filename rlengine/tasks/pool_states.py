"""The states of a pool, which depend only on its numbers of servers, waiting places and classes.

An *occupancy* is how many jobs of each class are in service and how many are waiting. A *state* is an occupancy
together with the class of the job that has just arrived, or with no arrival. A full pool leaves nothing to decide, so
its occupancies have no states with an arrival. The order of both is a storage format.
"""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np

from rlengine.arrays import NONE, Bools, Ints


@dataclass(frozen=True, eq=False)
class Occupancies:
    """Every array is occupancies × classes. They are ordered by the number of jobs present, so 0 is the empty pool."""

    in_service: Ints
    waiting: Ints
    after_admission: Ints
    """The occupancy once a job of the class is admitted; NONE if the pool is full."""
    after_departure: Ints
    """The occupancy once a job of the class is done and its server has taken the next; NONE if none is in service."""


@dataclass(frozen=True, eq=False)
class PoolStates:
    """What each of a pool's states stands for. The arrays are shared, so do not change them."""

    occupancies: Occupancies
    occupancy: Ints
    """For each state, the occupancy before the decision: the job that has arrived is not counted."""
    arriving: Ints
    """For each state, the class of the job at the door, or NONE."""
    without_arrival: Ints
    """For each occupancy, its state with no job at the door."""
    with_arrival: Ints
    """Occupancies × classes: the state in which a job of the class is at the door; NONE if the pool is full."""

    @property
    def in_service(self) -> Ints:
        """States × classes: the jobs in service."""
        return self.occupancies.in_service[self.occupancy]

    @property
    def waiting(self) -> Ints:
        """States × classes: the jobs that wait."""
        return self.occupancies.waiting[self.occupancy]

    @property
    def present(self) -> Ints:
        """For each state, the jobs in service or waiting, of all classes."""
        present: Ints = (self.occupancies.in_service + self.occupancies.waiting).sum(axis=1)[self.occupancy]
        return present

    def occupancy_after(self, states: Ints, admitted: Bools) -> Ints:
        """Return the occupancy that holds throughout a step from each state, given whether the step admits."""
        before = self.occupancy[states]
        return np.where(admitted, self.occupancies.after_admission[before, self.arriving[states]], before)


def occupancy_count(servers: int, places: int, classes: int) -> int:
    """Return how many occupancies a pool has, without listing them. With -1 places, those with a free server."""
    all_busy = comb(servers + classes - 1, classes - 1)
    return comb(servers - 1 + classes, classes) + all_busy * comb(places + classes, classes)


@lru_cache(maxsize=16)
def pool_states(servers: int, places: int, classes: int) -> PoolStates:
    """Return the states in the order of their occupancies: first no arrival, and then an arrival of each class."""
    occupancies = _occupancies(servers, places, classes)
    exists = np.insert(occupancies.after_admission != NONE, 0, True, axis=1)
    numbers = np.where(exists, np.cumsum(exists).reshape(exists.shape) - 1, NONE)
    occupancy, column = np.nonzero(exists)
    return PoolStates(occupancies, occupancy, np.where(column, column - 1, NONE), numbers[:, 0], numbers[:, 1:])


def _occupancies(servers: int, places: int, classes: int) -> Occupancies:
    """Combine the mixes of jobs in service with those that wait. Jobs wait only beside a mix that fills the servers."""
    served, queued = _Mixes(servers, classes), _Mixes(places, classes)
    all_busy = np.flatnonzero(served.counts.sum(axis=1) == servers)
    service = np.concatenate([np.arange(all_busy[0]), np.tile(all_busy, len(queued.counts))])
    queue = np.concatenate([np.zeros(all_busy[0], np.int64), np.repeat(np.arange(len(queued.counts)), len(all_busy))])

    def number(service: Ints, queue: Ints) -> Ints:
        return np.where((service == NONE) | (queue == NONE), NONE, service + queue * len(all_busy))

    has_free_server = (service < all_busy[0])[:, None]
    started, made_to_wait = number(served.added[service], queue[:, None]), number(service[:, None], queued.added[queue])

    freed = served.removed[service]
    first_waiting = (queued.counts > 0).argmax(axis=1)[queue, None]
    refilled = np.where(freed == NONE, NONE, served.added[freed, first_waiting])
    moved_up = number(refilled, queued.removed[queue[:, None], first_waiting])
    return Occupancies(
        in_service=served.counts[service],
        waiting=queued.counts[queue],
        after_admission=np.where(has_free_server, started, made_to_wait),
        after_departure=np.where(queue[:, None] == 0, freed, moved_up),
    )


class _Mixes:
    """Every way to hold up to `most` jobs, ordered by their total, and then with more of the earlier classes first.

    The arrays are mixes × classes. `added` and `removed` give the mix with one job more or fewer, or NONE.
    """

    def __init__(self, most: int, classes: int) -> None:
        counts = np.zeros((1, 0), np.int64)
        for _ in range(classes):
            choices = most + 1 - counts.sum(axis=1)
            chosen = np.arange(choices.sum()) - np.repeat(np.cumsum(choices) - choices, choices)
            counts = np.column_stack([np.repeat(counts, choices, axis=0), chosen])
        self.counts = counts[np.lexsort((*-counts.T[::-1], counts.sum(axis=1)))]
        self.added, self.removed = np.full(counts.shape, NONE), np.full(counts.shape, NONE)
        for each in range(classes):
            # Adding a job keeps the order, so the mixes that hold this class match the first mixes one for one.
            holding = np.flatnonzero(self.counts[:, each])
            self.added[: len(holding), each] = holding
            self.removed[holding, each] = np.arange(len(holding))
