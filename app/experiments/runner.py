"""The queue of experiments. A few run at once and take turns, and their work is saved as it goes."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial

from rlengine import RholabError
from rlengine.experiments.plan import make_plan
from rlengine.experiments.running import Execution
from rlengine.experiments.spec import NO_LIMITS

from ..errors import Full, NotFound
from ..work.priority import lower_priority
from .executors import DASK_WORKER, OpenPool
from .store import ExperimentState, ExperimentStore

AT_ONCE = 4
TURN_SECONDS = 15.0
"""After this long an experiment goes to the back of the queue, if others are waiting."""
_SAVE_SECONDS = 1.0
_RETRY_SECONDS = 2.0

_log = logging.getLogger(__name__)


@dataclass
class _QueueEntry:
    """An experiment that has not ended, with what is known of it beyond its last save."""

    id: str
    is_dropped: bool = False
    progress: float | None = None
    seconds_left: float | None = None
    lacks_workers: bool = False


class ExperimentRunner:
    """Runs the stored experiments that are queued, each steered by a thread, and stores their results."""

    def __init__(self, store: ExperimentStore, open_pool: OpenPool) -> None:
        self._store, self._open_pool = store, open_pool
        self._entries: dict[str, _QueueEntry] = {}
        self._closing = threading.Event()
        self._threads = ThreadPoolExecutor(AT_ONCE, "experiment", lower_priority)

    def enqueue(self, experiment_id: str) -> None:
        """Put a stored experiment at the back of the queue."""
        entry = self._entries[experiment_id] = _QueueEntry(experiment_id)
        self._wait_for_turn(entry)

    def drop(self, experiment_id: str) -> None:
        """Take an experiment out of the queue, and stop any work on it."""
        if entry := self._entries.pop(experiment_id, None):
            entry.is_dropped = True

    def up_to_date(self, state: ExperimentState) -> ExperimentState:
        """Add to a stored state what has happened since it was saved."""
        entry = self._entries.get(state.id or "")
        if state.is_finished or entry is None:
            return state
        if entry.progress is not None:
            state = replace(state, status="running", progress=entry.progress, seconds_left=entry.seconds_left)
        # Those further back in the queue wait for the same reason.
        if any(each.lacks_workers for each in list(self._entries.values())):
            state = replace(state, seconds_left=None, waiting_for=DASK_WORKER)
        return state

    def close(self) -> None:
        """Save what is under way, and stop."""
        self._closing.set()
        self._threads.shutdown(cancel_futures=True)

    def _wait_for_turn(self, entry: _QueueEntry) -> None:
        entry.seconds_left = None
        with suppress(RuntimeError):  # The server is stopping, and will resume the experiment at its next start.
            self._threads.submit(self._take_turn, entry)

    def _take_turn(self, entry: _QueueEntry) -> None:
        if entry.is_dropped:
            return
        try:
            plan = make_plan(self._store.spec(entry.id), NO_LIMITS)
            execution = Execution(plan, self._store.batches(entry.id, plan))
            if not self._run_for_one_turn(entry, execution):
                self._wait_for_turn(entry)
                return
            self._write_when_there_is_room(entry, partial(self._store.finish, entry.id, execution.results()))
        except NotFound:
            pass  # It was deleted while it waited.
        except Exception as error:
            _log.exception("An experiment failed")
            cause = str(error) if isinstance(error, RholabError) else "the server met an error, which is in its log"
            fail = partial(self._store.end_early, entry.id, "failed", entry.progress, cause)
            self._write_when_there_is_room(entry, fail)
        self.drop(entry.id)

    def _run_for_one_turn(self, entry: _QueueEntry, execution: Execution) -> bool:
        """Return whether the experiment got to its end."""
        began = last_saved = time.monotonic()
        entry.progress = progress_at_first = execution.progress
        unsaved: set[int] = set()
        with self._open_pool() as pool, closing(execution.run(pool.executor, pool.workers)) as reports:
            for advanced in reports:
                if entry.is_dropped:
                    return False
                now, entry.progress = time.monotonic(), execution.progress
                if entry.progress > progress_at_first:
                    entry.seconds_left = (now - began) * (1 - entry.progress) / (entry.progress - progress_at_first)
                entry.lacks_workers = not advanced and pool.lacks_workers()
                unsaved.update(advanced)

                turn_is_over = len(self._entries) > AT_ONCE and now - began > TURN_SECONDS
                # Only once the turn has achieved something, or a slow solve would begin again for ever.
                gives_way = turn_is_over and advanced and execution.has_optima
                is_closing = self._closing.is_set()
                if gives_way or is_closing or now - last_saved > _SAVE_SECONDS:
                    last_saved = now
                    with suppress(Full):  # On a full disk the work goes on in memory.
                        if not self._store.save_progress(entry.id, execution, unsaved):
                            self.drop(entry.id)
                        unsaved.clear()
                if is_closing or (gives_way and not unsaved):
                    return False
        return True

    def _write_when_there_is_room(self, entry: _QueueEntry, write: Callable[[], None]) -> None:
        while not entry.is_dropped:
            try:
                write()
                break
            except Full:
                if self._closing.wait(_RETRY_SECONDS):
                    break
