"""The inner loops over an MDP or a chain. Like those of `gth_loops`, most also run on arrays of `Decimal`."""

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.compiled import compiled, signed, unsigned
from rlengine.exact.solver.mdp import SparseRows


@compiled
def induced_chain(
    pair_start: Ints, outcomes: SparseRows, reward: Floats, abs_reward: Floats, duration: Floats, weights: Floats
) -> tuple[SparseRows, Floats, Floats, Floats]:
    """The chain of the policy that picks each state's actions in proportion to their `weights`.

    The result is its transitions without self-loops, and each state's mean reward, mean |reward| and mean duration.
    """
    count, kind = len(pair_start) - 1, reward.dtype
    size = 0
    for pair in range(len(weights)):
        size += outcomes.start[pair + 1] - outcomes.start[pair] if weights[pair] > 0 else 0
    start, target, probability = np.zeros(count + 1, np.int64), np.empty(size, np.int64), np.empty(size, kind)
    rewards, abs_rewards, durations = np.zeros(count, kind), np.zeros(count, kind), np.zeros(count, kind)
    size, written = 0, np.zeros(count, np.int64)  # For each target, 1 + the place of its latest entry.
    for state in range(count):
        pairs, total = range(unsigned(pair_start[state]), unsigned(pair_start[state + 1])), weights[0] * 0
        for pair in pairs:
            total += weights[pair]
        for pair in pairs:
            weight = weights[pair]
            if weight > 0:
                rewards[state] += reward[pair] * weight / total
                abs_rewards[state] += abs_reward[pair] * weight / total
                durations[state] += duration[pair] * weight / total
                for row in range(unsigned(outcomes.start[pair]), unsigned(outcomes.start[pair + unsigned(1)])):
                    end, share = unsigned(outcomes.target[row]), outcomes.probability[row]
                    share = share * weight / total if weight < total else share
                    if written[end] > start[state]:
                        probability[written[end] - 1] += share
                    elif end != unsigned(state):
                        target[unsigned(size)], probability[unsigned(size)] = end, share
                        size += 1
                        written[end] = size
        start[state + 1] = size
    return SparseRows(start, target[:size], probability[:size]), rewards, abs_rewards, durations


@compiled
def advantages(
    pair_start: Ints,
    outcomes: SparseRows,
    reward: Floats,
    abs_reward: Floats,
    values: Floats,
    value_errors: Floats,
    input_rounding: float,
    equal_is_exact: bool,
) -> tuple[Floats, Floats]:
    """Each pair's advantage, reward + V(s′) − V(s), and a bound on its error.

    It sums differences of values, so that an outcome of probability 1e-20 still counts. With `equal_is_exact`, which
    holds for gains, two values that are equal add no error.
    """
    advantage, error = np.empty(len(reward), reward.dtype), np.empty(len(reward), reward.dtype)
    for state in range(len(values)):
        value, own_error = values[state], value_errors[state]
        for pair in range(unsigned(pair_start[state]), unsigned(pair_start[state + 1])):
            total, bound = reward[pair], input_rounding * abs_reward[pair]
            for row in range(unsigned(outcomes.start[pair]), unsigned(outcomes.start[pair + unsigned(1)])):
                target = unsigned(outcomes.target[row])
                change = values[target] - value
                if change != 0 if equal_is_exact else target != unsigned(state):
                    probability = outcomes.probability[row]
                    total += probability * change
                    bound += probability * (value_errors[target] + own_error + input_rounding * abs(change))
            advantage[pair], error[pair] = total, bound
    return advantage, error


@compiled
def improve_policy(
    pair_start: Ints, advantage: Floats, error: Floats, allowed: Bools, policy: Bools
) -> tuple[Bools, Bools, bool]:
    """One step of policy improvement among the `allowed` pairs.

    The result is the pairs that tie for best within their errors, the policy with a best action wherever it had one
    that is certainly worse, and whether that changed it.
    """
    best, improved, changed = np.zeros(len(policy), np.bool_), policy.copy(), False
    for state in range(len(pair_start) - 1):
        pairs, top, floor = range(unsigned(pair_start[state]), unsigned(pair_start[state + 1])), unsigned(0), -np.inf
        for pair in pairs:
            lowest = advantage[pair] - error[pair] if allowed[pair] else -np.inf
            top, floor = pair if lowest > floor else top, max(floor, lowest)
        beaten = False
        for pair in pairs:
            best[pair] = allowed[pair] & (advantage[pair] + error[pair] >= floor)
            beaten |= policy[pair] & (not best[pair])
        if beaten:
            changed = True
            for pair in pairs:
                improved[pair] = pair == top
    return best, improved, changed


@compiled
def states_that_reach(pair_start: Ints, outcomes: SparseRows, goals: Bools) -> tuple[Ints, int]:
    """The goals and then the other states that can reach one, by a breadth-first search backwards, and its depth."""
    count = len(goals)
    ends, predecessors = np.zeros(count + 2, np.int64), np.empty(len(outcomes.target), np.int64)
    for target in outcomes.target:
        ends[target + 2] += 1
    for state in range(count):
        ends[state + 2] += ends[state + 1]
    order, seen, size, done = np.empty(count, np.int64), goals.copy(), 0, 0
    for state in range(count):
        for row in range(outcomes.start[pair_start[state]], outcomes.start[pair_start[state + 1]]):
            predecessors[ends[outcomes.target[row] + 1]] = state
            ends[outcomes.target[row] + 1] += 1
        if goals[state]:
            order[size] = state
            size += 1
    depth, level_end = 0, size
    while done < size:
        if done == level_end:
            depth, level_end = depth + 1, size
        for state in predecessors[ends[order[done]] : ends[order[done] + 1]]:
            if not seen[state]:
                seen[state], order[size] = True, state
                size += 1
        done += 1
    return order[:size], depth


@compiled
def gauss_seidel(
    pair_start: Ints,
    outcomes: SparseRows,
    reward: Floats,
    order: Ints,
    values: Floats,
    errors: Floats,
    raised_by: Ints,
    first: int,
    last: int,
) -> bool:
    """Run the sweeps of value iteration numbered from `first` up to `last`, in place and on floats only.

    Every eighth sweep goes backwards through `order`. When a pair raises its state's value by more than the state's
    error, it is noted in `raised_by`. The result says whether the values have stopped changing.
    """
    start, target, probability = outcomes
    for number in range(first, last):
        moved = False
        for turn in range(len(order)):
            state = unsigned(order[len(order) - 1 - turn if number % 8 == 7 else turn])
            best, top = -np.inf, unsigned(0)
            for pair in range(unsigned(pair_start[state]), unsigned(pair_start[state + unsigned(1)])):
                total = reward[pair]
                for row in range(unsigned(start[pair]), unsigned(start[pair + unsigned(1)])):
                    total += probability[row] * values[unsigned(target[row])]
                best, top = max(best, total), pair if total > best else top
            best = 0.0 if abs(best) < 1e-290 else best
            rise, rounding = best - values[state], 1e-15 * abs(best)
            raised_by[state] = signed(top) if rise > errors[state] + 10 * rounding else raised_by[state]
            moved |= not abs(rise) <= rounding
            values[state] = best
        if not moved:
            return True
    return False
