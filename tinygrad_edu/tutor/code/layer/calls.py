"""Calling a learner's two passes at any point, and always on copies."""

from __future__ import annotations

import contextlib
import copy
import inspect
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from ....support.tables import Array
from .. import running
from ..running import Crash, Watchdog, run_under
from .differences import FLOAT32, typical
from .inputs import Input, Unusable, as_argument, as_numbers, numeric_inputs, split_gradients
from .signatures import PassFunction, Signatures

InputValues = Mapping[Input, Array]  # values that stand in for those given

FOR_LOOP_SECONDS = 120.0  # nested loops over real images are slow, but they end


class LearnersLayer:
    """The two passes as functions of a point. All outputs, and their douts, are one flat array."""

    def __init__(
        self, forward: PassFunction, backward: PassFunction, given: Sequence[object]
    ) -> None:
        self.forward, self.backward = forward, backward
        self.arguments = [as_argument(argument) for argument in given]
        self.signatures = Signatures(forward, backward, len(given))
        self.inputs = numeric_inputs(self.arguments, self.signatures.names)
        self.shapes: list[tuple[int, ...]] = []  # of the outputs
        self.keeps_dtypes = False  # for code that refuses float64
        self.epsilon = 0.0  # of the coarsest type of float that the code has returned
        self.matrix_to_transpose: Array | None = None  # for the backward pass alone, as a test
        self.stage = "forward"  # the pass that ran last
        self._size = sum(each.values.size for each in self.inputs)
        self._watchdogs: dict[str, list[Watchdog]] = {"forward": [], "backward": []}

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

    def seconds(self, stage: str) -> float:
        """Roughly what one call costs. It is counted and not timed, so that reports repeat."""
        numbers = self._size + sum(map(math.prod, self.shapes))
        return 6e-5 + 2e-7 * self._watchdogs[stage][-1].lines + 1e-8 * numbers

    def output(self, point: InputValues) -> Array:
        """What the forward pass gives at this point."""
        forward, _ = self._copied_passes()
        outputs, _ = self._forward(forward, point)
        return self._flattened(outputs)

    def gradients(self, point: InputValues, dout: Array) -> dict[Hashable, object]:
        """What the backward pass gives. It may spoil its cache, so the forward pass runs anew."""
        forward, backward = self._copied_passes()
        outputs, caches = self._forward(forward, point)
        inputs = self._arguments_at(point)
        takes_dout = not (self.is_loss and self.signatures.lacks_dout(caches))
        if takes_dout:
            arguments = self.signatures.leading_arguments(self._douts(dout, outputs), caches)
            start, has_cache = len(arguments), bool(caches)
            arguments += self.signatures.further_arguments(start, inputs, outputs[0], has_cache)
        else:
            arguments = caches or inputs[: len(self.signatures.takes)]
        if self.matrix_to_transpose is not None:
            arguments = self._with_transpose(self.matrix_to_transpose, backward, arguments)
        gradients = split_gradients(self._run("backward", backward, arguments), self.inputs)
        for key, gradient in gradients.items():
            self._note_precision(gradient)
            numbers = as_numbers(gradient)
            if numbers is not None:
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
        """The methods of a copy of the layer object, if there is one, so that it stays as it is."""
        owner = getattr(self.backward, "__self__", None)
        if owner is getattr(self.forward, "__self__", self.forward):
            with contextlib.suppress(TypeError, RuntimeError):  # it may hold a file or a lock
                return copy.deepcopy((self.forward, self.backward))
        return self.forward, self.backward

    def _arguments_at(self, point: InputValues) -> list[object]:
        arguments = [_copied(argument) for argument in self.arguments]
        for each, values in point.items():
            array = np.array(values, dtype=each.dtype if self.keeps_dtypes else np.float64)
            holder = arguments[each.position]
            if isinstance(holder, dict):
                holder[each.key] = array
            else:
                arguments[each.position] = array if isinstance(holder, np.ndarray) else array[()]
        return arguments

    def _run(self, stage: str, function: PassFunction, arguments: list[object]) -> object:
        """Watching slows code down. Code that has ended twice, and has no `while`, is let alone."""
        self.stage, earlier = stage, self._watchdogs[stage]
        watchdog = None
        if len(earlier) < 2 or earlier[-1].met_while_loop:
            seconds = min(running.MOST_SECONDS * (2 + self._size / 500), FOR_LOOP_SECONDS)
            watchdog = Watchdog(seconds, FOR_LOOP_SECONDS)
        result = run_under(watchdog, function, *arguments)
        if watchdog and len(earlier) < 2:
            earlier.append(watchdog)
        return running.run(tuple, result) if isinstance(result, Iterator) else result

    def _flattened(self, outputs: list[object]) -> Array:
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
        """The flat dout in parts, each with the shape of its output."""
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
    """The output at a point of our own choice. That may lie outside the domain, and is no fault."""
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
    """Refuse a forward pass that draws at random. Two draws of a few numbers often agree."""
    wanted = 200 if is_thorough else 1 + 40 // out.size
    for _ in range(min(wanted, 1 + int(0.02 / layer.seconds("forward")))):
        again = output_or_nan(layer, point, out)
        if not np.allclose(again, out, rtol=0, atol=4 * FLOAT32 * typical(out), equal_nan=True):
            raise Unusable(
                "Your forward pass gives different outputs for the same inputs, so it draws at "
                "random, or remembers earlier calls. Nothing can be checked against that. Set a "
                "seed at the start of each call, or draw the mask outside and pass it in."
            )


def described(thing: object) -> str:
    """A few words for what stands where an array should."""
    if isinstance(thing, np.ndarray):
        return f"an array of {thing.dtype}"
    return "None" if thing is None else f"an object of the type {type(thing).__name__}"


def _transposing(matrix: Array, cache: object) -> object:
    """The cache, with the transpose in place of this matrix."""
    if isinstance(cache, np.ndarray) and cache.shape == matrix.shape and cache.dtype.kind == "f":
        is_same = np.allclose(cache, matrix, rtol=1e-3, atol=0)  # it may have been cast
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
