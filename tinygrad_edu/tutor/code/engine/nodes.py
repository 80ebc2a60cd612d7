"""These helpers look inside a learner's nodes, whatever their attributes are called."""

from __future__ import annotations

import collections
import contextlib
import inspect
import itertools
import random
import threading
from collections.abc import Iterator

from .methods import shared_variables

HASH_BITS = 30
_one_loan_at_a_time = threading.RLock()  # two threads may check the same class


def attributes_of(node: object) -> dict[str, object]:
    """Return what the node stores. Properties are left out, since reading one runs code."""
    attributes = dict(getattr(node, "__dict__", {}))
    for base in type(node).__mro__[:-1]:
        for name, member in vars(base).items():
            if inspect.ismemberdescriptor(member) and hasattr(node, name):  # one of its __slots__
                attributes[name] = getattr(node, name)
    return attributes


def methods_of(node: object) -> dict[str, object]:
    """Return everything on the node that can be called, without running any property."""
    members: dict[str, object] = {}
    for base in reversed(type(node).__mro__[:-1]):
        members |= vars(base)
    members |= attributes_of(node)
    return {name: x for name, x in members.items() if callable(x) or isinstance(x, classmethod)}


def inputs_of(node: object, cls: type) -> list[object]:
    """Return the nodes that this one records: directly, in a collection, or paired with slopes."""

    def nodes_in(thing: object, depth: int) -> list[object]:
        if isinstance(thing, cls):
            return [thing]
        if isinstance(thing, set | frozenset | list | tuple | dict) and depth > 0:
            return [found for part in thing for found in nodes_in(part, depth - 1)]
        return []

    return nodes_in(list(attributes_of(node).values()), depth=3)


def results_below(out: object, cls: type) -> list[object]:
    """Return `out` and the other nodes that ops made on the way to it, each after its inputs."""
    seen: set[int] = set()
    order = []

    def visit(node: object) -> None:
        inputs = inputs_of(node, cls)
        if inputs and id(node) not in seen:
            seen.add(id(node))
            for x in inputs:
                visit(x)
            order.append(node)

    visit(out)
    return order


def can_lend_hash(node: object) -> bool:
    """Return whether sets of such nodes have a changing order, which we may safely fix."""
    if hash(node) not in (object.__hash__(node), id(node)):
        return False
    # A set or a dict that outlives our program would not find its nodes again afterwards.
    cls = type(node)
    shared = shared_variables(cls)
    holders = [x for x in shared if not callable(x) and not inspect.ismodule(x)]
    for thing in shared + [x for holder in holders for x in attributes_of(holder).values()]:
        if isinstance(thing, set | dict) and (not thing or any(isinstance(x, cls) for x in thing)):
            return False
    return True


@contextlib.contextmanager
def sets_ordered(cls: type, order: int) -> Iterator[dict[int, object]]:
    """Make every set of nodes come out in the same order on every run, by lending `cls` a hash.

    Order 0 is that in which the nodes were first hashed, order 1 is the reverse, and any other
    number gives a shuffle. It yields a dict, which grows to hold each node that was hashed.
    """
    numbers: Iterator[int]
    if order == 0:
        numbers = itertools.count()
    elif order == 1:
        numbers = itertools.count(2**HASH_BITS - 1, step=-1)
    else:
        numbers = map(random.Random(order).getrandbits, itertools.repeat(HASH_BITS))
    hashes: dict[int, int] = collections.defaultdict(numbers.__next__)
    hashed: dict[int, object] = {}

    def lent_hash(node: object) -> int:
        hashed[id(node)] = node  # this keeps it alive, so that no other node gets its id
        return hashes[id(node)]

    with _one_loan_at_a_time:
        own_hash = vars(cls).get("__hash__")
        type.__setattr__(cls, "__hash__", lent_hash)
        try:
            yield hashed
        finally:
            if own_hash:
                type.__setattr__(cls, "__hash__", own_hash)
            else:
                type.__delattr__(cls, "__hash__")
