"""This prints a formula as markup, with brackets where they are needed.

A `LeafWriter` says how the leaves are written, so one formula gives `w · x` and `0.5 · 2` alike.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .. import ops
from ..support.text import abridged
from .expressions import (
    SHARE_OVER,
    ActivationCall,
    Axis,
    Expr,
    Item,
    OpCall,
    Part,
    Product,
    Reduced,
    Ref,
    Series,
    Softmax,
    Transposed,
)
from .writing.markup import fraction, literal, number

# A formula's precedence says how tightly it binds, and so where it needs brackets. A negative
# number binds most loosely of all. A Σ reaches as far as the product after it does.
SIGNED, SUM, SIGMA, PRODUCT, POWER, ATOM = range(6)
Printed = tuple[str, int]  # a formula's markup, and its precedence
MOST_TERMS = 8  # A sum with more terms has its middle left out.

# Only printing tells these two products of arrays apart from the others.
BY_ITEM = ops.Op("by item", ops.mul.forward, ops.mul.partials)
OUTER = ops.Op("outer", ops.mul.forward, ops.mul.partials)


class LeafWriter:
    """This writes the leaves of a formula. A subclass gives symbols, numbers, shapes or gaps."""

    times = "⊙"  # the sign for a product item by item

    def leaf(self, leaf: Item | Ref) -> Printed:
        """Write a given or a cell, or one of its numbers."""
        raise NotImplementedError

    def constant(self, x: float) -> Printed:
        """Write a plain number."""
        return numeral(number(x, 6))

    def activation(self, applied: ActivationCall) -> str:
        """Return the name of an f, or of its f′."""
        return prime("f") if applied.is_slope else "f"

    def applied(self, function: str, inner: Expr) -> Printed:
        """Write an activation with what it is applied to."""
        return f"{function}({show(inner, self)})", ATOM

    def op_name(self, op: ops.Op) -> str:
        """Return the name of an op that is written as a function."""
        return "max" if op is ops.maximum else op_name(op)

    def index(self, over: Axis) -> str | None:
        """Return the letter under a Σ along this axis, or None to have the terms written out."""
        return None


def show(expr: Expr, writer: LeafWriter) -> str:
    """Return the formula as markup."""
    markup, _ = printed(expr, writer)
    return markup


def printed(expr: Expr, writer: LeafWriter) -> Printed:
    """Return the formula as markup, and its precedence."""
    # Nearly every part of a formula is one of the first two, and `match` is slow.
    if type(expr) is Item:
        return writer.leaf(expr)
    if type(expr) is OpCall:
        return _PRINTER_OF.get(expr.op, _function)(expr, writer)
    match expr:
        case Series():
            return _series(expr, writer)
        case ActivationCall():
            return writer.applied(writer.activation(expr), expr.inner)
        case Ref():
            return writer.leaf(expr)
        case Part():
            return printed(expr.inner, writer)
        case Product():
            return _product(OpCall(ops.mul, (expr.left, expr.right)), writer)
        case Transposed():
            return _raised(printed(expr.inner, writer), "T"), ATOM
        case Reduced():
            return _under_sigma(writer.index(expr.over) or "", printed(expr.inner, writer))
        case Softmax():
            return writer.applied("softmax", expr.inner)
    assert isinstance(expr, (int, float)), "gathered rows print only number by number"
    return writer.constant(expr)


def numeral(text: str) -> Printed:
    """Return the text of a number with its precedence."""
    if text.startswith("-"):
        return text, SIGNED
    if "e" in text:  # 1e-06 is set as 1 × 10⁻⁶.
        return text, PRODUCT
    return text, ATOM


def bracket(formula: Printed, needed: int) -> str:
    """Return the markup, in brackets if its precedence is less than its place needs."""
    markup, precedence = formula
    return markup if precedence >= needed else f"({markup})"


def prime(f: str) -> str:
    """Return f′. If f has a superscript, the prime goes into that."""
    if f.endswith("}"):
        return f.removesuffix("}") + "′}"
    return f + "′"


def op_name(op: ops.Op) -> str:
    """Return an op's name as markup. A user's op may have any text for a name."""
    return op.name if op.is_built_in and "_" not in op.name else literal(op.name, 30)


# Each of these prints one kind of op. `_PRINTER_OF` lists them.


def _sum_or_difference(call: OpCall, writer: LeafWriter) -> Printed:
    first, second = call.operands
    left, _ = printed(first, writer)
    if _ends_in_sum_of_patterns(first) and writer.index("patterns"):
        left = f"({left})"  # Otherwise the weight decay would seem to be inside the Σ.
    if call.op is ops.add:
        return f"{left} + {bracket(printed(second, writer), SUM)}", SUM
    return f"{left} − {bracket(printed(second, writer), SIGMA)}", SUM


def _ends_in_sum_of_patterns(expr: Expr) -> bool:
    while type(expr) is OpCall and expr.op is ops.mul:
        expr = expr.operands[1]
    return type(expr) is Series and expr.over == "patterns"


def _product(call: OpCall, writer: LeafWriter) -> Printed:
    first, second = call.operands
    if type(first) is OpCall and first.op is ops.neg:  # (−η) · Δw is written as −η · Δw.
        return _negation(-OpCall(ops.mul, (first.operands[0], second)), writer)
    left = bracket(printed(first, writer), PRODUCT)
    right, precedence = printed(second, writer)
    if precedence < SIGMA:
        right = f"({right})"
    return f"{left} · {right}", SIGMA if precedence == SIGMA else PRODUCT


def _negation(call: OpCall, writer: LeafWriter) -> Printed:
    (inner,) = call.operands
    if type(inner) is OpCall and inner.op is ops.neg:  # −(−x) is written as x.
        return printed(inner.operands[0], writer)
    return "−" + bracket(printed(inner, writer), SIGMA), SIGNED


def _total(call: OpCall, writer: LeafWriter) -> Printed:
    return _sum_of(len(call.operands), lambda i: printed(call.operands[i], writer))


def _dot(call: OpCall, writer: LeafWriter) -> Printed:
    count = len(call.operands) // 2  # One vector's items come first, and then the other's.

    def term(i: int) -> Printed:
        return _product(OpCall(ops.mul, (call.operands[i], call.operands[count + i])), writer)

    return _sum_of(count, term)


def _product_by_item(call: OpCall, writer: LeafWriter) -> Printed:
    factors = []
    for operand in call.operands:
        # A product of matrices gets brackets beside a ⊙, since the two are different products.
        needed = ATOM if isinstance(operand, Product) else PRODUCT
        factors.append(bracket(printed(operand, writer), needed))
    return f" {writer.times} ".join(factors), PRODUCT


def _fraction(call: OpCall, writer: LeafWriter) -> Printed:
    numerator, denominator = call.operands
    above = bracket(printed(numerator, writer), PRODUCT)
    below = bracket(printed(denominator, writer), POWER)
    if (above, below) == ("1", "2") and (numerator, denominator) == (1, 2):
        return "½", ATOM
    return fraction(above, below), PRODUCT


def _power(call: OpCall, writer: LeafWriter) -> Printed:
    base, exponent = call.operands
    return _raised(printed(base, writer), show(exponent, writer)), POWER


def _monomial(call: OpCall, writer: LeafWriter) -> Printed:
    """Print c·xⁿ, which is the slope of a power."""
    scale, base, exponent = call.operands
    if exponent == 0:
        return printed(scale, writer)
    power = base if exponent == 1 else OpCall(ops.power, (base, exponent))
    left = bracket(printed(scale, writer), PRODUCT)
    return f"{left} · {bracket(printed(power, writer), PRODUCT)}", PRODUCT


def _function(call: OpCall, writer: LeafWriter) -> Printed:
    """Print any other op as a function of its operands, such as exp(x)."""
    listed = abridged(
        len(call.operands), lambda i: show(call.operands[i], writer), ", ", MOST_TERMS
    )
    return f"{writer.op_name(call.op)}({listed})", ATOM


@dataclass
class _Template:
    """This prints an op by putting its operands into a template."""

    template: str
    precedence: int
    needs: tuple[int, ...] = (SIGNED,)  # the precedence that each operand needs

    def __call__(self, call: OpCall, writer: LeafWriter) -> Printed:
        operands = [
            bracket(printed(operand, writer), needed)
            for operand, needed in zip(call.operands, self.needs)
        ]
        return self.template.format(*operands), self.precedence


_PRINTER_OF: dict[ops.Op, Callable[[OpCall, LeafWriter], Printed]] = {
    ops.add: _sum_or_difference,
    ops.sub: _sum_or_difference,
    ops.mul: _product,
    ops.neg: _negation,
    ops.total: _total,
    ops.dot: _dot,
    BY_ITEM: _product_by_item,
    ops.div: _fraction,
    ops.ratio: _fraction,
    SHARE_OVER: _fraction,
    ops.pow: _power,
    ops.power: _power,
    ops.monomial: _monomial,
    OUTER: _Template("{} ⊗ {}", PRODUCT, needs=(PRODUCT, PRODUCT)),
    ops.absolute: _Template("|{}|", ATOM),
    ops.sigmoid: _Template("σ({})", ATOM),
    ops.sech2: _Template("1 − tanh^{{2}}({})", SUM),
    ops.known_log: _Template("log({})", ATOM),
    ops.xlogy: _Template("{} · log({})", PRODUCT, needs=(PRODUCT, SIGNED)),
}


def _series(series: Series, writer: LeafWriter) -> Printed:
    """Print a series with a Σ if it has an index to go under that, and else term by term."""

    def term(i: int) -> Printed:
        return printed(series.term(series.positions[i]), writer)

    count = len(series.positions)
    if series.op is not ops.total:
        listed = abridged(count, lambda i: bracket(term(i), SIGNED), ", ", MOST_TERMS)
        return f"max({listed})", ATOM
    first = series.positions[0]
    index = first if isinstance(first, str) else writer.index(series.over)
    if index is None:
        return _sum_of(count, term)
    return _under_sigma(index, term(0))


def _sum_of(count: int, term: Callable[[int], Printed]) -> Printed:
    if count == 0:
        return "0", ATOM
    if count == 1:
        return term(0)
    return abridged(count, lambda i: bracket(term(i), SUM), " + ", MOST_TERMS), SUM


def _under_sigma(index: str, term: Printed) -> Printed:
    sigma = f"Σ_{{{index}}}" if index else "Σ"
    return f"{sigma} {bracket(term, SIGMA)}", SIGMA


def _raised(base: Printed, exponent: str) -> str:
    """Return a power. A base that has a superscript of its own, as a^{[1]} has, gets brackets."""
    markup, precedence = base
    if precedence < ATOM or "^" in markup:
        markup = f"({markup})"
    return f"{markup}^{{{exponent}}}"
