"""One update in words and with its own numbers. Every number is one that the loop recorded."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

from rlengine import Learner, Task
from rlengine.arrays import NONE
from rlengine.learning.agent import Agent
from rlengine.learning.algorithms import TARGET_FORMULAS
from rlengine.learning.records import UPDATE, Choice
from rlengine.learning.rule import Target
from rlengine.learning.schedules import Changing, Per, schedule_of, scheduled
from rlengine.numerals import MINUS, significant
from rlengine.runs.workings import StepRecords, planned_in_last_step, sweep_of

from ..kinds import presenter_of
from .numbers import fixed, places_for, plain, read
from .workings import TABLE_NAMES, WorkingTable, working_tables

_VERBS = {Choice.GREEDY: "greedily chose", Choice.EXPLORE: "explored", Choice.MANUAL: "was told to take"}
_REFERENCES = {"mean": "the mean of Q", "max": "the largest Q"}
_VERBS_BY_EXPLORATION = {"softmax": "drew", "ucb": "chose"}


class Term(NamedTuple):
    """One number in an equation, with the label beneath it."""

    operator: str
    """What stands before it: nothing, +, − or ×."""
    value: float
    text: str
    label: str = ""
    colour: str = ""

    @property
    def bracketed(self) -> bool:
        return bool(self.operator) and self.text.startswith(MINUS)


class Equation(NamedTuple):
    name: str
    terms: Sequence[Term]
    result: Term
    places: int
    rule: str = ""

    @property
    def sign(self) -> str:
        """The sign before the result: ≈ if the rounded terms would give another last digit, and otherwise =."""
        products: list[float] = []
        for term in self.terms:
            if term.operator == "×":
                products[-1] *= read(term.text)
            else:
                products.append(-read(term.text) if term.operator == MINUS else read(term.text))
        total = sum(products)
        if abs(total) < 1e-12 * max(map(abs, products), default=0):
            total = 0
        return "=" if math.isfinite(total) and fixed(total, self.places) == self.result.text else "≈"


class Remark(NamedTuple):
    """A line of words among the equations, such as whether the gate let ρ move."""

    action: str
    text: str
    moves: bool = False
    is_wrong: bool = False


class Story(NamedTuple):
    """The parts of the sentence that says what happened in a step."""

    state: str
    verb: str
    action: str
    reward: str
    duration: str
    next_state: str
    afterword: str
    kind: Literal["step", "planned", "sweep"] = "step"


@dataclass(frozen=True)
class Explanation:
    """What `update.html` shows of one update."""

    story: Story
    lines: list[Equation | Remark]
    step: int
    tables: Sequence[WorkingTable] | None = None
    """The small tables beside the equations. None for a learner that never has any."""
    planned: tuple[int, int] | None = None
    """For a planning update: its number, and how many followed the step."""


def explain_step(records: StepRecords, leader: str = "", planned: int | None = None) -> Explanation:
    """Explain a learner's latest step with its workings, or the planning update of that number which followed it."""
    task, learner, update = records.task, records.learner, records.update
    if planned:
        updates = planned_in_last_step(records.agent)
        return replace(explain(task, learner, updates[planned - 1]), planned=(planned, len(updates)))
    explanation = explain(task, learner, update, leader) if learner.is_plain else _with_workings(records, leader)
    if not leader and (epsilon := _changing_epsilon(records.agent)) is not None:
        afterword = f"{explanation.story.afterword} ε is now {significant(epsilon, 3)}.".strip()
        return replace(explanation, story=explanation.story._replace(afterword=afterword))
    return explanation


def _changing_epsilon(agent: Agent) -> float | None:
    """Return the ε for a choice in the agent's present state, if it follows a schedule."""
    learner, starts, state = agent.learner, agent.task.table.pair_start, agent.state_number
    if learner.exploration != "epsilon-greedy" or not isinstance(learner.epsilon, Changing):
        return None
    visits = int(agent.entries["visits"][starts[state] : starts[state + 1]].sum())
    return scheduled(schedule_of(learner.epsilon, Per.STEP), agent.step, int(agent.cursor["episodes"][0]), visits)


def _with_workings(records: StepRecords, leader: str) -> Explanation:
    task, learner, update = records.task, records.learner, records.update
    own = records.actions[records.actions["pair"] == update["pair"]]
    picked = float(own[0]["q_second" if update["picked_table"] else "q_first"]) if len(own) else None
    return replace(explain(task, learner, update, leader, picked), tables=working_tables(records))


def explain(task: Task, learner: Learner, record: Any, leader: str = "", picked: float | None = None) -> Explanation:
    """Explain `record`, an `UPDATE` that `learner` made.

    `leader` names another learner that chose its action. `picked` is the entry in the table that Double Q updated.
    """
    update = SimpleNamespace(**dict(zip(UPDATE.names or (), record.item(), strict=True)))
    arithmetic = _Arithmetic(learner, update, timed=task.table.has_durations and learner.clock == "time")
    story = _story(task, learner, record, update, leader)
    if update.choice == Choice.SWEEP:
        return Explanation(story, arithmetic.backup(), update.step)
    if learner.traits.target == Target.OTHER_TABLE:
        return Explanation(story, arithmetic.double_q(picked), update.step)
    is_after_return = task.table.has_episodes and not learner.traits.has_rho
    ending_lines = (
        [Remark(story.action, arithmetic.greedy("after"))] if is_after_return else arithmetic.rho(story.action)
    )
    return Explanation(story, [arithmetic.delta(), arithmetic.q(), *ending_lines], update.step)


def _story(task: Task, learner: Learner, record: Any, update: SimpleNamespace, leader: str) -> Story:
    table, restart = task.table, task.label(update.resume_state)
    story = Story(
        state=task.label(update.state),
        verb="",
        action=table.actions[table.pair_action[update.pair]],
        reward=plain(update.reward),
        duration=plain(update.duration) if update.duration != 1 else "",
        next_state=task.label(update.next_state),
        afterword="",
    )
    if update.choice == Choice.SWEEP:
        place = f"Sweep {sweep_of(update.step, table):,}, pair {update.pair + 1:,} of {table.pair_count:,}"
        return story._replace(verb=place, kind="sweep")
    if update.choice == Choice.PLANNED:
        ending = f"That ended an episode{f', and one began in {restart}' * learner.traits.restarts}."
        return story._replace(afterword=ending * update.terminated, kind="planned")
    ending = f"The episode ended, and a new one starts in {restart}." * update.terminated
    if update.truncated:
        ending = f"A time limit cut the episode off: s′ still counts, and a new one starts in {restart}."
    return story._replace(
        verb=_verb(learner, update, leader) if has_choice(task, update.state) else "could only take",
        afterword=f"{presenter_of(task).explain_move(record)} {ending or _next_action(task, learner, update)}".strip(),
    )


def _next_action(task: Task, learner: Learner, update: SimpleNamespace) -> str:
    """Name the a′ that Sarsa read. One that is not greedy is what sets its update apart from Q-learning's."""
    if learner.traits.target != Target.NEXT_ACTION or update.next_pair == NONE:
        return ""
    # If s′ is s, then the largest Q in s′ has changed since a′ was read. Traces may have changed it in any s′.
    best = update.best_before if update.next_state == update.state else update.next_value_after
    remark = ", which is not greedy" if update.next_value < best and not learner.trace_decay else ""
    return f"Its next action a′ is {task.table.pair_names(update.next_pair)[1]}{remark}."


def has_choice(task: Task, state: int) -> bool:
    """Whether a state may have more than one action, so that it makes sense to speak of exploring there."""
    table = task.table
    return not table.has_outcomes or bool(table.pair_start[state + 1] - table.pair_start[state] > 1)


def _verb(learner: Learner, update: SimpleNamespace, leader: str) -> str:
    if leader and update.choice != Choice.MANUAL:
        return f"followed {leader} and took"
    if learner.exploration in _VERBS_BY_EXPLORATION and update.choice != Choice.MANUAL:
        return _VERBS_BY_EXPLORATION[learner.exploration]
    if learner.traits.on_policy and update.choice == Choice.GREEDY and update.q_before < update.best_before:
        return "had already chosen"  # The action was greedy when Sarsa chose it, one update earlier.
    return _VERBS[update.choice]


class _Arithmetic:
    """The arithmetic of one update, line by line."""

    def __init__(self, learner: Learner, update: SimpleNamespace, timed: bool) -> None:
        self.learner, self.traits, self.update, self.timed = learner, learner.traits, update, timed
        self.places = places_for(update.reward, update.rho_before, update.next_value, update.q_before)
        # ρ is multiplied by τ, so beside long durations it needs more decimals.
        self.rho_places = self.places + min(max(int(math.log10(update.tau)), 0), 12)

    def delta(self, before: Term | None = None) -> Equation:
        update = self.update
        before = before or self._term(MINUS, update.q_before, "Q(s, a)", "entry")
        return Equation("δ", [*self._target(self._next_label()), before], self._term("", update.delta), self.places)

    def _target(self, next_label: str) -> list[Term]:
        update, terms = self.update, self._reward_less_rho()
        if self.traits.discounts:
            terms.append(_factor(update.discount, "γ^τ" if self.timed else "γ", "+"))
        return [*terms, self._term("×" if self.traits.discounts else "+", update.next_value, next_label, "next")]

    def q(self) -> Equation:
        return self._moved("Q", self.update.q_before, self.update.q_after)

    def _moved(self, name: str, before: float, after: float) -> Equation:
        update = self.update
        terms = [self._term("", before, colour="entry"), _factor(update.alpha, "", "+"), self._term("×", update.delta)]
        return Equation(f"{name}(s, a)", terms, self._term("", after), self.places, f"{name} + αδ")

    def double_q(self, picked: float | None) -> list[Equation | Remark]:
        update, name = self.update, TABLE_NAMES[self.update.picked_table]
        if picked is None:  # A planning update keeps only the mean of the tables, so the entry is read back from δ.
            target = update.reward + update.discount * update.next_value
            picked = 0.0 if math.isclose(target, update.delta, rel_tol=1e-12) else target - update.delta
        mean = f"{fixed(update.q_before, self.places)} to {fixed(update.q_after, self.places)}"
        return [
            self.delta(self._term(MINUS, picked, f"{name}(s, a)", "entry")),
            self._moved(name, picked, picked + update.alpha * update.delta),
            Remark("", f"The coin picked {name}, and the mean of both tables goes from {mean}"),
        ]

    def backup(self) -> list[Equation | Remark]:
        """Value iteration's step, with the means over the pair's outcomes."""
        update, (reward, *others) = self.update, self._target("mean V(s′)")
        after = self._term("", update.q_after)
        change = [after, self._term(MINUS, update.q_before, colour="entry")]
        return [
            Equation("Q(s, a)", [reward._replace(label="mean reward"), *others], after, self.places),
            Equation("δ", change, self._term("", update.delta), self.places, "new Q − old Q"),
        ]

    def rho(self, action: str) -> list[Equation | Remark]:
        if not self.traits.has_rho:
            return [Remark(action, f"{self.greedy('after')}. There is no ρ")]
        return self._learned_rho(action) if self.traits.learns_rho else self._rho_read_off()

    def _rho_read_off(self) -> list[Equation | Remark]:
        source = _REFERENCES.get(str(self.learner.reference), "one reference entry")
        if self.timed and self.learner.has_auto_time_scale:
            source = f"each change in {source}"
        verdict = Remark("", f"ρ is not learned, but read off the table: {source}")
        return [verdict, self._new_rho([], source + self._over_time_scale())]

    def _learned_rho(self, action: str) -> list[Equation | Remark]:
        update, learner = self.update, self.learner
        moves, gate = update.rho_updated, learner.conventions()["gate"] or "none"
        reason = "There is no gate" if gate == "none" else self.greedy(gate)
        verdict = Remark("" if gate == "none" else action, f"{reason}, so ρ {'moves' if moves else 'stays'}", moves)
        if not moves:
            return [verdict, self._new_rho([], "unchanged")]

        reused = learner.rho_error == "reused"
        before = Term("", update.rho_before, fixed(update.rho_before, self.rho_places + 1), colour="rho")
        terms = [before, _factor(update.beta, operator="+"), self._term("×", update.rho_delta)]
        rule = f"ρ + {'β' if learner.eta is None else 'ηα'}{'δ' if reused else 'e'}{self._over_time_scale()}"
        return [verdict, *([] if reused else [self._rho_error()]), self._new_rho(terms, rule)]

    def _rho_error(self) -> Equation:
        update, terms = self.update, self._reward_less_rho()
        if self.learner.rho_error == "recomputed":
            terms.append(self._term("+", update.next_value_after, "new V(s′)", "next"))
        elif self.learner.rho_error == "recomputed-own":
            terms.append(self._term("+", update.next_value, "old V(s′)", "next"))
        if self.learner.rho_error != "reward":
            terms.append(self._term(MINUS, update.best_after, "new V(s)", "entry"))
        return Equation("e", terms, self._term("", update.rho_delta), self.places)

    def _new_rho(self, terms: Sequence[Term], rule: str) -> Equation:
        rho, places = self.update.rho_after, self.rho_places + 1
        return Equation("ρ", terms, Term("", rho, fixed(rho, places)), places, rule)

    def _reward_less_rho(self) -> list[Term]:
        """Return the terms r − ρτ, with which both δ and ρ's own error begin."""
        update = self.update
        terms = [Term("", update.reward, plain(update.reward), "reward", "reward")]
        if self.traits.has_rho:
            terms.append(Term(MINUS, update.rho_before, fixed(update.rho_before, self.rho_places), "ρ", "rho"))
            terms += [_factor(update.tau, "τ")] if self.timed else []
        return terms

    def _next_label(self) -> str:
        if self.update.terminated and not self.traits.restarts:
            return "value of the end"
        if self.traits.target == Target.OTHER_TABLE:
            return f"{TABLE_NAMES[1 - self.update.picked_table]}(s′, a′)"
        if self.traits.target != Target.MAXIMUM:
            return TARGET_FORMULAS[self.traits.target]
        return "best Q at restart" if self.update.terminated else "best next Q"

    def _over_time_scale(self) -> str:
        return "" if self.update.time_scale == 1 else f" / T, with T = {self.update.time_scale:.4g}"

    def greedy(self, when: str) -> str:
        update = self.update
        own, best = (update.q_after, update.best_after) if when == "after" else (update.q_before, update.best_before)
        verb = "is" if when == "after" else "was"
        if own >= best:
            return f"{verb} greedy {when} the update"
        places = next((places for places in range(3, 18) if fixed(own, places) != fixed(best, places)), None)
        compared = f"{fixed(own, places)} < {fixed(best, places)}" if places else f"{own!r} < {best!r}"
        return f"{verb} not greedy {when} the update ({compared})"

    def _term(self, operator: str, value: float, label: str = "", colour: str = "") -> Term:
        return Term(operator, value, fixed(value, self.places), label, colour)


def _factor(value: float, label: str = "", operator: str = "×") -> Term:
    """A step size or the like, to three significant digits."""
    return Term(operator, value, plain(value, places_for(value)), label)
