"""For the debugger: a state's actions as the learner weighed them, noted just before an update."""

from rlengine.arrays import NONE, Records
from rlengine.compiled import inlined, subroutine
from rlengine.learning.cursor import Cursor
from rlengine.learning.double_q import q_in
from rlengine.learning.exploration import (
    Decision,
    Exploration,
    Method,
    bonus_of,
    odds_in,
    total_weight,
    visits_of,
    weight_of,
)
from rlengine.learning.q_table import QTable, entry_of, pairs_of
from rlengine.learning.records import Option, Transition
from rlengine.learning.rule import next_decision


@subroutine
def note_options(
    options: Records, written: int, exploration: Exploration, table: QTable, cursor: Cursor, transition: Transition
) -> int:
    """Add the actions of s and then those of s′ to `options`. Returns how many are then written."""
    own = Decision(transition.state, transition.step - 1, cursor.episodes, NONE)
    for number, decision in enumerate((own, next_decision(cursor, transition))):
        written = _note(options, written, exploration, table, decision, transition.step, number == 1)
    return written


@inlined
def _note(
    options: Records,
    written: int,
    exploration: Exploration,
    table: QTable,
    decision: Decision,
    step: int,
    is_next: bool,
) -> int:
    odds = odds_in(exploration, table, decision)
    total = total_weight(exploration, table, decision, odds)
    for pair in pairs_of(table, decision.state):
        option: Option = options[written]
        option.step, option.pair, option.is_next, option.amount = step, pair, is_next, odds.amount
        option.q, option.visits = entry_of(table, pair).q, visits_of(table, decision, pair)
        option.probability = weight_of(exploration, table, decision, odds, pair) / total
        if exploration.method == Method.UCB:
            option.bonus = bonus_of(table, decision, odds, pair)
        if len(table.two_tables):
            option.q_first, option.q_second = q_in(table, 0, pair), q_in(table, 1, pair)
        written += 1
    return written
