"""Compiling the kernels, or finding them in Numba's cache on disk."""

from __future__ import annotations

import functools
import hashlib
import sys
import types
from typing import Any, NamedTuple

import numba
from numba import boolean, float64, int32, int64
from numba.core import event

from ... import ops, optim
from .. import instructions
from . import drivers, elementary, elementwise, interpreter, matrices, vectors


class Kernels(NamedTuple):
    """The two ways into native code."""

    evaluate: Any
    train: Any


@functools.cache
def kernels() -> Kernels:
    """The compiled kernels."""
    # Numba's cache notices changes to this file only, and to what a kernel closes over.
    stamp = _fingerprint()

    def evaluate(*arguments: Any) -> Any:
        return drivers.evaluate(*arguments) if stamp else False

    def train(*arguments: Any) -> Any:
        return drivers.train(*arguments) if stamp else 0

    data = numba.types.Array(float64, 2, "C", readonly=True)
    tape = (int32[::1], float64[::1], int64, int64, int64)
    update = (int64, int64, float64[:, ::1], int64, float64[::1], int64)
    batches = (data, data, int64[:, ::1], int64, boolean, int64, int64, float64, float64[::1])
    with event.install_listener("numba:compile", _Announcer()):
        return Kernels(
            _compiled(evaluate, (*tape, int64[::1], data, data, int64, int64, float64[:, ::1])),
            _compiled(train, (*tape, int64, int64, *update, *batches)),
        )


def _compiled(function: Any, arguments: tuple[Any, ...]) -> Any:
    options = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
    try:
        kernel = numba.njit(function, cache=True, **options)
    except RuntimeError:  # no folder can be written to
        kernel = numba.njit(function, **options)
    kernel.compile((numba.types.StarArgTuple(arguments),))
    kernel.disable_compile()
    return kernel


class _Announcer(event.Listener):  # type: ignore[misc]
    has_spoken = False

    def on_start(self, _: Any) -> None:
        if not self.has_spoken:
            self.has_spoken = True
            print("tinygrad_edu: compiling the native kernels, once; about 10 s", file=sys.stderr)

    def on_end(self, _: Any) -> None:
        pass


def _fingerprint() -> int:
    """A hash of all the code and constants that go into the kernels, as they are loaded now."""
    modules = (ops, optim, instructions, drivers, elementary, elementwise, interpreter, matrices, vectors)
    parts = [instructions.ELEMENTWISE]
    parts += [{k: v for k, v in vars(module).items() if not k.startswith("__")} for module in modules]
    return int(hashlib.sha256(repr(_essence(parts)).encode()).hexdigest()[:15], 16) + 1


def _essence(thing: Any) -> Any:
    thing = getattr(thing, "py_func", None) or getattr(thing, "_defn", thing)  # Numba's wrappers
    if isinstance(thing, types.FunctionType):
        return _essence(thing.__code__)
    if isinstance(thing, types.CodeType):
        return thing.co_code, thing.co_names, _essence(thing.co_consts)
    if isinstance(thing, (tuple, list, dict)):
        return [_essence(part) for part in (thing.items() if isinstance(thing, dict) else thing)]
    return repr(thing) if isinstance(thing, (int, float, str, types.BuiltinFunctionType)) else None
