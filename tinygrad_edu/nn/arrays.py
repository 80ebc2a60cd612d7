"""This runs an MLP on many rows at once, in NumPy. It builds no graph, so it gives no gradients."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import ops
from ..engine import Operand, Value, as_value
from ..ops.arrays import on_arrays, replay
from ..support.tables import Array
from .activations import Activation

_NUMBERS_AT_ONCE = 1 << 16  # rows go through in chunks, so that memory does not grow with them
_TOO_FEW_TO_TRACE = 500  # up to this many numbers, calling a function on each is quicker


class LayerArrays(NamedTuple):
    """This is one layer, with plain numbers for its weights."""

    weight: Array  # (nout, nin)
    bias: Array | None  # (nout,)
    activation: Activation

    @property
    def nin(self) -> int:
        """The number of inputs."""
        return len(self.weight[0])

    @property
    def nout(self) -> int:
        """The number of units."""
        return len(self.weight)


def predict_arrays(layers: list[LayerArrays], rows: Array) -> Array:
    """Return the last layer's outputs for each row."""
    nin = layers[0].nin
    if len(rows) > 0 and rows.shape[1] != nin:
        message = f"expected {nin} inputs, but the rows of X have {rows.shape[1]}"
        if rows.shape == (nin, 1):
            message += "; for one pattern, pass [x]"
        raise ValueError(message)
    outputs = np.empty((len(rows), layers[-1].nout))
    chunk_size = max(1, _NUMBERS_AT_ONCE // max(layer.nout for layer in layers))
    with np.errstate(all="ignore"):  # an overflow gives inf in silence, as it does for a Value
        for start in range(0, len(rows), chunk_size):
            chunk = slice(start, start + chunk_size)
            outputs[chunk] = _forward(layers, rows[chunk])
    return outputs


def _forward(layers: list[LayerArrays], x: Array) -> Array:
    for layer in layers:
        nets = x @ layer.weight.T  # (rows, nout)
        if layer.bias is not None:
            nets += layer.bias
        x = _activate(layer.activation, nets)
    return x


def _activate(activation: Activation, nets: Array) -> Array:
    if not isinstance(activation, str):
        return _apply_to_each(activation, nets.ravel()).reshape(nets.shape)
    if activation == "linear":
        return nets
    if activation == "softmax":
        exps = np.exp(nets - nets.max(axis=1, keepdims=True))  # shifted, so that none overflows
        return np.asarray(exps / exps.sum(axis=1, keepdims=True))
    return np.reshape(on_arrays(ops.TABLE[activation], [nets.ravel()]), nets.shape)


def _apply_to_each(f: Callable[[Value], Operand], nets: Array) -> Array:
    """Apply a user's function to a flat array. It gets Values, since it may use their methods."""
    if len(nets) > _TOO_FEW_TO_TRACE:
        outs = _trace_and_replay(f, nets)
        if outs is not None:
            return outs
    return np.array([as_value(f(as_value(net))).data for net in nets.tolist()])


def _trace_and_replay(f: Callable[[Value], Operand], nets: Array) -> Array | None:
    """Record the ops that `f` runs on one number, and run those on the whole array.

    Return None if that might differ from calling `f` on each number.
    """
    from ..native import recorder, tracing  # these are slow to import, and are seldom needed

    net = Value(nets[0])
    try:
        guarded = tracing.trace(lambda _: [as_value(f(net))], [], [f])
    except Exception:  # it may have an `if`, or draw at random
        return None
    if guarded.is_volatile:  # it may read the clock
        return None
    traced = guarded.trace

    # A trace numbers its steps 0, 1, 2, … and the Values that it found already made −1, −2, …
    arrays: dict[int, Array] = {}
    for i, value in enumerate(traced.weights):
        arrays[-1 - i] = nets if value is net else np.array([value.data])
    computed = []
    for step, (kind, operands) in enumerate(traced.steps):
        if kind == recorder.CONSTANT:
            arrays[step] = np.array([traced.constants[step]])
        elif isinstance(kind, ops.Op):
            computed.append((step, kind, operands))
        else:  # it is a `detach`, which changes no number
            computed.append((step, ops.identity, operands))
    replay(computed, arrays)
    if not all(np.isfinite(arrays[step]).all() for step, _, _ in computed):
        return None  # on Values that may be an error, and only they can tell
    return np.broadcast_to(arrays[traced.outputs[0]], nets.shape)
