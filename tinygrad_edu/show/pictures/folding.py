"""A graph that is too large to read is folded: only the part near its output is drawn."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ... import ops
from ...engine import Value

_SHORTEST_FOLDED_SUM = 4
_INPUTS_SHOWN = 3  # of a node that has more than twice as many


class Edge(NamedTuple):
    """An arrow into a node: the input that it comes from, and the local derivative along it."""

    source: Value
    slope: float


@dataclass
class Subgraph:
    """The part of a graph that is drawn.

    `edges` has each node, with the output last, and the arrows into it. `hidden_inputs` counts the
    arrows that a node has lost. A chain such as a + b + c + d may be drawn as its last node alone,
    and then `terms_of_sum` counts its terms.
    """

    edges: dict[Value, list[Edge]] = field(default_factory=dict)
    hidden_inputs: dict[Value, int] = field(default_factory=dict)
    terms_of_sum: dict[Value, int] = field(default_factory=dict)
    is_whole: bool = True

    def depths(self) -> dict[Value, int]:
        """Return the length of the longest path from each node to the output."""
        depths = dict.fromkeys(self.edges, 0)
        for node in reversed(self.edges):
            for edge in self.edges[node]:
                depths[edge.source] = max(depths[edge.source], depths[node] + 1)
        return depths


def whole(nodes: list[Value]) -> Subgraph:
    """Return all of a graph, given its nodes in topological order."""
    return Subgraph({node: _edges_into(node) for node in nodes})


def readable_part(nodes: list[Value], max_nodes: int) -> Subgraph:
    """Return all of a graph if it is small enough, and otherwise the part nearest its output."""
    edge_count = sum(len(node.inputs) for node in nodes)
    if len(nodes) <= max_nodes and edge_count <= 3 * max_nodes:
        return whole(nodes)
    return _folded(nodes, max_nodes // 3)


def _folded(nodes: list[Value], room: int) -> Subgraph:
    """Search breadth first from the output, and take nodes in while there is `room` for them."""
    uses = Counter(source for node in nodes for source in node.inputs)
    output = nodes[-1]
    part = Subgraph({output: []}, is_whole=False)
    queue = [output]
    for node in queue:  # the queue grows as we go
        edges = _edges_into(node)
        if node.op is ops.add:
            terms = _terms(node, uses)
            if len(terms) >= _SHORTEST_FOLDED_SUM:
                part.terms_of_sum[node] = len(terms)
                edges = [Edge(term, 1.0) for term in terms]

        shown = _first_edges(node, edges)
        sources = dict.fromkeys(edge.source for edge in shown)
        new_nodes = [source for source in sources if source not in part.edges]
        if len(queue) + len(new_nodes) <= room:
            part.edges.update((source, []) for source in new_nodes)
            queue += new_nodes
        else:
            shown = [edge for edge in shown if edge.source in part.edges]
        part.edges[node] = shown
        if len(shown) < len(edges):
            part.hidden_inputs[node] = len(edges) - len(shown)

    # Put the nodes back in topological order.
    part.edges = {node: part.edges[node] for node in nodes if node in part.edges}
    return part


def _edges_into(node: Value) -> list[Edge]:
    return [Edge(source, slope) for source, slope in zip(node.inputs, node.slopes)]


def _terms(node: Value, uses: Counter[Value]) -> list[Value]:
    """Return the terms of a chain of additions, from left to right."""
    terms = []
    pending = list(reversed(node.inputs))
    while pending:
        part = pending.pop()
        if part.op is ops.add and uses[part] == 1:
            pending += reversed(part.inputs)
        else:
            terms.append(part)
    return terms


def _first_edges(node: Value, edges: list[Edge]) -> list[Edge]:
    """Return all the edges into a node if they are few, and otherwise just the first ones."""
    if len(edges) <= 2 * _INPUTS_SHOWN:
        return edges
    if node.op is ops.dot:  # its inputs are two lists, so show both factors of the first two terms
        half = len(edges) // 2
        return [edges[0], edges[half], edges[1], edges[half + 1]]
    return edges[:_INPUTS_SHOWN]
