"""These are the closed form's public calls: one pattern, a batch, and the step that follows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .. import losses
from ..engine import Value
from ..losses import Loss
from ..nn.module import Module, checked_state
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
    """These are one layer's numbers.

    `net`, `out` and `delta` have a number for each unit, and after `batch` a row per pattern.
    `dw[to][from]` and `db` are Δw and Δb, without the learning rate.
    """

    net: Array
    out: Array
    delta: Array
    dw: Array
    db: Array


@dataclass(repr=False)
class Pass:
    """A pass has the `error`, the numbers of each of the `layers`, and the `changes` Δw = −∂E/∂w.

    `changes` is keyed like `state_dict()`. Each time step, and each position of a convolution,
    counts as a layer, whose `dw` is the whole change of the weights that it shares. `layers` is
    empty for a batch whose patterns meet layers of different sizes.
    """

    error: float
    layers: list[LayerPass]
    changes: dict[str, Array]
    notation: Notation = ARTICLE

    def __repr__(self) -> str:
        rows = [(key, str(dw.shape), float(np.abs(dw).max())) for key, dw in self.changes.items()]
        summary = f"E = {self.error:.6g}. Δw is in .changes; net, out and δ are in .layers."
        course = self.notation
        if course.sign < 0:
            theirs = to_text(f"{course.signal} and {change_of(course, 'w', has_rows=True)}")
            summary += (
                f" They have the article's signs: {course.name}'s {theirs} have the opposite."
            )
        return repr(Report(True, summary, ("weights", "shape", "largest |Δw|"), rows))


def backprop(
    model: Module,
    x: object,
    d: object,
    loss: Loss = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str | Notation = "article",
) -> Pass:
    """Work the delta rule for the inputs `x` and the targets `d`, on any Module made of neurons.

    The result has `.error`; net, out, δ, Δw and Δb in `.layers[l]`; and Δw by key in `.changes`.
    `loss` is any function in `losses`. `l2` adds ½·l2·Σw² over the weights, and not the biases.
    `reduction` matters only in `batch`. The numbers have the article's signs under any `notation`,
    which changes only what is printed. The model is left as it was.

    >>> from tinygrad_edu import nn
    >>> unit = nn.MLP(2, [1], init=0)
    >>> backprop(unit, [1, 2], 3).changes["layers.0.weight"].tolist()
    [[3.0, 6.0]]
    """
    problem = Problem(model, x, d, loss, l2, reduction, has_rows=False, takes_functions=False)
    return _solve(problem, notation_named(notation))


def batch(
    model: Module,
    X: object,
    D: object,
    loss: Loss = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str | Notation = "article",
) -> Pass:
    """Do as `backprop` does, for the patterns in the rows of `X` and `D`.

    E = Σ_p E_p and Δw = Σ_p Δ_p w, or their means with `reduction="mean"`. net, out and δ have a
    row per pattern, and each δ is that of its own E_p.
    """
    problem = Problem(model, X, D, loss, l2, reduction, takes_functions=False)
    return _solve(problem, notation_named(notation))


def update(model: Module, result: Pass, lr: float) -> None:
    """Move the model's weights by w ← w + lr·Δw, with the Δw of a `result`.

    That is on-line learning after `backprop`, and batch learning after `batch`.
    """
    require_module(model)
    if not hasattr(result, "changes"):
        raise TypeError(f"result must come from delta.backprop or delta.batch, not {result!r}")
    rate = as_float(lr, "lr")
    arrays = model.weight_arrays()
    shapes = {key: shape for key, (shape, _) in arrays.items()}
    if shapes != {key: change.shape for key, change in result.changes.items()}:
        raise ValueError("this result is from a model of another shape")
    changes = checked_state(result.changes, shapes)
    new_numbers: dict[Value, float] = {}  # a weight that is under two keys must move only once
    for key, (_, weights) in arrays.items():
        for weight, change in zip(weights, changes[key].ravel().tolist()):
            new_numbers[weight] = weight.data + rate * change
    for weight, number in new_numbers.items():
        weight.data = number


def single_unit(neuron: Module, x: object, d: object) -> Array:
    """Return ∂E_p/∂w = −2·δ·x for each weight of one `neuron`, as in the article's section 4.

    `x` has the inputs and `d` is the target. That section's E_p = (d − out)² has no ½.
    """
    layers = backprop(neuron, x, d).layers
    if [len(layer.net) for layer in layers] != [1]:
        raise ValueError("single_unit needs one neuron; for a network, use delta.backprop")
    return np.asarray(-2.0 * layers[0].dw[0])


def _solve(problem: Problem, notation: Notation) -> Pass:
    runs = problem.runs()  # there is just one, unless each pattern has a wiring of its own
    changes = problem.changes(np.sum([run.backward() for run in runs], axis=0))
    error = problem.error(np.concatenate([run.errors for run in runs]))

    layers = []
    layer_sizes = {tuple(layer.size for layer in run.network.layers) for run in runs}
    if len(layer_sizes) == 1:
        by_place = np.concatenate([changes, np.zeros(len(problem.network.fixed))])
        for in_each_run in zip(*(run.layers for run in runs)):
            layers.append(_layer_pass(in_each_run, by_place, problem.has_rows))
    return Pass(error, layers, problem.network.by_key(changes), notation)


def _layer_pass(in_each_run: tuple[LayerNumbers, ...], changes: Array, has_rows: bool) -> LayerPass:
    """Gather one layer's numbers for the user. `changes` has a Δw for each place."""

    def by_pattern(arrays: list[Array]) -> Array:
        if has_rows:
            return np.vstack([array.T for array in arrays])
        return arrays[0][:, 0]

    layer = in_each_run[0].layer
    return LayerPass(
        net=by_pattern([numbers.net for numbers in in_each_run]),
        out=by_pattern([numbers.out for numbers in in_each_run]),
        delta=by_pattern([numbers.delta for numbers in in_each_run]),
        dw=changes[layer.weights],
        db=np.zeros(layer.size) if layer.bias is None else changes[layer.bias],
    )
