"""These functions turn lists, tuples, arrays, Series and tensors into plain lists or arrays.

They know pandas, SciPy and PyTorch by their attributes, so that none of those has to be imported.
`caller` is the name of the function that the user called. It opens the message of an error.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable, Mapping, Set
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ..engine import Operand

T = TypeVar("T")


def is_sequence(thing: object) -> bool:
    """Tell whether `thing` holds several items, as opposed to being one number or one string."""
    if not hasattr(thing, "__iter__"):
        return False
    return not isinstance(thing, (str, bytes)) and getattr(thing, "ndim", 1) != 0


def is_ordered_sequence(thing: object) -> bool:
    """Tell whether `thing` is a sequence, and not a dict or a set, which have no positions."""
    return is_sequence(thing) and not isinstance(thing, (Mapping, Set))


@overload
def as_list(items: Iterable[T], caller: str) -> list[T]: ...
@overload
def as_list(items: object, caller: str) -> list[object]: ...
def as_list(items: object, caller: str) -> list[T] | list[object]:
    """Return the items of a flat sequence as a list. A list is returned as it is, uncopied."""
    if isinstance(items, list):
        return items
    if getattr(items, "ndim", 0) == 1 and hasattr(items, "tolist"):
        listed: list[object] = items.tolist()  # this also turns NumPy's numbers into Python's
        return listed
    if not isinstance(items, Iterable) or not is_ordered_sequence(items):
        raise TypeError(
            f"{caller} needs a sequence (a list, tuple, array or Series), not {reprlib.repr(items)}"
        )
    if getattr(items, "ndim", 1) > 1 and hasattr(items, "shape"):
        raise ValueError(f"{caller} needs a flat sequence, not a table of shape {items.shape}")
    return list(items)


@overload
def one_or_many(items: Iterable[T], caller: str) -> list[T]: ...
@overload
def one_or_many(items: T, caller: str) -> list[T]: ...
def one_or_many(items: object, caller: str) -> list[T] | list[object]:
    """Return a flat sequence as a list, and a lone item as a list of one."""
    if isinstance(items, list):
        return items
    return as_list(items, caller) if is_sequence(items) else [items]


def flat_items(items: object, caller: str) -> list[Operand]:
    """Return the items of a sequence of any shape as one flat list, row after row.

    The items are taken to be numbers or Values. The op that they go into checks that.

    >>> flat_items([[1, 2], [3, 4]], "mse"), flat_items(5, "mse")
    ([1, 2, 3, 4], [5])
    """
    listed: list[Any]  # these are whatever the user put in
    if getattr(items, "ndim", 1) > 1:
        listed = np.asarray(as_numpy(items)).ravel().tolist()
    else:
        listed = one_or_many(items, caller)
        if listed and is_sequence(listed[0]):
            return [item for row in listed for item in flat_items(row, caller)]
    return listed


def as_objects(pattern: object, caller: str, **axes: int | None) -> NDArray[np.object_]:
    """Return one pattern as an array of objects, which must have the named axes.

    An axis is given with its length, or with None if any length will do.

    >>> as_objects([[1, 2], [3, 4], [5, 6]], "an RNN", steps=None, nin=2).shape
    (3, 2)
    """
    array = np.array(as_numpy(pattern), dtype=object)
    lengths_fit = all(wanted in (None, found) for wanted, found in zip(axes.values(), array.shape))
    if array.ndim == len(axes) and lengths_fit and array.size > 0:
        return array
    shape = ", ".join(name if size is None else f"{name}={size}" for name, size in axes.items())
    fix = "give one pattern, with no batch axis" if array.ndim > len(axes) else "reshape it"
    raise ValueError(f"{caller} needs the shape ({shape}), but got {array.shape}: {fix}")


def as_numpy(table: T) -> T | NDArray[np.float64]:
    """Return a sparse matrix, a tensor or a masked array as an array, and all else as it is.

    A masked cell becomes NaN.
    """
    array: NDArray[np.float64]
    if isinstance(table, np.ndarray):
        if hasattr(table, "mask") and np.ma.is_masked(table):
            return np.ma.filled(table.astype(float), math.nan)
        return table
    if hasattr(table, "toarray"):  # SciPy's sparse matrices
        array = table.toarray()
        return array
    if hasattr(table, "requires_grad") and hasattr(table, "numpy"):  # PyTorch's tensors
        array = table.numpy(force=True)
        return array
    return table
