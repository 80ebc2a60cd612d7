"""Keeping branches that are not taken out of a gradient, whatever inf or NaN lies in them.

Native code leaves a pattern with a NaN gradient to eager mode. A page has no eager mode, so its
graph must itself tell a gradient of 0 from no gradient at all.
"""

import functools

from .... import ops
from ....native.compiler.graph import Application, Graph, Node
from ....native.compiler.symbols import slopes


def guarded(graph: Graph, seed: Node) -> Graph:
    """The same graph, where gradient · slope is 0 unless the gradient from `seed` gets there."""
    gates, safe = _gates(graph.copy()), Graph(len(graph.inputs))
    new: dict[Node, Node] = {}
    reached = {seed: safe.one}  # for each part of the backward pass: 0 if nothing gets there

    def choice(condition: Node, then: Node, otherwise: Node) -> Node:
        return then if condition is safe.one else safe.node("select", (condition, then, otherwise))

    for node in graph.nodes:
        new[node] = safe.node(node.kind, tuple(new[x] for x in node.inputs), node.detail)
        ways = [reached[x] for x in node.inputs if x in reached]
        if not ways:
            continue
        way = functools.reduce(lambda a, b: choice(a, a, b), dict.fromkeys(ways))
        if node.kind is ops.mul:
            for gate in filter(gates.__contains__, node.inputs):
                way = choice(way, new[gate], safe.zero)
            if not any(x.kind in ("weight", "input") for x in node.inputs if x is not seed):
                new[node] = choice(way, new[node], safe.zero)  # a finite factor needs no guard
        reached[node] = way
    safe.results = [new[node] for node in graph.results]
    return safe


def _gates(graph: Graph) -> set[Node]:
    """The slopes of ops such as relu and where, which are 0 for an input that is not taken."""
    found = set[Node]()
    for node in graph.nodes.copy():
        rule = Application(node.kind, node.inputs) if isinstance(node.kind, ops.Op) else node.detail
        if isinstance(rule, Application) and rule.op.selects:
            found.update(x for x in slopes(graph, rule, node, []) if x.number is None)
    return found
