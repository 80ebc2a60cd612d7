"""This remembers which module made which nodes, so that a picture can draw a box around them.

Each node gets a number at its birth. So the nodes that a call made are those in a range of
numbers, and no node has to store its module.
"""

from __future__ import annotations

import array
import itertools
import weakref
from typing import TYPE_CHECKING, NamedTuple

from ..core.clock import clock

if TYPE_CHECKING:
    from .module import Module

# These four form a ring buffer: once it is full, each call overwrites the oldest. All its memory is
# taken now, so training takes no more. A weak reference lets a module be freed.
_SIZE = 8192
_starts = array.array("q", [0] * _SIZE)
_ends = array.array("q", [0] * _SIZE)
_names = [""] * _SIZE
_modules: list[weakref.ref[Module] | None] = [None] * _SIZE
_call_numbers = itertools.count()


class ModuleCall(NamedTuple):
    """This is one call of a module."""

    name: str  # the name of the module's class
    module: Module | None  # None if the module has been freed
    births: range  # the numbers of the nodes that the call made


def note_call(module: Module, start: int) -> None:
    """Remember a call that began when the clock read `start`, and that ends now."""
    slot = next(_call_numbers) % _SIZE
    _starts[slot] = start
    _ends[slot] = next(clock)
    _names[slot] = type(module).__name__
    _modules[slot] = weakref.ref(module)


def calls_between(first: int, last: int) -> list[ModuleCall]:
    """Return the calls that ran between two births. Each comes before the calls that it made."""
    calls = []
    for start, end, name, reference in zip(_starts, _ends, _names, _modules):
        if reference is not None and start < last and end > first:
            calls.append(ModuleCall(name, reference(), range(start, end)))
    return sorted(calls, key=lambda call: call.births.start)
