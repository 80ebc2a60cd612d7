"""This finds what can give a new number at any moment, and has no state that we could compare.

A file or a DataFrame is unknown too, but it holds still while native code runs. These do not, so
a trace that was right for one row may be wrong for the next.
"""

from __future__ import annotations

import io
import os
import types
from collections.abc import Iterator

from .findings import Findings
from .libraries import is_compiled_class, is_compiled_function, is_library, module_of

_URANDOM = os.urandom  # as it is while `noting_seeds` has not wrapped it
_CLOCK_METHODS = ("now", "utcnow", "today")  # of the dates in `datetime` and pandas
_WAYS_INTO_C = {"ctypes", "_ctypes", "_cffi_backend", "_random"}


def has_endless_source(found: Findings) -> bool:
    """Say whether the code can reach an iterator or `os.urandom`, which change with every use."""
    for thing in found.unknown:
        if thing is _URANDOM:
            return True
        if isinstance(thing, Iterator) and not isinstance(thing, io.IOBase):
            return True
    return False


def is_volatile(found: Findings, found_in_ops: Findings) -> bool:
    """Say whether a function can read the clock, or call compiled code that we know nothing of.

    An op may call such code, since native code calls that op back for each row.
    """
    unknown = [*found.unknown, *found_in_ops.unknown]
    if any(_module_name(thing) == "time" for thing in unknown):
        return True
    for name in _CLOCK_METHODS:
        is_named = found.may_read(name) or found_in_ops.may_read(name)
        if is_named and any(_is_date(thing, name) for thing in unknown):
            return True
    return any(_is_foreign(thing) and id(thing) not in found_in_ops.visited for thing in unknown)


def _module_name(thing: object) -> str:
    if isinstance(thing, types.ModuleType):
        return thing.__name__
    return module_of(thing)


def _is_date(thing: object, clock_method: str) -> bool:
    """Say whether it is a class with such a method, or an instance of one."""
    return hasattr(thing if isinstance(thing, type) else type(thing), clock_method)


def _is_foreign(thing: object) -> bool:
    """Say whether it is compiled code from outside Python and the large numerical libraries."""
    module = _module_name(thing)
    if module in _WAYS_INTO_C:
        return True
    if is_library(module):
        return False
    if is_compiled_function(thing):
        return True
    bases = [base for base in type(thing).__mro__ if not is_library(module_of(base))]
    return callable(thing) and any(map(is_compiled_class, bases))  # as a function of Numba's is
