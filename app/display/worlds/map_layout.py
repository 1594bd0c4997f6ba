"""Where the states of a task with variables lie: one map for each combination of the variables beyond the first two."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from cachetools import cached

from rlengine import Task
from rlengine.arrays import NONE, Ints
from rlengine.tasks.kinds.grid import ACTIONS
from rlengine.tasks.kinds.table import StateMark
from rlengine.tasks.table import Table
from rlengine.tasks.variables import StateVariables, Variable

from .world import Selector, around

_DIRECTIONS = {name: place % 4 for place, name in enumerate((*ACTIONS, "north", "east", "south", "west"))}
_MOST_BESIDE_MOVES, _MOST_CHOICES = 2, 9


@dataclass(frozen=True, eq=False)
class MapLayout:
    """`levels` and `sheet` have an element for each of the table's `all_states`."""

    variables: tuple[Variable, ...]
    levels: Ints
    sheet: Ints
    """Which of the maps the state is on, or NONE."""
    sheet_levels: Ints
    """Maps × variables beyond the first two: the levels that all states of a map share."""
    pair_start: Ints
    moves: list[int]
    """The actions that go up, right, down and left. It is empty unless the task has all four."""
    marks: dict[int, StateMark]
    looks: dict[str, Ints]
    """The states that are marked as a prize, and as a pit."""

    @property
    def height(self) -> int:
        return len(self.variables[0].values)

    @property
    def width(self) -> int:
        return len(self.variables[1].values)

    def place(self, state: int) -> tuple[int, int]:
        """Return the state's row and column."""
        return int(self.levels[state, 0]), int(self.levels[state, 1])

    def states_on(self, sheet: int) -> Ints:
        """Return the states of one map that have actions."""
        return np.flatnonzero(self.sheet[: len(self.pair_start) - 1] == sheet)

    def nearest_pair(self, states: Ints, row: int, column: int) -> int | None:
        """Return the first pair of the one among `states` that is closest to a cell, or None if there are none."""
        distances = np.abs(self.levels[states, 0] - row) + np.abs(self.levels[states, 1] - column)
        return int(self.pair_start[states[distances.argmin()]]) if len(states) else None

    def selectors(self, state: int) -> list[Selector]:
        """Return a selector for each variable beyond the first two. A choice changes as little else as it can."""
        own, selectors = self.levels[state, 2:], []
        sheets = np.flatnonzero(np.bincount(self.sheet[: len(self.pair_start) - 1])) if len(own) else own
        sheets = sheets[np.argsort(np.abs(self.sheet_levels[sheets] - own).sum(axis=1), kind="stable")]
        for place, (name, values) in enumerate(self.variables[2:]):
            levels, closest = np.unique(self.sheet_levels[sheets, place], return_index=True)
            choices = {
                values[levels[each]]: self.nearest_pair(self.states_on(sheets[closest[each]]), *self.place(state))
                for each in around(int(levels.searchsorted(own[place])), _MOST_CHOICES, len(levels))
            }
            selectors.append(Selector(name, choices, values[own[place]]))
        return selectors


@cached(WeakKeyDictionary(), key=lambda task: task)
def map_layout(task: Task) -> MapLayout | None:
    """Return the task's layout, or None if its states have no variables. It is kept for as long as the task is."""
    if not (found := task.variables):
        return None
    table, moves = task.table, _moves(task.table)
    if moves and table.has_outcomes:
        turned = _turned_to_fit(found, table, moves)
        found, moves = (turned, moves) if turned else (found, [])
    sheet_levels, sheet = np.unique(found.levels[:, 2:], axis=0, return_inverse=True)
    sheet = np.where(found.levels[:, 0] == NONE, NONE, sheet.ravel())
    named = task.spec.table_fields().get("marks", {})
    marks = {state: named[name] for state, name in enumerate(table.all_states) if name in named}
    looks = {
        look: np.array([state for state, mark in marks.items() if mark.get("look") == look], np.int64)
        for look in ("prize", "pit")
    }
    return MapLayout(found.variables, found.levels, sheet, sheet_levels, table.pair_start, moves, marks, looks)


def _moves(table: Table) -> list[int]:
    """Return the actions whose names are the four directions, if a cell also has room for all the others."""
    directions = [_DIRECTIONS.get(name.lower()) for name in table.actions]
    fits = all(directions.count(direction) == 1 for direction in range(4))
    return list(map(directions.index, range(4))) if fits and len(directions) <= 4 + _MOST_BESIDE_MOVES else []


def _turned_to_fit(found: StateVariables, table: Table, moves: list[int]) -> StateVariables | None:
    """Turn the map so that the moves go where their names say, as with (x, y) and y upwards. None if it cannot be."""
    levels, variables = found.levels.copy(), list(found.variables)
    steps = levels[table.next_state, :2] - levels[table.pair_state[table.row_pair], :2]
    is_step = (np.abs(steps).sum(axis=1) == 1) & (levels[table.next_state, 0] != NONE)
    weights, action = table.probability * is_step, table.pair_action[table.row_pair]
    up, right, down, left = ((weights * (action == move)) @ steps for move in moves)
    downwards, rightwards = down - up, right - left
    if abs(downwards[1]) + abs(rightwards[0]) > abs(downwards[0]) + abs(rightwards[1]):
        levels[:, :2], variables[:2] = found.levels[:, 1::-1], variables[1::-1]
        downwards, rightwards = downwards[::-1], rightwards[::-1]
    if abs(downwards[1]) > abs(downwards[0]) or abs(rightwards[0]) > abs(rightwards[1]):
        return None
    for axis, way in enumerate((downwards, rightwards)):
        if way[axis] < 0:
            name, values = variables[axis]
            variables[axis] = Variable(name, values[::-1])
            levels[:, axis] = np.where(levels[:, axis] == NONE, NONE, len(values) - 1 - levels[:, axis])
    return StateVariables(tuple(variables), levels)
