"""Backpropagation, all of it. This is the code that runs: edit it, and every result changes.

Forward, each op makes a node that keeps its inputs and its slope with respect to each.
Backward, each node hands `its gradient × that slope` to each input. That is the chain rule.
The ops' values and slopes are in ops/, one line each. docs/engine.md has three edits to try.
You can pass over each `tell`: it does nothing, unless `jit` is recording.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import SupportsFloat

from . import ops
from .core.clock import CONSTANT, clock
from .core.conveniences import Conveniences
from .core.listening import listeners, tell
from .ops import Op
from .ops.failures import op_error
from .support.arguments import as_float, as_label, as_operand


def _method(op: Op, name: str = "") -> Callable[[Value], Value]:
    """The method that makes `a.exp()` mean `unary(ops.exp, a)`, and so on."""

    def method(self: Value) -> Value:
        return unary(op, self)

    method.__name__, method.__qualname__ = name or op.name, f"Value.{name or op.name}"  # for pickle
    method.__doc__ = f"A new node: {op.name} of this one."
    return method


class Value(Conveniences):
    """A number in a computation graph.

    `data` is the number, `grad` the derivative of the output with respect to it, and `label` its
    name in pictures and messages. `op` made it from `inputs`, and `slopes` has ∂self/∂input for
    each of those. A leaf has none of the three.

    >>> x = Value(2, "x")
    >>> h = x * 3
    >>> (h * h + h).backward()
    >>> x.grad
    39.0
    """

    # One input is kept in `_a`, and two in `_a` and `_b`. Any other number needs the tuples,
    # which add half to a graph's time and memory. `data` and `label` check what they are given.
    __slots__ = (
        *("_data", "grad", "_label", "op", "birth", "_found_by"),
        *("_a", "_slope_a", "_b", "_slope_b", "_inputs", "_slopes"),
    )
    _a: Value | None
    _b: Value | None
    _slope_a: float
    _slope_b: float
    _found_by: object

    def __init__(self, data: SupportsFloat, label: str = "", *too_many: object) -> None:
        self._data = data if type(data) is float else as_float(data, "Value")
        self.grad = 0.0
        self._label = as_label((label, *too_many) if too_many else label)
        self.op = self._a = self._b = None
        self._inputs = self._slopes = ()
        self.birth = next(clock)  # 0, 1, 2, …: a node is always younger than its inputs

    def __add__(self, other: Operand) -> Value:
        return binary(ops.add, self, other)

    def __mul__(self, other: Operand) -> Value:
        return binary(ops.mul, self, other)

    def backward(self) -> None:
        """Compute ∂self/∂node for every node below. Leaves add it to `grad`; others replace it."""
        backpropagate(self, topological_order(self))

    def _edges(self) -> Iterable[tuple[Value, float]]:
        """Each input that has a part in this node, with its slope."""
        if self._a is not None and self._b is not None:
            return (self._a, self._slope_a), (self._b, self._slope_b)
        if self._a is not None:
            if self._slope_a == 0.0 and self.op is not None and self.op.selects:
                return ()  # a relu that is off has not taken its input
            return ((self._a, self._slope_a),)
        edges = zip(self._inputs, self._slopes)
        if self.op is not None and self.op.selects:  # nor has a maximum taken its loser
            return [(source, slope) for source, slope in edges if slope != 0.0]
        return edges

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The nodes that this one was computed from."""
        if self._a is None:
            return self._inputs
        return (self._a,) if self._b is None else (self._a, self._b)

    @property
    def slopes(self) -> Sequence[float]:
        """∂self/∂input, for each of the inputs."""
        if listeners:
            tell("read", self)
        if self._a is None:
            return self._slopes
        return (self._slope_a,) if self._b is None else (self._slope_a, self._slope_b)

    def pass_back(self) -> None:
        """Take the backward step at this node alone: each input gains `grad` times its slope."""
        tell("read", self)
        pass_back([self])

    @staticmethod
    def from_op(op: Op, operands: Sequence[Operand]) -> Value:
        """The node for any op on Values and plain numbers. `tg.exp(a)` and its kin come here."""
        if len(operands) == 1 and op.is_built_in:
            return unary(op, as_value(operands[0], op.name))
        inputs = [x if isinstance(x, Value) else as_value(x, op.name) for x in operands]
        return n_ary(op, tuple(inputs), [source._data for source in inputs])

    def detach(self) -> Value:
        """A new leaf with the same number: no gradient flows back through it."""
        leaf = unary(ops.identity, self, self._label)
        tell("detached", leaf)
        leaf.op = leaf._a = None
        leaf._inputs = leaf._slopes = ()
        return leaf

    @staticmethod
    def _constant(number: float) -> Value:
        return as_value(number)  # for the files in core/, which cannot import this one

    # The rest of arithmetic. Python calls `__rmul__` for `2 * x`, where the Value is on the right.

    def __sub__(self, other: Operand) -> Value:
        return binary(ops.sub, self, other)

    def __truediv__(self, other: Operand) -> Value:
        return binary(ops.div, self, other)

    def __pow__(self, exponent: Operand) -> Value:
        return binary(ops.pow if isinstance(exponent, Value) else ops.power, self, exponent)

    def __radd__(self, other: float) -> Value:
        return binary(ops.add, other, self)

    def __rmul__(self, other: float) -> Value:
        return binary(ops.mul, other, self)

    def __rsub__(self, other: float) -> Value:
        return binary(ops.sub, other, self)

    def __rtruediv__(self, other: float) -> Value:
        return binary(ops.div, other, self)

    def __rpow__(self, base: float) -> Value:
        return binary(ops.pow, base, self)

    __neg__, __abs__ = _method(ops.neg, "__neg__"), _method(ops.absolute, "__abs__")
    relu, leaky_relu = _method(ops.relu), _method(ops.leaky_relu)
    tanh, sigmoid, softplus = _method(ops.tanh), _method(ops.sigmoid), _method(ops.softplus)
    exp, expm1, sqrt = _method(ops.exp), _method(ops.expm1), _method(ops.sqrt)
    log, log1p = _method(ops.log), _method(ops.log1p)
    log2, log10 = _method(ops.log2), _method(ops.log10)
    sin, cos, tan = _method(ops.sin), _method(ops.cos), _method(ops.tan)
    sinh, cosh = _method(ops.sinh), _method(ops.cosh)
    arctan, erf = _method(ops.arctan), _method(ops.erf)


Operand = Value | float
_blank = object.__new__  # makes a node with no fields set yet, which is quicker than `__init__`


# The forward step. The op gives the value, and then its rule gives the slopes.


def binary(op: Op, a: Operand, b: Operand) -> Value:
    """The forward step of `a + b`, `a * b` and the other operators."""
    if not isinstance(a, Value):
        a = as_value(a, op.name)
    if not isinstance(b, Value):
        if type(b) is not float and getattr(b, "ndim", None):  # an array goes through its items
            return NotImplemented  # type: ignore[no-any-return]
        b = as_value(b, op.name)
    node, forward, partials = _blank(Value), op.forward, op.partials
    try:
        node._data = out = forward(a._data, b._data)
        node._slope_a, node._slope_b = partials(out, a._data, b._data)
    except Exception as error:
        raise op_error(error, op, (a, b)) from None  # the same error, naming the operands
    node.op, node._a, node._b = op, a, b
    node.grad, node._label, node.birth = 0.0, "", next(clock)
    node._found_by = None
    if listeners:
        tell("made", node)
    return node


def unary(op: Op, a: Value, label: str = "") -> Value:
    """The forward step of `a.exp()` and the other functions of one number."""
    node, forward, partials = _blank(Value), op.forward, op.partials
    try:
        node._data = out = forward(a._data)
        (node._slope_a,) = partials(out, a._data)
    except Exception as error:
        raise op_error(error, op, (a,)) from None
    node.op, node._a, node._b = op, a, None
    node.grad, node._label, node.birth = 0.0, label, next(clock)
    node._found_by = None
    if listeners:
        tell("made", node)
    return node


def n_ary(op: Op, inputs: tuple[Value, ...], numbers: Sequence[float], label: str = "") -> Value:
    """The forward step for any number of inputs, as in a neuron's sum. `numbers` has their data."""
    node = _blank(Value)
    try:
        node._data, node._slopes = op.evaluate(numbers)
    except Exception as error:
        raise op_error(error, op, inputs) from None
    node.op, node._inputs = op, inputs
    node._a = node._b = None
    node.grad, node._label, node.birth = 0.0, label, next(clock)
    node._found_by = None
    if listeners:
        tell("made", node)
    return node


def as_value(operand: object, taker: str = "Value") -> Value:
    """A Value as it is, and a plain number, like the 2 in `2 * x`, as a constant leaf."""
    if isinstance(operand, Value):
        return operand
    leaf = _blank(Value)
    if type(operand) is float or type(operand) is int:
        leaf._data = float(operand)
    else:
        leaf._data = as_operand(operand, taker)
    leaf.op = leaf._a = leaf._b = None
    leaf._inputs = leaf._slopes = ()
    leaf.grad, leaf._label, leaf.birth = 0.0, "", CONSTANT
    return leaf


# The backward pass.

NO_GRADIENT = float("0")  # a zero of our own, which `is` can tell from any that was computed
_one_search_at_a_time = threading.RLock()  # another thread's would overwrite `_found_by`


def backpropagate(output: Value, order: list[Value]) -> None:
    """Carry a gradient of 1 from the output down through `order`, the nodes that it came from."""
    if listeners:
        tell("read", output)
    for node in order:
        node.grad = NO_GRADIENT
    output.grad += 1.0  # ∂output/∂output
    # In reverse order, all the users of a node come before it, so its gradient is complete.
    pass_back(reversed(order))


def pass_back(nodes: Iterable[Value]) -> None:
    """The backward step, for each node in turn: an input gains the node's gradient × its slope."""
    for node in nodes:
        grad = node.grad
        if grad is not NO_GRADIENT:  # or else it lies on a branch that was not taken
            for source, slope in node._edges():
                source.grad += grad * slope  # it adds, since other nodes may use this input too


def topological_order(*roots: Value, since: int = 0) -> list[Value]:
    """The computed nodes that the roots depend on, each after its inputs.

    It is enough to find the nodes, and sort them by birth. Leaves have nothing to pass back, and
    are left out. So are nodes born before `since`.
    """
    found, this_search = [], object()
    with _one_search_at_a_time:
        for root in roots:
            if root.op is not None and root._found_by is not this_search and root.birth >= since:
                root._found_by = this_search
                found.append(root)
        for node in found:  # the list grows as we go: no recursion, so no limit on depth
            for source in node.inputs:
                if (
                    source.op is not None
                    and source._found_by is not this_search
                    and source.birth >= since
                ):
                    source._found_by = this_search
                    found.append(source)
    found.sort(key=attrgetter("birth"))
    return found
