"""Constants that are the learner's to choose: a weight penalty, and a leaky relu's leak.

Each is measured by a call with numbers that leave nothing else in some gradient. So it is found
whatever mistakes the code has besides.
"""

from __future__ import annotations

import math

import numpy as np

from ....delta.transfers import ACTIVATIONS
from ....judge.factors import plainest_factor
from ....support.tables import Array
from .attempts import Attempt
from .calling import NetResult
from .nets import SmallNet, Task, key_of

_LARGEST_LEAK = 0.9  # with a slope of 1, the units are linear


def with_own_penalty(attempt: Attempt) -> Task | None:
    """The task with the penalty that the code has, if that is not the task's own.

    With inputs of 0, the first layer's weights have no gradient but the penalty's.
    """
    # Two sizes of batch show whether the penalty is divided by the number of patterns.
    largest = {net.rows: net for net in _nets_with_numbers(attempt) if net.sizes[0] > 1}
    nets = [largest[rows] for rows in sorted(largest)[-2:]]
    theirs, rooms = [], []
    for net in nets:
        blank = net.with_numbers(net.weights, net.biases, np.zeros_like(net.X))
        gradients = NetResult(attempt.f, blank, attempt.handover).gradients
        if gradients is None:
            return None
        places = net.problem.network.keys[key_of("weight", 0)]
        theirs.append(_differences(gradients.numbers[places]))
        rooms.append(np.full(theirs[-1].shape, 2 * gradients.half_unit[places].max()))
    if not nets:
        return None
    for divides_l2 in (False, True):
        ours = [_differences(net.weights[0]) / (net.rows if divides_l2 else 1) for net in nets]
        l2 = plainest_factor(np.hstack(theirs), np.hstack(ours), np.hstack(rooms))
        if l2 is None:
            continue
        if not divides_l2 and math.isclose(l2, attempt.task.l2, rel_tol=1e-3):
            return None
        return attempt.task._replace(l2=l2, divides_l2=divides_l2)
    return None


def _differences(matrix: Array) -> Array:
    """Between neighbouring columns. Code that forgets the input has the same δ in them all."""
    with np.errstate(invalid="ignore"):
        return np.diff(matrix, axis=1).ravel()


def own_leak(attempt: Attempt) -> float | None:
    """The slope below 0, if the code's hidden units are leaky relus with an unusual one.

    The last layer's weight gradients are in proportion to the outputs of the layer below. That
    one is given the weighted sums 1, −1, −2 and so on.
    """
    nets = [net for net in _nets_with_numbers(attempt) if net.depth > 1 and net.sizes[-2] > 2]
    if not nets:
        return None
    net = nets[-1]
    sums = np.array([1.0, *range(-1, -net.sizes[-2], -1)])
    weights = [np.full(w.shape, 1 / w.shape[1]) for w in net.weights]  # they pass a 1 on as a 1
    weights[-2] *= sums[:, None]
    weights[-1] *= 0  # which leaves no penalty in their gradients
    biases = [*(0 * bias for bias in net.biases[:-1]), net.biases[-1]]
    chosen = net.with_numbers(weights, biases, np.ones_like(net.X))
    gradients = NetResult(attempt.f, chosen, attempt.handover).gradients
    if gradients is None:
        return None
    places = net.problem.network.keys[key_of("weight", net.depth - 1)]
    last, room = gradients.numbers[places], 4 * gradients.half_unit[places]
    leak = plainest_factor(last[:, 1:], last[:, :1] * sums[1:], room[:, 1:])
    if leak is None or leak == ACTIVATIONS["leaky_relu"].slope_below_0:
        return None
    return leak if 0 < leak <= _LARGEST_LEAK else None


def _nets_with_numbers(attempt: Attempt) -> list[SmallNet]:
    return [result.net for result in attempt.results if result.gradients]
