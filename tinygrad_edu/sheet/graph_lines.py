"""The lines of a graph's sheet: a node's value, a share that is passed back, or a gradient.

A line's texts are made when they are first used, since a large graph is seldom printed in full.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping

from .. import ops
from ..calculus.sweeps import Share
from ..engine import Value
from .digits import extra_digits
from .expressions import Expr, Item, OpCall, Ref
from .formulas import ATOM, PRODUCT, LeafWriter, Printed, bracket, numeral, printed, show
from .graph import GraphSheet
from .precision import Precision
from .writing.document import Equation
from .writing.markup import literal


def op_name(op: ops.Op) -> str:
    """An op's name in markup. A user's is a user's text."""
    return op.name if op.is_built_in and "_" not in op.name else literal(op.name, 30)


class NodeSymbols(LeafWriter):
    """Writes each node's value as its name. The `names` are by the nodes' places."""

    def __init__(self, names: Mapping[int, str], precision: Precision) -> None:
        self.names, self.precision = names, precision

    def leaf(self, leaf: Item | Ref) -> Printed:
        """Its name."""
        assert isinstance(leaf, Item)
        return self.names[leaf.ref.at], ATOM

    def constant(self, x: float) -> Printed:
        """A plain number."""
        return numeral(self.precision.text(x))

    def op_name(self, op: ops.Op) -> str:
        """The name by which a program calls it."""
        return op_name(op)


class _Numerals(LeafWriter):
    """Writes each node's value as its number."""

    def __init__(self, sheet: GraphSheet, precision: Precision) -> None:
        self.number_of, self.precision = sheet.number_of, precision

    def leaf(self, leaf: Item | Ref) -> Printed:
        assert isinstance(leaf, Item)
        return numeral(self.precision.text(self.number_of(leaf)))

    def constant(self, x: float) -> Printed:
        return numeral(self.precision.text(x))

    def op_name(self, op: ops.Op) -> str:
        return op_name(op)


class SolvedGraph:
    """What all the lines of one graph share: its sheet, its symbols and their precision."""

    def __init__(self, sheet: GraphSheet, precision: Precision) -> None:
        self.sheet, self.precision = sheet, precision
        names = {sheet.places[node]: name for node, name in sheet.names.items()}
        self.symbols = NodeSymbols(names, precision)
        self.numerals_with: Callable[[int], LeafWriter] = functools.cache(
            lambda more: _Numerals(sheet, Precision(precision.count + more, precision.is_decimals))
        )

    def value(self, node: Value) -> str:
        """As it was when it was explained: a training step may have moved the leaves since."""
        return self.precision.text(self.sheet.data[self.sheet.places[node]])

    def gradient(self, node: Value) -> str:
        """Such as ∂L/∂x."""
        return f"∂{self.sheet.names[self.sheet.output]}/∂{self.sheet.names[node]}"

    def numerals(self, formula: Expr, result: float) -> LeafWriter:
        """What writes numbers with enough digits for this formula to give its result."""
        try:
            return self.numerals_with(
                extra_digits(formula, self.sheet.number_of, result, self.precision)
            )
        except Exception:  # a user's op may refuse rounded numbers in any way
            return self.numerals_with(0)

    def slope(self, user: Value, position: int) -> str:
        """∂user/∂input in symbols, ready to be a factor."""
        sheet = self.sheet
        if (formula := sheet.slope(user, position)) is None:
            return f"∂{sheet.names[user]}/∂{sheet.names[user.inputs[position]]}"
        return _as_factor(formula, self.symbols)


class NodeEquation(Equation):
    """A step that gives `value`: `node`'s data going forward, its gradient so far going backward.

    A backward step adds `contribution`, which comes from `user`'s operand at `position`.
    """

    remark = ""
    user: Value | None = None
    position = 0
    contribution: float | None = None

    def __init__(self, lines: SolvedGraph, phase: str, node: Value, value: float) -> None:
        self.lines, self.phase, self.node, self.value = lines, phase, node, value

    @property
    def symbol(self) -> str:
        """What is found, as markup."""
        return self.lines.gradient(self.node)

    @property
    def rule(self) -> str:  # type: ignore[override]
        """The equation in symbols."""
        return self._texts[0]

    @property
    def working(self) -> str:  # type: ignore[override]
        """Its right-hand side in numbers."""
        return self._texts[1]

    @property
    def result(self) -> str:  # type: ignore[override]
        """The value, or the contribution to it, as it is written."""
        found = self.value if self.contribution is None else self.contribution
        return self.lines.precision.text(found)

    @functools.cached_property
    def _texts(self) -> tuple[str, str]:
        return self.symbol, ""


class ValueEquation(NodeEquation):
    """A step of the forward pass."""

    def __init__(self, lines: SolvedGraph, node: Value) -> None:
        super().__init__(lines, "forward", node, lines.sheet.data[lines.sheet.places[node]])

    @property
    def symbol(self) -> str:
        """The node's name."""
        return self.lines.sheet.names[self.node]

    @property
    def formula(self) -> Expr:
        """What a reader works out."""
        call = self.lines.sheet.formula(self.node)
        if call.op is ops.known_log:
            return OpCall(ops.log, call.operands[:1])
        return call

    @functools.cached_property
    def _texts(self) -> tuple[str, str]:
        lines, formula = self.lines, self.formula
        rule = f"{self.symbol} = {show(formula, lines.symbols)}"
        return rule, show(formula, lines.numerals(formula, self.value))


class ShareEquation(NodeEquation):
    """A node gains its `share`, which is the `count`-th of those `expected`, on top of `before`."""

    user: Value
    contribution: float

    def __init__(
        self, lines: SolvedGraph, share: Share, before: float, count: int, expected: int
    ) -> None:
        super().__init__(lines, "backward", share.user.inputs[share.position], share.total)
        self.user, self.position, self.contribution = (
            share.user,
            share.position,
            share.amount or 0.0,
        )
        self.share, self.before, self.count, self.expected = share, before, count, expected

    @property
    def slope(self) -> Expr:
        """The formula for the local derivative, or just its number if it has none."""
        formula = self.lines.sheet.slope(self.user, self.position)
        return self.user.slopes[self.position] if formula is None else formula

    @property
    def remark(self) -> str:  # type: ignore[override]
        """How far the node's sum has got."""
        lines, remarks = self.lines, []
        if self.expected > 1:
            remarks.append(f"{self.count} of {self.expected}")
        if self.count > 1:
            running = OpCall(ops.add, (self.before, self.contribution))
            working = show(running, lines.numerals(running, self.value))
            remarks.append(f"sum ${working} = {lines.precision.text(self.value)}$")
        share = self.share
        if share.amount is None and math.isnan(share.gradient * self.user.slopes[self.position]):
            remarks.append("a branch that is not taken passes nothing")
        return "; ".join(remarks)

    @functools.cached_property
    def _texts(self) -> tuple[str, str]:
        lines, gradient, slope = self.lines, self.share.gradient, self.slope
        factors = f"{lines.gradient(self.user)} · {lines.slope(self.user, self.position)}"
        if self.share.amount is None or slope in (1.0, -1.0):  # more digits would change nothing
            numerals = lines.numerals_with(0)
        else:
            numerals = lines.numerals(OpCall(ops.mul, (gradient, slope)), self.contribution)
        working = f"{numerals.constant(gradient)[0]} · {_as_factor(slope, numerals)}"
        return f"{self.symbol} += {factors}", working


def _as_factor(slope: Expr, speller: LeafWriter) -> str:
    return bracket(printed(_as_in_a_textbook(slope), speller), PRODUCT)


def _as_in_a_textbook(formula: Expr) -> Expr:
    """The sigmoid's rule has σ(−x), which survives rounding, for 1 − σ(x)."""
    match formula:
        case OpCall(ops.sigmoid, (OpCall(ops.neg, (x,)),)):
            return 1.0 - OpCall(ops.sigmoid, (x,))
        case OpCall(op, operands) if len(operands) <= 2:
            return OpCall(op, tuple(map(_as_in_a_textbook, operands)))
    return formula
