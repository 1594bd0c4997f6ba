"""Double Q-learning's two tables. The Q that the rest of a run sees is their mean."""

import math

from rlengine.arrays import NONE
from rlengine.compiled import inlined, signed, unsigned
from rlengine.learning.draws import Bits, pick
from rlengine.learning.q_table import QTable, pairs_of


@inlined
def picked_by(coin: Bits) -> int:
    """Which table an update changes: 0 or 1."""
    return signed(coin & Bits(1))


@inlined
def q_in(table: QTable, which: int, pair: int) -> float:
    return float(table.two_tables[unsigned(2 * pair + which)])


@inlined
def set_q_in(table: QTable, which: int, pair: int, value: float) -> float:
    """Change an entry of one table. Returns the new mean of the two."""
    table.two_tables[unsigned(2 * pair + which)] = value
    return value / 2 + q_in(table, 1 - which, pair) / 2


@inlined
def valued_by_other(table: QTable, state: int, coin: Bits) -> tuple[float, int]:
    """The other table's value of the picked table's best pair in `state`, and that pair. Ties are drawn."""
    picked, best, runner_up, chosen = picked_by(coin), -math.inf, -math.inf, NONE
    for pair in pairs_of(table, state):
        q = q_in(table, picked, pair)
        chosen = pair if q > best else chosen
        best, runner_up = max(best, q), max(runner_up, min(q, best))
    if best == runner_up:
        chosen = _draw_among_ties(table, state, picked, best, coin)
    return q_in(table, 1 - picked, chosen), chosen


@inlined
def _draw_among_ties(table: QTable, state: int, which: int, best: float, bits: Bits) -> int:
    tied, chosen = 0, NONE
    for pair in pairs_of(table, state):
        tied += q_in(table, which, pair) == best
    to_skip = pick(bits, tied)
    for pair in pairs_of(table, state):
        chosen = pair if to_skip >= 0 else chosen
        to_skip -= q_in(table, which, pair) == best
    return chosen
