"""Graph: the one form that every pass takes and gives. It is simplified as it is built."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ... import ops

Special = Literal[
    "input",  # its detail is the column
    "weight",  # its detail is the place in memory
    "constant",  # its detail is the number
    "seed",  # how much this pattern counts toward the gradient
    "alias",  # its input's value. The detail is the Application to differentiate it by, or None
    "product",  # a Matrix times its inputs
    "python",  # a Callback on its inputs
    "scan",  # a loop, which its detail describes
    "item",  # one result of a product, a callback or a scan. The detail says which
    "less",  # these three are true or false, for a select
    "at_most",
    "equal",
    "select",  # its second input if the first is true, and else its third
    "check",  # if its input is not finite, eager mode may have raised an error here
    "add_gradient",  # adds its input to the gradient of the weight at this place
    "add_outer",  # adds to a Matrix's gradient. The inputs are δs and inputs, use by use
]
Kind = ops.Op | Special
EFFECTS = ("check", "add_gradient", "add_outer")
_HIGHEST_MULTIPLIED_POWER = 8


class Matrix(NamedTuple):
    """Weights in `rows` of `columns`, `pitch` apart. A product takes a number for each row, and
    gives one for each column. If it is `turned`, that is the other way round."""

    start: int
    rows: int
    columns: int
    stride: int
    is_transposed: bool = False
    is_backward: bool = False  # it takes gradients, so a lane that holds no pattern must give 0

    @property
    def sizes(self) -> tuple[int, int]:
        """How many numbers a product takes, and how many it gives."""
        return (self.columns, self.rows) if self.is_transposed else (self.rows, self.columns)

    @property
    def output_count(self) -> int:
        """How many numbers a product gives."""
        return self.sizes[1]


class Application(NamedTuple):
    """An op and its operands."""

    op: ops.Op
    operands: tuple[Node, ...]


class Callback(NamedTuple):
    """A user's function that only Python can run. It gives `size` numbers, or None for one."""

    function: Callable[..., Any]
    size: int | None


class Source(NamedTuple):
    """Where a number in the body of a scan comes from, in each turn.

    - "fixed": the one node in `nodes`.
    - "each": one of the `nodes` for each turn.
    - "carried": the one node at first, and from then on what `inner` was in the turn before.
    - "kept": what `inner` was in the same turn of an earlier scan, which is the one node.
    """

    kind: Literal["fixed", "each", "carried", "kept"]
    nodes: tuple[Node, ...]
    inner: Node | None = None


@dataclass(eq=False)
class Scan:
    """A `body` that runs for so many `turns`. Its item `r·turns + t` is result r in turn t."""

    body: Graph
    sources: dict[Node, Source]
    results: list[Node]
    turns: int
    is_backward: bool = False  # the last turn goes first


Detail = float | Matrix | Application | Callback | Scan | None


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One number for each pattern, or an effect."""

    kind: Kind
    inputs: tuple[Node, ...]
    detail: Detail

    @property
    def number(self) -> float | None:
        """A constant's number."""
        return self.detail if self.kind == "constant" else None  # type: ignore[return-value]

    @property
    def index(self) -> int:
        """An input's column, a weight's place, or which item it is."""
        return self.detail  # type: ignore[return-value]


class Graph:
    """`nodes` in an order to compute them in, and the `results`. Equal nodes are made once."""

    def __init__(self, inputs: int = 0) -> None:
        self._known: dict[tuple[Kind, tuple[Node, ...], object], Node] = {}
        self.nodes: list[Node] = []
        self.results: list[Node] = []
        self.inputs = [self.node("input", (), column) for column in range(inputs)]
        self.zero, self.one, self.minus_one = map(self.constant, (0.0, 1.0, -1.0))

    def copy(self) -> Graph:
        """A copy to add nodes to."""
        graph = copy.copy(self)
        graph.nodes, graph._known = self.nodes.copy(), self._known.copy()
        return graph

    def node(self, kind: Kind, inputs: tuple[Node, ...], detail: Detail = None) -> Node:
        """The node with these parts."""
        # As text, -0.0 is not 0.0.
        key = kind, inputs, detail if detail or kind != "constant" else str(detail)
        if (node := self._known.get(key)) is None:
            node = self._known[key] = Node(kind, inputs, detail)
            self.nodes.append(node)
        return node

    def constant(self, number: float) -> Node:
        """The node for a number."""
        return self.node("constant", (), float(number))

    def items(self, kind: Kind, inputs: Sequence[Node], detail: Detail, count: int) -> list[Node]:
        """The results of a product or a callback."""
        whole = self.node(kind, tuple(inputs), detail)
        return [self.node("item", (whole,), i) for i in range(count)]

    def new_input(self) -> Node:
        """One more input."""
        self.inputs = [*self.inputs, self.node("input", (), len(self.inputs))]
        return self.inputs[-1]

    def scan(self, scan: Scan) -> Node:
        """The node for a loop."""
        used = dict.fromkeys(node for source in scan.sources.values() for node in source.nodes)
        return self.node("scan", tuple(used), scan)

    def item_of(self, loop: Node, result: int, turn: int) -> Node:
        """One of a loop's results, in one turn."""
        assert isinstance(loop.detail, Scan)
        return self.node("item", (loop,), result * loop.detail.turns + turn)

    def apply(self, op: ops.Op, *operands: Node) -> Node:
        """The node for a built-in op of up to three inputs."""
        if operands[0].kind == "constant" and all(x.kind == "constant" for x in operands):
            try:
                return self.constant(op.forward(*(x.number for x in operands)))
            except (ArithmeticError, ValueError):
                pass  # leave it to fail when it runs
        simplify = _SIMPLIFICATIONS.get(op)
        return (simplify and simplify(self, *operands)) or self.node(op, operands)

    def fold(self, op: ops.Op, terms: Sequence[Node]) -> Node:
        """Combine terms with a two-input op. Many are halved, so that few wait for one another."""
        terms = list(terms)
        while len(terms) > 4:
            half = len(terms) // 2
            pairs = zip(terms[:half], terms[half:])
            terms = [self.apply(op, a, b) for a, b in pairs] + terms[2 * half :]
        result = terms[0]
        for term in terms[1:]:
            result = self.apply(op, result, term)
        return result


# Each gives a simpler node, or None. Signs move outward, where a sum can absorb them.


def _mul(graph: Graph, a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if x is graph.one:
            return y
        if x is graph.minus_one:
            return graph.apply(ops.neg, y)
        if x.kind is ops.neg and y.number is not None:
            return graph.apply(ops.mul, x.inputs[0], graph.constant(-y.number))
        if x.kind is ops.neg:
            return graph.apply(ops.neg, graph.apply(ops.mul, x.inputs[0], y))
    return None


def _add(graph: Graph, a: Node, b: Node) -> Node | None:
    for x, y in ((a, b), (b, a)):
        if y is graph.zero:
            return x
        if y.kind is ops.neg:
            return graph.apply(ops.sub, x, y.inputs[0])
    return None


def _sub(graph: Graph, a: Node, b: Node) -> Node | None:
    if b is graph.zero:
        return a
    return graph.apply(ops.add, a, b.inputs[0]) if b.kind is ops.neg else None


def _power(graph: Graph, x: Node, exponent: Node) -> Node | None:
    """Small powers become products. What `pow` refuses comes out as inf or NaN."""
    n = exponent.number
    if n is None or not (abs(n) <= _HIGHEST_MULTIPLIED_POWER and 2 * n == math.floor(2 * n)):
        return None
    base, count = (x, abs(n)) if n == int(n) else (graph.apply(ops.sqrt, x), 2 * abs(n))
    base = base if n >= 0 else graph.apply(ops.div, graph.one, base)
    return graph.fold(ops.mul, [base] * int(count) or [graph.one])


def _monomial(graph: Graph, c: Node, x: Node, n: Node) -> Node | None:
    if c.number is None or n.number is None:
        return None
    return graph.apply(ops.mul, c, graph.apply(ops.power, x, n)) if c.number else graph.zero


_SIMPLIFICATIONS: dict[ops.Op, Callable[..., Node | None]] = {
    **{ops.mul: _mul, ops.add: _add, ops.sub: _sub},
    **{ops.pow: _power, ops.power: _power, ops.monomial: _monomial},
    ops.identity: lambda graph, x: x,
    ops.neg: lambda graph, x: x.inputs[0] if x.kind is ops.neg else None,
    ops.absolute: lambda g, x: g.apply(ops.absolute, x.inputs[0]) if x.kind is ops.neg else None,
}
