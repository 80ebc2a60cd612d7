"""Finding the dense layers in a trace, and a place in memory for every weight.

A dense layer is several sums of weight × input over the same inputs, however they were written:
with `dot`, with `*` and `+`, or as look-ups by `take`. Its weights are placed as a matrix.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...engine import Value
from ..recorder import CONSTANT, INPUT, Trace
from .graph import Matrix

Places = NDArray[np.int64]
ALIGNMENT = 8  # numbers in a cache line, and in the widest vector
_FEWEST_WEIGHTS = 20  # below this, single multiplications are quicker than a matrix product
_SUMS = (ops.add, ops.total)


class Row(NamedTuple):
    """A step that equals Σ weights·inputs + Σ others. Each of the others is a product of steps."""

    step: int
    weights: list[int]
    others: list[tuple[int, ...]]
    absorbed: list[int]


class Sums(NamedTuple):
    """Rows over the same steps, or, for a `lookup`, over the one-hot code of that step."""

    rows: list[Row]
    inputs: tuple[int, ...]
    lookup: int | None


class WeightLayout:
    """`places` has each weight's, in the trace's order. Those below `trained_size` are trained."""

    def __init__(self, trace: Trace, trained: Sequence[Value] = ()) -> None:
        self.layers: list[tuple[Sums, Matrix]] = []
        self.addresses: Places = np.full(len(trace.weights), -1)
        self.size = 0
        self._placed: dict[tuple[int, int], Matrix] = {}  # by the places of two of its corners
        which = _positions(trained, trace.weights)
        is_trained = np.zeros(len(self.addresses), bool)
        is_trained[which[which >= 0]] = True
        found = [
            (sums, ~np.array([row.weights for row in sums.rows], np.int64)) for sums in _sums(trace)
        ]
        found.sort(key=lambda pair: -pair[1].size)

        self._place(found, is_trained)
        self.trained_addresses: Places = np.append(self.addresses, 0)[which]
        unused = np.flatnonzero(which < 0)  # they get no gradient, but may still decay
        self.trained_addresses[unused] = self._reserve(len(unused)) + np.arange(len(unused))
        self.trained_size = self._reserve(0)
        self._place(found, ~is_trained)
        self.frozen = list(itertools.compress(trace.weights, (~is_trained).tolist()))
        self.frozen_addresses = self.addresses[~is_trained]
        self._reserve(0)

    def _place(self, found: list[tuple[Sums, Places]], is_wanted: NDArray[np.bool_]) -> None:
        """Give places to these weights: to matrices first, and then to the loose ones."""
        for sums, grid in found:
            if is_wanted[grid].all() and (matrix := self._as_matrix(grid)):
                self.layers.append((sums, matrix))
        loose = np.flatnonzero(is_wanted & (self.addresses < 0))
        self.addresses[loose] = self._reserve(len(loose)) + np.arange(len(loose))

    def _as_matrix(self, grid: Places) -> Matrix | None:
        """Place a grid of weights, [to][from], or find it placed already, as shared ones are."""
        now = self.addresses[grid]
        if (now < 0).all():
            # Vectors run along a row, so the units go there, unless there are very few.
            is_turned = len(grid) < min(4, grid.shape[1])
            rows, columns = grid.shape if is_turned else grid.T.shape
            pitch = round_up(columns) + ALIGNMENT * (columns % 64 == 0)  # or rows share a cache set
            matrix = Matrix(self._reserve(0), rows, columns, pitch, is_turned)
            self.addresses[grid] = now = _places(matrix)
            if (self.addresses[grid] != now).any():  # a weight occurs twice
                self.addresses[grid] = -1
                return None
            self._reserve(rows * pitch)
            self._placed[int(now[0, 0]), int(now[-1, -1])] = matrix
        if known := self._placed.get((int(now[0, 0]), int(now[-1, -1]))):
            for matrix in (known, known._replace(is_transposed=not known.is_transposed)):
                if np.array_equal(_places(matrix), now):
                    return matrix
        return None

    def _reserve(self, count: int) -> int:
        start = round_up(self.size)
        self.size = start + count
        return start


def _positions(values: Sequence[Value], among: list[Value]) -> Places:
    """Where each Value is in the list, or −1."""
    if list(values) == among:  # a model mostly uses its parameters in their own order
        return np.arange(len(among))
    position_of = dict(zip(map(id, among), itertools.count())) if values else {}
    found = map(position_of.get, map(id, values), itertools.repeat(-1))
    return np.fromiter(found, np.int64, len(values))


def round_up(count: int, unit: int = ALIGNMENT) -> int:
    """To a whole number of units."""
    return -(-count // unit) * unit


def _places(matrix: Matrix) -> Places:
    """The place of each weight, [to][from]."""
    down, across = np.ogrid[: matrix.rows, : matrix.columns]
    grid: Places = matrix.start + down * matrix.stride + across
    return grid if matrix.is_transposed else grid.T


def _sums(trace: Trace) -> Iterator[Sums]:
    """Each large enough group of rows that share their inputs. A weight's step is negative."""
    if len(trace.weights) < _FEWEST_WEIGHTS:
        return
    steps = trace.steps
    computed = [i for i, (kind, _) in enumerate(steps) if kind not in (INPUT, CONSTANT)]
    uses = Counter(trace.outputs)
    for operands, count in Counter(_used(*steps[step]) for step in computed).items():
        uses.update(operands * min(count, 2))  # what matters is only whether a step has one user
    groups: dict[tuple[tuple[int, ...], int | None], list[Row]] = {}
    absorbed: set[int] = set()
    for step in reversed(computed):  # a sum is met before its own terms
        kind, operands = steps[step]
        if kind is ops.take and len(operands) > 2 and max(operands[:-1]) < 0 <= operands[-1]:
            if steps[operands[-1]][0] != CONSTANT:
                row = Row(step, list(operands[:-1]), [], [])
                groups.setdefault((tuple(range(len(row.weights))), operands[-1]), []).append(row)
        elif (kind in _SUMS or kind is ops.dot) and step not in absorbed:
            row, inputs = _as_row(trace, step, uses)
            absorbed.update(row.absorbed)
            if len(inputs) > 1:
                groups.setdefault((inputs, None), []).append(row)
    for (inputs, index), rows in groups.items():
        if len(rows) * len(inputs) >= _FEWEST_WEIGHTS:
            yield Sums(rows[::-1], inputs, index)


def _used(kind: object, operands: tuple[int, ...]) -> tuple[int, ...]:
    """The operands, but for a neuron's weights. What is left is the same for a whole layer."""
    half = len(operands) // 2
    return operands[half:] if kind is ops.dot and max(operands[:half], default=0) < 0 else operands


def _as_row(trace: Trace, step: int, uses: Counter[int]) -> tuple[Row, tuple[int, ...]]:
    """Open up a sum, through all the sums and products that nothing else uses."""
    row, inputs, pending = Row(step, [], [], []), list[int](), [step]
    while pending:
        part = pending.pop()
        kind, operands = trace.steps[part] if part >= 0 else (None, ())
        is_shared = part != step and uses[part] > 1
        if is_shared or kind not in (*_SUMS, ops.dot, ops.mul) or not operands:
            row.others.append((part,))
            continue
        if part != step:
            row.absorbed.append(part)
        if kind in _SUMS:
            pending += reversed(operands)
            continue
        left, right = operands[: len(operands) // 2], operands[len(operands) // 2 :]
        if trace.constants.get(right[-1]) == 1.0:  # a bias
            row.others.append((left[-1],))
            left, right = left[:-1], right[:-1]
        if left and max(left) < 0 <= min(right):  # the usual case, in one go
            row.weights.extend(left)
            inputs += right
            continue
        for a, b in zip(left, right):
            if (a < 0) == (b < 0):
                row.others.append((a, b))
            else:
                row.weights.append(min(a, b))
                inputs.append(max(a, b))
    return row, tuple(inputs)
