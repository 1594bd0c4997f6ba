"""The one place that decides what is slow work. It measures, so no route has to guess.

All work begins as quick work, and takes turns with other quick work in short slices. A slice ends at a call of
`rlengine.pauses.pause()`. Once a request has used more processor time than quick work may, the rest of its work is
slow: it waits for one of a few places, and then runs to its end.
"""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from operator import countOf
from typing import TypeVar

import anyio

from rlengine.pauses import pause

from ..errors import ClientLeft
from ..settings import Settings
from .callers import EVERYONE, Caller, Group, current_caller
from .fairness import FairQueue, Place
from .jobs import Job, WorkStopped, unlock_cached_properties

T = TypeVar("T")

SLICE_SECONDS = 0.01
QUICK_SECONDS = 0.1
_OVERRUN_SECONDS = 2 * SLICE_SECONDS
_LINGER_SECONDS = 1.0
_QUICK_PLACES = 1  # Threads that fight over the GIL draw a quarter fewer frames than one does.
_QUICK_WAITING = 2000
_OVERRUNS_PER_CLIENT = 4
_IDLE_THREADS = 8


class Workers:
    def __init__(self, settings: Settings) -> None:
        unlock_cached_properties()
        self._quick = FairQueue(_QUICK_PLACES, _QUICK_WAITING, settings.max_wait_seconds)
        self._slow = FairQueue(settings.heavy_threads, settings.max_heavy_waiting, settings.max_wait_seconds)
        self._idle_threads: list[ThreadPoolExecutor] = []
        self._overrunning: dict[Place, Group] = {}
        self._has_blocked = False

    async def run(self, work: Callable[[], T]) -> T:
        """Run `work` off the event loop, and return its result.

        The work may be ended at any of its pauses: with `Busy` if it finds no place in time, or because its client has
        left. So it must not pause between the parts of a change. When this returns or raises, the work has ended.
        """
        caller, began = current_caller(), time.monotonic()
        job: Job[T] | None = None
        try:
            while not (job and job.is_done):
                # In a long line, waiting for each of ten slices would take longer than going on as slow work.
                has_lingered = job is not None and time.monotonic() - began > _LINGER_SECONDS
                is_slow = caller.seconds_used >= QUICK_SECONDS or has_lingered
                # A request of several short pieces of work would otherwise wait its turn for each.
                is_mid_turn = job is None and 0 < caller.seconds_used < SLICE_SECONDS
                async with (self._slow if is_slow else self._quick).place(caller, is_mid_turn=is_mid_turn) as place:
                    job = job or Job(work, caller, self._take_thread())
                    await (_run_to_end(job) if is_slow else self._run_one_slice(job, place, caller))
                if not job.halted.is_set():
                    await job.halted.wait()
            return job.result()
        except WorkStopped:
            raise ClientLeft from None
        finally:
            if job:
                if not job.is_done:
                    with anyio.CancelScope(shield=True):
                        await job.stop()
                self._put_back(job)

    async def _run_one_slice(self, job: Job[T], place: Place, caller: Caller) -> None:
        def overrun() -> None:
            # The job is in a long call that cannot pause, so others go on beside it. If one client has many such
            # jobs, its own further work waits for them.
            self._overrunning[place] = caller.client
            is_flooding = countOf(self._overrunning.values(), caller.client) > _OVERRUNS_PER_CLIENT
            self._quick.release(place, (EVERYONE, (caller.address,)) if is_flooding else caller.groups)

        job.go_on(SLICE_SECONDS, blocking_for=self._seconds_to_block())
        if job.is_done:
            return
        timer = asyncio.get_running_loop().call_later(_OVERRUN_SECONDS, overrun)
        try:
            await _slice_end(job)
        finally:
            timer.cancel()
            self._overrunning.pop(place, None)

    def _seconds_to_block(self) -> float:
        """A step is answered sooner if the event loop just waits for it. It does so once a round at most."""
        if self._has_blocked:
            return 0
        self._has_blocked = True
        asyncio.get_running_loop().call_soon(setattr, self, "_has_blocked", False)
        return SLICE_SECONDS

    def _take_thread(self) -> ThreadPoolExecutor:
        return self._idle_threads.pop() if self._idle_threads else ThreadPoolExecutor(1, "worker")

    def _put_back(self, job: Job[T]) -> None:
        if job.has_low_priority or len(self._idle_threads) == _IDLE_THREADS:
            job.thread.shutdown(wait=False)
        else:
            self._idle_threads.append(job.thread)

    def close(self) -> None:
        while self._idle_threads:
            self._idle_threads.pop().shutdown(wait=False)


def go_on_as_slow_work() -> None:
    """For work that is sure to take long, or will keep another process busy: wait for a place among the slow work."""
    caller = current_caller()
    caller.seconds_used += QUICK_SECONDS
    pause()


async def _run_to_end(job: Job[T]) -> None:
    """Slow jobs do not take turns, because each one that is under way may hold a lot of memory."""
    job.go_on(math.inf)
    await _slice_end(job)


async def _slice_end(job: Job[T]) -> None:
    # A running job keeps its place even if its request is cancelled, so that leaving is no way round the limits.
    with anyio.CancelScope(shield=True):
        await job.slice_ended.wait()
