"""These functions check one argument each. Their errors name the cause and the fix.

`caller` is the name of the function that the user called, such as "Value". It opens the message.
"""

from __future__ import annotations

import reprlib
from decimal import Decimal
from numbers import Integral, Real

from .errors import TraceError


def as_float(number: object, caller: str) -> float:
    """Return any real number, from Python or from NumPy, as a float."""
    if type(number) is float or isinstance(number, (int, Real, Decimal)):
        return float(number)
    if getattr(number, "ndim", None) == 0 and hasattr(number, "tolist"):
        item = number.tolist()  # an array or a tensor with no axes holds one number
        if isinstance(item, Real):
            return float(item)
    raise TypeError(
        f"{caller} needs a real number, not {reprlib.repr(number)} ({type(number).__name__}): "
        + _how_to_get_a_number(number)
    )


def _how_to_get_a_number(given: object) -> str:
    if isinstance(given, (str, bytes)):
        return "convert text with float() first"
    if hasattr(given, "from_op"):
        return "it is a Value already: use it as it is, or its .data, or .detach()"
    if hasattr(given, "__len__"):
        return "go through its items in a loop, one at a time"
    if isinstance(given, complex):
        return "use its .real or abs()"
    if given is None or type(given).__name__ == "NAType":  # pandas marks a gap with its own NA
        return "fill in the missing value"
    return "give an int or a float"


def as_count(number: object, name: str, least: int = 1) -> int:
    """Return a size or a count as an int. It must be a whole number of at least `least`."""
    if isinstance(number, bool) or not isinstance(number, Integral):
        raise TypeError(f"{name} must be a whole number, not {reprlib.repr(number)}")
    if int(number) < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return int(number)


def as_label(label: object) -> str:
    """Return a Value's label, which must be text."""
    if isinstance(label, str):
        return label
    if isinstance(label, (tuple, list, set)):  # in micrograd, the second argument is `_children`
        fix = "a Value takes no _children, so declare a new op with tg.Op(name, forward, partials)"
    else:
        fix = "write str(label)"
    raise TypeError(f"a label must be text, not {reprlib.repr(label)}: {fix}")


def require_constant(number: object) -> None:
    """Refuse a number that `jit` computed from Values: as a constant, it would cut the gradient."""
    reason = getattr(number, "why_not_constant", None)
    if reason:
        raise TraceError(reason)


def as_operand(number: object, caller: str) -> float:
    """Return a number that is about to join a graph as a constant, as a float."""
    require_constant(number)
    return as_float(number, caller)
