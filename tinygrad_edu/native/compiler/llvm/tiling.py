"""This chooses how many patterns run side by side. Those patterns are called a tile.

    a batch of 100, with vectors of 8     →     2 tiles of 56 lanes, of which 50 are used

More lanes let a weight serve more patterns each time that it is loaded. But each slot grows with
the lanes, and the slots should all stay in the processor's cache.
"""

import math
from typing import NamedTuple

from ..graph import Graph, Matrix, Node, Scan
from ..layout import round_up
from ..rolling import cost
from . import machine

_MOST_LANES = 64
_NUMBERS_IN_CACHE = 1 << 19
_LIGHT_WORK = 20  # instructions for each input or result. Below this, memory sets the pace
_MOST_NUMBERS_MOVED = 512  # for each tile of light work, since memory likes small requests
_COST_OF_PYTHON = 5000  # calling back takes about as long as so many instructions


class Tile(NamedTuple):
    """Each slot has so many `lanes`, and so many of those are `used` by patterns."""

    lanes: int
    used: int
    target: machine.Target

    @property
    def width(self) -> int:
        """How many numbers a vector has."""
        return self.target.width


def choose_tile(graph: Graph, rows: int, *, is_training: bool) -> Tile:
    """Return a tile that stays in the cache, and of which so many rows need only a few."""
    target = machine.host()
    if rows == 1:
        return Tile(1, 1, target)
    most = min(_MOST_LANES, _NUMBERS_IN_CACHE // sum(map(_unrolled_size, graph.nodes)))
    moved = len(graph.inputs) + len(graph.results)
    if instruction_count(graph) < _LIGHT_WORK * moved:
        most = min(most, _MOST_NUMBERS_MOVED // moved)
    most = max(target.width, most - most % target.width)  # a whole number of vectors

    tiles = math.ceil(rows / most)
    rows_per_tile = math.ceil(rows / tiles)
    lanes = round_up(rows_per_tile, target.width)
    # A tile must end where a batch does. Outside training, further rows can fill the spare lanes.
    return Tile(lanes, rows_per_tile if is_training else lanes, target)


def instruction_count(graph: Graph) -> int:
    """Return roughly how many instructions the graph takes for one pattern."""
    count = 0
    for node in graph.nodes:
        if isinstance(node.detail, Matrix):
            count += 2 * node.detail.rows * node.detail.columns
        elif node.kind == "python":
            count += _COST_OF_PYTHON
        else:
            count += cost(node.kind) * _unrolled_size(node)
    return count


def _unrolled_size(node: Node) -> int:
    """Return how many nodes this one stands for."""
    if isinstance(node.detail, Scan):
        return node.detail.iterations * len(node.detail.body.nodes)
    return 1
