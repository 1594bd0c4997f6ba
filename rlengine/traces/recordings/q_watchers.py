"""Find what the user's code has changed in its Q table, by comparing the table with a copy. It is only ever read."""

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any, Literal, TypeAlias

import numpy as np

from rlengine.inputs import InputError
from rlengine.tasks.task import DEFAULT_MAX_SIZE
from rlengine.traces.recordings.numbering import Numbering

QChange: TypeAlias = tuple[int, int, float | None, float | None]
"""A state, an action, and the entry before and after. None stands for an entry that a dict does not have."""
QEntry: TypeAlias = tuple[int, int, float]
QType: TypeAlias = Literal["float64", "float32", "float16", "integer"]

_FLOAT_TYPES: dict[int, QType] = {8: "float64", 4: "float32", 2: "float16"}
_FORMS = "give an array, a dict of arrays or dicts, a dict keyed by (state, action), or a function that returns one"
# Comparing this many entries of an array takes about as long as comparing one item of a dict.
_ENTRIES_PER_ITEM = 100


class ArrayWatcher:
    """For an array whose last axis is the action. The state is the index into the other axes."""

    def __init__(self, table: np.ndarray, states: Numbering, actions: Numbering) -> None:
        if table.ndim < 2 or not table.size:
            raise InputError("q", f"it has the shape {table.shape}, but needs axes for the state and the action")
        self.q_type, self.size, self.cost = _q_type(table.dtype), table.size, table.size // _ENTRIES_PER_ITEM
        self._states, self._dtype, self._shape, self._width = states, table.dtype, table.shape, table.shape[-1]
        self._copied_bytes = bytearray(table.tobytes())
        self._copy = np.frombuffer(self._copied_bytes, table.dtype)
        # Bits are compared, because NaN is not equal to itself.
        self._copied_bits = self._copy.view(f"u{table.itemsize}")
        self._table: Any = None
        self.default = float(self._copy[0]) if np.isfinite(self._copy[0]) else 0.0

        # In a table too large to show whole, only the rows that come into use are named.
        height = table.size // self._width
        for row in range(height if height <= DEFAULT_MAX_SIZE.states else 0):
            self._state_of(row)
        self._rows_are_states = len(states.names) == height
        for column in range(self._width):
            actions.number(column)
        states.admit = partial(self._as_index, "state", table.shape[:-1])
        actions.admit = partial(self._as_index, "action", table.shape[-1:])

    def at_start(self) -> Iterator[QEntry]:
        """The entries that differ from `default`. NaN marks an action that is not legal, as −∞ does."""
        for place in np.flatnonzero(self._copy != self.default).tolist():
            value = self._copy.item(place)
            yield self._state_of(place // self._width), place % self._width, -math.inf if math.isnan(value) else value

    def only_change(self, table: Any, state: int, action: int) -> tuple[float, float] | None:
        """Return this entry before and after if no other has changed, as is usual and quick to test; else None."""
        if table is not self._table or not self._rows_are_states or action >= self._width:
            return None
        place = state * self._width + action
        before, after = self._copy.item(place), self._values.item(place)
        self._copy[place] = after
        if self._copied_bytes == self._bytes and not math.isnan(after):
            return before, after
        self._copy[place] = before
        return None

    def changes(self, table: Any, near: Iterable[int], everywhere: bool) -> list[QChange]:
        """What has changed since the last call: `everywhere`, or only in the rows of the states `near`."""
        if table is not self._table:
            self._follow(table)
        bits, copied_bits, width = self._bits, self._copied_bits, self._width
        if everywhere:
            places = (bits != copied_bits).nonzero()[0].tolist()
        else:
            places = [first + column for first in map(self._first_place, near) for column in range(width)]
        found: list[QChange] = []
        for place in places:
            before, after = self._copy.item(place), self._values.item(place)
            copied_bits[place] = bits[place]
            if _differ(before, after):
                found.append((self._state_of(place // width), place % width, before, after))
        return found

    def _follow(self, table: Any) -> None:
        if not isinstance(table, np.ndarray) or (table.shape, table.dtype) != (self._shape, self._dtype):
            raise InputError("q", f"it is no longer an array of {self._dtype} with the shape {self._shape}")
        self._values = np.asarray(table).ravel()
        self._bits, self._bytes = self._values.view(self._copied_bits.dtype), self._values.data
        # Of any other array `ravel` makes a copy, which would not show later writes.
        self._table = table if table.flags.c_contiguous else None

    def _state_of(self, row: int) -> int:
        return self._states.number(row if len(self._shape) == 2 else np.unravel_index(row, self._shape[:-1]))

    def _first_place(self, state: int) -> int:
        key = self._states.keys[state]
        return int(np.ravel_multi_index((*(key if isinstance(key, tuple) else [key]), 0), self._shape, mode="wrap"))

    def _as_index(self, field: str, axes: tuple[int, ...], key: Any) -> Any:
        """The key as an index into these axes. As in numpy, a negative one counts from the end."""
        parts = key if isinstance(key, tuple) else (key,)
        fits = all(isinstance(part, int) and -size <= part < size for part, size in zip(parts, axes, strict=False))
        if len(parts) != len(axes) or not fits:
            raise InputError(field, f"{key!r} is no index into Q, which has the shape {self._shape}")
        index = tuple(part % size for part, size in zip(parts, axes, strict=True))
        return index if len(index) > 1 else index[0]


class DictWatcher:
    """For a dict or a list with a row for each state, or a dict with a number for each (state, action)."""

    def __init__(self, table: Any, states: Numbering, actions: Numbering, default: float) -> None:
        self._states, self._actions, self.default = states, actions, default
        self._copy: dict[Any, Any] = {}
        self.size = 0
        self._entries = {(state, action): value for state, action, _, value in self.changes(table, (), True)}
        row = next(iter(_as_dict(table).values()), None)
        self.q_type = _q_type(row.dtype) if isinstance(row, np.ndarray | np.generic) else "float64"
        self._makes_entries = hasattr(row if isinstance(row, Mapping) else table, "__missing__")

    @property
    def cost(self) -> int:
        return len(self._copy)

    def at_start(self) -> Iterator[QEntry]:
        """Each entry. A new table that leaves out some of a state's actions says that those are not legal."""
        lists_legal = not self._makes_entries and len(set(self._entries.values())) == 1
        for state in dict.fromkeys(state for state, _ in self._entries):
            for action in range(len(self._actions.names)):
                if (value := self._entries.get((state, action), -math.inf if lists_legal else None)) is not None:
                    yield state, action, value

    def changes(self, table: Any, near: Iterable[int], everywhere: bool) -> list[QChange]:
        """What has changed since the last call: `everywhere`, or only in the rows of the states `near`."""
        table, copy, states = _as_dict(table), self._copy, [self._states.keys[state] for state in near]
        keys = [*states, *((state, action) for state in states for action in self._actions.keys)]
        found = self._compare(table, [key for key in keys if key in table])
        if everywhere and not self._is_unchanged(table):
            found += self._compare(table, table)
            for key in copy.keys() - table.keys():
                found += self._replace(key, None)
        return found

    def _is_unchanged(self, table: Mapping[Any, Any]) -> bool:
        """A quick test, since most steps change nothing far from the agent."""
        if isinstance(next(iter(table.values()), None), np.ndarray):
            return {key: row.tolist() for key, row in table.items()} == self._copy
        return table == self._copy

    def _compare(self, table: Mapping[Any, Any], keys: Iterable[Any]) -> list[QChange]:
        found: list[QChange] = []
        for key in keys:
            row = table[key]
            if (row.tolist() if isinstance(row, np.ndarray) else row) != self._copy.get(key):
                found += self._replace(key, _copied(row))
        return found

    def _replace(self, key: Any, row: Any) -> list[QChange]:
        before, after = self._numbered(key, self._copy.get(key)), self._numbered(key, row)
        self._copy[key] = row
        if row is None:
            del self._copy[key]
        self.size += len(after) - len(before)
        found = [(*pair, before.get(pair), after.get(pair)) for pair in before | after]
        return [each for each in found if each[2] is None or each[3] is None or _differ(each[2], each[3])]

    def _numbered(self, key: Any, row: Any) -> dict[tuple[int, int], float]:
        if row is None:
            return {}
        if isinstance(row, Real):
            if not isinstance(key, tuple) or len(key) < 2:
                raise InputError("q", f"its key {key!r} holds one number, so it must be (state, action)")
            key, row = key[0] if len(key) == 2 else key[:-1], {key[-1]: row}
        state = self._states.number(key)
        try:
            return {(state, self._actions.number(action)): float(value) for action, value in _as_dict(row).items()}
        except (TypeError, ValueError):
            raise InputError("q", f"its row {key!r} must hold one number for each action") from None


def _as_dict(table: Any) -> Mapping[Any, Any]:
    if isinstance(table, list):
        return dict(enumerate(table))
    if not isinstance(table, Mapping):
        raise InputError("q", f"it is a {type(table).__name__}; {_FORMS}")
    return table


def _copied(row: Any) -> Any:
    if isinstance(row, np.ndarray):
        return row.tolist()
    return dict(row) if isinstance(row, Mapping) else list(row) if isinstance(row, list) else row


def _differ(before: float, after: float) -> bool:
    return before != after and not (math.isnan(before) and math.isnan(after))


def _q_type(dtype: np.dtype[Any]) -> QType:
    if dtype.kind not in "iuf" or (dtype.kind == "f" and dtype.itemsize not in _FLOAT_TYPES):
        raise InputError("q", f"it must hold floats or integers, not {dtype}")
    return _FLOAT_TYPES[dtype.itemsize] if dtype.kind == "f" else "integer"
