"""The algorithms. Each declares its target, what follows an end and how ρ moves; `rule.py` does the rest."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, TypeAlias

from rlengine.learning.rule import AfterEnd, RhoRule, Target

TARGET_FORMULAS = {
    Target.MAXIMUM: "max Q(s′, ·)",
    Target.NEXT_ACTION: "Q(s′, a′)",
    Target.EXPECTATION: "Σ π(a′ | s′) Q(s′, a′)",
    Target.OTHER_TABLE: "Q_other(s′, argmax Q_picked(s′, ·))",
    Target.ALL_OUTCOMES: "max Q(s′, ·)",
}
EXPLORATION_SETTINGS = {"epsilon-greedy": "epsilon", "softmax": "temperature", "ucb": "bonus"}
"""Each way to explore, and the setting that says how much."""
_RHO_SETTINGS = {
    RhoRule.NONE: (),
    RhoRule.LEARNED: ("beta", "eta", "time_scale", "initial_rho"),
    RhoRule.READ_OFF: ("reference", "time_scale"),
}


@dataclass(frozen=True, kw_only=True)
class Algorithm:
    title: str
    idea: str
    """For the glossary: what it does, in a sentence or two."""
    target: Target
    after_end: AfterEnd
    rho: RhoRule
    gated: bool = False
    """Whether ρ learns from greedy actions only."""
    discounts: bool = False
    proven: str
    """What is known about its convergence, with the sources."""

    @cached_property
    def settings(self) -> tuple[str, ...]:
        """The names of the settings that it takes."""
        return (
            "algorithm",
            *(("gate", "rho_error") if self.gated else ()),
            *(("gamma",) if self.discounts else ()),
            *(("terminal_value",) if self.after_end == AfterEnd.TERMINAL_VALUE else ()),
            *_RHO_SETTINGS[self.rho],
            *(("alpha", "exploration", *EXPLORATION_SETTINGS.values()) if self.acts else ()),
            *("clock", "initial_q"),
            *(("trace_decay",) if self.acts and self.target != Target.OTHER_TABLE else ()),
            *(("planning",) if self.acts and not self.on_policy else ()),
            *(("time_limit",) if self.acts else ()),
        )

    @property
    def acts(self) -> bool:
        """Whether it takes actions and learns from what happens, or only reads the task's table."""
        return self.target != Target.ALL_OUTCOMES

    @property
    def has_rho(self) -> bool:
        return self.rho != RhoRule.NONE

    @property
    def learns_rho(self) -> bool:
        return self.rho == RhoRule.LEARNED

    @property
    def on_policy(self) -> bool:
        """Whether its target needs the action that it takes next, so that it cannot learn from another's steps."""
        return self.target == Target.NEXT_ACTION

    @property
    def restarts(self) -> bool:
        """Whether it bootstraps past the end of an episode, from the state that the run restarts in."""
        return self.after_end == AfterEnd.RESTART

    @property
    def formula(self) -> str:
        rho, discount = " − ρτ" if self.has_rho else "", "γ^τ " if self.discounts else ""
        target = f"r{rho} + {discount}{TARGET_FORMULAS[self.target]}"
        if not self.acts:
            return f"Q(s, a) = Σ p ({target})"
        return f"δ = {target} − Q{'_picked' if self.target == Target.OTHER_TABLE else ''}(s, a)"


_SHARE_OF_UPDATES = "every pair keeps a positive share of the updates, which an ε that decays to 0 does not give"

ALGORITHMS: dict[str, Algorithm] = {
    "r-learning": Algorithm(
        title="R-learning",
        idea="Seeks the best reward per unit of time. Q moves on every step, and ρ when the gate lets it.",
        target=Target.MAXIMUM,
        after_end=AfterEnd.RESTART,
        rho=RhoRule.LEARNED,
        gated=True,
        proven="No general proof of convergence is known, under any of its conventions. It often works, and it can "
        "fail.",
    ),
    "q-learning": Algorithm(
        title="Q-learning",
        idea="Seeks the best discounted sum of rewards. It has no ρ.",
        target=Target.MAXIMUM,
        after_end=AfterEnd.TERMINAL_VALUE,
        rho=RhoRule.NONE,
        discounts=True,
        proven="Proven to reach Q* for γ < 1, if every pair keeps being tried and α decays suitably (Watkins and "
        "Dayan, 1992). The policy that is best at this γ need not have the best gain.",
    ),
    "sarsa": Algorithm(
        title="Sarsa",
        idea="Q-learning with the action that is really taken next, a′, in place of the best one.",
        target=Target.NEXT_ACTION,
        after_end=AfterEnd.TERMINAL_VALUE,
        rho=RhoRule.NONE,
        discounts=True,
        proven="Proven to reach Q* for γ < 1, if every pair keeps being tried, the behaviour becomes greedy in the "
        "limit and α decays suitably (Singh, Jaakkola, Littman and Szepesvári, 2000). It is on-policy: with a constant "
        "ε it learns the values of its exploring behaviour.",
    ),
    "expected-sarsa": Algorithm(
        title="Expected Sarsa",
        idea="Sarsa with the mean of Q(s′, ·) under its own exploration, in place of one action's entry.",
        target=Target.EXPECTATION,
        after_end=AfterEnd.TERMINAL_VALUE,
        rho=RhoRule.NONE,
        discounts=True,
        proven="Proven to reach Q* under the same conditions as Sarsa, and its target varies less (van Seijen, van "
        "Hasselt, Whiteson and Wiering, 2009). With a constant ε it learns the values of its exploring behaviour.",
    ),
    "double-q": Algorithm(
        title="Double Q",
        idea="Q-learning with two tables, Q₁ and Q₂. A coin picks one to update; it names the best next action, and "
        "the other says what that is worth. So a lucky estimate is not taken for the best.",
        target=Target.OTHER_TABLE,
        after_end=AfterEnd.TERMINAL_VALUE,
        rho=RhoRule.NONE,
        discounts=True,
        proven="Both tables are proven to reach Q* for γ < 1, if every pair keeps being tried and α decays suitably "
        "(van Hasselt, 2010). On the way it may underestimate.",
    ),
    "value-iteration": Algorithm(
        title="Value iteration",
        idea="Takes no actions. It reads the task's table, and sets each entry in turn to the mean of the targets "
        "that Q-learning samples.",
        target=Target.ALL_OUTCOMES,
        after_end=AfterEnd.TERMINAL_VALUE,
        rho=RhoRule.NONE,
        discounts=True,
        proven="For γ < 1 and steps of length 1, each sweep multiplies the largest distance to Q* by γ or less "
        "(Puterman, 1994).",
    ),
    "differential-q": Algorithm(
        title="Differential Q",
        idea="R-learning with no gate: the same δ moves Q and ρ on every step.",
        target=Target.MAXIMUM,
        after_end=AfterEnd.RESTART,
        rho=RhoRule.LEARNED,
        proven="For steps of equal length, proven to find the best gain where every state can reach every other, if "
        f"α decays suitably, β = ηα (the setting eta), and {_SHARE_OF_UPDATES} (Wan, Naik and Sutton, 2021; Wan and "
        "Sutton, 2022). The proof does not cover a β with its own schedule, such as the default.",
    ),
    "rvi-q": Algorithm(
        title="RVI Q",
        idea="Relative value iteration, sampled. ρ is read off the table: its mean, its maximum or one entry.",
        target=Target.MAXIMUM,
        after_end=AfterEnd.RESTART,
        rho=RhoRule.READ_OFF,
        proven="For steps of equal length, proven to find the best gain where every state can reach every other, if "
        f"α decays suitably and {_SHARE_OF_UPDATES} (Abounadi, Bertsekas and Borkar, 2001; Wan and Sutton, 2022). A "
        "rarely tried reference makes it slow.",
    ),
    "centered-q": Algorithm(
        title="Centered Q",
        idea="Q-learning that also learns a ρ, and subtracts it from each reward to keep the values small.",
        target=Target.MAXIMUM,
        after_end=AfterEnd.RESTART,
        rho=RhoRule.LEARNED,
        discounts=True,
        proven="For γ < 1 and steps of equal length, proven to reach the discounted values up to a constant, if it "
        "explores by a fixed policy that keeps trying every pair, α decays suitably and β = ηα, as the setting eta "
        "gives (Naik, Wan, Tomar and Sutton, 2024). Its ρ need not equal any gain.",
    ),
    "differential-sarsa": Algorithm(
        title="Differential Sarsa",
        idea="Differential Q with the action that is really taken next, a′, in place of the best one.",
        target=Target.NEXT_ACTION,
        after_end=AfterEnd.RESTART,
        rho=RhoRule.LEARNED,
        proven="No general proof of convergence is known. It is on-policy: ρ follows what the exploring behaviour "
        "earns, not the greedy policy.",
    ),
}

if TYPE_CHECKING:
    AlgorithmName: TypeAlias = str
else:
    AlgorithmName = Literal[tuple(ALGORITHMS)]
