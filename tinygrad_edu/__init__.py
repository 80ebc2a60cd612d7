"""This is a scalar autograd engine for learning and teaching backpropagation.

This file only gathers the public names. To read the source, start with engine.py, and then
ops/basic.py. docs/engine.md has a map of the rest.
"""

import importlib
from typing import TYPE_CHECKING

from . import datasets, losses, nn, optim, plots, stored_names
from .calculus import find_nan, grad, gradcheck, gradients, hessian, jacobian, jvp, value_and_grad
from .core.functions import dot, log_softmax, logsumexp, mean, softmax, take, total
from .core.numpy_functions import array
from .engine import Value
from .ops import (
    Op,
    arctan,
    cos,
    cosh,
    erf,
    exp,
    expm1,
    leaky_relu,
    log,
    log1p,
    log2,
    log10,
    maximum,
    minimum,
    relu,
    sigmoid,
    sign,
    sin,
    sinh,
    softplus,
    sqrt,
    step,
    tan,
    tanh,
    where,
)
from .support import console
from .support.errors import TraceError
from .training import History, fit

if TYPE_CHECKING:
    from . import delta, tutor
    from .native.jitted import jit
    from .show import draw, draw_network, explain, explain_network
    from .show.pages.play import playground

console.escape_what_cannot_be_printed()
stored_names.register()

# These load when they are first used, so that importing the engine stays quick.
_LAZY_MODULES = ("delta", "estimators", "tutor")
_LAZY_NAMES = {  # each name, and the module that has it
    "draw": "show",
    "draw_network": "show",
    "explain": "show",
    "explain_network": "show",
    "jit": "native.jitted",
    "playground": "show.pages.play",
}


def __getattr__(name: str) -> object:
    """Python calls this for a name that the module does not have yet. Import it now."""
    if name in _LAZY_MODULES:
        return importlib.import_module(f".{name}", __name__)
    if name not in _LAZY_NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = importlib.import_module(f".{_LAZY_NAMES[name]}", __name__)
    globals()[name] = getattr(home, name)  # so that the next use finds it at once
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


__version__ = "0.3.0"
__all__ = [
    "History",
    "Op",
    "TraceError",
    "Value",
    "arctan",
    "array",
    "cos",
    "cosh",
    "datasets",
    "delta",
    "dot",
    "draw",
    "draw_network",
    "erf",
    "exp",
    "explain",
    "explain_network",
    "expm1",
    "find_nan",
    "fit",
    "grad",
    "gradcheck",
    "gradients",
    "hessian",
    "jacobian",
    "jit",
    "jvp",
    "leaky_relu",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_softmax",
    "logsumexp",
    "losses",
    "maximum",
    "mean",
    "minimum",
    "nn",
    "optim",
    "playground",
    "plots",
    "relu",
    "sigmoid",
    "sign",
    "sin",
    "sinh",
    "softmax",
    "softplus",
    "sqrt",
    "step",
    "take",
    "tan",
    "tanh",
    "total",
    "tutor",
    "value_and_grad",
    "where",
]
