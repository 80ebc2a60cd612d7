"""Neurons, layers of them, and the multilayer perceptron."""

from __future__ import annotations

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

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
from .module import HOW_ELSE_TO_SAVE, Module

Seed = int | random.Random | None


class Neuron(Module):
    """One unit on `nin` inputs: out = f(Σ wᵢ·xᵢ + b), where f is the `activation`.

    The weights are the list `w`, and the bias is `b`, which is None with `bias=False`. The other
    arguments are as for `MLP`. `nonlin=False` is micrograd's way to say `activation="linear"`.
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
        bound = _initial_bound(init, self.activation, nin, 1)
        generator = _generator(seed)
        self.w = [Value(generator.uniform(-bound, bound), f"w[{i}]") for i in range(nin)]
        # With the type `Value | None`, a type checker would refuse every `neuron.b.data`.
        self.b: Any = Value(0.0, "b") if bias else None
        self._labels = ("net", "out")

    def forward(self, x: object) -> Any:
        """Return the output for one pattern."""
        inputs, input_numbers = _as_inputs(x, len(self.w))
        return self._fire(inputs, input_numbers)

    def _fire(self, inputs: tuple[Value, ...], input_numbers: tuple[float, ...]) -> Any:
        """Return f(net), for inputs that `_as_inputs` has made.

        The bias is a weight on a constant input of 1, so net is one `dot` node.
        """
        net_label, out_label = self._labels
        if self.b is None:
            weights = tuple(self.w)
            inputs, input_numbers = inputs[:-1], input_numbers[:-1]
        else:
            weights = (*self.w, self.b)
        try:
            weight_numbers = tuple([weight._data for weight in weights])
        except AttributeError:  # a weight has been replaced by a plain number
            weights = tuple(map(as_value, weights))
            weight_numbers = tuple([weight._data for weight in weights])
        net = n_ary(ops.dot, weights + inputs, weight_numbers + input_numbers, net_label)

        activation = self.activation
        if not isinstance(activation, str):
            return activation(net)
        if activation == "linear":
            net._label = out_label
            return net
        if activation == "softmax":  # the layer applies it, once it has every neuron's net
            return net
        return unary(ops.TABLE[activation], net, out_label)

    def _weights(self) -> tuple[Value, ...]:
        """Return the weights, and then the bias if there is one."""
        return tuple(self.w) if self.b is None else (*self.w, self.b)

    def _attribute_values(self) -> Iterable[object]:
        types = set(map(type, self._weights()))  # quicker than an `isinstance` for each weight
        if not all(issubclass(each, Value) for each in types):
            raise TypeError(
                "a weight of this neuron has been replaced by a plain number, which cannot be "
                "trained: set neuron.w[i].data or neuron.b.data, or use load_state_dict"
            )
        return super()._attribute_values()

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, {self.activation!r})"


class Layer(Module):
    """`nout` neurons on the same `nin` inputs, which are in the list `neurons`.

    The other arguments are as for `Neuron`, except that `activation` may also be "softmax".
    """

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
        nout = as_count(nout, "a layer's size")
        activation = checked_activation(activation, nonlin, nout)
        nin = as_count(nin, "nin")
        bound = _initial_bound(init, activation, nin, nout)
        generator = _generator(seed)
        self.neurons = [Neuron(nin, "linear", bound, generator, bias=bias) for _ in range(nout)]
        for neuron in self.neurons:
            neuron.activation = activation  # set afterwards, since a lone Neuron refuses softmax
        self._set_labels("")

    def forward(self, x: object) -> Any:
        """Return a list of the outputs for one pattern, or a bare Value if there is one neuron."""
        first = self.neurons[0]
        nin = len(first.w)
        inputs, input_numbers = _as_inputs(x, nin)  # once, for all the neurons
        outs = []
        for neuron in self.neurons:
            if type(neuron) is Neuron and len(neuron.w) == nin:
                outs.append(neuron._fire(inputs, input_numbers))
            else:  # the user has put in a neuron of their own
                outs.append(neuron(list(inputs[:nin])))
        if first.activation == "softmax":
            outs = softmax(outs)
            for out, neuron in zip(outs, self.neurons):
                _, out.label = neuron._labels
        return outs[0] if len(outs) == 1 else outs

    def _set_labels(self, number: str) -> None:
        """Label the weights and nodes for pictures. In layer "0", they are `w0[j,i]` and so on."""
        for j, neuron in enumerate(self.neurons):
            neuron._labels = (f"net{number}[{j}]", f"out{number}[{j}]")
            for i, weight in enumerate(neuron.w):
                weight.label = f"w{number}[{j},{i}]"
            if neuron.b is not None:
                neuron.b.label = f"b{number}[{j}]"

    def _parts(self) -> Mapping[str, object]:
        if any(type(neuron) is not Neuron for neuron in self.neurons):
            return vars(self)  # a user's own neuron may hold more than `w` and `b`
        return {
            "weight": [neuron.w for neuron in self.neurons],
            "bias": [neuron.b for neuron in self.neurons],
            **self._attributes_except("neurons"),
        }

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.w)}, {len(self.neurons)}, {first.activation!r})"


class MLP(Module):
    """A multilayer perceptron: layers of the sizes `nouts`, one after another, on `nin` inputs.

    - `activation` is for the hidden layers. It is "relu", "leaky_relu", "softplus", "sigmoid",
      "tanh", "linear", or any function of a Value.
    - `output` is the activation of the last layer, which may also be "softmax".
    - `init=r` draws the weights from uniform(−r, r). By default r is He's for the relu family, and
      Glorot's for the rest. Biases start at 0, and `bias=False` leaves them out.
    - `seed` fixes the weights that are drawn. With none, `random.seed` governs.

    The weight from input i to unit j of layer l is `layers[l].neurons[j].w[i]`, labelled `wl[j,i]`.

    >>> model = MLP(2, [3, 1], activation="tanh", seed=0)
    >>> len(model.parameters()), model([0.0, 0.0]).data
    (13, 0.0)
    """

    def __init__(
        self,
        nin: int,
        nouts: Iterable[int] | int,
        activation: Activation = "relu",
        output: Activation = "linear",
        init: float | None = None,
        seed: Seed = None,
        *,
        bias: bool = True,
    ) -> None:
        sizes = [as_count(size, "a layer's size") for size in one_or_many(nouts, "nouts")]
        if not sizes:
            raise ValueError("nouts must list at least one layer's size, as in MLP(2, [3, 1])")
        activation = checked_activation(activation)
        generator = _generator(seed)
        self.layers: list[Layer] = []
        for number, nout in enumerate(sizes):
            is_last = number == len(sizes) - 1
            layer = Layer(nin, nout, output if is_last else activation, init, generator, bias=bias)
            layer._set_labels(str(number))
            self.layers.append(layer)
            nin = nout  # its outputs are the next layer's inputs

    def forward(self, x: object) -> Any:
        """Return a list of the outputs for one pattern, or a bare Value if there is only one."""
        for layer in self.layers:
            x = layer(x)
        return x

    def predict(self, X: ArrayLike) -> Array:
        """Return the outputs for each row of `X`, with shape (rows, outputs), and no graph."""
        try:
            layers = layer_arrays(self)
        except ValueError:  # it is a subclass, or was altered by hand, so its own code must run
            return super().predict(X)
        return predict_arrays(layers, as_rows(inputs_for(self, X), "X"))

    def save(self, path: StrPath) -> None:
        """Write the architecture and the exact weights to one JSON file, for `nn.load`."""
        try:
            document = model_file.encode(layer_arrays(self), self.column_names)
        except ValueError as error:
            message = f"this model cannot be saved exactly: {error}. {HOW_ELSE_TO_SAVE}"
            raise ValueError(message) from None
        model_file.write(path, document)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(repr, self.layers))})"


def load(path: StrPath) -> MLP:
    """Return the model that `MLP.save` wrote to `path`. No code from the file is run."""
    saved = model_file.read(path)
    sizes = [arrays.nout for arrays in saved.layers]
    model = MLP(saved.layers[0].nin, sizes, seed=0)  # with a seed, it leaves `random` alone
    for layer, arrays in zip(model.layers, saved.layers):
        for neuron in layer.neurons:
            neuron.activation = arrays.activation
            if arrays.bias is None:
                neuron.b = None
        if arrays.bias is None:
            layer.load_state_dict({"weight": arrays.weight})
        else:
            layer.load_state_dict({"weight": arrays.weight, "bias": arrays.bias})
    model.column_names = saved.column_names
    return model


# These helpers make the inputs and the first weights.


def _as_inputs(x: object, nin: int) -> tuple[tuple[Value, ...], tuple[float, ...]]:
    """Return one pattern as Values, with a constant 1 for the bias at its end, and their data."""
    if isinstance(x, list) and len(x) == nin and not hasattr(x[0], "__len__"):
        items: Sequence[object] = x  # this is the usual case, which needs no closer look
    else:
        items = _checked_pattern(x, nin)
    inputs = [item if isinstance(item, Value) else as_value(item, "each input") for item in items]
    inputs.append(as_value(1.0))
    return tuple(inputs), tuple([value._data for value in inputs])


def _checked_pattern(x: object, nin: int) -> Sequence[object]:
    """Return the items of `x`, which must be one pattern of `nin` numbers."""
    shape: tuple[int, ...] = getattr(x, "shape", ())
    if len(shape) > 1:
        raise BatchError(nin, shape[0], shape[1])
    items = one_or_many(x, "a network")
    if items and is_sequence(items[0]):
        raise BatchError(nin, len(items), len(one_or_many(items[0], "a network")))
    if len(items) != nin:
        raise ValueError(f"expected {nin} inputs, but got {len(items)}")
    return items


class BatchError(ValueError):
    """A layer was given rows in place of one pattern. `fault` says so, without the advice."""

    def __init__(self, nin: int, rows: int, columns: int) -> None:
        super().__init__(nin, rows, columns)
        self.fault = (
            f"expected one pattern of {nin} inputs, but got a batch of {rows} rows of {columns}"
        )

    def __str__(self) -> str:
        return (
            f"{self.fault}: call the model on each row, or use model.predict(X). For an image, "
            "reshape it with nn.Flatten()"
        )


def _initial_bound(init: float | None, activation: Activation, nin: int, nout: int) -> float:
    """Return the r for drawing a layer's weights from uniform(−r, r)."""
    if init is not None:
        bound = as_float(init, "init")
        if not 0 <= bound < math.inf:
            raise ValueError(
                f"init is the r of uniform(-r, r), so it must be 0 or more, not {init}"
            )
        return bound
    if activation in RELU_FAMILY:
        return math.sqrt(6 / nin)  # He et al. (2015)
    return math.sqrt(6 / (nin + nout))  # Glorot and Bengio (2010)


def _generator(seed: Seed) -> random.Random:
    if isinstance(seed, random.Random):
        return seed
    if seed is None:
        return random.Random(random.getrandbits(64))  # so that `random.seed` governs it
    return random.Random(as_count(seed, "seed", 0))


# `predict` and `save` work on plain arrays. That is right only if the user has not changed how the
# model computes, so these helpers check that as they go.


def layer_arrays(model: object) -> list[LayerArrays]:
    """Return an MLP, Layer or Neuron as arrays, or raise a ValueError that says why not."""
    neurons_by_layer = _neurons_by_layer(model)
    weights: list[Value] = []
    for neurons in neurons_by_layer:
        for neuron in neurons:
            weights += neuron._weights()
    if not all(isinstance(value, Value) and value.op is None for value in weights):
        raise ValueError("some of its weights are not leaf Values")
    distinct = set(weights)
    if len(distinct) < len(weights):
        raise ValueError("it has tied weights")
    if isinstance(model, Module) and not distinct.issuperset(model.parameters()):
        raise ValueError("it has parameters outside its layers")

    layers = []
    nin = len(neurons_by_layer[0][0].w)
    for number, neurons in enumerate(neurons_by_layer):
        if not all(len(each.w) == nin and _are_alike(each, neurons[0]) for each in neurons):
            raise ValueError(f"the neurons of layer {number} differ in activation or in size")
        rows = np.array([numbers_of(neuron._weights()) for neuron in neurons])  # the bias is last
        bias = None if neurons[0].b is None else rows[:, nin].copy()
        layers.append(LayerArrays(rows[:, :nin].copy(), bias, neurons[0].activation))
        nin = len(neurons)
    return layers


def _neurons_by_layer(model: object) -> list[list[Neuron]]:
    if isinstance(model, Neuron) and _computes_like(model, Neuron):
        return [[model]]
    if (
        isinstance(model, Layer)
        and _computes_like(model, Layer)
        and all(_computes_like(neuron, Neuron) for neuron in model.neurons)
    ):
        return [model.neurons]
    if isinstance(model, MLP) and _computes_like(model, MLP):
        return [neurons for layer in model.layers for neurons in _neurons_by_layer(layer)]
    raise ValueError(f"a {type(model).__name__} with its own forward pass is not a plain nn.MLP")


def _computes_like(model: object, base: type[Module]) -> bool:
    """Tell whether `model` is a `base` whose `forward` and `__call__` have not been replaced."""
    return (
        isinstance(model, base)
        and getattr(model.forward, "__func__", None) is base.forward
        and type(model).__call__ is Module.__call__
    )


def _are_alike(one: Neuron, other: Neuron) -> bool:
    """Tell whether two neurons have the same activation, and both have a bias or neither has."""
    return one.activation == other.activation and (one.b is None) == (other.b is None)
