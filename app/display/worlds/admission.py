"""The picture of an admission task: who occupies the places now, above a matrix with both actions in each state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rlengine import Task
from rlengine.arrays import Ints
from rlengine.tasks.table import Table

from ..paint import JUST_LARGER, SHADES, Paint, PaintedEntry
from .lettering import condensed, ems
from .value_curves import value_curves
from .world import DrawingSize, World, around, focused_state, page_with

_COLUMNS, _ROWS = 11, 6
MOST_PLACES = 40
_WIDTH, _FONT_SIZE, _DIGITS, _NUMBER_ROOM = 720, 19, 4, 60
"""At this font size, the whole width fits a phone."""
_MATRIX_WIDTH, _ROOM_AROUND_ROWS, _CURVES_HEIGHT = 656, 190, 494


class StateBox(NamedTuple):
    """One state of the matrix. `admit` is None where there is no room for the customer."""

    x: int
    y: int
    admit: PaintedEntry | None
    reject: PaintedEntry
    shade: int
    differs: bool
    here: bool


class Occupancy(NamedTuple):
    """The customer who waits for a decision, and a row of places with the taken ones first."""

    customer_title: str
    customer_pays: str
    places_title: str
    places: int
    taken: int
    servers: int
    """How many of the places are servers; the others are the waiting room."""
    just_paid: str = ""
    """What the last step's customer paid, if that one was admitted."""


@dataclass(frozen=True)
class AdmissionDrawing:
    occupancy: Occupancy
    columns_title: str
    columns: range
    row_titles: list[str]
    row_height: int
    box_width: int
    boxes: list[StateBox]
    fitted: dict[str, str]
    """For each text in a box, the attributes that keep it inside."""


def admission_world(
    task: Task,
    paint: Paint,
    focus: int | None,
    occupancy: Occupancy,
    states: Ints,
    columns_title: str,
    row_title: Callable[[int], str] = lambda row: "",
) -> World:
    """Draw `states`, a rows × columns array of all state numbers, with its last row on top.

    V(s) is drawn as a curve for each row instead.
    """
    paint, occupancy = replace(paint, digits=_DIGITS), _scaled(occupancy)
    table, (height, width) = task.table, states.shape
    row, column = np.argwhere(states == focused_state(task, paint, focus))[0].tolist()
    if focus is None and paint.here is None and paint.model_update is None:
        column = _threshold_column(table, paint, states)
        columns = around(column, _COLUMNS, width)
    else:
        columns = page_with(column, _COLUMNS, width)
    rows = page_with(row, _ROWS, height)

    def pair_at(column: int, row: int) -> int | None:
        return int(table.pair_start[states[row, column]]) if 0 <= column < width and 0 <= row < height else None

    moves = {"↑": pair_at(column, rows.stop), "↓": pair_at(column, rows.start - 1)} if height > _ROWS else {}
    shown, titles = states[rows.start : rows.stop][::-1], list(map(row_title, rows[::-1]))
    if paint.is_state_value:
        curves = (occupancy, value_curves(table, paint, shown, titles, columns_title))
        size = DrawingSize(_WIDTH, _CURVES_HEIGHT, _FONT_SIZE)
        return World("worlds/value_curves.html", task, paint, curves, moves, has_scale=False, size=size)

    if width > _COLUMNS:
        columns_title += f", of 0 to {width - 1:,}"
        moves = {"←": pair_at(columns.start - 1, row), "→": pair_at(columns.stop, row)} | moves
    boxes = _boxes(table, paint, shown[:, columns.start : columns.stop])
    numbers = {entry.text for box in boxes for entry in (box.admit, box.reject) if entry}
    font_size = min(_FONT_SIZE, int(_NUMBER_ROOM / (max(ems(text.rstrip(JUST_LARGER)) for text in numbers) or 1)))
    row_height, box_width = 76 if len(rows) > 1 else 110, _MATRIX_WIDTH // max(len(columns), 7) - 3
    fitted: dict[str, str] = {text: condensed(text, font_size, box_width) for text in numbers}
    fitted |= {name: condensed(name, font_size, box_width - 12) for name in table.actions}
    drawing = AdmissionDrawing(occupancy, columns_title, columns, titles, row_height, box_width, boxes, fitted)
    size = DrawingSize(_WIDTH, _ROOM_AROUND_ROWS + drawing.row_height * len(rows), font_size)
    return World("worlds/admission.html", task, paint, drawing, moves, has_scale=not paint.ranks_actions, size=size)


def state_shades(table: Table, paint: Paint, states: Ints) -> Ints:
    """Return colours that say which action leads and by how much or, if the values rank nothing, show the larger."""
    admits, rejects = table.pair_start[states], table.pair_start[states + 1] - 1
    if not paint.ranks_actions:
        larger = np.abs(paint.values[admits]) > np.abs(paint.values[rejects])
        return paint.shades(paint.values[np.where(larger, admits, rejects)])
    lead = np.nan_to_num(paint.values[admits] / 2 - paint.values[rejects] / 2)
    strength = np.sqrt(np.abs(lead) / (np.abs(lead).max() or 1)) if paint.has_numbers else 0.6
    side = paint.greedy[admits].astype(int) - paint.greedy[rejects]
    shades: Ints = SHADES + side * np.ceil(SHADES * strength).astype(int)
    return shades


def _boxes(table: Table, paint: Paint, shown: Ints) -> list[StateBox]:
    states = shown.T.ravel()
    admits, rejects = table.pair_start[states], table.pair_start[states + 1] - 1
    shades = state_shades(table, paint, states)
    entries = paint.entries(np.append(admits, rejects))
    return [
        StateBox(
            *divmod(number, len(shown)),
            admit if admit.pair != reject.pair else None,
            reject,
            shade,
            paint.differs_in(state),
            state == paint.here,
        )
        for number, (state, admit, reject, shade) in enumerate(
            zip(states.tolist(), entries[: len(states)], entries[len(states) :], shades.tolist(), strict=True)
        )
    ]


def _threshold_column(table: Table, paint: Paint, states: Ints) -> int:
    """Return the first column in which the policy decides otherwise than in the next."""
    admits = paint.greedy[table.pair_start[states]]
    has_choice = np.diff(table.pair_start)[states[0]] > 1
    return int(((admits[:, 1:] != admits[:, :-1]).any(axis=0) & has_choice[1:] & has_choice[:-1]).argmax())


def _scaled(occupancy: Occupancy) -> Occupancy:
    """With too many places to draw, each box stands for several."""
    each = -(-occupancy.places // MOST_PLACES)
    places, taken, servers = (-(-count // each) for count in (occupancy.places, occupancy.taken, occupancy.servers))
    title = occupancy.places_title + (f" ({each} to a box)" if each > 1 else "")
    return occupancy._replace(places_title=title, places=places, taken=taken, servers=servers)
