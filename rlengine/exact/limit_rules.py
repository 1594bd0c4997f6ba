"""The best limit rule of a task that admits or rejects jobs, and what its simplicity costs."""

import math
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from typing_extensions import TypedDict

from rlengine.exact.policies import TableLike, table_of
from rlengine.exact.policy_gain import PolicyGain
from rlengine.exact.solutions import Solution, solve
from rlengine.inputs import InputError
from rlengine.numerals import significant
from rlengine.tasks.admission import AdmissionKind, FoundLimits
from rlengine.tasks.table import Table


class LimitRuleData(TypedDict):
    """The best limit rule. `cost` is `best_gain` less its `gain`. Unless it `is_proved`, a better one may exist."""

    limits: list[int]
    gain: float
    best_gain: float
    cost: float
    is_proved: bool
    words: list[str]


@dataclass(frozen=True)
class LimitRule:
    """The result of `best_limit_rule`. It prints as the rule in words, with its cost."""

    limits: list[int]
    """Class k is admitted while fewer than `limits[k]` jobs are present in all."""
    gain: float
    best_gain: float
    """Of the best policy of any form."""
    is_proved: bool
    """False if the search stopped before it had ruled out every other limit rule."""
    words: list[str]

    def __str__(self) -> str:
        return "\n".join([*self.words, self.cost_in_words])

    @property
    def cost(self) -> float:
        """How much less it earns than the best policy."""
        return shortfall(self.gain, self.best_gain)

    @property
    def cost_in_words(self) -> str:
        earns = f"This rule earns {significant(self.gain, 6)}"
        if not self.cost:
            return f"{earns}, and no policy earns more."
        share = f" ({significant(100 * self.cost / abs(self.best_gain), 2)}%)" if self.best_gain else ""
        costs = f"{earns}, which is {significant(self.cost, 3)}{share} less than the best policy."
        if self.is_proved:
            return f"{costs} No other limit rule earns more."
        return f"{costs} It is the best that was found: the task is too large to rule out every other limit rule."

    def as_dict(self) -> LimitRuleData:
        return {
            "limits": self.limits,
            "gain": self.gain,
            "best_gain": self.best_gain,
            "cost": self.cost,
            "is_proved": self.is_proved,
            "words": self.words,
        }


_KNOWN: WeakKeyDictionary[Table, LimitRule] = WeakKeyDictionary()


def best_limit_rule(task: TableLike, *, best: Solution | None = None) -> LimitRule:
    """Find the limit rule with the highest gain on a pool, a line or a queue.

    `best` is the task's solution, if it is already known. The answer is kept for as long as the task lives.
    """
    table = table_of(task)
    if not isinstance(spec := table.naming, AdmissionKind):
        raise InputError("task", "only a task that admits or rejects jobs, such as a pool, has limit rules")
    if table not in _KNOWN:
        best = best or solve(table)
        found, gain = FoundLimits(spec.nearest_limits(table, best.policy), is_proved=True), best.start_gain
        if not best.policy[spec.rule_policy(table, "limits", found.limits)].all():
            found = spec.search_limits(found.limits)
            gain = PolicyGain(table, spec.rule_policy(table, "limits", found.limits), timed=True).start_gain
        is_proved = found.is_proved or not shortfall(gain, best.start_gain)
        _KNOWN[table] = LimitRule(found.limits, gain, best.start_gain, is_proved, spec.limits_in_words(found.limits))
    return _KNOWN[table]


def shortfall(gain: float, best: float) -> float:
    """Return how far `gain` is below `best`. A mere rounding error counts as 0."""
    return 0.0 if math.isclose(gain, best, rel_tol=1e-10) else best - gain
