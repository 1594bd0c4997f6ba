"""What a step is made of: one transition, what the rule made of it, and a list of changes to Q."""

import bisect
import operator
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple, cast

import numpy as np

from rlengine.arrays import Records
from rlengine.compiled import Int32, UInt8, dtype_of, inlined, signed, unsigned


class Choice(IntEnum):
    """Why an action was taken."""

    GREEDY = 0
    EXPLORE = 1
    MANUAL = 2
    SWEEP = 3
    """It was not taken: value iteration came to it."""
    PLANNED = 4
    """It was not taken: a planning update drew it from the model."""


class Transition(NamedTuple):
    """What happened: (s, a, r, s′), with states and pairs as numbers."""

    step: int
    """It counts from 1."""
    state: Int32
    pair: Int32
    choice: UInt8
    reward: float
    duration: float
    next_state: Int32
    terminated: bool
    truncated: bool
    """A time limit cut the episode off here. That is not an end, so V(s′) still counts."""
    resume_state: Int32
    """Where the run goes on: `next_state`, or after an end or a time limit the state that it restarts in."""
    next_pair: Int32
    """(s′, a′), if the learner chooses a′ before its update; else NONE."""


class QUpdate(NamedTuple):
    """Each number that went into the change to Q(s, a)."""

    tau: float
    """The duration by the learner's clock."""
    discount: float
    next_value: float
    next_pair: Int32
    """The pair that `next_value` comes from, or NONE for a terminal value. This is the one that an `UPDATE` keeps."""
    delta: float
    alpha: float
    q_before: float
    q_after: float
    best_before: float
    best_after: float
    """The largest Q in s, before and after the change."""
    next_value_after: float
    """The largest Q in s′ after the change."""
    picked_table: UInt8
    """Which of Double Q's tables δ is about: 0 or 1. `q_before` and `q_after` are the mean of the two."""


class RhoUpdate(NamedTuple):
    """Each number that went into the change to ρ."""

    beta: float
    rho_delta: float
    """The error that β multiplies."""
    time_scale: float
    """T, which `beta` is already divided by. If the run measures T, it keeps this one only if ρ moved."""
    rho_before: float
    rho_after: float
    rho_updated: bool


class Change(NamedTuple):
    """One write to the Q table. What follows an entry through time reads these, so a step may write to any entries."""

    step: int
    pair: int
    before: float
    after: float


class Option:
    """One action of s or of s′, as the learner saw it just before a step's update."""

    step: int
    pair: Int32
    is_next: bool
    """Whether it is an action of s′."""
    q: float
    visits: int
    probability: float
    """That the learner chooses it."""
    amount: float
    """The ε, the temperature or the setting `bonus` that this probability comes from."""
    bonus: float
    """What UCB adds to `q`. It is infinite for an untried action."""
    q_first: float
    q_second: float
    """Its entries in Double Q's two tables."""


UPDATE = dtype_of(Transition, QUpdate, RhoUpdate)
CHANGE, OPTION = dtype_of(Change), dtype_of(Option)

STEPS_IN_DETAIL = 2
"""Explaining a step takes its details and those of the step before, in which Sarsa chose the action."""


class Journal(NamedTuple):
    """Consecutive steps in full. The loop can write one, and can also learn from the transitions in one."""

    updates: Records
    """An `UPDATE` for each step. The other lists are the steps' details."""
    changes: Records
    """Each `Change` that those steps made, in order."""
    planned: Records
    """An `UPDATE` for each planning update, with the number of the real step that it followed."""
    options: Records
    """For the latest steps of a learner that weighs all of a state's actions: each `Option`."""

    @staticmethod
    def with_room_for(steps: int, *, changes: int = 0, planned: int = 0, options: int = 0) -> "Journal":
        return Journal(
            np.zeros(steps, UPDATE),
            np.zeros(changes, CHANGE),
            np.zeros(planned, UPDATE) if planned else EMPTY.planned,
            np.zeros(options, OPTION) if options else EMPTY.options,
        )

    @staticmethod
    def joined(parts: "list[Journal]") -> "Journal":
        updates, changes, planned, options = zip(*parts or [EMPTY], strict=True)
        return Journal(
            joined(updates, UPDATE),
            joined(changes, CHANGE),
            joined(planned, UPDATE) if any(map(len, planned)) else EMPTY.planned,
            joined(options, OPTION) if any(map(len, options)) else EMPTY.options,
        )

    def trimmed(self) -> "Journal":
        """Without the room that the steps did not use."""
        return Journal(self.updates, _written(self.changes), self.planned, _written(self.options))

    def latest(self, steps: int, in_detail: int | None = None) -> "Journal":
        """The last `steps` steps, with the details of the last `in_detail` of them. By default that is all."""
        updates, changes, planned, options = self
        first = updates["step"].item(-1) + 1 - (in_detail or steps) if len(updates) else 0
        return Journal(updates[-steps:], _since(changes, first), _since(planned, first), _since(options, first))


def _written(details: Records) -> Records:
    """There may be far more room than was used, so this does not read it all."""
    return details[: bisect.bisect(details["step"], False, key=operator.not_)] if len(details) else details


def _since(details: Records, step: int) -> Records:
    return details[details["step"].searchsorted(step) :] if len(details) else details


JOURNAL_DTYPES = (UPDATE, CHANGE, UPDATE, OPTION)
EMPTY = Journal._make(np.zeros(0, dtype) for dtype in JOURNAL_DTYPES)


def joined(parts: Sequence[Records], dtype: np.dtype[np.void]) -> Records:
    """Concatenate records as raw bytes: numpy would compare their dtypes field by field, which takes far longer."""
    return np.frombuffer(bytearray().join(cast(list[bytes], parts)), dtype)


@inlined
def read_transition(record: Any, step: int, choice: int) -> Transition:
    """The transition in a record, as step number `step`, with this `Choice`."""
    return Transition(
        step=step,
        state=signed(record.state),
        pair=signed(record.pair),
        choice=choice,
        reward=record.reward,
        duration=record.duration,
        next_state=signed(record.next_state),
        terminated=record.terminated,
        truncated=record.truncated,
        resume_state=signed(record.resume_state),
        next_pair=signed(record.next_pair),
    )


@inlined
def ends_episode(transition: Transition) -> bool:
    return transition.terminated or transition.truncated


@inlined
def onward_state(transition: Transition) -> int:
    """The state that stands for s′. After an end it is the one that the run restarts in, but not after a time limit."""
    return transition.next_state if transition.truncated and not transition.terminated else transition.resume_state


@inlined
def write_update(record: Any, transition: Transition, q: QUpdate, rho: RhoUpdate) -> None:
    """Fill in an `UPDATE`."""
    record.step, record.state, record.pair = transition.step, transition.state, transition.pair
    record.choice, record.reward, record.duration = transition.choice, transition.reward, transition.duration
    record.terminated, record.truncated = transition.terminated, transition.truncated
    record.next_state, record.resume_state = transition.next_state, transition.resume_state
    record.next_pair, record.picked_table = q.next_pair, q.picked_table
    record.tau, record.discount, record.next_value, record.delta = q.tau, q.discount, q.next_value, q.delta
    record.alpha, record.q_before, record.q_after = q.alpha, q.q_before, q.q_after
    record.best_before, record.best_after, record.next_value_after = q.best_before, q.best_after, q.next_value_after
    record.beta, record.rho_delta, record.rho_updated = rho.beta, rho.rho_delta, rho.rho_updated
    record.time_scale, record.rho_before, record.rho_after = rho.time_scale, rho.rho_before, rho.rho_after


@inlined
def append_change(changes: Records, written: int, change: Change) -> int:
    """Add to a journal's changes. Returns how many are then written."""
    if written == len(changes):
        raise IndexError("the journal was not given room for all the changes")
    record = changes[unsigned(written)]
    record.step, record.pair, record.before, record.after = change
    return written + 1
