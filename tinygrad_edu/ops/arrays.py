"""These functions run ops on whole arrays, to redo a computation at many points at once.

They give values only, and no slopes. Where an op would raise an error, they give NaN or inf.
"""

import math
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from ..support.tables import Array
from .op import Op

Name = TypeVar("Name")  # whatever the caller uses to look its numbers up, such as a node


def replay(steps: Iterable[tuple[Name, Op, Sequence[Name]]], numbers: dict[Name, Array]) -> None:
    """Run each step, and put its result in `numbers`. A step is (result, op, operands), by name.

    >>> from tinygrad_edu import ops
    >>> numbers = {"x": np.array([1.0, 2.0]), "w": np.array([3.0])}
    >>> replay([("y", ops.mul, ["w", "x"])], numbers)
    >>> numbers["y"].tolist()
    [3.0, 6.0]
    """
    for name, op, operands in steps:
        numbers[name] = on_arrays(op, [numbers[operand] for operand in operands])


def on_arrays(op: Op, operands: Sequence[Array | float]) -> Array:
    """Return the op's value at each point. Each operand is a flat array, or one float for all."""
    if op.on_arrays is not None:
        with np.errstate(all="ignore"):
            return np.asarray(op.on_arrays(*operands))
    points = np.column_stack(np.broadcast_arrays(*operands))  # (points, operands)
    # Often most points are the same as the first, so only it and those that differ are computed.
    differing = np.flatnonzero((points != points[0]).any(axis=1))
    columns = points[np.append(0, differing)].T.tolist()
    try:
        computed = np.fromiter(map(op.forward, *columns), np.float64)
    except Exception:
        computed = np.array([_value_or_nan(op, point) for point in zip(*columns)])
    results = np.full(len(points), computed[0])
    results[differing] = computed[1:]
    return results


def _value_or_nan(op: Op, point: tuple[float, ...]) -> float:
    try:
        return float(op.forward(*point))
    except Exception:
        return math.nan
