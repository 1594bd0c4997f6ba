"""Solve a Markov chain by state elimination, after Grassmann, Taksar and Heyman (GTH).

One state of each recurrent class, its *reference state*, is never eliminated.
"""

import math

import numpy as np

from rlengine.arrays import Floats, Ints
from rlengine.exact.solver import gth_loops as loops
from rlengine.exact.solver.budget import Unsolvable
from rlengine.exact.solver.mdp import SparseRows
from rlengine.exact.solver.precision import ILL_CONDITIONED, Arithmetic

SMALL_CHAIN = 128
"""A chain of at most this many states is eliminated in its own order, and is quick to solve even in decimals."""
_MAX_ENTRIES, _MAX_DECIMAL_ENTRIES = 25_000_000, 1_000_000
_SECONDS_PER_PAUSE = 0.02
_TOO_MUCH_FILL_IN = "its states are linked too widely to be eliminated, and mix too slowly for iteration; use fewer"


class GthSolver:
    """Factors a chain in `eliminate`, and then answers questions about any amount that its states collect at each step.

    No probability is let fall below `min_probability`.
    """

    def __init__(self, chain: SparseRows, order: Ints, arithmetic: Arithmetic, min_probability: float) -> None:
        self._chain, self._order, self._arithmetic, self._min_probability = chain, order, arithmetic, min_probability
        count, max_stay = len(order), loops.LONG_STAY if arithmetic.is_float else int(loops.LONG_STAY)
        if count > SMALL_CHAIN and len(chain.target):  # What counts as long depends on how long states usually last.
            leaving = np.sort(np.add.reduceat(chain.probability, chain.start[:-1][np.diff(chain.start) > 0]))
            max_stay /= max(leaving[len(leaving) // 2], min_probability)
        self._progress = (0, 0, max_stay)
        # The system lends memory only as it is written to, so spare room costs nothing.
        capacity = min(count**2, _MAX_ENTRIES if arithmetic.is_float else _MAX_DECIMAL_ENTRIES)
        self._factors = arithmetic.loop(loops.empty_factors, count)(count, capacity, chain.probability)

    def eliminate(self, max_operations: float = math.inf) -> bool:
        """Go on for at most so many operations, and say whether the chain is factored."""
        arithmetic, count = self._arithmetic, len(self._order)
        while max_operations > 0:
            allowed = min(max_operations, _SECONDS_PER_PAUSE / arithmetic.seconds_per_operation)
            self._progress, operations = arithmetic.loop(loops.eliminate, 0)(
                self._chain, self._order, self._factors, self._min_probability, self._progress, float(allowed)
            )
            arithmetic.spend(operations)
            if self._progress[0] == count:
                self._references = (self._factors.turn == count).nonzero()[0]
                return True
            if not operations:
                raise Unsolvable(_TOO_MUCH_FILL_IN if arithmetic.is_float else ILL_CONDITIONED)
            max_operations -= operations
        return False

    @property
    def stay(self) -> Floats:
        """For each state, the mean number of steps until the chain leaves it and the states eliminated before it."""
        return self._factors.stay

    def cycle_totals(self, per_step: Floats) -> Floats:
        """At each reference state, the expected amount that is collected until the chain returns to it."""
        return self._arithmetic.loop(loops.forward_substitute, self._factors.start[-1])(self._factors, per_step)

    def mean_over_classes(self, at_references: Floats) -> Floats:
        """From each state, the expected value of `at_references` at the reference state that the chain reaches."""
        if len(self._references) == 1:
            return np.full(len(at_references), at_references[self._references[0]], at_references.dtype)
        return self._back_substitute(np.zeros(len(at_references), at_references.dtype), at_references)

    def total_until_reference(self, per_step: Floats) -> Floats:
        """From each state, the expected amount that is collected before a reference state is reached."""
        return self._back_substitute(self.cycle_totals(per_step), np.zeros(len(per_step), per_step.dtype))

    magnitude_until_reference = total_until_reference
    """The same for amounts that are never negative, where a few digits are enough."""

    def total_above_noise(self, per_step: Floats, error: Floats) -> Floats:
        """The same for amounts that may be off by `error`. A stay whose total could be error alone counts as 0.

        Otherwise the errors of a very long stay would add up to a total that swamps all others.
        """
        collected = self.cycle_totals(per_step)
        collected[abs(collected) <= self.cycle_totals(error)] = 0
        return self._back_substitute(collected, np.zeros(len(per_step)))

    def _back_substitute(self, collected: Floats, at_references: Floats) -> Floats:
        substitute = self._arithmetic.loop(loops.back_substitute, self._factors.start[-1])
        return substitute(self._factors, collected, at_references)
