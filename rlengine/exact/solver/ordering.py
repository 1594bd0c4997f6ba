"""An order in which to eliminate a chain's states, such that few new entries fill in.

This is George and Liu's nested dissection. A breadth-first search finds a *separator*: a few states that cut the others
into parts with no links between them. The separator goes last, and each part is cut in the same way.
"""

import numpy as np

from rlengine.arrays import Bools, Ints
from rlengine.compiled import compiled, inlined, unsigned
from rlengine.exact.solver.mdp import SparseRows

_DENSE_SHARE = 1 / 8
_SMALLEST_PART = 8
_PLACED = 2**62


def elimination_order(chain: SparseRows) -> tuple[Ints, float]:
    """The states in order, and a rough count of the operations that eliminating them takes."""
    count = len(chain.start) - 1
    if len(chain.target) > _DENSE_SHARE * count**2:
        return np.arange(count), float(count) ** 3
    # A hub, such as the state that restarts every episode, brings all states close together. So hubs go last.
    degree = np.diff(chain.start) + np.bincount(chain.target, minlength=count)
    is_hub = degree > 4 * degree.mean()
    is_hub[-1] = True
    order, operations = _dissect(*_neighbours(chain.start, chain.target, is_hub), np.flatnonzero(~is_hub))
    return np.append(order, np.flatnonzero(is_hub)), operations + float(is_hub.sum()) ** 3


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
def _dissect(start: Ints, linked: Ints, states: Ints) -> tuple[Ints, float]:
    """Fill the order from its end. `roots` is a stack with a state of each part that is still to be cut."""
    level, found = np.zeros(len(start), np.int64), np.empty(len(states), np.int64)
    order, unplaced, operations = np.empty(len(states), np.int64), len(states), 0.0
    roots, root_count = np.empty(len(states) + len(linked), np.int64), len(states)
    for place in range(len(states)):
        roots[place] = states[place]
    while root_count:
        root_count -= 1
        if level[roots[root_count]] == _PLACED:
            continue
        size = _search(start, linked, roots[root_count], level, found)
        first, last = 0, size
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
    return order, operations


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
