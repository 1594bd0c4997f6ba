"""Experiments and long runs of steps yield the processor, since their time goes into loops that do not hold the GIL.

Other work does not: on a busy machine, a thread that is put aside while it holds the GIL keeps all others waiting.
"""

import os
import sys
import threading
from contextlib import suppress

_NICER_BY = 5
"""The loop of such a thread also gives way. At 10, it would then all but stop while other programs fill the cores."""


def lower_priority() -> None:
    """Make this thread yield the processor to others, for good. Only Linux has a priority for each thread."""
    if sys.platform == "linux":
        with suppress(OSError):
            niceness = os.getpriority(os.PRIO_PROCESS, os.getpid()) + _NICER_BY
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), niceness)
