"""A run's past. Only its interventions are kept; any step is replayed from them, starting at a checkpoint."""

import bisect
import copy
from collections.abc import Iterator, Sequence

from rlengine.learning import curves
from rlengine.learning.agent import RECENT
from rlengine.learning.records import Journal
from rlengine.learning.stopping import Status
from rlengine.learning.updates import Updates
from rlengine.pauses import pause
from rlengine.runs.checkpoints import Checkpoints
from rlengine.runs.interventions import Intervention, Setup, apply
from rlengine.runs.moment import ONLY_RECENT, Ending, Kept, Moment, SideBreakpoint
from rlengine.tasks.task import NO_MAX_SIZE

_UPDATES_AT_ONCE, _CHANGES_AT_ONCE = 2**14, 2**17
# The other lengths are in plain updates; see `Moment.cost_per_step`.
# A long replay leaves a bookmark a little before its end, because the steps next to it are asked for next.
_LONG_REPLAY, _BOOKMARK_LEAD = 2**16, 2**12
_INTERVENTIONS_PER_BOOKMARK = 256
_QUICK_TO_REPLAY_IN_FULL = 2**23
_UPDATES_COUNTED_ON = 2**28
_UPDATES_PER_PAUSE = 2**20
"""That takes 10 ms or so."""


class History:
    def __init__(self, start: Moment) -> None:
        self.interventions: list[Intervention] = []
        self.setups = [Setup(start.task, tuple(agent.learner for agent in start.agents))]
        """The task and the learners in force at the start, and then after each intervention."""
        self.checkpoints = Checkpoints(start.copy())

    def add(self, intervention: Intervention, setup: Setup) -> None:
        """`setup` is what is in force after it."""
        self.interventions.append(intervention)
        self.setups.append(setup)

    def drop_latest(self) -> None:
        del self.interventions[-1], self.setups[-1]

    def restore(self, interventions: Sequence[Intervention], checkpoint: Moment | None) -> None:
        """Take on stored interventions, which are known to be valid, and perhaps a checkpoint from `unpack`."""
        for each in interventions:
            self.add(each, self.setups[-1].after(each.edit, NO_MAX_SIZE) if each.edit else self.setups[-1])
        if checkpoint is None:
            return
        setup, earlier = self.setups[checkpoint.applied], self.setup_at(checkpoint.step - 1)
        for side, agent in enumerate(checkpoint.agents):
            agent.task, agent.learner = setup.task, setup.learners[side]
            agent.rule = agent.learner.rule(agent.task.table)
            agent.last_task, agent.last_learner = earlier.task, earlier.learners[side]
        self.checkpoints.make_room(checkpoint.step)
        self.checkpoints.keep(checkpoint)

    def up_to(self, moment: Moment) -> "History":
        """A copy that holds only what led to `moment`."""
        twin = copy.copy(self)
        twin.interventions, twin.setups = self.interventions[: moment.applied], self.setups[: moment.applied + 1]
        twin.checkpoints = self.checkpoints.up_to(moment.step)
        return twin

    def setup_at(self, step: int) -> Setup:
        """What was in force once the edits at `step` were made."""
        return self.setups[bisect.bisect_right(self.interventions, step, key=lambda each: each.shows_at)]

    def milestones(self, last: int) -> range:
        """Evenly spaced steps before `last` that are quick to visit one after another."""
        is_quick = last * self.checkpoints.nearest(last).cost_per_step <= _QUICK_TO_REPLAY_IN_FULL
        return range(0, last, curves.stride(last) if is_quick else self.checkpoints.spacing)

    def moment_at(self, step: int) -> Moment:
        """A new moment, replayed from the nearest checkpoint."""
        moment = self.checkpoints.nearest(step).copy()
        if (step - moment.step) * (cost := moment.cost_per_step) > _LONG_REPLAY:
            self.play(moment, step - _BOOKMARK_LEAD // cost)
            self.checkpoints.bookmark(moment)
        self.play(moment, step)
        return moment

    def updates(self, first: int, last: int, side: int, in_detail: bool) -> Iterator[Updates]:
        """One learner's steps from `first` to `last`, in batches. An edit ends a batch."""
        moment = self.moment_at(first - 1)
        while moment.step < last:
            changes_per_step = max(each.changes_per_step for each in moment.agents) if in_detail else 1
            at_once = min(_UPDATES_AT_ONCE, RECENT + _CHANGES_AT_ONCE // changes_per_step)
            learner, end, parts = moment.agents[side].learner, min(last, moment.step + at_once), []
            end = next((each.step for each in self._due(moment, end) if each.edit), end)
            # In pieces, or each chosen action would copy all the records before it.
            for step in [*(each.shows_at for each in self._due(moment, end - 1)), end]:
                count = step - moment.step
                self.play(moment, step, keep=Kept(count, count if in_detail else 0))
                parts.append(moment.agents[side].journal.latest(count))
            updates, changes, planned, _ = Journal.joined(parts)
            yield Updates(updates, moment.task.table, learner, *((changes, planned) if in_detail else ()))

    def play(
        self, moment: Moment, last_step: int, stop: SideBreakpoint | None = None, keep: Kept = ONLY_RECENT
    ) -> Ending:
        """Bring a moment to `last_step`, through the interventions on the way, leaving checkpoints behind."""
        while True:
            step, due = moment.step, next(self._due(moment, last_step), None)
            if due and due.step == step:
                if moment.applied and moment.applied % _INTERVENTIONS_PER_BOOKMARK == 0:
                    self.checkpoints.bookmark(moment)
                apply(moment, due, self.setups[moment.applied + 1])
            elif step == last_step:
                return Ending(Status.FINISHED, last_step)
            else:
                # A breakpoint may end it at any step, and the user may interrupt what takes long.
                cost = moment.cost_per_step
                self.checkpoints.make_room(min(last_step, step + (1 if stop else _UPDATES_COUNTED_ON // cost)))
                checkpoint = self.checkpoints.following(step)
                far = min(last_step, checkpoint, step + 1 + _UPDATES_PER_PAUSE // cost)
                end = min(due.step, far) if due else far
                ending = moment.advance(end, stop, keep, seen_at=min(far, self._next_bookmark(moment, far)))
                if ending.status != Status.FINISHED:
                    return ending
                if ending.step == checkpoint:
                    self.checkpoints.keep(moment)
                if ending.step < last_step:
                    pause()

    def _next_bookmark(self, moment: Moment, otherwise: int) -> int:
        """The step of the next intervention that `play` leaves a bookmark before."""
        number = moment.applied + -moment.applied % _INTERVENTIONS_PER_BOOKMARK
        return self.interventions[number].step if number < len(self.interventions) else otherwise

    def _due(self, moment: Moment, last: int) -> Iterator[Intervention]:
        """The interventions that `moment` has yet to meet, on its way to `last`."""
        for number in range(moment.applied, len(self.interventions)):
            if self.interventions[number].shows_at > last:
                return
            yield self.interventions[number]
