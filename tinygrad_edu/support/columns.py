"""A model that was fitted on a DataFrame takes its columns by name. These functions find them.

A column's *label* is whatever pandas holds, such as "age" or 0. Its *name* is that label as text.
Models keep names, since a trip through a CSV file turns the label 0 into "0".
"""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, TypeGuard, TypeVar

if TYPE_CHECKING:
    import pandas as pd

Labels = tuple[Hashable, ...]  # one for each column
Data = TypeVar("Data")  # rows, or one row, in whatever form the user holds them


def is_pandas(table: object) -> TypeGuard[pd.DataFrame]:
    """Tell whether `table` is a DataFrame or a Series, without importing pandas."""
    return hasattr(table, "iloc")


def labels_of(table: object) -> Labels | None:
    """Return the labels of a DataFrame's columns or of a Series' items, or None for other data."""
    if hasattr(table, "columns_at") and hasattr(table, "labels"):  # a ValueList or a ValueArray
        labels: Labels | None = table.labels
        return labels
    if is_pandas(table) and table.ndim == 1:
        return tuple(table.index)
    if hasattr(table, "columns") and hasattr(table, "to_numpy"):  # Polars has these too
        return tuple(table.columns)
    return None


def column_names(table: object) -> tuple[str, ...] | None:
    """Return the names of a table's columns. One row, or a table without labels, gives None."""
    if isinstance(table, list) or getattr(table, "ndim", 2) < 2:
        return None
    labels = labels_of(table)
    return None if labels is None else tuple(map(str, labels))


def inputs_for(model: object, X: Data, name: str = "X") -> Data:
    """Return the columns of `X` that the model was fitted on, if both have names for them."""
    if column_names(X):
        return by_name(X, getattr(model, "column_names", None), name)
    return X


def argument_for(f: object, x: Data) -> Data:
    """Return `x`, with 0 in each column that the model `f` does not read.

    Such a column may hold text, which could not be made into a Value.
    """
    names = getattr(f, "column_names", None)
    if names is None or not is_pandas(x):
        return x
    read = set(labels_of(by_name(x, names, "x")) or ())
    unread = [label for label in labels_of(x) or () if label not in read]
    zeroed = x
    if unread:
        zeroed = x.copy()
        zeroed[unread] = 0.0
    result: Data = zeroed
    return result


def by_name(table: Data, names: Sequence[str] | None, name: str = "X") -> Data:
    """Return the columns called `names`, in that order, of a DataFrame or of one of its rows.

    Data without labels is returned as it is, to be read by position. `name` is for the errors.
    """
    if names is None:
        return table
    labels = labels_of(table)
    if not labels:
        return table
    found = [str(label) for label in labels]
    if found == list(names):
        return table

    position_of = {column: position for position, column in enumerate(found)}
    missing = [column for column in names if column not in position_of]
    if missing and _goes_by_position(table, labels, names):
        return table
    if missing:
        raise ValueError(
            f"{name} has no column {', '.join(map(repr, missing[:10]))}: training had "
            f"{reprlib.repr(list(names))}, and this has {reprlib.repr(found)}. Rename the columns, "
            "or give .to_numpy() to take them by position"
        )
    counts = Counter(found) | Counter(names)  # the larger of each name's two counts
    for column in names:
        if counts[column] > 1:
            raise ValueError(f"several columns are named {column!r}, so {name} is ambiguous")

    positions = [position_of[column] for column in names]
    chosen: Data
    if hasattr(table, "columns_at"):
        chosen = table.columns_at(positions)
    else:
        frame: pd.DataFrame = table
        chosen = frame[[labels[position] for position in positions]]
    return chosen


def _goes_by_position(table: object, labels: Labels, names: Sequence[str]) -> bool:
    """Tell whether the model's columns, or the items of one row, are numbered and not named."""
    if list(names) == [str(i) for i in range(len(names))]:
        return True
    is_one_row = not column_names(table)
    return is_one_row and not any(isinstance(label, str) for label in labels)
