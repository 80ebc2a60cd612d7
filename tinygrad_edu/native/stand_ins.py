"""What takes the place of a float during and after a trace, so that no use of it goes unnoticed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from ..core.listening import is_called_by_user
from ..engine import Value
from ..ops import Op
from ..support.errors import TraceError

_FLOATS_ONLY = ("mod", "rmod", "floordiv", "rfloordiv", "divmod", "rdivmod", "round", "trunc")


def _look(standing: Value, *_: Any) -> NoReturn:
    """Have the tracer refuse, and name the user's line."""
    standing.data  # noqa: B018
    raise TypeError("a Value is not a float: use its .data")


def _for_us_only(method: Callable[..., Any]) -> Callable[..., Any]:
    """This package may tell nodes apart. A user means the number."""

    def guarded(self: Value, *others: Any) -> Any:
        if is_called_by_user():
            _look(self)
        return method(self, *others)

    return guarded


class StandIn(Value):
    """An input, or a node computed from inputs alone, where eager code would hold a float."""

    __slots__ = ()
    __eq__, __hash__ = _for_us_only(Value.__eq__), _for_us_only(Value.__hash__)
    __class__ = property(lambda self: float)  # for `isinstance`
    __floor__ = __ceil__ = is_integer = as_integer_ratio = hex = _look
    real = imag = property(_look)
    vars().update(dict.fromkeys([f"__{name}__" for name in _FLOATS_ONLY], _look))

    def retire(self) -> None:
        """Be a plain Value again."""
        vars(object)["__class__"].__set__(self, Value)


class Hidden:
    """In place of a gradient, which a trace knows for one point only."""

    def __init__(self, refuse: Callable[[], NoReturn]) -> None:
        self.refuse = refuse

    def _refuse(self, *_: Any) -> NoReturn:
        self.refuse()

    __iter__ = __getitem__ = __bool__ = __float__ = __neg__ = __abs__ = __pow__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __rtruediv__ = _refuse
    __int__ = __round__ = __hash__ = __mod__ = __floordiv__ = __rpow__ = _refuse
    ndim = property(_refuse)

    def __repr__(self) -> str:
        return self._refuse() if is_called_by_user() else "?"

    def __format__(self, spec: str) -> str:
        return self._refuse() if is_called_by_user() else "?"


def _stays_cut(method: Callable[..., Any]) -> Callable[..., Any]:
    def arithmetic(*operands: Any) -> Any:
        result = method(*operands)
        return CutOff(result) if type(result) is float else result

    return arithmetic


class CutOff(float):
    """A native result that depends on Values. It serves as a float, but may not join a graph."""

    __slots__ = ()
    why_not_constant = (
        "this float came from a jitted function that uses Values from outside it, and no gradient "
        "would reach those. Call the function with Values, as in fast([Value(4.0)]), or write "
        "float(result) if you mean it as a constant"
    )
    __add__, __radd__ = _stays_cut(float.__add__), _stays_cut(float.__radd__)
    __sub__, __rsub__ = _stays_cut(float.__sub__), _stays_cut(float.__rsub__)
    __mul__, __rmul__ = _stays_cut(float.__mul__), _stays_cut(float.__rmul__)
    __pow__, __rpow__ = _stays_cut(float.__pow__), _stays_cut(float.__rpow__)
    __neg__, __abs__ = _stays_cut(float.__neg__), _stays_cut(float.__abs__)
    __truediv__, __rtruediv__ = _stays_cut(float.__truediv__), _stays_cut(float.__rtruediv__)

    def from_op(self, op: Op, operands: Sequence[Any]) -> CutOff:
        """What calling an op on it does."""
        result = op(*[float(x) if isinstance(x, CutOff) else x for x in operands])
        if isinstance(result, Value):
            raise TraceError(self.why_not_constant)
        return CutOff(result)

    def backward(self) -> NoReturn:
        """Refuse, with the way on."""
        raise TraceError(self.why_not_constant)

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


def _refusing_values(method: Callable[..., Any]) -> Callable[..., Any]:
    def arithmetic(self: CutOffArray, other: object) -> Any:
        _refuse_values([other])
        return method(self, other)

    return arithmetic


class CutOffArray(np.ndarray[Any, Any]):
    """Many native results that depend on Values. What comes out of it is `CutOff` too.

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

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        _refuse_values(operands)
        if "out" in options:
            options["out"] = tuple(map(_uncut, options["out"]))
        return _cut(getattr(ufunc, method)(*map(_uncut, operands), **options))

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        _refuse_values(arguments)
        return _cut(super().__array_function__(function, types, arguments, options))

    def __getitem__(self, key: Any) -> Any:
        return _cut(super().__getitem__(key))

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def tolist(self) -> Any:
        """Nested lists of `CutOff` floats."""
        return _cut(np.asarray(self).tolist())

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)


def _cut(result: Any) -> Any:
    """Mark the floats in a result. Truth values and indices have no gradient to lose."""
    if type(result) is list:
        return list(map(_cut, result))
    if isinstance(result, np.ndarray) and result.dtype == np.float64:
        return result.view(CutOffArray)
    return CutOff(result) if isinstance(result, float) else result


def _uncut(operand: Any) -> Any:
    return np.asarray(operand) if isinstance(operand, CutOffArray) else operand


def _refuse_values(operands: Iterable[object]) -> None:
    for operand in operands:
        if isinstance(operand, Value):
            raise TraceError(CutOff.why_not_constant)
        if isinstance(operand, (list, tuple)):
            _refuse_values(operand)
        elif isinstance(operand, np.ndarray) and operand.dtype == object:
            _refuse_values(operand.flat)
