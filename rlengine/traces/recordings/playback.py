"""The loop that plays a recording back: it makes the user's writes to Q, and notes what the rule would have done."""

import math
from typing import Any, NamedTuple

from rlengine.arrays import Records
from rlengine.compiled import Int32, compiled, dtype_of, inlined, signed, with_fixed_types
from rlengine.learning.cursor import Cursor
from rlengine.learning.discounting import remembered_powers
from rlengine.learning.loop import count_episode, count_visit, take_back
from rlengine.learning.q_table import QTable, entry_of, has_tie, max_q, set_q
from rlengine.learning.records import (
    Change,
    Choice,
    Journal,
    QUpdate,
    RhoUpdate,
    Transition,
    append_change,
    onward_state,
    read_transition,
    write_update,
)
from rlengine.learning.reference import LARGEST, follow_largest
from rlengine.learning.rule import Rule, update_q, update_rho
from rlengine.learning.stopping import Breakpoint, Status, is_met


class OwnResults(NamedTuple):
    """What the user's code made of a transition."""

    delta: float
    rho_after: float
    """Either is NaN if it was not recorded."""
    can_be_judged: bool
    """Whether the rule is stated, and the recording has all that it reads."""
    first_write: int
    first_update: int
    end_of_writes: int
    """The step's writes are a range. Those before `first_update` were in place before its update."""


class PairWrite(NamedTuple):
    state: Int32
    pair: Int32
    value: float


PLAYED_STEP, PAIR_WRITE = dtype_of(Transition, OwnResults), dtype_of(PairWrite)


class StepsToPlay(NamedTuple):
    """The steps to play, and all of the recording's writes."""

    steps: Records
    writes: Records
    has_q: bool
    """If the user's Q was not recorded, it follows the rule."""


@compiled
def play_back(
    rule: Rule,
    table: QTable,
    cursors: Records,
    to_play: StepsToPlay,
    journal: Journal,
    stop: Breakpoint,
    by_rule: Records,
) -> int:
    """Play the steps in place, and return a `Status`. `by_rule` receives the last one as the rule would have it."""
    cursor, powers, written = cursors[0], remembered_powers(len(to_play.steps) if rule.timed else 0), 0
    for done, played in enumerate(to_play.steps):
        step, state, pair, rho = cursor.step + 1, signed(played.state), signed(played.pair), cursor.rho
        written = _write(rule, table, cursor, to_play.writes, played.first_write, played.first_update, journal, written)
        was_greedy, was_tied = entry_of(table, pair).q == max_q(table, state), has_tie(table, state)
        transition = read_transition(played, step, Choice.GREEDY.value if was_greedy else Choice.EXPLORE.value)

        q_update = update_q(rule, table, cursor, powers, rho, transition)
        rho_update = update_rho(rule, table, cursor, rho, cursor.time_scale, transition, q_update)
        write_update(by_rule[0], transition, q_update, rho_update)
        if rho_update.rho_updated:
            cursor.time_scale = rho_update.time_scale

        if to_play.has_q:
            take_back(rule, table, cursor, transition, q_update)
            first, end = played.first_update, played.end_of_writes
            written = _write(rule, table, cursor, to_play.writes, first, end, journal, written)
            if rule.reference == LARGEST:
                follow_largest(table, cursor, state, 0)
        elif len(journal.changes):
            written = append_change(journal.changes, written, Change(step, pair, q_update.q_before, q_update.q_after))
        own_q, own_rho = _own_q_update(table, transition, played, q_update), _own_rho_update(played, rho_update)
        if not math.isfinite(own_q.q_after + own_rho.rho_after):
            return Status.DIVERGED.value

        cursor.step, cursor.state, cursor.rho = step, transition.resume_state, own_rho.rho_after
        cursor.reward, cursor.time = cursor.reward + transition.reward, cursor.time + transition.duration
        count_visit(table, transition, own_q)
        count_episode(cursor, transition)
        if len(journal.updates):
            write_update(journal.updates[done], transition, own_q, own_rho)
        if is_met(stop, transition, own_q, own_rho, was_tied != has_tie(table, state)):
            return Status.STOPPED.value
    return Status.FINISHED.value


@inlined
def _write(
    rule: Rule, table: QTable, cursor: Cursor, writes: Records, first: int, end: int, journal: Journal, written: int
) -> int:
    """Make a range of the user's writes in the coming step. Returns how many changes the journal then holds."""
    step = cursor.step + 1
    for place in range(first, end):
        state, pair, value = signed(writes[place].state), signed(writes[place].pair), writes[place].value
        if len(journal.changes):
            written = append_change(journal.changes, written, Change(step, pair, entry_of(table, pair).q, value))
        if value != entry_of(table, pair).q:
            entry_of(table, pair).last_step = step
        set_q(table, state, pair, value)
        if rule.reference == LARGEST:
            follow_largest(table, cursor, state, 0)
    return written


@inlined
def _own_q_update(table: QTable, transition: Transition, played: Any, by_rule: QUpdate) -> QUpdate:
    """The user's δ and new entry. Where the code gave no δ, it is the rule's, from the user's table."""
    return QUpdate(
        tau=by_rule.tau,
        discount=by_rule.discount,
        next_value=by_rule.next_value,
        next_pair=by_rule.next_pair,
        delta=by_rule.delta if math.isnan(played.delta) and played.can_be_judged else played.delta,
        alpha=by_rule.alpha,
        q_before=by_rule.q_before,
        q_after=entry_of(table, transition.pair).q,
        best_before=by_rule.best_before,
        best_after=max_q(table, transition.state),
        next_value_after=max_q(table, onward_state(transition)),
        picked_table=by_rule.picked_table,
    )


@inlined
def _own_rho_update(played: Any, by_rule: RhoUpdate) -> RhoUpdate:
    if math.isnan(played.rho_after):
        return by_rule
    has_moved = played.rho_after != by_rule.rho_before
    return RhoUpdate(
        by_rule.beta, by_rule.rho_delta, by_rule.time_scale, by_rule.rho_before, played.rho_after, has_moved
    )


call_play_back = with_fixed_types(play_back)
"""For calls from Python."""
