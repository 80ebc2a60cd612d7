"""The printer from a formula to markup. A `Speller` says how its leaves are written."""

from __future__ import annotations

from collections.abc import Callable, Sequence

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

# How tightly a formula binds, and so where it needs brackets. A negative number always does.
# A Σ reaches as far as the product after it does.
SIGNED, SUM, SIGMA, PRODUCT, POWER, ATOM = range(6)
Printed = tuple[str, int]
MOST_TERMS = 8  # of a sum, before its middle is left out

# Two products of arrays that only printing tells apart from the others.
BY_ITEM = ops.Op("by item", ops.mul.forward, ops.mul.partials)
OUTER = ops.Op("outer", ops.mul.forward, ops.mul.partials)

_SPELLINGS: dict[ops.Op, tuple[str, int, tuple[int, ...]]] = {
    # The spelling, how tightly it binds, and how tightly each operand must.
    ops.add: ("{} + {}", SUM, (SIGNED, SUM)),
    ops.sub: ("{} − {}", SUM, (SIGNED, SIGMA)),
    OUTER: ("{} ⊗ {}", PRODUCT, (PRODUCT, PRODUCT)),
    ops.neg: ("−{}", SIGNED, (SIGMA,)),
    ops.absolute: ("|{}|", ATOM, (SIGNED,)),
    ops.sigmoid: ("σ({})", ATOM, (SIGNED,)),
    ops.sech2: ("1 − tanh^{{2}}({})", SUM, (SIGNED,)),
    ops.known_log: ("log({})", ATOM, (SIGNED,)),
    ops.xlogy: ("{} · log({})", PRODUCT, (PRODUCT, SIGNED)),
}
_FRACTIONS = (ops.div, ops.ratio, SHARE_OVER)


class LeafWriter:
    """Writes the leaves of a formula. A subclass gives symbols, numbers, shapes or gaps."""

    times = "⊙"  # item by item
    most_terms = MOST_TERMS

    def leaf(self, leaf: Item | Ref) -> Printed:
        """A given or a cell, or one of its numbers."""
        raise NotImplementedError

    def constant(self, x: float) -> Printed:
        """A plain number."""
        return numeral(number(x, 6))

    def activation(self, applied: ActivationCall) -> str:
        """The name of an f, or of its f′."""
        return prime("f") if applied.is_slope else "f"

    def applied(self, function: str, inner: Expr) -> Printed:
        """An activation, with what it is applied to."""
        return f"{function}({show(inner, self)})", ATOM

    def op_name(self, op: ops.Op) -> str:
        """The name of an op that is written as a function. A user's is a user's text."""
        if op is ops.maximum:
            return "max"
        return op.name if op.is_built_in and "_" not in op.name else literal(op.name, 30)

    def index(self, over: Axis) -> str | None:
        """The letter under a Σ along this axis, or None to have the terms written out."""
        return None


def show(expr: Expr, speller: LeafWriter) -> str:
    """The formula as markup."""
    return printed(expr, speller)[0]


def printed(expr: Expr, speller: LeafWriter) -> Printed:
    """The formula as markup, and how tightly it binds."""
    match expr:
        case Item() | Ref():
            return speller.leaf(expr)
        case OpCall():
            return _call(expr.op, expr.operands, speller)
        case Series():
            return _series(expr, speller)
        case ActivationCall():
            return speller.applied(speller.activation(expr), expr.inner)
        case Part():
            return printed(expr.inner, speller)
        case Product():
            return _call(ops.mul, (expr.left, expr.right), speller)
        case Transposed():
            return _raised(printed(expr.inner, speller), "T"), ATOM
        case Reduced():
            return _under_sigma(speller.index(expr.over) or "", printed(expr.inner, speller))
        case Softmax():
            return speller.applied("softmax", expr.inner)
    assert isinstance(expr, (int, float)), "rows that are picked print only number by number"
    return speller.constant(expr)


def numeral(text: str) -> Printed:
    """A number that is written already. One such as 1e-06 is set as a product."""
    return text, SIGNED if text[0] == "-" else PRODUCT if "e" in text else ATOM


def bracket(formula: Printed, tightness: int) -> str:
    """The formula, in brackets if it binds more loosely than its place needs."""
    return formula[0] if formula[1] >= tightness else f"({formula[0]})"


def prime(f: str) -> str:
    """f′, also where f has a superscript."""
    return f"{f[:-1]}′}}" if f.endswith("}") else f"{f}′"


def _call(op: ops.Op, operands: Sequence[Expr], speller: LeafWriter) -> Printed:
    def operand(i: int) -> Printed:
        return printed(operands[i], speller)

    if op is ops.mul and isinstance(first := operands[0], OpCall) and first.op is ops.neg:
        return _call(ops.neg, [OpCall(op, (first.operands[0], operands[1]))], speller)  # −η · Δw
    if op is ops.neg and isinstance(first := operands[0], OpCall) and first.op is ops.neg:
        return printed(first.operands[0], speller)
    if op is ops.mul:
        left, right = operand(0), operand(1)
        binds = SIGMA if right[1] == SIGMA else PRODUCT
        return f"{bracket(left, PRODUCT)} · {bracket(right, SIGMA)}", binds
    if op in _SPELLINGS:
        spelling, binds, needs = _SPELLINGS[op]
        parts = [bracket(printed(x, speller), need) for x, need in zip(operands, needs)]
        if binds == SUM and speller.index("patterns") and _ends_in_sum_of_patterns(operands[0]):
            parts[0] = f"({parts[0]})"  # or the weight decay would seem to be inside it
        return spelling.format(*parts), binds
    if op is ops.total:
        return _joined(op, len(operands), operand, speller)
    if op is BY_ITEM:
        return f" {speller.times} ".join(_beside_times(x, speller) for x in operands), PRODUCT
    if op in _FRACTIONS:
        above, below = operand(0), operand(1)
        if tuple(operands) == (1, 2) and (above[0], below[0]) == ("1", "2"):
            return "½", ATOM
        return fraction(bracket(above, PRODUCT), bracket(below, POWER)), PRODUCT
    if op in (ops.pow, ops.power):
        return _raised(operand(0), operand(1)[0]), POWER
    if op is ops.monomial:
        scale, exponent = operand(0), operand(2)[0]
        if operands[2] == 0:
            return scale
        power = operand(1) if operands[2] == 1 else (_raised(operand(1), exponent), POWER)
        return f"{bracket(scale, PRODUCT)} · {bracket(power, PRODUCT)}", PRODUCT
    if op is ops.dot:
        half = len(operands) // 2
        return _joined(
            ops.total, half, lambda i: _call(ops.mul, operands[i::half], speller), speller
        )
    listed = abridged(len(operands), lambda i: operand(i)[0], ", ", speller.most_terms)
    return f"{speller.op_name(op)}({listed})", ATOM


def _series(series: Series, speller: LeafWriter) -> Printed:
    first = series.positions[0]
    index = first if isinstance(first, str) else speller.index(series.over)
    if index is not None and series.op is ops.total:
        return _under_sigma(index, printed(series.term(first), speller))

    def term(i: int) -> Printed:
        return printed(series.term(series.positions[i]), speller)

    return _joined(series.op, len(series.positions), term, speller)


def _joined(op: ops.Op, count: int, term: Callable[[int], Printed], speller: LeafWriter) -> Printed:
    """A sum, or the largest, of so many terms."""
    if op is not ops.total:
        return f"max({abridged(count, lambda i: term(i)[0], ', ', speller.most_terms)})", ATOM
    if count < 2:
        return term(0) if count else ("0", ATOM)
    return abridged(count, lambda i: bracket(term(i), SUM), " + ", speller.most_terms), SUM


def _under_sigma(index: str, term: Printed) -> Printed:
    sigma = f"Σ_{{{index}}}" if index else "Σ"
    return f"{sigma} {bracket(term, SIGMA)}", SIGMA


def _ends_in_sum_of_patterns(expr: Expr) -> bool:
    if isinstance(expr, OpCall) and expr.op is ops.mul:
        return _ends_in_sum_of_patterns(expr.operands[1])
    return isinstance(expr, Series) and expr.over == "patterns"


def _beside_times(operand: Expr, speller: LeafWriter) -> str:
    """A product of matrices gets brackets beside a ⊙, since the two are different products."""
    return bracket(printed(operand, speller), ATOM if isinstance(operand, Product) else PRODUCT)


def _raised(base: Printed, exponent: str) -> str:
    """A base that has a superscript of its own, as a^{[1]} has, gets brackets."""
    text = f"({base[0]})" if base[1] < ATOM or "^" in base[0] else base[0]
    return f"{text}^{{{exponent}}}"
