"""draw: the computation graph, from left to right."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import graphviz

from ... import ops
from ...core.graph import all_nodes, require_value, stale_nodes
from ...engine import Value
from ...sheet.expressions import Item, OpCall, Ref
from ...sheet.formulas import show
from ...sheet.graph import node_names
from ...sheet.graph_lines import NodeSymbols, op_name
from ...sheet.precision import Precision
from ...sheet.writing.markup import factor, literal, number
from ...support.arguments import as_count
from . import folding, style
from .boxes import Box, boxes_of
from .picture import Picture

MOST_NODES = 1000
NOT_YET = "not yet"
_LONGEST_NAME = 40
_MOST_POINTS_LAID_OUT_WITH_CARE = 600
_QUICK_LAYOUT = {"nslimit": "0.3", "mclimit": "0.2", "splines": "line", "outputorder": "edgesfirst"}
_BOX = {"style": "rounded,filled", "color": "#aaaaaa", "fillcolor": "#0000000a"}
_ORDER_IS_PLAIN = (ops.add, ops.mul, ops.total, ops.mean, ops.logsumexp, ops.dot)
# These are not written by their names, so a box has the name too.
_SPELLED = (ops.sub, ops.div, ops.ratio, ops.pow, ops.power, ops.monomial, ops.xlogy, ops.known_log)


def draw(value: Value, max_nodes: int = 120, digits: int = 4) -> Picture:
    """The graph under `value`: data and gradient on each node, local derivatives on the edges.

    The nodes that a Module made stand in a box with its name. A graph of more than `max_nodes`
    nodes is folded, and its caption says what was left out.

    >>> "relu" in draw(Value(2, "x").relu()).dot
    True
    """
    if as_count(max_nodes, "max_nodes") > MOST_NODES:
        raise ValueError(f"max_nodes can be {MOST_NODES} at most: Graphviz would take minutes")
    nodes = all_nodes(require_value(value, "draw"))
    view, stale = folding.choose(nodes, max_nodes), stale_nodes(value)
    has_run = value.grad != 0
    drawing = GraphDrawing(
        view, node_names(list(view.inputs), _LONGEST_NAME), as_count(digits, "digits")
    )
    scale = style.largest(node.grad for node in drawing.names)

    def look(node: Value) -> dict[str, str]:
        gradient = number(node.grad, digits) if has_run or node.grad != 0 else NOT_YET
        rows = [("data", number(node.data, digits)), ("grad", gradient)]
        if node in stale:
            rows.append(("", "stale"))
        outline = {"style": "filled,dashed,rounded"} if node in stale else {}
        return {
            "label": drawing.box(node, rows),
            "fillcolor": style.fill(node.grad, scale),
            **outline,
        }

    def edge_look(node: Value, position: int, slope: float) -> dict[str, str]:
        carried = style.stroke(node.grad * slope, scale) if has_run else {}
        return {"label": f"<{style.text(f' ×{factor(slope, digits)} ', '#444444')}>", **carried}

    notes = [
        "Square boxes are leaves (weights); ovals are constants; the output has two frames.",
        "An edge shows its local derivative (×), and has the colour of the gradient it carries.",
    ]
    if drawing.boxes.boxes and not drawing.is_large:
        notes.append("A grey box holds one call of a module.")
    if not has_run:
        notes.append("Call backward() to fill in the gradients.")
    if stale:
        notes.append("Dashed nodes are stale: an input has changed since they were computed.")
    if not view.is_whole:
        notes.append(
            f"Folded: {len(nodes) - len(view.inputs):,} of {len(nodes):,} nodes are left out "
            "(long sums, wide ops and nodes far from the output)."
        )
    return drawing.picture(look, edge_look, style.legend("gradient", notes, coloured=scale > 0))


class GraphDrawing:
    """The shapes and arrows of a graph."""

    def __init__(self, view: folding.View, names: dict[Value, str], digits: int) -> None:
        self.view, self.names, self.digits = view, names, digits
        self.ids = {node: f"n{i}" for i, node in enumerate(view.inputs)}
        self.is_large = _layout_points(view) > _MOST_POINTS_LAID_OUT_WITH_CARE
        self.boxes = boxes_of(view)
        self.output = next(reversed(view.inputs))

    def edge_id(self, node: Value, position: int) -> str:
        """The id of the arrow from that operand."""
        return f"{self.ids[node]}e{position}"

    def box(self, node: Value, rows: list[tuple[str, str]]) -> str:
        """A node's label, with its op, and its formula where the order of operands matters."""
        kind = "leaf" if node.op is None else op_name(node.op)
        if node in self.view.sums:
            kind = f"sum of {self.view.sums[node]:,}"
        elif (
            len(node.inputs) > 1
            and node.op not in _ORDER_IS_PLAIN
            and node not in self.view.hidden_inputs
        ):
            formula = self._formula(node)
            kind = f"{kind}:  {formula}" if node.op in _SPELLED else formula
        return style.box(self.names[node], kind, rows)

    def _formula(self, node: Value) -> str:
        assert node.op is not None
        inputs = list(enumerate(node.inputs))
        names = {i: self.names[x] for i, x in inputs if x in self.names}
        operands = tuple(Item(Ref("value", i)) if i in names else x.data for i, x in inputs)
        return show(OpCall(node.op, operands), NodeSymbols(names, Precision(self.digits)))

    def picture(
        self,
        look: Callable[[Value], dict[str, str]],
        edge_look: Callable[[Value, int, float], dict[str, str]],
        caption: str = "",
    ) -> Picture:
        """`look` and `edge_look` give the attributes of each named node, and of its arrows."""
        graph = style.new_graph(
            "dot",
            rankdir="LR",
            ranksep="0.25",
            nodesep="0.2",
            label=caption,
            **(_QUICK_LAYOUT if self.is_large else {}),
        )

        def fill(frame: graphviz.Digraph, box: Box) -> None:
            for node in box.nodes:
                looks = {**self._shape(node), **(look(node) if node in self.names else {})}
                frame.node(self.ids[node], id=self.ids[node], **looks)
            for inner in box.boxes:
                with frame.subgraph(name=f"cluster{next(counter)}") as cluster:
                    label = f"<{style.text(literal(inner.name), style.FAINT)}>"
                    # On the right, since the arrows from shared weights come in on the left.
                    cluster.attr(label=label, labeljust="r", labelloc="t", **_BOX)
                    fill(cluster, inner)

        counter = itertools.count()
        # Boxes cost the layout much time, which a large graph does not have.
        fill(graph, Box(nodes=list(self.ids)) if self.is_large else self.boxes)
        for node, edges in self.view.inputs.items():
            for position, source, slope in edges:
                attributes = edge_look(node, position, slope) if source in self.names else {}
                graph.edge(
                    self.ids[source], self.ids[node], id=self.edge_id(node, position), **attributes
                )
        for node, count in self.view.hidden_inputs.items():
            more = "more " if self.view.inputs[node] else ""
            inputs = "inputs" if count > 1 else "input"
            label = f"<{style.text(f'… {count:,} {more}{inputs}', style.FAINT)}>"
            graph.node(f"{self.ids[node]}more", label, shape="plain")
            graph.edge(f"{self.ids[node]}more", self.ids[node], style="dotted")
        return Picture(graph.source)

    def _shape(self, node: Value) -> dict[str, str]:
        if node not in self.names:
            label = f"<{style.text(number(node.data, self.digits), style.FAINT)}>"
            return {
                "label": label,
                "shape": "ellipse",
                "color": "#cccccc",
                "width": "0.3",
                "height": "0.3",
                "margin": "0.03",
            }
        shape = {
            "shape": "box",
            "style": "filled,rounded",
            "fillcolor": "#ffffff",
            "margin": "0.07,0.03",
        }
        if node.op is None:
            shape.update(style="filled", color=style.INK, penwidth="1.6")
        if node is self.output:
            shape.update(peripheries="2", color=style.INK)
        return shape


def _layout_points(view: folding.View) -> int:
    """Roughly Graphviz's work: it places each node, and each edge in every column it crosses."""
    column = dict.fromkeys(view.inputs, 0)  # counted from the output
    for node in reversed(view.inputs):
        for _, source, _ in view.inputs[node]:
            column[source] = max(column[source], column[node] + 1)
    spans = (
        column[edge[1]] - column[node] for node, edges in view.inputs.items() for edge in edges
    )
    return len(column) + sum(spans)
