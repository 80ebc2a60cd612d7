"""What stands on an exercise's paper: the givens, and the lines that have a blank."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from ... import ops
from ...judge.mistakes import advice
from ...sheet.expressions import Call, Expr, Ref, walk
from ...sheet.lines import Step
from ...sheet.worked import Worked
from ...sheet.writing.document import Block, Document, Equation, Heading, Prose
from ...sheet.writing.markup import BLANK, literal
from ...show.pictures.diagram import diagram_of
from .blanks import Blank, blanks_for, is_asked


class Handout(Document):
    """A document that is set tightly, so that a small exercise fits on one sheet of paper."""

    latex_setup = r"\small\setlength{\parskip}{1pt}"
    html_style = "font-size: 10pt; line-height: 1.4"


class Paper:
    """`work` has every line and heading, and `blanks` the blank of each line that is asked."""

    def __init__(self, worked: Worked) -> None:
        self.worked, self.work = worked, list(worked.work())
        asked = [block for block in self.work if isinstance(block, Step) and is_asked(block)]
        self.blanks: dict[Step, Blank] = dict(zip(asked, blanks_for(asked)))

    @functools.cached_property
    def given(self) -> list[Block]:
        """The exercise's numbers, its conventions, and what is wanted."""
        worked, training = self.worked, self.worked.sheet.training
        wanted = f"Learning rate: ${worked.notation.rate} = {worked.given(training.lr or 0.0)}$. "
        if training.momentum:
            wanted += (
                f"Momentum: ${worked.notation.momentum} = {worked.given(training.momentum)}$. "
            )
        wanted += f"Give {worked.precision.count} decimals."
        if self._has_log():  # a pocket calculator's log key has base 10
            wanted += " Here log is the natural logarithm, ln."
        return [*worked.givens(), *worked.conventions(), *worked.weights(), Prose(wanted)]

    def questions(self) -> Iterator[Block]:
        """The work without its answers. The only Steps left are those that have a blank."""
        for block in self.work:
            if not isinstance(block, Step) or block in self.blanks:
                yield block
            elif block.quantity != "slope":
                yield Prose(f"On the way: ${block.rule}$.")

    def handout(self, title: str, with_answers: bool) -> Handout:
        """The sheet, or its key."""
        blocks = [diagram_of(self.worked, True).figure(), Heading("Given"), *self.given]
        for block in self.work if with_answers else self.questions():
            if isinstance(block, Step) and block in self.blanks:
                working, result = (block.working, block.result) if with_answers else ("", BLANK)
                blocks.append(
                    Equation(block.rule, working, result, literal(self.blanks[block].name))
                )
            else:
                blocks.append(block)
        return Handout(title, blocks)

    def advice(self, cause: str) -> str:
        """The rule that mends a mistake, as markup in this exercise's notation."""
        return advice(cause, self.worked.rules)

    def _has_log(self) -> bool:
        net, out = Ref("net"), Ref("out")
        formulas: list[Expr] = [self.worked.problem.rule.term(Ref("target"), out)]
        for layer in self.worked.network.layers:
            if layer.f.written is not None:
                formulas += layer.f.written(net, out)
        parts = (part for formula in formulas for part in walk(formula))
        return any(isinstance(part, Call) and part.op in (ops.log, ops.xlogy) for part in parts)
