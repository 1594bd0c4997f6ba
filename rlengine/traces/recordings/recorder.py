"""Record the user's own training loop, one step at a time."""

import logging
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from rlengine.arrays import NONE, Records
from rlengine.inputs import InputError, inside
from rlengine.learning.learner import LearnerLike, load_built_in
from rlengine.tasks.task import TaskLike, load_task
from rlengine.traces.recordings.numbering import Numbering
from rlengine.traces.recordings.q_watchers import QEntry
from rlengine.traces.recordings.recording import RecordedBatch, Recording, RecordingHeader
from rlengine.traces.recordings.records import RECORDED_STEP, WRITE, RecordedStep, Write
from rlengine.traces.recordings.write_finder import WriteFinder

if TYPE_CHECKING:
    from rlengine.interop.recording_env import RecordingEnv

# The latest step is kept as a list, because it still changes. These are places in it.
_STATE, _ACTION, _, _NEXT_STATE, _TERMINATED, _TRUNCATED, _, _RESTART, _NEXT_ACTION, _, _RHO = range(
    len(RecordedStep._fields)
)
_STEPS_BETWEEN_FLUSHES = 512  # With thousands waiting, a step takes a sixth longer.
_Finished: TypeAlias = tuple[list[Any], list[QEntry], list[QEntry]]
"""A step, the writes that were in place before its update, and that update's writes."""


def record(
    env: Any,
    q: Any = None,
    *,
    state_of: Callable[[Any], Any] | None = None,
    rho: Callable[[], float] | None = None,
    learner: LearnerLike = None,
    task: TaskLike | None = None,
    title: str | None = None,
) -> "RecordingEnv":
    """Wrap a Gymnasium environment, so that `env.recording` holds what your loop does with it, and to Q and ρ.

    The environment needs discrete actions. If your code does not index Q by the observation itself, `state_of` is the
    function that turns one into a state. Your loop still gets the observations. The other arguments are those of
    `Recorder`. The task is the environment's own, if it has a table that is sure to describe what your loop sees.

    Raises:
        InputError: An argument cannot be used. The error names it.
    """
    from rlengine.interop.recording_env import RecordingEnv

    return RecordingEnv(env, q, state_of=state_of, rho=rho, learner=learner, task=task, title=title)


class Recorder:
    """Records a training loop that has no Gymnasium environment: call `step` after each update.

    It only reads your table. If it meets something that it cannot record, it logs a warning, keeps the cause in
    `problem` and stops recording, and your loop goes on.

    Args:
        q: Your Q table: an array, a dict of arrays, lists or dicts, or a dict keyed by (state, action). If your code
            replaces the table with another, give a function that returns it.
        rho: A function that returns your ρ, such as `lambda: agent.rho`.
        learner: What the code is meant to be, as an algorithm's name or as settings.
        task: The task, if it is known. Exact figures need it.
        title: A name for the recording.
        states: The names of the states 0, 1, …. By default they are the task's, unless that calls them by numbers.
        actions: The same for the actions.

    Raises:
        InputError: An argument cannot be used. The error names it.
    """

    def __init__(
        self,
        q: Any = None,
        *,
        rho: Callable[[], float] | None = None,
        learner: LearnerLike = None,
        task: TaskLike | None = None,
        title: str | None = None,
        states: Sequence[str] | None = None,
        actions: Sequence[str] | None = None,
    ) -> None:
        meant = None if learner is None else load_built_in(learner)
        known = None if task is None else load_task(task)
        if known:
            states = states or _labels(known.table.all_states, known.table.state_numbers)
            actions = actions or _labels(known.table.actions, known.table.action_numbers)
        self._states, self._actions = (Numbering([str(name) for name in names or ()]) for names in (states, actions))
        for number in range(len(actions or ())):
            self._actions.number(number)

        header: dict[str, Any] = {"learner": meant, "q_type": None} | ({} if title is None else {"title": title})
        self._rho, self._finder = rho, None
        if rho is not None:
            header["initial_rho"] = _first_rho(rho)
        if q is not None:
            if callable(q):
                _called("q", q)
            default = meant.initial_q if meant and isinstance(meant.initial_q, float) else 0.0
            self._finder = WriteFinder(q, self._states, self._actions, default)
            header |= {"q_type": self._finder.watcher.q_type, "default_q": self._finder.watcher.default}
        with inside(""):
            self._recording = Recording(RecordingHeader(**header), known)

        self.problem: str | None = None
        self.is_closed = False
        self.on_close: list[Callable[[], object]] = []
        """Functions that `close` calls, once the last step is in the recording."""
        self._at_start = list(self._finder.watcher.at_start()) if self._finder else []
        self._latest: list[Any] | None = None
        self._update_comes_later = False
        self._in_place: list[QEntry] = []
        self._updates: list[QEntry] = []
        self._for_next_step: list[QEntry] = []
        self._finished: list[_Finished] = []
        self._lock = threading.RLock()

    def step(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        terminated: bool = False,
        truncated: bool = False,
        *,
        duration: float = 1.0,
        delta: float = math.nan,
    ) -> None:
        """Record a step whose update has just been made. Give your own TD error as `delta` to have it checked too."""
        if self.is_closed or self.problem:
            return
        try:
            began_episode = self._begin(state, action, reward, next_state, terminated, truncated, duration, delta)
            self._look(between_episodes=began_episode)
            if self._for_next_step:
                self._set_back_came_first()
        except Exception as error:  # The user's training must go on.
            self.give_up(error)

    def before_update(
        self, state: Any, action: Any, reward: Any, next_state: Any, terminated: Any, truncated: Any, duration: float
    ) -> None:
        """Record a step whose update is still to come, as an environment sees it."""
        if self.is_closed or self.problem:
            return
        try:
            self._update_comes_later = True
            self._look_again()
            self._begin(state, action, reward, next_state, terminated, truncated, duration, math.nan)
        except Exception as error:
            self.give_up(error)

    def restart(self, state: Any) -> None:
        """Note that the environment was reset. An episode that had not ended counts as cut off."""
        if self.is_closed or self.problem or not (latest := self._latest):
            return
        try:
            self._look_again(is_restart=True)
            latest[_TRUNCATED] |= not latest[_TERMINATED]
            latest[_RESTART] = self._states.number(state)
        except Exception as error:
            self.give_up(error)

    @property
    def recording(self) -> Recording:
        """All that has been recorded. Until `close` it is a copy, because the latest step may yet get its update.

        While the loop runs, any other thread calls `flush` instead.
        """
        self._look_last()
        with self._lock:
            finished = self.flush()
            if not self._latest:
                return finished
            whole = finished.up_to()
            whole.append(self._batch(whole, [(self._latest, self._in_place, self._updates)]))
            return whole

    def flush(self) -> Recording:
        """The steps that can no longer change: all but the latest, and that too after `close`.

        Any thread may call this. It always returns the same recording, which only grows. A step's names and writes are
        there before the step is, so another thread reads `steps` first, and leaves out the writes of later steps.
        """
        with self._lock:
            if steps := self._finished.copy():
                self._recording.append(self._batch(self._recording, steps))
                del self._finished[: len(steps)]  # Only now, so that Ctrl+C in the line above loses nothing.
            return self._recording

    def close(self) -> None:
        """End the recording. Later steps are not recorded."""
        if not self.is_closed:
            self._look_last()
            self._finish_latest()
            self.flush()
            self.is_closed = True
            for listener in self.on_close:
                listener()

    def _begin(
        self, state: Any, action: Any, reward: Any, next_state: Any, ends: Any, cut: Any, duration: float, delta: float
    ) -> bool:
        """Finish the latest step and begin the next. Returns whether that may be the first of a later episode."""
        state, next_state = self._states.number(state), self._states.number(next_state)
        action, reward = self._actions.number(action), float(reward)
        if not math.isfinite(reward):
            raise InputError("reward", f"it is {reward}, but must be a finite number")
        if not 0 < duration < math.inf:
            raise InputError("duration", f"it is {duration}, but must be a finite number above 0")
        step = [state, action, reward, next_state, bool(ends), bool(cut), duration, NONE, NONE, float(delta), math.nan]
        is_first = False
        if latest := self._latest:
            latest[_NEXT_ACTION] = action
            if latest[_TERMINATED] or latest[_TRUNCATED]:
                latest[_RESTART] = state
            is_first = latest[_RESTART] != NONE or latest[_NEXT_STATE] != state
            self._finish_latest()
        self._latest, self._in_place, self._updates, self._for_next_step = step, self._for_next_step, [], []
        return is_first

    def _finish_latest(self) -> None:
        if self._latest:
            self._finished.append((self._latest, self._in_place, self._updates))
            self._latest = None
            if len(self._finished) >= _STEPS_BETWEEN_FLUSHES:
                self.flush()

    def _look(self, *, between_episodes: bool, whole: bool = False) -> None:
        """Compare Q with its copy and read ρ, and add what has changed to the latest step."""
        if not (latest := self._latest):
            if self._finder:
                self._at_start += chain(*self._finder.look((NONE, NONE), (), False, True))
            return
        if self._rho:
            rho = float(self._rho())
            latest[_RHO] = math.inf if math.isnan(rho) else rho  # NaN would say that it was not recorded.
        if not self._finder:
            return
        if (usual := self._finder.usual_update(latest[_STATE], latest[_ACTION])) is not None:
            self._updates += usual
        else:
            near = (latest[_STATE], latest[_NEXT_STATE])
            made, updates, set_back = self._finder.look(
                (latest[_STATE], latest[_ACTION]), near, between_episodes, whole
            )
            self._in_place += made
            self._updates += updates
            self._for_next_step += set_back

    def _look_again(self, *, is_restart: bool = False, whole: bool = False) -> None:
        """Look for an update that comes after its step. Some loops make it only once they have reset."""
        if not (latest := self._latest) or latest[_RESTART] == NONE:
            self._look(between_episodes=is_restart, whole=whole)
            return
        count = len(self._updates)
        self._look(between_episodes=True, whole=whole)
        late = self._updates[count:]
        if count or not any(entry[:2] == (latest[_STATE], latest[_ACTION]) for entry in late):
            self._for_next_step += late
            del self._updates[count:]

    def _look_last(self) -> None:
        """Catch the latest step's update, if the loop makes it after the environment has returned."""
        if self._update_comes_later and not self.is_closed and not self.problem:
            try:
                self._look_again(whole=True)
            except Exception as error:
                self.give_up(error)

    def _set_back_came_first(self) -> None:
        """Split the changes of one comparison into a reset of the table and the new episode's first update."""
        assert self._latest
        assert self._finder
        taken = (self._latest[_STATE], self._latest[_ACTION])
        for entry in self._for_next_step:
            is_update = entry[:2] == taken
            self._in_place.append((*taken, self._finder.first_value(taken)) if is_update else entry)
            self._updates += [entry] if is_update else []
        self._for_next_step = []

    def give_up(self, error: Exception) -> None:
        """Stop recording because of `error`, and keep what has been recorded."""
        if self.problem:
            return
        self._finish_latest()
        self.problem = str(error) if isinstance(error, InputError) else repr(error)
        logging.getLogger(__name__).warning(
            "rholab has stopped recording after %s steps: %s", f"{len(self.flush()):,}", self.problem
        )

    def _batch(self, recording: Recording, steps: Sequence[_Finished]) -> RecordedBatch:
        """These steps, as the ones that come next in `recording`."""
        writes = [] if len(recording) else [(0, *entry, False) for entry in self._at_start]
        for number, (_, in_place, updates) in enumerate(steps, len(recording) + 1):
            for state, action, value in in_place:
                writes.append((number, state, action, value, False))
            for state, action, value in updates:
                writes.append((number, state, action, value, True))
        return RecordedBatch(
            states=self._states.names[len(recording.states) :],
            actions=self._actions.names[len(recording.actions) :],
            steps=_records([step for step, _, _ in steps], RecordedStep._fields, RECORDED_STEP),
            writes=_records(writes, Write._fields, WRITE),
        )


def _records(rows: Iterable[Sequence[Any]], fields: Sequence[str], dtype: np.dtype[np.void]) -> Records:
    numbers = np.fromiter(chain.from_iterable(rows), float).reshape(-1, len(fields))
    records = np.zeros(len(numbers), dtype)
    for field, column in zip(fields, numbers.T, strict=True):
        records[field] = column
    return records


def _labels(names: Sequence[str], numbers_of: Callable[[Sequence[str]], Any]) -> Sequence[str]:
    """A task's names for what the code calls 0, 1, …; none if the task itself knows them by numbers."""
    return names if (numbers_of([str(number) for number in range(len(names))]) == NONE).all() else ()


def _called(field: str, function: Callable[[], Any]) -> Any:
    try:
        return function()
    except Exception as error:  # The function is the user's own code.
        raise InputError(field, f"calling it raised {error!r}; it must work before the first step") from error


def _first_rho(rho: Any) -> float:
    if not callable(rho):
        raise InputError("rho", "give a function that returns it, such as `lambda: rho`, since a number cannot change")
    if not isinstance(value := _called("rho", rho), Real) or not math.isfinite(value):
        raise InputError("rho", f"it must return a finite number, not {value!r}")
    return float(value)
