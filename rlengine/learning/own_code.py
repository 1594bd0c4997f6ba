"""How the loop calls a user's own rule, in place of the one in `rule.py`. The user's side is in `rlengine/own_rules`.

The user's functions are called by their addresses, so the loop is not compiled again for each rule. They keep Q as
states × actions, in `QTable.own`. The table's entries are a mirror of that, brought up to date when they are needed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlengine.arrays import NONE
from rlengine.compiled import call_address, inlined, subroutine, unsigned
from rlengine.learning.cursor import Cursor
from rlengine.learning.draws import own_key
from rlengine.learning.q_table import QTable, entry_of, max_q, pairs_of, rank
from rlengine.learning.records import (
    Change,
    Choice,
    Journal,
    QUpdate,
    RhoUpdate,
    Transition,
    append_change,
    onward_state,
)
from rlengine.tasks.sampling import Sampler


class Step(NamedTuple):
    """One transition. States and actions are numbers: the rows and the columns of `agent.q`."""

    state: int
    action: int
    reward: float
    duration: float
    next_state: int
    """After an end, this is the state that the run restarts in."""
    terminated: bool
    truncated: bool
    """A time limit cut the episode off. `next_state` is still the state that was reached."""
    next_action: int
    """If a rule reads this, the action is chosen before the update, and then taken, as in Sarsa."""
    number: int
    """It counts from 1."""
    episode: int
    """How many episodes ended before this step."""
    visits: int
    """How often this action was taken in this state before."""


HEAD = ("rho", "_key", "_draws", "_trouble")
"""The numbers that `QTable.own` begins with. Then come the `Step`, Q, and whatever else the rule keeps."""
RHO, KEY, DRAWS, TROUBLE, SEEN = range(len(HEAD) + 1)
STEP, FIRST_Q = SEEN + Step._fields.index("number"), SEEN + len(Step._fields)

RAISED, OVERFLOWED = 1.0, 2.0
"""What `_trouble` may hold, besides 0: the user's function raised an exception, or left an entry that is not finite."""


class OwnCodeFailed(Exception):
    """A user's function raised an exception, or chose an action that is not legal.

    Its arguments, once it has left the loop, are the step and the exception; or None, if compiled code raised it.
    """


class OwnCode(NamedTuple):
    update: int
    choose: int
    """The addresses of two C functions, or 0 where the built-in code does the job."""
    settings: NDArray[np.uint8]
    actions: int
    """The length of a row of Q."""
    cost: int
    """About how many plain updates take as long as one of its steps."""


NO_OWN_CODE = OwnCode(0, 0, np.zeros(0, np.uint8), 0, 0)


@inlined
def own_choice(code: OwnCode, sampler: Sampler, table: QTable, state: int) -> tuple[int, int]:
    """The pair that the user's function chooses, and the `Choice` that it was."""
    table.own[SEEN] = state
    action = call_address(code.choose, table.own, code.settings)
    for pair in pairs_of(table, state):
        if sampler.pair_actions[pair] == action and table.own[TROUBLE] != RAISED:
            return pair, Choice.GREEDY.value if entry_of(table, pair).q == max_q(table, state) else Choice.EXPLORE.value
    raise OwnCodeFailed


@inlined
def begin_own_step(table: QTable, cursor: Cursor, step: int, rho: float) -> None:
    """Tell the user's agent where the run stands, before it chooses or learns."""
    table.own[RHO], table.own[KEY], table.own[STEP] = rho, own_key(cursor.key), step


@inlined
def own_updates(
    code: OwnCode, sampler: Sampler, table: QTable, cursor: Cursor, timed: bool, rho: float, step: Transition
) -> tuple[QUpdate, RhoUpdate]:
    """Call the user's rule. Of the numbers in an update, it gives only δ; those that cannot be seen are NaN."""
    state, pair, onward, tau = step.state, step.pair, onward_state(step), step.duration if timed else 1.0
    q_before, best_before = _own_q(code, sampler, table, state, pair), _own_best(code, sampler, table, state)
    action = sampler.pair_actions[unsigned(pair)]
    next_action = NONE if step.next_pair == NONE else sampler.pair_actions[unsigned(step.next_pair)]
    ends, counts = (step.terminated, step.truncated), (step.step, cursor.episodes, entry_of(table, pair).visits)
    _leave(table, Step(state, action, step.reward, tau, onward, *ends, next_action, *counts))

    delta = call_address(code.update, table.own, code.settings)

    if table.own[TROUBLE] == RAISED:
        raise OwnCodeFailed
    q_update = QUpdate(
        tau=tau,
        discount=math.nan,
        next_value=math.nan,
        next_pair=NONE,
        delta=delta,
        alpha=math.nan,
        q_before=q_before,
        q_after=math.inf if table.own[TROUBLE] else _own_q(code, sampler, table, state, pair),
        best_before=best_before,
        best_after=_own_best(code, sampler, table, state),
        next_value_after=_own_best(code, sampler, table, onward),
        picked_table=0,
    )
    return q_update, RhoUpdate(math.nan, math.nan, 1.0, rho, table.own[RHO], table.own[RHO] != rho)


@inlined
def mirror(code: OwnCode, sampler: Sampler, table: QTable, state: int) -> bool:
    """Copy a state's entries from the user's Q. Returns whether they were all finite; any other is not copied."""
    are_finite = True
    for pair in pairs_of(table, state):
        q, entry = _own_q(code, sampler, table, state, pair), entry_of(table, pair)
        entry.q = q if math.isfinite(q) else entry.q
        are_finite &= math.isfinite(q)
    rank(table, state)
    return are_finite


@subroutine
def mirror_all(code: OwnCode, sampler: Sampler, table: QTable) -> None:
    for state in range(len(table.rankings)):
        mirror(code, sampler, table, state)


@subroutine
def write_own_changes(code: OwnCode, sampler: Sampler, table: QTable, journal: Journal, step: int, written: int) -> int:
    """List what a step changed, which may be any entries. Returns how many changes the journal then holds."""
    for state in range(len(table.rankings)):
        written_before = written
        for pair in pairs_of(table, state):
            before, after = entry_of(table, pair).q, _own_q(code, sampler, table, state, pair)
            if after != before and math.isfinite(after):
                written = append_change(journal.changes, written, Change(step, pair, before, after))
        if written != written_before:
            mirror(code, sampler, table, state)
    return written


@inlined
def _leave(table: QTable, step: Step) -> None:
    """Put the step where the user's function finds it."""
    own = table.own
    own[SEEN], own[SEEN + 1], own[SEEN + 2], own[SEEN + 3], own[SEEN + 4], own[SEEN + 5] = step[:6]
    own[SEEN + 6], own[SEEN + 7], own[SEEN + 8], own[SEEN + 9], own[SEEN + 10] = step[6:]


@inlined
def _own_q(code: OwnCode, sampler: Sampler, table: QTable, state: int, pair: int) -> float:
    return float(table.own[unsigned(FIRST_Q + state * code.actions + sampler.pair_actions[unsigned(pair)])])


@inlined
def _own_best(code: OwnCode, sampler: Sampler, table: QTable, state: int) -> float:
    best = -math.inf
    for pair in pairs_of(table, state):
        best = max(best, _own_q(code, sampler, table, state, pair))
    return best
