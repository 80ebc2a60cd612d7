"""People arrange numbers in many ways: alone, in arrays, or in lists, tuples and dicts of those.

The transforms work on one flat list. A `Structure` takes the numbers out, and remembers how they
were arranged, so that the gradient can be arranged in the same way. JAX calls this a pytree.

>>> structure = Structure({"w": 2, "b": [3, 4]})
>>> structure.items
[2, 3, 4]
>>> structure.as_answer([0.1, 0.2, 0.3], are_values=False)
{'w': 0.1, 'b': [0.2, 0.3]}
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..core.numpy_functions import for_numpy
from ..engine import Operand, Value
from ..support.columns import Labels, by_name, labels_of
from ..support.sequences import as_list, as_numpy, is_sequence

_SCALAR_TYPES = {float, int, Value}


class Structure:
    """This is the arrangement of the numbers in `thing`.

    One number, an array or a flat sequence has a `shape`. Anything else has `parts`, and each of
    those is a Structure again.
    """

    def __init__(self, thing: object) -> None:
        self.kind: type = type(thing)
        self.items: list[object]  # all the numbers, in one flat list; they are not checked yet
        self.shape: tuple[int, ...] | None = None
        self.parts: dict[Hashable, Structure] = {}  # by key, or by position
        self.labels: Labels | None = None  # of the columns, if it came from pandas
        self.is_array = False
        if not is_sequence(thing):
            self.shape = ()
            self.items = [thing]
        elif hasattr(thing, "ndim"):
            array = np.asanyarray(as_numpy(thing))
            self.is_array = True
            self.shape = array.shape
            self.items = array.ravel().tolist()
            self.labels = labels_of(thing)
        elif isinstance(thing, Mapping):
            self._set_parts(thing.items())
        else:
            items = as_list(thing, "x")
            self.labels = labels_of(thing)
            if _is_flat(items) and not self._is_named_tuple():
                self.shape = (len(items),)
                self.items = items
            else:
                self._set_parts(enumerate(items))

    def _set_parts(self, parts: Iterable[tuple[Hashable, object]]) -> None:
        self.parts = {key: Structure(part) for key, part in parts}
        self.items = [item for part in self.parts.values() for item in part.items]

    def _is_named_tuple(self) -> bool:
        return hasattr(self.kind, "_fields")

    def as_argument(self, nodes: Sequence[Operand]) -> object:
        """Arrange the nodes, for the user's function to run on. One flat sequence is a list."""
        if self.shape is None or self.is_array:
            return self._arrange(iter(nodes), are_values=True, is_argument=True)
        if self.shape == ():
            return nodes[0]
        return for_numpy(list(nodes), self.labels)

    def as_answer(self, entries: Sequence[Operand], are_values: bool) -> object:
        """Arrange floats or Values, to return to the user. One flat sequence is an array."""
        if self.shape is None:
            return self._arrange(iter(entries), are_values, is_argument=False)
        return shaped(iter(entries), self.shape, are_values)

    def _arrange(self, entries: Iterator[Operand], are_values: bool, is_argument: bool) -> object:
        """Take as many entries as there are items here, and arrange them as the items were."""
        if self.shape == ():
            return next(entries)
        if self.is_array and self.shape is not None:
            array = shaped(entries, self.shape, are_values)
            return for_numpy(array, self.labels) if is_argument else array

        parts: list[object]
        if self.parts:
            parts = [p._arrange(entries, are_values, is_argument) for p in self.parts.values()]
        else:
            parts = list(itertools.islice(entries, len(self.items)))
        if issubclass(self.kind, Mapping):
            return dict(zip(self.parts, parts))
        if self._is_named_tuple():
            return self.kind(*parts)
        if issubclass(self.kind, tuple):
            return tuple(parts)
        return for_numpy(parts, self.labels) if is_argument else parts

    def names(self, name: str) -> list[str]:
        """Return the Python expression that reaches each item, such as `x['w'][0, 1]`."""
        if self.shape == ():
            return [name]
        if self.shape is not None:
            return [f"{name}{list(index)}" for index in np.ndindex(self.shape)]
        names = []
        for key, part in self.parts.items():
            names += part.names(f"{name}[{key!r}]")
        return names

    def array_shape(self) -> tuple[int, ...]:
        """Return the shape that the items would have as one array, for a Jacobian's axes."""
        if self.shape is not None:
            return self.shape
        shapes = {part.array_shape() for part in self.parts.values()}
        if len(shapes) != 1 or issubclass(self.kind, Mapping):
            raise TypeError(
                "a Jacobian or a Hessian is one array, so it needs numbers or arrays, and not a "
                f"{self.kind.__name__} of mixed parts: put them in one array, or use tg.grad"
            )
        return (len(self.parts), *shapes.pop())

    def items_in_order_of(self, other: Structure) -> list[object]:
        """Return the items, with the keys of dicts and the columns in the order of `other`."""
        if self.labels and other.labels and set(self.labels) == set(other.labels):
            table = for_numpy(np.array(self.items, object).reshape(self.shape or ()), self.labels)
            return list(by_name(table, [str(label) for label in other.labels], "v").ravel())
        if self.parts and other.parts:
            if self.parts.keys() != other.parts.keys():
                raise ValueError(f"expected the parts {list(other.parts)}, not {list(self.parts)}")
            items = []
            for key, other_part in other.parts.items():
                items += self.parts[key].items_in_order_of(other_part)
            return items
        are_both_tables = len(self.shape or ()) > 1 and len(other.shape or ()) > 1
        if are_both_tables and self.shape != other.shape:
            raise ValueError(f"expected an array of shape {other.shape}, not {self.shape}")
        return self.items


def shaped(entries: Iterator[Operand], shape: tuple[int, ...], are_values: bool) -> object:
    """Take enough entries for an array of this shape, and return it. With no axes, return one."""
    if shape == ():
        return next(entries)
    dtype = object if are_values else np.float64
    return np.fromiter(entries, dtype, math.prod(shape)).reshape(shape)


def _is_flat(items: list[object]) -> bool:
    # The first test only saves time, in the usual case.
    return _SCALAR_TYPES.issuperset(map(type, items)) or not any(map(is_sequence, items))
