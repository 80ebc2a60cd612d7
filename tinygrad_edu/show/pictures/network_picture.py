"""draw_network: units and weights, in a course's notation."""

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
from . import style
from .network_drawing import USUAL_RATE, NetworkDrawing, Rows
from .picture import Picture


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
    """The units and weights of any Module made of neurons. `x` adds net and out, and `d` adds δ.

    A recurrent net is drawn unrolled, a step per column. A shared weight has one colour wherever
    it is used, and the legend sums its Δw over those uses. Large layers are abridged.
    """
    require_module(model)
    if x is None and d is not None:
        raise ValueError("draw_network needs the input x to go with the target d")
    pattern = np.zeros(_usual_shape(model)) if x is None else x
    course = notation_named(notation)
    reduction = course.reduction if reduction is None else reduction
    target, loss = (NO_TARGET, losses.squared_error) if d is None else (d, loss)
    problem = Problem(model, pattern, target, loss, l2, reduction, has_rows=False)
    sheet = NetworkSheet(
        problem, course, TrainingSettings(USUAL_RATE if course.rate_in_change else None)
    )
    example = WorkedExample(sheet, Precision(as_count(digits, "digits")))
    shown = [] if x is None else ["net", "out"] if d is None else ["net", "out", "target", "delta"]
    drawing = NetworkDrawing(example, rows=min(len(shown), 3))  # only outputs have a target
    deltas = [example.numbers[cells.delta] for cells in sheet.passes[0].layers]
    scale = style.largest(np.concatenate(deltas).ravel().tolist())

    def look(slot: int) -> tuple[Rows, str]:
        quantities = drawing.rows_of(slot, shown)
        rows = [(example.names.letter(q, slot), drawing.number(q, slot)) for q in quantities]
        if "delta" in quantities:
            return rows, style.fill(drawing.value("delta", slot), scale)
        return rows, "#ffffff"

    return drawing.picture(look, drawing.legend(has_error=d is not None))


def _usual_shape(model: nn.Module) -> tuple[int, ...]:
    """A pattern's shape, as far as the model's first layer tells."""
    parts: list[nn.Module | Sequence[object]] = [model]
    for part in parts:
        if isinstance(part, nn.RNN):
            return 3, part.nin
        if isinstance(part, nn.Conv2d):
            break
        if isinstance(part, nn.Neuron):
            return (len(part.w),)
        inner = vars(part).values() if isinstance(part, nn.Module) else part
        found = [each for each in inner if isinstance(each, (nn.Module, list, tuple))]
        parts += [each for each in found if all(each is not seen for seen in parts)][:1]
    raise ValueError("draw_network needs a pattern x, to see how this model is wired")
