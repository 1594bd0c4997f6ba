"""Actions of one state that all have the same outcomes. A graph draws them as one block, with one set of arrows."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Ints
from rlengine.tasks.table import Table

_FEWEST_IN_A_BLOCK = 3


class MergedTable(NamedTuple):
    """A table in which one pair stands for each block, and what became of the original's pairs and rows."""

    table: Table
    pairs: Ints
    rows: Ints


def with_alike_actions_merged(table: Table) -> MergedTable:
    outcomes = np.column_stack([table.next_state, table.probability, table.reward, table.duration, table.terminated])
    alike = defaultdict(list)
    for pair, own in enumerate(np.split(outcomes, table.row_start[1:-1])):
        alike[table.pair_state[pair], own.tobytes()].append(pair)
    stand_in = np.arange(table.pair_count)
    for block in alike.values():
        if len(block) >= _FEWEST_IN_A_BLOCK:
            stand_in[block] = block[0]

    kept, pairs = np.unique(stand_in, return_inverse=True)
    is_kept = np.isin(table.row_pair, kept)
    merged = replace(
        table,
        pair_start=kept.searchsorted(table.pair_start),
        pair_action=table.pair_action[kept],
        row_start=np.append(0, np.cumsum(np.diff(table.row_start)[kept])),
        next_state=table.next_state[is_kept],
        probability=table.probability[is_kept],
        reward=table.reward[is_kept],
        duration=table.duration[is_kept],
        terminated=table.terminated[is_kept],
    )
    place_in_pair = np.arange(len(is_kept)) - table.row_start[table.row_pair]
    return MergedTable(merged, pairs, merged.row_start[pairs[table.row_pair]] + place_in_pair)
