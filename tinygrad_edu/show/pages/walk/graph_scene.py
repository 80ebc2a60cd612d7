"""This says what each step of a graph's walk-through does to the picture."""

from __future__ import annotations

from collections import deque

from ....engine import Value
from ....sheet.expressions import Expr, Item, walk
from ....sheet.graph_lines import NodeEquation, ShareEquation, SolvedGraph, ValueEquation
from ....sheet.writing.markup import factor, to_text
from ....support.text import abridged
from ...pictures import style
from . import glossary
from .graph_boxes import GraphBoxes
from .guesses import GraphGuesses
from .scene import (
    FILL,
    Frame,
    LegendEntry,
    NoPageError,
    Scene,
    StepNumber,
    first_results,
    legend_of_boxes,
)

MOST_NODES_ON_A_PAGE = 400
MOST_EDGES_ON_A_PAGE = 800


def graph_scene(graph: SolvedGraph, steps: list[NodeEquation]) -> Scene:
    """Return the picture, with a frame for each of these steps."""
    sheet = graph.sheet
    _require_small(sheet.nodes)
    picture = GraphBoxes(sheet)
    frame_maker = _FrameMaker(graph, picture, steps)
    leaves = [node for node in sheet.nodes if node.op is None]
    results = [step for step in steps if step.phase == "result"]
    output = sheet.names[sheet.output]
    return Scene(
        boxes=picture.boxes,
        lines=picture.lines,
        start={(picture.ids[leaf], "data"): graph.value(leaf) for leaf in leaves},
        frames=[frame_maker.next_frame(step) for step in steps],
        legend=[
            *legend_of_boxes("gradient"),
            LegendEntry("leaf", "a leaf"),
            LegendEntry("oval", "a constant"),
            LegendEntry("line", "× is the local derivative", style.LINE),
        ],
        conventions=[f"A node's grad is $∂{output}/∂node$: the sum of what its users pass back."],
        summary=_summary(graph, results),
        results=first_results(results, NodeEquation.line),
        is_seen_whole=False,
    )


def _require_small(nodes: list[Value]) -> None:
    edges = sum(len(node.inputs) for node in nodes)
    if len(nodes) > MOST_NODES_ON_A_PAGE or edges > MOST_EDGES_ON_A_PAGE:
        raise NoPageError(
            f"This graph is too large for a page: {len(nodes):,} nodes and {edges:,} edges, where "
            f"the limits are {MOST_NODES_ON_A_PAGE} and {MOST_EDGES_ON_A_PAGE}. Explain a smaller "
            "part, use explain_network for a network, or save as .md or .txt."
        )


def _summary(graph: SolvedGraph, results: list[NodeEquation]) -> list[str]:
    """Give the output's value, and name the leaf with the largest gradient."""
    names = graph.sheet.names
    output = graph.sheet.output
    summary = [f"${names[output]} = {graph.value(output)}$."]
    nonzero = [step for step in results if abs(step.value) > 0]
    if nonzero:
        largest = max(nonzero, key=lambda step: abs(step.value))
        moves = "raises" if largest.value > 0 else "lowers"
        summary.append(
            f"No leaf matters more than ${names[largest.node]}$: raising it a little {moves} "
            f"${names[output]}$ ${graph.precision.text(abs(largest.value))}$ times as much."
        )
    return summary


class _FrameMaker:
    """This makes the frames in order, since a node's status depends on the steps before."""

    def __init__(self, graph: SolvedGraph, picture: GraphBoxes, steps: list[NodeEquation]) -> None:
        self.graph = graph
        self.picture = picture
        self.guesses = GraphGuesses(graph)
        self.largest_gradient = style.largest(x.value for x in steps if x.phase != "forward")
        # For each node, these are the names of the users that have yet to pass it their share.
        names = graph.sheet.names
        self.awaited: dict[Value, deque[str]] = {node: deque() for node in names}
        for step in steps:
            if isinstance(step, ShareEquation):
                self.awaited[step.node].append(to_text(names[step.user]))

    def next_frame(self, step: NodeEquation) -> Frame:
        """Return the frame of the next step."""
        if isinstance(step, ValueEquation):
            frame = self._forward_frame(step)
        elif isinstance(step, ShareEquation):
            frame = self._backward_frame(step)
        else:
            frame = self._gradient_frame(step)
        for found in frame.finds:
            frame.writes[found.part, found.row] = found.text
        if step.phase != "forward":
            box = self.picture.ids[step.node]
            frame.masks[box, FILL] = ""  # the colour would give the sign away
            frame.writes[box, FILL] = style.themed_fill(step.value, self.largest_gradient)
        return frame

    def _forward_frame(self, step: ValueEquation) -> Frame:
        """A node's value is computed from its inputs."""
        node = step.node
        box = self.picture.ids[node]
        read = self._nodes_in(step.formula, node)
        arrows = [self.picture.line_id(node, i) for i, x in enumerate(node.inputs) if x in read]
        return Frame(
            focus=[box],
            lit=[self.picture.ids[source] for source in read] + arrows,
            reads=[self._data_of(source) for source in read],
            finds=[StepNumber(box, "data", "data", step.result)],
            about=glossary.about(node.op),
            caption=self.picture.captions[node],
            right=[self.guesses.for_value(step)],
        )

    def _backward_frame(self, step: ShareEquation) -> Frame:
        """A user's gradient, times a slope, goes back along one arrow."""
        user = step.user
        box = self.picture.ids[step.node]
        arrow = self.picture.line_id(user, step.position)
        slope = factor(user.slopes[step.position], self.graph.precision.count)
        reads = [self._grad_of(user, step.share.gradient)]
        reads += [self._data_of(node) for node in self._nodes_in(step.slope, user)]
        parts_read = dict.fromkeys(number.part for number in reads)
        self.awaited[step.node].popleft()
        share, sum_so_far = self.guesses.for_share(step)
        return Frame(
            focus=[box, arrow],
            lit=[part for part in parts_read if part != box],
            reads=reads,
            finds=[
                self._grad_of(step.node, step.value),
                StepNumber(arrow, "slope", "", f"×{slope}"),
            ],
            writes={(box, "status"): self._status(step.node)},
            about=glossary.about(user.op),
            caption=self.picture.captions[user],
            right=[share],
            running=[sum_so_far],
        )

    def _gradient_frame(self, step: NodeEquation) -> Frame:
        """A gradient is just stated: the output's own 1, or a leaf's at the end."""
        frame = Frame(
            focus=[self.picture.ids[step.node]],
            finds=[self._grad_of(step.node, step.value)],
            caption=self.picture.captions[step.node],
            right=[self.guesses.for_gradient(step)],
        )
        if step.phase == "backward":  # the pass begins, so each node says what it waits for
            for node in self.awaited:
                frame.writes[self.picture.ids[node], "status"] = self._status(node)
        return frame

    def _status(self, node: Value) -> str:
        users = self.awaited[node]
        if not users:
            return "complete"
        return f"waits for {abridged(len(users), lambda i: users[i], ', ', 3)}"

    def _data_of(self, node: Value) -> StepNumber:
        name = "data" if node in self.graph.sheet.names else ""  # a constant is just its number
        return StepNumber(self.picture.ids[node], "data", name, self.graph.value(node))

    def _grad_of(self, node: Value, gradient: float) -> StepNumber:
        text = self.graph.precision.text(gradient)
        return StepNumber(self.picture.ids[node], "grad", "grad", text)

    def _nodes_in(self, formula: Expr, user: Value) -> list[Value]:
        """Return the nodes that a formula for the value or for a slope of `user` reads."""
        sheet = self.graph.sheet
        parts = list(walk(formula))
        nodes = [sheet.nodes[part.ref.at] for part in parts if isinstance(part, Item)]
        # A constant stands in a formula as a plain float. Its identity tells it from an equal
        # number that belongs to the op's rule.
        float_ids = {id(part) for part in parts if isinstance(part, float)}
        for source, operand in zip(user.inputs, sheet.formula(user).operands):
            if id(operand) in float_ids:
                nodes.append(source)
        return list(dict.fromkeys(nodes))
