"""These functions answer questions about a computed graph. None of them touches a `.grad`."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable

from ..engine import Value, topological_order
from .listening import is_tracing


def require_value(thing: object, caller: str) -> Value:
    """Return `thing` if it is one Value. If not, raise an error that names the `caller`."""
    if isinstance(thing, Value):
        return thing
    if hasattr(thing, "__len__") and not isinstance(thing, str):
        fix = "pick one, or combine them with tg.total"
    else:
        fix = "wrap the inputs in Value"
    raise TypeError(f"{caller} needs one Value, not {reprlib.repr(thing)}: {fix}")


def all_nodes(root: Value) -> list[Value]:
    """Return the whole graph of `root` in order, with each leaf just before its first user."""
    nodes: dict[Value, None] = {}  # the keys of a dict are a set that keeps its order
    for node in topological_order(root):
        nodes.update(dict.fromkeys(node.inputs))
        nodes[node] = None
    return list(nodes) or [root]


# A graph does not follow its leaves. When a leaf's `data` changes, as in a step of training, the
# nodes that were computed from it keep their old numbers, and are then called stale.


def require_fresh(nodes: Iterable[Value], caller: str) -> None:
    """Refuse a graph whose leaves have changed since it was computed."""
    if is_tracing():  # no leaf may change during a trace, and no `data` may be read
        return
    for node in nodes:
        if node.op is not None and _has_changed_input(node):
            labels = [source.label for source in node.inputs if source.label][:4]
            which = f" ({', '.join(labels)})" if labels else ""
            raise ValueError(
                f"{caller}: an input of {node.op.name}{which} has changed since this graph was "
                "computed, so its numbers are stale. Run the forward pass again"
            )


def stale_nodes(root: Value) -> set[Value]:
    """Return the nodes with an input that has changed, and all that were computed from those."""
    stale: set[Value] = set()
    for node in topological_order(root):
        if not stale.isdisjoint(node.inputs) or _has_changed_input(node):
            stale.add(node)
    return stale


def _has_changed_input(node: Value) -> bool:
    """Run the node's op again, and tell whether that gives another value or other slopes."""
    if node.op is None:
        return False
    try:
        out, slopes = node.op.evaluate(tuple([source.data for source in node.inputs]))
    except (ArithmeticError, ValueError, IndexError):
        return True
    now = (out, *slopes)
    then = (node.data, *node.slopes)
    if now == then:
        return False
    return not all(a == b or (math.isnan(a) and math.isnan(b)) for a, b in zip(now, then))
