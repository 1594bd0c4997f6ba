"""An order in which to eliminate a chain's states, such that few new entries fill in.

This is George and Liu's nested dissection. A breadth-first search finds a *separator*: a few states that cut the others
into parts with no links between them. The separator goes last, and each part is cut in the same way.
"""

import math

import numpy as np

from rlengine.arrays import Bools, Ints
from rlengine.compiled import compiled, inlined, unsigned
from rlengine.exact.solver.mdp import SparseRows
from rlengine.exact.solver.precision import Arithmetic

_DENSE_SHARE = 1 / 8
_MIN_HUB_DEGREE = 16
_SMALLEST_PART = 8
_PLACED = 2**62


def elimination_order(chain: SparseRows, arithmetic: Arithmetic, max_operations: float = math.inf) -> tuple[Ints, bool]:
    """The states in order, and whether eliminating them takes at most so many operations, by a rough count.

    If it takes more, the search for a good order is cut short.
    """
    count, entries = len(chain.start) - 1, len(chain.target)
    if entries > _DENSE_SHARE * count**2 or entries**2 / count > max_operations:
        return np.arange(count), count**3 <= max_operations
    # A hub, such as the state that restarts every episode, brings all states close together. So hubs go last.
    degree = np.diff(chain.start) + np.bincount(chain.target, minlength=count)
    is_hub = degree > max(4 * degree.mean(), _MIN_HUB_DEGREE)
    is_hub[-1] = True
    hubs, links = np.flatnonzero(is_hub), _neighbours(chain.start, chain.target, is_hub)
    max_operations -= float(len(hubs)) ** 3
    leaves, is_placed = _prune(*links, is_hub)
    rest, operations, searched = _dissect(*links, is_placed, float(max_operations))
    if arithmetic.is_float:
        arithmetic.spend(10 * entries + 10 * searched)
    return np.concatenate((leaves, rest, hubs)), operations <= max_operations


@compiled
def _neighbours(start: Ints, target: Ints, left_out: Bools) -> tuple[Ints, Ints]:
    """The links in both directions, as compressed sparse rows."""
    count = len(left_out)
    ends, linked = np.zeros(count + 2, np.int64), np.empty(2 * len(target), np.int64)
    for state in range(count):
        for other in target[start[state] : start[state + 1]]:
            if not (left_out[state] or left_out[other]):
                ends[state + 2] += 1
                ends[other + 2] += 1
    for state in range(count):
        ends[state + 2] += ends[state + 1]
    for state in range(count):
        for other in target[start[state] : start[state + 1]]:
            if not (left_out[state] or left_out[other]):
                linked[ends[state + 1]], linked[ends[other + 1]] = other, state
                ends[state + 1] += 1
                ends[other + 1] += 1
    return ends[:-1], linked


@compiled
def _prune(start: Ints, linked: Ints, left_out: Bools) -> tuple[Ints, Bools]:
    """Remove states that have only one neighbour left, for as long as there are any. Eliminating them fills nothing in.

    The result is those states in order, and for each state whether it is removed or left out.
    """
    is_removed, leaves, size = left_out.copy(), np.empty(len(left_out), np.int64), 0
    for first in range(len(left_out)):
        state = first
        while state >= 0 and not is_removed[state]:
            neighbour, is_leaf = -1, True
            for other in linked[start[state] : start[state + 1]]:
                if not is_removed[other] and other != neighbour:
                    neighbour, is_leaf = other, neighbour < 0
                    if not is_leaf:
                        break
            if not is_leaf:
                break
            is_removed[state], leaves[size], size, state = True, state, size + 1, neighbour
    return leaves[:size], is_removed


@compiled
def _dissect(start: Ints, linked: Ints, is_placed: Bools, max_operations: float) -> tuple[Ints, float, int]:
    """The other states in order, the operations that eliminating them takes, and how many states the searches met.

    The order is filled from its end. `roots` is a stack with a state of each part that is still to be cut.
    """
    level, roots = np.zeros(len(start), np.int64), np.empty(len(is_placed) + len(linked), np.int64)
    root_count = 0
    for state in range(len(is_placed)):
        level[state], roots[root_count] = _PLACED * is_placed[state], state
        root_count += not is_placed[state]
    order, found = np.empty(root_count, np.int64), np.empty(root_count, np.int64)
    unplaced, operations, searched = root_count, 0.0, 0
    while root_count and operations <= max_operations:
        root_count -= 1
        if level[roots[root_count]] == _PLACED:
            continue
        size = _search(start, linked, roots[root_count], level, found)
        first, last, searched = 0, size, searched + size
        if size > _SMALLEST_PART:
            _search(start, linked, found[size - 1], level, found)  # From the far end, levels are many and narrow.
            first, last = _narrowest_level(level, found, size)
        before = unplaced
        for state in found[first:last]:
            separates = last == size
            for other in linked[start[state] : start[state + 1]]:
                separates |= level[other] == level[state] + 1
            if separates:
                unplaced -= 1
                order[unplaced], level[state] = state, _PLACED
                for other in linked[start[state] : start[state + 1]]:
                    roots[root_count] = other
                    root_count += 1
        operations += float(before - unplaced) ** 3
    for state in range(len(is_placed) - 1, -1, -1):
        if level[state] != _PLACED:
            unplaced -= 1
            order[unplaced] = state
    return order, operations, searched


@inlined
def _narrowest_level(level: Ints, found: Ints, size: int) -> tuple[int, int]:
    """Where in `found` the best level lies, of those that meet its middle third. With no such level, all of it."""
    first, last, begin, best = 0, size, 1, np.inf
    for end in range(2, size):
        if level[found[end]] != level[found[end - 1]]:
            score = (end - begin) / (begin * (size - end))
            if score < best and 3 * end > size and 3 * begin < 2 * size:
                first, last, best = begin, end, score
            begin = end
    return first, last


@inlined
def _search(start: Ints, linked: Ints, root: int, level: Ints, found: Ints) -> int:
    """Search breadth first among the states that are not placed. List them in `found`, and return their number.

    Each search counts levels on from the highest so far, which is kept in `level[-1]`, so nothing has to be cleared.
    """
    level[root] = lowest = level[-1] + 1
    found[0], size, done = root, 1, 0
    while done < size:
        state = found[done]
        done += 1
        for entry in range(unsigned(start[state]), unsigned(start[state + 1])):
            other = unsigned(linked[entry])
            if level[other] < lowest:
                level[other], found[unsigned(size)] = level[state] + 1, other
                size += 1
    level[-1] = level[found[size - 1]]
    return size
