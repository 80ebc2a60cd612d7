"""`explain_network` takes patterns through a network and their δs back, step by step."""

from __future__ import annotations

from collections.abc import Callable

from numpy.typing import ArrayLike

from .... import losses
from ....delta.problem import Problem
from ....engine import Value
from ....nn import Module
from ....sheet.lines import NetworkEquation
from ....sheet.network import NetworkSheet, TrainingSettings
from ....sheet.notation import Notation, notation_named
from ....sheet.precision import Precision
from ....sheet.worked_example import WorkedExample, require_small
from ....sheet.writing.document import Heading
from ....support.arguments import as_count
from ....support.collector import collector_paused
from ...pictures.network_parts import USUAL_RATE
from .network_scene import network_scene
from .walkthrough import Walkthrough


@collector_paused
def explain_network(
    model: Module,
    x: ArrayLike,
    d: ArrayLike,
    digits: int = 4,
    loss: Callable[..., Value] = losses.squared_error,
    l2: float = 0,
    reduction: str | None = None,
    notation: str | Notation = "article",
    form: str = "units",
    *,
    lr: float | None = None,
    momentum: float = 0,
    batch_size: int | None = None,
    epochs: int = 1,
) -> Walkthrough:
    """Return a walk-through of the delta rules, which gathers each δ_j from Σ δ_k·w_kj.

    `x` and `d` are one pattern and its target, or rows of them. With a rate `lr`, it goes on to the
    new weights. Without one, it takes a rate of 0.5 if it needs one: for several steps, for
    momentum, or for a Δw that holds the rate. The other arguments are as for `delta.worksheet`.
    The model is not changed.

    >>> from tinygrad_edu import nn
    >>> explain_network(nn.MLP(1, [1], init=0), [2], [3]).steps[-2]
    Δw_o1,i1 = δ_o1 · out_i1 = 3 · 2 = 6
    """
    course = notation_named(notation)
    training = TrainingSettings.checked(lr, momentum, batch_size, epochs)
    if reduction is None:
        reduction = course.reduction
    problem = Problem.of_one_or_many(model, x, d, loss, l2, reduction)
    has_several_updates = len(training.batches(len(problem.X))) > 1
    if lr is None and (has_several_updates or training.momentum or course.rate_in_change):
        training = training._replace(lr=USUAL_RATE)
    require_small(problem, training)
    sheet = NetworkSheet(problem, course, training)
    example = WorkedExample(sheet, Precision(as_count(digits, "digits")), form)

    work = list(example.work(term_by_term=True))
    blocks = [Heading("Given"), *example.givens(), *example.conventions(), *work]
    steps = [block for block in work if isinstance(block, NetworkEquation)]
    title = example.heading() if has_several_updates else f"Backpropagation in {example.title()}"
    return Walkthrough(title, blocks, lambda: network_scene(example, steps))
