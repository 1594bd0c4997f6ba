"""The server's searches for settings. They are short and can be repeated, so they are kept in memory and not stored."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from cachetools import TTLCache

from rlengine import RholabError
from rlengine.experiments import Limits
from rlengine.experiments.running import core_count
from rlengine.interop.progress import InterruptibleThreads
from rlengine.pauses import at_each_pause
from rlengine.tuning import Tuning
from rlengine.tuning.tuner import Tuner

from ..errors import Busy, NotFound
from ..settings import Settings
from ..storage.keys import new_key
from ..work.callers import Caller, current_caller
from ..work.fairness import FairQueue
from ..work.jobs import WorkStopped
from ..work.priority import lower_priority
from ..work.workers import Workers

TuningStatus: TypeAlias = Literal["queued", "running", "done", "failed", "cancelled"]

_AT_ONCE = 2
_MOST_FOR_ONE_CLIENT = 4
_MOST_KEPT, _SECONDS_KEPT = 500, 3600

_log = logging.getLogger(__name__)


@dataclass
class TuningJob:
    """One search. It lets go of its tuner, and so of its task, when it ends."""

    id: str
    caller: Caller
    tuner: Tuner | None
    status: TuningStatus = "queued"
    result: Tuning | None = None
    failure: str | None = None

    @property
    def progress(self) -> float:
        return self.tuner.progress if self.tuner else float(self.status == "done")


class Tunings:
    """Searches wait in a line of their own, where addresses and browsers take turns, and run at a low priority."""

    def __init__(self, workers: Workers, settings: Settings) -> None:
        self._workers, self._settings = workers, settings
        self._line = FairQueue(_AT_ONCE, settings.max_waiting_tunings, settings.max_wait_seconds)
        self._threads = ThreadPoolExecutor(_AT_ONCE, "tuning")
        self._unfinished: dict[str, tuple[TuningJob, asyncio.Task[None]]] = {}
        self._finished: TTLCache[str, TuningJob] = TTLCache(_MOST_KEPT, _SECONDS_KEPT)

    async def add(self, make_tuner: Callable[[Limits], Tuner]) -> TuningJob:
        """Check a search on a worker, within this server's limits, and queue it."""
        limits = Limits(self._settings.max_tuning_updates, size=self._settings.max_size)
        self._check_room(0)
        tuner = await self._workers.run(lambda: make_tuner(limits))
        self._check_room(tuner.task.nbytes)
        job = TuningJob(new_key(), replace(current_caller(), may_be_refused=False), tuner)
        self._unfinished[job.id] = job, asyncio.create_task(self._take_turn(job, tuner))
        return job

    def job(self, key: str) -> TuningJob:
        if job := self._unfinished[key][0] if key in self._unfinished else self._finished.get(key):
            return job
        raise NotFound("id", "there is no such search; one is kept for an hour, or until the server restarts")

    def cancel(self, key: str) -> None:
        """Stop a search. One that has already ended stays as it is."""
        job = self.job(key)
        if key in self._unfinished:
            self._unfinished[key][1].cancel()
            self._end(job, "cancelled")

    def close(self) -> None:
        for key in list(self._unfinished):
            self.cancel(key)
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _check_room(self, task_bytes: int) -> None:
        jobs, most = [job for job, _ in self._unfinished.values()], self._settings.max_waiting_tunings
        own = sum(job.caller.client == current_caller().client for job in jobs)
        if len(jobs) >= most or own >= _MOST_FOR_ONE_CLIENT:
            cause = f"the limit is {most:,} searches at one time, and {_MOST_FOR_ONE_CLIENT} for one client"
            raise Busy("server", f"{cause}; try again when one has ended")
        if jobs and task_bytes + sum(job.tuner.task.nbytes for job in jobs if job.tuner) > self._settings.cache_bytes:
            raise Busy("server", "the tasks of other searches fill its memory; try again when one has ended")

    async def _take_turn(self, job: TuningJob, tuner: Tuner) -> None:
        try:
            async with self._line.place(job.caller):
                job.status = "running"
                job.result = await asyncio.wrap_future(self._threads.submit(self._search, job, tuner))
            self._end(job, "done")
        except Exception as error:
            _log.exception("A search for settings failed")
            job.failure = (
                str(error) if isinstance(error, RholabError) else "the server met an error, which is in its log"
            )
            self._end(job, "failed")

    def _search(self, job: TuningJob, tuner: Tuner) -> Tuning:
        def stop_if_cancelled() -> None:
            if job.status == "cancelled":
                raise WorkStopped

        count = self._settings.experiment_workers or core_count()
        with InterruptibleThreads(count, "tuning-worker", lower_priority) as threads, at_each_pause(stop_if_cancelled):
            return tuner.run(threads)

    def _end(self, job: TuningJob, status: TuningStatus) -> None:
        job.status, job.tuner = status, None
        del self._unfinished[job.id]
        self._finished[job.id] = job
