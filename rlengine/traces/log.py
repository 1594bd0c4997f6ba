"""A log of transitions, with the results that its author's code printed for them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from rlengine.arrays import NONE, Bools, Floats, Ints
from rlengine.files import cells
from rlengine.files.columns import ColumnChoice, ColumnMatch, ColumnSet, checked_choice, misspelt, plain_heading
from rlengine.files.formats import DEFAULT_MAX_BYTES, open_table
from rlengine.files.reader import read_rows, rewards
from rlengine.inputs import InputError, listing
from rlengine.traces.diagnosis.finding import ResultName
from rlengine.traces.printed import input_error, print_error

REQUIRED = ("state", "action", "reward", "next_state")
RESULTS: tuple[ResultName, ...] = ("delta", "q_after", "rho_after")
INPUTS = ("reward", "duration")
LOG_COLUMNS = ColumnSet(
    names=(
        *REQUIRED,
        *("cost", "duration", "terminated", "truncated", "restart_state", "next_action", "choice"),
        *RESULTS,
    ),
    required=REQUIRED,
)
DEFAULT_MAX_ROWS = 2_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """A log's columns. States and actions are numbered in order of appearance; NONE stands for an empty cell."""

    states: tuple[str, ...]
    actions: tuple[str, ...]
    state: Ints
    action: Ints
    next_state: Ints
    restart_state: Ints
    next_action: Ints
    reward: Floats
    duration: Floats
    terminated: Bools
    truncated: Bools
    by_hand: Bools
    """The action was put in place of the one that the learner had drawn."""
    found: Floats
    """The printed results, as `RESULTS` × rows."""
    print_error: Floats
    """How far printing may have moved each of `found`; infinite where nothing was printed."""
    numerals: pl.DataFrame
    """The columns of `INPUTS` that the file has, as printed."""
    match: ColumnMatch
    """Which of the file's columns were read, and as what."""
    is_swept: bool = False
    """Whether its rows say that they are value iteration's updates, and no transitions."""

    def __len__(self) -> int:
        return len(self.state)

    @cached_property
    def columns(self) -> frozenset[str]:
        """The columns that the file has."""
        return frozenset(name for name in LOG_COLUMNS.names if self.match.has(name))

    @cached_property
    def misspelt_results(self) -> dict[str, str]:
        """For result columns that are neither found nor said to be absent, an unread heading that nearly names one."""
        missing = [name for name in RESULTS if name not in self.columns | self.match.absent]
        return {name: label for label in self.match.unread if (name := misspelt(label, missing))}

    @property
    def done_is_unclear(self) -> bool:
        """Whether the ends come from a `done` with no `truncated` beside it."""
        return _is_done(self.match) and "truncated" not in self.columns

    @property
    def goes_on(self) -> Bools:
        """The rows that lead to a state that the run acts in, or reaches at other times without an end."""
        return np.isin(self.next_state, np.append(self.state, self.next_state[~self.terminated]))

    def with_time_limits(self, rows: Bools) -> "Log":
        """The same log, with these of its ends read as time limits."""
        return replace(self, terminated=self.terminated & ~rows, truncated=rows)

    @cached_property
    def possible_time_limits(self) -> Ints:
        """The rows, from 0, where a `done` with no `truncated` beside it may stand for a time limit.

        These end in a state that the run goes on from at other times, or in one where only the longest episodes end.
        """
        if not self.done_is_unclear or not self.terminated.any():
            return np.empty(0, dtype=np.int64)
        ends = np.flatnonzero(self.terminated)
        lengths, reached = np.diff(ends, prepend=-1), self.next_state[ends]
        return ends[self.goes_on[ends] | ~np.isin(reached, reached[lengths < lengths.max()])]

    @cached_property
    def results(self) -> tuple[str, ...]:
        """The result columns that have any value."""
        return tuple(name for name, error in zip(RESULTS, self.print_error, strict=True) if np.isfinite(error).any())

    @cached_property
    def rows_with_results(self) -> int:
        return int(np.isfinite(self.print_error).any(axis=0).sum())

    @cached_property
    def input_error(self) -> Floats:
        """`INPUTS` × rows: how far they may be from what the code used, if they were rounded for printing."""
        errors = np.zeros((len(INPUTS), len(self)))
        for place, name in enumerate(INPUTS):
            if name in self.numerals:
                errors[place] = input_error(self.numerals[name], getattr(self, name))
        return errors

    @cached_property
    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """The state and the action of each pair that was tried, and which of these each row tries."""
        keys, which = np.unique(self.state * len(self.actions) + self.action, return_inverse=True)
        return keys // len(self.actions), keys % len(self.actions), which


LogLike: TypeAlias = Log | bytes | Iterable[Mapping[str, Any]]


def read_log(
    log: LogLike,
    max_rows: int = DEFAULT_MAX_ROWS,
    *,
    columns: ColumnChoice | None = None,
    max_bytes: int = DEFAULT_MAX_BYTES,
) -> Log:
    """Read a log of transitions.

    Args:
        log: A file's bytes, a data frame, or one mapping for each row. A `Log` is returned as it is.
        max_rows: The most rows that it may have.
        columns: Which column is which, as in `{"reward": "Profit", "duration": None}`. None says that there is none.
        max_bytes: What a compressed file may unpack to.
    """
    if isinstance(log, Log):
        if columns:
            raise InputError("columns", "this log has been read already; give the columns to read_log")
        return log
    if isinstance(log, str):
        raise InputError("file", "give the file's bytes, or one mapping a row")
    choice = checked_choice(columns, LOG_COLUMNS)
    read = read_rows(open_table(log, LOG_COLUMNS, choice, max_rows, max_bytes), LOG_COLUMNS, choice, max_rows)
    rows, count, numerals = read.cells, len(read.cells), read.numerals((*INPUTS, "cost", *RESULTS))

    def flags(name: str) -> Bools:
        return cells.flags(rows[name]) if name in rows else np.zeros(count, dtype=bool)

    terminated, truncated = flags("terminated"), flags("truncated")
    if _is_done(read.match):
        terminated = terminated & ~truncated
    if "restart_state" in rows:
        rows = rows.with_columns(pl.when(pl.Series(terminated | truncated)).then("restart_state"))
    states, (state, next_state, restart_state) = _numbered(rows, "state", "next_state", "restart_state")
    actions, (action, next_action) = _numbered(rows, "action", "next_action")
    duration = cells.numbers(numerals["duration"], 1.0) if "duration" in rows else np.ones(count)
    if "duration" in rows:
        cells.refuse(rows["duration"], pl.Series(duration <= 0), "is not positive")
    found, error = np.zeros((len(RESULTS), count)), np.full((len(RESULTS), count), np.inf)
    for place, name in enumerate(RESULTS):
        if name in rows:
            found[place], error[place] = _results(numerals[name])
    return Log(
        states=states,
        actions=actions,
        state=state,
        action=action,
        next_state=next_state,
        restart_state=restart_state,
        next_action=next_action,
        reward=rewards(numerals),
        duration=duration,
        terminated=terminated,
        truncated=truncated & ~terminated,
        by_hand=rows["choice"].eq_missing("manual").to_numpy() if "choice" in rows else np.zeros(count, dtype=bool),
        found=found,
        print_error=error,
        numerals=numerals.drop(RESULTS, strict=False).rename({"cost": "reward"}, strict=False),
        match=read.match,
        is_swept="choice" in rows and rows["choice"].eq_missing("sweep").all(),
    )


def about_time_limits(rows: Ints, *, read_as_ends: bool = True) -> str:
    """What to tell the user of a log's `possible_time_limits`."""
    where = f"{'row' if len(rows) == 1 else 'rows'} {listing(str(row + 1) for row in rows)}"
    reading = "a true end, but a time limit may hide in it" if read_as_ends else "a time limit, to fit the results"
    return (
        f"The column done was read as {reading}, in {where}. "
        "After a time limit V(s′) still counts, so log terminated and truncated as two columns."
    )


def _is_done(match: ColumnMatch) -> bool:
    """Whether the ends come from a column `done`, which in Gym and Gymnasium is true at a time limit too."""
    return "terminated" in match.places and plain_heading(match.headings[match.places["terminated"]]) in (
        "done",
        "dones",
    )


def _numbered(rows: pl.DataFrame, *columns: str) -> tuple[tuple[str, ...], list[Ints]]:
    """The names in these columns, and each column as their numbers."""
    named = cells.shared_names(rows.select(name for name in columns if name in rows), set(columns) - set(REQUIRED))
    every = pl.concat([column.unique(maintain_order=True) for column in named])
    every = every.drop_nulls().unique(maintain_order=True)
    numbers = pl.int_range(len(every), eager=True)
    return tuple(every), [
        np.array(named[name].replace_strict(every, numbers, default=NONE, return_dtype=pl.Int64))
        if name in named
        else np.full(len(rows), NONE)
        for name in columns
    ]


def _results(numerals: pl.Series) -> tuple[Floats, Floats]:
    if (absent := numerals.is_in(cells.NO_VALUE)).any():  # `nan` is a value, and a wrong one.
        numerals = numerals.set(absent.fill_null(False), None)
    values = cells.numbers(numerals, 0.0, finite=False)
    if numerals.name == "rho_after" and np.isnan(values).all():  # How arrays say that there is no ρ.
        return np.zeros(len(values)), np.full(len(values), np.inf)
    return values, np.where(numerals.is_null().to_numpy(), np.inf, print_error(numerals, values))
