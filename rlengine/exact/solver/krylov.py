"""Solve a Markov chain by a Krylov method: BiCGSTAB, preconditioned by an incomplete elimination.

This is for chains whose whole elimination would fill in, such as random ones and lattices of three dimensions.
"""

import numpy as np

from rlengine.arrays import Floats
from rlengine.exact.solver.components import recurrent_classes
from rlengine.exact.solver.iterative_loops import factor_incompletely, multiply, solve_roughly
from rlengine.exact.solver.mdp import SparseRows
from rlengine.exact.solver.precision import Arithmetic, NoConvergence

MAX_ITERATIONS = 1000
_ROUGH = 1e-3
_TOLERANCES = (1e-8, 1e-8, *[1e-6] * 6)
"""How much of the residual each successive correction may leave."""
_ROUNDING = 2e-15
_MAX_HITTING_TIME = 1e9
_MIN_SHARE = 0.04


class KrylovSolver:
    """Answers the same questions as `GthSolver`.

    A small residual means a small error only if every state soon reaches a reference state. So the constructor works
    out those hitting times. It raises `NoConvergence` if they are long, or if it needs more than so many `iterations`.
    """

    def __init__(self, chain: SparseRows, arithmetic: Arithmetic, iterations: int) -> None:
        count, self.stay, self._arithmetic = len(chain.start) - 1, chain.mean_stay(), arithmetic
        # The solver counts jumps rather than steps, so that the equations of all states weigh the same.
        self._chain = chain = chain._replace(probability=chain.probability * self.stay[chain.source])
        self._factors = factor_incompletely(chain, _MIN_SHARE, len(chain.target) + int(count / _MIN_SHARE))
        self._entries = len(chain.target) + self._factors.lower.start[-1] + self._factors.upper.start[-1]
        arithmetic.spend(10 * self._entries)
        # The usual shadow, the first residual, makes the method break down where that is sparse.
        self._shadow, self._iterations = np.random.default_rng(0).random(count), iterations
        classes = recurrent_classes(chain)
        self._recurrent, self._sizes = np.concatenate(classes), np.array([len(states) for states in classes])
        self._class_start = np.cumsum(self._sizes) - self._sizes

        # The stationary distribution. The state that a class visits most often becomes its reference state.
        visits = np.zeros(count)
        visits[self._recurrent] = 1
        self._references, self._visits = np.array([states[0] for states in classes]), visits.copy()
        visits = self._refine(np.zeros(count), visits, transposed=True)
        self._references = np.array([states[abs(visits[states]).argmax()] for states in classes])
        visits[self._recurrent] /= visits[self._references].repeat(self._sizes)
        self._visits = visits.clip(0)

        jumps = self.magnitude_until_reference(1 / self.stay)
        error = abs(multiply(chain, jumps, False) - 1)
        error[self._references] = 0
        if not (error.max() < 0.5 and jumps.max() < _MAX_HITTING_TIME):
            raise NoConvergence
        self._iterations = MAX_ITERATIONS

    def cycle_totals(self, per_step: Floats) -> Floats:
        totals = np.zeros(len(per_step))
        totals[self._references] = self._class_sums(self._visits * self.stay * per_step)
        return totals

    def mean_over_classes(self, at_references: Floats) -> Floats:
        values = np.full(len(at_references), at_references[self._references[0]])
        if len(self._references) == 1:
            return values
        values[self._recurrent] = at_references[self._references].repeat(self._sizes)
        return self._refine(np.zeros(len(values)), values)

    def total_until_reference(self, per_step: Floats) -> Floats:
        values = self._refine(self.stay * per_step, np.zeros(len(per_step)))
        return values - self.mean_over_classes(values)

    def magnitude_until_reference(self, per_step: Floats) -> Floats:
        values = self._bicgstab(self.stay * per_step, False, _ROUGH)
        return abs(values - self.mean_over_classes(values))

    def total_above_noise(self, per_step: Floats, error: Floats) -> Floats:
        """No stay is long here, so only a total that is all noise needs to be left out."""
        return self.total_until_reference(per_step) * (abs(per_step) > error).any()

    def _class_sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values[self._recurrent], self._class_start)

    def _balance(self, residual: Floats, transposed: bool) -> Floats:
        """A reference state's equation follows from the others of its class. Make it agree with them, in place."""
        residual[self._references] = 0
        residual[self._references] = -self._class_sums(residual if transposed else self._visits * residual)
        return residual

    def _refine(self, right_side: Floats, values: Floats, *, transposed: bool = False) -> Floats:
        """Correct `values` until a correction is so small that its own error is lost in the rounding."""
        for tolerance in _TOLERANCES:
            correction = self._bicgstab(right_side - multiply(self._chain, values, transposed), transposed, tolerance)
            values += correction
            if abs(correction).max() * tolerance <= abs(values).max() * _ROUNDING:
                return values
        raise NoConvergence

    def _bicgstab(self, right_side: Floats, transposed: bool, tolerance: float) -> Floats:
        """Solve A x = `right_side` by van der Vorst's method, until the residual is `tolerance` of what it was.

        scipy's takes its dot products from BLAS, whose threads spin for minutes on a busy machine.
        """

        def step_for(residual: Floats) -> tuple[Floats, Floats]:
            self._arithmetic.spend(self._entries + 10 * len(residual))
            step = solve_roughly(self._factors, residual, transposed)
            return step, self._balance(multiply(self._chain, step, transposed), transposed)

        scale = float(abs(right_side).max())
        if not scale > 0:
            return right_side
        residual, solved = self._balance(right_side / scale, transposed), np.zeros(len(right_side))
        direction, rho = residual.copy(), _dot(self._shadow, residual)
        for _ in range(self._iterations):
            if (largest := abs(residual).max()) < tolerance:
                return solved * scale
            if not largest < np.inf:
                break
            step, along = step_for(direction)
            alpha = rho / _dot(self._shadow, along)
            solved += alpha * step
            residual -= alpha * along
            if abs(residual).max() < tolerance:
                return solved * scale
            step, across = step_for(residual)
            omega = _dot(across, residual) / _dot(across, across)
            solved += omega * step
            residual -= omega * across
            previous, rho = rho, _dot(self._shadow, residual)
            direction = residual + rho / previous * alpha / omega * (direction - omega * along)
        raise NoConvergence


def _dot(one: Floats, other: Floats) -> np.float64:
    return np.float64(np.einsum("i,i", one, other))
