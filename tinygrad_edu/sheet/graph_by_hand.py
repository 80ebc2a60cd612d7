"""This sets out a graph's sheet as on paper, with one line for each value and each gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping

from .. import ops
from ..core.graph import all_nodes
from ..engine import Value, as_value
from .digits import Workings
from .evaluation import evaluate
from .expressions import Expr, Item, OpCall, Ref, ref_of, total
from .formulas import ATOM, PRODUCT, Printed, numeral, show
from .graph import GraphSheet, node_names
from .graph_lines import NodeSymbols
from .precision import Precision
from .writing.document import Equation
from .writing.markup import to_text


def copy_of(value: Value, numbers: Mapping[Value, float]) -> Value:
    """Compute the graph afresh, with these `numbers` in place of some leaves' own.

    Each node is labelled with the name that it has in the original.
    """
    nodes = all_nodes(value)
    names = node_names(nodes)
    twins: dict[Value, Value] = {}
    for node in nodes:
        if node.op is ops.known_log:  # Its second input only guards against rounding to 0.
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
    """This sheet has the textbook's slopes. One that takes a calculation is a cell, "local slope".

    A learner writes such a slope down, and so may round it.
    """

    def slope(self, user: Value, position: int) -> Expr | None:
        """Return the form that courses teach, where the engine's is chosen to survive overflow."""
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
    def cells(self) -> dict[Ref, Expr]:
        """The graph's cells, with each local slope just before the share that uses it."""
        cells: dict[Ref, Expr] = {}
        for ref, formula in super().cells.items():
            if ref.role == "share" and isinstance(formula, OpCall):
                gradient, slope = formula.operands
                if isinstance(slope, OpCall):
                    local = Ref("local slope", ref.at, ref.turn)
                    cells[local] = slope
                    formula = OpCall(ops.mul, (gradient, local))
            cells[ref] = formula
        return cells

    def uses(self, node: Value) -> list[tuple[Value, int]]:
        """Return each node that has this one as an input, and at which position."""
        return self._uses.get(node, [])

    @functools.cached_property
    def _uses(self) -> dict[Value, list[tuple[Value, int]]]:
        uses: dict[Value, list[tuple[Value, int]]] = {}
        for share in self.shares:
            node = share.user.inputs[share.position]
            uses.setdefault(node, []).append((share.user, share.position))
        return uses


class EquationByHand(Equation):
    """This finds `symbol`, which is the number `value` in the `cell` of a `node`."""

    index = (0, 0)  # A graph's cell has just one number.

    def __init__(
        self,
        rule: str,
        working: str,
        result: str,
        symbol: str,
        value: float,
        node: Value,
        cell: Ref,
    ) -> None:
        super().__init__(rule, working, result)
        self.symbol = symbol
        self.value = value
        self.node = node
        self.cell = cell


class WorkedGraphExample:
    """This makes the lines. Results have the `precision`, and givens all the digits that matter."""

    def __init__(self, sheet: SheetByHand, precision: Precision) -> None:
        self.sheet = sheet
        self.precision = precision
        self.in_full = Precision(max(10, precision.count + 4))
        self.symbols = _CellSymbols(sheet, self.in_full)
        self.numbers = {ref: float(array.item()) for ref, array in evaluate(sheet).items()}
        self._workings = Workings(lambda item: self.numbers[item.ref], precision, self.symbols)

    def forward(self) -> list[EquationByHand]:
        """Return a line for each computed node."""
        sheet = self.sheet
        computed = [node for node in sheet.nodes if node.op is not None]
        return [self._line(node, sheet.value(node), sheet.formula(node)) for node in computed]

    def backward(self) -> list[EquationByHand]:
        """Return a line for each node but the output and the constants. Leaves come last."""
        sheet = self.sheet
        lines = []
        for cell in sheet.cells:
            node = sheet.nodes[cell.at]
            if cell.role == "gradient" and node is not sheet.output and not node.is_constant:
                shares = [self._share(user, position) for user, position in sheet.uses(node)]
                lines.append(self._line(node, cell, total(shares)))
        return lines

    def _share(self, user: Value, position: int) -> Expr:
        slope = self.sheet.slope(user, position)
        if slope is None:  # It has no formula, so it is given as a number.
            slope = Item(Ref("local slope", self.sheet.places[user], position))
            self.numbers[slope.ref] = user.slopes[position]
        return Item(self.sheet.gradient(user)) * slope

    def _line(self, node: Value, cell: Ref, formula: Expr) -> EquationByHand:
        symbol = show(cell, self.symbols)
        value = self.numbers[cell]
        more = self._workings.extra_digits(formula, value)

        def text_of(ref: Ref) -> str:
            if ref in self.sheet.givens:
                return self.in_full.text(self.numbers[ref])
            return self.precision.text(self.numbers[ref], more)

        rule = f"{symbol} = {show(formula, self.symbols)}"
        working = show(formula, _CellNumbers(text_of, self.in_full))
        return EquationByHand(rule, working, self.precision.text(value), symbol, value, node, cell)


class _CellSymbols(NodeSymbols):
    """This writes names for values, ∂L/∂x for gradients, and ∂op/∂x for a slope with no formula."""

    def __init__(self, sheet: GraphSheet, precision: Precision) -> None:
        names = {sheet.places[node]: name for node, name in sheet.names.items()}
        super().__init__(names, precision)
        self.sheet = sheet

    def leaf(self, leaf: Item | Ref) -> Printed:
        ref = ref_of(leaf)
        names, node = self.sheet.names, self.sheet.nodes[ref.at]
        if ref.role == "value":
            return names[node], ATOM
        if ref.role == "gradient":
            return f"∂{names[self.sheet.output]}/∂{names[node]}", PRODUCT
        assert node.op is not None
        return f"∂{self.op_name(node.op)}/∂{names[node.inputs[ref.turn]]}", PRODUCT


class _CellNumbers(NodeSymbols):
    """This writes each given and each cell as the number that `text_of` gives for it."""

    def __init__(self, text_of: Callable[[Ref], str], precision: Precision) -> None:
        super().__init__({}, precision)
        self.text_of = text_of

    def leaf(self, leaf: Item | Ref) -> Printed:
        return numeral(self.text_of(ref_of(leaf)))
