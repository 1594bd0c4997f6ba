"""A check as a person reads it, on a page or in a terminal."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlengine.inputs import listing
from rlengine.learning.wording import setting_in_words
from rlengine.traces import Check, CheckReport, report
from rlengine.traces.log import RESULTS

from .explanation import Equation, Explanation, explain
from .learners import agent_chips
from .numbers import count, fixed

_MOST_STATES, _MOST_ACTIONS, _MOST_UNCOVERED = 200, 12, 30


class ComparedResult(NamedTuple):
    column: str
    expected: float
    found: float
    differs: bool


class LearnedEntry(NamedTuple):
    value: float
    greedy: bool
    covered: bool


class CheckView:
    """What the page and the command show of a check."""

    def __init__(self, check: Check) -> None:
        self.check, self.report = check, report(check)
        self.table = check.learned.agent.task.table
        self.actions = self.table.actions[:_MOST_ACTIONS]

    @property
    def has_learner(self) -> bool:
        """False if none was stated and the results do not tell which it is."""
        check = self.check
        return check.inputs.is_stated or check.stated is None or check.diagnosis.judged_as is not None

    @property
    def chips(self) -> list[str]:
        """The learner in a few words. A log holds its own actions, so ε plays no part."""
        if not self.has_learner:
            return []
        learner = self.check.learner
        named = [chip for chip in agent_chips(self.check.learned.agent) if not chip.startswith("ε")]
        if learner.time_scale != 1 and learner.traits.has_rho:
            named.append(setting_in_words(learner, "time_scale"))
        return named

    @property
    def about_transitions(self) -> str:
        """For a log that is sound: whether its transitions were checked too."""
        if self.report["verdict"] != "sound":
            return ""
        if self.report["checked_transitions"]:
            return "The task can make every transition."
        return "" if self.check.inputs.task else "The transitions themselves were not checked, as no task was given."

    @cached_property
    def explanation(self) -> Explanation | None:
        """The update that should have been made in the first row that differs."""
        if not (wrong := self.check.mismatch):
            return None
        worked = explain(wrong.agent.task, wrong.agent.learner, wrong.update[0])
        # A log does not say why an action was taken, or why it led where it did.
        afterword = "The episode ended." if wrong.update["terminated"][0] else ""
        return replace(worked, story=worked.story._replace(verb="took", afterword=afterword))

    @property
    def compared(self) -> list[ComparedResult]:
        """The expected results beside the log's own, in the first row that differs."""
        log, wrong = self.check.inputs.log, self.check.mismatch
        return [
            ComparedResult(
                name, float(wrong.update[name][0]), float(log.found[place, wrong.row]), place == wrong.reason
            )
            for place, name in enumerate(RESULTS)
            if wrong and name in self.report["checked_columns"] and np.isfinite(log.print_error[place, wrong.row])
        ]

    @cached_property
    def q_rows(self) -> dict[str, list[LearnedEntry | None]]:
        agent = self.check.learned.agent
        q, visits, greedy = agent.entries["q"], agent.entries["visits"], agent.policy
        rows = {}
        for state, name in enumerate(self.table.states[:_MOST_STATES]):
            pairs = map(self.table.legal(state).get, self.actions)
            rows[name] = [None if at is None else LearnedEntry(q[at], greedy[at], visits[at] > 0) for at in pairs]
        return rows

    @property
    def left_out(self) -> str:
        """A sentence on the part of the Q table that is not shown, if there is one."""
        states, actions = len(self.table.states), len(self.table.actions)
        if states <= _MOST_STATES and actions <= _MOST_ACTIONS:
            return ""
        shown = f"{len(self.q_rows)} of {count(states)} states and {len(self.actions)} of {count(actions)} actions"
        return f"Shown are {shown}. The whole table is in the JSON of rholab check and of the API."

    @property
    def coverage(self) -> str:
        """A sentence on the pairs that no row updates."""
        uncovered, pairs = self.report["uncovered"], count(self.table.pair_count)
        if not uncovered:
            return f"The data covers every pair of a state and an action, {pairs} in all."
        named = listing((f"({pair['state']}: {pair['action']})" for pair in uncovered), _MOST_UNCOVERED)
        return (
            f"The data never covers {count(len(uncovered))} of {pairs} pairs, which keep their initial value: {named}"
        )

    def lines(self) -> Iterator[str]:
        """The whole check as plain text, for a terminal."""
        yield self.report["summary"]
        if self.chips:
            yield f"Judged as: {'; '.join(self.chips)}"
        yield from findings_as_text(self.report)
        if self.explanation:
            yield from ("", *_worked_out(self.explanation), "")
            table = [
                (row.column, repr(row.expected), repr(row.found), "differs" * row.differs) for row in self.compared
            ]
            yield from _aligned([("", "expected", "found", ""), *table])
            yield ""
        yield from (f"Explained by {each['code']}: {each['text']}" for each in self.report["explained_by"])
        yield from (notice["text"] for notice in self.report["notices"])
        yield from filter(None, [self.about_transitions])
        if self.check.stated is None:
            rows = [(name, *(fixed(cell and cell.value) for cell in cells)) for name, cells in self.q_rows.items()]
            yield from ("", *_aligned([("Q", *self.actions), *rows]), "")
            rho = "" if self.report["rho"] is None else f"ρ = {fixed(self.report['rho'], 4)}"
            rho += " (in doubt: see above)" * bool(self.check.learned.doubts)
            yield from filter(None, (self.left_out, rho, self.coverage))


def findings_as_text(checked: CheckReport) -> Iterator[str]:
    """The fitted rule and the findings, as plain text."""
    if checked["fitted"]:
        yield checked["fitted"]["text"]
    for finding in checked["findings"]:
        yield from ("", f"{'Fault' if finding['fault'] else 'Hint'}: {finding['title']}", f"  {finding['text']}")


def _worked_out(explanation: Explanation) -> Iterator[str]:
    story = explanation.story
    yield f"In {story.state} it took {story.action}, received {story.reward} and landed in {story.next_state}."
    for line in explanation.lines:
        if isinstance(line, Equation):
            terms = ((term.operator, f"({term.text})" if term.bracketed else term.text) for term in line.terms)
            parts = (line.name, "=", *itertools.chain(*terms), line.sign if line.terms else "", line.result.text)
        else:
            parts = (line.action, line.text)
        yield "  " + " ".join(filter(None, parts))


def _aligned(rows: list[tuple[str, ...]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        yield "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip()
