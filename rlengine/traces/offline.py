"""Offline learning: learn from recorded transitions, whatever results they carry."""

import warnings
from dataclasses import dataclass

import numpy as np

from rlengine.arrays import Bools, Ints
from rlengine.files.columns import ColumnChoice, UnreadColumnsWarning, about_unread
from rlengine.interop.progress import showing_progress
from rlengine.learning.agent import Agent
from rlengine.learning.learner import LearnerLike
from rlengine.learning.records import UPDATE, Transition
from rlengine.learning.stopping import Status
from rlengine.learning.updates import Update
from rlengine.pauses import pause
from rlengine.tasks.task import DEFAULT_MAX_SIZE, TaskLike
from rlengine.traces.findings import impossible_transitions
from rlengine.traces.loading import load_inputs
from rlengine.traces.log import LogLike, about_time_limits, read_log
from rlengine.traces.replay import Hypothesis, prepare
from rlengine.traces.transitions import TransitionArrays

_ROWS_AT_ONCE = 4096
_RECORDED_FIELDS = [name for name in TransitionArrays._fields if name in Transition._fields]


@dataclass(frozen=True, eq=False, repr=False)
class OfflineResult:
    """What a learner has learned from a log's transitions."""

    agent: Agent
    left_out: Bools
    """The rows that it could not learn from, because they lack a restart state or an a′."""
    overflow_row: int | None = None
    """The row, from 0, in which its numbers overflowed and it stopped."""

    def __repr__(self) -> str:
        return f"OfflineResult({self.agent.learner.algorithm}, {self.agent.step:,} updates)"

    @property
    def q(self) -> dict[str, dict[str, float]]:
        """The Q table, as `{state: {action: value}}`."""
        return self.agent.task.table.by_name(self.agent.entries["q"])

    @property
    def rho(self) -> float | None:
        """None for a learner that has no ρ."""
        return self.agent.rho

    @property
    def uncovered(self) -> list[tuple[str, str]]:
        """The legal pairs of a state and an action that no transition updated."""
        untried = np.flatnonzero(self.agent.entries["visits"] == 0).tolist()
        return list(map(self.agent.task.table.pair_names, untried))


@showing_progress("Learning")
def learn_from(
    transitions: LogLike,
    learner: LearnerLike = None,
    task: TaskLike | None = None,
    *,
    columns: ColumnChoice | None = None,
    passes: int = 1,
) -> OfflineResult:
    """Learn from recorded transitions, in their order.

    There is a warning for unread columns other than those of rholab's own updates, for a time limit that may hide in
    `done`, and for transitions that the task cannot make.

    Args:
        transitions: A file's bytes, or one mapping for each row, with state, action, reward and next_state.
        learner: Its settings, or an algorithm's name.
        task: It gives the legal actions. Without it, every action among the transitions is legal everywhere.
        columns: Which column is which, as in `{"reward": "Profit", "duration": None}`.
        passes: How many times to go through the transitions.

    Returns:
        The Q table and ρ that were learned, and the pairs that no transition covered.
    """
    inputs = load_inputs(read_log(transitions, columns=columns), learner, task, passes, DEFAULT_MAX_SIZE)
    if unread := [label for label in inputs.log.match.unread if label not in Update.__annotations__]:
        warnings.warn(about_unread(unread), UnreadColumnsWarning, stacklevel=2)
    if len(inputs.log.possible_time_limits):
        warnings.warn(about_time_limits(inputs.log.possible_time_limits), stacklevel=2)
    if finding := impossible_transitions(inputs):
        warnings.warn(finding["text"], stacklevel=2)
    return learn_offline(Hypothesis(inputs.learner_of_new_run, inputs.action_sets[0]), passes=inputs.passes)


def learn_offline(hypothesis: Hypothesis, *, passes: int = 1, next_pair: Ints | None = None) -> OfflineResult:
    """Feed the learning loop every row that is complete. `next_pair` may give an a′ where the log has none."""
    agent, transitions = prepare(hypothesis)
    if next_pair is not None:
        transitions = transitions._replace(next_pair=next_pair).with_incomplete_marked()
    left_out = transitions.incomplete
    usable = np.flatnonzero(~left_out)
    total = len(usable) * passes
    recorded = np.zeros(min(total, _ROWS_AT_ONCE), UPDATE)
    while agent.step < total:
        pause()
        rows = usable[np.arange(agent.step, min(agent.step + _ROWS_AT_ONCE, total)) % len(usable)]
        for name in _RECORDED_FIELDS:
            recorded[name][: len(rows)] = getattr(transitions, name)[rows]
        if agent.learn(len(rows), recorded=recorded) == Status.DIVERGED:
            return OfflineResult(agent, left_out, overflow_row=int(usable[agent.step % len(usable)]))
    return OfflineResult(agent, left_out)
