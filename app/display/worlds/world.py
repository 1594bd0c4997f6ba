"""What all pictures of tasks have in common."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rlengine import Task

from ..paint import Paint

_LEAST_TEXT_PIXELS = 9.02


class DrawingSize(NamedTuple):
    """The size of an SVG drawing and of its smallest text, in the drawing's own units."""

    width: int
    height: int
    font_size: float

    @property
    def least_pixels(self) -> tuple[int, int]:
        """The width and height below which its text could not be read. With less room than this, it scrolls."""
        scale = _LEAST_TEXT_PIXELS / self.font_size
        return math.ceil(scale * self.width), math.ceil(scale * self.height)


class Selector(NamedTuple):
    """The buttons that choose among a task's maps by the value of one variable."""

    name: str
    choices: dict[str, int | None]
    """The focus that shows each value."""
    chosen: str


@dataclass(frozen=True)
class World:
    """A picture of a task: the `template` that renders it, and the `drawing` that the template reads."""

    template: str
    task: Task
    paint: Paint
    drawing: Any
    moves: dict[str, int | None] = field(default_factory=dict)
    """Where only a part is shown: the buttons that show another, each with its focus, or None at the edge."""
    has_scale: bool = True
    """Whether a colour scale stands beside the picture."""
    is_svg: bool = True
    """Whether the template is an SVG drawing, which can be exported."""
    hint: str = ""
    """What else a person can do to see another part."""
    size: DrawingSize | None = None
    selectors: list[Selector] = field(default_factory=list)
    needs_key: bool = False
    """Whether the drawing leaves it to the page or the caption to explain its marks."""

    @property
    def key(self) -> str:
        return " · ".join([*(self.paint.key if self.needs_key else ()), *self.paint.mark_meanings])

    @property
    def is_partial(self) -> bool:
        return bool(self.moves or self.selectors)

    @property
    def description(self) -> str:
        where = "" if self.paint.here is None else f" The agent is in {self.task.label(self.paint.here)}."
        return f"{self.task.title}: {self.paint.caption}.{where}"


def focused_state(task: Task, paint: Paint, focus: int | None) -> int:
    """Return the state to show: that of the pair `focus`, or of a model's update, or the agent's, or the start."""
    if focus is not None:
        return int(task.table.pair_state[min(focus, task.table.pair_count - 1)])
    if paint.model_update is not None:
        return int(paint.model_update["state"])
    return int(task.table.start.argmax()) if paint.here is None else paint.here


def page_with(index: int, size: int, total: int) -> range:
    """Return the page that holds `index`. The last page reaches back, so that all are equally long."""
    return _within(index - index % size, size, total)


def around(middle: int, size: int, total: int) -> range:
    """Return `size` numbers around `middle`, kept between 0 and `total`."""
    return _within(middle - size // 2, size, total)


def _within(first: int, size: int, total: int) -> range:
    first = max(0, min(first, total - size))
    return range(first, min(first + size, total))
