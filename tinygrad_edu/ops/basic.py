"""These are arithmetic and the smooth functions. Each op is a name, its value, and its rule.

A rule reads `lambda out, a, b: (∂out/∂a, ∂out/∂b)`, where `out` is the op's value. With one input,
it returns a tuple of one slope: `(slope,)`. `needs` is the error's text, for an op that can raise.

If a slope can be infinite, as that of √x is at 0, the rule has `ratio(a, b)` in place of `a / b`.
"""

import math
import operator

import numpy as np

from .op import BuiltIn, Op
from .powers import ratio

_NOT_ZERO = "the divisor must not be 0"
_NO_OVERFLOW = "the result must fit in a float"
_POSITIVE = "the input must be above 0"
_ABOVE_MINUS_1 = "the input must be above -1"
_NOT_NEGATIVE = "the input must not be negative; use abs(x) or maximum(x, 0) if it may be"
_FINITE = "the input must be finite"

add: Op = BuiltIn("add", operator.add, lambda out, a, b: (1.0, 1.0))
mul: Op = BuiltIn("mul", operator.mul, lambda out, a, b: (b, a))
sub: Op = BuiltIn("sub", operator.sub, lambda out, a, b: (1.0, -1.0))
div: Op = BuiltIn("div", operator.truediv, lambda out, a, b: (1.0 / b, -out / b), needs=_NOT_ZERO)
neg: Op = BuiltIn("neg", operator.neg, lambda out, x: (-1.0,))
identity: Op = BuiltIn("identity", operator.pos, lambda out, x: (1.0,))

exp: Op = BuiltIn("exp", math.exp, lambda out, x: (out,), needs=_NO_OVERFLOW)
expm1: Op = BuiltIn("expm1", math.expm1, lambda out, x: (exp(x),), needs=_NO_OVERFLOW)
log: Op = BuiltIn("log", math.log, lambda out, x: (1.0 / x,), needs=_POSITIVE)
log2: Op = BuiltIn("log2", math.log2, lambda out, x: (1.0 / math.log(2) / x,), needs=_POSITIVE)
log10: Op = BuiltIn("log10", math.log10, lambda out, x: (1.0 / math.log(10) / x,), needs=_POSITIVE)
log1p: Op = BuiltIn("log1p", math.log1p, lambda out, x: (1.0 / (1.0 + x),), needs=_ABOVE_MINUS_1)
sqrt: Op = BuiltIn("sqrt", math.sqrt, lambda out, x: (ratio(0.5, out),), needs=_NOT_NEGATIVE)
sin: Op = BuiltIn("sin", math.sin, lambda out, x: (cos(x),), needs=_FINITE)
cos: Op = BuiltIn("cos", math.cos, lambda out, x: (-sin(x),), needs=_FINITE)
tan: Op = BuiltIn("tan", math.tan, lambda out, x: (1.0 + out * out,), needs=_FINITE)
arctan: Op = BuiltIn("arctan", math.atan, lambda out, x: (1.0 / (1.0 + x * x),))
sinh: Op = BuiltIn("sinh", math.sinh, lambda out, x: (cosh(x),), needs=_NO_OVERFLOW)
cosh: Op = BuiltIn("cosh", math.cosh, lambda out, x: (sinh(x),), needs=_NO_OVERFLOW)
erf: Op = BuiltIn("erf", math.erf, lambda out, x: (2.0 / math.sqrt(math.pi) * exp(-(x * x)),))


def _sigmoid(x: float) -> float:
    """Compute 1 / (1 + e⁻ˣ). Below 0 that could overflow, so there it is eˣ / (1 + eˣ)."""
    small = math.exp(-abs(x))  # at most 1
    return (1.0 if x >= 0.0 else small) / (1.0 + small)


def _softplus(x: float) -> float:
    """Compute log(1 + eˣ), as max(x, 0) + log(1 + exp(−|x|)), which cannot overflow."""
    return (x if x > 0.0 else 0.0) + math.log1p(math.exp(-abs(x)))


def _sech2(x: float) -> float:
    """Compute sech²(x), which equals 1 − tanh²(x) and is the slope of tanh."""
    small = math.exp(-2.0 * abs(x))
    return 4.0 * small / ((1.0 + small) * (1.0 + small))


# A textbook has out·(1 − out) for the slope of the sigmoid, and 1 − out² for that of tanh. Those
# become 0 once `out` rounds to 1. These rules are equal to them, and stay accurate.
sigmoid: Op = BuiltIn(
    "sigmoid",
    _sigmoid,
    lambda out, x: (out * sigmoid(-x),),
    on_arrays=lambda x: np.exp(np.minimum(x, 0.0)) / (1.0 + np.exp(-abs(x))),
)
tanh: Op = BuiltIn("tanh", math.tanh, lambda out, x: (sech2(x),))
sech2: Op = BuiltIn("sech2", _sech2, lambda out, x: (-2.0 * out * tanh(x),))
softplus: Op = BuiltIn(
    "softplus", _softplus, lambda out, x: (sigmoid(x),), on_arrays=lambda x: np.logaddexp(0.0, x)
)
