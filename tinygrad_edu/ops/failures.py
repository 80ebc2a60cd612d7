"""When an op or its rule fails, these functions make an error that names it and its operands."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from ..support.arguments import as_float

if TYPE_CHECKING:
    from .op import Op

Slope = TypeVar("Slope")  # a float, or whatever else the rule was run on
_MOST_OPERANDS_SHOWN = 6
_MADE_FROM_A_MESSAGE = (ValueError, TypeError, IndexError, ZeroDivisionError, OverflowError)


def op_error(error: Exception, op: Op, operands: Sequence[object]) -> Exception:
    """Return an error of the same type, whose message names the op and its operands."""
    call = describe_call(op, operands)
    if type(error) not in _MADE_FROM_A_MESSAGE:  # we cannot know how to make one of another type
        error.add_note(f"raised in {call}")
        return error
    if isinstance(error, OverflowError):
        reason = "the result is too large for a float; scale the input down"
    elif isinstance(error, TypeError):
        reason = str(error).replace("<lambda>()", "it")  # as in "it takes 2 positional arguments"
    elif op.needs and not isinstance(error, IndexError):
        reason = op.needs
    else:
        reason = str(error)
    return type(error)(f"{call}: {reason}")


def describe_call(op: Op, operands: Sequence[object]) -> str:
    """Write a call out with its numbers and their labels, as in `div(a=1.0, 0.0)`."""
    shown = [_describe(operand) for operand in operands]
    if len(shown) > _MOST_OPERANDS_SHOWN:
        shown = [*shown[: _MOST_OPERANDS_SHOWN - 1], "...", shown[-1]]
    return f"{op.name}({', '.join(shown)})"


def _describe(operand: object) -> str:
    if not hasattr(operand, "label"):
        return repr(operand)
    # While `jit` records, it refuses a look at `.data`. It allows us to format the Value.
    number = float(f"{operand:.17g}")
    return f"{operand.label}={number}" if operand.label else str(number)


# These check what the op of a user returns. The built-in ops go without them, for speed.


def checked_result(result: object) -> float:
    """Return the op's value, or one of its slopes, as a float."""
    if isinstance(result, complex):
        raise ValueError("the result would be a complex number")
    return as_float(result, "its result")


def checked_slopes(
    rule: Callable[..., Sequence[object]], out: float, numbers: Sequence[float]
) -> list[float]:
    """Run the rule on floats, and return its slopes as floats."""
    try:
        slopes = rule(out, *numbers)
    except AttributeError as error:
        if not isinstance(error.obj, float):
            raise
        raise TypeError(
            f"its rule also runs on floats, so write tg.{error.name}(x), not x.{error.name}()"
        ) from None
    return [checked_result(slope) for slope in counted_slopes(slopes, len(numbers))]


def counted_slopes(slopes: Sequence[Slope], count: int) -> list[Slope]:
    """Return what the rule gave as a list, which must have a slope for each of `count` inputs."""
    if not hasattr(slopes, "__len__"):
        raise TypeError("its rule must return a tuple of partials; for one input, write (slope,)")
    if len(slopes) != count:
        raise ValueError(f"its rule must return one partial per input: {count}, not {len(slopes)}")
    return list(slopes)
