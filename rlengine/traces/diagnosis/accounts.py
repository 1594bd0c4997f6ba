"""An account of a recording's updates: the rules that they obey, the learner that was meant, and where they differ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rlengine.arrays import Bools
from rlengine.learning.learner import RHO_STEP_SIZES, Learner, load_learner
from rlengine.learning.rule import Target
from rlengine.learning.schedules import Decay
from rlengine.traces.diagnosis.finding import Mismatch
from rlengine.traces.diagnosis.moves import Counter, Moves, StepSize, UnknownDecay, initial_size, step_sizes
from rlengine.traces.diagnosis.q_fitting import QFit, fit_q_rule
from rlengine.traces.diagnosis.q_rule import RuleForQ
from rlengine.traces.diagnosis.readings import Readings
from rlengine.traces.diagnosis.rho_rule import RuleForRho, fit_rho_rule
from rlengine.traces.stated import leaves_exploration_open

_LEAST_UPDATES = 5
_LEAST_SHARE = 0.97
"""A rule that accounts for fewer of the informative steps is not taken to be the code's."""


@dataclass(frozen=True, eq=False, repr=False)
class Account:
    """The rules that the code was meant to follow, beside those that it was found to follow."""

    readings: Readings
    learner: Learner
    """The stated learner with the rest of its settings fitted, or the one that was identified."""
    meant: QFit
    meant_for_rho: RuleForRho | None
    """That learner's rules. There is none for ρ if it has none, or if its step size is neither stated nor fitted."""
    fit: QFit | None
    fit_for_rho: RuleForRho | None
    """The rules that the code follows, if they were found."""

    @property
    def is_complete(self) -> bool:
        """Whether the rules that were found account for every step."""
        has_rho = self.learner.traits.has_rho
        return self.fit is not None and not self.fit.differs.any() and (self.fit_for_rho is not None or not has_rho)

    @property
    def has_enough_updates(self) -> bool:
        """Whether there are enough updates for a rule that fits them to be more than a coincidence."""
        return bool(np.count_nonzero(self.meant.is_informative) >= _LEAST_UPDATES)

    def on(self, readings: Readings) -> "Account":
        """Return the account of the same learner on other readings of the table."""
        if np.isnan(readings.rho_after).all():
            readings = readings._replace(rho=self.readings.rho, rho_after=self.readings.rho_after)
        return replace(self, readings=readings, meant=QFit.of(self.meant.rule, readings))

    @cached_property
    def differs(self) -> dict[str, Bools]:
        """For each of the code's results, the steps on which it is not what the learner makes of the code's table."""
        readings, none = self.readings, np.zeros_like(self.meant.differs)
        differs = {"delta": none, "q_after": self.meant.differs, "rho_after": none}
        if not np.isnan(readings.delta).all():
            moves = self.meant.rule.moves(readings)
            is_off = np.abs(readings.delta - moves.error) > moves.error_slack + readings.delta_slack
            differs["delta"] = self.meant.is_judged & is_off
        if self.meant_for_rho and self.meant_for_rho != self.fit_for_rho:
            differs["rho_after"] = self.meant_for_rho.judge(readings)[1]
        return differs

    @cached_property
    def wrong(self) -> Bools:
        """The steps on which any of the code's results differs."""
        return self.differs["delta"] | self.differs["q_after"] | self.differs["rho_after"]

    @property
    def first_mismatch(self) -> Mismatch | None:
        if not self.wrong.any():
            return None
        at = int(self.wrong.argmax())
        column: Any = next(name for name, differs in self.differs.items() if differs[at])
        step, rule = self.readings.only(slice(at, at + 1)), self.meant.rule
        expected = rule.moves(step).error
        if column == "q_after":
            expected = step.q + step_sizes(rule.alpha, step.counts) * expected
        elif column == "rho_after" and self.meant_for_rho:
            expected = self.meant_for_rho.expected(step)
        found = float(getattr(step, column)[0])
        return Mismatch(
            row=at + 1, column=column, expected=float(expected[0]), found=found if np.isfinite(found) else None
        )


def account_for(readings: Readings, stated: Learner | None, most_changes: int) -> Account | None:
    """Fit the rules for Q and ρ, and judge by the learner. None if what is not stated cannot be told from the steps."""
    rho_moves = bool((np.abs(readings.rho_after - readings.rho) > 0).any())
    supposed = stated or load_learner("r-learning" if rho_moves else "q-learning")
    unstated, q_rule = _unstated(stated), RuleForQ.of(supposed)
    found = fit_q_rule(readings, q_rule, unstated, most_changes)
    fit = found if found and (found.share >= _LEAST_SHARE or _only_ends_differ(found, readings)) else None
    if fit is None and {"alpha", "gamma"} & unstated:
        return None

    fit_for_rho, applied = None, fit.rule if fit else q_rule
    if supposed.traits.has_rho:
        made_with = q_rule._replace(**{name: getattr(applied, name) for name in unstated & {"alpha", "timed"}})
        likeliest = RuleForRho.of(supposed, made_with)
        if stated is None and (applied.gamma < 1 or applied.target == "next_taken"):
            likeliest = likeliest._replace(gate="none")  # No algorithm with such a target has a gate.
        fit_for_rho = fit_rho_rule(readings, likeliest, applied, unstated)
    algorithm = stated.algorithm if stated else _algorithm_of(applied, fit_for_rho, readings, rho_moves)
    if algorithm == "rvi-q" and fit_for_rho and not _is_read_off(fit_for_rho, readings):
        fit_for_rho = None
    learner = _completed(stated or load_learner(algorithm), unstated, fit, fit_for_rho, readings)

    rule = RuleForQ.of(learner)
    if "alpha" in unstated and isinstance(applied.alpha, UnknownDecay):
        rule = rule._replace(alpha=applied.alpha)
    if (rule.target, applied.target) == ("next_value", "next_tried"):
        rule = rule._replace(target="next_tried")
    meant = found if found and found.rule == rule else QFit.of(rule, readings)
    if not learner.traits.has_rho:
        return Account(readings, learner, meant, None, fit, None)
    meant_for_rho: RuleForRho | None = RuleForRho.of(learner, rule)
    if "beta" in unstated and meant_for_rho and not (fit_for_rho and fit_for_rho.beta == 0):
        gate = fit_for_rho.gate if fit_for_rho and algorithm == "rvi-q" else meant_for_rho.gate
        meant_for_rho = fit_for_rho and fit_for_rho._replace(error=meant_for_rho.error, gate=gate, made_with=rule)
    return Account(readings, learner, meant, meant_for_rho, fit, fit_for_rho)


def with_implied_rho(readings: Readings, learner: Learner) -> Readings:
    """For a ρ that was not recorded: the ρ that each update of Q implies, if that update follows the learner."""
    rule = RuleForQ.of(learner)._replace(rho=0.0)
    moves, alpha, tau = rule.moves(readings), step_sizes(rule.alpha, readings.counts), rule.tau(readings)
    rho = np.where(readings.is_shown, (moves.error - moves.moved / alpha) / tau, np.nan)
    slack = 2 * (moves.error_slack + moves.moved_slack / alpha) / tau
    return readings._replace(
        rho=rho, rho_after=np.append(rho[1:], np.nan), rho_slack=np.fmax(slack, np.roll(slack, -1))
    )


def _unstated(stated: Learner | None) -> set[str]:
    """The fields of the two rules that the user has left open."""
    if stated is None:
        return {"alpha", "gamma", "target", "epsilon", "timed", "beta", "error", "gate"}
    fields = {"alpha": "alpha", "gamma": "gamma", "clock": "timed", "rho_error": "error", "gate": "gate"}
    named = stated.named()
    unstated = {field for name, field in fields.items() if name in stated.traits.settings and name not in named}
    if leaves_exploration_open(stated):
        unstated.add("epsilon")
    return unstated if named.keys() & RHO_STEP_SIZES else unstated | {"beta"}


def _only_ends_differ(fit: QFit, readings: Readings) -> bool:
    """Whether the rule accounts for all but the ends of episodes, and those are not most of the evidence."""
    return not (fit.differs & ~readings.terminated).any() and (fit.share > 0.3 or not readings.has_moved.any())


def _algorithm_of(rule: RuleForQ, for_rho: RuleForRho | None, readings: Readings, rho_moves: bool) -> str:
    """The algorithm that is nearest to these rules."""
    on_policy = rule.target == "next_taken"
    only_tracks_reward = not rule.rho and rule.gamma < 1 and (for_rho is None or for_rho.gate == "none")
    if not rho_moves or only_tracks_reward:
        return "sarsa" if on_policy else "expected-sarsa" if rule.target == "next_expected" else "q-learning"
    if for_rho is None or for_rho.gate not in ("none", "one-entry") or for_rho.error != "reused":
        return "r-learning"
    if on_policy:
        return "differential-sarsa"
    if rule.gamma < 1:
        return "centered-q"
    # A mean over 10 entries moves as Differential Q's ρ does with η = 0.1, and then that is the simpler reading.
    is_short = float(f"{initial_size(for_rho.beta):.2g}") == initial_size(for_rho.beta) and for_rho.gate == "none"
    return "rvi-q" if _is_read_off(for_rho, readings) and not is_short else "differential-q"


def _is_read_off(for_rho: RuleForRho, readings: Readings) -> bool:
    """Whether ρ moves as one entry does, or as the mean of a table that holds all that were tried."""
    if for_rho.gate == "largest":
        return True
    share = initial_size(for_rho.beta) / (1 if for_rho.follows_alpha else initial_size(for_rho.made_with.alpha))
    if for_rho.error != "reused" or share <= 0 or abs(1 / share - round(1 / share)) > 0.01 / share:
        return False
    entries = round(1 / share)
    if for_rho.gate == "one-entry":
        return entries == 1
    return for_rho.gate == "none" and entries >= int(np.count_nonzero(np.bincount(readings.pair)))


def _completed(
    learner: Learner, unstated: set[str], fit: QFit | None, for_rho: RuleForRho | None, readings: Readings
) -> Learner:
    """The learner with the fitted value of each setting that was not stated, as far as that is a value it can have."""
    settings: dict[str, Any] = {}
    if fit and "alpha" in unstated:
        settings["alpha"] = _as_setting(fit.rule.alpha, fit.rule.moves, readings, "pair_visits")
    if fit and "gamma" in unstated:
        # A weight above 1 is that of a γ·V(s′) outside α's bracket.
        gamma = abs(fit.rule.gamma)
        settings["gamma"] = gamma if gamma <= 1 else min(round(gamma * abs(initial_size(fit.rule.alpha)), 3), 1.0)
    if fit and "epsilon" in unstated and fit.rule.epsilon and learner.traits.target == Target.EXPECTATION:
        settings["epsilon"] = min(fit.rule.epsilon, 1.0)
    if fit and "timed" in unstated and not fit.rule.timed:
        settings["clock"] = "decision"
    if for_rho and "beta" in unstated and for_rho.beta != 0:
        if for_rho.follows_alpha:
            settings["eta"] = min(abs(initial_size(for_rho.beta)), 1e6)
        else:
            settings["beta"] = _as_setting(for_rho.beta, for_rho.moves, readings, "step")
    if for_rho and "error" in unstated:
        settings["rho_error"] = for_rho.error
    # R-learning that moves ρ on every step is a known mistake, unless nothing says that R-learning was meant.
    accepted_gates = ("before", "none") if "target" in unstated else ("before",)
    if for_rho and "gate" in unstated and for_rho.gate in accepted_gates:
        settings["gate"] = for_rho.gate
    applies = {name: value for name, value in settings.items() if name in learner.traits.settings}
    return load_learner(learner.named() | applies)


def _as_setting(
    size: StepSize, moves_of: Callable[[Readings], Moves], readings: Readings, decays_by: Counter
) -> float | Decay:
    """Return a step size as a learner's setting. If it falls by a formula that rholab lacks, return its first value."""
    if isinstance(size, UnknownDecay) and size.counter == decays_by:
        early = readings.only(np.flatnonzero(readings.has_moved)[:3000])
        if decay := moves_of(early).as_decay(size, early):
            return decay
    return min(abs(initial_size(size)), 1.0)
