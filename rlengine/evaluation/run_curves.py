"""A learner's curves along one run, for charts and figures."""

import numpy as np

from rlengine.arrays import Floats
from rlengine.learning.agent import Agent
from rlengine.learning.curves import TOTALS, Point


def curve_of(agent: Agent) -> list[Point]:
    """The points of the agent's curve, up to and with its present step."""
    return agent.curve if agent.curve[-1].step == agent.step else [*agent.curve, agent.point()]


class RunCurves:
    """Each curve has a value for each `step`. NaN marks a gap."""

    def __init__(self, agent: Agent) -> None:
        columns = np.array([point[: len(TOTALS)] for point in curve_of(agent)], dtype=float).T
        self._totals = dict(zip(TOTALS, columns, strict=True))
        self.step: Floats = self._totals["step"]
        self.rho: Floats = self._totals["rho"]

    @property
    def reward_rate(self) -> Floats:
        """The reward received per unit of time so far."""
        return _ratio(self._totals["reward"], self._totals["time"])

    @property
    def episode_return(self) -> Floats:
        """The mean return of the episodes that ended since the point before."""
        return self._per_episode("ended_reward")

    @property
    def episode_steps(self) -> Floats:
        """The mean length of the same episodes."""
        return self._per_episode("ended_step")

    def _per_episode(self, total: str) -> Floats:
        with np.errstate(over="ignore"):
            return _ratio(np.diff(self._totals[total], prepend=0), np.diff(self._totals["episodes"], prepend=0))


def _ratio(above: Floats, below: Floats) -> Floats:
    with np.errstate(all="ignore"):
        return np.where(below > 0, above / below, np.nan)
