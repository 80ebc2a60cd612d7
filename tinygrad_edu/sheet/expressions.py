"""Formulas are trees. Python's operators build them, so `(d - out) * slope` is a formula.

Every array has two axes. It has a row for each unit and a column for each pattern, but weights are
[to][from]. An axis of length 1 is stretched to fit, as in NumPy.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from .. import ops
from ..support.tables import Array, Index

if TYPE_CHECKING:
    from ..delta.transfers import Transfer

Axis = Literal["units", "patterns"]
Position = int | str  # A letter stands for any row or column, as in a general rule.


class Formula:
    """This is the base class of all formulas but plain numbers."""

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
        """Return the formula for an op. A call such as `ops.log(out)` comes here."""
        return OpCall(op, tuple(operands))


Expr = Formula | float


class OutputCount(float):
    """This is the number of outputs, which a general rule writes as the letter K."""


@dataclass(slots=True, unsafe_hash=True)
class Ref(Formula):
    """A Ref names a given or a cell, as B3 does in a spreadsheet.

    `role` says what kind of numbers it has. `at` and `turn` say which ones, counting from 0:

        Ref("net", 1, 2)    the nets of layer 1, in pass 2
        Ref("dw", 1, 2)     the changes of bank 1 of the weights, in step 2 of training
        Ref("error", -1, 2) the errors in pass 2, which belong to no layer
    """

    role: str
    at: int = -1
    turn: int = 0


@dataclass(slots=True, unsafe_hash=True)
class Item(Formula):
    """An Item names one number of a given or a cell."""

    ref: Ref
    row: Position = 0
    column: Position = 0


@dataclass(slots=True, eq=False)
class OpCall(Formula):
    """This applies an op item by item, as NumPy's `+` does."""

    op: ops.Op
    operands: tuple[Expr, ...]


@dataclass(slots=True, eq=False)
class ActivationCall(Formula):
    """This is f(inner) or f′(inner). It prints with a course's name for the f of layer `at`."""

    f: Transfer
    inner: Expr
    at: int
    is_slope: bool = False


@dataclass(slots=True, eq=False)
class Softmax(Formula):
    """This takes the softmax of each column, which has `count` rows."""

    inner: Expr
    count: int


@dataclass(slots=True, eq=False)
class Product(Formula):
    """This is a matrix product. Each of its numbers is a sum of `count` terms, `over` that axis."""

    left: Expr
    right: Expr
    count: int
    over: Axis = "units"


@dataclass(slots=True, eq=False)
class Transposed(Formula):
    """This turns rows into columns."""

    inner: Expr


@dataclass(slots=True, eq=False)
class Reduced(Formula):
    """This takes `ops.total` or `ops.largest` of the `count` rows or columns, which leaves one."""

    op: ops.Op
    inner: Expr
    count: int
    over: Axis = "units"


@dataclass(slots=True, eq=False)
class Selection(Formula):
    """This is 1 for the largest number of each column and 0 for the others, as a pool's slope is.

    `ties` says whether a tie goes to the "first", or is split into "even" shares.
    """

    inner: Expr
    ties: str


@dataclass(slots=True, eq=False)
class Gather(Formula):
    """This picks rows from several arrays: row r is `parts[which[r]][rows[r]]`.

    Where `which` is -1, the row has the constant `numbers[r]` in each of its `columns`.
    """

    parts: tuple[Expr, ...]
    which: Index
    rows: Index
    numbers: Array
    columns: int = 1


@dataclass(slots=True, eq=False)
class Scatter(Formula):
    """This is the reverse of a Gather, which the backward pass needs.

    It starts from `size` rows of 0, and adds row `sources[n]` of `inner` to row `targets[n]`.
    """

    inner: Expr
    sources: Index
    targets: Index
    size: int


@dataclass(slots=True, eq=False)
class Reshaped(Formula):
    """This has the same numbers in the same order, in `columns` where they had `inner_columns`."""

    inner: Expr
    inner_columns: int
    columns: int


@dataclass(slots=True, eq=False)
class Part(Formula):
    """This gives a `name` to a part of a formula, so that a mistake can find it and rewrite it.

    It belongs to one `block` of the weights into the layer `at`, in the pass `turn`.
    """

    name: str
    inner: Expr
    at: int
    turn: int
    block: int = 0


@dataclass(slots=True, eq=False)
class Series(Formula):
    """This takes `ops.total` or `ops.largest` of single numbers, with a term for each position.

    A term is made only when it is asked for, since a long sum is printed without its middle.
    """

    op: ops.Op
    positions: Sequence[Position]
    make_term: Callable[[Position], Expr]
    over: Axis = "units"
    _terms: dict[Position, Expr] = field(default_factory=dict, init=False, repr=False)

    def term(self, position: Position) -> Expr:
        """Return the term at one of the positions."""
        if position not in self._terms:
            self._terms[position] = self.make_term(position)
        return self._terms[position]


# Each of these is made of one other formula, which is its `inner`.
_WRAPPERS = (Part, ActivationCall, Softmax, Transposed, Reduced, Selection, Scatter, Reshaped)

# This is d / p, but 0 wherever d is: an output with no target has no part in a cross-entropy.
SHARE_OVER = ops.Op("div", lambda d, p: ops.ratio(d, p) if d else 0.0, ops.ratio.partials)
SHARE_OVER.on_arrays = lambda d, p: d / np.where(d == 0.0, 1.0, p)


def ratio(numerator: float, denominator: float) -> Expr:
    """Return a fraction of plain numbers that is printed as one, such as ½."""
    return numerator if denominator == 1 else OpCall(ops.div, (numerator, denominator))


def times(factor: Expr, expr: Expr) -> Expr:
    """Return the product. A factor of 1 is left out."""
    return expr if factor == 1 else OpCall(ops.mul, (factor, expr))


def total(terms: Sequence[Expr]) -> Expr:
    """Return the sum of any number of terms."""
    if not terms:
        return 0.0
    if len(terms) == 1:
        return terms[0]
    return OpCall(ops.total, tuple(terms))


def without_name(expr: Expr) -> Expr:
    """Return what a Part holds. Any other formula is returned as it is."""
    while isinstance(expr, Part):
        expr = expr.inner
    return expr


def ref_of(leaf: Item | Ref) -> Ref:
    """Return the given or the cell that a leaf of a formula names."""
    return leaf.ref if isinstance(leaf, Item) else leaf


def children(expr: Expr) -> Sequence[Expr]:
    """Return the formulas that this one is made of."""
    if isinstance(expr, (Ref, Item, float)):  # Half of all parts are leaves.
        return ()
    if isinstance(expr, OpCall):
        return expr.operands
    if isinstance(expr, _WRAPPERS):
        return (expr.inner,)
    if isinstance(expr, Product):
        return expr.left, expr.right
    if isinstance(expr, Gather):
        return expr.parts
    if isinstance(expr, Series):
        return [expr.term(position) for position in expr.positions]
    return ()


def walk(expr: Expr) -> Iterator[Expr]:
    """Yield the formula and all its parts, from left to right."""
    pending = [expr]
    while pending:
        part = pending.pop()
        yield part
        pending += reversed(children(part))


def replaced(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """Return a formula on arrays with `change` applied to each part, from the leaves up."""
    old = children(expr)
    new = tuple([replaced(child, change) for child in old])
    if all(before is after for before, after in zip(old, new)):
        return change(expr)
    if isinstance(expr, OpCall):
        return change(OpCall(expr.op, new))
    if isinstance(expr, Product):
        return change(Product(new[0], new[1], expr.count, expr.over))
    if isinstance(expr, Gather):
        return change(dataclasses.replace(expr, parts=new))
    assert isinstance(expr, _WRAPPERS)
    return change(dataclasses.replace(expr, inner=new[0]))
