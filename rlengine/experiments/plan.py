"""Turn an experiment's spec into a plan: what runs, at which steps it is measured, and in which batches.

A plan depends on the spec alone, never on the machine.
"""

import hashlib
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Ints
from rlengine.experiments import sweeps
from rlengine.experiments.gains import Scorer, steps_per_gain
from rlengine.experiments.spec import DEFAULT_LIMITS, MAX_POINTS, ExperimentSpec, Limits
from rlengine.experiments.sweeps import Point
from rlengine.inputs import InputError, inside
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner, load_learner
from rlengine.runs.packing import LAYOUT_STAMP
from rlengine.runs.run import Run
from rlengine.tasks.kind import Size
from rlengine.tasks.task import NO_MAX_SIZE, Task, load_task, recommended_for

_MAX_POINTS_IN_ALL_RUNS = 250_000
"""With very many runs, a curve has fewer points, down to `_MIN_POINTS`."""
_MIN_POINTS = 10

# Costs are counted in steps of learning. By default, exact gains may cost a share of the learning or a fixed amount,
# whichever is more.
_DEFAULT_GAIN_POINTS = range(2, 17)
_GAIN_COST_SHARE = 0.05
_GAIN_COST_FIXED = 20_000_000
_GAIN_COST_ALWAYS_ALLOWED = 10**9

_BATCH_COST = 16_000_000
_MAX_BATCHES = 512
_TAPER = 8
"""The last batches are up to this many times smaller than the first."""


class Condition(NamedTuple):
    """One learner at one point of the sweep. Each condition gives one result."""

    learner_number: int
    point: Point
    """The swept values, without those of settings that this learner lacks."""
    learner: Learner
    scorer: Scorer

    @property
    def task(self) -> Task:
        return self.scorer.task


class PlannedBatch(NamedTuple):
    """Some runs of one condition, which a worker takes one after another."""

    condition: int
    runs: range


@dataclass(frozen=True, eq=False)
class Plan:
    """An experiment that has been checked and is ready to run."""

    spec: ExperimentSpec
    """The spec with its task and settings written out, so that later presets and defaults cannot alter it."""
    conditions: list[Condition]
    startup: int
    curve_steps: Ints
    """The steps at which a run is measured, from 0 to its last, the end of the start-up among them."""
    gain_curve_steps: Ints
    """Those of `curve_steps` at which the greedy policy's exact gain is computed too."""
    batches: list[PlannedBatch]

    @cached_property
    def layout(self) -> str:
        """A digest of how the batches are laid out. Saved batches can be resumed only under the same one."""
        parts = (LAYOUT_STAMP, self.curve_steps.tolist(), self.gain_curve_steps.tolist(), self.batches)
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def make_plan(spec: ExperimentSpec, limits: Limits = DEFAULT_LIMITS) -> Plan:
    """Check a spec and plan its runs.

    Raises `InputError` for anything that is wrong. What is past `limits` is refused before it is built.
    """
    spec = _written_out(spec)
    startup = spec.startup or max(spec.steps // 10, 1)
    if spec.startup and spec.startup >= spec.steps:
        raise InputError("startup", f"it must end before the last step, {spec.steps:,}")
    if spec.labels and len(spec.labels) != len(spec.learners):
        raise InputError("labels", f"give one for each of the {len(spec.learners)} learners")
    if spec.seed + spec.runs > 2**53:
        raise InputError("seed", f"the last run's seed would be past {2**53 - 1:,}")

    combinations = list(itertools.islice(_learners_and_points(spec), limits.conditions + 1))
    total_runs = len(combinations) * spec.runs
    _check_size(spec, combinations, limits)
    conditions = _conditions(spec, combinations, limits.size)
    gain_cost = max(steps_per_gain(each.task.table) for each in conditions)
    points = min(max(_MAX_POINTS_IN_ALL_RUNS // total_runs, _MIN_POINTS), MAX_POINTS)
    curve_steps = np.unique([startup, *(spec.steps * number // points for number in range(points + 1))])
    gain_points = spec.gain_points or _cheap_gain_points(spec.steps, total_runs, gain_cost)
    gain_curve_steps = _gain_curve_steps(curve_steps, gain_points)
    gain_count = total_runs * len(gain_curve_steps)
    if gain_count * gain_cost > max(limits.updates, _GAIN_COST_ALWAYS_ALLOWED):
        cause = f"on a task this large, {gain_count:,} exact gains are past the limit of one experiment"
        raise InputError("runs", f"{cause}; ask for fewer runs or fewer points of exact gain")

    batches = list(_split_into_batches(len(conditions), spec.runs, spec.steps + len(gain_curve_steps) * gain_cost))
    return Plan(spec, conditions, startup, curve_steps, gain_curve_steps, batches)


def start_run(spec: ExperimentSpec, condition: int, seed: int) -> Run:
    """Return, at step 0, the run that a plan's spec has for this condition and seed."""
    combinations = list(_learners_and_points(spec))
    if not 0 <= condition < len(combinations):
        raise InputError("result", f"this experiment has results 0 to {len(combinations) - 1}")
    if not spec.seed <= seed < spec.seed + spec.runs:
        raise InputError("seed", f"this experiment has seeds {spec.seed} to {spec.seed + spec.runs - 1}")
    [only] = _conditions(spec, [combinations[condition]], NO_MAX_SIZE)
    return Run(only.scorer.task_for_a_run(), only.learner, seed)


def _written_out(spec: ExperimentSpec) -> ExperimentSpec:
    with inside("task"):
        recommended = recommended_for(spec.task)
    learners = [load_learner(each, recommended, f"learners.{number}") for number, each in enumerate(spec.learners)]
    task = load_task(spec.task).spec if isinstance(spec.task, str) else spec.task
    sweeps.check_sweep(spec.sweep, task, learners)
    explicit = [sweeps.prepared_learner(each, spec.sweep) for each in learners]
    return spec.model_copy(update={"task": task, "learners": explicit, "title": spec.title or spec.task_title})


def _learners_and_points(spec: ExperimentSpec) -> Iterator[tuple[int, Point]]:
    """Yield each learner's number with each of its points, ordered by the first swept setting and then the second."""
    for number, learner in enumerate(spec.learners):
        names = [name for name in spec.sweep if name in sweeps.TASK_SETTINGS or sweeps.learner_has(learner, name)]
        for values in itertools.product(*(spec.sweep[name] for name in names)):
            yield number, dict(zip(names, values, strict=True))


def _check_size(spec: ExperimentSpec, combinations: list[tuple[int, Point]], limits: Limits) -> None:
    if len(combinations) > limits.conditions:
        raise InputError("sweep", f"learners × values is past the limit of {limits.conditions:,} in one experiment")
    # Each result repeats its learner's settings.
    tables = [each.initial_q.values() if isinstance(each.initial_q, dict) else () for each in spec.learners]
    entries = [sum(map(len, table)) for table in tables]
    for field, asked, limit, unit in (
        ("runs", len(combinations) * spec.runs, limits.runs, "runs"),
        ("steps", len(combinations) * spec.runs * spec.steps, limits.updates, "updates"),
        ("learners", sum(entries[number] for number, _ in combinations), limits.size.rows, "entries of initial_q"),
    ):
        if asked > limit:
            raise InputError(field, f"{asked:,} in all is past the limit of {limit:,} {unit} in one experiment")


@contextmanager
def _naming_point(point: Point) -> Iterator[None]:
    """Name the point of the sweep in an error from the block."""
    try:
        with inside(""):
            yield
    except InputError as error:
        if not point:
            raise
        field, cause = error.problems[0]
        if field in point and cause.startswith("must "):
            raise InputError(f"sweep.{field}", f"the value {point[field]} {cause}") from None
        where = " and ".join(f"{name} = {value}" for name, value in point.items())
        raise InputError("sweep", f"with {where}: {error}") from None


def _conditions(spec: ExperimentSpec, combinations: list[tuple[int, Point]], max_size: Size) -> list[Condition]:
    """Build the conditions. Those that differ only in their learner share one task."""
    assert not isinstance(spec.task, str)
    keys = [tuple(item for item in point.items() if item[0] in sweeps.TASK_SETTINGS) for _, point in combinations]
    specs = {}
    for key in dict.fromkeys(keys):
        with _naming_point(dict(key)):
            specs[key] = sweeps.varied_spec(spec.task, dict(key))
    if len(specs) > 1 and (rows := sum(each.size().rows for each, _ in specs.values())) > max_size.rows:
        raise InputError("sweep", f"its tasks would have {rows:,} outcome rows, and the limit is {max_size.rows:,}")

    scorers = {}
    for key, (varied, shift) in specs.items():
        with _naming_point(dict(key)):
            scorers[key] = Scorer(load_task(varied, max_size), shift)

    conditions = []
    for (number, point), key in zip(combinations, keys, strict=True):
        with _naming_point(point):
            learner = sweeps.varied_learner(spec.learners[number], point).for_table(scorers[key].task.table)
            if isinstance(learner.initial_q, dict) or learner.reference != "mean":
                Agent(scorers[key].task, learner, 0, f"learners.{number}")  # It refuses names that the task lacks.
        conditions.append(Condition(number, point, learner, scorers[key]))
    return conditions


def _cheap_gain_points(steps: int, total_runs: int, gain_cost: int) -> int:
    affordable = max(_GAIN_COST_SHARE * steps, _GAIN_COST_FIXED / total_runs) / gain_cost
    return min(max(int(affordable), _DEFAULT_GAIN_POINTS[0]), _DEFAULT_GAIN_POINTS[-1])


def _gain_curve_steps(curve_steps: Ints, count: int) -> Ints:
    """Choose `count` steps after 0: more of them early, where a policy changes most, and always the last."""
    count = min(count, len(curve_steps) - 1)
    ranks = np.arange(1, count + 1)
    chosen: Ints = curve_steps[ranks + (len(curve_steps) - 1 - count) * ranks**2 // count**2]
    return chosen


def _split_into_batches(conditions: int, runs: int, run_cost: int) -> Iterator[PlannedBatch]:
    """Make large batches, which spend little time in Python, and smaller ones last, so that workers end together."""
    left = conditions * runs
    largest = max(_BATCH_COST // run_cost, left // _MAX_BATCHES, 1)
    for number in range(conditions):
        first = 0
        while first < runs:
            size = min(max(left // _TAPER, largest // _TAPER, 1), largest, runs - first)
            yield PlannedBatch(number, range(first, first + size))
            first, left = first + size, left - size
