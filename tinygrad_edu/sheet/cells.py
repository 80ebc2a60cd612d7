"""A sheet has givens, and cells that each have a formula over what comes before them."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from typing import NamedTuple, Self

from ..support.tables import Array
from .expressions import Expr, Part, Ref, walk

Numbers = dict[Ref, Array]
Shape = tuple[int, int]  # rows and columns
Parts = dict[tuple[str, int, int], list[tuple[Ref, Part]]]  # `Sheet.parts` explains this.


class _Contents(NamedTuple):
    reads: dict[Ref, list[Ref]]
    parts: Parts


class Sheet:
    """A sheet is built by adding givens and cells, and `evaluate` then gives its numbers.

    >>> import numpy as np
    >>> from tinygrad_edu.sheet.evaluation import evaluate
    >>> sheet = Sheet()
    >>> x = sheet.give(Ref("x"), np.array([[3.0]]))
    >>> y = sheet.add(Ref("y"), 2.0 * x + 1.0, shape=(1, 1))
    >>> evaluate(sheet)[y]
    array([[7.]])
    """

    # A subclass may fill these three when they are first used, as a graph's sheet does.

    @functools.cached_property
    def givens(self) -> Numbers:
        """The numbers that the calculation starts from."""
        return {}

    @functools.cached_property
    def cells(self) -> dict[Ref, Expr]:
        """The formula of each cell, in the order in which they are worked out."""
        return {}

    @functools.cached_property
    def shapes(self) -> dict[Ref, Shape]:
        """The shape of each given and each cell."""
        return {}

    def give(self, ref: Ref, numbers: Array) -> Ref:
        """Add a given, which must have two axes."""
        rows, columns = numbers.shape
        self.givens[ref] = numbers
        self.shapes[ref] = (rows, columns)
        return ref

    def add(self, ref: Ref, formula: Expr, shape: Shape) -> Ref:
        """Add a cell."""
        self.cells[ref] = formula
        self.shapes[ref] = shape
        return ref

    def with_formulas(self, formulas: Mapping[Ref, Expr]) -> Self:
        """Return a copy of the sheet, with other formulas in some cells."""
        other = copy.copy(self)
        other.cells = {**self.cells, **formulas}
        vars(other).pop("_contents", None)  # What was cached is about the old formulas.
        return other

    @property
    def reads(self) -> dict[Ref, list[Ref]]:
        """For each cell, the givens and the cells that its formula names."""
        return self._contents.reads

    @property
    def parts(self) -> Parts:
        """The named parts, keyed by `(name, at, turn)`. Each comes with the cell that it is in."""
        return self._contents.parts

    @functools.cached_property
    def _contents(self) -> _Contents:
        """Find both `reads` and `parts`, in one walk over the formulas."""
        reads: dict[Ref, list[Ref]] = {}
        parts: Parts = {}
        for cell, formula in self.cells.items():
            refs = []
            for part in walk(formula):
                if isinstance(part, Ref):
                    refs.append(part)
                elif isinstance(part, Part):
                    parts.setdefault((part.name, part.at, part.turn), []).append((cell, part))
            reads[cell] = list(dict.fromkeys(refs))
        return _Contents(reads, parts)


def refs_in(formula: Expr) -> list[Ref]:
    """Return the givens and the cells that a formula on arrays names, each once."""
    return list(dict.fromkeys(part for part in walk(formula) if isinstance(part, Ref)))
