"""What an experiment found: each run's final values, and their statistics.

A run that diverged keeps the values of its last finite step, and counts in every mean like any other.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NotRequired, TypeAlias, cast, get_args

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import Floats, Ints, Records
from rlengine.experiments import statistics
from rlengine.experiments.batches import Batch
from rlengine.experiments.plan import Condition, Plan
from rlengine.experiments.statistics import Difference, Spread, listed
from rlengine.experiments.sweeps import Point
from rlengine.interop.notebooks import Displayable
from rlengine.learning.learner import LearnerSettings

Measure: TypeAlias = Literal["greedy_gain", "rho", "reward_rate", "startup_rate", "long_run_rate"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
FINAL_VALUES = np.dtype([("seed", "i8"), ("steps", "i8"), *((name, "f8") for name in MEASURES), ("diverged", "?")])
"""A run's final values, with NaN where one does not exist. Stored results have this layout, so it must not change."""


class RunResult(TypedDict):
    """One run's final values."""

    seed: int
    steps: int
    greedy_gain: float | None
    rho: float | None
    reward_rate: float | None
    startup_rate: float | None
    long_run_rate: float | None
    diverged: bool


class MeanCurve(TypedDict):
    """A measure's mean over the runs at each `step`, with its 95% interval."""

    step: list[int]
    mean: list[float | None]
    low: list[float | None]
    high: list[float | None]


class Result(TypedDict):
    """One learner at one point of the sweep."""

    learner: LearnerSettings
    learner_number: int
    point: Point
    optimal_gain: float | None
    diverged: int
    greedy_gain: Spread
    rho: Spread | None
    reward_rate: Spread
    startup_rate: Spread
    long_run_rate: Spread
    curves: NotRequired[dict[str, MeanCurve]]
    runs: NotRequired[list[RunResult]]


class PairedComparison(TypedDict):
    """One result minus another, seed by seed. `result` and `baseline` are indices into `results`."""

    result: int
    baseline: int
    measures: dict[str, Difference]


class RunAddress(TypedDict):
    """One run: an index into `results`, and a seed."""

    result: int
    seed: int


class Conclusion(TypedDict, total=False):
    """What a finished experiment found. `question` is that of the ready-made experiment that it is, if any.

    `best_result` is the index of the result with the highest mean of the measure `ranked_by`. `worst_run` is the run in
    which that measure is furthest below the best gain.
    """

    task_title: str
    question: str | None
    finding: str
    ranked_by: Measure
    best_result: int
    worst_run: RunAddress


class ExperimentSummary(Conclusion):
    """An experiment's size, its statistics and its conclusion."""

    title: str
    runs: int
    steps: int
    seed: int
    startup: int
    sweep: dict[str, list[str | int | float]]
    results: list[Result]
    differences: list[PairedComparison]


@dataclass(frozen=True, eq=False, repr=False)
class Results(Displayable):
    """What an experiment found. `results[i]` is the `Result` of one learner at one point of the sweep."""

    summary: ExperimentSummary
    runs: Records
    """Results × runs, as `FINAL_VALUES`: `runs["greedy_gain"][0]` is the first result's gain on each seed."""

    def __repr__(self) -> str:
        return f"Results({self.summary['title']!r}, {len(self.runs)} × {self.summary['runs']:,} runs)"

    def __getitem__(self, number: int) -> Result:
        return self.summary["results"][number]

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def finding(self) -> str:
        """What the runs show, in a few sentences."""
        return self.summary["finding"]

    def difference(self, result: int, baseline: int) -> PairedComparison:
        """Subtract the result numbered `baseline` from the one numbered `result`, seed by seed."""
        return _compare(self.runs, result, baseline)

    def run_columns(self, number: int) -> dict[str, list[Any]]:
        """Return the final values of one result's runs, as a list for each field of `RunResult`."""
        runs = self.runs[number]
        return {
            name: listed(runs[name]) if name in MEASURES else runs[name].tolist() for name in FINAL_VALUES.names or ()
        }

    def as_json(self, *, runs: bool = True, curves: bool = True) -> ExperimentSummary:
        """Return the summary as REST gives it. `runs` and `curves` say whether each result includes those."""
        results = [result.copy() for result in self.summary["results"]]
        for number, result in enumerate(results):
            if not curves:
                del result["curves"]
            if runs:
                columns = self.run_columns(number)
                rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
                result["runs"] = cast(list[RunResult], rows)
        return {**self.summary, "results": results}


def summarize(plan: Plan, batches: Sequence[Sequence[Batch]], optimal_gains: Sequence[float]) -> Results:
    """Compute the results from each condition's finished batches and the best gain of its task."""
    spec = plan.spec
    finals = np.zeros((len(plan.conditions), spec.runs), FINAL_VALUES)
    results = [_result(plan, *each) for each in zip(plan.conditions, batches, optimal_gains, finals, strict=True)]
    summary = ExperimentSummary(
        title=spec.title or "",
        runs=spec.runs,
        steps=spec.steps,
        seed=spec.seed,
        startup=plan.startup,
        sweep=spec.sweep,
        results=results,
        differences=[_compare(finals, *pair) for pair in _pairs(plan.conditions)],
    )
    return Results(summary, finals)


def _result(plan: Plan, condition: Condition, batches: Sequence[Batch], optimal_gain: float, final: Records) -> Result:
    """Compute one condition's statistics, and write its runs' final values into `final`."""
    step, rho, reward, time = (
        np.concatenate([batch.readings[name] for batch in batches]) for name in ("step", "rho", "reward", "time")
    )
    gains = np.concatenate([batch.gains for batch in batches])
    has_rho, startup = condition.learner.traits.has_rho, int(np.searchsorted(plan.curve_steps, plan.startup))

    def rate(first: int | slice, last: int | slice) -> Floats:
        """Reward per unit of time between two points. A run that had diverged by then keeps its rate so far."""
        with np.errstate(all="ignore"):
            between = (reward[:, last] - reward[:, first]) / (time[:, last] - time[:, first])
        rates: Floats = np.where(np.isfinite(between), between, so_far[:, last])
        return rates

    with np.errstate(all="ignore"):
        so_far = reward / time
    final["seed"], final["steps"] = plan.spec.seed + np.arange(len(final)), step[:, -1]
    final["diverged"] = step[:, -1] < plan.spec.steps
    final["greedy_gain"], final["rho"] = gains[:, -1], rho[:, -1] if has_rho else np.nan
    final["reward_rate"], final["startup_rate"] = so_far[:, -1], so_far[:, startup]
    final["long_run_rate"] = rate(startup, -1)

    curves = {
        "greedy_gain": _curve(plan.gain_curve_steps, gains),
        **({"rho": _curve(plan.curve_steps, rho)} if has_rho else {}),
        "reward_rate": _curve(plan.curve_steps[1:], so_far[:, 1:]),
        "recent_rate": _curve(plan.curve_steps[1:], rate(slice(None, -1), slice(1, None))),
    }
    return Result(
        learner=condition.learner.settings(),
        learner_number=condition.learner_number,
        point=condition.point,
        optimal_gain=None if np.isnan(optimal_gain) else optimal_gain,
        diverged=int(final["diverged"].sum()),
        greedy_gain=statistics.spread(final["greedy_gain"]),
        rho=statistics.spread(final["rho"]) if has_rho else None,
        reward_rate=statistics.spread(final["reward_rate"]),
        startup_rate=statistics.spread(final["startup_rate"]),
        long_run_rate=statistics.spread(final["long_run_rate"]),
        curves=curves,
    )


def _curve(steps: Ints, values: Floats) -> MeanCurve:
    mean, low, high, _ = map(listed, statistics.means(values))
    return MeanCurve(step=steps.tolist(), mean=mean, low=low, high=high)


def _pairs(conditions: Sequence[Condition]) -> Iterator[tuple[int, int]]:
    """Choose what is compared: every two learners at the same point, or a lone learner's points with its first."""
    if conditions[-1].learner_number == 0:
        yield from ((number, 0) for number in range(1, len(conditions)))
        return
    for (baseline, one), (number, other) in itertools.combinations(enumerate(conditions), 2):
        # A learner that lacks a swept setting is compared with the other at each of its values.
        if one.learner_number != other.learner_number and (
            one.point.items() <= other.point.items() or other.point.items() <= one.point.items()
        ):
            yield number, baseline


def _compare(finals: Records, result: int, baseline: int) -> PairedComparison:
    values, baselines = (np.column_stack([finals[each][name] for name in MEASURES]) for each in (result, baseline))
    found = zip(MEASURES, statistics.differences(values, baselines), strict=True)
    return PairedComparison(
        result=result, baseline=baseline, measures={name: each for name, each in found if each["mean"] is not None}
    )
