"""Long work calls `pause()` between its slices, where a server lets other work in and a notebook shows progress."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

_on_pause: ContextVar[Callable[[], None] | None] = ContextVar("on_pause", default=None)
_on_wait: ContextVar[Callable[[], None] | None] = ContextVar("on_wait", default=None)
_listeners: ContextVar[tuple[Callable[[], None], ...]] = ContextVar("listeners", default=())


def pause() -> None:
    """Let a server hold this work up, and let a server or the user stop it with an exception.

    Call it only where stopping leaves nothing half done, and never while holding a lock.
    """
    for listener in _listeners.get():
        listener()
    if on_pause := _on_pause.get():
        on_pause()


def can_pause() -> bool:
    """Whether a server is doing this work, so that other work may be waiting for it."""
    return _on_pause.get() is not None


def in_slices(items: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """Successive slices of many items, with a pause after each full one."""
    rest = iter(items)
    while some := list(islice(rest, size)):
        yield some
        if len(some) == size:
            pause()


@contextmanager
def pausing(on_pause: Callable[[], None] | None, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Within the block, call only `on_pause` at each pause, and `on_wait` before waiting for other work."""
    pause_token, wait_token, listeners_token = _on_pause.set(on_pause), _on_wait.set(on_wait), _listeners.set(())
    try:
        yield
    finally:
        _on_pause.reset(pause_token)
        _on_wait.reset(wait_token)
        _listeners.reset(listeners_token)


@contextmanager
def at_each_pause(listener: Callable[[], None]) -> Iterator[None]:
    """Within the block, also call `listener` at each pause. Unlike `pausing`, this does not mean that others wait."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


class WorkCondition(threading.Condition):
    """A condition for waiting on work that pauses. The waiter gives up its place, which that work may need to go on."""

    def wait(self, timeout: float | None = None) -> bool:
        if on_wait := _on_wait.get():
            on_wait()
        return super().wait(timeout)
