"""An Op is a function of numbers, together with the rule for its partial derivatives."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, Self, SupportsFloat, TypeVar, overload

import numpy as np

from ..support.arguments import as_float
from ..support.tables import Array
from .failures import checked_result, checked_slopes, op_error

# A rule is `partials(out, *inputs)`. Its type is written for floats. Run on Values, the same code
# gives Values, since a Value has all the arithmetic of a float.
Rule = Callable[..., Sequence[float]]
TABLE: dict[str, BuiltIn] = {}  # every built-in op, by its name

Built_co = TypeVar("Built_co", covariant=True)


class Symbolic(Protocol[Built_co]):
    """This is an operand that takes an op's call over, and builds something in place of a float.

    A Value builds a node. So do the compiler's symbols and the worksheets' formulas, in their way.
    """

    def from_op(self, op: Op, operands: Sequence[Self], /) -> Built_co:
        """Return what stands for `op(*operands)`."""


class Op:
    """An op is a function of numbers, with the rule for its partial derivatives.

    - `name` is what pictures and errors call it.
    - `forward(*inputs)` returns its value, given floats.
    - `partials(out, *inputs)` returns a tuple with one slope per input. `out` is the value.
    - `selects=True` says that the op picks among its inputs, as `maximum` does. A slope of 0 then
      means that the input was not taken, so an inf or a NaN in it stays out of the gradient.

    Calling the op returns a new node if any operand is a Value, and a float otherwise.

    >>> from tinygrad_edu import Value
    >>> cube = Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,))
    >>> x = Value(2)
    >>> cube(x).backward()
    >>> x.grad, cube(10)
    (12.0, 1000.0)
    """

    selects = False
    is_built_in = False
    needs: str | None = None  # `BuiltIn` explains this and the next
    on_arrays: Callable[..., Array | float] | None = None

    def __init__(
        self, name: str, forward: Callable[..., float], partials: Rule, *, selects: bool = False
    ) -> None:
        if not (isinstance(name, str) and callable(forward) and callable(partials)):
            raise TypeError("an Op takes a name, a function for its value and one for its partials")
        self.name = name
        self.forward = forward
        self.partials = partials
        self.selects = selects

    # These tell a type checker that floats give a float, and that a Value anywhere gives a Value.
    @overload
    def __call__(self, *operands: float | np.floating | np.integer) -> float: ...
    @overload
    def __call__(self, a: Symbolic[Built_co], /, *others: object) -> Built_co: ...
    @overload
    def __call__(self, a: object, b: Symbolic[Built_co], /, *others: object) -> Built_co: ...
    @overload
    def __call__(self, a: object, b: object, c: Symbolic[Built_co], /) -> Built_co: ...
    @overload
    def __call__(self, *operands: Symbolic[Built_co] | SupportsFloat) -> Built_co | float: ...

    def __call__(self, *operands: object) -> object:
        """Return a new node if any operand is a Value, and a float otherwise."""
        for operand in operands:
            if type(operand) is not float:
                return self._call_on_other_types(operands)
        try:
            out = self.forward(*operands)
            return out if type(out) is float else checked_result(out)
        except Exception as error:
            raise op_error(error, self, operands) from None

    def _call_on_other_types(self, operands: Sequence[object]) -> object:
        for operand in operands:
            if hasattr(operand, "from_op"):  # it is a Value, or something else that is Symbolic
                return operand.from_op(self, operands)
        return self(*[as_float(number, self.name) for number in operands])

    def evaluate(self, numbers: Sequence[float]) -> tuple[float, Sequence[float]]:
        """Return the value and the slopes at these inputs, after checking that they are numbers."""
        out = checked_result(self.forward(*numbers))
        return out, checked_slopes(self.partials, out, numbers)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


class BuiltIn(Op):
    """This is an op of this package. The tests check its rule, so each call need not.

    - `needs` is for an op that can raise. It says what the inputs must be, and goes in the error.
      Native code checks the result of each op that has one.
    - `on_arrays` is a quick `forward` for whole arrays. It defaults to NumPy's function of the
      same name, if there is one.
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
        on_arrays: Callable[..., Array | float] | None = None,
    ) -> None:
        super().__init__(name, forward, partials, selects=selects)
        self.needs = needs
        self.on_arrays = on_arrays or _numpy_version(name, forward)
        self.as_declared = forward, partials  # so that `jit` can tell if a user has replaced one
        self.__doc__ = f"Return {name} of Values or of plain numbers. docs/ops.md has its rule."
        TABLE[name] = self

    def evaluate(self, numbers: Sequence[float]) -> tuple[float, Sequence[float]]:
        """Return the value and the slopes at these inputs."""
        out = self.forward(*numbers)
        return out, self.partials(out, *numbers)

    def __reduce__(self) -> tuple[Callable[[str], Op], tuple[str]]:
        """Have `pickle` store the name alone, since it cannot store a lambda."""
        return _built_in, (self.name,)


def _numpy_version(name: str, forward: Callable[..., float]) -> Callable[..., Array | float] | None:
    if forward.__module__ == "_operator":  # arithmetic works on arrays as it is
        return forward
    function = getattr(np, name, None)
    return function if isinstance(function, np.ufunc) else None


def _built_in(name: str) -> Op:
    return TABLE[name]
