"""Updates as the loop recorded them, with names for their numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import NONE, Ints, Records
from rlengine.learning.learner import Learner
from rlengine.learning.records import EMPTY, Choice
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
        records, table = self.records, self.table
        first = np.zeros(len(records), np.int64)
        restarts = records["terminated"] | records["truncated"]
        absent = Named((), first + NONE)
        derived = {
            "state": Named(table.all_states, records["state"]),
            "action": Named(table.actions, table.pair_action[records["pair"]]),
            "choice": Named(_CHOICES, records["choice"]),
            "next_state": Named(table.all_states, records["next_state"]),
            "restart_state": Named(table.all_states, np.where(restarts, records["resume_state"], NONE)),
            **{name: Named((value,), first) if value else absent for name, value in self.learner.conventions().items()},
            **dict.fromkeys(self._fields_lacked, absent),
        }
        return {name: derived[name] if name in derived else records[name] for name in Update.__annotations__}

    def columns(self) -> dict[str, list[Any]]:
        """The fields of `Update`, one list each."""
        return {name: array.tolist() for name, array in self.arrays().items()}

    def __iter__(self) -> Iterator[Update]:
        columns = self.columns()
        for values in zip(*columns.values(), strict=True):
            yield dict(zip(columns, values, strict=True))  # type: ignore[misc]
