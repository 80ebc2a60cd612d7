"""This is the short cut for a call at one point, which has the same signature as the last one.

The native code for one point takes a fraction of a microsecond, so all the cost is in the Python
around it. The short cut looks up beforehand whatever it can, and gives up at anything unusual.
"""

from __future__ import annotations

import struct
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy import ndarray  # which is quicker to look up than `np.ndarray`

from ..calculus.transforms import is_differentiating
from ..core.listening import listeners
from .cut_off import CutOff, CutOffArray
from .signatures import Signature
from .tracing import GuardedTrace

if TYPE_CHECKING:
    from .compiler.llvm.tape import Tape

ShortCut = Callable[[object], object]  # it gives the call's result, or None if it has given up

_FLOAT64 = np.dtype(np.float64)
_FLOAT_TYPES = {float, np.float64}


def no_short_cut(x: object) -> None:
    """Give up. This serves until a first call has gone the long way."""
    return None


def short_cut(
    signature: Signature,
    guarded: GuardedTrace,
    tape: Tape,
    lock: threading.RLock,
    with_gradient: bool,
) -> ShortCut:
    """Return the short cut to a tape's value, or to its value and gradient."""
    kind, size = signature.kind, signature.size
    shape = (size,)
    guard_holds = guarded.guard.holds
    uses_weights = bool(guarded.trace.weights)
    run = tape.at_point
    are_floats = _FLOAT_TYPES.issuperset

    # Single numbers go in and out more quickly by an array's raw `data` than by the array itself.
    input_array = tape.inputs
    inputs = tape.inputs.data.cast("B").cast("d")
    results = tape.results.data
    pack_into = struct.Struct(f"{size}d").pack_into
    as_number = CutOff if uses_weights else float
    gradient = tape.gradient.view(CutOffArray if uses_weights else ndarray)

    def at_point(x: object) -> object:
        if type(x) is not kind or listeners or not guard_holds():
            return None
        with lock:
            if type(x) is ndarray:
                if x.shape != shape or x.dtype is not _FLOAT64:
                    return None
                input_array[...] = x
            elif type(x) is float:
                inputs[0] = x
            elif type(x) is list and len(x) == size and are_floats(map(type, x)):
                pack_into(inputs, 0, *x)
            else:
                return None
            if uses_weights:
                if is_differentiating.get():
                    return None
                tape.read_weights()
            if run():  # some number was not finite
                return None
            value = CutOff(results[0]) if uses_weights else results[0]
            if not with_gradient:
                return value
            if kind is float:
                return value, as_number(results[1])
            return value, gradient.copy()

    return at_point
