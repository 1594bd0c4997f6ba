"""An independent check of a policy's exact gain, from simulated runs that learn nothing."""

import math

import numpy as np
from typing_extensions import TypedDict

from rlengine.arrays import Bools
from rlengine.evaluation.answers import scales
from rlengine.experiments.statistics import means
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner
from rlengine.learning.simulation import begin
from rlengine.learning.stopping import Status
from rlengine.pauses import pause
from rlengine.tasks.table import Table
from rlengine.tasks.task import Task

_RUNS = 64
_STEPS_PER_STATE, _LEAST_STEPS, _MOST_STEPS = 50, 20_000, 200_000
_FIRST_SEED = 2**53
"""It is beyond any session's seed, so the check shares no random numbers with the run."""
_LEARNS_NOTHING = Learner(algorithm="q-learning", alpha=0.0, epsilon=0.0, gamma=0.0)


class SimulatedGain(TypedDict):
    """The mean reward per unit of time and its 95% interval, from so many runs and so many steps in all."""

    mean: float
    low: float
    high: float
    runs: int
    steps: int


def simulate(task: Task, policy: Bools, seed: int = 0) -> SimulatedGain | None:
    """Estimate the gain from the start of `policy`, which has a bool for each pair. None if the totals overflow.

    Steps within a run are correlated, so the interval is Student's over independent runs, each measured after a
    warm-up. That also holds where runs end up in different recurrent classes. Lengths vary between runs, or else a
    periodic chain would be cut off at the same place in each.
    """
    agent = Agent(task, _LEARNS_NOTHING, seed)
    agent.set_q(dict.fromkeys(np.flatnonzero(policy).tolist(), 1.0))
    lengths = (_run_length(task.table) * np.random.default_rng(seed).uniform(0.5, 1.5, (_RUNS, 2))).astype(int)

    rates, times = [], []
    for number, parts in enumerate(lengths.tolist()):
        pause()
        agent.cursor[:] = 0
        begin(agent.cursor, agent.rule, task.sampler, _FIRST_SEED + seed * _RUNS + number)
        for steps in parts:  # The warm-up, and then the part that counts.
            agent.cursor["reward"] = agent.cursor["time"] = 0
            if agent.learn(steps) != Status.FINISHED:
                return None
        times.append(agent.cursor["time"].item())
        rates.append(agent.cursor["reward"].item() / times[-1])

    found = means(np.array(rates))
    # Runs may agree exactly and still be off by the one reward that a cut includes or leaves out.
    mean, cut = float(found.mean), scales(task)[0] / min(times)
    half_width = max(float(found.high) - mean, cut)
    if not math.isfinite(abs(mean) + half_width):
        return None
    return {
        "mean": mean,
        "low": mean - half_width,
        "high": mean + half_width,
        "runs": _RUNS,
        "steps": int(lengths.sum()),
    }


def _run_length(table: Table) -> int:
    """Steps for a run's warm-up, and for its measured part."""
    return min(max(_STEPS_PER_STATE * len(table.states), _LEAST_STEPS), _MOST_STEPS)
