"""This is the table of activations, each with its f and its derivative f′.

To add one, list its op's name in nn/activations.py, and put an entry of that name into
`ACTIVATIONS` below.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import ops
from ..engine import Operand, Value
from ..sheet.expressions import Expr, Formula
from ..support.tables import Array


class WrittenActivation(NamedTuple):
    """These are f and f′ as formulas, which a worksheet can print."""

    f: Expr
    f_prime: Expr


class Transfer(NamedTuple):
    """This is an activation, or transfer function, in two independent forms.

    The closed form computes with `f` and `f_prime`, which are plain NumPy functions of net. They
    use no op, since they are there to check the ops.

    The other form is the one that a textbook prints. It has `written_f`, and one of the next two:
    `f_prime_from_out` where books work f′ out from the output, and else `f_prime_from_net`.
    """

    name: str
    f: Callable[[Array], Array]
    f_prime: Callable[[Array], Array]
    written_f: Callable[[Formula], Expr] | None = None
    f_prime_from_out: Callable[[Expr], Expr] | None = None
    f_prime_from_net: Callable[[Formula], Expr] | None = None
    slope_below_0: float | None = None  # for a relu, whose written f′ holds only above 0
    own: Callable[[Value], Operand] | None = None  # a user's function, if `f` is made from one

    def written(self, net: Formula, out: Formula) -> WrittenActivation | None:
        """Return f and f′ in these symbols, or None for softmax and for a user's own function."""
        if self.written_f is None:
            return None
        if self.f_prime_from_out is not None:
            return WrittenActivation(self.written_f(net), self.f_prime_from_out(out))
        assert self.f_prime_from_net is not None, f"{self.name} needs a written f′"
        return WrittenActivation(self.written_f(net), self.f_prime_from_net(net))

    def __deepcopy__(self, memo: object) -> Transfer:
        return self  # a copy would fail tests such as `f is SOFTMAX`


def logistic(net: Array) -> Array:
    """Return the sigmoid 1 / (1 + exp(−net)), in a form that cannot overflow."""
    out: Array = np.exp(np.minimum(net, 0.0)) / (1.0 + np.exp(-np.abs(net)))
    return out


def logistic_slope(net: Array) -> Array:
    """Return the sigmoid's f′. Unlike out·(1 − out), this keeps its digits where out is near 1."""
    small = np.exp(-np.abs(net))
    slope: Array = small / (1.0 + small) ** 2
    return slope


def softmax(net: Array) -> Array:
    """Return exp(net) / Σ exp(net), with the sum taken down each column."""
    return np.exp(log_softmax(net))


def log_softmax(net: Array) -> Array:
    """Return net − log Σ exp(net), with the sum taken down each column."""
    gaps = net - net.max(axis=0)  # now exp cannot overflow, and the largest term is 1
    # That 1 would swamp the small terms, so it is left out of the sum, and log1p puts it back.
    is_top = gaps == 0
    further_tops = is_top.sum(axis=0) - 1
    rest = (np.exp(gaps) - is_top).sum(axis=0) + further_tops
    logs: Array = gaps - np.log1p(rest)
    return logs


ACTIVATIONS = {
    transfer.name: transfer
    for transfer in (
        Transfer(
            "linear",
            f=lambda net: net,
            f_prime=np.ones_like,
            written_f=lambda net: net,
            f_prime_from_net=lambda net: 1.0,
        ),
        Transfer(
            "sigmoid",
            f=logistic,
            f_prime=logistic_slope,
            written_f=lambda net: 1.0 / (1.0 + ops.exp(-net)),
            f_prime_from_out=lambda out: out * (1.0 - out),
        ),
        Transfer(
            "tanh",
            f=np.tanh,
            f_prime=lambda net: 4.0 * logistic_slope(2.0 * net),  # tanh(x) = 2·σ(2x) − 1
            written_f=ops.tanh,
            f_prime_from_out=lambda out: 1.0 - out**2.0,
        ),
        Transfer(
            "relu",
            f=lambda net: np.maximum(net, 0.0),
            f_prime=lambda net: np.heaviside(net, 0.0),
            written_f=lambda net: ops.maximum(net, 0.0),
            f_prime_from_net=lambda net: 1.0,
            slope_below_0=0.0,
        ),
        Transfer(
            "leaky_relu",
            f=lambda net: np.maximum(net, 0.01 * net),
            f_prime=lambda net: np.maximum(np.heaviside(net, 0.0), 0.01),
            written_f=lambda net: ops.maximum(net, 0.01 * net),
            f_prime_from_net=lambda net: 1.0,
            slope_below_0=0.01,
        ),
        Transfer(
            "softplus",
            f=lambda net: np.logaddexp(0.0, net),
            f_prime=logistic,
            written_f=lambda net: ops.log(1.0 + ops.exp(net)),
            f_prime_from_net=lambda net: 1.0 / (1.0 + ops.exp(-net)),
        ),
        # Softmax acts on a whole layer, and its Jacobian is diag(out) − out·outᵀ. This f′ is the
        # first of those two terms, and closed_form.py supplies the second.
        Transfer("softmax", f=softmax, f_prime=softmax),
    )
}
LINEAR = ACTIVATIONS["linear"]
SIGMOID = ACTIVATIONS["sigmoid"]
SOFTMAX = ACTIVATIONS["softmax"]
