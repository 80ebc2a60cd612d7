"""This turns a formula on arrays into the formula for one of its numbers.

For example, row 1 and column 0 of `W·x + b` is `W[1,0]·x[0,0] + W[1,1]·x[1,0] + b[1,0]`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from .. import ops
from .cells import Shape
from .expressions import (
    ActivationCall,
    Axis,
    Expr,
    Formula,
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
    """This needs the `shapes` of the givens and the cells, to know which axes are stretched.

    With a `letter`, each sum over units has one term, at that letter, as a general rule writes it.
    """

    def __init__(self, shapes: Mapping[Ref, Shape], letter: str = "") -> None:
        self.shapes = shapes
        self.letter = letter

    def item(self, expr: Expr, row: Position, column: Position) -> Expr:
        """Return the formula for `expr[row, column]`. Terms that are always 0 are left out."""
        # Nearly every part of a formula is one of the first three, and `match` is slow.
        if type(expr) is Ref:
            rows, columns = self.shapes[expr]
            return Item(expr, row if rows > 1 else 0, column if columns > 1 else 0)
        if type(expr) is Part:
            return self.item(expr.inner, row, column)
        if type(expr) is OpCall:
            return self._of_op(expr, row, column)
        match expr:
            case Transposed():
                return self.item(expr.inner, column, row)
            case Product():
                return self._of_product(expr, row, column)
            case ActivationCall():
                inner = self.item(expr.inner, row, column)
                return ActivationCall(expr.f, inner, expr.at, expr.is_slope)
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

    def _of_op(self, call: OpCall, row: Position, column: Position) -> Expr:
        operands = [self.item(operand, row, column) for operand in call.operands]
        if call.op is ops.total:
            return total([term for term in operands if term != 0])
        if call.op is ops.mul and 0 in operands:
            return 0.0
        return OpCall(call.op, tuple(operands))

    def _of_product(self, product: Product, row: Position, column: Position) -> Expr:
        """Return Σ_k left[row, k] · right[k, column]."""
        goes_back = isinstance(without_name(product.left), Transposed)

        def term(k: Position) -> Expr:
            left = self.item(product.left, row, k)
            right = self.item(product.right, k, column)
            if goes_back:  # Courses write δ_k · w_kj, with the signal first.
                return _multiplied(right, left)
            return _multiplied(left, right)

        if product.count == 1 and not self.letter:
            return term(0)
        positions = self._positions(product.count, product.over)
        inputs = without_name(product.right)
        if isinstance(inputs, Gather):  # An image's padding adds nothing.
            positions = np.flatnonzero((inputs.which >= 0) | (inputs.numbers != 0)).tolist()
        if not positions or (product.over == "patterns" and term(0) == 0):
            return 0.0
        return Series(ops.total, positions, term, product.over)

    def _of_reduced(self, expr: Reduced, row: Position, column: Position) -> Expr:
        def term(k: Position) -> Expr:
            if expr.over == "units":
                return self.item(expr.inner, k, column)
            return self.item(expr.inner, row, k)

        if expr.count == 1:
            return term(0)
        return Series(expr.op, self._positions(expr.count, expr.over), term, expr.over)

    def _positions(self, count: int, over: Axis) -> Sequence[Position]:
        return [self.letter] if self.letter and over == "units" else range(count)


def _multiplied(first: Expr, second: Expr) -> Expr:
    """Return the product, with no factor that is a constant 0 or 1."""
    if not (isinstance(first, Formula) and isinstance(second, Formula)):
        if first == 0 or second == 0:
            return 0.0
        if first == 1:
            return second
        if second == 1:
            return first
    return OpCall(ops.mul, (first, second))


def items_in(formula: Expr) -> list[Item]:
    """Return the numbers that the formula for one number reads, each once."""
    return list(dict.fromkeys(part for part in walk(formula) if isinstance(part, Item)))
