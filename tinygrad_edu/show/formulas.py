"""Names for nodes, and formulas for their values and slopes.

A slope's formula is not written down here: the op's own rule is run on Values, and the small
graph that it builds is printed. This file knows only how each op is spelled.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..calculus.sweeps import symbolic_slopes
from ..engine import Value
from ..sheet.writing.markup import literal, number, printable
from ..support.text import abridged

# How tightly a formula binds, and so where it needs brackets. A negative number always does.
SIGNED, SUM, PRODUCT, POWER, ATOM = range(5)
Formula = tuple[str, int]

_INFIX = {  # the spelling, how tightly it binds, and how tightly each operand must
    ops.add: ("{} + {}", SUM, (SIGNED, SUM)),
    ops.sub: ("{} − {}", SUM, (SIGNED, PRODUCT)),
    ops.mul: ("{} · {}", PRODUCT, (PRODUCT, PRODUCT)),
    ops.div: ("{} / {}", PRODUCT, (PRODUCT, POWER)),
    ops.ratio: ("{} / {}", PRODUCT, (PRODUCT, POWER)),
    ops.neg: ("−{}", SIGNED, (PRODUCT,)),
    ops.absolute: ("|{}|", ATOM, (SIGNED,)),
    ops.sigmoid: ("σ({})", ATOM, (SIGNED,)),
    ops.sech2: ("1 − tanh^{{2}}({})", SUM, (SIGNED,)),
    ops.known_log: ("log({})", ATOM, (SIGNED,)),
    ops.xlogy: ("{} · log({})", PRODUCT, (PRODUCT, SIGNED)),
}
_MOST_OPS_IN_A_RULE = 60


def node_names(nodes: Sequence[Value], longest: int = 60) -> dict[Value, str]:
    """A distinct name in markup for each node but the constants. The last node is the output.

    Labels are used as they are. Without one, the output is L, leaves are x1, x2, … and the
    others v1, v2, …
    """
    labels = {node: printable(node.label, longest) for node in nodes if node.label}
    taken, used = set(labels.values()), set()
    counters: dict[str, Any] = {}
    names = {}
    for node in nodes:
        if node.is_constant and node not in labels and node is not nodes[-1]:
            continue
        name = labels.get(node, "L" if node is nodes[-1] and "L" not in taken else None)
        if name is None or name in used:
            stem = f"{name}#" if name else "x" if node.op is None else "v"
            counter = counters.setdefault(stem, itertools.count(2 if name else 1))
            name = next(free for i in counter if (free := f"{stem}{i}") not in taken)
        used.add(name)
        names[node] = literal(name, longest + 10)
    return names


class Speller:
    """Writes formulas with the nodes' names, or with their numbers."""

    def __init__(self, names: dict[Value, str], digits: int) -> None:
        self.names, self.digits = names, digits

    def numeral(self, x: Any) -> Formula:
        """A node or a float, as its number."""
        text = number(x.data if isinstance(x, Value) else x, self.digits)
        # LaTeX shows 1e-06 as a product.
        return text, SIGNED if text.startswith("-") else PRODUCT if "e" in text else ATOM

    def symbol(self, x: Any) -> Formula:
        """A node by its name, and a constant by its number."""
        return (
            (self.names[x], ATOM) if isinstance(x, Value) and x in self.names else self.numeral(x)
        )

    def value(self, node: Value) -> tuple[str, str]:
        """How a node is computed, in symbols and in numbers."""
        inputs = node.inputs
        return _spell(node, lambda i: self.symbol(inputs[i]))[0], _spell(
            node, lambda i: self.numeral(inputs[i])
        )[0]

    def slopes(self, node: Value) -> list[tuple[str, str]]:
        """∂node/∂input for each input, in symbols and in numbers, ready to be a factor."""
        inputs = node.inputs
        try:
            rules: Sequence[Any] = symbolic_slopes(
                node, [x if x in self.names else x.data for x in inputs]
            )
        except Exception:  # a user's rule may work on floats only, as with math.cos
            rules = [None] * len(inputs)
        factors = []
        for source, rule, slope in zip(inputs, rules, node.slopes):
            try:
                forms = [
                    self._expand(rule, node, leaf, itertools.count())
                    for leaf in (self.symbol, self.numeral)
                ]
            except _NoFormula:
                forms = [
                    (f"∂{self.names[node]}/∂{self.symbol(source)[0]}", ATOM),
                    self.numeral(slope),
                ]
            factors.append((bracket(forms[0], PRODUCT), bracket(forms[1], PRODUCT)))
        return factors

    def _expand(
        self, part: Any, node: Value, leaf: Callable[[Any], Formula], spent: Any
    ) -> Formula:
        """Spell the graph that a rule built, down to the nodes that it was given."""
        if part is None or next(spent) > _MOST_OPS_IN_A_RULE:
            raise _NoFormula
        if not isinstance(part, Value) or part.op is None or part.birth <= node.birth:
            return leaf(part)
        inputs = part.inputs
        if part.op is ops.sigmoid and inputs[0].op is ops.neg and inputs[0].birth > node.birth:
            return f"1 − σ({self._expand(inputs[0].inputs[0], node, leaf, spent)[0]})", SUM
        return _spell(part, lambda i: self._expand(inputs[i], node, leaf, spent))


class _NoFormula(Exception):
    """The rule cannot be printed, or would be too long."""


def bracket(formula: Formula, tightness: int) -> str:
    """The formula, in brackets if it binds more loosely than its place needs."""
    return formula[0] if formula[1] >= tightness else f"({formula[0]})"


def op_name(op: ops.Op) -> str:
    """An op's name in markup. A user's is a user's text."""
    return op.name if op.is_built_in and "_" not in op.name else literal(op.name, 30)


def _spell(node: Value, operand: Callable[[int], Formula]) -> Formula:
    op, count = node.op, len(node.inputs)
    assert op is not None
    if op in _INFIX:
        spelling, binds, needs = _INFIX[op]
        return spelling.format(*(bracket(operand(i), need) for i, need in enumerate(needs))), binds
    if op in (ops.pow, ops.power):
        return _power(operand(0), operand(1)[0])
    if op is ops.monomial:
        scale, exponent = operand(0), operand(2)[0]
        if exponent == "0":
            return scale
        power = operand(1) if exponent == "1" else _power(operand(1), exponent)
        return f"{bracket(scale, PRODUCT)} · {bracket(power, PRODUCT)}", PRODUCT
    if op is ops.total:
        return abridged(count, lambda i: bracket(operand(i), SUM), " + "), SUM
    if op is ops.dot:
        half = count // 2
        products = abridged(
            half, lambda i: " · ".join(bracket(operand(j), PRODUCT) for j in (i, half + i)), " + "
        )
        return products, SUM
    return f"{op_name(op)}({abridged(count, lambda i: operand(i)[0], ', ')})", ATOM


def _power(base: Formula, exponent: str) -> Formula:
    if "{" in exponent:  # markup has one level of superscripts
        return f"pow({base[0]}, {exponent})", ATOM
    return f"{bracket(base, ATOM)}^{{{exponent}}}", POWER
