"""Jitted: what `tg.jit` returns."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ..calculus.sweeps import run_on_leaves
from ..calculus.transforms import in_form_of, require_function, value_and_grad
from ..engine import Value, as_value
from ..tables import Array, as_rows, is_sequence
from .assembly import assemble, lanes_for
from .lowering import Lowered
from .reverse import input_gradients
from .running import evaluate, read_weights
from .surroundings import Surroundings
from .tape import Tape
from .tracing import only_output, trace


class Jitted:
    """A function that is traced at its first call, once for each number of inputs."""

    def __init__(self, f: Callable[[Any], Any]) -> None:
        functools.update_wrapper(self, require_function(f, "jit"), updated=())
        self.f = f
        self._compiled: dict[tuple[int, type], _Compiled] = {}
        self._lock = threading.RLock()  # a tape has one memory

    def __call__(self, x: Any) -> Any:
        """f(x) as a float, or an array of them for rows. Given Values, it runs `f` as it is."""
        if _holds_values(x):
            return self.f(x)
        table, is_many = self._run(x, with_gradient=False)
        return table[:, 0] if is_many else float(table[0, 0])

    def value_and_grad(self, x: Any) -> tuple[Any, Any]:
        """(f(x), ∇f(x)). For rows, each has one row per point."""
        if _holds_values(x):
            return value_and_grad(self.f)(x)  # type: ignore[no-any-return]
        table, is_many = self._run(x, with_gradient=True)
        if is_many:
            return table[:, 0], table[:, 1:]
        return float(table[0, 0]), table[0, 1:] if is_sequence(x) else float(table[0, 1])

    def tape(self, x: Any, gradient: bool = False) -> Tape:
        """The tape for a point like `x`, to print."""
        points, form, _ = _as_points(x)
        with self._lock:
            return self._for(points, form).tape(len(points), gradient)

    def __reduce__(self) -> Any:
        module, name = sys.modules.get(self.__module__), getattr(self, "__qualname__", "")
        if self.__module__ != "__main__" and getattr(module, name, None) is self:
            return name  # as a decorator, it has taken over the name that pickle would find f by
        return Jitted, (self.f,)  # another process traces it anew

    def _run(self, x: Any, with_gradient: bool) -> tuple[Array, bool]:
        points, form, is_many = _as_points(x)
        if not len(points):
            return np.empty((0, 1 + points.shape[1] * with_gradient)), is_many
        with self._lock:
            compiled = self._for(points, form)
            tape = compiled.tape(len(points), with_gradient)
            read_weights(tape, compiled.lowered.layout)
            table, doubtful = evaluate(tape, points, points[:, :0])
        for row in doubtful:  # eager mode has the last word on errors, infinities and NaNs
            table[row] = self._eager(points[row], form, with_gradient)
        return table, is_many

    def _eager(self, point: Array, form: Any, with_gradient: bool) -> list[float]:
        inputs, (output,), edges = run_on_leaves(
            lambda leaves: [only_output(self.f(in_form_of(form, leaves)))], point.tolist()
        )
        return [output.data, *(edges.reverse(output, inputs) if with_gradient else ())]

    def _for(self, points: Array, form: Any) -> _Compiled:
        key = points.shape[1], type(form)
        if key not in self._compiled or self._compiled[key].is_outdated():
            self._compiled[key] = _Compiled(self.f, points[0].tolist(), form)
        return self._compiled[key]


class _Compiled:
    """One trace, and the tapes made from it so far."""

    def __init__(self, f: Callable[[Any], Any], point: list[float], form: Any) -> None:
        self.surroundings = Surroundings(f)
        self.lowered = Lowered(
            trace(lambda items: f(in_form_of(form, items)), point, self.surroundings)
        )
        self.tapes: dict[tuple[int, bool], Tape] = {}

    @functools.cached_property
    def gradient(self) -> list[int]:
        return input_gradients(self.lowered.program, self.lowered.output)

    def is_outdated(self) -> bool:
        traced = self.lowered.trace
        return self.surroundings.have_changed() or not traced.has_ops_of(traced)

    def tape(self, rows: int, with_gradient: bool) -> Tape:
        tile = 1 if rows < 3 else 8 if rows <= 16 else 32  # a few sizes, so a few tapes
        if (tile, with_gradient) not in self.tapes:
            lowered, program = self.lowered, self.lowered.program
            results = [lowered.output, *(self.gradient if with_gradient else ())]
            checks = list(program.checked) if with_gradient else lowered.value_checks
            self.tapes[tile, with_gradient] = assemble(
                program, lowered.layout, lanes_for(program, tile), results, checks
            )
        return self.tapes[tile, with_gradient]


_NO_ARRAY = np.empty(0)


def _as_points(x: Any) -> tuple[Array, Any, bool]:
    """Rows of floats, an example of the form that `f` takes, and whether there are many."""
    if not is_sequence(x):
        return np.array([[as_value(x, "a jitted function").data]]), 0.0, False
    is_array = hasattr(x, "ndim")
    items: Any = x if is_array else list(x)
    form: Any = _NO_ARRAY if is_array else []
    if items.ndim > 1 if is_array else items and is_sequence(items[0]):
        return as_rows(items, "x", finite=False), form, True
    if not is_array or np.asarray(x).dtype.kind not in "biuf":
        items = [as_value(item, "each item of x")._data for item in items]
    return np.array([items], dtype=np.float64), form, False


def _holds_values(x: Any) -> bool:
    if isinstance(x, (list, tuple)) or (getattr(x, "dtype", None) == np.object_ and x.ndim == 1):
        return Value in map(type, x)
    return isinstance(x, Value)
