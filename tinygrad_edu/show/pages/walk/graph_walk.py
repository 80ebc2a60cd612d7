"""explain: the forward and the backward pass of any expression, step by step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from .... import ops
from ....core.graph import all_nodes, require_fresh, require_value
from ....engine import Value
from ....sheet.graph import GraphSheet
from ....sheet.graph_lines import NodeEquation, ShareEquation, SolvedGraph, ValueEquation
from ....sheet.precision import Precision
from ....sheet.writing.document import DocumentBlock, Heading, Prose
from ....support.arguments import as_count
from ....support.collector import collector_paused
from ....support.text import abridged
from .graph_scene import graph_scene
from .walkthrough import Walkthrough

MOST_EDGES = 500_000
_GLOSSARY = (
    ((ops.sigmoid, ops.softplus), "$σ$ is the sigmoid."),
    ((ops.relu, ops.leaky_relu, ops.where), "$step(x)$ is 1 if $x > 0$, else 0."),
    ((ops.maximum, ops.minimum), "$wins(a, b)$ is 1 if $a > b$, $½$ at a tie, else 0."),
)


@collector_paused
def explain(value: Value, digits: int = 4) -> Walkthrough:
    """Walk through the graph under `value`: each step has the rule, the numbers and the sum so far.

    A line shows more than `digits` digits where it would not work out otherwise.

    >>> a, b = Value(2, "a"), Value(3, "b")
    >>> explain(a * b).steps[2]
    ∂L/∂a += ∂L/∂L · b = 1 · 3 = 3
    """
    nodes = all_nodes(require_value(value, "explain"))
    if (edges := sum(len(node.inputs) for node in nodes)) > MOST_EDGES:
        raise ValueError(
            f"this graph has {edges:,} edges, and explain takes {MOST_EDGES:,} at most: "
            "explain one pattern's loss, or use explain_network"
        )
    require_fresh(nodes, "explain")
    lines = SolvedGraph(GraphSheet(value), Precision(as_count(digits, "digits")))
    blocks = [*_forward(lines), *_backward(lines)]
    return Walkthrough(
        f"Backpropagation from ${lines.sheet.names[value]}$",
        blocks,
        lambda: graph_scene(lines, [block for block in blocks if isinstance(block, NodeEquation)]),
    )


def _forward(lines: SolvedGraph) -> Iterator[DocumentBlock]:
    names = lines.sheet.names
    leaves = [node for node in names if node.op is None]
    given = abridged(
        len(leaves), lambda i: f"${names[leaves[i]]} = {lines.value(leaves[i])}$", ", ", 40
    )
    yield from (Heading("Forward pass"), Prose(f"Start from {given or 'constants'}."))
    yield from (ValueEquation(lines, node) for node in names if node.op is not None)


def _backward(lines: SolvedGraph) -> Iterator[DocumentBlock]:
    """The same additions as `backward`, in the same order, and so the same numbers."""
    sheet = lines.sheet
    expected = Counter(source for node in sheet.nodes for source in node.inputs)
    arrived = dict.fromkeys(sheet.names, 0)
    grad = dict.fromkeys(sheet.names, 0.0) | {sheet.output: 1.0}
    yield Heading("Backward pass")
    used = {node.op for node in sheet.nodes}
    yield Prose(
        "In reverse topological order: a node passes on its gradient once all of it has arrived."
        + "".join(f" {meaning}" for kinds, meaning in _GLOSSARY if used.intersection(kinds))
    )
    yield NodeEquation(lines, "backward", sheet.output, 1.0)
    for share in sheet.shares:
        node = share.user.inputs[share.position]
        arrived[node] += 1
        yield ShareEquation(lines, share, grad[node], arrived[node], expected[node])
        grad[node] = share.total
    yield from (Heading("Result"), Prose("The gradient at each leaf."))
    yield from (NodeEquation(lines, "result", node, grad[node]) for node in grad if node.op is None)
