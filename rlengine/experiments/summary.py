"""The shape of an experiment's summary, which is also what REST returns."""

from typing import NotRequired

from typing_extensions import TypedDict

from rlengine.experiments.measures import Measure
from rlengine.experiments.statistics import Difference, Spread
from rlengine.experiments.sweeps import Point, SweptValue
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
    q_distance: NotRequired[float | None]
    episodes: NotRequired[int]
    episode_return: NotRequired[float | None]
    episode_steps: NotRequired[float | None]
    greedy_value: NotRequired[float | None]
    action_share: NotRequired[float | None]
    capped: NotRequired[bool]


class MeanCurve(TypedDict):
    """A measure's mean over the runs at each `step`, or at each `episode`, with its 95% interval."""

    step: NotRequired[list[int]]
    episode: NotRequired[list[int]]
    mean: list[float | None]
    low: list[float | None]
    high: list[float | None]


class Result(TypedDict):
    """One learner at one point of the sweep.

    `diverged`, `capped` and `endless` count runs: those that overflowed, those that met the cap on steps, and those
    whose greedy policy is worth −∞. With any of the last, the mean of `greedy_value` is null.
    """

    learner: LearnerSettings
    learner_number: int
    point: Point
    optimal_gain: float | None
    optimal_value: NotRequired[float | None]
    diverged: int
    capped: NotRequired[int]
    endless: NotRequired[int]
    greedy_gain: Spread
    rho: Spread | None
    reward_rate: Spread
    startup_rate: Spread
    long_run_rate: Spread
    q_distance: NotRequired[Spread]
    greedy_value: NotRequired[Spread]
    episode_return: NotRequired[Spread]
    episode_steps: NotRequired[Spread]
    action_share: NotRequired[Spread]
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

    `best_result` is the index of the result with the best mean of the measure `ranked_by`. `worst_run` is the run in
    which that measure is furthest from the best.
    """

    task_title: str
    question: str | None
    finding: str
    ranked_by: Measure
    best_result: int
    worst_run: RunAddress


class Design(TypedDict, total=False):
    """How a finished experiment was run. It has either `steps`, or `episodes` and the cap `max_steps`.

    `value_gamma` is the γ of every `greedy_value`. `state_labels` has the readable names of states that settings name.
    """

    runs: int
    steps: int | None
    episodes: int | None
    max_steps: int | None
    seed: int
    startup: int
    sweep: dict[str, list[SweptValue]]
    labels: list[str | None]
    state_labels: dict[str, str]
    track: dict[str, str]
    value_gamma: float | None
    differences: list[PairedComparison]


class ExperimentSummary(Design, Conclusion):
    """An experiment's size, its statistics and its conclusion."""

    title: str
    results: list[Result]


def optimum_of(result: Result, measure: str) -> float | None:
    """Return what the best policy has of a measure, if the measure can be held against that."""
    if measure == "greedy_value":
        return result.get("optimal_value")
    return result["optimal_gain"] if measure in ("greedy_gain", "rho", "reward_rate") else None
