"""This is the frame for a new pass that replaces some nodes of a graph by others.

    def x_plus_x(graph, node, inputs):                              v0 = mul x0 2
        if node.kind is ops.mul and inputs[1].number == 2:                ↓
            return graph.apply(ops.add, inputs[0], inputs[0])       v0 = add x0 x0
        return None

With that, `lambda graph: rewritten(graph, x_plus_x)` is a pass for pipeline.py's `OPTIMIZATIONS`.
"""

import dataclasses
from collections.abc import Callable

from .graph import Graph, Node, Scan

# This takes the new graph, a node of the old one, and what that node's inputs have become.
Replacement = Callable[[Graph, Node, tuple[Node, ...]], Node | None]


def rewritten(old: Graph, replace: Replacement) -> Graph:
    """Return a new graph, with each node for which `replace` returns another replaced by that.

    The body of a scan stays as it is. A rewrite in simplify.py reaches that too.
    """
    graph = Graph(len(old.inputs))
    new: dict[Node, Node] = {}
    for node in old.nodes:
        inputs = tuple(new[source] for source in node.inputs)
        replacement = replace(graph, node, inputs)
        if replacement is not None:
            new[node] = replacement
        elif isinstance(node.detail, Scan):
            new[node] = graph.scan(_reading_from(new, node.detail))
        else:
            new[node] = graph.node(node.kind, inputs, node.detail)
    graph.results = [new[node] for node in old.results]
    return graph


def _reading_from(new: dict[Node, Node], scan: Scan) -> Scan:
    """Return the same loop, with the new nodes as its sources."""
    sources = {}
    for body_input, source in scan.sources.items():
        sources[body_input] = source._replace(nodes=tuple(new[node] for node in source.nodes))
    return dataclasses.replace(scan, sources=sources)
