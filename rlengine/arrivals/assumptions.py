"""Test a log against what a pool assumes: Poisson arrivals at a steady rate, and exponential service times.

A departure is reported only if it is both beyond chance and large enough to matter. So a true Poisson log of any size
rarely gets a notice, and neither does a huge log that is off by a trifle.
"""

import calendar
import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtr

from rlengine.arrays import Floats, Ints
from rlengine.arrivals.log import ArrivalLog
from rlengine.inputs import listing
from rlengine.pauses import pause

_LEVEL = 0.002
"""The probability of a false alarm from each of the tests, which is shared among the classes."""
_FEWEST = 20
_SEED = (*b"unrounding",)
"""Not a small number, with which a made-up log may have been drawn."""
_LEAST_LOCAL_VARIATION, _LEAST_RATE_VARIATION, _LEAST_GINI, _LEAST_SPREAD = 0.1, 0.1, 0.03, 0.2
_PLAUSIBLE_LOADS = (0.02, 10)
_SEE_THE_REPLAY = "The model's gains and intervals may be off, so go by the replay."


def notices(log: ArrivalLog, servers: int, load: float) -> Iterator[tuple[str, str]]:
    """The code and the text of each notice. `load` is how many servers admitting all would keep busy."""
    if not _PLAUSIBLE_LOADS[0] <= load / servers <= _PLAUSIBLE_LOADS[1]:
        yield "odd-load", f"These jobs would keep {load:.3g} servers busy, and there are {servers:,}. Check the units."
    yield from _about_closures(log)

    times = _unrounded(log)
    streams = {"all classes": _Stream(log, times)}
    if len(log.classes) > 1:
        streams |= {name: _Stream(log, times[log.job_class == number]) for number, name in enumerate(log.classes)}

    def found(test: Callable[[_Stream, float], str | None]) -> str | None:
        """What a test says of all classes together or, failing that, of the first class that it objects to."""
        for name, stream in streams.items():
            pause()
            if stream.is_testable and (text := test(stream, _LEVEL / len(streams))):
                return text.replace("{arrivals}", "arrivals" if stream.times is times else f"arrivals of {name}")
        return None

    if text := found(_Stream.by_the_hour) or found(_Stream.over_time):
        yield "load-varies", f"{text} The pool has the mean rate, so it understates the peaks. {_SEE_THE_REPLAY}"
    if text := found(_Stream.spacing):
        yield "not-poisson", f"{text} {_SEE_THE_REPLAY}"
    yield from _about_services(log)


def _about_closures(log: ArrivalLog) -> Iterator[tuple[str, str]]:
    hours, when = log.open_hours, []
    day, origin, daily = hours.daily
    if len(daily.starts):
        minutes = np.round((np.column_stack(daily) + origin) / day * 1440).astype(int) % 1440
        spans = (" to ".join(f"{each // 60:02}:{each % 60:02}" for each in span) for span in _joined(minutes))
        when.append(f"from {listing(spans)} on any day")
    if len(hours.weekly.closures.starts):
        days = _days_without_arrivals(log)
        when.append(f"on {' or '.join(days)}" if days else "in the same part of each week")
    if count := len(hours.others.starts):
        when.append(f"in {count:,} {'other ' * bool(when)}long gap{'s' * (count > 1)}")
    if when:
        share = log.open_time[-1] / (log.time[-1] - log.time[0])
        yield (
            "closed-hours",
            f"Next to nothing arrives {', or '.join(when)}. The pool was taken to be closed then, so rates and "
            f"gains count open time only. Over all of the time, the arrival rates would be {share:.0%} of these.",
        )


def _joined(minutes: Ints) -> list[tuple[int, int]]:
    """Join the closures of a day, given as rows of start and end, that only a stray arrival divides."""
    starts, ends = minutes.T
    first, last = starts[~np.isin(starts, ends)], ends[~np.isin(ends, starts)]
    if not (len(first) and len(last)):
        first, last = starts, ends
    return [(start, last[((last - start) % 1440).argmin()]) for start in first]


def _days_without_arrivals(log: ArrivalLog) -> list[str]:
    """Name the days of the week, such as "Sundays". A log without dates has none."""
    if log.first_day is None or log.day is None:
        return []
    counts = np.bincount(((log.time // log.day + log.first_day.weekday()) % 7).astype(int), minlength=7)
    return [f"{name}s" for name, count in zip(calendar.day_name, counts, strict=True) if not count]


def _unrounded(log: ArrivalLog) -> Floats:
    """Spread times that were rounded over their tick, which makes a rounded Poisson stream a Poisson stream again."""
    gaps = np.diff(log.time)
    if gaps.all():
        return log.open_time
    # The latest gaps, since times that are printed with a fixed number of digits grow coarser.
    tick = gaps[gaps > 0][-2000:].min()
    return np.array(log.open_time + tick * np.random.default_rng(_SEED).random(len(log)))


def _is_beyond_chance(z: float, level: float) -> bool:
    return bool(2 * ndtr(-abs(z)) < level)


class _Stream:
    """The arrivals of one class or of all, on the clock that stops at closures. A test returns None if they pass."""

    def __init__(self, log: ArrivalLog, times: Floats) -> None:
        self.log, self.times = log, times
        self.gaps = np.diff(np.sort(times))
        self.is_testable = np.count_nonzero(self.gaps) >= _FEWEST

    def spacing(self, level: float) -> str | None:
        """Compare neighbouring gaps, so that a slowly changing rate does not count (Shinomoto's local variation).

        For a Poisson stream the first gap's share of a pair is uniform, so each term has mean 1 and variance 0.8.
        """
        first, second = self.gaps[:-1:2], self.gaps[1::2]
        terms = 3 * np.divide(first - second, first + second, out=np.ones(len(first)), where=first + second > 0) ** 2
        excess = float(terms.mean()) - 1
        if abs(excess) < _LEAST_LOCAL_VARIATION or not _is_beyond_chance(excess * math.sqrt(len(terms) / 0.8), level):
            return None
        how = "come in bursts" if excess > 0 else "are more evenly spaced than chance would make them"
        return f"The {{arrivals}} do not look Poisson: they {how}."

    def by_the_hour(self, level: float) -> str | None:
        log = self.log
        if log.day is None or not 2 <= (span := (log.time[-1] - log.time[0]) / log.day * 24) <= 1e6:
            return None
        hours = np.floor(log.time[0] / log.day * 24) + np.arange(math.ceil(span) + 2)
        borders = log.open_hours.elapsed(hours * log.day / 24) - log.open_hours.elapsed(log.time[:1])
        borders = np.maximum.accumulate(np.clip(borders, 0, self._end))
        of_day = (hours[:-1] % 24).astype(int)
        counts = np.bincount(of_day, np.histogram(self.times, borders)[0], 24)
        lengths = np.bincount(of_day, np.diff(borders), 24)
        if not self._rate_varies(counts, lengths, level):
            return None
        whole = np.flatnonzero(lengths >= lengths.max() / 2)
        rates = counts[whole] / lengths[whole]
        low, high = (f"{rates[at]:.3g} at {whole[at]:02}:00" for at in (rates.argmin(), rates.argmax()))
        return f"The load varies by the hour: {{arrivals}} per {log.unit} go from {low} to {high}."

    def over_time(self, level: float) -> str | None:
        """Count in windows of several lengths, since the load may change by the day, by the season or only once."""
        sizes = [count for power in range(1, 11) if (count := 4**power) <= max(len(self.times) / 40, 4)]
        for count in sizes:
            counts = np.histogram(self.times, count, (0, self._end))[0]
            if self._rate_varies(counts, np.ones(count), level / len(sizes)):
                low, high = np.quantile(counts, [0.05, 0.95], method="nearest") * count / self._end
                per = self.log.unit or "unit of time"
                return f"The load varies over time: {{arrivals}} per {per} go from about {low:.3g} to {high:.3g}."
        return None

    @cached_property
    def _end(self) -> float:
        return max(float(self.log.open_time[-1]), float(self.times.max()))

    @cached_property
    def _noise(self) -> float:
        """The variance of a count over its mean, at a steady rate. It is 1 for Poisson, and more with bursts."""
        return max(float(self.gaps.var() / self.gaps.mean() ** 2), 1.0)

    def _rate_varies(self, counts: Floats | Ints, lengths: Floats | Ints, level: float) -> bool:
        """Pearson's test of equal rates. Its excess over chance estimates the rate's coefficient of variation."""
        expected = counts.sum() * lengths / lengths.sum()
        counts, expected = counts[expected >= 3], expected[expected >= 3]
        if (freedom := len(counts) - 1) < 1:
            return False
        statistic = float(((counts - expected) ** 2 / expected).sum())
        matters = (statistic - freedom * self._noise) / expected.sum() > _LEAST_RATE_VARIATION**2
        return bool(matters and chdtrc(freedom, statistic / self._noise) < level)


def _about_services(log: ArrivalLog) -> Iterator[tuple[str, str]]:
    spreads = []
    for number, name in enumerate(log.classes):
        pause()
        times = np.sort(log.service_time[(log.job_class == number) & ~np.isnan(log.service_time)])
        if len(times) >= _FEWEST and not _looks_exponential(times / times.mean(), _LEVEL / len(log.classes)):
            spreads.append(f"{times.std() / times.mean():.2f} for {name}")
    if spreads:
        text = f"Service times do not look exponential. Their standard deviation over their mean is {listing(spreads)}"
        yield "not-exponential", f"{text}, where the model has 1. {_SEE_THE_REPLAY}"


def _looks_exponential(ordered: Floats, level: float) -> bool:
    """Test sorted times with a mean of 1 by their Gini index (Gail and Gastwirth, 1978), which rounding hardly moves.

    It is ½ for exponential times, with a variance of 1 / 12(n − 1). A long tail can leave it there, so the standard
    deviation is tested too. Its logarithm has a variance of about 1 / n, but is skewed, hence the margin.
    """
    count = len(ordered)
    gini = float((2 * np.arange(count) + 1 - count) @ ordered) / (count * (count - 1)) - 0.5
    if abs(gini) > _LEAST_GINI and _is_beyond_chance(gini * math.sqrt(12 * (count - 1)), level):
        return False
    spread = math.log(max(float(ordered.std()), 1))
    return not (spread > math.log1p(_LEAST_SPREAD) and _is_beyond_chance(spread * math.sqrt(count) / 1.5, level))
