"""What stands on an exercise's paper: the givens, and the lines that have a blank."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from .... import ops
from ....delta.plain import plain_wiring
from ....judge.mistakes import advice
from ....sheet.expressions import Expr, Item, OpCall, Ref, walk
from ....sheet.lines import NetworkEquation
from ....sheet.worked_example import WorkedExample
from ....sheet.writing.document import DocumentBlock, Prose
from ....sheet.writing.markup import literal
from ....show.pictures.diagram import Diagram
from ....show.pictures.network_diagram import network_diagram
from .blanks import blanks_for, is_asked
from .questions import Questions


class Paper(Questions[NetworkEquation]):
    """The questions on a network."""

    def __init__(
        self, example: WorkedExample, ask: Sequence[str] | None = None, formulas: bool = True
    ) -> None:
        self.example, self.sheet, work = example, example.sheet, list(example.work())
        lines = [block for block in work if isinstance(block, NetworkEquation) and is_asked(block)]
        super().__init__(work, dict(zip(lines, blanks_for(lines))), ask, formulas)
        self.items = [Item(line.cell, *line.index) for line in self.blanks]

    @functools.cached_property
    def given(self) -> list[DocumentBlock]:
        """The exercise's numbers, its conventions, and what is wanted."""
        example, training = self.example, self.example.sheet.training
        wanted = f"Learning rate: ${example.notation.rate} = {example.given(training.lr or 0.0)}$. "
        if training.momentum:
            wanted += (
                f"Momentum: ${example.notation.momentum} = {example.given(training.momentum)}$. "
            )
        wanted += f"Give {example.precision.count} decimals."
        if self._has_log():  # a pocket calculator's log key has base 10
            wanted += " Here log is the natural logarithm, ln."
        conventions = [*example.conventions(with_slopes=self.formulas)]
        conventions += [] if self.formulas else self._definitions()
        return [*example.givens(), *conventions, *example.weights(), Prose(wanted)]

    def _definitions(self) -> Iterator[DocumentBlock]:
        """What only the formulas would have said: the error, the steps, and any unusual wiring."""
        example, problem, notation = self.example, self.example.problem, self.example.notation
        yield Prose(f"Error: {example.rules['error']}.")
        if squash := problem.rule.squash_name:
            yield Prose(f"Here ${notation.probability}$ is the {squash} of the outputs.")
        if problem.has_rows or problem.l2:
            total = f"the {'mean' if problem.is_mean else 'sum'} of its patterns' errors"
            total = total if problem.has_rows else "that error"
            if problem.l2:
                total += f", plus ${notation.decay}/2$ times the sum of the squared weights"
                total += " (not the biases)" if example.has_biases else ""
            yield Prose(
                f"A step lowers the total error ${example.error_symbol}$, which is {total}."
            )
        if definition := example.definition_of_change():
            yield Prose(f"For each weight, {definition}.")
        if len(self.sheet.batches) > 1 and len(problem.X) > 1:
            batches = (", ".join(str(row + 1) for row in rows) for rows in self.sheet.batches)
            yield Prose(f"The patterns of each step, in turn: {'; '.join(batches)}.")
        if not plain_wiring(problem.model, problem.shape):
            lines = (block for block in example.work() if isinstance(block, NetworkEquation))
            wiring = (line.rule for line in lines if _is_wiring(line))
            yield from (Prose(f"Wiring: ${rule}$.") for rule in dict.fromkeys(wiring))

    def diagram(self, with_numbers: bool) -> Diagram:
        """The network, with its weights as numbers or as symbols."""
        return network_diagram(self.example, with_numbers)

    def wanted(self, line: NetworkEquation) -> str:
        """The line's symbol. A new weight has the same one as the old, and so is called new."""
        is_new = line.quantity in ("weight", "bias")
        return f"{literal('new ')}{line.symbol}" if is_new else line.symbol

    def heading(self) -> str:
        """Such as "One step of backpropagation in the 2-2-2 network"."""
        return self.example.heading()

    def advice(self, cause: str) -> str:
        """The rule that mends a mistake, as markup in this exercise's notation."""
        return advice(cause, self.example.rules)

    def _has_log(self) -> bool:
        net, out = Ref("net"), Ref("out")
        formulas: list[Expr] = [self.example.problem.rule.term(Ref("target"), out)]
        for layer in self.example.network.layers:
            formulas += layer.f.written(net, out) or []
        parts = (part for formula in formulas for part in walk(formula))
        return any(isinstance(part, OpCall) and part.op in (ops.log, ops.xlogy) for part in parts)


def _is_wiring(line: NetworkEquation) -> bool:
    """Whether the line says what feeds a unit: it is a net, or the maximum that a pool takes."""
    if line.quantity == "out":
        return bool(line.lines.sheet.passes[line.turn].network.layers[line.layer].pool)
    return line.quantity == "net"
