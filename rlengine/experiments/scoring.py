"""Exact figures for the policies and the Q tables that an experiment meets."""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cachedmethod

from rlengine import exact
from rlengine.arrays import Bools, Floats, Records
from rlengine.evaluation.answers import objective_of
from rlengine.evaluation.assessment import q_errors
from rlengine.exact.start_values import start_values
from rlengine.experiments.sweeps import shifted
from rlengine.inputs import InputError, from_json
from rlengine.learning.learner import Learner
from rlengine.pauses import WorkCondition
from rlengine.tasks.table import Table
from rlengine.tasks.task import NO_MAX_SIZE, Task, load_task

SCORE = np.dtype([("greedy_gain", "f8"), ("greedy_value", "f8"), ("q_distance", "f8")])
"""A learner's exact figures at one point. One that does not apply, or that the solver gives up on, is NaN."""

_REMEMBERED_BYTES = 2_000_000
_REMEMBERED_SOLUTIONS = 8


class Discounting(NamedTuple):
    """How an episode's rewards add up to a value."""

    gamma: float
    timed: bool
    terminal_value: float


class Optimum(NamedTuple):
    """What the best policies have from the start. None if that does not apply, is not finite or is not known."""

    gain: float | None
    value: float | None


def steps_per_score(table: Table, discounting: Discounting | None) -> int:
    """Roughly how many steps of learning take as long as scoring one policy. A value costs two gains."""
    return (200 + len(table.reward) // 2 + int(3 * len(table.states) ** 1.5)) * (3 if discounting else 1)


class Scorer:
    """Works out exact figures on one task, with `shift` added to its rewards, and remembers them.

    Without `discounting`, policies get no value. It is pickled with the task's spec, which is smaller than the table.
    """

    def __init__(self, task: Task, shift: float = 0, discounting: Discounting | None = None) -> None:
        self.task = Task(task.spec, shifted(task.table, shift)) if shift else task
        """Use this for learning only: its table has `shift` added to the rewards, but its spec does not."""
        self.discounting = discounting if task.table.has_episodes else None
        self._shift = shift
        self._known: dict[bytes, tuple[float, float]] = {}
        self._solutions: LRUCache[Any, exact.Solution | None] = LRUCache(_REMEMBERED_SOLUTIONS)
        self._solving = WorkCondition()

    def __reduce__(self) -> tuple[Any, ...]:
        return _scorer_of, (self._spec, self._shift, self.discounting)

    def task_for_a_run(self) -> Task:
        """The task with a spec that includes the shift, so that it can be stored. Writing it out is slow."""
        if not self._shift:
            return self.task
        return load_task(self.task.as_table() | {"title": self.task.spec.title}, NO_MAX_SIZE)

    def optimum(self) -> Optimum:
        for_gain = self._solution(None, True, 0, False)
        for_value = self._solution(*self.discounting, False) if self.discounting else None
        return Optimum(for_gain.start_gain if for_gain else None, for_value.start_value if for_value else None)

    def scores(self, learner: Learner, entries: Records, policies: Bools) -> Records:
        """Return a `SCORE` for each row of a learner's Q `entries` and of their greedy `policies`."""
        scores = np.empty(len(policies), SCORE)
        scores["greedy_gain"], scores["greedy_value"] = self._gains_and_values(policies).T
        scores["q_distance"] = np.nan
        if aim := self._solution(*objective_of(learner)):
            reachable = exact.reachable_pairs(self.task.table)
            errors = q_errors(aim, entries, entries["visits"] if learner.traits.restarts else None)
            scores["q_distance"] = np.abs(errors).max(axis=1, where=reachable, initial=0)
        return scores

    @cached_property
    def _spec(self) -> bytes:
        return self.task.spec_json()

    def _solution(
        self, gamma: float | None, timed: bool, terminal_value: float, restarts: bool
    ) -> exact.Solution | None:
        """None if the optimum is not finite or the solver gives up, so that the experiment keeps its results."""
        return self._solve(gamma, timed or not self.task.table.has_durations, terminal_value, restarts)

    @cachedmethod(lambda self: self._solutions, condition=lambda self: self._solving)
    def _solve(self, gamma: float | None, timed: bool, terminal_value: float, restarts: bool) -> exact.Solution | None:
        try:
            return exact.solve(self.task.table, gamma, timed=timed, terminal_value=terminal_value, restarts=restarts)
        except (InputError, exact.Unsolvable):
            return None

    def _gains_and_values(self, policies: Bools) -> Floats:
        keys = [row.tobytes() for row in np.packbits(policies, axis=1)]
        rows = {key: row for row, key in enumerate(keys) if key not in self._known}
        found = {}
        if rows:
            new = policies[list(rows.values())]
            values = start_values(self.task.table, new, *self.discounting) if self.discounting else [np.nan] * len(new)
            found = dict(zip(rows, zip(self._gains(new), values, strict=True), strict=True))
            if len(self._known) * (len(keys[0]) + 200) < _REMEMBERED_BYTES:
                self._known.update(found)
        return np.array([found[key] if key in found else self._known[key] for key in keys])

    def _gains(self, policies: Bools) -> list[float]:
        try:
            return list(exact.start_gains(self.task.table, policies))
        except exact.Unsolvable:
            # One such policy must cost neither the others their gains nor the experiment its results.
            return [np.nan] if len(policies) == 1 else [self._gains(row[None])[0] for row in policies]


@lru_cache(maxsize=4)
def _scorer_of(spec: bytes, shift: float, discounting: Discounting | None) -> Scorer:
    return Scorer(load_task(from_json(spec, "task"), NO_MAX_SIZE), shift, discounting)
