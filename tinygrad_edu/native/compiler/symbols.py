"""Symbolic execution runs ordinary Python on a graph's nodes, in place of numbers.

    def elu(x):                              v0 = less 0 x0
        if x > 0:                    →       v1 = exp x0
            return x                         v2 = sub v1 1
        return math.exp(x) - 1               v3 = select v0 x0 v2

This is how the compiler gets each op's value and slopes from the one place where they are written.
It takes in users' own ops and the optimizers' rules in the same way.

Several functions here take a list `to_check`. To that they add each node that is inf or NaN where
eager mode may raise an error.
"""

from __future__ import annotations

import math
import types
from collections.abc import Callable, Iterable, Sequence
from typing import NoReturn

from ... import ops
from ...ops.failures import counted_slopes
from ...support.arguments import as_float
from ...support.errors import TraceError
from .expansions import EXPANSIONS
from .graph import Application, Callback, Graph, Kind, Node

# A back end must know the ops that Python has in C. Every other op is spelled out in these.
PRIMITIVES = {
    op for op in ops.BUILT_IN.values() if isinstance(op.forward, types.BuiltinFunctionType)
}
IN_MATH = {op for op in PRIMITIVES if op.forward.__module__ == "math"}  # and so in C's library

# What these ops are rewritten as would have other slopes at a tie, or 0 × inf at 0.
_KEEP_THEIR_RULE = (ops.pow, ops.power, ops.monomial, ops.largest)
_MOST_PATHS = 16

OnFloats = Callable[..., object]  # a function that was written for floats


def compute(graph: Graph, op: ops.Op, operands: Sequence[Node], to_check: list[Node]) -> Node:
    """Return the node for the value of any op, be it built in or a user's."""
    if not op.is_built_in:
        (value,) = _inline_or_call_back(graph, op, Callback(op.forward, None), operands, to_check)
        node = graph.node("alias", (value,), Application(op, tuple(operands)))
    elif op in EXPANSIONS:
        node = EXPANSIONS[op](graph, operands, to_check)
    else:
        node = graph.apply(op, *operands)
    if op in _KEEP_THEIR_RULE and node.number is None:
        node = graph.node("alias", (node,), Application(op, tuple(operands)))

    if op is ops.div:  # only the divisor can be at fault: a mask of -inf may be divided
        to_check.append(graph.apply(ops.div, graph.one, operands[1]))
    elif op.needs or not op.is_built_in:  # it may raise in eager mode
        to_check.append(node)
    return node


def slopes(graph: Graph, application: Application, out: Node, to_check: list[Node]) -> list[Node]:
    """Return a node for each of an op's partial derivatives. `out` is the node for its value."""
    op, operands = application
    if not op.is_built_in:
        rule = Callback(op.partials, len(operands))
        return _inline_or_call_back(graph, op, rule, (out, *operands), to_check)
    path = _Path(graph, [])  # one run is enough, since a built-in rule has no `if` on a number
    partials = op.partials(*map(path.symbol, (out, *operands)))
    return [path.node(slope) for slope in partials]


def spelled_out(graph: Graph, kind: Kind, operands: Sequence[Node]) -> Node:
    """Return the node for an op such as sigmoid, made of primitives and selects alone."""
    if not isinstance(kind, ops.Op):
        return graph.node(kind, tuple(operands))
    if kind in PRIMITIVES:
        return graph.apply(kind, *operands)
    return inlined(graph, kind.forward, operands, None, [])[0]


def _inline_or_call_back(
    graph: Graph, op: ops.Op, callback: Callback, operands: Sequence[Node], to_check: list[Node]
) -> list[Node]:
    """Return the results of a user's function. If it needs real numbers, Python will run it."""
    found: list[Node] = []
    try:
        first = inlined(graph, callback.function, operands, callback.size, found)
        second = inlined(graph, callback.function, operands, callback.size, found)
    except (Exception, _NeedsNumber):
        return graph.items("python", operands, callback, callback.output_count)
    if first != second:
        raise TraceError(f"the op {op.name} did something different when traced again")
    to_check += found
    return first


def inlined(
    graph: Graph,
    function: OnFloats,
    operands: Sequence[Node],
    size: int | None,
    to_check: list[Node],
) -> list[Node]:
    """Return the nodes for a function's `size` results, or for its one result if that is None.

    At an `if` on a number, the function is run once for each answer, and a select joins the two
    results. That is called if-conversion.
    """
    function = _with_ops_for_math(function)
    paths = 0

    def explore(answers: list[bool]) -> list[Node]:
        """Follow each path that begins with these answers. The last node is the one to check."""
        nonlocal paths
        paths += 1
        if paths > _MOST_PATHS:  # a loop that depends on the numbers has no end of paths
            raise _NeedsNumber
        path = _Path(graph, answers.copy())
        results = as_results(function(*map(path.symbol, operands)), size)
        # x·0 is NaN unless x is finite. So one sum can stand for all of this path's checks.
        zeros = [graph.apply(ops.mul, node, graph.zero) for node in path.to_check]
        nodes = [*map(path.node, results), graph.fold(ops.add, zeros or [graph.zero])]
        # Each further question was answered with True. Go back to try False, from the last one.
        for depth in reversed(range(len(answers), len(path.questions))):
            if_false = explore([*path.answers[:depth], False])
            nodes = [_select(graph, path.questions[depth], a, b) for a, b in zip(nodes, if_false)]
        return nodes

    *results, check = explore([])
    to_check.append(check)
    return results


def as_results(returned: object, size: int | None) -> list[object]:
    """Return what a function gave as a list. That was a bare number if `size` is None."""
    if size is None:
        return [returned]
    if not isinstance(returned, Iterable):
        raise TypeError(f"expected {size} numbers, but got only one")
    return counted_slopes(list(returned), size)


def _select(graph: Graph, condition: Node, if_true: Node, if_false: Node) -> Node:
    if if_true is if_false:
        return if_true
    return graph.node("select", (condition, if_true, if_false))


class _NeedsNumber(BaseException):
    """This is no Exception, so that a user's own `except` cannot turn it into a frozen branch."""


class _Path:
    """This is one run of a function. Its comparisons get these `answers`, and after those, True."""

    def __init__(self, graph: Graph, answers: list[bool]) -> None:
        self.graph = graph
        self.answers = answers
        self.questions: list[Node] = []  # the comparisons that the function has made
        self.to_check: list[Node] = []

    def symbol(self, node: Node) -> _Symbol | float:
        """Return what the function gets in place of a node."""
        number = node.number
        return _Symbol(self, node) if number is None else number

    def node(self, x: object) -> Node:
        """Return the node for something that the function has computed."""
        return x.node if isinstance(x, _Symbol) else self.graph.constant(as_float(x, "an op"))

    def ask(self, comparison: Kind, a: object, b: object) -> bool:
        """Return this run's answer to a comparison."""
        question = self.graph.node(comparison, (self.node(a), self.node(b)))
        if question not in self.questions:
            self.questions.append(question)
            if len(self.answers) < len(self.questions):
                self.answers.append(True)
        if len(self.questions) > _MOST_PATHS:
            raise _NeedsNumber
        return self.answers[self.questions.index(question)]


def _method(op: ops.Op) -> Callable[..., _Symbol | float]:
    """Return a method such as `__sub__`."""
    return lambda self, *others: self.from_op(op, (self, *others))


def _reflected_method(op: ops.Op) -> Callable[..., _Symbol | float]:
    """Return a method such as `__rsub__`, for which the symbol is on the right."""
    return lambda self, other: self.from_op(op, (other, self))


class _Symbol:
    """This stands in for a float. Arithmetic on it adds nodes to the graph."""

    __slots__ = ("node", "path")

    def __init__(self, path: _Path, node: Node) -> None:
        self.path = path
        self.node = node

    def from_op(self, op: ops.Op, operands: Sequence[object]) -> _Symbol | float:
        """Apply an op. `Op.__call__` looks for this method, which a Value has too."""
        path = self.path
        if op in PRIMITIVES and len(operands) != op.partials.__code__.co_argcount - 1:
            raise _NeedsNumber  # as for math.log(x, base), since our log takes only x
        nodes = [path.node(operand) for operand in operands]
        return path.symbol(compute(path.graph, op, nodes, path.to_check))

    __add__ = _method(ops.add)
    __radd__ = _reflected_method(ops.add)
    __sub__ = _method(ops.sub)
    __rsub__ = _reflected_method(ops.sub)
    __mul__ = _method(ops.mul)
    __rmul__ = _reflected_method(ops.mul)
    __pow__ = _method(ops.pow)
    __rpow__ = _reflected_method(ops.pow)
    __truediv__ = _method(ops.div)
    __rtruediv__ = _reflected_method(ops.div)
    __neg__ = _method(ops.neg)
    __abs__ = _method(ops.absolute)

    def __lt__(self, other: object) -> bool:
        return self.path.ask("less", self, other)

    def __gt__(self, other: object) -> bool:
        return self.path.ask("less", other, self)

    def __le__(self, other: object) -> bool:
        return self.path.ask("at_most", self, other)

    def __ge__(self, other: object) -> bool:
        return self.path.ask("at_most", other, self)

    def __eq__(self, other: object) -> bool:
        return self.path.ask("equal", self, other)

    def __bool__(self) -> bool:
        return self != 0.0

    def _refuse(self, *_: object) -> NoReturn:
        raise _NeedsNumber

    __float__ = __hash__ = __repr__ = __format__ = __mod__ = __floordiv__ = __round__ = _refuse
    __class__ = property(lambda self: float)  # so that `isinstance(x, float)` holds


# On an object that it does not know, np.sqrt(x) calls x.sqrt(), and so on.
for _name, _op in ops.BUILT_IN.items():
    setattr(_Symbol, _name, _method(_op))


def _with_ops_for_math(function: OnFloats) -> OnFloats:
    """Return a copy of the function that sees our op `exp` in place of `math.exp`, and so on."""
    if isinstance(function, types.BuiltinFunctionType):
        return _OP_FOR.get(function, function)
    if not isinstance(function, types.FunctionType):
        return function
    names = function.__globals__.copy()
    for name in function.__code__.co_names:
        found = names.get(name)
        if found is math:
            names[name] = _MATH_WITH_OPS
        elif isinstance(found, types.BuiltinFunctionType):
            names[name] = _OP_FOR.get(found, found)
    copy = types.FunctionType(
        function.__code__, names, argdefs=function.__defaults__, closure=function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


# `pow` and `power` both have math.pow. Going through the table makes the choice the same each time.
_OP_FOR: dict[object, OnFloats] = {op.forward: op for op in ops.BUILT_IN.values() if op in IN_MATH}
_MATH_WITH_OPS = types.SimpleNamespace(
    **{name: _OP_FOR.get(x, x) for name, x in vars(math).items() if not name.startswith("_")}
)
