"""Checks on single numbers, and error messages that name the cause and the fix."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

_MOST_OPERANDS_SHOWN = 6
_DOMAINS = {
    "log": "the input must be above 0",
    "log1p": "the input must be above -1",
    "sqrt": "the input must not be negative; use abs(x) or maximum(x, 0) if it may be",
    "div": "the divisor must not be 0",
    **dict.fromkeys(("sin", "cos", "tan"), "the input must be finite"),
    **dict.fromkeys(
        ("pow", "power"), "a negative base needs a whole exponent, and 0 one that is not negative"
    ),
}


class TraceError(TypeError):
    """A function does something that `jit` cannot record once and replay on other numbers."""


def as_float(number: Any, taker: str) -> float:
    """Any real Python or NumPy number as a float; `taker` names who asked, for the error."""
    if isinstance(number, (float, int, Real, Decimal)):
        return float(number)
    if getattr(number, "shape", None) == () and number.dtype.kind in "biuf":
        return float(number + 0)  # `+ 0` turns a 0-d array into a scalar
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


def checked_result(result: Any) -> float:
    """What a user's op returned, as a float."""
    if isinstance(result, complex):
        raise ValueError("the result would be a complex number")
    return as_float(result, "its result")


def counted_slopes(slopes: Any, count: int) -> Sequence[Any]:
    """What a user's rule returned, if that is one partial per input."""
    if not hasattr(slopes, "__len__"):
        raise TypeError("its rule must return a tuple of partials; for one input, write (slope,)")
    if len(slopes) != count:
        raise ValueError(f"its rule must return one partial per input: {count}, not {len(slopes)}")
    return list(slopes)


def checked_slopes(rule: Callable[..., Any], out: float, numbers: Sequence[float]) -> list[float]:
    """A user's rule, run on floats."""
    try:
        slopes = rule(out, *numbers)
    except AttributeError as error:
        if not isinstance(error.obj, float):
            raise
        raise TypeError(
            f"its rule also runs on floats, so write tg.{error.name}(x), not x.{error.name}()"
        ) from None
    return [checked_result(slope) for slope in counted_slopes(slopes, len(numbers))]


def describe_call(op: Any, operands: Sequence[Any]) -> str:
    """Such as `div(a=1.0, 0.0)`."""
    shown = [_describe(operand) for operand in operands]
    if len(shown) > _MOST_OPERANDS_SHOWN:
        shown[_MOST_OPERANDS_SHOWN - 1 : -1] = ["..."]
    return f"{op.name}({', '.join(shown)})"


def op_error(error: Exception, op: Any, operands: Sequence[Any]) -> Exception:
    """The same type of exception, naming the op, the operands and their labels."""
    call = describe_call(op, operands)
    if type(error) not in (ValueError, TypeError, IndexError, ZeroDivisionError, OverflowError):
        error.add_note(f"raised in {call}")
        return error
    reason = str(error)
    if isinstance(error, OverflowError):
        reason = "the result is too large for a float; scale the input down"
    elif isinstance(error, TypeError):
        reason = reason.replace("<lambda>()", "it")
    else:
        reason = _DOMAINS.get(op.name, reason)
    return type(error)(f"{call}: {reason}")


def _describe(operand: Any) -> str:
    number = getattr(operand, "_data", operand)
    return f"{operand.label}={number!r}" if getattr(operand, "label", "") else repr(number)


def missing_extra(feature: str, package: str, extra: str) -> ImportError:
    """The error for an optional package that is not installed."""
    return ImportError(
        f'{feature} needs {package}: run pip install {package}, or pip install ".[{extra}]" '
        "in a clone of tinygrad_edu"
    )
