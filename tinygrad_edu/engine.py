"""This is all of backpropagation, and it is the code that runs: edit it, and every result changes.

Forward, each op makes a node that keeps its inputs, and its slope with respect to each of them.
Backward, each node hands `its gradient × that slope` to each input. That is the chain rule.

On a first reading, follow `Value.__mul__` to `binary`, and `Value.backward` to `pass_back`. The
ops' values and slopes are in ops/basic.py, one line each. docs/engine.md has three edits to try.
You can pass over each `notify`, which does nothing unless a tool such as `jit` is listening.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import SupportsFloat

from . import ops
from .core.clock import CONSTANT, clock
from .core.conveniences import Conveniences
from .core.listening import listeners, notify
from .ops import Op
from .ops.failures import op_error
from .support.arguments import as_float, as_label, as_operand


def _method(op: Op) -> Callable[[Value], Value]:
    """Return the method that makes `a.exp()` mean `unary(ops.exp, a)`, and likewise for any op."""

    def method(self: Value) -> Value:
        return unary(op, self)

    method.__name__ = op.name
    method.__qualname__ = f"Value.{op.name}"  # `pickle` finds a method by this name
    method.__doc__ = f"Return a new node, which is {op.name} of this one."
    return method


class Value(Conveniences):
    """A Value is a number that remembers how it was computed: one node of a computation graph.

    `data` is the number, and `label` is its name in pictures and messages. After `backward`,
    `grad` is the derivative of the output with respect to it. `op` made it from its `inputs`, and
    `slopes` has ∂self/∂input for each of those. A Value that you make yourself is a *leaf*: its
    `op` is None, and it has no inputs.

    >>> x = Value(2, "x")
    >>> h = x * 3
    >>> (h * h + h).backward()
    >>> x.grad
    39.0
    """

    # Tuples would add half to a graph's time and memory. So most nodes keep their one or two inputs
    # in `_a` and `_b`, and the rest use `_inputs`. The property `inputs` hides the difference.
    __slots__ = (  # noqa: RUF023
        "grad", "op", "birth", "_found_by",
        "_a", "_slope_a", "_b", "_slope_b", "_inputs", "_slopes",
    )  # fmt: skip
    _a: Value | None
    _b: Value | None
    _slope_a: float
    _slope_b: float
    _inputs: tuple[Value, ...]
    _slopes: Sequence[float]
    _found_by: object  # the last search of `topological_order` that reached this node

    def __init__(self, data: SupportsFloat, label: str = "", *_from_micrograd: object) -> None:
        if _from_micrograd:  # `Value(data, children, op)` gets an error that shows the way
            as_label((label, *_from_micrograd))
        self._data = data if type(data) is float else as_float(data, "Value")
        self._label = as_label(label)
        self.grad = 0.0
        self.op = self._a = self._b = None
        self._inputs = self._slopes = ()
        self.birth = next(clock)  # 0, 1, 2, …, so a node is always younger than its inputs

    def __add__(self, other: Operand) -> Value:
        return binary(ops.add, self, other)

    def __mul__(self, other: Operand) -> Value:
        return binary(ops.mul, self, other)

    def backward(self) -> None:
        """Put ∂self/∂node in the `grad` of every node that this one was computed from.

        A leaf adds it to the `grad` that it had, and any other node replaces its `grad`.
        """
        backpropagate(self, topological_order(self))

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The nodes that this one was computed from, in the order of the operands."""
        if self._a is None:
            return self._inputs
        return (self._a,) if self._b is None else (self._a, self._b)

    @property
    def slopes(self) -> Sequence[float]:
        """The local derivative ∂self/∂input, for each of the inputs."""
        if listeners:
            notify("read", self)
        if self._a is None:
            return self._slopes
        return (self._slope_a,) if self._b is None else (self._slope_a, self._slope_b)

    def _edges(self) -> Iterable[tuple[Value, float]]:
        """Return each input with its slope. Leave out an input that the op did not select."""
        if self._a is not None and self._b is not None:
            return (self._a, self._slope_a), (self._b, self._slope_b)
        if self._a is not None:
            if self._slope_a == 0.0 and self.op is not None and self.op.selects:
                return ()  # such as a relu that is off
            return ((self._a, self._slope_a),)
        edges = zip(self._inputs, self._slopes)
        if self.op is not None and self.op.selects:  # such as a maximum, which drops the smaller
            return [(source, slope) for source, slope in edges if slope != 0.0]
        return edges

    def pass_back(self) -> None:
        """Take the backward step at this node alone: each input gains `grad` times its slope."""
        notify("read", self)
        pass_back([self])

    def detach(self) -> Value:
        """Return a new leaf with the same number, so that no gradient flows back through it."""
        leaf = unary(ops.identity, self, self._label)  # a listener sees where its number came from
        notify("detached", leaf)
        leaf.op = leaf._a = None
        leaf._inputs = leaf._slopes = ()
        return leaf

    @staticmethod
    def from_op(op: Op, operands: Sequence[Operand]) -> Value:
        """Return the node for `op(*operands)`, even if all the operands are plain numbers."""
        if len(operands) == 1 and op.is_built_in:
            return unary(op, as_value(operands[0], op.name))
        inputs = [x if isinstance(x, Value) else as_value(x, op.name) for x in operands]
        return n_ary(op, tuple(inputs), [source._data for source in inputs])

    @staticmethod
    def _constant(number: float) -> Value:
        return as_value(number)  # for those files in core/ that cannot import this one

    # This is the rest of arithmetic. For `2 * x`, with the Value on the right, Python calls
    # `x.__rmul__(2)`.

    def __neg__(self) -> Value:
        return unary(ops.neg, self)

    def __abs__(self) -> Value:
        return unary(ops.absolute, self)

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

    relu = _method(ops.relu)
    leaky_relu = _method(ops.leaky_relu)
    tanh = _method(ops.tanh)
    sigmoid = _method(ops.sigmoid)
    softplus = _method(ops.softplus)
    exp = _method(ops.exp)
    expm1 = _method(ops.expm1)
    log = _method(ops.log)
    log1p = _method(ops.log1p)
    log2 = _method(ops.log2)
    log10 = _method(ops.log10)
    sqrt = _method(ops.sqrt)
    sin = _method(ops.sin)
    cos = _method(ops.cos)
    tan = _method(ops.tan)
    arctan = _method(ops.arctan)
    sinh = _method(ops.sinh)
    cosh = _method(ops.cosh)
    erf = _method(ops.erf)


Operand = Value | float


# The forward step: the op gives the value, and then its rule gives the slopes. This is where the
# time goes, so it is written out for two inputs, for one, and for any number.

_allocate = object.__new__  # makes a Value with no fields set yet, which is quicker than `__init__`


def binary(op: Op, a: Operand, b: Operand) -> Value:
    """Take the forward step of `a + b`, `a * b` or another operator, and return the new node."""
    if not isinstance(a, Value):
        a = as_value(a, op.name)
    if not isinstance(b, Value):
        if type(b) is not float and getattr(b, "ndim", None):
            # Python now asks the array `b`, which comes back here with each of its items.
            return NotImplemented  # type: ignore[no-any-return]
        b = as_value(b, op.name)
    node = _allocate(Value)
    forward, partials = op.forward, op.partials
    try:
        node._data = out = forward(a._data, b._data)
        node._slope_a, node._slope_b = partials(out, a._data, b._data)
    except Exception as error:
        raise op_error(error, op, (a, b)) from None  # it is the same error, but names the operands
    node.op = op
    node._a, node._b = a, b
    node.grad = 0.0
    node.birth = next(clock)
    node._label = ""
    node._found_by = None
    if listeners:
        notify("made", node)
    return node


def unary(op: Op, a: Value, label: str = "") -> Value:
    """Take the forward step of a function of one number, such as `a.exp()`."""
    node = _allocate(Value)
    forward, partials = op.forward, op.partials
    try:
        node._data = out = forward(a._data)
        (node._slope_a,) = partials(out, a._data)
    except Exception as error:
        raise op_error(error, op, (a,)) from None
    node.op = op
    node._a, node._b = a, None
    node.grad = 0.0
    node.birth = next(clock)
    node._label = label
    node._found_by = None
    if listeners:
        notify("made", node)
    return node


def n_ary(op: Op, inputs: tuple[Value, ...], numbers: Sequence[float], label: str = "") -> Value:
    """Take the forward step for any number of inputs, whose data are `numbers`, as in a sum."""
    node = _allocate(Value)
    try:
        node._data, node._slopes = op.evaluate(numbers)
    except Exception as error:
        raise op_error(error, op, inputs) from None
    node.op = op
    node._inputs = inputs
    node._a = node._b = None
    node.grad = 0.0
    node.birth = next(clock)
    node._label = label
    node._found_by = None
    if listeners:
        notify("made", node)
    return node


def as_value(operand: object, caller: str = "Value") -> Value:
    """Return a Value as it is, and a plain number, like the 2 in `2 * x`, as a constant leaf."""
    if isinstance(operand, Value):
        return operand
    leaf = _allocate(Value)
    if type(operand) is float or type(operand) is int:
        leaf._data = float(operand)
    else:
        leaf._data = as_operand(operand, caller)  # an error names the function `caller`
    leaf.op = leaf._a = leaf._b = None
    leaf._inputs = leaf._slopes = ()
    leaf.grad = 0.0
    leaf.birth = CONSTANT
    leaf._label = ""
    return leaf


# The backward pass.

# This is a node's `grad` until something reaches it. It equals 0, but `is` can tell it from a 0
# that was computed. A node that nothing reached is skipped, since 0 × inf would make a NaN.
NO_GRADIENT = float("0")
_one_search_at_a_time = threading.RLock()  # a search in another thread would overwrite `_found_by`


def backpropagate(output: Value, order: list[Value]) -> None:
    """Carry a gradient of 1 from the output back through `order`, the nodes that it came from."""
    if listeners:
        notify("read", output)
    for node in order:
        node.grad = NO_GRADIENT
    output.grad += 1.0  # ∂output/∂output
    # In reverse order, all the users of a node come before it, so its gradient is complete.
    pass_back(reversed(order))


def pass_back(nodes: Iterable[Value]) -> None:
    """Take the backward step at each node in turn: an input gains the gradient × its slope."""
    for node in nodes:
        grad = node.grad
        if grad is not NO_GRADIENT:  # otherwise the node lies on a branch that was not taken
            for source, slope in node._edges():
                source.grad += grad * slope  # it adds, since other nodes may use this input too


def topological_order(*roots: Value, since: int = 0) -> list[Value]:
    """Return the computed nodes that the roots depend on, with each one after its inputs.

    It is enough to find the nodes, and sort them by birth. Leaves have nothing to pass back, and
    are left out. So are nodes born before `since`.
    """
    found = []
    this_search = object()  # marking a node with this is quicker than keeping a set of those found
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
