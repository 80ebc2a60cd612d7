"""explain: the forward and the backward pass of any expression, step by step."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterator

from .... import ops
from ....core.graph import all_nodes, require_fresh, require_value
from ....engine import Value
from ....sheet.graph import GraphSheet
from ....sheet.graph_lines import GraphLines, NodeStep, ShareStep, ValueStep
from ....sheet.precision import Precision
from ....sheet.writing.document import Block, Heading, Prose
from ....sheet.writing.markup import factor
from ....support.arguments import as_count
from ....support.collector import collector_paused
from ....support.text import abridged
from ...pictures import folding, style
from ...pictures.graph_picture import GraphDrawing
from . import glossary
from .guesses import graph_spans
from .walkthrough import (
    FILL,
    Frame,
    Key,
    NoPageError,
    Scene,
    Slot,
    Walkthrough,
    fill_keys,
    widest_texts,
)

MOST_EDGES = 500_000
MOST_NODES_ON_A_PAGE, MOST_EDGES_ON_A_PAGE = 400, 800
_DATA, _GRAD, _WAITS = range(3)  # a node's live texts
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
    lines = GraphLines(GraphSheet(value), Precision(as_count(digits, "digits")))
    blocks = [*_forward(lines), *_backward(lines)]
    return Walkthrough(
        f"Backpropagation from ${lines.sheet.names[value]}$",
        blocks,
        lambda: _scene(lines, [block for block in blocks if isinstance(block, NodeStep)]),
    )


def _data(node: Value, lines: GraphLines) -> str:
    """As it was when it was explained: a training step may have moved the leaves since."""
    return lines.precision.text(lines.sheet.data[lines.sheet.places[node]])


def _forward(lines: GraphLines) -> Iterator[Block]:
    names = lines.sheet.names
    leaves = [node for node in names if node.op is None]
    given = abridged(
        len(leaves), lambda i: f"${names[leaves[i]]} = {_data(leaves[i], lines)}$", ", ", 40
    )
    yield from (Heading("Forward pass"), Prose(f"Start from {given or 'constants'}."))
    yield from (ValueStep(lines, node) for node in names if node.op is not None)


def _backward(lines: GraphLines) -> Iterator[Block]:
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
    yield NodeStep(lines, "backward", sheet.output, 1.0)
    for share in sheet.shares:
        node = share.user.inputs[share.position]
        arrived[node] += 1
        yield ShareStep(lines, share, grad[node], arrived[node], expected[node])
        grad[node] = share.total
    yield from (Heading("Result"), Prose("The gradient at each leaf."))
    yield from (NodeStep(lines, "result", node, grad[node]) for node in grad if node.op is None)


def _scene(lines: GraphLines, steps: list[NodeStep]) -> Scene:
    nodes, names = lines.sheet.nodes, lines.sheet.names
    edges = sum(len(node.inputs) for node in nodes)
    if len(nodes) > MOST_NODES_ON_A_PAGE or edges > MOST_EDGES_ON_A_PAGE:
        raise NoPageError(
            f"This graph is too large for a page: {len(nodes):,} nodes and {edges:,} edges, where "
            f"the limits are {MOST_NODES_ON_A_PAGE} and {MOST_EDGES_ON_A_PAGE}. Explain a smaller "
            "part, use explain_network for a network, or save as .md or .txt."
        )
    drawing = GraphDrawing(folding.whole(nodes), names, lines.precision.count)
    start: dict[Slot, str] = {}
    for node in names:
        texts = _data(node, lines) if node.op is None else "", "", ""
        start.update({(drawing.ids[node], i): text for i, text in enumerate(texts)})
    if not drawing.is_large:  # labels on the edges double the time that the layout takes
        start.update(
            {(drawing.edge_id(s.user, s.position), 0): "" for s in steps if s.user is not None}
        )
    frames = list(_frames(steps, drawing))
    for frame, (right, running) in zip(frames, graph_spans(steps)):
        frame.right, frame.running = right, running
    widest = widest_texts(start, frames)

    def look(node: Value) -> dict[str, str]:
        rows = [(name, widest[drawing.ids[node], i]) for i, name in enumerate(("data", "grad", ""))]
        return {"label": drawing.box(node, rows, live=True)}

    def edge_look(node: Value, position: int, slope: float) -> dict[str, str]:
        text = widest.get((drawing.edge_id(node, position), 0))
        return {"label": f"<{style.text(text, style.LIVE_INK)}>"} if text else {}

    output = names[lines.sheet.output]
    legend = [*fill_keys("gradient"), Key("leaf", "a leaf"), Key("oval", "a constant")]
    if not drawing.is_large:
        legend.append(Key("line", "× is the local derivative", style.LINE))
    conventions = [f"A node's grad is $∂{output}/∂node$: the sum of what its users pass back."]
    leaves = [step for step in steps if step.phase == "result"]
    words = _summary(lines, leaves), [leaf.line() for leaf in leaves]
    return Scene(drawing.picture(look, edge_look), start, frames, legend, conventions, *words)


def _summary(lines: GraphLines, leaves: list[NodeStep]) -> list[str]:
    names, output = lines.sheet.names, lines.sheet.output
    summary = [f"${names[output]} = {_data(output, lines)}$."]
    if moving := [step for step in leaves if abs(step.value) > 0]:
        top = max(moving, key=lambda step: abs(step.value))
        summary.append(
            f"No leaf matters more than ${names[top.node]}$: raising it a little "
            f"{'raises' if top.value > 0 else 'lowers'} ${names[output]}$ "
            f"${lines.precision.text(abs(top.value))}$ times as much."
        )
    return summary


def _frames(steps: list[NodeStep], drawing: GraphDrawing) -> Iterator[Frame]:
    ids = drawing.ids
    scale = style.largest(step.value for step in steps if step.phase != "forward")
    waiting: dict[Value, deque[str]] = {node: deque() for node in drawing.names}
    for step in steps:
        if step.user is not None:
            waiting[step.node].append(drawing.names[step.user])

    def status(node: Value) -> str:
        users = waiting[node]
        return (
            f"waits for {abridged(len(users), users.__getitem__, ', ', 4)}" if users else "complete"
        )

    for step in steps:
        node, here = step.node, ids[step.node]
        frame = Frame(here, owns=[here])
        frame.masks[here, _DATA if step.phase == "forward" else _GRAD] = "?"
        frame.masks[here, FILL] = ""
        at_work = node if step.phase == "forward" else step.user
        if at_work is not None and at_work.op is not None:
            frame.about = glossary.line_on(at_work.op)
        if step.phase == "forward":
            frame.lit = [drawing.edge_id(node, i) for i in range(len(node.inputs))]
            frame.lit += [ids[source] for source in node.inputs]
            frame.writes[here, _DATA] = step.result
        elif step.phase == "backward":
            if step.user is None:
                frame.writes.update({(ids[other], _WAITS): status(other) for other in waiting})
            else:
                edge = drawing.edge_id(step.user, step.position)
                frame.lit, frame.owns = [edge, ids[step.user]], [here, edge]
                waiting[node].popleft()
                if not drawing.is_large:
                    slope = step.user.slopes[step.position]
                    frame.writes[edge, 0] = f"×{factor(slope, drawing.digits)}"
                frame.writes[here, _WAITS] = status(node)
            frame.writes[here, _GRAD] = step.lines.precision.text(step.value)
            frame.writes[here, FILL] = style.themed_fill(step.value, scale)
        yield frame
