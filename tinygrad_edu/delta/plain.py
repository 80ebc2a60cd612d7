"""The Network of a plain `nn.MLP`, straight from its sizes: quicker than a forward pass."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import Any

import numpy as np

from ..calculus import grad
from ..engine import Value, as_value
from ..nn import MLP, Layer, Neuron
from ..nn.activations import Activation
from . import network
from .network import Network
from .transfers import ACTIVATIONS, Transfer

_FIELDS = {"layers", "neurons", "w", "b", "activation", "_labels", "column_names", "gives_logits"}
_latest: list[list[Value]] = [[]]  # weights that are known to be distinct leaves


def plain_wiring(
    model: Any, shape: tuple[int, ...], takes_functions: bool = False
) -> tuple[list[Value], Network] | None:
    """The parameters and the network, or None unless `model` is just as `nn.MLP` builds it.

    A user's function as an activation has no closed form. With `takes_functions`, f′ is autograd's.
    """
    if not (_is_just(model, MLP) and all(_is_just(layer, Layer) for layer in model.layers)):
        return None
    values: list[Value] = []
    layers, width = [], shape[0] if len(shape) == 1 else 0
    for layer in model.layers:
        neurons = layer.neurons
        if not all(_is_just(neuron, Neuron) and len(neuron.w) == width for neuron in neurons):
            return None
        f, has_bias = neurons[0].activation, neurons[0].b is not None
        if any((n.activation, n.b is not None) != (f, has_bias) for n in neurons):
            return None
        if not (takes_functions if callable(f) else f in ACTIVATIONS):
            return None
        values += itertools.chain(*[n.w for n in neurons], [n.b for n in neurons] * has_bias)
        layers.append((width := len(neurons), f, has_bias))
    if len(values) != len(_latest[0]) or not all(map(operator.is_, values, _latest[0])):
        are_leaves = all(isinstance(v, Value) and v.op is None and v.birth >= 0 for v in values)
        if not are_leaves or len(set(values)) < len(values):
            return None
        _latest[0] = values
    stacked = _stacked.__wrapped__ if takes_functions else _stacked  # a function is not kept
    return _latest[0], stacked(shape[0], tuple(layers))


def _transfer(f: Activation) -> Transfer:
    if isinstance(f, str):
        return ACTIVATIONS[f]
    value = np.vectorize(lambda net: as_value(f(as_value(net))).data)
    slope = np.vectorize(lambda net: as_value(grad(f)(net)).data)
    return Transfer(getattr(f, "__name__", getattr(f, "name", "f")) + "(…)", value, slope, own=f)


def _is_just(module: Any, kind: type) -> bool:
    return type(module) is kind and _FIELDS.issuperset(vars(module))


@functools.lru_cache(maxsize=16)
def _stacked(inputs: int, specs: tuple[tuple[int, Activation, bool], ...]) -> Network:
    layers, keys, is_bias, below = [], dict[str, Any](), list[bool](), range(inputs)
    for at, (size, f, has_bias) in enumerate(specs):
        weights = len(is_bias) + np.arange(size * len(below)).reshape(size, -1)
        bias = weights.size + len(is_bias) + np.arange(size) if has_bias else None
        keys[f"layers.{at}.weight"] = weights
        if bias is not None:
            keys[f"layers.{at}.bias"] = bias
        is_bias += [False] * weights.size + [True] * size * has_bias
        units = slice(below.stop, below.stop + size)
        layers.append(network.WiredLayer(units, np.array(below), weights, bias, _transfer(f)))
        below = range(units.start, units.stop)
    none = np.empty(0)
    return Network((inputs,), none, layers, np.array(below), none, keys, np.array(is_bias))
