"""CSV that a spreadsheet opens without running any of it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

# Text that a spreadsheet would evaluate or a reader would trim gets an apostrophe as a guard. So does such text that
# already begins with apostrophes, so that the reader can always take exactly one off.
_FRAGILE = r"^'*[\s=+\-@]|\s$"
_PLAIN_NUMBER = r"^[+-]?\d+(\.\d+)?$"


def _needs_guard(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FRAGILE) & ~text.str.contains(_PLAIN_NUMBER)


def guarded(text: pl.Expr) -> pl.Expr:
    """Put an apostrophe before a name such as `=1+1`."""
    return pl.when(_needs_guard(text)).then("'" + text).otherwise(text)


def unguarded(cell: pl.Expr) -> pl.Expr:
    """Undo `guarded`. A cell without a guard loses the spaces around it."""
    cell = cell.str.strip_chars_start()
    rest = cell.str.slice(1)
    return pl.when(cell.str.starts_with("'") & _needs_guard(rest)).then(rest).otherwise(cell.str.strip_chars_end())


def csv_chunks(header: Sequence[str], batches: Iterable[Mapping[str, Sequence[Any]]]) -> Iterator[str]:
    """The header line, then one chunk for each batch of columns. Numbers keep full precision.

    A column of enums is written as it is, so its names must be `guarded` already.
    """
    yield pl.DataFrame(schema=list(header)).write_csv()
    for columns in batches:
        yield csv_rows(pl.DataFrame({name: columns[name] for name in header}), enums_are_guarded=True)


def csv_rows(frame: pl.DataFrame, *, header: bool = False, enums_are_guarded: bool = False) -> str:
    """The rows of a data frame as CSV, with their text guarded."""
    unguarded_kinds = (pl.String,) if enums_are_guarded else (pl.String, pl.Enum)
    texts = (name for name, kind in frame.schema.items() if kind in unguarded_kinds)
    guarded_texts = (guarded(pl.col(name).cast(pl.String)).alias(name) for name in texts)
    return frame.with_columns(guarded_texts).write_csv(include_header=header)
