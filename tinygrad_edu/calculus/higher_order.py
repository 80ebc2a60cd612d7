"""These sweeps have Values for slopes, so their result is a graph that can be differentiated again.

Take y = x · x. The rule of `mul`, run on Values, gives the slopes (x, x): the node x itself, and
not its number. A reverse sweep then builds the node x + x. That is dy/dx as a function of x, and a
sweep through this new graph gives the second derivative, 2.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from .. import ops
from ..core.listening import is_tracing
from ..engine import Operand, Value, as_value
from ..ops.failures import checked_result, counted_slopes, op_error
from .sweeps import Sweeper, is_taken

Edge = tuple[Value, Value, Operand]  # where it starts, where it ends, and its slope
Product = tuple[Operand, Operand]  # two factors that have not been multiplied yet


class GraphEdges(Sweeper[Value]):
    """These are the edges into those `nodes` that depend on the `variables`, with Value slopes."""

    def __init__(self, nodes: Sequence[Value], variables: Iterable[Value]) -> None:
        self.edges: list[Edge] = []  # each runs from a source to its user
        varying = set(variables)  # the nodes that depend on them will join it
        for_any_point = is_tracing()
        for node in nodes:
            inputs = node.inputs
            if varying.isdisjoint(inputs):
                continue
            operands = [x.data if x.is_constant and x not in varying else x for x in inputs]
            slopes = symbolic_slopes(node, operands)
            # A branch that is not taken here gets no edge. But `jit` replays a trace at other
            # points, so there a branch is dropped only if its slope is 0 everywhere.
            slopes_here = slopes if for_any_point else node.slopes
            for source, slope, here in zip(inputs, slopes, slopes_here):
                if source in varying and (isinstance(here, Value) or is_taken(node, here)):
                    self.edges.append((source, node, slope))
            varying.add(node)

    def forward(self, tangents: Mapping[Value, Operand], outputs: Sequence[Value]) -> list[Value]:
        """Return how fast each output moves, when the inputs move at the rates in `tangents`."""
        return _sweep(self.edges, tangents, outputs)

    def reverse(self, output: Value, inputs: Sequence[Value]) -> list[Value]:
        """Return ∂output/∂input for each input."""
        downward = ((user, source, slope) for source, user, slope in reversed(self.edges))
        return _sweep(downward, {output: 1.0}, inputs)


def symbolic_slopes(node: Value, operands: Sequence[object]) -> Sequence[Operand]:
    """Run the rule of the node's op on Values. Each slope is a Value, or a float if it is fixed."""
    assert node.op is not None
    if node.op.is_built_in:
        return node.op.partials(node, *operands)
    try:
        slopes = counted_slopes(node.op.partials(node, *operands), len(operands))
        return [slope if isinstance(slope, Value) else checked_result(slope) for slope in slopes]
    except Exception as error:
        raise op_error(error, node.op, operands) from None


def _sweep(
    edges: Iterable[Edge], seeds: Mapping[Value, Operand], wanted: Sequence[Value]
) -> list[Value]:
    """Carry derivatives from the `seeds` along the edges, and return those of the `wanted` nodes.

    A node's derivative is a sum with one product for each edge that arrives. We collect all of its
    products before adding them up, so that the sum is one node and not a chain.
    """
    products: dict[Value, list[Product]] = {node: [(seed, 1.0)] for node, seed in seeds.items()}

    def derivative(node: Value) -> Operand:
        total = _sum_of_products(products[node])
        products[node] = [(total, 1.0)]  # the next edge that leaves this node reuses the sum
        return total

    for start, end, slope in edges:
        if start in products:
            products.setdefault(end, []).append((derivative(start), slope))
    return [as_value(derivative(node) if node in products else 0.0) for node in wanted]


def _sum_of_products(products: Sequence[Product]) -> Operand:
    """Return a₁·b₁ + a₂·b₂ + …, in one new node at most."""
    if len(products) == 1:
        return _times(*products[0])
    constant = 0.0
    terms: list[Operand] = []
    weights: list[Operand] = []
    for a, b in products:
        if type(a) is float and type(b) is float:
            constant += a * b
        elif type(a) is float:
            terms.append(b)
            weights.append(a)
        else:
            terms.append(a)
            weights.append(b)
    if not terms:
        return constant
    if constant != 0.0:
        terms.append(constant)
        weights.append(1.0)
    if len(terms) == 1:
        return _times(terms[0], weights[0])
    if not all(type(weight) is float and weight == 1.0 for weight in weights):
        return ops.dot(*terms, *weights)
    return terms[0] + terms[1] if len(terms) == 2 else ops.total(*terms)


def _times(a: Operand, b: Operand) -> Operand:
    """Return a·b, without making a node for a factor of 1."""
    if type(a) is float and a == 1.0:
        return b
    if type(b) is float and b == 1.0:
        return a
    return a * b
