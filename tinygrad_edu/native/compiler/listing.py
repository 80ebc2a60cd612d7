"""This prints a graph, in lines such as `v0 = mul x0 w3`."""

from collections.abc import Iterator

from ...support.text import abridged
from .graph import EFFECTS, Callback, Graph, Matrix, Node, Scan


def listing(graph: Graph) -> Iterator[str]:
    """Yield a line for each node that does work. x0 is an input, w0 a weight, and v0 a result."""
    names: dict[Node, str] = {}
    variables = 0
    for node in graph.nodes:
        inputs = [names[source] for source in node.inputs]
        name = _name_without_a_line(node, inputs)
        if name is not None:
            names[node] = name
            continue
        line = f"{_operation(node)} {abridged(len(inputs), inputs.__getitem__, ' ')}"
        if node.kind in EFFECTS:
            yield line
        else:
            names[node] = f"v{variables}"
            variables += 1
            yield f"{names[node]} = {line}"
    yield "results " + " ".join(names[node] for node in graph.results)


def _name_without_a_line(node: Node, inputs: list[str]) -> str | None:
    """Return the name of a node that does no work, or None for one that does."""
    match node.kind:
        case "input":
            return f"x{node.index}"
        case "weight":
            return f"w{node.index}"
        case "constant":
            return f"{node.number:g}"
        case "seed":
            return "seed"
        case "alias":
            return inputs[0]
        case "item":
            return f"{inputs[0]}[{node.index}]"
    return None


def _operation(node: Node) -> str:
    """Return the words for what a node does, such as "mul" or "matmul 4→3"."""
    detail = node.detail
    if isinstance(detail, Matrix) and node.kind == "product":
        return f"matmul {detail.input_count}→{detail.output_count}"
    if isinstance(detail, Scan):
        direction = " backward" if detail.is_backward else ""
        return f"scan {detail.iterations} iterations{direction}"
    if isinstance(detail, Callback):
        return f"call {getattr(detail.function, '__name__', 'op')}"
    return node.kind if isinstance(node.kind, str) else node.kind.name
