"""What each step of a graph's walk-through does to the picture."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from ....engine import Value
from ....sheet.expressions import Expr, Item, walk
from ....sheet.graph_lines import NodeEquation, ShareEquation, SolvedGraph, ValueEquation
from ....sheet.writing.markup import factor, to_text
from ....support.text import abridged
from ...pictures import style
from . import glossary
from .graph_boxes import GraphBoxes
from .guesses import graph_spans
from .scene import FILL, Frame, Key, NoPageError, Number, Scene, fill_keys, first_results

MOST_NODES_ON_A_PAGE, MOST_EDGES_ON_A_PAGE = 400, 800


def graph_scene(lines: SolvedGraph, steps: list[NodeEquation]) -> Scene:
    """The picture, and a frame for each of these steps."""
    nodes, names = lines.sheet.nodes, lines.sheet.names
    edges = sum(len(node.inputs) for node in nodes)
    if len(nodes) > MOST_NODES_ON_A_PAGE or edges > MOST_EDGES_ON_A_PAGE:
        raise NoPageError(
            f"This graph is too large for a page: {len(nodes):,} nodes and {edges:,} edges, where "
            f"the limits are {MOST_NODES_ON_A_PAGE} and {MOST_EDGES_ON_A_PAGE}. Explain a smaller "
            "part, use explain_network for a network, or save as .md or .txt."
        )
    picture = GraphBoxes(lines.sheet)
    start = {(picture.ids[node], "data"): lines.value(node) for node in nodes if node.op is None}
    frames = list(_frames(steps, picture))
    for frame, (right, running) in zip(frames, graph_spans(steps)):
        frame.right, frame.running = right, running
    legend = [*fill_keys("gradient"), Key("leaf", "a leaf"), Key("oval", "a constant")]
    legend.append(Key("line", "× is the local derivative", style.LINE))
    output = names[lines.sheet.output]
    leaves = [step for step in steps if step.phase == "result"]
    return Scene(
        picture.boxes,
        picture.lines,
        start,
        frames,
        legend,
        [f"A node's grad is $∂{output}/∂node$: the sum of what its users pass back."],
        _summary(lines, leaves),
        first_results(leaves, NodeEquation.line),
        is_seen_whole=False,
    )


def _summary(lines: SolvedGraph, leaves: list[NodeEquation]) -> list[str]:
    names, output = lines.sheet.names, lines.sheet.output
    summary = [f"${names[output]} = {lines.value(output)}$."]
    if moving := [step for step in leaves if abs(step.value) > 0]:
        top = max(moving, key=lambda step: abs(step.value))
        summary.append(
            f"No leaf matters more than ${names[top.node]}$: raising it a little "
            f"{'raises' if top.value > 0 else 'lowers'} ${names[output]}$ "
            f"${lines.precision.text(abs(top.value))}$ times as much."
        )
    return summary


def _frames(steps: list[NodeEquation], picture: GraphBoxes) -> Iterator[Frame]:
    ids, names = picture.ids, picture.sheet.names
    scale = style.largest(step.value for step in steps if step.phase != "forward")
    waiting: dict[Value, deque[str]] = {node: deque() for node in names}
    for step in steps:
        if isinstance(step, ShareEquation):
            waiting[step.node].append(to_text(names[step.user]))

    def status(node: Value) -> str:
        users = waiting[node]
        if not users:
            return "complete"
        return f"waits for {abridged(len(users), users.__getitem__, ', ', 3)}"

    for step in steps:
        box, total = ids[step.node], step.lines.precision.text(step.value)
        if isinstance(step, ValueEquation):
            frame = _forward(step, picture)
        elif isinstance(step, ShareEquation):
            frame = _backward(step, picture)
            waiting[step.node].popleft()
            frame.writes[box, "status"] = status(step.node)
        else:
            frame = Frame([box], finds=[Number(box, "grad", "grad", total)])
            if step.phase == "backward":
                frame.writes = {(ids[node], "status"): status(node) for node in waiting}
        frame.writes |= {(found.part, found.row): found.text for found in frame.finds}
        if step.phase != "forward":
            frame.masks[box, FILL] = ""
            frame.writes[box, FILL] = style.themed_fill(step.value, scale)
        at_work = step.node if step.user is None else step.user
        if isinstance(step, (ValueEquation, ShareEquation)) and at_work.op is not None:
            frame.about = glossary.line_on(at_work.op)
        frame.caption = picture.modules[at_work]
        yield frame


def _forward(step: ValueEquation, picture: GraphBoxes) -> Frame:
    box, read = picture.ids[step.node], _nodes_in(step.formula, step.node, picture)
    arrows = [picture.line_id(step.node, i) for i, x in enumerate(step.node.inputs) if x in read]
    reads = [_data(node, step.lines, picture) for node in read]
    lit = [number.part for number in reads] + arrows
    return Frame([box], lit, reads, [Number(box, "data", "data", step.result)])


def _backward(step: ShareEquation, picture: GraphBoxes) -> Frame:
    """It reads the user's gradient, and whatever the formula for the slope has in it."""
    lines, box, user = step.lines, picture.ids[step.node], picture.ids[step.user]
    arrow = picture.line_id(step.user, step.position)
    slope = factor(step.user.slopes[step.position], lines.precision.count)
    reads = [Number(user, "grad", "grad", lines.precision.text(step.share.gradient))]
    reads += [_data(node, lines, picture) for node in _nodes_in(step.slope, step.user, picture)]
    finds = [
        Number(box, "grad", "grad", lines.precision.text(step.value)),
        Number(arrow, "slope", "", f"×{slope}"),
    ]
    lit = [part for part in dict.fromkeys(number.part for number in reads) if part != box]
    return Frame([box, arrow], lit, reads, finds)


def _data(node: Value, lines: SolvedGraph, picture: GraphBoxes) -> Number:
    name = "data" if node in lines.sheet.names else ""  # a constant is just its number
    return Number(picture.ids[node], "data", name, lines.value(node))


def _nodes_in(formula: Expr, user: Value, picture: GraphBoxes) -> list[Value]:
    """The nodes that a formula of this user's reads. A constant is in it as its very own float."""
    sheet, parts = picture.sheet, list(walk(formula))
    nodes = [sheet.nodes[part.ref.at] for part in parts if isinstance(part, Item)]
    floats = {id(part) for part in parts if isinstance(part, float)}
    operands = zip(user.inputs, sheet.formula(user).operands)
    nodes += [node for node, operand in operands if id(operand) in floats]
    return list(dict.fromkeys(nodes))
