"""A recording with its states and pairs numbered as in a task's table, ready to be played back."""

import numpy as np

from rlengine.arrays import NONE, Bools, Ints, Records
from rlengine.inputs import InputError
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner
from rlengine.learning.rule import AfterEnd, Target
from rlengine.pauses import pause
from rlengine.tasks.kind import Size
from rlengine.tasks.table import Table
from rlengine.tasks.task import Task
from rlengine.tasks.unknown import task_without_outcomes
from rlengine.traces.episodes import episode_ends
from rlengine.traces.recordings.growing_array import GrowingArray
from rlengine.traces.recordings.playback import PAIR_WRITE, PLAYED_STEP, StepsToPlay
from rlengine.traces.recordings.recording import Recording

_STEPS_AT_ONCE = 2**16


class DoesNotFit(Exception):
    """The recording has a state or an action that the task lacks."""


class NumberedRecording:
    """The source of a recorded run's transitions. It follows the recording as that grows."""

    def __init__(self, recording: Recording, task: Task, learner: Learner, is_rule_known: bool) -> None:
        self._is_rule_known = is_rule_known
        self._recording, self._table, self._traits = recording, task.table, learner.traits
        self._steps, self._writes = GrowingArray(PLAYED_STEP), GrowingArray(PAIR_WRITE)
        self._writes_read = 0
        self._is_task_from_recording = not task.table.has_outcomes
        """Whether the task was just made from this recording, so that making it again would not fit any better."""
        self.has_diverged = False
        """Whether the step after the last makes Q or ρ infinite or NaN. Such steps cannot be shown."""
        self.initial_q: dict[int, float] = {}

    @property
    def length(self) -> int:
        return len(self._steps.items)

    def transitions(self, after: int, count: int) -> None:
        """Give none: the user's agent reads its own with `to_play`, and any rivals learn from its journal."""

    def set_start_state(self, agents: list[Agent]) -> None:
        for agent in agents if self.length else ():
            agent.cursor["state"] = self._steps.items["state"][0]

    def to_play(self, after: int, count: int) -> StepsToPlay:
        """The `count` steps that follow step `after`."""
        has_q = self._recording.header.q_type is not None
        return StepsToPlay(self._steps.items[after : after + count], self._writes.items, has_q)

    def catch_up(self) -> None:
        """Number what has been recorded since the last call. Raises `DoesNotFit`."""
        recording, table = self._recording, self._table
        # The index NONE then gives NONE.
        states = np.append(table.state_numbers(recording.states), NONE)
        actions = np.append(table.action_numbers(recording.actions), NONE)
        write_steps = recording.writes["step"][self._writes_read :].copy()
        while not self.has_diverged:
            end = min(self.length + _STEPS_AT_ONCE, len(recording))
            count = int(write_steps.searchsorted(end, side="right"))
            writes = recording.writes[self._writes_read : self._writes_read + count]
            self._add(recording.steps[self.length : end], writes, states, actions)
            self._writes_read, write_steps = self._writes_read + count, write_steps[count:]
            if end == len(recording):
                break
            pause()
        self._is_task_from_recording = False

    def _add(self, steps: Records, writes: Records, states: Ints, actions: Ints) -> None:
        table, first_step = self._table, self.length + 1
        written_pair = table.pair_numbers(states[writes["state"]], actions[writes["action"]])
        if ((written_pair != NONE) & _marks_illegal(writes)).any() and not self._is_task_from_recording:
            raise DoesNotFit
        # The user's table may have rows for final states, which the task's has not.
        writes, written_pair = writes[written_pair != NONE], written_pair[written_pair != NONE]
        with_infinite_rho = first_step + np.flatnonzero(np.isinf(steps["rho_after"]))
        diverging = [*writes["step"][~np.isfinite(writes["value"])][:1], *with_infinite_rho[:1]]
        if diverging:
            steps, kept = steps[: max(min(diverging) - first_step, 0)], writes["step"] < min(diverging)
            writes, written_pair, self.has_diverged = writes[kept], written_pair[kept], True

        played = self._transitions(steps, states, actions)
        order, numbers = 2 * writes["step"] + writes["is_update"], first_step + np.arange(len(steps))
        for name, offset in (("first_write", 0), ("first_update", 1), ("end_of_writes", 2)):
            played[name] = len(self._writes.items) + order.searchsorted(2 * numbers + offset)
        numbered = np.zeros(len(writes), PAIR_WRITE)
        numbered["state"], numbered["pair"] = table.pair_state[written_pair], written_pair
        numbered["value"] = writes["value"]
        initial = numbered[writes["step"] == 0]
        self.initial_q |= dict(zip(initial["pair"].tolist(), initial["value"].tolist(), strict=True))
        self._writes.extend(numbered)
        self._steps.extend(played)

    def _transitions(self, steps: Records, states: Ints, actions: Ints) -> Records:
        table, traits, played = self._table, self._traits, np.zeros(len(steps), PLAYED_STEP)
        state, next_state, restart = (states[steps[name]] for name in ("state", "next_state", "restart_state"))
        pair, ends = table.pair_numbers(state, actions[steps["action"]]), steps["terminated"]
        if (pair == NONE).any() or (next_state == NONE).any() or not _has_actions(table, next_state[~ends]).all():
            raise DoesNotFit
        if not table.has_outcomes and _outgrows(table, steps):
            raise DoesNotFit
        has_restart = _has_actions(table, restart)
        resume_state = np.where((ends | steps["truncated"]) & has_restart, restart, np.where(ends, state, next_state))
        next_pair = table.pair_numbers(resume_state, np.where(steps["truncated"], NONE, actions[steps["next_action"]]))

        reads_on = ~ends | (traits.after_end == AfterEnd.RESTART)
        lacks = (ends & ~has_restart) | ((next_pair == NONE) & (traits.target == Target.NEXT_ACTION))
        played["can_be_judged"] = ~(reads_on & lacks) & self._is_rule_known
        played["state"], played["pair"], played["next_state"] = state, pair, next_state
        played["resume_state"], played["next_pair"] = resume_state, np.where(next_pair == NONE, pair, next_pair)
        for name in ("reward", "duration", "terminated", "truncated", "delta", "rho_after"):
            played[name] = steps[name]
        return played


def task_as_recorded(recording: Recording, max_size: Size) -> Task:
    """Make a task for a recording that has none. Each action is legal wherever the user's table does not forbid it."""
    # A recording that has not begun has no names yet.
    states, actions, steps = recording.states or ["?"], recording.actions or ["?"], recording.steps
    check_size(len(states), len(actions), max_size)
    is_legal, illegal = np.ones((len(states), len(actions)), bool), recording.writes[_marks_illegal(recording.writes)]
    is_legal[illegal["state"], illegal["action"]] = False
    is_legal[steps["state"], steps["action"]] = True
    onward = steps["next_state"][~steps["terminated"]]
    is_legal[onward[np.count_nonzero(is_legal, axis=1)[onward] == 0]] = True
    has_actions = np.count_nonzero(is_legal, axis=1) > 0
    return task_without_outcomes(
        recording.header.title,
        [name for name, has in zip(states, has_actions.tolist(), strict=True) if has],
        actions,
        np.flatnonzero(is_legal[has_actions]),
        final_states=[name for name, has in zip(states, has_actions.tolist(), strict=True) if not has],
        durations=steps["duration"],
        has_episodes=bool(recording.episode_ends.any()),
    )


def check_size(states: int, actions: int, max_size: Size) -> None:
    """Refuse a recording whose table would be too large to show."""
    if states > max_size.states or states * actions > max_size.rows:
        limit = f"{max_size.states:,} states and {max_size.rows:,} entries"
        raise InputError("states", f"it has {states:,} states and {actions:,} actions; the limit is {limit}")


def _marks_illegal(writes: Records) -> Bools:
    marks: Bools = np.isneginf(writes["value"]) & ~writes["is_update"]
    return marks


def _has_actions(table: Table, states: Ints) -> Bools:
    return np.logical_and(states >= 0, states < len(table.states))


def _outgrows(table: Table, steps: Records) -> bool:
    """Whether these steps are the first to show that episodes end, or that time counts."""
    shows_ends, shows_durations = bool(episode_ends(steps).any()), bool((steps["duration"] != 1).any())
    return (shows_ends and not table.has_episodes) or (shows_durations and not table.has_durations)
