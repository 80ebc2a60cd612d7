"""What takes the place of a float during and after a trace, so that no use of it goes unnoticed."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from ..core.listening import is_tracing
from ..engine import Value
from ..ops import Op
from ..support.errors import TraceError
from .guard.libraries import OURS

_FLOATS_ONLY = ("mod", "rmod", "floordiv", "rfloordiv", "divmod", "rdivmod", "round", "trunc")


def _look(standing: Value, *_: Any) -> NoReturn:
    """Have the tracer refuse, and name the user's line."""
    standing.data  # noqa: B018
    raise TypeError("a Value is not a float: use its .data")


def _for_us_only(method: Callable[..., Any]) -> Callable[..., Any]:
    """This package may tell nodes apart, and print them in errors. A user means the number."""

    def guarded(self: Value, *others: Any) -> Any:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        if is_tracing() and not caller.startswith(OURS):
            _look(self)
        return method(self, *others)

    return guarded


class StandIn(Value):
    """An input, or a node computed from inputs alone, where eager code would hold a float."""

    __slots__ = ()
    __eq__, __hash__ = _for_us_only(Value.__eq__), _for_us_only(Value.__hash__)
    __format__, __str__ = _for_us_only(Value.__format__), _for_us_only(Value.__repr__)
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
    ndim = property(_refuse)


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
