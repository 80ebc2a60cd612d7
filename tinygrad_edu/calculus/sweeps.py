"""The chain rule as a sweep along a graph's edges, in either direction.

Each edge carries a slope. Forward mode pushes tangents from the inputs up the edges; reverse
mode pushes gradients from the outputs down them. It is one loop, with the ends swapped.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from .. import ops
from ..engine import CONSTANT, Value, as_value, clock, topological_order
from ..errors import checked_result, counted_slopes, op_error


class Edges:
    """The edges into `nodes`, which are in topological order, with the recorded float slopes."""

    def __init__(self, nodes: Sequence[Value]) -> None:
        # Three parallel lists, since a tuple per edge would keep the garbage collector busy.
        self.sources: list[Value] = []
        self.users: list[Value] = []
        self.slopes: list[Any] = []
        sources, users, slopes = self.sources, self.users, self.slopes
        for node in nodes:
            if node._many is not None:
                sources += node._many
                users += (node,) * len(node._many)
                slopes += node._slopes
                continue
            if node._a._birth != CONSTANT:
                sources.append(node._a)
                users.append(node)
                slopes.append(node._slope_a)
            if node._b is not None and node._b._birth != CONSTANT:
                sources.append(node._b)
                users.append(node)
                slopes.append(node._slope_b)

    def forward(self, tangents: Mapping[Value, Any], outputs: Sequence[Value]) -> list[Any]:
        """How fast each output moves, when the inputs move at these rates."""
        return self._sweep(zip(self.sources, self.users, self.slopes), tangents, outputs)

    def reverse(self, output: Value, inputs: Sequence[Value]) -> list[Any]:
        """∂output/∂input, for each input."""
        edges = zip(reversed(self.users), reversed(self.sources), reversed(self.slopes))
        return self._sweep(edges, {output: 1.0}, inputs)

    def _sweep(
        self, edges: Iterable[Any], seeds: Mapping[Value, Any], wanted: Sequence[Value]
    ) -> list[Any]:
        flow = dict(seeds)
        for start, end, slope in edges:
            if start in flow:  # not a product with 0, which an infinite slope would turn to NaN
                flow[end] = flow.get(end, 0.0) + flow[start] * slope
        return [flow.get(node, 0.0) for node in wanted]


class GraphEdges(Edges):
    """Edges whose slopes are Values, so that a sweep builds a graph to differentiate again.

    Only what depends on `variables` gets an edge. A slope that is a plain float is the same at
    every point, and only such a slope is folded: a Value that happens to be 0 or 1 is kept.
    """

    def __init__(self, nodes: Sequence[Value], variables: Iterable[Value]) -> None:
        super().__init__(())
        moving = set(variables)
        for node in nodes:
            inputs = node.inputs
            if moving.isdisjoint(inputs):
                continue
            operands = [x._data if x.is_constant and x not in moving else x for x in inputs]
            for source, slope in zip(inputs, symbolic_slopes(node, operands)):
                if source in moving and (type(slope) is not float or slope != 0.0):
                    self.sources.append(source)
                    self.users.append(node)
                    self.slopes.append(slope)
            moving.add(node)

    def _sweep(
        self, edges: Iterable[Any], seeds: Mapping[Value, Any], wanted: Sequence[Value]
    ) -> list[Any]:
        arriving = {node: [seed, 1.0] for node, seed in seeds.items()}  # factors, pair by pair
        flow: dict[Value, Any] = {}
        for start, end, slope in edges:
            if start in arriving:  # its first edge comes after all that lead to it
                flow[start] = _sum_of_products(arriving.pop(start))
            if start in flow:
                arriving.setdefault(end, []).extend((flow[start], slope))
        for node in wanted:
            if node not in flow:
                flow[node] = _sum_of_products(arriving.get(node, []))
        return [as_value(flow[node]) for node in wanted]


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
