"""A watch compares one thing with how it was. A list of them becomes one quick function."""

from __future__ import annotations

import contextlib
import functools
import operator
import sys
import types
from collections.abc import Callable, Collection, Sequence
from keyword import iskeyword
from typing import Any, NamedTuple

import numpy as np

_MOST_TO_WRITE_OUT = 200  # for more watches than this, Python takes too long to compile the code
MISSING = object()


class Watch(NamedTuple):
    """It holds while `read(holder, key) is expected`.

    If it watches a variable, an attribute or an item, `write(holder, key, new)` assigns to that.
    """

    read: Callable[[Any, Any], object]
    holder: Any
    key: Any
    expected: object = True
    write: Callable[[Any, Any, object], None] | None = None

    def now(self) -> object:
        """What `read` finds at this moment."""
        try:
            return self.read(self.holder, self.key)
        except (LookupError, AttributeError, ValueError):  # it has been deleted
            return MISSING

    def assign(self, new: object) -> None:
        """Put something else in the watched place, if that is still there."""
        assert self.write is not None
        with contextlib.suppress(IndexError):
            self.write(self.holder, self.key, new)


# These serve as `read` where `is` alone cannot tell. Each compares a thing with a copy.


def has_items(container: Collection[object], items: tuple[object, ...]) -> bool:
    """Whether it holds these very objects. With `==`, a Value would pass for its number."""
    return len(container) == len(items) and all(map(operator.is_, container, items))


def has_keys(namespace: dict[str, object], names: tuple[str, ...]) -> bool:
    """Whether no attribute has been added or deleted."""
    return tuple(namespace) == names


def has_length(container: Collection[object], length: int) -> bool:
    """Whether it is as long as it was."""
    return len(container) == length


def has_type(place: Watch, kind: type) -> bool:
    """Whether a place still holds the same kind of thing."""
    return type(place.now()) is kind


def gives(function: Callable[[], object], result: object) -> bool:
    """Whether a function still gives an equal result."""
    return function() == result


def contents(array: np.ndarray[Any, Any]) -> object:
    """A copy that `==` compares exactly. For an array of objects, it has their addresses."""
    return array.shape, array.dtype, array.tobytes()


def all_hold(watches: Sequence[Watch]) -> Callable[[], bool]:
    """A function that says whether all the watches hold.

    It runs at each call of a jitted function. A loop would take longer than the native code
    does, so a short list is written out, as `h0[k0] is e0 and h1.forward is e1 and …`.
    """
    if len(watches) > _MOST_TO_WRITE_OUT:
        reads, holders, keys, expected, _ = zip(*watches)
        names = {"found": functools.partial(map, operator.call, reads, holders, keys)}
        return _defined("all(map(is_, found(), e))", {**names, "is_": operator.is_, "e": expected})
    conditions, variables = [], dict[str, object]()
    for i, watch in enumerate(watches):
        variables.update(zip((f"r{i}", f"h{i}", f"k{i}", f"e{i}"), watch))
        if watch.read is operator.getitem and (module := _module_of(watch)):
            variables[f"h{i}"] = module  # Python reads `module.name` quicker than a dict's item
            conditions.append(f"h{i}.{watch.key} is e{i}")
        elif watch.read is operator.getitem:
            conditions.append(f"h{i}[k{i}] is e{i}")
        elif watch.read is getattr:
            conditions.append(f"h{i}.{watch.key} is e{i}")
        elif watch.read is operator.contains and not watch.expected:
            conditions.append(f"k{i} not in h{i}")
        elif watch.read is has_length:
            conditions.append(f"len(h{i}) == k{i}")
        else:
            conditions.append(f"r{i}(h{i}, k{i}) is e{i}")
    return _defined(" and ".join(conditions) or "True", variables)


def _module_of(watch: Watch) -> types.ModuleType | None:
    """The module whose global variable is being watched, if it is one."""
    if type(watch.holder) is not dict or not watch.key.isidentifier() or iskeyword(watch.key):
        return None
    module = sys.modules.get(str(watch.holder.get("__name__")))
    return module if type(module) is types.ModuleType and vars(module) is watch.holder else None


def _defined(condition: str, variables: dict[str, Any]) -> Callable[[], bool]:
    # Python tunes a piece of code to the variables that it meets, so each function gets a copy.
    return types.FunctionType(_compiled(condition).replace(), variables)


@functools.lru_cache(maxsize=100)
def _compiled(condition: str) -> types.CodeType:
    source = f"""
def holds():
    try:
        return {condition}
    except (LookupError, AttributeError, ValueError):  # something has been deleted
        return False
"""
    names: dict[str, types.FunctionType] = {}
    exec(source, names)
    return names["holds"].__code__
