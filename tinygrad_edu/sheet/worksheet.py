"""delta.worksheet: training steps as in a textbook."""

from __future__ import annotations

from typing import Any

from .. import losses
from ..delta.problem import Problem
from ..support.arguments import as_count, as_float
from .network import NetworkSheet, TrainingSettings
from .notation import Notation, notation_named
from .precision import Precision
from .worked_example import WorkedExample, require_small
from .writing.document import Document, Equation, Heading


def worksheet(
    model: Any,
    x: Any,
    d: Any,
    lr: float = 0.5,
    answers: bool = True,
    digits: int = 6,
    loss: Any = losses.squared_error,
    l2: float = 0,
    reduction: str | None = None,
    notation: str | Notation = "article",
    form: str = "units",
    *,
    momentum: float = 0,
    batch_size: int | None = None,
    epochs: int = 1,
) -> Document:
    """Training on one pattern or on rows, worked from the nets to the new weights.

    The steps are those of `tg.fit` with `optim.SGD(lr, momentum)` and `shuffle=False`. `notation`
    is "article", "nielsen", "ng", "bishop", "cs231n", "mitchell", "han" or a `Notation`, and
    `reduction` is that course's own unless it is given. `form="matrix"` gives one equation per
    layer, with its shapes. With `answers=False` it is the same sheet with blanks. A line shows
    more than `digits` digits where it would not work out otherwise. The model is not changed.
    """
    course = notation_named(notation)
    training = TrainingSettings.checked(as_float(lr, "lr"), momentum, batch_size, epochs)
    problem = Problem.of_one_or_many(
        model, x, d, loss, l2, course.reduction if reduction is None else reduction
    )
    sheet = NetworkSheet(problem, course, training)
    require_small(sheet)
    example = WorkedExample(sheet, Precision(as_count(digits, "digits")), form)
    work = list(example.work())
    if not answers:
        work = [block.unanswered() if isinstance(block, Equation) else block for block in work]
    given = [Heading("Given"), *example.givens(), *example.conventions(), *example.weights()]
    return Document(example.heading(), [*given, *work])
