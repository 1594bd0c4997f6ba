"""Which actions are legal in each state. A task says so; a log alone shows only the actions that were tried."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rlengine.arrays import NONE, Bools, Ints
from rlengine.inputs import InputError
from rlengine.learning.learner import Learner, ReferenceEntry
from rlengine.tasks.kind import Size
from rlengine.tasks.table import Naming
from rlengine.tasks.unknown import task_without_outcomes
from rlengine.traces.log import Log
from rlengine.traces.transitions import NumberedLog


@dataclass(frozen=True, eq=False)
class ActionSets:
    """One assumption about the legal actions of each state, with the log numbered to suit it."""

    numbered: NumberedLog
    has_untried: Bools | None = None
    """For each state, whether it has a legal action that the log never tries there. If this is given, each state's
    last pair stands for that action, and counts only where this is true."""


class InferredActions:
    """The action sets that a log may have been made with, if it came without its task."""

    def __init__(self, log: Log, learner: Learner, max_size: Size) -> None:
        named = _pairs_named_by(learner)
        onward = np.concatenate([log.next_state[~log.terminated], log.restart_state[log.restart_state != NONE]])
        has_actions = np.bincount(np.concatenate([log.state, onward]), minlength=len(log.states)) > 0
        states = _numbered([log.states[state] for state in np.flatnonzero(has_actions)] + [state for state, _ in named])
        actions = _numbered([*log.actions, *(action for _, action in named)])
        if len(states) > max_size.states:
            raise InputError("file", f"it has {len(states):,} states, and the limit is {max_size.states:,}")
        self._log, self._states, self._actions, self._max_pairs = log, list(states), list(actions), max_size.rows
        self._final_states = [name for name in log.states if name not in states]
        tried_state, tried_action, _ = log.pairs
        seen = (np.cumsum(has_actions) - 1)[tried_state] * len(actions) + tried_action
        self._seen = np.union1d(seen, np.array([states[s] * len(actions) + actions[a] for s, a in named], np.int64))
        tried = np.bincount(self._seen // len(actions), minlength=len(states))
        self.tries_none: Bools = tried == 0
        """The states that the log reaches but never acts in."""
        self.misses_some: Bools = tried < len(actions)
        """The states in which some action of the file is never tried."""

    @cached_property
    def simple(self) -> list[ActionSets]:
        """The two usual assumptions: each action is legal everywhere, if that fits the limit, or only where tried."""
        width, count = len(self._actions), len(self._states)
        unknown = np.flatnonzero(self.tries_none) * width
        fits = count * width <= self._max_pairs
        seen = np.union1d(self._seen, unknown[:, None] + np.arange(width if fits else 1))
        choices = [np.arange(count * width), seen] if fits and len(seen) < count * width else [seen]
        return [ActionSets(self._with_pairs(self._actions, keys)) for keys in choices]

    def with_untried(self, has_untried: Bools) -> ActionSets:
        """The actions that were tried, and one more in each state for which `has_untried` is true."""
        return ActionSets(self._with_spare_action, has_untried)

    @cached_property
    def _with_spare_action(self) -> NumberedLog:
        width = len(self._actions)
        spare = np.arange(len(self._states)) * (width + 1) + width
        # No action in a file has an empty name.
        return self._with_pairs([*self._actions, ""], np.union1d(self._seen + self._seen // width, spare))

    def _with_pairs(self, actions: list[str], keys: Ints) -> NumberedLog:
        return _on_placeholder_task(self._log, self._states, self._final_states, actions, keys)


def every_action_everywhere(numbered: NumberedLog, max_size: Size) -> ActionSets | None:
    """The task's states with every action legal in each, or None if they are so already or that is past the limit."""
    table = numbered.task.table
    count = len(table.states) * len(table.actions)
    if not table.pair_count < count <= max_size.rows:
        return None
    keys = np.arange(count)
    return ActionSets(
        _on_placeholder_task(numbered.log, table.states, table.final_states, table.actions, keys, table.naming)
    )


def _on_placeholder_task(
    log: Log,
    states: Sequence[str],
    final_states: Sequence[str],
    actions: Sequence[str],
    keys: Ints,
    naming: Naming | None = None,
) -> NumberedLog:
    """The log on a task of which only the legal pairs are known. `keys` are sorted: state × len(actions) + action."""
    task = task_without_outcomes(
        "Your log", states, actions, keys, final_states=final_states, durations=log.duration, naming=naming
    )
    return NumberedLog(log, task)


def _pairs_named_by(learner: Learner) -> list[tuple[str, str]]:
    initial = learner.initial_q if isinstance(learner.initial_q, dict) else {}
    reference = (
        [(learner.reference.state, learner.reference.action)] if isinstance(learner.reference, ReferenceEntry) else []
    )
    return [(state, action) for state, values in initial.items() for action in values] + reference


def _numbered(names: list[str]) -> dict[str, int]:
    return {name: number for number, name in enumerate(dict.fromkeys(names))}
