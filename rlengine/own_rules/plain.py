"""A user's functions as plain Python, behind the same C functions that compiled ones have."""

import ctypes
import math
import threading
from collections import namedtuple
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from rlengine.arrays import Floats
from rlengine.learning.own_code import FIRST_Q, RAISED, SEEN, TROUBLE
from rlengine.own_rules.arguments import PlainAgent, step_of
from rlengine.own_rules.functions import Functions
from rlengine.tasks.table import Table


class PlainCall:
    """What the functions work on during one call of the loop, and the exception that one of them raised."""

    def __init__(
        self, functions: Functions, values: Mapping[str, Any], table: Table, own: Floats, layout: np.dtype[np.void]
    ) -> None:
        self.functions, self.table, self.own, self.agent = functions, table, own, PlainAgent(own, layout)
        self.settings = settings_tuple(values)
        self.error: BaseException | None = None

    def update(self) -> float:
        delta = self.functions.update(self.agent, step_of(self.own[SEEN:FIRST_Q].tolist()), self.settings)
        try:
            return math.nan if delta is None else float(delta)
        except (TypeError, ValueError):
            name = self.functions.update.__name__
            raise TypeError(f"{name} must return δ, which is one number, and not {delta!r:.60}") from None

    def choose(self) -> float:
        assert self.functions.choose
        state = int(self.own[SEEN])
        action = self.functions.choose(self.agent, state, self.settings)
        legal = self.table.pair_action[self.table.pair_start[state] : self.table.pair_start[state + 1]].tolist()
        if action not in legal:
            name = self.functions.choose.__name__
            raise ValueError(f"{name} returned {action}, and the legal actions in state {state} are {legal}")
        return float(action)


def settings_tuple(values: Mapping[str, Any]) -> Any:
    return _settings_type(tuple(values))(**values)


@cache
def _settings_type(names: tuple[str, ...]) -> Any:
    return namedtuple("Settings", names)


class _Current(threading.local):
    call: PlainCall


current = _Current()


def _as_c_function(method: Callable[[PlainCall], float]) -> Any:
    def guarded(*_: object) -> float:
        try:
            return method(current.call)
        except BaseException as error:  # A C function cannot raise, so this leaves a mark for the loop.
            current.call.error, current.call.own[TROUBLE] = error, RAISED
            return math.nan

    return ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p)(guarded)


_C_FUNCTIONS = _as_c_function(PlainCall.update), _as_c_function(PlainCall.choose)
UPDATE_ADDRESS, CHOOSE_ADDRESS = (ctypes.cast(each, ctypes.c_void_p).value or 0 for each in _C_FUNCTIONS)
