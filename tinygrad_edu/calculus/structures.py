"""Numbers as people arrange them: alone, in arrays, or in lists, tuples and dicts of those."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.numpy_functions import for_numpy
from ..engine import Value
from ..support.columns import Labels, by_name, labels_of
from ..support.sequences import as_list, as_numpy, is_sequence

_NUMBERS = {float, int, Value}


class Structure:
    """`items` is the flat list of the numbers in `thing`. The methods arrange others like them.

    `shape` is that of a number, an array or a flat sequence, and None for anything nested.
    """

    def __init__(self, thing: Any) -> None:
        self.kind: type = type(thing)
        self.is_array = False
        self.parts: dict[Any, Structure] = {}
        self.shape: tuple[int, ...] | None = None
        self.items: list[Any]
        self.labels: Labels | None = None
        if not is_sequence(thing):
            self.shape, self.items = (), [thing]
        elif hasattr(thing, "ndim"):
            self.labels = labels_of(thing)
            array = np.asanyarray(as_numpy(thing))
            self.is_array, self.shape, self.items = True, array.shape, array.ravel().tolist()
        elif isinstance(thing, Mapping):
            self._hold(thing)
        else:
            items, self.labels = as_list(thing, "x"), labels_of(thing)
            is_flat = _NUMBERS.issuperset(map(type, items)) or not any(map(is_sequence, items))
            if is_flat and not hasattr(thing, "_fields"):
                self.shape, self.items = (len(items),), items
            else:
                self._hold(dict(enumerate(items)))

    def _hold(self, parts: Mapping[Any, Any]) -> None:
        self.parts = {key: Structure(part) for key, part in parts.items()}
        self.items = [item for part in self.parts.values() for item in part.items]

    def as_argument(self, nodes: Sequence[Any]) -> Any:
        """What a function is handed. Arrays hold Values, and a flat sequence is a list."""
        if self.shape is not None and not self.is_array:
            return for_numpy(list(nodes), self.labels) if self.shape else nodes[0]
        return self._filled(iter(nodes), object, for_numpy)

    def as_answer(self, entries: Sequence[Any], are_values: bool) -> Any:
        """What a user is handed. A flat sequence is an array."""
        kind = object if are_values else np.float64
        if self.shape is not None:
            return _array(kind, iter(entries), self.shape) if self.shape else entries[0]
        return self._filled(iter(entries), kind, lambda part, labels: part)

    def _filled(self, entries: Iterator[Any], kind: Any, finish: Callable[..., Any]) -> Any:
        """`finish(part, labels)` has the last word on each array and each list."""
        if self.is_array:
            return finish(_array(kind, entries, self.shape or ()), self.labels)
        if self.shape == ():
            return next(entries)
        parts = [part._filled(entries, kind, finish) for part in self.parts.values()]
        parts = parts or list(itertools.islice(entries, len(self.items)))
        if issubclass(self.kind, Mapping):
            return dict(zip(self.parts, parts))
        if hasattr(self.kind, "_fields"):
            return self.kind(*parts)
        return tuple(parts) if issubclass(self.kind, tuple) else finish(parts, self.labels)

    def names(self, name: str) -> list[str]:
        """How each item is reached, such as `x['w'][0, 1]`."""
        if self.shape is None:
            return [n for key, part in self.parts.items() for n in part.names(f"{name}[{key!r}]")]
        return [f"{name}{list(index) or ''}" for index in np.ndindex(self.shape)]

    def array_shape(self) -> tuple[int, ...]:
        """The axes that this gives a table of derivatives."""
        if self.shape is not None:
            return self.shape
        shapes = {part.array_shape() for part in self.parts.values()}
        if len(shapes) != 1 or issubclass(self.kind, Mapping):
            raise TypeError(
                "a Jacobian or a Hessian is one array, so it needs numbers or arrays, and not a "
                f"{self.kind.__name__} of mixed parts: put them in one array, or use tg.grad"
            )
        return (len(self.parts), *shapes.pop())

    def items_in_order_of(self, other: Structure) -> list[Any]:
        """The items, with the keys of dicts, and the labels of columns, in the other's order."""
        if self.labels and other.labels and set(self.labels) == set(other.labels):
            table = for_numpy(np.array(self.items, object).reshape(self.shape or ()), self.labels)
            return list(by_name(table, [str(label) for label in other.labels], "v").ravel())
        if not (self.parts and other.parts):
            if (
                len(self.shape or ()) > 1
                and len(other.shape or ()) > 1
                and self.shape != other.shape
            ):
                raise ValueError(f"expected an array of shape {other.shape}, not {self.shape}")
            return self.items
        if self.parts.keys() != other.parts.keys():
            raise ValueError(f"expected the parts {list(other.parts)}, not {list(self.parts)}")
        pairs = [(self.parts[key], part) for key, part in other.parts.items()]
        return [item for own, theirs in pairs for item in own.items_in_order_of(theirs)]


def _array(kind: Any, entries: Iterator[Any], shape: tuple[int, ...]) -> Any:
    return np.fromiter(entries, kind, math.prod(shape)).reshape(shape)
