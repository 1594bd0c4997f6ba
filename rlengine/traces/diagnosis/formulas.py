"""The rules that the code follows, written out."""

from rlengine.learning.learner import Learner
from rlengine.learning.schedules import Changing, Decay
from rlengine.learning.wording import course_of
from rlengine.numerals import significant
from rlengine.traces.diagnosis.moves import StepSize, UnknownDecay
from rlengine.traces.diagnosis.q_rule import RuleForQ
from rlengine.traces.diagnosis.rho_rule import RuleForRho

GATES = {
    "after": "when the action is greedy after the update",
    "before": "when the action was greedy before the update",
    "none": "on every step",
    "argmax": "when the action is greedy, but not at every tie",
    "not-exploring": "only when the step did not take the exploring branch",
    "one-entry": "when one particular entry does",
    "largest": "when the largest entry does",
}
RHO_ERRORS = {
    "reused": "the same δ as Q",
    "recomputed": "r − ρ + V(s′) − V(s) from the updated table",
    "recomputed-own": "r − ρ + V(s′) − V(s) with the old V(s′)",
    "reward": "r − ρ",
}
_VALUES = {
    "next_value": "max Q(s′)",
    "next_tried": "max Q(s′)",
    "next_taken": "Q(s′,a′)",
    "own_value": "max Q(s)",
    "next_argmax": "argmax Q(s′)",
    "next_same": "Q(s′,a)",
    "next_least": "min Q(s′)",
    "next_expected": "Σ π(a′|s′)·Q(s′,a′)",
}
_COUNTERS = {"step": "over time", "pair_visits": "with the pair's visits", "state_visits": "with the state's visits"}


def number(value: float) -> str:
    return significant(value, 6)


def size_in_words(size: StepSize) -> str:
    if isinstance(size, UnknownDecay):
        return f"{significant(size.start, 3)} at first, falling {_COUNTERS[size.counter]}"
    if isinstance(size, Decay) and not size.per:
        return f"{number(size.start)} at first and half that after {size.half_at:,.6g}"
    if isinstance(size, Changing):
        return number(size.start) + course_of(size, in_full=True)
    return number(size)


def rules_in_words(rule: RuleForQ, for_rho: RuleForRho | None) -> str:
    """For example, "Your code sets Q to Q + 0.7·(r + 0.95·max Q(s′) − Q)."."""
    terms = [(rule.reward, "r"), (-rule.rho, "ρ"), (rule.gamma, _VALUES[rule.target]), (-rule.own, "Q")]
    error = " ".join(_term(weight, name) for weight, name in [*terms, (rule.constant, "")] if weight)
    decays = isinstance(rule.alpha, Changing | UnknownDecay)
    move = f"{'α' if decays else size_in_words(rule.alpha)}·({error.removeprefix('+ ')})"
    text = f"Your code sets Q to {'Q + ' if rule.keeps else ''}{move}"
    text += f", where α is {size_in_words(rule.alpha)}." if decays else "."
    if rule.target == "next_expected" and rule.epsilon is not None:
        text += f" π is ε-greedy, with ε = {number(rule.epsilon)}."
    if for_rho and for_rho.gate == "largest":
        text += " ρ is the largest entry of Q."
    elif for_rho and for_rho.beta != 0:
        size = f"{'η = ' if for_rho.follows_alpha else ''}{size_in_words(for_rho.beta)}"
        text += f" It moves ρ by {'ηα' if for_rho.follows_alpha else 'β'} times {RHO_ERRORS[for_rho.error]}"
        text += f", {GATES[for_rho.gate]}, with {'' if for_rho.follows_alpha else 'β = '}{size}."
    return text


def learner_in_words(learner: Learner) -> str:
    """The rules of a learner that the code is known to follow."""
    rule = RuleForQ.of(learner)
    text = rules_in_words(rule, RuleForRho.of(learner, rule) if learner.traits.learns_rho else None)
    traces = f" with traces, λ = {number(learner.trace_decay)}" if learner.trace_decay else ""
    return f"{text} That is {learner.traits.title}{traces}."


def _term(weight: float, name: str) -> str:
    size = number(abs(weight))
    return f"{'+' if weight > 0 else '−'} {name if size == '1' and name else f'{size}·{name}'.rstrip('·')}"
