"""A graph in words."""

import itertools
from collections.abc import Iterator

from ...support.text import abridged
from .graph import EFFECTS, Callback, Graph, Matrix, Node, Scan

_LEAVES = {"input": "x{}", "weight": "w{}", "seed": "seed", "constant": "{:g}"}


def listing(graph: Graph) -> Iterator[str]:
    """A line per node. x0 is an input, w0 a weight, and v0 a computed number."""
    names: dict[Node, str] = {}
    count = itertools.count()
    for node in graph.nodes:
        kind, detail = node.kind if isinstance(node.kind, str) else node.kind.name, node.detail
        inputs = [names[source] for source in node.inputs]
        if node.kind in _LEAVES:
            names[node] = _LEAVES[kind].format(detail)
        elif kind in ("alias", "item"):
            names[node] = f"{inputs[0]}[{detail}]" if kind == "item" else inputs[0]
        else:
            if isinstance(detail, Matrix) and kind == "product":
                kind = "matmul {}→{}".format(*detail.sizes)
            elif isinstance(detail, Scan):
                kind = f"scan {detail.turns} turns" + (" backward" if detail.is_backward else "")
            elif isinstance(detail, Callback):
                kind = f"call {getattr(detail.function, '__name__', 'op')}"
            line = f"{kind} {abridged(len(inputs), inputs.__getitem__, ' ')}"
            if node.kind not in EFFECTS:
                names[node] = f"v{next(count)}"
            yield f"{names[node]} = {line}" if node in names else line
    yield "results " + " ".join(names[node] for node in graph.results)
