"""Finite differences need a function's values with one input moved, for each input in turn.

Running the function for every move would take time in the square of its size. So we recompute its
graph instead, with an array in each node that has one number for each move, and only at the nodes
that the moves reach. That uses the ops' values and none of their rules, so the check is fair.

But the graph may not be the whole function: there may be an `if`, a random draw or a `.data` in it.
So we first test the graph at two nearby points. If it fails, we do run the function for each move.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ..engine import Value, topological_order
from ..ops.arrays import replay
from ..support.tables import Array

Move = tuple[int, float]  # the position of an input, and its new number
Runner = Callable[[list[float]], list[Value]]  # runs the function at a point, and gives its outputs
_MOST_MOVES_AT_ONCE = 4096
_MOST_NUMBERS_AT_ONCE = 20_000_000


class PerturbedFunction:
    """This is a function near one point. At its `leaves`, it made the `nodes` and the `outputs`."""

    def __init__(
        self, run: Runner, leaves: list[Value], nodes: list[Value], outputs: list[Value]
    ) -> None:
        self.run = run
        self.leaves = leaves
        self.nodes = nodes
        self.outputs = outputs
        self.point = [leaf.data for leaf in leaves]
        self.value = np.array([out.data for out in outputs])  # (outputs,)
        self.users: dict[Value, list[Value]] = {}
        for node in nodes:
            for source in node.inputs:
                self.users.setdefault(source, []).append(node)
        self.rounding = self._rounding_errors()  # (outputs,)
        self.is_all_in_graph = self._test_the_graph()

    def at(self, moves: Sequence[Move]) -> Array:
        """Return a row of outputs for each move, with NaN where the function is not defined."""
        if not self.is_all_in_graph:
            return np.array([self._by_running(move) for move in moves])
        size = max(4, min(_MOST_MOVES_AT_ONCE, _MOST_NUMBERS_AT_ONCE // (1 + len(self.nodes))))
        batches = [moves[start : start + size] for start in range(0, len(moves), size)]
        return np.vstack([self._by_graph(batch) for batch in batches])

    def _by_running(self, move: Move) -> list[float]:
        position, number = move
        point = self.point.copy()
        point[position] = number
        outputs = self._try_to_run(point)
        return [out.data for out in outputs] if outputs else [math.nan] * len(self.outputs)

    def _try_to_run(self, point: list[float]) -> list[Value]:
        """Return the outputs at the point, or none if that is outside the function's domain."""
        try:
            return self.run(point)
        except (ArithmeticError, ValueError, IndexError):
            return []

    def _by_graph(self, moves: Sequence[Move]) -> Array:
        count = 1 + len(moves)  # in the first row, nothing moves
        positions = dict.fromkeys(position for position, _ in moves)
        moved = {self.leaves[j]: np.full(count, self.point[j]) for j in positions}
        for row, (position, number) in enumerate(moves, 1):
            moved[self.leaves[position]][row] = number
        table = self._recompute(moved, count)
        # Arrays may round a sum differently. An output that did not move keeps its exact value.
        return np.where(table[1:] == table[0], self.value, table[1:])

    def _recompute(self, moved: Mapping[Value, Array], count: int) -> Array:
        """Return `count` rows of outputs, where each leaf in `moved` has a number for each row."""
        reached: set[Value] = set()
        pending = list(moved)
        for source in pending:  # the list grows as we go
            new = set(self.users.get(source, ())) - reached
            reached |= new
            pending += new
        order = sorted(reached, key=lambda node: node.birth)
        numbers = _Numbers(moved)
        replay(((node, node.op, node.inputs) for node in order if node.op), numbers)
        return np.column_stack([np.broadcast_to(numbers[out], count) for out in self.outputs])

    def _rounding_errors(self) -> Array:
        """Estimate the rounding in each output. Each node adds its own to that of its inputs."""
        errors: dict[Value, float] = {}  # in units of epsilon
        for node in self.nodes:
            inherited = [
                slope * errors[source]
                for source, slope in zip(node.inputs, node.slopes)
                if slope != 0.0 and source in errors
            ]
            error = math.hypot(node.data, *inherited)  # independent errors add as squares
            errors[node] = error if math.isfinite(error) else 0.0
        return np.array([errors.get(out, 0.0) * sys.float_info.epsilon for out in self.outputs])

    def _test_the_graph(self) -> bool:
        """Tell whether the graph gives what the function does, at two nearby points."""
        point = np.array(self.point)
        direction = np.random.default_rng(0).normal(0, 1e-3, len(point))
        # The second scale keeps the sign of each input, as the domain of a log may need.
        for scale in (np.maximum(abs(point), 0.1), abs(point)):
            points = np.array([point + direction * scale, point - direction * scale])
            runs = [self._try_to_run(each) for each in points.tolist()]
            if all(runs):
                return self._graph_gives(runs, points) and all(map(self._cuts_no_path, runs))
        return False

    def _graph_gives(self, runs: list[list[Value]], points: Array) -> bool:
        real = np.array([[out.data for out in outputs] for outputs in runs])
        recomputed = self._recompute(dict(zip(self.leaves, points.T)), len(points))
        with np.errstate(all="ignore"):
            tolerance = 1e-14 * abs(real) + 1e-10 * abs(real - self.value) + 8 * self.rounding
            return bool((abs(recomputed - real) <= tolerance).all())

    def _cuts_no_path(self, other_outputs: list[Value]) -> bool:
        """Tell whether each constant that is different in another run has no effect on the outputs.

        Such a constant was computed from the inputs, with `.data` or `detach`, so the graph lacks a
        path. That is harmless for softmax's shift, which cancels. We move these constants alone,
        and far, so that a faint effect is not lost beside that of the other paths.
        """
        start = min(leaf.birth for leaf in self.leaves)
        ours = _all_operands(self.nodes, self.outputs)
        theirs = _all_operands(topological_order(*other_outputs, since=start), other_outputs)
        if len(ours) != len(theirs):
            return False
        leaves = set(self.leaves)
        distances = np.array([0.0, 1e-3, 1.0])
        moved = {}
        for own, other in zip(ours, theirs):
            if own.op is None and own not in leaves and abs(other.data - own.data) > 0:
                moved[own] = own.data + np.sign(other.data - own.data) * distances
        table = self._recompute(moved, len(distances))
        return bool((abs(table[1:] - table[0]) <= 8 * self.rounding).all())


class _Numbers(dict[Value, Array]):
    """This has an array for each node that has moved. Any other node has its own `data`."""

    def __missing__(self, node: Value) -> float:
        return node.data


def _all_operands(nodes: list[Value], outputs: list[Value]) -> list[Value]:
    return [source for node in nodes for source in node.inputs] + outputs
