"""These are the ops that take whole sequences, and softmax.

Each returns a Value if it is given any Value, and a float if not. The `@overload` lines only say
that to a type checker, and you can pass over them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..engine import Operand, Value
from ..support.sequences import as_list, as_numpy, is_sequence
from .numpy_functions import for_numpy

Rows = Iterable[Iterable[Operand]]


@overload
def dot(xs: Iterable[float], ys: Iterable[float]) -> float: ...
@overload
def dot(xs: Iterable[Value], ys: Iterable[Operand]) -> Value: ...
@overload
def dot(xs: Iterable[Operand], ys: Iterable[Value]) -> Value: ...
@overload
def dot(xs: Iterable[Operand], ys: Iterable[Operand]) -> Operand: ...
def dot(xs: Iterable[Operand], ys: Iterable[Operand]) -> Operand:
    """Return Σ xᵢ·yᵢ for two sequences of the same length, as one node.

    >>> dot([1, 2], [3, 4])
    11.0
    """
    xs = as_list(xs, "dot")
    ys = as_list(ys, "dot")
    if len(xs) != len(ys):
        raise ValueError(f"dot needs two sequences of one length, not {len(xs)} and {len(ys)}")
    return ops.dot(*xs, *ys)


@overload
def total(xs: Iterable[float]) -> float: ...
@overload
def total(xs: Iterable[Value]) -> Value: ...
@overload
def total(xs: Iterable[Operand]) -> Operand: ...
def total(xs: Iterable[Operand]) -> Operand:
    """Return Σ xᵢ as one node, where `sum` would make a chain of them."""
    return ops.total(*as_list(xs, "total"))


@overload
def mean(xs: Iterable[float]) -> float: ...
@overload
def mean(xs: Iterable[Value]) -> Value: ...
@overload
def mean(xs: Iterable[Operand]) -> Operand: ...
def mean(xs: Iterable[Operand]) -> Operand:
    """Return Σ xᵢ / n, the mean of the n items of `xs`, as one node."""
    return ops.mean(*_at_least_one(xs, "mean"))


@overload
def logsumexp(xs: Iterable[float]) -> float: ...
@overload
def logsumexp(xs: Iterable[Value]) -> Value: ...
@overload
def logsumexp(xs: Iterable[Operand]) -> Operand: ...
def logsumexp(xs: Iterable[Operand]) -> Operand:
    """Return log Σ exp(xᵢ), as one node that does not overflow.

    >>> logsumexp([1000, -1000])
    1000.0
    """
    return ops.logsumexp(*_at_least_one(xs, "logsumexp"))


@overload
def take(xs: Iterable[float], index: float) -> float: ...
@overload
def take(xs: Iterable[Value], index: Operand) -> Value: ...
@overload
def take(xs: Iterable[Operand], index: Value) -> Value: ...
@overload
def take(xs: Iterable[Operand], index: Operand) -> Operand: ...
def take(xs: Iterable[Operand], index: Operand) -> Operand:
    """Return `xs[index]` as one node. The index counts from 0, and may be a Value, for `jit`.

    >>> take([10, 20, 30], Value(1)).data
    20.0
    """
    return ops.take(*_at_least_one(xs, "take"), index)


@overload
def softmax(xs: NDArray[Any]) -> Any: ...  # a list or an array, by the number of axes
@overload
def softmax(xs: Iterable[float]) -> list[float]: ...
@overload
def softmax(xs: Iterable[Value]) -> list[Value]: ...
@overload
def softmax(xs: Iterable[Operand]) -> list[Operand]: ...
@overload
def softmax(xs: Rows) -> NDArray[Any]: ...
def softmax(xs: Iterable[Operand] | Rows) -> object:
    """Return the list of exp(xᵢ) / Σ exp(xⱼ). Given rows, return an array with that for each row.

    >>> softmax([800, 800])
    [0.5, 0.5]
    """
    return _row_by_row(_softmax, xs, "softmax")


@overload
def log_softmax(xs: NDArray[Any]) -> Any: ...  # a list or an array, by the number of axes
@overload
def log_softmax(xs: Iterable[float]) -> list[float]: ...
@overload
def log_softmax(xs: Iterable[Value]) -> list[Value]: ...
@overload
def log_softmax(xs: Iterable[Operand]) -> list[Operand]: ...
@overload
def log_softmax(xs: Rows) -> NDArray[Any]: ...
def log_softmax(xs: Iterable[Operand] | Rows) -> object:
    """Return the list of xᵢ − log Σ exp(xⱼ). Given rows, return an array with that for each row."""
    return _row_by_row(_log_softmax, xs, "log_softmax")


def _softmax(xs: list[Operand]) -> list[Operand]:
    exps = [ops.exp(x) for x in _shifted(xs)]
    denominator = ops.total(*exps)
    return [numerator / denominator for numerator in exps]


def _log_softmax(xs: list[Operand]) -> list[Operand]:
    shifted = _shifted(xs)
    log_denominator = ops.logsumexp(*shifted)
    return [x - log_denominator for x in shifted]


def _shifted(xs: list[Operand]) -> list[Operand]:
    """Return the inputs, all moved down to 0 or below, so that their exps cannot overflow."""
    shift = ops.logsumexp(*xs)
    if isinstance(shift, Value):
        shift = shift.detach()  # a shift does not change a softmax, so it needs no gradient
        shift.label = "shift"
    return [ops.sub(x, shift) for x in xs]


def _row_by_row(
    f: Callable[[list[Operand]], list[Operand]], xs: Iterable[Any], caller: str
) -> list[Operand] | NDArray[np.generic]:
    """Apply `f` to a flat sequence, or to each innermost row of an array or of nested lists."""
    if getattr(xs, "ndim", 1) > 1:
        table = np.asarray(as_numpy(xs))
        results = [_row_by_row(f, row, caller) for row in table]
        return for_numpy(np.array(results).reshape(table.shape))
    items = as_list(xs, caller)
    if not (items and is_sequence(items[0])):
        return for_numpy(f(_at_least_one(items, caller)))
    results = [_row_by_row(f, row, caller) for row in items]
    if len(set(map(len, results))) > 1:
        raise ValueError(f"{caller} needs rows of one length")
    return for_numpy(np.array(results))


def _at_least_one(xs: Iterable[Operand], caller: str) -> list[Operand]:
    items = as_list(xs, caller)
    if not items:
        raise ValueError(f"{caller} needs at least one number, but the sequence is empty")
    return items
