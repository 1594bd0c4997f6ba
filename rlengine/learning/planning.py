"""Dyna's model: the outcomes that a learner has seen for each pair, to be drawn again in planning updates.

It holds what was seen, and not rows of the task's table. So it goes out of date when the task is edited, as it should,
and it also serves a learner whose transitions are recorded.
"""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import NONE, Ints, Records
from rlengine.compiled import Int32, dtype_of, inlined, signed, subroutine, unsigned
from rlengine.learning.cursor import Cursor
from rlengine.learning.draws import Bits, mix, pick, uniform
from rlengine.learning.records import Choice, Transition
from rlengine.tasks.sampling import Sampler

_LEAST_SEARCHED = 64


class Tried:
    state: Int32
    pair: Int32


class Shelf:
    """Where one pair's outcomes are kept: `count` of them from `first` on, with `room` for so many in all."""

    first: int
    count: Int32
    room: Int32


class Seen:
    reward: float
    duration: float
    times_so_far: int
    """How often this outcome and those before it on the shelf were seen."""
    next_state: Int32
    terminated: bool


TRIED, SHELF, SEEN = dtype_of(Tried), dtype_of(Shelf), dtype_of(Seen)


class Model(NamedTuple):
    tried: Records
    """The pairs that have been tried, in the order of their first tries."""
    shelves: Records
    """One for each pair. One more, the last, holds the states that the run has restarted in after an end."""
    seen: Records


NO_MODEL = Model(np.zeros(0, TRIED), np.zeros(0, SHELF), np.zeros(0, SEEN))


def with_room(model: Model, more: Ints) -> Model:
    """The model, or a larger copy, with room for `more` new outcomes on each shelf."""
    if not len(model.shelves):
        model = Model(np.zeros(len(more) - 1, TRIED), np.zeros(len(more), SHELF), model.seen)
    old, counts = model.shelves, model.shelves["count"].astype(np.int64)
    if (is_full := counts + more > old["room"]).any():
        shelves = old.copy()
        shelves["room"] = rooms = np.where(is_full, 2 * counts + more, old["room"])
        shelves["first"] = np.cumsum(rooms) - rooms
        on_shelf = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        seen = np.zeros(rooms.sum(), SEEN)
        seen[np.repeat(shelves["first"], counts) + on_shelf] = model.seen[np.repeat(old["first"], counts) + on_shelf]
        return Model(model.tried, shelves, seen)
    return model


@subroutine
def remember(model: Model, sampler: Sampler, cursor: Cursor, step: Transition) -> None:
    if not model.shelves[step.pair].count:
        tried: Tried = model.tried[cursor.tried_count]
        tried.state, tried.pair = step.state, step.pair
        cursor.tried_count += 1
    _count(model, sampler, step.pair, step.next_state, step.reward, step.duration, step.terminated)
    if step.terminated:
        _count(model, sampler, len(model.shelves) - 1, step.resume_state, 0.0, 0.0, False)


@inlined
def recall(model: Model, cursor: Cursor, step: int, bits: Bits) -> Transition:
    """A tried pair, drawn uniformly, with one of its outcomes, drawn by how often it was seen."""
    tried: Tried = model.tried[unsigned(pick(bits, cursor.tried_count))]
    seen = _draw(model, signed(tried.pair), bits)
    resume_state = _draw(model, len(model.shelves) - 1, mix(bits)).next_state if seen.terminated else seen.next_state
    return Transition(
        step=step,
        state=signed(tried.state),
        pair=signed(tried.pair),
        choice=Choice.PLANNED.value,
        reward=seen.reward,
        duration=seen.duration,
        next_state=signed(seen.next_state),
        terminated=seen.terminated,
        truncated=False,
        resume_state=signed(resume_state),
        next_pair=NONE,
    )


@inlined
def _count(model: Model, sampler: Sampler, number: int, state: int, reward: float, duration: float, ends: bool) -> None:
    shelf: Shelf = model.shelves[number]
    end = shelf.first + shelf.count
    # In a log, every reward may be a new one. So only as many are searched as a simulated pair can have.
    searched = min(shelf.count, max(signed(sampler.spans[number].count), _LEAST_SEARCHED))
    for place in range(end - searched, end):
        seen: Seen = model.seen[place]
        if seen.next_state == state and seen.reward == reward and seen.duration == duration and seen.terminated == ends:
            for later in range(place, end):
                model.seen[later].times_so_far += 1
            return
    if shelf.count == shelf.room:
        raise IndexError("the model was not given room for this outcome")
    seen = model.seen[end]
    seen.next_state, seen.reward, seen.duration, seen.terminated = state, reward, duration, ends
    seen.times_so_far = 1 + (model.seen[end - 1].times_so_far if shelf.count else 0)
    shelf.count += 1


@inlined
def _draw(model: Model, number: int, bits: Bits) -> Seen:
    shelf: Shelf = model.shelves[unsigned(number)]
    place, left = shelf.first, signed(shelf.count)
    drawn = signed(uniform(bits) * model.seen[unsigned(place + left - 1)].times_so_far)
    while left > 1:  # A binary search, without a branch that the processor could not predict.
        half = left // 2
        place += half * (model.seen[unsigned(place + half - 1)].times_so_far <= drawn)
        left -= half
    seen: Seen = model.seen[unsigned(place)]
    return seen
