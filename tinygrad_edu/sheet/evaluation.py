"""The numbers of a sheet: exactly, or as a learner gets them from their own earlier answers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .. import ops
from ..support.tables import Array
from .cells import Numbers, Sheet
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
    """What a learner makes of each cell's result before using it, and of each term of a sum."""

    result: Callable[[Ref, Array], Array]
    term: Callable[[Array], Array] | None = None


def evaluate(
    sheet: Sheet, written: Mapping[Ref, Array] | None = None, rounding: Rounding | None = None
) -> Numbers:
    """The givens, and what each cell's formula gives.

    Later cells go on from the numbers that are `written`, where those are not NaN. So a learner's
    errors are carried forward, and each result is what follows from their own earlier answers.
    A given may be written too, as when a page shows it rounded.
    """
    found, used = dict(sheet.givens), dict(sheet.givens)
    for ref in (ref for ref in written or () if ref in sheet.givens):
        used[ref] = np.where(np.isnan(written[ref]), used[ref], written[ref])  # type: ignore[index]
    calculator = Calculator(used, rounding.term if rounding else None)
    with np.errstate(all="ignore"):  # overflow gives inf, as it does for a Value
        for ref, formula in sheet.cells.items():
            found[ref] = used[ref] = calculator.array(formula, sheet.shapes[ref])
            if rounding is not None:
                used[ref] = rounding.result(ref, used[ref])
            if written is not None and ref in written:
                used[ref] = np.where(np.isnan(written[ref]), used[ref], written[ref])
    return found


class Calculator:
    """Works out formulas on arrays, from the `numbers` of the givens and cells that they name."""

    def __init__(
        self, numbers: Mapping[Ref, Array], round_term: Callable[[Array], Array] | None = None
    ) -> None:
        self.numbers, self.round_term = numbers, round_term
        self._spread: dict[Expr, Array] = {}  # many layers may each take their rows of one product

    def array(self, formula: Expr, shape: tuple[int, int]) -> Array:
        """The formula's numbers, stretched to this shape."""
        result = self.value(formula)
        return result if getattr(result, "shape", ()) == shape else np.broadcast_to(result, shape)

    def value(self, expr: Expr) -> Array:
        """The formula's numbers. For a formula of plain numbers, that is just a float."""
        # Nearly every part of a formula is one of the first three, and `match` is slow.
        if type(expr) is Ref:
            return self.numbers[expr]
        if type(expr) is OpCall:
            function = expr.op.on_arrays or _item_by_item(expr.op)
            return function(*map(self.value, expr.operands))  # type: ignore[return-value]
        if type(expr) is Part:
            return self.part(expr)
        match expr:
            case float():
                return expr  # type: ignore[return-value]
            case Product():
                return self._product(expr)
            case ActivationCall():
                f = expr.f.f_prime if expr.is_slope else expr.f.f
                return f(self.value(expr.inner))
            case Transposed():
                return self.value(expr.inner).T
            case Reduced():
                reduce = np.add.reduce if expr.op is ops.total else np.maximum.reduce
                axis = 0 if expr.over == "units" else 1
                return np.asarray(reduce(self.value(expr.inner), axis, keepdims=True))
            case Softmax():
                return self._softmax(self.value(expr.inner))
            case Selection():
                return _selection(self.value(expr.inner), expr.ties)
            case Gather():
                return self._rows(expr)
            case Scatter():
                return self._spread_rows(expr)
            case Reshaped():
                return self.value(expr.inner).reshape(-1, expr.columns)
        return expr  # type: ignore[return-value]

    def part(self, part: Part) -> Array:
        """A named part's numbers. A subclass may make a mistake here."""
        return self.value(part.inner)

    def _product(self, expr: Product) -> Array:
        left, right = self.value(expr.left), self.value(expr.right)
        if self.round_term is None or (expr.over == "patterns" and len(right) == 1):
            return left @ right
        return np.asarray(self.round_term(left[:, :, None] * right).sum(axis=1))

    def _softmax(self, scores: Array) -> Array:
        shares = np.exp(scores - scores.max(axis=0))  # which cannot overflow
        if self.round_term is not None:  # on paper, nobody takes the largest off first
            rounded = self.round_term(np.exp(scores))
            is_usable = np.isfinite(rounded).all(axis=0) & rounded.any(axis=0)
            shares = np.where(is_usable, rounded, shares)
        return np.asarray(shares / shares.sum(axis=0))

    def _rows(self, expr: Gather) -> Array:
        parts = [self.value(part) for part in expr.parts]
        rows = np.repeat(expr.numbers[:, None], expr.columns, axis=1)
        for which, part in enumerate(parts):
            is_own = expr.which == which
            rows[is_own] = part[expr.rows[is_own]]
        return rows

    def _spread_rows(self, expr: Scatter) -> Array:
        if expr.inner not in self._spread:
            self._spread[expr.inner] = self.value(expr.inner)
        inner = self._spread[expr.inner]
        rows = np.zeros((expr.size, inner.shape[1]))
        np.add.at(rows, expr.targets, inner[expr.sources])
        return rows


def _item_by_item(op: ops.Op) -> Callable[..., Array]:
    """The op on arrays. A learner's wrong number may lie outside its domain, and then gives NaN."""

    def forward(*numbers: float) -> float:
        try:
            return float(op.forward(*numbers))
        except Exception:  # a user's op may refuse a number in any way
            return np.nan

    return np.vectorize(forward, otypes=[float])


def _selection(inputs: Array, ties: str) -> Array:
    is_top = inputs == inputs.max(axis=0)
    if ties == "first":
        is_top &= is_top.cumsum(axis=0) == 1
    return np.asarray(is_top / is_top.sum(axis=0))
