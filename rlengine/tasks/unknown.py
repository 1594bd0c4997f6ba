"""A task of which only the states and the legal actions are known, as when all there is to go by is a log."""

from collections.abc import Sequence

import numpy as np

from rlengine.arrays import Floats, Ints
from rlengine.tasks.kinds.table import TableSpec
from rlengine.tasks.table import Naming, Table
from rlengine.tasks.task import Task


def task_without_outcomes(
    title: str,
    states: Sequence[str],
    actions: Sequence[str],
    legal: Ints,
    *,
    final_states: Sequence[str] = (),
    durations: Floats | None = None,
    has_episodes: bool = False,
    naming: Naming | None = None,
) -> Task:
    """A task that holds a Q table, but that cannot be simulated or solved.

    `legal` is sorted, and holds state × len(actions) + action for each pair. `durations` are those of the steps
    that were seen. `naming` is that of a known task with the same states and actions.
    """
    pair_state, count = legal // len(actions), len(legal)
    duration = 1.0 if durations is None else next(iter(durations[durations != 1]), 1.0)
    # Nothing samples these rows. They only show whether time counts, and whether episodes end.
    table = Table(
        states=tuple(states),
        final_states=tuple(final_states),
        actions=tuple(actions),
        start=np.eye(1, len(states))[0],
        pair_start=np.searchsorted(pair_state, np.arange(len(states) + 1)),
        pair_action=legal % len(actions),
        row_start=np.arange(count + 1),
        next_state=pair_state,
        probability=np.ones(count),
        reward=np.zeros(count),
        duration=np.full(count, duration),
        terminated=np.full(count, has_episodes),
        has_outcomes=False,
        naming=naming,
    )
    return Task(TableSpec.model_construct(title=title, rows=[]), table)
