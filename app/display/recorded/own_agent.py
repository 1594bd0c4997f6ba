"""What the workbench says of the user's own agent at one step."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rlengine.learning.wording import setting_in_words
from rlengine.traces import Diagnosis, RecordedRun
from rlengine.traces.recordings.recorded_run import RecordedAgent

from ...sessions.diagnoses import latest_diagnosis, steps_diagnosed
from ..explanation import Equation, Explanation, Remark, explain
from ..numbers import count, fixed, places_for
from ..timeline import Mark

_STATED = ("gamma", "alpha", "beta", "eta")


@dataclass(frozen=True)
class OwnAgent:
    run: RecordedRun
    agent: RecordedAgent

    @property
    def title(self) -> str:
        return self.run.recording.header.title

    @property
    def chips(self) -> list[str]:
        """What the user meant: never a default that they did not state."""
        header = self.run.recording.header
        if header.own_rule is not None:
            return ["your own rule", *header.own_rule]
        meant = header.learner
        if meant is None:
            return ["no learner stated"]
        stated = (setting_in_words(meant, name) for name in _STATED if name in meant.named())
        return [f"meant as {meant.traits.title}", *stated]

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        return latest_diagnosis(self.run)

    @property
    def wants_diagnosis(self) -> bool:
        return steps_diagnosed(self.run) < len(self.run.recording)

    @property
    def headline(self) -> str:
        if not self.diagnosis or not self.diagnosis.findings:
            return "What it shows"
        if self.diagnosis.verdict == "sound":
            return "What may hold it back"
        return "What is wrong" if self.diagnosis.verdict == "faulty" else "Why it does not learn"

    @property
    def marks(self) -> list[Mark]:
        findings, last = self.diagnosis.findings if self.diagnosis else [], max(self.run.steps, 1)
        steps = ((min(finding["step"], last), finding["title"]) for finding in findings)
        return [Mark(step=step, percent=100 * step / last, kind="finding", text=title) for step, title in steps]

    def has_told(self, text: str) -> bool:
        """Whether the summary or a finding already has this sentence."""
        assert self.diagnosis
        return any(text in each for each in (self.diagnosis.summary, *(f["text"] for f in self.diagnosis.findings)))

    def is_wrong(self, step: int) -> bool:
        return bool(self.diagnosis and 0 < step <= len(self.diagnosis.wrong) and self.diagnosis.wrong[step - 1])

    @cached_property
    def explanation(self) -> Explanation:
        """What the code did in the latest step and, where the rule is known, what that gives from the same table."""
        agent, own, by_rule = self.agent, self.agent.recent[-1], self.agent.by_rule
        explained = explain(agent.task, agent.learner, own if by_rule is None else by_rule)
        story = explained.story._replace(verb="took")
        if own["terminated"] and self.run.recording.steps["restart_state"][agent.step - 1] < 0:
            story = story._replace(afterword="The episode ended.")
        if not self.run.recording.header.q_type:
            note = "Your Q table was not recorded, so this one follows the rule."
            story = story._replace(afterword=f"{story.afterword} {note}".strip())
        equations = [] if by_rule is None else [line for line in explained.lines if isinstance(line, Equation)]
        if self.diagnosis and self.diagnosis.verdict == "sound" and by_rule is not None:
            # Right code that still differs has a step size which falls by a formula that no learner here has.
            results = ["q_after", "rho_after"]
            if not np.allclose(own[results].item(), by_rule[results].item(), rtol=1e-3, atol=1e-3):
                equations = equations[:1]
        return replace(explained, story=story, lines=[*map(_by_the_rule, equations), self._what_the_code_did()])

    def _what_the_code_did(self) -> Remark:
        agent, own, header = self.agent, self.agent.recent[-1], self.run.recording.header
        is_wrong, told = self.is_wrong(agent.step), self.run.recording.steps[agent.step - 1]
        by_rule = agent.by_rule if is_wrong else None

        def change(name: str, before: float | None, field: str) -> str:
            after, expected = float(own[field]), None if by_rule is None else float(by_rule[field])
            places = places_for(before, after)
            if expected is not None and abs(expected - after) > 1e-9 * abs(expected):
                places = next((each for each in range(places, 12) if fixed(after, each) != fixed(expected, each)), 12)
                rule = f" (the rule gives {fixed(expected, places)})"
            else:
                rule = ""
            if before is None:
                return f"had {name} = {fixed(after, places)}{rule}"
            if before == after:
                return f"left {name} at {fixed(after, places)}{rule}"
            return f"moved {name} from {fixed(before, places)} to {fixed(after, places)}{rule}"

        parts = [change("δ", None, "delta")] if not math.isnan(told["delta"]) else []
        parts += [change("Q(s, a)", own["q_before"], "q_after")] if header.q_type else []
        parts += [change("ρ", own["rho_before"], "rho_after")] if not math.isnan(told["rho_after"]) else []
        parts += self._other_changes()
        text = f"{', '.join(parts) or 'gave no numbers'}."
        judged = self.diagnosis.judged if self.diagnosis else None
        if judged is not None and agent.step <= len(judged) and not judged[agent.step - 1]:
            text += " This step was not judged."
        return Remark("Your code", text, is_wrong=is_wrong)

    def _other_changes(self) -> list[str]:
        agent = self.agent
        changes = agent.journal.latest(1).changes
        others = changes[(changes["pair"] != agent.recent["pair"][-1]) & (changes["before"] != changes["after"])]
        if not len(others):
            return []
        pair, table = int(others["pair"][-1]), agent.task.table
        entry = f"Q({agent.task.label(table.pair_state[pair])}, {table.pair_names(pair)[1]})"
        more = f" and {count(len(others) - 1)} more" if len(others) > 1 else ""
        return [f"set {entry} to {fixed(others['after'][-1])}{more}"]


def _by_the_rule(equation: Equation) -> Equation:
    return equation._replace(rule="by the rule")
