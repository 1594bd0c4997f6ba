"""When the pool was closed: nights, weekends and outages. Counted as time without arrivals, they would lower a rate."""

import math
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats, Ints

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


class Recurring(NamedTuple):
    """Closures that come back with every period. They count from an open moment, `origin`, so that none wraps round."""

    period: float
    origin: float
    closures: Closures

    @property
    def open_length(self) -> float:
        return float(self.closures.taken_from(np.array(self.period)))

    def taken_from(self, times: Floats) -> Floats:
        if not len(self.closures.starts):
            return times
        periods, within = np.divmod(times - self.origin, self.period)
        return np.array(periods * self.open_length + self.closures.taken_from(within))


class OpenHours(NamedTuple):
    """Each kind of closure is on the clock that leaves out the kinds before it."""

    daily: Recurring
    weekly: Recurring
    others: Closures

    def elapsed(self, times: Floats) -> Floats:
        """Return the times on a clock that runs only while the pool is open."""
        return self.others.taken_from(self.weekly.taken_from(self.daily.taken_from(times)))


def find_open_hours(times: Floats, day: float | None) -> OpenHours:
    """Find the closures in sorted times of arrival. `day` is the length of a day, if that is known."""
    hour = day / 24 if day else 0
    daily = _recurring(times, day or math.inf, hour)
    weekly = _recurring(times := daily.taken_from(times), 7 * daily.open_length, hour)
    return OpenHours(daily, weekly, _long_gaps(weekly.taken_from(times), hour))


def _recurring(times: Floats, period: float, shortest: float) -> Recurring:
    """With all days laid over each other, even a sparse log shows its nights, and with all weeks its weekends."""
    if times[-1] - times[0] <= period:
        return Recurring(period, 0.0, _NEVER)
    folded = np.sort(times % period)
    return Recurring(period, float(folded[0]), _long_gaps(np.append(folded - folded[0], period), shortest))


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


def _too_many_mean_gaps(gaps: int, averaged: Ints) -> Floats:
    """The mean of a few gaps is itself uncertain, which raises the limit for short logs."""
    return np.array(averaged * np.expm1((math.log(gaps) + _MEAN_GAPS_TO_SPARE) / averaged))
