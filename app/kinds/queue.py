"""How a task of kind `queue` appears: servers, and a matrix of customer classes by free servers."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from rlengine import InputError
from rlengine.arrays import Bools
from rlengine.inputs import Count
from rlengine.tasks.admission import may_admit, may_reject
from rlengine.tasks.kinds.queue import QueueSpec

from ..display.numbers import plain, signed
from ..display.paint import Paint
from ..display.worlds.admission import Occupancy, admission_world
from ..display.worlds.world import World, focused_state
from ..editors.dials import Dial, dials_for
from ..editors.panel import Panel, check_filled
from .admission import AdmissionPresenter, ties_in_words, typed_count
from .presenter import RuleForm, RuleInput

_MOST_CLASSES_DESCRIBED = 12
_THRESHOLD: TypeAdapter[int | None] = TypeAdapter(Count | None)


class QueuePanel(Panel):
    template = "editor/queue.html"
    summary = "classes share servers"
    list_field, columns = "classes", ("reward", "share")
    item_names = (("classes", "Class"),)
    labels = (("reward", "pays"),)

    def add(self, what: str) -> None:
        self.lines.append({"reward": 1, "share": 0})

    def other_fields(self) -> dict[str, Any]:
        if not self.lines:
            raise InputError("classes", "add a class of customers")
        cells = ((number, line, column) for number, line in enumerate(self.lines) for column in self.columns)
        check_filled([f"classes.{number}.{column}" for number, line, column in cells if column not in line])
        return {"classes": self.lines}


class QueuePresenter(AdmissionPresenter[QueueSpec]):
    panel = QueuePanel

    def world(self, paint: Paint, focus: int | None) -> World:
        spec, table = self.spec, self.task.table
        free, waiting = spec.free_and_class(focused_state(self.task, paint, None))
        accepted = paint.update is not None and table.pair_action[paint.update["pair"]] == 0
        occupancy = Occupancy(
            customer_title="next customer",
            customer_pays=signed(spec.classes[waiting].reward),
            places_title=f"servers: {spec.servers - free} busy, {free} free",
            places=spec.servers,
            taken=spec.servers - free,
            servers=spec.servers,
            just_paid=signed(paint.update["reward"]) if accepted else "",
        )
        states = spec.by_class(np.arange(len(table.states)))
        return admission_world(self.task, paint, focus, occupancy, states, "free servers", self._class_name)

    def dials(self) -> list[Dial]:
        dials = dials_for("Servers", "release")
        for number in range(len(self.spec.classes)):
            dials += dials_for(f"Class {number + 1}", "reward", "share", inside=("classes", number))
        return dials

    def describe_policy(self, policy: Bools) -> list[str]:
        spec, table = self.spec, self.task.table
        if len(spec.classes) > _MOST_CLASSES_DESCRIBED:
            return []
        admits, rejects = spec.by_class(may_admit(table, policy)), spec.by_class(may_reject(table, policy))
        return [
            f"Class {number + 1}, {name}: {_threshold_in_words(admits[number, 1:], rejects[number, 1:])}"
            for number, name in enumerate(self.customer_classes())
        ]

    def customer_classes(self) -> list[str]:
        return [self._class_name(number) for number in range(len(self.spec.classes))]

    def rule_form(self, fields: Mapping[str, str], best: Bools, *, was_sent: bool) -> RuleForm:
        spec, table = self.spec, self.task.table
        names = [f"class-{number + 1}" for number in range(len(spec.classes))]
        if was_sent:
            typed = zip(map(fields.get, names), self.customer_classes(), strict=True)
            thresholds = [typed_count(_THRESHOLD, text, "thresholds", label) for text, label in typed]
        else:
            thresholds = spec.thresholds_of(table, best)
        inputs = [
            RuleInput(name, label, str(threshold or ""), "never", is_count=True)
            for name, label, threshold in zip(names, self.customer_classes(), thresholds, strict=True)
        ]
        rules = spec.usual_rules(table, best) | {"Thresholds": {"thresholds": thresholds}}
        return RuleForm(rules, inputs, "Thresholds: accept with at least so many free servers")

    def _class_name(self, number: int) -> str:
        return f"pays {plain(self.spec.classes[number].reward)}"


def _threshold_in_words(admits: Bools, rejects: Bools) -> str:
    """Both arrays are for one class, by the number of free servers from 1."""
    least = len(admits) - int(admits.sum()) + 1
    if not admits.any():
        return "reject always."
    if not admits[least - 1 :].all():
        return "no single threshold describes it."
    rule = "accept whenever a server is free" if least == 1 else f"accept with at least {least} servers free"
    return f"{rule}{ties_in_words(admits & rejects, 1, 'free')}."
