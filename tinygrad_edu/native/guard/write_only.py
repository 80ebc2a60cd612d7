"""Telling a count or a log, which a function only writes, from a state, which it reads.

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
_WAYS_TO_READ = """
    bool int float index hash len iter contains getitem call repr str format eq ne lt le gt ge
    neg abs round mul rmul truediv rtruediv floordiv rfloordiv mod rmod pow rpow and rand"""


class WriteOnly:
    """It can be counted up, appended to or replaced. Any other use is noted, and raises."""

    def __init__(self, hidden: object) -> None:
        vars(self).update(hidden=hidden, was_read=False)

    def _read(self, *_: object) -> NoReturn:
        vars(self)["was_read"] = True  # in case the function catches the error
        raise TypeError("the function reads something that it also changes")

    def _add(self, *_: object) -> WriteOnly:
        if type(self.hidden) not in (*_COUNTS, *_LOGS):  # a user's own `append` may do anything
            self._read()
        return self

    def __getattr__(self, name: str) -> object:
        return self._add if name in _WAYS_TO_ADD else self._read()

    __add__ = __radd__ = __sub__ = __setitem__ = _add
    vars().update(dict.fromkeys([f"__{name}__" for name in _WAYS_TO_READ.split()], _read))


@contextlib.contextmanager
def hiding(places: Sequence[Watch]) -> Iterator[list[WriteOnly]]:
    """Inside this, each place holds a `WriteOnly`. Afterwards it holds what it did before."""
    stand_ins = [WriteOnly(place.now()) for place in places]
    try:
        for place, stand_in in zip(places, stand_ins):
            place.assign(stand_in)
        yield stand_ins
    finally:
        for place, stand_in in zip(places, stand_ins):
            place.assign(stand_in.hidden)
