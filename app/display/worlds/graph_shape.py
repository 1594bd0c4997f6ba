"""The part of a graph's drawing that stays the same during a run: its nodes, its arrows and their labels."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rlengine.arrays import Bools, Floats
from rlengine.pauses import pause
from rlengine.tasks.table import Table

from ..numbers import plain, signed
from .alike_actions import with_alike_actions_merged
from .graph_places import node_places
from .lettering import ems, shortened
from .world import DrawingSize

_FONT_SIZE, _LONGEST_NAME, _AIR = 16, 40, 4
_HALF_HEIGHT, _GAP_IN_A_BLOCK, _GAP_BESIDE_LABEL = 22, 5, 5
_ROOM, _EDGE = np.array([640.0, 400.0]), 105
"""A small graph spreads out to fill this room, but no edge is shorter than `_EDGE`."""
_GROWTHS = 1.15 ** np.arange(14)
_ALONG = np.linspace(0, 1, 21)[:, None]
_LABEL_SPOTS = [10, 8, 12, 6, 14, 7, 13, 5, 15, 4, 16]
"""The points of `_ALONG` at which an arrow's label may stand, the best first."""
_BENDS = np.array([0, 0.15, -0.2, 0.3, -0.35, 0.5, -0.55, 0.75, -0.8])


class GraphNode(NamedTuple):
    x: int
    y: int
    half_width: int
    name: str


class GraphBlock(NamedTuple):
    """The frame around actions that all have the same outcomes."""

    left: int
    top: int
    width: int
    height: int


class GraphArrow(NamedTuple):
    path: str
    head: str
    """A transform that puts an arrowhead at its end."""
    x: int
    y: int
    label: str


@dataclass(frozen=True)
class GraphShape:
    size: DrawingSize
    states: list[GraphNode]
    actions: list[GraphNode]
    blocks: list[GraphBlock]
    arrows: list[GraphArrow]
    links: list[str]
    """For each pair, the path from its state to its box or its block."""
    row_arrows: list[int]
    """For each row of the table, the number of its arrow."""


def graph_shape(whole: Table) -> GraphShape:
    """Return where everything in the task's graph is drawn. A box is an array of its centre and half its size."""
    table, node_of_pair, row_arrows = with_alike_actions_merged(whole)
    count = len(table.all_states)
    names = [[name] for name in table.all_states] + [[] for _ in range(table.pair_count)]
    for node, action in zip(count + node_of_pair, whole.pair_action, strict=True):
        names[node].append(whole.actions[action])
    contents = [_boxes_of_node([shortened(name, _LONGEST_NAME) for name in each]) for each in names]
    labels = [_label(table, row) for row in range(len(table.reward))]
    nodes, curves, spots = _spread_out(table, np.array([halves for halves, _ in contents]), labels)

    boxes = np.vstack([nodes, spots, _points_as_boxes(curves)])
    corner = (boxes[:, :2] - boxes[:, 2:]).min(axis=0) - 2 * _AIR
    width, height = np.ceil((boxes[:, :2] + boxes[:, 2:]).max(axis=0) + 2 * _AIR - corner).astype(int).tolist()
    placed = np.rint(nodes - [*corner, 0, 0]).astype(int).tolist()
    drawn = [
        iter([box._replace(x=x + box.x, y=y + box.y) for box in inside])
        for (x, y, _, _), (_, inside) in zip(placed, contents, strict=True)
    ]
    return GraphShape(
        size=DrawingSize(width, height, _FONT_SIZE),
        states=[next(each) for each in drawn[:count]],
        actions=[next(drawn[node]) for node in count + node_of_pair],
        blocks=[
            GraphBlock(x - across, y - down, 2 * across, 2 * down)
            for (x, y, across, down), inside in zip(placed, names, strict=True)
            if len(inside) > 1
        ],
        arrows=list(map(_arrow, curves - corner, spots[:, :2] - corner, labels)),
        links=[
            "M{},{}L{},{}".format(*placed[state][:2], *placed[node][:2])
            for state, node in zip(whole.pair_state, count + node_of_pair, strict=True)
        ],
        row_arrows=row_arrows.tolist(),
    )


def _boxes_of_node(names: list[str]) -> tuple[tuple[float, float], list[GraphNode]]:
    """Return half a node's size, and a box for each name, placed from its centre. Several stand in columns."""
    half_width = round(max(36, *(_half_width(name) + 9 for name in names)))
    if len(names) == 1:
        return (half_width, _HALF_HEIGHT), [GraphNode(0, 0, half_width, names[0])]
    columns = round(math.sqrt(len(names) / 2))
    rows = math.ceil(len(names) / columns)
    across, down = 2 * half_width + _GAP_IN_A_BLOCK, 2 * _HALF_HEIGHT + _GAP_IN_A_BLOCK
    boxes = [
        GraphNode(round(across * (column - (columns - 1) / 2)), round(down * (row - (rows - 1) / 2)), half_width, name)
        for (column, row), name in zip(np.ndindex(columns, rows), names, strict=False)
    ]
    return ((across * columns + _GAP_IN_A_BLOCK) / 2, (down * rows + _GAP_IN_A_BLOCK) / 2), boxes


def _spread_out(table: Table, node_halves: Floats, labels: list[str]) -> tuple[Floats, Floats, Floats]:
    """Spread the graph until nothing overlaps. Return the nodes' boxes, the arrows' curves and the labels' boxes."""
    label_halves = np.array([(_half_width(each) + _GAP_BESIDE_LABEL * bool(each), 0.6 * _FONT_SIZE) for each in labels])
    places = node_places(table)
    stretch = np.clip(_ROOM / np.maximum(np.ptp(places, axis=0), 1e-9), _EDGE, [1.5 * _EDGE, 1.9 * _EDGE])
    for growth in _GROWTHS:
        pause()
        nodes = np.hstack([places * stretch * growth, node_halves])
        if growth < _GROWTHS[-1] and _overlaps(nodes, nodes).sum() > len(nodes):
            continue
        curves = np.array([_curve(table, row, nodes) for row in range(len(labels))])
        spots, is_clear = _label_boxes(table, curves, label_halves, nodes)
        if is_clear:
            break
    return nodes, curves, spots


def _label(table: Table, row: int) -> str:
    parts = (
        signed(table.reward[row]) if table.reward[row] else "",
        f"{plain(100 * table.probability[row], 1)}%" if table.probability[row] < 1 else "",
        f"τ {plain(table.duration[row])}" if table.duration[row] != 1 else "",
        "ends" if table.terminated[row] and table.next_state[row] < len(table.states) else "",
    )
    return " · ".join(filter(None, parts))


def _half_width(text: str) -> float:
    return ems(text) * _FONT_SIZE / 2


def _overlaps(boxes: Floats, others: Floats) -> Bools:
    """Return, for each of `boxes` and each of `others`, whether they touch."""
    gaps = np.abs(boxes[:, None, :2] - others[:, :2]) - boxes[:, None, 2:] - others[:, 2:]
    return np.asarray((gaps < _AIR).all(axis=2))


def _points(curves: Floats) -> Floats:
    """Return points along quadratic curves, each of which is its start, its control point and its end."""
    return np.hstack([(1 - _ALONG) ** 2, 2 * _ALONG * (1 - _ALONG), _ALONG**2]) @ curves


def _points_as_boxes(curves: Floats) -> Floats:
    return np.pad(_points(curves).reshape(-1, 2), ((0, 0), (0, 2)))


def _curve(table: Table, row: int, nodes: Floats) -> Floats:
    """Return the least bent curve for a row's arrow that passes through the fewest other nodes."""
    pair, target = table.row_pair[row], table.next_state[row]
    ends = [len(table.all_states) + pair, target]
    start, end = nodes[ends]
    # Bent, so that it misses the line to its own state and the pair's other arrows to the same state.
    twins = int((table.next_state[table.row_start[pair] : row] == target).sum())
    bends = (0.42 if target == table.pair_state[pair] else 0.05) + 0.3 * twins + _BENDS[:, None]
    bends /= max(1.0, math.dist(start[:2], end[:2]) / (3 * _EDGE))  # A long arrow swings out no further.
    middles = (start[:2] + end[:2]) / 2 + bends * (end[:2] - start[:2])[::-1] * [1, -1]
    curves = np.stack([_rim(start, middles), middles, _rim(end, middles)], axis=1)
    crossings = _overlaps(_points_as_boxes(curves), np.delete(nodes, ends, axis=0)).reshape(len(curves), -1).sum(axis=1)
    return np.asarray(curves[crossings.argmin()])


def _rim(node: Floats, towards: Floats) -> Floats:
    """Return where the lines from a node's centre to each of `towards` leave it."""
    ways = towards - node[:2]
    reach = np.linalg.norm(ways / (node[2:] + _AIR), ord=6, axis=1, keepdims=True)
    return np.asarray(node[:2] + ways / np.maximum(reach, 1.05))


def _label_boxes(table: Table, curves: Floats, halves: Floats, nodes: Floats) -> tuple[Floats, bool]:
    """Put each label on its arrow, where it covers the fewest other lines.

    Also return whether all of them keep clear of the nodes, the arrowheads and each other.
    """
    states, actions = nodes[table.pair_state, :2], nodes[len(table.all_states) :, :2]
    edges = np.vstack([curves, np.stack([states, (states + actions) / 2, actions], axis=1)])
    points, lines = _points(curves), _points_as_boxes(edges).reshape(len(edges), -1, 4)
    boxes, is_clear = np.hstack([points[:, _LABEL_SPOTS[0]], halves]), True
    taken = np.vstack([nodes, lines[: len(curves), -1] + [0, 0, _AIR, _AIR]])
    for row in np.flatnonzero(halves[:, 0]):
        spots = np.hstack([points[row, _LABEL_SPOTS], np.tile(halves[row], (len(_LABEL_SPOTS), 1))])
        clashes = _overlaps(spots, taken).sum(axis=1)
        covered = _overlaps(spots, np.delete(lines, row, axis=0).reshape(-1, 4)).sum(axis=1)
        best = np.lexsort((covered, clashes))[0]
        boxes[row], taken, is_clear = spots[best], np.vstack([taken, spots[best]]), is_clear and not clashes[best]
    return boxes, is_clear


def _arrow(curve: Floats, spot: Floats, label: str) -> GraphArrow:
    _, middle, end = curve
    angle = np.degrees(np.arctan2(*(end - middle)[::-1]))
    path = "M{:.0f},{:.0f}Q{:.0f},{:.0f} {:.0f},{:.0f}".format(*curve.ravel())
    head = f"translate({end[0]:.0f},{end[1]:.0f}) rotate({angle:.0f})"
    return GraphArrow(path, head, round(spot[0]), round(spot[1]), label)
