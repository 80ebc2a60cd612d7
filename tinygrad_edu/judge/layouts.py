"""This reads patterns and gradients that are named and laid out as in a learner's course."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ..delta.network import Network
from ..delta.problem import Problem
from ..losses import Loss
from ..nn.module import Module, checked_state
from ..sheet.notation import Notation
from ..sheet.writing.markup import to_text
from ..support.sequences import as_numpy
from ..support.tables import Array, Index


class GradientLayout(NamedTuple):
    """These are a learner's `arrays`, brought to the keys and the shapes of `state_dict`.

    `names` has what the learner called each key. Their matrices were [from][to] if it `is_flipped`.
    """

    arrays: dict[str, Array]
    names: dict[str, str]
    is_flipped: bool


class _GivenArray(NamedTuple):
    """This is an array as the learner gave it, with their name for it."""

    name: str
    array: object


def problems(
    course: Notation, model: Module, x: object, d: object, loss: Loss, l2: float, reduction: str
) -> list[Problem]:
    """Return the ways to read the patterns. A square matrix may hold them as rows or as columns."""
    as_columns = None
    if course.patterns_in_columns:
        as_columns = Problem.of_columns(model, x, d, loss, l2, reduction)
    try:
        as_rows = Problem.of_one_or_many(model, x, d, loss, l2, reduction)
    except (ValueError, TypeError):
        if as_columns is None:
            raise
        return [as_columns]
    if as_columns is not None and as_columns.X.shape == as_rows.X.shape:
        return [as_rows, as_columns]
    return [as_rows]


def layouts(gradients: object, network: Network, course: Notation) -> list[GradientLayout]:
    """Return the ways to read the gradients. A square matrix may be [to][from] or [from][to]."""
    shapes = {key: places.shape for key, places in network.keys.items()}
    if not isinstance(gradients, Mapping) or not gradients:
        checked_state(gradients, shapes)  # this raises, and says what is expected
    assert isinstance(gradients, Mapping)
    given = _by_key(gradients, network, course)
    if not given or not given.keys() <= shapes.keys():
        checked_state({**shapes, **(given or gradients)}, shapes)  # this names the unknown keys

    found = []
    faults = []
    flips = [False] if course.weights_to_from else [True, False]  # the course's own way is first
    for is_flipped in flips:
        try:
            found.append(_read(given, shapes, is_flipped))
        except ValueError as error:
            fault = str(error)
            faults.append(fault.replace("[to][from]", "[from][to]") if is_flipped else fault)
    if not found:
        raise ValueError(faults[0])
    return found


def _read(
    given: dict[str, _GivenArray], shapes: dict[str, tuple[int, ...]], is_flipped: bool
) -> GradientLayout:
    """Check each array's shape and numbers, and turn each matrix round if it `is_flipped`."""
    layout = GradientLayout({}, {}, is_flipped)
    for key, shape in shapes.items():
        if key not in given:
            continue
        name, array = given[key]
        must_turn = is_flipped and len(shape) == 2
        their_shape = shape[::-1] if must_turn else shape
        array = _reshaped_if_a_vector(as_numpy(array), their_shape)
        numbers = checked_state({name: array}, {name: their_shape})[name]
        layout.arrays[key] = numbers.T if must_turn else numbers
        layout.names[key] = name
    return layout


def _reshaped_if_a_vector(array: object, shape: tuple[int, ...]) -> object:
    """A row, a column and a flat list are all the same, and so are a number and a list of one."""
    long_axes = tuple(length for length in shape if length != 1)
    with contextlib.suppress(ValueError):  # a ragged array gets its own message later
        if len(long_axes) <= 1 and np.squeeze(np.asarray(array)).shape == long_axes:
            return np.asarray(array).reshape(shape)
    return array


def _by_key(
    gradients: Mapping[str, object], network: Network, course: Notation
) -> dict[str, _GivenArray]:
    """Put each array under its key in `state_dict`, or under its own name if it has no such key."""
    numbers_its_layers = course.first_layer > 0
    if gradients.keys() <= network.keys.keys() or not numbers_its_layers:
        return {key: _GivenArray(key, array) for key, array in gradients.items()}
    key_of = _keys_by_short_name(network, course)
    by_key: dict[str, _GivenArray] = {}
    for short_name, given in _with_short_names(gradients, network, course):
        key = given.name if given.name in network.keys else key_of.get(short_name, given.name)
        if key in by_key:
            raise ValueError(
                f"{by_key[key].name!r} and {given.name!r} are the same array: give one of them"
            )
        by_key[key] = given
    return by_key


def _with_short_names(
    gradients: Mapping[str, object], network: Network, course: Notation
) -> Iterator[tuple[str, _GivenArray]]:
    """Yield each array of gradients, with the short form of its name."""
    for name, array in gradients.items():
        if name in ("nabla_w", "nabla_b") and isinstance(array, (list, tuple)):
            for at, of_layer in enumerate(array):  # Nielsen has a list, with an array per layer
                short_name = f"{_short_name(name)}{course.first_layer + at}"
                yield short_name, _GivenArray(f"{name}[{at}]", of_layer)
        elif name not in network.keys and re.fullmatch(r"d[AZ]\d+", str(name)):
            continue  # Ng's code returns dA1 and dZ1 beside the weights' gradients
        else:
            yield _short_name(name), _GivenArray(name, array)


def _short_name(name: object) -> str:
    """Return "w1" for any of "dW1", "dW[1]", "grad_w1" and "dL/dW1"."""
    without_prefix = re.sub(r"^(d[a-z]/d|∂[a-z]/∂|d|grad|nabla)", "", str(name).lower())
    return re.sub(r"[\W_]", "", without_prefix)


def _keys_by_short_name(network: Network, course: Notation) -> dict[str, str]:
    """Return a table such as {"w1": "layers.0.weight", "b1": "layers.0.bias"}."""
    weight_letters = {"w", to_text(course.matrices.weight.letter).lower()}
    bias_letters = {"b", to_text(course.matrices.bias.letter).lower()} - weight_letters
    key_by_places = {places.tobytes(): key for key, places in network.keys.items()}
    families = [each for each in network.families if network.kinds[each[0]] in ("hidden", "output")]

    keys: dict[str, str] = {}
    for layer_number, family in enumerate(families, course.first_layer):
        layer = network.layers[family[-1]]
        blocks = network.blocks(family[-1])
        is_recurrent = len(blocks) == 2
        places_by_name: dict[str, Index] = {}
        for suffix, columns in zip(("x", "h") if is_recurrent else ("",), blocks):  # Wx and Wh
            for letter in weight_letters:
                places_by_name[letter + suffix] = layer.weights[:, columns]
        if layer.bias is not None:
            places_by_name.update(dict.fromkeys(bias_letters, layer.bias))

        for name, places in places_by_name.items():
            key = key_by_places.get(places.tobytes())
            if key is not None:
                keys[f"{name}{layer_number}"] = key
                if is_recurrent or len(families) == 1:  # then courses leave the number out
                    keys.setdefault(name, key)
    return keys
