"""Neurons, layers of them, and the multilayer perceptron."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import ops
from ..core.conveniences import numbers_of
from ..core.functions import softmax
from ..engine import Value, as_value, n_ary, unary
from ..support.arguments import as_count, as_float
from ..support.columns import inputs_for
from ..support.files import StrPath
from ..support.sequences import is_sequence, one_or_many
from ..support.tables import Array, as_rows
from . import model_file
from .activations import RELU_FAMILY, Activation, checked_activation
from .arrays import LayerArrays, predict_arrays
from .module import WAY_OUT, Module

Seed = int | random.Random | None


class Neuron(Module):
    """out = f(Σ wᵢ·xᵢ + b). The bias is a weight on a constant input of 1, so net is one `dot`.

    `nonlin=False` is micrograd's way to say `activation="linear"`.
    """

    def __init__(
        self,
        nin: int,
        activation: Activation = "relu",
        init: float | None = None,
        seed: Seed = None,
        *,
        bias: bool = True,
        nonlin: bool | None = None,
    ) -> None:
        nin = as_count(nin, "nin")
        self.activation = checked_activation(activation, nonlin)
        reach, uniform = _reach(init, self.activation, nin, 1), _generator(seed).uniform
        self.w = [Value(uniform(-reach, reach), f"w[{i}]") for i in range(nin)]
        self.b: Any = Value(0.0, "b") if bias else None
        self._labels = ("net", "out")

    def forward(self, x: Any) -> Any:
        """The output for one pattern."""
        return self._fire(*_as_inputs(x, len(self.w)))

    def _fire(self, inputs: tuple[Value, ...], numbers: tuple[float, ...]) -> Any:
        """The output for these inputs, which are a pattern and then the 1 for a bias."""
        net_label, out_label = self._labels
        if self.b is None:
            weights, inputs, numbers = tuple(self.w), inputs[:-1], numbers[:-1]
        else:
            weights = (*self.w, self.b)
        try:
            numbers = tuple([weight._data for weight in weights]) + numbers
        except AttributeError:  # a weight has been replaced by a plain number
            weights = tuple(map(as_value, weights))
            numbers = tuple([weight._data for weight in weights]) + numbers
        net = n_ary(ops.dot, weights + inputs, numbers, net_label)
        activation = self.activation
        if not isinstance(activation, str):
            return activation(net)
        if activation == "softmax":  # the layer does the rest
            return net
        if activation == "linear":
            net.label = out_label
            return net
        return unary(ops.TABLE[activation], net, out_label)

    def _holdings(self) -> Any:
        if not all(issubclass(kind, Value) for kind in set(map(type, self._weights()))):
            raise TypeError(
                "a weight of this neuron has been replaced by a plain number, which cannot be "
                "trained: set neuron.w[i].data or neuron.b.data, or use load_state_dict"
            )
        return super()._holdings()

    def _weights(self) -> tuple[Value, ...]:
        return tuple(self.w) if self.b is None else (*self.w, self.b)

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, {self.activation!r})"


class Layer(Module):
    """`nout` neurons on the same `nin` inputs."""

    def __init__(
        self,
        nin: int,
        nout: int,
        activation: Activation = "relu",
        init: float | None = None,
        seed: Seed = None,
        *,
        bias: bool = True,
        nonlin: bool | None = None,
    ) -> None:
        activation = checked_activation(activation, nonlin, as_count(nout, "a layer's size"))
        nin, nout = as_count(nin, "nin"), as_count(nout, "a layer's size")
        reach, generator = _reach(init, activation, nin, nout), _generator(seed)
        self.neurons = [Neuron(nin, "linear", reach, generator, bias=bias) for _ in range(nout)]
        for neuron in self.neurons:
            neuron.activation = activation
        self._label("")

    def forward(self, x: Any) -> Any:
        """A list of outputs, or a bare Value if there is one neuron."""
        first, outs = self.neurons[0], []
        nin = len(first.w)
        inputs, numbers = _as_inputs(x, nin)  # once, for all the neurons
        for neuron in self.neurons:
            if type(neuron) is Neuron and len(neuron.w) == nin:
                outs.append(neuron._fire(inputs, numbers))
            else:
                outs.append(neuron(list(inputs[:nin])))
        if first.activation == "softmax":
            outs = softmax(outs)
            for out, neuron in zip(outs, self.neurons):
                out.label = neuron._labels[1]
        return outs[0] if len(outs) == 1 else outs

    def _label(self, layer: int | str) -> None:
        for j, neuron in enumerate(self.neurons):
            if neuron.b is not None:
                neuron.b.label = f"b{layer}[{j}]"
            neuron._labels = (f"net{layer}[{j}]", f"out{layer}[{j}]")
            for i, weight in enumerate(neuron.w):
                weight.label = f"w{layer}[{j},{i}]"

    def _parts(self) -> Mapping[str, Any]:
        if any(type(neuron) is not Neuron for neuron in self.neurons):
            return vars(self)
        weight, bias = [n.w for n in self.neurons], [n.b for n in self.neurons]
        return {"weight": weight, "bias": bias, **self._other_parts("neurons")}

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.w)}, {len(self.neurons)}, {first.activation!r})"


class MLP(Module):
    """Layers of the sizes `nouts`, one after another, on `nin` inputs.

    Hidden layers use `activation`, and the last one `output`, which may be "softmax".
    `init=r` draws the weights from
    uniform(−r, r); by default r is He's for the relu family and Glorot's for the rest. Biases
    start at 0. With no `seed`, `random.seed` governs. `layers[l].neurons[j].w[i]` is labelled
    `wl[j,i]`.

    >>> model = MLP(2, [3, 1], activation="tanh", seed=0)
    >>> len(model.parameters()), model([0.0, 0.0]).data
    (13, 0.0)
    """

    def __init__(
        self,
        nin: int,
        nouts: Any,
        activation: Activation = "relu",
        output: Activation = "linear",
        init: float | None = None,
        seed: Seed = None,
        *,
        bias: bool = True,
    ) -> None:
        sizes = [nin, *one_or_many(nouts, "nouts")]
        if len(sizes) < 2:
            raise ValueError("nouts must list at least one layer's size, as in MLP(2, [3, 1])")
        activations = [checked_activation(activation)] * (len(sizes) - 2) + [output]
        generator = _generator(seed)
        self.layers = [
            Layer(fan_in, fan_out, f, init, generator, bias=bias)
            for fan_in, fan_out, f in zip(sizes, sizes[1:], activations)
        ]
        for number, layer in enumerate(self.layers):
            layer._label(number)

    def forward(self, x: Any) -> Any:
        """A list of outputs, or a bare Value if the last layer has one unit."""
        for layer in self.layers:
            x = layer(x)
        return x

    def predict(self, X: Any) -> Array:
        """The outputs for many rows, as an array of shape (rows, outputs). It builds no graph."""
        try:
            layers = layer_arrays(self)
        except ValueError:  # a subclass, or a model altered by hand: only its own code knows
            return super().predict(X)
        return predict_arrays(layers, as_rows(inputs_for(self, X), "X"))

    def save(self, path: StrPath) -> None:
        """Write the architecture and the exact weights to one JSON file, for `nn.load`."""
        try:
            document = model_file.encode(layer_arrays(self), self.column_names)
        except ValueError as error:
            raise ValueError(f"this model cannot be saved exactly: {error}. {WAY_OUT}") from None
        model_file.write(path, document)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.layers))})"


def load(path: StrPath) -> MLP:
    """The model that `MLP.save` wrote. No code from the file is run."""
    layers, column_names = model_file.read(path)
    sizes = [len(layer.weight) for layer in layers]
    model = MLP(layers[0].weight.shape[1], sizes, seed=0)  # seeded, to leave `random` alone
    for layer, (weight, bias, activation) in zip(model.layers, layers):
        for neuron in layer.neurons:
            neuron.activation, neuron.b = activation, None if bias is None else neuron.b
        layer.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}))
    model.column_names = column_names
    return model


def layer_arrays(model: Any) -> list[LayerArrays]:
    """An MLP, Layer or Neuron as arrays, or a ValueError that says why it has no such form."""
    grid = neuron_grid(model)
    weights = [value for neurons in grid for n in neurons for value in n._weights()]
    if not all(isinstance(value, Value) and value.op is None for value in weights):
        raise ValueError("some of its weights are not leaf Values")
    if len(set(weights)) < len(weights):
        raise ValueError("it has tied weights")
    if not set(weights).issuperset(model.parameters()):
        raise ValueError("it has parameters outside its layers")
    layers: list[LayerArrays] = []
    for number, neurons in enumerate(grid):
        nin = len(layers[-1].weight) if layers else len(neurons[0].w)
        f, has_bias = neurons[0].activation, neurons[0].b is not None
        if any((len(n.w), n.activation, n.b is not None) != (nin, f, has_bias) for n in neurons):
            raise ValueError(f"the neurons of layer {number} differ in activation or in size")
        rows = np.array([numbers_of(n._weights()) for n in neurons])
        layers.append(
            LayerArrays(rows[:, :nin].copy(), rows[:, nin].copy() if has_bias else None, f)
        )
    return layers


def neuron_grid(model: Any) -> list[list[Neuron]]:
    """The neurons of an MLP, Layer or Neuron, layer by layer, if it computes as those do."""
    if _behaves_as(model, Neuron):
        return [[model]]
    if _behaves_as(model, Layer) and all(_behaves_as(n, Neuron) for n in model.neurons):
        return [model.neurons]
    if _behaves_as(model, MLP):
        return [neurons for layer in model.layers for neurons in neuron_grid(layer)]
    raise ValueError(f"a {type(model).__name__} with its own forward pass is not a plain nn.MLP")


def _behaves_as(model: Any, kind: type[Module]) -> bool:
    return (
        isinstance(model, kind)
        and getattr(model.forward, "__func__", None) is kind.forward
        and type(model).__call__ is Module.__call__
    )


def _as_inputs(x: Any, nin: int) -> tuple[tuple[Value, ...], tuple[float, ...]]:
    """One pattern as Values, with the constant 1 for the bias at its end; and their numbers."""
    items = (*_pattern(x, nin), 1.0)
    inputs = [item if isinstance(item, Value) else as_value(item, "each input") for item in items]
    return tuple(inputs), tuple([value._data for value in inputs])


def _pattern(x: Any, nin: int) -> list[Any]:
    """One pattern, if it has `nin` numbers."""
    if isinstance(x, list) and len(x) == nin and not hasattr(x[0], "__len__"):
        return x
    if getattr(x, "ndim", 1) > 1:
        raise _batch_error(nin, *x.shape[:2])
    items = one_or_many(x, "a network")
    if items and is_sequence(items[0]):
        raise _batch_error(nin, len(items), len(items[0]))
    if len(items) != nin:
        raise ValueError(f"expected {nin} inputs, but got {len(items)}")
    return items


def _batch_error(nin: int, rows: int, columns: int) -> ValueError:
    return ValueError(
        f"expected one pattern of {nin} inputs, but got a batch of {rows} rows of {columns}: "
        "call the model on each row, or use model.predict(X). For an image, reshape it with "
        "nn.Flatten()"
    )


def _reach(init: Any, activation: Activation, nin: int, nout: int) -> float:
    """r, for initial weights in uniform(−r, r)."""
    if init is None:  # He et al. (2015); Glorot and Bengio (2010)
        return math.sqrt(6 / nin if activation in RELU_FAMILY else 6 / (nin + nout))
    reach = as_float(init, "init")
    if not 0 <= reach < math.inf:
        raise ValueError(f"init is the r of uniform(-r, r), so it must be 0 or more, not {init}")
    return reach


def _generator(seed: Seed) -> random.Random:
    if isinstance(seed, random.Random):
        return seed
    return random.Random(random.getrandbits(64) if seed is None else as_count(seed, "seed", 0))
