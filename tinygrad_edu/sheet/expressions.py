"""Formulas as trees. Python's operators build them, so `(d - out) * slope` is a formula.

Every array has two axes. It has a row for each unit and a column for each pattern, but weights are
[to][from]. An axis of length 1 is stretched to fit, as in NumPy.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from .. import ops
from ..support.tables import Array, Index

if TYPE_CHECKING:
    from ..delta.transfers import Transfer

Axis = Literal["units", "patterns"]
Position = int | str  # along an axis. A letter stands for any, as in a general rule


class Formula:
    """The base of all formulas but plain numbers."""

    __slots__ = ()

    def __add__(self, other: Expr) -> OpCall:
        return OpCall(ops.add, (self, other))

    def __sub__(self, other: Expr) -> OpCall:
        return OpCall(ops.sub, (self, other))

    def __mul__(self, other: Expr) -> OpCall:
        return OpCall(ops.mul, (self, other))

    def __truediv__(self, other: Expr) -> OpCall:
        return OpCall(ops.div, (self, other))

    def __pow__(self, exponent: float) -> OpCall:
        return OpCall(ops.power, (self, exponent))

    def __neg__(self) -> OpCall:
        return OpCall(ops.neg, (self,))

    def __radd__(self, other: float) -> OpCall:
        return OpCall(ops.add, (other, self))

    def __rsub__(self, other: float) -> OpCall:
        return OpCall(ops.sub, (other, self))

    def __rmul__(self, other: float) -> OpCall:
        return OpCall(ops.mul, (other, self))

    def __rtruediv__(self, other: float) -> OpCall:
        return OpCall(ops.div, (other, self))

    def from_op(self, op: ops.Op, operands: Sequence[Expr]) -> OpCall:
        """Calling an op on a formula, as in `ops.log(out)`, comes here, as it does for a Value."""
        return OpCall(op, tuple(operands))


Expr = Formula | float


class OutputCount(float):
    """The number of outputs, which a general rule writes as a letter."""


@dataclass(slots=True, unsafe_hash=True)
class Ref(Formula):
    """A given or a cell: its `role`, such as "net", and which one of that role.

    For a unit's numbers, `at` is the layer and `turn` the pass. For weights and their changes, `at`
    is the bank and `turn` the step of training. -1 means that it belongs to no layer.
    """

    role: str
    at: int = -1
    turn: int = 0


@dataclass(slots=True, unsafe_hash=True)
class Item(Formula):
    """One number of a given or a cell."""

    ref: Ref
    row: Position = 0
    column: Position = 0


@dataclass(slots=True, eq=False)
class OpCall(Formula):
    """An op, item by item."""

    op: ops.Op
    operands: tuple[Expr, ...]


@dataclass(slots=True, eq=False)
class ActivationCall(Formula):
    """f(inner) or f′(inner), by the name that a course gives the f of layer `at`."""

    f: Transfer
    inner: Expr
    at: int
    is_slope: bool = False


@dataclass(slots=True, eq=False)
class Softmax(Formula):
    """Down each column, which has `count` rows."""

    inner: Expr
    count: int


@dataclass(slots=True, eq=False)
class Product(Formula):
    """The matrix product. Each of its numbers is a sum of `count` terms, `over` that axis."""

    left: Expr
    right: Expr
    count: int
    over: Axis = "units"


@dataclass(slots=True, eq=False)
class Transposed(Formula):
    """Rows as columns."""

    inner: Expr


@dataclass(slots=True, eq=False)
class Reduced(Formula):
    """`ops.total` or `ops.largest` of the `count` rows or columns, which leaves one."""

    op: ops.Op
    inner: Expr
    count: int
    over: Axis = "units"


@dataclass(slots=True, eq=False)
class Selection(Formula):
    """How far each row is the largest of its column. A tie goes to the "first", or is "even"."""

    inner: Expr
    ties: str


@dataclass(slots=True, eq=False)
class Gather(Formula):
    """Rows picked from several arrays: row r is `parts[which[r]][rows[r]]`.

    Where `which` is -1, the row has the constant `numbers[r]` in each of its `columns`.
    """

    parts: tuple[Expr, ...]
    which: Index
    rows: Index
    numbers: Array
    columns: int = 1


@dataclass(slots=True, eq=False)
class Scatter(Formula):
    """The reverse of picking: `size` rows of 0, with row `sources[n]` added to row `targets[n]`."""

    inner: Expr
    sources: Index
    targets: Index
    size: int


@dataclass(slots=True, eq=False)
class Reshaped(Formula):
    """The same numbers, row by row, in rows of `columns` where they had `inner_columns`."""

    inner: Expr
    inner_columns: int
    columns: int


@dataclass(slots=True, eq=False)
class Part(Formula):
    """A part of a formula that has a `name`, so that a mistake can rewrite it.

    It belongs to one `block` of the weights into the layer `at`, in the pass `turn`.
    """

    name: str
    inner: Expr
    at: int
    turn: int
    block: int = 0


@dataclass(slots=True, eq=False)
class Series(Formula):
    """`ops.total` or `ops.largest` of single numbers, whose terms are made only when asked for."""

    op: ops.Op
    positions: Sequence[Position]
    term: Callable[[Position], Expr]
    over: Axis = "units"


# d / p, taken as 0 wherever d is: an output with no target has no part in a cross-entropy.
SHARE_OVER = ops.Op("div", lambda d, p: ops.ratio(d, p) if d else 0.0, ops.ratio.partials)
SHARE_OVER.on_arrays = lambda d, p: d / np.where(d == 0.0, 1.0, p)


def ratio(numerator: float, denominator: float) -> Expr:
    """A fraction of plain numbers that is printed as one, such as ½."""
    return numerator if denominator == 1 else OpCall(ops.div, (numerator, denominator))


def times(factor: Expr, expr: Expr) -> Expr:
    """The product, but a factor of 1 is left out."""
    return expr if factor == 1 else OpCall(ops.mul, (factor, expr))


def total(terms: Sequence[Expr]) -> Expr:
    """The sum of any number of terms."""
    if len(terms) < 2:
        return terms[0] if terms else 0.0
    return OpCall(ops.total, tuple(terms))


def without_name(expr: Expr) -> Expr:
    """What a Part holds, and any other formula as it is."""
    while isinstance(expr, Part):
        expr = expr.inner
    return expr


def children(expr: Expr) -> Sequence[Expr]:
    """The formulas that this one is made of."""
    if isinstance(expr, OpCall):
        return expr.operands
    if isinstance(expr, Product):
        return expr.left, expr.right
    if isinstance(expr, Gather):
        return expr.parts
    if isinstance(expr, Series):
        return [expr.term(position) for position in expr.positions]
    return (expr.inner,) if hasattr(expr, "inner") else ()


def walk(expr: Expr) -> Iterator[Expr]:
    """The formula and all its parts, from left to right."""
    pending = [expr]
    while pending:
        yield (part := pending.pop())
        pending += reversed(children(part))


def replaced(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The formula on arrays with `change` applied to each part, from the leaves up."""
    old = children(expr)
    new = tuple([replaced(child, change) for child in old])
    if all(a is b for a, b in zip(old, new)):
        return change(expr)
    if isinstance(expr, OpCall):
        return change(OpCall(expr.op, new))
    if isinstance(expr, Product):
        return change(Product(new[0], new[1], expr.count, expr.over))
    fields = {"parts": new} if isinstance(expr, Gather) else {"inner": new[0]}
    return change(dataclasses.replace(expr, **fields))  # type: ignore[type-var]
