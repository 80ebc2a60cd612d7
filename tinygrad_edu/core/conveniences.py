"""This is what makes a Value pleasant to use: checked fields, printing, comparing and copying."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NoReturn, Self, SupportsFloat

import numpy as np

from .. import ops
from ..support.arguments import as_float, as_label
from ..support.tables import Array
from .clock import CONSTANT
from .listening import is_called_by_user, listeners, notify
from .numpy_functions import KnownToNumpy
from .pickling import Recipe, recipe_for

if TYPE_CHECKING:
    from ..engine import Value

_MICROGRAD_NAMES = {"add": "+", "mul": "*", "sub": "-", "div": "/", "relu": "ReLU"}
_data_version: list[object] = []  # see `data_version`


def _comparison(compare: Callable[[float, float], bool]) -> Callable[[Conveniences, object], bool]:
    """Return the method for `<`, `<=`, `>` or `>=`, which compares the numbers."""

    def method(self: Conveniences, other: object) -> bool:
        if getattr(other, "ndim", 0):  # Python now asks the array, which compares item by item
            return NotImplemented  # type: ignore[no-any-return]
        if isinstance(other, Conveniences):
            return compare(self.data, other.data)
        return compare(self.data, as_float(other, "a comparison"))

    return method


class Conveniences(KnownToNumpy):
    """This is the base class of `Value`. It exists only to keep engine.py short."""

    __slots__ = ("__weakref__", "_data", "_label")
    _data: float
    _label: str

    # `Value` itself has these.
    grad: float
    op: ops.Op | None
    birth: int

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The nodes that this one was computed from."""
        raise NotImplementedError

    # The fields that check what is put in them.

    @property
    def data(self) -> float:
        """The number itself. You may set it to any real number, which is kept as a float."""
        if listeners:
            notify("read", self)
        return self._data

    @data.setter
    def data(self, number: SupportsFloat) -> None:
        if listeners:
            notify("written", self)
        self._data = number if type(number) is float else as_float(number, "Value.data")
        if _data_version:
            _data_version.clear()

    @property
    def label(self) -> str:
        """The node's name in pictures and messages. You may set it to any text."""
        return self._label

    @label.setter
    def label(self, text: str) -> None:
        self._label = text if type(text) is str else as_label(text)

    @property
    def is_constant(self) -> bool:
        """Whether this leaf stands for a plain number, like the 2 in `2 * x`."""
        return self.birth == CONSTANT

    # Printing. A user's code could read the number back from the text, so that counts as a read.

    def __repr__(self) -> str:
        if listeners and is_called_by_user():
            notify("read", self)
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._data}, grad={self.grad}{label})"

    def __format__(self, spec: str) -> str:
        if listeners and is_called_by_user():
            notify("read", self)
        return format(self._data, spec) if spec else repr(self)

    # Comparing.

    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Conveniences):
            return self is other  # so that `p in parameters` looks for that very node
        return self.data == other

    __hash__ = object.__hash__  # a class that defines `__eq__` would otherwise lose its hash

    def __bool__(self) -> bool:
        return self.data != 0.0

    # Converting. Under `jit`, `notify` raises first, with an error that names the user's line.

    def __float__(self) -> NoReturn:
        notify("read", self)
        raise TypeError(
            "turning a Value into a float would cut its gradient: use v.data for the number, "
            "and v.exp() or tg.exp(v) in place of math.exp(v)"
        )

    def __index__(self) -> NoReturn:
        notify("read", self)
        raise TypeError("a Value is not an int: use int(v.data), or tg.take(xs, v) for xs[v]")

    # Python, NumPy and pickle call these.

    def __pos__(self) -> Self:
        return self

    def conjugate(self) -> Self:
        """Return this node, since a real number is its own complex conjugate.

        `np.var` and `np.std` call this, because they square x as x · conjugate(x).
        """
        return self

    def __reduce__(self) -> Recipe:
        if listeners:  # the copy will have the number, but no link to this node
            notify("read", self)
        is_subclass = type(self).__base__ is not Conveniences
        return recipe_for(self, is_subclass)  # type: ignore[arg-type]  # `self` is always a Value

    # These are micrograd's names, so that its drawing code runs on our Values.

    @property
    def _prev(self) -> set[Value]:
        return set(self.inputs)

    @property
    def _op(self) -> str:
        if self.op is None:
            return ""
        return _MICROGRAD_NAMES.get(self.op.name, self.op.name)


# Optimizers and native code read and write all of a model's weights at once.


def numbers_of(nodes: Sequence[Value]) -> Array:
    """Return the `data` of many nodes as an array."""
    numbers = [node.data for node in nodes] if listeners else [node._data for node in nodes]
    packed = struct.pack(f"{len(numbers)}d", *numbers)  # this is quicker than `np.array(numbers)`
    return np.frombuffer(bytearray(packed))


def set_numbers(nodes: Sequence[Value], numbers: Sequence[float]) -> None:
    """Set the `data` of many nodes. The numbers must be floats, and are not checked."""
    if listeners:
        for node in nodes:
            notify("written", node)
    try:
        for node, number in zip(nodes, numbers):
            node._data = number
    finally:
        _data_version.clear()


def data_version() -> object:
    """Return a token that stays the same object until the `data` of any node is next set.

    Native code keeps it beside its copy of the weights, to tell whether that copy is out of date.
    """
    try:
        return _data_version[0]
    except IndexError:  # setting `data` has emptied the list
        version = object()
        _data_version.append(version)
        return version
