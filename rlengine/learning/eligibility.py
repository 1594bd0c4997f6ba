"""Replacing eligibility traces: a step's δ also moves the entries that led up to it.

Only entries that have a trace are listed, so a step costs in proportion to those. After a step, the list says what
that step did to each of them, and ends with the step's own pair.
"""

import math

from rlengine.compiled import Int32, dtype_of, inlined, signed, subroutine, unsigned
from rlengine.learning.cursor import Cursor
from rlengine.learning.q_table import QTable, entry_of, set_q
from rlengine.learning.records import Transition
from rlengine.learning.schedules import Schedule, scheduled

SMALLEST_TRACE = 1e-6


class Eligible:
    """An entry that has a trace."""

    state: Int32
    pair: Int32
    trace: float
    q_before: float
    q_after: float


ELIGIBLE = dtype_of(Eligible)


@subroutine
def spread_credit(
    alpha: Schedule, table: QTable, cursor: Cursor, transition: Transition, delta: float, own_q_before: float
) -> None:
    """Fade the traces, and move each of their entries by its own α·δ·e. The step's own entry has moved already."""
    kept = 0
    for place in range(cursor.eligible_count):
        old = eligible_at(table, place)
        state, pair, trace = signed(old.state), signed(old.pair), old.trace * cursor.fading
        if trace < SMALLEST_TRACE or pair == transition.pair:
            continue
        entry = entry_of(table, pair)
        q = entry.q
        q_after = q + scheduled(alpha, transition.step - 1, cursor.episodes, entry.visits) * delta * trace
        # A run that is about to overflow is stopped by its own entry.
        set_q(table, state, pair, q_after if math.isfinite(q_after) else q)
        entry.last_delta, entry.last_step = delta, transition.step
        _list(table, kept, state, pair, trace, q)
        kept += 1
    _list(table, kept, transition.state, transition.pair, 1.0, own_q_before)
    cursor.eligible_count = kept + 1


@inlined
def eligible_at(table: QTable, place: int) -> Eligible:
    eligible: Eligible = table.eligible[unsigned(place)]
    return eligible


@inlined
def _list(table: QTable, place: int, state: int, pair: int, trace: float, q_before: float) -> None:
    eligible = eligible_at(table, place)
    eligible.state, eligible.pair, eligible.trace = state, pair, trace
    eligible.q_before, eligible.q_after = q_before, entry_of(table, pair).q


def lifetime(fading: float) -> float:
    """For how many steps a trace lasts, at most, if each step multiplies it by `fading`."""
    if fading >= 1:
        return math.inf
    return 2 + math.log(SMALLEST_TRACE) // math.log(fading) if fading else 1
