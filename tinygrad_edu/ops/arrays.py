"""Ops on whole arrays, to redo a computation at many points at once. NaN stands for an error."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from .op import Op

Name = TypeVar("Name")  # whatever the caller knows its numbers by


def replay(steps: Iterable[tuple[Name, Op, Sequence[Name]]], numbers: dict[Name, Any]) -> None:
    """Add each step's result to `numbers`. A step is a name, an op, and its operands' names."""
    for name, op, operands in steps:
        numbers[name] = on_arrays(op, [numbers[operand] for operand in operands])


def on_arrays(op: Op, operands: list[Any]) -> Any:
    """The operands are floats, and at least one flat array."""
    if op.on_arrays is not None:
        with np.errstate(all="ignore"):
            return op.on_arrays(*operands)
    table = np.column_stack(np.broadcast_arrays(*operands))
    differing = np.flatnonzero((table != table[0]).any(axis=1))  # often, few differ from the first
    columns = table[np.append(0, differing)].T.tolist()
    try:
        found = np.fromiter(map(op.forward, *columns), np.float64)
    except Exception:
        found = np.array([_or_nan(op, numbers) for numbers in zip(*columns)])
    results = np.full(len(table), found[0])
    results[differing] = found[1:]
    return results


def _or_nan(op: Op, numbers: tuple[float, ...]) -> float:
    try:
        return float(op.forward(*numbers))
    except Exception:
        return math.nan
