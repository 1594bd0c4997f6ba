"""The learning loop: take a transition, apply the rule in `rule.py` to it, and keep the books."""

from typing import NamedTuple

from rlengine.arrays import NONE, Floats, Records
from rlengine.compiled import inlined, signed, unsigned
from rlengine.learning.cursor import Cursor
from rlengine.learning.eligibility import eligible_at
from rlengine.learning.options import note_options
from rlengine.learning.own_code import begin_own_step, mirror, own_updates, write_own_changes
from rlengine.learning.planning import Model, draw_experience, recall, remember
from rlengine.learning.q_table import QTable, entry_of, has_tie, restore_q
from rlengine.learning.records import (
    STEPS_IN_DETAIL,
    Change,
    Journal,
    QUpdate,
    RhoUpdate,
    Transition,
    append_change,
    ends_episode,
    read_transition,
    write_update,
)
from rlengine.learning.rule import Rule, Target, traced_by, update_q, update_rho
from rlengine.learning.simulation import simulate
from rlengine.learning.stopping import Breakpoint, Status, is_met, overflows
from rlengine.learning.value_iteration import back_up, next_in_sweep
from rlengine.tasks.sampling import Sampler


class Memory(NamedTuple):
    """All that learning changes."""

    cursors: Records
    """One `Cursor`."""
    table: QTable
    model: Model


class Debugging(NamedTuple):
    """What a debugger adds to the bare loop."""

    recorded: Records
    """Unless it is empty: the transitions to learn from, as `UPDATE`, in place of simulated ones."""
    journal: Journal
    """Receives the steps. Each of its lists has room for all that they add to it, or for nothing."""
    stop: Breakpoint


@inlined
def take_steps(
    rule: Rule,
    sampler: Sampler,
    memory: Memory,
    powers: Floats,
    count: int,
    last_episode: int,
    debugging: Debugging | None,
) -> int:
    """Take up to `count` steps in place, and return a `Status`. Without `debugging`, its parts are not compiled in."""
    cursor, table, model = memory.cursors[0], memory.table, memory.model
    step, state, rho, time_scale = cursor.step, cursor.state, cursor.rho, cursor.time_scale
    status, changes_written, options_written = Status.FINISHED, 0, 0
    for done in range(count):
        if rule.own.update:
            begin_own_step(table, cursor, step + 1, rho)
        if debugging is not None and len(debugging.recorded):
            record = debugging.recorded[unsigned(done)]
            transition = read_transition(record, step + 1, signed(record.choice))
        elif rule.target == Target.ALL_OUTCOMES:
            transition = next_in_sweep(sampler, table, step + 1, state)
        else:
            transition = simulate(rule, sampler, table, cursor, step + 1, state)
        was_tied = has_tie(table, transition.state)  # For the breakpoint on a change of the greedy action.
        if debugging is not None and len(debugging.journal.options) and count - done <= STEPS_IN_DETAIL:
            options = debugging.journal.options
            options_written = note_options(options, options_written, rule.exploration, table, cursor, transition)

        q_update, rho_update = update(rule, sampler, memory, powers, rho, time_scale, transition)

        reward, time = cursor.reward + transition.reward, cursor.time + transition.duration
        if overflows(q_update.q_after, rho_update.rho_after, reward, time):
            take_back(rule, table, cursor, transition, q_update)
            status = Status.DIVERGED
            break
        rho, time_scale = rho_update.rho_after, rho_update.time_scale if rho_update.rho_updated else time_scale
        count_visit(table, transition, q_update)

        if len(model.shelves):
            remember(model, sampler, cursor, transition)
            rho, time_scale, is_finite = plan(rule, memory, powers, rho, time_scale, step + 1, done, debugging)
            if not is_finite:
                status = Status.DIVERGED
                break

        step, state, cursor.reward, cursor.time = step + 1, transition.resume_state, reward, time
        is_chosen = rule.target == Target.NEXT_ACTION and not transition.truncated
        cursor.pending = transition.next_pair if is_chosen else NONE
        count_episode(cursor, transition)

        if debugging is not None:
            journal = debugging.journal
            if len(journal.updates):
                write_update(journal.updates[unsigned(done)], transition, q_update, rho_update)
            if len(journal.changes):
                changes_written = write_changes(
                    journal, done, changes_written, rule, sampler, memory, transition, q_update
                )
            if rule.own.update:
                mirror(rule.own, sampler, table, transition.state)
            if is_met(debugging.stop, transition, q_update, rho_update, was_tied != has_tie(table, transition.state)):
                status = Status.STOPPED
                break
        elif ends_episode(transition) and cursor.episodes == last_episode:
            status = Status.STOPPED
            break

    cursor.step, cursor.state, cursor.rho, cursor.time_scale = step, state, rho, time_scale
    return status.value


@inlined
def update(
    rule: Rule, sampler: Sampler, memory: Memory, powers: Floats, rho: float, time_scale: float, transition: Transition
) -> tuple[QUpdate, RhoUpdate]:
    """Learn from a step's transition: move Q, and then ρ."""
    cursor, table = memory.cursors[0], memory.table
    if rule.own.update:
        return own_updates(rule.own, sampler, table, cursor, rule.timed, rho, transition)
    if rule.target == Target.ALL_OUTCOMES:
        q_update = back_up(rule, sampler, table, powers, transition)
    else:
        q_update = update_q(rule, table, cursor, powers, rho, transition)
    return q_update, update_rho(rule, table, cursor, rho, time_scale, transition, q_update)


@inlined
def plan(
    rule: Rule,
    memory: Memory,
    powers: Floats,
    rho: float,
    time_scale: float,
    step: int,
    done: int,
    debugging: Debugging | None,
) -> tuple[float, float, bool]:
    """Dyna: make a step's planning updates. Returns ρ, the time scale, and whether the numbers stayed finite."""
    cursor, table = memory.cursors[0], memory.table
    draw_experience(memory.model, cursor, step)
    for number in range(len(memory.model.drawn)):
        transition = recall(memory.model, step, number)
        q_update = update_q(rule, table, cursor, powers, rho, transition)
        rho_update = update_rho(rule, table, cursor, rho, time_scale, transition, q_update)
        if overflows(q_update.q_after, rho_update.rho_after, 0.0, 0.0):
            take_back(rule, table, cursor, transition, q_update)
            return rho, time_scale, False
        rho, time_scale = rho_update.rho_after, rho_update.time_scale if rho_update.rho_updated else time_scale
        entry = entry_of(table, transition.pair)
        entry.last_delta, entry.last_step = q_update.delta, step
        if debugging is not None and len(debugging.journal.planned):
            write_update(debugging.journal.planned[done * rule.planning + number], transition, q_update, rho_update)
    return rho, time_scale, True


@inlined
def write_changes(
    journal: Journal,
    done: int,
    written: int,
    rule: Rule,
    sampler: Sampler,
    memory: Memory,
    transition: Transition,
    q: QUpdate,
) -> int:
    """List a step's changes: to its own entry, by traces, and by planning. Returns how many are then written."""
    step = transition.step
    if rule.own.update:
        return write_own_changes(rule.own, sampler, memory.table, journal, step, written)
    written = append_change(journal.changes, written, Change(step, transition.pair, q.q_before, q.q_after))
    for place in range(traced_by(rule, memory.cursors[0], transition)):
        each = eligible_at(memory.table, place)
        written = append_change(journal.changes, written, Change(step, signed(each.pair), each.q_before, each.q_after))
    for place in range(done * rule.planning, (done + 1) * rule.planning):
        planned = journal.planned[place]
        change = Change(step, signed(planned.pair), planned.q_before, planned.q_after)
        written = append_change(journal.changes, written, change)
    return written


@inlined
def take_back(rule: Rule, table: QTable, cursor: Cursor, transition: Transition, q_update: QUpdate) -> None:
    """Undo what `update_q` did to the entries of Q."""
    restore_q(table, transition.state, transition.pair, q_update.q_before)
    for place in range(traced_by(rule, cursor, transition)):
        each = eligible_at(table, place)
        restore_q(table, signed(each.state), signed(each.pair), each.q_before)


@inlined
def count_visit(table: QTable, transition: Transition, q_update: QUpdate) -> None:
    entry = entry_of(table, transition.pair)
    entry.visits, entry.last_delta, entry.last_step = entry.visits + 1, q_update.delta, transition.step


@inlined
def count_episode(cursor: Cursor, transition: Transition) -> None:
    if ends_episode(transition):
        cursor.episodes += 1
        cursor.ended_step, cursor.ended_reward = transition.step, cursor.reward
