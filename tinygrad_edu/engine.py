"""Value: a number that remembers how it was computed, so that `backward` can retrace it.

Forward, each op makes a node that keeps its inputs and its slope with respect to each.
Backward, each node hands `its gradient × that slope` to each input. That is the chain rule.

Read `Value.from_op`, `Value.backward` and `topological_order` first. The rest is convenience.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from . import ops
from .errors import as_float, op_error
from .ops import Op

# Nodes are numbered as they are born. Constants need no place in that order.
clock = itertools.count()
CONSTANT = -1

# Empty, except while `jit` traces: it asks to hear of each node that is made, read or changed.
watchers: list[Callable[..., None]] = []

_blank = object.__new__
_METHODS: dict[tuple[Op, int], Callable[..., Value]] = {}  # by op and number of inputs


def _unary(op: Op) -> Callable[[Value], Value]:
    """The method for a one-input op: `Value.from_op`, cut down for speed."""
    forward = op.forward

    def method(a: Value) -> Value:
        node, rule = _blank(Value), op.partials
        try:
            node._data = out = forward(a._data)
        except Exception as error:
            raise op_error(error, op, (a,)) from None
        (node._slope_a,) = rule(out, a._data)
        node._a, node._b, node._many = a, None, None
        node.op, node.grad, node.label = op, 0.0, ""
        node._birth = next(clock)
        if watchers:
            _tell("made", node)
        return node

    method.__doc__ = f"A new node: {op.name} of this one."
    _METHODS[op, 1] = method
    return method


def _binary(op: Op) -> Callable[[Value, Any], Value]:
    """The method for a two-input op, likewise."""
    forward = op.forward

    def method(a: Value, b: Any) -> Value:
        if type(b) is not Value:
            if type(b) is not float and getattr(b, "ndim", None):
                return NotImplemented  # type: ignore[no-any-return]  # the array will loop
            b = as_value(b, op.name)
        node, rule = _blank(Value), op.partials
        try:
            node._data = out = forward(a._data, b._data)
        except Exception as error:
            raise op_error(error, op, (a, b)) from None
        node._slope_a, node._slope_b = rule(out, a._data, b._data)
        node._a, node._b, node._many = a, b, None
        node.op, node.grad, node.label = op, 0.0, ""
        node._birth = next(clock)
        if watchers:
            _tell("made", node)
        return node

    _METHODS[op, 2] = method
    return method


def _reflected(op: Op) -> Callable[[Value, Any], Value]:
    """The method for `number ∘ Value`."""
    method, name = _binary(op), op.name
    return lambda b, a: method(as_value(a, name), b)


def _comparison(compare: Callable[[float, float], bool]) -> Callable[[Value, Any], bool]:
    def method(a: Value, b: Any) -> bool:
        if getattr(b, "ndim", 0):
            return NotImplemented  # type: ignore[no-any-return]
        return compare(a.data, as_value(b, "a comparison").data)

    return method


class Value:
    """A number in a computation graph.

    `data` is the number, `grad` the derivative of the output with respect to it, and `label` its
    name in pictures and messages. `op` made it from `inputs`; a leaf has neither.

    >>> x = Value(2, "x")
    >>> h = x * 3
    >>> (h * h + h).backward()
    >>> x.grad
    39.0
    """

    # Most nodes have one or two inputs, and hold them directly as `_a` and `_b`: a tuple for
    # each would double the garbage collector's work. The others use `_many` and `_slopes`.
    __slots__ = (
        *("_data", "grad", "label", "op", "_birth", "__weakref__"),
        *("_a", "_slope_a", "_b", "_slope_b", "_many", "_slopes"),
    )
    _a: Value
    _b: Value | None
    _slope_a: float
    _slope_b: float
    _many: tuple[Value, ...] | None
    _slopes: Sequence[float]

    def __init__(self, data: Any, label: str = "") -> None:
        self._data: float = data if type(data) is float else as_float(data, "Value")
        self.grad = 0.0
        self.label = label
        self.op: Op | None = None
        self._birth = next(clock)

    @staticmethod
    def from_op(op: Op, operands: Sequence[Any]) -> Value:
        """The forward step: apply `op`, and keep the inputs and the slope for each."""
        if len(operands) < 3 and (method := _METHODS.get((op, len(operands)))):
            if len(operands) == 1:
                return method(operands[0])
            return method(as_value(operands[0], op.name), as_value(operands[1], op.name))
        try:
            numbers = tuple([operand._data for operand in operands])
        except AttributeError:  # some are plain numbers
            return Value.from_op(op, [as_value(operand, op.name) for operand in operands])
        node = _blank(Value)
        try:
            node._data, node._slopes = op.evaluate(numbers)
        except Exception as error:
            raise op_error(error, op, operands) from None
        node._many = tuple(operands)
        node.op, node.grad, node.label = op, 0.0, ""
        node._birth = next(clock)
        if watchers:
            _tell("made", node)
        return node

    def backward(self) -> None:
        """Compute ∂self/∂node for every node below. Leaves add it to `grad`; others replace it."""
        if watchers:
            _tell("read", self)
        order = topological_order(self)
        for node in order:  # leaves are not in the order, and so they keep what they have
            node.grad = 0.0
        self.grad += 1.0  # ∂self/∂self

        # In reverse order, all the users of a node come before it, so its gradient is complete.
        # Both branches say: for each input, input.grad += node.grad * slope.
        for node in reversed(order):
            grad = node.grad
            if node._many is None:
                node._a.grad += grad * node._slope_a
                if node._b is not None:
                    node._b.grad += grad * node._slope_b
            else:
                for source, slope in zip(node._many, node._slopes):
                    source.grad += grad * slope

    def detach(self) -> Value:
        """A new leaf with the same number: no gradient flows back through it."""
        leaf = Value(self._data, self.label)
        _tell("detached", leaf, self)
        return leaf

    @property
    def data(self) -> float:
        """The number itself."""
        if watchers:
            _tell("read", self)
        return self._data

    @data.setter
    def data(self, number: Any) -> None:
        if watchers:
            _tell("written", self)
        self._data = number if type(number) is float else as_float(number, "Value.data")

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The operands of `op`, in order."""
        if self.op is None:
            return ()
        return self._many or ((self._a,) if self._b is None else (self._a, self._b))

    @property
    def slopes(self) -> Sequence[float]:
        """∂self/∂input for each input, at the point where this node was computed."""
        if self.op is None:
            return ()
        if self._many:
            return self._slopes
        return (self._slope_a,) if self._b is None else (self._slope_a, self._slope_b)

    @property
    def is_constant(self) -> bool:
        """Whether this leaf stands for a plain number, like the 2 in `2 * x`."""
        return self._birth == CONSTANT

    __add__, __radd__ = _binary(ops.add), _reflected(ops.add)
    __sub__, __rsub__ = _binary(ops.sub), _reflected(ops.sub)
    __mul__, __rmul__ = _binary(ops.mul), _reflected(ops.mul)
    __truediv__, __rtruediv__ = _binary(ops.div), _reflected(ops.div)
    _pow, _power, __rpow__ = _binary(ops.pow), _binary(ops.power), _reflected(ops.pow)
    __neg__, __abs__ = _unary(ops.neg), _unary(ops.absolute)
    exp, log, log1p = _unary(ops.exp), _unary(ops.log), _unary(ops.log1p)
    sin, cos, tan = _unary(ops.sin), _unary(ops.cos), _unary(ops.tan)
    sqrt, arctan, erf = _unary(ops.sqrt), _unary(ops.arctan), _unary(ops.erf)
    tanh, sigmoid, softplus = _unary(ops.tanh), _unary(ops.sigmoid), _unary(ops.softplus)
    relu, leaky_relu = _unary(ops.relu), _unary(ops.leaky_relu)

    def __pow__(self, exponent: Any) -> Value:
        return self._pow(exponent) if isinstance(exponent, Value) else self._power(exponent)

    def __pos__(self) -> Value:
        """The node itself. As `conjugate`, this lets `np.var` and `np.std` work."""
        return self

    conjugate = __pos__

    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __eq__(self, other: object) -> bool:
        # Two Values are equal only if they are one node, so that `p in parameters` is right.
        return self is other if isinstance(other, Value) else self.data == other

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return self.data != 0.0

    def __float__(self) -> NoReturn:
        _tell("read", self)
        raise TypeError(
            "turning a Value into a float would cut its gradient: use v.data for the number, "
            "and v.exp() or tg.exp(v) in place of math.exp(v)"
        )

    def __index__(self) -> NoReturn:
        _tell("read", self)
        raise TypeError("a Value is not an int: use int(v.data), or tg.take(xs, v) for xs[v]")

    def __format__(self, spec: str) -> str:
        return format(self._data, spec) if spec else repr(self)

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self._data}, grad={self.grad}{label})"


def topological_order(*roots: Value, since: int = 0) -> list[Value]:
    """The computed nodes that the roots depend on, each after its inputs.

    A node is born after its inputs, so it is enough to find the nodes and sort them by birth.
    Those born before `since` are left out, as leaves are: `tg.grad` needs no older history.
    """
    found = [root for root in dict.fromkeys(roots) if root.op and root._birth >= since]
    seen = set(found)
    for node in found:  # the list grows as we go: no recursion, so no limit on depth
        for source in node._many or (node._a, node._b):
            if source is None or source.op is None or source in seen:
                continue
            if source._birth >= since:
                seen.add(source)
                found.append(source)
    found.sort(key=operator.attrgetter("_birth"))
    return found


def as_value(operand: Any, taker: str = "Value") -> Value:
    """A Value as it is, and a plain number as a constant leaf."""
    if type(operand) is not float:
        if isinstance(operand, Value):
            return operand
        operand = float(operand) if type(operand) is int else as_float(operand, taker)
    leaf = _blank(Value)
    leaf._data, leaf._birth = operand, CONSTANT
    leaf.op, leaf.grad, leaf.label = None, 0.0, ""
    return leaf


def _tell(event: str, *nodes: Value) -> None:
    for watcher in tuple(watchers):
        watcher(event, *nodes)
