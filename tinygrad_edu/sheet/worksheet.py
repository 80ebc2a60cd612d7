"""This is `delta.worksheet`, which works steps of training as a textbook does."""

from __future__ import annotations

from numpy.typing import ArrayLike

from .. import losses
from ..delta.problem import Problem
from ..nn import Module
from ..support.arguments import as_count, as_float
from ..support.collector import collector_paused
from .network import NetworkSheet, TrainingSettings
from .notation import Notation, notation_named
from .precision import Precision
from .worked_example import WorkedExample, require_small
from .writing.document import Document, Equation, Heading


@collector_paused
def worksheet(
    model: Module,
    x: ArrayLike,
    d: ArrayLike,
    lr: float = 0.5,
    answers: bool = True,
    digits: int = 6,
    loss: losses.Loss = losses.squared_error,
    l2: float = 0,
    reduction: str | None = None,
    notation: str | Notation = "article",
    form: str = "units",
    *,
    momentum: float = 0,
    batch_size: int | None = None,
    epochs: int = 1,
) -> Document:
    """Work out training on one pattern or on rows, from the nets to the new weights.

    `x` has the inputs and `d` the targets. The steps are those of `tg.fit` with
    `optim.SGD(lr, momentum)`, `shuffle=False`, and this `loss`, `l2`, `batch_size` and `epochs`.
    The model is not changed.

    - `notation` is a course's name, such as "nielsen", "ng" or "bishop", or a `Notation`.
    - `reduction` is "sum" or "mean", over the patterns. By default it is that course's own.
    - `form="matrix"` gives one equation per layer, with its shapes.
    - `answers=False` gives the same sheet with blanks.
    - `digits` are significant. A line shows more where it would not work out otherwise.

    The result prints as text, shows in a notebook, and can be saved.
    """
    course = notation_named(notation)
    training = TrainingSettings.checked(as_float(lr, "lr"), momentum, batch_size, epochs)
    if reduction is None:
        reduction = course.reduction
    problem = Problem.of_one_or_many(model, x, d, loss, l2, reduction)
    require_small(problem, training)
    sheet = NetworkSheet(problem, course, training)
    example = WorkedExample(sheet, Precision(as_count(digits, "digits")), form)
    blocks = [Heading("Given"), *example.givens(), *example.conventions(), *example.weights()]
    for block in example.work():
        if isinstance(block, Equation) and not answers:
            block = block.unanswered()
        blocks.append(block)
    return Document(example.heading(), blocks)
