"""Turn an experiment's finished batches into its results.

A run that diverged, or that met the cap on steps, keeps the values of its last step and counts in every final mean.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import numpy as np

from rlengine.arrays import Floats, Ints, Records
from rlengine.experiments import statistics
from rlengine.experiments.batches import Batch
from rlengine.experiments.conditions import Condition
from rlengine.experiments.measures import PER_EPISODE
from rlengine.experiments.plan import Plan
from rlengine.experiments.results import Results, compare, measures_in
from rlengine.experiments.scoring import Optimum
from rlengine.experiments.summary import ExperimentSummary, MeanCurve, Result

_MAX_EPISODE_POINTS = 1000
_MAX_EPISODE_POINTS_IN_ALL_RESULTS = 40_000
_VALUES_AVERAGED_AT_ONCE = 500_000
_RATES = ("reward_rate", "startup_rate", "long_run_rate")


def summarize(plan: Plan, batches: Iterable[Sequence[Batch]], optima: Sequence[Optimum]) -> Results:
    """Compute the results from each condition's finished batches and the optimum of its task."""
    spec, conditions = plan.spec, plan.conditions
    finals = np.zeros((len(conditions), spec.runs), _final_fields(plan))
    results, history = [], dict[str, Floats]()
    for number, (condition, own, optimum) in enumerate(zip(conditions, batches, optima, strict=True)):
        figures = _RunFigures(plan, own)
        for name in finals.dtype.names or ():
            finals[name][number] = figures.final(name) if _has(condition, name) else np.nan
        curves = {}
        for name, (points, values) in figures.curves(measures_in(finals)).items():
            if name not in history:
                history[name] = np.empty((len(conditions), *values.shape))
            history[name][number] = values if _has(condition, name) else np.nan
            if _has(condition, name):
                curves[name] = _mean_curve(spec.unit, points, statistics.in_stretches(values, points))
        results.append(_result(condition, optimum, finals[number], curves))

    discounting = conditions[0].scorer.discounting
    summary = ExperimentSummary(
        title=spec.title or "",
        runs=spec.runs,
        steps=spec.steps,
        episodes=spec.episodes,
        max_steps=spec.max_steps,
        seed=spec.seed,
        startup=plan.startup,
        sweep=spec.sweep,
        labels=spec.labels,
        state_labels=dict(_state_labels(plan)),
        value_gamma=discounting.gamma if discounting else None,
        results=results,
        differences=[compare(finals, *pair) for pair in _pairs(conditions)],
    )
    if spec.track:
        summary["track"] = {"state": spec.track.state, "action": spec.track.action}
    return Results(summary, finals, history)


def _final_fields(plan: Plan) -> list[tuple[str, str]]:
    """The fields of `RunResult` that this experiment has, with their types."""
    fields = [("seed", "i8"), ("steps", "i8"), *((name, "f8") for name in ("greedy_gain", "rho", *_RATES))]
    fields += [("diverged", "?"), ("q_distance", "f8")]
    if any(each.task.table.has_episodes or each.learner.time_limit for each in plan.conditions):
        fields += [("episodes", "i8"), ("episode_return", "f8"), ("episode_steps", "f8")]
    if any(each.scorer.discounting for each in plan.conditions):
        fields += [("greedy_value", "f8")]
    return fields + [("action_share", "f8")] * bool(plan.spec.track) + [("capped", "?")] * bool(plan.spec.episodes)


def _has(condition: Condition, name: str) -> bool:
    """Whether a figure means anything for this condition."""
    learner = condition.learner
    if name in ("episode_return", "episode_steps") and not (condition.task.table.has_episodes or learner.time_limit):
        return False
    if name in (*_RATES, "recent_rate", *PER_EPISODE.values()):
        return learner.traits.acts
    return name != "rho" or learner.traits.has_rho


class _RunFigures:
    """What was measured in all the runs of one condition. Every array has a row for each run."""

    def __init__(self, plan: Plan, batches: Sequence[Batch]) -> None:
        self._plan, self._points = plan, plan.timetable.points
        self._readings = np.concatenate([batch.readings for batch in batches])
        self._scores = np.concatenate([batch.scores for batch in batches])
        self._batches = batches

    def final(self, name: str) -> np.ndarray:
        """Return a field of `RunResult`."""
        spec, last, startup = self._plan.spec, self._readings[:, -1], int(self._points.searchsorted(self._plan.startup))
        stretches = {"reward_rate": (0, -1), "startup_rate": (0, startup), "long_run_rate": (startup, -1)}
        if name in stretches:
            return self._ratio("rate", *stretches[name])
        if name in PER_EPISODE.values():
            return self._ratio(name, startup, -1)
        if name == "seed":
            return spec.seed + np.arange(spec.runs)
        if name == "capped":
            return cast(np.ndarray, (last["episodes"] < spec.length) & ~last["diverged"])
        return self._scores[name][:, -1] if name in (self._scores.dtype.names or ()) else last[name]

    def curves(self, measures: Sequence[str]) -> dict[str, tuple[Ints, Floats]]:
        """Return the points of each curve, and the runs' values: at those points, or in every episode."""
        plan, points, before, after = self._plan, self._points, slice(None, -1), slice(1, None)
        scored = points[plan.timetable.is_scored]
        curves = {name: (scored, self._scores[name]) for name in self._scores.dtype.names or () if name in measures}
        if "greedy_value" in measures and any(
            each.scorer.discounting and each.scorer.discounting.gamma == 1 for each in plan.conditions
        ):
            curves["endless"] = (scored, np.isneginf(self._scores["greedy_value"]).astype(float))
        if any(each.learner.traits.has_rho for each in plan.conditions):
            curves["rho"] = (points, self._readings["rho"])
        curves["reward_rate"] = (points[1:], self._ratio("rate", slice(1), after))
        curves["recent_rate"] = (points[1:], self._ratio("rate", before, after))
        for place, name in enumerate(PER_EPISODE.values()):
            if name in measures and plan.spec.episodes:
                curves[name] = (
                    self._episode_points(),
                    np.concatenate([each.episodes[place] for each in self._batches]),
                )
            elif name in measures:
                curves[name] = (points[1:], self._ratio(name, before, after))
        return curves

    def _episode_points(self) -> Ints:
        """Every episode if there are few, and otherwise the last of each stretch."""
        episodes = self._plan.spec.length
        count = min(episodes, _MAX_EPISODE_POINTS, _MAX_EPISODE_POINTS_IN_ALL_RESULTS // len(self._plan.conditions) + 1)
        return episodes * np.arange(1, count + 1) // count

    def _ratio(self, name: str, first: int | slice, last: int | slice) -> Floats:
        """Divide one total by another between two points. A run that had stopped by then keeps its ratio so far."""
        amount, per = {
            "rate": ("reward", "time"),
            "episode_return": ("reward", "episodes"),
            "episode_steps": ("steps", "episodes"),
            "action_share": ("tracked_pair_visits", "tracked_state_visits"),
        }[name]
        start, end = self._readings[:, first], self._readings[:, last]
        has_stopped = start["steps"] == end["steps"]
        with np.errstate(all="ignore"):
            amounts, counts = (np.where(has_stopped, end[each], end[each] - start[each]) for each in (amount, per))
            # A stretch in which no episode ends counts as one, so that a learner gains nothing by never arriving.
            ratios: Floats = amounts / (np.maximum(counts, 1) if per == "episodes" else counts)
        return ratios


def _result(condition: Condition, optimum: Optimum, finals: Records, curves: dict[str, MeanCurve]) -> Result:
    result: dict[str, Any] = {
        "learner": condition.learner.settings(),
        "learner_number": condition.learner_number,
        "point": condition.point,
        "optimal_gain": optimum.gain,
        **{name: int(finals[name].sum()) for name in ("diverged", "capped") if name in (finals.dtype.names or ())},
        **{name: statistics.spread(finals[name]) for name in measures_in(finals)},
        "curves": curves,
    }
    if not condition.learner.traits.has_rho:
        result["rho"] = None
    if "greedy_value" in result:
        result |= {"optimal_value": optimum.value, "endless": int(np.isneginf(finals["greedy_value"]).sum())}
    return cast(Result, result)


def _mean_curve(unit: str, points: Ints, values: Floats) -> MeanCurve:
    # A few columns at a time, because averaging makes several copies of its input.
    blocks = np.array_split(values, min(1 + values.size // _VALUES_AVERAGED_AT_ONCE, len(points)), axis=1)
    mean, low, high, _ = map(statistics.listed, np.hstack([statistics.means(block) for block in blocks]))
    return cast(MeanCurve, {unit: points.tolist(), "mean": mean, "low": low, "high": high})


def _state_labels(plan: Plan) -> Iterator[tuple[str, str]]:
    """Yield each state that a setting names, in every way that it is written, with the task's label for it."""
    for each in plan.conditions:
        own, swept = each.learner.reference, each.point.get("reference")
        names = [entry.state for entry in (own, plan.spec.track) if entry and not isinstance(entry, str)]
        for name in [*names, *([str(swept["state"])] if isinstance(swept, dict) else [])]:
            yield name, each.task.label(each.task.table.state_number(name))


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
