"""How a task of kind `grid` appears: a map to look at, to click and to paint."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached

from rlengine.tasks.kinds.grid import START, GridSpec, Layout

from ..display.paint import Paint
from ..display.worlds.grid import grid_world
from ..display.worlds.world import World
from ..editors.dials import Dial, dials_for
from ..editors.grid_panel import GridPanel
from .presenter import Presenter

_MOST_NARROW_COLUMNS = 9


class GridPresenter(Presenter[GridSpec]):
    panel = GridPanel
    is_map = True

    @property
    @cached(WeakKeyDictionary(), key=lambda presenter: presenter.task)
    def layout(self) -> Layout:
        return self.spec.layout()

    def world(self, paint: Paint, focus: int | None) -> World:
        with_trail = paint.update is not None and bool(self.explain_move(paint.update))
        return grid_world(self.task, self.spec, self.layout, paint, focus, with_trail=with_trail)

    @property
    def is_wide(self) -> bool:
        return self.layout.width > _MOST_NARROW_COLUMNS

    def focus_at(self, row: int, column: int) -> int:
        """Return the first pair of the state that is closest to the cell."""
        layout, table = self.layout, self.task.table
        rows, columns = np.divmod(layout.state_cell[: len(table.states)], layout.width)
        return int(table.pair_start[(np.abs(rows - row) + np.abs(columns - column)).argmin()])

    def explain_move(self, update: Any) -> str:
        """Return why a step led somewhere else than one cell in the chosen direction, or nothing."""
        layout, table, spec = self.layout, self.task.table, self.spec
        cell, landed = layout.state_cell[update["state"]], layout.state_cell[update["next_state"]]
        direction, meant = table.pair_action[update["pair"]], table.row_start[update["pair"]]
        went_as_meant = (table.next_state[meant], table.reward[meant]) == (update["next_state"], update["reward"])
        letter = spec.full_legend[layout.letters[cell]]
        if letter.on == "action" and letter.displaces:
            return f"Any action from {layout.letters[cell]} leads there."
        if spec.slip == 1 or not went_as_meant:
            return "It slipped to one side."
        if landed != layout.landing[direction, cell]:
            return f"It entered {layout.letters[layout.landing[direction, cell]]}, which sent it there."
        if layout.bumped[direction, cell]:
            return "The way was blocked."
        return "The wind pushed it." if spec.wind and spec.wind[cell % layout.width] else ""

    def dials(self) -> list[Dial]:
        dials = dials_for("Moves", "slip", "step_reward", "bump_reward")
        for letter in self.dial_settings()["legend"]:
            dials += dials_for(f"Letter {letter}", "reward", inside=("legend", letter))
        return dials

    def dial_settings(self) -> dict[str, Any]:
        """The legend also spells out the default letters that the map uses, so that they have dials."""
        spec = self.spec
        used = set("".join(spec.map)) - {".", START} | set(spec.legend)
        legend = {letter: meaning.model_dump() for letter, meaning in spec.full_legend.items() if letter in used}
        return spec.model_dump() | {"legend": legend}
