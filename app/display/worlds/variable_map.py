"""A task whose states have variables, as a map over two of them. It is a grid's drawing with more laid over it.

Moves in the four directions are a grid's triangles. Any other action has a box in its state's cell. Where the actions
are too many for that, a cell shows one of them, and a line below the map shows all those of one state.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlengine import Task
from rlengine.arrays import NONE, Ints
from rlengine.tasks.kinds.grid import MOVES
from rlengine.tasks.kinds.table import StateMark

from ..paint import SHADES, Paint, PaintedEntry
from .greedy_path import greedy_path
from .grid import DIGITS, INKS, GridCell, GridDrawing, Overview, heat_map, marked_inks, pixel_strides, window
from .lettering import ems
from .map_layout import MapLayout
from .world import World, around, focused_state

_MOST_SIDE_BY_SIDE, _MOST_LINES = 4, 3
_COUNTED_CELLS = ("row", "column", "0", "0")
"""The names and first values of axes that need no labels."""
_BOX_WIDTH, _BOX_HEIGHT, _LINE = 58, 32, 24
_LARGE_BOX = (76, 48)
"""For an action's name above its value."""
_ACTION_SHADES = (14, 2, 10, 5)
"""A policy's colours for a few actions. Many actions are usually amounts, and run through all the shades."""
_NO_ENTRY = PaintedEntry(NONE, "", SHADES, greedy=False, tried=False, outlines=())


class MapBox(NamedTuple):
    """A rectangle with up to two lines of text. Positions count from the top left corner of the first cell shown."""

    x: float
    y: float
    width: float
    height: float
    fill: str
    name: str = ""
    text: str = ""
    entry: PaintedEntry | None = None


class MapText(NamedTuple):
    x: float
    y: float
    text: str
    room: float
    anchor: str = "middle"


@dataclass
class MapOverlay:
    """What `worlds/map_overlay.html` adds to the grid's drawing. A cell is given by its top left corner."""

    boxes: list[MapBox] = field(default_factory=list)
    texts: list[MapText] = field(default_factory=list)
    marks: list[tuple[int, int, StateMark]] = field(default_factory=list)
    differing: list[tuple[int, int]] = field(default_factory=list)
    agent: tuple[int, int] | None = None
    carries: bool = False


def cell_size(task: Task, layout: MapLayout) -> tuple[int, int]:
    """Return the width and height of a state's cell."""
    count = len(task.table.actions)
    if layout.moves:
        return (100 if count == 4 else 100 + _LARGE_BOX[0]), 100
    return (max(count, 2) * _BOX_WIDTH + 6, _BOX_HEIGHT) if count <= _MOST_SIDE_BY_SIDE else _LARGE_BOX


def variable_world(task: Task, layout: MapLayout, paint: Paint, focus: int | None) -> World:
    """Draw the map that holds the pair `focus`, or else the agent."""
    state = focused_state(task, paint, focus)
    shown = _ShownMap(task, layout, replace(paint, digits=DIGITS), state)
    drawing = shown.drawing()
    moves, hint = ({}, "") if drawing.overview is None else (shown.pans(), "Click the map to zoom in there.")
    selectors = layout.selectors(state)
    return World(
        "worlds/grid.html",
        task,
        shown.paint,
        drawing,
        moves,
        hint=hint,
        size=drawing.size,
        selectors=selectors,
        needs_key=True,
    )


class _ShownMap:
    """The part of one map that lies around `state`."""

    def __init__(self, task: Task, layout: MapLayout, paint: Paint, state: int) -> None:
        self.task, self.table, self.layout, self.paint, self.state = task, task.table, layout, paint, state
        self.sheet, self.cell = int(layout.sheet[state]), cell_size(task, layout)
        self.rows, self.columns = window(layout.place(state), (layout.height, layout.width), self.cell)
        states = np.flatnonzero(layout.sheet == self.sheet)
        y, x = layout.levels[states, 0] - self.rows.start, layout.levels[states, 1] - self.columns.start
        inside = (y >= 0) & (y < len(self.rows)) & (x >= 0) & (x < len(self.columns))
        self.places: dict[int, tuple[int, int]] = {
            state: (x, y) for state, x, y in np.column_stack([states, x, y])[inside].tolist()
        }
        """The column and row in the window of each state that is shown."""
        self.has_many_actions = not layout.moves and len(self.table.actions) > _MOST_SIDE_BY_SIDE
        self.overlay = MapOverlay()

    def drawing(self) -> GridDrawing:
        layout, paint = self.layout, self.paint
        cells = self._cells()
        here = None if paint.here is None else self.places.get(paint.here)
        if here and paint.here is not None:
            self.overlay.agent = self._corner(here)
            self.overlay.carries = layout.marks.get(paint.here, {}).get("carries", False)
        is_whole = (len(self.rows), len(self.columns)) == (layout.height, layout.width)
        left, top, right = self._add_labels()
        is_one_known_map = len(layout.variables) == 2 and self.table.has_outcomes
        path = greedy_path(self.table, paint.greedy) if paint.shows_path and layout.moves and is_one_known_map else None
        return GridDrawing(
            self.rows,
            self.columns,
            cells,
            wind=[],
            agent=here if layout.moves else None,
            came_from=self._came_from(),
            overview=None if is_whole else self._overview(),
            path=self._stretches(path.rows) if path else [],
            caption=path.caption if path else "",
            cell_size=self.cell,
            margins=(left, top, right, self._add_all_actions() if self.has_many_actions else 0),
            overlay=self.overlay,
        )

    def pans(self) -> dict[str, int | None]:
        """Return, for each arrow, a pair that lies about one window further on, or None if nothing lies that way."""
        layout, states = self.layout, self.layout.states_on(self.sheet)
        (row, column), (rows, columns) = layout.place(self.state), layout.levels[states, :2].T
        return {
            "←": layout.nearest_pair(states[columns < self.columns.start], row, column - len(self.columns)),
            "↑": layout.nearest_pair(states[rows < self.rows.start], row - len(self.rows), column),
            "↓": layout.nearest_pair(states[rows >= self.rows.stop], row + len(self.rows), column),
            "→": layout.nearest_pair(states[columns >= self.columns.stop], row, column + len(self.columns)),
        }

    def _corner(self, place: tuple[int, int]) -> tuple[int, int]:
        return place[0] * self.cell[0], place[1] * self.cell[1]

    def _pairs(self, state: int) -> range:
        return range(*self.table.pair_start[state : state + 2].tolist())

    def _cells(self) -> list[GridCell]:
        """Return the cells that a grid would draw, and put all else that is in them into the overlay."""
        layout, table, cells = self.layout, self.table, []
        acting = [s for s in self.places if s < len(table.states) and "look" not in layout.marks.get(s, {})]
        pairs = {state: self._shown_pairs(state) for state in acting}
        entries = iter(self.paint.entries(pair for some in pairs.values() for pair in some))
        for state, place in self.places.items():
            mark, (x, y) = layout.marks.get(state, {}), self._corner(place)
            own = {int(table.pair_action[pair]): next(entries) for pair in pairs.get(state, ())}
            differs, letter, look = bool(own) and self.paint.differs_in(state), mark.get("letter", ""), mark.get("look")
            if own:
                self._add_boxes(state, x, y, own)
            if own and layout.moves:
                # The picture of V(s) has one square for all four moves, so any entry can stand in for a missing one.
                missing = (
                    next(iter(own.values()))._replace(greedy=False, outlines=())
                    if self.paint.is_state_value
                    else _NO_ENTRY
                )
                moves = [own.get(action, missing) for action in layout.moves]
                cells.append(GridCell(*place, moves, "floor", "", "", differs, letter))
            elif look and layout.moves:
                cells.append(GridCell(*place, [], look, mark.get("text", " "), mark.get("note", ""), letter=letter))
            elif not own:
                fill = {"prize": "reward-tint", "pit": "danger-tint", None: "soft"}[look]
                self.overlay.boxes.append(MapBox(x, y, *self.cell, fill, mark.get("text", "" if look else "ends")))
            elif differs:
                self.overlay.differing.append((x, y))
            if mark and not look:
                self.overlay.marks.append((x, y, mark))
        if layout.moves and table.has_outcomes:
            empty = set(np.ndindex(len(self.columns), len(self.rows))) - set(self.places.values())
            cells += [GridCell(x, y, [], "wall", "", "") for x, y in sorted(empty)]
        return cells

    def _shown_pairs(self, state: int) -> range:
        """Return all of a state's pairs or, where there is room for one, the greedy one or else the largest."""
        pairs, paint = self._pairs(state), self.paint
        if self.layout.moves or not (self.has_many_actions or paint.is_state_value):
            return pairs
        ranks = paint.greedy[pairs.start : pairs.stop] if paint.ranks_actions else np.abs(paint.values[pairs])
        return pairs[int(ranks.argmax()) :][:1]

    def _add_boxes(self, state: int, x: int, y: int, own: dict[int, PaintedEntry]) -> None:
        paint, pairs, boxes = self.paint, self._pairs(state), self.overlay.boxes
        is_tie = len(pairs) > 1 and bool(paint.greedy[pairs.start : pairs.stop].all())
        if self.layout.moves:
            others = [action for action in range(len(self.table.actions)) if action not in self.layout.moves]
            for place, action in enumerate(others):
                if entry := own.get(action):
                    height = 100 / len(others)
                    box = self._box(entry, x + 100, y + place * height, _LARGE_BOX[0] - 1, height, is_tie)
                    boxes.append(box._replace(text="" if paint.is_state_value else box.text))
        elif self.has_many_actions or paint.is_state_value:
            (entry,) = own.values()
            roles = tuple(role for pair, roles in paint.outlines.items() if pair in pairs for role in roles)
            roles += paint.marks_among(pairs.start, pairs.stop)
            box = self._box(entry._replace(outlines=roles), x, y, *self.cell, is_tie)
            boxes.append(box._replace(name="") if is_tie and paint.ranks_actions else box)
        else:
            width = (self.cell[0] - 6) / len(self.table.actions)
            for action, entry in own.items():
                box = self._box(entry, x + 3 + action * width, y, width, _BOX_HEIGHT, is_tie)
                is_named = entry.greedy and not is_tie and not paint.has_numbers
                boxes.append(box if is_named else box._replace(name=""))

    def _box(self, entry: PaintedEntry, x: float, y: float, width: float, height: float, is_tie: bool) -> MapBox:
        action = int(self.table.pair_action[entry.pair])
        fill = f"shade-{entry.shade}" if entry.tried else "untried"
        if not self.paint.has_numbers and not self.layout.moves:
            fill = f"shade-{self._action_shades[action]}" if entry.greedy and not is_tie else "untried"
        entry = entry._replace(greedy=entry.greedy and not is_tie)
        return MapBox(x, y, width, height, fill, self.table.actions[action], entry.text, entry)

    @cached_property
    def _action_shades(self) -> Ints:
        count = len(self.table.actions)
        return np.array(_ACTION_SHADES) if count <= _MOST_SIDE_BY_SIDE else np.arange(count) * 2 * SHADES // (count - 1)

    def _add_labels(self) -> tuple[int, int, int]:
        """Write which map this is and what its axes mean. Return the room taken on the left, top and right."""
        (down, across, *others), texts = self.layout.variables, self.overlay.texts
        levels, (width, height) = self.layout.levels[self.state, 2:], self.cell
        key = [f"{name} = {values[level]}" for (name, values), level in zip(others, levels, strict=True)]
        left = top = 0
        if not self.layout.moves or (down.name, across.name, down.values[0], across.values[0]) != _COUNTED_CELLS:
            values = down.values[self.rows.start : self.rows.stop]
            left, top = min(round(18 * max(map(ems, values))) + 14, 150), _LINE
            texts += [MapText(-8, (y + 0.5) * height, text, left - 10, "end") for y, text in enumerate(values)]
            values = across.values[self.columns.start : self.columns.stop]
            texts += [MapText((x + 0.5) * width, -_LINE / 2, text, width - 6) for x, text in enumerate(values)]
            key.insert(0, f"{down.name} ↓  {across.name} →")
        if not (self.layout.moves or self.has_many_actions or self.paint.is_state_value):
            key.append("actions: " + " | ".join(self.table.actions))
        line, wide = " · ".join(key), left + width * len(self.columns)
        room = max(wide, min(round(15 * ems(line)), 900))
        if key:
            top += _LINE + 4
            texts.append(MapText(-left, _LINE / 2 - top, line, room, "start"))
        return left, top, room - wide

    def _add_all_actions(self) -> int:
        """Put the actions of the state that matters most in a line below the map. Return the room that this takes."""
        paint, (width, height) = self.paint, self.cell
        latest = None if paint.outlined_update is None else int(paint.outlined_update["pair"])
        shown = (pair for pair in (paint.selected, latest) if pair is not None)
        pair = next((pair for pair in shown if self.table.pair_state[pair] in self.places), self._pairs(self.state)[0])
        state, y = int(self.table.pair_state[pair]), height * len(self.rows) + _LINE + 8
        pairs, columns = self._pairs(state), len(self.columns)
        some = around(pair - pairs.start, _MOST_LINES * columns, len(pairs))
        self.overlay.texts.append(MapText(0, y - 14, f"in {self.task.label(state)}:", width * columns, "start"))
        for place, entry in enumerate(paint.entries(pairs[some.start : some.stop])):
            line, column = divmod(place, columns)
            box = self._box(entry, column * width, y + line * height, width, height, is_tie=False)
            self.overlay.boxes.append(box._replace(text="") if paint.is_state_value else box)
        return _LINE + 8 + height * min(_MOST_LINES, math.ceil(np.diff(self.table.pair_start).max() / columns))

    def _came_from(self) -> tuple[int, int] | None:
        """Return where the last move began, if it led somewhere else than it points."""
        update, layout = self.paint.update, self.layout
        if update is None or update["terminated"] or update["truncated"]:
            return None
        if (action := self.table.pair_action[update["pair"]]) not in layout.moves:
            return None
        step = layout.levels[update["next_state"], :2] - layout.levels[update["state"], :2]
        return None if tuple(step) == MOVES[layout.moves.index(action)] else self.places.get(update["state"])

    def _stretches(self, rows: list[int]) -> list[list[tuple[int, int]]]:
        """Return the columns and rows that a path through the table's `rows` passes. It breaks at a jump."""
        stretches = list[list[tuple[int, int]]]()
        for row in rows:
            states = (self.table.pair_state[self.table.row_pair[row]], self.table.next_state[row])
            start, end = (self.layout.place(state)[::-1] for state in states)
            if not stretches or stretches[-1][-1] != start:
                stretches.append([start])
            if NONE not in end and math.dist(start, end) < 3:
                stretches[-1].append(end)
        return stretches

    def _overview(self) -> Overview:
        layout, table, paint = self.layout, self.table, self.paint
        if paint.has_numbers or layout.moves:
            shades = paint.shades(table.best(paint.values))
        else:
            shades = self._action_shades[table.best(np.where(paint.greedy, table.pair_action, 0))]
        state_inks = np.full(len(layout.sheet), SHADES)
        state_inks[: len(shades)] = np.where(table.best(paint.tried), shades, SHADES)
        if paint.marks is not None:
            state_inks[: len(shades)] = marked_inks(state_inks[: len(shades)], table.best(paint.marks))
        for look, states in layout.looks.items():
            state_inks[states] = INKS[look]
        strides, states = pixel_strides(layout.height, layout.width), np.flatnonzero(layout.sheet == self.sheet)
        shape = (np.array([layout.height, layout.width]) - 1) // strides + 1
        inks = np.full(shape, INKS["wall"] if layout.moves and table.has_outcomes else SHADES, np.uint8)
        inks[*(layout.levels[states, :2] // strides).T] = state_inks[states]
        is_here = paint.here is not None and layout.sheet[paint.here] == self.sheet
        here = layout.place(paint.here) if is_here and paint.here is not None else None
        return Overview(heat_map(inks), layout.height, layout.width, here, first_row=self.sheet * layout.height)
