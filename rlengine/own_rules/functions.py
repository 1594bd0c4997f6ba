"""A user's functions, and what they read from outside themselves."""

import dis
import itertools
import random
import types
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from rlengine.own_rules.arguments import draw

_RANDOM_SOURCES = (np.random.Generator, np.random.RandomState, random.Random)


class Functions(NamedTuple):
    """What a rule is written as."""

    update: Callable[..., Any]
    choose: Callable[..., Any] | None
    start: Callable[..., Any] | None

    def __reduce__(self) -> tuple[Any, ...]:
        # By value, because another process cannot import what a notebook defines.
        return _unpickled, (cloudpickle.dumps(tuple(self)),)

    def as_they_are_now(self) -> "Functions":
        """Copies that keep the global variables and helpers that they have now, whatever a later cell redefines."""
        homes = {id(each.__globals__) for each in self if isinstance(each, types.FunctionType)}
        copies: dict[types.FunctionType, types.FunctionType] = {}

        def kept(value: Any) -> Any:
            if not isinstance(value, types.FunctionType) or id(value.__globals__) not in homes:
                return value
            if value not in copies:
                own = {name: value.__globals__.get(name) for name in ("__name__", "__package__")}
                copies[value] = types.FunctionType(value.__code__, own, None, value.__defaults__, value.__closure__)
                copies[value].__kwdefaults__ = value.__kwdefaults__
                own |= {name: kept(each) for name, each in _global_values(value).items()}
            return copies[value]

        return Functions(*map(kept, self))

    @property
    def stepping(self) -> list[types.FunctionType]:
        """The functions that run in a step, with the user's other functions that they call."""
        found = [each for given in (self.update, self.choose) if (each := as_users_function(given))]
        for function in found:
            called = (as_users_function(value) for value in outside_values(function).values())
            found += [each for each in dict.fromkeys(called) if each and each not in found]
        return found

    @property
    def names_used(self) -> set[str]:
        """Each global name and attribute that the stepping functions mention."""
        return {name for function in self.stepping for code in codes_in(function.__code__) for name in code.co_names}

    @property
    def draws_for_itself(self) -> bool:
        """Whether a step uses random numbers that do not follow from the run's seed."""
        for function in self.stepping:
            names = {name for code in codes_in(function.__code__) for name in code.co_names}
            for value in outside_values(function).values():
                is_source = isinstance(getattr(value, "__self__", value), _RANDOM_SOURCES)
                if is_source or value is random or value is np.random or (value is np and "random" in names):
                    return True
        return "rvs" in self.names_used  # This is how scipy's distributions draw.

    @property
    def may_return_nothing(self) -> bool:
        """Whether some path through the update ends without a value."""
        code = getattr(self.update, "py_func", self.update).__code__
        return any(
            (last.opname == "RETURN_CONST" and last.argval is None)
            or (last.opname == "RETURN_VALUE" and before.opname == "LOAD_CONST" and before.argval is None)
            for before, last in itertools.pairwise(dis.get_instructions(code))
        )

    @property
    def fingerprint(self) -> Hashable:
        """Compiled code keeps the values that it read from outside, so it serves only while this stays the same."""
        return self.choose is None, tuple(
            (each.__code__, _frozen(each.__defaults__), _frozen(tuple(outside_values(each).items())))
            for each in self.stepping
        )


def _unpickled(pickled: bytes) -> Functions:
    return Functions(*cloudpickle.loads(pickled))


def as_users_function(value: object) -> types.FunctionType | None:
    """The Python function, if the value is one that is compiled with the rule. One that numba has wrapped counts."""
    function = getattr(value, "py_func", value)
    if not isinstance(function, types.FunctionType) or function is draw:
        return None
    return None if (function.__module__ or "").partition(".")[0] in ("numpy", "numba", "scipy") else function


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """A function's code, and that of the lambdas and comprehensions in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def outside_values(function: types.FunctionType) -> dict[str, Any]:
    """The global variables that a function may read, and those of the functions around it."""
    values = _global_values(function)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            values[name] = cell.cell_contents
    return values


def _global_values(function: types.FunctionType) -> dict[str, Any]:
    names = _global_names(function.__code__)
    return {name: function.__globals__[name] for name in names if name in function.__globals__}


@lru_cache(maxsize=1024)
def _global_names(code: types.CodeType) -> tuple[str, ...]:
    """Without attributes: `step.reward` has nothing to do with a function that is called `reward`."""
    instructions = (each for inner in codes_in(code) for each in dis.get_instructions(inner))
    return tuple(each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))


def _frozen(value: object) -> Hashable:
    if isinstance(value, tuple):
        return tuple(map(_frozen, value))
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if function := as_users_function(value):
        return function.__code__
    return repr(value if isinstance(value, int | float | str | np.generic | types.ModuleType) else type(value))
