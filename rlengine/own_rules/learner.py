"""A user's own rule as a `Learner`, and the decorator that makes one."""

import inspect
import keyword
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from pydantic import Field, TypeAdapter

from rlengine.arrays import Floats, Records
from rlengine.inputs import Flag, InputError, Name, Number, listing, parse
from rlengine.learning.algorithms import EXPLORATION_SETTINGS, Algorithm
from rlengine.learning.learner import LEARNER, Learner
from rlengine.learning.loop import Memory
from rlengine.learning.own_code import FIRST_Q, STEP, OwnCode, OwnCodeFailed
from rlengine.learning.rule import AfterEnd, RhoRule, Rule, Target
from rlengine.own_rules import plain
from rlengine.own_rules.arguments import agent_record, settings_record
from rlengine.own_rules.compiling import compile_once
from rlengine.own_rules.functions import Functions
from rlengine.tasks.table import Table

_EXPLORING = ("exploration", *EXPLORATION_SETTINGS.values())
_NOT_SETTINGS = ("algorithm", "own_rule")
_COMPILED_COST, _PLAIN_COST = 4, 1000
_VALUE: TypeAdapter[Any] = TypeAdapter(Flag | int | Number | Name)
_RANDOM_START = (
    "it must give the same agent every time, and it has no seed to draw from; "
    "for random initial values, call rl.draw(agent) in the rule, when step.number is 1"
)
_NO_DELTA = (
    "{} can end without returning δ, which is then shown as missing; it learns as usual. "
    "End it with `return delta`, or with `return math.nan` if it has no δ"
)


@dataclass(frozen=True, kw_only=True)
class OwnAlgorithm(Algorithm):
    own_settings: tuple[str, ...]
    chooses: bool

    @property
    def built_in_settings(self) -> tuple[str, ...]:
        """The settings that rholab itself acts on."""
        initial = ("initial_q", "initial_rho") if self.has_rho else ("initial_q",)
        return (*(() if self.chooses else _EXPLORING), "clock", *initial, "time_limit")

    @cached_property
    def settings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(("algorithm", *self.own_settings, *self.built_in_settings)))


class OwnLearner(Learner):
    """What `rule` returns. Calling it, as in `mine(alpha=0.5)`, gives the same rule with other settings.

    The fields of `Learner` hold the built-in settings, such as ε, and `values` holds the rule's own.
    """

    algorithm: Name
    values: dict[str, Any]
    has_rho: bool
    chooses: bool = False
    reads_next_action: bool = False
    reads_ends: bool = False
    label: Name | None = None
    functions: Any = Field(None, exclude=True)
    """Its `Functions`. None in results that were saved or sent, which hold no code."""
    start: Any = Field(None, exclude=True)
    """The agent's record at step 0, once the task is known."""
    is_interpreted: bool = False
    """Whether to run as plain Python even if it compiles."""

    def __repr__(self) -> str:
        given = {name: value for name, value in self.named().items() if name != "algorithm"}
        return f"{self.algorithm}({', '.join(f'{name}={value!r}' for name, value in given.items())})"

    __str__ = __repr__

    def __call__(self, *arguments: object, **settings: Any) -> "OwnLearner":
        if arguments:
            raise TypeError(f"rholab calls the rule itself. To change its settings, name them: {self!r}")
        return self.changed_by(settings).model_copy(update={"start": None})

    @staticmethod
    def described(settings: Mapping[str, Any]) -> "OwnLearner":
        """A learner with no code, from what `settings` gave. It serves to put results in words."""
        built_in = {*_NOT_SETTINGS, "exploration", "clock", "initial_q", "initial_rho", "time_limit"}
        return OwnLearner(
            algorithm=settings["algorithm"],
            values={
                name: value for name, value in settings.items() if name not in built_in and type(value) is not dict
            },
            has_rho="initial_rho" in settings,
            chooses=settings.keys().isdisjoint(("epsilon", "exploration")),
        ).changed_by(settings)

    @cached_property
    def traits(self) -> OwnAlgorithm:
        """As far as they can be told from its settings and the names in its code. They choose the exact figures."""
        has_gamma = isinstance(gamma := self.values.get("gamma"), int | float) and 0 <= gamma <= 1
        discounts = has_gamma or (self.reads_ends and not self.has_rho)  # Then γ is 1.
        return OwnAlgorithm(
            title=self.label or self.algorithm,
            idea="A user's own rule.",
            target=Target.NEXT_ACTION if self.reads_next_action else Target.MAXIMUM,
            after_end=AfterEnd.TERMINAL_VALUE if discounts and not self.has_rho else AfterEnd.RESTART,
            rho=RhoRule.LEARNED if self.has_rho else RhoRule.NONE,
            discounts=discounts,
            proven="",
            own_settings=tuple(self.values),
            chooses=self.chooses,
        )

    @property
    def is_own(self) -> bool:
        return True

    @property
    def own_settings(self) -> tuple[str, ...]:
        return tuple(self.values)

    @property
    def applicable(self) -> tuple[str, ...]:
        unused = set(EXPLORATION_SETTINGS.values()) - {EXPLORATION_SETTINGS[self.exploration], *self.values}
        return tuple(name for name in self.traits.settings if name not in unused)

    def value_of(self, name: str) -> Any:
        return self.values[name] if name in self.values else getattr(self, name)

    def named(self) -> dict[str, Any]:
        built_in = {
            name: getattr(self, name) for name in self.traits.built_in_settings if name in self.model_fields_set
        }
        return {"algorithm": self.algorithm} | built_in | self.values

    def settings(self) -> dict[str, Any]:
        built_in = self._built_in(self.named(), {}).settings()
        shown = {name: value for name, value in built_in.items() if name in self.traits.built_in_settings}
        return {"algorithm": self.algorithm, "own_rule": True} | self.values | shown

    def conventions(self) -> dict[str, str | None]:
        return {"algorithm": self.algorithm, "gate": None, "rho_error": None, "clock": self.clock}

    def spelled_out(self) -> "OwnLearner":
        return self

    def with_defaults_from(self, base: Mapping[str, Any], field: str = "learner") -> "OwnLearner":
        """Of a preset's recommendations, only those for the built-in settings apply.

        Each run and experiment begins with this, so here the code is fixed, for their past to be replayed by.
        """
        built_in, functions = self._built_in(self.named(), base, field), self.functions
        fixed = {"start": None, "functions": functions and functions.as_they_are_now()}
        return self._with(built_in, self.values).model_copy(update=fixed)

    def changed_by(self, changes: Mapping[str, Any], field: str = "learner") -> "OwnLearner":
        changes = {name: value for name, value in changes.items() if name not in _NOT_SETTINGS}
        label = parse(TypeAdapter(Name | None), changes.pop("label", self.label), f"{field}.label")
        for name in changes.keys() - self.traits.settings:
            cause = f"{self.algorithm} has no such setting; it has {listing(self.applicable[1:], 20)}"
            raise InputError(f"{field}.{name}", cause)
        built_in = self._built_in(changes, self.named(), field)
        values = self.values | {name: changes[name] for name in self.values.keys() & changes.keys()}
        return self._with(built_in, values, field).model_copy(update={"label": label})

    def for_table(self, table: Table) -> "OwnLearner":
        """This learner with its agent at step 0, which the rule's `start` has filled in."""
        if self.start is not None:
            return self
        q = np.full(table.pair_count, 0.0 if isinstance(self.initial_q, dict) else self.initial_q)
        for pair, value in (
            table.by_number(self.initial_q, "initial_q").items() if isinstance(self.initial_q, dict) else ()
        ):
            q[pair] = value
        started = self.model_copy(update={"start": self._agent_from(table.matrix(q))})
        if self.functions.start and self._agent_from(table.matrix(q)).tobytes() != started.start.tobytes():
            raise InputError("start", _RANDOM_START)
        if not np.isfinite(started.start["q"][0, table.pair_state, table.pair_action]).all():
            raise InputError("agent.q", "the rule's start function must leave each legal action a finite value")
        started.rule(table)  # It is compiled now, so that a worker's thread does not have to.
        return started

    def own_memory(self) -> Floats:
        own: Floats = self.start.view(float).copy()
        return own

    def rule(self, table: Table, field: str = "learner") -> Rule:
        if self.functions.draws_for_itself:
            cause = "its random numbers do not follow from the run's seed, so no step could be looked at again"
            raise InputError(field, f"{self.algorithm}: {cause}; use rl.draw(agent), which gives one from 0 up to 1")
        settings = settings_record(self.values)
        compiled = None if self.is_interpreted else compile_once(self.functions, self.start.dtype, settings.dtype)
        if compiled:
            update, choose = compiled.update.address, compiled.choose and compiled.choose.address
        else:
            update, choose = plain.UPDATE_ADDRESS, plain.CHOOSE_ADDRESS
        # A rule that keeps arrays may well go through them in each step.
        kept = self.start.nbytes // 8 - FIRST_Q - self.start["q"].size
        cost = (_COMPILED_COST if compiled else _PLAIN_COST) + kept // 8
        code = OwnCode(update, choose if self.chooses else 0, settings.view(np.uint8), len(table.actions), cost)
        return super().rule(table, field)._replace(own=code)

    @contextmanager
    def running(self, memory: Memory, table: Table) -> Iterator[None]:
        call = plain.current.call = plain.PlainCall(
            self.functions, self.values, table, memory.table.own, self.start.dtype
        )
        try:
            yield
        except OwnCodeFailed:
            if call.error and not isinstance(call.error, Exception):
                raise call.error from None
            raise OwnCodeFailed(int(memory.table.own[STEP]), call.error) from None

    def _agent_from(self, q: Floats) -> Records:
        agent = SimpleNamespace(q=np.nan_to_num(q, nan=-np.inf), rho=self.initial_rho)
        try:
            if self.functions.start:
                self.functions.start(agent, plain.settings_tuple(self.values))
        except AttributeError as error:
            if error.name == "_draws":
                raise InputError("start", _RANDOM_START) from None
            raise
        return agent_record(agent, q.shape)

    def _built_in(self, named: Mapping[str, Any], base: Mapping[str, Any], field: str = "learner") -> Learner:
        """A built-in learner that checks and holds the built-in settings among those named and those of `base`."""
        names = set(self.traits.built_in_settings)
        exploration = named.get("exploration", base.get("exploration", "epsilon-greedy"))
        # A rule may have a `bonus` or a `temperature` of its own, which is then not the exploration's.
        names -= self.values.keys() & set(EXPLORATION_SETTINGS.values()) - {EXPLORATION_SETTINGS.get(exploration)}
        named, base = ({name: each[name] for name in names & each.keys()} for each in (named, base))
        return parse(LEARNER, {"algorithm": "differential-q", **named}, field).with_defaults_from(base, field)

    def _with(self, built_in: Learner, values: Mapping[str, Any], field: str = "learner") -> "OwnLearner":
        settings = {name: value for name, value in built_in.named().items() if name != "algorithm"}
        values = {name: _checked(value, name in settings, f"{field}.{name}") for name, value in values.items()}
        own = {name: getattr(self, name) for name in OwnLearner.model_fields.keys() - Learner.model_fields.keys()}
        gamma = values["gamma"] if isinstance(values.get("gamma"), int | float) and 0 <= values["gamma"] <= 1 else 1.0
        return OwnLearner(
            **own | settings | {"algorithm": self.algorithm, "values": values, "gamma": gamma, "time_scale": 1.0}
        )


def _checked(value: Any, is_built_in: bool, field: str) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    try:
        return value if is_built_in else _VALUE.validate_python(value, strict=True)
    except ValueError:
        raise InputError(
            field, "a rule's own setting must be a finite number, True or False, or a short text"
        ) from None


def rule(
    update: Callable[..., Any] | None = None,
    /,
    *,
    start: Callable[..., Any] | None = None,
    choose: Callable[..., Any] | None = None,
    **settings: Any,
) -> Any:
    """Decorate `update(agent, step, settings)`, to make a learner of it that works wherever a built-in one does.

    The function changes `agent.q`, which is states × actions with −∞ where an action is not legal, and perhaps
    `agent.rho`. It returns δ. `Step` lists the fields of `step`. It is compiled if it can be.

    Args:
        update: The function, where the decorator is written without brackets.
        start: `start(agent, settings)` runs before the first step. It may give the agent arrays and numbers.
        choose: `choose(agent, state, settings)` returns an action's number, in place of the built-in exploration.
        **settings: The rule's settings, with their defaults.

    Returns:
        An `OwnLearner`, which can be called with other settings.
    """
    is_called_with_settings = update is None

    def learner_of(update: Callable[..., Any]) -> OwnLearner:
        _check_signature(update, "rule", "agent", "step", "settings")
        _check_signature(start, "start", "agent", "settings")
        _check_signature(choose, "choose", "agent", "state", "settings")
        for name in settings:
            if (
                name in (*_NOT_SETTINGS, "label", "learner", "result")
                or name.startswith("_")
                or keyword.iskeyword(name)
            ):
                raise InputError(name, "a rule's setting cannot have this name")
        functions = Functions(update, choose, start)
        if functions.may_return_nothing:
            warnings.warn(_NO_DELTA.format(update.__name__), stacklevel=2 if is_called_with_settings else 3)
        learner = OwnLearner(
            algorithm=update.__name__,
            values=settings,
            has_rho="rho" in functions.names_used,
            chooses=choose is not None,
            reads_next_action="next_action" in functions.names_used,
            reads_ends="terminated" in functions.names_used,
            functions=functions,
        )
        return learner._with(learner._built_in(learner.named(), {}, update.__name__), settings)

    return learner_of if update is None else learner_of(update)


def _check_signature(function: Callable[..., Any] | None, role: str, *arguments: str) -> None:
    if function is None:
        return
    try:
        inspect.signature(getattr(function, "py_func", function)).bind(*arguments)
        is_function = inspect.isfunction(getattr(function, "py_func", function))
    except TypeError:
        is_function = False
    if not is_function:
        raise InputError(role, f"it must be a function that takes {', '.join(arguments)}")
