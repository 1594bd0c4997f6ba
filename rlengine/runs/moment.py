"""The whole state of a run at one step, and how it moves on while nobody intervenes."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rlengine.arrays import Bools, Records
from rlengine.learning import curves
from rlengine.learning.agent import RECENT, Agent
from rlengine.learning.records import STEPS_IN_DETAIL, Journal
from rlengine.learning.stopping import Breakpoint, Status
from rlengine.runs.sources import TransitionSource
from rlengine.tasks.task import Task

# Short enough that the records stay in the processor's cache while other learners read them.
_RECORDED_AT_ONCE = 2048


class SideBreakpoint(NamedTuple):
    """A breakpoint, and the learner that it watches."""

    side: int
    breakpoint: Breakpoint


class Kept(NamedTuple):
    """How many of the latest steps the agents' journals must hold, and for how many of those the details too."""

    steps: int = 0
    in_detail: int = 0


ONLY_RECENT = Kept()


class Ending(NamedTuple):
    """Why stepping ended, and at which step."""

    status: Status
    step: int


@dataclass
class Moment:
    agents: list[Agent]
    """The run's learner, then any rivals beside it. A learner's place in this list is its *side*."""
    source: TransitionSource
    shared: bool = False
    """Whether the rivals learn from the first learner's transitions, or act for themselves."""
    applied: int = 0
    """How many of the run's interventions have taken effect."""
    parted_at: int | None = None
    """The first step at which the learners' actions, Q or ρ differed."""
    diverged: bool = False
    rounding: float = 0.0
    """How far two values may lie apart, absolutely or relatively, and still count as the same."""

    @property
    def step(self) -> int:
        return self.agents[0].step

    @property
    def task(self) -> Task:
        return self.agents[0].task

    @property
    def nbytes(self) -> int:
        return sum(agent.nbytes for agent in self.agents)

    @property
    def cost_per_step(self) -> int:
        """About how many plain updates take as long as one step of all the agents."""
        return sum(agent.cost_per_step for agent in self.agents)

    def copy(self) -> "Moment":
        return replace(self, agents=[agent.copy() for agent in self.agents])

    def differ(self, one: ArrayLike, other: ArrayLike) -> Bools:
        """Where two learners' values differ by more than `rounding`."""
        if not self.rounding:
            return np.not_equal(one, other)
        return np.logical_not(np.isclose(one, other, rtol=self.rounding, atol=self.rounding))

    def advance(
        self, end: int, stop: SideBreakpoint | None = None, keep: Kept = ONLY_RECENT, seen_at: int = 0
    ) -> Ending:
        """Step to `end`. Each agent's journal then has its recent steps, and what `keep` asks for.

        If nothing will look at the moment before a later step, `seen_at`, the journals are only made ready for then.
        If it ends in any other way, the agents may stand at different steps, and this moment must be thrown away.
        """
        step, stride = self.step, curves.stride(end)
        kept_from, detailed_from = (max(end, seen_at) - max(steps, RECENT) for steps in keep)
        if stride != curves.stride(step):
            for agent in self.agents:
                agent.curve = curves.thinned(agent.curve, end)
        kept = [[agent.journal] for agent in self.agents]
        while step < end:
            keeping, in_detail = step >= kept_from, step >= detailed_from
            next_point = step + stride - step % stride
            count = min(next_point, end, end if in_detail else detailed_from if keeping else kept_from) - step
            # Rivals that share transitions read the first agent's journal.
            journaled = len(self.agents) if keeping or self._agents_agree else int(self.shared)
            count = min(count, _RECORDED_AT_ONCE) if journaled else count
            journals = [agent.new_journal(count, in_detail=in_detail) for agent in self.agents[:journaled]]
            if (ending := self._learn(step, count, journals, stop)).status != Status.FINISHED:
                return ending
            step += count
            for side, agent in enumerate(self.agents):
                if keeping:
                    kept[side].append(journals[side].trimmed())
                if step == next_point:
                    agent.curve.append(agent.point())
        for agent, parts in zip(self.agents, kept, strict=True):
            if len(parts) > 1:
                journal = Journal.joined(parts)
                agent.journal = journal.latest(max(keep.steps, RECENT), max(keep.in_detail, STEPS_IN_DETAIL))
        return Ending(Status.FINISHED, end)

    @property
    def _agents_agree(self) -> bool:
        return len(self.agents) > 1 and self.parted_at is None

    def _learn(self, step: int, count: int, journals: list[Journal], stop: SideBreakpoint | None) -> Ending:
        """Each agent takes `count` steps, or as many as those before it could."""
        ending, recorded = Ending(Status.FINISHED, step + count), self.source.transitions(step, count)
        for side, agent in enumerate(self.agents):
            status = agent.learn(
                ending.step - step,
                journal=journals[side] if side < len(journals) else None,
                recorded=journals[0].updates if self.shared and side else recorded,
                stop=stop.breakpoint if stop and stop.side == side else None,
            )
            if status != Status.FINISHED:
                ending = Ending(status, agent.step)
        if self._agents_agree:
            self._note_parting([journal.updates for journal in journals])
        return ending

    def _note_parting(self, updates: list[Records]) -> None:
        with_rho = [each for each, agent in zip(updates, self.agents, strict=True) if agent.learner.traits.has_rho]
        differences = [each["pair"] != updates[0]["pair"] for each in updates[1:]]
        for name, sides in (("q_after", updates), ("rho_after", with_rho)):
            differences += [self.differ(each[name], sides[0][name]) for each in sides[1:]]
        if (differing := np.flatnonzero(np.any(differences, axis=0))).size:
            self.parted_at = int(updates[0]["step"][differing[0]])
