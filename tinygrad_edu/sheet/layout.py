"""This lays out formulas on whole arrays as a course does, with patterns in rows or columns."""

from __future__ import annotations

from .. import ops
from ..support.tables import Array
from .expressions import (
    ActivationCall,
    Expr,
    Gather,
    OpCall,
    Part,
    Product,
    Reduced,
    Ref,
    Reshaped,
    Scatter,
    Selection,
    Softmax,
    Transposed,
    walk,
)
from .formulas import BY_ITEM, OUTER
from .network import NetworkSheet
from .symbols import OF_WEIGHTS, SETTINGS


class ArrayLayout:
    """The sheet has a row per unit, and weights [to][from]. A course may have either transposed."""

    def __init__(self, sheet: NetworkSheet) -> None:
        self.sheet = sheet
        self.notation = sheet.notation
        self.is_flat = self.notation.vectors_are_flat and not sheet.problem.has_rows
        self.in_columns = self.notation.patterns_in_columns or self.is_flat

    def suits(self, cell: Ref) -> bool:
        """Return whether the cell has a formula in the symbols that courses have for arrays."""
        if cell.role in ("error", "total", "squares"):
            return False
        if cell.role in OF_WEIGHTS and not self.sheet.banks[cell.at].is_whole:
            return False
        return not any(map(_picks_rows, walk(self.sheet.cells[cell])))

    def array(self, ref: Ref, numbers: Array) -> Array:
        """Return a given's or a cell's numbers in the course's shape."""
        if self._is_flat(ref):
            return numbers[:, 0]
        return numbers.T if self._is_transposed(ref) else numbers

    def formula(self, cell: Ref) -> Expr:
        """Return the cell's formula, with each Ref standing for an array in the course's shape."""
        return self._laid_out(self.sheet.cells[cell], self._is_transposed(cell))

    def _is_matrix_of_weights(self, ref: Ref) -> bool:
        return ref.role in OF_WEIGHTS and self.sheet.banks[ref.at].role == "weight"

    def _is_flat(self, ref: Ref) -> bool:
        if self._is_matrix_of_weights(ref):
            return False
        is_of_biases = ref.role in OF_WEIGHTS
        return self.is_flat or (is_of_biases and not self.notation.patterns_in_columns)

    def _is_transposed(self, ref: Ref) -> bool:
        if self._is_matrix_of_weights(ref):
            return not self.notation.weights_to_from
        return not self.in_columns

    def _laid_out(self, expr: Expr, transposed: bool) -> Expr:
        """Return the formula or its transpose, with each ᵀ moved in as far as the leaves."""
        match expr:
            case Ref():
                is_as_it_is = expr.role in SETTINGS or self._is_transposed(expr) == transposed
                return expr if is_as_it_is else Transposed(expr)
            case Part():
                return self._laid_out(expr.inner, transposed)
            case Transposed():
                return self._laid_out(expr.inner, not transposed)
            case Product():
                return self._laid_out_product(expr, transposed)
            case OpCall():
                operands = tuple(self._laid_out(x, transposed) for x in expr.operands)
                is_by_item = expr.op is ops.mul and all(map(_is_array, operands))
                return OpCall(BY_ITEM if is_by_item else expr.op, operands)
            case Reduced():
                inner = self._laid_out(expr.inner, transposed)
                is_needless = expr.count == 1 and expr.over == "patterns" and self.in_columns
                return inner if is_needless else Reduced(expr.op, inner, expr.count, expr.over)
            case ActivationCall():
                inner = self._laid_out(expr.inner, transposed)
                return ActivationCall(expr.f, inner, expr.at, expr.is_slope)
            case Softmax():
                return Softmax(self._laid_out(expr.inner, transposed), expr.count)
        return expr

    def _laid_out_product(self, product: Product, transposed: bool) -> Expr:
        left = self._laid_out(product.left, transposed)
        right = self._laid_out(product.right, transposed)
        if transposed:  # (A·B)ᵀ = Bᵀ·Aᵀ
            left, right = right, left
        if self.is_flat and product.over == "patterns" and isinstance(right, Transposed):
            return OpCall(OUTER, (left, right.inner))  # A flat vector has no transpose.
        return Product(left, right, product.count, product.over)


def _picks_rows(part: Expr) -> bool:
    """Return whether this part of a formula picks out rows, which courses have no symbol for."""
    is_pool = isinstance(part, Reduced) and part.op is ops.largest
    return is_pool or isinstance(part, (Gather, Scatter, Reshaped, Selection))


def _is_array(expr: Expr) -> bool:
    """Return whether the formula gives an array, and not just a number such as the rate."""
    return any(isinstance(part, Ref) and part.role not in SETTINGS for part in walk(expr))
