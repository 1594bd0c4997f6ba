"""The line charts of an experiment: learning curves and sensitivity curves, with their 95% bands."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from rlengine.arrays import Floats
from rlengine.experiments import Results
from rlengine.experiments.measures import MEASURE_TITLES, Measure
from rlengine.experiments.names import learner_names, point_in_words, swept_in_words
from rlengine.experiments.results import ResultCurve
from rlengine.experiments.scales import LARGEST_DRAWN, drawable, wants_log_axis
from rlengine.experiments.summary import ExperimentSummary, Result, optimum_of
from rlengine.experiments.sweeps import SweptValue

from ..charts import SIDE_COLOURS, Chart, Series
from .words import worth_showing

COLOURS = (*SIDE_COLOURS, "reward", "group-5", "group-6", "group-7")
_ZOOM = 4
"""A curve gets a second chart, without its first tenth, if that magnifies it this many times."""


class ChartedResult(NamedTuple):
    """A result that the charts show."""

    number: int
    name: str
    colour: str


def _line_with_band(label: str, colour: str, *mean_low_high: Iterable[float | None]) -> Series:
    mean, low, high = map(drawable, mean_low_high)
    return Series(label, colour, mean, "line" if len(mean) > 1 else "points", low, high)


def _optimum_line(measure: str, optima: Iterable[float | None]) -> Series:
    return Series("best value" if measure == "greedy_value" else "best gain", "muted", drawable(optima), "dashed")


def curve_charts(results: Results, charted: Sequence[ChartedResult]) -> Iterator[Chart]:
    """Yield a chart of learning curves for each measure."""
    colours = {each.number: each.colour for each in charted}
    for measure in worth_showing(results.summary, results.curve_measures):
        curves = [curve for curve in results.curves(measure) if curve.result in colours]
        if measure == "greedy_value" and measure in results.history and any(_has_endless_runs(each) for each in curves):
            curves = [_median_curve(each) for each in curves]
        if any(curve.mean.any() if measure == "endless" else not np.isnan(curve.mean).all() for curve in curves):
            first = curves[0]
            series = [
                _line_with_band(each.name, colours[each.result], each.mean, each.low, each.high) for each in curves
            ]
            if first.best is not None and all(each.best == first.best for each in curves):
                series.append(_optimum_line(measure, [first.best] * len(first.x)))
            yield Chart(first.title, first.x.tolist(), series, first.x_label)
            # The first few episodes can be so long that they flatten the rest of the curve.
            later, means = slice(len(first.x) // 10, None), np.array([drawable(each.mean) for each in curves])
            if measure in ("episode_return", "episode_steps") and 0 < _ZOOM * _span(means[:, later]) < _span(means):
                series = [
                    _line_with_band(
                        each.name, colours[each.result], each.mean[later], each.low[later], each.high[later]
                    )
                    for each in curves
                ]
                title = f"{first.title}, from {first.x_label} {first.x[later][0]:,}"
                yield Chart(title, first.x[later].tolist(), series, first.x_label)


def _has_endless_runs(curve: ResultCurve) -> bool:
    return bool(np.isnan(curve.mean).any() and np.isneginf(curve.runs).any())


def _median_curve(curve: ResultCurve) -> ResultCurve:
    """One run that is worth −∞ leaves no mean to draw, whereas the median lasts until half of them are."""
    runs = np.sort(curve.runs, axis=0)  # Values that the solver could not settle are NaN, and come last.
    counts, points = np.count_nonzero(~np.isnan(runs), axis=0), np.arange(len(curve.x))
    median = drawable(runs[(counts - 1) // 2, points] / 2 + runs[counts // 2, points] / 2)
    return replace(curve, title="Median of the greedy policy's exact value", mean=median, low=median, high=median)


def _span(values: Floats) -> float:
    return float(np.fmax.reduce(values, axis=None) - np.fmin.reduce(values, axis=None))


def _makes_an_axis(values: Sequence[SweptValue]) -> bool:
    return len(values) > 1 and all(isinstance(each, int | float) and abs(each) < LARGEST_DRAWN for each in values)


def sensitivity_charts(summary: ExperimentSummary, measure: Measure) -> Iterator[Chart]:
    """Yield charts of a measure against the swept settings that are numbers.

    A learner is drawn against the first such setting that it has. If it has the other swept setting too, it gets a
    chart of its own, with a line for each value of that one. A learner with no such setting is a level, dotted line.
    """
    axes = [name for name, values in summary["sweep"].items() if _makes_an_axis(values)]
    learners = learner_names(summary)
    charts: dict[tuple[str, str], dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    references = {}
    for result in summary["results"]:
        if not result.get(measure):
            continue
        learner, point = learners[result["learner_number"]], result["point"]
        along = next((name for name in axes if name in point), None)
        other = point_in_words({name: value for name, value in point.items() if name != along}, summary)
        if along is None:
            references[f"{learner}, {other}" if other else learner] = result
        elif other:
            charts[f"{MEASURE_TITLES[measure]}: {learner}", along][other].append(result)
        else:
            charts[MEASURE_TITLES[measure], along][learner].append(result)
    for (title, along), lines in charts.items():
        for results in lines.values():
            results.sort(key=lambda result: cast(float, result["point"][along]))
        x = sorted(map(float, cast(list[float], summary["sweep"][along])))
        levels = {
            f"{name} (has no {swept_in_words(along, summary)})": [result] * len(x)
            for name, result in references.items()
        }
        drawn = list((lines | levels).items())
        for first in range(0, len(drawn), len(COLOURS)):
            series = _sensitivity_series(drawn[first : first + len(COLOURS)], along, measure)
            yield Chart(title, x, series, swept_in_words(along, summary), log_x=wants_log_axis(x))


def _sensitivity_series(lines: Sequence[tuple[str, list[Any]]], along: str, measure: Measure) -> list[Series]:
    """Make a series of each label and its results, and one of the optimum if all lines have the same."""
    series = []
    for (label, results), colour in zip(lines, COLOURS, strict=False):
        columns = ([result[measure][name] for result in results] for name in ("mean", "low", "high"))
        line = _line_with_band(label, colour, *columns)
        series.append(line if along in results[0]["point"] else replace(line, look="dotted"))
    optimal = {tuple(optimum_of(result, measure) for result in results) for _, results in lines}
    return (
        [*series, _optimum_line(measure, *optimal)] if len(optimal) == 1 and measure.startswith("greedy_") else series
    )
