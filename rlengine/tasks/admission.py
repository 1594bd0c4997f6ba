"""What the kinds of task have in common whose only decision is to admit or reject a customer.

In their tables, a state's first pair admits the customer and its last pair rejects. A state with no room has only
the pair that rejects.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, TypeAdapter

from rlengine.arrays import Bools, Floats, Ints
from rlengine.inputs import InputError, Positive, Whole, parse
from rlengine.tasks.kind import NamedRules, TaskKind
from rlengine.tasks.table import Table

ACCEPT_ALL: NamedRules = {"Accept all": "accept-all"}
Limits = Annotated[
    list[Whole] | None, Field(description="For each class, admit while fewer jobs than this are present in all.")
]
_FACTOR_WORDS = {"load": "factor on arrival rates", "service_time": "factor on service times"}
_FACTOR: TypeAdapter[float] = TypeAdapter(Positive)


class Arrivals(NamedTuple):
    """What each state knows about the job that it decides on. Where there is nothing to decide, it means nothing."""

    job_class: Ints
    present: Ints
    """The jobs already in service or waiting, of all classes."""


class FoundLimits(NamedTuple):
    limits: list[int]
    is_proved: bool
    """Whether every other limit rule has been ruled out."""


class AdmissionKind(TaskKind):
    """A *limit rule* admits each class while fewer jobs are present, in all, than that class's limit."""

    rule_words = ("accept-all", "best-limits")
    rule_fields: ClassVar = {"limits": Limits}
    factors: ClassVar[tuple[str, ...]] = ("load", "service_time")
    """What `scaled` can multiply, for a sweep or for a test of whether a policy holds."""

    @abstractmethod
    def class_names(self) -> list[str]:
        """Return a name for each class of jobs. If the kind has no classes, its one name is empty."""

    @abstractmethod
    def most_jobs(self) -> int:
        """Return how many jobs can be present at once."""

    @abstractmethod
    def arrivals(self) -> Arrivals:
        """Return, for each state, the class that arrives and the jobs that it finds."""

    def job_counts(self) -> dict[str, Ints]:
        """Return what else the states know, if anything: arrays of states × classes, each under a Python name."""
        return {}

    def variations(self) -> dict[str, str]:
        return {name: name.replace("_", " ") for name in self.factors}

    @classmethod
    def swept_numbers(cls) -> dict[str, str]:
        return super().swept_numbers() | {name: _FACTOR_WORDS[name] for name in cls.factors}

    def with_numbers(self, numbers: Mapping[str, Any]) -> Self:
        """The factors apply last, so that they also scale a rate that is swept."""
        spec = super().with_numbers({name: value for name, value in numbers.items() if name not in self.factors})
        for name in self.factors:
            if name in numbers:
                spec = spec.model_validate(dict(spec) | spec.scaled(name, parse(_FACTOR, numbers[name], name)))
        return spec

    def rule_policy(self, table: Table, rule: str, parameter: Any = None) -> Bools:
        if rule == "accept-all":
            return admission_policy(table, np.ones(len(table.states), bool))
        if len(parameter) != (classes := len(self.class_names())):
            wanted = "just one" if classes == 1 else f"one for each of the {classes} classes"
            raise InputError(rule, f"give {wanted}, not {len(parameter)}")
        job_class, present = self.arrivals()
        return admission_policy(table, present < np.array(parameter)[job_class])

    def usual_rules(self, table: Table, best: Bools) -> NamedRules:
        return {"Best limit rule": "best-limits", **ACCEPT_ALL}

    def nearest_limits(self, table: Table, policy: Bools | Floats) -> list[int]:
        """Return the limits that agree with `policy` in the most states and, among those, the lowest."""
        (job_class, present), decides = self.arrivals(), has_choice(table)
        leaning = np.sign(admission_probability(table, policy) - 0.5)
        agreement = np.zeros((len(self.class_names()), self.most_jobs() + 1))
        np.add.at(agreement, (job_class[decides], present[decides] + 1), leaning[decides])
        limits: list[int] = agreement.cumsum(axis=1).argmax(axis=1).tolist()
        return limits

    def limits_of(self, table: Table, policy: Bools | Floats) -> list[int] | None:
        """Return the limits of a policy that is a limit rule, and None for any other."""
        limits = self.nearest_limits(table, policy)
        return limits if np.array_equal(self.rule_policy(table, "limits", limits), policy > 0) else None

    def search_limits(self, start: list[int]) -> FoundLimits:
        """Look for limits that earn more than `start`. A kind whose best policy is a limit rule needs no search."""
        return FoundLimits(start, is_proved=False)

    def limit_in_words(self, limit: int) -> str:
        """Say when a limit above 0 admits a job."""
        if limit >= self.most_jobs():
            return "whenever there is room"
        return "only when no job is present" if limit == 1 else f"while fewer than {limit} jobs are present"

    def limits_in_words(self, limits: list[int]) -> list[str]:
        """Return a limit rule as sentences. Classes with the same limit share one."""
        classes: dict[int, list[str]] = {}
        for name, limit in zip(self.class_names(), limits, strict=True):
            classes.setdefault(min(limit, self.most_jobs()), []).append(name or "a job")
        sentences = []
        for limit, (*most, last) in classes.items():
            who = f"{', '.join(most)} {'and' if limit else 'or'} {last}" if most else last
            sentences.append(f"Admit {who} {self.limit_in_words(limit)}." if limit else f"Never admit {who}.")
        return sentences


def has_choice(table: Table) -> Bools:
    """Return, for each state, whether a job can be admitted there."""
    return np.diff(table.pair_start) > 1


def admission_policy(table: Table, admits: Bools) -> Bools:
    """Return the policy that admits in the states marked in `admits`, if there is room, and rejects elsewhere."""
    policy = np.zeros(table.pair_count, bool)
    policy[np.where(admits, table.pair_start[:-1], table.pair_start[1:] - 1)] = True
    return policy


def may_admit(table: Table, policy: Bools) -> Bools:
    """Return, for each state, whether admitting is among the policy's actions."""
    admits: Bools = policy[table.pair_start[:-1]] & has_choice(table)
    return admits


def may_reject(table: Table, policy: Bools) -> Bools:
    """Return, for each state, whether rejecting is among the policy's actions."""
    rejects: Bools = policy[table.pair_start[1:] - 1]
    return rejects


def admission_probability(table: Table, policy: Bools | Floats) -> Floats:
    """Return, for each state, the probability that the policy admits. It has a bool or a probability for each pair."""
    weights, first_pairs = policy.astype(np.float64), table.pair_start[:-1]
    admitting = may_admit(table, policy > 0) * weights[first_pairs]
    probability: Floats = admitting / np.add.reduceat(weights, first_pairs)
    return probability
