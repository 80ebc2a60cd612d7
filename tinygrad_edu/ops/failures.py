"""When an op or its rule fails: errors that name the op, its operands and the fix."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..support.arguments import as_float

_MOST_OPERANDS_SHOWN = 6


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
    elif op.needs and not isinstance(error, IndexError):
        reason = op.needs
    return type(error)(f"{call}: {reason}")


def _describe(operand: Any) -> str:
    if not hasattr(operand, "label"):
        return repr(operand)
    number = float(f"{operand:.17g}")  # for show only, so `jit` need not hear of it
    return f"{operand.label}={number}" if operand.label else str(number)
