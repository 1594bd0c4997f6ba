"""Any task as a page of its pairs."""

from dataclasses import replace
from typing import NamedTuple

from rlengine import Task
from rlengine.arrays import Records

from ..paint import Paint, PaintedEntry
from .world import World, focused_state, page_with

_PAGE = 14


class ListedPair(NamedTuple):
    state: str
    action: str
    entry: PaintedEntry
    here: bool
    differs: bool
    details: tuple[int, float, int] | None
    """Visits, last δ and last step."""


def listing_world(task: Task, paint: Paint, focus: int | None, details: Records | None = None) -> World:
    """List the page of pairs that holds `focus`. `details` are a learner's entries, for columns of visits and δ."""
    table, paint = task.table, replace(paint, digits=9, most_places=4)
    if focus is None:
        update = paint.outlined_update
        focus = table.pair_start[focused_state(task, paint, None)] if update is None else update["pair"]
    pairs = page_with(min(int(focus), table.pair_count - 1), _PAGE, table.pair_count)
    lines = [
        ListedPair(
            task.label(state := int(table.pair_state[entry.pair])),
            table.actions[table.pair_action[entry.pair]],
            entry,
            state == paint.here,
            paint.differs_in(state),
            None if details is None else details[entry.pair][["visits", "last_delta", "last_step"]].item(),
        )
        for entry in paint.entries(pairs)
    ]
    last, stride = table.pair_count - 1, max(_PAGE, table.pair_count // 20)
    moves = {
        "⇤": max(pairs.start - stride, 0) if pairs.start else None,
        "←": pairs.start - 1 if pairs.start else None,
        "→": pairs.stop if pairs.stop <= last else None,
        "⇥": min(pairs.start + stride, last) if pairs.stop <= last else None,
    }
    return World(
        "worlds/listing.html", task, paint, lines, moves if last >= _PAGE else {}, has_scale=False, is_svg=False
    )
