"""Take a log through the update rule row by row, and stop at the first result that rounding cannot explain."""

import math
from typing import NamedTuple

from rlengine.arrays import NONE, Floats, Records
from rlengine.compiled import compiled, inlined, signed, unsigned
from rlengine.learning.cursor import Cursor
from rlengine.learning.discounting import remembered_powers
from rlengine.learning.eligibility import eligible_at
from rlengine.learning.loop import count_episode, count_visit, take_back
from rlengine.learning.q_table import QTable, max_q, ranking_of, set_q
from rlengine.learning.records import Choice, QUpdate, RhoUpdate, Transition, ends_episode, write_update
from rlengine.learning.rule import Gate, Rule, Target, update_q, update_rho
from rlengine.learning.stopping import overflows
from rlengine.traces.ties import Ties, TieState, is_near_tie, settle_by_next_row, settle_by_rho
from rlengine.traces.tolerance import (
    DELTA,
    ONE_UPDATE,
    RHO,
    Drift,
    PrintedResults,
    Q,
    Tolerance,
    excess,
    note_errors_seen,
    pile_up,
    tolerance_of,
)
from rlengine.traces.transitions import TransitionArrays

OVERFLOW = 3
"""A replay stops for this, or for a result column: `DELTA`, `Q` or `RHO`."""


class TraceOptions(NamedTuple):
    """How the code's eligibility traces differ from the rule's."""

    accumulate: bool
    """A visit adds 1 to the pair's trace, where the rule sets it to 1."""
    outlive_episodes: bool


class ReplayState(NamedTuple):
    """All that a replay changes as it goes."""

    table: QTable
    cursors: Records
    """One `Cursor`, which holds ρ and the number of steps."""
    drifts: Records
    """One `Drift`."""
    entry_bounds: Floats
    """For each pair, the most error that rounding could have piled up in its entry."""
    ties: Ties
    stopped_at: Records
    """One `UPDATE`, which receives the update that differs from the log."""


@compiled
def compare_rows(
    rule: Rule,
    options: TraceOptions,
    rows: TransitionArrays,
    printed: PrintedResults,
    state: ReplayState,
    first: int,
    end: int,
) -> tuple[int, int]:
    """Learn in place from the rows `range(first, end)`. Returns the row that stopped it and why, or NONE twice.

    A row whose s′ is not known is skipped. One whose a′ is not known gets the a′ that fits its results best.
    """
    table, ties, bounds, powers = state.table, state.ties, state.entry_bounds, remembered_powers(end - first)
    cursor: Cursor = state.cursors[0]
    drift: Drift = state.drifts[0]
    tie: TieState = ties.states[0]

    for row in range(first, end):
        if rows.resume_state[row] == NONE:
            continue
        if rows.next_pair[row] == NONE:
            rows.next_pair[row] = _best_fitting_next_pair(rule, table, powers, cursor, rows, printed, row)
        transition = _transition(rows, row, cursor.step + 1, rows.next_pair[row], Choice.GREEDY.value)
        if tie.waiting_change:
            q, rho = _trial_update(rule, table, powers, cursor, rows, row, transition.next_pair)
            allowed = tolerance_of(rule, drift, printed, row, transition.reward, q, rho)
            cursor.rho += settle_by_next_row(ties, printed, row, q, allowed)

        runner_up = ranking_of(table, transition.state).runner_up
        old_trace = _faded_trace(table, cursor, transition.pair) if options.accumulate else 0.0
        q = update_q(rule, table, cursor, powers, cursor.rho, transition)
        if old_trace and not (rule.target == Target.MAXIMUM and q.q_before < q.best_before):
            q = _accumulated(table, cursor, transition, q, old_trace)
        if options.outlive_episodes and ends_episode(transition):
            cursor.fading = q.discount * rule.trace_decay
        rho = update_rho(rule, table, cursor, cursor.rho, cursor.time_scale, transition, q)
        reward, time = cursor.reward + transition.reward, cursor.time + transition.duration
        if overflows(q.q_after, rho.rho_after, reward, time):
            take_back(rule, table, cursor, transition, q)
            return row, OVERFLOW

        allowed, by_rule = tolerance_of(rule, drift, printed, row, transition.reward, q, rho), rho
        if _gate_matters(rule, rho) and is_near_tie(rule, table, ties, transition, q, runner_up, allowed):
            rho = settle_by_rho(ties, printed, row, rho, allowed)
        if rho.rho_updated:
            cursor.time_scale = rho.time_scale
        count_visit(table, transition, q)
        count_episode(cursor, transition)
        cursor.step, cursor.rho, cursor.reward, cursor.time = transition.step, rho.rho_after, reward, time

        column = _column_that_differs(printed, row, q, rho, allowed)
        if column != NONE:
            write_update(state.stopped_at[0], transition, q, by_rule)
            return row, column

        pair, read_bound = unsigned(transition.pair), bounds[unsigned(q.next_pair)] if q.next_pair != NONE else 0.0
        bounds[pair] = pile_up(rule, drift, allowed, q, rho, bounds[pair], read_bound)
        note_errors_seen(drift, printed, row, q, rho)
    return NONE, NONE


@inlined
def _transition(rows: TransitionArrays, row: int, step: int, next_pair: int, choice: int) -> Transition:
    at = unsigned(row)
    return Transition(
        step=step,
        state=rows.state[at],
        pair=rows.pair[at],
        choice=choice,
        reward=rows.reward[at],
        duration=rows.duration[at],
        next_state=rows.next_state[at],
        terminated=rows.terminated[at],
        truncated=rows.truncated[at],
        resume_state=rows.resume_state[at],
        next_pair=next_pair,
    )


@inlined
def _faded_trace(table: QTable, cursor: Cursor, pair: int) -> float:
    trace = 0.0
    for place in range(cursor.eligible_count):
        if eligible_at(table, place).pair == pair:
            trace = eligible_at(table, place).trace * cursor.fading
    return trace


@inlined
def _accumulated(table: QTable, cursor: Cursor, transition: Transition, q: QUpdate, old_trace: float) -> QUpdate:
    """Turn an update with a trace of 1 into one with 1 + `old_trace`."""
    eligible_at(table, cursor.eligible_count - 1).trace += old_trace
    q_after = q.q_after + q.alpha * q.delta * old_trace
    set_q(table, transition.state, transition.pair, q_after)
    return QUpdate(
        tau=q.tau,
        discount=q.discount,
        next_value=q.next_value,
        next_pair=q.next_pair,
        delta=q.delta,
        alpha=q.alpha,
        q_before=q.q_before,
        q_after=q_after,
        best_before=q.best_before,
        best_after=max_q(table, transition.state),
        next_value_after=max_q(table, transition.resume_state),
        picked_table=q.picked_table,
    )


@inlined
def _trial_update(
    rule: Rule, table: QTable, powers: Floats, cursor: Cursor, rows: TransitionArrays, row: int, next_pair: int
) -> tuple[QUpdate, RhoUpdate]:
    """What the rule would make of a row. The table is left as it was."""
    # A planning update leaves the traces alone, and `take_back` could not restore them.
    transition = _transition(rows, row, cursor.step + 1, next_pair, Choice.PLANNED.value)
    q = update_q(rule, table, cursor, powers, cursor.rho, transition)
    rho = update_rho(rule, table, cursor, cursor.rho, cursor.time_scale, transition, q)
    take_back(rule, table, cursor, transition, q)
    return q, rho


@inlined
def _best_fitting_next_pair(
    rule: Rule, table: QTable, powers: Floats, cursor: Cursor, rows: TransitionArrays, printed: PrintedResults, row: int
) -> int:
    """The legal (s′, a′) that brings the update nearest to the row's results."""
    ranking = ranking_of(table, rows.resume_state[row])
    best, nearest = signed(ranking.first), math.inf
    for pair in range(signed(ranking.first), signed(ranking.end)):
        q, rho = _trial_update(rule, table, powers, cursor, rows, row, pair)
        distance = 0.0
        for column, value in enumerate((q.delta, q.q_after, rho.rho_after)):
            if printed.print_error[column, row] < math.inf:
                distance += abs(printed.found[column, row] - value)
        if distance < nearest:
            best, nearest = pair, distance
    return best


@inlined
def _gate_matters(rule: Rule, rho: RhoUpdate) -> bool:
    return rule.gate != Gate.NONE and rho.beta * rho.rho_delta != 0


@inlined
def _column_that_differs(printed: PrintedResults, row: int, q: QUpdate, rho: RhoUpdate, allowed: Tolerance) -> int:
    """The first result column that is wrong in this row, or NONE. A NaN is wrong."""
    if not excess(printed, DELTA, row, q.delta) <= allowed.delta:
        return DELTA
    if not excess(printed, Q, row, q.q_after) <= allowed.q:
        return Q
    # `allowed` is for the rule's own ρ, which may be far smaller than that of a gate that went the other way.
    if not excess(printed, RHO, row, rho.rho_after) <= allowed.rho + ONE_UPDATE * abs(rho.rho_after - rho.rho_before):
        return RHO
    return NONE
