"""Places a graph with no cycles in columns, so that every arrow points right and none runs through a box.

An arrow that skips columns passes through a gap kept for it in each, shared by all arrows to that target.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import mean
from typing import NamedTuple

BOX_WIDTH, BOX_HEIGHT = 200, 74
_COLUMN_GAP, _ROW_GAP, _MARGIN = 64, 16, 16


class Layout(NamedTuple):
    width: int
    height: int
    corners: dict[str, tuple[int, int]]
    """The top left of each node's box."""
    arrows: dict[tuple[str, str], str]
    """An SVG path for each edge."""


def lay_out(graph: Mapping[str, Sequence[str]]) -> Layout:
    """`graph` has every node as a key, with the nodes that it points to."""
    column = dict.fromkeys(graph, 0)
    for node in reversed(list(TopologicalSorter(graph).static_order())):
        for target in graph[node]:
            column[target] = max(column[target], column[node] + 1)
    routes = {
        (node, target): [
            (node, column[node]),
            *((target, at) for at in range(column[node] + 1, column[target] + 1)),
        ]
        for node, targets in graph.items()
        for target in targets
    }
    middle = _middles(column, list(routes.values()))
    corners = {node: (_left(at), middle[node, at] - BOX_HEIGHT // 2) for node, at in column.items()}
    arrows = {
        edge: _path([(_left(at), middle[node, at]) for node, at in route]) for edge, route in routes.items()
    }
    width = _left(max(column.values())) + BOX_WIDTH + _MARGIN
    return Layout(width, max(middle.values()) + BOX_HEIGHT // 2 + _MARGIN, corners, arrows)


def _middles(column: dict[str, int], routes: list[list[tuple[str, int]]]) -> dict[tuple[str, int], int]:
    """Each box and gap goes as near as it can to the mean height of what points to it."""
    sources: dict[tuple[str, int], list[tuple[str, int]]] = defaultdict(
        list, {each: [] for each in column.items()}
    )
    for route in routes:
        for before, after in pairwise(route):
            sources[after].append(before)
    middle: dict[tuple[str, int], int] = {}
    for at in range(max(column.values()) + 1):
        wishes = {
            place: round(mean(middle[each] for each in before)) if before else 0
            for place, before in sources.items()
            if place[1] == at
        }
        top = _MARGIN
        for place in sorted(wishes, key=wishes.__getitem__):
            half = BOX_HEIGHT // 2 if column[place[0]] == at else 0
            middle[place] = max(wishes[place], top + half)
            top = middle[place] + half + _ROW_GAP
    return middle


def _left(column: int) -> int:
    return _MARGIN + column * (BOX_WIDTH + _COLUMN_GAP)


def _path(points: list[tuple[int, int]]) -> str:
    bend = _COLUMN_GAP // 2
    curves = [
        f"{x + BOX_WIDTH} {y} C{next_x - bend} {y} {next_x - bend} {next_y} {next_x - 8} {next_y} H{next_x}"
        for (x, y), (next_x, next_y) in pairwise(points)
    ]
    return "M" + " L".join(curves)
