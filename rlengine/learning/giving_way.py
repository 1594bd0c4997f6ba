"""A loop on a thread of low priority offers its core to other threads, such as those that answer a server's users.

A low priority is not enough: Linux may leave a thread that has woken waiting until the next clock tick, 4 ms away.
"""

import sys
from collections.abc import Callable
from typing import cast

import numba

from rlengine.compiled import subroutine

STEPS_BETWEEN_OFFERS = 2**15
"""They take about a quarter of a millisecond."""

_THREADS_HAVE_PRIORITIES = sys.platform == "linux"
_PRIO_PROCESS = _THIS_THREAD = 0


def _c_function(name: str, argument_count: int) -> Callable[..., int]:
    """A function of the C library that takes and returns `int`s. Unlike one from ctypes, it can be cached."""
    return cast(Callable[..., int], numba.types.ExternalFunction(name, numba.intc(*[numba.intc] * argument_count)))


_getpid = _c_function("getpid", 0)
_getpriority = _c_function("getpriority", 2)
_sched_yield = _c_function("sched_yield", 0)


@subroutine
def give_way() -> None:
    """Only a thread that is nicer than its process does, because on a busy machine it loses the rest of its turn."""
    if _THREADS_HAVE_PRIORITIES and _getpriority(_PRIO_PROCESS, _THIS_THREAD) > _getpriority(_PRIO_PROCESS, _getpid()):
        _sched_yield()
