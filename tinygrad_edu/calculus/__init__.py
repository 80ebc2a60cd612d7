"""Derivatives of functions, to any order, and the tools that check them."""

from .anomalies import find_nan
from .checking import gradcheck
from .transforms import grad, gradients, hessian, jacobian, jvp, value_and_grad

__all__ = [
    "find_nan",
    "grad",
    "gradcheck",
    "gradients",
    "hessian",
    "jacobian",
    "jvp",
    "value_and_grad",
]
