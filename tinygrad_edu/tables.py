"""Sequences and rows as people hold them: lists, arrays, Series and DataFrames.

Items are taken by position. A pandas index plays no part.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import as_float

Array = NDArray[np.float64]


def is_sequence(thing: Any) -> bool:
    """Whether `thing` holds several items, as opposed to being one number (or text)."""
    if not hasattr(thing, "__iter__"):
        return False
    return not isinstance(thing, (str, bytes)) and getattr(thing, "ndim", 1) != 0


def as_list(items: Any, taker: str) -> list[Any]:
    """The items of a flat sequence; `taker` names who asked, for the error."""
    if type(items) is list:
        return items
    if type(items) is np.ndarray and items.ndim == 1:
        return items.tolist()  # type: ignore[no-any-return]
    if not is_sequence(items) or isinstance(items, (Mapping, Set)):
        raise TypeError(
            f"{taker} needs a sequence (a list, tuple, array or Series), not {reprlib.repr(items)}"
        )
    if getattr(items, "ndim", 1) > 1:
        raise ValueError(f"{taker} needs a flat sequence, not a table of shape {items.shape}")
    return list(items)


def one_or_many(items: Any, taker: str) -> list[Any]:
    """Like `as_list`, but a lone item counts as a list of one."""
    if type(items) is list:
        return items
    return as_list(items, taker) if is_sequence(items) else [items]


def as_rows(rows: Any, name: str, finite: bool = True) -> Array:
    """A 2-D float64 array. A flat sequence is one column.

    What is not a number, or not finite, raises a ValueError that names its row and column.
    """
    if hasattr(rows, "toarray"):  # a sparse matrix
        rows = rows.toarray()
    if not is_sequence(rows) or isinstance(rows, (Mapping, Set)):
        raise TypeError(
            f"{name} must be rows (nested lists, an array or a DataFrame), not {reprlib.repr(rows)}"
        )
    if np.ma.is_masked(rows):
        rows = rows.astype(float).filled(math.nan)
    if not hasattr(rows, "shape"):
        rows = [list(row) if hasattr(row, "__next__") else row for row in rows]
    try:
        table = np.asarray(rows)
    except ValueError:  # ragged
        return _cell_by_cell(rows, name, finite)
    if table.ndim > 2:
        raise ValueError(
            f"{name} has shape {table.shape}, but must have one flat row per pattern: "
            f"use np.reshape({name}, ({len(table)}, -1))"
        )
    if table.dtype.kind not in "biuf":
        return _cell_by_cell(rows, name, finite)
    table = np.ascontiguousarray(table[:, None] if table.ndim == 1 else table, dtype=np.float64)
    return _checked_finite(table, rows, name) if finite else table


class Patterns(NamedTuple):
    """Inputs and targets, row by row. `prefix` tells the validation set apart in messages."""

    X: Array
    D: Array
    prefix: str


def as_patterns(X: Any, D: Any, prefix: str = "") -> Patterns:
    """Both as float arrays, with as many rows as each other, and at least one."""
    inputs, targets = as_rows(X, f"{prefix}X"), as_rows(D, f"{prefix}D")
    if len(inputs) != len(targets):
        raise ValueError(f"{prefix}X has {len(inputs)} rows, but {prefix}D has {len(targets)}")
    if not len(inputs):
        raise ValueError(f"{prefix}X has no rows")
    return Patterns(inputs, targets, prefix)


def _cell_by_cell(rows: Any, name: str, finite: bool) -> Array:
    """The slow way, for mixed types, which finds the cell at fault if there is one."""
    table: list[list[float]] = []
    for r, row in enumerate(rows.to_numpy(dtype=object) if hasattr(rows, "to_numpy") else rows):
        cells = list(row) if is_sequence(row) and not isinstance(row, (Mapping, Set)) else [row]
        if table and len(cells) != len(table[0]):
            raise ValueError(
                f"{_place(rows, name, r)} has {len(cells)} columns, but row 0 has {len(table[0])}"
            )
        table.append([])
        for c, cell in enumerate(cells):
            try:
                table[r].append(as_float(cell, "each cell"))
            except (TypeError, OverflowError) as error:
                fix = "; encode categories as numbers, as pandas.get_dummies does"
                raise ValueError(
                    f"{_place(rows, name, r, c)}: {error}{fix if isinstance(cell, str) else ''}"
                ) from None
    numbers = np.array(table, dtype=np.float64, ndmin=2)[: len(table)]
    return _checked_finite(numbers, rows, name) if finite else numbers


def _checked_finite(table: Array, rows: Any, name: str) -> Array:
    is_finite = np.isfinite(table)
    if not is_finite.all():
        r, c = np.unravel_index(np.argmin(is_finite), table.shape)
        what = "NaN (a missing value)" if math.isnan(table[r, c]) else "infinite"
        raise ValueError(f"{_place(rows, name, int(r), int(c))} is {what}: fill it or drop the row")
    return table


def _place(rows: Any, name: str, row: int, column: int | None = None) -> str:
    """Such as `X, row 3 (index 'b'), column 1 ('age')`, with positions counted from 0."""
    place = f"{name}, row {row}"
    if hasattr(rows, "iloc") and str(rows.index[row]) != str(row):
        place += f" (index {rows.index[row]})"
    if column is not None:
        place += f", column {column}"
        if hasattr(rows, "columns") and str(rows.columns[column]) != str(column):
            place += f" ({rows.columns[column]!r})"
    return place
