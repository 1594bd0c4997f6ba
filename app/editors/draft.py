"""The editor's whole form: a panel for each kind of task, so that looking at another kind loses nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Self, cast

import orjson
from pydantic import AfterValidator, BaseModel

from rlengine import InputError, Task, load_task
from rlengine.files.columns import ColumnChoice, UnclearColumns
from rlengine.files.task_files import TaskFile, read_task_file
from rlengine.inputs import Problem, Whole, listing, parse
from rlengine.long_text import to_json
from rlengine.packed_list import packed_if_long
from rlengine.pauses import in_slices
from rlengine.tasks.kind import Size, TaskKind
from rlengine.tasks.kinds import KINDS
from rlengine.tasks.kinds.table import TableSpec
from rlengine.tasks.task import TASK_SPEC

from ..http.forms import parse_form, under
from ..kinds import presenter_class
from .panel import Panel

_FIRST_KIND = next(iter(KINDS))


def _known_kind(kind: str) -> str:
    if kind not in KINDS:
        raise ValueError(f"choose from {listing(KINDS)}")
    return kind


class DraftChange(BaseModel):
    """What a button of the form asks for."""

    kind: Annotated[str, AfterValidator(_known_kind)] = _FIRST_KIND
    add: str | None = None
    remove: Whole | None = None
    move_up: Whole | None = None
    row: Whole | None = None
    """A row of the table to show, counted from 1."""
    paste: bool = False
    as_table: bool = False


@dataclass
class TaskDraft:
    """The panels of all kinds, and the `kind` whose tab is open."""

    kind: str
    panels: dict[str, Panel]

    @classmethod
    def blank(cls) -> Self:
        return cls(_FIRST_KIND, {kind: presenter_class(kind).panel.blank(kind) for kind in KINDS})

    @classmethod
    def of_fields(cls, fields: Mapping[str, str]) -> Self:
        kind = parse_form(DraftChange, fields).kind
        return cls(kind, {name: presenter_class(name).panel.of_fields(name, under(name, fields)) for name in KINDS})

    @property
    def panel(self) -> Panel:
        return self.panels[self.kind]

    def open(self, spec: TaskKind) -> None:
        self.kind, self.panels[spec.kind] = spec.kind, presenter_class(spec.kind).panel.of_spec(spec)

    def open_file(self, file: TaskFile) -> None:
        """Open a task file, even one that makes no sense as a whole: the editor is the place to mend it."""
        self.open(cast(TaskKind, parse(TASK_SPEC, file.spec, "file")))

    def paste(self, columns: ColumnChoice | None, max_size: Size) -> TaskFile:
        """Replace the table's rows with the pasted ones."""
        title, text = self.panel.values.get("title"), self.panel.values.get("pasted", "")
        try:
            file = read_task_file(text.encode(), max_size=max_size, columns=columns, pasted=True)
            self.open_file(file)
        except UnclearColumns:
            raise
        except InputError as error:
            raise InputError("table.pasted", str(error).removeprefix("file: ")) from None
        self.panel.values["title"] = title
        return file

    def task(self, max_size: Size) -> Task:
        """Compile the open panel, or raise an `InputError` that names the form's inputs."""
        try:
            return load_task(self.panel.spec(), max_size)
        except InputError as error:
            paths = ((field.removeprefix("task").removeprefix("."), cause) for field, cause in error.problems)
            first, *more = (
                Problem(f"{self.kind}.{self.panel.input_for(path)}".rstrip("."), cause) for path, cause in paths
            )
            raise InputError(*first, *more) from None

    def change(self, change: DraftChange, max_size: Size) -> None:
        panel = self.panel
        if change.add:
            panel.add(change.add)
        elif change.remove is not None:
            panel.remove(change.remove)
        elif change.move_up is not None:
            panel.move_up(change.move_up)
        elif change.as_table:
            self.open(_as_table(self.task(max_size)))
        elif change.row is not None:
            panel.go_to(change.row - 1)


def _as_table(task: Task) -> TableSpec:
    """Its rows are made a slice at a time, since a queue can have millions."""
    slices = (task.table.rows(slice(some[0], some[-1] + 1)) for some in in_slices(range(len(task.table.reward))))
    rows = packed_if_long(chain.from_iterable(slices))
    return TableSpec.model_validate(task.as_table(slice(0)) | {"title": task.spec.title, "rows": rows})


def task_json(task: Task) -> bytes:
    """Return the task's spec as a file, which is indented unless it is large."""
    spec = task.spec.as_json()
    return to_json(spec) if task.is_large else orjson.dumps(spec, option=orjson.OPT_INDENT_2)
