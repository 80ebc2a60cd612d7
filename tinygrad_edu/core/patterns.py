"""These functions put one row of a data set (a pattern) in the form that a model or loss takes."""

from __future__ import annotations

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..support.columns import Labels, by_name, labels_of
from ..support.sequences import as_numpy
from .numpy_functions import for_numpy

Item = TypeVar("Item")  # a float or a Value


def as_pattern(
    items: list[Item], shape: tuple[int, ...], labels: Labels | None = None
) -> list[Item] | NDArray[np.generic]:
    """Return a flat row as a list, or as an array of this `shape` if that has several axes.

    The list carries the `labels` of its columns, for any model that takes them by name.
    """
    if len(shape) < 2:
        return for_numpy(items, labels)
    return for_numpy(np.array(items).reshape(shape))


def as_target(items: list[Item], shape: tuple[int, ...]) -> Item | list[Item] | NDArray[np.generic]:
    """Do the same for a row of targets. A single target is a bare number, as a single output is."""
    return items[0] if shape == (1,) else as_pattern(items, shape)


def in_columns(x: object, names: tuple[str, ...]) -> object:
    """Return the pattern `x` for a model whose columns have these names.

    If `x` has labels, its items are put in the model's order. If it has none, it is given the
    model's, so that another model inside this one can find its own columns.
    """
    x = by_name(x, names, "the pattern")
    if labels_of(x) is not None:
        return x
    if isinstance(x, list) and len(x) == len(names):
        return for_numpy(list(x), names)
    if isinstance(x, np.ndarray) and x.shape == (len(names),):
        return for_numpy(np.asarray(as_numpy(x)), names)
    return x
