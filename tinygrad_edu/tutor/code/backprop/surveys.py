"""A `Survey` calls the learner's function on all of a task's nets.

Some code has no biases, or one for a whole layer. That is a design and no mistake, so each net is
drawn again with the kind of biases that the code turns out to have.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ....judge.computed import ComputedGradients
from ....support.tables import Array
from ..running import is_on_purpose
from .calling import Backprop, DataFormat, NetResult
from .nets import BackpropTask, OwnBiases, drawn_net, key_of, small_nets


class Survey:
    """This holds the function's results on all of a task's nets, for one format of the data."""

    def __init__(self, f: Backprop, task: BackpropTask, data_format: DataFormat) -> None:
        self.f = f
        self.task = task
        self.data_format = data_format
        self.results = list(results_of(f, task, data_format))
        self.gradients = [each.gradients for each in self.results if each.gradients]

    def again(self, task: BackpropTask) -> Survey:
        """Survey the same function for another task."""
        return Survey(self.f, task, self.data_format)

    def result_with(self, gradients: ComputedGradients) -> NetResult:
        """Return the result that these gradients belong to."""
        return next(each for each in self.results if each.gradients is gradients)

    def is_right(self, is_exact: bool = False) -> bool:
        """Return whether every result is right."""
        return all(each.is_right(is_exact) for each in self.results)

    @property
    def complaints(self) -> list[NetResult]:
        """The results that are of the wrong kind or shape."""
        return [each for each in self.results if each.error_text and not each.crash]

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
        """The number of nets on which it gives numbers, and the number on which it is right."""
        return len(self.gradients), sum(each.is_right() for each in self.results)

    @property
    def is_endless(self) -> bool:
        """Whether a call had to be stopped. That takes long, so no more should be made."""
        return any(each.crash and each.crash.is_endless for each in self.results)

    @property
    def insists_on_one_output(self) -> bool:
        """Whether it refuses several outputs on purpose, as a binary classifier may."""
        refused = [
            each for each in self.results if each.crash and is_on_purpose(each.crash.__cause__)
        ]
        with_several = [each for each in self.results if each.net.sizes[-1] > 1]
        return 0 < len(refused) < len(self.results) and refused == with_several


def results_of(f: Backprop, task: BackpropTask, data_format: DataFormat) -> Iterator[NetResult]:
    """Yield a result for each of the task's nets, up to the first call that never ends."""
    for net in small_nets(task):
        result = NetResult(f, net, data_format)
        own = OwnBiases(_absent_biases(f, result), _shared_biases(f, result))
        if own.absent or own.shared:
            result = NetResult(f, drawn_net(task, net.sizes, net.rows, own), data_format)
        yield result
        if result.crash and result.crash.is_endless:
            return


def _absent_biases(f: Backprop, result: NetResult) -> tuple[int, ...]:
    """Return the layers that have no bias in the learner's code.

    Their gradients are None. In an update, they neither move nor make any difference.
    """
    gradients = _bias_gradients(result)
    if not result.is_update:
        return tuple(at for at, gradient in gradients.items() if gradient is None)
    still = [at for at, gradient in gradients.items() if gradient is None or not gradient.any()]
    doubled = {at: 2 * result.net.biases[at] for at in still}
    return tuple(still) if still and _makes_no_difference(f, result, doubled) else ()


def _shared_biases(f: Backprop, result: NetResult) -> tuple[int, ...]:
    """Return the layers whose units share one bias in the learner's code.

    Such a layer has the same gradient for all its biases, and uses only their first or their mean.
    """
    is_wrong_update = result.is_update and not result.is_right()
    if not result.has_single_bias and not is_wrong_update:
        return ()
    alike = []
    for at, gradient in _bias_gradients(result).items():
        if gradient is None or len(gradient) < 2 or not gradient.any():
            continue
        if np.allclose(gradient, gradient[0], rtol=1e-4, atol=0):  # float32 rounds an update
            alike.append(at)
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
    """Return whether the code gives the same gradients when these layers have other biases."""
    net = result.net
    biases = [changed.get(at, bias) for at, bias in enumerate(net.biases)]
    other = NetResult(f, net.with_numbers(net.weights, biases, net.X), result.data_format).gradients
    if other is None or result.gradients is None:
        return False
    return bool(result.gradients.agree(other.numbers, other.half_unit).all())
