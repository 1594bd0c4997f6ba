"""What RVI Q reads its ρ off: the mean of Q, the largest entry, or one pair's entry."""

from rlengine.compiled import inlined, signed, subroutine
from rlengine.learning.cursor import Cursor
from rlengine.learning.eligibility import eligible_at
from rlengine.learning.q_table import QTable, max_q

MEAN, LARGEST = -1, -2
"""The references that are not a pair's number."""


@inlined
def change_in(reference: int, table: QTable, pair: int, own_change: float, traced: int) -> float:
    """How much an update added to the reference's entry; for the mean, to all entries together.

    The update changed `pair` by `own_change`, and the first `traced` of the eligible entries too.
    """
    change = own_change if _counts(reference, pair) else 0.0
    for place in range(traced):
        eligible = eligible_at(table, place)
        change += eligible.q_after - eligible.q_before if _counts(reference, signed(eligible.pair)) else 0.0
    return change


@inlined
def follow_largest(table: QTable, cursor: Cursor, state: int, traced: int) -> float:
    """Keep `cursor.largest_q` true after an update in `state` and in `traced` eligible entries. Returns its change."""
    before = cursor.largest_q
    if max_q(table, cursor.largest_q_state) < before:
        find_largest(table, cursor)
    _consider(table, cursor, state)
    for place in range(traced):
        _consider(table, cursor, signed(eligible_at(table, place).state))
    return cursor.largest_q - before


@subroutine
def find_largest(table: QTable, cursor: Cursor) -> None:
    cursor.largest_q, cursor.largest_q_state = max_q(table, 0), 0
    for state in range(len(table.rankings)):
        _consider(table, cursor, state)


@inlined
def _counts(reference: int, pair: int) -> bool:
    return True if reference == MEAN else reference == pair


@inlined
def _consider(table: QTable, cursor: Cursor, state: int) -> None:
    if max_q(table, state) > cursor.largest_q:
        cursor.largest_q, cursor.largest_q_state = max_q(table, state), state
