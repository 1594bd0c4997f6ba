"""The questions that pages ask about a kind of task, with answers that suit any kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from rlengine import Task
from rlengine.arrays import Bools
from rlengine.tasks.kind import NamedRules, TaskKind

from ..display.paint import Paint
from ..display.worlds.graph import fits_a_graph, graph_world
from ..display.worlds.listing import listing_world
from ..display.worlds.map_layout import map_layout
from ..display.worlds.variable_map import cell_size, variable_world
from ..display.worlds.world import World
from ..editors.dials import Dial, dials_for
from ..editors.panel import Panel

KindT = TypeVar("KindT", bound=TaskKind)
_WIDEST_NARROW_MAP = 900


class RuleInput(NamedTuple):
    name: str
    label: str
    value: str
    placeholder: str
    is_count: bool = False


class RuleForm(NamedTuple):
    """The kind's own rules on the page Compare policies, and the inputs with which a visitor changes them."""

    rules: NamedRules
    inputs: Sequence[RuleInput] = ()
    legend: str = ""


@dataclass(frozen=True)
class Presenter(Generic[KindT]):
    """Presents one task. A subclass for a kind overrides only what it can do better."""

    task: Task
    spec: KindT

    panel: ClassVar[type[Panel]] = Panel
    """The kind's form in the editor."""
    classes_differ_in_service: ClassVar[bool] = False
    """Whether each class has its own service time. A comparison then shows how busy each keeps the servers."""

    @property
    def is_map(self) -> bool:
        """Whether the picture is a map: places coloured by their value, with little room for numbers and marks."""
        return self.task.variables is not None

    def world(self, paint: Paint, focus: int | None) -> World:
        """Return the picture. If only a part of it fits, that is the part with the pair `focus`, or the agent."""
        if layout := map_layout(self.task):
            return variable_world(self.task, layout, paint, focus)
        if fits_a_graph(self.task.table):
            return graph_world(self.task, paint)
        return listing_world(self.task, paint, focus)

    @property
    def is_wide(self) -> bool:
        """Whether the picture needs more than its usual share of the workbench."""
        layout = map_layout(self.task)
        return layout is not None and layout.width * cell_size(self.task, layout)[0] > _WIDEST_NARROW_MAP

    def focus_at(self, row: int, column: int) -> int | None:
        """Return the pair to show after a click on the picture's overview, or None if it has no overview."""
        if (layout := map_layout(self.task)) is None:
            return None
        sheet, row = divmod(row, layout.height)
        return layout.nearest_pair(layout.states_on(sheet), row, column)

    def explain_move(self, update: Any) -> str:
        """Return why the step of this update led where it did, if the picture leaves that open."""
        return ""

    def dials(self) -> list[Dial]:
        """Return the numbers that can change during a run. Whole numbers cannot: they usually count states."""
        fields = type(self.spec).model_fields
        return dials_for("Settings", *(name for name, field in fields.items() if field.annotation is float))

    def dial_settings(self) -> dict[str, Any]:
        """Return the spec as JSON. The paths of the dials lead into it."""
        return self.spec.model_dump()

    def dial_positions(self) -> list[tuple[Dial, float]]:
        """Return the dials, each with its present value."""
        dials = self.dials()
        settings = self.dial_settings() if dials else {}
        return [(dial, dial.value_in(settings)) for dial in dials]

    def describe_policy(self, policy: Bools) -> list[str]:
        """Return the best policy in sentences, if the kind has words for it."""
        return []

    def baseline(self) -> tuple[str, Bools] | None:
        """Return an obvious policy and its name. The editor shows what it earns beside the best."""
        return None

    def customer_classes(self) -> list[str]:
        """Return a name for each entry of `Service.served`. A single class needs none."""
        return [""]

    def rule_form(self, fields: Mapping[str, str], best: Bools, *, was_sent: bool) -> RuleForm:
        """Return the rules that the page's `fields` ask for. Unless the form `was_sent`, defaults fill it."""
        return RuleForm(self.spec.usual_rules(self.task.table, best))
