"""The thinned history that the charts draw. Which steps it holds depends on the latest step alone."""

import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlengine.arrays import Bools, Records
from rlengine.compiled import compiled
from rlengine.learning.q_table import mark_greedy

# A curve holds at most 2**_BITS points, and at least half as many once it has been thinned.
_BITS = 7
_POLICY_BITS_WHEN_LARGE = 3
_LARGE_PAIR_COUNT = 2048
_LARGEST = sys.float_info.max


class Point(NamedTuple):
    """A run after a step. The fields in `TOTALS` are those of the `Cursor`."""

    step: int
    rho: float
    reward: float
    time: float
    episodes: int
    ended_step: int
    ended_reward: float
    level: float
    """The mean of Q, weighted by visits once there are any. NaN at the points that keep no policy."""
    packed_policy: bytes
    """One bit a pair, set where it is greedy. On a large task it is empty at all but a few points."""


TOTALS = Point._fields[:-2]


def unpack_policy(packed: bytes, pair_count: int) -> Bools:
    return np.unpackbits(np.frombuffer(packed, np.uint8), count=pair_count).astype(bool)


@compiled
def summarize(entries: Records, rankings: Records) -> tuple[float, NDArray[np.uint8]]:
    """A point's `level` and `packed_policy`."""
    visits = 0
    for entry in entries:
        visits += entry["visits"]
    is_greedy = np.empty(len(entries), np.bool_)
    mark_greedy(entries, rankings, is_greedy)
    level, packed = 0.0, np.zeros((len(entries) + 7) // 8, np.uint8)
    for pair, entry in enumerate(entries):
        level += entry["q"] * (entry["visits"] / visits if visits else 1 / len(entries))
        packed[pair // 8] |= is_greedy[pair] << (7 - pair % 8)
    return min(max(level, -_LARGEST), _LARGEST), packed


def stride(step: int, bits: int = _BITS) -> int:
    """The distance between the points of a curve that ends at `step`."""
    return 1 << max(step.bit_length() - bits, 0)


def keeps_policy(step: int, pair_count: int) -> bool:
    return pair_count <= _LARGE_PAIR_COUNT or step % stride(step, _POLICY_BITS_WHEN_LARGE) == 0


def thinned(points: list[Point], step: int) -> list[Point]:
    apart = stride(step)
    return [point for point in points if point.step % apart == 0]
