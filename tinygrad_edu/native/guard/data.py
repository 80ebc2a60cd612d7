"""This is the part of the walk that watches containers and arrays."""

from __future__ import annotations

import collections
import operator
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from ...engine import Value
from .findings import Findings
from .watches import Watch, has_items, has_length

# These cannot change and lead nowhere, so the watch on the place that holds one is enough.
NUMBERS = {type(None), bool, int, float, complex, np.float64, np.int64}
# A class belongs here if its items are all that it holds, and it gives the same objects each time.
CONTAINERS = (list, tuple, dict, set, frozenset, collections.deque)

_BYTES_PER_ITEM = 200  # comparing this much of an array takes as long as one item of a list
_MOST_SINGLE_ITEMS = 100  # a longer list gets one watch for all its items


def visit_container(found: Findings, container: object) -> None:
    """Watch the items of one of the `CONTAINERS`, and go on to them."""
    assert isinstance(container, Collection)
    if isinstance(container, (tuple, frozenset)):  # these cannot change
        _go_on_to(found, tuple(container))
        return
    found.can_change_things = True
    # Weights are watched however many they are, since tracing them would take longer still.
    has_weights = _starts_with_weights(container)
    if not has_weights and not _spend_budget(found, container, len(container)):
        found.watches.append(Watch(has_length, container, len(container)))
    elif type(container) is list and not has_weights and len(container) <= _MOST_SINGLE_ITEMS:
        found.watches.append(Watch(has_length, container, len(container)))
        for index in range(len(container)):
            found.follow(operator.getitem, container, index, operator.setitem)
    else:
        items = tuple(container)  # for a dict, these are its keys
        found.watches.append(Watch(has_items, container, items))
        _go_on_to(found, items)
        if isinstance(container, dict):
            for key in items:
                found.follow(dict.get, container, key, dict.__setitem__)


def visit_array(found: Findings, array: NDArray[np.generic]) -> None:
    """Watch an array's contents. If they are Python objects, go on to those."""
    found.can_change_things = True
    if array.dtype == object:
        first: object = next(array.flat, None)
        has_weights = type(first) is Value
        if has_weights or _spend_budget(found, array, array.size):
            found.watch_result(_contents, array)
            items = tuple(array.flat)
            found.visited[id(items)] = items  # while they live, no others take their addresses
            _go_on_to(found, items)
    elif array.dtype.hasobject:  # its records have objects in some fields
        found.unknown.append(array)
    elif _spend_budget(found, array, array.nbytes // _BYTES_PER_ITEM):
        found.watch_result(_contents, array)


def is_model(thing: object) -> bool:
    """Say whether it has `parameters`, as an `nn.Module` does."""
    return hasattr(type(thing), "parameters")


def _starts_with_weights(container: Collection[object]) -> bool:
    first = next(iter(container), None)
    return (type(first) is Value and first.op is None) or is_model(first)


def _spend_budget(found: Findings, data: object, items: int) -> bool:
    """Pay for watching so many items, and return True. Data that costs too much is unknown."""
    if items > found.budget:
        found.unknown.append(data)
        return False
    found.budget -= items
    return True


def _go_on_to(found: Findings, items: tuple[object, ...]) -> None:
    """Have the walk visit these. Numbers, and a neuron's weights, are dealt with all at once."""
    kinds = set(map(type, items))
    if kinds == {Value}:
        found.values += [item for item in items if type(item) is Value]
    elif not kinds <= NUMBERS:
        found.pending += items


def _contents(array: NDArray[np.generic]) -> object:
    """Return a copy that `==` compares exactly. For an array of objects, it has their addresses."""
    return array.shape, array.dtype, array.tobytes()
