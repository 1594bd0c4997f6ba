"""Explain the wait while numba compiles the engine, which it does piece by piece as each is first used."""

import logging
from typing import Any

from numba.core import event

_NOTICE = "Compiling rholab's inner loops. This can take a minute or two, but each is compiled only once."


class _CompilingNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        module = dispatcher.py_func.__module__ or ""  # A function that `exec` made may have none.
        # Not for other programs' functions, nor for a user's rule and what it calls, which are not kept.
        if not self.said and module.startswith("rlengine.") and dispatcher.stats.cache_path:
            self.said = True
            logging.getLogger(__name__).warning(_NOTICE)

    def on_end(self, _: object) -> None:
        pass


def explain_compiling() -> None:
    """From now on, log one warning if any of the engine's loops has to be compiled. Python prints it to stderr."""
    event.register("numba:compile", _CompilingNotice())  # type: ignore[no-untyped-call]
