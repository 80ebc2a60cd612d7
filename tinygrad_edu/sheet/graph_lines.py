"""A line of a graph's walk-through has a node's value, a share that it gains, or its gradient.

A line's texts are made when they are first used, since a large graph is seldom printed in full.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping

from .. import ops
from ..calculus.sweeps import Share
from ..engine import Value
from .digits import Workings
from .expressions import Expr, Item, OpCall, Ref, ref_of
from .formulas import ATOM, PRODUCT, LeafWriter, Printed, bracket, numeral, op_name, printed, show
from .graph import GraphSheet, would_be_nan
from .precision import Precision
from .writing.document import Equation


class NodeSymbols(LeafWriter):
    """This writes each node's value as its name. The `names` are keyed by the nodes' places."""

    def __init__(self, names: Mapping[int, str], precision: Precision) -> None:
        self.names = names
        self.precision = precision

    def leaf(self, leaf: Item | Ref) -> Printed:
        """Write a node's name."""
        return self.names[ref_of(leaf).at], ATOM

    def constant(self, x: float) -> Printed:
        """Write a plain number."""
        return numeral(self.precision.text(x))

    def op_name(self, op: ops.Op) -> str:
        """Return the name by which a program calls the op."""
        return op_name(op)


class SolvedGraph:
    """This is a graph's sheet, and all else that its lines share."""

    def __init__(self, sheet: GraphSheet, precision: Precision) -> None:
        self.sheet = sheet
        self.precision = precision
        names = {sheet.places[node]: name for node, name in sheet.names.items()}
        self.symbols = NodeSymbols(names, precision)
        self.workings = Workings(sheet.number_of, precision, self.symbols)

    def value(self, node: Value) -> str:
        """Write a node's data as it was then. A training step may have moved the leaves since."""
        return self.precision.text(self.sheet.data[self.sheet.places[node]])

    def gradient(self, node: Value) -> str:
        """Return the symbol for a node's gradient, such as ∂L/∂x."""
        return f"∂{self.sheet.names[self.sheet.output]}/∂{self.sheet.names[node]}"

    def slope(self, user: Value, position: int) -> str:
        """Return ∂user/∂input in symbols, with any brackets that it needs as a factor."""
        formula = self.sheet.slope(user, position)
        if formula is None:
            return f"∂{self.sheet.names[user]}/∂{self.sheet.names[user.inputs[position]]}"
        return _as_factor(formula, self.symbols)


class NodeEquation(Equation):
    """This gives `value`: the `node`'s data going forward, and its gradient so far going backward.

    A backward step adds `contribution`, which comes from `user`'s operand at `position`. By itself,
    this class just states a gradient.
    """

    user: Value | None = None
    position = 0
    contribution: float | None = None

    def __init__(self, lines: SolvedGraph, phase: str, node: Value, value: float) -> None:
        self.lines = lines
        self.phase = phase
        self.node = node
        self.value = value

    @property
    def symbol(self) -> str:
        """What is found, as markup."""
        return self.lines.gradient(self.node)

    @property
    def rule(self) -> str:
        """The equation in symbols."""
        return self.symbol

    @property
    def working(self) -> str:
        """Its right-hand side in numbers."""
        return ""

    @property
    def result(self) -> str:
        """The value, or the contribution to it, as it is written."""
        found = self.value if self.contribution is None else self.contribution
        return self.lines.workings.writer().text(found)

    @property
    def remark(self) -> str:
        """Nothing, but in a `ShareEquation`."""
        return ""


class ValueEquation(NodeEquation):
    """This is a step of the forward pass."""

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
        if call.op is ops.known_log:  # Its second input only guards against rounding to 0.
            return OpCall(ops.log, call.operands[:1])
        return call

    @functools.cached_property
    def rule(self) -> str:
        """The equation in symbols."""
        return f"{self.symbol} = {show(self.formula, self.lines.symbols)}"

    @functools.cached_property
    def working(self) -> str:
        """Its right-hand side in numbers."""
        return self.lines.workings.of(self.formula, self.value)


class ShareEquation(NodeEquation):
    """A node gains its `share`, which is the `count`-th of those `expected`, on top of `before`."""

    user: Value
    contribution: float

    def __init__(
        self, lines: SolvedGraph, share: Share, before: float, count: int, expected: int
    ) -> None:
        super().__init__(lines, "backward", share.user.inputs[share.position], share.total)
        self.user = share.user
        self.position = share.position
        self.contribution = share.amount or 0.0
        self.share = share
        self.before = before
        self.count = count
        self.expected = expected

    @property
    def slope(self) -> Expr:
        """The formula for the local derivative, or just its number if it has none."""
        formula = self.lines.sheet.slope(self.user, self.position)
        return self.user.slopes[self.position] if formula is None else formula

    @functools.cached_property
    def rule(self) -> str:
        """The chain rule in symbols."""
        slope = self.lines.slope(self.user, self.position)
        return f"{self.symbol} += {self.lines.gradient(self.user)} · {slope}"

    @functools.cached_property
    def working(self) -> str:
        """The user's gradient times the slope, in numbers."""
        workings = self.lines.workings
        gradient = self.share.gradient
        slope = self.slope
        more = 0
        if self.share.amount is not None and slope not in (1.0, -1.0):  # More digits may matter.
            more = workings.extra_digits(OpCall(ops.mul, (gradient, slope)), self.contribution)
        writer = workings.writer(more)
        return f"{writer.text(gradient)} · {_as_factor(slope, writer)}"

    @property
    def remark(self) -> str:
        """How far the node's sum has got."""
        remarks = []
        if self.expected > 1:
            remarks.append(f"{self.count} of {self.expected}")
        if self.count > 1:
            so_far = OpCall(ops.add, (self.before, self.contribution))
            working = self.lines.workings.of(so_far, self.value)
            remarks.append(f"sum ${working} = {self.lines.precision.text(self.value)}$")
        if would_be_nan(self.share):
            remarks.append("a branch that is not taken passes nothing")
        return "; ".join(remarks)


def _as_factor(slope: Expr, writer: LeafWriter) -> str:
    return bracket(printed(_as_in_a_textbook(slope), writer), PRODUCT)


def _as_in_a_textbook(formula: Expr) -> Expr:
    """Write 1 − σ(x) where the sigmoid's rule has σ(−x), which is there to survive rounding."""
    match formula:
        case OpCall(ops.sigmoid, (OpCall(ops.neg, (x,)),)):
            return 1.0 - OpCall(ops.sigmoid, (x,))
        case OpCall(op, operands) if len(operands) <= 2:
            return OpCall(op, tuple(map(_as_in_a_textbook, operands)))
    return formula
