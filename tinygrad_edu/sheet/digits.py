"""How many digits a line needs, so that it works out from the numbers that are printed in it."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .. import ops
from .expressions import ActivationCall, Expr, Item, OpCall, Series
from .formulas import MOST_TERMS
from .precision import Precision

MOST_EXTRA_DIGITS = 17  # by then, a number is printed exactly


class AbridgedError(Exception):
    """Some of a sum's terms are not printed, so nobody can work it out."""


def require_in_full(part: OpCall | Series, most_terms: float = MOST_TERMS) -> None:
    """Raise if the part has more terms than are printed."""
    count = len(part.operands if isinstance(part, OpCall) else part.positions)
    if (count // 2 if part.op is ops.dot else count) > most_terms:
        raise AbridgedError


def value_of(
    formula: Expr, number_of: Callable[[Item | float], float], most_terms: float = math.inf
) -> float:
    """What the formula for one number gives, with `number_of` each item and each constant in it."""
    if isinstance(formula, OpCall):
        require_in_full(formula, most_terms)
        return formula.op.forward(*[value_of(x, number_of, most_terms) for x in formula.operands])
    if isinstance(formula, Series):
        require_in_full(formula, most_terms)
        terms = [value_of(formula.term(at), number_of, most_terms) for at in formula.positions]
        return formula.op.forward(*terms)
    if isinstance(formula, ActivationCall):
        f = formula.f.f_prime if formula.is_slope else formula.f.f
        with np.errstate(all="ignore"):
            return float(f(np.asarray(value_of(formula.inner, number_of, most_terms))))
    return number_of(formula)  # type: ignore[arg-type]


def extra_digits(
    formula: Expr, number_of: Callable[[Item], float], result: float, precision: Precision
) -> int:
    """The fewest digits more than usual, with which the operands give the printed result."""
    shown, more = precision.text(result), 0

    def as_printed(leaf: Item | float) -> float:
        return float(precision.text(number_of(leaf) if isinstance(leaf, Item) else leaf, more))

    if not math.isfinite(result):
        return 0
    for more in range(MOST_EXTRA_DIGITS):
        try:
            found = value_of(formula, as_printed, MOST_TERMS)
        except AbridgedError:
            return 0
        except (ArithmeticError, ValueError):  # such as the log of a number that was rounded to 0
            continue
        if rounds_to(found, shown, precision):
            return more
    return MOST_EXTRA_DIGITS


def rounds_to(x: float, shown: str, precision: Precision) -> bool:
    """Whether x is written so. An exact half may go either way, and floats blur it a little."""
    if precision.text(x) == shown:
        return True
    return precision.text(x * (1 + 1e-12)) == shown or precision.text(x * (1 - 1e-12)) == shown
