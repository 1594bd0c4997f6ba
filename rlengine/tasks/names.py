"""From a state or an action as someone typed it to its number."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlengine.arrays import NONE, Ints
from rlengine.pauses import in_slices

_SPACED_SIGN = re.compile(r"\s*([,=()])\s*")


class Aliases(NamedTuple):
    """The numbers by which another program, such as Gymnasium, knows a task's states and actions.

    Element i of each array is the table's own number for that program's i. The other program may count places where
    the agent never is, such as a cliff; their element is NONE.
    """

    states: Ints = np.empty(0, np.int64)
    actions: Ints = np.empty(0, np.int64)


class NameIndex:
    """Finds the number of a name, of an alias or of a label, in that order.

    Failing those, letter case and spaces around signs are ignored. Text that could then mean two things means neither.
    """

    def __init__(self, names: Sequence[str], aliases: Ints, label: Callable[[int], str] | None = None) -> None:
        self._names, self._label = names, label
        self._aliases = {str(alias): number for alias, number in enumerate(aliases.tolist())}
        self._numbers = self._aliases | {name: number for number, name in enumerate(names)}

    def number(self, typed: str) -> int:
        """Return the number that `typed` stands for, or NONE."""
        typed = str(typed)  # A program that knows Gymnasium's numbers passes them as they are.
        if typed in self._numbers:
            return self._numbers[typed]
        return self._labels[typed] if typed in self._labels else self._loose.get(_loosely(typed), NONE)

    def numbers(self, typed: Iterable[str]) -> Ints:
        return np.array([self.number(each) for some in in_slices(typed) for each in some], dtype=np.int64)

    def is_alias(self, typed: str) -> bool:
        """Return whether `typed` is an alias, and not also the name of something else."""
        return typed in self._aliases and self._aliases[typed] == self._numbers[typed]

    @cached_property
    def _labels(self) -> dict[str, int]:
        label = self._label
        return _unambiguous((label(number), number) for number in range(len(self._names))) if label else {}

    @cached_property
    def _loose(self) -> dict[str, int]:
        known = (*self._numbers.items(), *self._labels.items())
        return _unambiguous((_loosely(text), number) for text, number in known)


def _loosely(text: str) -> str:
    return _SPACED_SIGN.sub(r"\1", text.strip()).casefold()


def _unambiguous(meanings: Iterable[tuple[str, int]]) -> dict[str, int]:
    """Return the number of each text, or NONE if it comes with several."""
    numbers: dict[str, int] = {}
    for some in in_slices(meanings):
        for text, number in some:
            if numbers.setdefault(text, number) != number:
                numbers[text] = NONE
    return numbers
