"""A transform, such as `grad`, takes a function and returns the function for its derivative.

Plain numbers give floats and arrays of floats. If the argument holds a Value, or `f` uses one from
outside itself, Values come out (in object arrays), and can be differentiated again. So the type of
a result is known only when the program runs, and is written as `Any`.
"""

from __future__ import annotations

import contextvars
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, overload

from .. import ops
from ..core.clock import CONSTANT, clock
from ..core.graph import require_fresh, require_value
from ..engine import Operand, Value, as_value, topological_order
from ..support.arguments import as_float
from ..support.collector import collector_paused
from ..support.columns import argument_for
from ..support.sequences import is_sequence, one_or_many
from .higher_order import GraphEdges
from .structures import Structure, shaped
from .sweeps import Edges, gradient_of

Function = Callable[..., Any]
F = TypeVar("F")
# This is True while a transform runs its function. A jitted function must then keep its graph.
is_differentiating = contextvars.ContextVar("is_differentiating", default=False)


def grad(f: Function) -> Function:
    """Return the function x ↦ ∇f(x), which works by reverse mode. `f` must return one number.

    `x` is a number, an array of any shape, or lists, tuples and dicts of those. The gradient is
    arranged in the same way, except that one flat list of numbers gives an array. Any further
    arguments are passed on to `f`.

    >>> grad(lambda x: x[0] * x[1])([2, 3]).tolist()
    [3.0, 2.0]
    >>> grad(grad(lambda x: x**3))(2)
    12.0
    >>> grad(lambda p: p["w"] * p["b"][0])({"w": 2, "b": [3, 4]})
    {'w': 3.0, 'b': [2.0, 0.0]}
    """
    value_and_gradient = value_and_grad(require_function(f, "grad"))

    def gradient(x: object, *args: object, **options: object) -> Any:
        return value_and_gradient(x, *args, **options)[1]

    return gradient


def value_and_grad(f: Function) -> Function:
    """Return the function x ↦ (f(x), ∇f(x)), which runs `f` once. Otherwise it is as `grad`."""
    require_function(f, "value_and_grad")

    @collector_paused
    def value_and_gradient(x: object, *args: object, **options: object) -> tuple[Any, Any]:
        run = _Run(f, x, args, options)
        slopes: Sequence[Operand]
        if run.gives_values:
            slopes = GraphEdges(run.nodes, run.inputs).reverse(run.only_output(), run.inputs)
        else:  # every node is this run's own, so the backward pass needs no copy of them
            slopes = gradient_of(run.only_output(), run.nodes, run.inputs)
        return run.value(), run.argument.as_answer(slopes, run.gives_values)

    return value_and_gradient


def jacobian(f: Function) -> Function:
    """Return the function x ↦ J, where J[i, j] = ∂fᵢ/∂xⱼ.

    `x` and `f(x)` are numbers, lists or arrays. J has the axes of `f(x)` and then those of `x`, and
    a bare number has none. It takes one pass through the graph for each input or for each output,
    whichever are fewer.

    >>> jacobian(lambda x: [x[0] * x[1], x[0] + x[1]])([2, 3]).tolist()
    [[3.0, 2.0], [1.0, 1.0]]
    """
    require_function(f, "jacobian")

    @collector_paused
    def matrix(x: object, *args: object, **options: object) -> Any:
        run = _Run(f, x, args, options)
        return run.jacobian(run.outputs, run.nodes, run.result)

    return matrix


def hessian(f: Function) -> Function:
    """Return the function x ↦ H, where H[i, j] = ∂²f/∂xᵢ∂xⱼ. `f` must return one number.

    >>> hessian(lambda x: x[0] ** 2 * x[1])([3, 5]).tolist()
    [[10.0, 6.0], [6.0, 0.0]]
    """
    require_function(f, "hessian")

    @collector_paused
    def matrix(x: object, *args: object, **options: object) -> Any:
        run = _Run(f, x, args, options)
        # Build the gradient as a graph. The Hessian is the Jacobian of that.
        gradient = GraphEdges(run.nodes, run.inputs).reverse(run.only_output(), run.inputs)
        nodes = topological_order(*gradient, since=run.start)
        return run.jacobian(gradient, nodes, run.argument)

    return matrix


@collector_paused
def jvp(f: Function, x: object, v: object) -> tuple[Any, Any]:
    """Return (f(x), J·v): the value at `x`, and how fast it changes as x moves along `v`.

    `v` is arranged as `x` is. This Jacobian-vector product takes one pass, in forward mode.

    >>> jvp(lambda x: x[0] * x[1], [2, 3], [1, 10])
    (6.0, 23.0)
    """
    run = _Run(require_function(f, "jvp"), x, (), {})
    items = Structure(argument_for(f, v)).items_in_order_of(run.argument)
    rates = [as_value(item, "each item of v") for item in items]
    if len(rates) != len(run.inputs):
        raise ValueError(f"jvp: x has {len(run.inputs)} items, but v has {len(rates)}")
    if any(isinstance(item, Value) for item in items):
        run.gives_values = True

    # An input that stands still is left out, since 0 times an infinite slope would be NaN.
    moving = {x: rate for x, rate in zip(run.inputs, rates) if not rate.is_constant or rate.data}
    changes: Sequence[Operand]
    if run.gives_values:
        tangents = {x: rate.data if rate.is_constant else rate for x, rate in moving.items()}
        changes = GraphEdges(run.nodes, run.inputs).forward(tangents, run.outputs)
    else:
        numbers = {x: rate.data for x, rate in moving.items()}
        changes = Edges(run.nodes).forward(numbers, run.outputs)
    return run.value(), run.result.as_answer(changes, run.gives_values)


@overload
def gradients(y: Operand, xs: Value) -> Value: ...
@overload
def gradients(y: Operand, xs: Iterable[Value]) -> list[Value]: ...
@collector_paused
def gradients(y: Operand, xs: Value | Iterable[Value]) -> Value | list[Value]:
    """Return ∂y/∂x for each Value in `xs`, where `y` has been computed already.

    The results are Values, which can be differentiated again. One Value for `xs` gives one Value,
    and a sequence gives a list. No `.grad` changes.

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


def require_function(f: F, caller: str) -> F:
    """Return `f` if it can be called. If not, raise an error that names the `caller`."""
    if callable(f):
        return f
    message = f"{caller} needs a function, not {f!r}"
    if isinstance(f, Value):
        message += "; for a Value that is computed already, use tg.gradients(y, xs)"
    raise TypeError(message)


def call_to_differentiate(f: Function, /, *args: object, **options: object) -> Structure:
    """Call `f` with `is_differentiating` set, and return the structure of its result."""
    token = is_differentiating.set(True)
    try:
        return Structure(f(*args, **options))
    finally:
        is_differentiating.reset(token)


class _Run:
    """This is one run of `f`, on new nodes that hold the numbers of `x`."""

    def __init__(
        self, f: Function, x: object, args: Sequence[object], options: Mapping[str, object]
    ) -> None:
        self.start = next(clock)  # any node that was born before this is not our own
        self.argument = Structure(argument_for(f, x))
        # A Value gets a new node too, to keep our variables apart from those of an outer `grad`.
        self.inputs = [
            ops.identity(item) if isinstance(item, Value) else Value(as_float(item, "Value"))
            for item in self.argument.items
        ]
        argument = self.argument.as_argument(self.inputs)
        self.result = call_to_differentiate(f, argument, *args, **options)
        self.outputs = [as_value(out, "each output of f") for out in self.result.items]
        self.nodes = topological_order(*self.outputs, since=self.start)
        self.gives_values = self._uses_older_values()

    def _uses_older_values(self) -> bool:
        """Tell whether the result depends on a Value from outside, which may want its gradient."""
        start = self.start
        for node in self.inputs + self.nodes:
            for source in node.inputs:
                if CONSTANT < source.birth < start:
                    return True
        return any(CONSTANT < output.birth < start for output in self.outputs)

    def only_output(self) -> Value:
        if len(self.outputs) != 1:
            raise ValueError(
                f"f must return one number, but returned {len(self.outputs)}: "
                "use tg.jacobian, or combine them with tg.total"
            )
        return self.outputs[0]

    def value(self) -> object:
        """Return f(x), as the user gets it."""
        outputs = self.outputs if self.gives_values else [out.data for out in self.outputs]
        return self.result.as_answer(outputs, self.gives_values)

    def jacobian(self, ys: list[Value], nodes: list[Value], structure_of_ys: Structure) -> object:
        """Return ∂y/∂x for all `ys`, whose graph is `nodes`, with their axes and then x's."""
        shape = structure_of_ys.array_shape() + self.argument.array_shape()
        edges = GraphEdges(nodes, self.inputs) if self.gives_values else Edges(nodes)
        rows = edges.jacobian(ys, self.inputs)
        return shaped(itertools.chain.from_iterable(rows), shape, self.gives_values)
