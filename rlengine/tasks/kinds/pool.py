"""Tasks of kind `pool`: classes of jobs, each with its own rates and money, share servers and waiting places.

Every arrival and every departure begins a step, which keeps the rows few: a pair has at most two for each class. A
step's duration and costs are their expected values. While the pool is full, arrivals begin no step, and their rejection
costs are charged to the step that lasts until the next departure.
"""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_validator

from rlengine.arrays import NONE, Bools, Floats, Ints
from rlengine.inputs import Count, Name, Number, Positive, Spec, Whole
from rlengine.pauses import in_slices
from rlengine.tasks.admission import AdmissionKind, Arrivals, FoundLimits, admission_probability
from rlengine.tasks.kind import Service, Size, TimeAverages
from rlengine.tasks.limit_search import LimitSearch
from rlengine.tasks.pool_chain import PoolChain
from rlengine.tasks.pool_states import PoolStates, occupancy_count, pool_states
from rlengine.tasks.table import Table, build_table

ACTIONS = ("admit", "reject", "continue")
"""A state with an arrival has the first two actions, and a state without one has only the last."""
MOST_CLASSES = 50
CLASS_NUMBERS = ("arrival_rate", "service_rate", "payoff", "holding_cost", "rejection_cost")
_LOST_IN_ROUNDING = 1e-12
Cost = Annotated[Number, Field(ge=0)]

_SWEPT_CLASS_NUMBERS = {f"class_{place + 1}_{field}": (place, field) for place in range(6) for field in CLASS_NUMBERS}


class JobClass(Spec):
    name: Name
    arrival_rate: Positive
    service_rate: Positive = Field(description="Of each server that works on such a job.")
    payoff: Number = Field(description="For each admitted job.")
    holding_cost: Cost = Field(0.0, description="For each job present, per unit of time.")
    rejection_cost: Cost = Field(0.0, description="For each job turned away, by choice or for lack of room.")


class PoolSpec(AdmissionKind):
    """Admit or reject each arrival. A freed server takes a waiting job of the first class that has one."""

    kind: Literal["pool"] = "pool"
    servers: Count = 4
    waiting: Whole = Field(0, title="waiting places", description="For jobs that find every server busy.")
    classes: list[JobClass] = Field(
        default=[
            JobClass(name="Gold", arrival_rate=1, service_rate=1, payoff=30, holding_cost=4, rejection_cost=10),
            JobClass(name="Silver", arrival_rate=3, service_rate=2, payoff=8, holding_cost=2),
            JobClass(name="Bronze", arrival_rate=2, service_rate=0.5, payoff=12, holding_cost=1),
        ],
        min_length=1,
        max_length=MOST_CLASSES,
        fail_fast=True,
        description="In the order in which waiting jobs are served.",
    )

    @field_validator("classes")
    @classmethod
    def _named_apart(cls, classes: list[JobClass]) -> list[JobClass]:
        names = [each.name.strip().casefold() for each in classes]
        if repeated := [each.name for each, name in zip(classes, names, strict=True) if names.count(name) > 1]:
            raise ValueError(f"two classes are named {repeated[0]!r}; give each a name of its own")
        return classes

    @property
    def capacity(self) -> int:
        return self.servers + self.waiting

    @property
    def states(self) -> PoolStates:
        """Each state's arriving class, and its jobs in service and waiting."""
        return pool_states(self.servers, self.waiting, len(self.classes))

    def per_class(self, field: str) -> Floats:
        """Return one of the classes' numbers, such as "payoff", for each class."""
        return np.array([getattr(each, field) for each in self.classes], np.float64)

    def size(self) -> Size:
        return _size(self.servers, self.waiting, len(self.classes))

    def how_to_shrink(self, max_size: Size) -> str:
        def most(lowest: int, now: int, size_with: Callable[[int], Size]) -> int | None:
            fitting = bisect_left(range(lowest, now), True, key=lambda count: not size_with(count).fits(max_size))
            return lowest + fitting - 1 if fitting else None

        servers, places, classes = self.servers, self.waiting, len(self.classes)
        enough = {
            f"the waiting places from {places:,}": most(0, places, lambda count: _size(servers, count, classes)),
            f"the servers from {servers:,}": most(1, servers, lambda count: _size(count, places, classes)),
            f"the classes from {classes}": most(1, classes, lambda count: _size(servers, places, count)),
        }
        if ways := [f"{what} to {count:,}" for what, count in enough.items() if count is not None]:
            return f"reduce {', or '.join(ways)}"
        fewer = most(1, servers, lambda count: _size(count, 0, classes))
        return f"reduce the waiting places to 0 and the servers to {fewer:,}" if fewer else ""

    def build(self) -> Table:
        states, occupancies = self.states, self.states.occupancies
        arrival_rates, rejection_costs = self.per_class("arrival_rate"), self.per_class("rejection_cost")
        has_room = occupancies.after_admission != NONE

        # Occupancies × events: an arrival of each class, and then a departure of each.
        rates = np.hstack([has_room * arrival_rates, occupancies.in_service * self.per_class("service_rate")])
        leads_to = np.hstack([states.with_arrival, states.without_arrival[occupancies.after_departure]])
        total_rate = _sum_in_order(rates)
        holding = (occupancies.in_service + occupancies.waiting) * self.per_class("holding_cost")
        cost_rate = _sum_in_order(holding + ~has_room * arrival_rates * rejection_costs)

        has_arrival = states.arriving != NONE
        state, action = np.nonzero(np.column_stack([has_arrival, has_arrival, ~has_arrival]))
        arriving = states.arriving[state]
        paid = np.choose(action, [self.per_class("payoff")[arriving], 0.0 - rejection_costs[arriving], 0.0])
        occupancy = states.occupancy_after(state, action == ACTIONS.index("admit"))

        pair, event = np.nonzero(rates[occupancy])
        during = occupancy[pair]
        return build_table(
            states=self._state_names(),
            actions=ACTIONS,
            start=np.append(1.0, np.zeros(len(has_arrival) - 1)),
            state=state[pair],
            action=action[pair],
            next_state=leads_to[during, event],
            probability=rates[during, event] / total_rate[during],
            reward=paid[pair] - cost_rate[during] / total_rate[during],
            duration=1 / total_rate[during],
        )

    def _state_names(self) -> list[str]:
        """Return names such as "Gold arrives, serving 2/0/2, waiting 0/1/0", which count the jobs class by class."""
        states = self.states
        jobs = [f"serving {counts}" for counts in _slashed(states.occupancies.in_service)]
        if self.waiting:
            waiting = _slashed(states.occupancies.waiting)
            jobs = [f"{serving}, waiting {counts}" for serving, counts in zip(jobs, waiting, strict=True)]
        at_door = self._arrival_words()
        return [
            f"{at_door[arriving]}, {jobs[occupancy]}"
            for arriving, occupancy in zip(states.arriving.tolist(), states.occupancy.tolist(), strict=True)
        ]

    def _arrival_words(self) -> dict[int, str]:
        return {NONE: "no arrival"} | {number: f"{each.name} arrives" for number, each in enumerate(self.classes)}

    def label(self, table: Table, state: int) -> str:
        states = self.states
        occupancy = states.occupancy[state]
        jobs = {"serving": states.occupancies.in_service[occupancy], "waiting": states.occupancies.waiting[occupancy]}
        parts = [f"{doing} {words}" for doing, counts in jobs.items() if (words := self.jobs_in_words(counts))]
        return ", ".join([self._arrival_words()[int(states.arriving[state])], *(parts or ["pool empty"])])

    def jobs_in_words(self, counts: Ints) -> str:
        """Write a number of jobs for each class as "2 Gold + 1 Bronze"."""
        counted = zip(counts.tolist(), self.classes, strict=True)
        return " + ".join(f"{count} {each.name}" for count, each in counted if count)

    def settling_time(self, table: Table) -> float:
        return 2 * max(self.capacity / self.servers, 2) / min(each.service_rate for each in self.classes)

    def class_names(self) -> list[str]:
        return [each.name for each in self.classes]

    def most_jobs(self) -> int:
        return self.capacity

    def arrivals(self) -> Arrivals:
        return Arrivals(self.states.arriving, self.states.present)

    def job_counts(self) -> dict[str, Ints]:
        return {"in_service": self.states.in_service, "waiting": self.states.waiting}

    def _chain(self) -> PoolChain:
        return PoolChain(self.states.occupancies, **{field: self.per_class(field) for field in CLASS_NUMBERS})

    def search_limits(self, start: list[int]) -> FoundLimits:
        return LimitSearch(self._chain()).run(start)

    def service(self, table: Table, policy: Bools | Floats, time_averages: TimeAverages) -> Service:
        at_door, occupancies = self.states.with_arrival, self.states.occupancies
        admits = np.where(at_door == NONE, 0, admission_probability(table, policy)[at_door])
        time_share = self._chain().evaluate(admits).time_share
        # Poisson arrivals find the pool as it is on average over time. Little's law gives the rest.
        served = (time_share @ admits).clip(max=1)
        waiting = time_share @ occupancies.waiting
        served[served < _LOST_IN_ROUNDING] = waiting[waiting < _LOST_IN_ROUNDING] = 0
        throughput = self.per_class("arrival_rate") * served
        busy_with = throughput / self.per_class("service_rate") / self.servers
        waits = [float(jobs / rate) if rate else None for jobs, rate in zip(waiting, throughput, strict=True)]
        return Service(served.tolist(), float(busy_with.sum()), busy_with.tolist(), waits)

    def scaled(self, parameter: str, factor: float) -> dict[str, Any]:
        field, factor = ("arrival_rate", factor) if parameter == "load" else ("service_rate", 1 / factor)
        return {"classes": [dict(each) | {field: getattr(each, field) * factor} for each in self.classes]}

    @classmethod
    def swept_numbers(cls) -> dict[str, str]:
        return super().swept_numbers() | {name: name.replace("_", " ") for name in _SWEPT_CLASS_NUMBERS}

    def can_sweep(self, name: str) -> bool:
        if name in _SWEPT_CLASS_NUMBERS:
            return _SWEPT_CLASS_NUMBERS[name][0] < len(self.classes)
        return super().can_sweep(name)

    def with_numbers(self, numbers: Mapping[str, Any]) -> Self:
        classes = [dict(each) for each in self.classes]
        for name, (place, field) in _SWEPT_CLASS_NUMBERS.items():
            if name in numbers:
                classes[place][field] = numbers[name]
        of_pool = {name: value for name, value in numbers.items() if name not in _SWEPT_CLASS_NUMBERS}
        return super().with_numbers({**of_pool, "classes": classes})


def _size(servers: int, places: int, classes: int) -> Size:
    """The rows are an upper bound: they count a departure of every class, whether or not it is in service."""
    with_room, occupancies = (occupancy_count(servers, count, classes) for count in (places - 1, places))
    pairs = occupancies + 2 * classes * with_room
    return Size(occupancies + classes * with_room, pairs * (classes + min(classes, servers)))


def _sum_in_order(terms: Floats) -> Floats:
    """Sum each row from the left. The rounding of np.sum depends on the processor."""
    return np.cumsum(terms, axis=1)[:, -1]


def _slashed(counts: Ints) -> list[str]:
    return ["/".join(map(str, row)) for some in in_slices(counts.tolist()) for row in some]
