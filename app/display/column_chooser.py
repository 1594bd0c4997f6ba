"""The column chooser: a file's columns, each with what it is read as. `forms/columns.html` shows it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from rlengine import InputError
from rlengine.files.columns import ColumnChoice, ColumnMatch, ColumnSet, UnclearColumns, about_unread

from ..http.forms import under
from .worlds.lettering import shortened

NOT_READ = "-"
_MOST_UNREAD_SHOWN, _LONGEST_EXAMPLE = 60, 16


class FileColumn(NamedTuple):
    label: str
    examples: str
    read_as: str
    is_guess: bool


@dataclass(frozen=True)
class ColumnChooser:
    prefix: str
    """Its fields are named `prefix.heading`."""
    match: ColumnMatch
    question: str = ""
    """Why the file could not be read without asking. Empty if it was read."""

    @classmethod
    def asking(cls, prefix: str, error: UnclearColumns) -> "ColumnChooser":
        return cls(prefix, error.match, f"{error.reason[:1].upper()}{error.reason[1:]}.")

    @classmethod
    def after_reading(cls, prefix: str, match: ColumnMatch | None, was_asked: bool) -> "ColumnChooser | None":
        """None if there is nothing to tell or to change."""
        return cls(prefix, match) if match and (match.unread or was_asked) else None

    @property
    def note(self) -> str:
        return about_unread(self.match.unread) if self.match.unread else "Every column was read."

    @property
    def options(self) -> dict[str, str]:
        names = {name: name.replace("_", " ") for name in self.match.wanted.names}
        if "cost" in names:
            names["cost"] = "cost (a negative reward)"
        return {NOT_READ: "not read", **names}

    @property
    def columns(self) -> list[FileColumn]:
        """Guesses are filled in only where the user is asked to confirm them."""
        match = self.match
        guesses = match.guesses() if self.question else {}
        read_as = {place: name for name, place in {**guesses, **match.places}.items()}
        return [
            FileColumn(
                match.label(place),
                " · ".join(shortened(cell, _LONGEST_EXAMPLE) for cell in match.examples[place] if cell),
                read_as.get(place, NOT_READ),
                place in guesses.values(),
            )
            for place in sorted({*read_as, *match.unread_places[:_MOST_UNREAD_SHOWN]})
        ]


def chosen_columns(prefix: str, fields: Mapping[str, str], wanted: ColumnSet) -> ColumnChoice | None:
    """What a chooser's fields say, or None if the form has none. A column that is not chosen is not there."""
    read_as = under(prefix, fields)
    choice: dict[str, str | None] = dict.fromkeys(wanted.names)
    for label, name in read_as.items():
        if choice.get(name) is not None:
            raise InputError("columns", f"both {choice[name]!r} and {label!r} are chosen as {name}; choose one")
        if name != NOT_READ:
            choice[name] = label
    return choice if read_as else None
