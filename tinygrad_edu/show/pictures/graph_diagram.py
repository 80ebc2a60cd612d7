"""An exercise shows its graph as a small diagram, in which no number gives an answer away."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...engine import Value
from ...sheet.graph import GraphSheet
from ...sheet.writing.markup import literal, to_text
from . import folding
from .diagram import Diagram, Label, Point

# All lengths are in points.
_WIDTH = 410
_MARGIN = 30
_CAPTION_RISE = 22  # from a node up to its caption
_NARROWEST_COLUMN = 42
_WIDEST_COLUMN = 80
_ROW_HEIGHT = 50
_CLEARANCE = 19  # between a node's centre and a line that passes it
_LONGEST_NAME = 8


def graph_diagram(sheet: GraphSheet, captions: Mapping[Value, str]) -> Diagram:
    """Return the diagram, with the leaves on the left. A constant gets no circle."""
    users = _users(sheet)
    points = _in_view(_place_nodes(users, folding.whole(sheet.nodes).depths()))
    circles = [
        Label(points[node], literal(to_text(sheet.names[node]), _LONGEST_NAME)) for node in users
    ]
    lines = [(points[node], points[user]) for node in users for user in users[node]]
    labels = [
        Label(Point(points[node].x, points[node].y + _CAPTION_RISE), caption)
        for node, caption in captions.items()
    ]
    width = max(point.x for point in points.values()) + _MARGIN
    height = max(point.y for point in points.values()) + _MARGIN + 4  # and room for a caption
    return Diagram(circles, lines, labels, width, height, "The computation graph")


def _users(sheet: GraphSheet) -> dict[Value, list[Value]]:
    """Return each node that is no constant, with the nodes that have it as an input."""
    users: dict[Value, list[Value]] = {node: [] for node in sheet.nodes if node in sheet.names}
    for user in users:
        for source in dict.fromkeys(user.inputs):
            if source in users:
                users[source].append(user)
    return users


def _place_nodes(
    users: Mapping[Value, list[Value]], depths: Mapping[Value, int]
) -> dict[Value, Point]:
    """Go column by column from the output, and put each node as near its users as there is room."""
    deepest = max(depths[node] for node in users)
    column_width = min(_WIDEST_COLUMN, max(_NARROWEST_COLUMN, _WIDTH // max(deepest, 1)))
    points = {node: Point(0, 0) for node in users if depths[node] == 0}
    for depth in range(1, deepest + 1):
        nodes = [node for node in users if depths[node] == depth]
        ideal_y = {node: _ideal_height(node, users[node], points) for node in nodes}
        for node in sorted(nodes, key=lambda node: abs(ideal_y[node])):
            ideal = Point(-depth * column_width, ideal_y[node])
            ends = [points[user] for user in users[node]]
            points[node] = _free_point_near(ideal, ends, list(points.values()))
    return points


def _ideal_height(node: Value, users: list[Value], points: Mapping[Value, Point]) -> int:
    """Return a height that is level with the node's users. First inputs go above later ones."""
    heights = []
    for user in users:
        inputs = [source for source in dict.fromkeys(user.inputs) if not source.is_constant]
        rows_above = (len(inputs) - 1) / 2 - inputs.index(node) if node in inputs else 0
        heights.append(points[user].y + _ROW_HEIGHT * rows_above)
    return round(sum(heights) / len(heights))


def _free_point_near(ideal: Point, ends: list[Point], taken: list[Point]) -> Point:
    """Return the free point in this column whose lines to the `ends` cross the fewest nodes.

    Of several such points, the nearest to the `ideal` one is taken.
    """
    neighbours = [other.y for other in taken if other.x == ideal.x]
    reach = _ROW_HEIGHT * (len(neighbours) + 3)
    heights = [ideal.y + offset for offset in sorted(range(-reach, reach + 1, 5), key=abs)]
    free = np.array([y for y in heights if all(abs(y - n) >= _ROW_HEIGHT for n in neighbours)])
    crossings = np.zeros(len(free))
    for end in ends:
        for other in taken:
            if ideal.x < other.x < end.x:
                slope = (end.y - free) / (end.x - ideal.x)
                height_of_line = free + slope * (other.x - ideal.x)
                distance = abs(height_of_line - other.y) / np.hypot(1, slope)
                crossings[distance < _CLEARANCE] += 1
    return Point(ideal.x, int(free[crossings.argmin()]))


def _in_view(points: Mapping[Value, Point]) -> dict[Value, Point]:
    """Move all the points together, so that the lowest and the leftmost lie at the margin."""
    dx = _MARGIN - min(point.x for point in points.values())
    dy = _MARGIN - min(point.y for point in points.values())
    return {node: Point(point.x + dx, point.y + dy) for node, point in points.items()}
