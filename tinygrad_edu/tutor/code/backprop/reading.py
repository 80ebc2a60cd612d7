"""This file turns what a learner's function returns into arrays, or says why it cannot."""

from __future__ import annotations

from collections.abc import Iterator, ValuesView
from typing import NamedTuple

import numpy as np

from ....support.tables import Array
from ..objects import converted_to_numbers, described
from .nets import SmallNet, key_of

_WANTED = (
    "Return (weight_gradients, bias_gradients): two lists, each with an array per layer. "
    "The second is None for a net without biases."
)
NOTHING_DONE = (
    f"Your function returns None, and leaves the weights as they were. {_WANTED} Or else pass lr, "
    "and change the arrays that you are given, as in weights[0] -= …: a new list is lost."
)
_ARGUMENTS = {"weight": "weights", "bias": "biases"}


class UnreadableError(ValueError):
    """The function has not given an array for each layer. The message says what to do."""


class WrongShapeError(UnreadableError):
    """An array has a shape from which its numbers cannot be matched to the weights."""


class ReadArrays(NamedTuple):
    """`arrays` is laid out like a `state_dict`, and leaves out the biases that are absent."""

    arrays: dict[str, Array]
    wrong_shape: str  # a complaint, if an array has the right count of numbers in a harmful shape
    has_single_bias: bool  # one number stands for all the biases of some layer


def unrolled(result: object, levels: int = 4) -> object:
    """Turn tuples and generators into lists. A generator runs the learner's code only now."""
    if levels and isinstance(result, (list, tuple, Iterator, ValuesView)):
        return [unrolled(part, levels - 1) for part in result]
    return result


def array_name(kind: str, at: int, is_update: bool) -> str:
    """Return what the learner calls an array, such as "weight_gradients[0]"."""
    return f"{_ARGUMENTS[kind]}[{at}]" if is_update else f"{kind}_gradients[{at}]"


def read_gradients(result: object, net: SmallNet) -> ReadArrays:
    """Read the pair of lists that the function has returned."""
    if not isinstance(result, list) or len(result) != 2:
        raise UnreadableError(f"Your function returns {described(result)}. {_WANTED}")
    try:
        return read_arrays(result, net, is_update=False)
    except UnreadableError as error:
        reversed_lists = [part[::-1] if isinstance(part, list) else part for part in result]
        if _fits(result[::-1], net):
            hint = "The two lists seem to be swapped: the weights' gradients come first."
        elif _fits(reversed_lists, net):
            hint = "The lists seem to be in reverse: the first layer comes first."
        else:
            raise
        raise UnreadableError(f"{error} {hint}") from None


def _fits(pair: list[object], net: SmallNet) -> bool:
    try:
        return not read_arrays(pair, net, is_update=False).has_single_bias
    except UnreadableError:
        return False


def read_arrays(pair: list[object], net: SmallNet, is_update: bool) -> ReadArrays:
    """Read a list for the weights and one for the biases, which are in the course's layout."""
    arrays = {}
    wrong_shape = ""
    has_single_bias = False
    for kind, part in zip(("weight", "bias"), pair):
        for at, given in enumerate(_by_layer(part, kind, net.depth, is_update)):
            if kind == "bias" and (given is None or at in net.own_biases.absent):
                continue
            array = _as_array(given, array_name(kind, at, is_update))
            if kind == "bias" and at in net.own_biases.shared:
                arrays[key_of(kind, at)] = array.ravel()[:1]
                continue

            shape = _handed_shape(net, kind, at)
            complaint = _shape_complaint(array, shape, kind, at, is_update)
            if kind == "bias" and array.size == 1 and shape[0] > 1:
                array = np.full(shape, array.item())  # as `b -= lr * db` would take it
                has_single_bias = True
            if array.squeeze().shape != tuple(length for length in shape if length > 1):
                raise WrongShapeError(complaint + _shape_hint(array, shape, net, is_update))
            if _would_spread(array, shape):
                wrong_shape = complaint + _spread_hint(array, shape, is_update)
            arrays[key_of(kind, at)] = _as_in_state(array.reshape(shape), kind, net)
    return ReadArrays(arrays, wrong_shape, has_single_bias)


def _shape_complaint(
    array: Array, shape: tuple[int, ...], kind: str, at: int, is_update: bool
) -> str:
    name = array_name(kind, at, is_update)
    if is_update:
        return f"{name} had the shape {shape}, and your update makes it {array.shape}."
    return (
        f"{name} has the shape {array.shape}, but it needs that of "
        f"{_ARGUMENTS[kind]}[{at}], which is {shape}."
    )


def _by_layer(part: object, kind: str, depth: int, is_update: bool) -> list[object]:
    """Return one item for each layer, from what was given for all the weights or biases."""
    is_nothing = part is None or (isinstance(part, list) and not part)
    if kind == "bias" and is_nothing:
        return [None] * depth
    if isinstance(part, np.ndarray):  # one layer's own array, or all layers' in a stack
        part = [part] if depth == 1 and part.dtype != object else list(np.atleast_1d(part))
    if not isinstance(part, list) or len(part) != depth:
        layers = "1 layer of weights" if depth == 1 else f"{depth} layers of weights"
        if is_update:
            raise UnreadableError(f"Your update leaves {_ARGUMENTS[kind]} as {described(part)}.")
        raise UnreadableError(f"{kind}_gradients is {described(part)}, for {layers}. {_WANTED}")
    return part


def _as_array(given: object, name: str) -> Array:
    array = converted_to_numbers(given)
    if array is None:
        raise UnreadableError(f"{name} is {described(given)}, and not an array of numbers.")
    return array


def _handed_shape(net: SmallNet, kind: str, at: int) -> tuple[int, ...]:
    """Return the shape in which this array was handed to the learner's function."""
    course = net.task.course
    units, inputs = net.weights[at].shape
    if kind == "weight":
        return (units, inputs) if course.weights_to_from else (inputs, units)
    return (units, 1) if course.patterns_in_columns else (units,)


def _as_in_state(array: Array, kind: str, net: SmallNet) -> Array:
    """Turn an array from the course's layout into that of a `state_dict`."""
    if kind == "bias":
        return array.ravel()
    return array if net.task.course.weights_to_from else array.T


def _would_spread(array: Array, shape: tuple[int, ...]) -> bool:
    """Return whether an update would broadcast, as an (n,) and an (n, 1) do to (n, n)."""
    return np.broadcast(array, np.empty(shape)).size > array.size


def _spread_hint(array: Array, shape: tuple[int, ...], is_update: bool) -> str:
    if is_update:
        return ""
    spread = np.broadcast_shapes(array.shape, shape)
    return f" An update would broadcast the two to {spread}: reshape the gradient to {shape}."


def _shape_hint(array: Array, shape: tuple[int, ...], net: SmallNet, is_update: bool) -> str:
    if is_update:
        return " Give each gradient the shape of its array, or NumPy broadcasts the two."
    if net.rows > 1 and array.size == net.rows * np.prod(shape):
        return " Add over the patterns."
    return ""
