"""From a formula on arrays to the formula for one of its numbers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from .. import ops
from .cells import Shape
from .expressions import (
    ActivationCall,
    Axis,
    Expr,
    Gather,
    Item,
    OpCall,
    Part,
    Position,
    Product,
    Reduced,
    Ref,
    Reshaped,
    Scatter,
    Series,
    Softmax,
    Transposed,
    total,
    walk,
    without_name,
)


class Itemizer:
    """It needs the `shapes` of the givens and the cells, to know which axes are stretched.

    With a `letter`, each sum has one term, at that letter, as a general rule writes it.
    """

    def __init__(self, shapes: Mapping[Ref, Shape], letter: str = "") -> None:
        self.shapes, self.letter = shapes, letter

    def item(self, expr: Expr, row: Position, column: Position) -> Expr:
        """The formula for `expr[row, column]`. Terms that are always 0 are left out."""
        match expr:
            case Ref():
                rows, columns = self.shapes[expr]
                return Item(expr, row if rows > 1 else 0, column if columns > 1 else 0)
            case OpCall():
                operands = [self.item(operand, row, column) for operand in expr.operands]
                if expr.op is ops.total:
                    return total([term for term in operands if term != 0])
                if expr.op is ops.mul and 0 in operands:
                    return 0.0
                return OpCall(expr.op, tuple(operands))
            case Part():
                return self.item(expr.inner, row, column)
            case Transposed():
                return self.item(expr.inner, column, row)
            case Product():
                return self._of_product(expr, row, column)
            case ActivationCall():
                return ActivationCall(
                    expr.f, self.item(expr.inner, row, column), expr.at, expr.is_slope
                )
            case Reduced():
                return self._of_reduced(expr, row, column)
            case Softmax():
                share = ops.exp(expr.inner)
                return self.item(share / Reduced(ops.total, share, expr.count), row, column)
            case Gather():
                which = expr.which.item(int(row))
                if which < 0:
                    return float(expr.numbers[int(row)])
                return self.item(expr.parts[which], expr.rows.item(int(row)), column)
            case Scatter():
                sources = expr.sources[expr.targets == row].tolist()
                terms = [self.item(expr.inner, source, column) for source in sources]
                return total([term for term in terms if term != 0])
            case Reshaped():
                # A column of biases is stretched over the patterns.
                position = int(row) * expr.columns + (int(column) if expr.columns > 1 else 0)
                return self.item(expr.inner, *divmod(position, expr.inner_columns))
        return expr

    def _of_product(self, product: Product, row: Position, column: Position) -> Expr:
        left, right = product.left, product.right
        goes_back = isinstance(without_name(left), Transposed)

        def term(k: Position) -> Expr:
            a, b = self.item(left, row, k), self.item(right, k, column)
            if a == 0 or b == 0:
                return 0.0
            if goes_back:  # courses write δ_k · w_kj, with the signal first
                a, b = b, a
            return b if a == 1 else a if b == 1 else OpCall(ops.mul, (a, b))

        positions = self._positions(product.count, product.over)
        if isinstance(inputs := without_name(right), Gather):  # an image's padding adds nothing
            positions = np.flatnonzero((inputs.which >= 0) | (inputs.numbers != 0)).tolist()
        if not positions or (product.over == "patterns" and term(0) == 0):
            return 0.0
        if product.count == 1 and not self.letter:
            return term(0)
        return Series(ops.total, positions, term, product.over)

    def _of_reduced(self, expr: Reduced, row: Position, column: Position) -> Expr:
        def term(k: Position) -> Expr:
            return self.item(expr.inner, *((k, column) if expr.over == "units" else (row, k)))

        if expr.count == 1:
            return term(0)
        return Series(expr.op, self._positions(expr.count, expr.over), term, expr.over)

    def _positions(self, count: int, over: Axis) -> Sequence[Position]:
        return [self.letter] if self.letter and over == "units" else range(count)


def items_in(formula: Expr) -> list[Item]:
    """The numbers that the formula for one number reads, each once."""
    return list(dict.fromkeys(part for part in walk(formula) if isinstance(part, Item)))
