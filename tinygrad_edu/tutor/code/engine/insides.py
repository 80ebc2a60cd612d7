"""A look inside nodes that are built like micrograd's, whatever their attributes are called.

Such a node holds its inputs, and a function that takes its backward step. So we can take the
steps in `backward`'s stead, or watch it take them, and tell its mistakes from those of the ops.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any


def walk(out: Any) -> None:
    """Do what `backward` should."""
    out.grad = 1.0
    for node in reversed(_results(out)):
        getattr(node, _step_name(node))()


def watch(out: Any, backward: Callable[[], object]) -> bool:
    """Call `backward`. Did it take each step once, and before those of that node's inputs?"""
    results, turns = _results(out), list[int]()
    pairs = [(id(node), id(x)) for node in results for x in _inputs(node) if _inputs(x)]

    def take(step: Callable[[], object], node: Any) -> object:
        turns.append(id(node))
        return step()

    for node in results:
        name = _step_name(node)
        setattr(node, name, functools.partial(take, getattr(node, name), node))
    backward()
    if sorted(turns) != sorted(map(id, results)):
        return not turns  # to take no step at all is no matter of order
    return all(turns.index(above) < turns.index(below) for above, below in pairs)


def _results(out: Any) -> list[Any]:
    """The nodes that ops have made, each after its inputs."""
    order: dict[int, Any] = {}

    def visit(node: Any) -> None:
        if id(node) not in order and _inputs(node):
            for x in _inputs(node):
                visit(x)
            order[id(node)] = node

    visit(out)
    return list(order.values())


def _fields(node: Any) -> dict[str, Any]:
    names = getattr(node, "__dict__", None) or node.__slots__
    return {name: getattr(node, name, None) for name in names}


def _inputs(node: Any) -> list[Any]:
    groups = (x if isinstance(x, set | list | tuple) else [x] for x in _fields(node).values())
    return [x for group in groups for x in group if isinstance(x, type(node))]


def _step_name(node: Any) -> str:
    (name,) = (name for name, x in _fields(node).items() if callable(x))
    return name
