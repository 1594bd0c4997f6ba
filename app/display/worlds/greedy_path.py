"""Where the greedy policy leads from the start."""

from typing import NamedTuple

from rlengine.arrays import Bools
from rlengine.numerals import counted
from rlengine.tasks.table import Table

_MOST_STEPS = 1000


class GreedyPath(NamedTuple):
    rows: list[int]
    """The table's row for each step."""
    caption: str


def greedy_path(table: Table, greedy: Bools) -> GreedyPath:
    """Follow the greedy pairs from the likeliest start, until an end, a loop or a state where all actions tie.

    Where chance decides, the path takes the likeliest outcome that leads somewhere new.
    """
    state, rows, by_chance = int(table.start.argmax()), list[int](), False
    seen, fate = {state}, "and more"
    while len(rows) < _MOST_STEPS:
        pairs = range(table.pair_start[state], table.pair_start[state + 1])
        chosen = [pair for pair in pairs if greedy[pair]]
        if not chosen or len(chosen) == len(pairs) > 1:
            fate = "then a tie"
            break
        outcomes = range(table.row_start[chosen[0]], table.row_start[chosen[0] + 1])
        by_chance |= len(outcomes) > 1
        is_new = [int(table.next_state[row]) not in seen for row in outcomes]
        row = outcomes[(table.probability[outcomes].round(9) + is_new).argmax()]
        rows.append(row)
        state = int(table.next_state[row])
        if table.terminated[row] or state in seen:
            fate = "then it ends" if table.terminated[row] else "then it loops"
            break
        seen.add(state)
    name = "one greedy path" if by_chance else "greedy path"
    if not rows:
        return GreedyPath([], "no greedy path: a tie at the start")
    return GreedyPath(rows, f"{name}: {counted(len(rows), 'step')}, {fate}")
