"""Where a run's transitions come from: they are simulated on its task, or they were recorded."""

import math
from typing import Protocol

import numpy as np

from rlengine.arrays import Records
from rlengine.inputs import InputError
from rlengine.learning.agent import Agent
from rlengine.learning.records import UPDATE
from rlengine.tasks.table import Table


class TransitionSource(Protocol):
    @property
    def length(self) -> float:
        """How many steps there can be."""

    def set_start_state(self, agents: list[Agent]) -> None:
        """Put new agents in the state that the first step starts in."""

    def transitions(self, after: int, count: int) -> Records | None:
        """Those of the `count` steps that follow step `after`, or None if the first agent finds its own."""


class Simulated:
    """The learner chooses each action, and the task's table draws its outcome."""

    length = math.inf

    def set_start_state(self, agents: list[Agent]) -> None:
        """Each agent has drawn its own start state already."""

    def transitions(self, after: int, count: int) -> None:
        """There are none to give in advance."""


class Recorded:
    """Transitions that have already happened. The learner has no say in them."""

    def __init__(self, updates: Records, table: Table) -> None:
        """`updates` is what `Run.updates` gives, for a task with the same states and actions as `table`."""
        if not isinstance(updates, np.ndarray) or updates.dtype != UPDATE or updates.ndim != 1:
            raise InputError("transitions", "give what another run's updates() returns")
        self._updates, self.length = updates.copy(), len(updates)
        counts = {"pair": table.pair_count, "next_state": len(table.all_states), "resume_state": len(table.states)}
        in_range = all(((updates[name] >= 0) & (updates[name] < count)).all() for name, count in counts.items())
        in_range &= (updates["next_state"][~updates["terminated"]] < len(table.states)).all()
        if not in_range or (table.pair_state[updates["pair"]] != updates["state"]).any():
            raise InputError("transitions", "they come from a task with other states or actions")

    def set_start_state(self, agents: list[Agent]) -> None:
        for agent in agents if self.length else ():
            agent.cursor["state"] = self._updates["state"][0]

    def transitions(self, after: int, count: int) -> Records:
        return self._updates[after : after + count]
