"""This file sets the questions on a graph: what a student is told, and which blanks there are."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .... import ops
from ....core.graph import all_nodes, require_fresh, require_value
from ....engine import Value
from ....judge.graph_mistakes import GRAPH_MISTAKES
from ....sheet.expressions import Item, OpCall, walk
from ....sheet.formulas import op_name, show
from ....sheet.graph_by_hand import EquationByHand, SheetByHand, WorkedGraphExample, copy_of
from ....sheet.precision import Precision
from ....sheet.writing.document import DocumentBlock, Heading, Prose
from ....sheet.writing.markup import literal, to_text
from ....show.pictures.diagram import Diagram
from ....show.pictures.graph_diagram import graph_diagram
from .blanks import Blank, ascii_name
from .questions import Question, Questions

MOST_NODES = 100
_MOST_DIGITS = 14  # of an answer. A float has little more, and a calculator has fewer
_LONGEST_CAPTION = 10  # characters
_WIDEST_WITH_FORMULAS = 600  # points. A wider diagram shrinks, and its formulas would overlap
_SIGNS = {ops.add: "+", ops.total: "+", ops.sub: "−", ops.mul: "×", ops.div: "÷"}

# If one of these ops stands in a formula, the student is told what it means.
_CONVENTIONS = {
    **dict.fromkeys((ops.log, ops.log1p, ops.xlogy), "Here log is the natural logarithm, ln."),
    **dict.fromkeys((ops.sin, ops.cos, ops.tan, ops.arctan), "Angles are in radians."),
    ops.sigmoid: "$σ(t) = 1 / (1 + exp(−t))$.",
    ops.leaky_relu: f"A leaky relu has the slope {ops.LEAK} below 0.",
    ops.step: "$step(t)$ is 1 if $t$ is above 0, and otherwise 0.",
    ops.sign: "$sign(t)$ is 1 if $t$ is above 0, −1 if it is below, and 0 at 0.",
    ops.wins: "$wins(s, t)$ is 1 if $s$ is above $t$, 0 if it is below, and ½ in a tie.",
    ops.equals: "$equals(s, t)$ is 1 if the two are equal, and otherwise 0.",
}


class GraphQuestions(Questions):
    """These are the questions on the values and the gradients of a graph.

    `output` ends a copy of the teacher's graph, so neither is changed by what happens to the other.
    """

    def __init__(
        self, value: Value, precision: Precision, ask: Sequence[str] | None, formulas: bool
    ) -> None:
        _require_workable(value)
        self.output = copy_of(value, {})
        self.sheet = SheetByHand(self.output)
        self.example = WorkedGraphExample(self.sheet, precision)
        self._forward = self.example.forward()
        backward = self.example.backward()
        _require_writable(self._forward + backward, precision.count)
        work: list[DocumentBlock] = [
            Heading("Forward pass"),
            *self._forward,
            Heading("Backward pass"),
            self._start_of_backward_pass(),
            *backward,
        ]
        possible = self._questions_on(self._forward + backward)
        super().__init__(self.sheet, precision, work, possible, ask, formulas)

    def heading(self) -> str:
        """Return a heading such as "Backpropagation in the graph of L"."""
        return f"Backpropagation in the graph of ${self.sheet.names[self.output]}$"

    def symbol_of(self, item: Item) -> str:
        """Return a node's name, or the symbol of its gradient."""
        return self.example.symbols.leaf(item)[0]

    def advice(self, cause: str) -> str:
        """Return the rule that mends a known mistake."""
        return GRAPH_MISTAKES[cause].advice

    # What the student is told

    def given(self) -> list[DocumentBlock]:
        """Return the leaves' numbers, how many decimals to give, and what the ops mean."""
        inputs = [
            f"${name} = {self.example.in_full.text(node.data)}$"
            for node, name in self.sheet.names.items()
            if node.op is None
        ]
        blocks: list[DocumentBlock] = [Prose(f"Inputs: {', '.join(inputs)}.")]
        if not self.shows_formulas:  # without the forward formulas there would be no question
            rules = [f"${equation.rule}$" for equation in self._forward]
            blocks.append(Prose(f"The graph: {', '.join(rules)}."))
        sentences = [f"Give {self.decimals} decimals.", *self._conventions("value")]
        return [*blocks, Prose(" ".join(sentences))]

    def _start_of_backward_pass(self) -> Prose:
        """Say where the pass starts, and explain any op that only the slopes bring in."""
        gradient = self.symbol_of(Item(self.sheet.gradient(self.output)))
        told_already = self._conventions("value")
        news = [text for text in self._conventions("local slope") if text not in told_already]
        return Prose(" ".join([f"Start from ${gradient} = 1$.", *news]))

    def _conventions(self, role: str) -> list[str]:
        """Return the sentences that explain the ops in the cells that have this role."""
        used: set[ops.Op] = set()
        for cell, formula in self.sheet.cells.items():
            if cell.role == role:
                used.update(part.op for part in walk(formula) if isinstance(part, OpCall))
        return list(dict.fromkeys(text for op, text in _CONVENTIONS.items() if op in used))

    # The diagram

    def diagram(self, with_numbers: bool) -> Diagram:
        """Return the graph, with a caption for each op and perhaps for each leaf's number."""
        numbers: dict[Value, str] = {}
        formulas: dict[Value, str] = {}
        signs: dict[Value, str] = {}
        for node in self.sheet.names:
            if node.op is not None:
                signs[node] = _sign_of(node.op)
                formulas[node] = self._short_formula(node) or signs[node]
            elif with_numbers:
                text = self.example.in_full.text(node.data)
                if len(text) <= _LONGEST_CAPTION:  # students work from it, so it is never rounded
                    numbers[node] = text
        diagram = graph_diagram(self.sheet, formulas | numbers)
        if diagram.width <= _WIDEST_WITH_FORMULAS:
            return diagram
        return graph_diagram(self.sheet, signs | numbers)

    def _short_formula(self, node: Value) -> str | None:
        """Return a node's formula, or None if it is too long for a caption."""
        formula = show(self.sheet.formula(node), self.example.symbols)
        if len(to_text(formula)) > _LONGEST_CAPTION:
            return None
        if node.op is ops.div:  # a stacked fraction would reach into the node's circle
            return literal(to_text(formula))
        return formula

    # The blanks and their names

    def _questions_on(self, equations: Sequence[EquationByHand]) -> list[Question]:
        """Return a question for each equation. Their blanks have names such as q and dL_dq."""
        taken: set[str] = set()  # in lower case, since marking ignores case

        def unique(name: str) -> str:
            candidate, count = name, 1
            while candidate.lower() in taken:
                count += 1
                candidate = f"{name}_{count}"
            taken.add(candidate.lower())
            return candidate

        symbols = self.sheet.names
        names = {node: unique(ascii_name(symbol, "node")) for node, symbol in symbols.items()}
        questions = []
        for equation in equations:
            kind = equation.cell.role
            name = names[equation.node]
            if kind == "gradient":
                name = unique(f"d{names[self.output]}_d{name}")
            place = (to_text(symbols[equation.node]),)
            questions.append(Question(equation, Blank(name, kind, place, equation.value)))
        return questions


def _sign_of(op: ops.Op) -> str:
    """Return an op's sign, such as ×, or its name if it has none."""
    return literal(_SIGNS.get(op, to_text(op_name(op))), _LONGEST_CAPTION)


def _require_workable(value: Value) -> None:
    """Refuse a graph that has nothing to work out, too much, or numbers that are out of date."""
    nodes = all_nodes(require_value(value, "an exercise on a graph"))
    if value.op is None:
        raise ValueError("this Value is a leaf, so there is nothing to work out: pass the output")
    count = sum(not node.is_constant for node in nodes)
    if count > MOST_NODES:
        raise ValueError(
            f"{count:,} nodes are too many to work on paper: the limit is {MOST_NODES}"
        )
    require_fresh(nodes, "an exercise on a graph")
    for node in nodes:
        if node.op is None and not math.isfinite(node.data):
            raise ValueError(f"{node.label or 'a leaf'} is {node.data}: givens must be finite")


def _require_writable(equations: Sequence[EquationByHand], decimals: int) -> None:
    """Refuse an answer that nobody could write down to so many decimals."""
    for equation in equations:
        symbol = to_text(equation.symbol)
        answer = equation.value
        if not math.isfinite(answer):
            raise ValueError(f"{symbol} is {answer}, which is no answer: use other numbers")
        if abs(answer) >= 10.0 ** (_MOST_DIGITS - decimals):
            raise ValueError(
                f"{symbol} is {answer:.3g}, which is too large to give to {decimals} decimals: "
                "use smaller numbers"
            )
