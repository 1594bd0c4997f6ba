"""What a user's functions receive: `agent`, `step` and `settings`."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from rlengine.arrays import Floats, Records
from rlengine.compiled import compiled, inlined
from rlengine.inputs import InputError
from rlengine.learning.draws import own_uniform
from rlengine.learning.own_code import HEAD, Step

_LONGEST_TEXT = 200


@inlined
def step_of(seen: Any) -> Step:
    """A `Step` from the floats that the loop has left for it."""
    return Step(
        state=int(seen[0]),
        action=int(seen[1]),
        reward=seen[2],
        duration=seen[3],
        next_state=int(seen[4]),
        terminated=seen[5] != 0,
        truncated=seen[6] != 0,
        next_action=int(seen[7]),
        number=int(seen[8]),
        episode=int(seen[9]),
        visits=int(seen[10]),
    )


@inlined
def draw(agent: Any) -> float:
    """A random number from 0 up to 1, for a user's own rule. It follows from the run's seed."""
    agent._draws += 1
    return _uniform(agent._key, agent._draws)


@compiled
def _uniform(key: float, drawn: float) -> float:
    return own_uniform(key, drawn)


def agent_record(agent: SimpleNamespace, q_shape: tuple[int, ...]) -> Records:
    """What a rule's `start` left in `agent`, as an array of one record that compiled code can use."""
    kept = {name: np.asarray(value) for name, value in vars(agent).items()}
    for name, value in kept.items():
        if value.dtype.kind not in "biuf" or not value.size:
            found = "an empty array" if value.dtype.kind in "biuf" else type(vars(agent)[name]).__name__
            raise InputError(f"agent.{name}", f"a rule can keep numbers and arrays of numbers, and not {found}")
    if kept["q"].shape != q_shape or kept["rho"].shape:
        raise InputError("agent", f"q must stay {q_shape[0]} states × {q_shape[1]} actions, and rho one number")
    fields: list[Any] = [
        *((name, float, ()) for name in HEAD),
        ("_seen", float, len(Step._fields)),
        ("q", float, q_shape),
    ]
    fields += [(name, value.dtype, value.shape) for name, value in kept.items() if name not in ("q", *HEAD)]
    record = np.zeros(1, np.dtype(fields, align=True))
    for name, value in kept.items():
        record[name] = value
    return record


def settings_record(values: Mapping[str, Any]) -> Records:
    """A rule's settings as an array of one record. A schedule is for the built-in exploration alone."""
    types = {bool: "?", int: "i8", float: "f8", str: f"U{_LONGEST_TEXT}"}
    plain = {name: value for name, value in values.items() if type(value) in types}
    fields = [("_none", "f8"), *((name, types[type(value)]) for name, value in plain.items())]
    return np.array([(0.0, *plain.values())], np.dtype(fields, align=True))


class PlainAgent:
    """`agent` for a rule that runs as plain Python. It reads and writes the same record as compiled code would."""

    _arrays: dict[str, np.ndarray]

    def __init__(self, own: Floats, layout: np.dtype[np.void]) -> None:
        record = own.view(layout)
        arrays = {name: record[name].reshape(layout[name].shape) for name in layout.names or ()}
        vars(self).update({name: array for name, array in arrays.items() if array.shape}, _arrays=arrays)

    def __getattr__(self, name: str) -> Any:
        return self._array(name).item()

    def __setattr__(self, name: str, value: Any) -> None:
        array = self._array(name)
        if array.dtype.kind != "f" and np.asarray(value).dtype.kind == "f":
            raise TypeError(f"agent.{name} began as a whole number, so it cannot hold {value}; start it as a float")
        if value is not array:
            array[...] = value

    def _array(self, name: str) -> np.ndarray:
        if name not in self._arrays:
            raise AttributeError(f"the agent has no {name}; give it one in the rule's start function")
        return self._arrays[name]
