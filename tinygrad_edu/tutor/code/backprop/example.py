"""This file writes the smallest failing call, with the learner's numbers beside ours."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ....judge.computed import ComputedGradients
from ....sheet.names import NetworkNames
from ....sheet.writing.markup import number, to_text
from ....support.report import Report
from ....support.tables import Array
from .calling import NetResult, arguments
from .conclusions import Conclusion
from .nets import kind_and_layer
from .reading import array_name

_MOST_ROWS = 12


class GradientRow(NamedTuple):
    """This is one gradient: its symbol, its place in the learner's arrays, and its values."""

    symbol: str
    place: str
    theirs: float
    right: float
    verdict: str  # "WRONG", or nothing


def example(conclusion: Conclusion) -> str:
    """Write the call so that the learner can repeat it, and then what came of it."""
    result, is_exact = _smallest_failure(conclusion)
    net, task = result.net, result.net.task
    weights, biases, x, d = arguments(net, result.data_format)
    setting = [f"{task.output} output", net.problem.rule.name]
    if net.depth > 1:
        setting.insert(0, f"{task.activation} hidden units")
    if net.problem.l2:
        setting.append(f"l2={number(net.problem.l2, 6)}")
    lines = [
        f"On {net} ({', '.join(setting)}):",
        f"  weights = [{', '.join(map(_as_code, weights))}]",
        f"  biases = [{', '.join(map(_as_code, biases))}]",
        f"  x = {_as_code(x)}",
        f"  d = {_as_code(d)}",
    ]
    if result.error_text:
        lines.append(result.error_text)
    if result.gradients and not result.gradients.are_right(is_exact).all():
        if result.is_update:
            lines.append("Your gradients are read off your update, as (old − new) / lr.")
        lines.append(_table(list(gradient_rows(result, result.gradients, is_exact))))
    return "\n".join(lines).rstrip()


def _smallest_failure(conclusion: Conclusion) -> tuple[NetResult, bool]:
    """Return the result to show, and whether the code is held to the exact numbers."""
    failures = conclusion.failures
    if not failures:  # all that is amiss is the penalty, so it is shown against the given one
        survey = conclusion.survey
        results = survey.again(conclusion.given._replace(leak=survey.task.leak)).results
        for result in results:
            if not result.is_right(is_exact=True):
                return result, True
        return results[-1], True
    complaints = conclusion.survey.complaints
    if complaints and not conclusion.account.causes:  # numbers mean little in the wrong shapes
        return complaints[0], False
    return failures[0], conclusion.account.is_exact


def gradient_rows(
    result: NetResult, gradients: ComputedGradients, is_exact: bool
) -> Iterator[GradientRow]:
    """Yield a row for every gradient, from the last layer to the first."""
    task = result.net.task
    network = gradients.problem.network
    names = NetworkNames(network, task.course)
    is_right = gradients.are_right(is_exact)
    error = (task.course.total if task.batch else task.course.error).filled()
    for key in sorted(gradients.arrays, key=lambda key: -kind_and_layer(key).layer):
        name = array_name(*kind_and_layer(key), result.is_update)
        for index, place in np.ndenumerate(network.keys[key]):
            own_index = index if task.course.weights_to_from else index[::-1]
            yield GradientRow(
                to_text(f"$∂{error}/∂{names.weight(int(place))}$"),
                f"{name}{list(own_index)}",
                float(f"{gradients.arrays[key][index]:.6g}"),
                float(f"{gradients.right[place]:.6g}"),
                "" if is_right[place] else "WRONG",
            )


def _table(rows: list[GradientRow]) -> str:
    shown = rows if len(rows) <= _MOST_ROWS else [row for row in rows if row.verdict][:_MOST_ROWS]
    rest = f"... and {len(rows) - len(shown)} more" if len(shown) < len(rows) else ""
    return repr(Report(False, rest, ("gradient", "in your result", "yours", "right", ""), shown))


def _as_code(array: Array) -> str:
    return f"np.array({array.tolist()})" if array.ndim else str(array)
