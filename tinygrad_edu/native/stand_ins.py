"""These take the place of floats during a trace, so that no use of a number goes unnoticed.

Eager `fit` hands a model plain floats, so the model may well write `x[0] == x[1]` or
`{1: 10}.get(d)`. On plain Values those would compare nodes, and give a wrong answer in silence.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NoReturn

from ..core.clock import CONSTANT
from ..core.listening import is_called_by_user
from ..engine import Value


class StandIn(Value):
    """This is an input, or a node computed from inputs alone: eager code would hold a float."""

    __slots__ = ()

    def _refuse(self, *_: object) -> NoReturn:
        self.data  # noqa: B018  (the recorder hears of this, and raises with the user's line)
        raise TypeError("a Value is not a float: use its .data")

    # This package compares nodes in order to tell them apart. A user means their numbers.

    def __eq__(self, other: object) -> bool:
        if is_called_by_user():
            self._refuse()
        return Value.__eq__(self, other)

    def __hash__(self) -> int:
        if is_called_by_user():
            self._refuse()
        return object.__hash__(self)

    __class__ = property(lambda self: float)  # so that `isinstance(x, float)` is as in eager code

    # A float has all these, and a Value has none.
    __mod__ = __rmod__ = __floordiv__ = __rfloordiv__ = __divmod__ = __rdivmod__ = _refuse
    __round__ = __trunc__ = __floor__ = __ceil__ = _refuse
    is_integer = as_integer_ratio = hex = _refuse
    real = imag = property(_refuse)


def make_plain(nodes: Iterable[Value]) -> None:
    """Turn each stand-in among the nodes into a plain Value."""
    set_class = vars(object)["__class__"].__set__  # `StandIn` has hidden its own `__class__`
    for node in nodes:
        if type(node) is StandIn:
            set_class(node, Value)


def make_constants(inputs: Iterable[Value]) -> None:
    """Retire a run's inputs. A model that has kept some must not count them among its weights."""
    for node in inputs:
        node.birth = CONSTANT


class HiddenGradient:
    """This takes the place of a gradient, which training changes. Any use of it calls `refuse`."""

    def __init__(self, refuse: Callable[[], NoReturn]) -> None:
        self.refuse = refuse

    def _refuse(self, *_: object) -> NoReturn:
        self.refuse()

    __iter__ = __getitem__ = __bool__ = __float__ = __neg__ = __abs__ = __pow__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __rtruediv__ = _refuse
    __int__ = __round__ = __hash__ = __mod__ = __floordiv__ = __rpow__ = _refuse
    ndim = property(_refuse)

    # Our own error messages may print a Value, with its gradient.

    def __repr__(self) -> str:
        return self._refuse() if is_called_by_user() else "?"

    def __format__(self, spec: str) -> str:
        return self._refuse() if is_called_by_user() else "?"
