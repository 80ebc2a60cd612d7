"""An op that takes any number of operands is expanded here into ops that take one or two.

    mean(a, b, c)  →  (a + b + c) / 3

Each function takes the graph, the operands, and a list `to_check`. To that list it adds the nodes
that must be finite for its result to be eager mode's.
"""

from collections.abc import Callable, Sequence

from ... import ops
from .graph import Graph, Node


def _total(graph: Graph, xs: Sequence[Node], to_check: list[Node]) -> Node:
    return graph.fold(ops.add, xs)


def _mean(graph: Graph, xs: Sequence[Node], to_check: list[Node]) -> Node:
    return graph.apply(ops.div, graph.fold(ops.add, xs), graph.constant(len(xs)))


def _largest(graph: Graph, xs: Sequence[Node], to_check: list[Node]) -> Node:
    return graph.fold(ops.maximum, xs)


def _dot(graph: Graph, operands: Sequence[Node], to_check: list[Node]) -> Node:
    """Expand dot(a, b, x, y) to a·x + b·y."""
    half = len(operands) // 2
    pairs = list(zip(operands[:half], operands[half:]))
    # A bias, which is a weight times 1, goes first. Then each product has a sum to be added to,
    # and the processor can do both in one instruction.
    pairs.sort(key=lambda pair: graph.one not in pair)
    return graph.fold(ops.add, [graph.apply(ops.mul, x, y) for x, y in pairs])


def _logsumexp(graph: Graph, xs: Sequence[Node], to_check: list[Node]) -> Node:
    """Expand log Σ exp(x) to top + log(1 + the rest of Σ exp(x − top)), which cannot overflow."""
    top = graph.node("alias", (graph.fold(ops.maximum, xs),))  # no gradient need go through it
    gaps = [graph.apply(ops.sub, x, top) for x in xs]
    terms, is_top = [], []
    for gap in gaps:
        terms.append(graph.apply(ops.exp, gap))
        is_top.append(graph.apply(ops.equals, gap, graph.zero))
    # The top's term is 1. It is taken out before the small terms are added, so that none is lost.
    small = graph.fold(ops.add, [graph.apply(ops.sub, a, b) for a, b in zip(terms, is_top)])
    ties = graph.apply(ops.sub, graph.fold(ops.add, is_top), graph.one)
    result = graph.apply(ops.add, top, graph.apply(ops.log1p, graph.apply(ops.add, small, ties)))
    to_check.append(result)  # an infinite operand gives NaN here, but not in eager mode
    return result


def _take(graph: Graph, operands: Sequence[Node], to_check: list[Node]) -> Node:
    """Expand take(a, b, i) to (a if i == 0 else 0) + (b if i == 1 else 0)."""
    *choices, index = operands
    if index.number is not None:
        return choices[int(index.number)]
    code = one_hot(graph, index, len(choices), to_check)
    terms = [graph.apply(ops.where, is_hot, x, graph.zero) for is_hot, x in zip(code, choices)]
    return graph.fold(ops.add, terms)


def one_hot(graph: Graph, index: Node, count: int, to_check: list[Node]) -> list[Node]:
    """Return `count` nodes, of which the one at `index` is 1, and the others are 0."""
    code = [graph.apply(ops.equals, index, graph.constant(i)) for i in range(count)]
    # A bad index matches nothing, and then this is 1/0.
    to_check.append(graph.apply(ops.div, graph.one, graph.fold(ops.add, code)))
    return code


EXPANSIONS: dict[ops.Op, Callable[[Graph, Sequence[Node], list[Node]], Node]] = {
    ops.total: _total,
    ops.mean: _mean,
    ops.largest: _largest,
    ops.dot: _dot,
    ops.logsumexp: _logsumexp,
    ops.take: _take,
}
