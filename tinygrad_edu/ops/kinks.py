"""These ops choose between branches, and so their graphs have kinks or jumps.

At the kink, relu and abs have the slope 0, and a tie gives half of the gradient to each side.
Every comparison with a NaN is False, so each `if` is written to let a NaN come out again.
"""

import math

import numpy as np

from .basic import exp
from .op import BuiltIn, Op

LEAK = 0.01  # the slope of leaky_relu below zero


def _maximum(a: float, b: float) -> float:
    return a if a > b or a != a else b  # only a NaN differs from itself


def _minimum(a: float, b: float) -> float:
    return a if a < b or a != a else b


def _where(condition: float, a: float, b: float) -> float:
    if condition > 0.0:
        return a
    if condition <= 0.0:
        return b
    return condition  # NaN


relu: Op = BuiltIn(
    "relu",
    lambda x: 0.0 if x <= 0.0 else x,
    lambda out, x: (step(x),),
    selects=True,
    on_arrays=lambda x: np.maximum(x, 0.0),
)
leaky_relu: Op = BuiltIn(
    "leaky_relu",
    lambda x: x if x > 0.0 else LEAK * x,
    lambda out, x: (LEAK + (1.0 - LEAK) * step(x),),
    on_arrays=lambda x: np.where(x > 0.0, x, LEAK * x),
)
absolute: Op = BuiltIn("abs", math.fabs, lambda out, x: (sign(x),))
maximum: Op = BuiltIn("maximum", _maximum, lambda out, a, b: (wins(a, b), wins(b, a)), selects=True)
minimum: Op = BuiltIn("minimum", _minimum, lambda out, a, b: (wins(b, a), wins(a, b)), selects=True)
where: Op = BuiltIn(
    "where", _where, lambda out, c, a, b: (0.0, step(c), 1.0 - step(c)), selects=True
)


# A rule uses the next four ops in place of an `if`. Each picks a constant, so its slopes are 0.


def _step(x: float) -> float:
    if x > 0.0:
        return 1.0
    if x <= 0.0:
        return 0.0
    return x  # NaN


def _sign(x: float) -> float:
    if x > 0.0:
        return 1.0
    if x < 0.0:
        return -1.0
    return x  # 0 or NaN


def _wins(a: float, b: float) -> float:
    """Score `a` against `b` as in a game: 1 if it is larger, 0 if smaller, and ½ for a tie."""
    if a > b:
        return 1.0
    if a < b:
        return 0.0
    if a == b:
        return 0.5
    return math.nan


step: Op = BuiltIn(
    "step", _step, lambda out, x: (0.0,), selects=True, on_arrays=lambda x: np.heaviside(x, 0.0)
)
sign: Op = BuiltIn("sign", _sign, lambda out, x: (0.0,), selects=True)
wins: Op = BuiltIn("wins", _wins, lambda out, a, b: (0.0, 0.0), selects=True)
equals: Op = BuiltIn(
    "equals", lambda a, b: 1.0 if a == b else 0.0, lambda out, a, b: (0.0, 0.0), selects=True
)


# `known_log(p, log_p)` is log(p), for a probability that may have been rounded to 0 or 1, but whose
# exact log is known by another route. core/probabilities.py finds that route.

_LOG_OF_TINY = -200.0


def _known_log_rule(out: float, p: float, log_p: float) -> tuple[float, float]:
    """Send the gradient through p, with the slope 1/p. If p is tiny, send it through log_p."""
    through_p = step(out - _LOG_OF_TINY)  # 1 or 0
    one_over_p = exp(-maximum(out, _LOG_OF_TINY))  # the maximum keeps it from overflowing
    return through_p * one_over_p, 1.0 - through_p


known_log: Op = BuiltIn("known_log", lambda p, log_p: log_p, _known_log_rule, selects=True)
