"""A user's functions as C functions that the loop can call: compiled by numba, with every index checked."""

import math
import re
import threading
import types
import warnings
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import errors, ir

from rlengine.learning.own_code import RAISED
from rlengine.own_rules.arguments import step_of
from rlengine.own_rules.functions import Functions, as_users_function, outside_values

_numba: Any = numba  # Its stubs lack much of what is used here.
carray = _numba.carray
_UNCHECKED = frozenset({"flat", "ctypes", "as_strided", "carray", "farray", "itemset", "put", "nditer"})
"""Numba does not check the indices of these."""
_c_function = _numba.cfunc(_numba.float64(_numba.types.voidptr, _numba.types.voidptr))


class NotCompiledWarning(UserWarning):
    """A user's rule runs as plain Python."""


class CompiledFunctions(NamedTuple):
    """Numba's `cfunc` objects. The loop holds only their addresses, so these are never freed."""

    update: Any
    choose: Any


class _CannotCompile(Exception):
    """Its message says why, in a line."""


_known: dict[Hashable, CompiledFunctions | None] = {}
_compiling = threading.Lock()


def compile_once(
    functions: Functions, agent: np.dtype[np.void], settings: np.dtype[np.void]
) -> CompiledFunctions | None:
    """Compile for an agent and settings of these layouts. If that fails, warn of the cause once, and return None."""
    key = (functions.fingerprint, agent, settings)
    with _compiling:
        if key not in _known:
            try:
                _known[key] = _compile(functions, agent, settings)
            except _CannotCompile as cause:
                _known[key], code = None, functions.update.__code__
                text = f"{code.co_name} runs as plain Python, which is over 100 times slower: {cause}"
                warnings.warn_explicit(text, NotCompiledWarning, code.co_filename, code.co_firstlineno)
        return _known[key]


def _compile(functions: Functions, agent: np.dtype[np.void], settings: np.dtype[np.void]) -> CompiledFunctions:
    if unchecked := sorted(_UNCHECKED & functions.names_used):
        raise _CannotCompile(f"it uses {unchecked[0]}, whose indices compiled code would not check")
    checked = _with_checked_indices(functions)
    users_update, users_choose = (checked[as_users_function(each)] for each in functions[:2])

    # A C function cannot raise, so each of these leaves a mark for the loop.
    def update(agent_at: Any, settings_at: Any) -> Any:
        own = carray(agent_at, 1, agent)[0]
        try:
            delta = users_update(own, step_of(own._seen), carray(settings_at, 1, settings)[0])
        except Exception:
            own._trouble = RAISED
            return math.nan
        return math.nan if delta is None else delta

    def choose(agent_at: Any, settings_at: Any) -> Any:
        own = carray(agent_at, 1, agent)[0]
        try:
            return users_choose(own, int(own._seen[0]), carray(settings_at, 1, settings)[0])
        except Exception:
            own._trouble = RAISED
            return math.nan

    try:
        with warnings.catch_warnings(action="ignore", category=errors.NumbaWarning):
            compiled = CompiledFunctions(_c_function(update), users_choose and _c_function(choose))
    except Exception as error:  # Numba has many kinds of error for code that it does not support.
        raise _CannotCompile(_cause_of(error, functions)) from None
    for dispatcher in filter(None, checked.values()):
        _check_assignments(dispatcher, _numba.from_dtype(agent))
    return compiled


def _with_checked_indices(functions: Functions) -> dict[types.FunctionType | None, Any]:
    """Wrap each of the user's functions for numba, and have them call each other's wrapped forms."""
    checked: dict[types.FunctionType | None, Any] = {None: None}
    for function in functions.stepping:
        closure = tuple(types.CellType() for _ in function.__code__.co_freevars)
        twin = types.FunctionType(function.__code__, dict(function.__globals__), None, function.__defaults__, closure)
        checked[function] = _numba.njit(boundscheck=True, forceinline=True, no_cpython_wrapper=True)(twin)
    for function in functions.stepping:
        twin = checked[function].py_func
        cells = dict(zip(twin.__code__.co_freevars, twin.__closure__ or (), strict=True))
        for name, value in outside_values(function).items():
            wrapped = checked[as_users_function(value)] or value
            if name in cells:
                cells[name].cell_contents = wrapped
            else:
                twin.__globals__[name] = wrapped
    return checked


def _check_assignments(dispatcher: Any, agent: Any) -> None:
    """Refuse what numba would do silently and wrongly: cut off a fraction, or copy an array of another shape."""
    for compiled in dispatcher.overloads.values():
        types_of = compiled.type_annotation.typemap
        for block in compiled.type_annotation.blocks.values():
            for assignment in block.find_insts(ir.SetAttr):
                owner, value = types_of[assignment.target.name], types_of[assignment.value.name]
                where = f"line {assignment.loc.line}"
                if owner != agent:
                    raise _CannotCompile(f"{where} assigns to something that is not the agent's")
                field = agent.typeof(assignment.attr)
                if isinstance(field, _numba.types.NestedArray) and value != field:
                    raise _CannotCompile(f"{where} replaces an array; write agent.{assignment.attr}[:] = … instead")
                if isinstance(value, _numba.types.Float) and not isinstance(field, _numba.types.Float):
                    raise _CannotCompile(
                        f"{where} puts a float in agent.{assignment.attr}, which began as a whole number"
                    )


def _cause_of(error: Exception, functions: Functions) -> str:
    """The first line of substance in numba's long message, and the user's line that it is about."""
    if isinstance(error, KeyError):  # This is all that numba says of a field that a record lacks.
        return f"neither its settings nor its agent has {error}"
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in ")]
    cause = lines[0] if lines else type(error).__name__
    if cause.startswith("No implementation of function") and (call := re.search(r">>> (.*)", text)):
        cause = f"numba cannot compile {call[1]}"
    cause = re.sub(r"Record\([^\n]*?;(True|False)\)", "Record", cause)
    files = {Path(each.__code__.co_filename).name for each in functions.stepping}
    places = re.findall(r'File "(?:[^"]*[/\\])?([^"]*)", line (\d+)', text)
    line = next((number for file, number in places if file in files), None)
    return f"{f'at line {line}, ' if line else ''}{cause[:200]}"
