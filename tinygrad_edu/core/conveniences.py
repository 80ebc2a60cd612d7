"""All that makes a Value pleasant to use: checked fields, printing, comparing, NumPy and pickle."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, SupportsFloat

import numpy as np

from .. import ops
from ..support.arguments import as_float, as_label
from ..support.tables import Array
from .clock import CONSTANT
from .listening import is_called_by_user, listeners, tell
from .numpy_functions import KnownToNumpy
from .pickling import reduced

if TYPE_CHECKING:
    from ..engine import Value

_MICROGRAD_NAMES = {"add": "+", "mul": "*", "sub": "-", "div": "/", "relu": "ReLU"}
_data_version: list[object] = []  # emptied whenever any node's `data` is set


def _comparison(compare: Callable[[float, float], bool]) -> Callable[[Conveniences, Any], bool]:
    def method(a: Conveniences, b: Any) -> bool:
        if getattr(b, "ndim", 0):
            return NotImplemented  # type: ignore[no-any-return]  # the array takes over
        return compare(
            a.data, b.data if isinstance(b, Conveniences) else as_float(b, "a comparison")
        )

    return method


class Conveniences(KnownToNumpy):
    """The base class of `Value`, which has the fields that are declared here."""

    __slots__ = ("__weakref__",)
    _data: float
    _label: str
    grad: float
    op: ops.Op | None
    _inputs: tuple[Value, ...]
    _slopes: Sequence[float]
    birth: int

    @property
    def data(self) -> float:
        """The number itself. Whatever is put here is checked, and kept as a float."""
        if listeners:
            tell("read", self)
        return self._data

    @data.setter
    def data(self, number: SupportsFloat) -> None:
        if listeners:
            tell("written", self)
        self._data = number if type(number) is float else as_float(number, "Value.data")  # type: ignore[misc]
        if _data_version:
            _data_version.clear()

    @property
    def label(self) -> str:
        """The node's name in pictures and messages."""
        return self._label

    @label.setter
    def label(self, text: str) -> None:
        self._label = text if type(text) is str else as_label(text)  # type: ignore[misc]

    @property
    def is_constant(self) -> bool:
        """Whether this leaf stands for a plain number, like the 2 in `2 * x`."""
        return self.birth == CONSTANT

    def _link(self, op: ops.Op | None, inputs: tuple[Value, ...], slopes: Sequence[float]) -> None:
        """Make this leaf the copy of a computed node, without running the op again."""
        self.op, self._inputs, self._slopes = op, inputs, slopes  # type: ignore[misc]
        self._found_by: object = None  # type: ignore[misc]

    def __repr__(self) -> str:
        if listeners and is_called_by_user():  # the number could be parsed from the text
            tell("read", self)
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._data}, grad={self.grad}{label})"

    def __format__(self, spec: str) -> str:
        if listeners and is_called_by_user():
            tell("read", self)
        return format(self._data, spec) if spec else repr(self)

    def __pos__(self) -> Self:
        """The node itself. As `conjugate`, this lets `np.var` and `np.std` work."""
        return self

    conjugate = __pos__

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __eq__(self, other: object) -> bool:
        # Two Values are equal only if they are one node, so that `p in parameters` is right.
        return self is other if isinstance(other, Conveniences) else self.data == other

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return self.data != 0.0

    def __float__(self) -> NoReturn:
        tell("read", self)  # under `jit`, this gives the better error
        raise TypeError(
            "turning a Value into a float would cut its gradient: use v.data for the number, "
            "and v.exp() or tg.exp(v) in place of math.exp(v)"
        )

    def __index__(self) -> NoReturn:
        tell("read", self)
        raise TypeError("a Value is not an int: use int(v.data), or tg.take(xs, v) for xs[v]")

    def __reduce__(self) -> tuple[Any, ...]:
        if listeners:  # a copy has the number, and no link to the original
            tell("read", self)
        return reduced(self, is_subclass=type(self).__base__ is not Conveniences)  # type: ignore[arg-type]

    # micrograd's names, so that its drawing code runs.

    @property
    def _prev(self) -> set[Value]:
        return set(self.inputs)  # type: ignore[attr-defined]

    @property
    def _op(self) -> str:
        return _MICROGRAD_NAMES.get(self.op.name, self.op.name) if self.op else ""


def numbers_of(nodes: Sequence[Value]) -> Array:
    """The `data` of many nodes at once."""
    numbers = [node.data for node in nodes] if listeners else [node._data for node in nodes]
    return np.frombuffer(bytearray(struct.pack(f"{len(numbers)}d", *numbers)))  # quickest way in


def set_numbers(nodes: Sequence[Value], numbers: Sequence[float]) -> None:
    """Give many nodes their `data` at once."""
    if listeners:
        for node in nodes:
            tell("written", node)
    try:
        for node, number in zip(nodes, numbers):
            node._data = number
    finally:
        _data_version.clear()


def data_version() -> object:
    """An object that stays the same until the `data` of any node is next set."""
    try:
        return _data_version[0]
    except IndexError:
        _data_version.append(version := object())
        return version
