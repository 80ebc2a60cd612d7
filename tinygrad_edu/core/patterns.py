"""One pattern, in the form that a model or a loss is handed."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..support.columns import Labels, by_name, labels_of
from ..support.sequences import as_numpy
from .numpy_functions import for_numpy


def as_pattern(items: list[Any], shape: tuple[int, ...], labels: Labels | None = None) -> Any:
    """A flat row as a list, or as an array if the pattern has several axes.

    It carries its columns' `labels`, for any model on its way that takes them by name.
    """
    if len(shape) < 2:
        return for_numpy(items, labels)
    return for_numpy(np.array(items).reshape(shape))


def as_target(items: list[Any], shape: tuple[int, ...]) -> Any:
    """Likewise for a row of targets. A single target goes in bare, as a single output comes out."""
    return items[0] if shape == (1,) else as_pattern(items, shape)


def in_columns(x: Any, names: tuple[str, ...]) -> Any:
    """The pattern for a model with these column names. It carries them on, to any model inside."""
    x = by_name(x, names, "the pattern")
    if labels_of(x) is None and isinstance(x, list) and len(x) == len(names):
        return for_numpy(list(x), names)
    if labels_of(x) is None and isinstance(x, np.ndarray) and x.shape == (len(names),):
        return for_numpy(np.asarray(as_numpy(x)), names)
    return x
