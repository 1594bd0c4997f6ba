"""Run candidates on some seeds, and count the work that it takes. The unit of work is one plain step of learning."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future, wait
from dataclasses import dataclass, field

import numpy as np

from rlengine.arrays import NONE, Floats
from rlengine.experiments.batches import Batch, advance
from rlengine.experiments.conditions import Condition
from rlengine.experiments.loop import Timetable
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner
from rlengine.pauses import pause
from rlengine.tasks.task import Task
from rlengine.tuning.gap import GapScorer

_WAIT_SECONDS = 0.05
_WEIGHTS = np.array([0.2, 0.3, 0.5])
"""How much a policy counts after a quarter of the steps, after half, and at the end. So of two candidates that both
get there, the quicker one wins, which leaves it a margin on other seeds."""
_NEGLIGIBLE = 0.003
_COST_PER_WEIGHED_ACTION = 0.7
_ROWS_THAT_DOUBLE_A_STEP = 400_000


@dataclass(eq=False)
class Trial:
    """A learner's runs so far, on the seeds from `first_seed` up."""

    learner: Learner
    cost: float
    """The work of one run."""
    first_seed: int
    runs: list[Floats] = field(default_factory=list)
    """For each run, the figures of its greedy policy at the points where it was judged. The last is at its end."""


def work_per_step(task: Task, learner: Learner) -> float:
    """About how many plain steps on a small task take as long as one step of this learner."""
    table = task.table
    work = (1 + Agent(task, learner.for_table(table), 0).cost_per_step) / 2  # That cost is the worst case.
    if learner.exploration != "epsilon-greedy":
        work += _COST_PER_WEIGHED_ACTION * table.pair_count / len(table.states)
    return work * (1 + len(table.reward) / _ROWS_THAT_DOUBLE_A_STEP)


class Trials:
    """Runs learners for `steps` on the scorer's task."""

    def __init__(self, scorer: GapScorer, steps: int, executor: Executor) -> None:
        self.scorer, self._steps, self._executor = scorer, steps, executor
        self.work_done = 0.0
        is_cheap = steps >= len(_WEIGHTS) * scorer.cost
        points = np.array([0, steps // 4, steps // 2, steps] if is_cheap else [0, steps])
        self._timetable = Timetable(points, points > 0, False, steps)

    def new(self, learner: Learner, first_seed: int) -> Trial:
        """Return a trial of `learner` that has no runs yet."""
        learner = learner.for_table(self.scorer.task.table)
        judging = self.scorer.cost * int(self._timetable.is_scored.sum())
        return Trial(learner, work_per_step(self.scorer.task, learner) * self._steps + judging, first_seed)

    def extend(self, wanted: Iterable[tuple[Trial, int]]) -> None:
        """Give each trial so many runs in all."""
        jobs: list[tuple[Trial, Future[Floats]]] = [
            (trial, self._executor.submit(self._run, trial.learner, trial.first_seed + run))
            for trial, runs in wanted
            for run in range(len(trial.runs), runs)
        ]
        try:
            for trial, job in jobs:
                pause()
                while wait([job], _WAIT_SECONDS).not_done:
                    pause()
                trial.runs.append(job.result())
                self.work_done += trial.cost
        finally:
            for _, job in jobs:
                job.cancel()

    def losses(self, trial: Trial, *, at_end: bool = False) -> Floats:
        """For each run, the logarithm of its shortfall: 0 if there is none, 0.6 for 1%, and 2.5 for the whole gap."""
        losses = np.log10(1 + self.scorer.shortfalls(np.array(trial.runs)) / _NEGLIGIBLE)
        rounded: Floats = (losses[:, -1] if at_end or losses.shape[1] == 1 else losses @ _WEIGHTS).round(6)
        return rounded

    def _run(self, learner: Learner, seed: int) -> Floats:
        condition = Condition(0, {}, learner, self.scorer, NONE)
        batch: Batch | None = None
        while batch is None or not batch.is_done:
            pause()
            batch = advance(condition, range(seed, seed + 1), self._timetable, batch)
        return np.where(batch.readings["diverged"][0, 1:], -np.inf, batch.scores[self.scorer.field][0])
