"""`draw` shows a computation graph, from its leaves on the left to its output on the right."""

from __future__ import annotations

import itertools

import graphviz

from ... import ops
from ...core.graph import all_nodes, require_value, stale_nodes
from ...engine import Value
from ...sheet.expressions import Expr, Item, OpCall, Ref
from ...sheet.formulas import op_name, show
from ...sheet.graph import node_names
from ...sheet.graph_lines import NodeSymbols
from ...sheet.precision import Precision
from ...sheet.writing.markup import factor, literal, number
from ...support.arguments import as_count
from . import folding, style
from .clusters import Cluster, clusters_of
from .picture import Picture

MOST_NODES = 1000
_LONGEST_NAME = 40
_MOST_WORK_FOR_A_CAREFUL_LAYOUT = 600  # see `_layout_work`
_QUICK_LAYOUT = {"nslimit": "0.3", "mclimit": "0.2", "splines": "line", "outputorder": "edgesfirst"}
_CLUSTER_LOOK = {"style": "rounded,filled", "color": "#aaaaaa", "fillcolor": "#0000000a"}
# The arrows say all there is to say about the operands of these ops, so they need no formula.
_OPS_WITHOUT_FORMULA = (ops.add, ops.mul, ops.total, ops.mean, ops.logsumexp, ops.dot)
# The formulas of these ops, such as a − b, do not name the op. So a box has the name too.
_OPS_WRITTEN_AS_SIGNS = (
    ops.sub,
    ops.div,
    ops.ratio,
    ops.pow,
    ops.power,
    ops.monomial,
    ops.xlogy,
    ops.known_log,
)


def draw(value: Value, max_nodes: int = 120, digits: int = 4) -> Picture:
    """Return a picture of the graph under `value`, with numbers to `digits` significant digits.

    Each node shows its data and its gradient, and each edge its local derivative. The nodes that a
    Module made stand in a box with its name. A graph of more than `max_nodes` nodes is folded, and
    its caption says what was left out.

    >>> "relu" in draw(Value(2, "x").relu()).dot
    True
    """
    if as_count(max_nodes, "max_nodes") > MOST_NODES:
        raise ValueError(f"max_nodes can be {MOST_NODES} at most: Graphviz would take minutes")
    output = require_value(value, "draw")
    return _GraphDrawing(output, max_nodes, as_count(digits, "digits")).picture()


class _GraphDrawing:
    """This writes a graph's nodes, edges and legend as DOT."""

    def __init__(self, output: Value, max_nodes: int, digits: int) -> None:
        nodes = all_nodes(output)
        self.output = output
        self.digits = digits
        self.node_count = len(nodes)
        self.shown = folding.readable_part(nodes, max_nodes)
        self.stale = stale_nodes(output)
        self.has_run_backward = output.grad != 0
        self.names = node_names(list(self.shown.edges), _LONGEST_NAME)  # a constant has none
        self.ids = {node: f"n{i}" for i, node in enumerate(self.shown.edges)}
        self.largest_gradient = style.largest(node.grad for node in self.names)
        self.is_large = _layout_work(self.shown) > _MOST_WORK_FOR_A_CAREFUL_LAYOUT
        if self.is_large:  # clusters would cost Graphviz too much time
            self.root = Cluster(nodes=list(self.shown.edges))
        else:
            self.root = clusters_of(self.shown)
        self._cluster_numbers = itertools.count()

    def picture(self) -> Picture:
        """Return the whole picture."""
        options = _QUICK_LAYOUT if self.is_large else {}
        graph = style.new_graph(
            "dot", rankdir="LR", ranksep="0.25", nodesep="0.2", label=self._legend(), **options
        )
        self._add_nodes(graph, self.root)
        for node, edges in self.shown.edges.items():
            for edge in edges:
                graph.edge(self.ids[edge.source], self.ids[node], **self._edge_look(node, edge))
        for node, count in self.shown.hidden_inputs.items():
            self._add_hidden_inputs(graph, node, count)
        return Picture(graph.source)

    def _add_nodes(self, graph: graphviz.Digraph, cluster: Cluster) -> None:
        """Add a cluster's own nodes, and then each cluster inside it."""
        for node in cluster.nodes:
            look = self._box_look(node) if node in self.names else self._constant_look(node)
            graph.node(self.ids[node], **look)
        for child in cluster.children:
            with graph.subgraph(name=f"cluster{next(self._cluster_numbers)}") as subgraph:
                label = style.label(literal(child.name), style.FAINT)
                # The name goes on the right, since arrows from shared weights come in on the left.
                subgraph.attr(label=label, labeljust="r", labelloc="t", **_CLUSTER_LOOK)
                self._add_nodes(subgraph, child)

    def _add_hidden_inputs(self, graph: graphviz.Digraph, node: Value, count: int) -> None:
        """Add a note such as "… 7 more inputs", with a dotted arrow to the node."""
        more = "more " if self.shown.edges[node] else ""
        inputs = "inputs" if count > 1 else "input"
        note_id = f"{self.ids[node]}more"
        graph.node(note_id, style.label(f"… {count:,} {more}{inputs}", style.FAINT), shape="plain")
        graph.edge(note_id, self.ids[node], style="dotted")

    def _constant_look(self, node: Value) -> dict[str, str]:
        return {
            "label": style.label(number(node.data, self.digits), style.FAINT),
            "shape": "ellipse",
            "color": "#cccccc",
            "width": "0.3",
            "height": "0.3",
            "margin": "0.03",
        }

    def _box_look(self, node: Value) -> dict[str, str]:
        look = {
            "label": style.box_label(self.names[node], self._description(node), self._rows(node)),
            "shape": "box",
            "style": "filled,rounded",
            "fillcolor": style.fill(node.grad, self.largest_gradient),
            "margin": "0.07,0.03",
        }
        if node.op is None:
            look.update(style="filled", color=style.INK, penwidth="1.6")
        if node is self.output:
            look.update(peripheries="2", color=style.INK)
        if node in self.stale:
            look.update(style="filled,dashed,rounded")
        return look

    def _rows(self, node: Value) -> list[tuple[str, str]]:
        has_gradient = self.has_run_backward or node.grad != 0
        gradient = number(node.grad, self.digits) if has_gradient else "not yet"
        rows = [("data", number(node.data, self.digits)), ("grad", gradient)]
        if node in self.stale:
            rows.append(("", "stale"))
        return rows

    def _description(self, node: Value) -> str:
        """Return a node's op, or its formula where the order of the operands matters."""
        if node.op is None:
            return "leaf"
        if node in self.shown.terms_of_sum:
            return f"sum of {self.shown.terms_of_sum[node]:,}"
        needs_formula = len(node.inputs) > 1 and node.op not in _OPS_WITHOUT_FORMULA
        if not needs_formula or node in self.shown.hidden_inputs:
            return op_name(node.op)
        formula = self._formula(node.op, node)
        if node.op in _OPS_WRITTEN_AS_SIGNS:
            return f"{op_name(node.op)}:  {formula}"
        return formula

    def _formula(self, op: ops.Op, node: Value) -> str:
        """Return the op applied to the names of the node's inputs, or to the constants' numbers."""
        names = {}
        operands: list[Expr] = []
        for position, source in enumerate(node.inputs):
            if source in self.names:
                names[position] = self.names[source]
                operands.append(Item(Ref("value", position)))
            else:
                operands.append(source.data)
        return show(OpCall(op, tuple(operands)), NodeSymbols(names, Precision(self.digits)))

    def _edge_look(self, node: Value, edge: folding.Edge) -> dict[str, str]:
        if edge.source not in self.names:  # a constant has no gradient
            return {}
        look = {"label": style.label(f" ×{factor(edge.slope, self.digits)} ", style.SOFT_INK)}
        if self.has_run_backward:
            stroke = style.stroke(node.grad * edge.slope, self.largest_gradient)
            look.update(color=stroke.color, penwidth=stroke.penwidth)
        return look

    def _legend(self) -> str:
        notes = [
            "Square boxes are leaves (weights); ovals are constants; the output has two frames.",
            "An edge shows its local derivative (×), and has the colour of the gradient it "
            "carries.",
        ]
        if self.root.children:
            notes.append("A grey box holds one call of a module.")
        if not self.has_run_backward:
            notes.append("Call backward() to fill in the gradients.")
        if self.stale:
            notes.append("Dashed nodes are stale: an input has changed since they were computed.")
        if not self.shown.is_whole:
            left_out = self.node_count - len(self.shown.edges)
            notes.append(
                f"Folded: {left_out:,} of {self.node_count:,} nodes are left out "
                "(long sums, wide ops and nodes far from the output)."
            )
        return style.legend("gradient" if self.largest_gradient > 0 else None, notes)


def _layout_work(graph: folding.Subgraph) -> int:
    """Estimate Graphviz's work. It places each node, and each edge in every column it crosses."""
    depths = graph.depths()
    work = len(depths)
    for node, edges in graph.edges.items():
        work += sum(depths[edge.source] - depths[node] for edge in edges)
    return work
