"""The loop that follows the user's table through a recording, and notes all that each update could have read."""

import math
from typing import NamedTuple

from rlengine.arrays import NONE, Floats, Ints, Records
from rlengine.compiled import compiled, inlined

COLUMNS = (
    *("q", "q_after", "best_other", "pair_visits", "state_visits"),
    *("next_value", "next_tried", "next_least", "next_argmax", "next_same", "next_taken"),
    *("restart_value", "restart_taken", "next_mean"),
)
"""What is noted for each step. `Readings` says what each is."""

UNCHANGED, CHANGED, RESTORED = range(3)
"""What a write does to its entry. `RESTORED` is back to the value that it had before it was first updated."""


class OwnTable(NamedTuple):
    """The user's table as the loop goes. The first three are states × actions."""

    q: Floats
    unlearned: Floats
    """Each entry before its first update, or NaN until then."""
    visits: Ints
    action_numbers: Ints
    """What the user's code calls each action."""
    default_q: float


@compiled
def read_steps(
    table: OwnTable, steps: Records, writes: Records, noted: Floats, effects: Ints, first: int, end: int, done: int
) -> int:
    """Fill in `noted` (`COLUMNS` × steps) for `range(first, end)`, and `effects` for those steps' writes.

    `done` is how many writes have been made before, and the result is how many have been made after.
    """
    for at in range(first, end):
        step = steps[at]
        state, action = step.state, step.action
        done = _make_writes(table, writes, effects, done, 2 * (at + 1))

        best_other, state_visits = -math.inf, 0
        for other in range(table.q.shape[1]):
            state_visits += table.visits[state, other]
            if other != action:
                best_other = _larger(best_other, table.q[state, other])
        noted[0, at], noted[2, at] = table.q[state, action], best_other
        noted[3, at], noted[4, at] = table.visits[state, action], state_visits
        noted[5, at], noted[6, at], noted[7, at], noted[8, at] = _summary_of_row(table, step.next_state)
        noted[9, at] = _entry(table, step.next_state, action)
        noted[10, at] = _entry(table, step.next_state, step.next_action)
        noted[11, at] = math.nan if step.restart_state == NONE else _summary_of_row(table, step.restart_state)[0]
        noted[12, at] = _entry(table, step.restart_state, step.next_action)
        noted[13, at] = _mean_of_row(table, step.next_state)

        done = _make_writes(table, writes, effects, done, 2 * (at + 1) + 1)
        noted[1, at] = table.q[state, action]
        table.visits[state, action] += 1
    return done


@inlined
def _make_writes(table: OwnTable, writes: Records, effects: Ints, done: int, until: int) -> int:
    """Make the writes up to a moment, which is twice the step, and 1 more once the step's update is included."""
    while done < len(writes) and 2 * writes[done].step + writes[done].is_update <= until:
        state, action, value = writes[done].state, writes[done].action, writes[done].value
        before, unlearned = table.q[state, action], table.unlearned[state, action]
        effects[done] = UNCHANGED if value == before else RESTORED if value == unlearned else CHANGED
        if writes[done].is_update and math.isnan(unlearned):
            table.unlearned[state, action] = before
        table.q[state, action] = value
        done += 1
    return done


@inlined
def _summary_of_row(table: OwnTable, state: int) -> tuple[float, float, float, float]:
    """A state's largest Q, the largest among its tried actions, its least Q, and the number of its best action."""
    best, best_tried, least, number = -math.inf, -math.inf, math.inf, 0
    for action in range(table.q.shape[1]):
        q = table.q[state, action]
        if q > best or (q == best and table.action_numbers[action] < number):
            number = table.action_numbers[action]
        best = _larger(best, q)
        if table.visits[state, action]:
            best_tried = _larger(best_tried, q)
        if q != -math.inf:
            least = min(least, q)
    if best == -math.inf:
        return table.default_q, table.default_q, table.default_q, 0.0
    return best, best if best_tried == -math.inf else best_tried, least, float(number)


@inlined
def _mean_of_row(table: OwnTable, state: int) -> float:
    total, count = 0.0, 0
    for action in range(table.q.shape[1]):
        if table.q[state, action] != -math.inf:
            total, count = total + table.q[state, action], count + 1
    return total / count if count else table.default_q


@inlined
def _entry(table: OwnTable, state: int, action: int) -> float:
    if NONE in (state, action):
        return math.nan
    return table.default_q if table.q[state, action] == -math.inf else float(table.q[state, action])


@inlined
def _larger(first: float, second: float) -> float:
    """NaN stands for an entry that is not known, and then neither is the maximum."""
    return second if second > first or math.isnan(second) else first
