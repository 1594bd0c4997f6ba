"""Check what is asked for, search, and confirm the winner on fresh seeds."""

from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
from pydantic import Field, TypeAdapter

from rlengine.arrays import Floats
from rlengine.experiments.running import core_count
from rlengine.experiments.spec import DEFAULT_LIMITS, Limits
from rlengine.experiments.statistics import means
from rlengine.inputs import Count, InputError, Spec, Whole, parse
from rlengine.interop.progress import InterruptibleThreads, showing_progress
from rlengine.learning.learner import Learner, LearnerLike, load_learner
from rlengine.pauses import at_each_pause
from rlengine.tasks.task import Task, TaskLike, load_task, recommended_for
from rlengine.tuning.choices import choices_for
from rlengine.tuning.gap import GapScorer
from rlengine.tuning.result import Tuning, describe
from rlengine.tuning.search import SettingsSearch, with_changes
from rlengine.tuning.trials import Trial, Trials, work_per_step

DEFAULT_STEPS = 1_000_000
BUDGET = 750_000_000
"""In plain steps of learning. It pays for `_FEWEST_RUNS` to `_MOST_RUNS` runs, however long they are."""
_FEWEST_RUNS, _MOST_RUNS = 60, 1000
_CONFIRMING = 0.12
_FEWEST_SEEDS, _MOST_SEEDS = 5, 20
_SEEDS_OF_ONE_SEARCH = 1000
_FIRST_SEED = 10**6
"""Far from the seeds that people use, so that those are fresh too."""
_GOOD_ENOUGH = 0.002
"""If the given settings come this close to the best on every fresh seed, there is no search."""
_NOTICEABLE = 0.05


class TuningOptions(Spec):
    steps: Count = Field(DEFAULT_STEPS, description="Each candidate is judged after so many steps.")
    seed: Whole = Field(0, description="The same seed gives the same search.")


_OPTIONS = TypeAdapter(TuningOptions)


def most_steps(task: Task, learner: Learner, limits: Limits) -> int:
    """The longest runs with which a search keeps to the limit on updates."""
    return int(limits.updates / _FEWEST_RUNS / work_per_step(task, learner))


class Tuner:
    """A search that has been checked and is ready to run. The arguments are those of `tune`."""

    def __init__(self, task: TaskLike, learner: LearnerLike, options: TuningOptions, limits: Limits) -> None:
        self.task, given = load_task(task, limits.size), load_learner(learner, recommended_for(task))
        if not given.is_own:
            given = load_learner(given.for_table(self.task.table).settings())  # So γ stays if the time scale changes.
        self._given, self.steps = given, options.steps
        self._choices = choices_for(given, self.task.table, self.steps) if given.traits.acts else []
        if not self._choices:
            raise InputError("learner", f"{given.algorithm} has no exploration, step size or initial value to search")
        if self.steps > (most := most_steps(self.task, given, limits)):
            raise InputError("steps", f"{self.steps:,} is past the limit of {most:,} for this learner and task")
        self._first_seed = _FIRST_SEED + options.seed % 2**40 * _SEEDS_OF_ONE_SEARCH
        self._budget: float = min(BUDGET, limits.updates)
        self._trials: Trials | None = None

    @property
    def progress(self) -> float:
        """The share of the budget that is spent. Another thread may read it."""
        return min(self._trials.work_done / self._budget, 0.99) if self._trials else 0.0

    def run(self, threads: Executor) -> Tuning:
        """Do the search, with its runs on `threads`. This thread calls `pause()` while it waits for them."""
        scorer = GapScorer(self.task, self._given)
        trials = self._trials = Trials(scorer, self.steps, threads)
        before = after = trials.new(self._given, self._first_seed + _SEEDS_OF_ONE_SEARCH // 2)
        self._budget = min(max(self._budget, _FEWEST_RUNS * before.cost), _MOST_RUNS * before.cost)
        seeds = int(np.clip(_CONFIRMING * self._budget / (2 * before.cost), _FEWEST_SEEDS, _MOST_SEEDS))
        trials.extend([(before, seeds)])

        search = SettingsSearch(self._given, self._choices, trials, self._budget, self._first_seed)
        needs_search = scorer.has_gap and _final_shortfalls(scorer, before).max() > _GOOD_ENOUGH
        if changes := search.best_changes() if needs_search else []:
            after = trials.new(with_changes(self._given, changes), before.first_seed)
            if not _is_better(trials, after, before):
                after, changes = before, []
        return describe(scorer, self.steps, before, after, changes, search.candidates_tried)


def tune(
    task: TaskLike,
    learner: LearnerLike = None,
    steps: int = DEFAULT_STEPS,
    *,
    seed: int = 0,
    workers: int | None = None,
    on_progress: Callable[[float], object] | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Tuning:
    """Search for exploration, step sizes and initial values under which a learner finds the best policy.

    The algorithm, γ, the conventions, the clock, traces, planning and the time limit stay as they are.

    Args:
        task: A preset's name, which brings its recommended settings, a spec, or a `Task`.
        learner: An algorithm's name, its settings, or a user's own rule.
        steps: Each candidate is judged by the exact gain or value of its greedy policy after so many steps.
        seed: The same seed gives the same search, on any number of cores.
        workers: How many threads do the runs. By default there is one for each core.
        on_progress: Called often with the share that is done. If it raises, the search stops.
        limits: The largest task that is accepted, and the most updates that the search may need.

    Returns:
        The settings as `.learner`, which are the given ones unless better ones were confirmed, and the `.finding`.

    Raises:
        InputError: If an argument is wrong or a limit is passed. No run has then begun.
    """
    tuner = Tuner(task, learner, parse(_OPTIONS, {"steps": steps, "seed": seed}), limits)

    def report() -> None:
        if on_progress:
            on_progress(tuner.progress)

    with (
        InterruptibleThreads(workers or core_count()) as threads,
        showing_progress("Searching for settings", lambda: tuner.progress),
        at_each_pause(report),
    ):
        return tuner.run(threads)


def _is_better(trials: Trials, after: Trial, before: Trial) -> bool:
    """Run `after` on the seeds of `before`. It is better if its loss is noticeably lower, and not by luck.

    Where that looks so but is not yet sure, both get as many seeds again.
    """
    for seeds in (len(before.runs), 2 * len(before.runs)):
        trials.extend([(before, seeds), (after, seeds)])
        fall = means(trials.losses(before, at_end=True) - trials.losses(after, at_end=True))
        old, new = (_final_shortfalls(trials.scorer, each).mean() for each in (before, after))
        if fall.mean <= _NOTICEABLE or new >= old:
            return False
        if fall.low > 0:
            return True
    return False


def _final_shortfalls(scorer: GapScorer, trial: Trial) -> Floats:
    return scorer.shortfalls(np.array(trial.runs)[:, -1])
