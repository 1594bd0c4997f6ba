"""Tasks of kind `line`: an M/M/c/K queue. A state's number is the number of jobs present."""

from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from rlengine.arrays import Bools, Floats
from rlengine.inputs import Count, InputError, Number, Positive, Whole
from rlengine.tasks.admission import (
    ACCEPT_ALL,
    AdmissionKind,
    Arrivals,
    admission_probability,
    may_admit,
    may_reject,
)
from rlengine.tasks.kind import NamedRules, Service, Size, TimeAverages
from rlengine.tasks.table import Table, build_table

ACTIONS = ("admit", "reject")
Limit = Annotated[Whole | None, Field(description="In a `line`, admit while fewer jobs than this are present.")]


class LineSpec(AdmissionKind):
    """A step lasts until the next arrival or departure. The action says what happens if it is an arrival."""

    kind: Literal["line"] = "line"
    servers: Count = 1
    capacity: Count = Field(10, description="The most jobs present, those in service included.")
    arrival_rate: Positive = 5.0
    service_rate: Positive = Field(5.0, description="Of each busy server.")
    payoff: Number = Field(12.0, description="For each admitted job.")
    holding_cost: Annotated[Number, Field(ge=0)] = Field(10.0, description="For each job present, per unit of time.")

    rule_fields: ClassVar = {**AdmissionKind.rule_fields, "limit": Limit}

    def size(self) -> Size:
        return Size(self.capacity + 1, 4 * self.capacity)

    def build(self) -> Table:
        if self.capacity < self.servers:
            raise InputError("capacity", f"it counts the jobs in service too, so it must be at least {self.servers}")
        jobs, action, departs = np.indices((self.capacity + 1, 2, 2)).reshape(3, -1)
        possible = ((action == 1) | (jobs < self.capacity)) & ((departs == 0) | (jobs > 0))
        jobs, action, departs = jobs[possible], action[possible], departs[possible]
        service = np.minimum(jobs, self.servers) * self.service_rate
        rate = self.arrival_rate + service
        admitted = (action == 0) & (departs == 0)
        return build_table(
            states=[str(present) for present in range(self.capacity + 1)],
            actions=ACTIONS,
            start=np.append(1.0, np.zeros(self.capacity)),
            state=jobs,
            action=action,
            next_state=jobs + admitted - departs,
            probability=np.where(departs, service, self.arrival_rate) / rate,
            reward=np.where(admitted, self.payoff, 0.0) - self.holding_cost * jobs / rate,
            duration=1 / rate,
        )

    def label(self, table: Table, state: int) -> str:
        return "1 job" if state == 1 else f"{state} jobs"

    def class_names(self) -> list[str]:
        return [""]

    def most_jobs(self) -> int:
        return self.capacity

    def arrivals(self) -> Arrivals:
        return Arrivals(np.zeros(self.capacity + 1, np.int64), np.arange(self.capacity + 1))

    def rule_policy(self, table: Table, rule: str, parameter: Any = None) -> Bools:
        return super().rule_policy(table, rule, [parameter] if rule == "limit" else parameter)

    def best_limits(self, table: Table, best: Bools) -> list[int]:
        """Return the lowest and the highest limit that is best or, if only one is, that limit and the next."""
        highest = int(may_admit(table, best).argmin())
        lowest = min(int(may_reject(table, best).argmax()), highest)
        return [lowest, max(highest, lowest + 1)]

    def limit_rules(self, limits: list[int]) -> NamedRules:
        """Return a rule for each of the limits, and the rule that has no limit."""
        rules: NamedRules = {f"Admit up to {limit}": {"limit": limit} for limit in limits}
        return rules | ACCEPT_ALL

    def usual_rules(self, table: Table, best: Bools) -> NamedRules:
        return self.limit_rules(self.best_limits(table, best))

    def settling_time(self, table: Table) -> float:
        return 2 * max(self.capacity / self.servers, 2) / self.service_rate

    def recovery_state(self) -> int:
        return self.capacity

    def service(self, table: Table, policy: Bools | Floats, time_averages: TimeAverages) -> Service:
        present = np.arange(self.capacity + 1.0)
        in_service = np.minimum(present, self.servers)
        # Poisson arrivals find the line as it is on average over time.
        quantities = [admission_probability(table, policy), in_service / self.servers, present - in_service]
        served, busy, waiting = time_averages(table, policy, quantities)
        wait = waiting / (self.arrival_rate * served) if served else None  # By Little's law.
        return Service([served], busy, [busy], [wait])

    def scaled(self, parameter: str, factor: float) -> dict[str, Any]:
        if parameter == "load":
            return {"arrival_rate": self.arrival_rate * factor}
        return {"service_rate": self.service_rate / factor}
