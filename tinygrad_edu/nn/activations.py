"""An activation is a function of a neuron's net input, or the name of one.

Any function of a Value will do. One that has a name can also be saved in a model's file. To give
an op from ops/ a name here, add it to `OP_NAMES`, or to `RELU_FAMILY` if it is shaped like a relu.
"""

from __future__ import annotations

from collections.abc import Callable

from .. import ops
from ..engine import Operand, Value

Activation = str | Callable[[Value], Operand]

RELU_FAMILY = ("relu", "leaky_relu", "softplus")  # these get He's initial weights, not Glorot's
OP_NAMES = ("sigmoid", "tanh", *RELU_FAMILY)  # each is the name of an op
NEURON_NAMES = ("linear", *OP_NAMES)
LAYER_NAMES = (*NEURON_NAMES, "softmax")  # softmax needs the net inputs of a whole layer


def checked_activation(
    activation: Activation | bool, nonlin: bool | None = None, units: int = 1
) -> Activation:
    """Return the activation for a layer of so many `units`, as a name if it has one.

    >>> checked_activation(Value.tanh), checked_activation("relu", nonlin=False)
    ('tanh', 'linear')
    """
    if isinstance(activation, bool):  # micrograd's second argument is `nonlin`
        return "relu" if activation else "linear"
    if nonlin is not None:
        activation = _with_nonlin(activation, nonlin)
    if callable(activation):
        for name in OP_NAMES:
            if activation is ops.TABLE[name] or activation is getattr(Value, name, None):
                return name
        return activation
    if activation not in LAYER_NAMES:
        raise ValueError(
            f"unknown activation {activation!r}: give a function, or one of "
            f"{', '.join(NEURON_NAMES)}"
        )
    if activation == "softmax" and units < 2:
        raise ValueError(
            "softmax is for an output layer of several units, as in "
            'MLP(2, [4, 3], output="softmax"). For one output, use "sigmoid"'
        )
    return activation


def _with_nonlin(activation: Activation, nonlin: bool) -> Activation:
    """Apply micrograd's `nonlin`, which may overrule only the default activation."""
    if activation == "relu":
        return "relu" if nonlin else "linear"
    is_nonlinear = activation != "linear"
    if bool(nonlin) != is_nonlinear:
        raise ValueError(f"nonlin={nonlin} contradicts activation={activation!r}: give one")
    return activation
