"""`LearnersLayer` calls a learner's two passes at any point, and always on copies."""

from __future__ import annotations

import contextlib
import copy
import inspect
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from ....support.tables import Array
from .. import running
from ..objects import as_numbers, described
from ..running import Crash, Watchdog, run_under
from .differences import FLOAT32, typical
from .inputs import Input, Unusable, as_argument, numeric_inputs, split_gradients
from .signatures import PassFunction, Signatures

InputValues = Mapping[Input, Array]  # values that stand in for those given

Stage = Literal["forward", "backward"]

# The check holds dozens of arrays of the output's size at once, and several of each input's.
MOST_INPUT_NUMBERS = 5_000_000
MOST_OUTPUT_NUMBERS = 2_000_000

FOR_LOOP_SECONDS = 120.0  # nested loops over real images are slow, but they end
_NUMBERS_PER_SECOND = 500  # a `while` loop gets one more second for so many numbers in the inputs
_WATCHED_CALLS = 2  # the first call may import and set up, so the second shows the usual cost

# These rough costs turn counts into seconds.
_SECONDS_PER_CALL = 6e-5
_SECONDS_PER_LINE = 2e-7
_SECONDS_PER_NUMBER = 1e-8

# To see whether a forward pass draws at random, we call it again.
_NUMBERS_TO_REPEAT = 40  # two random masks of this many numbers hardly ever agree
_THOROUGH_REPEATS = 200  # before code is blamed, even a rare draw must be ruled out
_REPEAT_SECONDS = 0.02

_SAME_AFTER_CAST = 1e-3  # a matrix that was cast to float16 has changed by less than this share


class LearnersLayer:
    """This turns the learner's two passes into functions of a point, however they are written.

    All the outputs are joined into one flat array, and a dout is a flat array of the same size.
    """

    def __init__(
        self, forward: PassFunction, backward: PassFunction, given: Sequence[object]
    ) -> None:
        self.forward = forward
        self.backward = backward
        self.arguments = [as_argument(argument) for argument in given]
        _require_within(MOST_INPUT_NUMBERS, self.arguments, "inputs")
        self.signatures = Signatures(forward, backward, len(given))
        self.inputs = numeric_inputs(self.arguments, self.signatures.input_names)
        self.shapes: list[tuple[int, ...]] = []  # of the outputs
        self.keeps_dtypes = False  # for code that refuses float64
        self.epsilon = 0.0  # of the coarsest type of float that the code has returned
        self.matrix_to_transpose: Array | None = None  # for the backward pass alone, as a test
        self.stage: Stage = "forward"  # the pass that ran last
        self._size = sum(each.values.size for each in self.inputs)
        self._watchdogs: dict[Stage, list[Watchdog]] = {"forward": [], "backward": []}

    @property
    def is_loss(self) -> bool:
        """Whether the output is one number."""
        return self.shapes in ([()], [(1,)], [(1, 1)])

    @property
    def has_generator(self) -> bool:
        """Whether a random generator is among the inputs, their items or the layer's attributes."""
        owner = getattr(self.forward, "__self__", None)
        things = [*self.arguments, *getattr(owner, "__dict__", {}).values()]
        for argument in self.arguments:
            if isinstance(argument, dict):
                things += argument.values()
        return any(isinstance(x, np.random.Generator | np.random.RandomState) for x in things)

    def seconds(self, stage: Stage) -> float:
        """Estimate what one call costs. We count and do not time it, so that reports repeat."""
        lines = self._watchdogs[stage][-1].lines
        numbers = self._size + sum(math.prod(shape) for shape in self.shapes)
        return _SECONDS_PER_CALL + _SECONDS_PER_LINE * lines + _SECONDS_PER_NUMBER * numbers

    def output(self, point: InputValues) -> Array:
        """Return what the forward pass gives at this point, as one flat array."""
        forward, _ = self._copied_passes()
        outputs, _ = self._forward(forward, point)
        return self._flattened(outputs)

    def gradients(self, point: InputValues, dout: Array) -> dict[Hashable, object]:
        """Return what the backward pass gives, by name or by position."""
        forward, backward = self._copied_passes()
        outputs, caches = self._forward(forward, point)  # the last call may have spoilt the cache
        inputs = self._arguments_at(point)
        takes_dout = not (self.is_loss and self.signatures.lacks_dout(caches))
        if takes_dout:
            arguments = self.signatures.leading_arguments(self._douts(dout, outputs), caches)
            arguments += self.signatures.further_arguments(
                start=len(arguments), inputs=inputs, out=outputs[0], has_cache=bool(caches)
            )
        else:
            arguments = caches or inputs[: len(self.signatures.backward_names)]
        if self.matrix_to_transpose is not None:
            arguments = self._with_transpose(self.matrix_to_transpose, backward, arguments)

        gradients = split_gradients(self._run("backward", backward, arguments), self.inputs)
        for key, gradient in gradients.items():
            self._note_precision(gradient)
            numbers = as_numbers(gradient)
            if numbers is not None:
                # A loss that takes no dout assumes 1, so we apply the chain rule for it.
                gradients[key] = numbers if takes_dout else numbers * dout.item()
        return gradients

    def _forward(
        self, forward: PassFunction, point: InputValues
    ) -> tuple[list[object], list[object]]:
        return self.signatures.split(self._run("forward", forward, self._arguments_at(point)))

    def _with_transpose(
        self, matrix: Array, backward: PassFunction, given: list[object]
    ) -> list[object]:
        """Transpose the matrix wherever it is kept: in the arguments, or on a copied object."""
        if backward is not self.backward and inspect.ismethod(backward):
            state = getattr(backward.__self__, "__dict__", {})
            for name, item in state.items():
                state[name] = _transposing(matrix, item)
        return [_transposing(matrix, argument) for argument in given]

    def _copied_passes(self) -> tuple[PassFunction, PassFunction]:
        """Return the two passes. If they are methods, copy their object, so that it is kept."""
        owner = getattr(self.backward, "__self__", None)
        if owner is getattr(self.forward, "__self__", self.forward):
            with contextlib.suppress(TypeError, RuntimeError):  # it may hold a file or a lock
                return copy.deepcopy((self.forward, self.backward))
        return self.forward, self.backward

    def _arguments_at(self, point: InputValues) -> list[object]:
        """Return fresh arguments for the forward pass, with the point's values in their places."""
        replaced = {each.position for each in point if each.key is None}
        arguments = [
            argument if position in replaced else _copied(argument)
            for position, argument in enumerate(self.arguments)
        ]
        for each, values in point.items():
            array = np.array(values, dtype=each.dtype if self.keeps_dtypes else np.float64)
            given = arguments[each.position]
            if isinstance(given, dict):
                given[each.key] = array
            elif isinstance(given, np.ndarray):
                arguments[each.position] = array
            else:
                arguments[each.position] = array[()]  # [()] makes a 0-d array a number
        return arguments

    def _run(self, stage: Stage, function: PassFunction, arguments: list[object]) -> object:
        """Run one pass. A watchdog slows it down, so later calls have one only for a `while`."""
        self.stage = stage
        earlier = self._watchdogs[stage]
        is_early = len(earlier) < _WATCHED_CALLS
        watchdog = None
        if is_early or earlier[-1].met_while_loop:
            seconds = running.MOST_SECONDS * (2 + self._size / _NUMBERS_PER_SECOND)
            watchdog = Watchdog(min(seconds, FOR_LOOP_SECONDS), FOR_LOOP_SECONDS)
        result = run_under(watchdog, function, *arguments)
        if watchdog and is_early:
            earlier.append(watchdog)
        if isinstance(result, Iterator):  # a generator runs the learner's code only now
            return running.run(tuple, result)
        return result

    def _flattened(self, outputs: list[object]) -> Array:
        """Join the outputs into one flat array. The first call also notes their shapes."""
        if not self.shapes:
            _require_within(MOST_OUTPUT_NUMBERS, outputs, "outputs")
        arrays = []
        for output in outputs:
            array = as_numbers(output)
            if array is None:
                raise Unusable(
                    f"Your forward pass gives {described(output)} as its output. It must return "
                    "an array of real numbers, as `out` or as `(out, cache)`."
                )
            self._note_precision(output)
            arrays.append(array)
        self.shapes = self.shapes or [array.shape for array in arrays]
        return np.concatenate([array.ravel() for array in arrays])

    def _douts(self, dout: Array, outputs: list[object]) -> list[object]:
        """Split the flat dout into parts, each with the shape of its output."""
        ends = np.cumsum([math.prod(shape) for shape in self.shapes])
        douts: list[object] = []
        for part, shape, output in zip(np.split(dout, ends[:-1]), self.shapes, outputs):
            dtype = np.asarray(output).dtype if self.keeps_dtypes else np.float64
            douts.append(part.reshape(shape).astype(dtype)[()])  # [()] makes a 0-d array a number
        return douts

    def _note_precision(self, returned: object) -> None:
        if isinstance(returned, (np.ndarray, np.generic)) and returned.dtype.kind == "f":
            self.epsilon = max(self.epsilon, float(np.spacing(returned.dtype.type(1))))


def output_or_nan(layer: LearnersLayer, point: InputValues, like: Array) -> Array:
    """Return the output at a point of our own choice, or NaNs if that is outside the domain."""
    try:
        out = layer.output(point)
    except (Crash, Unusable) as error:
        if isinstance(error, Crash) and error.is_endless:
            raise
        return np.full_like(like, np.nan)
    return out if out.shape == like.shape else np.full_like(like, np.nan)


def require_repeatable(
    layer: LearnersLayer, point: InputValues, out: Array, is_thorough: bool = False
) -> None:
    """Refuse a forward pass that draws at random. `out` is what it gave at this point before."""
    wanted = _THOROUGH_REPEATS if is_thorough else 1 + _NUMBERS_TO_REPEAT // out.size
    affordable = 1 + int(_REPEAT_SECONDS / layer.seconds("forward"))
    for _ in range(min(wanted, affordable)):
        again = output_or_nan(layer, point, out)
        if not np.allclose(again, out, rtol=0, atol=4 * FLOAT32 * typical(out), equal_nan=True):
            raise Unusable(
                "Your forward pass gives different outputs for the same inputs, so it draws at "
                "random, or remembers earlier calls. Nothing can be checked against that. Set a "
                "seed at the start of each call, or draw the mask outside and pass it in."
            )


def _require_within(limit: int, things: Sequence[object], name: str) -> None:
    """Refuse arrays that hold more than `limit` numbers in all, also as the items of a dict."""
    items = list(things)
    for thing in things:
        if isinstance(thing, dict):
            items += thing.values()
    count = sum(item.size for item in items if isinstance(item, np.ndarray))
    if count > limit:
        raise ValueError(
            f"check_layer takes {name} of up to {limit:,} numbers in all, and these have "
            f"{count:,}. Try the layer on smaller arrays, where its mistakes show just as well"
        )


def _transposing(matrix: Array, cache: object) -> object:
    """Return the cache, with the transpose in place of this matrix."""
    if isinstance(cache, np.ndarray) and cache.shape == matrix.shape and cache.dtype.kind == "f":
        is_same = np.allclose(cache, matrix, rtol=_SAME_AFTER_CAST, atol=0)
        return cache.swapaxes(-1, -2) if is_same else cache
    if isinstance(cache, dict):
        return {key: _transposing(matrix, item) for key, item in cache.items()}
    if type(cache) is tuple or type(cache) is list:
        return [_transposing(matrix, item) for item in cache]
    return cache


def _copied(argument: object) -> object:
    try:
        return copy.deepcopy(argument)
    except (TypeError, RuntimeError):  # a module or an open file is passed as it is
        return copy.copy(argument) if isinstance(argument, dict) else argument
