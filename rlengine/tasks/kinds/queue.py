"""Tasks of kind `queue`: access control, in which customers of several classes compete for servers."""

from typing import Annotated, Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rlengine.arrays import Bools, Floats, Ints
from rlengine.inputs import Count, Fraction, Number, Spec
from rlengine.tasks.admission import ACCEPT_ALL, AdmissionKind, Arrivals, admission_probability, may_admit
from rlengine.tasks.kind import NamedRules, Service, Size, TimeAverages
from rlengine.tasks.table import Probability, Table, build_table, scaled_to_one

T = TypeVar("T", bound=np.generic)
States = TypeVar("States", int, Ints)

ACTIONS = ("accept", "reject")
Thresholds = Annotated[
    list[Count | None] | None,
    Field(description="In a `queue`, the fewest free servers with which each class is accepted; null for never."),
]


class CustomerClass(Spec):
    reward: Number = Field(description="Paid when such a customer is accepted.")
    share: Probability = Field(description="The probability that the next customer is of this class.")


class QueueSpec(AdmissionKind):
    """Accept or reject one customer a step; then busy servers may finish; then the next customer comes."""

    kind: Literal["queue"] = "queue"
    servers: Count = 10
    release: Fraction = Field(0.06, description="The probability that a busy server frees in one step.")
    classes: list[CustomerClass] = Field(
        default=[CustomerClass(reward=reward, share=0.25) for reward in (1, 2, 4, 8)], min_length=1, fail_fast=True
    )

    rule_fields: ClassVar = {**AdmissionKind.rule_fields, "thresholds": Thresholds}
    factors = ("service_time",)  # One customer comes in every step, so the load has no other dial.

    def size(self) -> Size:
        levels, classes = self.servers + 1, len(self.classes)
        return Size(levels * classes, (levels * (levels + 1) - 1) * classes**2)

    def build(self) -> Table:
        classes = len(self.classes)
        shares = scaled_to_one(np.array([each.share for each in self.classes]), "classes.share")
        rewards = np.array([each.reward for each in self.classes])
        finishing = self._finishing()
        blocks = []
        for free in range(self.servers + 1):
            for action in range(0 if free else 1, 2):
                taken = 1 - action
                busy = self.servers - free + taken
                waiting, finished, following = np.indices((classes, busy + 1, classes)).reshape(3, -1)
                blocks.append(
                    (
                        free * classes + waiting,
                        np.full(len(waiting), action),
                        (free - taken + finished) * classes + following,
                        finishing[busy][finished] * shares[following],
                        rewards[waiting] if taken else np.zeros(len(waiting)),
                    )
                )
        state, actions, next_state, probability, reward = map(np.concatenate, zip(*blocks, strict=True))
        return build_table(
            states=[f"{free} free, class {each + 1}" for free in range(self.servers + 1) for each in range(classes)],
            actions=ACTIONS,
            start=np.concatenate([np.zeros(self.servers * classes), shares]),
            state=state,
            action=actions,
            next_state=next_state,
            probability=probability,
            reward=reward,
        )

    def _finishing(self) -> list[Floats]:
        """For each number of busy servers, the binomial distribution of how many finish, by Pascal's rule."""
        distributions = [np.ones(1)]
        for _ in range(self.servers):
            fewer = distributions[-1]
            distributions.append(np.append(fewer * (1 - self.release), 0) + np.append(0, fewer * self.release))
        return distributions

    def free_and_class(self, state: States) -> tuple[States, States]:
        """Return a state's number of free servers, and the class of the customer who waits for a decision."""
        return divmod(state, len(self.classes))

    def by_class(self, state_values: NDArray[T]) -> NDArray[T]:
        """Arrange one value for each state as classes × free servers."""
        return state_values.reshape(self.servers + 1, len(self.classes)).T

    def label(self, table: Table, state: int) -> str:
        free, waiting = self.free_and_class(state)
        rewards = [each.reward for each in self.classes]
        if rewards.count(rewards[waiting]) > 1:
            return table.states[state]
        return f"{free} free, pays {rewards[waiting]:g}"

    def class_names(self) -> list[str]:
        return [f"class {number + 1}" for number in range(len(self.classes))]

    def most_jobs(self) -> int:
        return self.servers

    def arrivals(self) -> Arrivals:
        free, waiting = self.free_and_class(np.arange(self.size().states))
        return Arrivals(waiting, self.servers - free)

    def rule_policy(self, table: Table, rule: str, parameter: Any = None) -> Bools:
        if rule == "thresholds":
            parameter = [0 if fewest_free is None else self.servers + 1 - fewest_free for fewest_free in parameter]
        return super().rule_policy(table, rule, parameter)

    def usual_rules(self, table: Table, best: Bools) -> NamedRules:
        return dict(ACCEPT_ALL)  # The best policy is itself a limit rule.

    def thresholds_of(self, table: Table, policy: Bools) -> list[int | None]:
        """Return the fewest free servers with which `policy` accepts each class, or None where it never does."""
        return [int(admits.argmax()) or None for admits in self.by_class(may_admit(table, policy))]

    def settling_time(self, table: Table) -> float:
        return max(3 / max(self.release, 1e-3), 20)

    def recovery_state(self) -> int:
        return 0  # No server is free.

    def service(self, table: Table, policy: Bools | Floats, time_averages: TimeAverages) -> Service:
        admits = self.by_class(admission_probability(table, policy))
        shares = self.by_class(table.start)[:, self.servers]
        # A customer's class is independent of the free servers, so those move as in a queue with a single class.
        merged = self.model_copy(update={"classes": [CustomerClass(reward=0, share=1)]})
        levels = table if len(self.classes) == 1 else merged.build()
        admitted = (shares @ admits).clip(max=1)
        merged_policy = np.where(levels.pair_action == 0, admitted[levels.pair_state], 1 - admitted[levels.pair_state])
        served = np.minimum(time_averages(levels, merged_policy, list(admits)), 1)
        (working,) = time_averages(levels, merged_policy, [self.servers - np.arange(self.servers + 1) + admitted])
        # All classes stay equally long, so they share the servers as they share the admissions.
        busy, taken = working / self.servers, served * shares
        return Service(
            served=[part if share else None for part, share in zip(served.tolist(), shares, strict=True)],
            busy=busy,
            busy_with=(busy * taken / taken.sum() if taken.any() else busy * shares).tolist(),
            wait=[0.0 if part else None for part in taken],
        )

    def scaled(self, parameter: str, factor: float) -> dict[str, Any]:
        return {"release": self.release / factor}
