"""A branch that is not taken must stay out of a gradient, whatever inf or NaN lies in it.

Take sqrt(relu(x)) at x = −1. The slope of sqrt is infinite and that of relu is 0, so their product
is NaN, where the gradient should be 0. Native code hands such a pattern to the engine. A page has
no engine, so its graph must itself tell a gradient of 0 from no gradient at all.
"""

from .... import ops
from ....native.compiler.graph import Application, Graph, Node
from ....native.compiler.symbols import slopes


def guarded(graph: Graph, seed: Node) -> Graph:
    """Return the same graph, where gradient · slope is 0 unless a gradient from `seed` arrives."""
    gates = _gates(graph.copy())
    safe = Graph(len(graph.inputs))
    new: dict[Node, Node] = {}
    # Each node of the backward pass gets a flag, which is 0 when no gradient arrives there.
    flag_of = {seed: safe.one}

    def select(flag: Node, then: Node, otherwise: Node) -> Node:
        if flag is safe.one:
            return then
        return safe.node("select", (flag, then, otherwise))

    for node in graph.nodes:
        new[node] = safe.node(node.kind, tuple(new[x] for x in node.inputs), node.detail)
        flags = list(dict.fromkeys(flag_of[x] for x in node.inputs if x in flag_of))
        if not flags:  # the node belongs to the forward pass
            continue
        flag = flags[0]
        for other in flags[1:]:
            flag = select(flag, flag, other)  # flag or other
        if node.kind is ops.mul:
            for factor in node.inputs:
                if factor in gates:
                    flag = select(flag, new[factor], safe.zero)  # flag and gate
            # A weight or an input is finite, so a product with one needs no guard.
            if not any(x.kind in ("weight", "input") for x in node.inputs if x is not seed):
                new[node] = select(flag, new[node], safe.zero)
        flag_of[node] = flag
    safe.results = [new[node] for node in graph.results]
    return safe


def _gates(graph: Graph) -> set[Node]:
    """Return the slopes of ops such as relu and where, which are 0 for an input not taken."""
    gates = set[Node]()
    for node in graph.nodes.copy():  # asking for slopes may add nodes
        call = Application(node.kind, node.inputs) if isinstance(node.kind, ops.Op) else node.detail
        if isinstance(call, Application) and call.op.selects:
            gates.update(slope for slope in slopes(graph, call, node, []) if slope.number is None)
    return gates
