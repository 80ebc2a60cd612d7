"""A graph's small diagram for an exercise: names, ops and givens, and no computed number."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...engine import Value
from ...sheet.graph import GraphSheet
from ...sheet.writing.markup import literal, to_text
from .diagram import Diagram, Point

_WIDTH, _MARGIN, _CAPTION = 410, 30, 22  # in points. A caption stands that far above its node
_NARROWEST, _WIDEST = 42, 80  # from one column to the next
_ROW, _CLEARANCE = 50, 19  # between two nodes, and between a node's centre and another's edge
_LONGEST_NAME = 8


def graph_diagram(sheet: GraphSheet, captions: Mapping[Value, str]) -> Diagram:
    """From the leaves on the left to the output on the right. Constants have no circle."""
    users: dict[Value, list[Value]] = {node: [] for node in sheet.nodes if node in sheet.names}
    for user in users:
        for source in dict.fromkeys(user.inputs):
            if source in users:
                users[source].append(user)
    places = _places(users)
    left, bottom = np.min([*places.values()], axis=0).tolist()
    spots = {node: (x - left + _MARGIN, y - bottom + _MARGIN) for node, (x, y) in places.items()}
    right, top = np.max([*spots.values()], axis=0).tolist()
    return Diagram(
        [(spots[node], literal(to_text(sheet.names[node]), _LONGEST_NAME)) for node in users],
        [(spots[node], spots[user]) for node in users for user in users[node]],
        [((spots[node][0], spots[node][1] + _CAPTION), text) for node, text in captions.items()],
        (right + _MARGIN, top + _MARGIN + 4),
        "The computation graph",
    )


def _places(users: Mapping[Value, list[Value]]) -> dict[Value, Point]:
    """Column by column from the output, each node goes as near to its users as there is room."""
    depth: dict[Value, int] = {}
    for node in reversed(list(users)):
        depth[node] = max((depth[user] + 1 for user in users[node]), default=0)
    deepest = max(depth.values())
    step = min(_WIDEST, max(_NARROWEST, _WIDTH // max(deepest, 1)))
    places = {node: (0, 0) for node in users if depth[node] == 0}
    for column in range(1, deepest + 1):
        nodes = [node for node in users if depth[node] == column]
        wishes = {node: _wished_height(node, users[node], places) for node in nodes}
        for node in sorted(nodes, key=lambda node: abs(wishes[node])):
            ends = [places[user] for user in users[node]]
            places[node] = _free_spot(-column * step, wishes[node], ends, [*places.values()])
    return places


def _wished_height(node: Value, users: list[Value], places: Mapping[Value, Point]) -> int:
    """Level with its users, with their first inputs above their later ones."""
    heights = []
    for user in users:
        inputs = [source for source in dict.fromkeys(user.inputs) if not source.is_constant]
        above = (len(inputs) - 1) / 2 - inputs.index(node) if node in inputs else 0
        heights.append(places[user][1] + _ROW * above)
    return round(sum(heights) / len(heights))


def _free_spot(x: int, wish: int, ends: list[Point], taken: list[Point]) -> Point:
    """The free spot near the wish from which the edges to the `ends` cross the fewest nodes."""
    neighbours = [y for other_x, y in taken if other_x == x]
    reach = _ROW * (len(neighbours) + 3)
    heights = [wish + offset for offset in sorted(range(-reach, reach + 1, 5), key=abs)]
    free = np.array([y for y in heights if all(abs(y - other) >= _ROW for other in neighbours)])
    crossings = np.zeros(len(free))
    for end_x, end_y in ends:
        for other_x, other_y in taken:
            if x < other_x < end_x:
                slope = (end_y - free) / (end_x - x)
                distance = abs(free + slope * (other_x - x) - other_y) / np.hypot(1, slope)
                crossings += distance < _CLEARANCE
    return x, int(free[crossings.argmin()])
