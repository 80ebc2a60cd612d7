"""This file measures two constants that are the learner's to choose: a penalty and a leak.

Each is measured by a call with numbers that leave nothing else in some gradient. So it is found
whatever mistakes the code has besides.
"""

from __future__ import annotations

import numpy as np

from ....delta.problem import Problem
from ....delta.transfers import ACTIVATIONS
from ....judge.factors import plainest_factor
from ....support.tables import Array
from .calling import NetResult
from .nets import BackpropTask, SmallNet, key_of
from .surveys import Survey

_FIRST = key_of("weight", 0)
_LARGEST_LEAK = 0.9  # with a slope of 1, the units are linear


def with_own_penalty(survey: Survey) -> BackpropTask | None:
    """Return the task with the code's weight penalty, or None if that is the task's own.

    With inputs of 0, the first layer's weights have no gradient but the penalty's.
    """
    # Two sizes of batch show whether the penalty is divided by the number of patterns.
    largest = {net.rows: net for net in _nets_with_numbers(survey) if net.sizes[0] > 1}
    measured = []
    for rows in sorted(largest)[-2:]:
        net = largest[rows]
        with_zero_inputs = net.with_numbers(net.weights, net.biases, np.zeros_like(net.X))
        gradients = NetResult(survey.f, with_zero_inputs, survey.data_format).gradients
        if gradients:
            measured.append(gradients)
    if not measured:
        return None
    theirs = np.hstack([_differences(each.arrays[_FIRST]) for each in measured])
    tolerance = 2 * max(
        each.half_unit[each.problem.network.keys[_FIRST]].max() for each in measured
    )
    for divides_l2 in (False, True):
        ours = np.hstack([_penalty_of_1(each.problem, divides_l2) for each in measured])
        if not divides_l2 and np.allclose(theirs, survey.task.l2 * ours, rtol=1e-3, atol=tolerance):
            return None
        l2 = plainest_factor(theirs, ours, tolerance)
        if l2 is not None:
            return survey.task._replace(l2=l2, divides_l2=divides_l2)
    return None


def _penalty_of_1(problem: Problem, divides_l2: bool) -> Array:
    """Return what we would measure of code whose l2 is 1."""
    differences = _differences(problem.weights[problem.network.keys[_FIRST]])
    return differences / len(problem.X) if divides_l2 else differences


def _differences(matrix: Array) -> Array:
    """Return the differences between neighbouring columns.

    Code that forgets to multiply by the input has the same δ in every column, which cancels here.
    """
    return np.diff(matrix, axis=1).ravel()


def own_leak(survey: Survey) -> float | None:
    """Return the slope below 0, if the code's hidden units are leaky relus with an unusual one.

    The last layer's weight gradients are in proportion to the outputs of the layer below. That
    one is given the weighted sums 1, −1, −2 and so on.
    """
    nets = [net for net in _nets_with_numbers(survey) if net.depth > 1 and net.sizes[-2] > 2]
    if not nets:
        return None
    net = nets[-1]
    sums = np.array([1.0, *range(-1, -net.sizes[-2], -1)])
    weights = [np.full(w.shape, 1 / w.shape[1]) for w in net.weights]  # they pass a 1 on as a 1
    weights[-2] *= sums[:, None]
    weights[-1] *= 0  # which leaves no penalty in their gradients
    biases = [*(0 * bias for bias in net.biases[:-1]), net.biases[-1]]
    chosen = net.with_numbers(weights, biases, np.ones_like(net.X))
    gradients = NetResult(survey.f, chosen, survey.data_format).gradients
    if gradients is None:
        return None
    places = net.problem.network.keys[key_of("weight", net.depth - 1)]
    last = gradients.numbers[places]  # (outputs, hidden units): δ times 1, −leak, −2·leak, …
    tolerance = 4 * gradients.half_unit[places]
    leak = plainest_factor(last[:, 1:], last[:, :1] * sums[1:], tolerance[:, 1:])
    if leak is None or leak == ACTIVATIONS["leaky_relu"].slope_below_0:
        return None
    return leak if 0 < leak <= _LARGEST_LEAK else None


def _nets_with_numbers(survey: Survey) -> list[SmallNet]:
    return [result.net for result in survey.results if result.gradients]
