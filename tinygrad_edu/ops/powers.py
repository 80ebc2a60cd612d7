"""These are the powers, and the ops that their rules are written in.

A slope may be infinite where the value is fine, as for √x at 0. So `ratio`, `monomial` and
`xlogy` give inf or NaN where `/`, `**` and `log` would raise.
"""

import math

import numpy as np

from .op import BuiltIn, Op

_REAL_POWER = "a negative base needs a whole exponent, and 0 one that is not negative"

# The slopes of aᵇ are b·aᵇ⁻¹ and aᵇ·log(a). `pow` is for an exponent that is a Value. `power` is
# for a plain number, as in `x ** 2`, which needs no slope, so that x may be negative.
pow: Op = BuiltIn(
    "pow",
    math.pow,
    lambda out, a, b: (monomial(b, a, b - 1.0), xlogy(out, a)),
    needs=_REAL_POWER,
    on_arrays=np.power,
)
power: Op = BuiltIn(
    "power", math.pow, lambda out, x, n: (monomial(n, x, n - 1.0), 0.0), needs=_REAL_POWER
)


def _ratio(a: float, b: float) -> float:
    """Compute a / b, which is ±inf if b is 0, or NaN if both are."""
    return a / b if b != 0.0 else a * math.inf


def _monomial(c: float, x: float, n: float) -> float:
    """Compute c·xⁿ, which is 0 whenever c is."""
    try:
        return c * math.pow(x, n) if c != 0.0 else 0.0
    except Exception:  # 0 has a negative exponent, or the result overflows
        is_negative = x < 0.0 and n % 2.0 == 1.0
        return c * (-math.inf if is_negative else math.inf)


def _xlogy(c: float, y: float) -> float:
    """Compute c·log(y), which is 0 where both are. The name is SciPy's."""
    if y == 0.0:
        return 0.0 if c == 0.0 else c * -math.inf
    return c * math.log(y) if y > 0.0 else math.nan


ratio: Op = BuiltIn("ratio", _ratio, lambda out, a, b: (ratio(1.0, b), -ratio(out, b)))
xlogy: Op = BuiltIn(
    "xlogy",
    _xlogy,
    lambda out, c, y: (xlogy(1.0, y), ratio(c, y)),
    on_arrays=lambda c, y: c * np.log(np.where((c == 0.0) & (y == 0.0), 1.0, y)),
)
monomial: Op = BuiltIn(
    "monomial",
    _monomial,
    lambda out, c, x, n: (monomial(1.0, x, n), monomial(c * n, x, n - 1.0), xlogy(out, x)),
)
