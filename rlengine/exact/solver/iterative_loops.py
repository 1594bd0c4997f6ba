"""The inner loops that evaluate a large chain by iteration, on floats only.

A is the matrix I − P of a chain that moves at every step. A state that has nowhere to move has a row of zeros in it.
"""

from typing import NamedTuple

import numpy as np

from rlengine.arrays import Floats, Ints
from rlengine.compiled import compiled, inlined, unsigned
from rlengine.exact.solver.mdp import SparseRows

_MIN_PIVOT = 1e-12


class IncompleteFactors(NamedTuple):
    """A is roughly (I − lower) × diag(1 / stay) × (I − upper)."""

    lower: SparseRows
    stay: Floats
    upper: SparseRows


@compiled
def factor_incompletely(chain: SparseRows, min_share: float, capacity: int) -> IncompleteFactors:
    """Eliminate the states in their own order, and drop any new entry that is under `min_share` of its row.

    This is Saad's ILUT. It keeps the likely paths and loops whole, however long they are. Each factor stops growing at
    `capacity` entries.
    """
    count = len(chain.start) - 1
    lower = SparseRows(np.zeros(count + 1, np.int64), np.empty(capacity, np.int64), np.empty(capacity))
    upper = SparseRows(np.zeros(count + 1, np.int64), np.empty(capacity, np.int64), np.empty(capacity))
    # The row that is being worked on. Its earlier states are listed from the front, and its later ones from the back.
    row, listed = np.zeros(count), np.empty(count + 1, np.int64)
    stay, linked_from = np.empty(count), np.full(count, count)
    for state in range(count):
        for other in chain.target[chain.start[state] : chain.start[state + 1]]:
            linked_from[other] = state
        earlier, later = _add_row(chain, state, 1.0, state, row, listed, 0, count)
        size = lower.start[state]
        while earlier:
            first = 0
            for place in range(1, earlier):
                first = place if listed[place] < listed[first] else first
            via, earlier = listed[first], earlier - 1
            share, row[via], listed[first] = row[via], 0.0, listed[earlier]
            if (share > min_share or linked_from[via] == state) and size < capacity:
                lower.target[size], lower.probability[size], size = via, share * stay[via], size + 1
            if share > min_share:
                earlier, later = _add_row(upper, via, share, state, row, listed, earlier, later)
        lower.start[state + 1], size = size, upper.start[state]
        pivot = 1 - row[state] if 1 - row[state] > _MIN_PIVOT else 1.0  # The last state of a class has none.
        for other in listed[later + 1 :]:
            if other != state and (row[other] > min_share * pivot or linked_from[other] == state) and size < capacity:
                upper.target[size], upper.probability[size], size = other, row[other] / pivot, size + 1
            row[other] = 0
        upper.start[state + 1], stay[state] = size, 1 / pivot
    return IncompleteFactors(lower, stay, upper)


@inlined
def _add_row(
    links: SparseRows, source: int, share: float, state: int, row: Floats, listed: Ints, earlier: int, later: int
) -> tuple[int, int]:
    """Add a share of the row of `source` to that of `state`, and return the new ends of the two lists."""
    for entry in range(unsigned(links.start[source]), unsigned(links.start[source + 1])):
        other, amount = links.target[entry], share * links.probability[entry]
        is_new = (row[unsigned(other)] == 0) & (amount > 0)
        listed[unsigned(earlier)] = listed[unsigned(later)] = other
        earlier, later = earlier + (is_new & (other < state)), later - (is_new & (other >= state))
        row[unsigned(other)] += amount
    return earlier, later


@compiled
def solve_roughly(factors: IncompleteFactors, right_side: Floats, transposed: bool) -> Floats:
    """Solve A x = `right_side`, or the same for A's transpose, with the factors in place of A."""
    values, count = right_side.copy(), len(right_side)
    first, second = (factors.upper, factors.lower) if transposed else (factors.lower, factors.upper)
    for state in range(count):
        _substitute(first, state, values, transposed)
    for state in range(count):
        values[state] *= factors.stay[state]
    for state in range(count - 1, -1, -1):
        _substitute(second, state, values, transposed)
    return values


@inlined
def _substitute(links: SparseRows, state: int, values: Floats, transposed: bool) -> None:
    value, entries = values[state], range(unsigned(links.start[state]), unsigned(links.start[state + 1]))
    if transposed:
        for entry in entries:
            values[unsigned(links.target[entry])] += links.probability[entry] * value
    else:
        for entry in entries:
            value += links.probability[entry] * values[unsigned(links.target[entry])]
        values[state] = value


@compiled
def multiply(chain: SparseRows, values: Floats, transposed: bool) -> Floats:
    """A × values: how far a step lowers the values. With A's transpose: how much more leaves each state than enters.

    The first is a sum of differences, so it rounds far less than the values do.
    """
    product = np.zeros(len(values))
    for state in range(len(values)):
        total, value = 0.0, values[state]
        for entry in range(unsigned(chain.start[state]), unsigned(chain.start[state + 1])):
            other = unsigned(chain.target[entry])
            if transposed:
                total += chain.probability[entry] * value
                product[other] -= chain.probability[entry] * value
            else:
                total += chain.probability[entry] * (value - values[other])
        product[state] += total
    return product


@compiled
def sweep_both_ways(links: SparseRows, stay: Floats, right_side: Floats, guess: Floats) -> Floats:
    """A Gauss–Seidel sweep of x = stay × (right_side + links · x) through the states, and another one back."""
    (start, target, probability), values, count = links, guess.copy(), len(guess)
    for turn in range(2 * count):
        state = unsigned(min(turn, 2 * count - 1 - turn))
        total = right_side[state]
        for entry in range(unsigned(start[state]), unsigned(start[state + unsigned(1)])):
            total += probability[entry] * values[unsigned(target[entry])]
        values[state] = stay[state] * total
    return values


def warm_up() -> None:
    """Compile these loops, which no small task needs."""
    chain, one = SparseRows(np.zeros(2, np.int64), np.zeros(0, np.int64), np.zeros(0)), np.ones(1)
    multiply(chain, solve_roughly(factor_incompletely(chain, 0.1, 1), one, False), False)
    sweep_both_ways(chain, one, one, one)
