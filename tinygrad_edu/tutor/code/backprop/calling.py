"""This file calls a learner's function on one net, and reads the gradients that come of it."""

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


class DataFormat(NamedTuple):
    """This says in what form x and d are passed, where a course leaves room for doubt."""

    as_index: bool  # d holds class indices, and not a target per output
    is_flat: bool  # one pattern has no axis for the batch


def data_formats(task: BackpropTask) -> list[DataFormat]:
    """Return the course's own format, and then the others that a learner could fairly expect."""
    course = task.course
    is_cs231n = not course.vectors_are_flat and not course.patterns_in_columns
    if not output_rule(task.loss).takes_index:
        index_choices = [False]
    elif is_cs231n:
        index_choices = [True, False]
    else:
        index_choices = [False, True]

    if task.batch:
        flat_choices = [False]
    elif is_cs231n:
        flat_choices = [False, True]
    else:
        flat_choices = [course.vectors_are_flat]
    return [DataFormat(as_index, is_flat) for is_flat in flat_choices for as_index in index_choices]


def arguments(
    net: SmallNet, data_format: DataFormat
) -> tuple[list[Array], list[Array], Array, Array]:
    """Return (weights, biases, x, d) in the course's layout, as copies that may be changed."""
    course = net.task.course

    def laid_out(rows: Array) -> Array:
        if data_format.is_flat:
            return np.array(rows[0])
        return rows.T.copy() if course.patterns_in_columns else rows.copy()

    weights = [(w if course.weights_to_from else w.T).copy() for w in net.weights]
    biases = [(b[:, None] if course.patterns_in_columns else b).copy() for b in net.biases]
    if not data_format.as_index:
        return weights, biases, laid_out(net.X), laid_out(net.problem.D)
    classes = net.problem.D.argmax(axis=1)
    is_one = not net.task.batch and (data_format.is_flat or course.patterns_in_columns)
    return weights, biases, laid_out(net.X), classes[0] if is_one else classes


class NetResult:
    """This is what one call of the learner's function gave.

    `error_text` has the words for a crash, or for a result of the wrong kind or shape. There may be
    `gradients` in spite of a wrong shape. If it `is_update`, they are read off the new weights.
    """

    def __init__(self, f: Backprop, net: SmallNet, data_format: DataFormat) -> None:
        self.net = net
        self.data_format = data_format
        self.gradients: ComputedGradients | None = None
        self.crash: Crash | None = None
        self.error_text = ""
        self.has_wrong_shape = False
        self.has_single_bias = False  # one number stands for all the biases of some layer
        self.is_update = False
        weights, biases, x, d = arguments(net, data_format)
        try:
            returned = run(unrolled, run(f, weights, biases, x, d))
            self._read(returned, [weights, biases])
        except Crash as crash:
            self.crash = crash
            self.error_text = crash.text
        except UnreadableError as error:
            self.error_text = str(error)
            self.has_wrong_shape = isinstance(error, WrongShapeError)

    def is_right(self, is_exact: bool = False) -> bool:
        """Return whether there are gradients, of the right shapes and with the right numbers."""
        if self.error_text or self.gradients is None:
            return False
        return bool(self.gradients.are_right(is_exact).all())

    def _read(self, returned: object, handed: list[object]) -> None:
        """Find the gradients. `handed` has the weights and biases, as the function left them."""
        net = self.net
        lr = net.task.lr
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
        self.error_text = read.wrong_shape
        self.has_wrong_shape = bool(read.wrong_shape)
        self.has_single_bias = read.has_single_bias


def _is_update(returned: object, handed: list[object], net: SmallNet) -> bool:
    """Return whether the code updates the weights in place, and gives no gradients.

    Such code may return nothing, its loss, or the very arrays that it was handed.
    """
    if returned is None:
        return True
    if isinstance(returned, list) and len(returned) == 2:
        return _hold_same_objects(returned[0], handed[0]) and _has_moved(handed, net)
    return _has_moved(handed, net)


def _hold_same_objects(first: object, second: object) -> bool:
    if not isinstance(first, list) or not isinstance(second, list):
        return False
    return [id(item) for item in first] == [id(item) for item in second]


def _has_moved(handed: list[object], net: SmallNet) -> bool:
    """Return whether the function has changed any of the weights or biases that it was handed."""
    try:
        now = read_arrays(handed, net, is_update=True).arrays
    except UnreadableError:
        return True
    before = net.problem.network.by_key(net.problem.weights)
    return any((array != before[key]).any() for key, array in now.items())


def _rate_seen(read: ReadArrays, handed: list[object], net: SmallNet) -> float:
    """Return the learning rate, if code that gives gradients also moves its weights, or else 0."""
    key = key_of("weight", net.depth - 1)
    with contextlib.suppress(UnreadableError):  # it may leave anything in those lists
        step = net.weights[-1] - read_arrays(handed, net, is_update=True).arrays[key]
        return abs(fitted_factor(step, read.arrays[key]))
    return 0.0
