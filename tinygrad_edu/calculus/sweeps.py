"""A sweep applies the chain rule along a graph's edges, without changing any `.grad`.

An edge runs from a node (its source) to a node that uses it (its user), and carries a slope.

- Forward mode starts at one input, and carries a rate of change (a tangent) up the edges. It gives
  one column of the Jacobian.
- Reverse mode starts at one output, and carries a gradient down the edges. It gives one row. This
  is the engine's own backward pass, run on a copy of the graph.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from ..core.clock import CONSTANT, clock
from ..core.pickling import link
from ..engine import NO_GRADIENT, Value, as_value, backpropagate, pass_back, topological_order
from ..support.collector import collector_paused

Derivative = TypeVar("Derivative", float, Value)


class Sweeper(ABC, Generic[Derivative]):
    """A sweeper has a graph's edges. `Edges` gives floats, and `GraphEdges` gives Values."""

    @abstractmethod
    def forward(
        self, tangents: Mapping[Value, float | Derivative], outputs: Sequence[Value]
    ) -> list[Derivative]:
        """Return how fast each output moves, when the inputs move at the rates in `tangents`."""

    @abstractmethod
    def reverse(self, output: Value, inputs: Sequence[Value]) -> list[Derivative]:
        """Return ∂output/∂input for each input."""

    def jacobian(
        self, outputs: Sequence[Value], inputs: Sequence[Value]
    ) -> Sequence[Sequence[Derivative]]:
        """Return a row for each output. Sweep once per input or per output, whichever are fewer."""
        if len(inputs) < len(outputs):
            columns = [self.forward({x: 1.0}, outputs) for x in inputs]
            return list(zip(*columns))
        return [self.reverse(y, inputs) for y in outputs]


class Edges(Sweeper[float]):
    """These are the edges into some nodes, with the slopes that the forward step recorded."""

    def __init__(self, nodes: Sequence[Value]) -> None:
        self.nodes = nodes  # in topological order
        self._is_sparse = True  # until we meet an output that depends on much of the graph

    def forward(self, tangents: Mapping[Value, float], outputs: Sequence[Value]) -> list[float]:
        """Return how fast each output moves, when the inputs move at the rates in `tangents`."""
        rates = self.all_tangents(tangents)
        return [rates.get(node, 0.0) for node in outputs]

    def all_tangents(self, tangents: Mapping[Value, float]) -> dict[Value, float]:
        """Return the rate of every node that depends on the inputs in `tangents`."""
        rates = dict(tangents)
        for source, user, slope in zip(*self._listed):
            if source in rates:  # do not multiply a 0, which an infinite slope would turn to NaN
                rates[user] = rates.get(user, 0.0) + rates[source] * slope
        return rates

    def reverse(self, output: Value, inputs: Sequence[Value]) -> list[float]:
        """Return ∂output/∂input for each input."""
        copies = self._copies
        order = copies.order
        if self._is_sparse:  # then it pays to search for just the nodes under this output
            order = topological_order(copies[output])
            self._is_sparse = len(order) < len(copies.order) / 4
        return gradient_of(copies[output], order, [copies[x] for x in inputs])

    def leaves(self) -> list[Value]:
        """Return the leaves that have an edge, in the order of their first use."""
        sources, _, _ = self._listed
        return list(dict.fromkeys(source for source in sources if source.op is None))

    @cached_property
    def _listed(self) -> tuple[list[Value], list[Value], list[float]]:
        """The edges' sources, users and slopes. A tuple per edge would slow the collector down."""
        sources = []
        users = []
        slopes = []
        for node in self.nodes:
            for source, slope in zip(node.inputs, node.slopes):
                if source.birth != CONSTANT and (slope != 0.0 or is_taken(node, slope)):
                    sources.append(source)
                    users.append(node)
                    slopes.append(slope)
        return sources, users, slopes

    @cached_property
    def _copies(self) -> Copies:
        copies = Copies()
        for node in self.nodes:
            copies.order.append(copies.connect(node, node.inputs, node.slopes))
        return copies


def is_taken(node: Value, slope: float) -> bool:
    """Tell whether the input with this slope has a part in the node, unlike a maximum's loser."""
    return slope != 0.0 or node.op is None or not node.op.selects


def gradient_of(output: Value, order: list[Value], inputs: Sequence[Value]) -> list[float]:
    """Return ∂output/∂input for each input, by the engine's backward pass through `order`.

    This clears the `.grad` of all these nodes, so they must be our own, and not the user's.
    """
    for leaf in inputs:
        leaf.grad = 0.0
    backpropagate(output, order)
    gradient = [leaf.grad for leaf in inputs]
    for node in (output, *order, *inputs):  # the user's function may have kept some of them
        node.grad = 0.0
    return gradient


class Copies(dict[Value, Value]):
    """This maps each node to a copy, on which a backward pass leaves the real `.grad` alone.

    A copy is made when it is first looked up, and is a leaf until it is connected.
    """

    def __init__(self) -> None:
        self.order: list[Value] = []  # the copies to run the backward pass through

    def __missing__(self, node: Value) -> Value:
        copy = self[node] = Value(0.0)  # the backward pass needs no data
        return copy

    def connect(self, node: Value, inputs: Sequence[Value], slopes: Sequence[float]) -> Value:
        """Give the node's copy the copies of these inputs, with these slopes, and return it."""
        copy = self[node]
        link(copy, node.op, tuple(map(self.__getitem__, inputs)), slopes)
        return copy


class Share(NamedTuple):
    """A share is what one node passes back to one of its inputs: its gradient × that slope."""

    user: Value
    position: int  # the share goes to `user.inputs[position]`
    gradient: float  # the user's own gradient
    amount: float | None  # None on a branch that is not taken
    total: float  # the input's gradient so far, with this share added


def shares(root: Value) -> Iterator[Share]:
    """Yield the additions that `root.backward()` would make, one at a time. No `.grad` changes."""
    order = topological_order(root)
    copies = Copies()
    for node in order:
        copies[node].grad = NO_GRADIENT
    copies[root].grad = 1.0
    for user in reversed(order):
        for position, (source, slope) in enumerate(zip(user.inputs, user.slopes)):
            copy = copies.connect(user, [source], [slope])  # it has just this one edge, for now
            pass_back([copy])
            is_passed = copy.grad is not NO_GRADIENT and is_taken(user, slope)
            amount = copy.grad * slope if is_passed else None
            yield Share(user, position, copy.grad, amount, copies[source].grad)


@collector_paused
def run_on_leaves(
    f: Callable[[list[Value]], Iterable[object]], point: Sequence[float]
) -> tuple[list[Value], list[Value], Edges]:
    """Run `f` on new leaves. Return those, its outputs, and the edges that this run made."""
    start = next(clock)
    inputs = [Value(number) for number in point]
    outputs = [as_value(out, "each output of f") for out in f(inputs)]
    return inputs, outputs, Edges(topological_order(*outputs, since=start))
