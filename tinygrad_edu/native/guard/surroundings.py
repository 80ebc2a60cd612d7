"""All that a function can read besides its argument, and so all that its trace has frozen.

A trace is used again only while all of it is known to be unchanged. walk.py finds what to watch.
"""

from __future__ import annotations

import itertools
import operator
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...engine import Value
from .insides import FIXED
from .libraries import is_library
from .walk import Walk


class Surroundings:
    """A snapshot of what some functions may read.

    `is_complete` is false if they may also read something that cannot be watched, such as a file.
    `chance` names a source of numbers that never repeats, if they have one in reach.
    `is_sealed` says that they reach only numbers and pure functions, and so can change nothing.
    """

    def __init__(self, *functions: Any) -> None:
        walk = Walk(functions)
        self.is_complete, self.chance = walk.is_complete, walk.chance
        self.is_sealed = walk.is_sealed()
        self._points = [(look, x, look(x)) for look, x in walk.points]
        self._things = [(look, list(look())) for look in walk.slots]
        self._copies = [(look, look()) for look in walk.contents]

    def are_unchanged(self) -> bool:
        """Whether everything is known to be as it was."""
        for look, x, then in self._points:  # most functions have only these, so this is quick
            if look(x) is not then:
                return False
        has_more = self._things or self._copies
        return self.is_complete and not (has_more and next(self._changes(), None))

    def were_disturbed(self, since: int) -> bool:
        """Whether a run has changed anything, other than by storing its own nodes somewhere."""
        pairs = [*((then, look(x)) for look, x, then in self._points), *self._changes()]
        return not all(_are_alike(old, new, since) for old, new in pairs)

    def _changes(self) -> Iterator[tuple[Any, Any]]:
        for look, then in self._things:
            now = list(look())
            if len(now) != len(then) or not all(map(operator.is_, now, then)):
                yield then, now
        for look, then in self._copies:
            if (now := look()) != then:
                yield then, now


def _are_alike(old: Any, new: Any, since: int) -> bool:
    """Whether two runs have left the same behind. Each leaves nodes of its own."""
    if old is new:
        return True
    if isinstance(old, Value) and isinstance(new, Value):
        are_fresh = old.birth >= since and new.birth >= since
        return are_fresh or (old.is_constant and new.is_constant and old.data == new.data)
    if type(old) is not type(new):
        return False
    if isinstance(old, types.FunctionType):
        return old.__code__ is new.__code__
    if isinstance(old, (dict, np.ndarray)):
        old, new = ([*x.items()] if isinstance(x, dict) else x.tolist() for x in (old, new))
    if isinstance(old, (list, tuple)):
        return len(old) == len(new) and all(map(_are_alike, old, new, itertools.repeat(since)))
    if hasattr(old, "__dict__") and not is_library(type(old)):
        return _are_alike(vars(old), vars(new), since)
    return type(old) in FIXED and bool(old == new)
