"""delta.worksheet: one training step as in a textbook."""

from __future__ import annotations

from typing import Any

from .. import losses
from ..sheet.writing.document import Document, Equation, Heading
from ..support.arguments import as_float
from .matrix_form import MatrixForm
from .notation import notation_named
from .problem import Problem
from .unit_form import UnitForm


def worksheet(
    model: Any,
    x: Any,
    d: Any,
    lr: float = 0.5,
    answers: bool = True,
    digits: int = 6,
    loss: Any = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str = "article",
    form: str = "units",
) -> Document:
    """One training step on one pattern or on rows, from the nets to the new weights.

    `notation` is "article", "nielsen", "ng", "bishop" or "cs231n". `form="matrix"` gives one
    equation per layer, with its shapes. With `answers=False` it is the same sheet with blanks.
    The model is not changed.
    """
    problem = Problem.of_one_or_many(model, x, d, loss, l2, reduction)
    worked = in_form(form, problem, notation, digits)
    blocks = [Heading("Given"), *worked.givens(), *worked.conventions(), *worked.weights()]
    blocks += [*worked.passes(), *worked.weight_changes(), *worked.new_weights(as_float(lr, "lr"))]
    if not answers:
        blocks = [block.unanswered() if isinstance(block, Equation) else block for block in blocks]
    return Document(f"One step of backpropagation in {worked.title()}", blocks)


def in_form(form: str, problem: Problem, notation: str, digits: int) -> UnitForm | MatrixForm:
    """The worked step, unit by unit or as matrices."""
    if form not in ("units", "matrix"):
        raise ValueError(f'form must be "units" or "matrix", not {form!r}')
    kind = UnitForm if form == "units" else MatrixForm
    return kind(problem, notation_named(notation), digits)
