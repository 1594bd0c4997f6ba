"""A log's transitions, with its states and actions numbered as in a task's table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlengine.arrays import NONE, Bools, Floats, Ints
from rlengine.inputs import InputError, listing
from rlengine.tasks.task import Task
from rlengine.traces.episodes import jumps
from rlengine.traces.log import Log


class TransitionArrays(NamedTuple):
    """A log's transitions for the rule, with one item for each row. NONE stands for what the log does not say."""

    state: Ints
    pair: Ints
    reward: Floats
    duration: Floats
    next_state: Ints
    terminated: Bools
    truncated: Bools
    """Whether an episode is cut off here: the row says so, or the next row does not follow on."""
    resume_state: Ints
    next_pair: Ints
    incomplete: Bools
    """Whether the row lacks a restart state or an a′ that the rule needs."""

    def with_incomplete_marked(self) -> "TransitionArrays":
        return self._replace(incomplete=(self.resume_state == NONE) | (self.next_pair == NONE))


@dataclass(frozen=True, eq=False, repr=False)
class NumberedLog:
    """A log, and the task whose table numbers its states and pairs."""

    log: Log
    task: Task
    by_rule: dict[tuple[int, int], TransitionArrays] = field(default_factory=dict)
    """The transitions as a rule needs them, by its `target` and `after_end`. Many replays share these."""

    @cached_property
    def transitions(self) -> TransitionArrays:
        """The transitions as the log states them, with no a′ filled in. A final state always ends the episode."""
        log, state_count = self.log, len(self.task.table.states)
        state, next_state = self._state_numbers[log.state], self._state_numbers[log.next_state]
        tried_state, tried_action, which = log.pairs
        pair = self._pairs(self._state_numbers[tried_state], tried_action)[which]
        restart = self._state_numbers[log.restart_state]

        unknown = f"is no state of the task that has actions; those are {listing(map(repr, self.task.table.states))}"
        _refuse((state == NONE) | (state >= state_count), "state", log.states, log.state, unknown)
        _refuse(pair == NONE, "action", log.actions, log.action, "is not legal in that row's state")
        _refuse(next_state == NONE, "next_state", log.states, log.next_state, unknown)
        misplaced = (log.restart_state != NONE) & ((restart == NONE) | (restart >= state_count))
        _refuse(misplaced, "restart_state", log.states, log.restart_state, unknown)

        terminated = log.terminated | (next_state >= state_count)
        resume_state = np.where(terminated, self.restart_states, next_state)
        return TransitionArrays(
            state=state,
            pair=pair,
            reward=log.reward,
            duration=self._durations(pair),
            next_state=next_state,
            terminated=terminated,
            truncated=(log.truncated | jumps(state, next_state)) & ~terminated,
            resume_state=resume_state,
            next_pair=np.zeros_like(pair),
            incomplete=resume_state == NONE,
        )

    @cached_property
    def has_durations(self) -> bool:
        return bool((self.transitions.duration != 1).any())

    @cached_property
    def restart_states(self) -> Ints:
        """Where the run would go on if each row were an end: as the row says, or else in the next row's state."""
        log = self.log
        following = np.append(log.state[1:], NONE)
        restart: Ints = self._state_numbers[np.where(log.restart_state == NONE, following, log.restart_state)]
        return restart

    def next_pairs(self, resume_state: Ints) -> Ints:
        """Sarsa's (s′, a′) for each row, given s′. The row may name a′; otherwise it is the next row's action."""
        log, rows = self.log, self.transitions
        # A new episode may begin where the last was cut off; its first action is still not the a′ of that row.
        goes_on = (rows.state[1:] == resume_state[:-1]) & ~(log.truncated & (resume_state == rows.next_state))[:-1]
        if log.results:
            goes_on &= ~log.by_hand[1:]
        pairs = np.append(np.where(goes_on, rows.pair[1:], NONE), NONE)
        if (stated := (log.next_action != NONE) & (resume_state != NONE)).any():
            named = self._pairs(resume_state[stated], log.next_action[stated])
            pairs[stated] = np.where(named == NONE, pairs[stated], named)
        return pairs

    @cached_property
    def _state_numbers(self) -> Ints:
        """The table's number for each of the log's states. One more at the end makes the index NONE give NONE."""
        return np.append(self.task.table.state_numbers(self.log.states), NONE)

    def _pairs(self, state: Ints, logged_action: Ints) -> Ints:
        table = self.task.table
        return table.pair_numbers(state, np.append(table.action_numbers(self.log.actions), NONE)[logged_action])

    def _durations(self, pair: Ints) -> Floats:
        """The log's durations or, if it has none, the task's."""
        table = self.task.table
        if "duration" in self.log.columns or not table.has_durations:
            return self.log.duration
        usual = table.duration[table.row_start[:-1]]
        if (table.duration != usual[table.row_pair]).any():
            raise InputError("file", "the task's durations vary from outcome to outcome; add the column duration")
        return usual[pair]


def _refuse(wrong: Bools, column: str, names: Sequence[str], numbers: Ints, cause: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError("file", f"row {row + 1}, {column}: {names[numbers[row]]!r} {cause}")
