"""`jit` gives a function in native code. It is traced when first called, and when out of date."""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..calculus.sweeps import run_on_leaves
from ..calculus.transforms import gradients, is_differentiating, require_function, value_and_grad
from ..core.listening import is_tracing
from ..core.numpy_functions import for_numpy
from ..engine import Value, as_value
from ..support.collector import collector_paused
from ..support.tables import Array
from .compiler.pipeline import Pipeline
from .cut_off import CutOff, CutOffArray
from .limits import check_size
from .one_point import ShortCut, no_short_cut, short_cut
from .signatures import Points, Signature, as_points, holds_values
from .tracing import GuardedTrace, trace

if TYPE_CHECKING:
    from .compiler.llvm.tape import Tape


def jit(f: Callable[..., object]) -> Jitted:
    """Return `f` in native code. This needs the `fast` extra.

    `f` takes a number or one flat sequence, and has one output. `fast(x)` and
    `fast.value_and_grad(x)` take one point, or rows for many, which are shared among the cores.
    Values that `f` closes over are read afresh at each call. A Python `if` on the data raises
    `TraceError`.

    >>> fast = jit(lambda x: x[0] * x[1].relu())
    >>> fast([2, 3]), fast([[2, 3], [2, -3]]).tolist()
    (6.0, [6.0, 0.0])
    """
    from .compiler import llvm  # noqa: F401  (it says so now if llvmlite is missing)

    return Jitted(f)


class _Results(NamedTuple):
    """These are the results of one call."""

    table: Array | NDArray[np.object_]  # a row for each point: its value, and then any gradient
    as_scalar: Callable[..., float | Value]  # what to make of one item, for a single point


class Jitted:
    """This is the function that `jit` returns. It is compiled once for each size of point."""

    def __init__(self, f: Callable[..., object]) -> None:
        functools.update_wrapper(self, require_function(f, "jit"), updated=())
        self.f = f
        self._compiled: dict[Signature, _Compiled] = {}
        self._lock = threading.RLock()  # a tape has one memory, so threads must take turns
        self._value_short_cut: ShortCut = no_short_cut
        self._gradient_short_cut: ShortCut = no_short_cut

    def __call__(self, x: object) -> Any:
        """Return f(x) as a float, or an array of them for rows. On Values, run `f` as it is."""
        result = self._value_short_cut(x)
        if result is not None:
            return result
        if holds_values(x):
            return self.f(x)
        points = as_points(self.f, x)
        table, as_scalar = self._run(points, with_gradient=False)
        if points.is_batch:
            return table[:, 0]
        return as_scalar(table[0, 0])

    def value_and_grad(self, x: object) -> Any:
        """Return the pair f(x) and ∇f(x). For rows, each of the two has one row per point."""
        result = self._gradient_short_cut(x)
        if result is not None:
            return result
        if holds_values(x):
            return value_and_grad(self.f)(x)
        points = as_points(self.f, x)
        table, as_scalar = self._run(points, with_gradient=True)
        if points.is_batch:
            return table[:, 0], table[:, 1:]
        if points.signature.kind is float:
            return as_scalar(table[0, 0]), as_scalar(table[0, 1])
        return as_scalar(table[0, 0]), table[0, 1:]

    def tape(self, x: object, gradient: bool = False) -> Tape:
        """Return the compiled program for a point like `x`, with its backward pass if `gradient`.

        Printing it lists its instructions, and its `llvm` is the generated assembly.
        """
        points = as_points(self.f, x)
        with self._lock:
            return self._up_to_date(points).tape(len(points.rows), gradient)

    def __reduce__(self) -> str | tuple[object, ...]:
        module = sys.modules.get(self.__module__)
        name = getattr(self, "__qualname__", "")
        if self.__module__ != "__main__" and getattr(module, name, None) is self:
            return name  # as a decorator, it has taken over the name that pickle would find f by
        return Jitted, (self.f,)  # another process traces it anew

    def _run(self, points: Points, with_gradient: bool) -> _Results:
        """Compute the results: in native code wherever that is right, and eagerly elsewhere."""
        rows, signature, _ = points
        columns = 1 + signature.size if with_gradient else 1
        if len(rows) == 0:
            return _Results(np.empty((0, columns)), float)
        if is_tracing():  # another function is being traced, and its trace takes this one in
            return self._as_graphs(points, with_gradient)
        with self._lock:
            compiled = self._up_to_date(points)
            uses_weights = bool(compiled.guarded.trace.weights)
            if uses_weights and is_differentiating.get():  # `grad` must be able to reach them
                return self._as_graphs(points, with_gradient)
            if compiled.guarded.is_volatile:
                table = np.empty((len(rows), columns))
                eager_rows = list(range(len(rows)))
            else:
                tape = compiled.tape(len(rows), with_gradient)
                tape.read_weights()
                # Eager mode has the last word on each row with an error, an infinity or a NaN.
                table, eager_rows = tape.on_rows(rows, rows)
                if len(rows) == 1:
                    self._keep_short_cut(signature, compiled.guarded, tape, with_gradient)
        for row in eager_rows:
            table[row] = self._eager(rows[row], signature, with_gradient)
        if uses_weights:
            return _Results(table.view(CutOffArray), CutOff)
        return _Results(table, float)

    @collector_paused
    def _up_to_date(self, points: Points) -> _Compiled:
        """Return the code for these points, after tracing `f` again if anything has changed."""
        signature = points.signature
        compiled = self._compiled.get(signature)
        if compiled is not None and not compiled.guarded.needs_new_trace():
            return compiled
        check_size(signature.size)
        f = signature.on_lists(self.f)
        earlier = None if compiled is None else compiled.guarded
        guarded = trace(f, points.rows[0].tolist(), [self.f], earlier=earlier)
        if compiled is not None and guarded.trace is compiled.guarded.trace:
            compiled.guarded = guarded
        else:
            compiled = self._compiled[signature] = _Compiled(guarded)
        self._value_short_cut = self._gradient_short_cut = no_short_cut
        return compiled

    def _keep_short_cut(
        self, signature: Signature, guarded: GuardedTrace, tape: Tape, with_gradient: bool
    ) -> None:
        if signature.labels is not None or not guarded.guard.is_complete:
            return
        made = short_cut(signature, guarded, tape, self._lock, with_gradient)
        if with_gradient:
            self._gradient_short_cut = made
        else:
            self._value_short_cut = made

    def _eager(self, point: Array, signature: Signature, with_gradient: bool) -> list[float]:
        """Return one row of results, computed on Values."""
        inputs, (output,), edges = run_on_leaves(signature.on_lists(self.f), point.tolist())
        if with_gradient:
            return [output.data, *edges.reverse(output, inputs)]
        return [output.data]

    def _as_graphs(self, points: Points, with_gradient: bool) -> _Results:
        """Return the results as Values, through which gradients can flow."""
        f = points.signature.on_lists(self.f)
        table = []
        for point in points.rows.tolist():
            inputs = [Value(number) for number in point]
            (output,) = f(inputs)
            if with_gradient:
                table.append([output, *gradients(output, inputs)])
            else:
                table.append([output])
        return _Results(for_numpy(np.array(table, dtype=object)), as_value)


class _Compiled:
    """This is one trace, with the tapes that have been made from it so far."""

    def __init__(self, guarded: GuardedTrace) -> None:
        self.guarded = guarded
        self.pipeline = Pipeline(guarded.trace)
        self.tapes: dict[tuple[int, bool], Tape] = {}

    def tape(self, rows: int, with_gradient: bool) -> Tape:
        """Return a tape that suits so many rows."""
        key = _standard_size(rows), with_gradient
        if key not in self.tapes:
            self.tapes[key] = self._new_tape(*key)
        return self.tapes[key]

    @collector_paused
    def _new_tape(self, rows: int, with_gradient: bool) -> Tape:
        columns = self.guarded.trace.inputs, 0  # a function has inputs, but no targets
        return self.pipeline.tape(rows, columns, with_gradient=with_gradient)


def _standard_size(rows: int) -> int:
    """Return how many rows a tape should take at once. A few sizes mean few tapes to compile."""
    if rows <= 2:
        return 1
    if rows <= 16:
        return 8
    return 32
