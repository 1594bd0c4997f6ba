"""What a picture of a task shows for each pair: numbers, colours, arrows and outlines, whatever the kind of task."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlengine.arrays import Bools, Floats, Ints

from .numbers import Notation, brief_count

SHADES = 8
"""Colours run from 0 (orange) over SHADES (grey) to 2 × SHADES (blue)."""
JUST_LARGER = "⁺"
"""Marks a greedy value that would otherwise read the same as a smaller one of its state."""
GLOWS = 6
"""How many strengths of a trace a picture tells apart."""
MARK_ROLES = [(f"glow-{mark // 2}",) * (mark > 1) + ("planned",) * (mark % 2) for mark in range(2 * GLOWS + 2)]
"""The outlines of each value of `Paint.marks`."""
_SAMPLED = 2000
_FENCE = 3
"""How many interquartile ranges beyond the quartiles the colours reach."""


class PaintedEntry(NamedTuple):
    """One entry of the Q table, as a picture shows it."""

    pair: int
    text: str
    shade: int
    greedy: bool
    tried: bool
    outlines: tuple[str, ...]
    """Any of "read", "updated", "selected", "planned", and "glow-1" to "glow-6" for a trace."""


@dataclass(frozen=True, eq=False)
class Paint:
    """The contents of a picture, whatever its shape. All arrays have one element for each pair, except `differs`."""

    values: Floats
    greedy: Bools
    tried: Bools
    caption: str = "Q"
    has_numbers: bool = False
    digits: int = 5
    """How many digits the drawing has room for in a number, a minus sign included."""
    most_places: int = 2
    around_zero: bool = False
    """Whether the colours reach to zero even if all values lie on one side of it."""
    is_count: bool = False
    """Whether the values are counts, which are rounded to thousands and coloured by their logarithm."""
    is_state_value: bool = False
    """Whether the values are V(s), which all pairs of a state share."""
    pair_state: Ints | None = None
    """Each pair's state, if the values are those that the greedy policy chooses by."""
    ranks_actions: bool = True
    """Whether a larger value means a better action."""
    differs: Bools | None = None
    """The states where the greedy policy is not a best one."""
    exact: "Callable[[], Paint] | None" = None
    """Works out the exact counterpart of these values, for a picture that has room to show both."""
    here: int | None = None
    """The state that the agent is in."""
    update: Any = None
    """The `UPDATE` of the agent's latest step."""
    model_update: Any = None
    """An `UPDATE` made from a model, by planning or in a sweep. The picture follows and outlines it instead."""
    marks: NDArray[np.uint8] | None = None
    """Twice the strength of a pair's trace, from 0 to `GLOWS`, plus 1 if planning has just updated it."""
    mark_meanings: tuple[str, ...] = ()
    selected: int | None = None

    @property
    def outlined_update(self) -> Any:
        return self.update if self.model_update is None else self.model_update

    @cached_property
    def usual_range(self) -> tuple[float, float]:
        """The lowest and highest value, leaving out unknown ones and a few far ones, such as a cliff's."""
        values = self.values
        if not np.isfinite([low := float(values.min()), high := float(values.max())]).all():
            values = np.nan_to_num(values, posinf=0, neginf=0)
            low, high = float(values.min()), float(values.max())
        sample = np.sort(values[:: 1 + len(values) // _SAMPLED | 1])
        first, third = float(sample[len(sample) // 4]), float(sample[len(sample) * 3 // 4])
        # Where the middle half is all but equal, as before values have spread, the others are what there is to see.
        if third - first > min(0.01, 0.005 * (high - low)) and not self.is_count:
            low, high = max(low, first - _FENCE * (third - first)), min(high, third + _FENCE * (third - first))
        return low, high

    @cached_property
    def range(self) -> tuple[float, float]:
        """The values that the colours span. Orange is below zero and blue above it, and grey is closest to zero."""
        low, high = self.usual_range
        if self.is_count:
            return 0, high
        return (-max(-low, high), max(-low, high)) if self.around_zero or low < 0 < high else (low, high)

    @cached_property
    def write(self) -> Callable[[float], str]:
        """How each number of the picture is written."""
        if self.is_count:
            return brief_count
        return Notation.spanning(*self.usual_range, self.digits, self.most_places)

    @property
    def shows_path(self) -> bool:
        """Whether the picture has room for the greedy path, since it has no number for each action."""
        return self.is_state_value or not self.has_numbers

    @property
    def key(self) -> list[str]:
        """What the marks on the entries mean. It does not depend on the values, so that it keeps still during Play."""
        meanings = {
            "bold: greedy": not self.shows_path,
            f"{JUST_LARGER} just larger": self.pair_state is not None,
            "slanted: never tried": not self.shows_path and self.here is not None,
            "violet: the greedy path": self.shows_path,
            "filled corner: differs from the best policy": self.differs is not None,
        }
        return [meaning for meaning, applies in meanings.items() if applies]

    def shades(self, values: Floats) -> Ints:
        """Return each value's colour, as the number of a `--shade-…` in theme.css."""
        low, high = self.range
        if self.is_count:
            share = np.log1p(values) / (np.log1p(high) or 1)
        else:
            grey = min(max(0, low), high)
            share = (np.clip(values, low, high) - grey) / (max(high - grey, grey - low) or 1)
        share[np.isnan(share)] = 0
        return np.asarray(np.rint(SHADES + SHADES * share), np.int64)

    def entries(self, pairs: Iterable[int]) -> list[PaintedEntry]:
        """Return the entries of `pairs`. Ask only for those on screen, so that a large task stays quick."""
        shown = np.fromiter(pairs, np.int64)
        values, is_greedy, outlines = self.values[shown], self.greedy[shown].tolist(), self.outlines
        texts = list(map(self.write, values.tolist())) if self.has_numbers else [""] * len(shown)
        if self.pair_state is not None:
            places = list(zip(self.pair_state[shown].tolist(), texts, is_greedy, strict=True))
            beaten = {(state, text) for state, text, greedy in places if not greedy}
            texts = [text + JUST_LARGER * (greedy and (state, text) in beaten) for state, text, greedy in places]
        if self.marks is not None:
            marks = zip(shown.tolist(), self.marks[shown].tolist(), strict=True)
            outlines = outlines | {pair: outlines.get(pair, ()) + MARK_ROLES[mark] for pair, mark in marks if mark}
        return [
            PaintedEntry(pair, text, shade, greedy, tried, outlines.get(pair, ()))
            for pair, text, shade, greedy, tried in zip(
                shown.tolist(), texts, self.shades(values).tolist(), is_greedy, self.tried[shown].tolist(), strict=True
            )
        ]

    @cached_property
    def outlines(self) -> dict[int, tuple[str, ...]]:
        roles = {"selected": self.selected}
        if (update := self.outlined_update) is not None:
            roles |= {"read": int(update["next_pair"]), "updated": int(update["pair"])}
        return {
            pair: tuple(role for role in roles if roles[role] == pair)
            for pair in roles.values()
            if pair is not None and pair >= 0
        }

    def marks_among(self, first: int, end: int) -> tuple[str, ...]:
        """Return the strongest marks of the pairs from `first` to before `end`, where one shape stands for them all."""
        return () if self.marks is None else MARK_ROLES[self.marks[first:end].max()]

    def differs_in(self, state: int) -> bool:
        return self.differs is not None and bool(self.differs[state])


def policy_paint(policy: Bools, caption: str = "Policy") -> Paint:
    """Return the paint for a policy alone, with no learner behind it."""
    return Paint(np.zeros(len(policy)), policy, np.ones(len(policy), dtype=bool), caption)
