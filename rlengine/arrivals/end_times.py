"""Service times from a log that says when each service ended, and perhaps when it started."""

import numpy as np
import polars as pl

from rlengine.arrays import Floats
from rlengine.files import cells
from rlengine.files.times import SECONDS, DateOrder, has_dates, seconds_between
from rlengine.inputs import InputError

_ROUNDING = 1e-6


def spelt_lengths(begin: pl.Series, end: pl.Series, order: DateOrder | None) -> Floats:
    """Return the seconds from each date or time of day to its end, or NaN where either cell is null."""
    is_served = begin.is_not_null() & end.is_not_null()
    if not is_served.any():
        return np.full(len(end), np.nan)
    # Gaps are filled rather than dropped, so that an error names the right row.
    begin, end = (column.fill_null(column[is_served.arg_true()[0]]) for column in (begin, end))
    for column in (begin, end):
        if not (has_dates(column) or ":" in column[0]):
            raise InputError("file", f"write {begin.name} and {end.name} alike: both as times, or both as numbers")
    lengths = seconds_between(begin, end, order)
    if not (has_dates(begin) and has_dates(end)):
        is_overnight = lengths < -SECONDS["day"] / 2
        lengths = lengths + SECONDS["day"] * is_overnight
    return _checked(np.where(is_served, lengths, np.nan), begin, end)


def numeric_lengths(begin: pl.Series, end: pl.Series) -> Floats:
    """The same for two columns of numerals, in their own unit."""
    lengths = cells.numbers(end, 0.0) - cells.numbers(begin, 0.0)
    return _checked(np.where(begin.is_null() | end.is_null(), np.nan, lengths), begin, end)


def _checked(lengths: Floats, begin: pl.Series, end: pl.Series) -> Floats:
    cells.refuse(end, pl.Series(lengths < 0), f"lies before its {begin.name}")
    return lengths


def check_nobody_waited(time: Floats, stay: Floats, servers: int) -> None:
    """A job's stay is its service only if it found a free server. `time` is in order, and a stay may be NaN."""
    came = time[stay > 0]
    left = np.sort(came + stay[stay > 0] * (1 - _ROUNDING))  # One that leaves makes room for one that comes just then.
    present = int((np.arange(1, len(came) + 1) - np.searchsorted(left, came, side="right")).max(initial=0))
    if present > servers:
        raise InputError(
            "file",
            f"up to {present:,} jobs were present at once, which is more than the servers, so the time from arrival to "
            "end may include a wait; add a column start_time with the time at which each service began",
        )
