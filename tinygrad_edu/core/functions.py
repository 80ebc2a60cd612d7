"""The ops that take sequences, and softmax. Each gives a float when given no Value."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ops
from ..engine import Value
from ..support.tables import as_list, as_numpy, is_sequence
from .numpy_functions import for_numpy


def dot(xs: Any, ys: Any) -> Any:
    """Σ xᵢ·yᵢ, as one node.

    >>> dot([1, 2], [3, 4])
    11.0
    """
    xs, ys = as_list(xs, "dot"), as_list(ys, "dot")
    if len(xs) != len(ys):
        raise ValueError(f"dot needs two sequences of one length, not {len(xs)} and {len(ys)}")
    return ops.dot(*xs, *ys)


def total(xs: Any) -> Any:
    """Σ xᵢ, as one node where `sum` would make a chain."""
    return ops.total(*as_list(xs, "total"))


def mean(xs: Any) -> Any:
    """Σ xᵢ / n, as one node."""
    return ops.mean(*_some(xs, "mean"))


def logsumexp(xs: Any) -> Any:
    """log Σ exp(xᵢ), as one node that does not overflow.

    >>> logsumexp([1000, -1000])
    1000.0
    """
    return ops.logsumexp(*_some(xs, "logsumexp"))


def take(xs: Any, index: Any) -> Any:
    """`xs[index]`, as one node. The index counts from 0 and may be a Value, so `jit` can vary it.

    >>> take([10, 20, 30], Value(1)).data
    20.0
    """
    return ops.take(*_some(xs, "take"), index)


def softmax(xs: Any) -> Any:
    """exp(xᵢ) / Σ exp(xⱼ), for each i, as a list. Given rows, an array with that for each row.

    >>> softmax([800, 800])
    [0.5, 0.5]
    """
    return _row_by_row(_softmax, xs)


def log_softmax(xs: Any) -> Any:
    """xᵢ − log Σ exp(xⱼ), for each i, as a list. Given rows, an array with that for each row."""
    return _row_by_row(_log_softmax, xs)


def _softmax(xs: Any) -> list[Any]:
    shares = [ops.exp(x) for x in _shifted(xs, "softmax")]
    whole = ops.total(*shares)
    return [share / whole for share in shares]


def _log_softmax(xs: Any) -> list[Any]:
    shifted = _shifted(xs, "log_softmax")
    log_whole = ops.logsumexp(*shifted)
    return [x - log_whole for x in shifted]


def _row_by_row(f: Callable[[Any], list[Any]], xs: Any) -> Any:
    if getattr(xs, "ndim", 1) > 1:
        table = np.asarray(as_numpy(xs))
        return for_numpy(np.array([_row_by_row(f, row) for row in table]).reshape(table.shape))
    xs = as_list(xs, f.__name__.lstrip("_"))
    if not (xs and is_sequence(xs[0])):
        return for_numpy(f(xs))
    rows = [_row_by_row(f, row) for row in xs]
    if len(set(map(len, rows))) > 1:
        raise ValueError(f"{f.__name__.lstrip('_')} needs rows of one length")
    return for_numpy(np.array(rows))


def _shifted(xs: Any, taker: str) -> list[Any]:
    """The inputs, moved down to 0 or below. Softmax ignores a shift, so it needs no gradient."""
    xs = _some(xs, taker)
    shift = ops.logsumexp(*xs)
    if isinstance(shift, Value):
        shift = shift.detach()
        shift.label = "shift"
    return [ops.sub(x, shift) for x in xs]


def _some(xs: Any, taker: str) -> list[Any]:
    items = as_list(xs, taker)
    if not items:
        raise ValueError(f"{taker} needs at least one number, but the sequence is empty")
    return items
