"""A scalar autograd engine for learning and teaching backpropagation."""

from . import losses, nn, optim
from . import pickling as _pickling  # noqa: F401  (importing it teaches Value to pickle)
from .engine import Value
from .errors import TraceError
from .functions import dot, log_softmax, logsumexp, mean, softmax, take, total
from .ops import (
    Op,
    arctan,
    cos,
    erf,
    exp,
    leaky_relu,
    log,
    log1p,
    maximum,
    minimum,
    relu,
    sigmoid,
    sign,
    sin,
    softplus,
    sqrt,
    step,
    tan,
    tanh,
    where,
)

__version__ = "0.1.0"
__all__ = [
    "Op",
    "TraceError",
    "Value",
    "arctan",
    "cos",
    "dot",
    "erf",
    "exp",
    "leaky_relu",
    "log",
    "log1p",
    "log_softmax",
    "logsumexp",
    "losses",
    "maximum",
    "mean",
    "minimum",
    "nn",
    "optim",
    "relu",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "softplus",
    "sqrt",
    "step",
    "take",
    "tan",
    "tanh",
    "total",
    "where",
]
