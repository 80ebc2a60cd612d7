"""Lowering turns a trace, which has the user's ops, into a graph of simpler ones.

    mean(x0, x1)                 v0 = add x0 x1
    log of that          →       v1 = div v0 2
                                 v2 = log v1
                                 check v2

An op that can raise an error in eager mode gets a `check`. A dense layer becomes one matrix
product, and a long loop becomes one scan.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ... import ops
from ..recorder import CONSTANT, DETACH, INPUT, Trace
from .dense_layers import Unit
from .expansions import one_hot
from .graph import Application, Graph, Node, Scan, Source
from .layout import PlacedLayer, WeightLayout
from .scans import InnerOperand, OuterOperand, TracedLoop
from .symbols import compute, slopes


def lowered(trace: Trace, layout: WeightLayout, loops: list[TracedLoop]) -> Graph:
    """Return the graph whose results are the trace's outputs."""
    lowering = _Lowering(trace, layout)
    graph = lowering.graph
    loop_from = {int(loop.steps[0, 0]): loop for loop in loops}
    end_of_loop = 0  # the steps before this one were lowered along with the latest loop
    for step, (kind, operands) in enumerate(trace.steps):
        if step < end_of_loop or kind is INPUT or kind is CONSTANT:
            continue
        if step in loop_from:
            lowering.add_loop(loop_from[step])
            end_of_loop = int(loop_from[step].steps[-1, -1]) + 1
        elif step in lowering.units:
            lowering.add_unit(step)
        elif step not in layout.steps_in_layers:
            lowering.nodes[step] = _lower_step(graph, kind, lowering.nodes_for(operands))
    graph.results = lowering.nodes_for(trace.outputs)
    return graph


class _UnitInLayer(NamedTuple):
    unit: Unit
    placed: PlacedLayer


class _LoopResult(NamedTuple):
    loop: Node
    result: int
    iteration: int


class _Lowering:
    """This holds the graph so far, and the node for each step that has been lowered."""

    def __init__(self, trace: Trace, layout: WeightLayout) -> None:
        self.trace = trace
        self.layout = layout
        self.graph = Graph(trace.inputs)
        # Each of these tables is looked up by a step.
        self.nodes = dict(enumerate(self.graph.inputs))
        self.units = {
            unit.step: _UnitInLayer(unit, placed)
            for placed in layout.layers
            for unit in placed.layer.units
        }
        self.weighted_sums: dict[int, Node] = {}  # a unit's item of its layer's product
        self.loop_results: dict[int, _LoopResult] = {}

    def nodes_for(self, steps: Sequence[int]) -> list[Node]:
        """Return the node for each of these steps."""
        nodes = self.nodes
        return [nodes[step] if step in nodes else self._add_leaf(step) for step in steps]

    def _add_leaf(self, step: int) -> Node:
        """Make the node for a weight, a loop's result or a constant, now that it is used."""
        if step < 0:
            node = self.graph.node("weight", (), int(self.layout.addresses[~step]))
        elif step in self.loop_results:
            node = self.graph.scan_item(*self.loop_results[step])
        else:
            node = self.graph.constant(self.trace.constants[step])
        self.nodes[step] = node
        return node

    def add_unit(self, step: int) -> None:
        """Lower one unit of a dense layer. The first unit brings the product for them all."""
        unit, placed = self.units[step]
        if step not in self.weighted_sums:
            self._add_product(placed)
        others = [self.graph.fold(ops.mul, self.nodes_for(term)) for term in unit.other_terms]
        self.nodes[step] = self.graph.fold(ops.add, [self.weighted_sums[step], *others])

    def _add_product(self, placed: PlacedLayer) -> None:
        layer, matrix = placed
        to_check: list[Node] = []
        if layer.lookup is None:
            inputs = self.nodes_for(layer.units[0].inputs)
        else:
            (index,) = self.nodes_for([layer.lookup])
            inputs = one_hot(self.graph, index, matrix.input_count, to_check)
        items = self.graph.items("product", inputs, matrix, matrix.output_count)
        for unit, item in zip(layer.units, items):
            self.weighted_sums[unit.step] = item
        _add_checks(self.graph, to_check)

    def add_loop(self, loop: TracedLoop) -> None:
        """Lower a whole loop to one scan."""
        scan = self.graph.scan(_LoopBody(self, loop).as_scan())
        for result, position in enumerate(loop.used_later):
            for iteration, step in enumerate(loop.steps[:, position].tolist()):
                self.loop_results[step] = _LoopResult(scan, result, iteration)


class _LoopBody:
    """This lowers one iteration of a loop, to a graph of its own."""

    def __init__(self, outside: _Lowering, loop: TracedLoop) -> None:
        self.outside = outside
        self.loop = loop
        self.iterations, self.period = loop.steps.shape
        self.body = Graph()
        self.sources: dict[Node, Source] = {}
        self.nodes: dict[int, Node] = {}  # by position. Below 0, it is a carried input
        self.outer_inputs: dict[tuple[Node, ...], Node] = {}  # by the nodes that they stand for

    def as_scan(self) -> Scan:
        """Lower the body, and say where each of its inputs comes from."""
        for position, operands in enumerate(self.loop.operands):
            kind, _ = self.outside.trace.steps[self.loop.steps[0, position]]
            inputs = [
                self._inner(operand) if isinstance(operand, InnerOperand) else self._outer(operand)
                for operand in operands
            ]
            self.nodes[position] = _lower_step(self.body, kind, inputs)
        for position, node in self.nodes.items():
            if position < 0:
                (initial,) = self.outside.nodes_for([int(self.loop.steps_before[position])])
                following = self.nodes[position + self.period]
                self.sources[node] = Source("carried", (initial,), following)
        results = [self.nodes[position] for position in self.loop.used_later]
        return Scan(self.body, self.sources, results, self.iterations)

    def _inner(self, operand: InnerOperand) -> Node:
        # A number from several iterations back is carried through each iteration in between.
        for position in range(operand.position, 0, self.period):
            if position not in self.nodes:
                self.nodes[position] = self.body.new_input()
        return self.nodes[operand.position]

    def _outer(self, operand: OuterOperand) -> Node:
        nodes = tuple(self.outside.nodes_for(operand.steps))
        is_invariant = len(nodes) == 1
        if is_invariant and nodes[0].number is not None:
            return self.body.constant(nodes[0].number)
        if nodes not in self.outer_inputs:
            node = self.outer_inputs[nodes] = self.body.new_input()
            self.sources[node] = Source("invariant" if is_invariant else "per_iteration", nodes)
        return self.outer_inputs[nodes]


def _lower_step(graph: Graph, kind: ops.Op | str, inputs: list[Node]) -> Node:
    """Return the node for one step, and add the checks that it needs."""
    if not isinstance(kind, ops.Op):
        assert kind is DETACH
        return graph.node("alias", tuple(inputs))
    to_check: list[Node] = []
    node = compute(graph, kind, inputs, to_check)
    if not kind.is_built_in:  # eager mode finds its slopes at once, and that may raise too
        partials = slopes(graph, Application(kind, tuple(inputs)), node, to_check)
        to_check += partials
    _add_checks(graph, to_check)
    return node


def _add_checks(graph: Graph, nodes: list[Node]) -> None:
    for node in nodes:
        if node.number is None or not math.isfinite(node.number):
            graph.node("check", (node,))
