"""Q and ρ both move by a step size times an error. Which step sizes account for how far they moved?"""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.learning.schedules import Changing, Decay, Exponential, Linear
from rlengine.traces.diagnosis.readings import Counts, Readings

Counter: TypeAlias = Literal["step", "pair_visits", "state_visits"]
COUNTERS: tuple[Counter, ...] = ("pair_visits", "step", "state_visits")
TOLERANCES = (0.2, 0.05, 0.01, 2e-3, 3e-4, 3e-5, 1e-6, 1e-10)
"""How far an estimate may be rounded, as a share of it. The loosest, which gives the fewest digits, is tried first."""


class UnknownDecay(NamedTuple):
    """A step size that never grows as its counter does, by whatever formula. It begins at `start`."""

    counter: Counter
    start: float


StepSize: TypeAlias = float | Changing | UnknownDecay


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
    def shows_step_size(self) -> Bools:
        """The steps on which the implied step size is known to a few percent."""
        return np.logical_and(np.abs(self.moved) > 30 * self.moved_slack, np.abs(self.error) > 30 * self.error_slack)

    def made_by(self, size: StepSize, readings: Readings, decays_by: Counter) -> Bools:
        """The steps that this step size accounts for."""
        if isinstance(size, UnknownDecay):
            return self._made_by_unknown_decay(getattr(readings, size.counter))
        sizes = step_sizes(size, readings.counts, decays_by)
        return np.less_equal(
            np.abs(self.moved - sizes * self.error), self.moved_slack + np.abs(sizes) * self.error_slack
        )

    def _made_by_unknown_decay(self, counter: Floats) -> Bools:
        """The steps whose implied size is from 0 to 1, and no larger than any at the same or a lower count."""
        margin = np.abs(self.error) - self.error_slack
        sizes, is_informative = self.sizes, margin > self.error_slack
        leeway = (self.moved_slack + np.abs(sizes) * self.error_slack) / margin
        is_possible = is_informative & (sizes + leeway >= 0) & (sizes - leeway <= 1)
        counts = counter.astype(np.int64)
        most = np.ones(counts.max(initial=0) + 1)
        np.minimum.at(most, counts[is_possible], (sizes + leeway)[is_possible])
        falls = is_possible & (sizes - leeway <= np.minimum.accumulate(most)[counts])
        return np.where(is_informative, falls, np.abs(self.moved) <= self.moved_slack + 3 * self.error_slack)

    def as_decay(self, size: UnknownDecay, readings: Readings) -> Decay | None:
        """The same step size as one of rholab's own decays, if there is one that accounts for the moves."""
        counts, informative = getattr(readings, size.counter), self.shows_step_size
        if len(np.unique(counts[informative])) < 3:
            return None
        # For start × half_at / (half_at + n), the inverse is a straight line in n.
        sizes, sureness = self.sizes[informative], np.abs(self.moved / self.moved_slack)[informative]
        slope, inverse = np.polyfit(counts[informative], 1 / sizes, 1, w=np.minimum(sureness, 1e6) * sizes)
        for tolerance in TOLERANCES if slope > 0 and inverse > 0 else ():
            start, half_at = (shortest_decimal(each, tolerance * each) for each in (1 / inverse, inverse / slope))
            if start <= 1:
                decay = Decay(start=start, half_at=half_at)
                if self.made_by(decay, readings, size.counter)[informative].all():
                    return decay
        return None


def step_sizes(size: StepSize, counts: Counts, decays_by: Counter = "pair_visits") -> float | Floats:
    """Return the step size on each step. For an `UnknownDecay`, return its first value.

    `decays_by` is what a schedule counts if it does not say.
    """
    if not isinstance(size, Changing):
        return initial_size(size)
    earlier: Floats = getattr(counts, size.per or ("step" if decays_by == "step" else "visit"))
    if isinstance(size, Linear):
        return np.asarray(np.interp(earlier, (0, size.over), (size.start, size.end)))
    if isinstance(size, Exponential):
        return np.asarray(np.maximum(size.start * float(size.factor) ** earlier, size.end))
    assert isinstance(size, Decay)
    return size.start * size.half_at / (size.half_at + earlier)


def initial_size(size: StepSize) -> float:
    return size.start if isinstance(size, Changing | UnknownDecay) else size


def shortest_decimal(estimate: float, within: float) -> float:
    """The number with the fewest digits that is this near, since those are the numbers that people type."""
    estimate = float(estimate)
    for decimals in range(-6, 16):
        if abs((short := round(estimate, decimals)) - estimate) <= within:
            return short + 0.0
    return estimate
