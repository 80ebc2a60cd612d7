"""This is a shortcut past wiring.py: the Network of a plain `nn.MLP` follows from its sizes.

It is about twenty times quicker than reading a forward pass.
"""

from __future__ import annotations

import functools
import operator
from typing import NamedTuple, TypeGuard, TypeVar

import numpy as np

from ..calculus import grad
from ..engine import Value, as_value
from ..nn import MLP, Layer, Module, Neuron
from ..nn.activations import Activation
from ..support.tables import Index
from .network import Network, WiredLayer
from .transfers import ACTIVATIONS, Transfer

SomeModule = TypeVar("SomeModule", bound=Module)

# A model with any other attribute has been changed by its user, who may have rewired it.
_USUAL_ATTRIBUTES = {
    "layers",
    "neurons",
    "w",
    "b",
    "activation",
    "_labels",
    "column_names",
    "gives_logits",
}
_last_checked: list[Value] = []  # these weights are known to be distinct leaves


class PlainWiring(NamedTuple):
    """This is a network, with the model's parameters in the order of their places."""

    parameters: list[Value]
    network: Network


class _LayerSpec(NamedTuple):
    size: int
    activation: Activation
    has_bias: bool


def plain_wiring(
    model: Module, shape: tuple[int, ...], takes_functions: bool = False
) -> PlainWiring | None:
    """Return the wiring for patterns of this shape, or None unless `nn.MLP` built `model` just so.

    A user's function as an activation has no closed form. With `takes_functions`, f′ is autograd's.
    """
    if not _is_unchanged(model, MLP) or len(shape) != 1:
        return None
    parameters: list[Value] = []
    specs: list[_LayerSpec] = []
    width = shape[0]
    for layer in model.layers:
        spec = _spec_of(layer, width)
        if spec is None:
            return None
        is_known = takes_functions if callable(spec.activation) else spec.activation in ACTIVATIONS
        if not is_known:
            return None
        for neuron in layer.neurons:
            parameters += neuron.w
        parameters += [neuron.b for neuron in layer.neurons if neuron.b is not None]
        specs.append(spec)
        width = spec.size
    if not _are_distinct_leaves(parameters):
        return None
    if takes_functions:  # the cache would keep a user's function alive
        return PlainWiring(parameters, _stack(shape[0], tuple(specs)))
    return PlainWiring(parameters, _cached_stack(shape[0], tuple(specs)))


def _is_unchanged(module: object, kind: type[SomeModule]) -> TypeGuard[SomeModule]:
    return type(module) is kind and _USUAL_ATTRIBUTES.issuperset(vars(module))


def _spec_of(layer: object, width: int) -> _LayerSpec | None:
    """Describe a layer whose neurons are all alike and have `width` inputs, or return None."""
    if not _is_unchanged(layer, Layer):
        return None
    neurons = layer.neurons
    if not all(_is_unchanged(neuron, Neuron) and len(neuron.w) == width for neuron in neurons):
        return None
    activation = neurons[0].activation
    has_bias = neurons[0].b is not None
    for neuron in neurons:
        if neuron.activation != activation or (neuron.b is not None) != has_bias:
            return None
    return _LayerSpec(len(neurons), activation, has_bias)


def _are_distinct_leaves(weights: list[Value]) -> bool:
    """Tell whether no weight is tied to another, computed from others, or a constant."""
    global _last_checked
    known = _last_checked  # a training loop asks about the same weights at every step
    if len(weights) == len(known) and all(map(operator.is_, weights, known)):
        return True
    are_leaves = all(isinstance(w, Value) and w.op is None and w.birth >= 0 for w in weights)
    if not are_leaves or len(set(weights)) < len(weights):
        return False
    _last_checked = weights
    return True


def _stack(inputs: int, specs: tuple[_LayerSpec, ...]) -> Network:
    """Return the network in which each layer reads all of the one below."""
    layers: list[WiredLayer] = []
    keys: dict[str, Index] = {}
    is_bias: list[bool] = []  # it has an entry for each place that is taken so far
    below = np.arange(inputs)  # the slots that the next layer reads
    for at, spec in enumerate(specs):
        weights = len(is_bias) + np.arange(spec.size * len(below)).reshape(spec.size, -1)
        keys[f"layers.{at}.weight"] = weights
        is_bias += [False] * weights.size
        bias = None
        if spec.has_bias:
            bias = len(is_bias) + np.arange(spec.size)
            keys[f"layers.{at}.bias"] = bias
            is_bias += [True] * spec.size
        first_slot = layers[-1].units.stop if layers else inputs
        units = slice(first_slot, first_slot + spec.size)
        layers.append(WiredLayer(units, below, weights, bias, _transfer(spec.activation)))
        below = np.arange(units.start, units.stop)
    return Network(
        shape=(inputs,),
        constants=np.empty(0),
        layers=layers,
        outputs=below,
        fixed=np.empty(0),
        keys=keys,
        is_bias=np.array(is_bias),
    )


_cached_stack = functools.lru_cache(maxsize=16)(_stack)


def _transfer(f: Activation) -> Transfer:
    """Look up a named activation, or make a Transfer of a user's function with autograd's help."""
    if isinstance(f, str):
        return ACTIVATIONS[f]
    name = getattr(f, "__name__", getattr(f, "name", "f"))
    return Transfer(
        f"{name}(…)",
        f=np.vectorize(lambda net: as_value(f(as_value(net))).data),
        f_prime=np.vectorize(lambda net: as_value(grad(f)(net)).data),
        own=f,
    )
