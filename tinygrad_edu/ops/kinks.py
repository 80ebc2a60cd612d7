"""Ops that choose. At the kink, relu and abs have slope 0, and a tie gives half to each side.

Each comparison is written so that a NaN comes out again.
"""

import functools
import math
from typing import Any

import numpy as np

from .basic import exp
from .op import BuiltIn, Op

LEAK = 0.01  # the slope of leaky_relu below zero
_LOG_OF_TINY = -200.0
_selecting = functools.partial(BuiltIn, selects=True)

relu: Op = _selecting(
    "relu",
    lambda x: 0.0 if x <= 0.0 else x,
    lambda out, x: (step(x),),
    on_arrays=lambda x: np.maximum(x, 0.0),
)
leaky_relu: Op = BuiltIn(
    "leaky_relu",
    lambda x: x if x > 0.0 else LEAK * x,
    lambda out, x: (LEAK + (1.0 - LEAK) * step(x),),
    on_arrays=lambda x: np.where(x > 0.0, x, LEAK * x),
)
absolute: Op = BuiltIn("abs", math.fabs, lambda out, x: (sign(x),))
maximum: Op = _selecting(
    "maximum", lambda a, b: a if a > b or a != a else b, lambda out, a, b: (wins(a, b), wins(b, a))
)
minimum: Op = _selecting(
    "minimum", lambda a, b: a if a < b or a != a else b, lambda out, a, b: (wins(b, a), wins(a, b))
)
where: Op = _selecting(
    "where",
    lambda c, a, b: a if c > 0.0 else b if c <= 0.0 else c,
    lambda out, c, a, b: (0.0, step(c), 1.0 - step(c)),
)

# These are flat on every side: they pick a constant.

step: Op = _selecting(
    "step",
    lambda x: 1.0 if x > 0.0 else 0.0 if x <= 0.0 else x,
    lambda out, x: (0.0,),
    on_arrays=lambda x: np.heaviside(x, 0.0),
)
sign: Op = _selecting(
    "sign", lambda x: 1.0 if x > 0.0 else -1.0 if x < 0.0 else x, lambda out, x: (0.0,)
)
wins: Op = _selecting(
    "wins",
    lambda a, b: 1.0 if a > b else 0.0 if a < b else 0.5 if a == b else math.nan,
    lambda out, a, b: (0.0, 0.0),
)
equals: Op = _selecting("equals", lambda a, b: 1.0 if a == b else 0.0, lambda out, a, b: (0.0, 0.0))


def _known_log_rule(out: Any, p: Any, log_p: Any) -> tuple[Any, Any]:
    """The gradient goes through p, with the slope 1/p, until that nears overflow."""
    through_p = step(out - _LOG_OF_TINY)
    return through_p * exp(-maximum(out, _LOG_OF_TINY)), 1.0 - through_p


# log(p), where p may have been rounded to 0 or 1, and its exact log is known by another way.
known_log: Op = _selecting("known_log", lambda p, log_p: log_p, _known_log_rule)
