"""`pickle` and `deepcopy` for graphs of any depth.

Both recurse into whatever they have not met yet. So a node hands them its ancestors first,
oldest first: each of those then refers only to nodes already met, and the recursion stays flat.
"""

from __future__ import annotations

import operator
import threading
import weakref
from typing import TYPE_CHECKING, Any

from .clock import CONSTANT, clock

if TYPE_CHECKING:
    from ..engine import Value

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
        return tuple, (sorted(found[1:], key=operator.attrgetter("birth")),)


def reduced(node: Value, is_subclass: bool) -> tuple[Any, ...]:
    """What `__reduce__` gives: a function that rebuilds the node, and its arguments."""
    own = (node.data, node.grad, node.label)
    if node.op is None:
        return _leaf, (type(node), *own, node.is_constant), _extras(node) if is_subclass else None
    visit = getattr(_current, "visit", lambda: None)() or _Visit()
    _current.visit = weakref.ref(visit)
    return _inner, (visit, _Ancestors(node, visit), node.op, node.inputs, node.slopes, *own)


def _extras(node: Value) -> Any:
    """The attributes that a subclass adds, in a dict or in slots, as pickle's state."""
    state: Any = object.__getstate__(node)
    fields = type(node._constant(0.0)).__slots__  # those of a plain Value
    return state[0], {name: x for name, x in state[1].items() if name not in fields}


# Pickled models name these two functions, so they keep their names and their arguments.


def _leaf(kind: type[Value], data: float, grad: float, label: str, constant: bool) -> Value:
    node = object.__new__(kind)
    node.birth = CONSTANT if constant else next(clock)
    node._a = node._b = None
    node._link(None, (), ())
    node.data, node.grad, node.label = data, grad, label
    return node


def _inner(_visit: Any, _ancestors: Any, op: Any, inputs: Any, slopes: Any, *own: Any) -> Value:
    node: Value = inputs[0].detach()  # a new leaf, to fill in
    node.data, node.grad, node.label = own[-3:]
    node._link(op, inputs, slopes)
    return node
