"""Running ordinary Python on a graph's nodes, in place of numbers.

This is how native code gets each op's value and rule, and each optimizer's, from the one place
where they are written. It takes in users' own ops the same way.
"""

from __future__ import annotations

import enum
import math
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from ... import ops
from ...ops.failures import counted_slopes
from ...support.arguments import as_float
from ...support.errors import TraceError
from .dead_code import pruned
from .graph import Application, Callback, Graph, Kind, Node

# The ops that a back end must know. Every other is spelled out in these, by its own code.
PRIMITIVES = {op for op in ops.TABLE.values() if isinstance(op.forward, types.BuiltinFunctionType)}
IN_MATH = {op for op in PRIMITIVES if op.forward.__module__ == "math"}  # and so in C's library
_MOST_PATHS = 16
Code = Callable[..., Any]  # written for floats


def compute(graph: Graph, op: ops.Op, operands: Sequence[Node], risks: list[Node]) -> Node:
    """The node for any op. `risks` gains those that must be finite for eager mode not to raise."""
    if not op.is_built_in:
        (value,) = _users(graph, op, operands, None, risks)
        node = graph.node("alias", (value,), Application(op, tuple(operands)))
    elif op in _SPELLED_OUT:
        node = _SPELLED_OUT[op](graph, operands, risks)
    else:
        node = graph.apply(op, *operands)
    if op in (ops.pow, ops.power, ops.monomial, ops.largest) and node.number is None:
        # What it has become would have other slopes at a tie, or 0 × inf at 0.
        node = graph.node("alias", (node,), Application(op, tuple(operands)))
    if op is ops.div:  # only the divisor can be at fault: a mask of -inf may be divided
        risks.append(graph.apply(ops.div, graph.one, operands[1]))
    elif op.needs or not op.is_built_in:  # it may raise in eager mode
        risks.append(node)
    return node


def slopes(graph: Graph, rule: Application, out: Node, risks: list[Node]) -> list[Node]:
    """A node for each of an op's partial derivatives, from its own rule."""
    op, operands = rule
    if not op.is_built_in:
        return _users(graph, op, (out, *operands), len(operands), risks)
    path = _Path(graph, [])
    return list(map(path.node, op.partials(*map(path.symbol, (out, *operands)))))


def spelled_out(graph: Graph, kind: Kind, operands: Sequence[Node]) -> Node:
    """The node for an op, in primitives and selects alone."""
    if not isinstance(kind, ops.Op):
        return graph.node(kind, tuple(operands))
    if kind in PRIMITIVES:
        return graph.apply(kind, *operands)
    return inlined(graph, kind.forward, operands, None, [])[0]


class SettingKind(enum.Enum):
    """This says how compiled code gets one of an optimizer's settings."""

    ZERO = enum.auto()  # it is known to be 0, so its terms are left out
    SHARED = enum.auto()  # it is one number for all the weights
    PER_WEIGHT = enum.auto()  # it is an array, with a number for each weight


class UpdateRule(NamedTuple):
    """This is all that the code for an optimizer's update depends on."""

    function: Code  # such as `optim.SGD.rule`
    settings_type: Callable[..., object]  # such as `optim.SGDSettings`
    setting_kinds: tuple[SettingKind, ...]


def update_graph(rule: UpdateRule) -> Graph:
    """Return the graph from w, g, m, v, the step and the settings, to the new w, m and v."""

    def update(w: object, g: object, m: object, v: object, step: object, *rest: object) -> object:
        return rule.function(w, g, m, v, step, rule.settings_type(*rest))

    graph = Graph(5 + len(rule.setting_kinds))
    given = list(graph.inputs[:5])
    for node, kind in zip(graph.inputs[5:], rule.setting_kinds):
        given.append(graph.zero if kind is SettingKind.ZERO else node)
    graph.results = inlined(graph, update, given, 3, [])
    return pruned(graph)


def one_hot(graph: Graph, index: Node, count: int, risks: list[Node]) -> list[Node]:
    """1 at the index and 0 elsewhere. A bad index matches nothing, which a check then finds."""
    marks = [graph.apply(ops.equals, index, graph.constant(i)) for i in range(count)]
    risks.append(graph.apply(ops.div, graph.one, graph.fold(ops.add, marks)))
    return marks


def _dot(graph: Graph, both: Sequence[Node], risks: list[Node]) -> Node:
    # A bias goes first, so that every product has a sum to fuse with.
    pairs = sorted(zip(both, both[len(both) // 2 :]), key=lambda pair: graph.one not in pair)
    return graph.fold(ops.add, [graph.apply(ops.mul, x, y) for x, y in pairs])


def _logsumexp(graph: Graph, xs: Sequence[Node], risks: list[Node]) -> Node:
    top = graph.node("alias", (graph.fold(ops.maximum, xs),))
    gaps = [graph.apply(ops.sub, x, top) for x in xs]
    # The largest share is 1. It is taken out before the others are added, so that none is lost.
    pairs = [(graph.apply(ops.exp, x), graph.apply(ops.equals, x, graph.zero)) for x in gaps]
    others = graph.fold(ops.add, [graph.apply(ops.sub, *pair) for pair in pairs])
    ties = graph.apply(ops.sub, graph.fold(ops.add, [is_top for _, is_top in pairs]), graph.one)
    result = graph.apply(ops.add, top, graph.apply(ops.log1p, graph.apply(ops.add, others, ties)))
    risks.append(result)  # an infinite input gives NaN here, but not in eager mode
    return result


def _take(graph: Graph, xs_and_index: Sequence[Node], risks: list[Node]) -> Node:
    *xs, index = xs_and_index
    if index.number is not None:
        return xs[int(index.number)]
    marks = zip(one_hot(graph, index, len(xs), risks), xs)
    return graph.fold(ops.add, [graph.apply(ops.where, mark, x, graph.zero) for mark, x in marks])


_SPELLED_OUT: dict[ops.Op, Callable[[Graph, Sequence[Node], list[Node]], Node]] = {
    **{ops.dot: _dot, ops.logsumexp: _logsumexp, ops.take: _take},
    ops.total: lambda graph, xs, _: graph.fold(ops.add, xs),
    ops.largest: lambda graph, xs, _: graph.fold(ops.maximum, xs),
    ops.mean: lambda g, xs, _: g.apply(ops.div, g.fold(ops.add, xs), g.constant(len(xs))),
}


def _users(
    graph: Graph, op: ops.Op, operands: Sequence[Node], size: int | None, risks: list[Node]
) -> list[Node]:
    """A user's value, or `size` slopes: in built-in ops, or from Python if it needs numbers."""
    function, found = op.forward if size is None else op.partials, list[Node]()
    try:
        first, second = (inlined(graph, function, operands, size, found) for _ in range(2))
    except (Exception, _NeedsNumber):
        return graph.items("python", operands, Callback(function, size), size or 1)
    if first != second:
        raise TraceError(f"the op {op.name} did something different when traced again")
    risks += found
    return first


def inlined(
    graph: Graph, function: Code, operands: Sequence[Node], size: int | None, risks: list[Node]
) -> list[Node]:
    """What a function gives: one node, or `size` of them.

    At an `if` on a number, the function is run again for the other way, and a select joins the two.
    """
    function, runs = _with_ops_for_math(function), iter(range(_MOST_PATHS))

    def explore(answers: list[bool]) -> list[Node]:
        next(runs)  # a loop that depends on the numbers has no end of paths
        path = _Path(graph, answers.copy())
        given = function(*map(path.symbol, operands))
        results = [given] if size is None else counted_slopes(given, size)
        risk = [graph.apply(ops.mul, node, graph.zero) for node in path.risks] or [graph.zero]
        joined = [*map(path.node, results), graph.fold(ops.add, risk)]
        for depth in reversed(range(len(answers), len(path.asked))):
            pairs = zip(joined, explore([*path.answers[:depth], False]))
            question = path.asked[depth]
            joined = [a if a is b else graph.node("select", (question, a, b)) for a, b in pairs]
        return joined

    *results, risk = explore([])
    risks.append(risk)
    return results


class _NeedsNumber(BaseException):
    """Not an Exception, so that a user's own `except` cannot turn it into a frozen branch."""


class _Path:
    """One run of a function. Its comparisons get these `answers`, and after those, True."""

    def __init__(self, graph: Graph, answers: list[bool]) -> None:
        self.graph, self.answers = graph, answers
        self.asked: list[Node] = []
        self.risks: list[Node] = []

    def symbol(self, node: Node) -> _Symbol | float:
        return _Symbol(self, node) if node.number is None else node.number

    def node(self, x: object) -> Node:
        return x.node if isinstance(x, _Symbol) else self.graph.constant(as_float(x, "an op"))

    def ask(self, kind: Kind, a: object, b: object) -> bool:
        question = self.graph.node(kind, (self.node(a), self.node(b)))
        if question not in self.asked:
            self.asked.append(question)
            self.answers += [True] * (len(self.asked) - len(self.answers))
        if len(self.asked) > _MOST_PATHS:
            raise _NeedsNumber
        return self.answers[self.asked.index(question)]


def _method(op: ops.Op, order: int = 1) -> Callable[..., _Symbol | float]:
    return lambda *operands: operands[0].from_op(op, operands[::order])


class _Symbol:
    """A node that takes part in arithmetic. `Op.__call__` finds `from_op`, as on a Value."""

    __slots__ = ("node", "path")

    def __init__(self, path: _Path, node: Node) -> None:
        self.path, self.node = path, node

    def from_op(self, op: ops.Op, operands: Sequence[object]) -> _Symbol | float:
        path = self.path
        if op in PRIMITIVES and len(operands) != op.partials.__code__.co_argcount - 1:
            raise _NeedsNumber  # as for math.log(x, base)
        return path.symbol(compute(path.graph, op, list(map(path.node, operands)), path.risks))

    __add__, __radd__ = _method(ops.add), _method(ops.add, -1)
    __sub__, __rsub__ = _method(ops.sub), _method(ops.sub, -1)
    __mul__, __rmul__ = _method(ops.mul), _method(ops.mul, -1)
    __pow__, __rpow__ = _method(ops.pow), _method(ops.pow, -1)
    __truediv__, __rtruediv__ = _method(ops.div), _method(ops.div, -1)
    __neg__, __abs__ = _method(ops.neg), _method(ops.absolute)
    vars().update({name: _method(op) for name, op in ops.TABLE.items()})  # for NumPy's functions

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
    __class__ = property(lambda self: float)  # for `isinstance`


_MATH_AS_OPS = {op.forward: op for op in ops.TABLE.values() if op in IN_MATH}
_MATH = types.SimpleNamespace(
    **{k: _MATH_AS_OPS.get(v, v) for k, v in vars(math).items() if k[0] != "_"}
)


def _with_ops_for_math(function: Code) -> Code:
    """A copy of the function that sees our `exp` for `math.exp`, and so on."""

    def swapped(thing: Any) -> Any:
        is_built_in = isinstance(thing, types.BuiltinFunctionType)
        return _MATH if thing is math else _MATH_AS_OPS.get(thing, thing) if is_built_in else thing

    if not isinstance(function, types.FunctionType):
        return swapped(function)  # type: ignore[no-any-return]
    code, names = function.__code__, function.__globals__
    used = {name: swapped(names[name]) for name in code.co_names if name in names}
    copy = types.FunctionType(code, names | used, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy
