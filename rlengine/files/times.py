"""Cells as dates and as lengths of time, and the units of time."""

import re
from datetime import date, datetime
from typing import Annotated, Literal, TypeAlias

import numpy as np
import polars as pl
from dateutil import parser
from pydantic import BeforeValidator

from rlengine.arrays import Floats
from rlengine.files.cells import refuse
from rlengine.files.sheet import check_count
from rlengine.inputs import InputError
from rlengine.pauses import in_slices, pause

SECONDS = {"millisecond": 0.001, "second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_UNIT_WORDS = {
    "week": "weeks?|w",
    "day": "days?|d",
    "hour": "hours?|hrs?|h",
    "minute": "minutes?|mins?|m",
    "second": "seconds?|secs?|s",
    "millisecond": "milliseconds?|ms",
}
DateOrder: TypeAlias = Literal["day-first", "month-first"]

_LENGTH = (
    "^p?" + "".join(rf"(?:(?P<{unit}>\d+\.?\d*) ?(?:{words}))?[ ,t]*" for unit, words in _UNIT_WORDS.items()) + "$"
)
_CLOCK = (
    r"(?i)^(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?P<zone>[a-z]{1,5})? ?(?:(?P<zone_hours>[+-]\d\d?):?(?P<zone_minutes>\d\d)?)?$"
)
_CLOCK_IN_DATE = r"(?i)(?:^|[T :])\d\d?:\d\d[\d:.,]*(?: ?[ap]\.?m\b\.?)?(?: ?(?:z|[a-z]{2,3}[tc])\b)?(?: ?[+-][\d:]+)?"
_COMPACT_ISO = r"^((?:19|20)\d{6})T?(\d\d)(\d\d)(\d\d)"
_DAY_AND_MONTH = r"^[[:alpha:], ]*(?P<first>\d\d?)(?P<mark>[-./ ]) ?(?P<second>\d\d?)[-./ ] ?(?P<year>\d+)$"
_DATE = r"(?i:\d[-/]\d\d?[-/]\d|\d\. ?\d\d?\. ?(?:\d\d|\d{4})\b|jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)"
_MOST_DATES = 40_000


def unit_named(word: object) -> object:
    """Return "minute" for `Minutes` or `min`. Anything that names no unit is returned as it is."""
    return next((unit for unit, words in _UNIT_WORDS.items() if re.fullmatch(words, str(word).strip().lower())), word)


TimeUnit = Annotated[Literal["millisecond", "second", "minute", "hour", "day", "week"], BeforeValidator(unit_named)]


def unit_in_heading(heading: str) -> str | None:
    """Return the unit that a heading ends with, as `service (min)`, `time_s` and `length (mm:ss)` do."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading[:200]).lower())
    if words[-2:] in (["mm", "ss"], ["hh", "mm"], ["h", "mm"]):
        return "minute" if words[-1] == "ss" else "hour"
    unit = str(unit_named("".join(words[-1:])))
    return unit if unit in SECONDS and "of" not in words else None


def lengths_in_seconds(cells: pl.Series, unit: str | None, unit_field: str) -> Floats:
    """Read `00:03:20`, `1 day, 2:03:20`, `3m 20s`, `200 s` or `PT3M20S`. A null gives NaN.

    `3:20` counts in `unit`, which must then be "hour" or "minute". An error says to give it as `unit_field`.
    """
    written = cells.drop_nulls().unique()
    text = written.str.to_lowercase().str.replace(r"(:\d\d),", "$1.")
    if unit in ("hour", "minute"):
        text = text.str.replace(r"^(\d+):([\d.]+)$", "${1}h${2}m" if unit == "hour" else "${1}m${2}s")
    elif text.str.contains(two_parts := r"^\d+:[\d.]+$").any():
        cause = f"may be in hours or in minutes; give {unit_field} as hour or minute"
        refuse(cells, cells.str.contains(two_parts), cause)
    pause()
    text = text.str.replace(r"(\d+):(\d\d):([\d.]+)$", "${1}h${2}m${3}s").replace("0", "0s")
    parts = text.str.extract_groups(_LENGTH).struct.unnest().cast(pl.Float64)
    total = pl.sum_horizontal(pl.col(name) * SECONDS[name] for name in parts.columns)
    seconds = parts.select(pl.when(pl.any_horizontal(pl.all().is_finite())).then(total)).to_series()
    read = cells.replace_strict(written, seconds, default=None, return_dtype=pl.Float64)
    refuse(cells, read.is_null() & cells.is_not_null(), "is not a length of time such as 00:03:20 or 200 s")
    return read.fill_null(np.nan).to_numpy()


def has_dates(cells: pl.Series) -> bool:
    """Whether the first cell has a date, and not only a number or a time of day."""
    return re.search(rf"{_COMPACT_ISO}|{_DATE}", cells[0][:200]) is not None


def instants(cells: pl.Series, order: DateOrder | None) -> tuple[date, Floats]:
    """Read dates with times of day. Return the first date, and each cell as the seconds since that day began."""
    days, of_day, offset = _dates_and_clocks(cells, order)
    seconds = _on_one_clock((days - days.min()) * SECONDS["day"] + of_day, np.nan_to_num(offset))
    earlier = int(seconds.min() // SECONDS["day"])
    return date.fromordinal(max(int(days.min()) + earlier, 1)), seconds - earlier * SECONDS["day"]


def seconds_between(begin: pl.Series, end: pl.Series, order: DateOrder | None) -> Floats:
    """Subtract dates with times of day. If either column has no dates, only the times of day count."""
    dated = (cells if has_dates(cells) else ("2000-01-01 " + cells).alias(cells.name) for cells in (begin, end))
    earlier, later = (np.array(_dates_and_clocks(cells, order)) for cells in dated)
    days, of_day, offset = later - earlier
    is_dated = has_dates(begin) and has_dates(end)
    return np.array(is_dated * days * SECONDS["day"] + of_day - np.nan_to_num(offset))


def _dates_and_clocks(cells: pl.Series, order: DateOrder | None) -> tuple[Floats, Floats, Floats]:
    """Return each cell's day as a number, its time of day as it is written, and its offset from UTC or NaN."""
    text = cells.str.replace(_COMPACT_ISO, "$1 $2:$3:$4") if re.match(_COMPACT_ISO, cells[0]) else cells
    text = text.str.replace_all(r"[\s--[ ]]| {2,}", " ")
    clocks = text.str.extract(_CLOCK_IN_DATE, 0).str.strip_chars_start("Tt :")
    if clocks.is_null().all():
        raise InputError("file", f"the column {cells.name} has dates such as {cells[0][:40]!r}, but no times of day")
    pause()
    days = _day_numbers(cells, text.str.replace(_CLOCK_IN_DATE, " ").str.strip_chars(" ,"), order)
    pause()
    # A spreadsheet may show midnight as the date alone.
    return days, *_seconds_of_day(cells, clocks.fill_null("0:00"))


def _on_one_clock(written: Floats, offset: Floats) -> Floats:
    """Move times with several offsets from UTC to the middle offset.

    But if summer time begins or ends only while nothing happens, they stay as written, so that each day opens alike.
    """
    if not np.ptp(offset):
        return written
    order = np.argsort(written - offset)
    gaps = np.diff((written - offset)[order])
    at_changes = gaps[np.diff(offset[order]) != 0]
    if np.ptp(offset) <= SECONDS["hour"] and at_changes.min() > max(6 * SECONDS["hour"], 20 * np.median(gaps)):
        return written
    return np.array(written - offset + np.quantile(offset, 0.5, method="lower"))


def _seconds_of_day(cells: pl.Series, clocks: pl.Series) -> tuple[Floats, Floats]:
    """Return the times of day as they are written, and their offsets from UTC, or NaN where they give none."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    written, hour = clocks.unique(), number("hour")
    half = pl.col("half").str.to_lowercase()
    sign = pl.when(pl.col("zone_hours").str.starts_with("-")).then(-1).otherwise(1)
    is_valid = (hour <= pl.when(half.is_null()).then(24).otherwise(12)) & (number("minute") < 60)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    is_utc = pl.col("zone").str.contains("(?i)^(z|utc|gmt)$")
    parts = written.str.extract_groups(_CLOCK).struct.unnest()
    read = parts.select(
        seconds=pl.when(pl.col("hour").is_not_null() & is_valid & (number("second") < 61)).then(
            3600 * hour + 60 * number("minute") + number("second")
        ),
        offset=3600 * number("zone_hours") + 60 * sign * number("zone_minutes"),
        zone=pl.when(pl.col("zone_hours").is_not_null() | is_utc).then(pl.lit("offset")).otherwise("zone"),
    )[clocks.replace_strict(written, pl.int_range(len(written), eager=True))]
    refuse(cells, read["seconds"].is_null(), "has no valid time of day")
    cause = "does not give its zone as row 1 does; give each row an offset such as +01:00, or none"
    refuse(cells, read["zone"].ne_missing(read["zone"][0]), cause)
    return read["seconds"].to_numpy(), np.where(read["zone"].eq_missing("offset"), read["offset"], np.nan)


def _day_numbers(cells: pl.Series, dates: pl.Series, order: DateOrder | None) -> Floats:
    """A log has few distinct dates, so dateutil has the time to read each."""
    written = dates.unique(maintain_order=True)
    check_count(len(written), _MOST_DATES, "dates")
    parts = written.str.extract_groups(_DAY_AND_MONTH).struct.unnest().with_columns(date=written).drop_nulls()
    day_first = set(parts["date"]) if len(parts) and _is_day_first(cells, dates, parts, order) else set()
    numbers: list[int] = []
    for some in in_slices(written, 100):
        for text in some:
            if (number := _day_number(text, text in day_first)) is None:
                refuse(cells, dates == text, "is not a date with a day, a month and a year")
            numbers.append(number or 0)
    return dates.replace_strict(written, numbers, return_dtype=pl.Float64).to_numpy()


def _day_number(text: str, day_first: bool) -> int | None:
    """dateutil fills in what a date lacks from a default, so a whole date is one that two defaults agree on."""
    try:
        one, other = (
            parser.parse(text[:80], default=datetime(year, month, month), dayfirst=day_first, ignoretz=True).toordinal()
            for year, month in ((2000, 1), (2004, 3))
        )
    except (ValueError, ArithmeticError):
        return None
    return one if one == other else None


def _is_day_first(cells: pl.Series, dates: pl.Series, parts: pl.DataFrame, order: DateOrder | None) -> bool:
    """Settle the order once for the whole file. `parts` holds the dates that begin with two small numbers."""
    first, second = pl.col("first").cast(pl.Int64), pl.col("second").cast(pl.Int64)

    def rows_with(condition: pl.Expr) -> pl.Series:
        return dates.is_in(parts.filter(condition)["date"].implode())

    may_be_year_first = (pl.col("year").str.len_chars() == 2) & (first.n_unique() < pl.col("year").n_unique())
    refuse(cells, rows_with(may_be_year_first), "may begin with its year; write years with four digits")
    if order is None and rows_with((first > 12) | (pl.col("mark") == ".")).any():
        order = "day-first"
    elif order is None and rows_with(second > 12).any():
        order = "month-first"
    elif order is None:
        cause = "may have its day or its month first; give dates as day-first or month-first"
        refuse(cells, rows_with(first != second), cause)
    month = second if order == "day-first" else first
    refuse(cells, rows_with(month > 12), f"is no date if the file's dates are {order}")
    return order == "day-first"
