"""A log of arrivals: when each job came, its class, and how long its service took."""

import unicodedata
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import polars as pl
from pydantic import Field, TypeAdapter

from rlengine.arrays import Bools, Floats, Ints
from rlengine.arrivals.end_times import numeric_lengths, spelt_lengths
from rlengine.arrivals.open_hours import OpenHours, find_open_hours
from rlengine.files import cells
from rlengine.files.columns import ColumnChoice, ColumnMatch, ColumnSet, UnclearColumns, checked_choice, find_places
from rlengine.files.formats import DEFAULT_MAX_BYTES, Tabular, open_table
from rlengine.files.reader import Rows, read_rows
from rlengine.files.sheet import Sheet
from rlengine.files.times import SECONDS, DateOrder, TimeUnit, has_dates, instants, lengths_in_seconds, unit_in_heading
from rlengine.inputs import InputError, Spec, parse
from rlengine.pauses import in_slices, pause
from rlengine.tasks.kinds.pool import MOST_CLASSES

ARRIVAL_COLUMNS = ColumnSet(
    names=("date", "time", "class", "service_time", "start_time", "end_time"),
    required=("time", "service_time"),
    offered=("date", "class"),
)
_COLUMNS_WITH_ENDS = replace(ARRIVAL_COLUMNS, required=("time", "end_time"), offered=("date", "class", "start_time"))
DEFAULT_MAX_ARRIVALS = 2_000_000
ArrivalsLike: TypeAlias = Tabular | PathLike[str]
DateSpelling: TypeAlias = Literal["day-first", "month-first", "excel", "none"]

_ONLY_CLASS = "Jobs"
_NO_SERVICE = (*cells.NO_VALUE, "", "nan", "NaN", "NaT", "<NA>", "#N/A", "–", "—")
_TURNED_AWAY = r"(?i)^(rejected|refused|declined|blocked|busy|abandoned|missed|lost|dropped)$"
_TOTAL = r"(?i)\b(totals?|sum|summe|gesamt|totale|totaal|average|mean)\b"
_MOST_TOTALS = 5
_SHARE_WORTH_A_WORD = 0.01
_SPELT_LENGTH = r"(?i)^[\d.p].*[:dhms]"
# Numbers that stand for a date in this century: Unix time in seconds, and a spreadsheet's count of days.
_UNIX_TIMES, _UNIX_DAY_0 = (9.4e8, 4.2e9), date(1970, 1, 1)
_EXCEL_DAYS, _EXCEL_DAY_0 = (36_526, 73_051), date(1899, 12, 30)
_LARGEST_TIME = 1e100


class TimeOptions(Spec):
    """How a log's times are read."""

    unit: TimeUnit | None = Field(None, description="Rates and holding costs are per this. Bare numbers count in it.")
    service_unit: TimeUnit | None = Field(None, description="The unit of the service times, if it is another.")
    dates: DateSpelling | None = Field(None, description="How dates are written, if the file leaves that open.")

    @property
    def date_order(self) -> DateOrder | None:
        return self.dates if self.dates == "day-first" or self.dates == "month-first" else None


_TIME_OPTIONS = TypeAdapter(TimeOptions)


@dataclass(frozen=True, eq=False, repr=False)
class ArrivalLog:
    """Arrivals in order of time, with ties in the file's order. Times and service times are both in `unit`."""

    time: Floats
    """If the unit is known, a day begins at 0."""
    job_class: Ints
    service_time: Floats
    """NaN where the log has none."""
    classes: tuple[str, ...]
    unit: str | None
    """None if the log has bare numbers and no unit was named."""
    first_day: date | None
    """The date at time 0, if the log has dates."""
    reading: str
    """How the times and service times were understood, in sentences."""
    match: ColumnMatch

    def __len__(self) -> int:
        return len(self.time)

    @property
    def day(self) -> float | None:
        """The length of a day, if the unit is known."""
        return SECONDS["day"] / SECONDS[self.unit] if self.unit else None

    @cached_property
    def open_hours(self) -> OpenHours:
        return find_open_hours(self.time, self.day)

    @cached_property
    def open_time(self) -> Floats:
        """Each arrival's time on a clock that stops while the pool is closed, and starts at the first arrival."""
        elapsed = self.open_hours.elapsed(self.time)
        return np.array(elapsed - elapsed[0])

    @property
    def exposure(self) -> float:
        """The open time that the log stands for. n arrivals have only n − 1 gaps, so one mean gap is added."""
        return float(self.open_time[-1]) * len(self) / max(len(self) - 1, 1)

    def first(self, count: int) -> "ArrivalLog":
        """The log's first arrivals, with nothing that was worked out from the later ones."""
        return replace(
            self, time=self.time[:count], job_class=self.job_class[:count], service_time=self.service_time[:count]
        )

    def time_in_words(self, time: float) -> str:
        if self.first_day is None or self.day is None:
            return f"{time:.10g}"
        day, minute = divmod(int(time / self.day * 1440 + 1e-6), 1440)
        return f"{self.first_day + timedelta(day)} {minute // 60:02}:{minute % 60:02}"


class _Column(NamedTuple):
    """Times or service times in their own unit, which is None for bare numbers, and how they were written."""

    values: Floats
    unit: str | None
    written_as: str = "numbers"
    first_day: date | None = None


def read_arrivals(
    data: ArrivalsLike,
    *,
    unit: str | None = None,
    service_unit: str | None = None,
    dates: str | None = None,
    columns: ColumnChoice | None = None,
    max_rows: int = DEFAULT_MAX_ARRIVALS,
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> ArrivalLog:
    """Read a log with `time`, `class`, and `service_time` or `end_time`. `fit_pool` describes the parameters."""
    options = parse(_TIME_OPTIONS, {"unit": unit, "service_unit": service_unit, "dates": dates})
    if isinstance(data, PathLike) or (isinstance(data, str) and data and not set(data) & set("\r\n")):
        data = Path(data).read_bytes()
    choice = checked_choice(columns, ARRIVAL_COLUMNS)
    sheet = open_table(data, ARRIVAL_COLUMNS, choice, max_rows, max_bytes)
    rows = read_rows(sheet, *_columns_to_read(sheet, choice), max_rows)
    totals = _rows_of_totals(rows.cells)
    rows = replace(rows, cells=rows.cells.head(len(rows.cells) - totals))
    classes, job_class = _classes(rows)
    times, services = _time_columns(rows, options)
    pause()

    unit = _common_unit(times, services, options)
    time, service_time = (
        column.values * SECONDS[column.unit] / SECONDS[unit] if column.unit and unit else column.values
        for column in (times, services)
    )
    service_column = "end_time" if "end_time" in rows.cells else "service_time"
    cells.refuse(rows.cells[service_column], pl.Series(service_time < 0), "is negative")
    for name, values in (("time", time), (service_column, service_time)):
        cells.refuse(rows.cells[name], pl.Series(np.abs(values) > _LARGEST_TIME), "is too large")
    time_words, service_words = (
        column.written_as + (f" of {own}s" if column.written_as == "numbers" and (own := column.unit or unit) else "")
        for column in (times, services)
    )
    reading = f"Times were read as {time_words}, and service times as {service_words}" + (
        f". Rates and holding costs are per {unit}." if unit else " in the same unit."
    )
    if totals:
        reading += f" The last {'row was' if totals == 1 else f'{totals} rows were'} left out, as totals with no time."
    if (is_zero := service_time == 0).any():
        is_unserved = _unserved_zeros(service_time, job_class)
        service_time = np.where(is_unserved, np.nan, service_time)
        reading += _about_zeros(is_unserved, is_zero & ~is_unserved)
    order = np.argsort(time, kind="stable")
    return ArrivalLog(
        time[order], job_class[order], service_time[order], classes, unit, times.first_day, reading, rows.match
    )


def _columns_to_read(sheet: Sheet, choice: ColumnChoice) -> tuple[ColumnSet, ColumnChoice]:
    """Service times count before end times. With no column `time`, dates or the starts of service may stand for it."""
    found = find_places(sheet.headings, ARRIVAL_COLUMNS, choice)
    guessed = ColumnMatch(ARRIVAL_COLUMNS, sheet.headings, found, frozenset(), sheet.examples).guesses()
    if "time" not in found:
        if "date" in found and ":" in "".join(sheet.examples[found["date"]]):
            choice = {**choice, "date": None, "time": found["date"] + 1}
        elif "start_time" in found and "end_time" in found and len(found) == len(sheet.headings):
            choice = {**choice, "start_time": None, "time": found["start_time"] + 1}
        elif "time" not in guessed:
            choice = {**choice, "start_time": None}  # It can then be offered as the time.
    # What the user chose counts first, then what the headings say, and then what they only suggest.
    for known in ([name for name in choice if choice[name] is not None], found, guessed):
        if "service_time" in known:
            break
        if "end_time" in known:
            return _COLUMNS_WITH_ENDS, {**choice, "service_time": None}
    return ARRIVAL_COLUMNS, {**choice, "start_time": None, "end_time": None}


def _rows_of_totals(table: pl.DataFrame) -> int:
    """Count the rows at the end that sum up an export. They have no time, and either no class or a word like Total."""
    last = table.tail(min(_MOST_TOTALS, len(table) - 1)).fill_null("")
    has_no_class = pl.col("class").str.strip_chars() == "" if "class" in last else pl.lit(value=True)
    is_total = ~pl.col("time").str.contains(r"\d") & (has_no_class | pl.any_horizontal(pl.all().str.contains(_TOTAL)))
    return int(last.select(is_total.reverse().cum_min().sum()).item())


def _unserved_zeros(service_time: Floats, job_class: Ints) -> Bools:
    """Mark the service times of 0 that stand for no service, as many exports have them for a job that was turned away.

    A short service may be rounded to 0 too. Rounding down to the log's finest step explains the most zeros, and about
    twice as many as rounding to the nearest. If a class has more, leaving all of them out is the smaller error.
    """
    is_zero: Bools = service_time == 0
    is_positive = service_time > 0
    steps = np.diff(np.unique(service_time[is_zero | is_positive]))
    for number in np.unique(job_class[is_zero]):
        pause()
        own = job_class == number
        served, zeros = service_time[own & is_positive], (own & is_zero).sum()
        step = steps[steps > 1e-6 * served.min()].min() if len(served) else 0
        if not step or zeros <= (len(served) + zeros) * step / served.mean():
            is_zero &= ~own
    return is_zero


def _about_zeros(is_unserved: Bools, is_rounded: Bools) -> str:
    unserved, rounded = is_unserved.sum(), is_rounded.sum()
    words = f" In {unserved:,} of the rows, a service time of 0 was read as no service." if unserved else ""
    if is_rounded.mean() > _SHARE_WORTH_A_WORD:
        words += (
            f" In {rounded:,} of the rows, a service time of 0 was read as a short service that was rounded. If those "
            "jobs were turned away, leave their cells empty."
        )
    return words


def _classes(rows: Rows) -> tuple[tuple[str, ...], Ints]:
    """The classes in the order of their names, each in its commonest spelling, and each row's class."""
    match = rows.match
    if not match.has("class"):
        if match.unread and "class" not in match.absent:
            guess = match.guesses().get("class")
            reason = "the header lacks class; if all jobs are of one class, say that there is no such column"
            raise UnclearColumns.of(match, reason, {"class": None if guess is None else match.label(guess)})
        return (_ONLY_CLASS,), np.zeros(len(rows.cells), np.int64)
    written = cells.names(rows.cells["class"]).alias("name")
    spellings = written.value_counts().sort("count", "name", descending=[True, False])
    keys = [class_key(name) for some in in_slices(spellings["name"]) for name in some]
    numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
    if len(numbers) > MOST_CLASSES:
        raise InputError("file", f"it has {len(numbers):,} classes, and a pool has at most {MOST_CLASSES}")
    usual = tuple(spellings["name"][keys.index(key)] for key in numbers)
    return usual, np.array(written.replace_strict(spellings["name"], [numbers[key] for key in keys]), np.int64)


def class_key(name: str) -> str:
    """Names that differ only in case, in spaces or by a full stop at the end are one class."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


def _time_columns(rows: Rows, options: TimeOptions) -> tuple[_Column, _Column]:
    time = rows.cells["time"].str.strip_chars().fill_null("")
    cells.refuse(time, time == "", "")
    if "date" in rows.cells and not has_dates(time) and ":" in time[0]:
        day = rows.cells["date"].str.strip_chars().str.replace(r"[ T]00:00:00\S*$", "").fill_null("")
        time = (day + " " + time).alias("time")
    service = {
        name: rows.cells[name].str.strip_chars().str.replace(_TURNED_AWAY, "").replace(dict.fromkeys(_NO_SERVICE))
        for name in ("service_time", "start_time", "end_time")
        if name in rows.cells
    }
    has_ends, is_spelt = "end_time" in service, has_dates(time) or ":" in time[0]
    is_service_spelt = is_spelt if has_ends else service["service_time"].str.contains(_SPELT_LENGTH).any()
    # The columns are read together, so that one can show which decimal mark another has.
    numeric = ({} if is_spelt else {"time": time}) | ({} if is_service_spelt else service)
    numerals = rows.sheet.numerals(pl.DataFrame(numeric))
    if not has_ends:
        unit = options.service_unit or _unit_of(rows, "service_time")
        services = _service_times(service["service_time"], numerals, unit)
        return _arrival_times(rows, time, numerals, options, service_has_unit=bool(services.unit)), services

    times = _arrival_times(rows, time, numerals, options, service_has_unit=False)
    begin, span = (
        ("start_time", "start to end") if "start_time" in service else ("time", "arrival to end, with no wait")
    )
    if is_spelt:
        lengths = spelt_lengths(service.get(begin, time), service["end_time"], options.date_order)
    elif any(_unit_of(rows, name) not in (None, times.unit or options.unit) for name in service):
        raise InputError("file", "its headings name different units; give all of its times in one")
    else:
        lengths = numeric_lengths(numerals[begin], numerals["end_time"])
    return times, _Column(lengths, times.unit, f"the time from {span}")


def _unit_of(rows: Rows, name: str) -> str | None:
    return unit_in_heading(rows.match.headings[rows.match.places[name]])


def _service_times(service: pl.Series, numerals: pl.DataFrame, unit: str | None) -> _Column:
    if "service_time" not in numerals:
        return _Column(lengths_in_seconds(service, unit, "service_unit"), "second", "lengths of time")
    return _Column(np.where(service.is_null(), np.nan, cells.numbers(numerals["service_time"], 0.0)), unit)


def _arrival_times(
    rows: Rows, time: pl.Series, numerals: pl.DataFrame, options: TimeOptions, service_has_unit: bool
) -> _Column:
    unit = _unit_of(rows, "time")
    if has_dates(time):
        first_day, seconds = instants(time, options.date_order)
        return _Column(seconds, "second", "dates", first_day)
    if ":" in time[0] and time.str.contains(r"(?i)[ap]\.?m").any():
        return _Column(instants("2000-01-01 " + time, None)[1], "second", "times of one day")
    if ":" in time[0]:
        return _Column(lengths_in_seconds(time, unit or "hour", "unit"), "second", "times since 00:00")
    if "date" in rows.cells and rows.cells["date"].n_unique() > 1:
        _check_not_times_of_day(rows, cells.numbers(numerals["time"]))
    return _numeric_times(cells.numbers(numerals["time"]), unit, options, service_has_unit)


def _check_not_times_of_day(rows: Rows, numbers: Floats) -> None:
    """Numbers such as 9.5 or 930 beside a date begin anew each day, and would pile all days onto one."""
    days = pl.DataFrame({"date": rows.cells["date"], "time": numbers}).group_by("date")
    spans = days.agg(first=pl.min("time"), last=pl.max("time")).sort("first")
    if (spans["first"] < spans["last"].shift()).any():
        raise InputError("file", "its times begin anew on each date; write them as times of day, such as 09:30")


def _numeric_times(numbers: Floats, own_unit: str | None, options: TimeOptions, service_has_unit: bool) -> _Column:
    """Numbers count in the heading's unit or else in `unit`, unless they stand for dates."""

    def within(low: float, high: float) -> bool:
        return bool(low <= numbers.min() and numbers.max() <= high)

    def since(day_0: date, unit: str, written_as: str) -> _Column:
        days = int(numbers.min() * SECONDS[unit] // SECONDS["day"])
        return _Column(numbers - days * SECONDS["day"] / SECONDS[unit], unit, written_as, day_0 + timedelta(days))

    if options.dates == "excel":
        if not within(1, _EXCEL_DAYS[1]):
            raise InputError("dates", "the times are not a spreadsheet's counts of days, which are near 45,000")
        return since(_EXCEL_DAY_0, "day", "a spreadsheet's dates")
    if options.dates != "none" and (options.unit or own_unit or service_has_unit):
        for unit in ("second", "millisecond"):
            is_in_range = within(*(limit / SECONDS[unit] for limit in _UNIX_TIMES))
            if is_in_range and own_unit in (unit, None) and SECONDS[options.unit or unit] >= SECONDS[unit]:
                return since(_UNIX_DAY_0, unit, f"Unix time in {unit}s")
        if within(*_EXCEL_DAYS) and own_unit is None and options.unit != "day":
            cause = f"times such as {numbers[0]:.10g} may be a spreadsheet's dates; give dates as excel or none"
            raise InputError("file", cause)
    return _Column(numbers, own_unit)


def _common_unit(times: _Column, services: _Column, options: TimeOptions) -> str | None:
    """The unit of the results. It is never guessed for a column of bare numbers beside one that has a unit."""
    if options.unit or not (times.unit or services.unit):
        return options.unit
    if times.unit and services.unit:
        return times.unit if times.written_as == "numbers" else "hour"
    bare = "service times" if times.unit else "times"
    raise InputError("unit", f"the {bare} are bare numbers, so name their unit, such as second, minute or hour")
