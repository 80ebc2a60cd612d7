"""A saved model is one JSON document. docs/file-format.md describes it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..support.arguments import as_count
from ..support.files import StrPath, write_atomically
from .activations import LAYER_NAMES
from .arrays import LayerArrays
from .module import checked_state

FORMAT = "tinygrad_edu.MLP"
VERSION = 2


class SavedModel(NamedTuple):
    """This is all that a file holds."""

    layers: list[LayerArrays]
    column_names: tuple[str, ...] | None


def encode(layers: list[LayerArrays], column_names: tuple[str, ...] | None) -> dict[str, Any]:
    """Return the document for these layers, or raise a ValueError if it cannot hold them."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "inputs": layers[0].nin,
        "columns": column_names,
        "layers": [_encode_layer(layer, number) for number, layer in enumerate(layers)],
    }


def _encode_layer(layer: LayerArrays, number: int) -> dict[str, object]:
    weight, bias, activation = layer
    if activation not in LAYER_NAMES:
        raise ValueError(
            f"layer {number} has a function as its activation, and a file can hold only a "
            f"named one ({', '.join(LAYER_NAMES)})"
        )
    if not np.isfinite(weight).all() or (bias is not None and not np.isfinite(bias).all()):
        raise ValueError(f"layer {number} has a weight that is NaN or infinite")
    return {
        "units": layer.nout,
        "activation": activation,
        "weight": weight.tolist(),
        "bias": None if bias is None else bias.tolist(),
    }


def write(path: StrPath, document: Mapping[str, object]) -> None:
    """Replace the file atomically. `json` writes each float by `repr`, which loses no bit."""
    write_atomically(path, json.dumps(document) + "\n")


def read(path: StrPath) -> SavedModel:
    """Return what a file holds, or raise a ValueError that names what is wrong with it."""
    content = Path(path).expanduser().read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot load {path}: it is damaged, or not JSON ({error})") from None
    try:
        return _decode(document)
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _decode(document: object) -> SavedModel:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it is not a saved model, which has "format": "{FORMAT}"')
    version = as_count(_field(document, "version"), "the format version")
    if version > VERSION:
        raise ValueError(
            f"its format version, {version}, is newer than {VERSION}: upgrade tinygrad_edu"
        )
    nin = as_count(_field(document, "inputs"), '"inputs"')
    entries = _field(document, "layers")
    if not isinstance(entries, list) or not entries:
        raise ValueError('"layers" must be a list of at least one layer')
    column_names = _decode_columns(document.get("columns"), nin)  # version 1 has no such field
    layers = []
    for number, entry in enumerate(entries):
        try:
            layer = _decode_layer(entry, nin)
        except (ValueError, TypeError) as error:
            raise ValueError(f"layer {number}: {error}") from None
        layers.append(layer)
        nin = layer.nout
    return SavedModel(layers, column_names)


def _decode_columns(names: object, nin: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    if isinstance(names, list) and len(names) == nin and all(isinstance(n, str) for n in names):
        return tuple(names)
    raise ValueError(f'"columns" must be null, or a list of {nin} names')


def _decode_layer(entry: object, nin: int) -> LayerArrays:
    units = as_count(_field(entry, "units"), '"units"')
    activation = _field(entry, "activation")
    if not isinstance(activation, str) or activation not in LAYER_NAMES:
        raise ValueError(f"unknown activation {activation!r}")
    shapes: dict[str, tuple[int, ...]] = {"weight": (units, nin)}
    if _field(entry, "bias") is not None:
        shapes["bias"] = (units,)
    stored = {name: _field(entry, name) for name in shapes}
    try:
        arrays = checked_state(stored, shapes)
    except ValueError as error:
        raise ValueError(f"its declared size is {units} units on {nin} inputs; {error}") from None
    return LayerArrays(arrays["weight"], arrays.get("bias"), activation)


def _field(entry: object, name: str) -> object:
    if not isinstance(entry, dict) or name not in entry:
        raise ValueError(f'"{name}" is missing')
    return entry[name]
