"""Q and ρ both move by a step size times an error. Which step sizes account for how far they moved?"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.learning.schedules import Changing, Decay, Exponential, Linear
from rlengine.traces.diagnosis.readings import Counts, Readings

Counter: TypeAlias = Literal["step", "pair_visits", "state_visits"]
COUNTERS: tuple[Counter, ...] = ("pair_visits", "step", "state_visits")
TOLERANCES = (0.2, 0.05, 0.01, 2e-3, 3e-4, 3e-5, 1e-6, 1e-10)
"""How far `shortest_near` is let move an estimate, the loosest first."""


class Falling(NamedTuple):
    """A step size that never grows as its counter does, by whatever formula. It begins at `start`."""

    counter: Counter
    start: float


StepSize: TypeAlias = float | Changing | Falling


class Moves(NamedTuple):
    """For each step, how far a number moved and the error that should have moved it, each with its slack."""

    moved: Floats
    moved_slack: Floats
    error: Floats
    error_slack: Floats

    @property
    def sizes(self) -> Floats:
        """The step size that each move implies."""
        return self.moved / self.error

    @property
    def tells_size(self) -> Bools:
        """Where that step size is known to a few percent."""
        return np.logical_and(np.abs(self.moved) > 30 * self.moved_slack, np.abs(self.error) > 30 * self.error_slack)

    def made_by(self, size: StepSize, readings: Readings, decays_by: Counter) -> Bools:
        """The steps that this step size accounts for."""
        if isinstance(size, Falling):
            return self._made_by_falling(getattr(readings, size.counter))
        sizes = sizes_of(size, readings.counts, decays_by)
        return np.less_equal(
            np.abs(self.moved - sizes * self.error), self.moved_slack + np.abs(sizes) * self.error_slack
        )

    def _made_by_falling(self, counter: Floats) -> Bools:
        margin = np.abs(self.error) - self.error_slack
        sizes, is_telling = self.sizes, margin > self.error_slack
        leeway = (self.moved_slack + np.abs(sizes) * self.error_slack) / margin
        is_possible = is_telling & (sizes + leeway >= 0) & (sizes - leeway <= 1)
        counts = counter.astype(np.int64)
        most = np.ones(counts.max(initial=0) + 1)
        np.minimum.at(most, counts[is_possible], (sizes + leeway)[is_possible])
        falls = is_possible & (sizes - leeway <= np.minimum.accumulate(most)[counts])
        return np.where(is_telling, falls, np.abs(self.moved) <= self.moved_slack + 3 * self.error_slack)

    def as_decay(self, size: Falling, readings: Readings) -> Decay | None:
        """The same step size as one of rholab's own decays, if there is one that accounts for the moves."""
        counts, telling = getattr(readings, size.counter), self.tells_size
        if len(np.unique(counts[telling])) < 3:
            return None
        # For start × half_at / (half_at + n), the inverse is a straight line in n.
        sizes, sureness = self.sizes[telling], np.abs(self.moved / self.moved_slack)[telling]
        slope, inverse = np.polyfit(counts[telling], 1 / sizes, 1, w=np.minimum(sureness, 1e6) * sizes)
        for tolerance in TOLERANCES if slope > 0 and inverse > 0 else ():
            start, half_at = (shortest_near(each, tolerance * each) for each in (1 / inverse, inverse / slope))
            if start <= 1:
                decay = Decay(start=start, half_at=half_at)
                if self.made_by(decay, readings, size.counter)[telling].all():
                    return decay
        return None


def sizes_of(size: StepSize, counts: Counts, decays_by: Counter = "pair_visits") -> float | Floats:
    """The step size on each step. Of one that falls by no known formula, it is the first.

    `decays_by` is what a schedule counts if it does not say.
    """
    if not isinstance(size, Changing):
        return first_of(size)
    earlier: Floats = getattr(counts, size.per or ("step" if decays_by == "step" else "visit"))
    if isinstance(size, Linear):
        return np.asarray(np.interp(earlier, (0, size.over), (size.start, size.end)))
    if isinstance(size, Exponential):
        return np.asarray(np.maximum(size.start * float(size.factor) ** earlier, size.end))
    assert isinstance(size, Decay)
    return size.start * size.half_at / (size.half_at + earlier)


def first_of(size: StepSize) -> float:
    return size.start if isinstance(size, Changing | Falling) else size


def shortest_near(estimate: float, within: float) -> float:
    """The number with the fewest digits that is this near, since those are the numbers that people type."""
    estimate = float(estimate)
    for decimals in range(-6, 16):
        if abs((short := round(estimate, decimals)) - estimate) <= within:
            return short + 0.0
    return estimate
