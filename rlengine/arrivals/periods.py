"""Cut a log into days, or into equal stretches, and hold the last of them out of the fit."""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats, Ints
from rlengine.arrivals.log import ArrivalLog
from rlengine.inputs import InputError

_FEWEST_DAYS, _MOST_DAYS, _STRETCHES = 5, 4000, 30
_FEWEST_HELD_OUT = 2


class CannotReplay(InputError):
    """The log can be fitted, but not replayed."""


class HeldOut(NamedTuple):
    """The last periods of a log. Each has at least one arrival."""

    word: str
    """What a period is: "day" or "stretch"."""
    fitted_periods: int
    """How many periods come before them."""
    starts: Ints
    """The first arrival of each."""
    labels: list[str]
    open_times: Floats
    """How long the pool was open in each. The gap before an arrival counts for that arrival's period."""


def hold_out(log: ArrivalLog, share: float) -> HeldOut:
    """Hold out about this share of the days. A log with few days, or with no unit of time, is cut into stretches."""
    day = log.day
    days = np.floor(log.time / day + 1e-9) if day else np.zeros(1)
    by_days = _FEWEST_DAYS <= 1 + np.count_nonzero(np.diff(days)) <= _MOST_DAYS
    period = days if by_days else np.minimum(log.open_time / log.open_time[-1] * _STRETCHES // 1, _STRETCHES - 1)
    starts = np.flatnonzero(np.diff(period, prepend=-np.inf))
    fitted = len(starts) - min(max(round(share * len(starts)), _FEWEST_HELD_OUT), len(starts) - 1)
    starts = starts[fitted:]
    if len(starts) < _FEWEST_HELD_OUT or log.open_time[starts[0] - 1] == log.open_time[-1]:
        raise CannotReplay("file", "it has too few arrivals to hold some out")
    if not by_days:
        labels = [f"from {log.time_in_words(time)}" for time in log.time[starts]]
    elif log.first_day:
        labels = [log.time_in_words(time).split()[0] for time in log.time[starts]]
    else:
        labels = [f"day {each + 1:.0f}" for each in days[starts]]
    open_times = np.diff(log.open_time[np.append(starts, len(log)) - 1])
    return HeldOut("day" if by_days else "stretch", fitted, starts, labels, open_times)
