"""This finds how many digits a line needs, so that it works out from the numbers printed in it.

To two digits, 1.004 − 0.99 = 0.014 would be printed as 1 − 0.99 = 0.014, which is false. So the
operands get more digits, until a reader's calculator gives the result that is printed.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .. import ops
from .expressions import ActivationCall, Expr, Item, OpCall, Ref, Series
from .formulas import MOST_TERMS, LeafWriter, Printed, numeral, show
from .precision import Precision

MOST_EXTRA_DIGITS = 17  # By then, a number is printed exactly.


class Workings:
    """This writes the workings of a sheet's lines, which are their formulas in numbers.

    `number_of` gives each item's number, and `symbols` the names of activations and ops.
    """

    def __init__(
        self, number_of: Callable[[Item], float], precision: Precision, symbols: LeafWriter
    ) -> None:
        self.precision = precision
        self._writers = [
            NumberWriter(number_of, precision, more, symbols)
            for more in range(MOST_EXTRA_DIGITS + 1)
        ]

    def of(self, formula: Expr, result: float) -> str:
        """Return the formula for one number in numbers, with enough digits to give its result."""
        return show(formula, self._writers[self.extra_digits(formula, result)])

    def writer(self, more: int = 0) -> NumberWriter:
        """Return what writes numbers with `more` digits than usual."""
        return self._writers[more]

    def extra_digits(self, formula: Expr, result: float) -> int:
        """Return the fewest digits more than usual with which the operands give the result."""
        if not math.isfinite(result):
            return 0
        shown = self._writers[0].text(result)
        for more in range(MOST_EXTRA_DIGITS):
            try:
                found = value_of(formula, self._writers[more].as_read, MOST_TERMS)
            except (ArithmeticError, ValueError):  # It may take the log of a number rounded to 0.
                continue
            except AbridgedError:  # No number of digits would help.
                return 0
            except Exception:  # A user's op may refuse rounded numbers in any way.
                return 0
            if rounds_to(found, shown, self.precision):
                return more
        return MOST_EXTRA_DIGITS


class NumberWriter(LeafWriter):
    """This writes each leaf as its number, with `more` digits than usual."""

    def __init__(
        self,
        number_of: Callable[[Item], float],
        precision: Precision,
        more: int,
        symbols: LeafWriter,
    ) -> None:
        self.number_of = number_of
        self.precision = precision
        self.more = more
        self.symbols = symbols
        self._written: dict[float, Printed] = {}  # Most numbers are in several lines.

    def leaf(self, leaf: Item | Ref) -> Printed:
        """Write an item's number."""
        assert isinstance(leaf, Item)
        x = self.number_of(leaf)
        return self._written.get(x) or self._write(x)

    def constant(self, x: float) -> Printed:
        """Write a plain number."""
        return self._written.get(x) or self._write(x)

    def _write(self, x: float) -> Printed:
        written = numeral(self.precision.text(x, self.more))
        self._written[x] = written
        return written

    def text(self, x: float) -> str:
        """Return just the text of a plain number."""
        text, _ = self.constant(x)
        return text

    def as_read(self, leaf: Item | float) -> float:
        """Return the number that a reader finds on the page for a leaf."""
        x = self.number_of(leaf) if isinstance(leaf, Item) else leaf
        text, _ = self._written.get(x) or self._write(x)
        return float(text)

    def activation(self, applied: ActivationCall) -> str:
        """Return the name that the rule has for it."""
        return self.symbols.activation(applied)

    def op_name(self, op: ops.Op) -> str:
        """Return the name that the rule has for it."""
        return self.symbols.op_name(op)


def value_of(
    formula: Expr, number_of: Callable[[Item | float], float], most_terms: float = math.inf
) -> float:
    """Work out the formula for one number, from `number_of` each item and each constant in it."""
    if isinstance(formula, (Item, float, int)):
        return number_of(formula)
    if isinstance(formula, OpCall):
        if len(formula.operands) > most_terms:
            require_in_full(formula, most_terms)
        return formula.op.forward(*[value_of(x, number_of, most_terms) for x in formula.operands])
    if isinstance(formula, Series):
        require_in_full(formula, most_terms)
        terms = [value_of(formula.term(at), number_of, most_terms) for at in formula.positions]
        return formula.op.forward(*terms)
    assert isinstance(formula, ActivationCall)
    f = formula.f.f_prime if formula.is_slope else formula.f.f
    net = value_of(formula.inner, number_of, most_terms)
    with np.errstate(all="ignore"):
        return float(f(np.asarray(net, np.float64)))


class AbridgedError(Exception):
    """Some of a sum's terms are not printed, so nobody can work it out."""


def require_in_full(part: OpCall | Series, most_terms: float = MOST_TERMS) -> None:
    """Raise if the part has more terms than are printed."""
    terms = len(part.operands if isinstance(part, OpCall) else part.positions)
    if part.op is ops.dot:
        terms //= 2  # Each term has two operands.
    if terms > most_terms:
        raise AbridgedError


def rounds_to(x: float, shown: str, precision: Precision) -> bool:
    """Return whether x is written so. An exact half may go either way, and floats blur it a bit."""
    if precision.text(x) == shown:
        return True
    return precision.text(x * (1 + 1e-12)) == shown or precision.text(x * (1 - 1e-12)) == shown
