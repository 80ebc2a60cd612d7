"""Reading patterns and gradients that are named and laid out as in a learner's course."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..delta.network import Network
from ..delta.problem import Problem
from ..losses import Loss
from ..nn.module import Module, checked_state
from ..sheet.notation import Notation
from ..sheet.writing.markup import to_text
from ..support.sequences import as_numpy
from ..support.tables import Array


class GradientLayout(NamedTuple):
    """A learner's `arrays`, with the keys and the shapes of `state_dict`.

    `names` has what the learner called each key. Their matrices were [from][to] if it `is_flipped`.
    """

    arrays: dict[str, Array]
    names: dict[str, str]
    is_flipped: bool


def problems(
    course: Notation, model: Module, x: object, d: object, loss: Loss, l2: float, reduction: str
) -> list[Problem]:
    """The ways to read the patterns. A square matrix may be meant in two."""
    options = loss, l2, reduction
    columns = Problem.of_columns(model, x, d, *options) if course.patterns_in_columns else None
    try:
        rows = Problem.of_one_or_many(model, x, d, *options)
    except (ValueError, TypeError):
        if columns is None:
            raise
        return [columns]
    return [rows] if columns is None or columns.X.shape != rows.X.shape else [rows, columns]


def layouts(given: object, network: Network, course: Notation) -> list[GradientLayout]:
    """The ways to read the gradients. Square matrices may be meant in two."""
    shapes = {key: places.shape for key, places in network.keys.items()}
    if not isinstance(given, Mapping) or not given:
        checked_state(given, shapes)  # which says what is expected
    assert isinstance(given, Mapping)
    arrays, names = _by_key(given, network, course)
    if not arrays or not arrays.keys() <= shapes.keys():
        checked_state({**shapes, **(arrays or given)}, shapes)  # which names the unknown keys
    arrays = {key: as_numpy(arrays[key]) for key in shapes if key in arrays}
    found, faults = [], []
    for is_flipped in (False,) if course.weights_to_from else (True, False):
        is_matrix = {key: is_flipped and len(shapes[key]) == 2 for key in arrays}
        wanted = {key: shapes[key][::-1] if is_matrix[key] else shapes[key] for key in arrays}
        try:
            read = checked_state(
                {names[key]: _as_line(arrays[key], wanted[key]) for key in arrays},
                {names[key]: wanted[key] for key in arrays},
            )
        except ValueError as error:
            fault = str(error)
            faults.append(fault.replace("[to][from]", "[from][to]") if is_flipped else fault)
            continue
        own = {key: read[names[key]].T if is_matrix[key] else read[names[key]] for key in arrays}
        found.append(GradientLayout(own, names, is_flipped))
    if not found:
        raise ValueError(faults[0])
    return found


def _as_line(array: object, shape: tuple[int, ...]) -> object:
    """A row, a column and a flat list are all the same, and so are a number and a list of one."""
    long_axes = tuple(length for length in shape if length != 1)
    with contextlib.suppress(ValueError):  # a ragged array gets its own message later
        if len(long_axes) <= 1 and np.squeeze(np.asarray(array)).shape == long_axes:
            return np.asarray(array).reshape(shape)
    return array


def _by_key(
    given: Mapping[str, object], network: Network, course: Notation
) -> tuple[dict[str, object], dict[str, str]]:
    """The arrays under `state_dict`'s keys, and the learner's name for each of those."""
    if given.keys() <= network.keys.keys() or not course.first_layer:
        return dict(given), {key: key for key in given}
    keys, arrays, names = _keys_in(course, network), dict[str, object](), dict[str, str]()
    for name, array in given.items():
        plain = _plain(name)
        entries = [(name, plain, array)]
        if name in ("nabla_w", "nabla_b") and isinstance(array, (list, tuple)):  # Nielsen's lists
            entries = [
                (f"{name}[{at}]", f"{plain}{course.first_layer + at}", each)
                for at, each in enumerate(array)
            ]
        elif name not in network.keys and re.fullmatch(r"d[AZ]\d+", str(name)):
            continue  # Ng's code returns these beside the weights' gradients
        for own, plain, each in entries:
            key = own if own in network.keys else keys.get(plain, own)
            if key in arrays:
                raise ValueError(f"{names[key]!r} and {own!r} are the same array: give one of them")
            arrays[key], names[key] = each, own
    return arrays, names


def _plain(name: object) -> str:
    """Such as "w1" for "dW1", "dW[1]" or "grad_w1"."""
    text = re.sub(r"^(d[a-z]/d|∂[a-z]/∂|d|grad|nabla)", "", str(name).lower())
    return re.sub(r"[\W_]", "", text)


def _keys_in(course: Notation, network: Network) -> dict[str, str]:
    """`state_dict`'s keys by their plain names in a course that numbers its layers."""
    letters = {
        False: {"w", to_text(course.matrices.weight.letter).lower()},
        True: {"b", to_text(course.matrices.bias.letter).lower()},
    }
    letters[True] -= letters[False]
    key_at = {places.tobytes(): key for key, places in network.keys.items()}
    learning = [f for f in network.families if network.kinds[f[0]] in ("hidden", "output")]
    keys = {}
    for number, family in enumerate(learning, course.first_layer):
        layer, blocks = network.layers[family[-1]], network.blocks(family[-1])
        marks = ("x", "h") if len(blocks) == 2 else ("",)  # a recurrent layer has Wx and Wh
        arrays = [(False, mark, layer.weights[:, own]) for mark, own in zip(marks, blocks)]
        if layer.bias is not None:
            arrays.append((True, "", layer.bias))
        for is_bias, mark, places in arrays:
            if (key := key_at.get(places.tobytes())) is None:
                continue
            for letter in letters[is_bias]:
                keys[f"{letter}{mark}{number}"] = key
                if len(blocks) == 2 or len(learning) == 1:
                    keys.setdefault(letter + mark, key)
    return keys
