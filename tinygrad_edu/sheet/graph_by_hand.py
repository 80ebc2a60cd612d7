"""A graph's sheet as it is worked on paper, with one line for each value and each gradient."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping

from .. import ops
from ..core.graph import all_nodes
from ..engine import Value, as_value
from .digits import extra_digits
from .evaluation import evaluate
from .expressions import Expr, Item, OpCall, Ref, total
from .formulas import ATOM, PRODUCT, Printed, numeral, show
from .graph import GraphSheet, node_names
from .graph_lines import NodeSymbols
from .precision import Precision
from .writing.document import Equation
from .writing.markup import to_text


def copy_of(value: Value, numbers: Mapping[Value, float]) -> Value:
    """The graph computed afresh, with these `numbers` in place of some leaves' own.

    Each node is labelled with the name that it has in the original.
    """
    nodes = all_nodes(value)
    names, twins = node_names(nodes), dict[Value, Value]()
    for node in nodes:
        if node.op is ops.known_log:  # its second input only guards against rounding to 0
            twin = Value.from_op(ops.log, [twins[node.inputs[0]]])
        elif node.op is not None:
            twin = Value.from_op(node.op, [twins[source] for source in node.inputs])
        elif node.is_constant:
            twin = as_value(node.data)
        else:
            twin = Value(numbers.get(node, node.data))
        twin.label = to_text(names[node]) if node in names else ""
        twins[node] = twin
    return twins[value]


class SheetByHand(GraphSheet):
    """The slopes are the textbook's. One that takes a calculation has a cell, "local slope".

    A learner writes such a slope down, and so may round it.
    """

    def slope(self, user: Value, position: int) -> Expr | None:
        """Some of the engine's forms are chosen to survive overflow, and nobody learns those."""
        out = Item(self.value(user))
        if user.op is ops.sigmoid:
            return out * (1.0 - out)
        if user.op is ops.tanh:
            return 1.0 - out**2.0
        if user.op is ops.div and position == 1:
            above, below = self.formula(user).operands
            return -OpCall(ops.div, (above, OpCall(ops.power, (below, 2.0))))
        return super().slope(user, position)

    @functools.cached_property
    def cells(self) -> dict[Ref, Expr]:  # type: ignore[override]
        """A local slope comes just before the share that uses it."""
        cells: dict[Ref, Expr] = {}
        for ref, formula in super().cells.items():
            if ref.role == "share" and isinstance(formula, OpCall):
                gradient, slope = formula.operands
                if isinstance(slope, OpCall):
                    cells[local := Ref("local slope", ref.at, ref.turn)] = slope
                    formula = OpCall(ops.mul, (gradient, local))
            cells[ref] = formula
        return cells

    def uses(self, node: Value) -> list[tuple[Value, int]]:
        """Each node that has this one as an input, and at which position."""
        edges = ((share.user, share.position) for share in self.shares)
        return [(user, position) for user, position in edges if user.inputs[position] is node]


@dataclasses.dataclass(repr=False, eq=False, kw_only=True)
class EquationByHand(Equation):
    """It finds `symbol`, which is the number `value` in the `cell` of a `node`."""

    symbol: str
    value: float
    node: Value
    cell: Ref
    index: tuple[int, int] = (0, 0)


class _Symbols(NodeSymbols):
    """Names for values, ∂L/∂x for gradients, and ∂op/∂x for a local slope that has no formula."""

    def __init__(self, sheet: GraphSheet, precision: Precision) -> None:
        super().__init__({sheet.places[x]: name for x, name in sheet.names.items()}, precision)
        self.sheet = sheet

    def leaf(self, leaf: Item | Ref) -> Printed:
        ref = leaf.ref if isinstance(leaf, Item) else leaf
        names, node = self.sheet.names, self.sheet.nodes[ref.at]
        if ref.role == "value":
            return names[node], ATOM
        if ref.role == "gradient":
            return f"∂{names[self.sheet.output]}/∂{names[node]}", PRODUCT
        assert node.op is not None
        return f"∂{self.op_name(node.op)}/∂{names[node.inputs[ref.turn]]}", PRODUCT


class _Numerals(NodeSymbols):
    """Each cell as the text that is given for it."""

    def __init__(self, texts: Mapping[Ref, str], precision: Precision) -> None:
        super().__init__({}, precision)
        self.texts = texts

    def leaf(self, leaf: Item | Ref) -> Printed:
        return numeral(self.texts[leaf.ref if isinstance(leaf, Item) else leaf])


class WorkedGraphExample:
    """The lines of a sheet. Results have the `precision`, and givens all the digits that matter."""

    def __init__(self, sheet: SheetByHand, precision: Precision) -> None:
        self.sheet, self.precision = sheet, precision
        self.in_full = Precision(max(10, precision.count + 4))
        self.symbols = _Symbols(sheet, self.in_full)
        self.numbers = {ref: float(array.item()) for ref, array in evaluate(sheet).items()}

    def forward(self) -> list[EquationByHand]:
        """A line for each computed node."""
        sheet = self.sheet
        computed = [node for node in sheet.nodes if node.op is not None]
        return [self._line(node, sheet.value(node), sheet.formula(node)) for node in computed]

    def backward(self) -> list[EquationByHand]:
        """A line for each node but the output and the constants. Leaves come last."""
        sheet, lines = self.sheet, []
        for cell in sheet.cells:
            node = sheet.nodes[cell.at]
            if cell.role == "gradient" and node is not sheet.output and not node.is_constant:
                shares = [self._share(user, position) for user, position in sheet.uses(node)]
                lines.append(self._line(node, cell, total(shares)))
        return lines

    def _share(self, user: Value, position: int) -> Expr:
        slope = self.sheet.slope(user, position)
        if slope is None:
            slope = Item(Ref("local slope", self.sheet.places[user], position))
            self.numbers[slope.ref] = user.slopes[position]
        return Item(self.sheet.gradient(user)) * slope

    def _line(self, node: Value, cell: Ref, formula: Expr) -> EquationByHand:
        symbol, value = self.symbols.leaf(cell)[0], self.numbers[cell]
        try:
            more = extra_digits(formula, lambda item: self.numbers[item.ref], value, self.precision)
        except Exception:  # a user's op may refuse rounded numbers in any way
            more = 0
        texts = {
            ref: self.in_full.text(x) if ref in self.sheet.givens else self.precision.text(x, more)
            for ref, x in self.numbers.items()
        }
        rule = f"{symbol} = {show(formula, self.symbols)}"
        working, result = show(formula, _Numerals(texts, self.in_full)), self.precision.text(value)
        return EquationByHand(
            rule, working, result, symbol=symbol, value=value, node=node, cell=cell
        )
