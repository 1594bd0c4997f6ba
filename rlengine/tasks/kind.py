"""The base class of every kind of task. Code outside `kinds/` asks these questions, and never which kind it has."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.inputs import Name, Spec
from rlengine.tasks.names import Aliases
from rlengine.tasks.table import Table
from rlengine.tasks.variables import StateVariables, variables_in_names

TimeAverages: TypeAlias = Callable[[Table, Bools | Floats, list[Floats]], list[float]]
"""Takes a table, a policy and quantities that have a value in each state. Returns their long-run averages over time."""
NamedRules: TypeAlias = dict[str, str | dict[str, Any]]
"""Policies as a comparison takes them, by the names under which they are shown."""


class Size(NamedTuple):
    states: int
    rows: int

    def fits(self, max_size: "Size") -> bool:
        return self.states <= max_size.states and self.rows <= max_size.rows


@dataclass(frozen=True)
class Service:
    """How well a policy serves a task's customers in the long run."""

    served: list[float | None]
    """The share of each class's customers that is admitted; None for a class that never comes."""
    busy: float
    """The share of the servers' time that they work."""
    busy_with: list[float]
    """The part of `busy` that goes to each class."""
    wait: list[float | None]
    """The mean time that an admitted job of each class waits for a server; None for a class that is never admitted."""


class TaskKind(Spec):
    """A task's spec. A kind must give `kind`, its own fields, `size` and `build`; all the rest has a default.

    The fields, in their order, make the task's digest, which is a storage format.
    """

    title: Name | None = None
    kind: str

    rule_words: ClassVar[tuple[str, ...]] = ()
    """The kind's own policies that a comparison names by a word, such as "accept-all"."""
    rule_fields: ClassVar[Mapping[str, Any]] = {}
    """Those that take a parameter, such as {"limit": 3}, each with the type of that field."""

    @abstractmethod
    def size(self) -> Size:
        """Return how large the table would be, without building it."""

    @abstractmethod
    def build(self) -> Table:
        """Compile with + − × ÷ alone, in a fixed order: stored runs need the same bits on every machine."""

    def how_to_shrink(self, max_size: Size) -> str:
        """Return what to change so that a task which is too large fits `max_size`, if the kind can tell."""
        return ""

    def label(self, table: Table, state: int) -> str:
        """Return the name of a state, final or not, as a person would say it. It may be typed in place of the name."""
        return table.all_states[state]

    def aliases(self, table: Table) -> Aliases:
        """Return the numbers that may be typed in place of the names of states and actions."""
        return Aliases()

    def state_variables(self, table: Table) -> StateVariables | None:
        """Return the variables that make up a state, if any. The general picture is then a map over the first two."""
        return variables_in_names(table.states, table.final_states)

    def table_fields(self) -> dict[str, Any]:
        """Return what the same task keeps as a spec of kind `table`, besides its start and its rows."""
        return {}

    @property
    def listed_rows(self) -> int:
        """How many outcome rows the spec itself spells out. A spec with many is too long to show."""
        return 0

    def as_json(self) -> dict[str, Any]:
        """Return the fields that have a value, as JSON would hold them. Do not change what it returns."""
        return self.model_dump(exclude_none=True)

    @classmethod
    def number_fields(cls) -> dict[str, str]:
        """Return the fields that hold one number, each with its name in words."""
        return {
            name: field.title or name.replace("_", " ")
            for name, field in cls.model_fields.items()
            if field.annotation in (int, float)
        }

    @classmethod
    def swept_numbers(cls) -> dict[str, str]:
        """Return the numbers that an experiment can sweep in some task of this kind, each with its name in words."""
        return cls.number_fields()

    def can_sweep(self, name: str) -> bool:
        return name in self.swept_numbers()

    def with_numbers(self, numbers: Mapping[str, Any]) -> Self:
        """Return this spec with new values for some of the numbers that it `can_sweep`."""
        return self.model_validate({**dict(self), **numbers})

    def variations(self) -> dict[str, str]:
        """Return the parameters that `scaled` can change, each with its name in words."""
        fields = type(self).model_fields
        named = self.number_fields().items()
        return {name: words for name, words in named if fields[name].annotation is float and getattr(self, name)}

    def scaled(self, parameter: str, factor: float) -> dict[str, Any]:
        """Return the fields that change when one of the `variations` is multiplied by `factor`."""
        return {parameter: getattr(self, parameter) * factor}

    def with_reward_shift(self, shift: float) -> Self | None:
        """Return a spec in which every reward is higher by `shift`, or None if the kind's fields cannot say that."""
        return None

    def rule_policy(self, table: Table, rule: str, parameter: Any = None) -> Bools:
        """Return the policy, as a bool for each pair, that one of `rule_words` or `rule_fields` stands for."""
        raise NotImplementedError

    def usual_rules(self, table: Table, best: Bools) -> NamedRules:
        """Return the simple policies that are worth comparing with the `best` one."""
        return {"Random": "random"}

    def settling_time(self, table: Table) -> float:
        """Return roughly how long the task takes to forget where it started. A comparison's curves go that far."""
        return 30 * float(np.median(table.duration))

    def recovery_state(self) -> int | None:
        """Return the state from which a comparison shows recovery, or None for the state of lowest value."""
        return None

    def service(self, table: Table, policy: Bools | Floats, time_averages: TimeAverages) -> Service | None:
        """Return how `policy` serves the customers, or None if the task has no customers."""
        return None
