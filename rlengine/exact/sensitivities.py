"""Will a policy hold? What it earns as one parameter of its task changes, and where it should be replaced."""

from bisect import bisect_left
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from rlengine.exact.choices import ChoiceLike, given_policy
from rlengine.exact.limit_rules import best_limit_rule, shortfall
from rlengine.exact.policies import PairPolicy
from rlengine.exact.policy_gain import PolicyGain
from rlengine.exact.solutions import solve
from rlengine.exact.solver.budget import Unsolvable
from rlengine.inputs import DescribedAs, Fraction, InputError, Number, listing, parse
from rlengine.interop.notebooks import Displayable
from rlengine.interop.progress import showing_progress
from rlengine.numerals import significant
from rlengine.tasks.admission import AdmissionKind
from rlengine.tasks.task import NO_MAX_SIZE, AnySpec, Task, TaskLike, load_task

Spread = Annotated[Number, Field(ge=0.03, le=0.9)]
_CASES_EACH_WAY = 3
_ROUNDING = 1e-10


@dataclass(frozen=True)
class ChangedCase:
    """The gains of the policy and of the best policy, once the parameter has changed by `percent`."""

    percent: int
    gain: float
    best_gain: float


@dataclass(frozen=True)
class Replacement:
    """A change of the parameter, in whole `percent`, at which another policy earns enough more to take over."""

    percent: int
    gain: float
    new_gain: float
    limits: list[int] | None
    """The limit rule to change to. None stands for the best policy of `task`."""
    task: Annotated[dict[str, Any], DescribedAs(AnySpec)]
    """The spec with the parameter changed."""


class SensitivityData(TypedDict):
    """`lower` and `upper` are the nearest changes at which to replace the policy, or null where it holds."""

    parameter: str
    cases: list[ChangedCase]
    lower: Replacement | None
    upper: Replacement | None
    missing: dict[str, str]
    """Why a case is left out, by its change, such as "−30%"."""
    words: list[str]


@dataclass(frozen=True, repr=False)
class Sensitivity(Displayable):
    """The result of `sensitivity`. It prints as its verdict in `words`."""

    parameter: str
    cases: list[ChangedCase]
    lower: Replacement | None
    """The smallest fall of the parameter at which to replace the policy, or None if it holds in all those cases."""
    upper: Replacement | None
    """The same for a rise."""
    missing: dict[str, str]
    words: list[str]

    def __repr__(self) -> str:
        return "\n".join(self.words)

    def as_dict(self) -> SensitivityData:
        return cast(SensitivityData, asdict(self))


@showing_progress("Varying the task")
def sensitivity(
    task: TaskLike, policy: ChoiceLike, parameter: str = "load", *, spread: float = 0.3, tolerance: float = 0.01
) -> Sensitivity:
    """Keep `policy` as it is while a parameter of `task` changes, and compare it with the best for each case.

    Args:
        task: A preset's name, a spec or a `Task`.
        policy: In any form. "best" and "best-limits" are those of the unchanged task.
        parameter: "load" or "service_time" for a pool or a line, "service_time" for a queue, and for any other kind a
            field that holds a fractional number.
        spread: The largest change each way, as a share of the parameter.
        tolerance: The policy should be replaced where the replacement's lead exceeds this share of its gain. A limit
            rule is replaced by the best limit rule, and any other policy by the best policy.
    """
    task = load_task(task)
    spread = parse(TypeAdapter(Spread), spread, "spread")
    tolerance = parse(TypeAdapter(Fraction), tolerance, "tolerance")
    if parameter not in (variations := task.spec.variations()):
        choices = f"choose from {listing(variations)}" if variations else "nor has it any other"
        raise InputError("parameter", f"this task has no parameter {parameter!r} that can be varied; {choices}")
    study = _Study(task, given_policy(task.table, policy), parameter, tolerance)
    steps = [round(100 * spread * number / _CASES_EACH_WAY) for number in range(1, _CASES_EACH_WAY + 1)]
    if (now := study.work_out(0, judges=True)) is None:
        lower, upper = study.walk([-step for step in steps]), study.walk(steps)
    else:
        lower = upper = now
        for step in steps:
            study.try_case(-step, judges=False)
            study.try_case(step, judges=False)
    cases = [study.cases[percent] for percent in sorted(study.cases) if abs(percent) in (0, *steps)]
    return Sensitivity(parameter, cases, lower, upper, study.missing, study.verdict(cases, lower, upper))


def signed_percent(percent: int) -> str:
    return f"{'+' if percent > 0 else ''}{significant(percent)}%"


class _Study:
    """Works out the cases one at a time, and keeps only their figures, since their tables may be large."""

    def __init__(self, task: Task, policy: PairPolicy, parameter: str, tolerance: float) -> None:
        self._task, self._policy, self._parameter, self._tolerance = task, policy, parameter, tolerance
        spec = task.spec
        self._limited = spec if isinstance(spec, AdmissionKind) and spec.limits_of(task.table, policy) else None
        self._is_proved = True
        self.cases: dict[int, ChangedCase] = {}
        self.missing: dict[str, str] = {}

    def walk(self, percents: list[int]) -> Replacement | None:
        """Work out the cases on one side, outwards. Bisect between the last that holds and the first that does not."""
        holds, first = 0, None
        for percent in percents:
            if found := self.try_case(percent, judges=first is None):
                first = found
            elif first is None:
                holds = percent
        if first is None:
            return None
        way = 1 if first.percent > 0 else -1
        between, judged = range(holds + way, first.percent, way), cache(lambda at: self.try_case(at, judges=True))
        place = bisect_left(between, True, key=lambda percent: judged(percent) is not None)
        return judged(between[place]) if place < len(between) else first

    def try_case(self, percent: int, *, judges: bool) -> Replacement | None:
        try:
            return self.work_out(percent, judges=judges)
        except (InputError, Unsolvable) as refusal:
            self.missing[signed_percent(percent)] = str(refusal)
            return None

    def work_out(self, percent: int, *, judges: bool) -> Replacement | None:
        """Record a case. If it also `judges` the policy, return what should replace it there, if anything."""
        task, spec = self._task, self._task.spec
        if percent:
            task = load_task(dict(spec) | spec.scaled(self._parameter, 1 + percent / 100), NO_MAX_SIZE)
            if not task.table.has_same_pairs(self._task.table):
                raise InputError("task", "its states or legal actions change, so the policy no longer fits it")
        best, gain = solve(task), PolicyGain(task.table, self._policy, timed=True).start_gain
        self.cases[percent] = ChangedCase(percent, gain, best.start_gain)
        rounding = _ROUNDING * np.abs(task.table.reward).max() / task.table.duration.max()

        def leads(new_gain: float) -> bool:
            return bool(shortfall(gain, new_gain) > self._tolerance * abs(new_gain) + rounding)

        if not (judges and leads(best.start_gain)):
            return None
        if not self._limited:
            return Replacement(percent, gain, best.start_gain, None, task.spec.as_json())
        rule = best_limit_rule(task, best=best)
        self._is_proved &= rule.is_proved
        return Replacement(percent, gain, rule.gain, rule.limits, task.spec.as_json()) if leads(rule.gain) else None

    def verdict(self, cases: list[ChangedCase], lower: Replacement | None, upper: Replacement | None) -> list[str]:
        name, rival = self._task.spec.variations()[self._parameter], "limit rule" if self._limited else "policy"
        standard = f"no other {rival} earns over {significant(100 * self._tolerance)}% more"
        if lower and lower is upper:
            words = [f"It should be changed as things are. {self._advice(lower)}"]
        else:
            least = signed_percent(lower.percent + 1 if lower else cases[0].percent)
            most = signed_percent(upper.percent - 1 if upper else cases[-1].percent)
            words = [f"It holds while the {name} changes by {least} to {most}: there, {standard}."]
            words += [
                f"At {signed_percent(each.percent)}, change it. {self._advice(each)}" for each in (lower, upper) if each
            ]
        if not self._is_proved:
            words.append("The task is too large to search every limit rule, so a better one may have been missed.")
        return words + [f"The case {change} is left out: {cause}." for change, cause in self.missing.items()]

    def _advice(self, replacement: Replacement) -> str:
        earns = f"earns {significant(replacement.new_gain, 6)} against {significant(replacement.gain, 6)}"
        if self._limited and replacement.limits:
            return " ".join([f"The following rule {earns}.", *self._limited.limits_in_words(replacement.limits)])
        return f"The best policy for that case {earns}."
