"""One call of a learner's function: what it is handed, and the gradients that come of it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....delta.output_rules import output_rule
from ....judge.computed import ComputedGradients, UpdateGradients
from ....judge.factors import fitted_factor
from ....support.tables import Array
from ..running import Crash, run
from .nets import BackpropTask, SmallNet, key_of
from .reading import (
    NOTHING_DONE,
    ReadArrays,
    UnreadableError,
    WrongShapeError,
    read_arrays,
    read_gradients,
    unrolled,
)

Backprop = Callable[..., object]  # the learner's f(weights, biases, x, d)


class Handover(NamedTuple):
    """How patterns are handed over, where a course leaves room for doubt."""

    as_index: bool  # d holds class indices, and not a target per output
    is_flat: bool  # one pattern has no axis for the batch


def handovers(task: BackpropTask) -> list[Handover]:
    """The course's own way, and then the others that a learner could fairly expect."""
    course = task.course
    is_cs231n = not course.vectors_are_flat and not course.patterns_in_columns
    indices = [is_cs231n, not is_cs231n] if output_rule(task.loss).takes_index else [False]
    if task.batch:
        flats = [False]
    elif is_cs231n:
        flats = [False, True]
    else:
        flats = [course.vectors_are_flat]
    return [Handover(as_index, is_flat) for is_flat in flats for as_index in indices]


def arguments(net: SmallNet, handover: Handover) -> tuple[list[Array], list[Array], Array, Array]:
    """(weights, biases, x, d) in the course's layout. All are copies, free to be changed."""
    course = net.task.course

    def laid_out(rows: Array) -> Array:
        if handover.is_flat:
            return np.array(rows[0])
        return rows.T.copy() if course.patterns_in_columns else rows.copy()

    weights = [(w if course.weights_to_from else w.T).copy() for w in net.weights]
    biases = [(b[:, None] if course.patterns_in_columns else b).copy() for b in net.biases]
    if not handover.as_index:
        return weights, biases, laid_out(net.X), laid_out(net.problem.D)
    classes = net.problem.D.argmax(axis=1)
    is_one = not net.task.batch and (handover.is_flat or course.patterns_in_columns)
    return weights, biases, laid_out(net.X), classes[0] if is_one else classes


class NetResult:
    """One call of the learner's function.

    `fault` has the words for a crash, or for a result of the wrong kind or shape. There may be
    `gradients` in spite of a wrong shape. If it `is_update`, they are read off the new weights.
    """

    def __init__(self, f: Backprop, net: SmallNet, handover: Handover) -> None:
        self.net, self.handover = net, handover
        self.gradients: ComputedGradients | None = None
        self.crash: Crash | None = None
        self.fault = ""
        self.has_wrong_shape = self.has_single_bias = self.is_update = False
        weights, biases, x, d = arguments(net, handover)
        try:
            returned = run(unrolled, run(f, weights, biases, x, d))
            self._read(returned, [weights, biases])
        except Crash as crash:
            self.crash, self.fault = crash, crash.text
        except UnreadableError as error:
            self.fault, self.has_wrong_shape = str(error), isinstance(error, WrongShapeError)

    def is_right(self, is_exact: bool = False) -> bool:
        """Whether there are gradients, of the right shapes and with the right numbers."""
        if self.fault or self.gradients is None:
            return False
        return bool(self.gradients.are_right(is_exact).all())

    def _read(self, returned: object, handed: list[object]) -> None:
        """`handed` has the lists of weights and biases, as the function has left them."""
        net, lr = self.net, self.net.task.lr
        self.is_update = _is_update(returned, handed, net)
        if not self.is_update:
            read = read_gradients(returned, net)
            rate = _rate_seen(read, handed, net) or lr
            self.gradients = ComputedGradients(read.arrays, net.problem, rate)
        elif lr:
            read = read_arrays(handed, net, is_update=True)
            self.gradients = UpdateGradients(read.arrays, net.problem, lr)
        elif _has_moved(handed, net):
            raise UnreadableError(
                "Your function updates the weights in place, and returns no gradients. "
                "Pass its learning rate as lr, and the update will be checked."
            )
        else:
            raise UnreadableError(NOTHING_DONE)
        self.fault, self.has_wrong_shape = read.wrong_shape, bool(read.wrong_shape)
        self.has_single_bias = read.has_single_bias


def _is_update(returned: object, handed: list[object], net: SmallNet) -> bool:
    """Code that updates in place may return nothing, its loss, or the arrays that it was given."""
    if returned is None:
        return True
    if isinstance(returned, list) and len(returned) == 2:
        weights, own = returned[0], handed[0]
        if not isinstance(weights, list) or not isinstance(own, list):
            return False
        if list(map(id, weights)) != list(map(id, own)):
            return False
    return _has_moved(handed, net)


def _has_moved(handed: list[object], net: SmallNet) -> bool:
    try:
        now = read_arrays(handed, net, is_update=True).arrays
    except UnreadableError:
        return True
    before = net.problem.network.by_key(net.problem.weights)
    return any((array != before[key]).any() for key, array in now.items())


def _rate_seen(read: ReadArrays, handed: list[object], net: SmallNet) -> float:
    """The learning rate, if code that returns gradients has moved its weights too, or else 0."""
    key = key_of("weight", net.depth - 1)
    with contextlib.suppress(UnreadableError):  # it may leave anything in those lists
        step = net.weights[-1] - read_arrays(handed, net, is_update=True).arrays[key]
        return abs(fitted_factor(step, read.arrays[key]))
    return 0.0
