"""`pickle` and `deepcopy` for graphs of any depth.

Both recurse into whatever they have not met yet. So a node hands them its ancestors first,
oldest first: each of those then refers only to nodes already met, and the recursion stays flat.
"""

from __future__ import annotations

import operator
import threading
import weakref
from typing import Any

from .engine import CONSTANT, Value, clock

_current = threading.local()


class _Visit:
    """The nodes that one pickler has been handed. That pickler's memo keeps this alive."""

    def __init__(self) -> None:
        self.handed: set[Value] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        self.handed.clear()  # only a pickler that has not met us asks, so it knows no node yet
        return tuple, ()


class _Ancestors:
    """Pickles as the list of a node's ancestors that the pickler has yet to meet."""

    def __init__(self, node: Value, visit: _Visit) -> None:
        self.node, self.visit = node, visit

    def __reduce__(self) -> tuple[Any, ...]:
        found, handed = [self.node], self.visit.handed
        handed.add(self.node)
        for node in found:
            for source in node.inputs:
                if source.op is not None and source not in handed:
                    handed.add(source)
                    found.append(source)
        return tuple, (sorted(found[1:], key=operator.attrgetter("_birth")),)


def _reduce(node: Value) -> tuple[Any, ...]:
    own = (type(node), node._data, node.grad, node.label)
    attributes = getattr(node, "__dict__", None)  # a subclass may have some
    if node.op is None:
        return _leaf, (*own, node.is_constant), attributes
    visit = getattr(_current, "visit", lambda: None)() or _Visit()
    _current.visit = weakref.ref(visit)
    return _inner, (visit, _Ancestors(node, visit), node.op, node.inputs, node.slopes, *own)


def _leaf(kind: type[Value], data: float, grad: float, label: str, constant: bool) -> Value:
    node = object.__new__(kind)
    node._data, node.grad, node.label, node.op = data, grad, label, None
    node._birth = CONSTANT if constant else next(clock)
    return node


def _inner(_visit: Any, _ancestors: Any, op: Any, inputs: Any, slopes: Any, *own: Any) -> Value:
    node = _leaf(*own, constant=False)  # type: ignore[misc]
    node.op, node._many, node._slopes = op, inputs, slopes
    return node


Value.__reduce__ = _reduce  # type: ignore[assignment]
