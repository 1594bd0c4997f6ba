"""How results are put on axes, on a page and in a figure alike."""

from collections.abc import Iterable, Sequence

import numpy as np

from rlengine.arrays import Floats

LARGEST_DRAWN = 1e12
"""Larger values come from a run that is diverging, and would flatten all other lines."""
_LOG_SPAN = 20


def drawable(values: Iterable[float | None]) -> Floats:
    """Return the values as an array, with NaN for those that are missing or too large to draw."""
    numbers = np.array(list(values), dtype=float)
    return np.where(np.abs(numbers) < LARGEST_DRAWN, numbers, np.nan)


def wants_log_axis(values: Sequence[float]) -> bool:
    """Whether the values are positive, and the largest is many times the smallest."""
    return 1 / LARGEST_DRAWN < min(values) <= max(values) / _LOG_SPAN
