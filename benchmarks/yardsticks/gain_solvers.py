"""Storm and mdpsolver, asked for the best gain of a table. Each loads the table, and returns the work to be timed."""

import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import mdpsolver
import numpy as np
import stormpy
from scipy.sparse import csr_array

from rlengine.arrays import Floats
from rlengine.tasks.table import Table

_TOLERANCE = 1e-6
"""Storm's default, which mdpsolver is given too."""


def _with_unit_steps(table: Table) -> tuple[csr_array, Floats]:
    """A pairs × states matrix and rewards with the table's gains, in which every step lasts 1 and no episode ends.

    This is Schweitzer's transformation (Puterman, section 11.4.3).
    """
    shape, pair, ends = (table.pair_count, len(table.states)), table.row_pair, table.terminated
    moves = csr_array((table.probability[~ends], (pair[~ends], table.next_state[~ends])), shape)
    moves += csr_array(np.bincount(pair, table.probability * ends)[:, None]) @ csr_array(table.start[None])
    reward, time = (np.bincount(pair, table.probability * per_row) for per_row in (table.reward, table.duration))
    speed = time.min() / time if table.has_durations else np.ones(len(time))
    stays = csr_array((1 - speed, (np.arange(len(time)), table.pair_state)), shape)
    return csr_array(moves * speed[:, None] + stays), reward / time


def _rows(table: Table, moves: csr_array, entries: np.ndarray) -> list[list[list]]:
    """The entries of the matrix, as a list for each pair within a list for each state."""
    rows = [entries[first:last].tolist() for first, last in pairwise(moves.indptr)]
    return [rows[first:last] for first, last in pairwise(table.pair_start)]


def storm(table: Table) -> Callable[[], float]:
    moves, reward = _with_unit_steps(table)
    start, targets, chances = table.start.argmax(), _rows(table, moves, moves.indices), _rows(table, moves, moves.data)
    lines = ["@type: MDP", "@parameters", "", "@reward_models", "reward", "@nr_states", str(len(table.states))]
    lines += ["@nr_choices", str(table.pair_count), "@model"]
    for state, first in enumerate(table.pair_start[:-1]):
        lines.append(f"state {state} [0]{' init' if state == start else ''}")
        for action, outcomes in enumerate(zip(targets[state], chances[state], strict=True)):
            lines.append(f"\taction {action} [{reward[first + action]}]")
            lines += (f"\t\t{target} : {chance}" for target, chance in zip(*outcomes, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "task.drn").write_text("\n".join(lines) + "\n", encoding="utf-8")
        model = stormpy.build_model_from_drn(str(path))
    question = stormpy.parse_properties("Rmax=? [LRA]")[0]
    return lambda: stormpy.model_checking(model, question).get_value(int(start))


def mdp_solver(table: Table) -> Callable[[], float]:
    """Its default, modified policy iteration, on one core. It gives values, from which one step gives the gain."""
    moves, reward = _with_unit_steps(table)
    model = mdpsolver.model()
    model.mdp(
        rewards=[reward[first:last].tolist() for first, last in pairwise(table.pair_start)],
        tranMatProbs=_rows(table, moves, moves.data),
        tranMatColumns=_rows(table, moves, moves.indices),
    )

    def gain() -> float:
        model.solve(criterion="average", tolerance=_TOLERANCE, parallel=False, makeFinalCheck=False)
        values = np.array(model.getValueVector())
        return float((table.best(reward + moves @ values) - values) @ table.start)

    return gain
