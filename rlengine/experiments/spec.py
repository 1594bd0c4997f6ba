"""What defines an experiment, and the limits on its size."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter, model_validator

from rlengine.experiments.sweeps import SETTINGS, Value
from rlengine.inputs import Count, Name, Spec, Whole
from rlengine.learning.learner import Learner, LearnerOrName
from rlengine.tasks.kind import Size
from rlengine.tasks.presets import preset_named
from rlengine.tasks.task import DEFAULT_MAX_SIZE, NO_MAX_SIZE, TaskSpec

DEFAULT_RUNS = 20
DEFAULT_STEPS = 100_000
MAX_LEARNERS = 16
MAX_SWEPT = 2
MAX_POINTS = 100


class TrackedAction(Spec):
    """An action whose share of the decisions in one state is measured."""

    state: Name
    action: Name


class ExperimentSpec(Spec):
    """Every learner, at every point of the sweep, runs once on each seed."""

    task: TaskSpec = Field(description="A preset's name, which brings its recommended settings, or a spec.")
    learners: list[LearnerOrName] = Field(default_factory=lambda: [Learner()], min_length=1, max_length=MAX_LEARNERS)
    labels: list[Name | None] = Field(
        [],
        max_length=MAX_LEARNERS,
        description="What to call each learner, if it holds no `label` itself.",
    )
    runs: Count = Field(DEFAULT_RUNS, description="How many seeds.")
    steps: Count | None = Field(None, description=f"Steps in each run. Default: {DEFAULT_STEPS:,}.")
    episodes: Count | None = Field(None, description="Episodes in each run, in place of `steps`.")
    max_steps: Count | None = Field(
        None,
        description="With `episodes`, a run stops after this many steps. Default: 10,000 for each episode and at least "
        "a million, or as many as the limit on updates allows.",
    )
    seed: Whole = Field(0, description="Run i has this seed + i.")
    sweep: dict[Name, Annotated[list[Value], Field(min_length=1, max_length=1000, fail_fast=True)]] = Field(
        {}, max_length=MAX_SWEPT, description=f"Values for one or two of: {', '.join(SETTINGS)}."
    )
    startup: Count | None = Field(
        None, description="How many steps, or episodes, count as the start-up. Default: the first tenth."
    )
    track: TrackedAction | None = None
    gain_points: Annotated[Count, Field(le=MAX_POINTS)] | None = Field(
        None, description="The most points at which the exact figures are computed. Default: as many as are cheap."
    )
    title: Name | None = Field(None, description="Default: the task's.")

    @model_validator(mode="before")
    @classmethod
    def _take_labels_out_of_learners(cls, given: Any) -> Any:
        learners = given.get("learners") if isinstance(given, Mapping) else None
        if not isinstance(learners, list) or len(learners) > MAX_LEARNERS:
            return given
        labels = [each.get("label") if isinstance(each, Mapping) else getattr(each, "label", None) for each in learners]
        if any(labels) and given.get("labels"):
            raise ValueError("give either labels, or a label in each learner")
        settings = [
            {name: each[name] for name in each if name != "label"} if isinstance(each, Mapping) else each
            for each in learners
        ]
        return {**given, "learners": settings, **({"labels": labels} if any(labels) else {})}

    @property
    def task_title(self) -> str:
        if isinstance(self.task, str):
            return preset_named(self.task).title
        return self.task.title or f"Your {self.task.kind}"

    @property
    def length(self) -> int:
        """How many of its `unit` each run lasts."""
        return self.episodes or self.steps or DEFAULT_STEPS

    @property
    def unit(self) -> Literal["step", "episode"]:
        return "episode" if self.episodes else "step"

    def as_json(self) -> dict[str, Any]:
        """Return the spec as JSON values. Learners hold only the settings that were given, as they may lack others."""
        learners = [each.settings() if each.is_own else each.model_dump(exclude_unset=True) for each in self.learners]
        task = self.task if isinstance(self.task, str) else self.task.as_json()
        return {"task": task, **self.model_dump(exclude={"task", "learners"}, exclude_none=True), "learners": learners}


EXPERIMENT_SPEC = TypeAdapter(ExperimentSpec)


class Limits(NamedTuple):
    """What one experiment may cost."""

    updates: int = 100_000_000_000
    """Results × runs × steps, and the updates of planning."""
    runs: int = 100_000
    """Results × runs."""
    conditions: int = 400
    """Learners × swept values, which is the number of results."""
    size: Size = DEFAULT_MAX_SIZE
    """The size of a task. The rows of all the tasks of a sweep count together."""
    episodes: int = 25_000_000
    """Results × runs × episodes. Each one is kept, in 16 bytes, or 24 with a tracked action."""


DEFAULT_LIMITS = Limits()
NO_LIMITS = Limits(2**63 - 1, 2**31, 2**31, NO_MAX_SIZE, 2**63 - 1)
