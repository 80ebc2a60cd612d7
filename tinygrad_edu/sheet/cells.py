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

    @functools.cached_property
    def reads(self) -> dict[Ref, list[Ref]]:
        """For each cell, the givens and the cells that its formula names."""
        return {ref: refs_in(formula) for ref, formula in self.cells.items()}

    @functools.cached_property
    def parts(self) -> dict[tuple[str, int, int], list[tuple[Ref, Part]]]:
        """The named parts by their name, layer and turn, each with the cell that it is in."""
        found: dict[tuple[str, int, int], list[tuple[Ref, Part]]] = {}
        for ref, formula in self.cells.items():
            for part in walk(formula):
                if isinstance(part, Part):
                    found.setdefault((part.name, part.at, part.turn), []).append((ref, part))
        return found

    def with_formulas(self, formulas: Mapping[Ref, Expr]) -> Self:
        """The same sheet, with other formulas in some cells."""
        other = copy.copy(self)
        other.cells = {**self.cells, **formulas}
        vars(other).pop("reads", None)
        vars(other).pop("parts", None)
        return other


def refs_in(formula: Expr) -> list[Ref]:
    """The givens and the cells that a formula on arrays names, each once."""
    return list(dict.fromkeys(part for part in walk(formula) if isinstance(part, Ref)))
