"""Dead code elimination."""

import copy

from .graph import EFFECTS, Graph, Scan


def pruned(graph: Graph) -> Graph:
    """The graph without the nodes that lead to no result and no effect."""
    needed, kept = set(graph.results), []
    for node in reversed(graph.nodes):
        may_check = isinstance(node.detail, Scan) and not node.detail.is_backward
        if node in needed or node.kind in EFFECTS or may_check:
            needed.update(node.inputs)
            kept.append(node)
    smaller = copy.copy(graph)
    smaller.nodes, smaller._known = kept[::-1], {}
    return smaller
