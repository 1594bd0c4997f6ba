"""When the pool was closed: nights, weekends and outages. Counted as time without arrivals, they would lower a rate."""

import math
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats

# Of n Poisson gaps, the longest passes ln n + x mean gaps with a probability of about exp(−x).
_MEAN_GAPS_TO_SPARE = 10
# A bursty stream has long gaps too, but of every length. Closures are few, and stand apart from all other gaps.
_APART, _LARGEST_SHARE = 3, 0.25


class Closures(NamedTuple):
    """Stretches of time in order, none of which overlap."""

    starts: Floats
    ends: Floats

    def taken_from(self, times: Floats) -> Floats:
        """Return the times on a clock that stops during the closures."""
        if not len(self.starts):
            return times
        lengths = self.ends - self.starts
        closed = np.column_stack([np.cumsum(lengths) - lengths, np.cumsum(lengths)])
        return np.array(times - np.interp(times, np.column_stack(self).ravel(), closed.ravel()))


_NEVER = Closures(np.empty(0), np.empty(0))


class OpenHours(NamedTuple):
    day: float | None
    origin: float
    """A time of day at which the pool is open. `daily` counts from it, so that no closure wraps round."""
    daily: Closures
    """The closures of every day."""
    others: Closures
    """The remaining ones, on the clock that leaves out the daily ones."""

    def elapsed(self, times: Floats) -> Floats:
        """Return the times on a clock that runs only while the pool is open."""
        if self.day and len(self.daily.starts):
            days, within = np.divmod(times - self.origin, self.day)
            times = days * self.daily.taken_from(np.array(self.day)) + self.daily.taken_from(within)
        return self.others.taken_from(times)


def find_open_hours(times: Floats, day: float | None) -> OpenHours:
    """Find the closures in sorted times of arrival. `day` is the length of a day, if that is known."""
    hours = OpenHours(day, 0.0, _NEVER, _NEVER)
    if day and times[-1] - times[0] > day:
        # With all days laid over each other, even a sparse log shows its nights.
        folded = np.sort(times % day)
        daily = _long_gaps(np.append(folded - folded[0], day), day / 24)
        hours = hours._replace(origin=float(folded[0]), daily=daily)
    return hours._replace(others=_long_gaps(hours.elapsed(times), day / 24 if day else 0))


def _long_gaps(times: Floats, shortest: float) -> Closures:
    """The gaps that no open pool would have. Each is left one mean gap of open time, as any other gap has."""
    gaps = np.diff(times)
    ordered = np.sort(gaps[gaps > shortest * 1e-9])  # Times that differ only by rounding are ties.
    if len(ordered) < 2:
        return _NEVER
    shorter, longer = ordered[:-1], ordered[1:]
    count = np.arange(1, len(ordered))
    is_closure = (
        (longer >= np.maximum(_APART * shorter, shortest * 0.99))
        & (longer > np.cumsum(shorter) / count * _too_many_mean_gaps(len(ordered), count))
        & (count >= (1 - _LARGEST_SHARE) * len(ordered))
    )
    if not is_closure.any():
        return _NEVER
    closed = gaps >= longer[is_closure.argmax()]
    margin = gaps[~closed].mean() / 2
    return Closures(times[:-1][closed] + margin, times[1:][closed] - margin)


def _too_many_mean_gaps(gaps: int, averaged: np.ndarray) -> Floats:
    """The mean of a few gaps is itself uncertain, which raises the limit for short logs."""
    return np.array(averaged * np.expm1((math.log(gaps) + _MEAN_GAPS_TO_SPARE) / averaged))
