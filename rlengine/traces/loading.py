"""Load what a check or offline learning is given: a log, a learner and perhaps a task."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import TypeAdapter

from rlengine.arrays import Bools
from rlengine.inputs import Count, InputError, parse
from rlengine.learning.learner import Learner, LearnerLike, load_built_in, load_learner
from rlengine.tasks.kind import Size
from rlengine.tasks.task import Task, TaskLike, load_task, recommended_for
from rlengine.traces.episodes import at_time_limit
from rlengine.traces.legal_actions import ActionSets, InferredActions
from rlengine.traces.log import Log
from rlengine.traces.stated import leaves_exploration_open, settings_named
from rlengine.traces.task_outcomes import DURATION, TransitionCheck, check_transitions, lists_only_actions
from rlengine.traces.transitions import NumberedLog

PASSES: TypeAdapter[int] = TypeAdapter(Count)
_ACTIONS_ALWAYS_ALLOWED, _MOST_ENTRIES_READ = 1000, 10**9


@dataclass(frozen=True, eq=False, repr=False)
class LogInputs:
    """A log with its learner, and what is known or inferred about its task."""

    log: Log
    learner: Learner
    """As it was stated, so its time scale may still be `auto`."""
    task: Task | None
    action_sets: list[ActionSets]
    """The task's legal actions or, without the task, the simple assumptions about them, the likeliest first."""
    inferred: InferredActions | None
    passes: int
    max_size: Size
    is_stated: bool
    """False if the user left α open, or Expected Sarsa's exploration, so that `learner` is only a first guess."""

    @property
    def numbered(self) -> NumberedLog:
        return self.action_sets[0].numbered

    @cached_property
    def transition_check(self) -> TransitionCheck | None:
        """None if there is no task to check the transitions against."""
        if self.task is None or not self.learner.traits.acts or lists_only_actions(self.task.table, self.log):
            return None
        return check_transitions(self.numbered, restarts=self.learner.traits.restarts)

    @cached_property
    def hidden_time_limits(self) -> Bools:
        """The rows whose `done` may be a time limit: the task, or else the log, goes on from there at other times."""
        done = self.log.terminated & self.log.done_is_unclear
        if not (done.any() and self.transition_check):
            return done & self.log.goes_on
        table, rows = self.numbered.task.table, self.numbered.transitions
        outcomes = table.row_pair * len(table.all_states) + table.next_state
        going_on = np.setdiff1d(outcomes, outcomes[table.terminated])
        return done & np.isin(rows.pair * len(table.all_states) + rows.next_state, going_on)

    def with_time_limits(self) -> "LogInputs | None":
        """Return these inputs with `hidden_time_limits` read as time limits, if there are any."""
        if not self.hidden_time_limits.any():
            return None
        return self.with_log(self.log.with_time_limits(self.hidden_time_limits))

    def with_log(self, log: Log) -> "LogInputs":
        """Return these inputs with a changed log."""
        return replace(load_inputs(log, self.learner, self.task, self.passes, self.max_size), is_stated=self.is_stated)

    @cached_property
    def learner_of_new_run(self) -> Learner:
        """The learner as a run would have it, on the task or else on steps like the log's."""
        checked = self.transition_check
        if self.task and checked and DURATION not in checked.wrong_part and self.task.table.has_durations:
            return self.learner.for_table(self.task.table)
        if self.numbered.has_durations:
            return self.learner.for_durations(self.numbered.transitions.duration)
        return self.learner.unscaled()


def load_inputs(log: Log, learner: LearnerLike, task: TaskLike | None, passes: int, max_size: Size) -> LogInputs:
    """Validate the arguments of `check_log` or `learn_from`. A preset's name brings its recommended settings."""
    passes = parse(PASSES, passes, "passes")
    if log.is_swept and learner is None:
        learner = "value-iteration"
    loaded = None if task is None else load_task(task, max_size)
    stated = load_built_in(learner, None if task is None else recommended_for(task))
    if stated.time_limit and not log.done_is_unclear and "truncated" not in log.columns:
        log = log.with_time_limits(at_time_limit(log.terminated, stated.time_limit))
    if loaded is None:
        inferred = InferredActions(log, stated, max_size)
        action_sets = inferred.simple
    else:
        inferred = None
        action_sets = [ActionSets(NumberedLog(log, loaded))]
    if learner is None:  # A preset that gives the table is an exercise with given numbers.
        is_stated = isinstance(stated.initial_q, dict)
    else:  # An empty object asks for the defaults.
        is_stated = "alpha" in (named := settings_named(learner)) or not named
        is_stated &= not leaves_exploration_open(load_learner({"algorithm": stated.algorithm} | named))
    action_sets = _not_too_wide(action_sets, len(log) * passes)
    return LogInputs(log, stated, loaded, action_sets, inferred, passes, max_size, is_stated)


def _not_too_wide(action_sets: list[ActionSets], updates: int) -> list[ActionSets]:
    """Drop the action sets that would take too long, since an update may look at every action of its state."""
    widths = [actions.numbered.task.table.most_actions for actions in action_sets]
    most = max(_ACTIONS_ALWAYS_ALLOWED, _MOST_ENTRIES_READ // updates)
    if min(widths) > most:
        raise InputError("file", f"a state has {min(widths):,} actions, and for this many rows the limit is {most:,}")
    return [actions for actions, width in zip(action_sets, widths, strict=True) if width <= most]
