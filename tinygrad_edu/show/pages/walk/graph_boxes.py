"""This makes the boxes and arrows of a graph's walk-through, with the leaves on the left."""

from __future__ import annotations

import itertools
import math
import statistics
from collections.abc import Iterator

from ....engine import Value
from ....sheet.formulas import op_name
from ....sheet.graph import GraphSheet
from ....sheet.writing.markup import literal
from ...pictures import folding
from ...pictures.clusters import Cluster, clusters_of
from .scene import Box, Line, bend_id

_ROWS = {"data": "data", "grad": "grad", "status": ""}
_BEND_HEIGHT = 0.3  # of a box's height


class GraphBoxes:
    """Each node stands one column left of its nearest user, and about level with its users.

    `captions` says which calls of modules made each node.
    """

    def __init__(self, sheet: GraphSheet) -> None:
        self.sheet = sheet
        self.ids = {node: f"n{i}" for i, node in enumerate(sheet.nodes)}
        self._node_with_id = {box_id: node for node, box_id in self.ids.items()}
        graph = folding.whole(sheet.nodes)
        depths = graph.depths()
        deepest = max(depths.values())
        self.columns = {node: deepest - depth for node, depth in depths.items()}
        self.lines = [
            Line(self.line_id(user, position), self._route(source, user), "arrow")
            for user in sheet.nodes
            for position, source in enumerate(user.inputs)
        ]
        self.boxes = self._boxes()
        self.captions = dict(_captions(clusters_of(graph), []))

    def line_id(self, user: Value, position: int) -> str:
        """Return the id of the arrow into `user` from its input at this position."""
        return f"{self.ids[user]}e{position}"

    def _route(self, source: Value, user: Value) -> list[str]:
        """Return the ids of the boxes on an arrow: its ends, and a bend in each column between."""
        between = range(self.columns[source] + 1, self.columns[user])
        bends = [bend_id(self.ids[source], column) for column in between]
        return [self.ids[source], *bends, self.ids[user]]

    def _boxes(self) -> list[Box]:
        """Go column by column from the output, so that the heights of a box's users are known."""
        sources_of: dict[str, dict[str, None]] = {}  # a dict serves as a set that keeps its order
        for line in self.lines:
            for source, target in itertools.pairwise(line.through):
                sources_of.setdefault(target, {})[source] = None

        boxes = []
        heights = {self.ids[self.sheet.output]: 0.0}  # of the boxes in this column
        for column in range(self.columns[self.sheet.output], -1, -1):
            # Each box would have its sources stand in a stack that is centred on it.
            proposals: dict[str, list[float]] = {}
            for box_id, y in heights.items():
                boxes.append(self._box(box_id, column, y))
                sources = sources_of.get(box_id, {})
                for position, source in enumerate(sources):
                    proposals.setdefault(source, []).append(y + position - (len(sources) - 1) / 2)
            heights = self._spaced({x: statistics.fmean(ys) for x, ys in proposals.items()})
        return boxes

    def _box(self, box_id: str, column: int, y: float) -> Box:
        node = self._node_with_id.get(box_id)
        if node is None:
            return Box(box_id, column, y, "bend")
        if node not in self.sheet.names:
            return Box(box_id, column, y, "constant", rows={"data": ""})
        name = self.sheet.names[node]
        if node.op is None:
            return Box(box_id, column, y, "leaf", name, rows=_ROWS)
        kind = "output" if node is self.sheet.output else "unit"
        return Box(box_id, column, y, kind, name, op_name(node.op), _ROWS)

    def _spaced(self, ideal: dict[str, float]) -> dict[str, float]:
        """Return heights at which no two boxes overlap, with the same mean as the ideal ones."""
        heights = {}
        bottom = -math.inf  # of the box before
        for box_id in sorted(ideal, key=lambda box_id: ideal[box_id]):
            size = 1.0 if box_id in self._node_with_id else _BEND_HEIGHT
            heights[box_id] = max(ideal[box_id], bottom + size / 2)
            bottom = heights[box_id] + size / 2
        excess = sum(heights.values()) - sum(ideal.values())
        return {box_id: round(y - excess / len(heights), 2) for box_id, y in heights.items()}


def _captions(cluster: Cluster, path: list[str]) -> Iterator[tuple[Value, str]]:
    """Yield each node with a caption such as "In MLP › layers.0: Layer"."""
    caption = f"In {' › '.join(path)}" if path else ""
    for node in cluster.nodes:
        yield node, caption
    for child in cluster.children:
        yield from _captions(child, [*path, literal(child.name)])
