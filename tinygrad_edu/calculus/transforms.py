"""`grad`, `jacobian`, `hessian` and `jvp`: functions in, derivatives out.

Plain numbers give floats and float arrays. If the argument holds a Value, or `f` uses one from
outside itself, Values come out (in object arrays), and can be differentiated again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..engine import Value, as_value, clock, topological_order
from ..graph import require_fresh, require_value
from ..tables import as_list, is_sequence, one_or_many
from .sweeps import Edges, GraphEdges

Function = Callable[..., Any]


def gradients(y: Value, xs: Any) -> Any:
    """∂y/∂x for each x, as Values that can be differentiated again; one Value for one x.

    >>> x = Value(2)
    >>> (slope,) = gradients(x**3, [x])
    >>> slope.data, gradients(slope, x).data
    (12.0, 12.0)
    """
    y = require_value(y, "gradients") if is_sequence(y) else as_value(y, "gradients")
    variables = [require_value(x, "each x of gradients") for x in one_or_many(xs, "gradients")]
    nodes = topological_order(y)
    require_fresh(nodes, "gradients")
    slopes = GraphEdges(nodes, variables).reverse(y, variables)
    return slopes if is_sequence(xs) else slopes[0]


def value_and_grad(f: Function) -> Function:
    """The function x ↦ (f(x), ∇f(x)). Further arguments are passed on to `f`."""
    require_function(f, "value_and_grad")

    def value_and_gradient(x: Any, *args: Any, **options: Any) -> tuple[Any, Any]:
        call = _Call(f, x, args, options)
        slopes = call.edges().reverse(call.only_output(), call.inputs)
        return call.value(), call.shaped(slopes, call.input_shape)

    return value_and_gradient


def grad(f: Function) -> Function:
    """The function x ↦ ∇f(x), by reverse mode.

    >>> grad(lambda x: x[0] * x[1])([2, 3]).tolist()
    [3.0, 2.0]
    >>> grad(grad(lambda x: x**3))(2)
    12.0
    """
    both = value_and_grad(require_function(f, "grad"))
    return lambda x, *args, **options: both(x, *args, **options)[1]


def jacobian(f: Function) -> Function:
    """The function x ↦ J, where J[i, j] = ∂fᵢ/∂xⱼ. A bare number has no axis of its own.

    It sweeps once per input or once per output, whichever are fewer.
    """
    require_function(f, "jacobian")

    def matrix(x: Any, *args: Any, **options: Any) -> Any:
        call = _Call(f, x, args, options)
        entries = _entries(call.edges(), call.outputs, call.inputs)
        return call.shaped(entries, call.output_shape + call.input_shape)

    return matrix


def hessian(f: Function) -> Function:
    """The function x ↦ H, where H[i, j] = ∂²f/∂xᵢ∂xⱼ: the Jacobian of the gradient.

    >>> hessian(lambda x: x[0] ** 2 * x[1])([3, 5]).tolist()
    [[10.0, 6.0], [6.0, 0.0]]
    """
    require_function(f, "hessian")

    def matrix(x: Any, *args: Any, **options: Any) -> Any:
        call = _Call(f, x, args, options)
        slopes = GraphEdges(call.nodes, call.inputs).reverse(call.only_output(), call.inputs)
        edges = call.edges(topological_order(*slopes, since=call.start))
        return call.shaped(_entries(edges, slopes, call.inputs), call.input_shape * 2)

    return matrix


def jvp(f: Function, x: Any, v: Any) -> tuple[Any, Any]:
    """(f(x), J·v): the value, and its rate of change along `v`, by one forward sweep.

    >>> jvp(lambda x: x[0] * x[1], [2, 3], [1, 10])
    (6.0, 23.0)
    """
    given = one_or_many(v, "jvp")
    rates = [as_value(rate, "each item of v") for rate in given]
    call = _Call(require_function(f, "jvp"), x, (), {})
    if len(rates) != len(call.inputs):
        raise ValueError(f"jvp: x has {len(call.inputs)} items, but v has {len(rates)}")
    call.gives_values |= any(isinstance(rate, Value) for rate in given)
    tangents = {
        node: rate._data if rate.is_constant else rate
        for node, rate in zip(call.inputs, rates)
        if not rate.is_constant or rate._data != 0.0
    }
    moves = call.edges().forward(tangents, call.outputs)
    return call.value(), call.shaped(moves, call.output_shape)


def require_function(f: Any, taker: str) -> Function:
    """`f`, if it can be called."""
    if not callable(f):
        hint = "; for a Value that is computed already, use tg.gradients(y, xs)"
        raise TypeError(f"{taker} needs a function, not {f!r}{hint * isinstance(f, Value)}")
    return f  # type: ignore[no-any-return]


def in_form_of(x: Any, items: list[Any]) -> Any:
    """What `f` is handed: one item for a number, an object array for an array, else a list."""
    if not is_sequence(x):
        return items[0]
    return np.fromiter(items, object, len(items)) if hasattr(x, "ndim") else list(items)


class _Call:
    """One run of `f` on variables of its own."""

    def __init__(self, f: Function, x: Any, args: Any, options: Any) -> None:
        self.start = start = next(clock)
        is_vector = is_sequence(x)
        items = as_list(x, "x") if is_vector else [x]
        # Fresh nodes keep this call's variables apart from those of any call around it.
        self.inputs = [ops.identity(i) if isinstance(i, Value) else Value(i) for i in items]
        self.input_shape = (len(items),) if is_vector else ()
        result = f(in_form_of(x, self.inputs), *args, **options)
        is_vector = is_sequence(result)
        results = as_list(result, "f") if is_vector else [result]
        self.outputs = [as_value(out, "each output of f") for out in results]
        self.output_shape = (len(results),) if is_vector else ()
        self.nodes = topological_order(*self.outputs, since=start)
        self._recorded = Edges(self.nodes)
        used = self._recorded.sources + self.outputs
        older = [node for node in used if node._birth < start and not node.is_constant]
        self.gives_values = bool(older) or any([node.op for node in self.inputs])

    def edges(self, nodes: Sequence[Value] | None = None) -> Edges:
        """The edges into `nodes`, by default this call's own, with slopes of the kind it gives."""
        if self.gives_values:
            return GraphEdges(self.nodes if nodes is None else nodes, self.inputs)
        for output in self.outputs:
            output.data  # noqa: B018  (floats leave the graph here, which `jit` must hear of)
        return self._recorded if nodes is None else Edges(nodes)

    def only_output(self) -> Value:
        if len(self.outputs) != 1:
            raise ValueError(
                f"f must return one number, but returned {len(self.outputs)}: "
                "use tg.jacobian, or combine them with tg.total"
            )
        return self.outputs[0]

    def value(self) -> Any:
        outputs = self.outputs if self.gives_values else [out.data for out in self.outputs]
        return self.shaped(outputs, self.output_shape)

    def shaped(self, entries: Sequence[Any], shape: tuple[int, ...]) -> Any:
        if not shape:
            return entries[0]
        kind = object if self.gives_values else np.float64
        return np.fromiter(entries, kind, len(entries)).reshape(shape)


def _entries(edges: Edges, outputs: Sequence[Value], inputs: Sequence[Value]) -> list[Any]:
    """The Jacobian, row by row."""
    if len(inputs) < len(outputs):
        rows: Any = zip(*[edges.forward({x: 1.0}, outputs) for x in inputs])
    else:
        rows = [edges.reverse(y, inputs) for y in outputs]
    return [entry for row in rows for entry in row]
