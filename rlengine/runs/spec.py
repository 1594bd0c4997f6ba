"""All that defines a run before its first step, as a request or a set-up link gives it."""

from typing import Any

from pydantic import Field, TypeAdapter

from rlengine.inputs import Flag, InputError, Spec, Whole, inside
from rlengine.learning.learner import LearnerOrName, stored_learner
from rlengine.runs.interventions import MAX_SIDES
from rlengine.runs.run import Run
from rlengine.runs.sources import Simulated
from rlengine.tasks.kind import Size
from rlengine.tasks.task import DEFAULT_MAX_SIZE, TaskSpec, recommended_for


class RunSpec(Spec):
    task: TaskSpec = Field(description="A preset's name, which brings its recommended settings, or a spec.")
    learner: LearnerOrName | None = None
    seed: Whole = 0
    rivals: list[LearnerOrName] = Field([], max_length=MAX_SIDES - 1, description="More learners, side by side.")
    shared: Flag = Field(False, description="Rivals learn from the first learner's transitions, and do not act.")

    def as_stored(self) -> "RunSpec":
        """This spec as it is meant in a database or a session file, where a missing time scale means 1."""
        with inside("task"):
            recommended = recommended_for(self.task)
        learner = stored_learner(self.learner, recommended)
        rivals = [stored_learner(each, recommended, f"rivals.{number}") for number, each in enumerate(self.rivals)]
        return self.model_copy(update={"learner": learner, "rivals": rivals})

    def start(self, max_size: Size = DEFAULT_MAX_SIZE) -> Run:
        return Run(self.task, self.learner, self.seed, rivals=self.rivals, shared=self.shared, max_size=max_size)


RUN_SPEC = TypeAdapter(RunSpec)


def spec_of(run: Run) -> dict[str, Any]:
    """A run's start as a `RunSpec` in JSON, with nothing left to defaults or presets that may change."""
    if not isinstance(run.head.source, Simulated):
        raise InputError("run", "its transitions are recorded, so no set-up gives it again")
    start = run.history.setups[0]
    if any(each.is_own for each in start.learners):
        raise InputError("run", "it has a user's own rule, which no set-up can hold; its recording can be saved")
    learner, *rivals = (each.settings() for each in start.learners)
    spec = {"task": start.task.spec.as_json(), "learner": learner, "seed": run.seed}
    return spec | ({"rivals": rivals, "shared": run.head.shared} if rivals else {})
