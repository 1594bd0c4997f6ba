"""How an answer is kept right: it is worked out in floats and, if rounding could change it, again in decimals.

The same code runs on both. An array typed `Floats` holds `Decimal` objects during the later attempts.
"""

import decimal
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.exact.solver.budget import Unsolvable, WorkLimit, spend
from rlengine.exact.solver.mdp import Mdp

T = TypeVar("T")
Loop = TypeVar("Loop", bound=Callable[..., Any])

FLOAT_SECONDS, DECIMAL_SECONDS, OPTIONAL_DECIMAL_SECONDS = 60.0, 60.0, 1.0
"""Limits on counted work: see `budget`."""
TIE_DIGITS = 8
"""Actions that seem to tie must do so to this many digits of a reward, since a loss may recur at every step."""
_SECONDS_PER_CALL = 2e-5
_SLOW_DECIMAL_ROWS, _MAX_DECIMAL_ROWS = 15_000, 250_000
_ATTEMPTS = ((50, 14), (200, 14), (1000, 14), (1000, 990), (5000, 4990))
"""The digits of the arithmetic, and the digits to which the table's own numbers are trusted.

The last attempts take the table's numbers as exact, which ends any false tie.
"""
ILL_CONDITIONED = "its answer hangs on probabilities too small, or numbers too far apart, to be settled at this size"
_TOO_SLOW = f"solving it would take more than about {FLOAT_SECONDS:g} seconds"


class PrecisionLoss(Exception):
    """Rounding may have changed the answer, so the work must be repeated with more digits."""


class NoConvergence(Exception):
    """The Krylov solver does not converge on this chain, so the work must be repeated by elimination alone."""


@dataclass
class Arithmetic:
    """The kind of number that one attempt computes with, its cost and its error bounds."""

    seconds_per_operation: float = 1.5e-9
    operations: int = 0
    """How many the attempt has done so far."""
    policy: Bools | None = None
    """Where policy iteration last ended. The next attempt can start there, since decimals are slow."""
    may_use_krylov: bool = True
    prefers_elimination: bool = False
    """Whether a chain of several classes is eliminated unless that is very dear."""
    may_refine: bool = True
    is_float: bool = True
    rounding: float = 1e-14
    """A safe bound on the rounding error of a sum, relative to the sum of its terms' magnitudes."""
    input_rounding: float = 1e-14
    """The same bound for the table's own numbers, which were rounded before any solving."""
    min_probability: float = 1e-150
    """Smaller probabilities are raised to this one, so that no product of two underflows."""

    def loop(self, compiled_loop: Loop, operations: int) -> Loop:
        """The compiled loop for floats, or its Python original for decimals, to be run for so many operations."""
        self.spend(operations)
        return compiled_loop if self.is_float else cast(Loop, cast(Any, compiled_loop).py_func)

    def convert(self, floats: Floats) -> Floats:
        return floats if self.is_float else _decimals(floats)

    def spend(self, operations: int) -> None:
        self.operations += int(operations)
        spend(_SECONDS_PER_CALL + int(operations) * self.seconds_per_operation, not self.is_float)


def should_avoid_decimals(mdp: Mdp, arithmetic: Arithmetic) -> bool:
    """Whether floats are in use on a table so large that they get further tries. Decimals are surer, but slow."""
    return arithmetic.is_float and len(mdp.outcomes.target) >= _SLOW_DECIMAL_ROWS


def optional_work() -> WorkLimit:
    """Within this block, the solver raises `Unsolvable` once it has done a second's work in decimals, in all.

    Use it for a figure that accompanies a main answer, which should not have to wait for it.
    """
    return WorkLimit(OPTIONAL_DECIMAL_SECONDS, ILL_CONDITIONED, only_decimals=True)


def with_enough_precision(mdp: Mdp, work: Callable[[Mdp, Arithmetic], T]) -> T:
    """Call `work` with floats, and again with more digits for as long as it raises `PrecisionLoss`."""
    arithmetic = Arithmetic()
    try:
        with WorkLimit(FLOAT_SECONDS, _TOO_SLOW), np.errstate(all="ignore"):
            try:
                return work(mdp, arithmetic)
            except NoConvergence:
                arithmetic.may_use_krylov = False
                return work(mdp, arithmetic)
    except PrecisionLoss:
        if len(mdp.outcomes.target) > _MAX_DECIMAL_ROWS:
            too_large = "its rewards are so large that sums of them overflow; use smaller ones"
            raise Unsolvable(too_large if mdp.abs_reward.max() > 1e150 else ILL_CONDITIONED) from None
    with WorkLimit(DECIMAL_SECONDS, ILL_CONDITIONED):
        return _in_decimals(mdp, work, arithmetic)


def _in_decimals(mdp: Mdp, work: Callable[[Mdp, Arithmetic], T], arithmetic: Arithmetic) -> T:
    for digits, trusted_digits in _ATTEMPTS:
        with decimal.localcontext(prec=digits, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX):
            arithmetic = Arithmetic(
                seconds_per_operation=6e-7 + 2e-12 * digits**2,
                policy=arithmetic.policy,
                may_use_krylov=False,
                may_refine=False,
                is_float=False,
                rounding=cast(float, decimal.Decimal(10) ** (3 - digits)),
                input_rounding=cast(float, decimal.Decimal(10) ** -trusted_digits),
                min_probability=0,
            )
            try:
                arithmetic.spend(4 * len(mdp.outcomes.target))
                return work(_decimal_mdp(mdp), arithmetic)
            except PrecisionLoss:
                continue
    raise Unsolvable(ILL_CONDITIONED)


def as_floats(values: Floats, name: str) -> Floats:
    """Turn a result into floats, and refuse it if it does not fit. `name` says in the refusal what it is."""
    floats = values.astype(np.float64, copy=False)
    if not np.isfinite(floats).all():
        raise Unsolvable(f"its {name} would overflow: the rewards are too large, or some states are left too rarely")
    return floats + 0.0


def require_finite(values: Floats) -> Floats:
    """Ask for decimals if floats overflowed on the way, since the answer itself may still fit."""
    if values.dtype != object and not np.isfinite(values).all():
        raise PrecisionLoss
    return values


def _decimals(floats: Floats) -> Floats:
    return cast(Floats, np.frompyfunc(decimal.Decimal, 1, 1)(floats))


def _decimal_mdp(mdp: Mdp) -> Mdp:
    as_floats(mdp.abs_reward, "mean reward")
    start, probability = mdp.outcomes.start, _decimals(mdp.outcomes.probability)
    reward, duration = _decimals(mdp.reward), _decimals(mdp.duration)
    if mdp.per_outcome:
        # A long stay multiplies the rounding of a mean, and that of probabilities which do not quite sum to 1.
        probability /= np.add.reduceat(probability, start[:-1])[mdp.outcomes.source]
        for means, per_row in zip((reward, duration), mdp.per_outcome, strict=True):
            means[:-1] = np.add.reduceat(probability[: start[-2]] * _decimals(per_row), start[:-2])
    outcomes = mdp.outcomes._replace(probability=probability)
    return replace(mdp, outcomes=outcomes, reward=reward, abs_reward=_decimals(mdp.abs_reward), duration=duration)
