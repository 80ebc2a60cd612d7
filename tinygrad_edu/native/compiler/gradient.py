"""Reverse-mode differentiation adds the backward pass to a graph, as more nodes.

    v0 = mul x0 x1               v0 = mul x0 x1
    v1 = sin v0          →       v1 = sin v0
    results v1                   v2 = cos v0          the slope of sin, from its own rule
                                 v3 = mul v2 x1       ∂v1/∂x0
                                 v4 = mul v2 x0       ∂v1/∂x1
                                 results v1 v3 v4

It is the algorithm of `Value.backward`, which here makes a node wherever that computes a number.
"""

from collections.abc import Iterable, Iterator

from ... import ops
from .graph import Application, Graph, Matrix, Node, Scan, Source, append_in_order
from .symbols import slopes


def with_gradients(graph: Graph, wanted: list[Node]) -> Graph:
    """Return the graph with more results: the slope of its first result for each wanted node."""
    graph = graph.copy()
    gradients = _BackwardPass(graph, wanted).run({graph.results[0]: graph.one})
    graph.results = graph.results + [gradients.get(node, graph.zero) for node in wanted]
    return graph


def with_training(graph: Graph, trained_size: int) -> Graph:
    """Return the graph with side effects that add seed·∂result/∂w to each weight's gradient.

    That is done for the weights whose addresses are below `trained_size`. The side effects come
    last of all, so that plain gradient descent can add straight to the weights.
    """
    graph = graph.copy()
    weights = [node for node in graph.nodes if node.kind == "weight" and node.index < trained_size]
    weights.sort(key=lambda node: node.index)
    seed = graph.node("seed", ())
    backward = _BackwardPass(graph, weights, trained_size)
    gradients = backward.run({graph.results[0]: seed})
    for matrix, factors in backward.outer_factors.items():
        graph.node("add_outer", tuple(factors), matrix)
    for weight in weights:
        if weight in gradients:
            graph.node("add_gradient", (gradients[weight],), weight.index)
    return graph


class _BackwardPass:
    """This adds the nodes for the gradients of the `wanted` nodes, and of the trained matrices."""

    def __init__(self, graph: Graph, wanted: Iterable[Node], trained_size: int = 0) -> None:
        self.graph = graph
        self.trained_size = trained_size
        self.forward = graph.nodes.copy()
        self.active = self._active_nodes(wanted)
        self.gradients: dict[Node, Node] = {}
        self.outer_factors: dict[Matrix, list[Node]] = {}  # the inputs for an "add_outer" node

    def run(self, seeds: dict[Node, Node]) -> dict[Node, Node]:
        """Start from the gradients in `seeds`, and return the gradient of each node reached."""
        slopes_of = self._add_slopes()
        self.gradients.update(seeds)
        scan_items: dict[Node, list[Node]] = {}  # each scan's items that have a gradient
        for node in reversed(self.forward):
            if node not in self.active:
                continue
            if node in slopes_of:
                partials = slopes_of.pop(node)  # a large graph needs the memory back
                if node in self.gradients:
                    self._through_op(node, partials)
            elif isinstance(node.detail, Matrix):
                self._through_product(node, node.detail)
            elif node.kind == "item" and node.inputs[0].kind == "scan" and node in self.gradients:
                scan_items.setdefault(node.inputs[0], []).append(node)
            elif node in scan_items:
                for source, term in _BackwardScan(self, node).input_gradients(scan_items[node]):
                    self._accumulate(source, term)
        return self.gradients

    def _active_nodes(self, wanted: Iterable[Node]) -> set[Node]:
        """Return the nodes that vary with something wanted. This is activity analysis."""
        active = set(wanted)
        for node in self.forward:
            detail = node.detail
            if node.kind in ("python", "check") or (node.kind == "alias" and detail is None):
                continue  # no gradient goes through these
            sources = detail.operands if isinstance(detail, Application) else node.inputs
            is_trained = isinstance(detail, Matrix) and detail.start < self.trained_size
            if is_trained or not active.isdisjoint(sources):
                active.add(node)
        return active

    def _add_slopes(self) -> dict[Node, list[Node]]:
        """Add the partial derivatives of each active op, and return them.

        They are moved to just after the op's value, so that the two can share their work.
        """
        slopes_of = {}
        order: dict[Node, None] = {}
        for node in self.forward:
            order[node] = None
            if node not in self.active:
                continue
            application = _application(node)
            if application is not None:
                slopes_of[node] = slopes(self.graph, application, node, [])
                append_in_order(slopes_of[node], order)
        unused = [node for node in self.graph.nodes if node not in order]
        self.graph.nodes = [*order, *unused]
        return slopes_of

    def _through_op(self, node: Node, partials: list[Node]) -> None:
        """Apply the chain rule: each operand gets the node's gradient times its own slope."""
        application = _application(node)
        assert application is not None
        for operand, slope in zip(application.operands, partials):
            is_never_chosen = application.op.selects and slope is self.graph.zero
            if operand in self.active and not is_never_chosen:
                self._accumulate(operand, self.graph.apply(ops.mul, self.gradients[node], slope))

    def _through_product(self, product: Node, matrix: Matrix) -> None:
        """For y = W·x with the gradient δ, the gradient of W is δ·xᵀ, and that of x is Wᵀ·δ."""
        graph, inputs = self.graph, product.inputs
        outputs = graph.items("product", inputs, matrix, matrix.output_count)  # these exist already
        if self.gradients.keys().isdisjoint(outputs):
            return
        deltas = [self.gradients.get(output, graph.zero) for output in outputs]
        if matrix.start < self.trained_size:
            factors = self.outer_factors.setdefault(matrix._replace(is_transposed=False), [])
            factors += [*deltas, *inputs] if matrix.is_transposed else [*inputs, *deltas]
        if not self.active.isdisjoint(inputs):
            transposed = matrix.transposed()._replace(is_backward=True)
            terms = graph.items("product", deltas, transposed, len(inputs))
            for source, term in zip(inputs, terms):
                if source in self.active:
                    self._accumulate(source, term)

    def _accumulate(self, node: Node, term: Node) -> None:
        """Add a term to a node's gradient."""
        if node in self.gradients:
            term = self.graph.apply(ops.add, self.gradients[node], term)
        self.gradients[node] = term


def _application(node: Node) -> Application | None:
    """Return the op whose rule differentiates this node, with its operands, if there is one."""
    if isinstance(node.kind, ops.Op):
        return Application(node.kind, node.inputs)
    return node.detail if isinstance(node.detail, Application) else None


class _BackwardScan:
    """This differentiates a scan, by backpropagation through time.

    The result is a second scan, with the iterations in reverse. It carries a gradient wherever
    the first one carried a number:

        y = x0                               g = the gradient of the last y;  total = 0
        for t = 0, 1, …, 499:        →       for t = 499, …, 1, 0:
            y = y · x1                           total = total + g · (y before iteration t)
                                                 g = g · x1
    """

    def __init__(self, outside: _BackwardPass, loop: Node) -> None:
        assert isinstance(loop.detail, Scan)
        self.outside = outside
        self.loop = loop
        self.forward = loop.detail
        self.body = self.forward.body.copy()
        self.sources: dict[Node, Source] = {}
        self.seeds: dict[Node, list[Node]] = {}  # the terms that a gradient in the body starts from
        # These inputs of the forward body need a gradient.
        self.wanted = {
            node: source
            for node, source in self.forward.sources.items()
            if source.kind == "carried" or not outside.active.isdisjoint(source.nodes)
        }

    def input_gradients(self, items: list[Node]) -> Iterator[tuple[Node, Node]]:
        """Given the loop's items that have gradients, yield each input with a term of its own."""
        self._seed_results(items)
        results = self._differentiate_body()
        self._read_from_forward_loop()
        graph = self.outside.graph
        scan = Scan(self.body, self.sources, results, self.forward.iterations, is_backward=True)
        loop = graph.scan(scan)
        # A source with just one node gets iteration 0's result, which is the last to be computed.
        for result, source in enumerate(self.wanted.values()):
            for iteration, node in enumerate(source.nodes):
                if node in self.outside.active:
                    yield node, graph.scan_item(loop, result, iteration)

    def _seed_results(self, items: list[Node]) -> None:
        """Give the body an input for the gradient that each result gets from after the loop."""
        zero = self.outside.graph.zero
        gradients: dict[int, list[Node]] = {}  # of each result, in each iteration
        for item in items:
            result, iteration = self.forward.locate(item)
            if result not in gradients:
                gradients[result] = [zero] * self.forward.iterations
            gradients[result][iteration] = self.outside.gradients[item]
        for result in sorted(gradients):
            seed = self.body.new_input()
            self.sources[seed] = Source("per_iteration", tuple(gradients[result]))
            self.seeds.setdefault(self.forward.results[result], []).append(seed)

    def _differentiate_body(self) -> list[Node]:
        """Add the backward pass of one iteration, and return the gradient of each wanted input."""
        body = self.body
        # From the later iterations comes a carried number's gradient, or an invariant's total.
        from_later = {}
        for node, source in self.wanted.items():
            if source.kind != "per_iteration":
                from_later[node] = body.new_input()
            if source.inner is not None:
                self.seeds.setdefault(source.inner, []).append(from_later[node])

        seeds = {node: body.fold(ops.add, terms) for node, terms in self.seeds.items()}
        gradients = _BackwardPass(body, self.wanted).run(seeds)
        results = []
        for node, source in self.wanted.items():
            gradient = gradients.get(node, body.zero)
            if source.kind == "invariant":
                gradient = body.apply(ops.add, from_later[node], gradient)
            if node in from_later:
                initial = self.outside.graph.zero
                self.sources[from_later[node]] = Source("carried", (initial,), gradient)
            results.append(gradient)
        return results

    def _read_from_forward_loop(self) -> None:
        """Have the forward loop compute and save all that needs no gradient, such as the slopes."""
        backward = set(self.sources)  # so far, each source brings a gradient
        operands: list[Node] = []
        for node in self.body.nodes:
            if not backward.isdisjoint(node.inputs):
                backward.add(node)
                operands += node.inputs
        for node in operands:
            if node in backward or node.number is not None:
                continue
            source = self.forward.sources.get(node)
            if source is None or source.kind == "carried":
                source = Source("saved", (self.loop,), node)
            self.sources[node] = source
