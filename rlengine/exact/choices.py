"""Ways to name a policy: the best, a discounted best, a rule of the task's own kind, or action by action."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self, TypeAlias, runtime_checkable

import numpy as np
from pydantic import Discriminator, Field, Tag, TypeAdapter, ValidationError, create_model, model_validator

from rlengine.arrays import Bools
from rlengine.exact.limit_rules import LimitRule, best_limit_rule
from rlengine.exact.policies import PairPolicy, PolicyLike, read_policy
from rlengine.exact.solutions import Solution, solve
from rlengine.inputs import Fraction, InputError, Name, Spec, inside, parse
from rlengine.tasks.kind import TaskKind
from rlengine.tasks.kinds import KINDS
from rlengine.tasks.table import Probability, Table
from rlengine.tasks.task import Task

USUAL_GAMMA = 0.9
Solver: TypeAlias = Callable[[float | None], Solution]
"""The task's solution for a γ, or for none."""
NamedActions = dict[
    Name,
    Annotated[
        Annotated[list[Name], Tag("<list>")] | Annotated[dict[Name, Probability], Tag("<probabilities>")],
        Discriminator(lambda actions: "<probabilities>" if isinstance(actions, Mapping) else "<list>"),
    ],
]
"""A policy as a request gives it: for each state, its equally likely actions or the probability of each action."""


class _GeneralRule(Spec):
    gamma: Fraction | None = Field(None, description="The best policy under this discount.")
    actions: NamedActions | None = Field(
        None, description="Each state's equally likely actions, or `{action: probability}`."
    )

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if sum(given is not None for _, given in self) != 1:
            *most, last = type(self).model_fields
            raise ValueError(f"give exactly one of {', '.join(most)} and {last}")
        return self


if TYPE_CHECKING:  # A type checker cannot follow types that are made from `KINDS`.
    PolicyRule: TypeAlias = _GeneralRule
    _Word: TypeAlias = str
else:
    PolicyRule = create_model(
        "PolicyRule",
        __base__=_GeneralRule,
        __doc__="A policy, given in one of these ways.",
        **{name: (field, None) for kind in KINDS.values() for name, field in kind.rule_fields.items()},
    )
    _Word = Literal["best", "random", *(word for kind in KINDS.values() for word in kind.rule_words)]

Choice = Annotated[
    Annotated[_Word, Tag("<word>")] | Annotated[PolicyRule, Tag("<rule>")],
    Discriminator(lambda choice: "<word>" if isinstance(choice, str) else "<rule>"),
]


@runtime_checkable
class _AgentLike(Protocol):
    @property
    def task(self) -> Task: ...
    @property
    def policy(self) -> Bools: ...


@runtime_checkable
class _RunLike(Protocol):
    @property
    def agent(self) -> _AgentLike: ...


ChoiceLike: TypeAlias = str | PolicyRule | Mapping[str, Any] | PolicyLike | LimitRule | Solution | _AgentLike | _RunLike
_CHOICE: TypeAdapter[str | PolicyRule] = TypeAdapter(Choice)


def given_policy(table: Table, choice: ChoiceLike, field: str = "policy") -> PairPolicy:
    """Return the policy that `choice` gives or names, with an entry for each pair. Errors name `field`."""
    with inside(field):
        return chosen_policy(table, choice, partial(solve, table))


def chosen_policy(table: Table, choice: ChoiceLike, solver: Solver) -> PairPolicy:
    """The same, with solutions from `solver`. An error names a field of the choice."""
    if isinstance(choice, _RunLike):
        choice = choice.agent
    if isinstance(choice, Solution | _AgentLike):
        if not table.has_same_pairs(choice.table if isinstance(choice, Solution) else choice.task.table):
            raise InputError("", "it was found on a task with other states or actions")
        return read_policy(table, choice.policy, "")
    if isinstance(choice, LimitRule):
        choice = {"limits": choice.limits}
    spec = table.naming if isinstance(table.naming, TaskKind) else None
    if not isinstance(choice, str | PolicyRule) and not _is_rule(table, choice):
        return read_policy(table, choice, "")
    rule = parse(_CHOICE, choice)
    if isinstance(rule, str):
        if rule == "best":
            return solver(None).policy
        if rule == "random":
            return np.ones(table.pair_count, bool)
        if spec is None or rule not in spec.rule_words:
            raise InputError("", f"{rule} is for a task of kind {_kinds_with(rule)}")
        if rule == "best-limits":
            return spec.rule_policy(table, "limits", best_limit_rule(table, best=solver(None)).limits)
        return spec.rule_policy(table, rule)
    if rule.gamma is not None:
        return solver(rule.gamma).policy
    if rule.actions is not None:
        return read_policy(table, rule.actions, "actions")
    name, parameter = next((name, given) for name, given in rule if given is not None)
    if spec is None or name not in spec.rule_fields:
        raise InputError(name, f"it is for a task of kind {_kinds_with(name)}")
    return spec.rule_policy(table, name, parameter)


def _is_rule(table: Table, choice: object) -> bool:
    """Tell a rule from a policy by states. If a state is named like a rule's field, a valid rule comes first."""
    if not isinstance(choice, Mapping) or not any(name in choice for name in PolicyRule.model_fields):
        return False
    if set(table.states).isdisjoint(map(str, choice)):
        return True
    try:
        PolicyRule.model_validate(choice)
    except ValidationError:
        return False
    return True


def _kinds_with(rule: str) -> str:
    return " or ".join(name for name, kind in KINDS.items() if rule in (*kind.rule_words, *kind.rule_fields))


def best_choices(gamma: float | None) -> dict[str, ChoiceLike]:
    """Return the best policy for the average reward and, if `gamma` is given, the best under that discount."""
    return {"Best": "best"} if gamma is None else {"Best": "best", f"Best at γ = {gamma:.12g}": {"gamma": gamma}}


def usual_choices(task: Task, best: Bools, gamma: float | None = USUAL_GAMMA) -> dict[str, ChoiceLike]:
    """Return the policies that are worth comparing on this task, whose best policy is `best`."""
    return {**best_choices(gamma), **task.spec.usual_rules(task.table, best)}
