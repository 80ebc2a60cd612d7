"""Op: a function of numbers, together with the rule for its partial derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..support.arguments import as_float
from .failures import checked_result, checked_slopes, op_error

Rule = Callable[..., Sequence[Any]]
TABLE: dict[str, BuiltIn] = {}  # the built-in ops, by name


class Op:
    """A function of numbers, with the rule for its partial derivatives.

    `forward(*inputs)` gives the value, and `partials(out, *inputs)` one slope per input. An op
    that `selects`, as `maximum` does, has a slope of 0 only for an input that it has not taken.

    >>> from tinygrad_edu import Value
    >>> cube = Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,))
    >>> x = Value(2)
    >>> cube(x).backward()
    >>> x.grad, cube(10)
    (12.0, 1000.0)
    """

    is_built_in = selects = False
    needs: str | None = None
    on_arrays: Callable[..., Any] | None = None

    def __init__(
        self, name: str, forward: Callable[..., float], partials: Rule, *, selects: bool = False
    ) -> None:
        if not (isinstance(name, str) and callable(forward) and callable(partials)):
            raise TypeError("an Op takes a name, a function for its value and one for its partials")
        self.name, self.forward, self.partials, self.selects = name, forward, partials, selects

    def __call__(self, *operands: Any) -> Any:
        """A new node if any operand is a Value, and a float otherwise."""
        for operand in operands:
            if type(operand) is not float:
                return self._call_on_others(operands)
        try:
            out = self.forward(*operands)
            return out if type(out) is float else checked_result(out)
        except Exception as error:
            raise op_error(error, self, operands) from None

    def _call_on_others(self, operands: Sequence[Any]) -> Any:
        for operand in operands:
            if hasattr(operand, "from_op"):  # a Value, or something that stands in for one
                return operand.from_op(self, operands)
        return self(*[as_float(number, self.name) for number in operands])

    def evaluate(self, numbers: Sequence[float]) -> tuple[float, Sequence[float]]:
        """The value and the slopes at a point."""
        out = checked_result(self.forward(*numbers))
        return out, checked_slopes(self.partials, out, numbers)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


class BuiltIn(Op):
    """An op of this package. The tests check its rule, so each call need not.

    An op that can raise says what it `needs`: that goes in the error, and native code checks its
    result. `on_arrays` is a quicker `forward` for whole arrays, if NumPy has none of this name.
    """

    is_built_in = True

    def __init__(
        self,
        name: str,
        forward: Callable[..., float],
        partials: Rule,
        *,
        selects: bool = False,
        needs: str | None = None,
        on_arrays: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(name, forward, partials, selects=selects)
        self.needs, self.on_arrays = needs, on_arrays or _in_numpy(name, forward)
        self.__doc__ = f"The op {name}, for Values or plain numbers. docs/ops.md has its rule."
        self.as_declared = forward, partials  # so that `jit` can tell if a user has replaced one
        TABLE[name] = self

    def evaluate(self, numbers: Sequence[float]) -> tuple[float, Sequence[float]]:
        """The value and the slopes at a point."""
        out = self.forward(*numbers)
        return out, self.partials(out, *numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _built_in, (self.name,)


def _in_numpy(name: str, forward: Callable[..., float]) -> Callable[..., Any] | None:
    if forward.__module__ == "_operator":  # arithmetic works on arrays as it is
        return forward
    function = getattr(np, name, None)
    return function if isinstance(function, np.ufunc) else None


def _built_in(name: str) -> Op:
    return TABLE[name]
