"""Advantages with no rounding but the last, from floats alone.

What a sum or a product of two floats loses to rounding is itself a float, and can be carried along. These are known as
*error-free transformations*.
"""

import numpy as np

from rlengine.arrays import Floats, Ints
from rlengine.compiled import compiled, inlined
from rlengine.exact.solver.mdp import SparseRows


@compiled
def exact_advantages(pair_start: Ints, outcomes: SparseRows, rewards: Floats, parts: Floats) -> Floats:
    """Each pair's mean of reward + V(s′) − V(s) over its outcomes, where V is the exact sum of the rows of `parts`."""
    start, target, probability = outcomes
    advantage, terms = np.empty(len(start) - 1), np.zeros(1 + (2 + 4 * len(parts)) * np.diff(start).max())
    for state in range(len(pair_start) - 1):
        for pair in range(pair_start[state], pair_start[state + 1]):
            terms[0], count = 0, 1
            for row in range(start[pair], start[pair + 1]):
                terms[count], terms[count + 1] = _two_product(probability[row], rewards[row])
                count += 2
                for part in range(len(parts)):
                    for change in _two_sum(parts[part, target[row]], -parts[part, state]):
                        if change != 0:
                            terms[count], terms[count + 1] = _two_product(probability[row], change)
                            count += 2
            advantage[pair] = _accurate_sum(terms, count)
    return advantage


def warm_up() -> None:
    """Compile these loops, which no small task needs."""
    first_rows = np.zeros(2, np.int64)
    exact_advantages(first_rows, SparseRows(first_rows, first_rows, np.zeros(2)), np.zeros(0), np.zeros((1, 1)))


@inlined
def _accurate_sum(terms: Floats, count: int) -> float:
    """The sum of the first `count` terms. Each pass gathers it in the last term, and leaves what was lost before it."""
    while True:
        lost = lost_magnitude = 0.0
        for place in range(1, count):
            terms[place], terms[place - 1] = _two_sum(terms[place], terms[place - 1])
            lost, lost_magnitude = lost + terms[place - 1], lost_magnitude + abs(terms[place - 1])
        if not lost_magnitude > abs(terms[count - 1]) / count:
            return float(terms[count - 1] + lost)


@inlined
def _two_sum(one: float, other: float) -> tuple[float, float]:
    """The rounded sum, and what rounding took from it."""
    total = one + other
    from_other = total - one
    return total, (one - (total - from_other)) + (other - from_other)


@inlined
def _two_product(one: float, other: float) -> tuple[float, float]:
    """The rounded product, and what rounding took from it."""
    product = one * other
    (high, low), (other_high, other_low) = _halves(one), _halves(other)
    return product, low * other_low - (((product - high * other_high) - low * other_high) - high * other_low)


@inlined
def _halves(number: float) -> tuple[float, float]:
    """Two floats of 26 bits that sum to `number`, so that a product of two halves is exact."""
    scaled = (2.0**27 + 1) * number
    high = scaled - (scaled - number)
    return high, number - high
