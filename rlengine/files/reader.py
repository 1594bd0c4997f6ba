"""The one reader of tables. It finds the wanted columns in a sheet, or asks which is which."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace

import polars as pl

from rlengine.arrays import Floats
from rlengine.files import cells
from rlengine.files.columns import (
    ColumnChoice,
    ColumnMatch,
    ColumnSet,
    UnclearColumns,
    find_places,
    is_qualified,
    misspelt,
    plain_heading,
    quoted,
)
from rlengine.files.delimited import misplaced_quote
from rlengine.files.sheet import Sheet, check_count
from rlengine.files.spreadsheet import guarded
from rlengine.inputs import InputError, listing

_NAME_COLUMNS = ("state", "action", "next_state", "restart_state", "next_action", "class")
_AMOUNTS = {
    "reward": "A reward is what a whole step pays: multiply a rate by the duration first, and choose a cost as cost",
    "cost": "A cost is what a whole step costs: multiply a rate by the duration first",
    "probability": "A probability is a share of 1, not a rate",
    "duration": "A duration is how long a step lasts, not a rate",
}
_LOOKS_LIKE_PROBABILITY = r"^0?[.,]\d|^[01]([.,]0*)?$|[%/]|[eE]-"
_BEYOND = "beyond the header"
_INDEX_HEADINGS = ("", "index", "idx", "i", "id", "n", "no", "nr", "row", "line", "unnamed0")


@dataclass(frozen=True)
class Rows:
    """A file's rows, without empty ones and repeats of the header."""

    cells: pl.DataFrame
    """The columns that were found, as text and under their own names."""
    match: ColumnMatch
    sheet: Sheet

    def numerals(self, names: Iterable[str]) -> pl.DataFrame:
        """Those of the named columns that are there, as numbers in one spelling."""
        return self.sheet.numerals(self.cells.select(name for name in names if name in self.cells))


def rewards(numerals: pl.DataFrame, default: float | None = None) -> Floats:
    """From the column `reward`, or from `cost` with the opposite sign."""
    if "cost" in numerals:
        return 0.0 - cells.numbers(numerals["cost"], default)  # Not a bare minus, which would make −0.
    return cells.numbers(numerals["reward"], default)


def read_rows(sheet: Sheet, wanted: ColumnSet, choice: ColumnChoice, max_rows: int) -> Rows:
    """Raises `UnclearColumns` if a required column is missing, or if an unread one may be a defaulted one."""
    absent = frozenset(name for name, heading in choice.items() if heading is None)
    match = ColumnMatch(wanted, sheet.headings, find_places(sheet.headings, wanted, choice), absent, sheet.examples)
    _check_found(match)
    _check_meanings(match, choice)
    open_columns = [name for name in wanted.defaulted if not match.has(name) and name not in absent]
    others = {str(place): place for place in range(len(sheet.headings)) if place not in match.places.values()}
    rows = text_rows(sheet, match.places, max_rows, others if open_columns else {})
    if open_columns:
        _check_unread(match, open_columns, {place: rows[name] for name, place in others.items()})
    return Rows(rows.select(list(match.places)), match, sheet)


def text_rows(sheet: Sheet, places: Mapping[str, int], max_rows: int, others: Mapping[str, int] = {}) -> pl.DataFrame:
    """The columns at `places` and `others`, as text. A row that is empty in all of `places` is left out."""
    if sheet.text:
        places = {**places, _BEYOND: len(sheet.headings)}
    types = sheet.cells.collect_schema().dtypes()
    texts = (_text(place, types[place], name, sheet) for name, place in {**places, **others}.items())
    trimmed = {name: pl.col(name).str.strip_chars().fill_null("") for name in places}
    is_empty = pl.all_horizontal(cell == "" for cell in trimmed.values())
    headed = [name for name in places if name != _BEYOND]
    is_header = pl.all_horizontal(trimmed[name] == sheet.headings[places[name]] for name in headed)
    kept = sheet.cells.select(texts).filter(~is_empty & ~is_header if sheet.text else ~is_empty)
    try:
        rows = kept.head(max_rows + 1).collect(engine="streaming")
    except pl.exceptions.PolarsError:
        raise misplaced_quote(sheet.text) from None
    if rows.is_empty():
        raise InputError("file", "it has a header, but no rows")
    check_count(len(rows), max_rows, "rows")
    if sheet.text:
        cause = f"stands past the last column; put a cell that holds {sheet.separator!r} in quotation marks"
        cells.refuse(rows[_BEYOND], rows[_BEYOND].str.strip_chars() != "", cause)
    return rows.drop(_BEYOND, strict=False)


def _text(place: int, dtype: pl.DataType, name: str, sheet: Sheet) -> pl.Expr:
    text = pl.col(str(place)).cast(pl.String)
    if name in _NAME_COLUMNS and not sheet.text:
        # Data frames store whole numbers as floats once a column has a gap. Text stays exactly as it is.
        text = text.str.strip_suffix(".0") if dtype.is_float() else guarded(text)
    return text.alias(name)


def _check_found(match: ColumnMatch) -> None:
    wanted, labels = match.wanted, [match.label(place) for place in range(len(match.headings))]
    missing = [name for name in wanted.required if not match.has(name)]
    unread_names = [wanted.name_of(match.headings[place]) for place in match.unread_places]
    twice = [name for name in wanted.names if unread_names.count(name) > 1 and not match.has(name)]
    twice = [name for name in twice if name not in match.absent and (name in missing or wanted.defaulted)]
    if twice:
        raise _unclear(match, f"the header has the column {twice[0]} more than once", [*twice, *missing])
    if missing and not any(match.headings):
        raise _unclear(match, f"it has no header, so nothing says where {listing(missing)} stand", missing)
    if missing:
        raise _unclear(match, f"the header lacks {listing(missing)}; it has {quoted(labels)}", missing)


def _check_meanings(match: ColumnMatch, choice: ColumnChoice) -> None:
    """Reading `reward (per hour)` or `reward (cost)` as a plain reward would give another task."""
    for name, place in match.places.items():
        if name in _AMOUNTS and name not in choice and is_qualified(label := match.headings[place]):
            meant = "cost" if name == "reward" and "cost" in label.casefold() else name
            places = {meant if each == name else each: at for each, at in match.places.items()}
            reason = f"the column {label!r} may not be a plain {name}. {_AMOUNTS[name]}"
            raise UnclearColumns.of(replace(match, places=places), reason, {meant: label})


def _check_unread(match: ColumnMatch, open_columns: list[str], unread: Mapping[int, pl.Series]) -> None:
    """Passing over `Profit` would give a task that pays nothing."""
    for place, column in unread.items():
        label, filled = match.label(place), column.str.strip_chars().replace("", None).drop_nulls()
        if name := misspelt(match.headings[place], open_columns):
            raise _unclear(match, f"the column {label!r} may be meant as {name}", [name], place, [name])
        if filled.is_empty() or _is_row_index(filled, place, match.headings[place]):
            continue
        may_be = [name for name in open_columns if name in _AMOUNTS]
        if may_be and filled.str.contains(cells.LOOKS_LIKE_TIME).any():
            holds, likely = "times", ["duration"]
        elif may_be and filled.str.contains(cells.LOOKS_LIKE_NUMBER).any():
            are_shares = filled.str.contains(_LOOKS_LIKE_PROBABILITY).all()
            holds, likely = "numbers", may_be if are_shares else ["reward", "duration"]
        elif "terminated" in open_columns and filled.str.to_lowercase().is_in(cells.TRUTH_WORDS).any():
            holds, may_be, likely = "truth values", ["terminated"], ["terminated"]
        else:
            continue
        reason = f"the column {label!r} holds {holds} but is not read, and there is no column for {' or '.join(may_be)}"
        if others := [each for each in match.unread if each != label]:
            reason += f" (also unread: {quoted(others)})"
        raise _unclear(match, reason, may_be, place, likely)


def _is_row_index(column: pl.Series, place: int, heading: str) -> bool:
    """Whether a column only numbers the rows. That it counts up is not enough: two rewards may well be 1 and 2."""
    if heading.startswith("__index_level_"):  # How pandas stores its index in Parquet.
        return True
    numbers = column.cast(pl.Int64, strict=False)
    if numbers.has_nulls() or not numbers.is_unique().all():
        return False
    counts = numbers[0] in (0, 1) and bool((numbers.diff().drop_nulls() == 1).all())
    if plain_heading(heading) in _INDEX_HEADINGS:
        return place == 0 or (counts and bool(heading))
    return counts and place == 0 and len(numbers) > 2


def _unclear(
    match: ColumnMatch, reason: str, names: list[str], place: int | None = None, likely: Container[str] = ()
) -> UnclearColumns:
    """The error, with an example of a choice for `names`. `place` raised the question, and is `likely` these."""
    guesses = match.guesses()
    if "cost" in guesses:
        names = ["cost" if name == "reward" else name for name in names]
    is_unknown = place is not None and match.wanted.name_of(match.headings[place]) is None
    if place is not None and is_unknown and place not in (guesses.get(name) for name in names):
        free = [name for name in names if name in likely and name not in guesses]
        guesses |= dict.fromkeys(free[:1], place)
    names = [*names, *(name for name in match.wanted.offered if name in guesses)]
    example = {
        name: match.label(guesses[name]) if name in guesses else "…" if name in match.wanted.required else None
        for name in names
    }
    return UnclearColumns.of(match, reason, example)
