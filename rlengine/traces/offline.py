"""Offline learning: learn from recorded transitions, whatever results they carry."""

import warnings
from dataclasses import dataclass, replace

import numpy as np

from rlengine.arrays import Bools, Ints
from rlengine.files.columns import ColumnChoice, UnreadColumnsWarning, about_unread
from rlengine.inputs import InputError
from rlengine.interop.progress import showing_progress
from rlengine.learning.agent import Agent
from rlengine.learning.learner import LearnerLike
from rlengine.learning.records import UPDATE, Transition
from rlengine.learning.stopping import Status
from rlengine.learning.updates import Update
from rlengine.pauses import pause
from rlengine.tasks.task import DEFAULT_MAX_SIZE, TaskLike
from rlengine.traces.impossible_transitions import impossible_transitions
from rlengine.traces.loading import LogInputs, load_inputs
from rlengine.traces.log import LogLike, about_time_limits, read_log
from rlengine.traces.replay import Hypothesis, prepare
from rlengine.traces.rho_doubts import RhoDoubt, rho_doubts
from rlengine.traces.transitions import TransitionArrays

_ROWS_AT_ONCE, _FEWEST_SLICES = 4096, 32
_RECORDED_FIELDS = [name for name in TransitionArrays._fields if name in Transition._fields]


@dataclass(frozen=True, eq=False, repr=False)
class OfflineResult:
    """What a learner has learned from a log's transitions."""

    agent: Agent
    left_out: Bools
    """The rows that it could not learn from, because they lack a restart state or an a′."""
    overflow_row: int | None = None
    """The row, from 0, in which its numbers overflowed and it stopped."""
    doubts: tuple[RhoDoubt, ...] = ()
    """Why its ρ cannot be trusted, each with a `code` and a `text`. It is empty if there is no reason for doubt."""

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
    `done`, for transitions that the task cannot make, and for a ρ that cannot be trusted.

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
    learned = learn_as_new_run(inputs)
    if learned.doubts:
        warnings.warn(" ".join(doubt.text for doubt in learned.doubts), stacklevel=2)
    return learned


def learn_as_new_run(inputs: LogInputs) -> OfflineResult:
    """Learn from a log that another's behaviour made, and judge the ρ that comes of it."""
    if not inputs.learner.traits.acts:
        cause = f"{inputs.learner.algorithm} reads the task's table, so it cannot learn from transitions"
        raise InputError("learner.algorithm", cause)
    agent, transitions = prepare(Hypothesis(inputs.learner_of_new_run, inputs.action_sets[0]))
    rhos: list[float] = []
    learned = _learn(agent, transitions, inputs.passes, rhos)
    if agent.rho is None or not rhos or learned.overflow_row is not None:
        return learned
    is_of_task = inputs.transition_check is not None and not len(inputs.transition_check.impossible)
    used = TransitionArrays._make(column[~learned.left_out] for column in transitions)
    doubts = rho_doubts(agent, used, rhos[len(rhos) * 3 // 4 :], inputs.task if is_of_task else None)
    return replace(learned, doubts=tuple(doubts))


def learn_offline(hypothesis: Hypothesis, *, next_pair: Ints | None = None) -> OfflineResult:
    """Go through a log once. `next_pair` may give an a′ where the log has none."""
    agent, transitions = prepare(hypothesis)
    if next_pair is not None:
        transitions = transitions._replace(next_pair=next_pair).with_incomplete_marked()
    return _learn(agent, transitions, 1, [])


def _learn(agent: Agent, transitions: TransitionArrays, passes: int, rhos: list[float]) -> OfflineResult:
    """Feed the learning loop every row that is complete, and append ρ to `rhos` after each slice of them."""
    left_out = transitions.incomplete
    usable = np.flatnonzero(~left_out)
    total = len(usable) * passes
    recorded = np.zeros(min(total // _FEWEST_SLICES + 1, _ROWS_AT_ONCE), UPDATE)
    while agent.step < total:
        pause()
        rows = usable[np.arange(agent.step, min(agent.step + len(recorded), total)) % len(usable)]
        for name in _RECORDED_FIELDS:
            recorded[name][: len(rows)] = getattr(transitions, name)[rows]
        # No trace may last from one pass into the next.
        recorded["truncated"][: len(rows)] |= (rows == usable[-1]) & ~transitions.terminated[rows]
        if agent.learn(len(rows), recorded=recorded) == Status.DIVERGED:
            return OfflineResult(agent, left_out, overflow_row=int(usable[agent.step % len(usable)]))
        rhos.append(agent.rho or 0.0)
    return OfflineResult(agent, left_out)
