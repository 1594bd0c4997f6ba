"""The axis along which a pool's picture lays out its occupancies, which have too many variables for one axis each.

They are grouped by the number of jobs present. Within a group they run from the least work left to the most, because
a good policy mostly admits on one side of a group and rejects on the other.
"""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached

from rlengine import Task
from rlengine.arrays import Floats, Ints
from rlengine.tasks.kinds.pool import PoolSpec

COLUMNS = 232


@dataclass(frozen=True, eq=False)
class PoolAxis:
    """Places along the axis are measured in columns. Where occupancies outnumber the columns, a sample is shown."""

    order: Ints
    """The occupancies from left to right."""
    rank: Ints
    """Each occupancy's place in `order`."""
    edges: Floats
    """Where each of `order` begins, and where the last one ends."""
    group_start: Ints
    """For each number of jobs present, the rank of its first occupancy; and then the number of occupancies."""
    shown: Ints
    """The occupancy that each column shows."""

    def span(self, occupancy: int) -> tuple[float, float]:
        rank = self.rank[occupancy]
        return float(self.edges[rank]), float(self.edges[rank + 1])


@cached(WeakKeyDictionary(), key=lambda task, _: task)
def pool_axis(task: Task, spec: PoolSpec) -> PoolAxis:
    """Lay out the occupancies of a pool. The result is kept for as long as its task is."""
    jobs = spec.states.occupancies.in_service + spec.states.occupancies.waiting
    present, service_rates = jobs.sum(axis=1), spec.per_class("service_rate")
    order = np.lexsort(((jobs * (service_rates.min() / service_rates)).sum(axis=1), present))
    group_sizes = np.bincount(present)
    # Small groups stay wide enough to see. A full pool has nothing to decide, so it gets a middling width.
    widths = np.sqrt(group_sizes.clip(min=group_sizes[:-1].max() / 16))
    widths[-1] = np.median(widths[:-1])
    ends = np.cumsum(np.repeat(widths / group_sizes, group_sizes))
    edges = np.append(0, COLUMNS * ends / ends[-1])
    shown = order[edges.searchsorted(np.arange(COLUMNS) + 0.5) - 1]
    return PoolAxis(order, np.argsort(order), edges, np.append(0, np.cumsum(group_sizes)), shown)
