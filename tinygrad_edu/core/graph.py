"""Questions about a computed graph. None of them touches a `.grad`."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from typing import Any

from ..engine import Value, topological_order
from .listening import is_tracing


def require_value(thing: Any, taker: str) -> Value:
    """`thing` if it is one Value, else an error that names `taker`."""
    if not isinstance(thing, Value):
        many = hasattr(thing, "__len__") and not isinstance(thing, str)
        fix = "pick one, or combine them with tg.total" if many else "wrap the inputs in Value"
        raise TypeError(f"{taker} needs one Value, not {reprlib.repr(thing)}: {fix}")
    return thing


def all_nodes(root: Value) -> list[Value]:
    """Every node under `root`, leaves too. Each leaf comes just before its first user."""
    nodes: dict[Value, None] = {}
    for node in topological_order(root):
        nodes.update(dict.fromkeys(node.inputs))
        nodes[node] = None
    return list(nodes) or [root]


def is_outdated(node: Value) -> bool:
    """Whether this node's op now gives other numbers, because an input's `data` has changed."""
    if node.op is None:
        return False
    try:
        out, slopes = node.op.evaluate(tuple([source.data for source in node.inputs]))
    except (ArithmeticError, ValueError, IndexError):
        return True
    now, then = (out, *slopes), (node.data, *node.slopes)
    return now != then and any(a != b and (a == a or b == b) for a, b in zip(now, then))  # NaNs


def stale_nodes(root: Value) -> set[Value]:
    """The outdated nodes under `root`, and all that were computed from them."""
    stale: set[Value] = set()
    for node in topological_order(root):
        if not stale.isdisjoint(node.inputs) or is_outdated(node):
            stale.add(node)
    return stale


def require_fresh(nodes: Iterable[Value], taker: str) -> None:
    """Refuse a graph whose leaves have changed since it was computed."""
    for node in () if is_tracing() else nodes:  # a trace lets no leaf change
        if node.op is not None and is_outdated(node):
            labels = [source.label for source in node.inputs if source.label][:4]
            which = f" ({', '.join(labels)})" if labels else ""
            raise ValueError(
                f"{taker}: an input of {node.op.name}{which} has changed since this graph was "
                "computed, so its numbers are stale. Run the forward pass again"
            )
