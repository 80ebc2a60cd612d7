"""A function's values when one input moves, for many such moves at once.

Running the function for each move would take time in the square of its size. So its graph is
recomputed instead, with an array of moves in each node, and only where a move has any effect. That
uses the ops' values and none of their rules. It counts only if the function itself bears it out.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence

import numpy as np

from ..engine import Value, topological_order
from ..ops.arrays import replay
from ..support.tables import Array

Move = tuple[int, float]  # which input, and its new number
_OUT_OF_DOMAIN = (ArithmeticError, ValueError, IndexError)
_MOST_MOVES, _MOST_NUMBERS = 4096, 20_000_000  # at once


class Probe:
    """`run` is the function, given floats. At `leaves`, it made the `nodes` and the `outputs`."""

    def __init__(
        self,
        run: Callable[[list[float]], list[Value]],
        leaves: list[Value],
        nodes: list[Value],
        outputs: list[Value],
    ) -> None:
        self.run, self.leaves, self.nodes, self.outputs = run, leaves, nodes, outputs
        self.point = [leaf.data for leaf in leaves]
        self.value = np.array([out.data for out in outputs])
        self.users: dict[Value, list[Value]] = {}
        for node in nodes:
            for source in node.inputs:
                self.users.setdefault(source, []).append(node)
        self.since, self.rounding = min(leaf.birth for leaf in leaves), self._rounding()
        self.graph_is_all = self._graph_is_all()

    def at(self, moves: Sequence[Move]) -> Array:
        """A row of outputs for each move, with NaN where the function is not defined."""
        if not self.graph_is_all:
            points = ([*self.point[:j], x, *self.point[j + 1 :]] for j, x in moves)
            undefined = [math.nan] * len(self.outputs)
            return np.array([[y.data for y in self._real(p)] or undefined for p in points])
        size = max(4, min(_MOST_MOVES, _MOST_NUMBERS // (1 + len(self.nodes))))
        return np.vstack([self._batch(moves[i : i + size]) for i in range(0, len(moves), size)])

    def _batch(self, moves: Sequence[Move]) -> Array:
        moved = {self.leaves[j]: np.full(len(moves) + 1, self.point[j]) for j in dict(moves)}
        for lane, (j, number) in enumerate(moves, 1):
            moved[self.leaves[j]][lane] = number
        unmoved, *rows = self._recomputed(moved, len(moves) + 1)
        return np.where(rows == unmoved, self.value, rows)  # arrays may round a sum differently

    def _graph_is_all(self) -> bool:
        """It is not if the function branches nearby, draws at random, or uses some `.data`."""
        point = np.array(self.point)
        draws = np.random.default_rng(0).normal(0, 1e-3, len(point))
        for size in (np.maximum(abs(point), 0.1), abs(point)):  # the second stays in a log's domain
            points = np.array([point + draws * size, point - draws * size])
            runs = [self._real(each) for each in points.tolist()]
            if all(runs):
                break
        else:
            return False
        real = np.array([[out.data for out in outputs] for outputs in runs])
        ours = self._recomputed(dict(zip(self.leaves, points.T)), 2)
        with np.errstate(all="ignore"):
            room = 1e-14 * abs(real) + 1e-10 * abs(real - self.value) + 8 * self.rounding
            return bool((abs(ours - real) <= room).all()) and all(map(self._cuts_nothing, runs))

    def _cuts_nothing(self, outputs: list[Value]) -> bool:
        """Whether the constants that differ in another run have no effect, like softmax's shift.

        They move alone and far, so that a faint cut path is not lost beside the other paths.
        """
        ours = _operands(self.nodes, self.outputs)
        theirs = _operands(topological_order(*outputs, since=self.since), outputs)
        if len(ours) != len(theirs):
            return False
        leaves, moves = set(self.leaves), np.array([0.0, 1e-3, 1.0])
        moved = {
            x: x.data + np.sign(other.data - x.data) * moves
            for x, other in zip(ours, theirs)
            if x.op is None and x not in leaves and abs(other.data - x.data) > 0
        }
        unmoved, *rows = self._recomputed(moved, len(moves))
        return bool((abs(rows - unmoved) <= 8 * self.rounding).all())

    def _rounding(self) -> Array:
        """The likely error in each output, as each node adds its own to that of its inputs."""
        sizes: dict[Value, float] = {}
        for node in self.nodes:
            parts = (s * sizes[x] for x, s in zip(node.inputs, node.slopes) if s and x in sizes)
            size = math.hypot(node.data, *parts)
            sizes[node] = size if math.isfinite(size) else 0.0
        return np.array([sizes.get(y, 0.0) * sys.float_info.epsilon for y in self.outputs])

    def _real(self, point: list[float]) -> list[Value]:
        try:
            return self.run(point)
        except _OUT_OF_DOMAIN:
            return []

    def _recomputed(self, moved: dict[Value, Array], lanes: int) -> Array:
        reached, pending = set[Value](), list(moved)
        for source in pending:  # the list grows as we go
            pending += (new := set(self.users.get(source, ())) - reached)
            reached |= new
        numbers = _Numbers(moved)
        order = sorted(reached, key=lambda node: node.birth)
        replay(((node, node.op, node.inputs) for node in order if node.op), numbers)
        return np.column_stack([np.broadcast_to(numbers[y], lanes) for y in self.outputs])


class _Numbers(dict[Value, Array]):
    """An array for each node that has moved. Any other node has its own number."""

    def __missing__(self, node: Value) -> float:
        return node.data


def _operands(nodes: list[Value], outputs: list[Value]) -> list[Value]:
    return [source for node in nodes for source in node.inputs] + outputs
