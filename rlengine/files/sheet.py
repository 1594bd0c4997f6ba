"""Cells under headings: what every format of table is turned into before its columns are read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import polars as pl

from rlengine.files.cells import numerals
from rlengine.inputs import InputError
from rlengine.pauses import pause

MOST_COLUMNS = 2000
MOST_CELLS = 50_000_000
EXAMPLE_ROWS = 3
_CELLS_BETWEEN_PAUSES = 20_000
_DTYPES: dict[type, pl.DataType] = {str: pl.String(), float: pl.Float64(), bool: pl.Boolean()}


@dataclass(frozen=True)
class Sheet:
    headings: tuple[str, ...]
    """As they are written. All are empty if the file has no header."""
    cells: pl.LazyFrame
    """Its columns are named "0", "1" and so on. Text has one more than `headings`, for rows that are too long."""
    examples: tuple[tuple[str, ...], ...]
    """The first cells under each heading."""
    text: str = ""
    """The text that the cells are split from. It is empty for formats whose cells have types."""
    separator: str = ""
    has_typed_numbers: bool = True
    """Some numbers were stored as numbers, so a point in them is a decimal point."""

    def numerals(self, columns: pl.DataFrame) -> pl.DataFrame:
        """Some of its columns, as numbers in one spelling."""
        return numerals(columns, "," if self.separator == ";" else ".", self.has_typed_numbers)


def sheet_of_columns(headings: Sequence[str], columns: Sequence[pl.Series]) -> Sheet:
    cells = pl.DataFrame([column.alias(str(place)) for place, column in enumerate(columns)])
    examples = tuple(tuple(column.head(EXAMPLE_ROWS).cast(pl.String).fill_null("")) for column in cells)
    return Sheet(tuple(headings), cells.lazy(), examples)


def sheet_of_frame(frame: pl.DataFrame) -> Sheet:
    # A span of time is no number until the user has chosen its unit.
    spans = (pl.col(pl.Duration).dt.total_microseconds() / 1000).cast(pl.String).str.strip_suffix(".0") + " ms"
    clocks = pl.col(pl.Time).dt.to_string("%T%.f")
    return sheet_of_columns(frame.columns, [_flat(column) for column in frame.with_columns(spans, clocks)])


def _flat(column: pl.Series) -> pl.Series:
    """A state such as [0, 1] is named `0,1`, as in a grid. What cannot be a name or a number is left empty."""
    values = column.explode() if is_list(column) else column
    if values.dtype.is_nested() or values.dtype == pl.Binary:
        return pl.repeat(None, len(column), dtype=pl.String, eager=True)
    return column.cast(pl.List(pl.String)).list.join(",") if is_list(column) else column


def is_list(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.List | pl.Array)


def sheet_of_records(records: Iterable[Any], max_rows: int) -> Sheet:
    """From one mapping for each row, as JSON and Python give them."""
    columns: dict[Any, list[Any]] = {}
    count = 0
    for some in _slices(records):
        keys = dict.fromkeys(chain(columns, *some))
        check_size(count + len(some), len(keys), max_rows)
        columns |= {key: [None] * count for key in keys if key not in columns}
        for key, cells in columns.items():
            cells += [record.get(key) for record in some]
        count += len(some)
    if not columns:
        raise InputError("file", "it has no rows")
    return sheet_of_columns(list(map(str, columns)), [_column(columns.pop(key)) for key in list(columns)])


def _slices(records: Iterable[Any]) -> Iterator[list[Mapping[Any, Any]]]:
    """They are measured in cells, since a record can be of any width."""
    some, cell_count = [], 0
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict | Mapping):
            raise InputError("file", f"row {number} must give each cell under the name of its column")
        some.append(record)
        if (cell_count := cell_count + len(record) + 1) > _CELLS_BETWEEN_PAUSES:
            yield some
            some, cell_count = [], 0
            pause()
    yield some


def check_size(rows: int, columns: int, max_rows: int) -> None:
    check_count(rows, max_rows, "rows")
    check_count(columns, MOST_COLUMNS, "columns")
    check_count(rows * columns, MOST_CELLS, "cells")


def check_count(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError("file", f"it has more than the limit of {most:,} {what}")


def too_large_unpacked(max_bytes: int) -> InputError:
    return InputError("file", f"unpacked, it is past the limit of {max_bytes:,} bytes")


def _column(values: list[Any]) -> pl.Series:
    pause()
    kinds = set(map(type, values)) - {type(None)}
    if len(kinds) == 1 and (kind := kinds.pop()) in _DTYPES:
        return pl.Series(values, dtype=_DTYPES[kind])
    return pl.Series([None if value is None else _cell_text(value) for value in values], dtype=pl.String)


def _cell_text(value: object) -> str:
    """A state such as (0, 1) is named `0,1`, as in a grid."""
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
