"""Each activation f and its derivative f′, in plain NumPy. They owe nothing to the engine."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import ops


class Transfer(NamedTuple):
    """f and f′ as functions of net. A sheet prints the formulas that are `written`."""

    name: str
    f: Callable[[Any], Any]
    f_prime: Callable[[Any], Any]
    f_prime_from_out: Callable[[Any], Any] | None = None  # the textbooks' shortcut
    written: Callable[[Any, Any], tuple[Any, Any]] | None = None  # f and f′, from net and out
    slope_below_0: float | None = None  # if the f′ that is written holds only above 0
    own: Callable[[Any], Any] | None = None  # a user's function on Values, if f is made of one

    def __deepcopy__(self, memo: Any) -> Transfer:
        return self  # each is known by its identity


def logistic(net: Any) -> Any:
    """1 / (1 + exp(−net)), with no overflow."""
    return np.exp(np.minimum(net, 0.0)) / (1.0 + np.exp(-np.abs(net)))


def log_softmax(net: Any) -> Any:
    """Down each column. The largest share is 1, and is kept out of the sum so as to swamp none."""
    gaps = net - net.max(axis=0)
    is_top = gaps == 0
    return gaps - np.log1p((np.exp(gaps) - is_top).sum(axis=0) + (is_top.sum(axis=0) - 1))


def _bell(net: Any) -> Any:
    small = np.exp(-np.abs(net))
    return small / (1.0 + small) ** 2


def _softmax(net: Any) -> Any:
    return np.exp(log_softmax(net))


ACTIVATIONS = {
    transfer.name: transfer
    for transfer in (
        Transfer("linear", lambda net: net, np.ones_like, written=lambda net, out: (net, 1.0)),
        Transfer(
            "sigmoid",
            logistic,
            _bell,
            lambda o: o - o * o,
            written=lambda net, out: (1.0 / (1.0 + ops.exp(-net)), out * (1.0 - out)),
        ),
        Transfer(
            "tanh",
            np.tanh,
            lambda net: 4.0 * _bell(2.0 * net),
            lambda out: 1.0 - out * out,
            written=lambda net, out: (ops.tanh(net), 1.0 - out**2.0),
        ),
        Transfer(
            "relu",
            lambda net: np.maximum(net, 0.0),
            lambda net: np.heaviside(net, 0.0),
            written=lambda net, out: (ops.maximum(net, 0.0), 1.0),
            slope_below_0=0.0,
        ),
        Transfer(
            "leaky_relu",
            lambda net: np.maximum(net, 0.01 * net),
            lambda net: np.maximum(np.heaviside(net, 0.0), 0.01),
            written=lambda net, out: (ops.maximum(net, 0.01 * net), 1.0),
            slope_below_0=0.01,
        ),
        Transfer(
            "softplus",
            lambda net: np.logaddexp(0.0, net),
            logistic,
            written=lambda net, out: (ops.log(1.0 + ops.exp(net)), 1.0 / (1.0 + ops.exp(-net))),
        ),
        # Softmax acts on a whole layer. Its Jacobian is diag(out) − out·outᵀ, and this f′ is the
        # first of those two parts.
        Transfer("softmax", _softmax, _softmax),
    )
}
LINEAR, SIGMOID, SOFTMAX = (ACTIVATIONS[name] for name in ("linear", "sigmoid", "softmax"))
