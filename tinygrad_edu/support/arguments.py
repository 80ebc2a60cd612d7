"""Checks on single arguments, with errors that name the cause and the fix."""

from __future__ import annotations

import reprlib
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from .errors import TraceError


def as_float(number: Any, taker: str) -> float:
    """Any real Python or NumPy number as a float; `taker` names who asked, for the error."""
    if type(number) is float or isinstance(number, (int, Real, Decimal)):
        return float(number)
    is_array = getattr(number, "ndim", None) == 0 and hasattr(number, "tolist")  # or a tensor
    if is_array and isinstance(item := number.tolist(), Real):
        return float(item)
    if isinstance(number, (str, bytes)):
        fix = "convert text with float() first"
    elif hasattr(number, "from_op"):
        fix = "it is a Value already: use it as it is, or its .data, or .detach()"
    elif hasattr(number, "__len__"):
        fix = "go through its items in a loop, one at a time"
    elif isinstance(number, complex):
        fix = "use its .real or abs()"
    elif number is None or type(number).__name__ == "NAType":
        fix = "fill in the missing value"
    else:
        fix = "give an int or a float"
    kind = type(number).__name__
    raise TypeError(f"{taker} needs a real number, not {reprlib.repr(number)} ({kind}): {fix}")


def as_count(number: Any, name: str, least: int = 1) -> int:
    """A whole number of at least `least`, for sizes and counts."""
    if isinstance(number, bool) or not isinstance(number, Integral):
        raise TypeError(f"{name} must be a whole number, not {reprlib.repr(number)}")
    if int(number) < least:
        raise ValueError(f"{name} must be at least {least}, not {number}")
    return int(number)


def as_label(label: Any) -> str:
    """A Value's label, which is text."""
    if isinstance(label, str):
        return label
    hint = "write str(label)"
    if isinstance(label, (tuple, list, set)):  # micrograd's second argument
        hint = "a Value takes no _children, so declare a new op with tg.Op(name, forward, partials)"
    raise TypeError(f"a label must be text, not {reprlib.repr(label)}: {hint}")


def as_operand(number: Any, taker: str) -> float:
    """Like `as_float`, for a number that is about to join a graph as a constant."""
    if reason := getattr(number, "why_not_constant", None):
        raise TraceError(reason)
    return as_float(number, taker)
