"""The inner loops over an MDP or a chain. Like those of `gth_loops`, most also run on arrays of `Decimal`."""

import numpy as np

from rlengine.arrays import Bools, Floats, Ints
from rlengine.compiled import compiled, unsigned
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
        if weights[pair] > 0:
            size += outcomes.start[pair + 1] - outcomes.start[pair]
    start, target, probability = np.zeros(count + 1, np.int64), np.empty(size, np.int64), np.empty(size, kind)
    rewards, abs_rewards, durations = np.zeros(count, kind), np.zeros(count, kind), np.zeros(count, kind)
    size, written = 0, np.zeros(count, np.int64)  # For each target, 1 + the place of its latest entry.
    for state in range(count):
        total = weights[0] * 0
        for pair in range(pair_start[state], pair_start[state + 1]):
            total += weights[pair]
        for pair in range(pair_start[state], pair_start[state + 1]):
            weight = weights[pair]
            if weight > 0:
                rewards[state] += reward[pair] * weight / total
                abs_rewards[state] += abs_reward[pair] * weight / total
                durations[state] += duration[pair] * weight / total
                for row in range(unsigned(outcomes.start[pair]), unsigned(outcomes.start[pair + 1])):
                    end, share = outcomes.target[row], outcomes.probability[row]
                    share = share * weight / total if weight < total else share
                    if written[end] > start[state]:
                        probability[written[end] - 1] += share
                    elif end != state:
                        target[size], probability[size] = end, share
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
        for pair in range(pair_start[state], pair_start[state + 1]):
            total, bound = reward[pair], input_rounding * abs_reward[pair]
            for row in range(unsigned(outcomes.start[pair]), unsigned(outcomes.start[pair + 1])):
                target = unsigned(outcomes.target[row])
                change = values[target] - value
                if change != 0 if equal_is_exact else target != unsigned(state):
                    probability = outcomes.probability[row]
                    total += probability * change
                    bound += probability * (value_errors[target] + own_error + input_rounding * abs(change))
            advantage[pair], error[pair] = total, bound
    return advantage, error


@compiled
def expected_changes(chain: SparseRows, values: Floats) -> Floats:
    """The mean of V(s′) − V(s) from each state. As a sum of differences, it rounds far less than the values do."""
    changes = np.empty(len(values))
    for state in range(len(values)):
        total = 0.0
        for row in range(unsigned(chain.start[state]), unsigned(chain.start[state + 1])):
            total += chain.probability[row] * (values[unsigned(chain.target[row])] - values[state])
        changes[state] = total
    return changes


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
        first, last, top = pair_start[state], pair_start[state + 1], -1
        for pair in range(first, last):
            if allowed[pair] and (top < 0 or advantage[pair] - error[pair] > advantage[top] - error[top]):
                top = pair
        beaten = False
        for pair in range(first, last):
            best[pair] = allowed[pair] and (pair == top or advantage[pair] + error[pair] >= advantage[top] - error[top])
            beaten |= policy[pair] and not best[pair]
        if beaten:
            changed = True
            for pair in range(first, last):
                improved[pair] = pair == top
    return best, improved, changed


@compiled
def states_that_reach(pair_start: Ints, outcomes: SparseRows, goals: Bools) -> Ints:
    """The goals, and then the other states that can reach one, in the order of a breadth-first search backwards."""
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
    while done < size:
        for state in predecessors[ends[order[done]] : ends[order[done] + 1]]:
            if not seen[state]:
                seen[state], order[size] = True, state
                size += 1
        done += 1
    return order[:size]


@compiled
def gauss_seidel(
    pair_start: Ints, outcomes: SparseRows, reward: Floats, order: Ints, values: Floats, first: int, last: int
) -> bool:
    """Run the sweeps of value iteration numbered from `first` up to `last`, in place and on floats only.

    Every eighth sweep goes backwards through `order`. The result says whether the values have stopped changing.
    """
    start, target, probability = outcomes
    for number in range(first, last):
        moved = False
        for turn in range(len(order)):
            state = order[len(order) - 1 - turn if number % 8 == 7 else turn]
            best = -np.inf
            for pair in range(unsigned(pair_start[state]), unsigned(pair_start[state + 1])):
                total = reward[pair]
                for row in range(unsigned(start[pair]), unsigned(start[pair + unsigned(1)])):
                    total += probability[row] * values[unsigned(target[row])]
                best = max(best, total)
            best = 0.0 if abs(best) < 1e-290 else best
            moved |= not abs(best - values[state]) <= 1e-15 * abs(best)
            values[state] = best
        if not moved:
            return True
    return False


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
