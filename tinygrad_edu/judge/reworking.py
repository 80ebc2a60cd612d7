"""A sheet with slips in it, of which only the cells that they touch are worked out again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..sheet.cells import Numbers, Sheet
from ..sheet.evaluation import Calculator, evaluate
from ..sheet.expressions import Part, Ref
from ..support.tables import Array
from .slips import Slip, cell_with, in_order, part_with

CellSet = int  # a set of cells, as bits: the first cell of the sheet is 1, the next 2, and so on


class Dependencies:
    """For each cell, the cells that it `needs` and those that it `feeds`, however indirectly.

    Both sets include the cell itself.
    """

    def __init__(self, sheet: Sheet) -> None:
        self.order = list(sheet.cells)
        self.bit = {ref: 1 << position for position, ref in enumerate(self.order)}
        self.needs, self.feeds = dict(self.bit), dict(self.bit)
        reads = [(ref, read) for ref in self.order for read in sheet.reads[ref] if read in self.bit]
        for ref, read in reads:
            self.needs[ref] |= self.needs[read]
        for ref, read in reversed(reads):
            self.feeds[read] |= self.feeds[ref]

    def set_of(self, refs: Iterable[Ref]) -> CellSet:
        """Just these cells."""
        return sum({self.bit[ref] for ref in refs})

    def fed_by(self, refs: Iterable[Ref]) -> CellSet:
        """These cells, and all that change when they do."""
        cells = 0
        for ref in refs:
            cells |= self.feeds[ref]
        return cells

    def in_order(self, cells: CellSet) -> Iterator[Ref]:
        """The cells of a set, in the order in which they are worked."""
        while cells:
            first = cells & -cells
            yield self.order[first.bit_length() - 1]
            cells ^= first


class Reworking(dict[Ref, Array]):
    """The numbers that later cells go on from. A cell is worked out when it is first looked up.

    As in `evaluate`, those are the `written` numbers, where there are any.
    """

    def __init__(
        self, sheet: Sheet, dependencies: Dependencies, written: Mapping[Ref, Array]
    ) -> None:
        self.sheet, self.dependencies, self.written = sheet, dependencies, written
        self.slips: tuple[Slip, ...] = ()
        self._results: Numbers = {}
        self._before: Reworking | None = None  # which has all the cells that are not stale
        self._stale = 0

    @classmethod
    def of(cls, sheet: Sheet, written: Mapping[Ref, Array]) -> Reworking:
        """The sheet with no slips."""
        right = cls(sheet, Dependencies(sheet), written)
        for ref, result in evaluate(sheet, written).items():
            right._keep(ref, result)
        return right

    def with_slips(self, slips: tuple[Slip, ...], stale: CellSet) -> Reworking:
        """The same with further slips, which can change only the `stale` cells."""
        other = Reworking(self.sheet, self.dependencies, self.written)
        other.slips, other._before, other._stale = self.slips + slips, self, stale
        return other

    def result(self, ref: Ref) -> Array:
        """What the cell's own formula gives."""
        if self._stale and self._stale & self.dependencies.bit[ref]:
            self._work_out(self.dependencies.needs[ref])
        if (result := self._results.get(ref)) is not None:
            return result
        assert self._before is not None
        return self._before.result(ref)

    def __missing__(self, ref: Ref) -> Array:
        assert self._before is not None
        if self._stale & self.dependencies.bit.get(ref, 0):
            self._work_out(self.dependencies.needs[ref])
            return self[ref]
        return self._before[ref]

    def _work_out(self, cells: CellSet) -> None:
        calculator = _MistakenCalculator(self, self.slips)
        for ref in self.dependencies.in_order(cells & self._stale):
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
        self._ref = ref
        return self.array(cell_with(self._slips, ref, sheet.cells[ref]), sheet.shapes[ref])

    def part(self, part: Part) -> Array:
        return self.value(part_with(self._slips, part, self._ref))
