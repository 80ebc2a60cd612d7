"""This file sets the questions on a network: what a student is told, and which blanks there are.

Teachers keep answers under the blanks' names, so no name may ever change.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from .... import ops
from ....delta.plain import plain_wiring
from ....judge.mistakes import advice
from ....sheet.conventions import change_of
from ....sheet.expressions import Expr, Item, OpCall, Ref, walk
from ....sheet.lines import NetworkEquation
from ....sheet.worked_example import WorkedExample
from ....sheet.writing.document import DocumentBlock, Prose
from ....show.pictures.diagram import Diagram
from ....show.pictures.network_diagram import network_diagram
from .blanks import Blank, ascii_name
from .questions import Question, Questions

# An equation has a blank if its quantity is listed here. The table gives the kind of that blank.
_KIND_OF_QUANTITY = {
    "net": "net",
    "out": "out",
    "error": "error",
    "total": "error",
    "slope": "slope",
    "delta": "delta",
    "dw": "change",
    "db": "change",
    "move": "move",
    "weight": "weight",
    "bias": "weight",
}


class NetworkQuestions(Questions):
    """These are the questions on some steps of training a network."""

    def __init__(self, example: WorkedExample, ask: Sequence[str] | None, formulas: bool) -> None:
        self.example = example
        self.sheet = example.sheet
        work = list(example.work())
        self._equations = [block for block in work if isinstance(block, NetworkEquation)]
        possible = self._questions_on(filter(self._has_blank, self._equations))
        super().__init__(self.sheet, example.precision, work, possible, ask, formulas)

    def heading(self) -> str:
        """Return a heading such as "One step of backpropagation in the 2-2-2 network"."""
        return self.example.heading()

    def diagram(self, with_numbers: bool) -> Diagram:
        """Return the network, with its weights as numbers or as symbols."""
        return network_diagram(self.example, with_numbers)

    def symbol_of(self, item: Item) -> str:
        """Return the course's symbol for one number of the sheet."""
        return self.example.symbols.leaf(item)[0]

    def advice(self, cause: str) -> str:
        """Return the rule that mends a known mistake, in the course's notation."""
        return advice(cause, self.example.rules)

    # What the student is told

    def given(self) -> list[DocumentBlock]:
        """Return the patterns, the course's conventions, the weights and the settings."""
        example = self.example
        blocks = [*example.givens(), *example.conventions(with_slopes=self.shows_formulas)]
        if not self.shows_formulas:  # what the formulas would have shown must be said in words
            blocks += self._definition_of_error()
            blocks += self._definition_of_steps()
            blocks += self._unusual_wiring()
        return [*blocks, *example.weights(), self._settings()]

    def _definition_of_error(self) -> Iterator[Prose]:
        example = self.example
        problem = example.problem
        yield Prose(f"Error: {example.rules['error']}.")
        squash = problem.rule.squash_name
        if squash:
            yield Prose(f"Here ${example.notation.probability}$ is the {squash} of the outputs.")
        if not problem.has_rows and not problem.l2:
            return

        if not problem.has_rows:
            total = "that error"
        elif problem.is_mean:
            total = "the mean of its patterns' errors"
        else:
            total = "the sum of its patterns' errors"
        if problem.l2:
            total += f", plus ${example.notation.decay}/2$ times the sum of the squared weights"
            if example.has_biases:
                total += " (not the biases)"
        yield Prose(f"A step lowers the total error ${example.error_symbol}$, which is {total}.")

    def _definition_of_steps(self) -> Iterator[Prose]:
        definition = self.example.definition_of_change()
        if definition:
            yield Prose(f"For each weight, {definition}.")
        if len(self.sheet.batches) > 1 and len(self.sheet.problem.X) > 1:
            batches = [", ".join(str(row + 1) for row in rows) for rows in self.sheet.batches]
            yield Prose(f"The patterns of each step, in turn: {'; '.join(batches)}.")

    def _unusual_wiring(self) -> list[Prose]:
        """Say what feeds each unit, unless the network is a plain stack of layers."""
        problem = self.sheet.problem
        if plain_wiring(problem.model, problem.shape):
            return []
        rules = []
        for equation in self._equations:
            if equation.quantity == "net" or (equation.quantity == "out" and self._pools(equation)):
                rules.append(equation.rule)
        return [Prose(f"Wiring: ${rule}$.") for rule in dict.fromkeys(rules)]

    def _pools(self, equation: NetworkEquation) -> bool:
        return bool(self.sheet.passes[equation.turn].network.layers[equation.layer].pool)

    def _settings(self) -> Prose:
        example = self.example
        training = self.sheet.training
        text = f"Learning rate: ${example.notation.rate} = {example.given(training.lr or 0.0)}$. "
        if training.momentum:
            momentum = example.given(training.momentum)
            text += f"Momentum: ${example.notation.momentum} = {momentum}$. "
        text += f"Give {self.decimals} decimals."
        if self._has_log():  # a pocket calculator's log key has base 10
            text += " Here log is the natural logarithm, ln."
        return Prose(text)

    def _has_log(self) -> bool:
        """Say whether the formula of the loss, or of any activation, has a logarithm in it."""
        formulas: list[Expr] = [self.sheet.problem.rule.term(Ref("target"), Ref("out"))]
        for layer in self.example.network.layers:
            formulas += layer.f.written(Ref("net"), Ref("out")) or []
        parts = (part for formula in formulas for part in walk(formula))
        return any(isinstance(part, OpCall) and part.op in (ops.log, ops.xlogy) for part in parts)

    # The blanks and their names

    def _has_blank(self, equation: NetworkEquation) -> bool:
        if equation.quantity == "slope":  # a linear unit's f′ of 1 would be a mark for nothing
            layer = self.sheet.passes[equation.turn].network.layers[equation.layer]
            return layer.f.name != "linear"
        return equation.quantity in _KIND_OF_QUANTITY

    def _questions_on(self, equations: Iterable[NetworkEquation]) -> list[Question]:
        questions = []
        taken: set[str] = set()  # in lower case, since marking ignores case
        for equation in equations:
            kind = _KIND_OF_QUANTITY[equation.quantity]
            name = self._name(equation, kind) + self._suffix(equation)
            while name.lower() in taken:
                name += "x"
            taken.add(name.lower())
            place = _place(equation, kind)
            blank = Blank(name, kind, place, equation.value, equation.step, equation.pattern)
            questions.append(Question(equation, blank))
        return questions

    def _name(self, equation: NetworkEquation, kind: str) -> str:
        """Return a name such as net_h1, slope_net_h1 or new_w_o1_h1."""
        symbols = self.example.symbols
        if kind == "slope":
            net = self.sheet.passes[equation.turn].layers[equation.layer].net
            return "slope_" + ascii_name(self.symbol_of(Item(net, *equation.index)), "net")
        if equation.place is None:  # it is not about a weight or a bias
            return ascii_name(equation.symbol, kind)

        stand_in = "b" if equation.other is None else "w"
        weight = ascii_name(symbols.weight(equation.place), stand_in)
        if kind == "change":
            return ascii_name(change_of(symbols.notation, weight, self.sheet.problem.has_rows), "E")
        if kind == "move":
            return f"move_{weight}"
        return f"new_{weight}"

    def _suffix(self, equation: NetworkEquation) -> str:
        """Return an ending such as _s2_p3, for the second step and the third pattern."""
        suffix = ""
        if len(self.sheet.batches) > 1:
            suffix += f"_s{equation.step + 1}"
        if len(self.sheet.problem.X) > 1 and equation.pattern is not None:
            suffix += f"_p{equation.pattern + 1}"
        return suffix


def _place(equation: NetworkEquation, kind: str) -> tuple[int | None, ...]:
    if kind == "error":
        return ()
    if kind in ("change", "move", "weight"):
        return equation.layer, equation.unit, equation.other
    return equation.layer, equation.unit
