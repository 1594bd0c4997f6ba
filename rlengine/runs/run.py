"""A run: a pure function of its task, learners, seed and interventions."""

import copy
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from pydantic import TypeAdapter

from rlengine.arrays import Floats, Records
from rlengine.inputs import InputError, Whole, parse
from rlengine.interop.notebooks import Displayable
from rlengine.interop.progress import holding_interrupts, showing_progress
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner, LearnerLike, OneOrMoreLearners, load_learner, one_or_more
from rlengine.learning.own_code import OwnCodeFailed
from rlengine.learning.records import UPDATE, joined
from rlengine.learning.stopping import Status
from rlengine.learning.updates import Update, Updates
from rlengine.pauses import pausing
from rlengine.runs.breakpoints import UNTIL, Stopped, Until
from rlengine.runs.history import History
from rlengine.runs.interventions import EDIT, MAX_SIDES, Edit, Intervention, OwnChanges, apply
from rlengine.runs.moment import Moment, SideBreakpoint
from rlengine.runs.own_failures import explained
from rlengine.runs.sources import Recorded, Simulated
from rlengine.tasks.kind import Size
from rlengine.tasks.task import DEFAULT_MAX_SIZE, Task, TaskLike, load_task, recommended_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WHOLE: TypeAdapter[int] = TypeAdapter(Whole)
_FEW_STEPS = 10_000


class Run(Displayable):
    """One learner on one task, or up to four side by side. Any of its steps can be looked at again.

    Args:
        task: A preset's name, a spec, or a `Task`. A name also brings the preset's recommended settings.
        learner: An algorithm's name, or a mapping of settings. What it does not name is recommended, or default.
        seed: The same seed gives the same run, bit for bit.
        rivals: More learners. They act for themselves, on the same random draws.
        shared: The rivals do not act, but learn from the first learner's transitions.
        transitions: What another run's `updates()` returned, to learn from in place of acting.
        max_size: The most states and outcome rows that the task may have.
    """

    def __init__(
        self,
        task: TaskLike,
        learner: LearnerLike = None,
        seed: int = 0,
        *,
        rivals: OneOrMoreLearners = (),
        shared: bool = False,
        transitions: Records | None = None,
        max_size: Size = DEFAULT_MAX_SIZE,
    ) -> None:
        self.seed = _whole(seed, "seed")
        loaded, recommended = load_task(task, max_size), recommended_for(task)
        learners = [
            load_learner(each, recommended, learner_field(side))
            for side, each in enumerate((learner, *one_or_more(rivals)))
        ]
        check_learners(learners, shared, recorded=transitions is not None)
        source = Simulated() if transitions is None else Recorded(transitions, loaded.table)
        agents = [
            Agent(loaded, each.for_table(loaded.table), self.seed, learner_field(side))
            for side, each in enumerate(learners)
        ]
        source.set_start_state(agents)
        self.head = Moment(agents, source, shared)
        """The latest moment. It changes as the run goes on."""
        self.history = History(self.head)

    def __repr__(self) -> str:
        rho = "" if self.rho is None else f", rho {self.rho:.6g}"  # Windows cannot print ρ to a pipe.
        return f"Run({self.learner.algorithm} on {self.task.title!r}, seed {self.seed}, step {self.steps:,}{rho})"

    @property
    def agent(self) -> Agent:
        """The run's own learner at the latest step."""
        return self.head.agents[0]

    @property
    def task(self) -> Task:
        """The task that is in force now."""
        return self.head.task

    @property
    def learner(self) -> Learner:
        """The settings that are in force now."""
        return self.agent.learner

    @property
    def steps(self) -> int:
        """How many steps have been taken."""
        return self.head.step

    @property
    def q(self) -> Floats:
        """States × actions, with NaN where an action is not legal. `task.table` has their names."""
        return self.agent.q

    @property
    def rho(self) -> float | None:
        """The learner's estimate of the gain, or None if its algorithm has none."""
        return self.agent.rho

    @property
    def state(self) -> str:
        """Where the next step begins."""
        return self.agent.state

    @property
    def last(self) -> Update | None:
        """The latest update, or None before the first step."""
        return self.agent.last

    @property
    def diverged(self) -> bool:
        """Whether the next step overflows. The run then stays where it is until an edit."""
        return self.head.diverged

    def step(self, count: int = 1) -> Self:
        """Take `count` steps, or fewer if the run diverges. Returns the run."""
        self._extend(_whole(count, "count"))
        return self

    def until(
        self, condition: Until | Mapping[str, Any] | str, within: int = 1_000_000, start: int | None = None
    ) -> Stopped:
        """Step until something happens. Returns whether it did, at which step, and that in words.

        Args:
            condition: Such as `"episode_ends"` or `{"when": "delta_above", "bound": 5}`.
            within: The most steps to look through.
            start: A past step to look from. New steps are then taken only if the past does not meet the condition.
        """
        until = parse(UNTIL, {"when": condition} if isinstance(condition, str) else condition, "until")
        stop = until.breakpoint_in(self.history.setups[-1])
        start = self.check_step(self.steps if start is None else start, "start")
        last = int(min(start + _whole(within, "within"), self.head.source.length))
        status, step = Status.FINISHED, start
        if start < self.steps:
            status, step = self.history.play(self.history.moment_at(start), min(last, self.steps), stop)
        if status == Status.FINISHED and step < last:
            status, step = self._extend(last - step, stop), self.steps
        return until.outcome(status, step - start, step)

    def act(self, action: str) -> Self:
        """Take one step with this action, and return the run. A rival that acts takes it too, where it is legal."""
        if isinstance(self.head.source, Recorded):
            raise InputError("action", "this run's transitions are recorded, so no action can be chosen")
        if not self.learner.traits.acts:
            raise InputError("action", f"{self.learner.algorithm} takes no actions: it sweeps the task's table")
        _, action = self.task.table.pair_names(self.task.table.pair_number(self.state, action))
        if not self.diverged:
            self.history.add(Intervention(step=self.steps, action=action), self.history.setups[-1])
            if self._extend(1) == Status.DIVERGED:
                self.history.drop_latest()
        return self

    def edit(
        self,
        edit: Edit | Mapping[str, Any] | None = None,
        /,
        max_size: Size = DEFAULT_MAX_SIZE,
        *,
        learner: Learner | Mapping[str, Any] | None = None,
        q: Mapping[str, Mapping[str, float]] | None = None,
        add_to_q: float | None = None,
        rho: float | None = None,
        task: Mapping[str, Any] | None = None,
        side: int | None = None,
    ) -> Self:
        """Change the run from the next step on, as in `run.edit(learner={"epsilon": 0})`. Returns the run.

        Args:
            edit: All the changes in one object, in place of the keywords.
            max_size: The most states and outcome rows that a changed task may have.
            learner: Changed settings. The algorithm and the initial values cannot change.
            q: New values for single entries, as `{state: {action: value}}`.
            add_to_q: A constant to add to all of Q.
            rho: A new ρ.
            task: Changed fields of the task's spec. Its states and legal actions must stay as they are.
            side: Whose settings, Q and ρ change: 0 for the run's own learner, 1 to 3 for its rivals.
        """
        keywords = {"learner": learner, "q": q, "add_to_q": add_to_q, "rho": rho, "task": task, "side": side}
        given = {name: value for name, value in keywords.items() if value is not None}
        if edit and given:
            raise InputError("edit", "give the changes as one object or as keywords, not both")
        before, edit = self.history.setups[-1], edit or given
        if isinstance(edit, Mapping) and isinstance(edit.get("learner"), Mapping):
            edited_side = parse(EDIT, {"side": edit.get("side", 0)}).side
            if any(each.is_own for each in before.learners[edited_side : edited_side + 1]):
                edit = {**edit, "learner": OwnChanges(changes=edit["learner"])}
        changes = parse(EDIT, edit)
        before.check_side(changes.side)
        if changes.is_empty:
            return self
        intervention = Intervention(step=self.steps, edit=changes)
        setup, edited = before.after(changes, max_size), self.head.copy()
        apply(edited, intervention, setup)
        self.history.add(intervention, setup)
        self.head = edited
        return self

    def at(self, step: int) -> Moment:
        """The run as it was when `step` was its latest, with the edits made there. It is a copy."""
        step = self.check_step(step)
        return self.head.copy() if step == self.steps else self.history.moment_at(step)

    def walk(self, steps: Iterable[int]) -> Iterator[Moment]:
        """Like `at` for steps in rising order, and quicker. Each moment is valid until the next is asked for."""
        moment = None
        for step in map(self.check_step, steps):
            nearest = self.history.checkpoints.nearest(step)
            if moment is None or not nearest.step <= moment.step <= step:
                moment = nearest.copy()
            self.history.play(moment, step)
            yield moment

    def fork(self, step: int | None = None) -> "Run":
        """A new run with this one's history up to `step`, or all of it."""
        twin = copy.copy(self)
        twin.head = self.at(self.steps if step is None else step)
        twin.history = self.history.up_to(twin.head)
        return twin

    def updates(self, start: int = 1, limit: int | None = None, side: int = 0) -> Records:
        """At most `limit` updates from step `start` on, of the learner on `side`, as a structured array.

        `run.updates()["delta"]` is every TD error. States and pairs are numbers, and a β or a ρ that the algorithm
        lacks is NaN. `rlengine.learning.records` describes each field.
        """
        return joined([batch.structured() for batch in self.replay(start, limit, side, in_detail=False)], UPDATE)

    def replay(
        self, start: int = 1, limit: int | None = None, side: int = 0, *, in_detail: bool = True
    ) -> Iterator[Updates]:
        """Like `updates`, but in batches, so that any number of them fits in memory.

        With `in_detail`, a batch also has the steps' `changes` to Q and their `planned` updates, which takes longer.
        """
        self.history.setups[0].check_side(side)
        if start < 1:
            raise InputError("start", "steps count from 1")
        start = operator.index(start)
        last = self.steps if limit is None else min(self.steps, start + operator.index(limit) - 1)
        if start <= last:
            yield from self.history.updates(start, last, side, in_detail)

    def plot(self, measure: str | None = None, ax: "Axes | None" = None, *, side: int | None = None) -> "Axes":
        """Draw a learning curve or the Q table, and return the matplotlib axes. It needs the extra `plot`.

        Args:
            measure: `rho`, `episode_return`, `episode_steps`, `reward_rate`, `greedy_gain` or `q`. Default: the first
                of these that the run has.
            ax: Where to draw. Default: in a new figure.
            side: Which learner to draw. Default: the curves of all, or the first one's Q.
        """
        from rlengine.interop.plots.runs import plot_run

        return plot_run(self, measure, ax, side)

    def task_at(self, step: int | None) -> Task:
        """The task that was in force at `step`, or is now."""
        return self.task if step is None else self.history.setup_at(self.check_step(step)).task

    def check_step(self, step: int, field: str = "step") -> int:
        """Returns `step`, or refuses it, as `field`, if the run has no such step."""
        if not 0 <= step <= self.steps:
            raise InputError(field, f"this run has steps 0 to {self.steps:,}, and no step {step:,}")
        return operator.index(step)

    def _extend(self, count: int, stop: SideBreakpoint | None = None) -> Status:
        if self.steps + count > self.head.source.length:
            raise InputError("count", f"the recorded transitions end at step {self.head.source.length:,}")
        if self.diverged:
            return Status.DIVERGED
        start = self.steps
        if count <= _FEW_STEPS:  # For these, watching for an interrupt would take too large a share of the time.
            return self._play(start, count, stop)
        with holding_interrupts(), showing_progress("Stepping", lambda: (self.steps - start) / count):
            return self._play(start, count, stop)

    def _play(self, start: int, count: int, stop: SideBreakpoint | None) -> Status:
        try:
            status, step = self.history.play(self.head, start + count, stop)
            if status != Status.FINISHED:
                self._replace_head(step)
                self.head.diverged = status == Status.DIVERGED
        # Ctrl+C came between two pauses, so the head may be half moved. Numba can wrap it in a SystemError.
        except (KeyboardInterrupt, SystemError):
            self._replace_head(max(start, self.history.checkpoints.nearest(self.steps).step))
            self._drop_untaken_action()
            raise
        except OwnCodeFailed as failure:
            self._replace_head(failure.args[0] - 1)
            error = explained(failure, self.history, self.seed)
            self._drop_untaken_action()
            raise error from None
        return status

    def _drop_untaken_action(self) -> None:
        if len(self.history.interventions) > self.head.applied:
            self.history.drop_latest()

    def _replace_head(self, step: int) -> None:
        with pausing(None):  # The head is unusable until this replay has replaced it.
            self.head = self.history.moment_at(step)


def _whole(number: int, field: str) -> int:
    return parse(_WHOLE, operator.index(number), field)


def learner_field(side: int) -> str:
    """What an error calls the learner on this side."""
    return f"rivals.{side - 1}" if side else "learner"


def check_learners(learners: Sequence[Learner], shared: bool, recorded: bool) -> None:
    if len(learners) > MAX_SIDES:
        raise InputError("rivals", f"at most {MAX_SIDES} learners fit side by side")
    if shared and len(learners) == 1:
        raise InputError("shared", "there are no rivals to share transitions with")
    for side, learner in enumerate(learners):
        if not learner.traits.acts and (recorded or shared):
            cause = f"{learner.algorithm} reads the task's table, so it neither makes transitions nor learns from them"
            raise InputError(f"{learner_field(side)}.algorithm", cause)
        if learner.traits.on_policy and (recorded or (shared and side)):
            cause = f"{learner.algorithm} is on-policy, so it can lead but not learn from another's transitions"
            raise InputError(f"{learner_field(side)}.algorithm", cause)
