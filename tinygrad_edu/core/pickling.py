"""This lets `pickle` and `deepcopy` copy a graph of any depth.

Both of them recurse into whatever they have not met yet, so a long chain of nodes would overflow
Python's stack. To prevent that, a node first hands over its ancestors, oldest first. Each of those
then refers only to nodes that have been met already, and the recursion stays shallow.
"""

from __future__ import annotations

import operator
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..ops import Op
from .clock import CONSTANT, clock

if TYPE_CHECKING:
    from ..engine import Value

# `__reduce__` returns a recipe: a function that rebuilds the object, the arguments for it, and any
# further attributes to set on the result.
Recipe = tuple[Callable[..., object], tuple[object, ...], object]
_this_thread = threading.local()


def recipe_for(node: Value, is_subclass: bool) -> Recipe:
    """Return the recipe that rebuilds a node. `is_subclass` says that it is no plain Value."""
    fields = (node.data, node.grad, node.label)
    if node.op is None:
        attributes = _attributes_of_subclass(node) if is_subclass else None
        return _leaf, (type(node), *fields, node.is_constant), attributes
    visit = _current_visit()
    return (
        _inner,
        (visit, _Ancestors(node, visit), node.op, node.inputs, node.slopes, *fields),
        None,
    )


def _attributes_of_subclass(node: Value) -> object:
    """Return what a subclass adds to a Value, as pickle wants it: its `__dict__`, and its slots."""
    state = object.__getstate__(node)
    assert isinstance(state, tuple)
    in_dict, in_slots = state
    plain_slots = {"_data", "_label", *type(node._constant(0.0)).__slots__}
    return in_dict, {name: held for name, held in in_slots.items() if name not in plain_slots}


def _current_visit() -> _Visit:
    """Return the visit that is under way in this thread, or start one."""
    reference = getattr(_this_thread, "visit", None)
    visit = None if reference is None else reference()
    if visit is None:
        visit = _Visit()
        _this_thread.visit = weakref.ref(visit)
    return visit


class _Visit:
    """A visit is one run of `pickle` or `deepcopy`. It knows which nodes have been handed over.

    It is part of each node's recipe, so the pickler keeps it alive for as long as it runs.
    """

    def __init__(self) -> None:
        self.handed_over: set[Value] = set()

    def __reduce__(self) -> Recipe:
        # A pickler asks this only once. So it is a new pickler, which has not met any node yet.
        self.handed_over.clear()
        return tuple, (), None


class _Ancestors:
    """This pickles as a tuple of those ancestors of a node that have not been handed over yet."""

    def __init__(self, node: Value, visit: _Visit) -> None:
        self.node = node
        self.visit = visit

    def __reduce__(self) -> Recipe:
        handed_over = self.visit.handed_over
        handed_over.add(self.node)
        found = [self.node]
        for node in found:  # the list grows as we go
            for source in node.inputs:
                if source.op is not None and source not in handed_over:
                    handed_over.add(source)
                    found.append(source)
        oldest_first = sorted(found[1:], key=operator.attrgetter("birth"))
        return tuple, (oldest_first,), None


def link(leaf: Value, op: Op | None, inputs: tuple[Value, ...], slopes: Sequence[float]) -> None:
    """Turn a leaf into the copy of a computed node, without running the op again."""
    leaf.op = op
    leaf._inputs = inputs
    leaf._slopes = slopes
    leaf._found_by = None


# Stored pickles name these two functions, so they keep their names and their arguments.


def _leaf(kind: type[Value], data: float, grad: float, label: str, constant: bool) -> Value:
    """Rebuild a leaf. A subclass may have an `__init__` of its own, so that is not called."""
    node = object.__new__(kind)
    node.birth = CONSTANT if constant else next(clock)
    node._a = node._b = None
    link(node, None, (), ())
    node.data = data
    node.grad = grad
    node.label = label
    return node


def _inner(
    _visit: object,
    _ancestors: object,
    op: Op,
    inputs: tuple[Value, ...],
    slopes: Sequence[float],
    *fields: Any,
) -> Value:
    """Rebuild a computed node. The first two arguments have done their job by being unpickled."""
    node = inputs[0].detach()  # this file cannot import Value, but this makes a new leaf
    node.data, node.grad, node.label = fields[-3:]  # release 0.1.0 stored the class before these
    link(node, op, inputs, slopes)
    return node
