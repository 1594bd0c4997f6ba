"""One piece of work on a thread of its own, which halts between slices until it is told to go on."""

import asyncio
import contextvars
import math
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from functools import cached_property
from typing import Generic, TypeVar

from rlengine.pauses import pausing

from .callers import Caller
from .priority import lower_priority

T = TypeVar("T")


def unlock_cached_properties() -> None:
    """Give `functools.cached_property` the behaviour that it has from Python 3.12 on.

    In 3.11 it holds one lock for all instances of a class. While one large task works out a property, or stands at a
    pause inside it, every other task would wait for the same property.
    """
    if sys.version_info < (3, 12):
        no_lock = property(lambda _: nullcontext(), lambda _, __: None)
        cached_property.lock = no_lock  # type: ignore[attr-defined]


class WorkStopped(BaseException):
    """Raised from a pause to end the work. It is no `Exception`, so that the work's own handlers let it through."""


class Job(Generic[T]):
    """Its public methods are for the event loop. It adds the processor time that it uses to its caller's."""

    def __init__(self, work: Callable[[], T], caller: Caller, thread: ThreadPoolExecutor) -> None:
        self.thread = thread
        self.slice_ended = asyncio.Event()
        """The job needs its place no longer: it has halted, or it is waiting for another job."""
        self.halted = asyncio.Event()
        """The job is done, or stands at a pause until `go_on` or `stop`."""
        self.is_done = self.has_low_priority = False
        self._work, self._caller, self._loop = work, caller, asyncio.get_running_loop()
        self._future: Future[T] | None = None
        self._may_go_on = threading.Semaphore(0)
        self._wakes_loop = threading.Event()
        self._must_stop = False
        self._slice_ends_at = self._measured_at = 0.0

    def go_on(self, seconds: float, *, blocking_for: float = 0) -> None:
        """Start or resume. The job halts at its first pause after `seconds` of processor time.

        At its start, this call blocks until the job is done or its slice ends, for up to `blocking_for` seconds.
        """
        self._slice_ends_at = self._caller.seconds_used + seconds
        self.slice_ended.clear()
        self.halted.clear()
        if self._future is None:
            self._future = self.thread.submit(contextvars.copy_context().run, self._run)
            self._future.add_done_callback(lambda _: self._wakes_loop.set())
            self._wakes_loop.wait(blocking_for)
            if self._future.done():
                self._halt(is_done=True)
            else:
                self._future.add_done_callback(self._finish)
        else:
            self._may_go_on.release()

    async def stop(self) -> None:
        """End the work at its next pause, and wait until it has let go of whatever it uses."""
        assert self._future
        self._must_stop = True
        self._may_go_on.release()
        while not self.is_done:
            self.halted.clear()
            await self.halted.wait()

    def result(self) -> T:
        """Hand over the outcome, once. The future points back here, so keeping it would delay freeing a large table."""
        assert self._future
        future, self._future = self._future, None
        return future.result()

    def _run(self) -> T:
        self._measured_at = time.thread_time()
        try:
            with pausing(self._pause, self._give_up_place):
                return self._work()
        finally:
            self._measure()

    def _measure(self) -> None:
        seconds = time.thread_time() - self._measured_at
        self._measured_at += seconds
        self._caller.seconds_used += seconds

    def _pause(self) -> None:
        # Reading this clock lets Linux put the thread aside with the GIL in hand, and for long if its priority is low.
        if self._slice_ends_at != math.inf:
            self._measure()
        if self._caller.seconds_used >= self._slice_ends_at and not self._must_stop:
            self._tell_loop(self._halt)
            self._may_go_on.acquire()
        if self._must_stop or self._caller.has_left:
            raise WorkStopped
        if self._slice_ends_at == math.inf and self._caller.is_stepping and not self.has_low_priority:
            self.has_low_priority = True
            lower_priority()

    def _give_up_place(self) -> None:
        self._slice_ends_at = 0
        self._tell_loop(self.slice_ended.set)

    def _finish(self, _: object) -> None:
        self._tell_loop(lambda: self._halt(is_done=True))

    def _halt(self, *, is_done: bool = False) -> None:
        self.is_done |= is_done
        self.slice_ended.set()
        self.halted.set()

    def _tell_loop(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The server has stopped, and its loop is closed.
            self._loop.call_soon_threadsafe(callback)
        self._wakes_loop.set()
