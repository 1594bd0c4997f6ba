"""V(s) of an admission task as a curve for each class, like Figure 10.5 of Sutton and Barto (second edition)."""

import math
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats, Ints
from rlengine.numerals import significant
from rlengine.tasks.table import Table

from ..numbers import count
from ..paint import Paint

_MOST_POINTS, _MOST_COLUMN_LABELS, _MOST_VALUE_STEPS = 41, 11, 7
_LARGEST = 1e300
_LEFT, _RIGHT, _TOP, _BOTTOM = 104, 690, 104, 376


class CurvePoint(NamedTuple):
    x: int
    y: int
    pair: int
    """The state's greedy pair."""
    admits: bool
    here: bool
    marks: tuple[str, ...]


class ValueCurves(NamedTuple):
    curves: list[tuple[str, list[CurvePoint]]]
    """Each curve's title and points."""
    columns_title: str
    column_labels: list[tuple[int, str]]
    value_labels: list[tuple[int, str]]
    """Both kinds of label come with their place along the axis."""


def value_curves(table: Table, paint: Paint, states: Ints, titles: list[str], columns_title: str) -> ValueCurves:
    """Draw a curve for each row of `states`, a rows × columns array. Of many columns, an even sample is drawn."""
    last = states.shape[1] - 1
    every = np.arange(0, last + 1, -(-last // (_MOST_POINTS - 1)))
    columns = np.unique([*every, last, *np.nonzero(states == paint.here)[1]])
    shown = states[:, columns]
    admit, reject = table.pair_start[shown], table.pair_start[shown + 1] - 1
    values = np.nan_to_num(paint.values[admit]).clip(-_LARGEST, _LARGEST)
    levels = _round_levels(float(values.min()), float(values.max()))

    def x_of(columns: Ints) -> list[int]:
        return list(map(round, np.interp(columns, (0, last), (_LEFT, _RIGHT)).tolist()))

    def y_of(values: Floats) -> list[int]:
        return list(map(round, np.interp(values, levels[[0, -1]], (_BOTTOM, _TOP)).tolist()))

    admits = paint.greedy[admit] & (admit != reject)
    pairs, here = np.where(admits, admit, reject), shown == paint.here
    marks = [list(map(paint.marks_among, *ends)) for ends in zip(admit, reject + 1, strict=True)]
    curves = [
        (title, list(map(CurvePoint, x_of(columns), y_of(values[row]), pairs[row], admits[row], here[row], marks[row])))
        for row, title in enumerate(titles)
    ]
    labelled = np.arange(0, last + 1, -(-last // (_MOST_COLUMN_LABELS - 1)))
    column_labels = list(zip(x_of(labelled), map(count, labelled), strict=True))
    value_labels = list(zip(y_of(levels), (significant(level, 6) for level in levels), strict=True))
    return ValueCurves(curves, columns_title, column_labels, value_labels)


def _round_levels(low: float, high: float) -> Floats:
    """Return a few evenly spaced round numbers that reach from `low` to `high`."""
    least_step = max(high - low, 1e-4 * max(-low, high)) / _MOST_VALUE_STEPS
    if least_step < 1 / _LARGEST:
        return np.array([-1.0, 0.0, 1.0])
    power = 10.0 ** math.floor(math.log10(least_step))
    step = next(size * power for size in (1, 2, 5, 10, 20) if size * power >= least_step)
    first = math.floor(low / step)
    return step * np.arange(first, max(math.ceil(high / step), first + 1) + 1.0)
