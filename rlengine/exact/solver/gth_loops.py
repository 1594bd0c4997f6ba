"""The inner loops of GTH elimination.

A chain is held without its self-loops. To *eliminate* a state is to route whatever enters it straight to where it
leads. Its probability of leaving is the sum of its row, never 1 minus its probability of staying: that subtraction is
what makes LU factorization wrong for a state that is left only rarely.

Each loop runs both compiled on floats and as plain Python on arrays of `Decimal` (see `precision`). So none calls
another or does arithmetic with a float literal: `x * 0` is a zero of the right kind.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlengine.arrays import Bools, Floats, Ints
from rlengine.compiled import compiled, unsigned
from rlengine.exact.solver.mdp import SparseRows

LONG_STAY = 1000.0
"""States in which the chain stays for more steps go last, so that a reference state is one that is often visited."""
_BLOCK = 32


class GthFactors(NamedTuple):
    """A chain's LU factors. Each state takes a *turn*, in which it is eliminated or found to be a reference state.

    Turn t has two rows of entries. Row 2t holds the earlier states that its state passes through, and how often.
    Row 2t + 1 holds the later states that it then leaves for, which is none for a reference state.
    """

    state: Ints
    """The state that took each turn."""
    turn: Ints
    """Each state's turn. In a chain of n states, it is n for a reference state and n + 1 for one that still waits."""
    leaving: Floats
    """Each state's probability of leaving for a later one."""
    stay: Floats
    """The mean number of steps until it does so or, for a reference state, until the chain returns to it."""
    is_nested: Bools
    """For each turn, whether its state leaves only for states that the one before it leaves for."""
    start: Ints
    target: NDArray[np.int32]
    probability: Floats


@compiled
def empty_factors(count: int, capacity: int, like: Floats) -> GthFactors:
    """Room for so many states and entries, in the kind of number that `like` holds."""
    return GthFactors(
        np.empty(count, np.int64),
        np.full(count, count + 1),
        np.ones(count, like.dtype),
        np.zeros(count, like.dtype),
        np.zeros(count, np.bool_),
        np.zeros(2 * count + 1, np.int64),
        np.empty(capacity, np.int32),
        np.empty(capacity, like.dtype),
    )


@compiled
def eliminate(
    chain: SparseRows,
    order: Ints,
    factors: GthFactors,
    min_probability: float,
    progress: tuple[int, int, float],
    max_operations: float,
) -> tuple[tuple[int, int, float], int]:
    """Go on eliminating states in `order`, until all have had their turn or the operations or the room run out.

    A state with too long a stay is left for the next pass through `order`, which allows a longer one. No probability
    may fall below `min_probability`, so that underflow cannot cut off a way out. `progress` holds the turns taken, the
    place in `order` and the longest stay allowed. The result is the new progress, and the operations that it took.
    """
    state_at, turn_of, leaving, stay, is_nested, start, target, probability = factors
    done, place, max_stay = progress
    count, operations, zero = len(order), 0, max_stay * 0
    sorted_above = 8 + count // 8  # A row with more entries than this is stored in the order of the states.
    # The row that is being worked on, the states in it, the turns of those that are eliminated, and a list of the rest.
    row, in_row = np.zeros(count, probability.dtype), np.zeros(count, np.bool_)
    is_due, exits = np.zeros(count, np.bool_), np.empty(count, np.int64)
    due_in_block = np.zeros(count // _BLOCK + 1, np.bool_)  # The search for the next turn skips blocks without one.
    while done < count and operations < max_operations and start[2 * done] + count <= len(target):
        if place == count:
            shortest = zero
            for state in range(count):
                if turn_of[state] > count and (shortest == 0 or stay[state] < shortest):
                    shortest = stay[state]
            place, max_stay = 0, 16 * shortest
        state = order[place]
        place += 1
        operations += 1
        if turn_of[state] <= count or stay[state] > max_stay:
            continue

        exit_count, due_count, turn = 0, 0, done
        for entry in range(chain.start[state], chain.start[state + 1]):
            other = chain.target[entry]
            row[other], in_row[other] = max(chain.probability[entry], min_probability), True
            if turn_of[other] < count:
                is_due[turn_of[other]], due_count, turn = True, due_count + 1, min(turn, turn_of[other])
                due_in_block[turn_of[other] // _BLOCK] = True
            else:
                exits[exit_count], exit_count = other, exit_count + 1

        # Replace each eliminated state in the row by the states that it leaves for, the earliest first.
        size, steps, first_turn, previous = start[2 * done], zero + 1, turn, -2
        while due_count:
            while not is_due[unsigned(turn)]:
                turn += 1
                if turn % _BLOCK == 0:
                    due_in_block[turn // _BLOCK - 1] = False
                    while not due_in_block[turn // _BLOCK]:
                        turn += _BLOCK
            via = state_at[turn]
            share = max(row[via], min_probability)
            row[via], in_row[via], is_due[turn], due_count = zero, False, False, due_count - 1
            target[size], probability[size], size = via, share, size + 1
            steps += share * stay[via]
            first, last = start[2 * turn + 1], start[2 * turn + 2]
            operations += 4 + last - first
            if not (is_nested[turn] and previous == turn - 1):
                for onward in range(unsigned(first), unsigned(last)):
                    end = unsigned(target[onward])
                    row[end] += share * probability[onward]
                    if not in_row[end]:
                        in_row[end] = True
                        if turn_of[end] < count:
                            is_due[turn_of[end]], due_count = True, due_count + 1
                            due_in_block[turn_of[end] // _BLOCK] = True
                        else:
                            exits[exit_count], exit_count = end, exit_count + 1
            # Most of the work adds no state to the row, and is done faster: by vector instructions if it has no gaps.
            elif last - first > sorted_above and target[last - 1] - target[first] == last - 1 - first:
                lowest = target[first]
                for step in range(last - first):
                    row[unsigned(lowest + step)] += share * probability[unsigned(first + step)]
            else:
                for onward in range(unsigned(first), unsigned(last)):
                    row[unsigned(target[onward])] += share * probability[onward]
            previous = turn
        operations += (turn - first_turn) // _BLOCK + 4 * exit_count

        if exit_count > sorted_above:
            exit_count = 0
            for other in range(count):
                exits[exit_count] = other
                exit_count += in_row[other]
        start[2 * done + 1], total = size, zero
        for other in exits[:exit_count]:
            if other != state:
                target[size], probability[size], size = other, row[other], size + 1
                total += row[other]
            row[other], in_row[other] = zero, False
        if total == 0:  # Nothing else is left of its class.
            turn_of[state], stay[state] = count, steps
        else:
            stay[state] = steps / total
            if stay[state] > max_stay:
                continue
            turn_of[state], leaving[state] = done, total
            for entry in range(start[2 * done + 1], size):
                probability[entry] = max(probability[entry] / total, min_probability)
        if previous == done - 1:  # Then it has taken over all of that state's exits but itself.
            is_nested[done] = size - start[2 * done + 1] < start[2 * done] - start[2 * done - 1]
        state_at[done], start[2 * done + 2], done = state, size, done + 1
    return (done, place, max_stay), operations


@compiled
def forward_substitute(factors: GthFactors, per_step: Floats) -> Floats:
    """What each state collects until the chain leaves it for a later state.

    For a reference state, that is what it collects until the chain returns to it.
    """
    state_at, _, leaving, _, _, start, target, probability = factors
    collected = per_step.copy()
    for turn in range(len(state_at)):
        state = state_at[turn]
        total = collected[state]
        for entry in range(unsigned(start[2 * turn]), unsigned(start[2 * turn + 1])):
            total += probability[entry] * collected[unsigned(target[entry])]
        collected[state] = total / leaving[state]
    return collected


@compiled
def back_substitute(factors: GthFactors, collected: Floats, at_references: Floats) -> Floats:
    """From each state, the expected value at the reference state that it reaches, plus what it collects on the way."""
    state_at, _, _, _, _, start, target, probability = factors
    values = at_references.copy()
    for turn in range(len(state_at) - 1, -1, -1):
        first, last = start[2 * turn + 1], start[2 * turn + 2]
        if first == last:
            continue
        lowest = highest = values[target[first]]
        mean = lowest * 0
        for entry in range(unsigned(first), unsigned(last)):
            value = values[unsigned(target[entry])]
            mean += probability[entry] * value
            lowest, highest = min(lowest, value), max(highest, value)
        # Clipping the mean to the range of its terms makes a mean of equal gains that gain, to the last bit.
        values[state_at[turn]] = min(max(mean, lowest), highest) + collected[state_at[turn]]
    return values
