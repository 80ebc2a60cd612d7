"""The saved-model format: one JSON document, described in docs/file-format.md."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import numpy as np

from ..support.arguments import as_count
from ..support.files import StrPath, write_atomically
from .activations import LAYER_NAMES
from .arrays import LayerArrays
from .module import checked_state

FORMAT = "tinygrad_edu.MLP"
VERSION = 2
Names = tuple[str, ...] | None


def encode(layers: list[LayerArrays], column_names: Names) -> dict[str, Any]:
    """The document for these layers, or a ValueError if it could not hold them exactly."""
    for number, (weight, bias, activation) in enumerate(layers):
        if activation not in LAYER_NAMES:
            raise ValueError(
                f"layer {number} has a function as its activation, and a file can hold only a "
                f"named one ({', '.join(LAYER_NAMES)})"
            )
        if not (np.isfinite(weight).all() and (bias is None or np.isfinite(bias).all())):
            raise ValueError(f"layer {number} has a weight that is NaN or infinite")
    return {
        "format": FORMAT,
        "version": VERSION,
        "inputs": layers[0].weight.shape[1],
        "columns": column_names,
        "layers": [
            {
                "units": len(w),
                "activation": f,
                "weight": w.tolist(),
                "bias": None if b is None else b.tolist(),
            }
            for w, b, f in layers
        ],
    }


def write(path: StrPath, document: dict[str, Any]) -> None:
    """Replace the file atomically. JSON's floats are Python's `repr`, which loses no bit."""
    write_atomically(path, json.dumps(document) + "\n")


def read(path: StrPath) -> tuple[list[LayerArrays], Names]:
    """A file's layers and column names, or a ValueError that names what is wrong with it."""
    content = Path(path).expanduser().read_bytes()
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot load {path}: it is damaged, or not JSON ({error})") from None
    try:
        return _decode(document)
    except (ValueError, TypeError) as error:
        raise ValueError(f"cannot load {path}: {error}") from None


def _decode(document: Any) -> tuple[list[LayerArrays], Names]:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'it is not a saved model, which has "format": "{FORMAT}"')
    version = as_count(_field(document, "version"), "the format version")
    if version > VERSION:
        raise ValueError(
            f"its format version, {version}, is newer than {VERSION}: upgrade tinygrad_edu"
        )
    nin, entries = as_count(_field(document, "inputs"), '"inputs"'), _field(document, "layers")
    if not isinstance(entries, list) or not entries:
        raise ValueError('"layers" must be a list of at least one layer')
    names = document.get("columns")  # version 1 has none
    if names is not None and not (
        isinstance(names, list) and len(names) == nin and all(isinstance(n, str) for n in names)
    ):
        raise ValueError(f'"columns" must be null, or a list of {nin} names')
    layers = []
    for number, entry in enumerate(entries):
        try:
            layers.append(_decode_layer(entry, nin))
        except (ValueError, TypeError) as error:
            raise ValueError(f"layer {number}: {error}") from None
        nin = len(layers[-1].weight)
    return layers, None if names is None else tuple(names)


def _decode_layer(entry: Any, nin: int) -> LayerArrays:
    units, activation = as_count(_field(entry, "units"), '"units"'), _field(entry, "activation")
    if activation not in LAYER_NAMES:
        raise ValueError(f"unknown activation {activation!r}")
    shapes = {"weight": (units, nin), "bias": (units,)}
    if _field(entry, "bias") is None:
        del shapes["bias"]
    stored = {name: _field(entry, name) for name in shapes}
    try:
        arrays = checked_state(stored, shapes)
    except ValueError as error:
        raise ValueError(f"its declared size is {units} units on {nin} inputs; {error}") from None
    return LayerArrays(arrays["weight"], arrays.get("bias"), activation)


def _field(entry: Any, name: str) -> Any:
    if not isinstance(entry, dict) or name not in entry:
        raise ValueError(f'"{name}" is missing')
    return entry[name]
