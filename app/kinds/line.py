"""How a task of kind `line` appears: servers and a waiting room, and a row of states by the jobs present."""

import re
from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter

from rlengine.arrays import Bools
from rlengine.inputs import Whole, parse
from rlengine.tasks.admission import may_admit, may_reject
from rlengine.tasks.kinds.line import LineSpec

from ..display.numbers import plain, signed
from ..display.paint import Paint
from ..display.worlds.admission import Occupancy, admission_world
from ..display.worlds.world import World, focused_state
from ..editors.dials import Dial, dials_for
from ..editors.panel import Panel
from .admission import AdmissionPresenter, ties_in_words
from .presenter import RuleForm, RuleInput

_LIMITS: TypeAdapter[list[int]] = TypeAdapter(Annotated[list[Whole], Field(max_length=6)])


class LinePanel(Panel):
    template = "editor/line.html"
    summary = "rates and waiting costs"


class LinePresenter(AdmissionPresenter[LineSpec]):
    panel = LinePanel

    def world(self, paint: Paint, focus: int | None) -> World:
        spec, jobs = self.spec, focused_state(self.task, paint, None)
        served, cost = min(jobs, spec.servers), plain(spec.holding_cost)
        admitted = paint.update is not None and paint.update["next_state"] > paint.update["state"]
        occupancy = Occupancy(
            customer_title="next arrival",
            customer_pays=signed(spec.payoff),
            places_title=f"{served} in service, {jobs - served} waiting; each costs {cost} per unit of time",
            places=spec.capacity,
            taken=jobs,
            servers=spec.servers,
            just_paid=signed(spec.payoff) if admitted else "",
        )
        states = np.arange(spec.capacity + 1).reshape(1, -1)
        return admission_world(self.task, paint, focus, occupancy, states, "jobs present")

    def dials(self) -> list[Dial]:
        return dials_for("Rates", "arrival_rate", "service_rate") + dials_for("Money", "payoff", "holding_cost")

    def describe_policy(self, policy: Bools) -> list[str]:
        # The last state is the full line, which has no choice.
        admits, rejects = may_admit(self.task.table, policy)[:-1], may_reject(self.task.table, policy)[:-1]
        limit = int(admits.sum())
        if not admits.any():
            return ["Admit nobody: no job pays for its stay."]
        if not admits[:limit].all():
            return ["No single limit describes the best policy."]
        return [f"Admit {self.spec.limit_in_words(limit)}{ties_in_words(admits & rejects, 0, 'present')}."]

    def rule_form(self, fields: Mapping[str, str], best: Bools, *, was_sent: bool) -> RuleForm:
        limits = parse(_LIMITS, re.findall(r"[^\s,;]+", fields.get("limits", "")), "limits", from_text=True)
        if not limits and not was_sent:
            limits = self.spec.best_limits(self.task.table, best)
        typed = RuleInput("limits", "Admit up to so many jobs", ", ".join(map(str, limits)), "such as 2, 3")
        return RuleForm(self.spec.limit_rules(limits), [typed])
