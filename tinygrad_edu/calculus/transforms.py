"""`grad`, `jacobian`, `hessian` and `jvp`: functions in, derivatives out.

Plain numbers give floats and float arrays. If the argument holds a Value, or `f` uses one from
outside itself, Values come out (in object arrays), and can be differentiated again.
"""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ops
from ..core.clock import clock
from ..core.graph import require_fresh, require_value
from ..engine import Value, as_value, topological_order
from ..support.collector import collector_paused
from ..support.columns import argument_for
from ..support.sequences import is_sequence, one_or_many
from .structures import Structure
from .sweeps import Edges, GraphEdges, gradient_of

Function = Callable[..., Any]
# True while a transform runs its function, in which a jitted one must then keep its graph.
is_differentiating = contextvars.ContextVar("is_differentiating", default=False)


@collector_paused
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

    @collector_paused
    def value_and_gradient(x: Any, *args: Any, **options: Any) -> tuple[Any, Any]:
        call = _Call(f, x, args, options)
        if call.gives_values:
            slopes = call.edges().reverse(call.only_output(), call.inputs)
        else:  # every node is this call's own
            slopes = gradient_of(call.only_output(), call.nodes, call.inputs)
        return call.value(), call.argument.as_answer(slopes, call.gives_values)

    return value_and_gradient


def grad(f: Function) -> Function:
    """The function x ↦ ∇f(x), by reverse mode.

    `x` is a number, an array of any shape, or lists, tuples and dicts of those, and the gradient
    is built the same way. For one flat list of numbers, it is an array.

    >>> grad(lambda x: x[0] * x[1])([2, 3]).tolist()
    [3.0, 2.0]
    >>> grad(grad(lambda x: x**3))(2)
    12.0
    >>> grad(lambda p: p["w"] * p["b"][0])({"w": 2, "b": [3, 4]})
    {'w': 3.0, 'b': [2.0, 0.0]}
    """
    both = value_and_grad(require_function(f, "grad"))
    return lambda x, *args, **options: both(x, *args, **options)[1]


def jacobian(f: Function) -> Function:
    """The function x ↦ J, where J[i, j] = ∂fᵢ/∂xⱼ. A bare number has no axis of its own.

    It sweeps once per input or once per output, whichever are fewer.
    """
    require_function(f, "jacobian")

    @collector_paused
    def matrix(x: Any, *args: Any, **options: Any) -> Any:
        call = _Call(f, x, args, options)
        return call.table(call.edges().jacobian(call.outputs, call.inputs), call.result)

    return matrix


def hessian(f: Function) -> Function:
    """The function x ↦ H, where H[i, j] = ∂²f/∂xᵢ∂xⱼ: the Jacobian of the gradient.

    >>> hessian(lambda x: x[0] ** 2 * x[1])([3, 5]).tolist()
    [[10.0, 6.0], [6.0, 0.0]]
    """
    require_function(f, "hessian")

    @collector_paused
    def matrix(x: Any, *args: Any, **options: Any) -> Any:
        call = _Call(f, x, args, options)
        slopes = GraphEdges(call.nodes, call.inputs).reverse(call.only_output(), call.inputs)
        edges = call.edges(topological_order(*slopes, since=call.start))
        return call.table(edges.jacobian(slopes, call.inputs), call.argument)

    return matrix


@collector_paused
def jvp(f: Function, x: Any, v: Any) -> tuple[Any, Any]:
    """(f(x), J·v): the value, and its rate of change along `v`, by one forward sweep.

    >>> jvp(lambda x: x[0] * x[1], [2, 3], [1, 10])
    (6.0, 23.0)
    """
    call = _Call(require_function(f, "jvp"), x, (), {})
    given = Structure(argument_for(f, v)).items_in_order_of(call.argument)
    rates = [as_value(rate, "each item of v") for rate in given]
    if len(rates) != len(call.inputs):
        raise ValueError(f"jvp: x has {len(call.inputs)} items, but v has {len(rates)}")
    call.gives_values |= any(isinstance(rate, Value) for rate in given)
    tangents = {
        node: rate.data if rate.is_constant else rate
        for node, rate in zip(call.inputs, rates)
        if not rate.is_constant or rate.data != 0.0
    }
    moves = call.edges().forward(tangents, call.outputs)
    return call.value(), call.result.as_answer(moves, call.gives_values)


def require_function(f: Any, taker: str) -> Function:
    """`f`, if it can be called."""
    if not callable(f):
        hint = "; for a Value that is computed already, use tg.gradients(y, xs)"
        raise TypeError(f"{taker} needs a function, not {f!r}{hint * isinstance(f, Value)}")
    return f  # type: ignore[no-any-return]


class _Call:
    """One run of `f` on variables of its own."""

    def __init__(self, f: Function, x: Any, args: Any, options: Any) -> None:
        self.start = next(clock)
        self.argument = Structure(argument_for(f, x))
        # Fresh nodes keep this call's variables apart from those of any call around it.
        self.inputs = [
            ops.identity(item) if isinstance(item, Value) else Value(item)
            for item in self.argument.items
        ]
        token = is_differentiating.set(True)
        try:
            self.result = Structure(f(self.argument.as_argument(self.inputs), *args, **options))
        finally:
            is_differentiating.reset(token)
        self.outputs = [as_value(out, "each output of f") for out in self.result.items]
        self.nodes = topological_order(*self.outputs, since=self.start)
        self.gives_values = self._uses_older_values()

    def _uses_older_values(self) -> bool:
        start = self.start
        for nodes in (self.inputs, self.nodes):
            for node in nodes:
                for source in node.inputs:
                    if 0 <= source.birth < start:  # a constant's birth is below 0
                        return True
        return any(0 <= node.birth < start for node in self.outputs)

    def edges(self, nodes: Sequence[Value] | None = None) -> Edges:
        """The edges into `nodes`, by default this call's own, with slopes of the kind it gives."""
        nodes = self.nodes if nodes is None else nodes
        return GraphEdges(nodes, self.inputs) if self.gives_values else Edges(nodes)

    def only_output(self) -> Value:
        if len(self.outputs) != 1:
            raise ValueError(
                f"f must return one number, but returned {len(self.outputs)}: "
                "use tg.jacobian, or combine them with tg.total"
            )
        return self.outputs[0]

    def value(self) -> Any:
        outputs = self.outputs if self.gives_values else [out.data for out in self.outputs]
        return self.result.as_answer(outputs, self.gives_values)

    def table(self, jacobian: Sequence[Any], rows: Structure) -> Any:
        """Derivatives with the axes of `rows`, and then the argument's."""
        entries = [entry for row in jacobian for entry in row]
        shape = rows.array_shape() + self.argument.array_shape()
        kind = object if self.gives_values else np.float64
        return np.fromiter(entries, kind, len(entries)).reshape(shape) if shape else entries[0]
