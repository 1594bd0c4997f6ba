"""Making and copying a learner's `Memory`. It has only the arrays that the learner's settings need."""

from collections.abc import Iterable

import numpy as np

from rlengine.arrays import Floats, Records
from rlengine.learning.cursor import CURSOR
from rlengine.learning.eligibility import ELIGIBLE
from rlengine.learning.loop import Memory
from rlengine.learning.planning import DRAWN, NO_MODEL, SEEN, SHELF, TRIED, Model, with_room
from rlengine.learning.q_table import ENTRY, RANKING, QTable
from rlengine.learning.rule import Rule, Target
from rlengine.learning.tournament import MATCHES_PER_PAIR, MOST_ACTIONS_SEARCHED, STANDING
from rlengine.tasks.task import Task

_FLOAT = np.dtype(float)
MEMORY_DTYPES = (CURSOR, ENTRY, RANKING, STANDING, _FLOAT, ELIGIBLE, _FLOAT, _FLOAT, TRIED, SHELF, SEEN, DRAWN)
"""Of the arrays that `arrays_of` lists."""


def blank(task: Task, rule: Rule, own: Floats) -> Memory:
    """All zeros, but for the agent of a user's `own` rule. The rankings are not yet worked out."""
    pairs, states = task.table.pair_count, len(task.table.states)
    table = QTable(
        entries=np.zeros(pairs, ENTRY),
        rankings=np.zeros(states, RANKING),
        matches=np.zeros(MATCHES_PER_PAIR * pairs if task.table.most_actions > MOST_ACTIONS_SEARCHED else 0, STANDING),
        two_tables=np.zeros(2 * pairs if rule.target == Target.OTHER_TABLE else 0),
        eligible=np.zeros(0, ELIGIBLE),
        swept_values=np.zeros(states if rule.target == Target.ALL_OUTCOMES else 0),
        own=own,
    )
    table.rankings["first"], table.rankings["end"] = task.table.pair_start[:-1], task.table.pair_start[1:]
    return fitted(Memory(np.zeros(1, CURSOR), table, NO_MODEL), task, rule)


def fitted(memory: Memory, task: Task, rule: Rule) -> Memory:
    """The memory, with what it needs to go on under this rule and on this task. A model, once begun, is kept up."""
    cursors, table, model = memory
    if rule.has_traces != bool(len(table.eligible)):
        table = table._replace(eligible=np.zeros(len(table.entries) if rule.has_traces else 0, ELIGIBLE))
        cursors["eligible_count"] = 0
    if rule.planning or len(model.shelves):
        model = with_room(model, task.sampler.spans["count"].astype(np.int64))
        model = model._replace(drawn=np.zeros(rule.planning, DRAWN))
    return Memory(cursors, table, model)


def with_room_for(memory: Memory, recorded: Records) -> Memory:
    """The memory, with room in its model, if it has one, for the outcomes of these recorded transitions."""
    if not len(memory.model.shelves):
        return memory
    more = np.bincount(recorded["pair"], minlength=len(memory.model.shelves))
    more[-1] = np.count_nonzero(recorded["terminated"])
    return memory._replace(model=with_room(memory.model, more))


def arrays_of(memory: Memory) -> tuple[np.ndarray, ...]:
    return memory.cursors, *memory.table, *memory.model


def from_arrays(arrays: Iterable[np.ndarray]) -> Memory:
    cursors, *others = arrays
    in_table = len(QTable._fields)
    return Memory(cursors, QTable._make(others[:in_table]), Model._make(others[in_table:]))


def copied(memory: Memory) -> Memory:
    # As bytes, because numpy copies records field by field.
    return from_arrays(each.view(np.uint8).copy().view(each.dtype) if len(each) else each for each in arrays_of(memory))
