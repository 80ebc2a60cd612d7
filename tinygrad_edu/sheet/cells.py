"""Sheet: givens, and cells that each have a formula over what comes before them."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from typing import Self

from ..support.tables import Array
from .expressions import Expr, Part, Ref, walk

Numbers = dict[Ref, Array]
Shape = tuple[int, int]
Parts = dict[tuple[str, int, int], list[tuple[Ref, Part]]]


class Sheet:
    """`cells` are in the order in which they are worked. `shapes` is for givens and cells alike."""

    def __init__(self) -> None:
        self.givens: Numbers = {}
        self.cells: dict[Ref, Expr] = {}
        self.shapes: dict[Ref, Shape] = {}

    def give(self, ref: Ref, numbers: Array) -> Ref:
        """Add a given, which must have two axes."""
        self.givens[ref], self.shapes[ref] = numbers, (len(numbers), numbers.shape[1])
        return ref

    def add(self, ref: Ref, formula: Expr, shape: Shape) -> Ref:
        """Add a cell."""
        self.cells[ref], self.shapes[ref] = formula, shape
        return ref

    @property
    def reads(self) -> dict[Ref, list[Ref]]:
        """For each cell, the givens and the cells that its formula names."""
        return self._contents[0]

    @property
    def parts(self) -> Parts:
        """The named parts by their name, layer and turn, each with the cell that it is in."""
        return self._contents[1]

    @functools.cached_property
    def _contents(self) -> tuple[dict[Ref, list[Ref]], Parts]:
        reads: dict[Ref, list[Ref]] = {}
        parts: Parts = {}
        for ref, formula in self.cells.items():
            named: dict[Ref, None] = {}
            for part in walk(formula):
                if isinstance(part, Ref):
                    named[part] = None
                elif isinstance(part, Part):
                    parts.setdefault((part.name, part.at, part.turn), []).append((ref, part))
            reads[ref] = list(named)
        return reads, parts

    def with_formulas(self, formulas: Mapping[Ref, Expr]) -> Self:
        """The same sheet, with other formulas in some cells."""
        other = copy.copy(self)
        other.cells = {**self.cells, **formulas}
        vars(other).pop("_contents", None)
        return other


def refs_in(formula: Expr) -> list[Ref]:
    """The givens and the cells that a formula on arrays names, each once."""
    return list(dict.fromkeys(part for part in walk(formula) if isinstance(part, Ref)))
