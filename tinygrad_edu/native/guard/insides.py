"""What an object holds, by whichever way its kind lets us see."""

from __future__ import annotations

import gc
import io
import pickle
import types
from typing import Any

import numpy as np

from .libraries import OURS, is_library, package_of

FIXED = {type(None), bool, int, float, complex, str, bytes, range, type(...), np.float64}
MISSING = object()


def attributes(thing: Any) -> dict[str, Any]:
    """Those in its `__dict__`, and those in slots that a user has declared."""
    found = dict(getattr(thing, "__dict__", {}))
    for kind in type(thing).__mro__ if hasattr(type(thing), "__slots__") else ():
        for name, slot in vars(kind).items() if not is_library(kind) else ():
            if isinstance(slot, types.MemberDescriptorType):
                found[name] = getattr(thing, name, MISSING)
    return found


def in_cell(cell: types.CellType) -> Any:
    """A variable that a function closes over."""
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet
        return None


def pickled(thing: Any) -> tuple[bytes, list[Any]]:
    """An object's state, and the Values and users' things in it, which are left to the walk."""
    inner: list[Any] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            kind = part if isinstance(part, (type, types.FunctionType)) else type(part)
            if part is thing or (is_library(kind) and package_of(kind) != OURS):
                return None
            inner.append(part)
            return id(part)

    file = io.BytesIO()
    pickler = Pickler(file)
    pickler.fast = True  # no memo, so that equal states give equal bytes
    pickler.dump(thing)
    return file.getvalue(), inner


def state_of(thing: Any) -> object:
    """Something that stays equal for as long as a library's object is unchanged."""
    try:
        return pickled(thing)[0]
    except Exception:
        return object()  # which equals nothing


def referents(thing: Any) -> list[Any]:
    """What an object written in C refers to, with the items of its dicts in their place."""
    parts = gc.get_referents(thing)
    return [x for p in parts for x in ((*p, *p.values()) if type(p) is dict else (p,))]


def cached(function: Any) -> list[Any]:
    """The arguments and results that `functools.lru_cache` keeps, and the function itself."""
    own = set(map(id, vars(function).values()))
    parts = [part for part in referents(function) if id(part) not in own]
    kept = [part for part in parts if type(part).__name__ not in ("object", "_lru_list_elem")]
    return [function.__wrapped__, *kept]
