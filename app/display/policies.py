"""A comparison of policies as a table and as charts. `policies/parts.html` puts them on a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlengine import Task
from rlengine.arrays import Floats
from rlengine.exact import ComparedPolicy, Comparison
from rlengine.exact.limit_rules import shortfall
from rlengine.numerals import significant
from rlengine.tasks.kind import Service

from ..kinds import presenter_of
from .charts import Chart, Look, Series
from .numbers import fixed, places_for, plain

_COLOURS = ("text", "side-1", "side-2", "side-3", "reward", "side-0", "muted")
# Policies often coincide, and one line must not hide another.
_LOOKS: tuple[Look, ...] = ("line", "dashed", "line", "dotted", "dashed")


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{plain(round(100 * share, 6), 1)}%"


def comparison_table(task: Task, comparison: Comparison) -> tuple[list[str], list[list[str]]]:
    """Headings, and a row of cells for each policy."""
    policies = comparison.policies
    until = f"{'time' if task.table.has_durations else 'step'} {plain(comparison.times[-1])}"
    columns = [
        ("gain", [fixed(each.gain, 6) for each in policies]),
        ("below the best", [plain(shortfall(each.gain, comparison.best_gain), 6) for each in policies]),
    ]
    if task.table.has_episodes:
        steps, returns = zip(*map(_episode_cells, policies), strict=True)
        columns += [("steps per episode", list(steps)), ("return per episode", list(returns))]
    if services := [each.service for each in policies if each.service]:
        columns += _service_columns(task, services)
    columns += [
        (f"start-up total by {until}", [fixed(each.from_start[-1], 2) for each in policies]),
        (f"recovery total by {until}", [fixed(each.from_state[-1], 2) for each in policies]),
    ]
    headings, cells = zip(*columns, strict=True)
    return list(headings), [list(row) for row in zip(*cells, strict=True)]


def _service_columns(task: Task, services: list[Service]) -> list[tuple[str, list[str]]]:
    presenter = presenter_of(task)

    def by_class(heading: str, figures: list[list[str]]) -> list[tuple[str, list[str]]]:
        classes = zip(presenter.customer_classes(), zip(*figures, strict=True), strict=True)
        return [(f"{heading}, {name}" if name else heading, list(cells)) for name, cells in classes]

    columns = by_class("served", [list(map(_percent, each.served)) for each in services])
    if any(any(each.wait) for each in services):
        waits = [["–" if wait is None else significant(wait, 3) for wait in each.wait] for each in services]
        columns += by_class("mean wait", waits)
    columns.append(("servers busy", [_percent(each.busy) for each in services]))
    if presenter.classes_differ_in_service:
        columns += by_class("busy", [list(map(_percent, each.busy_with)) for each in services])
    return columns


def _episode_cells(each: ComparedPolicy) -> tuple[str, str]:
    if each.episode is None:
        return "unknown", "unknown"
    steps, total = each.episode["steps"], each.episode["total_reward"]
    return "may never end" if steps is None else fixed(steps, 1), fixed(total, places_for(total))


@dataclass(frozen=True)
class ComparisonView:
    task: Task
    comparison: Comparison

    @cached_property
    def table(self) -> tuple[list[str], list[list[str]]]:
        return comparison_table(self.task, self.comparison)

    @property
    def unit(self) -> str:
        return "unit of time" if self.task.table.has_durations else "step"

    @property
    def recovery_state(self) -> str:
        return self.task.label(self.task.table.state_number(self.comparison.state))

    def style(self, each: ComparedPolicy) -> tuple[str, Look]:
        number = self.comparison.policies.index(each)
        return _COLOURS[number % len(_COLOURS)], _LOOKS[number % len(_LOOKS)]

    @cached_property
    def equals(self) -> list[ComparedPolicy]:
        """The best-earning policies that have one gain and yet collect different totals, if there are such."""
        policies = self.comparison.policies
        for one in sorted(policies, key=lambda each: -each.gain):
            group = [each for each in policies if not shortfall(each.gain, one.gain)]
            if not all(np.allclose(_both_curves(each), _both_curves(one), rtol=1e-6, atol=0) for each in group):
                return group
        return []

    @property
    def baseline(self) -> ComparedPolicy:
        """The policy that leads are measured from: the one of `equals` that starts worst, or else the best earner."""
        if self.equals:
            return min(self.equals, key=lambda each: each.from_start[-1])
        return max(self.comparison.policies, key=lambda each: each.gain)

    @property
    def totals(self) -> list[Chart]:
        """Cumulative reward, from the start and from the chosen state."""
        policies = self.comparison.policies
        return [
            self._chart("Start-up: from the start", policies, [each.from_start for each in policies]),
            self._chart(f"Recovery: from {self.recovery_state}", policies, [each.from_state for each in policies]),
        ]

    @property
    def leads(self) -> list[Chart]:
        """Each total minus the baseline's, because a small difference is hard to see in the totals themselves."""
        policies, base = self.equals or self.comparison.policies, self.baseline
        return [
            self._chart("Lead in start-up", policies, [_lead(each.from_start, base.from_start) for each in policies]),
            self._chart("Lead in recovery", policies, [_lead(each.from_state, base.from_state) for each in policies]),
        ]

    def _chart(self, title: str, policies: Sequence[ComparedPolicy], curves: Sequence[Floats]) -> Chart:
        series = [
            Series(each.name, self.style(each)[0], curve, self.style(each)[1])
            for each, curve in zip(policies, curves, strict=True)
        ]
        return Chart(title, self.comparison.times, series, "time" if self.task.table.has_durations else "steps")


def _both_curves(each: ComparedPolicy) -> Floats:
    return np.concatenate((each.from_start, each.from_state))


def _lead(curve: Floats, base: Floats) -> Floats:
    """Subtract `base`. A mere rounding error becomes 0, or a chart would stretch it to its full height."""
    return np.where(np.isclose(curve, base, rtol=1e-11, atol=0), 0, curve - base)
