"""The chain rule along a graph's edges, in either direction, without touching any `.grad`.

Each edge carries a slope. Forward mode pushes tangents from the inputs up the edges, and reverse
mode pushes gradients from the outputs down them. On floats, reverse mode is the engine's own
backward pass. All else is `sweep`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from .. import ops
from ..core.clock import CONSTANT, clock
from ..core.listening import is_tracing
from ..engine import NO_GRADIENT, Value, as_value, backpropagate, pass_back, topological_order
from ..ops.failures import checked_result, counted_slopes, op_error


def sweep(edges: Iterable[tuple[Value, Value, Any]], flow: dict[Value, Any]) -> dict[Value, Any]:
    """Add to the flow at each edge's end the flow at its start, times its slope."""
    for start, end, slope in edges:
        if start in flow:  # not a product with 0, which an infinite slope would turn to NaN
            flow[end] = flow.get(end, 0.0) + flow[start] * slope
    return flow


def gradient_of(output: Value, order: list[Value], inputs: Sequence[Value]) -> list[float]:
    """∂output/∂input for each, by the engine. It clears the nodes' `.grad`, so use our own."""
    for leaf in inputs:
        leaf.grad = 0.0
    backpropagate(output, order)
    gradient = [leaf.grad for leaf in inputs]
    for node in (output, *order, *inputs):  # the function may have kept some
        node.grad = 0.0
    return gradient


class Twins(dict[Value, Value]):
    """A copy of some nodes, for a backward pass on the side. Any other node's twin is a leaf."""

    def __init__(self, nodes: Sequence[Value]) -> None:
        self.order = [self.twin_of(node, node.inputs, node.slopes) for node in nodes]

    def twin_of(self, node: Value, inputs: Sequence[Value], slopes: Sequence[float]) -> Value:
        """The node's twin, now with the twins of these inputs, and with these slopes."""
        twin = self[node]
        twin._link(node.op, tuple(map(self.__getitem__, inputs)), slopes)
        return twin

    def __missing__(self, node: Value) -> Value:
        self[node] = twin = Value(0.0)
        return twin


class Edges:
    """The edges into `nodes`, which are in topological order, with the recorded float slopes."""

    def __init__(self, nodes: Sequence[Value]) -> None:
        self.nodes = nodes

    @cached_property
    def upward(self) -> tuple[list[Value], list[Value], list[Any]]:
        """Each edge's source, user and slope. A tuple per edge would keep the collector busy."""
        sources, users, slopes = [], [], []
        for node in self.nodes:
            for source, slope in zip(node.inputs, node.slopes):
                if source.birth != CONSTANT and (slope or is_taken(node, slope)):
                    sources.append(source)
                    users.append(node)
                    slopes.append(slope)
        return sources, users, slopes

    @cached_property
    def twins(self) -> Twins:
        """The graph's copy."""
        return Twins(self.nodes)

    def forward(self, tangents: Mapping[Value, Any], outputs: Sequence[Value]) -> list[Any]:
        """How fast each output moves, when the inputs move at these rates."""
        flow = sweep(zip(*self.upward), dict(tangents))
        return [flow.get(node, 0.0) for node in outputs]

    def reverse(self, output: Value, inputs: Sequence[Value]) -> list[Any]:
        """∂output/∂input, for each input."""
        twins = self.twins
        return gradient_of(twins[output], twins.order, [twins[x] for x in inputs])

    def jacobian(self, outputs: Sequence[Value], inputs: Sequence[Value]) -> Sequence[Any]:
        """A row for each output, by a sweep for each input or each output, whichever are fewer."""
        if len(inputs) < len(outputs):
            return list(zip(*[self.forward({x: 1.0}, outputs) for x in inputs]))
        return [self.reverse(y, inputs) for y in outputs]


class GraphEdges(Edges):
    """Edges whose slopes are Values, so that a sweep builds a graph to differentiate again.

    Only what depends on `variables` gets an edge.
    """

    def __init__(self, nodes: Sequence[Value], variables: Iterable[Value]) -> None:
        super().__init__(nodes)
        self.upward = sources, users, all_slopes = [], [], []
        moving, is_for_any_point = set(variables), is_tracing()
        for node in nodes:
            inputs = node.inputs
            if moving.isdisjoint(inputs):
                continue
            operands = [x.data if x.is_constant and x not in moving else x for x in inputs]
            slopes = symbolic_slopes(node, operands)
            # A trace keeps each branch that another point might take.
            for source, slope, known in zip(
                inputs, slopes, slopes if is_for_any_point else node.slopes
            ):
                if source in moving and (isinstance(known, Value) or is_taken(node, known)):
                    sources.append(source)
                    users.append(node)
                    all_slopes.append(slope)
            moving.add(node)

    def forward(self, tangents: Mapping[Value, Any], outputs: Sequence[Value]) -> list[Any]:
        """How fast each output moves, when the inputs move at these rates."""
        return _swept_as_values(zip(*self.upward), tangents, outputs)

    def reverse(self, output: Value, inputs: Sequence[Value]) -> list[Any]:
        """∂output/∂input, for each input."""
        sources, users, slopes = map(reversed, self.upward)
        return _swept_as_values(zip(users, sources, slopes), {output: 1.0}, inputs)


def _swept_as_values(
    edges: Iterable[Any], seeds: Mapping[Value, Any], wanted: Sequence[Value]
) -> list[Value]:
    flow = sweep(edges, {node: _Products(seed, 1.0) for node, seed in seeds.items()})
    return [as_value(flow[node].total() if node in flow else 0.0) for node in wanted]


class _Products:
    """A sum of products that waits for all its terms, and then becomes one node."""

    __slots__ = ("factors",)

    def __init__(self, a: Any, b: Any) -> None:
        self.factors = [a, b]

    def __add__(self, other: _Products) -> _Products:
        self.factors += other.factors
        return self

    def __radd__(self, zero: float) -> _Products:
        return self

    def __mul__(self, slope: Any) -> _Products:
        return _Products(self.total(), slope)

    def total(self) -> Any:
        self.factors = [_sum_of_products(self.factors), 1.0]
        return self.factors[0]


def is_taken(node: Value, slope: float) -> bool:
    """Whether the input with this slope has a part in the node, unlike the loser of a maximum."""
    return bool(slope) or not (node.op and node.op.selects)


class Share(NamedTuple):
    """What `user` passes back to its input at `position`, whose gradient so far is then `total`."""

    user: Value
    position: int
    gradient: float  # the user's
    amount: float | None  # None on a branch that is not taken
    total: float


def shares(root: Value) -> Iterator[Share]:
    """The additions that `root.backward()` makes, one at a time. No `.grad` changes."""
    order, twins = topological_order(root), Twins([])
    for node in order:
        twins[node].grad = NO_GRADIENT
    twins[root].grad = 1.0
    for user in reversed(order):
        for position, (source, slope) in enumerate(zip(user.inputs, user.slopes)):
            twin = twins.twin_of(user, [source], [slope])  # with this one edge alone
            pass_back([twin])
            is_passed = twin.grad is not NO_GRADIENT and is_taken(user, slope)
            amount = twin.grad * slope if is_passed else None
            yield Share(user, position, twin.grad, amount, twins[source].grad)


def run_on_leaves(
    f: Callable[[list[Value]], Iterable[Any]], point: Sequence[float]
) -> tuple[list[Value], list[Value], Edges]:
    """Run `f` on new leaves. Give those, its outputs, and the float edges of this run alone."""
    start, inputs = next(clock), [Value(number) for number in point]
    outputs = [as_value(out, "each output of f") for out in f(inputs)]
    return inputs, outputs, Edges(topological_order(*outputs, since=start))


def symbolic_slopes(node: Value, operands: Sequence[Any]) -> Sequence[Any]:
    """The rule of `node`'s op, run on Values: each slope is a Value, or a float if it is fixed."""
    assert node.op is not None
    if node.op.is_built_in:
        return node.op.partials(node, *operands)
    try:
        slopes = counted_slopes(node.op.partials(node, *operands), len(operands))
        return [s if isinstance(s, Value) else checked_result(s) for s in slopes]
    except Exception as error:
        raise op_error(error, node.op, operands) from None


def _sum_of_products(factors: list[Any]) -> Any:
    """a₁·b₁ + a₂·b₂ + … for the list a₁, b₁, a₂, b₂, …, in one node at most."""
    if len(factors) == 2:
        a, b = factors
        return b if type(a) is float and a == 1.0 else a if type(b) is float and b == 1.0 else a * b
    fixed = 0.0
    terms, weights = [], []
    for a, b in zip(factors[::2], factors[1::2]):
        if type(a) is float and type(b) is float:
            fixed += a * b
        else:
            terms.append(b if type(a) is float else a)
            weights.append(a if type(a) is float else b)
    if not terms:
        return fixed
    if fixed:
        terms.append(fixed)
        weights.append(1.0)
    if len(terms) == 1:
        return _sum_of_products([terms[0], weights[0]])
    if all(type(weight) is float and weight == 1.0 for weight in weights):
        return terms[0] + terms[1] if len(terms) == 2 else ops.total(*terms)
    return ops.dot(*terms, *weights)
