"""This works out a sheet's numbers under some slips, redoing only the cells that they can change.

It gives the same numbers as `evaluate(rewritten_sheet(sheet, slips))`. A search tries thousands of
slips and rules most of them out by one cell, so that would be far too slow.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..sheet.cells import Numbers, Sheet
from ..sheet.evaluation import Calculator, evaluate
from ..sheet.expressions import Part, Ref
from ..support.tables import Array
from .slips import Slip, in_order, rewrite_cell, rewrite_part

# A set of cells is kept as the bits of an int: 0b101 holds the sheet's first and third cells.
# So `a | b` is a union, `a & b` an intersection, and `a & ~b` a difference.
CellSet = int


class Dependencies:
    """This has, for each cell, the cells that it `needs` and those that it `feeds`.

    Both sets hold the cell itself, and those that are linked to it only through other cells.
    """

    def __init__(self, sheet: Sheet) -> None:
        self.order = list(sheet.cells)
        self.bit = {ref: 1 << position for position, ref in enumerate(self.order)}
        self.needs = dict(self.bit)
        self.feeds = dict(self.bit)
        edges = [(ref, read) for ref in self.order for read in sheet.reads[ref] if read in self.bit]
        for ref, read in edges:
            self.needs[ref] |= self.needs[read]
        for ref, read in reversed(edges):
            self.feeds[read] |= self.feeds[ref]

    def set_of(self, refs: Iterable[Ref]) -> CellSet:
        """Return the set of just these cells."""
        cells = 0
        for ref in refs:
            cells |= self.bit[ref]
        return cells

    def fed_by(self, refs: Iterable[Ref]) -> CellSet:
        """Return the set of these cells and of all that change when they do."""
        cells = 0
        for ref in refs:
            cells |= self.feeds[ref]
        return cells

    def in_order(self, cells: CellSet) -> Iterator[Ref]:
        """Yield the cells of a set, in the order in which they are worked."""
        while cells:
            lowest_bit = cells & -cells
            yield self.order[lowest_bit.bit_length() - 1]
            cells ^= lowest_bit


class Reworking(dict[Ref, Array]):
    """These are a sheet's numbers under some `slips`. A cell is worked out when first asked for.

    `result(ref)` is what a cell's own formula gives. `reworking[ref]` is what later cells go on
    from: as in `evaluate`, that is the `written` number where there is one.
    """

    def __init__(
        self, sheet: Sheet, dependencies: Dependencies, written: Mapping[Ref, Array]
    ) -> None:
        self.sheet = sheet
        self.dependencies = dependencies
        self.written = written
        self.slips: tuple[Slip, ...] = ()
        self._results: Numbers = {}
        self._parent: Reworking | None = None  # it has the cells that the newest slips leave alone
        self._stale: CellSet = 0  # the slips change these, and they are not yet worked out

    @classmethod
    def of(cls, sheet: Sheet, written: Mapping[Ref, Array]) -> Reworking:
        """Return the numbers with no slips."""
        right = cls(sheet, Dependencies(sheet), written)
        for ref, result in evaluate(sheet, written).items():
            right._keep(ref, result)
        return right

    def with_slips(self, slips: tuple[Slip, ...], stale: CellSet) -> Reworking:
        """Return the numbers with further slips, which can change only the `stale` cells."""
        child = Reworking(self.sheet, self.dependencies, self.written)
        child.slips = self.slips + slips
        child._parent = self
        child._stale = stale
        return child

    def result(self, ref: Ref) -> Array:
        """Return what the cell's own formula gives."""
        if self._stale and self._stale & self.dependencies.bit[ref]:
            self._work_out(ref)
        result = self._results.get(ref)
        if result is not None:
            return result
        assert self._parent is not None
        return self._parent.result(ref)

    def __missing__(self, ref: Ref) -> Array:
        """A dict calls this for a key that it does not hold."""
        if self._stale & self.dependencies.bit.get(ref, 0):  # a given has no bit
            self._work_out(ref)
            return self[ref]
        assert self._parent is not None
        return self._parent[ref]

    def _work_out(self, wanted: Ref) -> None:
        """Work out this cell, and before it the stale cells that it needs."""
        calculator = _MistakenCalculator(self, self.slips)
        for ref in self.dependencies.in_order(self.dependencies.needs[wanted] & self._stale):
            self._keep(ref, calculator.cell(self.sheet, ref))
            self._stale &= ~self.dependencies.bit[ref]

    def _keep(self, ref: Ref, result: Array) -> None:
        self._results[ref] = result
        if self.written and ref in self.written:
            result = np.where(np.isnan(self.written[ref]), result, self.written[ref])
        self[ref] = result


class _MistakenCalculator(Calculator):
    """It rewrites each part as it comes to it, which is quicker than rewriting whole formulas."""

    def __init__(self, numbers: Mapping[Ref, Array], slips: Iterable[Slip]) -> None:
        super().__init__(numbers)
        self._slips = in_order(slips)

    def cell(self, sheet: Sheet, ref: Ref) -> Array:
        self._current_cell = ref
        return self.array(rewrite_cell(self._slips, ref, sheet.cells[ref]), sheet.shapes[ref])

    def part(self, part: Part) -> Array:
        return self.value(rewrite_part(self._slips, part, self._current_cell))
