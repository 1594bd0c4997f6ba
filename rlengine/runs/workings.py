"""How one step was worked out: why its action was chosen, what its target read, and what else it changed.

All of it is what the loop recorded, or the task's own rows. `StepRecords` holds it as arrays, and `workings` names it.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import Floats, Ints, Records
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner
from rlengine.learning.records import EMPTY, Choice
from rlengine.learning.rule import Target
from rlengine.learning.updates import Update, Updates
from rlengine.runs.moment import Moment
from rlengine.runs.run import Run
from rlengine.runs.sources import Simulated
from rlengine.tasks.table import Table

MOST_LISTED = 10_000
_UPDATES_AT_ONCE = 2**14


class WeighedAction(TypedDict):
    """One action of a state, as the learner saw it."""

    state: str
    action: str
    q: float
    visits: int
    probability: float
    bonus: float | None
    """What UCB adds to `q`. It is null for other learners, and for an untried action, which goes first."""
    tables: list[float] | None
    """Its entries in Double Q's two tables."""


class BackedUpOutcome(TypedDict):
    """One outcome of the pair that value iteration set. The new Q is Σ probability × (reward + discount × value)."""

    next_state: str
    terminated: bool
    probability: float
    reward: float
    discount: float
    value: float


class TracedEntry(TypedDict):
    state: str
    action: str
    trace: float
    q_before: float
    q_after: float


class Workings(TypedDict):
    """What lies behind one update. A list is empty, and a number is null, where the learner has no such thing."""

    update: Update | None
    actions: list[WeighedAction]
    """Those of s, as they stood when softmax or UCB chose among them. For Double Q, as they stood before the update."""
    next_actions: list[WeighedAction]
    """Those of s′, for a target that reads them all: Expected Sarsa's and Double Q's."""
    table: int | None
    """Which of Double Q's tables was updated: 1 or 2."""
    sweep: int | None
    """It counts from 1."""
    outcomes: list[BackedUpOutcome]
    traces: list[TracedEntry]
    """The entries that have a trace, from the step's own back to the faintest."""
    planned: list[Update]
    """The planning updates that followed, in order."""
    left_out: dict[str, int]
    """For each list that was cut short, how many more it has."""


class SweptOutcomes(NamedTuple):
    """The rows of the task's table that a sweep's step read, with the discount and the V(s′) of each."""

    rows: Ints
    discount: Floats
    value: Floats


class StepRecords:
    """The details of one learner's latest step at a moment. The learner must have taken a step."""

    def __init__(self, run: Run, moment: Moment, side: int) -> None:
        self._history, self._side = run.history, side
        self._chooses = isinstance(moment.source, Simulated) and not (moment.shared and side)
        self.agent = agent = moment.agents[side]
        self.update, self.learner, self.task = agent.recent[-1], agent.last_learner, agent.last_task

    def _options(self, step: int, *, is_next: bool) -> Records:
        options = self.agent.journal.options
        return options[(options["step"] == step) & (options["is_next"] == is_next)] if len(options) else options

    @property
    def actions(self) -> Records:
        """The actions of s just before the update, as `Option`, if the learner weighs them all."""
        return self._options(self.agent.step, is_next=False)

    def choice(self) -> tuple[Learner, Records]:
        """The settings that chose the step's action and, if that was by softmax or UCB, each `Option` that they had."""
        step, learner, recent = self.agent.step, self.learner, self.agent.recent
        is_foreseen = learner.traits.on_policy and step > 1 and not recent[-2]["truncated"]
        if is_foreseen:  # Sarsa chose it during the step before, perhaps before an edit.
            step, learner = step - 1, self._history.setup_at(step - 2).learners[self._side]
        if learner.exploration == "epsilon-greedy" or not self._chooses or self.update["choice"] == Choice.MANUAL:
            return learner, EMPTY.options
        return learner, self._options(step, is_next=bool(is_foreseen))

    @property
    def next_actions(self) -> Records:
        """The actions of s′, as `Option`, if the target read them all."""
        if self.learner.traits.target not in (Target.EXPECTATION, Target.OTHER_TABLE) or self.update["terminated"]:
            return EMPTY.options
        return self._options(self.agent.step, is_next=True)

    @property
    def outcomes(self) -> SweptOutcomes:
        """For value iteration only."""
        table, learner, values = self.task.table, self.learner, self.agent.q_table.swept_values
        rows = np.arange(*table.row_start[self.update["pair"] :][:2])
        durations = table.duration[rows] if learner.clock == "time" else np.ones(len(rows))
        onward = values.take(table.next_state[rows], mode="clip")
        value = np.where(table.terminated[rows], learner.terminal_value, onward)
        return SweptOutcomes(rows, learner.gamma**durations, value)

    @property
    def traces(self) -> Records:
        """As `Eligible`: the step's own entry, and then those that it moved by their traces, the strongest first."""
        return self.agent.eligible[::-1]


def planned_in_last_step(agent: Agent) -> Records:
    """The planning updates that followed the agent's latest step, as `UPDATE`."""
    planned = agent.journal.planned
    return planned[planned["step"].searchsorted(agent.step) :] if len(planned) else planned


def sweep_of(step: int, table: Table) -> int:
    """The sweep that one of value iteration's steps belongs to. Both count from 1."""
    return (step - 1) // table.pair_count + 1


def planning_updates(batches: Iterable[Updates]) -> Iterator[Updates]:
    """The planning updates of the batches from `Run.replay`. Each has the number of the real step that it followed."""
    for batch in batches:
        for first in range(0, len(batch.planned), _UPDATES_AT_ONCE):
            yield Updates(batch.planned[first : first + _UPDATES_AT_ONCE], batch.table, batch.learner)


def workings(run: Run, step: int | None = None, side: int = 0, *, limit: int = MOST_LISTED) -> Workings:
    """How a step was worked out, as plain data.

    Args:
        run: It is left unchanged.
        step: By default the latest. At step 0 there is no update, and every list is empty.
        side: Which of the run's learners.
        limit: The most items in each list.
    """
    run.history.setups[0].check_side(side)
    moment = run.head if step is None else run.at(step)
    found: Workings = {
        "update": moment.agents[side].last,
        "actions": [],
        "next_actions": [],
        "table": None,
        "sweep": None,
        "outcomes": [],
        "traces": [],
        "planned": [],
        "left_out": {},
    }
    if not moment.step:
        return found

    def listed(name: str, items: Any) -> Any:
        if len(items) > limit:
            found["left_out"][name] = len(items) - limit
        return items[:limit]

    records = StepRecords(run, moment, side)
    learner, table, (chooser, actions) = records.learner, records.task.table, records.choice()
    if learner.traits.target == Target.OTHER_TABLE:
        found["table"], actions = int(records.update["picked_table"]) + 1, records.actions
    found["actions"] = [_weighed(each, table, chooser) for each in listed("actions", actions)]
    found["next_actions"] = [_weighed(each, table, learner) for each in listed("next_actions", records.next_actions)]
    found["traces"] = [_traced(each, table) for each in listed("traces", records.traces)]
    found["planned"] = list(Updates(listed("planned", planned_in_last_step(records.agent)), table, learner))
    if not learner.traits.acts:
        rows, discounts, values = records.outcomes
        found["sweep"] = sweep_of(moment.step, table)
        found["outcomes"] = [
            {
                "next_state": table.all_states[table.next_state[row]],
                "terminated": bool(table.terminated[row]),
                "probability": float(table.probability[row]),
                "reward": float(table.reward[row]),
                "discount": float(discounts[place]),
                "value": float(values[place]),
            }
            for place, row in enumerate(listed("outcomes", rows))
        ]
    return found


def _weighed(option: Any, table: Table, learner: Learner) -> WeighedAction:
    state, action = table.pair_names(int(option["pair"]))
    is_double = learner.traits.target == Target.OTHER_TABLE
    return {
        "state": state,
        "action": action,
        "q": float(option["q"]),
        "visits": int(option["visits"]),
        "probability": float(option["probability"]),
        "bonus": float(option["bonus"]) if learner.exploration == "ucb" and math.isfinite(option["bonus"]) else None,
        "tables": [float(option["q_first"]), float(option["q_second"])] if is_double else None,
    }


def _traced(eligible: Any, table: Table) -> TracedEntry:
    state, action = table.pair_names(int(eligible["pair"]))
    trace, before, after = eligible[["trace", "q_before", "q_after"]].item()
    return {"state": state, "action": action, "trace": trace, "q_before": before, "q_after": after}
