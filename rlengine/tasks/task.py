"""A task: its spec, the table that the spec compiles to, and the arrays that the learning loop samples."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import numpy as np
from pydantic import Discriminator, Tag, TypeAdapter

from rlengine.inputs import InputError, inside
from rlengine.interop.notebooks import Displayable
from rlengine.long_text import to_json
from rlengine.packed_list import LONG_LIST, PackedList
from rlengine.tasks.kind import Size, TaskKind
from rlengine.tasks.kinds import KINDS
from rlengine.tasks.presets import NAMED_TASKS, Preset, preset_named
from rlengine.tasks.sampling import Sampler, build_sampler
from rlengine.tasks.table import Table
from rlengine.tasks.variables import StateVariables

DEFAULT_MAX_SIZE = Size(states=50_000, rows=2_000_000)
NO_MAX_SIZE = Size(states=2**31 - 1, rows=2**31 - 1)
"""As far as the learning loop's indices reach."""
_LONGEST_SHORT_LABEL = 24
_COUNTLESS = 10**21


def _kind(task: object) -> str:
    if isinstance(task, str):
        return "<preset>"
    return f"<{task.get('kind') if isinstance(task, Mapping) else getattr(task, 'kind', None)}>"


if TYPE_CHECKING:  # A type checker cannot follow unions that are made from `KINDS`.
    AnySpec: TypeAlias = TaskKind
    TaskSpec: TypeAlias = str | TaskKind
else:
    *_most, _last = KINDS
    AnySpec = reduce(or_, KINDS.values())
    """A spec of any kind, for a field of a model."""
    TaskSpec = Annotated[
        reduce(or_, (Annotated[kind, Tag(f"<{name}>")] for name, kind in {"preset": str, **KINDS}.items())),
        Discriminator(
            _kind,
            custom_error_type="task_kind",
            custom_error_message=f"Give a preset's name, or an object whose kind is {', '.join(_most)} or {_last}",
        ),
    ]
    """A task as a request gives it: a preset's name or a spec."""
TASK_SPEC: TypeAdapter[str | TaskKind] = TypeAdapter(TaskSpec)


@dataclass(frozen=True, eq=False, repr=False)
class Task(Displayable):
    """A `spec` and the `table` that it compiles to. Make one with `load_task`."""

    spec: TaskKind
    table: Table

    def __repr__(self) -> str:
        return f"Task({self.title!r}, {self.table})"

    @property
    def title(self) -> str:
        return self.spec.title or f"Your {self.spec.kind}"

    @cached_property
    def sampler(self) -> Sampler:
        return build_sampler(self.table)

    @cached_property
    def preset(self) -> Preset | None:
        """The preset that this task is, or None if it is no preset or was changed."""
        titled = (preset for preset in NAMED_TASKS.values() if preset.title == self.spec.title)
        return next((preset for preset in titled if _preset_task(preset.name).spec == self.spec), None)

    @cached_property
    def digest(self) -> str:
        """A hash of the spec, under which the task is stored."""
        return hashlib.sha256(self.spec_json()).hexdigest()

    def spec_json(self) -> bytes:
        """Return the spec with every default filled in. For a large table, orjson is much quicker than pydantic."""
        self.table.check_outcomes()
        return to_json(self.spec)

    @cached_property
    def nbytes(self) -> int:
        """Roughly how many bytes of memory the task holds."""
        return 200 * len(self.table.states) + 100 * len(self.table.reward) + 600 * self.spec.listed_rows

    @property
    def is_large(self) -> bool:
        return max(len(self.table.reward), self.spec.listed_rows) > LONG_LIST

    @cached_property
    def variables(self) -> StateVariables | None:
        """The variables that make up a state, as the spec gives them or as the names show them; None if it has none."""
        return self.spec.state_variables(self.table)

    def label(self, state: int) -> str:
        """Return the name of the state with this number, as a person would say it."""
        return self.spec.label(self.table, state)

    def short_label(self, state: int) -> str:
        """Return the state's label, or its name if the label is too long for a column in a terminal."""
        label = self.label(state)
        return label if len(label) <= _LONGEST_SHORT_LABEL else min(label, self.table.all_states[state], key=len)

    def as_table(self, rows: slice = slice(None)) -> dict[str, Any]:
        """Return the same task as a spec of kind `table`. A run on it is the same, bit for bit.

        `rows` picks a part of the rows, for reading a large table a page at a time.
        """
        table = self.table
        table.check_outcomes()
        shares = {table.states[state]: float(table.start[state]) for state in np.flatnonzero(table.start)}
        start = shares if len(shares) > 1 else next(iter(shares))
        return {"kind": "table", "start": start, **self.spec.table_fields(), "rows": table.rows(rows)}

    def edited(self, changes: Mapping[str, Any], max_size: Size) -> "Task":
        """Return the task with the fields in `changes` replaced, for a run that goes on.

        The run keeps its Q table, so a change to the states, the legal actions or their order raises `InputError`.
        """
        same_kind = changes.get("kind", self.spec.kind) == self.spec.kind
        task = load_task({**(dict(self.spec) if same_kind else {"title": self.spec.title}), **changes}, max_size)
        # Rows mention their final states in passing, so they cannot be expected to keep the order.
        if task.spec.listed_rows and set(task.table.final_states) <= set(self.table.final_states):
            task = Task(task.spec, task.table.with_final_states(self.table.final_states))
        if not task.table.has_same_pairs(self.table):
            cause = "a run's rewards and probabilities can change, but not its states, its legal actions or their order"
            raise InputError("task", f"{cause}; start a new one")
        return task


TaskLike: TypeAlias = Task | TaskKind | Mapping[str, Any] | str


def load_task(task: TaskLike, max_size: Size = DEFAULT_MAX_SIZE) -> Task:
    """Compile a task.

    Args:
        task: A preset's name, or a spec as a dict or a `TaskKind`. A `Task` is returned as it is.
        max_size: The most states and outcome rows allowed. A larger task is refused before anything is built.

    Returns:
        The spec with its defaults filled in, and its table of outcomes.

    Raises:
        InputError: The task is not valid or is too large. The error names the field and the cause.
    """
    if isinstance(task, Task):
        task.table.check_outcomes()
        return task
    check_row_count(task, max_size)
    with inside("task"):
        spec = TASK_SPEC.validate_python(task)
        if isinstance(spec, str):
            return _preset_task(preset_named(spec).name)
        if not (size := spec.size()).fits(max_size):
            raise _too_large(size, max_size, spec.how_to_shrink(max_size))
        with np.errstate(all="ignore"):  # `build_table` refuses what overflowed.
            return Task(spec, replace(spec.build(), naming=spec))


def check_row_count(task: object, max_size: Size) -> None:
    """Refuse a spec that lists too many rows, before the time goes into validating them."""
    rows = task.get("rows") if isinstance(task, Mapping) else None
    if isinstance(rows, list | PackedList) and len(rows) > max_size.rows:
        with inside("task"):
            raise _too_large(Size(0, len(rows)), max_size)


def _too_large(size: Size, max_size: Size, advice: str = "") -> InputError:
    measures = zip(("states", "outcome rows"), size, max_size, strict=True)
    unit, count, limit = next((unit, count, limit) for unit, count, limit in measures if count > limit)
    amount = f"{count:,}" if count < _COUNTLESS else "countless"
    return InputError("", f"it would have {amount} {unit}, and the limit is {limit:,}{advice and f'; {advice}'}")


def recommended_for(task: TaskLike) -> dict[str, Any]:
    """Return the learner settings that come with a preset's name. A spec brings none."""
    return preset_named(task).learner if isinstance(task, str) else {}


@cache
def _preset_task(name: str) -> Task:
    return load_task(NAMED_TASKS[name].task)
