"""A learner: an algorithm and its settings, as people give them."""

import inspect
import sys
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, Tag, TypeAdapter

from rlengine.arrays import Floats
from rlengine.inputs import (
    BY_SHAPE,
    Count,
    DescribedAs,
    Fraction,
    InputError,
    Name,
    Number,
    Spec,
    Whole,
    listing,
    parse,
)
from rlengine.learning.algorithms import ALGORITHMS, EXPLORATION_SETTINGS, Algorithm, AlgorithmName
from rlengine.learning.draws import threshold
from rlengine.learning.exploration import Exploration, Method
from rlengine.learning.loop import Memory
from rlengine.learning.own_code import NO_OWN_CODE
from rlengine.learning.reference import LARGEST, MEAN
from rlengine.learning.rule import Gate, RhoError, Rule, Target
from rlengine.learning.schedules import Decay, NotNegative, Per, ScheduleSpec, TemperatureSpec, schedule_of
from rlengine.learning.time_scale import TimeScale, median_duration
from rlengine.tasks.table import Table

GATES = {"after": Gate.AFTER, "before": Gate.BEFORE, "none": Gate.NONE}
RHO_ERRORS = {
    "reused": RhoError.REUSED,
    "recomputed": RhoError.RECOMPUTED,
    "recomputed-own": RhoError.RECOMPUTED_OWN,
    "reward": RhoError.REWARD,
}
METHODS = {"epsilon-greedy": Method.EPSILON_GREEDY, "softmax": Method.SOFTMAX, "ucb": Method.UCB}
CONVENTIONS = ("algorithm", "gate", "rho_error", "clock")
FIXED_AT_START = ("algorithm", "initial_q", "initial_rho")
RHO_STEP_SIZES = frozenset({"beta", "eta"})
"""The two ways to state β."""
SWITCHED_OFF = {"exploration": "epsilon-greedy", "trace_decay": 0, "planning": 0, "time_limit": None}
"""Values that add nothing to an algorithm. Any algorithm accepts them, and `Learner.settings` leaves them out."""
MOST_PLANNING = 1000
_DEFAULT_BETA = Decay(start=0.01, half_at=1000)


class ReferenceEntry(Spec):
    state: Name
    action: Name


QValues: TypeAlias = dict[Name, dict[Name, Number]]
_TEXT_OR_NUMBER = Discriminator(lambda value: "<text>" if value == "auto" else "<number>")


class Learner(Spec):
    """An algorithm and its settings. Naming a setting that the algorithm lacks is an error."""

    algorithm: AlgorithmName = Field("r-learning", description="Which rule learns.")
    alpha: ScheduleSpec = Field(
        Decay(start=0.1, half_at=1000), description="α: how far one update moves Q towards its target."
    )
    beta: ScheduleSpec = Field(_DEFAULT_BETA, description="β: how far one update moves ρ.")
    eta: Annotated[Number, Field(ge=0, le=1e6)] | None = Field(
        None, description="η: in place of a β of its own, β is η times each update's α."
    )
    epsilon: ScheduleSpec = Field(0.1, description="ε: the probability of a random action in place of a best one.")
    exploration: Literal["epsilon-greedy", "softmax", "ucb"] = Field(
        "epsilon-greedy",
        description="How actions are chosen: a best one, but at random with probability ε; each with probability in "
        "proportion to exp(Q / temperature); or the one with the largest Q plus a bonus for being seldom tried.",
    )
    temperature: TemperatureSpec = Field(
        1.0, description="For softmax: an action whose Q is lower by this much is e times less likely."
    )
    bonus: NotNegative = Field(1.0, description="For UCB: an action counts as Q + bonus × √(ln N(s) / N(s, a)).")
    trace_decay: Fraction = Field(
        0.0, description="λ: each δ also moves the entries that came before, less by γλ for each step back."
    )
    planning: Annotated[Whole, Field(le=MOST_PLANNING)] = Field(
        0, description="Dyna: so many more updates after each real one, from outcomes that were seen before."
    )
    time_limit: Count | None = Field(
        None, description="An episode restarts after so many steps. That is not an end, so V(s′) still counts."
    )
    gamma: Fraction = Field(0.9, description="γ: what a reward is worth for each unit of time that it is delayed.")
    gate: Literal["after", "before", "none"] = Field(
        "after", description="ρ moves if the action is greedy after the Q update, was greedy before it, or always."
    )
    rho_error: Literal["reused", "recomputed", "recomputed-own", "reward"] = Field(
        "reused",
        description="What moves ρ: δ itself; r − ρτ + V(s′) − V(s) from the updated table; that with the old V(s′); "
        "or r − ρτ.",
    )
    clock: Literal["time", "decision"] = Field(
        "time", description="A step counts for its duration, or every decision counts for 1."
    )
    time_scale: Annotated[
        Annotated[Literal["auto"], Tag("<text>")] | Annotated[TimeScale, Tag("<number>")], _TEXT_OR_NUMBER
    ] = Field(
        "auto",
        description="T: each change to ρ is divided by this, so that learning does not depend on the unit of time. "
        "With auto, it is the mean duration of recent steps.",
    )
    initial_q: Annotated[Annotated[Number, Tag("<plain>")] | Annotated[QValues, Tag("<object>")], BY_SHAPE] = Field(
        0.0,
        description="What Q holds before the first step. With no ρ, high values make a learner try each action; "
        "R-learning needs a high initial ρ for that.",
    )
    initial_rho: Number = Field(0.0, description="What ρ is before the first step.")
    terminal_value: Number = Field(0.0, description="What the end of an episode is worth.")
    reference: Annotated[
        Annotated[Literal["mean", "max"], Tag("<plain>")] | Annotated[ReferenceEntry, Tag("<object>")], BY_SHAPE
    ] = Field("mean", description="ρ is read off the table: the mean of Q, its largest entry, or one pair's entry.")

    @property
    def traits(self) -> Algorithm:
        return ALGORITHMS[self.algorithm]

    @property
    def is_own(self) -> bool:
        """Whether it is a user's own rule."""
        return False

    @property
    def own_settings(self) -> tuple[str, ...]:
        """The names of the settings that a user's own rule has declared."""
        return ()

    @property
    def applicable(self) -> tuple[str, ...]:
        """The names of the settings that it takes, with its algorithm and its way to explore."""
        return _applicable(self.algorithm, self.exploration)

    @property
    def weighs_all_actions(self) -> bool:
        """Whether its choices or its target read all of a state's entries, and not just the best one."""
        return self.exploration != "epsilon-greedy" or self.traits.target in (Target.EXPECTATION, Target.OTHER_TABLE)

    @property
    def is_plain(self) -> bool:
        """Whether each of its steps reads one entry and writes one."""
        return self.traits.acts and not (self.weighs_all_actions or self.planning or self.trace_decay)

    @property
    def has_auto_time_scale(self) -> bool:
        return self.traits.has_rho and self.time_scale == "auto"

    @property
    def fixed_time_scale(self) -> float:
        """The stated time scale, or else 1. A learner that counts decisions has no use for one."""
        return self.time_scale if self.time_scale != "auto" and self.clock == "time" else 1.0

    def value_of(self, name: str) -> Any:
        """The value of one of its settings."""
        return getattr(self, name)

    def settings(self) -> dict[str, Any]:
        """The settings in force, as JSON would hold them. They make the same learner again, whatever the defaults."""
        left_out = {"eta" if self.eta is None else "beta"}
        if self.traits.learns_rho and self.time_scale == 1:
            left_out.add("time_scale")  # Stating β already implies a time scale of 1.
        left_out |= {name for name, value in SWITCHED_OFF.items() if getattr(self, name) == value}
        return {name: _as_json(getattr(self, name)) for name in self.applicable if name not in left_out}

    def named(self) -> dict[str, Any]:
        """The settings that were given, not defaulted."""
        given = (name for name in type(self).model_fields if name in self.model_fields_set)
        return {name: value for name in given if (value := getattr(self, name)) is not None or name != "eta"}

    def conventions(self) -> dict[str, str | None]:
        return {name: getattr(self, name) if name in self.traits.settings else None for name in CONVENTIONS}

    def with_defaults_from(self, base: Mapping[str, Any], field: str = "learner") -> "Learner":
        """A learner with what this one names, and for the rest what `base` has and the algorithm can use."""
        named = self.named()
        algorithm = named.get("algorithm", base.get("algorithm", self.algorithm))
        exploration = named.get("exploration", base.get("exploration", self.exploration))
        applies = _applicable(algorithm, exploration)
        for name in [name for name in named if name not in applies]:
            if (name, named.pop(name)) not in SWITCHED_OFF.items():
                raise InputError(f"{field}.{name}", _why_not(name, algorithm, exploration))
        if named.keys() >= RHO_STEP_SIZES:
            raise InputError(f"{field}.eta", "it sets β = ηα, so give either beta or eta")

        replaced = set(RHO_STEP_SIZES) if named.keys() & RHO_STEP_SIZES else set()
        beta = base.get("beta", _DEFAULT_BETA)
        had_default_beta = base.get("eta") is None and beta in (
            _DEFAULT_BETA,
            _DEFAULT_BETA.model_dump(exclude_none=True),
        )
        if replaced and had_default_beta and base.get("time_scale") == "auto":
            replaced.add("time_scale")  # "auto" came with the default β, and goes with it.
        merged = {name: value for name, value in base.items() if name in applies and name not in replaced} | named
        if merged.keys() & RHO_STEP_SIZES:
            merged.setdefault("time_scale", 1.0)
        if merged.get("planning") and merged.get("rho_error") == "reward":
            cause = "with rho_error reward, ρ would become the mean reward of the pairs that planning draws"
            raise InputError(f"{field}.planning", cause)
        return parse(LEARNER, merged, field)

    def changed_by(self, changes: Mapping[str, Any], field: str = "learner") -> "Learner":
        """This learner with some settings changed."""
        return parse(LEARNER, changes, field).with_defaults_from(self.named(), field)

    @property
    def gamma_follows_time_scale(self) -> bool:
        """Whether γ is the default of a learner with a ρ. That γ is per time scale, to suit any unit of time."""
        return self.traits.has_rho and self.traits.discounts and "gamma" not in self.model_fields_set

    def spelled_out(self) -> "Learner":
        """The same learner with each setting named, except those that wait for the task's time scale."""
        settings = self.settings()
        if self.gamma_follows_time_scale and self.time_scale != 1:
            del settings["gamma"]
        return load_learner(settings)

    def for_table(self, table: Table) -> "Learner":
        """This learner with the defaults that depend on the task worked out."""
        learner = self.for_durations(table.duration, table.probability) if table.has_durations else self
        return learner.with_lasting_reference(table)

    def with_lasting_reference(self, table: Table) -> "Learner":
        """This learner with its reference entry called by its name, since an edit or a sweep may change its label."""
        if isinstance(entry := self.reference, ReferenceEntry):
            with suppress(InputError):  # `rule` refuses an unknown one.
                state, action = table.pair_names(table.pair_number(entry.state, entry.action))
                return self.model_copy(update={"reference": ReferenceEntry(state=state, action=action)})
        return self

    def for_durations(self, durations: Floats, weights: Floats | None = None) -> "Learner":
        """Like `for_table`, for steps that have these durations, each as likely as its weight."""
        if not self.gamma_follows_time_scale:
            return self
        is_auto = self.has_auto_time_scale and self.clock == "time"
        time_scale = median_duration(durations, weights) if is_auto else self.fixed_time_scale
        # With steps shorter than about 0.00015, γ would underflow. The learner then looks further ahead than otherwise.
        return self.model_copy(update={"gamma": max(self.gamma ** (1 / time_scale), sys.float_info.min)})

    def unscaled(self) -> "Learner":
        """This learner with a time scale of 1 in place of `auto`."""
        return self.model_copy(update={"time_scale": 1.0}) if self.has_auto_time_scale else self

    def own_memory(self) -> Floats:
        """What a user's own rule keeps, as it is at step 0."""
        return np.zeros(0)

    def running(self, memory: Memory, table: Table) -> AbstractContextManager[None]:
        """To be entered around each call of the loop, for a user's own rule to find its agent."""
        return nullcontext()

    def rule(self, table: Table, field: str = "learner") -> Rule:
        """The settings as the loop reads them."""
        traits, reference = self.traits, LARGEST if self.reference == "max" else MEAN
        if isinstance(self.reference, ReferenceEntry):
            reference = table.pair_number(self.reference.state, self.reference.action, f"{field}.reference")
        timed = self.clock == "time" and table.has_durations
        amount = schedule_of(getattr(self, EXPLORATION_SETTINGS[self.exploration]), Per.STEP)
        return Rule(
            target=traits.target.value,
            after_end=traits.after_end.value,
            rho_rule=traits.rho.value,
            gate=GATES[self.gate if traits.gated else "none"].value,
            rho_error=RHO_ERRORS[self.rho_error].value,
            alpha=schedule_of(self.alpha, Per.VISIT),
            beta=schedule_of(self.beta if self.eta is None else self.eta, Per.STEP, divided_by=self.fixed_time_scale),
            beta_follows_alpha=self.eta is not None,
            exploration=Exploration(METHODS[self.exploration].value, amount, threshold(min(amount.start, 1.0))),
            has_traces=self.trace_decay > 0,
            trace_decay=float(self.trace_decay),
            planning=self.planning,
            time_limit=self.time_limit or 0,
            gamma=float(self.gamma if traits.discounts else 1),
            terminal_value=float(self.terminal_value),
            timed=timed,
            measures_time_scale=timed and self.has_auto_time_scale,
            reference=reference,
            own=NO_OWN_CODE,
            reference_weight=1 / (self.fixed_time_scale * (table.pair_count if reference == MEAN else 1)),
        )


@cache
def _applicable(algorithm: str, exploration: str) -> tuple[str, ...]:
    of_others = {name for method, name in EXPLORATION_SETTINGS.items() if method != exploration}
    return tuple(name for name in ALGORITHMS[algorithm].settings if name not in of_others)


def _as_json(setting: object) -> object:
    """Every reply holds the settings, and `model_dump` takes twice as long, to tell each one's shapes apart."""
    if isinstance(setting, str | float | int):
        return setting
    fields = setting if isinstance(setting, dict) else vars(setting)
    return {name: _as_json(value) for name, value in fields.items() if value is not None}


def _why_not(name: str, algorithm: str, exploration: str) -> str:
    """Why a learner does not take a setting."""
    traits = ALGORITHMS[algorithm]
    if name in traits.settings:
        method = next(method for method, setting in EXPLORATION_SETTINGS.items() if setting == name)
        return f"it belongs to the exploration {method}, and this learner's is {exploration}"
    if name == "planning" and traits.on_policy:
        return f"{algorithm} cannot plan, because its target needs the action that is really taken next"
    if name == "trace_decay" and traits.acts:
        return f"{algorithm} cannot use traces, because each update changes only one of its two tables"
    return f"{algorithm} has no such setting; it has {listing(_applicable(algorithm, exploration)[1:], 20)}"


def _as_settings(given: Any) -> Any:
    return {"algorithm": given} if isinstance(given, str) else given


LearnerOrName: TypeAlias = Annotated[
    Learner, BeforeValidator(_as_settings, json_schema_input_type=Learner | AlgorithmName)
]
"""For a field that takes a whole learner. An algorithm's name stands for that algorithm with its default settings."""
LEARNER: TypeAdapter[Learner] = TypeAdapter(LearnerOrName)
LearnerSettings: TypeAlias = Annotated[dict[str, Any], DescribedAs(Learner)]
"""Settings as plain values, as `Learner.settings` gives them."""
LearnerLike: TypeAlias = Learner | Mapping[str, Any] | str | None
OneOrMoreLearners: TypeAlias = Learner | Mapping[str, Any] | str | Iterable[LearnerLike]


def one_or_more(learners: OneOrMoreLearners) -> list[LearnerLike]:
    """The learners as a list. A single one, which Python would take apart into letters or keys, is a list of one."""
    return [learners] if isinstance(learners, str | Mapping | Learner) else list(learners)


def load_learner(learner: LearnerLike, recommended: Mapping[str, Any] | None = None, field: str = "learner") -> Learner:
    """A learner from its settings or an algorithm's name. What it names wins over what is recommended."""
    named = _as_settings(learner) or {}
    if inspect.isfunction(named):
        raise InputError(field, f"to make a learner of the function {named.__name__}, put @rl.rule above it")
    if isinstance(named, Mapping) and named.get("own_rule"):
        raise InputError(field, "these are only the settings of your own rule; give the rule, as in mine(**settings)")
    return parse(LEARNER, named, field).with_defaults_from(recommended or {}, field)


def load_built_in(learner: LearnerLike, recommended: Mapping[str, Any] | None = None) -> Learner:
    """As `load_learner`, for a log or a recording, whose updates are worked out by the built-in rules alone."""
    loaded = load_learner(learner, recommended)
    if loaded.is_own:
        cause = f"{loaded.algorithm} is your own rule, which runs only on a task; here, name a built-in learner or none"
        raise InputError("learner", cause)
    return loaded


def stored_learner(
    learner: LearnerLike, recommended: Mapping[str, Any] | None = None, field: str = "learner"
) -> Learner:
    """A learner from a database or a session file. There, no time scale means 1: a stored run must not change."""
    return load_learner(learner, {**(recommended or {}), "time_scale": 1.0}, field)
