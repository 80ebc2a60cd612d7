"""This reads a jitted function's argument as rows of floats, and hands a row back to `f`."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.numpy_functions import for_numpy
from ..engine import Value, as_value
from ..support.columns import Labels, argument_for, labels_of
from ..support.sequences import as_list, as_numpy, is_sequence, one_or_many
from ..support.tables import Array, as_rows
from .one_run import ListFunction


class Signature(NamedTuple):
    """This is the form in which a function gets one point. Each form has a trace of its own."""

    kind: type  # float, list or np.ndarray
    size: int
    labels: Labels | None = None  # of a DataFrame's columns

    def on_lists(self, f: Callable[..., object]) -> ListFunction:
        """Return `f` as the tracer wants it: from a list of Values to a list of one Value."""

        def call(inputs: list[Value]) -> list[Value]:
            outputs = one_or_many(f(self._argument(inputs)), "jit")
            if len(outputs) != 1:
                raise ValueError(
                    f"jit needs a function with one output, not {len(outputs)}: "
                    "combine them with tg.total"
                )
            return [as_value(outputs[0], "the function's result")]

        return call

    def _argument(self, inputs: list[Value]) -> object:
        if self.kind is float:
            return inputs[0]
        if self.kind is list:
            return for_numpy(inputs, self.labels)
        return for_numpy(np.fromiter(inputs, object, len(inputs)), self.labels)


class Points(NamedTuple):
    """These are the points of one call."""

    rows: Array  # (points, signature.size)
    signature: Signature
    is_batch: bool  # whether the caller gave rows, and so gets arrays, even for a single row


def as_points(f: Callable[..., object], x: object) -> Points:
    """Read `x`, which is a number, a flat sequence or rows, as the argument of `f`."""
    if not is_sequence(x):
        number = as_value(x, "a jitted function").data
        return Points(np.array([[number]]), Signature(float, 1), is_batch=False)
    labels = labels_of(x)
    x = as_numpy(argument_for(f, x))
    if hasattr(x, "ndim"):
        kind: type = np.ndarray
        is_batch = x.ndim > 1
    else:
        kind = list
        x = as_list(x, "a jitted function")
        is_batch = len(x) > 0 and is_sequence(x[0])
    rows = as_rows(x, "x", finite=False) if is_batch else _as_one_row(x)
    return Points(rows, Signature(kind, rows.shape[1], labels), is_batch)


def holds_values(x: object) -> bool:
    """Say whether `x` is a Value, or a flat sequence with a Value in it."""
    is_object_array = getattr(x, "dtype", None) == np.object_ and getattr(x, "ndim", 0) == 1
    if isinstance(x, (list, tuple)) or is_object_array:
        kinds = set(map(type, as_list(x, "a jitted function")))
        return any(issubclass(kind, Value) for kind in kinds)
    return isinstance(x, Value)


def _as_one_row(point: object) -> Array:
    if hasattr(point, "ndim") and np.asarray(point).dtype.kind in "biuf":  # any kind of number
        return np.array([point], dtype=np.float64)
    items = as_list(point, "a jitted function")
    return np.array([[as_value(item, "each item of x").data for item in items]], np.float64)
