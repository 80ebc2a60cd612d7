"""Dead code elimination drops the nodes that nothing needs.

v0 = mul x0 x1
v1 = sin x0          →          v0 = mul x0 x1
results v0                      results v0
"""

from .graph import EFFECTS, Graph, Node, Scan


def pruned(graph: Graph) -> Graph:
    """Return the graph without the nodes that lead to no result and to no side effect."""
    live = set(graph.results)
    kept: list[Node] = []
    for node in reversed(graph.nodes):  # each node is met before its inputs
        may_hold_checks = isinstance(node.detail, Scan) and not node.detail.is_backward
        if node in live or node.kind in EFFECTS or may_hold_checks:
            live.update(node.inputs)
            kept.append(node)
    kept.reverse()
    return graph.with_only(kept)
