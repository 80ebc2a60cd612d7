"""draw_network: units and weights, in a course's notation."""

from __future__ import annotations

import copy
import itertools
from typing import Any

import numpy as np

from ... import losses, nn
from ...calculus import grad
from ...delta.notation import notation_named
from ...delta.problem import NO_TARGET, Problem, require_module
from ...delta.transfers import Transfer
from ...delta.unit_form import UnitForm
from ...engine import as_value
from ...nn.layers import layer_arrays
from ...sheet.writing.markup import literal
from . import style
from .network_drawing import NetworkSheet, Rows
from .picture import Picture


def draw_network(
    model: Any,
    x: Any = None,
    d: Any = None,
    loss: Any = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str = "article",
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
    options = (losses.squared_error if d is None else loss, l2, reduction)
    worked = UnitForm(
        _problem(model, pattern, NO_TARGET if d is None else d, options),
        notation_named(notation),
        digits,
        False,
    )
    shown = [] if x is None else ["net", "out"] if d is None else ["net", "out", "target", "delta"]
    sheet = NetworkSheet(worked, rows=len(shown) - (d is not None))
    deltas = np.concatenate([worked.signal * site.delta[:, 0] for site in worked.run.sites])
    scale, first = style.largest(deltas), worked.network.first_unit

    def look(slot: int) -> tuple[Rows, str]:
        rows = [
            (sheet.row_name(q, slot), sheet.number(q, slot)) for q in sheet.rows_of(slot, shown)
        ]
        is_filled = d is not None and slot >= first
        return rows, style.fill(deltas[slot - first], scale) if is_filled else "#ffffff"

    return sheet.picture(look, sheet.legend(has_error=d is not None))


def _usual_shape(model: Any) -> tuple[int, ...]:
    """A pattern's shape, as far as the model's first layer tells."""
    parts = [model]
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


def _problem(model: Any, x: Any, d: Any, options: tuple[Any, ...]) -> Problem:
    try:
        activations = [layer.activation for layer in layer_arrays(model)]
    except ValueError:
        activations = []
    if not any(map(callable, activations)):
        return Problem(model, x, d, *options, has_rows=False)  # type: ignore[misc]
    # An MLP with a function of the user's as its activation: autograd supplies that f′.
    twin = copy.deepcopy(model)
    for neuron in itertools.chain(*nn.layers.neuron_grid(twin)):
        neuron.activation = "linear" if callable(neuron.activation) else neuron.activation
    problem = Problem(twin, x, d, *options, has_rows=False)  # type: ignore[misc]
    problem.network = copy.deepcopy(problem.network)  # other models may share it
    for layer, f in zip(problem.network.layers, activations):
        if callable(f):
            name = literal(getattr(f, "__name__", getattr(f, "name", "f")), 16)
            value = np.vectorize(lambda net, f=f: as_value(f(as_value(net))).data)
            slope = np.vectorize(lambda net, f=f: as_value(grad(f)(net)).data)
            layer.f = Transfer(name, value, slope, "", "")
    return problem
