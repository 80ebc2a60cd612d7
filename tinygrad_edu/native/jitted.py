"""`jit`: a function in native code, traced when it is called and again when it is out of date."""

from __future__ import annotations

import functools
import struct
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..calculus.sweeps import run_on_leaves
from ..calculus.transforms import gradients, is_differentiating, require_function, value_and_grad
from ..core.listening import is_tracing, listeners
from ..core.numpy_functions import for_numpy
from ..engine import Value, as_value
from ..support.collector import collector_paused
from ..support.columns import Labels, argument_for, labels_of
from ..support.sequences import as_list, as_numpy, is_sequence, one_or_many
from ..support.tables import Array, as_rows
from .compiler.pipeline import Pipeline
from .guard import Guard
from .recorder import Trace
from .stand_ins import CutOff, CutOffArray
from .tracing import GuardedTrace, trace

if TYPE_CHECKING:
    from .compiler.llvm.tape import Tape

Quick = Callable[[Any], Any]  # from a point to its results, or to None if it needs the long way
_FLOAT, _FLOATS = np.dtype(np.float64), {float, np.float64}


def jit(f: Callable[[Any], Any]) -> Jitted:
    """`f`, of one flat sequence and with one output, in native code. It needs the `fast` extra.

    `fast(x)` and `fast.value_and_grad(x)` take one point, or rows for many, which are shared
    among the cores. Values that `f` closes over are read afresh at each call. Python branches on
    the data raise `TraceError`.

    >>> fast = jit(lambda x: x[0] * x[1].relu())
    >>> fast([2, 3]), fast([[2, 3], [2, -3]]).tolist()
    (6.0, [6.0, 0.0])
    """
    from .compiler import llvm  # noqa: F401  (it says so now if llvmlite is missing)

    return Jitted(f)


class Form(NamedTuple):
    """How a function gets its inputs: as a float, a list or an array, with any columns' labels."""

    kind: type
    size: int
    labels: Labels | None = None

    def holding(self, inputs: list[Value]) -> Any:
        """The argument of this form."""
        if self.kind is float:
            return inputs[0]
        items = inputs if self.kind is list else np.fromiter(inputs, object, len(inputs))
        return for_numpy(items, self.labels)


class Jitted:
    """A function that is traced at its first call, once for each number of inputs."""

    def __init__(self, f: Callable[[Any], Any]) -> None:
        functools.update_wrapper(self, require_function(f, "jit"), updated=())
        self.f = f
        self._compiled: dict[Form, _Compiled] = {}
        self._lock = threading.RLock()  # a tape has one memory
        # At one point, the call is the cost. These are for a point like the last one.
        self._quick_value: Quick = _never
        self._quick_gradient: Quick = _never

    def __call__(self, x: Any) -> Any:
        """f(x) as a float, or an array of them for rows. Given Values, it runs `f` as it is."""
        if (found := self._quick_value(x)) is not None:
            return found
        if _holds_values(x):
            return self.f(x)
        points, form, is_many = _as_points(self.f, x)
        table, kind = self._run(points, form, with_gradient=False)
        return table[:, 0] if is_many else kind(table[0, 0])

    def value_and_grad(self, x: Any) -> tuple[Any, Any]:
        """(f(x), ∇f(x)). For rows, each has one row per point."""
        if (found := self._quick_gradient(x)) is not None:
            return found  # type: ignore[no-any-return]
        if _holds_values(x):
            return value_and_grad(self.f)(x)  # type: ignore[no-any-return]
        points, form, is_many = _as_points(self.f, x)
        table, kind = self._run(points, form, with_gradient=True)
        if is_many:
            return table[:, 0], table[:, 1:]
        return kind(table[0, 0]), table[0, 1:] if is_sequence(x) else kind(table[0, 1])

    def tape(self, x: Any, gradient: bool = False) -> Tape:
        """The tape for a point like `x`, to print."""
        points, form, _ = _as_points(self.f, x)
        with self._lock:
            return self._for(points, form).tape(len(points), gradient)

    def __reduce__(self) -> Any:
        module, name = sys.modules.get(self.__module__), getattr(self, "__qualname__", "")
        if self.__module__ != "__main__" and getattr(module, name, None) is self:
            return name  # as a decorator, it has taken over the name that pickle would find f by
        return Jitted, (self.f,)  # another process traces it anew

    def _run(
        self, points: Array, form: Form, with_gradient: bool
    ) -> tuple[Any, Callable[..., Any]]:
        """A row of results for each point, and what to make of a single result."""
        if not len(points):
            return np.empty((0, 1 + form.size if with_gradient else 1)), float
        if is_tracing():  # for another function, whose trace takes this one in
            return self._as_graphs(points, form, with_gradient), as_value
        with self._lock:
            compiled = self._for(points, form)
            uses_values = bool(compiled.trace.weights)
            if uses_values and is_differentiating.get():
                return self._as_graphs(points, form, with_gradient), as_value
            tape = compiled.tape(len(points), with_gradient)
            tape.read_weights()
            table, doubtful = tape.on_rows(points, points)
            if len(points) == 1 and form.labels is None and compiled.guard.is_complete:
                quick = _quick_way(form, compiled, tape, self._lock, with_gradient)
                setattr(self, "_quick_gradient" if with_gradient else "_quick_value", quick)
        for row in doubtful:  # eager mode has the last word on errors, infinities and NaNs
            table[row] = self._eager(points[row], form, with_gradient)
        return (table.view(CutOffArray), CutOff) if uses_values else (table, float)

    def _eager(self, point: Array, form: Form, with_gradient: bool) -> list[float]:
        inputs, (output,), edges = run_on_leaves(_on_items(self.f, form), point.tolist())
        return [output.data, *(edges.reverse(output, inputs) if with_gradient else ())]

    def _as_graphs(self, points: Array, form: Form, with_gradient: bool) -> Any:
        rows = []
        for point in points.tolist():
            inputs = [Value(number) for number in point]
            (output,) = _on_items(self.f, form)(inputs)
            rows.append([output, *(gradients(output, inputs) if with_gradient else ())])
        return for_numpy(np.array(rows, dtype=object))

    @collector_paused
    def _for(self, points: Array, form: Form) -> _Compiled:
        compiled = self._compiled.get(form)
        if compiled is None or not compiled.guard.holds():
            earlier = compiled.guarded if compiled else None
            f, point = _on_items(self.f, form), points[0].tolist()
            guarded = trace(f, point, [self.f], earlier=earlier)
            if compiled is None or guarded.trace is not compiled.trace:
                compiled = self._compiled[form] = _Compiled(guarded.trace, guarded.guard)
            compiled.guard, compiled.guarded = guarded.guard, guarded
            self._quick_value = self._quick_gradient = _never
        return compiled


class _Compiled:
    """One trace, and the tapes made from it so far."""

    guarded: GuardedTrace

    def __init__(self, traced: Trace, guard: Guard) -> None:
        self.trace, self.guard = traced, guard
        self.pipeline = Pipeline(traced)
        self.tapes: dict[tuple[int, bool], Tape] = {}

    def tape(self, rows: int, with_gradient: bool) -> Tape:
        rows = 1 if rows < 3 else 8 if rows <= 16 else 32  # a few sizes, so a few tapes
        if (rows, with_gradient) not in self.tapes:
            self.tapes[rows, with_gradient] = self._new_tape(rows, with_gradient)
        return self.tapes[rows, with_gradient]

    @collector_paused
    def _new_tape(self, rows: int, with_gradient: bool) -> Tape:
        return self.pipeline.tape(rows, (self.trace.inputs, 0), with_gradient=with_gradient)


def _never(x: object) -> None:
    return None


def _quick_way(
    form: Form, compiled: _Compiled, tape: Tape, lock: threading.RLock, with_gradient: bool
) -> Quick:
    """The results for one point of this form, with all that is needed looked up beforehand."""
    kind: Any = form.kind
    size, shape = form.size, (form.size,)
    holds, uses_values = compiled.guard.holds, bool(compiled.trace.weights)
    inputs, run, results = tape.inputs, tape.at_point, tape.results.data
    buffer, gradient = (
        inputs.data,
        tape.gradient.view(CutOffArray if uses_values else np.ndarray).copy,
    )
    pack = struct.Struct(f"{size}d").pack_into
    single = CutOff if uses_values else float

    def at_point(x: Any) -> Any:
        if type(x) is not kind or listeners or not holds():
            return None
        with lock:
            if kind is np.ndarray:
                if x.shape != shape or x.dtype is not _FLOAT:
                    return None
                inputs[...] = x
            elif kind is float:
                buffer[0] = x
            elif len(x) == size and _FLOATS.issuperset(map(type, x)):
                pack(buffer, 0, *x)
            else:
                return None
            if uses_values:
                if is_differentiating.get():
                    return None
                tape.read_weights()
            if run():  # something was not finite
                return None
            value = CutOff(results[0]) if uses_values else results[0]
            if not with_gradient:
                return value
            return value, single(results[1]) if kind is float else gradient()

    return at_point


def _as_points(f: Any, x: Any) -> tuple[Array, Form, bool]:
    """Rows of floats, the form in which `f` takes one, and whether there are many."""
    if not is_sequence(x):
        return np.array([[as_value(x, "a jitted function").data]]), Form(float, 1), False
    labels, x = labels_of(x), as_numpy(argument_for(f, x))
    is_array = hasattr(x, "ndim")
    items: Any = x if is_array else as_list(x, "a jitted function")
    is_many = items.ndim > 1 if is_array else bool(items) and is_sequence(items[0])
    if is_many:
        points = as_rows(items, "x", finite=False)
    elif is_array and np.asarray(x).dtype.kind in "biuf":
        points = np.array([items], dtype=np.float64)
    else:
        points = np.array([[as_value(item, "each item of x").data for item in items]], np.float64)
    return points, Form(np.ndarray if is_array else list, points.shape[1], labels), is_many


def _on_items(f: Callable[[Any], Any], form: Form) -> Callable[[list[Value]], list[Value]]:
    """`f`, from a list to a list of one."""

    def call(items: list[Value]) -> list[Value]:
        outputs = one_or_many(f(form.holding(items)), "jit")
        if (count := len(outputs)) != 1:
            raise ValueError(
                f"jit needs a function with one output, not {count}: combine them with tg.total"
            )
        return [as_value(outputs[0], "the function's result")]

    return call


def _holds_values(x: Any) -> bool:
    if isinstance(x, (list, tuple)) or (getattr(x, "dtype", None) == np.object_ and x.ndim == 1):
        return any(issubclass(kind, Value) for kind in set(map(type, x)))
    return isinstance(x, Value)
