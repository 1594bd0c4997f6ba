"""What a request can do with a session while it has its turn, within the server's limits."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from rlengine import InputError, Learner, Run
from rlengine.runs.breakpoints import Stopped, Until
from rlengine.runs.costs import cost_of_steps, most_cost_of_step
from rlengine.runs.entries import EntryHistory, entry_history
from rlengine.runs.interventions import Edit
from rlengine.runs.moment import Moment
from rlengine.traces import RecordedRun
from rlengine.traces.recordings.batches import StepBatch
from rlengine.traces.recordings.numbered_recording import check_size

from ..errors import Forbidden, Full, Refusal, check_limit
from ..settings import Settings
from ..work.callers import current_caller
from ..work.workers import go_on_as_slow_work
from .recorded import RecordedSession, session_of
from .replay_lengths import steps_to_chart, steps_to_reach
from .session import Session
from .store import SessionStore

T = TypeVar("T")

_SURELY_SLOW_STEPS = 20_000_000  # No machine takes so many in the time that quick work may use.
_LIVE_SECONDS = 4  # A program that is killed never says that it has ended.


class Turn:
    """One request's sole use of a session. Its methods can take long, so they are called on a worker."""

    def __init__(self, session: Session, key: str, settings: Settings, store: SessionStore | None) -> None:
        self._settings, self._store = settings, store
        self.session, self.key, self.run = session, key, session.run
        self.is_owner = key == session.id
        self.is_ahead_of_store = False
        """Whether a change was begun and not stored. The run in memory is then dropped, which undoes the change."""

    @classmethod
    def on_draft(cls, run: Run, settings: Settings) -> "Turn":
        """A turn on a run that is not stored yet, so that a refused change leaves no new session behind."""
        session = session_of(run)
        return cls(session, session.id, settings, None)

    def at(self, step: int | None) -> Moment:
        """A copy of the run's state at `step`, or at the latest step."""
        self.check_replay(step)
        return self.run.at(self.run.steps if step is None else step)

    @property
    def _recorded(self) -> RecordedSession:
        if not isinstance(self.session, RecordedSession):
            raise Refusal("id", "this session is not a recording")
        return self.session

    @property
    def recorded_run(self) -> RecordedRun:
        return self._recorded.run

    def fork(self, step: int | None = None, rivals: Sequence[Learner] | None = None) -> Run:
        """A copy of the run up to `step`, which is the caller's alone and is not stored. A recording takes `rivals`."""
        self.check_replay(step)
        return self.run.fork(step) if rivals is None else self.recorded_run.with_rivals(rivals, step)

    def entry_history(
        self, state: str, action: str, step: int | None, side: int, planned: int | None = None
    ) -> EntryHistory:
        self._check_replayed(steps_to_chart, self.run.steps if step is None else step)
        return entry_history(self.run, state, action, step, side, planned)

    @property
    def most_steps(self) -> int:
        """How many steps one request may take now. Planning, traces and weighing every action make them fewer."""
        return max(self._settings.max_steps // most_cost_of_step(self.run), 1)

    def step(self, count: int) -> None:
        self._check_count(count)
        self.check_owner()
        current_caller().is_stepping = True
        if count * len(self.run.head.agents) >= _SURELY_SLOW_STEPS:
            go_on_as_slow_work()
        self._change(lambda: self.run.step(count))

    def until(self, until: Until, within: int, start: int | None = None) -> Stopped:
        self.check_replay(start)
        self._check_count(within)
        current_caller().is_stepping = True
        return self._change(lambda: self.run.until(until, within, start))

    def act(self, action: str) -> None:
        self._check_room()
        self._change(lambda: self.run.act(action))

    def edit(self, edit: Edit) -> None:
        self._check_room()
        most_bytes = max(self._settings.cache_bytes // 2, self.run.history.setups[0].task.nbytes)
        if edit.task and self.session.task_bytes > most_bytes:
            raise Full("task", "this session holds as many versions of its task as memory allows; start a new one")
        self._change(lambda: self.run.edit(edit, self._settings.max_size))

    def append(self, batch: StepBatch, *, is_live: bool = False) -> int:
        """Add what a recording lacks of these steps, and return how many it has. Its run catches up when looked at."""
        self.check_owner()
        recording, settings = self.recorded_run.recording, self._settings
        new = batch.new_to(recording)
        check_limit("steps", len(recording) + len(new.steps), settings.max_recorded_steps, "steps in a recording")
        writes = len(recording.writes) + len(new.writes)
        check_limit("writes", writes, settings.max_recorded_writes, "writes to Q in a recording")
        check_size(len(recording.states + new.states), len(recording.actions + new.actions), settings.max_size)
        if len(new.steps):
            self._change(lambda: recording.append(new))
        self._recorded.live_until = time.monotonic() + _LIVE_SECONDS * is_live
        return len(recording)

    def check_owner(self) -> None:
        if not self.is_owner:
            raise Forbidden("id", "a watch id can read and fork a session, but not change it")

    def check_replay(self, step: int | None) -> None:
        """Refuse a past step that takes a longer replay to reach than the server allows."""
        if step is not None:
            self._check_replayed(steps_to_reach, step)

    def _check_replayed(self, steps_needed: Callable[[Run, int], int], step: int) -> None:
        limit = self._settings.max_replay_steps
        if cost_of_steps(self.run, 0, step) > limit:  # Otherwise even a replay from the start is within it.
            check_limit("step", steps_needed(self.run, step), limit, "steps replayed in one request")

    def _check_count(self, count: int) -> None:
        costly = "" if self.most_steps == self._settings.max_steps else ", for a learner whose steps cost this much"
        check_limit("count", count, self.most_steps, f"steps in one request{costly}")

    def _check_room(self) -> None:
        if len(self.run.history.interventions) >= (limit := self._settings.max_interventions):
            raise Full("interventions", f"this session has reached the limit of {limit:,} chosen actions and edits")

    def _change(self, change: Callable[[], T]) -> T:
        self.check_owner()
        if self._store is None:
            return change()
        self.is_ahead_of_store = True
        try:
            result = change()
        except InputError:
            self.is_ahead_of_store = False  # The engine refuses before it changes anything.
            raise
        self._store.save(self.session)
        self.is_ahead_of_store = current_caller().may_be_refused = False
        return result
