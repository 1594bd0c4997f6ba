"""The rules for ρ that code may follow, and fitting the one that a recording obeys."""

import itertools
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.learning.learner import Learner
from rlengine.learning.schedules import Changing
from rlengine.pauses import pause
from rlengine.traces.diagnosis.moves import TOLERANCES, Moves, StepSize, UnknownDecay, shortest_decimal, step_sizes
from rlengine.traces.diagnosis.q_rule import LARGEST, RuleForQ
from rlengine.traces.diagnosis.readings import Readings

GateName: TypeAlias = Literal["after", "before", "none", "argmax", "not-exploring", "one-entry", "largest"]
ErrorName: TypeAlias = Literal["reused", "recomputed", "recomputed-own", "reward"]
_STEPS_FITTED, _LEAST_MOVES, _LEAST_CLEAR_MOVES = 3000, 4, 12


class RuleForRho(NamedTuple):
    """ρ ← ρ + β·error, on the steps that the gate lets through."""

    beta: StepSize
    follows_alpha: bool
    """If true, `beta` holds η, and the step size is ηα."""
    error: ErrorName
    gate: GateName
    made_with: RuleForQ
    """The rule whose δ, V and γ the error is made of."""

    @staticmethod
    def of(learner: Learner, q_rule: RuleForQ) -> "RuleForRho":
        """Return the learner's rule. RVI Q's ρ counts as moving by a share of each change to Q, to be fitted."""
        traits, scale = learner.traits, learner.fixed_time_scale
        if not traits.learns_rho and learner.reference == "max":
            return RuleForRho(1.0, False, "reused", "largest", q_rule)
        if not traits.learns_rho:
            return RuleForRho(1.0, True, "reused", "none" if learner.reference == "mean" else "one-entry", q_rule)
        size: float | Changing = learner.beta if learner.eta is None else learner.eta
        if isinstance(size, Changing):
            size = size.model_copy(update={name: value / scale for name, value in size if name in ("start", "end")})
        else:
            size /= scale
        gate = learner.gate if traits.gated else "none"
        return RuleForRho(size, learner.eta is not None, learner.rho_error, gate, q_rule)

    def moves(self, readings: Readings) -> Moves:
        """Return how far ρ moved on each step, beside this rule's error."""
        rule, of_q = self.made_with, self.made_with.moves(readings)
        error = of_q.error if self.error == "reused" else rule.surplus(readings)
        slack = of_q.error_slack + readings.after_slack + readings.rounding * np.abs(readings.q_after)
        if self.error.startswith("recomputed"):
            value, own_value = rule.value(readings), np.maximum(readings.q_after, readings.best_other)
            if self.error == "recomputed" and rule.target != "next_taken":
                reads_restart = readings.restarts_here & (rule.after_end == "restart-state")
                is_own = np.where(rule.ends(readings), reads_restart, readings.stays) | (rule.target == "own_value")
                value = np.where(is_own, own_value, value)
            error = error + rule.discount(readings) * value - own_value
        if self.gate == "largest":
            error = _largest_after(readings) - readings.rho
        elif self.follows_alpha and self.error == "reused":
            error, slack = np.where(np.isnan(error), np.nan, of_q.moved), of_q.moved_slack + slack
        elif self.follows_alpha:
            error = error * step_sizes(rule.alpha, readings.counts)
        moved_slack = 2 * readings.rho_slack + readings.rounding * np.abs(readings.rho) + 1e-37
        return Moves(readings.rho_after - readings.rho, moved_slack, error, slack)

    def judge(self, readings: Readings) -> tuple[Bools, Bools]:
        """The steps that can be judged by this rule, and those of them on which ρ differs from it."""
        moves = self.moves(readings)
        pause()
        is_judged = readings.is_shown & np.isfinite(moves.error + readings.rho) & ~np.isnan(readings.rho_after)
        is_finite = np.isfinite(moves.moved + moves.error_slack)
        is_judged &= is_finite | (np.abs(readings.rho) + np.abs(readings.q_after) < LARGEST)
        is_unchanged = np.abs(moves.moved) <= moves.moved_slack
        is_moved_by_beta = self._is_moved_by_beta(moves, readings, is_judged & ~is_unchanged)
        may_open, may_shut = self._gate(readings, is_judged & ~is_unchanged)
        return is_judged, is_judged & ~((may_open & is_moved_by_beta) | (may_shut & is_unchanged))

    def expected(self, readings: Readings) -> Floats:
        """Return what ρ would be after each step, by this rule."""
        moves = self.moves(readings)
        may_open, may_shut = self._gate(readings, readings.is_shown)
        moved = readings.rho + step_sizes(self.beta, readings.counts, "step") * moves.error
        return np.where(may_open & ~(may_shut & (moves.moved == 0)), moved, readings.rho)

    def _is_moved_by_beta(self, moves: Moves, readings: Readings, has_moved: Bools) -> Bools:
        if not isinstance(self.beta, UnknownDecay):
            return moves.made_by(self.beta, readings, "step")
        falls = moves._replace(error=np.where(has_moved, moves.error, np.nan)).made_by(self.beta, readings, "step")
        # Where ρ does not move, β is at least what it is on the next step that shows it.
        informative = np.flatnonzero(has_moved & moves.shows_step_size & falls)
        least = np.append(0.9 * moves.sizes[informative], 0.0)[informative.searchsorted(np.arange(len(falls)))]
        return np.where(has_moved, falls, least * (np.abs(moves.error) - moves.error_slack) <= 2 * moves.moved_slack)

    def _gate(self, readings: Readings, has_moved: Bools) -> tuple[Bools, Bools]:
        """The steps on which the gate may be open, and those on which it may be shut. Near a tie it may be either."""
        if self.gate in ("none", "one-entry", "largest"):
            is_open = (readings.pair == readings.pair[has_moved.argmax()]) | (self.gate != "one-entry")
            return is_open, ~is_open
        before, after = readings.q - readings.best_other, readings.q_after - readings.best_other
        printing = 2 * readings.table_slack * (readings.table_slack > 1e-30)
        near = printing + 1e-8 + 1e-5 * np.abs(readings.q_after)  # As `np.isclose` has it.
        if self.gate == "not-exploring":
            return ~(before < -near), np.ones(len(near), bool)
        if self.gate == "argmax":
            return ~(np.fmax(before, after) < -near), ~(np.fmin(before, after) > near)
        lead = after if self.gate == "after" else before
        return ~(lead < -near), ~(lead >= printing)


def _largest_after(readings: Readings) -> Floats:
    """The largest Q after each step, if ρ was the largest before it."""
    was_largest = readings.q >= readings.rho - readings.rho_slack - readings.table_slack
    # Where the largest entry falls, the next largest is not known, so ρ may be anything between.
    others = np.where(was_largest, np.minimum(readings.rho_after, readings.rho), readings.rho)
    return np.asarray(np.maximum(others, np.maximum(readings.q_after, readings.best_other)))


def fit_rho_rule(
    readings: Readings, meant: RuleForRho, q_rule: RuleForQ, unstated: Collection[str]
) -> RuleForRho | None:
    """The rule nearest to `meant` that accounts for ρ on every step, or None. `q_rule` is what Q really follows."""
    first = int(readings.has_moved.argmax())
    sample, attempts_left = readings.only(slice(first, first + _STEPS_FITTED)), 4
    for rule in _candidates(sample, meant, q_rule, unstated):
        pause()
        if rule.judge(sample)[1].any():
            continue
        # These two gates allow so much that coarse numbers fit them by chance.
        is_loose = rule.gate in ("argmax", "not-exploring")
        if is_loose and np.count_nonzero(rule.moves(sample).shows_step_size) < _LEAST_CLEAR_MOVES:
            continue
        if not rule.judge(readings)[1].any():
            return rule
        if not (attempts_left := attempts_left - 1):
            break
    return None


def _candidates(
    sample: Readings, meant: RuleForRho, q_rule: RuleForQ, unstated: Collection[str]
) -> Iterator[RuleForRho]:
    """Yield the rules to try, those with the fewest changes from `meant` first."""

    def changes(error: str, gate: str, fits_size: bool) -> float:
        is_changed = {"error": error != meant.error, "gate": gate != meant.gate, "beta": fits_size}
        total = sum(0.1 if name in unstated else 1 for name in is_changed if is_changed[name])
        return total + 0.01 * fits_size + 3 * (gate not in ("after", "before", "none", meant.gate))

    if meant.gate == "largest":
        yield meant._replace(made_with=q_rule)
        meant = meant._replace(gate="none")
    gates = [gate for gate in get_args(GateName) if gate != "largest"]
    sources = dict.fromkeys([q_rule, meant.made_with, q_rule._replace(gamma=meant.made_with.gamma, rho=1.0)])
    ways = itertools.product(get_args(ErrorName), gates, (True,) if "beta" in unstated else (False, True))
    sizes: dict[RuleForRho, list[RuleForRho]] = {}
    for (error, gate, fits_size), source in itertools.product(sorted(ways, key=lambda way: changes(*way)), sources):
        rule = meant._replace(error=error, made_with=source)
        if fits_size and rule not in sizes:
            sizes[rule] = list(_with_fitted_size(sample, rule))
        yield from (each._replace(gate=gate) for each in (sizes[rule] if fits_size else [rule]))


def _with_fitted_size(sample: Readings, rule: RuleForRho) -> Iterator[RuleForRho]:
    """The rule with each step size that accounts for all the steps on which ρ moved."""
    for follows_alpha in (rule.follows_alpha, not rule.follows_alpha):
        sized = rule._replace(follows_alpha=follows_alpha)
        moves = sized.moves(sample)
        has_moved = (np.abs(moves.moved) > moves.moved_slack) & np.isfinite(moves.error + moves.moved) & sample.is_shown
        if not (np.abs(moves.moved) > 0).any():
            yield sized._replace(beta=0.0)
            return
        if np.count_nonzero(has_moved) < _LEAST_MOVES:
            return
        moves = moves._replace(error=np.where(has_moved, moves.error, np.nan))
        sureness = np.abs(moves.moved / moves.moved_slack)[has_moved]
        estimate = float(np.quantile(moves.sizes[has_moved], 0.5, weights=sureness, method="inverted_cdf"))
        sizes: list[StepSize] = [shortest_decimal(estimate, each * abs(estimate)) for each in TOLERANCES]
        if np.count_nonzero(moves.shows_step_size) >= _LEAST_CLEAR_MOVES:
            start = float(moves.sizes[moves.shows_step_size].max())
            sizes.append(UnknownDecay("step", shortest_decimal(start, 1e-4 * abs(start))))
        for size in dict.fromkeys(sizes) if np.isfinite(estimate) else ():
            if moves.made_by(size, sample, "step")[has_moved].all():
                yield sized._replace(beta=size)
                break
