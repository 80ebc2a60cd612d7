"""Choosing what to draw of a graph that is too large to read."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from ... import ops
from ...engine import Value

_SHORTEST_FOLDED_SUM = 4
_TERMS_SHOWN = 3


@dataclass
class View:
    """The nodes to draw, with the inputs to draw for each as (position, source, slope)."""

    inputs: dict[Value, list[tuple[int, Value, float]]] = field(default_factory=dict)
    hidden_inputs: dict[Value, int] = field(default_factory=dict)
    sums: dict[Value, int] = field(default_factory=dict)  # the end of a chain of +, and its terms
    is_whole: bool = True


def whole(nodes: list[Value]) -> View:
    """Everything."""
    return View({node: _edges(node) for node in nodes})


def choose(nodes: list[Value], max_nodes: int) -> View:
    """Everything if that is readable. If not, the part nearest the output, which is last."""
    if len(nodes) <= max_nodes and sum(len(node.inputs) for node in nodes) <= 3 * max_nodes:
        return whole(nodes)
    uses = Counter(source for node in nodes for source in node.inputs)
    view = View({nodes[-1]: []}, is_whole=False)
    queue = [nodes[-1]]
    for node in queue:  # breadth first
        edges = _edges(node)
        if node.op is ops.add and len(terms := _terms(node, uses)) >= _SHORTEST_FOLDED_SUM:
            view.sums[node] = len(terms)
            edges = [(i, term, 1.0) for i, term in enumerate(terms)]
        shown = _first_terms(node, edges)
        new = [source for source in dict.fromkeys(e[1] for e in shown) if source not in view.inputs]
        if len(queue) + len(new) > max_nodes // 3:
            shown, new = [edge for edge in shown if edge[1] in view.inputs], []
        view.inputs[node] = shown
        view.inputs.update((source, []) for source in new)
        queue += new
        if len(shown) < len(edges):
            view.hidden_inputs[node] = len(edges) - len(shown)
    view.inputs = {node: view.inputs[node] for node in nodes if node in view.inputs}
    return view


def _edges(node: Value) -> list[tuple[int, Value, float]]:
    return [(i, *edge) for i, edge in enumerate(zip(node.inputs, node.slopes))]


def _terms(node: Value, uses: Counter[Value]) -> list[Value]:
    """The terms of a chain of additions, from left to right."""
    terms, pending = [], list(reversed(node.inputs))
    while pending:
        part = pending.pop()
        if part.op is ops.add and uses[part] == 1:
            pending += reversed(part.inputs)
        else:
            terms.append(part)
    return terms


def _first_terms(
    node: Value, edges: list[tuple[int, Value, float]]
) -> list[tuple[int, Value, float]]:
    if node.op is ops.dot and len(edges) > 2 * _TERMS_SHOWN:
        half = len(edges) // 2
        return [edges[i] for pair in range(_TERMS_SHOWN - 1) for i in (pair, half + pair)]
    return edges if len(edges) <= 2 * _TERMS_SHOWN else edges[:_TERMS_SHOWN]
