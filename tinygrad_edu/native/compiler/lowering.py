"""From a trace to a graph."""

from collections.abc import Sequence

from ... import ops
from ..recorder import CONSTANT, DETACH, INPUT, Trace
from .graph import Application, Graph, Matrix, Node, Scan, Source
from .layout import Row, Sums, WeightLayout
from .scans import Operand, Repeat, repeats
from .symbols import compute, one_hot, slopes


def lowered(trace: Trace, layout: WeightLayout, *, with_scans: bool = True) -> Graph:
    """The graph whose results are the traced outputs.

    Dense layers become matrix products, and long loops become scans if the back end has those.
    """
    nodes = _Nodes(trace, layout)
    rows = {row.step: (sums, matrix) for sums, matrix in layout.layers for row in sums.rows}
    absorbed = {step for sums, _ in layout.layers for row in sums.rows for step in row.absorbed}
    loops = repeats(trace, absorbed | rows.keys()) if with_scans else ()
    loop_at = {int(loop.steps[0, 0]): loop for loop in loops}
    done = 0  # the steps before this one have been lowered
    for step, (kind, operands) in enumerate(trace.steps):
        if step < done or kind is INPUT or kind is CONSTANT or step in absorbed:
            continue
        if step in loop_at:
            nodes.add_loop(loop_at[step])
            done = int(loop_at[step].steps[-1, -1]) + 1
        elif step in rows:
            nodes.add_row(step, *rows[step])
        else:
            nodes[step] = _computed(nodes.graph, kind, nodes.of(operands))
    nodes.graph.results = nodes.of(trace.outputs)
    return nodes.graph


class _Nodes(dict[int, Node]):
    """The node for each step. A weight, a constant or a loop's result gets one when it is used."""

    def __init__(self, trace: Trace, layout: WeightLayout) -> None:
        self.trace, self.layout, self.graph = trace, layout, Graph(trace.inputs)
        self.update(enumerate(self.graph.inputs))
        self.products: dict[int, tuple[Row, Node]] = {}
        self.in_loops: dict[int, tuple[Node, int, int]] = {}  # the loop, the result and the turn

    def of(self, steps: Sequence[int]) -> list[Node]:
        return [self[step] for step in steps]

    def __missing__(self, step: int) -> Node:
        if step < 0:
            self[step] = self.graph.node("weight", (), int(self.layout.addresses[~step]))
        elif step in self.in_loops:
            self[step] = self.graph.item_of(*self.in_loops[step])
        else:
            self[step] = self.graph.constant(self.trace.constants[step])
        return self[step]

    def add_row(self, step: int, sums: Sums, matrix: Matrix) -> None:
        """One unit of a dense layer. The first brings the product for them all."""
        graph = self.graph
        if step not in self.products:
            risks: list[Node] = []
            if sums.lookup is None:
                inputs = self.of(sums.inputs)
            else:
                inputs = one_hot(graph, self[sums.lookup], len(sums.inputs), risks)
            items = graph.items("product", inputs, matrix, len(sums.rows))
            self.products.update((row.step, (row, item)) for row, item in zip(sums.rows, items))
            _check(graph, risks)
        row, item = self.products[step]
        others = [graph.fold(ops.mul, self.of(factors)) for factors in row.others]
        self[step] = graph.fold(ops.add, [item, *others])

    def add_loop(self, loop: Repeat) -> None:
        body, sources = Graph(), dict[Node, Source]()
        turns, period = loop.steps.shape
        inner: dict[int, Node] = {}  # by position
        outer: dict[tuple[Node, ...], Node] = {}

        def node_for(operand: Operand) -> Node:
            if operand.position is not None:
                # A number from several turns back is handed on through each turn between.
                for position in range(operand.position, 0, period):
                    if position not in inner:
                        inner[position] = body.new_input()
                return inner[operand.position]
            nodes = tuple(self.of(operand.steps))
            if len(nodes) == 1 and nodes[0].number is not None:
                return body.constant(nodes[0].number)
            if nodes not in outer:
                outer[nodes] = body.new_input()
                sources[outer[nodes]] = Source("fixed" if len(nodes) == 1 else "each", nodes)
            return outer[nodes]

        for position, operands in enumerate(loop.operands):
            kind = self.trace.steps[loop.steps[0, position]][0]
            inner[position] = _computed(body, kind, list(map(node_for, operands)))
        for position, node in inner.items():
            if position < 0:
                first = self[int(loop.before[position])]
                sources[node] = Source("carried", (first,), inner[position + period])
        results = [inner[position] for position in loop.used_later]
        scan = self.graph.scan(Scan(body, sources, results, turns))
        for result, position in enumerate(loop.used_later):
            for turn, step in enumerate(loop.steps[:, position].tolist()):
                self.in_loops[step] = scan, result, turn


def _computed(graph: Graph, kind: ops.Op | str, inputs: list[Node]) -> Node:
    """The node for one step, and the checks on it."""
    if not isinstance(kind, ops.Op):
        assert kind is DETACH
        return graph.node("alias", tuple(inputs))
    risks: list[Node] = []
    node = compute(graph, kind, inputs, risks)
    if not kind.is_built_in:  # eager mode runs its rule at once, which may raise
        risks += slopes(graph, Application(kind, tuple(inputs)), node, risks)
    _check(graph, risks)
    return node


def _check(graph: Graph, risks: list[Node]) -> None:
    for node in risks:
        if node.number is None or node.number * 0 != 0:
            graph.node("check", (node,))
