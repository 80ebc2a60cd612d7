"""Layers as plain arrays, and the forward pass of many rows through them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..engine import Value, as_value
from ..ops.arrays import on_arrays, replay
from ..support.tables import Array
from .activations import Activation

_FEWEST_REPLAYED = 500
_CELLS_AT_ONCE = 1 << 16  # rows go through in chunks, so that memory does not grow with them


class LayerArrays(NamedTuple):
    """One layer: `weight[to][from]`, `bias[to]` and the activation."""

    weight: Array
    bias: Array | None
    activation: Activation


def predict_arrays(layers: list[LayerArrays], rows: Array) -> Array:
    """The last layer's outputs for each row."""
    nin = layers[0].weight.shape[1]
    if len(rows) and rows.shape[1] != nin:
        hint = "; for one pattern, pass [x]" if rows.shape == (nin, 1) else ""
        raise ValueError(f"expected {nin} inputs, but the rows of X have {rows.shape[1]}{hint}")
    outputs = np.empty((len(rows), len(layers[-1].weight)))
    chunk = max(1, _CELLS_AT_ONCE // max(len(layer.weight) for layer in layers))
    for start in range(0, len(rows), chunk):
        out = rows[start : start + chunk]
        for weight, bias, activation in layers:
            with np.errstate(all="ignore"):  # overflow gives inf, as it does for a Value
                out = _activate_all(activation, out @ weight.T + (0.0 if bias is None else bias))
        outputs[start : start + chunk] = out
    return outputs


def _activate_all(activation: Activation, nets: Array) -> Array:
    if activation == "linear":
        return nets
    if activation == "softmax":
        shares = np.exp(nets - nets.max(axis=1, keepdims=True))
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))
    numbers = nets.ravel()
    if isinstance(activation, str):
        return np.reshape(on_arrays(ops.TABLE[activation], [numbers]), nets.shape)
    outs = _replayed(activation, numbers) if len(numbers) > _FEWEST_REPLAYED else None
    if outs is None:  # a user's function may call methods of Value
        outs = np.array([as_value(activation(as_value(net))).data for net in numbers.tolist()])
    return outs.reshape(nets.shape)


def _replayed(activation: Callable[[Value], Any], nets: Array) -> Array | None:
    """A user's function, traced on one number and replayed on all, if that gives the same."""
    from ..native import recorder, tracing  # which load only when they are needed

    leaf = Value(nets[0])
    try:
        traced = tracing.trace(lambda _: [as_value(activation(leaf))], [], [activation]).trace
    except Exception:  # it may have an `if`, or draw at random
        return None
    numbers = {~i: nets if x is leaf else np.array([x.data]) for i, x in enumerate(traced.weights)}
    computed = []
    for step, (kind, operands) in enumerate(traced.steps):
        if kind == recorder.CONSTANT:
            numbers[step] = np.array([traced.constants[step]])
        else:
            computed.append((step, kind if isinstance(kind, ops.Op) else ops.identity, operands))
    replay(computed, numbers)
    if not all(np.isfinite(numbers[step]).all() for step, _, _ in computed):
        return None  # only Values know whether that is an error
    return np.broadcast_to(numbers[traced.outputs[0]], nets.shape)
