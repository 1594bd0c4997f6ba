"""The picture of a pool: the job at the door and the jobs inside, above a map of the Q table.

The map has a row for each arriving class and one for no arrival, and the occupancies run across it. Beside each row
are the numbers of the occupancy shown at the top. The best policy, once it is known, is drawn next to the learner's.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rlengine import Task
from rlengine.arrays import NONE, Ints
from rlengine.tasks.kinds.pool import PoolSpec

from ..paint import MARK_ROLES, SHADES, Paint, PaintedEntry
from .admission import MOST_PLACES, state_shades
from .lettering import ems
from .pool_axis import COLUMNS, PoolAxis, pool_axis
from .world import DrawingSize, World, focused_state, page_with

_MOST_MARKERS = 60
_MOST_CLASSES_SHOWN = 4
_WIDTH, _FONT_SIZE, _DIGITS = 720, 19, 5
_ROOM_AROUND_ROWS, _ROW_HEIGHT, _COLUMN_WIDTH = 212, 66, 2
_CLASS_COLOURS = ("rho", "next", "reward", "entry", "side-1", "muted")
_FILLS = (*(f"shade-{shade}" for shade in range(2 * SHADES + 1)), "untried")


class ClassLook(NamedTuple):
    name: str
    letter: str
    colour: str

    @property
    def heading(self) -> str:
        """The name on the class's row. If jobs are marked with numbers, it says which is whose."""
        return self.name if self.name.startswith(self.letter) else f"{self.letter} {self.name}"


class PoolCell(NamedTuple):
    """One state's numbers. It has no entries if the pool is full, so that the state does not exist."""

    fill: str
    entries: list[tuple[str, PaintedEntry]]
    """Each with the name of its action."""
    differs: bool


class PoolSheet(NamedTuple):
    """What one `Paint` shows: the learner's, or the exact one."""

    strips: dict[str, str]
    """For each fill, the path that draws its stretches of all rows."""
    cells: list[PoolCell]


class StateMarker(NamedTuple):
    role: str
    """Either "agent" or one of an entry's outlines."""
    row: int
    left: float
    right: float


@dataclass(frozen=True)
class PoolDrawing:
    """Places across the map count from its left edge."""

    at_door: ClassLook | None
    places: list[ClassLook | None]
    """The job in each server, and then in each waiting place."""
    servers: int
    places_title: str
    rows: list[ClassLook | None]
    first_row: int
    """Tells the server, with a click, which page of classes was shown."""
    row_height: int
    width: int
    columns: int
    group_edges: list[int]
    full_group: tuple[int, int]
    """The middle and the width of the group in which the pool is full."""
    group_labels: list[tuple[int, int]]
    """Each label's place, and the number of jobs present."""
    cursor: float
    markers: list[StateMarker]
    own: PoolSheet
    exact: PoolSheet | None


def pool_world(task: Task, spec: PoolSpec, paint: Paint, focus: int | None) -> World:
    """Draw the pool in the state of the pair `focus`, or else in the agent's."""
    paint, axis, states = replace(paint, digits=_DIGITS), pool_axis(task, spec), spec.states
    state = focused_state(task, paint, focus)
    occupancy, arriving = int(states.occupancy[state]), int(states.arriving[state])
    looks = _class_looks(spec)
    classes = page_with(max(arriving, 0), _MOST_CLASSES_SHOWN, len(spec.classes))
    rows, occupancies = [*classes, NONE], np.append(axis.shown, occupancy)
    shown = np.vstack([states.with_arrival[occupancies].T[classes], states.without_arrival[occupancies]])

    in_service, waiting = states.occupancies.in_service[occupancy], states.occupancies.waiting[occupancy]
    jobs = np.append(_in_places(in_service, spec.servers), _in_places(waiting, spec.waiting))
    each = -(-spec.capacity // MOST_PLACES)
    title = f"servers: {in_service.sum()} of {spec.servers} busy"
    title += f" · waiting: {waiting.sum()} of {spec.waiting}" if spec.waiting else ""
    edges = _COLUMN_WIDTH * np.rint(axis.edges[axis.group_start]).astype(np.int64)
    drawing = PoolDrawing(
        at_door=looks.get(arriving),
        places=list(map(looks.get, jobs[::each].tolist())),
        servers=-(-spec.servers // each),
        places_title=title + (f" ({each} to a box)" if each > 1 else ""),
        rows=list(map(looks.get, rows)),
        first_row=classes.start * (_MOST_CLASSES_SHOWN + 1),
        row_height=_ROW_HEIGHT,
        width=_COLUMN_WIDTH * COLUMNS,
        columns=COLUMNS,
        group_edges=edges[1:-1].tolist() if spec.capacity <= MOST_PLACES else [],
        full_group=(int(edges[-2:].mean()), int(edges[-1] - edges[-2])),
        group_labels=_group_labels(edges),
        cursor=round(_COLUMN_WIDTH * sum(axis.span(occupancy)) / 2, 1),
        markers=_markers(task, spec, axis, paint, rows),
        own=_sheet(task, paint, shown, scale=paint),
        exact=_sheet(task, replace(paint.exact(), digits=_DIGITS), shown, scale=paint) if paint.exact else None,
    )
    return World(
        "worlds/pool.html",
        task,
        paint,
        drawing,
        _moves(task, spec, axis, state, classes),
        has_scale=paint.is_state_value or not paint.ranks_actions,
        hint="Click the map to look there.",
        size=DrawingSize(_WIDTH, _ROOM_AROUND_ROWS + _ROW_HEIGHT * len(rows), _FONT_SIZE),
    )


def pair_clicked(task: Task, spec: PoolSpec, row: int, column: int) -> int:
    """Return the pair at a place on the map. Its rows count from `PoolDrawing.first_row`."""
    first_class, place = divmod(row, _MOST_CLASSES_SHOWN + 1)
    arriving = first_class + place if place < _MOST_CLASSES_SHOWN else NONE
    return _pair_at(task, spec, pool_axis(task, spec).shown[min(column, COLUMNS - 1)], arriving)


def _pair_at(task: Task, spec: PoolSpec, occupancy: int, arriving: int) -> int:
    """Return the first pair of an occupancy's state with that arrival or, if there is none such, with no arrival."""
    states = spec.states
    state = states.with_arrival[occupancy, arriving] if 0 <= arriving < len(spec.classes) else NONE
    return int(task.table.pair_start[states.without_arrival[occupancy] if state == NONE else state])


def _class_looks(spec: PoolSpec) -> dict[int, ClassLook]:
    """A job is marked with its class's initial or, if classes share one, with the class's number."""
    letters = [each.name[0] for each in spec.classes]
    if len(set(letters)) < len(letters):
        letters = [str(number + 1) for number in range(len(letters))]
    return {
        number: ClassLook(each.name, letters[number], _CLASS_COLOURS[number % len(_CLASS_COLOURS)])
        for number, each in enumerate(spec.classes)
    }


def _in_places(counts: Ints, places: int) -> Ints:
    """Return the class of the job in each place, or NONE."""
    return np.append(np.repeat(np.arange(len(counts)), counts), np.full(places - counts.sum(), NONE))


def _sheet(task: Task, paint: Paint, shown: Ints, scale: Paint) -> PoolSheet:
    """`shown` is rows × columns of states, with one more column for the cells. V(s) takes the colours of `scale`."""
    table, exists = task.table, shown != NONE
    states, fills = shown[exists], np.full(shown.shape, NONE)
    tried = paint.tried[table.pair_start[states]] | paint.tried[table.pair_start[states + 1] - 1]
    if paint.is_state_value:
        shades = scale.shades(paint.values[table.pair_start[states]])
    else:
        shades = state_shades(table, paint, states)
    fills[exists] = np.where(tried, shades, _FILLS.index("untried"))

    cells = []
    for state, fill in zip(shown[:, -1].tolist(), fills[:, -1].tolist(), strict=True):
        legal = {} if state == NONE else table.legal(state)
        entries = list(zip(legal, paint.entries(legal.values()), strict=True))
        if paint.is_state_value:
            entries = sorted(entries, key=lambda each: not each[1].greedy)[:1]
        cells.append(PoolCell(_FILLS[fill], entries, state != NONE and paint.differs_in(state)))
    return PoolSheet(_strips(fills[:, :-1]), cells)


def _strips(fills: Ints) -> dict[str, str]:
    """Join neighbouring columns of one fill into a line, so that a frame has few elements however large the pool."""
    rows, starts = np.nonzero(np.diff(fills, prepend=NONE - 1))
    lengths = np.diff(rows * COLUMNS + starts, append=fills.size)
    lines: dict[int, list[str]] = {fill: [] for fill in range(NONE, len(_FILLS))}
    for fill, x, y, width in np.column_stack(
        [fills[rows, starts], _COLUMN_WIDTH * starts, _ROW_HEIGHT * rows, _COLUMN_WIDTH * lengths]
    ).tolist():
        lines[fill].append(f"M{x},{y}h{width}")
    return {name: "".join(lines[fill]) for fill, name in enumerate(_FILLS)}


def _group_labels(edges: Ints) -> list[tuple[int, int]]:
    """Label as many groups as have room, evenly where there are many."""
    labels, free_from = [], -_FONT_SIZE / 2
    middles = ((edges[:-1] + edges[1:]) // 2).tolist()
    for present in range(0, len(middles), 10 ** max(len(str(len(middles) // 2)) - 2, 0)):
        reach = _FONT_SIZE * ems(str(present)) / 2
        if middles[present] - reach >= free_from:
            labels.append((middles[present], present))
            free_from = middles[present] + reach + _FONT_SIZE / 2
    return labels


def _markers(task: Task, spec: PoolSpec, axis: PoolAxis, paint: Paint, rows: list[int]) -> list[StateMarker]:
    update, markers = paint.outlined_update, []
    marked = [("updated", None if update is None else int(update["state"])), ("agent", paint.here)]
    if paint.marks is not None:
        marks = task.table.best(paint.marks)
        states = np.flatnonzero(marks)
        strongest = states[marks[states].argsort(kind="stable")[-_MOST_MARKERS:]].tolist()
        marked[:0] = [(role, state) for state in strongest for role in MARK_ROLES[marks[state]]]
    for role, state in marked:
        if state is not None and (arriving := spec.states.arriving[state]) in rows:
            left, right = (round(_COLUMN_WIDTH * edge, 1) for edge in axis.span(spec.states.occupancy[state]))
            markers.append(StateMarker(role, rows.index(arriving), left, right))
    return markers


def _moves(task: Task, spec: PoolSpec, axis: PoolAxis, state: int, classes: range) -> dict[str, int | None]:
    """The arrows step to the next occupancy, jump to the next group, and turn the page of classes."""
    occupancy, arriving = int(spec.states.occupancy[state]), int(spec.states.arriving[state])
    rank = int(axis.rank[occupancy])
    group = int(axis.group_start.searchsorted(rank, "right")) - 1
    ranks = {"←": rank - 1, "→": rank + 1}
    if len(spec.classes) > 1:
        ranks = {"⇤": axis.group_start[group - 1] if group else NONE, **ranks, "⇥": axis.group_start[group + 1]}
    moves = {
        arrow: _pair_at(task, spec, axis.order[to], arriving) if 0 <= to < len(axis.order) else None
        for arrow, to in ranks.items()
    }
    if len(spec.classes) > _MOST_CLASSES_SHOWN:
        for arrow, to in {"↑": classes.start - 1, "↓": classes.stop}.items():
            moves[arrow] = _pair_at(task, spec, occupancy, to) if 0 <= to < len(spec.classes) else None
    return moves
