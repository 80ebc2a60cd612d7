"""The smallest call that fails, ready to be repeated, with the learner's numbers and ours."""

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
    """One gradient: its symbol in the course, its place in the learner's arrays, and its values."""

    symbol: str
    place: str
    theirs: float
    right: float
    verdict: str  # "WRONG", or nothing


def example(conclusion: Conclusion) -> str:
    """The call, and what came of it."""
    result, is_exact = _smallest_failure(conclusion)
    net, task = result.net, result.net.task
    weights, biases, x, d = arguments(net, result.handover)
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
    if result.fault:
        lines.append(result.fault)
    if result.gradients and not result.gradients.are_right(is_exact).all():
        if result.is_update:
            lines.append("Your gradients are read off your update, as (old − new) / lr.")
        lines.append(_table(list(gradient_rows(result, result.gradients, is_exact))))
    return "\n".join(lines).rstrip()


def _smallest_failure(conclusion: Conclusion) -> tuple[NetResult, bool]:
    """With it comes whether the code is held to the exact numbers."""
    failures = conclusion.failures
    if not failures:  # all that is amiss is the penalty, so it is shown against the given one
        survey = conclusion.survey
        task = conclusion.given._replace(leak=survey.task.leak)
        results = survey.again(task).results
        return next(
            (each for each in results if not each.is_right(is_exact=True)), results[-1]
        ), True
    complaints = conclusion.survey.complaints
    if complaints and not conclusion.account.causes:  # numbers mean little in the wrong shapes
        return complaints[0], False
    return failures[0], conclusion.account.is_exact


def gradient_rows(
    result: NetResult, gradients: ComputedGradients, is_exact: bool
) -> Iterator[GradientRow]:
    """Every gradient, from the last layer to the first."""
    task, network = result.net.task, gradients.problem.network
    names, is_right = NetworkNames(network, task.course), gradients.are_right(is_exact)
    error = (task.course.total if task.batch else task.course.error).filled()
    for key in sorted(gradients.arrays, key=lambda key: -kind_and_layer(key)[1]):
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
