"""The line charts of an experiment: learning curves and sensitivity curves, with their 95% bands."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from rlengine.experiments import Results
from rlengine.experiments.measures import MEASURE_TITLES, Measure
from rlengine.experiments.names import learner_names, point_in_words
from rlengine.experiments.scales import LARGEST_DRAWN, drawable, wants_log_axis
from rlengine.experiments.summary import ExperimentSummary, Result
from rlengine.experiments.sweeps import SETTINGS

from ..charts import SIDE_COLOURS, Chart, Series

COLOURS = (*SIDE_COLOURS, "reward", "group-5", "group-6", "group-7")


class ChartedResult(NamedTuple):
    """A result that the charts show."""

    number: int
    name: str
    colour: str


def _line_with_band(label: str, colour: str, *mean_low_high: Iterable[float | None]) -> Series:
    mean, low, high = map(drawable, mean_low_high)
    return Series(label, colour, mean, "line" if len(mean) > 1 else "points", low, high)


def _best_gain_line(gains: Iterable[float | None]) -> Series:
    return Series("best gain", "muted", drawable(gains), "dashed")


def curve_charts(results: Results, charted: Sequence[ChartedResult]) -> Iterator[Chart]:
    """Yield a chart of learning curves for each measure."""
    colours = {each.number: each.colour for each in charted}
    for measure in results.curve_measures:
        if curves := [curve for curve in results.curves(measure) if curve.result in colours]:
            first = curves[0]
            series = [
                _line_with_band(each.name, colours[each.result], each.mean, each.low, each.high) for each in curves
            ]
            if first.best is not None and all(each.best == first.best for each in curves):
                series.append(_best_gain_line([first.best] * len(first.x)))
            yield Chart(first.title, first.x.tolist(), series, first.x_label)


def _makes_an_axis(values: Sequence[str | float]) -> bool:
    return len(values) > 1 and all(not isinstance(each, str) and abs(each) < LARGEST_DRAWN for each in values)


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
        other = point_in_words({name: value for name, value in point.items() if name != along})
        if along is None:
            references[f"{learner}, {other}" if other else learner] = result
        elif other:
            charts[f"{MEASURE_TITLES[measure]}: {learner}", along][other].append(result)
        else:
            charts[MEASURE_TITLES[measure], along][learner].append(result)
    for (title, along), lines in charts.items():
        for results in lines.values():
            results.sort(key=lambda result: result["point"][along])
        x = sorted(map(float, summary["sweep"][along]))
        levels = {f"{name} (has no {SETTINGS[along]})": [result] * len(x) for name, result in references.items()}
        drawn = list((lines | levels).items())
        for first in range(0, len(drawn), len(COLOURS)):
            series = _sensitivity_series(drawn[first : first + len(COLOURS)], along, measure)
            yield Chart(title, x, series, SETTINGS[along], log_x=wants_log_axis(x))


def _sensitivity_series(lines: Sequence[tuple[str, list[Any]]], along: str, measure: Measure) -> list[Series]:
    """Make a series of each label and its results, and one of the best gain if all lines have the same."""
    series = []
    for (label, results), colour in zip(lines, COLOURS, strict=False):
        columns = ([result[measure][name] for result in results] for name in ("mean", "low", "high"))
        line = _line_with_band(label, colour, *columns)
        series.append(line if along in results[0]["point"] else replace(line, look="dotted"))
    optimal = {tuple(result["optimal_gain"] for result in results) for _, results in lines}
    return [*series, _best_gain_line(*optimal)] if len(optimal) == 1 and measure == "greedy_gain" else series
