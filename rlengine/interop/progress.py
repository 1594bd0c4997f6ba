"""Long work as a person meets it: a line of progress in a notebook, and a safe way to interrupt it."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from rlengine.interop.notebooks import in_notebook
from rlengine.pauses import at_each_pause

T = TypeVar("T")

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 0.25
_WITH_SHARE = "{desc}: {percentage:3.0f}%|{bar:30}| {elapsed}, {remaining} left"
_WITHOUT_SHARE = "{desc}: {elapsed}"

_is_shown: ContextVar[bool] = ContextVar("is_shown", default=False)


@contextmanager
def showing_progress(activity: str, share_done: Callable[[], float] | None = None) -> Iterator[None]:
    """In a notebook, show a line of progress once the block, or the decorated function, has taken a second.

    The line is brought up to date at each `pause()`. Work that is part of other such work adds no line of its own.

    Args:
        activity: What is being done, such as "Solving".
        share_done: Returns a number from 0 to 1. Without it, only the time so far is shown.
    """
    if not in_notebook() or _is_shown.get():
        yield
        return
    line = None

    def update() -> None:
        nonlocal line
        if line is None:  # Most work ends before its first pause, and should not pay for a line.
            from tqdm import tqdm

            line = tqdm(
                desc=activity,
                total=1,
                bar_format=_WITH_SHARE if share_done else _WITHOUT_SHARE,
                file=sys.stdout,  # Notebooks show stderr as a warning.
                delay=_QUIET_SECONDS,
                mininterval=_SECONDS_BETWEEN_LINES,
                miniters=0,
                smoothing=0,
                leave=False,
            )
        line.update(min(share_done(), 1) - line.n if share_done else 0)

    token = _is_shown.set(True)
    try:
        with at_each_pause(update):
            yield
    finally:
        _is_shown.reset(token)
        if line is not None:
            line.close()


class _StoppedAtPause(BaseException):
    """Ends work that the user has interrupted. It is no `Exception`, so that the work's own handlers let it through."""


@contextmanager
def holding_interrupts() -> Iterator[None]:
    """Hold Ctrl+C back until the block's next `pause()`, and raise `KeyboardInterrupt` once the block is left.

    A second Ctrl+C is raised at once, inside the block. A program's own handler for the signal is left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    is_held = False

    def hold(*_: object) -> None:
        nonlocal is_held
        is_held = True
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def stop_if_held() -> None:
        if is_held:
            raise _StoppedAtPause

    signal.signal(signal.SIGINT, hold)
    try:
        with at_each_pause(stop_if_held):
            yield
    except _StoppedAtPause:
        pass
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if is_held:
        raise KeyboardInterrupt


class InterruptibleThreads(ThreadPoolExecutor):
    """Threads whose jobs stop at their next `pause()` once the `with` block is left, so that Ctrl+C does not wait."""

    _is_left = False

    def submit(self, job: Callable[..., T], /, *args: Any, **keywords: Any) -> Future[T]:
        return super().submit(at_each_pause(self._stop_if_left)(job), *args, **keywords)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_left = True
        super().shutdown(wait, cancel_futures=cancel_futures)

    def _stop_if_left(self) -> None:
        if self._is_left:
            raise _StoppedAtPause
