"""The rules for Q that code may follow: every learner's, and those that a slip turns them into."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.learning.learner import Learner
from rlengine.learning.rule import Target
from rlengine.pauses import pause
from rlengine.traces.diagnosis.moves import Moves, StepSize, initial_size, step_sizes
from rlengine.traces.diagnosis.readings import Readings

TargetName: TypeAlias = Literal[
    "next_value", "next_taken", "next_tried", "own_value", "next_argmax", "next_same", "next_least", "next_expected"
]
LARGEST = 1e37
"""Beyond this, float32 is about to overflow, so a result that is not finite may be right."""
_STEPS_AT_ONCE = 2**15
_TARGETS: dict[Target, TargetName] = {Target.NEXT_ACTION: "next_taken", Target.EXPECTATION: "next_expected"}


class RuleForQ(NamedTuple):
    """Q ← keeps·Q + α·δ, with δ = reward·r − rho·ρτ + gamma^τ·V − own·Q + constant."""

    alpha: StepSize
    gamma: float
    rho: float
    target: TargetName
    """The column of `Readings` that stands for V."""
    after_end: Literal["terminal-value", "state-reached", "restart-state"]
    terminal_value: float = 0.0
    timed: bool = True
    time_limit_ends: bool = False
    keeps: float = 1.0
    own: float = 1.0
    reward: float = 1.0
    constant: float = 0.0
    epsilon: float | None = None
    """If it is given, the target `next_expected` is not read, but worked out for an ε-greedy policy with this ε."""

    @staticmethod
    def of(learner: Learner) -> "RuleForQ":
        traits, epsilon = learner.traits, learner.settings().get("epsilon")
        return RuleForQ(
            alpha=learner.alpha,
            gamma=learner.gamma if traits.discounts else 1.0,
            rho=float(traits.has_rho),
            target=_TARGETS.get(traits.target, "next_value"),
            after_end="restart-state" if traits.restarts else "terminal-value",
            terminal_value=learner.terminal_value,
            timed=learner.clock == "time",
            epsilon=epsilon if traits.target == Target.EXPECTATION and not isinstance(epsilon, dict) else None,
        )

    @property
    def terms(self) -> dict[str, float]:
        """The entry after an update that lasts 1 and ends no episode, as a weighted sum. A decaying α is its first."""
        alpha, target = initial_size(self.alpha), "next_value" if self.target == "next_tried" else self.target
        terms = {"q": self.keeps - alpha * self.own, "reward": alpha * self.reward, "next_value": 0.0, "own_value": 0.0}
        terms |= {"rho": -alpha * self.rho, "constant": alpha * self.constant, target: alpha * self.gamma}
        return {name: float(f"{weight:.12g}") + 0.0 for name, weight in terms.items()}

    def tau(self, readings: Readings) -> float | Floats:
        return readings.duration if self.timed and (readings.duration != 1).any() else 1.0

    def discount(self, readings: Readings) -> float | Floats:
        discount: Floats = np.copysign(np.abs(self.gamma) ** self.tau(readings), self.gamma)
        return discount

    def ends(self, readings: Readings) -> Bools:
        return readings.terminated | readings.truncated if self.time_limit_ends else readings.terminated

    def value(self, readings: Readings) -> Floats:
        """What stands for V(s′) on each step."""
        value: Floats = getattr(readings, self.target)
        if self.target == "next_expected" and self.epsilon is not None:
            value = readings.next_value - self.epsilon * (readings.next_value - readings.next_mean)
        if self.target == "next_argmax":
            # Printing hides which of two nearly equal entries is the larger, so another whole number may be right.
            implied = self._implied_value(readings)
            is_whole = np.abs(implied - np.round(implied)) <= np.minimum(20 * readings.table_slack, 0.02)
            value = np.where(is_whole & (implied > -0.5) & (readings.next_value != 0), np.round(implied), value)
        if self.after_end == "terminal-value":
            value = np.where(self.ends(readings), self.terminal_value, value)
        elif self.after_end == "restart-state" and self.target != "own_value":
            restart = readings.restart_taken if self.target == "next_taken" else readings.restart_value
            value = np.where(self.ends(readings), restart, value)
        if self.target != "next_tried":
            return value
        # Code with a mask of legal actions reads the best tried one, unless one that is legal is still untried.
        of_all = self._replace(target="next_value").value(readings)
        implied = self._implied_value(readings)
        return np.where(np.abs(implied - value) < np.abs(implied - of_all), value, of_all)

    def _implied_value(self, readings: Readings) -> Floats:
        """The V(s′) with which this rule would make each update."""
        delta = (readings.q_after - self.keeps * readings.q) / step_sizes(self.alpha, readings.counts)
        return (delta - self.delta(readings, np.zeros(len(delta)))) / self.discount(readings)

    def surplus(self, readings: Readings) -> Floats:
        """r − ρτ."""
        earned = self.reward * readings.reward
        return earned - self.rho * readings.rho * self.tau(readings) if self.rho else earned

    def delta(self, readings: Readings, value: Floats) -> Floats:
        return self.surplus(readings) + self.discount(readings) * value - self.own * readings.q + self.constant

    def moves(self, readings: Readings) -> Moves:
        """Return how far each entry moved, beside this rule's δ."""
        value, tau, q = self.value(readings), self.tau(readings), np.abs(readings.q)
        ahead, rho = np.abs(self.discount(readings) * value), np.abs(readings.rho) if self.rho else 0.0
        slack = readings.rounding * (np.abs(readings.reward) + rho * tau + ahead + q) + readings.reward_slack
        slack += (abs(self.gamma) + abs(self.own)) * readings.table_slack
        if self.rho:
            slack += readings.rho_slack * tau
        if not isinstance(tau, float):
            slack += readings.duration_slack * (rho + ahead * abs(np.log(abs(self.gamma) or 1)))
        moved_slack = readings.rounding * q + readings.after_slack + readings.table_slack
        return Moves(readings.q_after - self.keeps * readings.q, moved_slack, self.delta(readings, value), slack)

    def judge(self, readings: Readings) -> tuple[Bools, Bools]:
        """The steps that can be judged by this rule, and those of them whose update differs from it."""
        parts = []
        for first in range(0, len(readings.step), _STEPS_AT_ONCE):
            pause()
            parts.append(self.moves(readings.only(slice(first, first + _STEPS_AT_ONCE))))
        moves = parts[0] if len(parts) == 1 else Moves._make(map(np.concatenate, zip(*parts, strict=True)))
        is_judged = readings.is_shown & np.isfinite(moves.error)
        is_judged &= np.isfinite(moves.moved + moves.error_slack) | (np.abs(readings.q) + np.abs(moves.error) < LARGEST)
        moves = moves._replace(error=np.where(is_judged, moves.error, np.nan))
        return is_judged, is_judged & ~moves.made_by(self.alpha, readings, "pair_visits")
