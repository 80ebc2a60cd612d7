"""This pass gives every weight an address, so that a dense layer's weights form a matrix.

    a = w0·x0 + w1·x1 + w2               address   0   1   …   8   9   …   16  17
    c = w3·x0 + w4·x1 + w5       →       weight    w0  w3      w1  w4      w2  w5

An address is a position in one array of floats. Each row of a matrix starts at a cache line. The
trained weights come before the frozen ones, so that an optimizer can update them in one sweep.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...engine import Value
from ...support.tables import Index, Mask
from ..recorder import Trace
from .dense_layers import DenseLayer
from .graph import Matrix

ALIGNMENT = 8  # so many numbers fill a cache line, and the widest vector
_NOWHERE = -1


class PlacedLayer(NamedTuple):
    """This is a dense layer whose weights lie in a matrix."""

    layer: DenseLayer
    matrix: Matrix


class WeightLayout:
    """This says where in memory each weight is."""

    layers: list[PlacedLayer]  # a layer whose weights could not form a matrix is left out
    addresses: Index  # of each weight of the trace
    trained_addresses: Index  # of each of the `trained` Values
    trained_size: int  # every address below this is trained, or is padding
    frozen: list[Value]  # the weights that are not trained
    frozen_addresses: Index
    size: int

    def __init__(self, trace: Trace, trained: Sequence[Value], layers: list[DenseLayer]) -> None:
        self.layers = []
        self.addresses = np.full(len(trace.weights), _NOWHERE)
        self.size = 0
        self._matrices: dict[tuple[int, int], Matrix] = {}  # by their first and last addresses

        # Layers may share weights, and then the largest has the first choice.
        layers = sorted(layers, key=lambda layer: -layer.weight_count)
        grids = [_weight_grid(layer) for layer in layers]
        positions = _positions(trained, trace.weights)
        is_used = positions != _NOWHERE
        is_trained = np.zeros(len(trace.weights), bool)
        is_trained[positions[is_used]] = True

        self._place(layers, grids, is_trained)
        self.trained_addresses = np.empty(len(trained), np.int64)
        self.trained_addresses[is_used] = self.addresses[positions[is_used]]
        # A parameter that the function never uses gets no gradient, but it may still decay.
        self.trained_addresses[~is_used] = self._allocate(int((~is_used).sum()))
        self.trained_size = self.size

        self._place(layers, grids, ~is_trained)
        self.frozen = list(itertools.compress(trace.weights, (~is_trained).tolist()))
        self.frozen_addresses = self.addresses[~is_trained]

    @functools.cached_property
    def steps_in_layers(self) -> set[int]:
        """The steps of the trace whose work the matrix products take over."""
        steps = set()
        for placed in self.layers:
            for unit in placed.layer.units:
                steps.add(unit.step)
                steps.update(unit.absorbed)
        return steps

    def _place(self, layers: list[DenseLayer], grids: list[Index], is_wanted: Mask) -> None:
        """Give addresses to the wanted weights: first to whole matrices, and then to the rest."""
        for layer, grid in zip(layers, grids):
            if not is_wanted[grid].all():
                continue
            if (self.addresses[grid] == _NOWHERE).all():
                matrix = self._new_matrix(grid)
            else:
                matrix = self._shared_matrix(grid)
            if matrix is not None:
                self.layers.append(PlacedLayer(layer, matrix))
        rest = np.flatnonzero(is_wanted & (self.addresses == _NOWHERE))
        self.addresses[rest] = self._allocate(len(rest))

    def _new_matrix(self, grid: Index) -> Matrix | None:
        """Place a grid of weights as a matrix. Return None if a weight occurs in it twice."""
        units, inputs = grid.shape
        # A vector runs along a row. So a row has a weight for each unit, unless there are very few.
        is_transposed = units < min(4, inputs)
        rows, columns = (units, inputs) if is_transposed else (inputs, units)
        stride = round_up(columns)
        if columns % 64 == 0:  # the rows would compete for the same few places in the cache
            stride += ALIGNMENT
        matrix = Matrix(self.size, rows, columns, stride, is_transposed)

        addresses = _addresses_in(matrix)
        self.addresses[grid] = addresses
        if (self.addresses[grid] != addresses).any():
            self.addresses[grid] = _NOWHERE
            return None
        self.size += rows * stride
        self._matrices[_corners(addresses)] = matrix
        return matrix

    def _shared_matrix(self, grid: Index) -> Matrix | None:
        """Return the matrix that already holds just these weights, as in a convolution, or None."""
        addresses = self.addresses[grid]
        known = self._matrices.get(_corners(addresses))
        if known is not None:
            for matrix in (known, known.transposed()):
                if np.array_equal(_addresses_in(matrix), addresses):
                    return matrix
        return None

    def _allocate(self, count: int) -> Index:
        """Return so many new addresses. The next free address is again at a cache line."""
        addresses = np.arange(self.size, self.size + count)
        self.size += round_up(count)
        return addresses


def round_up(count: int, unit: int = ALIGNMENT) -> int:
    """Return the first multiple of `unit` that is at least `count`."""
    return (count + unit - 1) // unit * unit


def _weight_grid(layer: DenseLayer) -> Index:
    """Return the position of each of a layer's weights among those of the trace."""
    steps = np.array([unit.weights for unit in layer.units], np.int64)  # (units, inputs)
    return ~steps  # the steps −1, −2, … are the weights 0, 1, …


def _addresses_in(matrix: Matrix) -> Index:
    """Return the address of each weight of a matrix, in the shape (units, inputs)."""
    row, column = np.ogrid[: matrix.rows, : matrix.columns]
    addresses: Index = matrix.start + row * matrix.stride + column
    return addresses if matrix.is_transposed else addresses.T


def _corners(addresses: Index) -> tuple[int, int]:
    """Return a grid's first and last addresses, which transposing does not change."""
    return int(addresses[0, 0]), int(addresses[-1, -1])


def _positions(values: Sequence[Value], among: list[Value]) -> Index:
    """Return where each of the Values is in the list, or `_NOWHERE`."""
    if not values or list(values) == among:  # a model mostly uses its parameters in their order
        return np.arange(len(values))
    position_of = dict(zip(map(id, among), itertools.count()))
    found = map(position_of.get, map(id, values), itertools.repeat(_NOWHERE))
    return np.fromiter(found, np.int64, len(values))
