"""One learner on one task at one step: its Q table, its ρ, and where it stands."""

import copy
import math
import operator

import numpy as np

from rlengine.arrays import NONE, Bools, Floats, Records
from rlengine.inputs import InputError
from rlengine.learning import curves, memories
from rlengine.learning.cursor import CURSOR
from rlengine.learning.eligibility import lifetime
from rlengine.learning.entry_points import call_learn, call_learn_watched
from rlengine.learning.learner import Learner
from rlengine.learning.loop import Debugging
from rlengine.learning.own_code import FIRST_Q, RHO
from rlengine.learning.q_table import QTable, mark_greedy, rank_all
from rlengine.learning.records import EMPTY, STEPS_IN_DETAIL, UPDATE, Choice, Journal
from rlengine.learning.reference import LARGEST, MEAN
from rlengine.learning.rule import RhoRule, Target
from rlengine.learning.simulation import begin
from rlengine.learning.stopping import Breakpoint, Status
from rlengine.learning.time_scale import UNKNOWN, median_duration
from rlengine.learning.tournament import MOST_ACTIONS_SEARCHED
from rlengine.learning.updates import Update, Updates
from rlengine.tasks.task import Task

RECENT = 48
"""How many of its latest steps an agent keeps."""

_ENTRIES_READ_PER_UPDATE = 8
"""Reading so many entries takes about as long as a plain update."""
_STEPS_FORESEEN = 2048

_NO_BREAKPOINT = Breakpoint()
_TOTALS = operator.itemgetter(*map(list(CURSOR.fields or ()).index, curves.TOTALS))


class Agent:
    def __init__(self, task: Task, learner: Learner, seed: int, field: str = "learner") -> None:
        """An agent at step 0. `field` is what an error calls the learner."""
        table = task.table
        self.task, self.learner, self.rule = task, learner, learner.rule(table, field)
        self.memory = memories.blank(task, self.rule, learner.own_memory())
        self.journal = EMPTY
        """The latest steps, oldest first."""
        self.last_task, self.last_learner = task, learner
        """What was in force for the latest update; an edit since then does not change these."""

        begin(self.cursor, self.rule, task.sampler, seed)
        self.cursor["rho"] = learner.initial_rho
        self.reset_time_scale()
        if learner.is_own:
            self.cursor["rho"] = self.q_table.own[RHO]
            self.entries["q"] = self._own_q[table.pair_state, table.pair_action]
            rank_all(self.q_table)
        elif isinstance(learner.initial_q, dict):
            self.set_q(table.by_number(learner.initial_q, f"{field}.initial_q"), field=field)
        else:
            self.set_q({}, add=learner.initial_q, field=field)
        self.curve = [self.point()]

    def __repr__(self) -> str:
        return f"Agent({self.learner.algorithm} on {self.task.title!r}, step {self.step:,})"

    @property
    def cursor(self) -> Records:
        """An array of one `Cursor`."""
        return self.memory.cursors

    @property
    def q_table(self) -> QTable:
        return self.memory.table

    @property
    def entries(self) -> Records:
        """For each pair: q, visits, last_delta and last_step."""
        return self.memory.table.entries

    @property
    def rankings(self) -> Records:
        return self.memory.table.rankings

    @property
    def eligible(self) -> Records:
        """The entries that the latest step moved by their traces, oldest first, and then its own; as `Eligible`."""
        return self.memory.table.eligible[: self.cursor["eligible_count"][0]]

    @property
    def step(self) -> int:
        return int(self.memory.cursors["step"].item())

    @property
    def state_number(self) -> int:
        return int(self.cursor["state"][0])

    @property
    def state(self) -> str:
        return self.task.table.states[self.state_number]

    @property
    def rho(self) -> float | None:
        return float(self.cursor["rho"][0]) if self.learner.traits.has_rho else None

    @property
    def reward_rate(self) -> float | None:
        """Reward received per unit of time since the start, exploring steps included."""
        rate = float(self.cursor["reward"][0]) / float(self.cursor["time"][0]) if self.step else math.nan
        return rate if math.isfinite(rate) and self.learner.traits.acts else None

    @property
    def q(self) -> Floats:
        """States × actions, with NaN where an action is not legal."""
        return self.task.table.matrix(self.entries["q"])

    @property
    def policy(self) -> Bools:
        """For each pair, whether it is greedy."""
        is_greedy = np.empty(len(self.entries), bool)
        mark_greedy(self.entries, self.rankings, is_greedy)
        return is_greedy

    @property
    def recent(self) -> Records:
        """The latest updates, oldest first, as `UPDATE`."""
        return self.journal.updates

    @property
    def last(self) -> Update | None:
        return Updates(self.recent, self.task.table, self.last_learner).last()

    @property
    def nbytes(self) -> int:
        """Roughly the memory that a copy takes."""
        updates = RECENT + STEPS_IN_DETAIL * (self.rule.planning + self._most_traced(_STEPS_FORESEEN))
        return sum(array.nbytes for array in memories.arrays_of(self.memory)) + updates * UPDATE.itemsize + 4096

    @property
    def changes_per_step(self) -> int:
        """The most entries that one of the next few thousand steps can change."""
        return self._most_changes(_STEPS_FORESEEN)

    @property
    def cost_per_step(self) -> int:
        """About how many plain updates take as long as one of the next few thousand steps, at worst."""
        rule, table = self.rule, self.task.table
        read = table.most_actions if self.learner.weighs_all_actions else min(table.most_actions, MOST_ACTIONS_SEARCHED)
        if rule.target == Target.ALL_OUTCOMES:
            read += len(table.reward) // table.pair_count
        return (
            (1 + rule.planning) * (1 + read // _ENTRIES_READ_PER_UPDATE)
            + self._most_traced(_STEPS_FORESEEN)
            + rule.own.cost
        )

    def _most_changes(self, steps: int) -> int:
        return len(self.entries) if self.rule.own.update else 1 + self.rule.planning + self._most_traced(steps)

    def _most_traced(self, steps: int) -> int:
        """The most entries that can have a trace at once, within the next `steps` steps."""
        if not self.rule.has_traces:
            return 0
        added = min(steps, lifetime(self.rule.trace_decay * (1 if self.rule.timed else self.rule.gamma)))
        return int(min(len(self.eligible) + added, len(self.entries)))

    def point(self) -> curves.Point:
        """The present step, as a point of the learning curve."""
        level, policy = math.nan, b""
        if curves.keeps_policy(self.step, len(self.entries)):
            level, packed = curves.summarize(self.entries, self.rankings)
            policy = packed.tobytes()
        return curves.Point._make([*_TOTALS(self.cursor.item()), level, policy])

    def copy(self) -> "Agent":
        twin = copy.copy(self)
        twin.memory, twin.curve = memories.copied(self.memory), self.curve.copy()
        twin.journal = Journal.joined([self.journal.latest(RECENT, STEPS_IN_DETAIL)])
        return twin

    def new_journal(self, count: int, *, in_detail: bool) -> Journal:
        """An empty journal with room for the next `count` steps, and perhaps for their details."""
        if not in_detail:
            return Journal.with_room_for(count)
        planned = count * self.rule.planning
        options = 2 * STEPS_IN_DETAIL * self.task.table.most_actions if self.learner.weighs_all_actions else 0
        changes = count * self._most_changes(count)
        return Journal.with_room_for(count, changes=changes, planned=planned, options=options)

    def learn(
        self,
        count: int,
        *,
        journal: Journal | None = None,
        recorded: Records | None = None,
        stop: Breakpoint | None = None,
    ) -> Status:
        """Take `count` steps, or fewer if one meets `stop` or overflows.

        The transitions are simulated, unless `recorded` gives them. The steps are written to `journal`. Keeping the
        agent's own `journal` and `curve` up to date is left to the caller.
        """
        self.last_task, self.last_learner = self.task, self.learner
        if recorded is not None:
            self.memory = memories.with_room_for(self.memory, recorded[:count])
        arguments = (self.rule, self.task.sampler, self.memory, int(count))
        with self.learner.running(self.memory, self.task.table):
            if journal is None and recorded is None and stop is None:
                return Status(call_learn(*arguments, NONE))
            transitions = EMPTY.updates if recorded is None else recorded
            debugging = Debugging(transitions, journal or EMPTY, stop or _NO_BREAKPOINT)
            return Status(call_learn_watched(*arguments, debugging))

    def choose(self, action: str) -> None:
        """Take this action in the next step, if it is legal here."""
        table = self.task.table
        if (pair := table.legal(self.state_number).get(table.action_name(action))) is not None:
            self.cursor["pending"], self.cursor["pending_choice"] = pair, Choice.MANUAL

    def switch(self, task: Task, learner: Learner) -> None:
        """Go on with other settings, or on a task with the same pairs."""
        before, was_measured, was_fixed_at = self.learner, self.rule.measures_time_scale, self.learner.fixed_time_scale
        self.task, self.learner, self.rule = task, learner, learner.rule(task.table)
        self.memory = memories.fitted(self.memory, task, self.rule)
        rescaled = (self.rule.measures_time_scale, learner.fixed_time_scale) != (was_measured, was_fixed_at)
        if rescaled:
            self.reset_time_scale()
        if rescaled or learner.reference != before.reference:
            self._read_off_rho(self._reference_value())

    def set_q(self, values: dict[int, float], add: float = 0.0, field: str = "learner") -> None:
        """Overwrite the entries of some pairs, then add a constant to all. An error calls the learner `field`."""
        q, reference_before = self.entries["q"], self._reference_value()
        q[list(values)] = list(values.values())
        two_tables = self.q_table.two_tables.reshape(-1, 2).T
        if two_tables.size:
            two_tables[:, list(values)] = list(values.values())
        with np.errstate(over="ignore"):
            q += add
            two_tables += add
        if not (np.isfinite(q).all() and np.isfinite(two_tables).all()):
            raise InputError("add_to_q", "Q would overflow")
        if self.learner.is_own:
            self._own_q[self.task.table.pair_state, self.task.table.pair_action] = q
        rank_all(self.q_table)
        self._read_off_rho(reference_before, field)

    def reset_time_scale(self) -> None:
        self.cursor["time_scale"] = UNKNOWN if self.rule.measures_time_scale else self.learner.fixed_time_scale

    @property
    def _own_q(self) -> Floats:
        """Q as a user's own rule has it: states × actions."""
        states, actions = len(self.rankings), self.rule.own.actions
        return self.q_table.own[FIRST_Q : FIRST_Q + states * actions].reshape(states, actions)

    def _reference_value(self) -> float:
        """What RVI Q reads its ρ from; 0 for other algorithms."""
        q = self.entries["q"]
        if self.rule.rho_rule != RhoRule.READ_OFF:
            return 0.0
        if self.rule.reference != MEAN:
            return float(q.max() if self.rule.reference == LARGEST else q[self.rule.reference])
        # Sum halves and then double, so that the mean of the largest floats does not overflow.
        return float(min(max(2 * math.fsum(q / (2 * len(q))), q.min()), q.max()))

    def _read_off_rho(self, reference_before: float, field: str = "learner") -> None:
        """After a change from outside the loop, do what `rule.read_off_rho` does in it."""
        if self.rule.rho_rule != RhoRule.READ_OFF:
            return
        rho, table, values = float(self.cursor["rho"][0]), self.task.table, self.rankings["best"]
        self.cursor["largest_q"], self.cursor["largest_q_state"] = values.max(), values.argmax()
        if not self.rule.measures_time_scale:
            rho = self._reference_value() / self.learner.fixed_time_scale
        elif change := self._reference_value() - reference_before:
            rho += change / (float(self.cursor["time_scale"][0]) or median_duration(table.duration, table.probability))
        if not math.isfinite(rho):
            raise InputError(f"{field}.time_scale", "ρ, which is Q divided by it, would overflow")
        self.cursor["rho"] = rho
