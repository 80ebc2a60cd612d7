"""These are the results of a jitted function that uses Values from outside it, such as weights.

Native code gives plain numbers, which are cut off from those Values. In `w * fast(x)`, the result
would count as a constant, and `backward` would give wrong gradients in silence. So such results
serve as floats and arrays, but refuse to join a graph.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, SupportsFloat, SupportsIndex

import numpy as np

from ..engine import Value
from ..ops import Op
from ..support.errors import TraceError


def _staying_cut_off(method: Callable[..., float]) -> Callable[..., float]:
    """Wrap one of a float's operators, so that its result is cut off too."""

    def arithmetic(*operands: object) -> float:
        result = method(*operands)
        return CutOff(result) if type(result) is float else result

    return arithmetic


class CutOff(float):
    """This is one result. It serves as a float, but may not join a graph."""

    __slots__ = ()
    # The engine looks for this attribute on any number that is about to become a constant.
    why_not_constant = (
        "this float came from a jitted function that uses Values from outside it, and no gradient "
        "would reach those. Call the function with Values, as in fast([Value(4.0)]), or write "
        "float(result) if you mean it as a constant"
    )
    __add__ = _staying_cut_off(float.__add__)
    __radd__ = _staying_cut_off(float.__radd__)
    __sub__ = _staying_cut_off(float.__sub__)
    __rsub__ = _staying_cut_off(float.__rsub__)
    __mul__ = _staying_cut_off(float.__mul__)
    __rmul__ = _staying_cut_off(float.__rmul__)
    __truediv__ = _staying_cut_off(float.__truediv__)
    __rtruediv__ = _staying_cut_off(float.__rtruediv__)
    __pow__ = _staying_cut_off(float.__pow__)
    __rpow__ = _staying_cut_off(float.__rpow__)
    __neg__ = _staying_cut_off(float.__neg__)
    __abs__ = _staying_cut_off(float.__abs__)

    def from_op(self, op: Op, operands: Sequence[SupportsFloat]) -> CutOff:
        """Apply an op, as in `tg.tanh(result)`, unless another of its operands is a Value."""
        result = op(*[float(x) if isinstance(x, CutOff) else x for x in operands])
        if isinstance(result, Value):
            raise TraceError(self.why_not_constant)
        return CutOff(result)

    def backward(self) -> NoReturn:
        """Refuse, and say what to do instead."""
        raise TraceError(self.why_not_constant)

    def __reduce__(self) -> tuple[type[float], tuple[float]]:
        return float, (float(self),)


def _refusing_values(method: Callable[..., object]) -> Callable[..., Any]:
    """Wrap one of an array's operators, so that it refuses a Value as its other operand."""

    def arithmetic(self: CutOffArray, other: object) -> object:
        _refuse_values([other])
        return method(self, other)

    return arithmetic


class CutOffArray(np.ndarray[tuple[int, ...], np.dtype[np.float64]]):
    """This is an array of results. Whatever floats come out of it are cut off too.

    `table.view(CutOffArray)` makes one, and `np.asarray(results)` gives plain constants.
    """

    why_not_constant = CutOff.why_not_constant
    # For `w * results`, NumPy would ask the Value first, which knows nothing of this class.
    __radd__ = _refusing_values(np.ndarray.__radd__)
    __rsub__ = _refusing_values(np.ndarray.__rsub__)
    __rmul__ = _refusing_values(np.ndarray.__rmul__)
    __rpow__ = _refusing_values(np.ndarray.__rpow__)
    __rtruediv__ = _refusing_values(np.ndarray.__rtruediv__)
    __rmatmul__ = _refusing_values(np.ndarray.__rmatmul__)

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: object, **options: object
    ) -> object:
        """NumPy calls this for arithmetic, and for functions of each item, such as `np.exp`."""
        _refuse_values(operands)
        out = options.get("out")
        if isinstance(out, tuple):
            options["out"] = tuple(map(_plain, out))
        return _cut_off(getattr(ufunc, method)(*map(_plain, operands), **options))

    def __array_function__(
        self,
        function: Callable[..., object],
        types: Iterable[type],
        arguments: Iterable[object],
        options: Mapping[str, object],
    ) -> object:
        """NumPy calls this for its other functions, such as `np.dot`."""
        _refuse_values(arguments)
        return _cut_off(super().__array_function__(function, types, arguments, options))

    # What these give depends on the array's shape, so NumPy's own types for them are `Any` too.

    def __getitem__(self, key: Any) -> Any:
        return _cut_off(super().__getitem__(key))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def tolist(self) -> Any:
        """Return nested lists of `CutOff` floats."""
        return _cut_off(np.asarray(self).tolist())

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[object, ...]:
        return np.asarray(self).__reduce_ex__(protocol)


def _cut_off(result: object) -> object:
    """Mark the floats in a result. Truth values and indices have no gradient to lose."""
    if type(result) is list:
        return list(map(_cut_off, result))
    if isinstance(result, np.ndarray) and result.dtype == np.float64:
        return result.view(CutOffArray)
    if isinstance(result, float):
        return CutOff(result)
    return result


def _plain(operand: object) -> object:
    return np.asarray(operand) if isinstance(operand, CutOffArray) else operand


def _refuse_values(operands: Iterable[object]) -> None:
    """Raise if there is a Value among the operands, or inside one of them."""
    for operand in operands:
        if isinstance(operand, Value):
            raise TraceError(CutOff.why_not_constant)
        if isinstance(operand, (list, tuple)):
            _refuse_values(operand)
        elif isinstance(operand, np.ndarray) and operand.dtype == object:
            _refuse_values(operand.flat)
