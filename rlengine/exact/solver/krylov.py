"""Solve a Markov chain by a Krylov method: BiCGSTAB, preconditioned by symmetric Gauss–Seidel sweeps.

This is for chains whose elimination would fill in, such as random ones. They mix quickly, so iteration suits them.
scipy is imported on first use, since that takes longer than most solutions.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from rlengine.arrays import Floats
from rlengine.exact.solver.components import recurrent_classes
from rlengine.exact.solver.mdp import SparseRows
from rlengine.exact.solver.policy_loops import expected_changes, sweep_both_ways
from rlengine.exact.solver.precision import Arithmetic, NoConvergence

MAX_ITERATIONS = 1000
_MAX_REFINEMENTS = 8
_TOLERANCE = 1e-8
_MAX_HITTING_TIME = 1e9


class KrylovSolver:
    """Answers the same questions as `GthSolver`.

    A small residual means a small error only if every state soon reaches a reference state. So the constructor works
    out those hitting times. It raises `NoConvergence` if they are long, or if it needs more than so many `iterations`.
    """

    def __init__(self, chain: SparseRows, arithmetic: Arithmetic, iterations: int) -> None:
        from scipy.sparse import csr_array

        count, self._chain, self._arithmetic, self._iterations = len(chain.start) - 1, chain, arithmetic, iterations
        matrix = csr_array((chain.probability, chain.target, chain.start), (count, count))
        leaving, columns = np.asarray(matrix.sum(axis=1), np.float64), matrix.tocsc()
        start, source = (np.asarray(numbers, np.int64) for numbers in (columns.indptr, columns.indices))
        backwards = SparseRows(start, source, np.asarray(columns.data, np.float64))
        classes = recurrent_classes(chain)
        self._recurrent, sizes = np.concatenate(classes), np.array([len(states) for states in classes])
        self._class_start = np.cumsum(sizes) - sizes

        def net_inflow(visits: Floats) -> Floats:
            return np.asarray(columns.T @ visits - leaving * visits)

        # A first estimate of the stationary distribution shows which state of each class is visited most often.
        visits, self._stay = np.zeros(count), np.zeros(count)
        visits[self._recurrent] = 1
        self._stay[self._recurrent] = np.where(leaving > 0, 1 / leaving, 0)[self._recurrent]
        visits += self._bicgstab(backwards, net_inflow(visits))
        self._references = np.array([states[visits[states].argmax()] for states in classes])
        self._stay[self._references] = 0
        visits[self._recurrent] /= visits[self._references].repeat(sizes)
        self._visits = self._refine(backwards, net_inflow, visits).clip(0)

        self._stay = 1 / leaving
        self._stay[self._references] = 0
        jumps = self._bicgstab(chain, leaving, 1e-4)
        if not (
            abs((leaving + expected_changes(chain, jumps)) * self._stay).max() < 0.01
            and jumps.max() < _MAX_HITTING_TIME
        ):
            raise NoConvergence
        self._iterations = MAX_ITERATIONS

    def longest_stay(self) -> float:
        return float(self._stay.max())

    def cycle_totals(self, per_step: Floats) -> Floats:
        totals = np.zeros(len(per_step))
        totals[self._references] = np.add.reduceat((self._visits * per_step)[self._recurrent], self._class_start)
        return totals

    def mean_over_classes(self, at_references: Floats) -> Floats:
        values = np.full(len(at_references), at_references[self._references[0]])
        if len(self._references) == 1:
            return values
        values[self._references] = at_references[self._references]
        return self._refine(self._chain, partial(expected_changes, self._chain), values)

    def total_until_reference(self, per_step: Floats) -> Floats:
        zeros = np.zeros(len(per_step))
        return self._refine(self._chain, lambda values: per_step + expected_changes(self._chain, values), zeros)

    def magnitude_until_reference(self, per_step: Floats) -> Floats:
        return abs(self._bicgstab(self._chain, per_step))

    def _refine(self, links: SparseRows, residual_of: Callable[[Floats], Floats], values: Floats) -> Floats:
        """Correct `values` until a correction is so small that its own error is lost in the rounding."""
        for _ in range(_MAX_REFINEMENTS):
            correction = self._bicgstab(links, residual_of(values))
            values += correction
            if not abs(correction).max() > 10 * _TOLERANCE * abs(values).max():
                return values
        raise NoConvergence

    def _bicgstab(self, links: SparseRows, right_side: Floats, tolerance: float = _TOLERANCE) -> Floats:
        """Solve x = stay × (right_side + links · x), by van der Vorst's method.

        scipy's takes its dot products from BLAS, whose threads spin for minutes on a busy machine.
        """
        zeros = np.zeros(len(right_side))

        def times_system(vector: Floats) -> Floats:
            self._arithmetic.spend(2 * len(links.target) + 10 * len(vector))
            return vector - sweep_both_ways(links, self._stay, zeros, vector)

        residual = sweep_both_ways(links, self._stay, right_side, zeros)
        if not 0 < (scale := abs(residual).max()) < np.inf:
            return residual
        residual /= scale
        # The usual choice, the first residual, makes the method break down where that is sparse.
        shadow = np.random.default_rng(0).random(len(residual))
        solved, direction, rho = zeros.copy(), residual.copy(), _dot(shadow, residual)
        for _ in range(self._iterations):
            along = times_system(direction)
            alpha = rho / _dot(shadow, along)
            residual -= alpha * along
            across = times_system(residual)
            omega = _dot(across, residual) / (_dot(across, across) or 1)
            solved += alpha * direction + omega * residual
            residual -= omega * across
            if (largest := abs(residual).max()) < tolerance:
                return solved * float(scale)
            if not np.isfinite(largest):
                break
            previous, rho = rho, _dot(shadow, residual)
            direction = residual + rho / previous * alpha / omega * (direction - omega * along)
        raise NoConvergence


def warm_up() -> None:
    """Compile the sweep, which no small task needs."""
    one = np.zeros(1)
    sweep_both_ways(SparseRows(np.zeros(2, np.int64), np.zeros(0, np.int64), np.zeros(0)), one, one, one)


def _dot(one: Floats, other: Floats) -> np.float64:
    return np.float64(np.einsum("i,i", one, other))
