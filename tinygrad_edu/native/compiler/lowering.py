"""From a trace to a graph."""

from collections.abc import Sequence

from ... import ops
from ..recorder import CONSTANT, DETACH, INPUT, Trace
from .graph import Graph, Node, Rule
from .matrices import Layout
from .symbols import compute, one_hot, slopes


def lowered(trace: Trace, layout: Layout) -> Graph:
    """The graph whose results are the traced outputs. Dense layers become matrix products."""
    graph = Graph(trace.inputs)
    nodes = dict(enumerate(graph.inputs))
    rows = {row.step: (sums, matrix, row) for sums, matrix in layout.layers for row in sums.rows}
    absorbed = {step for _, _, row in rows.values() for step in row.absorbed}
    products: dict[int, Node] = {}
    risks: list[Node] = []

    def nodes_of(steps: Sequence[int]) -> list[Node]:
        """A weight gets a node only if it is used outside a matrix."""
        return [
            nodes[step] if step >= 0 else graph.node("weight", (), int(layout.places[~step]))
            for step in steps
        ]

    for step, (kind, operands) in enumerate(trace.steps):
        if step in rows:
            sums, matrix, row = rows[step]
            if step not in products:
                inputs = nodes_of(sums.inputs if sums.lookup is None else [sums.lookup])
                if sums.lookup is not None:
                    inputs = one_hot(graph, inputs[0], len(sums.inputs), risks)
                items = graph.items("product", inputs, matrix, len(sums.rows))
                products.update(zip((each.step for each in sums.rows), items))
            others = [graph.fold(ops.mul, nodes_of(factors)) for factors in row.others]
            nodes[step] = graph.fold(ops.add, [products[step], *others])
        elif kind is CONSTANT:
            nodes[step] = graph.constant(float.fromhex(operands))
        elif kind is DETACH:
            nodes[step] = graph.node("alias", tuple(nodes_of(operands)))
        elif kind is not INPUT and step not in absorbed:
            inputs = nodes_of(operands)
            nodes[step] = compute(graph, kind, inputs, risks)
            if not kind.is_built_in:  # eager mode runs its rule at once, which may raise
                risks += slopes(graph, Rule(kind, tuple(inputs)), nodes[step], risks)
        while risks:
            if (node := risks.pop()).number is None or node.number * 0 != 0:
                graph.node("check", (node,))
    graph.results = nodes_of(trace.outputs)
    return graph
