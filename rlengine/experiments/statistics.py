"""Means with Student's 95% intervals. They hold for values as large as those of a run that diverged."""

from typing import NamedTuple

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import Floats, Ints

ROUNDING = 1e-12
"""Values this close, relatively, are a tie: two best policies' gains can differ in their last digits."""
_LARGEST = np.finfo(float).max
_QUANTILES = (0, 0.25, 0.5, 0.75, 1)


class Interval(TypedDict):
    """`low` and `high` bound a 95% interval for the mean. They need two runs."""

    mean: float | None
    low: float | None
    high: float | None


class Spread(Interval):
    """A mean with its interval, and the standard deviation and quartiles of the runs."""

    sd: float | None
    min: float | None
    q1: float | None
    median: float | None
    q3: float | None
    max: float | None


class Difference(Interval):
    """A mean difference with its interval, and the numbers of seeds on which it is above and below 0."""

    higher: int
    lower: int


class Means(NamedTuple):
    """Each column's mean, the ends of its 95% interval, and its standard deviation."""

    mean: Floats
    low: Floats
    high: Floats
    sd: Floats


def listed(values: Floats) -> list[float | None]:
    """Return the numbers as a list, with None for NaN and infinity."""
    numbers: list[float | None] = np.where(np.isfinite(values), values.astype(object), np.array(None)).tolist()
    return numbers


def means(values: Floats) -> Means:
    """Average an array that has a row for each run. NaN marks a missing value, such as a rate over no steps.

    A column with an infinite value has no mean.
    """
    from scipy.special import stdtrit  # It is slow to import.

    exists = ~np.isnan(values)
    count, values = exists.sum(axis=0), np.where(exists, values, 0)
    # Scaling by a power of two is exact, and keeps the squares finite.
    _, power = np.frexp(np.abs(values).max(axis=0))
    scaled = np.ldexp(values, -power)
    with np.errstate(all="ignore"):
        mean = scaled.sum(axis=0) / count
        mean += np.where(exists, scaled - mean, 0).sum(axis=0) / count  # So that equal values have no spread.
        sd = np.sqrt((np.where(exists, scaled - mean, 0) ** 2).sum(axis=0) / np.maximum(count - 1, 0))
        margin = stdtrit(count - 1, 0.975) * sd / np.sqrt(count)
        return Means(*np.ldexp([mean, mean - margin, mean + margin, sd], power).clip(-_LARGEST, _LARGEST))


def in_stretches(values: Floats, ends: Ints) -> Floats:
    """Average runs × episodes over the stretches of episodes that have these ends, unless each is a column already."""
    if values.shape[1] == len(ends):
        return values
    starts, exists = np.append(0, ends[:-1]), ~np.isnan(values)
    with np.errstate(all="ignore"):
        totals: Floats = np.add.reduceat(np.where(exists, values, 0), starts, axis=1)
        return totals / np.add.reduceat(exists, starts, axis=1, dtype=int)


def spread(values: Floats) -> Spread:
    """Describe one value from each run, leaving out NaN."""
    existing = values[~np.isnan(values)]
    with np.errstate(invalid="ignore"):
        # Halved, because interpolating subtracts one value from another.
        quantiles = 2 * np.quantile(existing / 2 if existing.size else [np.nan], _QUANTILES)
    least, q1, median, q3, most = listed(quantiles)
    mean, low, high, sd = listed(np.array(means(values)))
    return Spread(mean=mean, low=low, high=high, sd=sd, min=least, q1=q1, median=median, q3=q3, max=most)


def differences(values: Floats, baseline: Floats) -> list[Difference]:
    """Subtract `baseline` from `values` run by run, and describe each column. Both have a row for each run."""
    with np.errstate(all="ignore"):
        gaps = values - baseline
        gaps[np.abs(gaps) < ROUNDING * np.abs(baseline)] = 0
    columns = (*map(listed, means(gaps)[:3]), (gaps > 0).sum(axis=0).tolist(), (gaps < 0).sum(axis=0).tolist())
    return [
        Difference(mean=mean, low=low, high=high, higher=higher, lower=lower)
        for mean, low, high, higher, lower in zip(*columns, strict=True)
    ]
