"""The shape of an experiment's summary, which is also what REST returns."""

from typing import NotRequired

from typing_extensions import TypedDict

from rlengine.experiments.measures import Measure
from rlengine.experiments.statistics import Difference, Spread
from rlengine.experiments.sweeps import Point
from rlengine.learning.learner import LearnerSettings


class RunResult(TypedDict):
    """One run's final values."""

    seed: int
    steps: int
    greedy_gain: float | None
    rho: float | None
    reward_rate: float | None
    startup_rate: float | None
    long_run_rate: float | None
    diverged: bool


class MeanCurve(TypedDict):
    """A measure's mean over the runs at each `step`, with its 95% interval."""

    step: list[int]
    mean: list[float | None]
    low: list[float | None]
    high: list[float | None]


class Result(TypedDict):
    """One learner at one point of the sweep."""

    learner: LearnerSettings
    learner_number: int
    point: Point
    optimal_gain: float | None
    diverged: int
    greedy_gain: Spread
    rho: Spread | None
    reward_rate: Spread
    startup_rate: Spread
    long_run_rate: Spread
    q_distance: NotRequired[Spread]
    greedy_value: NotRequired[Spread]
    episode_return: NotRequired[Spread]
    episode_steps: NotRequired[Spread]
    choice_share: NotRequired[Spread]
    curves: NotRequired[dict[str, MeanCurve]]
    runs: NotRequired[list[RunResult]]


class PairedComparison(TypedDict):
    """One result minus another, seed by seed. `result` and `baseline` are indices into `results`."""

    result: int
    baseline: int
    measures: dict[str, Difference]


class RunAddress(TypedDict):
    """One run: an index into `results`, and a seed."""

    result: int
    seed: int


class Conclusion(TypedDict, total=False):
    """What a finished experiment found. `question` is that of the ready-made experiment that it is, if any.

    `best_result` is the index of the result with the highest mean of the measure `ranked_by`. `worst_run` is the run in
    which that measure is furthest below the best gain.
    """

    task_title: str
    question: str | None
    finding: str
    ranked_by: Measure
    best_result: int
    worst_run: RunAddress


class ExperimentSummary(Conclusion):
    """An experiment's size, its statistics and its conclusion."""

    title: str
    runs: int
    steps: int
    seed: int
    startup: int
    sweep: dict[str, list[str | int | float]]
    labels: NotRequired[list[str | None]]
    results: list[Result]
    differences: list[PairedComparison]
