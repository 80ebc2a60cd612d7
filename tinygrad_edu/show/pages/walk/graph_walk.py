"""`explain` goes through the forward and the backward pass of any expression, step by step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ....core.graph import all_nodes, require_fresh, require_value
from ....engine import Value
from ....sheet.graph import GraphSheet
from ....sheet.graph_lines import NodeEquation, ShareEquation, SolvedGraph, ValueEquation
from ....sheet.precision import Precision
from ....sheet.writing.document import DocumentBlock, Heading, Prose
from ....support.arguments import as_count
from ....support.collector import collector_paused
from ....support.text import abridged
from . import glossary
from .graph_scene import graph_scene
from .walkthrough import Walkthrough

MOST_EDGES = 500_000
_MOST_LEAVES_LISTED = 40


@collector_paused
def explain(value: Value, digits: int = 4) -> Walkthrough:
    """Return a walk-through of the forward and the backward pass for the graph under `value`.

    Each step has the rule, the numbers, and the sum so far. Numbers have `digits` significant
    digits, or more where a line would not work out otherwise. No `.grad` is changed.

    >>> a, b = Value(2, "a"), Value(3, "b")
    >>> explain(a * b).steps[2]
    ∂L/∂a += ∂L/∂L · b = 1 · 3 = 3
    """
    nodes = all_nodes(require_value(value, "explain"))
    edges = sum(len(node.inputs) for node in nodes)
    if edges > MOST_EDGES:
        raise ValueError(
            f"this graph has {edges:,} edges, and explain takes {MOST_EDGES:,} at most: "
            "explain one pattern's loss, or use explain_network"
        )
    require_fresh(nodes, "explain")
    graph = SolvedGraph(GraphSheet(value), Precision(as_count(digits, "digits")))
    blocks = [*_forward_pass(graph), *_backward_pass(graph)]
    steps = [block for block in blocks if isinstance(block, NodeEquation)]
    title = f"Backpropagation from ${graph.sheet.names[value]}$"
    return Walkthrough(title, blocks, lambda: graph_scene(graph, steps))


def _forward_pass(graph: SolvedGraph) -> Iterator[DocumentBlock]:
    names = graph.sheet.names
    leaves = [node for node in names if node.op is None]

    def equation(index: int) -> str:
        return f"${names[leaves[index]]} = {graph.value(leaves[index])}$"

    given = abridged(len(leaves), equation, ", ", _MOST_LEAVES_LISTED)
    yield Heading("Forward pass")
    yield Prose(f"Start from {given or 'constants'}.")
    for node in names:
        if node.op is not None:
            yield ValueEquation(graph, node)


def _backward_pass(graph: SolvedGraph) -> Iterator[DocumentBlock]:
    """Make the same additions as `backward`, in the same order, and so get the same numbers."""
    sheet = graph.sheet
    order = (
        "In reverse topological order: a node passes on its gradient once all of it has arrived."
    )
    yield Heading("Backward pass")
    yield Prose(" ".join([order, *glossary.definitions_for({node.op for node in sheet.nodes})]))

    shares_expected = Counter(source for node in sheet.nodes for source in node.inputs)
    shares_arrived = Counter[Value]()
    grad = dict.fromkeys(sheet.names, 0.0)
    grad[sheet.output] = 1.0
    yield NodeEquation(graph, "backward", sheet.output, 1.0)
    for share in sheet.shares:
        node = share.user.inputs[share.position]
        shares_arrived[node] += 1
        yield ShareEquation(graph, share, grad[node], shares_arrived[node], shares_expected[node])
        grad[node] = share.total

    yield Heading("Result")
    yield Prose("The gradient at each leaf.")
    for node in grad:
        if node.op is None:
            yield NodeEquation(graph, "result", node, grad[node])
