"""Which module made which nodes, so that a picture can draw a box around them.

Nodes are numbered at birth, so a call is just a range of births, and no node has to grow. Only
the latest calls are kept, in a ring that takes no new memory and keeps no module alive.
"""

from __future__ import annotations

import array
import itertools
import weakref
from typing import Any, NamedTuple

from ..core.clock import clock

_KEPT = 8192
_starts, _ends = array.array("q", bytes(8 * _KEPT)), array.array("q", bytes(8 * _KEPT))
_names: list[str] = [""] * _KEPT
_modules: list[Any] = [None] * _KEPT
_count = itertools.count()


class ModuleCall(NamedTuple):
    """A module's class name, the module itself if it still lives, and the births in its call."""

    name: str
    module: Any
    births: range


def note_call(module: Any, start: int) -> None:
    """Remember a call that began at this tick of the clock, and ends now."""
    at = next(_count) % _KEPT
    _starts[at], _ends[at] = start, next(clock)
    _names[at], _modules[at] = type(module).__name__, weakref.ref(module)


def calls_between(first: int, last: int) -> list[ModuleCall]:
    """Those that overlap these births, each before the calls that it made."""
    kept = sorted(zip(_starts, _ends, _names, _modules), key=lambda call: call[0])
    return [
        ModuleCall(name, module(), range(start, end))
        for start, end, name, module in kept
        if name and start < last and end > first
    ]
