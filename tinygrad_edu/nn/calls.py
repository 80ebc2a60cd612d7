"""This remembers which module made which nodes, so that a picture can draw a box around them.

Each node gets a number at its birth. So the nodes that a call made are those in a range of
numbers, and no node has to store its module.
"""

from __future__ import annotations

import collections
import weakref
from typing import TYPE_CHECKING, NamedTuple

from ..core.clock import clock

if TYPE_CHECKING:
    from .module import Module

# Each entry is (start, end, class name, module). Only the latest are kept, so that memory does not
# grow, and a weak reference lets the module be freed.
_latest: collections.deque[tuple[int, int, str, weakref.ref[Module]]]
_latest = collections.deque(maxlen=8192)


class ModuleCall(NamedTuple):
    """This is one call of a module."""

    name: str  # the name of the module's class
    module: Module | None  # None if the module has been freed
    births: range  # the numbers of the nodes that the call made


def note_call(module: Module, start: int) -> None:
    """Remember a call that began when the clock read `start`, and that ends now."""
    _latest.append((start, next(clock), type(module).__name__, weakref.ref(module)))


def calls_between(first: int, last: int) -> list[ModuleCall]:
    """Return the calls that ran between two births. Each comes before the calls that it made."""
    calls = [
        ModuleCall(name, reference(), range(start, end))
        for start, end, name, reference in list(_latest)  # a copy, as another thread may append
        if start < last and end > first
    ]
    return sorted(calls, key=lambda call: call.births.start)
