"""Run a plan's batches on an executor."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import closing, nullcontext
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from rlengine.experiments.batches import Batch, advance
from rlengine.experiments.findings import with_conclusion
from rlengine.experiments.plan import Plan, make_plan
from rlengine.experiments.results import Results
from rlengine.experiments.scoring import Optimum, Scorer
from rlengine.experiments.spec import DEFAULT_LIMITS, DEFAULT_RUNS, EXPERIMENT_SPEC, Limits
from rlengine.experiments.summarizing import summarize
from rlengine.inputs import parse
from rlengine.interop.progress import InterruptibleThreads, showing_progress
from rlengine.learning.learner import OneOrMoreLearners, one_or_more
from rlengine.pauses import pause
from rlengine.tasks.task import Task, TaskLike

_REPORT_SECONDS = 0.1

_Job: TypeAlias = Scorer | int
"""A task whose optimum is to be found, or the number of a batch to advance."""


def core_count() -> int:
    """Return how many processor cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Execution:
    """A plan that is being carried out. Pass `batches` that were saved, by their numbers, to resume it."""

    def __init__(self, plan: Plan, batches: Mapping[int, Batch] | None = None) -> None:
        self.plan, self.batches = plan, dict(batches or {})
        self._optima: dict[Scorer, Optimum] = {}

    @property
    def progress(self) -> float:
        """The share of all steps, or of all episodes, that is done, from 0 to 1."""
        total = len(self.plan.conditions) * self.plan.spec.runs * self.plan.spec.length
        return sum(batch.length_done for batch in self.batches.values()) / total

    @property
    def has_optima(self) -> bool:
        """Whether every task has been solved. That work is not saved, so a resumed execution does it again."""
        return all(each.scorer in self._optima for each in self.plan.conditions)

    def run(self, executor: Executor, workers: int) -> Generator[list[int], None, None]:
        """Work until all is done, or until the generator is closed.

        Several times a second it yields the numbers of the batches that have advanced, which may be none.
        """
        unsolved = dict.fromkeys(each.scorer for each in self.plan.conditions)
        unfinished = (
            number
            for number in range(len(self.plan.batches))
            if number not in self.batches or not self.batches[number].is_done
        )
        waiting: deque[_Job] = deque([*unsolved, *unfinished])
        running: dict[Future[Any], _Job] = {}
        try:
            while waiting or running:
                # Enough to keep every worker busy, and so few that other experiments get their turns.
                while waiting and len(running) < 2 * workers:
                    job = waiting.popleft()
                    running[self._submit(executor, job)] = job
                advanced = []
                for future in wait(running, _REPORT_SECONDS, FIRST_COMPLETED).done:
                    job = running.pop(future)
                    if isinstance(job, Scorer):
                        self._optima[job] = future.result()
                        continue
                    self.batches[job] = future.result()
                    advanced.append(job)
                    if not self.batches[job].is_done:
                        waiting.appendleft(job)
                yield advanced
        finally:
            for future in running:
                future.cancel()

    def results(self) -> Results:
        """Summarize the runs, once `run` has ended. This uses the batches up, as their episodes can be large."""
        numbers = groupby(range(len(self.plan.batches)), lambda number: self.plan.batches[number].condition)
        by_condition = ([self.batches.pop(number) for number in own] for _, own in numbers)
        optima = [self._optima[each.scorer] for each in self.plan.conditions]
        return with_conclusion(summarize(self.plan, by_condition, optima), self.plan)

    def _submit(self, executor: Executor, job: _Job) -> Future[Any]:
        if isinstance(job, Scorer):
            return executor.submit(Scorer.optimum, job)
        plan, (condition, runs) = self.plan, self.plan.batches[job]
        seeds = range(plan.spec.seed + runs.start, plan.spec.seed + runs.stop)
        return executor.submit(advance, plan.conditions[condition], seeds, plan.timetable, self.batches.get(job))


def run_experiment(
    task: TaskLike,
    learners: OneOrMoreLearners = (None,),
    *,
    labels: Sequence[str | None] = (),
    runs: int = DEFAULT_RUNS,
    steps: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    seed: int = 0,
    sweep: Mapping[str, Iterable[str | float | Mapping[str, str | float] | None]] | None = None,
    startup: int | None = None,
    track: Mapping[str, str] | None = None,
    gain_points: int | None = None,
    title: str | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
    on_progress: Callable[[float], object] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Results:
    """Run each learner on many seeds, at every point of an optional sweep.

    Args:
        task: A preset's name, which brings its recommended settings, a spec, or a `Task`.
        learners: One, or a list of up to 16. Each is an algorithm's name or its settings. By default there is one.
        labels: What to call each learner in tables and legends. A dict of settings may hold its `label` instead.
        runs: How many seeds each learner runs on.
        steps: The steps in each run. By default, 100,000.
        episodes: The episodes in each run, in place of `steps`. The results then keep each one's return and steps.
        max_steps: With `episodes`, the cap on a run's steps. By default 10,000 an episode, and at least a million.
        seed: The first seed. Run i equals `Run(task, learner, seed + i)`, bit for bit.
        sweep: Values for one or two settings of the learners or the task, such as `{"alpha": [0.01, 0.1]}`.
        startup: How many steps, or episodes, count as the start-up. By default, the first tenth.
        track: A `state` and an `action`, to measure the share of the decisions in that state that take that action.
        gain_points: At how many points the exact figures are computed. By default, as many as are cheap.
        title: A title for the results. By default, the task's.
        executor: Where the runs are computed. By default, on threads of this process.
        workers: How many jobs can run at once. By default, one for each core.
        on_progress: Called several times a second with the share that is done. If it raises, the experiment stops.
        limits: The largest experiment that is accepted.

    Returns:
        One result for each learner at each point of the sweep, with each run's final values and paired differences.
        Its `finding` says in a few sentences what they show.

    Raises:
        InputError: If an argument is wrong or a limit is passed. No run has then begun.
    """
    given = {
        "task": task.spec if isinstance(task, Task) else task,
        "learners": [{} if each is None else each for each in one_or_more(learners)],
        "labels": labels,
        "runs": runs,
        "steps": steps,
        "episodes": episodes,
        "max_steps": max_steps,
        "track": track,
        "seed": seed,
        "sweep": {
            name: each.tolist() if isinstance(each, np.ndarray) else each for name, each in (sweep or {}).items()
        },
        "startup": startup,
        "gain_points": gain_points,
        "title": title,
    }
    execution = Execution(make_plan(parse(EXPERIMENT_SPEC, given), limits))
    workers = workers or core_count()
    with (
        nullcontext(executor) if executor else InterruptibleThreads(workers) as pool,
        closing(execution.run(pool, workers)) as reports,
        showing_progress("Running the experiment", lambda: execution.progress),
    ):
        for _ in reports:
            pause()
            if on_progress:
                on_progress(execution.progress)
    return execution.results()
