"""What stands on the paper of an exercise on a graph: the givens, and the lines with a blank."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence

from .... import ops
from ....core.graph import all_nodes, require_fresh, require_value
from ....engine import Value
from ....judge.graph_mistakes import GRAPH_MISTAKES
from ....sheet.expressions import Item, OpCall, walk
from ....sheet.formulas import show
from ....sheet.graph_by_hand import EquationByHand, SheetByHand, WorkedGraphExample, copy_of
from ....sheet.graph_lines import op_name
from ....sheet.precision import Precision
from ....sheet.writing.document import DocumentBlock, Heading, Prose
from ....sheet.writing.markup import literal, to_text
from ....show.pictures.diagram import Diagram
from ....show.pictures.graph_diagram import graph_diagram
from .blanks import Blank, ascii_name
from .questions import Questions

MOST_NODES = 100
_MOST_DIGITS = 14  # of an answer. A float has little more, and a calculator has fewer
_LONGEST_CAPTION = 10
_WIDEST_WITH_FORMULAS = 600  # in points. A wider diagram shrinks, and they would overlap
_SIGNS = {ops.add: "+", ops.total: "+", ops.sub: "−", ops.mul: "×", ops.div: "÷"}
# What a reader cannot be expected to know about an op that stands in a formula.
_NATURAL = "Here log is the natural logarithm, ln."
_RADIANS = "Angles are in radians."
_CONVENTIONS = {
    **dict.fromkeys((ops.log, ops.log1p, ops.xlogy), _NATURAL),
    **dict.fromkeys((ops.sin, ops.cos, ops.tan, ops.arctan), _RADIANS),
    ops.sigmoid: "$σ(t) = 1 / (1 + exp(−t))$.",
    ops.leaky_relu: f"A leaky relu has the slope {ops.LEAK} below 0.",
    ops.step: "$step(t)$ is 1 if $t$ is above 0, and otherwise 0.",
    ops.sign: "$sign(t)$ is 1 if $t$ is above 0, −1 if it is below, and 0 at 0.",
    ops.wins: "$wins(s, t)$ is 1 if $s$ is above $t$, 0 if it is below, and ½ in a tie.",
    ops.equals: "$equals(s, t)$ is 1 if the two are equal, and otherwise 0.",
}


class GraphPaper(Questions[EquationByHand]):
    """The questions on a graph.

    `value` is a copy of the teacher's graph, so neither is changed by what happens to the other.
    """

    def __init__(
        self,
        value: Value,
        precision: Precision,
        ask: Sequence[str] | None = None,
        formulas: bool = True,
    ) -> None:
        _require_workable(value)
        self.value, self.precision = copy_of(value, {}), precision
        self.sheet = SheetByHand(self.value)
        self.example = WorkedGraphExample(self.sheet, precision)
        forward, backward = self.example.forward(), self.example.backward()
        _require_writable([*forward, *backward], precision)
        start = self.example.symbols.leaf(self.sheet.gradient(self.value))[0]
        work: list[DocumentBlock] = [Heading("Forward pass"), *forward, Heading("Backward pass")]
        known = self._conventions("value")
        new = [text for text in self._conventions("local slope") if text not in known]
        work += [Prose(" ".join([f"Start from ${start} = 1$.", *new])), *backward]
        super().__init__(work, self._blanks_for([*forward, *backward]), ask, formulas)

    @property
    def items(self) -> list[Item]:
        """For each blank, its number on the sheet."""
        return [Item(line.cell) for line in self.blanks]

    def heading(self) -> str:
        """As markup."""
        return f"Backpropagation in the graph of ${self.sheet.names[self.value]}$"

    @functools.cached_property
    def given(self) -> list[DocumentBlock]:
        """The leaves' numbers, what the ops mean, and what is wanted."""
        sheet, digits = self.sheet, self.example.in_full
        leaves = [node for node in sheet.names if node.op is None]
        inputs = ", ".join(f"${sheet.names[leaf]} = {digits.text(leaf.data)}$" for leaf in leaves)
        wanted = " ".join([f"Give {self.precision.count} decimals.", *self._conventions("value")])
        definitions = [] if self.formulas else [self.definitions]
        return [Prose(f"Inputs: {inputs}."), *definitions, Prose(wanted)]

    @functools.cached_property
    def definitions(self) -> Prose:
        """How each node is computed. Without these formulas there is no question to answer."""
        rules = [f"${line.rule}$" for line in self.example.forward()]
        return Prose(f"The graph: {', '.join(rules)}.")

    def diagram(self, with_numbers: bool) -> Diagram:
        """The nodes with their ops, and perhaps the leaves' numbers. It holds no answer."""
        captions = {node: self._caption(node) for node in self.sheet.names if node.op is not None}
        for leaf in (node for node in self.sheet.names if node.op is None and with_numbers):
            text = self.example.in_full.text(leaf.data)
            if len(text) <= _LONGEST_CAPTION:  # a learner works from the diagram: it never rounds
                captions[leaf] = text
        diagram = graph_diagram(self.sheet, captions)
        if diagram.width <= _WIDEST_WITH_FORMULAS:
            return diagram
        signs = {node: _sign_of(node.op) for node in captions if node.op is not None}
        return graph_diagram(self.sheet, captions | signs)

    def wanted(self, line: EquationByHand) -> str:
        """The node's name, or the symbol of its gradient."""
        return line.symbol

    def advice(self, cause: str) -> str:
        """The rule that mends a mistake, as markup."""
        return GRAPH_MISTAKES[cause].advice

    def _conventions(self, role: str) -> list[str]:
        """What a reader must be told about the ops in the cells that have this role."""
        formulas = [formula for cell, formula in self.sheet.cells.items() if cell.role == role]
        used = {part.op for each in formulas for part in walk(each) if isinstance(part, OpCall)}
        return list(dict.fromkeys(text for op, text in _CONVENTIONS.items() if op in used))

    def _caption(self, node: Value) -> str:
        """A node's formula if that is short, and otherwise its op."""
        assert node.op is not None
        formula = show(self.sheet.formula(node), self.example.symbols)
        if len(to_text(formula)) <= _LONGEST_CAPTION:
            # A stacked fraction would reach into the node's circle.
            return literal(to_text(formula)) if node.op is ops.div else formula
        return _sign_of(node.op)

    def _blanks_for(self, lines: Sequence[EquationByHand]) -> dict[EquationByHand, Blank]:
        """Such as q and dL_dq. The names differ even if case is ignored, as it is in marking."""
        names, taken = self.sheet.names, set[str]()

        def free(name: str) -> str:
            tries = itertools.chain([name], (f"{name}_{n}" for n in itertools.count(2)))
            found = next(each for each in tries if each.lower() not in taken)
            taken.add(found.lower())
            return found

        typed = {node: free(ascii_name(name, "node")) for node, name in names.items()}
        blanks = {}
        for line in lines:
            kind, name = line.cell.role, typed[line.node]
            if kind == "gradient":
                name = free(f"d{typed[self.value]}_d{name}")
            blanks[line] = Blank(name, kind, (to_text(names[line.node]),), line.value)
        return blanks


def _sign_of(op: ops.Op) -> str:
    return literal(_SIGNS.get(op, to_text(op_name(op))), _LONGEST_CAPTION)


def _require_workable(value: Value) -> None:
    nodes = all_nodes(require_value(value, "an exercise on a graph"))
    if value.op is None:
        raise ValueError("this Value is a leaf, so there is nothing to work out: pass the output")
    if (count := sum(not node.is_constant for node in nodes)) > MOST_NODES:
        raise ValueError(
            f"{count:,} nodes are too many to work on paper: the limit is {MOST_NODES}"
        )
    require_fresh(nodes, "an exercise on a graph")
    for node in nodes:
        if node.op is None and not math.isfinite(node.data):
            raise ValueError(f"{node.label or 'a leaf'} is {node.data}: givens must be finite")


def _require_writable(lines: Sequence[EquationByHand], precision: Precision) -> None:
    for line in lines:
        symbol = to_text(line.symbol)
        if not math.isfinite(line.value):
            raise ValueError(f"{symbol} is {line.value}, which is no answer: use other numbers")
        if abs(line.value) >= 10.0 ** (_MOST_DIGITS - precision.count):
            raise ValueError(
                f"{symbol} is {line.value:.3g}, which is too large to give to {precision.count} "
                "decimals: use smaller numbers"
            )
