"""A learner's function on all of a task's nets, each with the kind of biases that the code has."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....judge.computed import ComputedGradients
from ....support.tables import Array
from ..running import is_on_purpose
from .calling import Backprop, Handover, NetResult
from .nets import BackpropTask, OwnBiases, drawn_net, key_of, small_nets


class Survey:
    """The results of the learner's function on all of a task's nets, with one handover."""

    def __init__(self, f: Backprop, task: BackpropTask, handover: Handover) -> None:
        self.f, self.task, self.handover = f, task, handover
        self.results = list(results_of(f, task, handover))
        self.gradients = [each.gradients for each in self.results if each.gradients]

    def again(self, task: BackpropTask) -> Survey:
        """The same function, held to another task."""
        return Survey(self.f, task, self.handover)

    def result_with(self, gradients: ComputedGradients) -> NetResult:
        """The result that these gradients belong to."""
        return next(each for each in self.results if each.gradients is gradients)

    def is_right(self, is_exact: bool = False) -> bool:
        """Whether every result is right."""
        return all(each.is_right(is_exact) for each in self.results)

    @property
    def complaints(self) -> list[NetResult]:
        """The results that are of the wrong kind or shape."""
        return [each for each in self.results if each.fault and not each.crash]

    @property
    def has_numbers_everywhere(self) -> bool:
        """Whether there are gradients for every net."""
        return len(self.gradients) == len(self.results)

    @property
    def has_right_numbers(self) -> bool:
        """Whether it is right wherever it gives numbers at all."""
        return all(gradients.are_right().all() for gradients in self.gradients)

    @property
    def progress(self) -> tuple[int, int]:
        """On how many nets it gives numbers, and on how many it is right."""
        return len(self.gradients), sum(each.is_right() for each in self.results)

    @property
    def is_endless(self) -> bool:
        """Whether a call had to be stopped. That takes long, so no more should be made."""
        return any(each.crash and each.crash.is_endless for each in self.results)

    @property
    def insists_on_one_output(self) -> bool:
        """A course's binary classifier may `assert` that. It is its design, and no mistake."""
        refused = [
            each for each in self.results if each.crash and is_on_purpose(each.crash.__cause__)
        ]
        with_several = [each for each in self.results if each.net.sizes[-1] > 1]
        return 0 < len(refused) < len(self.results) and refused == with_several


def results_of(f: Backprop, task: BackpropTask, handover: Handover) -> Iterator[NetResult]:
    """A result for each of the task's nets, up to the first call that never ends."""
    for net in small_nets(task):
        result = NetResult(f, net, handover)
        own = OwnBiases(_absent_biases(f, result), _shared_biases(f, result))
        if own.absent or own.shared:
            result = NetResult(f, drawn_net(task, net.sizes, net.rows, own), handover)
        yield result
        if result.crash and result.crash.is_endless:
            return


def _absent_biases(f: Backprop, result: NetResult) -> tuple[int, ...]:
    """Their gradients are None. In an update, they neither move nor make any difference."""
    gradients = _bias_gradients(result)
    if not result.is_update:
        return tuple(at for at, gradient in gradients.items() if gradient is None)
    still = [at for at, gradient in gradients.items() if gradient is None or not gradient.any()]
    doubled = {at: 2 * result.net.biases[at] for at in still}
    return tuple(still) if still and _makes_no_difference(f, result, doubled) else ()


def _shared_biases(f: Backprop, result: NetResult) -> tuple[int, ...]:
    """A layer has one gradient for them all, and the code uses only their first or their mean."""
    if not result.has_single_bias and (not result.is_update or result.is_right()):
        return ()
    alike = [
        at
        for at, gradient in _bias_gradients(result).items()
        if gradient is not None and len(gradient) > 1 and gradient.any()
        if np.allclose(gradient, gradient[0], rtol=1e-4, atol=0)
    ]
    if not alike:
        return ()
    biases = result.net.biases
    firsts = {at: np.full_like(biases[at], biases[at][0]) for at in alike}
    means = {at: np.full_like(biases[at], biases[at].mean()) for at in alike}
    is_shared = any(_makes_no_difference(f, result, changed) for changed in (firsts, means))
    return tuple(alike) if is_shared else ()


def _bias_gradients(result: NetResult) -> dict[int, Array | None]:
    if result.gradients is None:
        return {}
    return {at: result.gradients.arrays.get(key_of("bias", at)) for at in range(result.net.depth)}


def _makes_no_difference(f: Backprop, result: NetResult, changed: dict[int, Array]) -> bool:
    """Whether the code gives the same gradients when these layers have other biases."""
    net = result.net
    biases = [changed.get(at, bias) for at, bias in enumerate(net.biases)]
    other = NetResult(f, net.with_numbers(net.weights, biases, net.X), result.handover).gradients
    if other is None or result.gradients is None:
        return False
    return bool(result.gradients.agree(other.numbers, other.half_unit).all())
