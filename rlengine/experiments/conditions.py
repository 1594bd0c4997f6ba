"""The conditions of an experiment: each learner at each point of the sweep, with its task."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rlengine.arrays import NONE
from rlengine.experiments import sweeps
from rlengine.experiments.scoring import Discounting, Scorer
from rlengine.experiments.spec import NO_LIMITS, ExperimentSpec
from rlengine.experiments.sweeps import Point
from rlengine.inputs import InputError, inside
from rlengine.learning.agent import Agent
from rlengine.learning.learner import Learner
from rlengine.tasks.kind import Size
from rlengine.tasks.task import Task, load_task


class Variant(NamedTuple):
    """One learner at one point of the sweep."""

    learner_number: int
    point: Point
    """The swept values, without those of settings that this learner lacks."""
    learner: Learner


class Condition(NamedTuple):
    """A `Variant` with its task. Each condition gives one result."""

    learner_number: int
    point: Point
    learner: Learner
    scorer: Scorer
    tracked_pair: int
    """The pair of the spec's `track`, or NONE."""

    @property
    def task(self) -> Task:
        return self.scorer.task


def variants_of(spec: ExperimentSpec, most: int = NO_LIMITS.conditions) -> list[Variant]:
    """List the variants by learner, then by the first swept setting, then by the second. Refuse more than `most`."""
    every = ((number, point) for number, each in enumerate(spec.learners) for point in sweeps.points(each, spec.sweep))
    combinations = list(itertools.islice(every, most + 1))
    if len(combinations) > most:
        raise InputError("sweep", f"learners × values is past the limit of {most:,} in one experiment")
    variants = []
    for number, point in combinations:
        with _naming_point(point):
            variants.append(Variant(number, point, sweeps.varied_learner(spec.learners[number], point)))
    return variants


def build_conditions(spec: ExperimentSpec, variants: Sequence[Variant], max_size: Size) -> list[Condition]:
    """Build the variants' tasks, and check each learner against its own. Variants share a task where they can."""
    assert not isinstance(spec.task, str)
    task_points = [{name: each.point[name] for name in each.point if name in sweeps.TASK_SETTINGS} for each in variants]
    specs = {}
    for key, point in {repr(point): point for point in task_points}.items():
        with _naming_point(point):
            specs[key] = (point, *sweeps.varied_spec(spec.task, point))
    if len(specs) > 1 and (rows := sum(each.size().rows for _, each, _ in specs.values())) > max_size.rows:
        raise InputError("sweep", f"its tasks would have {rows:,} outcome rows, and the limit is {max_size.rows:,}")

    scorers, discounting = {}, _common_discounting(spec, [each.learner for each in variants])
    for key, (point, varied, shift) in specs.items():
        with _naming_point(point):
            scorers[key] = Scorer(load_task(varied, max_size), shift, discounting)
    return [_condition(spec, each, scorers[repr(point)]) for each, point in zip(variants, task_points, strict=True)]


def _condition(spec: ExperimentSpec, variant: Variant, scorer: Scorer) -> Condition:
    number, point, table = variant.learner_number, variant.point, scorer.task.table
    with _naming_point(point):
        learner = variant.learner.for_table(table)
        if isinstance(learner.initial_q, dict) or not isinstance(learner.reference, str):
            Agent(scorer.task, learner, 0, f"learners.{number}")  # It refuses names that the task lacks.
        if spec.episodes and not learner.traits.acts:
            raise InputError("episodes", f"{learner.algorithm} takes no actions, so it has no episodes; give steps")
        if spec.episodes and not (table.has_episodes or learner.time_limit):
            raise InputError("episodes", "no episode of this task ever ends; give steps, or each learner a time_limit")
        tracked_pair = table.pair_number(spec.track.state, spec.track.action, "track") if spec.track else NONE
    return Condition(number, point, learner, scorer, tracked_pair)


def _common_discounting(spec: ExperimentSpec, learners: Sequence[Learner]) -> Discounting | None:
    """Choose one way to value every greedy policy, since values by different γ cannot be compared.

    It is that of the learner without a ρ that has the largest γ. If all have a ρ, only runs of episodes are valued.
    """
    own = [
        Discounting(each.gamma, each.clock == "time", each.terminal_value)
        for each in learners
        if not each.traits.has_rho
    ]
    if not own:
        return Discounting(1.0, True, 0.0) if spec.episodes else None
    farthest = max(own)
    return farthest if len({each.terminal_value for each in own}) == 1 else farthest._replace(terminal_value=0.0)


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
