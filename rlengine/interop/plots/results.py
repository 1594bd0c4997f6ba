"""Figures of an experiment: learning curves, and final values against a swept setting."""

from collections import defaultdict
from collections.abc import Sequence
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from rlengine.arrays import Floats
from rlengine.experiments.measures import MEASURE_TITLES, PER_EPISODE
from rlengine.experiments.names import learner_names, point_in_words, swept_in_words, value_in_words
from rlengine.experiments.results import ResultCurve, Results
from rlengine.experiments.scales import drawable, wants_log_axis
from rlengine.experiments.summary import optimum_of
from rlengine.inputs import InputError, listing
from rlengine.interop.plots.axes import count_along_x, draw_best, label, line_styles, literal, new_axes

_BAND: dict[str, Any] = {"alpha": 0.18, "linewidth": 0}
_MOST_VALUES_AS_TICKS = 8
_WIDTH_OF_A_GROUP = 0.5
_LETTERS_ACROSS = 60
_AXIS_TITLES = MEASURE_TITLES | {"long_run_rate": "Received after the start-up"}


def plot_results(
    results: Results, measure: str, ax: Axes | None, *, seeds: bool, against: str | None, only: Sequence[int] | None
) -> Axes:
    """Draw what `Results.plot` describes. Bad arguments are refused before a figure is made."""
    numbers = range(len(results)) if only is None else only
    if not set(numbers) <= set(range(len(results))):
        raise InputError("only", f"this experiment has results 0 to {len(results) - 1}")
    if against is not None and against not in (swept := results.summary["sweep"]):
        raise InputError("against", f"{against!r} was not swept; the sweep has {listing(swept) or 'no settings'}")
    measure = PER_EPISODE.get(measure, measure)
    known = results.measures if against else dict.fromkeys([*results.curve_measures, *results.measures])
    if measure not in known:
        raise InputError("measure", f"there is no {measure!r} to plot; choose from {listing(known, len(known))}")
    has_curve = against is None and measure in results.curve_measures
    curves = {curve.result: curve for curve in results.curves(measure)} if has_curve else {}
    if not (numbers := [number for number in numbers if number in curves or results[number].get(measure)]):
        raise InputError("measure", f"none of these results has {measure!r}")
    ax = ax or new_axes()
    if has_curve:
        return _plot_curves(ax, [curves[number] for number in numbers], seeds)
    return _plot_final_values(ax, results, numbers, measure, against, seeds)


def _plot_curves(ax: Axes, curves: Sequence[ResultCurve], seeds: bool) -> Axes:
    for curve, style in zip(curves, line_styles(), strict=False):
        marker = "o" if len(curve.x) == 1 else None
        [line] = ax.plot(curve.x, drawable(curve.mean), linestyle=style, marker=marker, label=literal(curve.name))
        if seeds:
            paths = [np.column_stack([curve.x, drawable(run)]) for run in curve.runs]
            look: dict[str, Any] = {"linewidths": 0.6, "alpha": _faintness(len(paths)), "zorder": 1}
            ax.add_collection(LineCollection(paths, colors=line.get_color(), **look))
        else:
            ax.fill_between(curve.x, drawable(curve.low), drawable(curve.high), color=line.get_color(), **_BAND)
    draw_best(ax, [curve.best for curve in curves])
    count_along_x(ax)
    ax.autoscale_view()
    return label(ax, curves[0].x_label.capitalize(), curves[0].title)


def _plot_final_values(
    ax: Axes, results: Results, numbers: Sequence[int], measure: Any, against: str | None, seeds: bool
) -> Axes:
    """Draw each result's mean and interval, at its value of the swept setting or else above its name."""
    values: Sequence[Any] = results.summary["sweep"][against] if against else [results.names[each] for each in numbers]
    is_numeric = all(isinstance(value, int | float) for value in values)
    ticks = np.array(values if is_numeric else range(len(values)), dtype=float)
    lines = _lines(results, numbers, against, values) if against else {"": dict(enumerate(numbers))}
    for rank, ((name, line), style) in enumerate(zip(lines.items(), line_styles(), strict=False)):
        places = sorted(line, key=lambda place: ticks[place])
        x, at = ticks[places], [line[place] for place in places]
        if not is_numeric:  # Side by side, or one interval would hide another.
            x += _WIDTH_OF_A_GROUP * ((rank + 0.5) / len(lines) - 0.5)
        mean, low, high = (_statistic(results, at, measure, part) for part in ("mean", "low", "high"))
        is_level = is_numeric and len(set(at)) < len(at)
        [drawn] = ax.plot(
            x, mean, linestyle=style if is_numeric else "none", marker=None if is_level else "o", label=literal(name)
        )
        if seeds:
            finals = results.runs[measure][at]
            look: dict[str, Any] = {"s": 9, "linewidths": 0, "alpha": _faintness(finals.shape[1])}
            ax.scatter(np.repeat(x, finals.shape[1]), drawable(finals.ravel()), color=drawn.get_color(), **look)
        elif is_numeric and len(x) > 1:
            ax.fill_between(x, low, high, color=drawn.get_color(), **_BAND)
        else:
            ax.vlines(x, low, high, color=drawn.get_color())
    draw_best(ax, [optimum_of(results[number], measure) for number in numbers])
    if not is_numeric:
        ax.set_xlim(-0.5, len(ticks) - 0.5)
    elif wants_log_axis(values):
        ax.set_xscale("log")
    if not is_numeric or (ax.get_xscale() == "log" and len(ticks) <= _MOST_VALUES_AS_TICKS):
        names = (value_in_words(value, results.summary.get("state_labels")) for value in values)
        ax.set_xticks(ticks, [literal(fill(name, max(_LETTERS_ACROSS // len(ticks), 8))) for name in names])
        ax.minorticks_off()
    return label(ax, swept_in_words(against, results.summary) if against else "", _AXIS_TITLES[measure])


def _lines(results: Results, numbers: Sequence[int], against: str, values: Sequence[Any]) -> dict[str, dict[int, int]]:
    """Make a line of the results that differ only in `against`. It maps places in `values` to results' numbers."""
    learners, lines = learner_names(results.summary), defaultdict[str, dict[int, int]](dict)
    for number in numbers:
        learner, point = learners[results[number]["learner_number"]], results[number]["point"]
        rest = point_in_words({name: value for name, value in point.items() if name != against}, results.summary)
        # A learner that lacks the setting has the same result at each of its values.
        places = [values.index(point[against])] if against in point else range(len(values))
        lines[f"{learner}, {rest}" if rest else learner] |= dict.fromkeys(places, number)
    return lines


def _statistic(results: Results, numbers: Sequence[int], measure: str, part: str) -> Floats:
    every: list[Any] = results.summary["results"]
    return drawable(every[number][measure][part] for number in numbers)


def _faintness(seeds: int) -> float:
    """The opacity of one seed's marks: the more there are, the fainter."""
    return float(np.clip(1.5 / np.sqrt(seeds), 0.03, 0.6))
