"""What a person can do to a run besides stepping it: choose an action, or edit it."""

from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, create_model

from rlengine.inputs import DescribedAs, InputError, Name, Number, Spec, Whole
from rlengine.learning.learner import FIXED_AT_START, Learner, QValues
from rlengine.packed_list import PackedList
from rlengine.runs.moment import Moment
from rlengine.tasks.kind import Size, TaskKind
from rlengine.tasks.kinds import KINDS
from rlengine.tasks.task import Task

MAX_SIDES = 4
Side = Annotated[Whole, Field(lt=MAX_SIDES, description="0 for the run's own learner, 1 to 3 for its rivals.")]


def _changes_to(kind: type[TaskKind]) -> type[Spec]:
    """A kind's fields, with none of them required."""
    fields: dict[str, Any] = {
        name: (info.rebuild_annotation(), Field(default_factory=lambda: None, description=info.description))
        for name, info in kind.model_fields.items()
    }
    return create_model(f"{kind.__name__}Changes", __base__=Spec, **fields)


_TASK_CHANGES = reduce(or_, map(_changes_to, KINDS.values()))


class Edit(Spec):
    """Changes that are in force from the next step."""

    learner: Learner | None = Field(None, description="Changed settings; not `algorithm` or `initial_*`.")
    q: QValues = Field({}, description="New values for single entries.")
    add_to_q: Number = Field(0.0, description="A constant added to all of Q.")
    rho: Number | None = None
    task: Annotated[dict[str, Any], DescribedAs(_TASK_CHANGES)] = Field(
        {}, description="Changed fields of the task's spec. Its states and legal actions must stay as they are."
    )
    side: Side = 0

    @property
    def is_empty(self) -> bool:
        settings = self.learner and self.learner.named()
        return not (settings or self.q or self.add_to_q or self.task) and self.rho is None

    def given(self) -> dict[str, Any]:
        """The fields that were named, as JSON would hold them."""
        return {name: value for name, value in self.as_json().items() if value is not None}

    def as_json(self) -> dict[str, Any]:
        """The fields that were set. Packed rows hold only what JSON can, so they stay as they are."""
        rows = self.task.get("rows")
        packed = {"task": {"rows"}} if isinstance(rows, PackedList) else None
        fields = self.model_dump(mode="json", exclude_unset=True, exclude=packed)
        if packed:
            fields["task"]["rows"] = rows
        return fields


EDIT = TypeAdapter(Edit)


class OwnChanges(Learner):
    """`Edit.learner` for a user's own rule. It may have any settings, so the rule checks them itself."""

    changes: dict[str, Any]

    def named(self) -> dict[str, Any]:
        return self.changes


class Intervention(Spec):
    """An edit made at `step`, or an action chosen there for the step that follows."""

    step: Whole
    action: Name | None = None
    edit: Edit | None = None

    @property
    def shows_at(self) -> int:
        """The first step that it changes."""
        return self.step if self.edit else self.step + 1

    def as_json(self) -> dict[str, Any]:
        """The fields that were set, as a session file and the database hold them."""
        fields = self.model_dump(exclude_unset=True, exclude={"edit"} if self.edit else None)
        return fields | {"edit": self.edit.as_json()} if self.edit else fields


@dataclass
class ReplacedValues:
    """What an edit overwrote: entries of Q by their pair, and ρ."""

    q: dict[int, float] = field(default_factory=dict)
    rho: float | None = None


@dataclass(frozen=True)
class Setup:
    """The task and the learners in force."""

    task: Task
    learners: tuple[Learner, ...]
    replaced: ReplacedValues = field(default_factory=ReplacedValues, compare=False)
    """Of the edit that led here. It is empty until that edit has been made, replayed or loaded with its values."""

    def check_side(self, side: int) -> None:
        if not 0 <= side < len(self.learners):
            raise InputError("side", f"this run's learners are numbered 0 to {len(self.learners) - 1}")

    def after(self, edit: Edit, max_size: Size) -> "Setup":
        self.check_side(edit.side)
        task, learners = self.task, list(self.learners)
        if edit.learner:
            changes = edit.learner.named()
            for name in changes.keys() & FIXED_AT_START:
                raise InputError(f"learner.{name}", "it cannot change during a run; start a new one")
            learners[edit.side] = learners[edit.side].changed_by(changes)
        if edit.rho is not None and not learners[edit.side].traits.learns_rho:
            raise InputError("rho", f"{learners[edit.side].algorithm} has no ρ of its own to set")
        if edit.task:
            task = task.edited(edit.task, max_size)
        learners[edit.side] = learners[edit.side].for_table(task.table)
        return Setup(task, tuple(learners))


def apply(moment: Moment, intervention: Intervention, setup: Setup) -> None:
    """Let the run's next intervention take effect. `setup` is what is in force after it."""
    moment.applied += 1
    if edit := intervention.edit:
        for agent, learner in zip(moment.agents, setup.learners, strict=True):
            agent.switch(setup.task, learner)
        agent = moment.agents[edit.side]
        values = setup.task.table.by_number(edit.q, "q")
        setup.replaced.q = dict(zip(values, agent.entries["q"][list(values)].tolist(), strict=True))
        setup.replaced.rho = agent.rho
        if values or edit.add_to_q:
            agent.set_q(values, edit.add_to_q)
        if edit.rho is not None:
            agent.cursor["rho"] = edit.rho
        moment.diverged = False
    elif intervention.action:
        setup.task.table.pair_number(moment.agents[0].state, intervention.action)  # A file's may not be legal.
        for agent in moment.agents[: 1 if moment.shared else None]:
            agent.choose(intervention.action)
