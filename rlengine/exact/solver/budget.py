"""Limits on the solver's work.

Work is counted, never timed, so that whether a task is solved does not depend on the machine or on how busy it is. Its
unit is the second that so many operations take on one ordinary core.
"""

from contextvars import ContextVar
from typing import Any

from rlengine.inputs import RholabError
from rlengine.pauses import pause


class Unsolvable(RholabError):
    """The solver cannot reach an answer that can be trusted."""

    def __init__(self, cause: str) -> None:
        super().__init__("task", cause)
        self.cause = cause

    def __reduce__(self) -> tuple[Any, ...]:
        return Unsolvable, (self.cause,)


class WorkLimit:
    """Within this block, the solver raises `Unsolvable(cause)` once it has done so many `seconds` of work in all."""

    def __init__(self, seconds: float, cause: str, *, only_decimals: bool = False) -> None:
        self.seconds, self.cause, self.only_decimals = seconds, cause, only_decimals

    def __enter__(self) -> None:
        self._token = _limits.set((*_limits.get(), self))

    def __exit__(self, *_: object) -> None:
        _limits.reset(self._token)


_limits: ContextVar[tuple[WorkLimit, ...]] = ContextVar("limits", default=())


def spend(seconds: float, in_decimals: bool) -> None:
    """Count some work against every limit that is in force, and let a server step in."""
    pause()
    for limit in _limits.get():
        if in_decimals or not limit.only_decimals:
            limit.seconds -= seconds
            if limit.seconds < 0:
                raise Unsolvable(limit.cause)
