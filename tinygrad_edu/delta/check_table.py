"""This is the table of `delta.check`. It may have millions of rows, so each is made on demand."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import NamedTuple, overload

import numpy as np

from ..sheet.conventions import change_of
from ..sheet.notation import Notation
from ..sheet.writing.markup import to_text
from ..support.tables import Array, Index
from .network import Network

COLUMNS = ("pattern", "layer", "quantity", "autograd", "closed form", "difference")
CheckRow = tuple[int | str, int | str, str, float, float, float]  # a cell for each of the columns

_DELTA, _WEIGHT, _BIAS = range(3)  # these are the kinds of row
_UNUSED = -1  # this is the layer of a parameter that the pattern did not meet


class Comparison(NamedTuple):
    """This has each unit's δ and then each parameter's Δw, as autograd and the closed form do."""

    pattern: int | str  # a row of X, or "sum" or "mean"
    network: Network
    autograd: Array
    closed: Array
    scale: float  # the size of the largest number on the way, which sets the room for rounding


class _RowLabels(NamedTuple):
    """Each of these arrays has an entry for each row of one Comparison, last layer first."""

    position: Index  # in the arrays of the Comparison
    layer: Index
    kind: Index
    unit: Index
    source: Index


class CheckTable(Sequence[CheckRow]):
    """This is the sequence of the rows of all the comparisons, one comparison after another."""

    def __init__(self, comparisons: list[Comparison], notation: Notation) -> None:
        self._comparisons = comparisons
        self._notation = notation
        self.lengths = [len(each.closed) for each in comparisons]
        self._starts = [0, *itertools.accumulate(self.lengths)]
        self._last_labels: dict[Network, _RowLabels] = {}

    def differences(self) -> Array:
        """Return the size of the difference in each row."""
        differences = []
        for each in self._comparisons:
            positions = self._labels_of(each.network).position
            differences.append(np.abs(each.autograd - each.closed)[positions])
        return np.concatenate(differences)

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, index: int) -> CheckRow: ...
    @overload
    def __getitem__(self, index: slice) -> list[CheckRow]: ...
    def __getitem__(self, index: int | slice) -> CheckRow | list[CheckRow]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        index = range(len(self))[index]  # this deals with a negative index, and with one too large
        which = bisect.bisect(self._starts, index) - 1
        return self._row(self._comparisons[which], index - self._starts[which])

    def _row(self, comparison: Comparison, row: int) -> CheckRow:
        notation = self._notation
        labels = self._labels_of(comparison.network)
        position, at, kind, unit, source = (int(column[row]) for column in labels)
        autograd = notation.sign * float(comparison.autograd[position])
        closed = notation.sign * float(comparison.closed[position])
        difference = float(f"{abs(autograd - closed):.1e}")
        layer = "unused" if at == _UNUSED else at + notation.first_layer
        name = _name(notation, kind, unit, source)
        return comparison.pattern, layer, name, autograd, closed, difference

    def _labels_of(self, network: Network) -> _RowLabels:
        if network not in self._last_labels:  # just one is kept, as each pattern may have its own
            self._last_labels = {network: _row_labels(network)}
        return self._last_labels[network]


def _name(notation: Notation, kind: int, unit: int, source: int) -> str:
    """Return a name such as δ[1] or Δw[1,0], in the notation's symbols."""
    if kind == _DELTA:
        return f"{to_text(notation.signal)}[{unit}]"
    if kind == _BIAS:
        return f"{to_text(change_of(notation, 'b'))}[{unit}]"
    indices = f"{unit},{source}" if notation.weights_to_from else f"{source},{unit}"
    return f"{to_text(change_of(notation, 'w'))}[{indices}]"


def _row_labels(network: Network) -> _RowLabels:
    """Label every δ and Δw, in the order of the backward pass."""
    units = network.slots - network.first_unit  # the Δws come after this many δs
    blocks = []
    for at, layer in reversed(list(enumerate(network.layers))):
        deltas = np.arange(layer.units.start, layer.units.stop) - network.first_unit
        blocks.append(_block(deltas[:, None], at, _DELTA))
        blocks.append(_block(units + layer.weights, at, _WEIGHT))
        if layer.bias is not None:
            blocks.append(_block(units + layer.bias[:, None], at, _BIAS))
    blocks.append(_block(units + np.arange(network.parameters)[None, :], _UNUSED, _WEIGHT))
    table = np.hstack(blocks)

    # A weight may be in several blocks, and gets its row from the first. A fixed weight gets none.
    positions, first_columns = np.unique(table[0], return_index=True)
    kept = np.sort(first_columns[positions < units + network.parameters])
    return _RowLabels(*table[:, kept])


def _block(positions: Index, at: int, kind: int) -> Index:
    """Label a [unit][source] matrix of positions. The result has a row per field of _RowLabels."""
    unit, source = np.indices(positions.shape)
    fields = np.broadcast_arrays(positions, at, kind, unit, source)
    return np.reshape(fields, (len(fields), -1))
