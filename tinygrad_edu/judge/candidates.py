"""This lists the slips that could show in a learner's cells, and works out what each would give."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping

from ..sheet.expressions import Ref
from ..sheet.network import NetworkSheet
from ..support.tables import Array
from .mistakes import slips_in
from .reworking import CellSet, Reworking
from .slips import Slip, sites_by_layer

_MOST_NUMBERS_KEPT = 5_000_000  # this bounds the memory for reworkings that may be needed again


class Candidates:
    """These are the known slips on a sheet, of which a learner has filled in some `cells`.

    `right` has the numbers with no slip. If the learner's `written` numbers are given, each cell is
    worked from their own earlier ones.
    """

    def __init__(
        self, sheet: NetworkSheet, cells: Collection[Ref], written: Mapping[Ref, Array]
    ) -> None:
        self.sheet = sheet
        self.right = Reworking.of(sheet, written)
        self.dependencies = self.right.dependencies
        self.cells = self.dependencies.set_of(cells)
        self.layers = sites_by_layer(sheet)
        self.reach: dict[Slip, CellSet] = {}  # the cells that each slip can change
        self._has_slopes = any(ref.role == "slope" for ref in cells)
        self._slips: dict[str, list[Slip]] = {}
        self._reworkings: dict[tuple[Slip, ...], Reworking] = {}
        numbers_in_sheet = sum(math.prod(sheet.shapes[ref]) for ref in sheet.cells)
        self._most_kept = _MOST_NUMBERS_KEPT // numbers_in_sheet

    def slips_of(self, cause: str) -> list[Slip]:
        """Return the ways to make this mistake that could show in the learner's cells."""
        if cause not in self._slips:
            self._slips[cause] = []
            for slip in slips_in(self.layers, cause):
                if slip.target == "slope" and not self._has_slopes:
                    continue  # it would look just like the slip in δ that goes with it
                self.reach[slip] = self.dependencies.fed_by(slip.cells)
                if self.reach[slip] & self.cells:
                    self._slips[cause].append(slip)
        return self._slips[cause]

    def reach_of(self, slips: Iterable[Slip]) -> CellSet:
        """Return the cells that any of these slips can change."""
        reach = 0
        for slip in slips:
            reach |= self.reach[slip]
        return reach

    def rework(self, numbers: Reworking, slips: tuple[Slip, ...]) -> Reworking:
        """Return what `numbers` become if these further slips are made."""
        if not slips:
            return numbers
        found = self._reworkings.get(numbers.slips + slips)
        if found is None:
            found = numbers.with_slips(slips, self.reach_of(slips))
            if len(self._reworkings) < self._most_kept:
                self._reworkings[found.slips] = found
        return found
