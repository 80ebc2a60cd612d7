"""The backward pass, as more nodes. Each op's own rule gives its slopes."""

from collections.abc import Iterable

from ... import ops
from .graph import Graph, Matrix, Node, Rule
from .symbols import slopes


def with_gradients(graph: Graph, wanted: list[Node]) -> Graph:
    """The graph with more results: the slope of its first result for each of these nodes."""
    graph = graph.extended()
    sums, _ = _backward(graph, graph.one, wanted, 0)
    graph.results = [*graph.results, *(sums.get(node, graph.zero) for node in wanted)]
    return graph


def with_training(graph: Graph, trained_size: int) -> Graph:
    """The graph with effects that add seed·∂result/∂w to each trained weight's gradient.

    They come last, so that plain descent can add straight to the weights.
    """
    graph = graph.extended()
    weights = [node for node in graph.nodes if node.kind == "weight" and node.index < trained_size]
    weights.sort(key=lambda node: node.index)
    sums, outers = _backward(graph, graph.node("seed", ()), weights, trained_size)
    for matrix, uses in outers.items():
        graph.node("add_outer", tuple(uses), matrix)
    for weight in filter(sums.__contains__, weights):
        graph.node("add_gradient", (sums[weight],), weight.detail)
    return graph


def _early_slopes(graph: Graph, moving: set[Node]) -> dict[Node, tuple[Rule, list[Node]]]:
    """Each op's slopes, found right after its value, as in eager mode. So the two share work."""
    found, order = {}, dict[Node, None]()

    def place(nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in order:
                place(node.inputs)
                order[node] = None

    for node in graph.nodes.copy():
        order[node] = None
        rule = Rule(node.kind, node.inputs) if isinstance(node.kind, ops.Op) else node.detail
        if node in moving and isinstance(rule, Rule):
            found[node] = rule, slopes(graph, rule, node, [])
            place(found[node][1])
    graph.nodes = list(order | dict.fromkeys(graph.nodes))
    return found


def _backward(
    graph: Graph, seed: Node, wanted: Iterable[Node], trained_size: int
) -> tuple[dict[Node, Node], dict[Matrix, list[Node]]]:
    """Each node's gradient, and for each trained matrix what its gradient is made of."""
    forward, moving = graph.nodes.copy(), set(wanted)  # those that depend on something wanted
    for node in forward:
        detail = node.detail
        sources = detail.operands if isinstance(detail, Rule) else node.inputs
        is_cut = node.kind in ("python", "check") or (node.kind == "alias" and detail is None)
        is_trained = isinstance(detail, Matrix) and detail.start < trained_size
        if is_trained or not (is_cut or moving.isdisjoint(sources)):
            moving.add(node)
    slopes_of = _early_slopes(graph, moving)
    sums, outers = {graph.results[0]: seed}, dict[Matrix, list[Node]]()

    def send(node: Node, term: Node) -> None:
        sums[node] = graph.apply(ops.add, sums[node], term) if node in sums else term

    for node in reversed(forward):
        if node not in moving:
            continue
        if isinstance(matrix := node.detail, Matrix):  # dot's rule, for a whole layer at once
            items = graph.items("product", node.inputs, matrix, matrix.sizes[1])
            if sums.keys().isdisjoint(items):
                continue
            deltas = [sums.get(item, graph.zero) for item in items]
            if matrix.start < trained_size:
                use = [*deltas, *node.inputs] if matrix.turned else [*node.inputs, *deltas]
                outers.setdefault(matrix._replace(turned=False), []).extend(use)
            if not moving.isdisjoint(node.inputs):
                back = matrix._replace(turned=not matrix.turned, is_backward=True)
                shares = graph.items("product", deltas, back, len(node.inputs))
                for source, share in zip(node.inputs, shares):
                    if source in moving:
                        send(source, share)
        elif node in sums and node in slopes_of:
            (op, operands), partials = slopes_of[node]
            for source, slope in zip(operands, partials):
                if source in moving and not (op.selects and slope is graph.zero):
                    send(source, graph.apply(ops.mul, sums[node], slope))
    return sums, outers
