"""This works out a sheet's numbers: exactly, or as a learner does from their earlier answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .. import ops
from ..support.tables import Array
from .cells import Numbers, Shape, Sheet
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
)


class Rounding(NamedTuple):
    """This says how a learner rounds each cell's result, and each term of a sum."""

    result: Callable[[Ref, Array], Array]
    term: Callable[[Array], Array] | None = None


def evaluate(
    sheet: Sheet, written: Mapping[Ref, Array] | None = None, rounding: Rounding | None = None
) -> Numbers:
    """Return the givens, and what each cell's formula gives.

    Later cells go on from the numbers that are `written`, where those are not NaN. So a learner's
    errors are carried forward, and each result is what follows from their own earlier answers.
    A given may be written too, as when a page shows it rounded.
    """
    written = written or {}
    found = dict(sheet.givens)
    used = dict(sheet.givens)  # Later cells read these.
    for ref in written:
        if ref in sheet.givens:
            used[ref] = _where_written(written[ref], otherwise=used[ref])
    calculator = Calculator(used, rounding.term if rounding else None)
    with np.errstate(all="ignore"):  # Overflow gives inf, as it does for a Value.
        for ref, formula in sheet.cells.items():
            found[ref] = used[ref] = calculator.array(formula, sheet.shapes[ref])
            if rounding is not None:
                used[ref] = rounding.result(ref, used[ref])
            if written and ref in written:
                used[ref] = _where_written(written[ref], otherwise=used[ref])
    return found


def _where_written(written: Array, otherwise: Array) -> Array:
    return np.where(np.isnan(written), otherwise, written)


class Calculator:
    """This works out formulas on arrays, from the `numbers` of the cells that they name."""

    def __init__(
        self, numbers: Mapping[Ref, Array], round_term: Callable[[Array], Array] | None = None
    ) -> None:
        self.numbers = numbers
        self.round_term = round_term
        # Many layers may each scatter some rows of one product, which is worked out only once.
        self._spread: dict[Expr, Array] = {}

    def array(self, formula: Expr, shape: Shape) -> Array:
        """Return the formula's numbers, stretched to this shape."""
        result = self.value(formula)
        return result if result.shape == shape else np.broadcast_to(result, shape)

    def value(self, expr: Expr) -> Array:
        """Return the formula's numbers. For a formula of plain numbers, the array has no axes."""
        # The search for a mistake comes here very often, and `match` would be slower.
        if type(expr) is Ref:
            return self.numbers[expr]
        if type(expr) is OpCall:
            function = expr.op.on_arrays or _item_by_item(expr.op)
            return np.asarray(function(*map(self.value, expr.operands)))
        if type(expr) is Part:
            return self.part(expr)
        if isinstance(expr, (float, int)):
            return np.asarray(expr)
        if type(expr) is Product:
            return self._product(expr)
        if type(expr) is ActivationCall:
            f = expr.f.f_prime if expr.is_slope else expr.f.f
            return f(self.value(expr.inner))
        if type(expr) is Transposed:
            return self.value(expr.inner).T
        if type(expr) is Reduced:
            reduce = np.add.reduce if expr.op is ops.total else np.maximum.reduce
            axis = 0 if expr.over == "units" else 1
            return np.asarray(reduce(self.value(expr.inner), axis, keepdims=True))
        if type(expr) is Softmax:
            return self._softmax(self.value(expr.inner))
        if type(expr) is Selection:
            return _selection(self.value(expr.inner), expr.ties)
        if type(expr) is Gather:
            return self._gather(expr)
        if type(expr) is Scatter:
            return self._scatter(expr)
        if type(expr) is Reshaped:
            return self.value(expr.inner).reshape(-1, expr.columns)
        raise TypeError(f"{expr} is no formula on arrays")

    def part(self, part: Part) -> Array:
        """Return a named part's numbers. A subclass may make a mistake here."""
        return self.value(part.inner)

    def _product(self, expr: Product) -> Array:
        left = self.value(expr.left)  # (n, k)
        right = self.value(expr.right)  # (k, m)
        is_one_pattern = expr.over == "patterns" and len(right) == 1  # There is no sum, then.
        if self.round_term is None or is_one_pattern:
            return left @ right
        terms = left[:, :, None] * right  # (n, k, m)
        return np.asarray(self.round_term(terms).sum(axis=1))

    def _softmax(self, scores: Array) -> Array:
        shares = np.exp(scores - scores.max(axis=0))  # This cannot overflow.
        if self.round_term is not None:  # On paper, nobody takes the largest off first.
            rounded = self.round_term(np.exp(scores))
            is_usable = np.isfinite(rounded).all(axis=0) & rounded.any(axis=0)
            shares = np.where(is_usable, rounded, shares)
        return np.asarray(shares / shares.sum(axis=0))

    def _gather(self, expr: Gather) -> Array:
        parts = [self.value(part) for part in expr.parts]
        rows = np.repeat(expr.numbers[:, None], expr.columns, axis=1)
        for which, part in enumerate(parts):
            is_own = expr.which == which
            rows[is_own] = part[expr.rows[is_own]]
        return rows

    def _scatter(self, expr: Scatter) -> Array:
        if expr.inner not in self._spread:
            self._spread[expr.inner] = self.value(expr.inner)
        inner = self._spread[expr.inner]
        rows = np.zeros((expr.size, inner.shape[1]))
        np.add.at(rows, expr.targets, inner[expr.sources])
        return rows


def _item_by_item(op: ops.Op) -> Callable[..., Array]:
    """Make the op work on arrays. A learner's wrong number outside its domain gives NaN."""

    def forward(*numbers: float) -> float:
        try:
            return float(op.forward(*numbers))
        except Exception:  # A user's op may refuse a number in any way.
            return np.nan

    return np.vectorize(forward, otypes=[float])


def _selection(inputs: Array, ties: str) -> Array:
    is_top = inputs == inputs.max(axis=0)
    if ties == "first":
        is_top &= is_top.cumsum(axis=0) == 1
    return np.asarray(is_top / is_top.sum(axis=0))
