"""The graph is the compiler's intermediate representation (IR), on which the passes work.

It is a list of nodes, in which each comes after its inputs and is assigned just once:

    (x[0] * x[1] + 1).log()     is     v0 = mul x0 x1
                                       v1 = add v0 1
                                       v2 = log v1

A node is optimized while it is being made, in three ways:

    constant folding                       mul 2 3  →  6
    algebraic simplification               mul x0 1  →  x0          (see simplify.py)
    common subexpression elimination       a second `mul x0 x1`  →  v0
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ... import ops
from .simplify import SIMPLIFICATIONS

# A node's kind is a built-in op, or else one of these. Its `detail` holds what else it needs.
Special = Literal[
    # These are leaves.
    "input",  # The detail is its column in a row of data.
    "weight",  # The detail is its address.
    "constant",  # The detail is the number.
    "seed",  # This says how much the pattern counts toward the gradient.
    # This copies its input. It is differentiated as if it were the Application in its detail.
    # With no detail, it stops the gradient, as `detach` does.
    "alias",
    # These have several results, and an "item" picks one.
    "product",  # This multiplies its inputs by the Matrix in its detail.
    "python",  # This hands its inputs to the Callback in its detail.
    "scan",  # This runs the loop in its detail, which is a Scan.
    "item",  # The detail says which result it is.
    # The first three are true or false. `select c a b` is a if c is true, and else b.
    "less",
    "at_most",
    "equal",
    "select",
    # These have a side effect, and no result.
    "check",  # This notes an input that is not finite, where eager mode may raise an error.
    "add_gradient",  # This adds its input to the gradient of the weight whose address it holds.
    "add_outer",  # This adds outer products to a Matrix's gradient: see `outer_factors`.
]
Kind = ops.Op | Special
EFFECTS = ("check", "add_gradient", "add_outer")


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """A node computes one number for each pattern, or has a side effect."""

    kind: Kind
    inputs: tuple[Node, ...]
    detail: Detail

    @property
    def number(self) -> float | None:
        """A constant's number, or None for any other node."""
        return self.detail if isinstance(self.detail, float) else None

    @property
    def index(self) -> int:
        """An input's column, a weight's address, or the position of an item."""
        assert isinstance(self.detail, int)
        return self.detail


class Graph:
    """A graph has `inputs`, `results`, and all its `nodes` in an order to compute them in."""

    def __init__(self, inputs: int = 0) -> None:
        self._existing: dict[tuple[Kind, tuple[Node, ...], object], Node] = {}
        self.nodes: list[Node] = []
        self.results: list[Node] = []
        self.inputs = [self.node("input", (), column) for column in range(inputs)]
        self.zero = self.constant(0.0)
        self.one = self.constant(1.0)
        self.minus_one = self.constant(-1.0)

    def apply(self, op: ops.Op, *operands: Node) -> Node:
        """Return the simplest node for a built-in op of up to three operands."""
        # Most nodes fail the first test, which is quicker than the second.
        if operands[0].kind == "constant" and all(x.kind == "constant" for x in operands):
            try:
                return self.constant(op.forward(*(x.number for x in operands)))
            except (ArithmeticError, ValueError):
                pass  # leave it to fail when it runs
        if op in SIMPLIFICATIONS:
            simpler = SIMPLIFICATIONS[op](self, *operands)
            if simpler is not None:
                return simpler
        return self.node(op, operands)

    def node(self, kind: Kind, inputs: tuple[Node, ...], detail: Detail = None) -> Node:
        """Return the node with these parts. It is added only if the graph has none like it."""
        if detail == 0 and kind == "constant":  # -0.0 equals 0.0, so only their text differs
            key: tuple[Kind, tuple[Node, ...], object] = (kind, inputs, str(detail))
        else:
            key = (kind, inputs, detail)
        node = self._existing.get(key)
        if node is None:
            node = self._existing[key] = Node(kind, inputs, detail)
            self.nodes.append(node)
        return node

    def constant(self, number: float) -> Node:
        """Return the node for a number."""
        return self.node("constant", (), float(number))

    def fold(self, op: ops.Op, terms: Sequence[Node]) -> Node:
        """Combine the terms with an op of two operands, as in a + b + c.

        A long list is combined as a balanced tree, so that the processor can work on many
        terms at once.
        """
        terms = list(terms)
        while len(terms) > 4:
            half = len(terms) // 2
            left_over = terms[2 * half :]
            terms = [self.apply(op, a, b) for a, b in zip(terms[:half], terms[half:])] + left_over
        result = terms[0]
        for term in terms[1:]:
            result = self.apply(op, result, term)
        return result

    def items(self, kind: Kind, inputs: Sequence[Node], detail: Detail, count: int) -> list[Node]:
        """Add a "product" or a "python" node, and return an item for each of its results."""
        producer = self.node(kind, tuple(inputs), detail)
        return [self.node("item", (producer,), i) for i in range(count)]

    def new_input(self) -> Node:
        """Add one more input, and return it."""
        node = self.node("input", (), len(self.inputs))
        self.inputs = [*self.inputs, node]  # a copy of the graph may share the old list
        return node

    def scan(self, scan: Scan) -> Node:
        """Return the node for a loop. Its inputs are all that the loop reads from outside."""
        used = dict.fromkeys(node for source in scan.sources.values() for node in source.nodes)
        return self.node("scan", tuple(used), scan)

    def scan_item(self, loop: Node, result: int, iteration: int) -> Node:
        """Return the node for one of a loop's results, in one iteration."""
        assert isinstance(loop.detail, Scan)
        return self.node("item", (loop,), result * loop.detail.iterations + iteration)

    def copy(self) -> Graph:
        """Return a graph with the same nodes, to which more can be added."""
        graph = copy.copy(self)
        graph.nodes = self.nodes.copy()
        graph._existing = self._existing.copy()
        return graph

    def with_only(self, nodes: list[Node]) -> Graph:
        """Return a graph with the same inputs and results, and only these of the nodes.

        It is meant to be finished, so it has no table of the nodes that exist.
        """
        graph = copy.copy(self)
        graph.nodes = nodes
        graph._existing = {}
        return graph


# These are the details that a node can have.


class Application(NamedTuple):
    """This is an op, applied to some operands."""

    op: ops.Op
    operands: tuple[Node, ...]


class Matrix(NamedTuple):
    """This is a table of weights in memory. Weight [i, j] is at `start` + i·`stride` + j.

    A product takes a number for each row, and gives one for each column. If the matrix
    `is_transposed`, it is the other way round.
    """

    start: int
    rows: int
    columns: int
    stride: int
    is_transposed: bool = False
    is_backward: bool = False  # it takes gradients, so a lane that holds no pattern must give 0

    @property
    def input_count(self) -> int:
        """How many numbers a product takes."""
        return self.columns if self.is_transposed else self.rows

    @property
    def output_count(self) -> int:
        """How many numbers a product gives."""
        return self.rows if self.is_transposed else self.columns

    def transposed(self) -> Matrix:
        """Return the same weights, to be multiplied from the other side."""
        return self._replace(is_transposed=not self.is_transposed)

    def outer_factors(self, inputs: tuple[Node, ...]) -> list[tuple[Node, ...]]:
        """Cut the inputs of an "add_outer" node into vectors.

        Each use of the matrix brings two: one with a number for each row, and then one with a
        number for each column.
        """
        vectors = []
        for start in range(0, len(inputs), self.rows + self.columns):
            middle = start + self.rows
            vectors += [inputs[start:middle], inputs[middle : middle + self.columns]]
        return vectors


class Callback(NamedTuple):
    """This is a user's function that only Python can run."""

    function: Callable[..., object]
    size: int | None  # it gives a tuple of so many numbers, or a bare number if this is None

    @property
    def output_count(self) -> int:
        """How many numbers it gives."""
        return self.size or 1


@dataclass(eq=False)
class Scan:
    """A scan is a loop, which runs the graph of its `body` for so many `iterations`."""

    body: Graph
    sources: dict[Node, Source]  # where each input of the body comes from
    results: list[Node]  # the nodes of the body that are used after the loop
    iterations: int
    is_backward: bool = False  # the last iteration runs first

    def locate(self, item: Node) -> tuple[int, int]:
        """Return which result an item is, and of which iteration. This undoes `scan_item`."""
        return divmod(item.index, self.iterations)


class Source(NamedTuple):
    """This says where an input of a scan's body comes from, in each iteration.

    - "invariant": It is the one node in `nodes`, every time.
    - "per_iteration": There is one of the `nodes` for each iteration.
    - "carried": It is the one node at first, and then what `inner` was in the iteration before.
    - "saved": It is what `inner` was in the same iteration of an earlier scan, the one node.
    """

    kind: Literal["invariant", "per_iteration", "carried", "saved"]
    nodes: tuple[Node, ...]  # these are outside the loop
    inner: Node | None = None  # this is in a body


Detail = int | float | Application | Matrix | Callback | Scan | None


def append_in_order(nodes: Iterable[Node], order: dict[Node, None]) -> None:
    """Append the nodes to an ordered set, each after any of its inputs that the set lacks.

    This is a depth-first search. It keeps its own stack, since a graph can be very deep.
    """
    stack = [node for node in nodes if node not in order]
    stack.reverse()
    while stack:
        for source in stack[-1].inputs:
            if source not in order:
                stack.append(source)
                break
        else:
            order[stack.pop()] = None
