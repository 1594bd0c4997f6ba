"""How a task of kind `pool` appears: jobs coloured by class, and a map of arriving classes by occupancies."""

from collections.abc import Mapping
from itertools import count
from typing import Any

from pydantic import TypeAdapter

from rlengine import InputError
from rlengine.arrays import NONE, Bools, Ints
from rlengine.inputs import Whole
from rlengine.tasks.admission import may_admit
from rlengine.tasks.kinds.pool import CLASS_NUMBERS, PoolSpec

from ..display.paint import Paint
from ..display.worlds.pool import pair_clicked, pool_world
from ..display.worlds.world import World
from ..editors.dials import Dial, dials_for
from ..editors.panel import Panel, check_filled
from .admission import AdmissionPresenter, typed_count
from .presenter import RuleForm, RuleInput

_LIMIT: TypeAdapter[int | None] = TypeAdapter(Whole)


class PoolPanel(Panel):
    template = "editor/pool.html"
    summary = "classes with own rates"
    example = PoolSpec(waiting=2)
    list_field, columns = "classes", ("name", *CLASS_NUMBERS)
    item_names = (("classes", "Class"),)
    labels = (("waiting", "waiting places"),)

    def add(self, what: str) -> None:
        taken = {line.get("name") for line in self.lines}
        name = next(name for number in count(len(self.lines) + 1) if (name := f"Class {number}") not in taken)
        self.lines.append({"name": name, "arrival_rate": 1, "service_rate": 1, "payoff": 1})

    def other_fields(self) -> dict[str, Any]:
        if not self.lines:
            raise InputError("classes", "add a class of jobs")
        needed = ("arrival_rate", "service_rate", "payoff")
        cells = ((number, line, column) for number, line in enumerate(self.lines) for column in needed)
        check_filled([f"classes.{number}.{column}" for number, line, column in cells if column not in line])
        return {"classes": self.lines}


def _admission_in_words(pool: PoolSpec, admits: Bools, present: Ints) -> str:
    """Both arrays are for one class, with an element for each occupancy that has room."""
    if not admits.any():
        return "reject always"
    first, last = present[~admits].min(initial=pool.most_jobs()), present[admits].max()
    if last < first:
        return f"admit {pool.limit_in_words(first)}"
    counts = first if first == last else f"{first} to {last}"
    parts = [f"with {counts} present, it depends on their classes"]
    parts += ["with fewer, admit"] if first else []
    parts += ["with more, reject"] if last < present.max() else []
    return "; ".join(parts)


class PoolPresenter(AdmissionPresenter[PoolSpec]):
    panel = PoolPanel
    classes_differ_in_service = True

    def world(self, paint: Paint, focus: int | None) -> World:
        return pool_world(self.task, self.spec, paint, focus)

    def focus_at(self, row: int, column: int) -> int:
        return pair_clicked(self.task, self.spec, row, column)

    def describe_policy(self, policy: Bools) -> list[str]:
        states = self.spec.states
        at_door = states.with_arrival[states.with_arrival[:, 0] != NONE]
        admits, present = may_admit(self.task.table, policy)[at_door], states.present[at_door[:, 0]]
        classes = zip(self.customer_classes(), admits.T, strict=True)
        return [f"{name}: {_admission_in_words(self.spec, own, present)}." for name, own in classes]

    def dials(self) -> list[Dial]:
        return [
            dial
            for number, each in enumerate(self.spec.classes)
            for dial in dials_for(each.name, *CLASS_NUMBERS, inside=("classes", number))
        ]

    def customer_classes(self) -> list[str]:
        return self.spec.class_names()

    def rule_form(self, fields: Mapping[str, str], best: Bools, *, was_sent: bool) -> RuleForm:
        inputs = [
            RuleInput(f"limit-{number}", name, fields.get(f"limit-{number}", "").strip(), "no limit", is_count=True)
            for number, name in enumerate(self.customer_classes(), 1)
        ]
        rules = self.spec.usual_rules(self.task.table, best)
        if any(each.value for each in inputs):
            limits = [typed_count(_LIMIT, each.value or self.spec.capacity, "limits", each.label) for each in inputs]
            rules["Your limits"] = {"limits": limits}
        return RuleForm(rules, inputs, "Your limits: admit while fewer than so many jobs are present")
