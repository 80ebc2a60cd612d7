"""The article's formulas in plain NumPy.

This is the oracle for the engine, so it shares no code with it: f and f′ are its own.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


class Transfer(NamedTuple):
    """An activation f and its derivative f′, as functions of net and in words."""

    f: Callable[[Any], Any]
    f_prime: Callable[[Any], Any]
    f_text: str
    f_prime_text: str


def _logistic(net: Array) -> Array:
    return np.exp(-np.logaddexp(0.0, -net))


ACTIVATIONS = {
    "linear": Transfer(lambda net: net, np.ones_like, "$f(net) = net$", "$f′(net) = 1$"),
    "sigmoid": Transfer(
        _logistic,
        lambda net: _logistic(net) * _logistic(-net),
        "$f(net) = 1 / (1 + exp(−net))$",
        "$f′(net) = out · (1 − out)$",
    ),
    "tanh": Transfer(
        np.tanh,
        lambda net: 4.0 * _logistic(2.0 * net) * _logistic(-2.0 * net),
        "$f(net) = tanh(net)$",
        "$f′(net) = 1 − out^{2}$",
    ),
    "relu": Transfer(
        lambda net: np.maximum(net, 0.0),
        lambda net: np.heaviside(net, 0.0),
        "$f(net) = max(net, 0)$",
        "$f′(net) = 1$ if $net > 0$, else 0",
    ),
    "leaky_relu": Transfer(
        lambda net: np.maximum(net, 0.01 * net),
        lambda net: np.maximum(np.heaviside(net, 0.0), 0.01),
        "$f(net) = max(net, 0.01 · net)$",
        "$f′(net) = 1$ if $net > 0$, else 0.01",
    ),
    "softplus": Transfer(
        lambda net: np.logaddexp(0.0, net),
        _logistic,
        "$f(net) = log(1 + exp(net))$",
        "$f′(net) = 1 / (1 + exp(−net))$",
    ),
}


@dataclass
class LayerPass:
    """One layer's numbers. `dw[to][from]` and `db` are Δw and Δb, without the learning rate."""

    net: Array
    out: Array
    delta: Array
    dw: Array
    db: Array


@dataclass
class Pass:
    """The error, and each layer's numbers, from the first hidden layer to the output."""

    error: float
    layers: list[LayerPass]


def backprop(layers: Sequence[tuple[Array, Array, Any]], x: Array, d: Array) -> Pass:
    """One pattern through layers of (weight[to][from], bias, activation), and its δs back."""
    nets, outs = [], [x]
    for weight, bias, activation in layers:
        nets.append(weight @ outs[-1] + bias)  # net_t = Σ_i w_ti·out_i + b_t
        outs.append(ACTIVATIONS[activation].f(nets[-1]))  # out_t = f(net_t)

    blame = d - outs[-1]  # −∂E_p/∂out_k, since E_p = ½ Σ_k (d_k − out_k)²
    result = Pass(0.5 * float(blame @ blame), [])
    for at, (weight, _, activation) in reversed(list(enumerate(layers))):
        delta = blame * ACTIVATIONS[activation].f_prime(nets[at])  # δ_t = −∂E_p/∂out_t·f′(net_t)
        dw = np.outer(delta, outs[at])  # Δ_p w_ti = δ_t·out_i
        db = delta.copy()  # a bias is a weight on a constant input of 1
        result.layers.insert(0, LayerPass(nets[at], outs[at + 1], delta, dw, db))
        blame = weight.T @ delta  # −∂E_p/∂out_j = Σ_k δ_k·w_kj
    return result


def single_unit(w: Array, b: float, activation: Any, x: Array, d: float) -> Array:
    """Section 4: ∂E_p/∂w = −2·δ·x, for one unit whose E_p = (d − out)² has no ½."""
    net = w @ x + b
    delta = (d - ACTIVATIONS[activation].f(net)) * ACTIVATIONS[activation].f_prime(net)
    return np.asarray(-2.0 * delta * x)
