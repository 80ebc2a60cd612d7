"""`draw_network` shows a model's units and weights, in a course's notation."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from ... import losses, nn
from ...delta.problem import NO_TARGET, Problem, require_module
from ...engine import Value
from ...sheet.network import NetworkSheet, TrainingSettings
from ...sheet.notation import Notation, notation_named
from ...sheet.precision import Precision
from ...sheet.worked_example import WorkedExample
from ...support.arguments import as_count
from .network_drawing import network_drawing
from .network_parts import USUAL_RATE
from .picture import Picture

_STEPS_UNROLLED = 3  # of a recurrent net, when no sequence is given


def draw_network(
    model: nn.Module,
    x: ArrayLike | None = None,
    d: ArrayLike | None = None,
    loss: Callable[..., Value] = losses.squared_error,
    l2: float = 0,
    reduction: str | None = None,
    notation: str | Notation = "article",
    digits: int = 4,
) -> Picture:
    """Return a picture of the units and weights of any Module that is made of neurons.

    With a pattern `x`, each unit shows its net and its out. With the target `d` as well, it shows
    its δ. The other arguments are as for `delta.worksheet`.

    A recurrent net is drawn unrolled, a step per column. A shared weight has one colour wherever
    it is used, and the legend sums its Δw over those uses. Large layers are abridged.
    """
    require_module(model)
    if x is None and d is not None:
        raise ValueError("draw_network needs the input x to go with the target d")
    if x is None:
        quantities = []
        x = np.zeros(_usual_shape(model))
    elif d is None:
        quantities = ["net", "out"]
    else:
        quantities = ["net", "out", "target", "delta"]

    course = notation_named(notation)
    if reduction is None:
        reduction = course.reduction
    if d is None:
        problem = Problem(model, x, NO_TARGET, losses.squared_error, l2, reduction, has_rows=False)
    else:
        problem = Problem(model, x, d, loss, l2, reduction, has_rows=False)
    rate = USUAL_RATE if course.rate_in_change else None
    sheet = NetworkSheet(problem, course, TrainingSettings(rate))
    example = WorkedExample(sheet, Precision(as_count(digits, "digits")))
    return network_drawing(example, quantities)


def _usual_shape(model: nn.Module) -> tuple[int, ...]:
    """Return a pattern's shape, by going into the model's first part until a neuron is found."""
    part: nn.Module | Sequence[object] = model
    seen = set()
    while not isinstance(part, nn.Conv2d):  # a convolution takes an image of any size
        if isinstance(part, nn.RNN):
            return _STEPS_UNROLLED, part.nin
        if isinstance(part, nn.Neuron):
            return (len(part.w),)
        seen.add(id(part))
        members = vars(part).values() if isinstance(part, nn.Module) else part
        inner = [
            x for x in members if isinstance(x, (nn.Module, list, tuple)) and id(x) not in seen
        ]
        if not inner:
            break
        part = inner[0]
    raise ValueError("draw_network needs a pattern x, to see how this model is wired")
