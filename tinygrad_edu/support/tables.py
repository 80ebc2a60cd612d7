"""These functions turn rows of data into arrays of floats, and name any cell that is at fault.

A *pattern* is one training example: a row of inputs in `X`, with its row of targets in `D`.
Rows are always taken by position. `name` is what an error calls the data, such as "X".
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arguments import as_float
from .columns import Labels, column_names, is_pandas
from .sequences import as_numpy, is_ordered_sequence, is_sequence

Array = NDArray[np.float64]
Index = NDArray[np.int64]  # positions in an array
Mask = NDArray[np.bool_]  # True or False for each item of an array


class Patterns(NamedTuple):
    """These are the inputs and the targets of a data set, with one flat row for each pattern."""

    X: Array  # (patterns, inputs)
    D: Array  # (patterns, targets)
    prefix: str  # "" or "validation ", which goes before "X" and "D" in errors
    x_shape: tuple[int, ...]  # the shape of one pattern's inputs, before they were flattened
    d_shape: tuple[int, ...]  # likewise for its targets
    labels: Labels | None  # the names of the columns of X


def as_patterns(X: object, D: object, prefix: str = "") -> Patterns:
    """Return the inputs `X` and the targets `D` as Patterns. There must be at least one."""
    require_aligned(X, D, prefix)
    inputs, x_shape = as_table(X, f"{prefix}X")
    targets, d_shape = as_table(D, f"{prefix}D")
    if len(inputs) != len(targets):
        raise ValueError(f"{prefix}X has {len(inputs)} rows, but {prefix}D has {len(targets)}")
    if len(inputs) == 0:
        raise ValueError(f"{prefix}X has no rows")
    return Patterns(inputs, targets, prefix, x_shape, d_shape, column_names(X))


def require_aligned(X: object, D: object, prefix: str = "") -> None:
    """Refuse two pandas tables whose rows have the same labels, but in different orders."""
    if not (is_pandas(X) and is_pandas(D)) or len(X) != len(D):
        return
    if not X.index.equals(D.index) and set(X.index) == set(D.index):
        raise ValueError(
            f"{prefix}X and {prefix}D have the same index labels in different orders, as after "
            "sorting or shuffling just one of them. To pair the rows by label, give "
            "D.loc[X.index]; to pair them by position, give D.to_numpy()"
        )


def as_table(patterns: object, name: str) -> tuple[Array, tuple[int, ...]]:
    """Return patterns of any one shape as flat rows, together with that shape.

    >>> rows, shape = as_table([[[1, 2], [3, 4]]], "X")  # one image of 2 × 2
    >>> rows.tolist(), shape
    ([[1.0, 2.0, 3.0, 4.0]], (2, 2))
    """
    patterns = as_numpy(patterns)
    if isinstance(patterns, Iterator):
        patterns = list(patterns)
    if isinstance(patterns, (list, tuple)) and patterns and _has_several_axes(patterns[0]):
        return _flatten_each(patterns, name)
    if getattr(patterns, "ndim", 0) > 2:
        array = np.asarray(patterns)
        shape = array.shape[1:]
        return as_rows(array.reshape(len(array), math.prod(shape)), name), shape
    rows = as_rows(patterns, name)
    return rows, rows.shape[1:]


def _has_several_axes(pattern: object) -> bool:
    if isinstance(pattern, (list, tuple)):
        return len(pattern) > 0 and is_sequence(pattern[0])
    return getattr(pattern, "ndim", 0) > 1


def _flatten_each(patterns: Iterable[object], name: str) -> tuple[Array, tuple[int, ...]]:
    arrays = [np.array(as_numpy(pattern), dtype=object) for pattern in patterns]
    shape = arrays[0].shape
    for row, array in enumerate(arrays):
        if array.shape != shape:
            raise ValueError(
                f"{name}, row {row} has the shape {array.shape}, but row 0 has {shape}: "
                "pad the patterns to one shape"
            )
    return as_rows([array.ravel().tolist() for array in arrays], name), shape


def as_rows(rows: object, name: str, finite: bool = True) -> Array:
    """Return flat rows as an array with two axes. A flat sequence counts as one column.

    Every cell must be a number, and a finite one unless `finite` is False.
    """
    rows = as_numpy(rows)
    if not isinstance(rows, Iterable) or not is_ordered_sequence(rows):
        raise TypeError(
            f"{name} must be rows (nested lists, an array or a DataFrame), not {reprlib.repr(rows)}"
        )
    if not hasattr(rows, "shape"):  # a row may be a generator or a tensor, which NumPy cannot read
        rows = [list(row) if hasattr(row, "__next__") else as_numpy(row) for row in rows]
    table = _convert(rows, name)
    if finite:
        _require_finite(table, rows, name)
    return table


def _convert(rows: Iterable[object], name: str) -> Array:
    """Let NumPy convert all the rows at once, if it can."""
    try:
        table = np.asarray(rows)
    except ValueError:  # the rows differ in length
        return _convert_cell_by_cell(rows, name)
    if table.ndim > 2:
        raise ValueError(
            f"{name} has shape {table.shape}, but must have one flat row per pattern: "
            f"use np.reshape({name}, ({len(table)}, -1))"
        )
    if table.dtype.kind not in "biuf":  # these are bool, int, unsigned int and float
        return _convert_cell_by_cell(rows, name)
    if table.ndim == 1:
        table = table[:, np.newaxis]
    return np.ascontiguousarray(table, dtype=np.float64)


def _convert_cell_by_cell(rows: Iterable[object], name: str) -> Array:
    """Convert rows of mixed types. This is slow, but it finds the cell at fault if there is one."""
    listed = rows.to_numpy(dtype=object) if hasattr(rows, "to_numpy") else rows
    table: list[list[float]] = []
    for r, row in enumerate(listed):
        cells = list(row) if isinstance(row, Iterable) and is_ordered_sequence(row) else [row]
        if table and len(cells) != len(table[0]):
            raise ValueError(
                f"{_place(rows, name, r)} has {len(cells)} columns, but row 0 has {len(table[0])}"
            )
        numbers = []
        for c, cell in enumerate(cells):
            try:
                numbers.append(as_float(cell, "each cell"))
            except (TypeError, OverflowError) as error:
                message = f"{_place(rows, name, r, c)}: {error}"
                if isinstance(cell, str):
                    message += "; encode categories as numbers, as pandas.get_dummies does"
                raise ValueError(message) from None
        table.append(numbers)
    return np.array(table, dtype=np.float64) if table else np.empty((0, 0))


def _require_finite(table: Array, rows: object, name: str) -> None:
    is_finite = np.isfinite(table)
    if not is_finite.all():
        r, c = np.unravel_index(np.argmin(is_finite), table.shape)  # the first False
        what = "NaN (a missing value)" if math.isnan(table[r, c]) else "infinite"
        raise ValueError(f"{_place(rows, name, int(r), int(c))} is {what}: fill it or drop the row")


def _place(rows: object, name: str, row: int, column: int | None = None) -> str:
    """Say where a cell is, counting from 0, as in `X, row 3 (index b), column 1 ('age')`."""
    place = f"{name}, row {row}"
    if is_pandas(rows) and str(rows.index[row]) != str(row):
        place += f" (index {rows.index[row]})"
    if column is not None:
        place += f", column {column}"
        if hasattr(rows, "columns") and str(rows.columns[column]) != str(column):
            place += f" ({rows.columns[column]!r})"
    return place
