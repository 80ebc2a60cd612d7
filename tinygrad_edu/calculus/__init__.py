"""This folder differentiates whole functions, to any order, and checks the derivatives.

In reading order:

    transforms      has `grad`, `jacobian`, `hessian`, `jvp` and `gradients`.
    sweeps          applies the chain rule along a graph, in forward or in reverse mode.
    higher_order    does the same with Values for slopes, so a derivative can be differentiated.
    structures      flattens an argument such as a dict of arrays, and shapes the answer like it.
    anomalies       has `find_nan`.
    checking        has `gradcheck`, and writes its report.

The rest serves `gradcheck`, and you can skip it:

    verdicts        compares each of autograd's slopes with a measured one.
    differences     measures a slope by finite differences, with an error bar.
    perturbations   finds a function's values at many nearby points at once.
"""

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
