"""An exercise shows its network as a small diagram of units and labelled connections."""

from __future__ import annotations

import decimal

import numpy as np

from ...delta.network import WiredLayer
from ...sheet.worked_example import WorkedExample
from ...sheet.writing.markup import number
from .diagram import PAGE_WIDTH, Diagram, Label, Point, nearest_point
from .network_layout import NetworkLayout, Position, clear_spots

_ROW_HEIGHT = 64.0  # points
_MARGIN = 26
_MOST_LABELLED_WEIGHTS = 12  # into one layer
_MOST_DIGITS = 8


def network_diagram(example: WorkedExample, with_numbers: bool) -> Diagram:
    """Return the diagram. Its connections have their weights' numbers, or else their symbols."""
    names = example.names
    weights = np.concatenate([example.sheet.problem.weights, names.network.fixed])
    layout = NetworkLayout(names, _ROW_HEIGHT)
    left, bottom = np.min([*layout.positions.values()], axis=0)
    right, top = np.max([*layout.positions.values()], axis=0)
    # The layout has room for boxes, so its columns are moved closer together for circles.
    narrowing = min(0.55, (PAGE_WIDTH - 2 * _MARGIN) / (right - left))

    def point_at(position: Position) -> Point:
        x = (position.x - left) * narrowing
        return nearest_point(x + _MARGIN, position.y - bottom + _MARGIN)

    points = {slot: point_at(position) for slot, position in layout.positions.items()}
    lines = []
    labels = []
    for layer in names.network.layers:
        own_lines, places = _connections(layer, points)
        lines += own_lines
        if 0 < len(own_lines) <= _MOST_LABELLED_WEIGHTS and not layer.pool:
            for spot, place in zip(clear_spots(own_lines), places):
                text = _as_given(weights[place]) if with_numbers else names.weight(place)
                labels.append(Label(nearest_point(*spot), text))
    for stack in layout.stacks:
        if stack.hidden_count:
            labels.append(Label(point_at(layout.position_in(stack, None)), "…"))

    circles = [Label(point, names.title(slot)) for slot, point in points.items()]
    corner = point_at(Position(right, top))
    return Diagram(circles, lines, labels, corner.x + _MARGIN, corner.y + _MARGIN, "The network")


def _connections(
    layer: WiredLayer, points: dict[int, Point]
) -> tuple[list[tuple[Point, Point]], list[int]]:
    """Return the lines into a layer that have both ends drawn, and the places of their weights."""
    lines = []
    places = []
    for j, target in enumerate(range(layer.units.start, layer.units.stop)):
        for i, source in enumerate(layer.sources.tolist()):
            if source in points and target in points:
                lines.append((points[source], points[target]))
                places.append(layer.weights.item(j, i))
    return lines, places


def _as_given(weight: float) -> str:
    """Write a weight without rounding it, since a learner works from the diagram.

    A long one is cut where that can be seen: 1/3 becomes 0.3333…
    """
    text = number(weight, _MOST_DIGITS)
    is_exact = not np.isfinite(weight) or np.isclose(float(text), weight, rtol=1e-12, atol=0)
    if is_exact or abs(weight) < 1e-4:  # a tiny number ends in its exponent, which cannot be cut
        return text
    first_digits = decimal.Context(4, decimal.ROUND_DOWN).create_decimal(repr(float(weight)))
    return f"{first_digits:f}…"
