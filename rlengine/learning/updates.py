"""Updates as the loop recorded them, with names for their numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import NONE, Ints, Records
from rlengine.learning.learner import Learner
from rlengine.learning.records import EMPTY, UPDATE, Choice
from rlengine.tasks.table import Table

_CHOICES = tuple(choice.name.lower() for choice in Choice)


class Update(TypedDict):
    """One step in full. Where the algorithm has no ρ, or no β, those fields are null.

    So are `next_value` and `alpha` for a user's own rule, which does not tell them.
    """

    step: int
    state: str
    action: str
    choice: Literal["greedy", "explore", "manual", "sweep", "planned"]
    reward: float
    duration: float
    next_state: str
    terminated: bool
    restart_state: str | None
    next_value: float | None
    delta: float
    alpha: float | None
    q_before: float
    q_after: float
    beta: float | None
    rho_before: float | None
    rho_after: float | None
    rho_updated: bool | None
    algorithm: str
    gate: str | None
    rho_error: str | None
    clock: str
    truncated: bool


_FIELDS, _RECORD_FIELDS = tuple(Update.__annotations__), UPDATE.names or ()


class Named(NamedTuple):
    """A column of text, as places in a list of names. `NONE` stands for null."""

    names: tuple[str, ...]
    numbers: Ints

    def tolist(self) -> list[str | None]:
        names = self.names
        return [None if number < 0 else names[number] for number in self.numbers.tolist()]


@dataclass(frozen=True, eq=False)
class Updates:
    """Consecutive updates of one learner, under unchanged settings."""

    records: Records
    """Of dtype `UPDATE`."""
    table: Table
    learner: Learner
    changes: Records = field(default_factory=lambda: EMPTY.changes)
    """What those steps wrote to Q, of dtype `CHANGE`."""
    planned: Records = field(default_factory=lambda: EMPTY.planned)
    """Their planning updates, of dtype `UPDATE`."""

    @property
    def _fields_lacked(self) -> list[str]:
        traits = self.learner.traits
        of_beta, of_rho = ["beta", "rho_delta"], ["time_scale", "rho_before", "rho_after", "rho_updated"]
        if self.learner.is_own:
            return ["next_value", "alpha", *of_beta, *([] if traits.has_rho else of_rho)]
        return ([] if traits.learns_rho else of_beta) + ([] if traits.has_rho else of_rho)

    def structured(self) -> Records:
        """The records, with NaN (or False) in the fields that the algorithm lacks."""
        for name in self._fields_lacked:
            self.records[name] = False if name == "rho_updated" else np.nan
        return self.records

    def arrays(self) -> dict[str, Records | Named]:
        """The fields of `Update`, one array each."""
        first = np.zeros(len(self.records), np.int64)
        named = {name: Named(*each) for name, each in self._names_and_numbers(self.records).items()}
        for name, value in self._constants.items():
            named[name] = Named((value,), first) if value else Named((), first + NONE)
        return {name: named[name] if name in named else self.records[name] for name in _FIELDS}

    def columns(self) -> dict[str, list[Any]]:
        """The fields of `Update`, one list each."""
        return {name: array.tolist() for name, array in self.arrays().items()}

    def __iter__(self) -> Iterator[Update]:
        columns = self.columns()
        for values in zip(*columns.values(), strict=True):
            yield dict(zip(columns, values, strict=True))  # type: ignore[misc]

    def last(self) -> Update | None:
        """The last update, if there is one. Every reply holds it, and columns of one row would take twice as long."""
        if not len(self.records):
            return None
        record = dict(zip(_RECORD_FIELDS, self.records.item(-1), strict=True))
        for name, (names, number) in self._names_and_numbers(record).items():
            record[name] = None if number == NONE else names[number]
        record |= self._constants
        return {name: record[name] for name in _FIELDS}  # type: ignore[return-value]

    def _names_and_numbers(self, records: Any) -> dict[str, tuple[tuple[str, ...], Any]]:
        """For each field that holds text: the possible names, and the place among them of one record or of each."""
        table, restarts = self.table, records["terminated"] | records["truncated"]
        restart_state = restarts * records["resume_state"] + (1 - restarts) * NONE  # For arrays and numbers alike.
        return {
            "state": (table.all_states, records["state"]),
            "action": (table.actions, table.pair_action[records["pair"]]),
            "choice": (_CHOICES, records["choice"]),
            "next_state": (table.all_states, records["next_state"]),
            "restart_state": (table.all_states, restart_state),
        }

    @property
    def _constants(self) -> dict[str, str | None]:
        """The fields that are the same in every update."""
        return self.learner.conventions() | dict.fromkeys(self._fields_lacked)
