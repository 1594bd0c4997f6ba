"""One kind of task as its form holds it: text that need not make sense yet, so that no request loses any of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self, TypeAlias, get_args, get_origin

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from rlengine import InputError
from rlengine.inputs import Problem, Spec, Whole, from_json, parse
from rlengine.tasks.kind import TaskKind
from rlengine.tasks.kinds import KINDS

from ..http.forms import parse_form

FormLine: TypeAlias = dict[str, Any]


class _LinesSent(Spec):
    first: Whole = 0
    count: Whole = Field(0, le=5000)


_LINES_SENT = TypeAdapter(_LinesSent)


@dataclass
class Panel:
    """The form for a kind of task. This general one has inputs for numbers, menus for choices, and JSON for the rest.

    Inputs are named by their paths in the spec, such as `classes.0.reward`. An empty input is absent from `values`.
    """

    template: ClassVar[str] = "editor/general.html"
    summary: ClassVar[str] = ""
    """A few words on the kind's tab."""
    example: ClassVar[TaskKind | None] = None
    """The task that a new form holds. None stands for the defaults of the kind's fields."""
    list_field: ClassVar[str] = ""
    """The field of the spec that the form shows as lines of inputs, one input for each of `columns`."""
    columns: ClassVar[tuple[str, ...]] = ()
    item_names: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Fields that are lists, each with what a message calls one of its items."""
    labels: ClassVar[tuple[tuple[str, str], ...]] = ()
    """Fields and columns that the form calls by another name than the spec does, each with that name."""
    is_paged: ClassVar[bool] = False
    """Whether only some of the lines are on screen."""
    opens_as_table: ClassVar[bool] = True

    kind: str
    values: dict[str, Any]
    lines: list[FormLine] = field(default_factory=list)
    first: int = 0
    """The number of the first of `lines`."""

    @classmethod
    def blank(cls, kind: str) -> Self:
        return cls.of_spec(cls.example or KINDS[kind].model_construct(kind=kind))

    @classmethod
    def of_spec(cls, spec: Any) -> Self:
        values = spec.model_dump(exclude_none=True)
        panel = cls(spec.kind, values, values.pop(cls.list_field, []))
        panel.values |= {name: to_json(values[name]).decode() for name in panel.json_fields if name in values}
        return panel

    @classmethod
    def of_fields(cls, kind: str, fields: Mapping[str, str]) -> Self:
        """Read the inputs that a browser sent. `one_line` in `editor/fields.html` wrote the symbols in them."""
        fields = {name: _as_meant(text) for name, text in fields.items()}
        sent = parse(_LINES_SENT, {name: fields.get(name, 0) for name in _LinesSent.model_fields}, from_text=True)
        lines = [
            {column: fields[name] for column in cls.columns if (name := f"{cls.list_field}.{row}.{column}") in fields}
            for row in range(sent.first, sent.first + sent.count)
        ]
        return cls(kind, fields, lines, sent.first)

    @property
    def spec_class(self) -> type[TaskKind]:
        return KINDS[self.kind]

    @property
    def json_fields(self) -> list[str]:
        have_inputs = {"title", "kind", self.list_field, *self.spec_class.number_fields()}
        return [name for name in self.spec_class.model_fields if name not in have_inputs]

    def choices(self, name: str) -> dict[str, str]:
        """Return the values of a `bool` or `Literal` field as JSON, each with its words. Other fields have none."""
        annotation = self.spec_class.model_fields[name].annotation
        if annotation is bool:
            return {"false": "no", "true": "yes"}
        values = get_args(annotation) if get_origin(annotation) is Literal else ()
        return {to_json(value).decode(): str(value) for value in values}

    def spec(self) -> TaskKind:
        """Return the spec that the form describes, or raise an `InputError` that names a path in the spec."""
        check_filled([name for name in self.spec_class.number_fields() if name not in self.values])
        numbers = {name: self.values[name] for name in self.spec_class.number_fields()}
        whole = {"title": self.values.get("title"), **numbers, **self.other_fields()}
        return parse_form(self.spec_class, whole)

    def other_fields(self) -> dict[str, Any]:
        """Return the spec's fields besides its title and its numbers."""
        return {name: from_json(self.values[name], name) for name in self.json_fields if name in self.values}

    def add(self, what: str) -> None:
        """Add a line. `what` is the value of the button that asked for it."""
        self.lines.append({})

    def remove(self, number: int) -> None:
        self.lines = [line for own, line in enumerate(self.lines, self.first) if own != number]

    def move_up(self, number: int) -> None:
        """Swap a line with the one before it."""
        if 0 < (place := number - self.first) < len(self.lines):
            self.lines.insert(place - 1, self.lines.pop(place))

    def go_to(self, number: int) -> None:
        """Show the page that holds a line. Unless the form `is_paged`, all lines are shown already."""

    def input_for(self, path: str) -> str:
        """Return the name of the input that a path in the spec came from."""
        return path


def _as_meant(typed: str) -> str:
    """Drop the spaces around one line, as a paste does: nobody sees them, and a phone adds one after each word."""
    text = typed if "\n" in typed else typed.strip(" ")
    return text.replace("␊", "\n").replace("␍", "\r").replace("␠", " ")


def check_filled(empty: list[str]) -> None:
    """Refuse the form if there are inputs in `empty`, which each need a number."""
    if empty:
        first, *more = (Problem(name, "enter a number") for name in empty)
        raise InputError(*first, *more)
