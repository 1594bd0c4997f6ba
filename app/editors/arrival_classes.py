"""The table of classes on the page for arrivals: each one's place in the order, its money and the user's own limit."""

from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from rlengine import InputError
from rlengine.arrivals.estimates import ClassMoney
from rlengine.inputs import Number, Whole

from ..http.forms import Fields, parse_form, under

HEADINGS = {
    "order": "Order",
    "payoff": "Payoff",
    "holding_cost": "Holding cost",
    "rejection_cost": "Rejection cost",
    "limit": "Your limit",
}


class _Placing(BaseModel):
    order: Number
    limit: Whole | None = None


class ClassLines:
    """A line for each of the log's classes, in the order of service. Its fields are named `classes.NAME.payoff`."""

    def __init__(self, names: Sequence[str], form: Mapping[str, str]) -> None:
        typed = {name: under(f"classes.{name}", form) for name in names}
        self._placings = {name: parse_form(_Placing, {"order": len(names), **typed[name]}, name) for name in names}
        ordered = sorted(names, key=lambda name: self._placings[name].order)
        self.lines: dict[str, Fields] = {
            name: {"payoff": "1", **typed[name], "order": str(place)} for place, name in enumerate(ordered, 1)
        }

    def money(self) -> list[ClassMoney]:
        return [
            parse_form(
                ClassMoney,
                {field: line[field] for field in ClassMoney.model_fields if field in line} | {"name": name},
                name,
            )
            for name, line in self.lines.items()
        ]

    def limits(self) -> list[int] | None:
        """The user's own limit rule, if the form gives one."""
        limits = {name: self._placings[name].limit for name in self.lines}
        given = [limit for limit in limits.values() if limit is not None]
        if 0 < len(given) < len(limits):
            lacking = next(name for name, limit in limits.items() if limit is None)
            raise InputError(f"{lacking}.limit", "give a limit for every class, or for none")
        return given or None
