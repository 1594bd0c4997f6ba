"""Turn an experiment's spec into a plan: what runs, where it is measured, and in which batches.

A plan depends on the spec alone, never on the machine.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Ints
from rlengine.experiments import sweeps
from rlengine.experiments.conditions import Condition, Variant, build_conditions, variants_of
from rlengine.experiments.loop import READING, Timetable
from rlengine.experiments.scoring import steps_per_score
from rlengine.experiments.spec import DEFAULT_LIMITS, DEFAULT_STEPS, MAX_POINTS, ExperimentSpec, Limits
from rlengine.inputs import InputError, inside
from rlengine.learning.learner import ReferenceEntry, load_learner
from rlengine.runs.packing import LAYOUT_STAMP
from rlengine.runs.run import Run
from rlengine.tasks.task import NO_MAX_SIZE, load_task, recommended_for

_MAX_POINTS_IN_ALL_RUNS = 250_000
"""With very many runs, a curve has fewer points, down to `_MIN_POINTS`."""
_MIN_POINTS = 10

_CAP_PER_EPISODE = 10_000
_LEAST_CAP = 1_000_000
_LONGEST_GUESSED_EPISODE = 1000

# Costs are counted in steps of learning. By default, exact figures may cost a share of the learning or a fixed amount,
# whichever is more.
_DEFAULT_SCORED_POINTS = range(2, 17)
_SCORE_COST_SHARE = 0.05
_SCORE_COST_FIXED = 20_000_000
_SCORE_COST_ALWAYS_ALLOWED = 10**9

_BATCH_COST = 16_000_000
_MAX_BATCHES = 512
_TAPER = 8
"""The last batches are up to this many times smaller than the first."""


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
    timetable: Timetable
    batches: list[PlannedBatch]

    @cached_property
    def layout(self) -> str:
        """A digest of how the batches are laid out. Saved batches can be resumed only under the same one."""
        parts = (LAYOUT_STAMP, READING, [np.asarray(each).tolist() for each in self.timetable], self.batches)
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def make_plan(spec: ExperimentSpec, limits: Limits = DEFAULT_LIMITS) -> Plan:
    """Check a spec and plan its runs.

    Raises `InputError` for anything that is wrong. What is past `limits` is refused before it is built.
    """
    _check_fields(spec)
    spec = _written_out(spec)
    variants = variants_of(spec, limits.conditions)
    spec = _within_limits(spec, variants, limits)
    conditions = build_conditions(spec, variants, limits.size)

    total_runs, startup = len(conditions) * spec.runs, spec.startup or max(spec.length // 10, 1)
    intervals = min(max(_MAX_POINTS_IN_ALL_RUNS // total_runs, _MIN_POINTS), MAX_POINTS)
    points = np.unique([startup, *(spec.length * number // intervals for number in range(intervals + 1))])
    run_cost = max(_guessed_steps(spec, each) * (1 + each.learner.planning) for each in conditions)
    score_cost = max(steps_per_score(each.task.table, each.scorer.discounting) for each in conditions)
    scored = _scored_points(points, spec.gain_points or _cheap_point_count(run_cost, total_runs, score_cost))
    if (score_count := total_runs * len(scored)) * score_cost > max(limits.updates, _SCORE_COST_ALWAYS_ALLOWED):
        cause = f"on a task this large, {score_count:,} exact gains are past the limit of one experiment"
        raise InputError("runs", f"{cause}; ask for fewer runs or fewer points of exact gain")

    timetable = Timetable(points, np.isin(points, scored), spec.episodes is not None, spec.max_steps or spec.length)
    batches = list(_split_into_batches(len(conditions), spec.runs, run_cost + len(scored) * score_cost))
    return Plan(spec, conditions, startup, timetable, batches)


def start_run(spec: ExperimentSpec, condition: int, seed: int) -> Run:
    """Return, at step 0, the run that a plan's spec has for this condition and seed."""
    variants = variants_of(spec)
    if not 0 <= condition < len(variants):
        raise InputError("result", f"this experiment has results 0 to {len(variants) - 1}")
    if not spec.seed <= seed < spec.seed + spec.runs:
        raise InputError("seed", f"this experiment has seeds {spec.seed} to {spec.seed + spec.runs - 1}")
    [only] = build_conditions(spec, [variants[condition]], NO_MAX_SIZE)
    return Run(only.scorer.task_for_a_run(), only.learner, seed)


def _check_fields(spec: ExperimentSpec) -> None:
    if spec.steps and spec.episodes:
        raise InputError("episodes", "give either steps or episodes; max_steps caps the steps of a run of episodes")
    if spec.max_steps and not spec.episodes:
        raise InputError("max_steps", "it caps a run of episodes, so give episodes too")
    if spec.startup and spec.startup >= spec.length:
        raise InputError("startup", f"it must end before the last {spec.unit}, {spec.length:,}")
    if spec.labels and len(spec.labels) != len(spec.learners):
        raise InputError("labels", f"give one for each of the {len(spec.learners)} learners")
    if spec.seed + spec.runs > 2**53:
        raise InputError("seed", f"the last run's seed would be past {2**53 - 1:,}")


def _written_out(spec: ExperimentSpec) -> ExperimentSpec:
    with inside("task"):
        recommended = recommended_for(spec.task)
    learners = [load_learner(each, recommended, f"learners.{number}") for number, each in enumerate(spec.learners)]
    task = load_task(spec.task).spec if isinstance(spec.task, str) else spec.task
    sweeps.check_sweep(spec.sweep, task, learners)
    if any(isinstance(each.reference, ReferenceEntry) for each in learners):
        with suppress(InputError):  # Only the tasks of the sweep have to be valid.
            table = load_task(task).table
            learners = [each.with_lasting_reference(table) for each in learners]
    explicit = [sweeps.prepared_learner(each, spec.sweep) for each in learners]
    title, steps = spec.title or spec.task_title, None if spec.episodes else spec.steps or DEFAULT_STEPS
    return spec.model_copy(update={"task": task, "learners": explicit, "title": title, "steps": steps})


def _within_limits(spec: ExperimentSpec, variants: Sequence[Variant], limits: Limits) -> ExperimentSpec:
    """Refuse what is past a limit. Return the spec with its cap on steps, which by default keeps to the limit."""
    total_runs = len(variants) * spec.runs
    updates_per_step = spec.runs * sum(1 + each.learner.planning for each in variants)
    if spec.episodes and not spec.max_steps:
        cap = min(max(_CAP_PER_EPISODE * spec.episodes, _LEAST_CAP), limits.updates // updates_per_step)
        spec = spec.model_copy(update={"max_steps": max(cap, spec.episodes)})
    # Each result repeats its learner's settings.
    tables = (each.learner.initial_q for each in variants)
    entries = sum(len(row) for table in tables if isinstance(table, dict) for row in table.values())
    steps_field, most_steps = ("max_steps", spec.max_steps) if spec.max_steps else ("steps", spec.length)
    for field, asked, limit, unit in (
        ("runs", total_runs, limits.runs, "runs"),
        ("episodes", total_runs * (spec.episodes or 0), limits.episodes, "episodes"),
        (steps_field, updates_per_step * most_steps, limits.updates, "updates"),
        ("learners", entries, limits.size.rows, "entries of initial_q"),
    ):
        if asked > limit:
            raise InputError(field, f"{asked:,} in all is past the limit of {limit:,} {unit} in one experiment")
    return spec


def _guessed_steps(spec: ExperimentSpec, condition: Condition) -> int:
    """The steps of a run. For a run of episodes, the guess is that each has a step for each state."""
    return spec.length * (min(len(condition.task.table.states), _LONGEST_GUESSED_EPISODE) if spec.episodes else 1)


def _cheap_point_count(run_cost: int, total_runs: int, score_cost: int) -> int:
    affordable = max(_SCORE_COST_SHARE * run_cost, _SCORE_COST_FIXED / total_runs) / score_cost
    return min(max(int(affordable), _DEFAULT_SCORED_POINTS[0]), _DEFAULT_SCORED_POINTS[-1])


def _scored_points(points: Ints, count: int) -> Ints:
    """Choose `count` points after 0: more of them early, where a policy changes most, and always the last."""
    count = min(count, len(points) - 1)
    ranks = np.arange(1, count + 1)
    chosen: Ints = points[ranks + (len(points) - 1 - count) * ranks**2 // count**2]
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
