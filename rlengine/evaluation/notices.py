"""What a person should know before trusting a run's numbers. Each notice is given only when it is true."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
from typing_extensions import TypedDict

from rlengine import exact
from rlengine.arrays import Floats
from rlengine.evaluation import answers
from rlengine.evaluation.assessment import Assessment
from rlengine.learning.agent import Agent
from rlengine.learning.rule import Target
from rlengine.learning.schedules import Per, Shape
from rlengine.numerals import significant
from rlengine.tasks.task import Task

FEW_VISITS = 10
_FAR = 0.1
_SHORT_STEP = 0.2
_NOTICEABLE = 1e-5
"""The least difference between two gains, as a share of their size, that is worth a sentence."""
_DRIFT_PERIODS = 3
_LEAST_STEPS_FOR_DRIFT = 1000


class Notice(TypedDict):
    """A caution about a run: a `code` for programs, and a `text` for people."""

    code: str
    text: str


def _distinct_numbers(one: float, other: float) -> tuple[str, str]:
    """Write two numbers with enough digits to tell them apart."""
    digits = next((digits for digits in range(4, 17) if significant(one, digits) != significant(other, digits)), 17)
    return significant(one, digits), significant(other, digits)


def _gain_scale(task: Task, best: exact.Solution) -> float:
    """The size against which a difference in gain is judged. The rewards count too, since a gain may be 0."""
    largest_reward, longest_step = answers.scales(task)
    return max(abs(best.start_gain), 1e-3 * largest_reward / (longest_step if best.timed else 1))


def _reachable_gains(task: Task) -> Floats:
    return answers.solution(task).gain[exact.reachable_states(task.table)]


def depends_on_start(task: Task) -> bool:
    """Whether the best gain differs between states that a run can reach, so that no single ρ describes the task."""
    return bool(np.ptp(_reachable_gains(task)) > _NOTICEABLE * _gain_scale(task, answers.solution(task)))


def _is_per_decision(assessment: Assessment) -> bool:
    return assessment.agent.learner.clock == "decision" and assessment.agent.task.table.has_durations


def _multichain(assessment: Assessment) -> str:
    if assessment.has_values or not depends_on_start(assessment.agent.task):
        return ""
    gains = _reachable_gains(assessment.agent.task)
    low, high = _distinct_numbers(float(gains.min()), float(gains.max()))
    name = "gain" if assessment.agent.rho is None else "ρ"
    return f"The best gain depends on the start, from {low} to {high}, so no single {name} describes this task."


def _rho_far(assessment: Assessment) -> str:
    agent = assessment.agent
    if agent.rho is None or not agent.step:
        return ""
    earns, best, unit = assessment.greedy_gain, assessment.best, ""
    if _is_per_decision(assessment):
        earns = answers.start_gain(agent.task, assessment.packed_policy, timed=False, optional=True)
        best, unit = answers.solution(agent.task, timed=False), " per decision"
    if abs(agent.rho - earns) <= _FAR * max(_gain_scale(agent.task, best), abs(earns), 1e-300):
        return ""
    text = (
        f"ρ is {significant(agent.rho)}, far from the {significant(earns)}{unit} that the greedy policy really earns."
    )
    return f"{text} {_why_rho_is_far(assessment)}".strip()


def _why_rho_is_far(assessment: Assessment) -> str:
    agent, learner = assessment.agent, assessment.agent.learner
    typical = float(agent.cursor["time"][0]) / agent.step
    is_fixed = learner.traits.learns_rho and learner.clock == "time" and not learner.has_auto_time_scale
    if is_fixed and typical / learner.fixed_time_scale < _SHORT_STEP:
        times = float(significant(learner.fixed_time_scale / typical, 1))
        return (
            f"A step here lasts only {significant(typical, 2)} units of time, and ρ moves in proportion: "
            f"try a β about {times:,.0f} times as large, or set the time scale to auto."
        )
    if learner.traits.discounts and learner.gamma < 1:
        return "With a γ below 1, ρ only centres the values."
    return "Differential Sarsa's ρ follows its exploring behaviour." if learner.traits.on_policy else ""


def _drift(assessment: Assessment) -> str:
    """Values drift if their level moved far, and the same way, each of the last times the run doubled in length."""
    agent = assessment.agent
    if agent.step < _LEAST_STEPS_FOR_DRIFT or (assessment.aim and not agent.learner.traits.has_rho):
        return ""
    known = {point.step: point.level for point in agent.curve if math.isfinite(point.level)}
    if 0 not in known:
        return ""
    marks = [max(known) >> back for back in range(_DRIFT_PERIODS, -1, -1)]
    levels = [known[max(step for step in known if step <= mark)] for mark in marks]
    with np.errstate(over="ignore"):
        moves = np.diff(levels)
    # A level that settles moves less and less.
    keeps_going = (moves > 0).all() or (moves < 0).all()
    far = max(answers.scales(agent.task)[0], 1e-300)
    if not keeps_going or np.abs(moves).min() < far / 2 or abs(moves[-1]) < abs(moves[-2]) / 2:
        return ""
    way = "up" if moves[0] > 0 else "down"
    unbounded = (
        " With γ = 1 this task has no finite Q*." if assessment.aim is None else " Rarely visited states go stale."
    )
    before, now = map(significant, levels[-2:])
    return f"The values drift {way}: their level went from {before} to {now}.{unbounded}"


def _gains_if_aim_earns_less(assessment: Assessment) -> tuple[str, str] | None:
    """What the best policy for the learner's own objective earns, and the best gain. None if they are close.

    It is also None for a learner that is after the return of an episode, to which the gain means nothing.
    """
    if assessment.has_values or assessment.aim is None:
        return None
    task, best = assessment.agent.task, assessment.best
    earns = answers.start_gain(task, np.packbits(assessment.aim.policy).tobytes(), optional=True)
    if best.start_gain - earns <= _NOTICEABLE * _gain_scale(task, best):
        return None
    return _distinct_numbers(earns, best.start_gain)


def _discount_prefers_less(assessment: Assessment) -> str:
    agent, learner = assessment.agent, assessment.agent.learner
    if not learner.traits.discounts or _is_per_decision(assessment):
        return ""
    if not (gains := _gains_if_aim_earns_less(assessment)):
        return ""
    text = "This learner aims for the best policy at γ = {:.12g}, which earns {}, not {}.".format(learner.gamma, *gains)
    if agent.task.is_large or agent.task.table.has_episodes:
        return text
    try:
        critical = answers.critical_gamma(agent.task)
    except exact.Unsolvable:
        return text
    if critical is None:
        return f"{text} No γ below 1 cures that."
    return f"{text} Above γ = {significant(critical, 6)} the two agree."


def _per_decision(assessment: Assessment) -> str:
    if not _is_per_decision(assessment):
        return ""
    text = "This learner counts decisions, and per decision is not per unit of time here."
    with suppress(exact.Unsolvable):
        if gains := _gains_if_aim_earns_less(assessment):
            text += " The policy that it aims for earns {} per unit of time, not {}.".format(*gains)
    return text


def _no_reason_to_finish(assessment: Assessment) -> str:
    task = assessment.agent.task
    if not (assessment.agent.learner.traits.restarts and task.table.has_episodes) or answers.must_finish(task):
        return ""
    return "Average reward gives no reason to finish this task: a policy that never ends an episode earns as much."


def _never_ends(assessment: Assessment) -> str:
    if not assessment.has_values or assessment.greedy_steps is not None:
        return ""
    text = "The greedy policy may never end an episode: from the start it can enter a loop that it does not leave."
    return f"{text} Only the time limit cuts it off." if assessment.agent.learner.time_limit else text


def _on_policy(assessment: Assessment) -> str:
    agent, traits = assessment.agent, assessment.agent.learner.traits
    if traits.target not in (Target.NEXT_ACTION, Target.EXPECTATION) or traits.has_rho or not _explores(agent):
        return ""
    return f"{traits.title} learns the values of its exploring behaviour: while it explores, Q need not approach Q*."


def _explores(agent: Agent) -> bool:
    """Whether its ε, temperature or bonus may still be above 0. One that counts visits differs from state to state."""
    amount = agent.rule.exploration.amount
    counts = {Per.STEP: agent.step, Per.EPISODE: int(agent.cursor["episodes"][0]), Per.VISIT: 0}
    if amount.shape in (Shape.CONSTANT, Shape.DECAY):
        return amount.start > 0
    return amount.end > 0 or (amount.start > 0 and counts[Per(amount.per)] < amount.length)


def _time_limit(assessment: Assessment) -> str:
    if not (limit := assessment.agent.learner.time_limit):
        return ""
    return f"The time limit of {limit:,} cuts this run's episodes off. The exact figures are for the task without it."


def _hardly_tried(assessment: Assessment) -> str:
    if not assessment.agent.learner.traits.acts:
        return ""
    reachable = exact.reachable_pairs(assessment.agent.task.table)
    rare = int((reachable & (assessment.agent.entries["visits"] < FEW_VISITS)).sum())
    if not rare:
        return ""
    pairs = f"{rare:,} of {int(reachable.sum()):,} pairs {'was' if rare == 1 else 'were'}"
    return f"{pairs} tried fewer than {FEW_VISITS} times, so no convergence can be claimed."


# The most pressing comes first. Each check returns its text, or nothing if it does not apply.
_CHECKS: dict[str, Callable[[Assessment], str]] = {
    "multichain": _multichain,
    "no_reason_to_finish": _no_reason_to_finish,
    "never_ends": _never_ends,
    "per_decision": _per_decision,
    "discount_prefers_lower_gain": _discount_prefers_less,
    "drift": _drift,
    "rho_far": _rho_far,
    "on_policy": _on_policy,
    "time_limit": _time_limit,
    "hardly_tried": _hardly_tried,
}


def divergence(agents: Sequence[Agent]) -> Notice:
    """The notice for a run of these learners whose next step would overflow."""
    text = "The run diverged: its next step would overflow, so it stays at its last finite one."
    if any(agent.learner.traits.has_rho for agent in agents):
        text += (
            " If steps last long, the usual cause is a β that is too large for them: lower it, or set the time scale "
            "to auto."
        )
    return {"code": "diverged", "text": text}


def notices(assessment: Assessment) -> list[Notice]:
    """The notices that hold for this learner. One that needs an answer which the solver refuses is left out."""
    found: list[Notice] = []
    for code, check in _CHECKS.items():
        with suppress(exact.Unsolvable):
            if text := check(assessment):
                found.append({"code": code, "text": text})
    return found
