"""Algebraic simplification replaces a node by a cheaper one, while it is being made.

    x·1  →  x          x**2  →  x·x          a + (−b)·c  →  a − b·c

To add a simplification, write a function that takes the graph and the op's operands, and returns
the cheaper node or None. Then list it in `SIMPLIFICATIONS`, at the end of this file.

The new node must keep an inf or a NaN, since that is how native code finds eager mode's errors.
So x·0 may not become 0. And log(exp(x)) → x, which makes a good first try, is left out because
eager mode raises an error for it at x = −1000.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ... import ops

if TYPE_CHECKING:
    from .graph import Graph, Node

_HIGHEST_MULTIPLIED_POWER = 8


def _add(graph: Graph, a: Node, b: Node) -> Node | None:
    """Rewrite x + 0 → x, and x + (−y) → x − y."""
    for x, y in ((a, b), (b, a)):
        if y is graph.zero:
            return x
        if y.kind is ops.neg:
            return graph.apply(ops.sub, x, y.inputs[0])
    return None


def _sub(graph: Graph, a: Node, b: Node) -> Node | None:
    """Rewrite x − 0 → x, and x − (−y) → x + y."""
    if b is graph.zero:
        return a
    if b.kind is ops.neg:
        return graph.apply(ops.add, a, b.inputs[0])
    return None


def _mul(graph: Graph, a: Node, b: Node) -> Node | None:
    """Rewrite 1·y → y, and move a minus sign into a constant or outward, where a sum takes it."""
    for x, y in ((a, b), (b, a)):
        if x is graph.one:
            return y
        if x is graph.minus_one:
            return graph.apply(ops.neg, y)
        if x.kind is ops.neg and y.number is not None:
            return graph.apply(ops.mul, x.inputs[0], graph.constant(-y.number))
        if x.kind is ops.neg:
            return graph.apply(ops.neg, graph.apply(ops.mul, x.inputs[0], y))
    return None


def _neg(graph: Graph, x: Node) -> Node | None:
    """Rewrite −(−x) → x."""
    if x.kind is ops.neg:
        return x.inputs[0]
    return None


def _absolute(graph: Graph, x: Node) -> Node | None:
    """Rewrite |−x| → |x|."""
    if x.kind is ops.neg:
        return graph.apply(ops.absolute, x.inputs[0])
    return None


def _identity(graph: Graph, x: Node) -> Node:
    """Rewrite identity(x) → x."""
    return x


def _power(graph: Graph, x: Node, exponent: Node) -> Node | None:
    """Rewrite a small power as a product (strength reduction): x³ → x·x·x, and x⁻⁰·⁵ → 1/√x.

    Where `pow` would raise an error, the product is inf or NaN.
    """
    n = exponent.number
    if n is None or abs(n) > _HIGHEST_MULTIPLIED_POWER:
        return None
    if n == 0:
        return graph.one
    if n.is_integer():
        factor = x
        count = int(abs(n))
    elif (2 * n).is_integer():
        factor = graph.apply(ops.sqrt, x)
        count = int(abs(2 * n))
    else:
        return None
    if n < 0:
        factor = graph.apply(ops.div, graph.one, factor)
    return graph.fold(ops.mul, [factor] * count)


def _monomial(graph: Graph, c: Node, x: Node, n: Node) -> Node | None:
    """Rewrite the op c·xⁿ, which is a power's slope, as a product if c and n are constants."""
    if c.number is None or n.number is None:
        return None
    if c.number == 0:
        return graph.zero
    return graph.apply(ops.mul, c, graph.apply(ops.power, x, n))


SIMPLIFICATIONS: dict[ops.Op, Callable[..., Node | None]] = {
    ops.add: _add,
    ops.sub: _sub,
    ops.mul: _mul,
    ops.neg: _neg,
    ops.absolute: _absolute,
    ops.identity: _identity,
    ops.pow: _power,
    ops.power: _power,
    ops.monomial: _monomial,
}
