"""The workbench at one step of a run, stored or not."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple, cast
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from rlengine import Learner, Run
from rlengine.evaluation.assessment import Assessment
from rlengine.evaluation.notices import divergence
from rlengine.exact import Solution
from rlengine.learning.agent import Agent
from rlengine.learning.records import UPDATE, Choice
from rlengine.learning.wording import labelled, told_apart
from rlengine.runs.entries import EntryHistory
from rlengine.runs.workings import StepRecords, planned_in_last_step, sweep_of
from rlengine.traces import RecordedRun
from rlengine.traces.recordings.recorded_run import RecordedAgent

from ..kinds import draw_world, presenter_of
from . import run_charts, timeline
from .charts import Chart
from .episodes import RecentEpisodes, recent_episodes
from .explanation import Explanation, explain_step, has_choice
from .layers import PictureLayer, agent_paint
from .learners import SIDE_NAMES, agent_chips
from .recorded.own_agent import OwnAgent
from .truth import Truth, truths_at
from .worlds.listing import listing_world
from .worlds.world import World

LAYERS = {
    "q": "Q",
    "v": "V",
    "policy": "Policy",
    "visits": "Visits",
    "delta": "Last δ",
    "optimum": "Against the optimum",
    "table": "Table",
}
_LOG_ROWS = 8
_STEPS_TO_STAY_POOR, _POOR_SHORTFALL = 50_000, 0.1
_FEW_ACTIONS, _MOST_ACTIONS = 6, 200
_ARROWS = {"up": "↑", "right": "→", "down": "↓", "left": "←"}
_CHOICES = {Choice.GREEDY: "", Choice.EXPLORE: "explored", Choice.MANUAL: "by hand", Choice.SWEEP: ""}


class View(BaseModel):
    """What a person is looking at. The page's address holds it."""

    step: int | None = Field(None, ge=0, description="None follows the latest step.")
    layer: Literal[PictureLayer, "table"] = "q"
    focus: int | None = Field(None, ge=0, description="In a large world, a pair to show. None follows the agent.")
    entry: int | None = Field(None, ge=0, description="The pair whose history is open.")
    side: int = Field(0, ge=0, description="Whose entry that is.")
    planned: str | None = Field(
        None, pattern=r"^\d{1,16}\.\d{1,4}$", description="A step and which of its planning updates is open, as 120.3."
    )
    present: Literal["both", "world", "update", "figures", "charts", "log"] | None = None
    tab: Literal["findings", "update"] | None = Field(None, description="For a recording. None: findings at its end.")

    @property
    def query(self) -> str:
        return urlencode(self.model_dump(exclude_defaults=True))

    def planned_in(self, agent: Agent) -> int | None:
        """How many of the planning updates after the agent's latest step are shown as made. None stands for all."""
        step, number = map(int, self.planned.split(".")) if self.planned else (None, 0)
        count = len(planned_in_last_step(agent)) if step == agent.step else 0
        return number if count and number <= count else None


class ActionButton(NamedTuple):
    name: str
    key: str
    legal: bool


class LogRow(NamedTuple):
    update: dict[str, Any]
    state: str
    action: str
    choice: str


@dataclass(frozen=True)
class Side:
    """One learner's part of the workbench."""

    number: int
    title: str
    agent: Agent
    view: View
    truth: Truth | None
    records: StepRecords | None
    """None before the first step."""
    leader: str = ""
    """The name of the learner whose transitions it learns from, if that is another."""
    own: OwnAgent | None = None
    """Set if this is the user's own agent."""

    @property
    def name(self) -> str:
        return SIDE_NAMES[self.number]

    @property
    def chips(self) -> list[str]:
        return self.own.chips if self.own else agent_chips(self.agent)

    @property
    def labelled_learner(self) -> Learner:
        return labelled(self.agent.learner, self.agent.task)

    @property
    def settings(self) -> list[str]:
        """The chips that its title does not already say."""
        return self.chips if self.own else self.chips[1:]

    @property
    def has_values(self) -> bool:
        """Whether it is after the return of an episode, so that gains and ρ say nothing about it."""
        return Assessment(self.agent).has_values

    @property
    def acts(self) -> bool:
        return self.agent.learner.traits.acts

    @property
    def recent_episodes(self) -> RecentEpisodes:
        return recent_episodes(self.agent)

    @property
    def aim(self) -> Solution | None:
        """The optimum of the learner's objective, unless it was worked out before an edit to the learner."""
        return self.truth.aim if self.truth and self.truth.learner is self.agent.learner else None

    @property
    def does_as_well(self) -> bool:
        """Whether the greedy policy gets from the start what the best one gets, by the learner's own objective."""
        if not self.truth or (self.agent.learner.traits.discounts and not self.has_values):
            return False
        greedy, best = self._greedy_and_best(self.truth)
        return greedy is not None and best is not None and math.isclose(greedy, best)

    @property
    def stays_poor(self) -> bool:
        """Whether, after many steps, the greedy policy is still far from the best, so that other settings may help."""
        if not (self.truth and self.truth.differing and self.acts) or self.agent.step < _STEPS_TO_STAY_POOR:
            return False
        greedy, best = self._greedy_and_best(self.truth)
        return best is not None and (greedy is None or best - greedy > _POOR_SHORTFALL * abs(best))

    def _greedy_and_best(self, truth: Truth) -> tuple[float | None, float | None]:
        if self.has_values:
            return truth.figures["greedy_value"], truth.figures["optimal_value"]
        return truth.figures["greedy_gain"], truth.figures["optimal_gain"]

    @cached_property
    def world(self) -> World:
        agent, view = self.agent, self.view
        selected = view.entry if view.side == self.number else None
        layer = "q" if view.layer == "visits" and not self.acts else view.layer
        paint = agent_paint(agent, layer, selected, self.aim, view.planned_in(agent))
        if view.layer == "table":
            return listing_world(agent.task, paint, view.focus, agent.entries)
        return draw_world(agent.task, paint, view.focus)

    @cached_property
    def explanation(self) -> Explanation | None:
        if not self.records:
            return None
        if self.own:
            return self.own.explanation
        return explain_step(self.records, self.leader, self.view.planned_in(self.agent))

    @cached_property
    def log(self) -> list[LogRow]:
        """The last few updates, the latest first."""
        task, names = self.agent.task, UPDATE.names or ()
        choices = _CHOICES | ({Choice.EXPLORE: "not greedy"} if self.own else {})  # Its reasons are not known.
        updates = (
            dict(zip(names, values, strict=True)) for values in self.agent.recent[: -_LOG_ROWS - 1 : -1].tolist()
        )
        return [
            LogRow(
                each,
                task.label(each["state"]),
                task.table.pair_names(each["pair"])[1],
                choices[each["choice"]] if has_choice(task, each["state"]) else "",
            )
            for each in updates
        ]


class Frame:
    """All that `workbench/frame.html` shows of a run at one step."""

    def __init__(
        self,
        run: Run,
        view: View,
        history: EntryHistory | None = None,
        message: str = "",
        *,
        waits: bool = False,
        name: str = "",
    ) -> None:
        """Gather what the workbench shows. The latest moment is not copied, so render this before the run goes on.

        With `waits`, a small task's exact figures are worked out now, for a page that will not ask again.
        `name` is the one that a person gave the session.
        """
        self.run, self.view, self.history, self.message, self.name = run, view, history, message, name
        self.moment = run.head if view.step is None else run.at(view.step)
        self.task, self.step, agents = self.moment.task, self.moment.step, self.moment.agents
        self.presenter = presenter_of(self.task)
        titles = told_apart([labelled(agent.learner, agent.task) for agent in agents])
        truths, self.wants_truth = truths_at(run, self.moment, waits)
        leader = SIDE_NAMES[0] if self.moment.shared else ""
        self.sides = [
            Side(
                number,
                titles[number],
                agent,
                view,
                truths[number] if truths else None,
                StepRecords(run, self.moment, number) if len(agent.recent) else None,
                leader if number else "",
            )
            for number, agent in enumerate(agents)
        ]
        self.own = OwnAgent(run, cast(RecordedAgent, agents[0])) if isinstance(run, RecordedRun) else None
        if self.own:
            self.sides[0] = replace(self.sides[0], title="Your agent", own=self.own)
            self.wants_truth |= self.own.wants_diagnosis

    @property
    def title(self) -> str:
        return self.own.title if self.own else self.task.title

    @property
    def shows_findings(self) -> bool:
        if not self.own or self.view.present:
            return False
        return self.view.tab == "findings" if self.view.tab else not self.is_past

    @property
    def is_past(self) -> bool:
        return self.step < self.run.steps

    @cached_property
    def sweeper(self) -> Side | None:
        """The first learner that sweeps the table, and takes no actions."""
        return next((side for side in self.sides if not side.acts), None)

    @property
    def sweep(self) -> int:
        """The sweep that the step shown belongs to."""
        return sweep_of(self.step, self.task.table)

    @property
    def charts(self) -> list[Chart]:
        return run_charts.charts(self.moment.agents, [side.truth for side in self.sides])

    @property
    def divergence(self) -> str:
        if self.own and self.moment.diverged and self.run.steps < len(self.own.run.recording):
            return f"Step {self.run.steps + 1:,} makes a number infinite or NaN, so no more can be shown."
        return divergence(self.moment.agents)["text"] if self.moment.diverged else ""

    @property
    def differing_values(self) -> list[str]:
        """Which of Q and ρ the learners differ in. An edit or an initial value can do that before any update does."""
        first, *others = self.moment.agents
        rhos = [agent.rho for agent in self.moment.agents if agent.rho is not None]
        differs = {
            "Q": any(self.moment.differ(other.entries["q"], first.entries["q"]).any() for other in others),
            "ρ": self.moment.differ(rhos[1:], rhos[:1]).any(),
        }
        return [name for name in differs if differs[name]]

    @property
    def entry_chart(self) -> Chart | None:
        return run_charts.entry_chart(self.history) if self.history else None

    @property
    def marks(self) -> list[timeline.Mark]:
        return self.own.marks if self.own else timeline.marks(self.run)

    @property
    def edits_here(self) -> list[str]:
        return timeline.edits_at(self.run, self.step)

    @property
    def actions(self) -> list[ActionButton]:
        """A button for each legal action. A task with few actions shows them all, so that the buttons stay in place."""
        if not self.sides[0].acts:
            return []
        table = self.task.table
        legal = table.legal(self.moment.agents[0].state_number)
        names = list(table.actions if len(table.actions) <= _FEW_ACTIONS else islice(legal, _MOST_ACTIONS))
        initials = [name[0].upper() for name in names]
        if set(names) <= set(_ARROWS):
            keys = [_ARROWS[name] for name in names]
        elif len(set(initials)) == len(names) and all(initial.isalpha() for initial in initials):
            keys = initials
        else:
            keys = [str(number) if number < 10 else "" for number in range(1, len(names) + 1)]
        return [ActionButton(name, key, name in legal) for name, key in zip(names, keys, strict=True)]
