"""Known variants: what code often does in place of what its author meant."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rlengine.learning.algorithms import ALGORITHMS, TARGET_FORMULAS, Algorithm
from rlengine.learning.learner import GATES, RHO_ERRORS, Learner, load_learner
from rlengine.learning.rule import Target
from rlengine.learning.schedules import Changing
from rlengine.traces.legal_actions import ActionSets, every_action_everywhere
from rlengine.traces.loading import LogInputs
from rlengine.traces.log import Log
from rlengine.traces.replay import NO_MISTAKE, Mistake
from rlengine.traces.tolerance import RHO
from rlengine.traces.transitions import NumberedLog

STATED = "stated"
"""In `Variant.unless`, the stated learner itself."""

_USUAL_GAMMAS = (1.0, 0.9, 0.95, 0.99)
_GATES = {
    "after": "ρ moves when the action is greedy after the Q update",
    "before": "ρ moves when the action was greedy before the Q update",
    "none": "ρ moves on every step, greedy or not",
}
_RHO_ERRORS = {
    "reused": "ρ moves by the same δ as Q",
    "recomputed": "ρ moves by r − ρτ + V(s′) − V(s), computed again from the updated table",
    "recomputed-own": "ρ moves by r − ρτ + V(s′) − V(s), with the old V(s′) and the updated V(s)",
    "reward": "ρ moves by r − ρτ, so it is a running mean of the reward",
}
_CLOCKS = {"decision": "Durations are ignored: every step counts for 1", "time": "Each step counts for its duration"}


class Variant(NamedTuple):
    """Another learner than the stated one, or the same with a mistake."""

    code: str
    text: str
    learner: Learner
    mistake: Mistake = NO_MISTAKE
    actions: ActionSets | None = None
    """The actions that it takes to be legal, if those are not the task's."""
    unless: tuple[str, ...] = ()
    """The codes of simpler variants that make this one needless, if they fit."""


def variants_of(learner: Learner, inputs: LogInputs) -> Iterator[Variant]:
    """The variants that could make a difference to this log. Of several with one code, the first that fits counts."""
    numbered, may_drop_rho = inputs.numbered, not learner.traits.has_rho or _may_lack_rho(inputs.log, learner)
    groups = (_conventions(learner, numbered), _algorithms(learner), _numbers(learner), _ends(learner, numbered))
    for group in (*groups, _traces(learner)):
        for variant in group:
            differs = variant.mistake != NO_MISTAKE or vars(variant.learner) != vars(learner)
            if differs and (variant.learner.traits.has_rho or may_drop_rho):
                yield variant
    if inputs.task and (everywhere := every_action_everywhere(numbered, inputs.max_size)):
        text = "Illegal actions take part in the maximum, with their initial values"
        yield Variant("illegal-actions", text, learner, actions=everywhere)


def _may_lack_rho(log: Log, learner: Learner) -> bool:
    """Whether code with no ρ could have written the log. In rho_after, it can only print the value it began with."""
    printed = np.isfinite(log.print_error[RHO])
    rho, error = log.found[RHO][printed], log.print_error[RHO][printed]
    never_moved = (rho == 0).all() or ((rho == rho[:1]) & (np.abs(rho - learner.initial_rho) <= error)).all()
    return bool(never_moved) and log.results != ("rho_after",)


def _with(learner: Learner, **changes: Any) -> Learner:
    return learner.model_copy(update=changes)


def _as_algorithm(learner: Learner, algorithm: str, **changes: Any) -> Learner:
    """The learner as another algorithm, with those of its settings that still apply."""
    return load_learner({"algorithm": algorithm, **changes}, {"time_scale": 1.0} | learner.settings())


def _setting(learner: Learner, name: str, value: str | float, text: str) -> Variant:
    code = f"{name}={value}" if isinstance(value, str) else f"{name}={value:g}"
    in_place_of_eta = {"eta": None} if name == "beta" else {}
    return Variant(code, text, _with(learner, **{name: value}, **in_place_of_eta))


def _conventions(learner: Learner, numbered: NumberedLog) -> Iterator[Variant]:
    if learner.traits.gated:
        gates = [_setting(learner, "gate", gate, _GATES[gate]) for gate in GATES if gate != learner.gate]
        errors = [_setting(learner, "rho_error", e, _RHO_ERRORS[e]) for e in RHO_ERRORS if e != learner.rho_error]
        yield from gates + errors
        for gate in gates:
            for error in errors:
                both = _with(gate.learner, rho_error=error.learner.rho_error)
                code = f"gate-{both.gate}-and-rho-error-{both.rho_error}"
                yield Variant(code, f"{gate.text}, and {error.text}", both, unless=(gate.code, error.code))
        if learner.gate != "none" and "rho_after" in numbered.log.results:
            text = "An action that ties for best does not always count as greedy, as with a == argmax(Q[s])"
            yield Variant("tie-not-greedy", text, learner, Mistake(tie_not_greedy=True), unless=(STATED,))
    elif learner.traits.learns_rho:
        yield Variant("rho-follows-reward", _RHO_ERRORS["reward"], learner, Mistake(rho_follows_reward=True))
    if numbered.has_durations:
        yield from (_setting(learner, "clock", clock, text) for clock, text in _CLOCKS.items())
    if "reference" in learner.traits.settings:
        yield _setting(learner, "reference", "mean", "ρ is the mean of Q")
        yield _setting(learner, "reference", "max", "ρ is the largest entry of Q")


def _algorithms(learner: Learner) -> Iterator[Variant]:
    # Sarsa's target may make the learner another declared algorithm, and then only one of the two codes is given:
    # the algorithm's for a learner with a ρ, and `sarsa-target` for one without.
    stated = learner.traits
    on_policy_twin = next((name for name, other in ALGORITHMS.items() if _is_on_policy_twin(other, stated)), None)
    for name, algorithm in ALGORITHMS.items():
        can_be_replayed = algorithm.target not in (Target.OTHER_TABLE, Target.ALL_OUTCOMES)
        if can_be_replayed and name != learner.algorithm and (name != on_policy_twin or stated.has_rho):
            yield from _other_algorithm(learner, name, algorithm)
    if not stated.on_policy and not (on_policy_twin and stated.has_rho):
        text = (
            f"The target is Sarsa's: Q(s′, a′) of the action then taken, in place of {TARGET_FORMULAS[stated.target]}"
        )
        yield Variant("sarsa-target", text, learner, Mistake(sarsa_target=True))


def _is_on_policy_twin(other: Algorithm, stated: Algorithm) -> bool:
    is_alike = all(getattr(other, name) == getattr(stated, name) for name in ("after_end", "rho", "gated", "discounts"))
    return is_alike and other.on_policy and not stated.on_policy


def _other_algorithm(learner: Learner, name: str, algorithm: Algorithm) -> Iterator[Variant]:
    code, text = f"algorithm={name}", f"It is {algorithm.title}, {algorithm.formula}"
    if not algorithm.discounts:
        yield Variant(code, text, _as_algorithm(learner, name))
        return
    # With a ρ, γ = 1 would only be one of the algorithms that do not discount.
    usual = [gamma for gamma in _USUAL_GAMMAS if gamma < 1 or not algorithm.has_rho]
    other = _as_algorithm(learner, name)
    for gamma in [learner.gamma] if learner.traits.discounts else usual:
        detail = f", with γ = {gamma:g}{'' if algorithm.has_rho else ' and no ρ'}"
        yield Variant(code, text + detail, _with(other, gamma=gamma))


def _numbers(learner: Learner) -> Iterator[Variant]:
    if learner.traits.learns_rho:
        yield from _wrong_step_size_for_rho(learner)
        yield _setting(learner, "beta", 0.0, "ρ never moves")
        yield _setting(learner, "initial_rho", 0.0, "ρ starts at 0")
    yield from _without_decay(learner)
    if learner.traits.discounts:
        yield from (_setting(learner, "gamma", gamma, f"γ is {gamma:g}") for gamma in _USUAL_GAMMAS)
    yield _setting(learner, "initial_q", 0.0, "Q starts at 0")


def _wrong_step_size_for_rho(learner: Learner) -> Iterator[Variant]:
    if learner.eta is None:
        swapped = _with(learner, alpha=learner.beta, beta=learner.alpha)
        yield Variant("alpha-beta-swapped", "α and β are swapped", swapped)
        yield Variant("rho-moved-by-alpha", "ρ moves by α in place of β", _with(learner, beta=learner.alpha))
    else:
        yield Variant("rho-moved-by-alpha", "ρ moves by α in place of ηα", _with(learner, eta=1.0))
        if 0 < learner.eta <= 1:
            yield _setting(learner, "beta", learner.eta, "ρ moves by η in place of ηα")


def _without_decay(learner: Learner) -> Iterator[Variant]:
    in_force = learner.settings()
    schedules = {name: getattr(learner, name) for name in ("alpha", "beta") if name in in_force}
    starts = {name: schedule.start for name, schedule in schedules.items() if isinstance(schedule, Changing)}
    singles = [
        _setting(learner, name, start, f"{'α' if name == 'alpha' else 'β'} stays at {start:g} and does not decay")
        for name, start in starts.items()
    ]
    yield from singles
    if len(singles) > 1:
        codes = tuple(variant.code for variant in singles)
        yield Variant("constant-step-sizes", "α and β do not decay", _with(learner, **starts), unless=codes)


def _traces(learner: Learner) -> Iterator[Variant]:
    if not learner.trace_decay:
        return
    yield _setting(learner, "trace_decay", 0.0, "Its traces move no other entry")
    if learner.traits.discounts and learner.gamma:
        undiscounted = _with(learner, trace_decay=learner.trace_decay / learner.gamma)
        yield Variant("traces-fade-by-lambda", "Its traces fade by λ, not by γλ", undiscounted)
    if not learner.traits.restarts:
        text = "Its traces are not cleared when an episode ends"
        yield Variant("traces-outlive-episodes", text, learner, Mistake(traces_outlive_episodes=True))


def _ends(learner: Learner, numbered: NumberedLog) -> Iterator[Variant]:
    restarts = learner.traits.restarts
    if numbered.transitions.terminated.any():
        text = "It bootstraps past the end of an episode: the target reads Q in the state where the episode ended"
        yield Variant("bootstraps-past-end", text, learner, Mistake(after_end="state-reached"))
        if restarts:
            text = "The end of an episode is worth 0, where a learner with a ρ reads Q in the restart state"
            yield Variant("end-worth-zero", text, learner, Mistake(after_end="zero"))
        else:
            text = "It bootstraps past the end of an episode: the target reads Q in the next episode's first state"
            yield Variant("bootstraps-from-restart", text, learner, Mistake(after_end="restart-state"))
            yield _setting(learner, "terminal_value", 0.0, "The end of an episode is worth 0")
    if numbered.log.truncated.any():
        text = "A time limit is taken for an end: on a truncated row the target leaves out V(s′)"
        yield Variant("time-limit-as-end", text, learner, Mistake(time_limit_ends=True))
        if restarts:
            both = Mistake(after_end="zero", time_limit_ends=True)
            yield Variant("time-limit-as-end", f"{text}, and an end is worth 0", learner, both)
