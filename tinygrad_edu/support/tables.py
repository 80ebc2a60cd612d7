"""Sequences and rows as people hold them: lists, arrays, Series and DataFrames.

Rows are taken by position. Columns are taken by name, if the model knows their names.
"""

from __future__ import annotations

import math
import reprlib
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arguments import as_float

Array = NDArray[np.float64]
Index = NDArray[np.int64]  # positions in an array
Mask = NDArray[np.bool_]
Labels = tuple[Hashable, ...]  # of columns


def is_sequence(thing: Any) -> bool:
    """Whether `thing` holds several items, as opposed to being one number (or text)."""
    if not hasattr(thing, "__iter__"):
        return False
    return not isinstance(thing, (str, bytes)) and getattr(thing, "ndim", 1) != 0


def as_list(items: Any, taker: str) -> list[Any]:
    """The items of a flat sequence; `taker` names who asked, for the error."""
    if isinstance(items, list):
        return items
    if getattr(items, "ndim", 0) == 1 and hasattr(items, "tolist"):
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
    if isinstance(items, list):
        return items
    return as_list(items, taker) if is_sequence(items) else [items]


def flat_items(items: Any, taker: str) -> list[Any]:
    """The numbers in one number, or in a sequence of any shape, row by row."""
    if getattr(items, "ndim", 1) > 1:
        return np.asarray(as_numpy(items)).ravel().tolist()  # type: ignore[no-any-return]
    items = one_or_many(items, taker)
    if items and is_sequence(items[0]):
        return [item for part in items for item in flat_items(part, taker)]
    return items  # type: ignore[no-any-return]


def as_objects(pattern: Any, taker: str, **axes: int | None) -> Any:
    """One pattern as an object array with these axes. None stands for any length."""
    array = np.array(as_numpy(pattern), dtype=object)
    fits = array.ndim == len(axes) and all(
        n in (None, m) for n, m in zip(axes.values(), array.shape)
    )
    if not (fits and array.size):
        wanted = ", ".join(name if n is None else f"{name}={n}" for name, n in axes.items())
        hint = "give one pattern, with no batch axis" if array.ndim > len(axes) else "reshape it"
        raise ValueError(f"{taker} needs the shape ({wanted}), but got {array.shape}: {hint}")
    return array


def as_numpy(table: Any) -> Any:
    """A sparse matrix or a tensor as an array, and anything else as it is. Masked cells are NaN."""
    if isinstance(table, np.ndarray):
        has_mask = hasattr(table, "mask") and np.ma.is_masked(table)
        return table.astype(float).filled(math.nan) if has_mask else table  # type: ignore[attr-defined]
    if hasattr(table, "toarray"):
        return table.toarray()
    return table.numpy(force=True) if hasattr(table, "requires_grad") else table


def labels_of(table: Any) -> Labels | None:
    """The labels of a DataFrame's columns, of a Series' items, or of what we made from either."""
    if hasattr(table, "columns_at"):
        return table.labels  # type: ignore[no-any-return]
    if hasattr(table, "iloc") and table.ndim == 1:
        return tuple(table.index)
    is_frame = hasattr(table, "columns") and hasattr(table, "to_numpy")
    return tuple(table.columns) if is_frame else None


def column_names(table: Any) -> tuple[str, ...] | None:
    """The names of the columns of some rows, as text: a CSV file turns the name 0 into "0"."""
    is_flat = isinstance(table, list) or getattr(table, "ndim", 2) < 2
    labels = None if is_flat else labels_of(table)
    return None if labels is None else tuple(map(str, labels))


def by_name(table: Any, names: Sequence[str] | None, name: str = "X") -> Any:
    """These columns of a DataFrame, or of one of its rows. Other data goes by position."""
    if names is None or not (labels := labels_of(table)):
        return table
    found = [str(label) for label in labels]
    if found == list(names):
        return table
    if missing := [column for column in names if column not in found]:
        is_numbered = list(names) == [str(i) for i in range(len(names))]
        has_text = column_names(table) or any(isinstance(label, str) for label in labels)
        if is_numbered or not has_text:
            return table  # mere numbers name nothing
        raise ValueError(
            f"{name} has no column {', '.join(map(repr, missing[:10]))}: training had "
            f"{reprlib.repr(list(names))}, and this has {reprlib.repr(found)}. Rename the columns, "
            "or give .to_numpy() to take them by position"
        )
    counts = Counter(found) | Counter(names)
    if twice := [column for column in names if counts[column] > 1]:
        raise ValueError(f"several columns are named {twice[0]!r}, so {name} is ambiguous")
    position_of = {column: position for position, column in enumerate(found)}
    positions = [position_of[column] for column in names]
    if hasattr(table, "columns_at"):
        return table.columns_at(positions)
    return table[[labels[position] for position in positions]]


def inputs_for(model: Any, X: Any, name: str = "X") -> Any:
    """`X` with the columns that the model was fitted on, if both have names for them."""
    names = getattr(model, "column_names", None)
    return by_name(X, names, name) if column_names(X) else X


def argument_for(f: Any, x: Any) -> Any:
    """`x`, with zeros in any column that the model `f` does not read, since it may hold text."""
    names = getattr(f, "column_names", None)
    if names is None or not hasattr(x, "iloc"):
        return x
    read = set(labels_of(by_name(x, names, "x")) or ())
    if unread := [label for label in labels_of(x) or () if label not in read]:
        x = x.copy()
        x[unread] = 0.0
    return x


def require_aligned(X: Any, D: Any, prefix: str = "") -> None:
    """Refuse two pandas tables whose rows have the same labels, but in different orders."""
    if not (hasattr(X, "iloc") and hasattr(D, "iloc")) or len(X) != len(D):
        return
    if not X.index.equals(D.index) and set(X.index) == set(D.index):
        raise ValueError(
            f"{prefix}X and {prefix}D have the same index labels in different orders, as after "
            "sorting or shuffling just one of them. To pair the rows by label, give "
            "D.loc[X.index]; to pair them by position, give D.to_numpy()"
        )


def as_rows(rows: Any, name: str, finite: bool = True) -> Array:
    """A 2-D float64 array. A flat sequence is one column.

    What is not a number, or not finite, raises a ValueError that names its row and column.
    """
    rows = as_numpy(rows)
    if not is_sequence(rows) or isinstance(rows, (Mapping, Set)):
        raise TypeError(
            f"{name} must be rows (nested lists, an array or a DataFrame), not {reprlib.repr(rows)}"
        )
    if not hasattr(rows, "shape"):
        rows = [list(row) if hasattr(row, "__next__") else as_numpy(row) for row in rows]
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
    x_shape: tuple[int, ...]  # of one pattern, which its row holds flat
    d_shape: tuple[int, ...]
    labels: Labels | None  # of the columns of X


def as_table(patterns: Any, name: str) -> tuple[Array, tuple[int, ...]]:
    """Patterns of any one shape as flat rows, and that shape."""
    patterns = as_numpy(patterns)
    patterns = list(patterns) if hasattr(patterns, "__next__") else patterns
    first = patterns[0] if isinstance(patterns, (list, tuple)) and patterns else None
    is_deep = getattr(first, "ndim", 0) > 1 or (
        isinstance(first, (list, tuple)) and bool(first) and is_sequence(first[0])
    )
    if is_deep:
        arrays = [np.array(as_numpy(pattern), dtype=object) for pattern in patterns]
        for row, array in enumerate(arrays):
            if array.shape != arrays[0].shape:
                raise ValueError(
                    f"{name}, row {row} has the shape {array.shape}, but row 0 has "
                    f"{arrays[0].shape}: pad the patterns to one shape"
                )
        return as_rows([array.ravel().tolist() for array in arrays], name), arrays[0].shape
    if getattr(patterns, "ndim", 0) > 2:
        shape = patterns.shape[1:]
        return as_rows(patterns.reshape(len(patterns), math.prod(shape)), name), shape
    rows = as_rows(patterns, name)
    return rows, rows.shape[1:]


def as_patterns(X: Any, D: Any, prefix: str = "") -> Patterns:
    """Both as float arrays, with as many rows as each other, and at least one."""
    require_aligned(X, D, prefix)
    (inputs, x_shape), (targets, d_shape) = as_table(X, f"{prefix}X"), as_table(D, f"{prefix}D")
    if len(inputs) != len(targets):
        raise ValueError(f"{prefix}X has {len(inputs)} rows, but {prefix}D has {len(targets)}")
    if not len(inputs):
        raise ValueError(f"{prefix}X has no rows")
    return Patterns(inputs, targets, prefix, x_shape, d_shape, column_names(X))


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
