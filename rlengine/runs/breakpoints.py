"""Conditions to run until."""

import math
from typing import Literal, NamedTuple

from pydantic import Field, TypeAdapter

from rlengine.arrays import NONE
from rlengine.inputs import InputError, Name, Number, Spec
from rlengine.learning.stopping import Breakpoint, Event, Status
from rlengine.runs.interventions import Setup, Side
from rlengine.runs.moment import SideBreakpoint


class Trigger(NamedTuple):
    """A condition: the loop's event for it, its words, and the fields of `Until` that it takes."""

    event: Event
    happens: str
    takes: tuple[str, ...] = ()


CONDITIONS = {
    "rho_moves": Trigger(Event.RHO_MOVES, "ρ moves"),
    "gate_shut": Trigger(Event.GATE_SHUT, "the gate is shut"),
    "delta_above": Trigger(Event.DELTA_PASSES, "|δ| passes a bound", ("bound",)),
    "visit": Trigger(Event.STATE_REACHED, "a state or pair is visited", ("state", "action")),
    "reward": Trigger(Event.REWARD_ARRIVES, "a reward arrives", ("bound",)),
    "greedy_changes": Trigger(Event.GREEDY_CHANGES, "a greedy action changes"),
    "episode_ends": Trigger(Event.EPISODE_ENDS, "an episode ends"),
    "sweep_ends": Trigger(Event.PAIR_TRIED, "a sweep ends"),
}


class Stopped(NamedTuple):
    """Where and why a run until a condition ended."""

    met: bool
    step: int
    text: str


class Until(Spec):
    """Stop after the first step at which this happens."""

    when: Literal[tuple(CONDITIONS)]  # type: ignore[valid-type]
    bound: Number | None = Field(
        None, description="For `delta_above`: what |δ| must exceed. For `reward`: the least that counts; 0 never does."
    )
    state: Name | None = Field(None, description="For `visit`: the state to arrive in or, with `action`, to act in.")
    action: Name | None = None
    side: Side = 0

    @property
    def happens(self) -> str:
        """The condition in words."""
        if self.when == "visit":
            return f"it takes {self.action} in {self.state}" if self.action else f"it arrives in {self.state}"
        if self.bound is None:
            return CONDITIONS[self.when].happens
        return f"a reward of at least {self.bound:g} arrives" if self.when == "reward" else f"|δ| passes {self.bound:g}"

    def breakpoint_in(self, setup: Setup) -> SideBreakpoint:
        self._check(setup)
        table, event, state_or_pair = setup.task.table, CONDITIONS[self.when].event, NONE
        if self.state and self.action:
            event, state_or_pair = Event.PAIR_TRIED, table.pair_number(self.state, self.action, "until")
        elif self.when == "sweep_ends":
            state_or_pair = table.pair_count - 1
        elif self.state:
            state_or_pair = table.state_number(self.state, "until.state", may_be_final=True)
        bound = -math.inf if self.bound is None else self.bound
        return SideBreakpoint(self.side, Breakpoint(event.value, state_or_pair, float(bound)))

    def outcome(self, status: Status, taken: int, step: int) -> Stopped:
        steps = f"{taken:,} step{'' if taken == 1 else 's'}"
        texts = {
            Status.STOPPED: f"Stopped after {steps}: {self.happens}.",
            Status.DIVERGED: f"Stopped after {steps}: the run diverged.",
            Status.FINISHED: f"Ran {steps} waiting until {self.happens}, and that never happened.",
        }
        return Stopped(status == Status.STOPPED, step, texts[status])

    def _check(self, setup: Setup) -> None:
        setup.check_side(self.side)
        learner = setup.learners[self.side]
        for name in ("bound", "state", "action"):
            if getattr(self, name) is not None and name not in CONDITIONS[self.when].takes:
                raise InputError(f"until.{name}", f"{self.when} takes no {name}")
        needed = {"delta_above": "bound", "visit": "state"}.get(self.when)
        if needed and getattr(self, needed) is None:
            raise InputError(f"until.{needed}", f"{self.when} needs a {needed}")
        if self.when == "rho_moves" and not learner.traits.has_rho:
            raise InputError("until.when", f"{learner.algorithm} has no ρ")
        if self.when == "gate_shut" and not learner.traits.gated:
            raise InputError("until.when", f"{learner.algorithm} has no gate")
        if self.when == "sweep_ends" and learner.traits.acts:
            raise InputError("until.when", f"{learner.algorithm} does not sweep; value-iteration does")


UNTIL = TypeAdapter(Until)
