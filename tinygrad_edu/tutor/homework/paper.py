"""An exercise's steps, written to so many decimals, and its sheet and its key."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...delta.notation import Notation
from ...delta.problem import Problem
from ...delta.unit_form import UnitForm
from ...delta.worked import Step
from ...sheet.writing.document import Block, Document, Heading, Prose

KINDS = {"net": "net", "out": "out", "error": "error", "slope": "slope", "delta": "delta"}
KINDS |= {"dw": "change", "db": "change", "weight": "weight", "bias": "weight"}


class Handout(Document):
    """A document that is set tightly, so that a small exercise fits on one sheet of paper."""

    latex_setup = r"\small\setlength{\parskip}{1pt}"
    html_style = "font-size: 10pt; line-height: 1.4"


class Paper(UnitForm):
    """`given` has the exercise's numbers, and `work` every step from there."""

    def __init__(self, problem: Problem, notation: Notation, lr: float, decimals: int) -> None:
        super().__init__(problem, notation, decimals + 4)
        self._decimals: int | None = None  # the givens are shown with all the digits that matter
        self.given: list[Block] = [*self.givens(), *self.conventions(), *self.weights()]
        rate = self.n(lr)
        asked = f"Learning rate: ${self.notation.rate} = {rate}$. Give {decimals} decimals."
        # A pocket calculator's log key has base 10.
        has_log = any("log" in layer.f.f_text for layer in self.network.layers)
        has_log |= "log" in self.loss.error_text[1]
        self.given.append(Prose(asked + " Here log is the natural logarithm, ln." * has_log))
        self._decimals, self._lr = decimals, (lr, rate)
        self.work: list[Block] = [*self.passes(), *self.weight_changes(), *self.new_weights(lr)]
        for step in self.work:
            if isinstance(step, Step):
                step.result = f"{round(step.value, decimals) + 0.0:.{decimals}f}"

    def n(self, value: Any) -> str:
        """A number, to the decimals that are asked for, without the zeros at its end."""
        if self._decimals is None:
            return super().n(value)
        if value == self._lr[0]:
            return self._lr[1]
        return f"{round(value, self._decimals) + 0.0:.{self._decimals}f}".rstrip("0").rstrip(".")

    def f(self, value: Any) -> str:
        """A number as a factor."""
        text = self.n(value)
        return f"({text})" if text.startswith("-") else text

    def is_asked(self, block: Block) -> bool:
        """Whether this step has a blank. A linear unit's f′ of 1 would be a mark for nothing."""
        if not isinstance(block, Step) or block.quantity not in KINDS:
            return False
        return block.quantity != "slope" or self.network.layers[block.layer].f.name != "linear"

    def handout(self, title: str, figure: Block, work: Sequence[Block]) -> Handout:
        """The givens, and then these steps."""
        return Handout(title, [figure, Heading("Given"), *self.given, *work])
