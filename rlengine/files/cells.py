"""Cells as names, numbers and truth values."""

from collections.abc import Container, Iterable

import numpy as np
import polars as pl

from rlengine.arrays import Bools, Floats
from rlengine.files.spreadsheet import unguarded
from rlengine.inputs import InputError
from rlengine.numerals import EITHER_WAY, GROUPED, IN_BRACKETS

# Spreadsheets write truth values in their own language.
_TRUE = ("true", "t", "yes", "y", "1", "1.0", "wahr", "vrai", "verdadero", "vero", "waar")
_FALSE = ("false", "f", "no", "n", "0", "0.0", "falsch", "faux", "falso", "onwaar", "")
NO_VALUE = ("None", "none", "null", "NULL", "NA", "N/A", "n/a", "-")
"""How programs print that there is no value."""
TRUTH_WORDS = tuple(word for word in _TRUE + _FALSE if word.isalpha() and len(word) > 1)
# Looser than what is read as a number: `$5` and `2 h` count, and are then refused by name.
LOOKS_LIKE_NUMBER = r"^[^\w]{0,3}\d[\d\s.,'’]*([eE][+-]?\d+|/\s*\d+)?(\s\w{1,7}|[dhkms]|min|ms|\s?[^\w\s]{1,2})?$"
# `2:00`, `1h30`, and what spreadsheets and data frames make of a day or more. A date is no length of time.
LOOKS_LIKE_TIME = r"^(\d+ days?,? |(1899|1900|1904)-\S+ )?\d+:\d\d|^\d+ ?[dhm][a-z]* ?\d+ ?[a-z]*$"
# How NumPy and PyTorch print a number, as in `np.float64(0.5)`.
_WITH_TYPE = r"^(?:np\.(?:float|int)\d+|tensor)\(([^(),]+)\)$"
_LONGEST_NAME = 200


def refuse(cells: pl.Series, wrong: pl.Series, cause: str) -> None:
    """Raise an error that names the first of `cells` that is `wrong`. Rows count from 1, after the header."""
    if wrong.any():
        row = int(wrong.arg_true()[0])
        cell = (cells[row] or "").strip()
        problem = f"{cell[:40]!r} {cause}" if cell else "the cell is empty"
        raise InputError("file", f"row {row + 1}, {cells.name}: {problem}")


def names(cells: pl.Series) -> pl.Series:
    """The cells as names of states or actions. None may be empty."""
    return shared_names(cells.to_frame()).to_series()


def shared_names(cells: pl.DataFrame, optional: Container[str] = ()) -> pl.DataFrame:
    """The names in columns that share them, such as state and next state. Only `optional` columns may have gaps."""
    written = pl.concat([column.unique() for column in cells]).drop_nulls().unique()
    name = unguarded(pl.first()).replace("", None)
    # An é can be one character or two. Where a file has it both ways, it is one name.
    composed = pl.first().str.normalize("NFC")
    one_way = pl.when(pl.first().n_unique().over(composed) > 1).then(composed).otherwise(pl.first())
    meant = written.to_frame().select(name).select(one_way).to_series()
    read = cells if meant.equals(written) else cells.select(pl.all().replace(written, meant))
    for column in read:
        refuse(cells[column.name], column.is_null() & (column.name not in optional), "is no name")
        refuse(column, column.str.len_chars() > _LONGEST_NAME, f"is longer than {_LONGEST_NAME} characters")
    return read


def flags(cells: pl.Series) -> Bools:
    """The cells as truth values. An empty one is false."""
    words = cells.fill_null("").str.strip_chars().str.to_lowercase()
    if not (known := words.is_in(_TRUE + _FALSE)).all():
        words = words.str.replace(r"^([01])[.,]0*$", "$1")
        known = words.is_in(_TRUE + _FALSE)
    refuse(cells, ~known, "is neither true nor false")
    return words.is_in(_TRUE).to_numpy()


def numerals(columns: pl.DataFrame, usual_mark: str, has_points: bool) -> pl.DataFrame:
    """The cells, still as text, with a decimal point and no grouping. The digits stay as they were printed.

    `usual_mark` is the decimal mark if no cell shows which it is. `has_points` says that some cells use a point.
    """
    cells = columns.select(pl.all().str.strip_chars().replace("", None))
    if usual_mark == "." and all(_parsed(column).null_count() == column.null_count() for column in cells):
        return cells

    for column in cells:
        refuse(column, column.str.contains(LOOKS_LIKE_TIME), "is a time; write it as a number, such as 2.5 for 2:30")
    signed = pl.all().str.replace(_WITH_TYPE, "$1").str.replace_many(["−", "–"], ["-"]).str.replace(IN_BRACKETS, "-$1")
    cells = cells.select(signed.str.replace(r"\s*%$", "e-2").pipe(_ungrouped, r"\s'’", ".,"))
    # Cells that can be read in one way only tell how to read `1,234`.
    ungrouped = pl.all().pipe(_ungrouped, ",", ".").pipe(_ungrouped, ".", ",")
    settled = cells.select(pl.when(~pl.all().str.contains(EITHER_WAY)).then(ungrouped))
    marks = _marks_in(settled) | ({"."} if has_points else set())
    read = []
    for column in cells:
        mark, unclear = next(iter(marks), usual_mark), column.str.contains(EITHER_WAY)
        if len(marks) != 1:
            # A file has both marks if a program copied some columns and printed others. Each then speaks for itself.
            likely = _marks_in([settled[column.name]]) if marks else {usual_mark}
            if len(likely) == 1:
                (mark,) = likely
                unclear &= ~column.str.contains(mark, literal=True)
            refuse(column, unclear, "may have decimals or thousands; write it with another number of decimals")
        plain = column.str.replace("." if mark == "," else ",", "", literal=True)
        read.append(settled[column.name].fill_null(plain).str.replace(",", ".", literal=True))
    return pl.DataFrame(read)


def _marks_in(cells: Iterable[pl.Series]) -> set[str]:
    return {mark for column in cells for mark in ".," if column.str.contains(mark, literal=True).any()}


def numbers(cells: pl.Series, default: float | None = None, *, finite: bool = True) -> Floats:
    """A column of `numerals` as numbers, fractions such as `1/3` included. Without a `default`, none may be empty."""
    values = _parsed(cells)
    if values.null_count() > cells.null_count():
        above, below = (_parsed(part.str.strip_chars()) for part in cells.str.splitn("/", 2).struct.unnest())
        values = values.fill_null(above / below)
    wrong = ~values.is_finite().fill_null(False) if finite else values.is_null()
    refuse(cells, wrong if default is None else wrong & cells.is_not_null(), "is not a finite number")
    return np.array(values.fill_null(default or 0.0))


def _parsed(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64, strict=False)


def _ungrouped(cell: pl.Expr, group: str, point: str) -> pl.Expr:
    grouped = cell.str.contains(GROUPED.format(group=group, point=point))
    return pl.when(grouped).then(cell.str.replace_all(f"[{group}]", "")).otherwise(cell)
