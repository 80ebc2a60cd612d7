"""gradcheck: autograd's derivatives against finite differences."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..engine import Value, as_value, topological_order
from ..errors import as_count
from ..report import Report
from ..tables import is_sequence, one_or_many
from .differences import Estimate, estimate
from .sweeps import run_on_leaves
from .transforms import Function, in_form_of, jacobian, require_function

_COLUMNS = ("derivative", "autograd", "finite differences", "±", "verdict")
_AGREES, _KINK, _FAINT = "agrees", "on a kink", "too small to measure"
_DISAGREES, _UNDEFINED = "DISAGREES", "NOT FINITE"
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def gradcheck(f: Function, x: Any, order: int = 1) -> Report:
    """Check every derivative of `f` at `x`, up to `order`, against finite differences.

    On a kink, any slope between the left and the right one passes, and the report says so.

    >>> from tinygrad_edu import Op
    >>> wrong = Op("cube", lambda x: x**3, lambda out, x: (3.003 * x * x,))
    >>> gradcheck(lambda x: x**3, 2.0).ok, gradcheck(wrong, 2.0).ok
    (True, False)
    """
    require_function(f, "gradcheck")
    items = one_or_many(x, "gradcheck")
    point = [as_value(item, "each item of x").data for item in items]
    if not all(map(math.isfinite, point)):
        raise ValueError(f"gradcheck needs a finite point, not {point}")
    inputs = [f"x[{i}]" for i in range(len(point))] if is_sequence(x) else ["x"]

    def checked(leaves: list[Any]) -> Any:
        return one_or_many(f(in_form_of(x, leaves)), "f")

    _, outputs, _ = run_on_leaves(checked, point)
    used = {source for node in topological_order(*outputs) for source in node.inputs}
    if any(isinstance(item, Value) and item in used for item in items):
        raise ValueError(
            "f uses the Values of x from outside, and not through its argument, so nothing would "
            "be checked. Build the result from the argument; for an MLP's weights, use delta.check"
        )
    count = len(outputs)
    names = [f"∂f[{i}]/" for i in range(count)] if count > 1 else ["∂f/"]
    rows = []
    function: Function = checked
    noise = np.zeros(count)
    for level in range(1, as_count(order, "order") + 1):
        power = "" if level == 1 else str(level).translate(_SUPERSCRIPTS)
        names = [f"{name}∂{variable}" for name in names for variable in inputs]
        slack = _rounding_in_autograd(function, point)
        found = sorted(_compare(function, point, slack, noise))
        noise = slack.ravel() / 8  # these slopes are the next order's function
        rows += [
            (f"∂{power}{name[1:]}", ours, theirs, float(f"{error:.0e}"), verdict)
            for name, (_, _, ours, theirs, error, verdict) in zip(names, found)
        ]
        function = _flattened(jacobian(function))
    flagged = [i for i, row in enumerate(rows) if row[-1] in (_DISAGREES, _UNDEFINED)]
    return Report(not flagged, _summary(rows), _COLUMNS, rows, flagged)


def _flattened(function: Function) -> Function:
    return lambda items: function(items).ravel()


def _compare(
    function: Function, point: list[float], slack: Any, noise: Any
) -> Iterator[tuple[Any, ...]]:
    """For each pair: output, input, autograd's slope, the measured one, its error, the verdict."""
    slopes = jacobian(function)(point)
    for j, at in enumerate(point):

        @functools.cache
        def moved(number: float, j: int = j) -> list[float]:
            try:
                outputs = function([Value(x) for x in (*point[:j], number, *point[j + 1 :])])
            except (ArithmeticError, ValueError, IndexError):  # the step left f's domain
                return [math.nan] * len(slopes)
            return [as_value(out).data for out in outputs]

        for i, slope in enumerate(slopes[:, j]):
            measure = functools.partial(estimate, _component(moved, i), at, noise[i])
            yield i, j, *_judge(as_value(slope).data, slack[i, j], measure)


def _rounding_in_autograd(function: Function, point: list[float]) -> Any:
    """A slope is a sum over paths. Where they cancel, it is as exact as the largest of them."""
    inputs, outputs, edges = run_on_leaves(function, point)
    edges.slopes = [abs(slope) for slope in edges.slopes]
    sizes = np.array([edges.reverse(out, inputs) for out in outputs])
    return np.fmin(16 * np.finfo(float).eps * sizes, 1e-9)


def _component(function: Callable[[float], list[float]], i: int) -> Callable[[float], float]:
    return lambda number: function(number)[i]


def _judge(
    slope: float, slack: float, measure: Callable[[int], list[Estimate]]
) -> tuple[float, float, float, str]:
    left, right = measure(-1), measure(1)
    readings = measure(0) or left or right
    if not readings or not math.isfinite(slope):
        return slope, readings[-1].slope if readings else math.nan, math.nan, _UNDEFINED
    if (
        left
        and right
        and not any(a.admits(b.slope) or b.admits(a.slope) for a in left for b in right)
    ):
        low, high = sorted((left[0], right[0]))
        if high.slope - low.slope > 1e-3 * max(abs(low.slope), abs(high.slope)) + slack:
            inside = low.slope <= slope <= high.slope or low.admits(slope) or high.admits(slope)
            middle = float(np.mean([low.slope, high.slope]))
            return slope, middle, high.slope - middle, _KINK if inside else _DISAGREES
    for reading in readings:
        if reading.admits(slope) or abs(slope - reading.slope) <= slack:
            faint = abs(slope) > slack and reading.error > 1e-4 * abs(slope)
            return slope, *reading, _FAINT if faint else _AGREES
    return slope, *readings[-1], _DISAGREES


def _summary(rows: list[tuple[Any, ...]]) -> str:
    lines = []
    for verdict, sentence in (
        (_DISAGREES, "Autograd disagrees with finite differences on {}: check the rules."),
        (_UNDEFINED, "There is no finite slope to check for {}: see tg.find_nan, or move x."),
        (_KINK, "The point is on a kink for {}: the left and right slopes differ."),
        (_FAINT, "Rounding in f hides {}, so that is not checked closely."),
    ):
        if names := [row[0] for row in rows if row[-1] == verdict]:
            more = f" and {len(names) - 5} more" if len(names) > 5 else ""
            lines.append(sentence.format(", ".join(names[:5]) + more))
    return "\n".join(lines) or f"Autograd agrees with finite differences ({len(rows)} checked)."
