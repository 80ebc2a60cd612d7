"""The boxes and arrows of a graph's page, from the leaves on the left to the output."""

from __future__ import annotations

import statistics
from collections.abc import Iterator

from ....engine import Value
from ....sheet.graph import GraphSheet
from ....sheet.graph_lines import op_name
from ....sheet.writing.markup import literal
from ...pictures import boxes as module_boxes
from ...pictures import folding
from .scene import Box, Line, bend_id

_ROWS = {"data": "data", "grad": "grad", "status": ""}
_BEND_HEIGHT = 0.3  # of a box's


class GraphBoxes:
    """Each node stands one column left of its first user, and about level with its users."""

    def __init__(self, sheet: GraphSheet) -> None:
        self.sheet = sheet
        self.ids = {node: f"n{i}" for i, node in enumerate(sheet.nodes)}
        self.columns = self._columns()
        self.lines = [
            Line(self.line_id(user, position), self._route(source, user), "arrow")
            for user in sheet.nodes
            for position, source in enumerate(user.inputs)
        ]
        self.boxes = self._boxes()
        outermost = module_boxes.boxes_of(folding.whole(sheet.nodes))
        self.modules = dict(_modules(outermost, []))  # the calls that made each node, as prose

    def line_id(self, user: Value, position: int) -> str:
        """The id of the arrow from that operand."""
        return f"{self.ids[user]}e{position}"

    def _columns(self) -> dict[Value, int]:
        depths = dict.fromkeys(self.sheet.nodes, 0)  # counted from the output
        for user in reversed(self.sheet.nodes):
            for source in user.inputs:
                depths[source] = max(depths[source], depths[user] + 1)
        deepest = max(depths.values())
        return {node: deepest - depth for node, depth in depths.items()}

    def _route(self, source: Value, user: Value) -> list[str]:
        between = range(self.columns[source] + 1, self.columns[user])
        start = self.ids[source]
        return [start, *(bend_id(start, column) for column in between), self.ids[user]]

    def _boxes(self) -> list[Box]:
        """Column by column from the output, so that the heights of a box's users are known."""
        nodes = {name: node for node, name in self.ids.items()}
        inputs: dict[str, dict[str, None]] = {}  # for a box, those that lead to it, in order
        for line in self.lines:
            for source, target in zip(line.through, line.through[1:]):
                inputs.setdefault(target, {})[source] = None
        boxes, heights = [], {self.ids[self.sheet.output]: 0.0}
        for column in range(self.columns[self.sheet.output], -1, -1):
            wishes: dict[str, list[float]] = {}
            for name, y in heights.items():
                is_node = name in nodes
                boxes.append(self._box(nodes[name], y) if is_node else Box(name, column, y, "bend"))
                sources = inputs.get(name, {})
                for position, source in enumerate(sources):
                    wishes.setdefault(source, []).append(y + position - (len(sources) - 1) / 2)
            sizes = {name: 1.0 if name in nodes else _BEND_HEIGHT for name in wishes}
            heights = _stacked({name: statistics.fmean(ys) for name, ys in wishes.items()}, sizes)
        return boxes

    def _box(self, node: Value, y: float) -> Box:
        place = self.ids[node], self.columns[node], y
        if node not in self.sheet.names:
            return Box(*place, "constant", rows={"data": ""})
        if node.op is None:
            return Box(*place, "leaf", self.sheet.names[node], rows=_ROWS)
        kind = "output" if node is self.sheet.output else "unit"
        return Box(*place, kind, self.sheet.names[node], op_name(node.op), _ROWS)


def _stacked(wishes: dict[str, float], sizes: dict[str, float]) -> dict[str, float]:
    """Heights at which no two boxes overlap, and which are on average those wished for."""
    heights, bottom = {}, -float("inf")
    for name in sorted(wishes, key=wishes.__getitem__):
        heights[name] = max(wishes[name], bottom + sizes[name] / 2)
        bottom = heights[name] + sizes[name] / 2
    excess = sum(heights.values()) - sum(wishes.values())
    return {name: round(y - excess / len(heights), 2) for name, y in heights.items()}


def _modules(box: module_boxes.Box, path: list[str]) -> Iterator[tuple[Value, str]]:
    for node in box.nodes:
        yield node, f"In {' › '.join(path)}" if path else ""
    for inner in box.boxes:
        yield from _modules(inner, [*path, literal(inner.name)])
