"""This tells a count or a log, which a function only writes, from a state, which it reads.

A replay may leave out `self.calls += 1`, but not if `if self.calls > 100` follows. To find out
which it is, we run the function with a `WriteOnly` in the place of the count.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import NoReturn

import numpy as np

from .watches import Watch

_COUNTS = (int, float, np.int64, np.float64, str)
_LOGS = (list, dict, set, collections.deque, collections.OrderedDict, collections.defaultdict)
_WAYS_TO_ADD = ("append", "appendleft", "extend", "add", "update", "clear")


class WriteOnly:
    """This can be counted up, appended to or replaced. Any other use is noted, and raises."""

    def __init__(self, hidden: object) -> None:
        self.hidden = hidden
        self.was_read = False

    def _read(self, *_: object) -> NoReturn:
        self.was_read = True  # in case the function catches the error
        raise TypeError("the function reads something that it also changes")

    def _add(self, *_: object) -> WriteOnly:
        if type(self.hidden) not in (*_COUNTS, *_LOGS):  # a user's own `append` may do anything
            self._read()
        return self

    def __getattr__(self, name: str) -> object:
        if name not in _WAYS_TO_ADD:
            self._read()
        return self._add

    __add__ = __radd__ = __sub__ = __setitem__ = _add

    # Python looks for these in the class, and never asks `__getattr__` for them.
    __bool__ = __int__ = __float__ = __index__ = __hash__ = __call__ = _read
    __len__ = __iter__ = __contains__ = __getitem__ = __repr__ = __str__ = __format__ = _read
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __and__ = __rand__ = _read
    __neg__ = __abs__ = __round__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _read
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _read


@contextlib.contextmanager
def hiding(places: Sequence[Watch]) -> Iterator[list[WriteOnly]]:
    """Put a `WriteOnly` in each place, and afterwards put back what it held before."""
    covers = [WriteOnly(place.now()) for place in places]
    try:
        for place, cover in zip(places, covers):
            place.assign(cover)
        yield covers
    finally:
        for place, cover in zip(places, covers):
            place.assign(cover.hidden)
