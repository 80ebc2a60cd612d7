"""The backward pass, as more nodes. Each op's own rule gives its slopes."""

from collections.abc import Iterable, Iterator

from ... import ops
from .graph import Application, Graph, Matrix, Node, Scan, Source
from .symbols import slopes


def with_gradients(graph: Graph, wanted: list[Node]) -> Graph:
    """The graph with more results: the slope of its first result for each of these nodes."""
    graph = graph.copy()
    sums, _ = _backward(graph, {graph.results[0]: graph.one}, wanted, 0)
    graph.results = [*graph.results, *(sums.get(node, graph.zero) for node in wanted)]
    return graph


def with_training(graph: Graph, trained_size: int) -> Graph:
    """The graph with effects that add seed·∂result/∂w to each trained weight's gradient.

    They come last, so that plain descent can add straight to the weights.
    """
    graph = graph.copy()
    weights = [node for node in graph.nodes if node.kind == "weight" and node.index < trained_size]
    weights.sort(key=lambda node: node.index)
    sums, outers = _backward(
        graph, {graph.results[0]: graph.node("seed", ())}, weights, trained_size
    )
    for matrix, uses in outers.items():
        graph.node("add_outer", tuple(uses), matrix)
    for weight in filter(sums.__contains__, weights):
        graph.node("add_gradient", (sums[weight],), weight.detail)
    return graph


def _early_slopes(graph: Graph, moving: set[Node]) -> dict[Node, tuple[Application, list[Node]]]:
    """Each op's slopes, found right after its value, as in eager mode. So the two share work."""
    found, order = {}, dict[Node, None]()

    def place(nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in order:
                place(node.inputs)
                order[node] = None

    for node in graph.nodes.copy():
        order[node] = None
        rule = Application(node.kind, node.inputs) if isinstance(node.kind, ops.Op) else node.detail
        if node in moving and isinstance(rule, Application):
            found[node] = rule, slopes(graph, rule, node, [])
            place(found[node][1])
    graph.nodes = list(order | dict.fromkeys(graph.nodes))
    return found


def _backward(
    graph: Graph, seeds: dict[Node, Node], wanted: Iterable[Node], trained_size: int
) -> tuple[dict[Node, Node], dict[Matrix, list[Node]]]:
    """Each node's gradient, and for each trained matrix what its gradient is made of."""
    forward, moving = graph.nodes.copy(), set(wanted)  # those that depend on something wanted
    for node in forward:
        detail = node.detail
        sources = detail.operands if isinstance(detail, Application) else node.inputs
        is_cut = node.kind in ("python", "check") or (node.kind == "alias" and detail is None)
        is_trained = isinstance(detail, Matrix) and detail.start < trained_size
        if is_trained or not (is_cut or moving.isdisjoint(sources)):
            moving.add(node)
    slopes_of = _early_slopes(graph, moving)
    sums, outers = dict(seeds), dict[Matrix, list[Node]]()
    items_of: dict[Node, list[Node]] = {}  # those of each loop that have a gradient

    def send(node: Node, term: Node) -> None:
        sums[node] = graph.apply(ops.add, sums[node], term) if node in sums else term

    for node in reversed(forward):
        if node not in moving:
            continue
        if node.kind == "item" and node.inputs[0].kind == "scan" and node in sums:
            items_of.setdefault(node.inputs[0], []).append(node)
        elif node in items_of:
            gradients = {item.index: sums[item] for item in items_of[node]}
            for source, share in _through_scan(graph, node, gradients, moving):
                send(source, share)
        elif isinstance(matrix := node.detail, Matrix):  # dot's rule, for a whole layer at once
            items = graph.items("product", node.inputs, matrix, matrix.output_count)
            if sums.keys().isdisjoint(items):
                continue
            deltas = [sums.get(item, graph.zero) for item in items]
            if matrix.start < trained_size:
                use = [*deltas, *node.inputs] if matrix.is_transposed else [*node.inputs, *deltas]
                outers.setdefault(matrix._replace(is_transposed=False), []).extend(use)
            if not moving.isdisjoint(node.inputs):
                back = matrix._replace(is_transposed=not matrix.is_transposed, is_backward=True)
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


def _through_scan(
    graph: Graph, loop: Node, gradients: dict[int, Node], moving: set[Node]
) -> Iterator[tuple[Node, Node]]:
    """What a loop passes back to each of its inputs, given the gradients of its items.

    This is backpropagation through time. It is a second loop, with the turns in reverse, which
    carries a gradient wherever the first carried a number.
    """
    scan = loop.detail
    assert isinstance(scan, Scan)
    body, turns = scan.body.copy(), scan.turns
    inputs = {
        node: source
        for node, source in scan.sources.items()
        if source.kind == "carried" or not moving.isdisjoint(source.nodes)
    }
    sources: dict[Node, Source] = {}
    seeds: dict[Node, list[Node]] = {}
    for r in sorted({index // turns for index in gradients}):
        each_turn = tuple([gradients.get(r * turns + t, graph.zero) for t in range(turns)])
        sources[seed := body.new_input()] = Source("each", each_turn)
        seeds.setdefault(scan.results[r], []).append(seed)
    # From the later turns comes a carried number's gradient, or a fixed one's sum so far.
    later = {node: body.new_input() for node, source in inputs.items() if source.kind != "each"}
    for node, source in inputs.items():
        if source.inner is not None:
            seeds.setdefault(source.inner, []).append(later[node])
    given = {*sources, *later.values()}
    sums, _ = _backward(
        body, {node: body.fold(ops.add, xs) for node, xs in seeds.items()}, inputs, 0
    )
    results = []
    for node, source in inputs.items():
        results.append(sums.get(node, body.zero))
        if source.kind == "fixed":
            results[-1] = body.apply(ops.add, later[node], results[-1])
        if node in later:
            sources[later[node]] = Source("carried", (graph.zero,), results[-1])

    # The first loop computes all that does not depend on a gradient, such as the slopes.
    for node in body.nodes:
        if not given.isdisjoint(node.inputs):
            given.add(node)
    for node in (source for user in body.nodes if user in given for source in user.inputs):
        if node not in given and node.number is None:
            is_from_outside = node in scan.sources and scan.sources[node].kind != "carried"
            sources[node] = scan.sources[node] if is_from_outside else Source("kept", (loop,), node)
    back = graph.scan(Scan(body, sources, results, turns, is_backward=True))
    for r, source in enumerate(inputs.values()):
        for turn, node in enumerate(source.nodes):
            if node in moving:
                yield node, graph.item_of(back, r, turn)
