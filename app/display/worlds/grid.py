"""A grid: four triangles a cell. A large one is a heat map, with a window that zooms in on a part of it."""

import base64
import io
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rlengine import Task
from rlengine.arrays import Ints
from rlengine.tasks.kinds.grid import START, WALL, GridSpec, Layout, Letter

from ..numbers import signed
from ..paint import GLOWS, SHADES, Paint, PaintedEntry
from .greedy_path import greedy_path
from .lettering import condensed, ems
from .world import DrawingSize, World, around, focused_state

_MOST_WHOLE, _WINDOW = (1200, 1600), (600, 400)
"""The height and width of the largest grid that is drawn cell by cell, and of the window on a larger one."""
_CELL_SIZE = (100, 100)
_MOST_PIXELS = 256
DIGITS, _FONT_SIZE, _NUMBER_ROOM = 4, 18, 39
"""For the four numbers of a cell, which is 100 units wide."""
_NARROWEST = 0.61
"""How far the longest number may be condensed, before all get a smaller font."""
_OVERVIEW_ROOM, _CAPTION_ROOM = (720, 630), (320, 32)
_LAYERS = {"planned": 1, "selected": 2, "read": 3, "updated": 4}

INKS = {"wall": 2 * SHADES + 1, "prize": 2 * SHADES + 2, "pit": 2 * SHADES + 3, "planned": 2 * SHADES + 4}
"""After these come the strengths of a trace."""
# Translucent, so that one image suits the light and the dark page.
_PALETTE = bytes(
    channel
    for colour in (
        *((240, 150, 70, 255 * (SHADES - shade) // SHADES) for shade in range(SHADES)),
        *((95, 155, 225, 255 * shade // SHADES) for shade in range(SHADES + 1)),
        (74, 80, 92, 255),
        (23, 150, 84, 255),
        (150, 30, 50, 255),
        (200, 150, 0, 255),
        *((225, 45, 130, 75 + 180 * glow // GLOWS) for glow in range(1, GLOWS + 1)),
    )
    for channel in colour
)


class GridCell(NamedTuple):
    x: int
    y: int
    entries: list[PaintedEntry]
    """The entries for up, right, down and left. It is empty where the agent cannot stand."""
    look: str
    """One of "floor", "wall", "prize" and "pit", which sets the colours."""
    heading: str
    note: str
    differs: bool = False
    letter: str = ""
    pays: str = ""


class Overview(NamedTuple):
    """The heat map of a whole large grid, with the agent's row and column."""

    image: str
    """A data URL."""
    height: int
    width: int
    here: tuple[int, int] | None
    first_row: int = 0
    """What a click on its top row is reported as. A task with several maps counts its rows through all of them."""


@dataclass(frozen=True)
class GridDrawing:
    rows: range
    columns: range
    cells: list[GridCell]
    wind: list[int]
    agent: tuple[int, int] | None
    came_from: tuple[int, int] | None
    """Where the last step began, if it led somewhere else than the chosen action points."""
    overview: Overview | None
    path: list[list[tuple[int, int]]] = field(default_factory=list)
    """The greedy path, as stretches of (column, row) in the whole grid. It breaks where the agent is sent elsewhere."""
    caption: str = ""
    cell_size: tuple[int, int] = _CELL_SIZE
    """A cell's width and height. Its triangles always take 100 by 100."""
    margins: tuple[int, int, int, int] = (0, 0, 0, 0)
    """The room that the overlay needs to the left of the cells, above them, to their right and below them."""
    overlay: object = None

    @property
    def outlines(self) -> list[tuple[tuple[int, int], int, str]]:
        """The outlined triangles, each with its cell, its direction and its role. Those of the update lie on top."""
        found = [
            ((cell.x, cell.y), direction, role)
            for cell in self.cells
            for direction, entry in enumerate(cell.entries)
            if entry.outlines
            for role in entry.outlines
        ]
        return sorted(found, key=lambda outline: _LAYERS.get(outline[2], 0))

    @cached_property
    def _numbers(self) -> set[str]:
        return {entry.text for cell in self.cells for entry in cell.entries}

    @cached_property
    def size(self) -> DrawingSize:
        left, top, right, bottom = self.margins
        width = left + self.cell_size[0] * len(self.columns) + right
        height = top + self.cell_size[1] * len(self.rows) + bottom + _CAPTION_ROOM[1] * bool(self.wind)
        if self.overview:
            width, height = _OVERVIEW_ROOM[0] + width, max(_OVERVIEW_ROOM[1], height + _CAPTION_ROOM[1])
        if self.caption:
            width, height = max(width, _CAPTION_ROOM[0]), height + _CAPTION_ROOM[1]
        longest = max(map(ems, self._numbers), default=0) or 1
        return DrawingSize(width, height, min(_FONT_SIZE, int(_NUMBER_ROOM / _NARROWEST / longest)))

    @cached_property
    def fitted(self) -> dict[str, str]:
        """For each number, the attributes that keep it within its triangle."""
        return {text: condensed(text, self.size.font_size, _NUMBER_ROOM) for text in self._numbers}


def grid_world(
    task: Task, spec: GridSpec, layout: Layout, paint: Paint, focus: int | None, *, with_trail: bool
) -> World:
    """Draw the grid. `with_trail` adds a line from where the last step began."""
    paint = replace(paint, digits=DIGITS)
    path = greedy_path(task.table, paint.greedy) if paint.shows_path and task.table.has_outcomes else None
    centre = _place(layout, focused_state(task, paint, focus))
    rows, columns = window(centre, (layout.height, layout.width))
    is_whole = (len(rows), len(columns)) == (layout.height, layout.width)

    def in_window(state: int) -> tuple[int, int] | None:
        row, column = _place(layout, state)
        return (column - columns.start, row - rows.start) if row in rows and column in columns else None

    drawing = GridDrawing(
        rows,
        columns,
        _cells(spec, layout, paint, rows, columns),
        spec.wind[columns.start : columns.stop],
        None if paint.here is None else in_window(paint.here),
        in_window(paint.update["state"]) if with_trail else None,
        None if is_whole else _overview(spec, layout, paint),
        _stretches(task, spec, layout, path.rows) if path else [],
        path.caption if path else "",
    )
    jumps = {"←": (0, -len(columns)), "↑": (-len(rows), 0), "↓": (len(rows), 0), "→": (0, len(columns))}
    moves = {} if is_whole else {name: _pan(layout, centre, jump) for name, jump in jumps.items()}
    hint = "Click the map to zoom in there."
    return World("worlds/grid.html", task, paint, drawing, moves, hint=hint, size=drawing.size, needs_key=True)


def window(
    centre: tuple[int, int], shape: tuple[int, int], cell_size: tuple[int, int] = _CELL_SIZE
) -> tuple[range, range]:
    """Return the rows and the columns to draw of a grid of this shape: all if they fit, or those around `centre`."""
    (height, width), (cell_width, cell_height) = shape, cell_size
    if height * cell_height <= _MOST_WHOLE[0] and width * cell_width <= _MOST_WHOLE[1]:
        return range(height), range(width)
    rows, columns = _WINDOW[0] // cell_height, max(_WINDOW[1] // cell_width, 3)
    return around(centre[0], rows, height), around(centre[1], columns, width)


def _stretches(task: Task, spec: GridSpec, layout: Layout, rows: list[int]) -> list[list[tuple[int, int]]]:
    """Return the cells that a path through the table's `rows` passes."""
    table, legend, stretches = task.table, spec.full_legend, list[list[int]]()
    for row in rows:
        pair = table.row_pair[row]
        cell, reached = layout.state_cell[pair // 4], layout.state_cell[table.next_state[row]]
        if not stretches or stretches[-1][-1] != cell:
            stretches.append([cell])
        if not legend[layout.letters[cell]].displaces:
            stretches[-1].append(layout.landing[pair % 4, cell] if row == table.row_start[pair] else reached)
    return [[divmod(int(cell), layout.width)[::-1] for cell in cells] for cells in stretches]


def _place(layout: Layout, state: int) -> tuple[int, int]:
    return divmod(int(layout.state_cell[state]), layout.width)


def _pan(layout: Layout, centre: tuple[int, int], jump: tuple[int, int]) -> int | None:
    """Return the pair to show one window further on, past any walls, or None at the edge."""
    row, column = centre[0] + jump[0], centre[1] + jump[1]
    down, right = np.sign(jump).tolist()
    row, column = min(max(row, 0), layout.height - 1), min(max(column, 0), layout.width - 1)
    while 0 <= row < layout.height and 0 <= column < layout.width and (row, column) != centre:
        if (state := int(layout.cell_state[row * layout.width + column])) >= 0:
            return 4 * state
        row, column = row + down, column + right
    return None


def _look(letter: str, meaning: Letter) -> str:
    return "prize" if meaning.reward > 0 or (letter == "G" and meaning.reward == 0) else "pit"


def _leads_to(meaning: Letter) -> str:
    if meaning.terminated:
        return "ends"
    return "back to start" if meaning.send_to == START else f"to {meaning.send_to}"


def _cells(spec: GridSpec, layout: Layout, paint: Paint, rows: range, columns: range) -> list[GridCell]:
    states = layout.cell_state.reshape(layout.height, layout.width)[
        rows.start : rows.stop, columns.start : columns.stop
    ]
    entries = iter(paint.entries((4 * states[states >= 0][:, None] + np.arange(4)).ravel()))
    legend, cells = spec.full_legend, []
    for y, (row, row_states) in enumerate(zip(rows, states.tolist(), strict=True)):
        for x, (letter, state) in enumerate(zip(spec.map[row][columns.start : columns.stop], row_states, strict=True)):
            if letter == WALL:
                cells.append(GridCell(x, y, [], "wall", "", ""))
                continue
            meaning = legend[letter]
            if state >= 0:
                mark, pays = letter.strip("."), signed(meaning.reward) if meaning.reward and letter != "." else ""
                own = [next(entries) for _ in range(4)]
                cells.append(GridCell(x, y, own, "floor", "", "", paint.differs_in(state), mark, pays))
            else:
                pays = signed(meaning.reward + spec.step_reward) if meaning.reward else letter
                mark = letter if meaning.reward else ""
                cells.append(GridCell(x, y, [], _look(letter, meaning), pays, _leads_to(meaning), letter=mark))
    return cells


def _overview(spec: GridSpec, layout: Layout, paint: Paint) -> Overview:
    # Every state of a grid has four pairs; a column at a time is several times quicker than max(axis=1).
    values, tried = paint.values.reshape(-1, 4).T, paint.tried.view(np.uint32) > 0
    shades = np.where(tried, paint.shades(np.maximum.reduce([*values])), SHADES)
    inks = np.full(len(layout.letters), INKS["wall"], np.uint8)
    if paint.marks is not None:
        shades = marked_inks(shades, np.maximum.reduce([*paint.marks.reshape(-1, 4).T]))
    inks[layout.state_cell[: len(shades)]] = shades
    for letter, meaning in spec.full_legend.items():
        if meaning.displaces:
            inks[layout.letters == letter] = INKS[_look(letter, meaning)]
    down, across = pixel_strides(layout.height, layout.width)
    image = heat_map(inks.reshape(layout.height, layout.width)[::down, ::across])
    return Overview(image, layout.height, layout.width, None if paint.here is None else _place(layout, paint.here))


def marked_inks(inks: Ints, marks: NDArray[np.uint8]) -> Ints:
    """Return the inks of a heat map's states, with those that have a trace or were planned in inks of their own."""
    return np.where(marks, INKS["planned"] + marks // 2, inks)


def pixel_strides(height: int, width: int) -> list[int]:
    """Return how many rows, and how many columns, share a pixel of the heat map."""
    return [1 + (size - 1) // _MOST_PIXELS for size in (height, width)]


def heat_map(inks: NDArray[np.uint8]) -> str:
    """Return the data URL of an image, given a shade or one of `INKS` for each pixel."""
    image = Image.fromarray(inks)
    image.putpalette(_PALETTE, "RGBA")
    png = io.BytesIO()
    image.save(png, "png", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"
