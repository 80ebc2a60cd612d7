"""The closed form's public calls: one pattern, a batch, and the step that follows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import losses
from ..nn.module import checked_state
from ..sheet.conventions import change_of
from ..sheet.notation import ARTICLE, Notation, notation_named
from ..sheet.writing.markup import to_text
from ..support.arguments import as_float
from ..support.report import Report
from ..support.tables import Array
from .closed_form import LayerNumbers
from .problem import Problem, require_module


@dataclass
class LayerPass:
    """One layer's numbers. `dw[to][from]` and `db` are Δw and Δb, without the learning rate."""

    net: Array
    out: Array
    delta: Array
    dw: Array
    db: Array


@dataclass(repr=False)
class Pass:
    """The `error`, the numbers of each of the `layers`, and the `changes` Δw = −∂E/∂w.

    `changes` is keyed like `state_dict()`. Each time step, and each position of a convolution,
    counts as a layer, whose `dw` is the whole change of the weights that it shares.
    """

    error: float
    layers: list[LayerPass]
    changes: dict[str, Array]
    notation: Notation = ARTICLE

    def __repr__(self) -> str:
        rows = [(key, str(dw.shape), float(np.abs(dw).max())) for key, dw in self.changes.items()]
        summary = f"E = {self.error:.6g}. Δw is in .changes; net, out and δ are in .layers."
        if (course := self.notation).sign < 0:
            ours = to_text(f"{course.signal} and {change_of(course, 'w', has_rows=True)}")
            summary += f" They have the article's signs: {course.name}'s {ours} have the opposite."
        return repr(Report(True, summary, ("weights", "shape", "largest |Δw|"), rows))


def backprop(
    model: Any,
    x: Any,
    d: Any,
    loss: Any = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str | Notation = "article",
) -> Pass:
    """The closed form for one pattern, on any Module made of neurons.

    It gives `.error`; net, out, δ, Δw and Δb in `.layers[l]`; and Δw by key in `.changes`.
    `loss` is any function in `losses`. `l2` adds ½·l2·Σw² over the weights, and not the biases.
    The numbers have the article's signs under any `notation`, which changes only what is printed.

    >>> from tinygrad_edu import nn
    >>> unit = nn.MLP(2, [1], init=0)
    >>> backprop(unit, [1, 2], 3).changes["layers.0.weight"].tolist()
    [[3.0, 6.0]]
    """
    return _solved(
        Problem(model, x, d, loss, l2, reduction, has_rows=False, takes_functions=False), notation
    )


def batch(
    model: Any,
    X: Any,
    D: Any,
    loss: Any = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str | Notation = "article",
) -> Pass:
    """The batch form: E = Σ_p E_p and Δw = Σ_p Δ_p w, or their means with `reduction="mean"`.

    net, out and δ have a row per pattern, and each δ is that of its own E_p.
    """
    return _solved(Problem(model, X, D, loss, l2, reduction, takes_functions=False), notation)


def update(model: Any, result: Pass, lr: float) -> None:
    """The delta rule, w ← w + lr·Δw: on-line after `backprop`, and in batch form after `batch`."""
    require_module(model)
    if not hasattr(result, "changes"):
        raise TypeError(f"result must come from delta.backprop or delta.batch, not {result!r}")
    rate, arrays = as_float(lr, "lr"), model.weight_arrays()
    shapes = {key: shape for key, (shape, _) in arrays.items()}
    if shapes != {key: change.shape for key, change in result.changes.items()}:
        raise ValueError("this result is from a model of another shape")
    moved = {
        weight: weight.data + rate * change
        for key, changes in checked_state(result.changes, shapes).items()
        for weight, change in zip(arrays[key][1], changes.ravel().tolist())
    }
    for weight, number in moved.items():  # a shared weight moves once
        weight.data = number


def single_unit(neuron: Any, x: Any, d: Any) -> Array:
    """Section 4's ∂E_p/∂w = −2·δ·x. That section's E_p = (d − out)² has no ½."""
    layers = backprop(neuron, x, d).layers
    if [len(layer.net) for layer in layers] != [1]:
        raise ValueError("single_unit needs one neuron; for a network, use delta.backprop")
    return np.asarray(-2.0 * layers[0].dw[0])


def _solved(problem: Problem, notation: str | Notation) -> Pass:
    course, runs, network = notation_named(notation), problem.runs(), problem.network
    changes = problem.changes(np.sum([run.backward() for run in runs], axis=0))
    by_place = np.concatenate([changes, np.zeros(len(network.fixed))])

    def layer_pass(sites: tuple[LayerNumbers, ...]) -> LayerPass:
        layer = sites[0].layer
        units = [[getattr(site, name).T for site in sites] for name in ("net", "out", "delta")]
        net, out, delta = (np.vstack(each) if problem.has_rows else each[0][0] for each in units)
        db = np.zeros(layer.size) if layer.bias is None else by_place[layer.bias]
        return LayerPass(net, out, delta, by_place[layer.weights], db)

    are_alike = len({tuple(site.layer.size for site in run.layers) for run in runs}) == 1
    layers = list(map(layer_pass, zip(*(run.layers for run in runs)))) if are_alike else []
    error = problem.error([run.errors for run in runs])
    return Pass(error, layers, network.by_key(changes), course)
