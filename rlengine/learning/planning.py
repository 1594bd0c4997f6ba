"""Dyna's model: the outcomes that a learner has seen for each pair, to be drawn again in planning updates.

It holds what was seen, and not rows of the task's table. So it goes out of date when the task is edited, as it should,
and it also serves a learner whose transitions are recorded.
"""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import NONE, Ints, Records
from rlengine.compiled import Int32, dtype_of, inlined, signed, subroutine, unsigned
from rlengine.learning.cursor import Cursor
from rlengine.learning.draws import Bits, mix, pick, planning_bits, uniform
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
    times: int
    """How often the pair was tried."""


class Seen:
    reward: float
    duration: float
    times_before: int
    """How often the outcomes before it on the shelf were seen."""
    next_state: Int32
    terminated: bool


class Experience(NamedTuple):
    next_state: int
    reward: float
    duration: float
    terminated: bool


class Drawn:
    """What one planning update will learn from."""

    state: Int32
    pair: Int32
    seen: int
    """The outcome's place in `Model.seen`."""
    resume_state: int


TRIED, SHELF, SEEN, DRAWN = dtype_of(Tried), dtype_of(Shelf), dtype_of(Seen), dtype_of(Drawn)


class Model(NamedTuple):
    tried: Records
    """The pairs that have been tried, in the order of their first tries."""
    shelves: Records
    """One for each pair. One more, the last, holds the states that the run has restarted in after an end."""
    seen: Records
    drawn: Records
    """One for each of a step's planning updates."""


NO_MODEL = Model(np.zeros(0, TRIED), np.zeros(0, SHELF), np.zeros(0, SEEN), np.zeros(0, DRAWN))


def with_room(model: Model, more: Ints) -> Model:
    """The model, or a larger copy, with room for `more` new outcomes on each shelf."""
    if not len(model.shelves):
        model = model._replace(tried=np.zeros(len(more) - 1, TRIED), shelves=np.zeros(len(more), SHELF))
    old, counts = model.shelves, model.shelves["count"].astype(np.int64)
    if (is_full := counts + more > old["room"]).any():
        shelves = old.copy()
        shelves["room"] = rooms = np.where(is_full, 2 * counts + more, old["room"])
        shelves["first"] = np.cumsum(rooms) - rooms
        on_shelf = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        seen = np.zeros(rooms.sum(), SEEN)
        seen[np.repeat(shelves["first"], counts) + on_shelf] = model.seen[np.repeat(old["first"], counts) + on_shelf]
        return model._replace(shelves=shelves, seen=seen)
    return model


@subroutine
def remember(model: Model, sampler: Sampler, cursor: Cursor, step: Transition) -> None:
    if not model.shelves[step.pair].count:
        tried: Tried = model.tried[cursor.tried_count]
        tried.state, tried.pair = step.state, step.pair
        cursor.tried_count += 1
    _count(model, sampler, cursor, step.pair, Experience(step.next_state, step.reward, step.duration, step.terminated))
    if step.terminated:
        _count(model, sampler, cursor, len(model.shelves) - 1, Experience(step.resume_state, 0.0, 0.0, False))


@subroutine
def draw_experience(model: Model, cursor: Cursor, step: int) -> None:
    """Fill `model.drawn`: each with a tried pair, drawn uniformly, and one of its outcomes, by how often it was seen.

    They are drawn ahead of the updates, so that the processor can work on several at once.
    """
    key, tried_count, longest = cursor.key, cursor.tried_count, cursor.longest_shelf
    for number in range(len(model.drawn)):
        bits, drawn = planning_bits(key, step, number), _drawn(model, number)
        tried: Tried = model.tried[unsigned(pick(bits, tried_count))]
        place = _draw(model, signed(tried.pair), longest, bits)
        drawn.state, drawn.pair, drawn.seen = tried.state, tried.pair, place
        if _seen(model, place).terminated:
            place = _draw(model, len(model.shelves) - 1, longest, mix(bits))
        drawn.resume_state = _seen(model, place).next_state


@inlined
def recall(model: Model, step: int, number: int) -> Transition:
    """The transition for one of a step's planning updates, as `draw_experience` drew it."""
    drawn = _drawn(model, number)
    seen = _seen(model, drawn.seen)
    return Transition(
        step=step,
        state=signed(drawn.state),
        pair=signed(drawn.pair),
        choice=Choice.PLANNED.value,
        reward=seen.reward,
        duration=seen.duration,
        next_state=signed(seen.next_state),
        terminated=seen.terminated,
        truncated=False,
        resume_state=drawn.resume_state,
        next_pair=NONE,
    )


@inlined
def _count(model: Model, sampler: Sampler, cursor: Cursor, number: int, outcome: Experience) -> None:
    shelf: Shelf = model.shelves[number]
    end, shelf.times = shelf.first + shelf.count, shelf.times + 1
    # In a log, every reward may be a new one. So only as many are searched as a simulated pair can have.
    searched = min(shelf.count, max(signed(sampler.spans[number].count), _LEAST_SEARCHED))
    for place in range(end - searched, end):
        seen = _seen(model, place)
        if Experience(signed(seen.next_state), seen.reward, seen.duration, seen.terminated) == outcome:
            for later in range(place + 1, end):
                _seen(model, later).times_before += 1
            return
    if shelf.count == shelf.room:
        raise IndexError("the model was not given room for this outcome")
    seen = _seen(model, end)
    seen.next_state, seen.reward, seen.duration, seen.terminated = outcome
    seen.times_before, shelf.count = shelf.times - 1, shelf.count + 1
    cursor.longest_shelf = max(cursor.longest_shelf, shelf.count)


@inlined
def _draw(model: Model, number: int, longest: int, bits: Bits) -> int:
    """A binary search. It takes as many rounds on every shelf, so it has no branch that cannot be predicted."""
    shelf: Shelf = model.shelves[unsigned(number)]
    place, left, time = shelf.first, signed(shelf.count), signed(uniform(bits) * shelf.times)
    while longest > 1:
        half = left >> 1
        # All ones if times_before <= time. With a shift by 63, the compiler would see that and make a branch of it.
        place += half & ((_seen(model, place + half).times_before - time - 1) >> 62)
        left, longest = left - half, longest - (longest >> 1)
    return place


@inlined
def _seen(model: Model, place: int) -> Seen:
    seen: Seen = model.seen[unsigned(place)]
    return seen


@inlined
def _drawn(model: Model, number: int) -> Drawn:
    drawn: Drawn = model.drawn[unsigned(number)]
    return drawn
