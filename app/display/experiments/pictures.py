"""Distributions and heat maps, as data for `experiments/pictures.html`. Horizontal positions are in percent."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from rlengine.experiments import Results
from rlengine.experiments.measures import MEASURE_TITLES, Measure
from rlengine.experiments.names import learner_names, point_in_words, swept_in_words, value_in_words
from rlengine.experiments.scales import drawable
from rlengine.experiments.summary import ExperimentSummary

from ..numbers import fixed, places_for
from .lines import ChartedResult
from .words import final_figure, worth_showing

_BINS = 50
_SHADES = 9


class HistogramBar(NamedTuple):
    x: float
    height: float
    """From 0 to 1, by the square root of the count, so that one run shows beside thousands."""
    text: str


class Histogram(NamedTuple):
    result: ChartedResult
    bars: list[HistogramBar]
    mean: float | None
    off_scale: int


class Distribution(NamedTuple):
    title: str
    histograms: list[Histogram]
    ticks: list[str]
    """For the left end, the middle and the right end."""
    bar_width: float = 100 / _BINS


class HeatMapCell(NamedTuple):
    shade: int | None
    label: str
    text: str
    diverged: int
    is_best: bool


class HeatMap(NamedTuple):
    title: str
    across: str
    down: str
    columns: list[str]
    rows: list[tuple[str, list[HeatMapCell]]]
    scale: str


def distributions(results: Results, charted: Sequence[ChartedResult]) -> Iterator[Distribution]:
    """Yield, for each measure, the histograms of the charted results' final values on one axis."""
    for measure in worth_showing(results.summary, results.measures):
        finals = {each: results.runs[measure][each.number] for each in charted}
        drawn = {
            each: drawable(values[~np.isnan(values)]) for each, values in finals.items() if not np.isnan(values).all()
        }
        if not drawn or np.isnan(every := np.concatenate(list(drawn.values()))).all():
            continue
        low, high = float(np.nanmin(every)), float(np.nanmax(every))
        if high - low <= 1e-9 * max(abs(low), abs(high), 1e-9):
            margin = max(abs(low), 1) / 100
            low, high = low - margin, high + 1.01 * margin
        places = int(np.clip(2 - np.floor(np.log10(high - low)), 0, 9))
        histograms = []
        for each, values in drawn.items():
            shown = values[~np.isnan(values)]
            counts, edges = np.histogram(shown, _BINS, (low, high))
            bars = [
                HistogramBar(
                    100 * int(at) / _BINS,
                    round(float(np.sqrt(counts[at] / counts.max())), 3),
                    f"{counts[at]:,} from {fixed(edges[at], places)} to {fixed(edges[at + 1], places)}",
                )
                for at in np.flatnonzero(counts)
            ]
            off_scale = len(values) - len(shown)
            mean = None if off_scale else round(100 * (float(shown.mean()) - low) / (high - low), 2)
            histograms.append(Histogram(each, bars, mean, off_scale))
        yield Distribution(
            MEASURE_TITLES[measure], histograms, [fixed(each, places) for each in (low, (low + high) / 2, high)]
        )


def heat_maps(summary: ExperimentSummary, measure: Measure, best: Collection[int]) -> Iterator[HeatMap]:
    """Yield a heat map, all on one scale, for each learner with two swept settings. Results in `best` are marked."""
    if len(summary["sweep"]) < 2:
        return
    (across, columns), (down, rows) = summary["sweep"].items()
    every: list[Any] = summary["results"]
    numbers = {
        (result["learner_number"], columns.index(result["point"][across]), rows.index(result["point"][down])): number
        for number, result in enumerate(every)
        if result[measure] and len(result["point"]) == 2
    }
    means = drawable(every[number][measure]["mean"] for number in numbers.values())
    if np.isnan(means).all():
        return
    low, high = float(np.nanmin(means)), float(np.nanmax(means))
    places, labels = places_for(low, high), summary.get("state_labels")

    def cell(number: int) -> HeatMapCell:
        result = every[number]
        [mean] = drawable([result[measure]["mean"]])
        shade = None if np.isnan(mean) else round((_SHADES - 1) * ((mean - low) / (high - low) if high > low else 0.5))
        diverged = f"; {result['diverged']:,} diverged" if result["diverged"] else ""
        text = f"{point_in_words(result['point'], summary)}: {final_figure(result, measure)}{diverged}"
        return HeatMapCell(
            shade, "" if shade is None else fixed(mean, places), text, result["diverged"], number in best
        )

    for learner, name in enumerate(learner_names(summary)):
        if all((learner, x, y) in numbers for x in range(len(columns)) for y in range(len(rows))):
            yield HeatMap(
                f"{MEASURE_TITLES[measure]}: {name}",
                swept_in_words(across, summary),
                swept_in_words(down, summary),
                [value_in_words(each, labels) for each in columns],
                [
                    (value_in_words(each, labels), [cell(numbers[learner, x, y]) for x in range(len(columns))])
                    for y, each in enumerate(rows)
                ],
                f"orange {fixed(low, places)} to blue {fixed(high, places)}",
            )
