"""This is a second back end for the compiler: it writes a graph as JavaScript.

All numbers live in one array `m`, and each node is one statement, such as `m[9]=m[2]*m[8]`.

The two loops that matrices need are in playground-programs.js. A `program` takes exp and the like
from playground-math.js, and a plain `function` from the browser. erf is in the shell's numbers.js.
"""

import json
from collections.abc import Iterator, Sequence

from .... import ops
from ....core.conveniences import numbers_of
from ....native.compiler.dead_code import pruned
from ....native.compiler.graph import Callback, Graph, Kind, Matrix, Node
from ....native.compiler.layout import WeightLayout
from ....native.compiler.symbols import IN_MATH, spelled_out

_STATEMENTS_PER_FUNCTION = 400  # a browser does not optimise a very long function
# Each {} takes an operand, and {math} the name of the object that has exp and the like.
_EXPRESSIONS: dict[Kind, str] = {
    ops.add: "{}+{}",
    ops.sub: "{}-{}",
    ops.mul: "{}*{}",
    ops.div: "{}/{}",
    ops.neg: "-{}",
    **{op: "{math}." + op.forward.__name__ + "({})" for op in IN_MATH},
    ops.pow: "{math}.pow({},{})",
    ops.power: "{math}.pow({},{})",
    ops.absolute: "Math.abs({})",
    ops.erf: "erf({},{math})",
    "less": "+({}<{})",  # the + turns true and false into 1 and 0
    "at_most": "+({}<={})",
    "equal": "+({}==={})",
    "select": "{}?{}:{}",
    "alias": "{}",  # spelling an op out may leave one, as that of a power's slope does
}


def program(graph: Graph, layout: WeightLayout | None = None) -> str:
    """Return an expression that makes a `Program`, from the graph's inputs to its results."""
    graph = _in_primitives(graph)
    memory = _Memory(graph, layout.size if layout else 0)
    start: dict[int, float] = {}  # the numbers that never change, by address
    if layout:
        start.update(zip(layout.frozen_addresses.tolist(), numbers_of(layout.frozen)))
    start.update((memory.address[x], x.number) for x in graph.nodes if x.number is not None)
    addresses = {
        "size": memory.size,
        "gradients": memory.gradients,
        "seed": memory.seed,
        "check": memory.check,
        "inputs": memory.inputs,
        "results": [memory.address[node] for node in graph.results],
        "places": layout.trained_addresses.tolist() if layout else [],
        "start": [[address, float(number)] for address, number in start.items()],
    }
    statements = [text for node in graph.nodes for text in _statements(node, memory)]
    functions = []
    for first in range(0, len(statements), _STATEMENTS_PER_FUNCTION):
        body = ";".join(statements[first : first + _STATEMENTS_PER_FUNCTION])
        functions.append("(m)=>{" + body + "}")
    parts = ",\n".join(functions)
    return f"new Program({json.dumps(addresses, separators=(',', ':'))},[\n{parts}])"


def function(graph: Graph) -> str:
    """Return a plain function, from a small graph's inputs to its one result."""
    graph = _in_primitives(graph)
    # `m` starts as the list of arguments, and grows.
    nodes = dict.fromkeys([*graph.inputs, *graph.nodes])
    address = {node: index for index, node in enumerate(nodes)}
    statements = []
    for node in graph.nodes:
        if node.number is not None:
            statements.append(f"m[{address[node]}]={json.dumps(node.number)}")
    for node in graph.nodes:
        if node.kind in _EXPRESSIONS:
            statements.append(_assignment(node, address, "Math"))
    statements.append(f"return m[{address[graph.results[0]]}]")
    return "(...m)=>{" + ";".join(statements) + "}"


class _Memory:
    """This says where each number of a program lies in `m`.

    In order, `m` has the weights, their `gradients`, the `seed` of the backward pass, the `check`
    that turns NaN if any op has no finite answer, the `inputs`, and then the other nodes.
    """

    def __init__(self, graph: Graph, weight_count: int) -> None:
        self.gradients = weight_count
        self.seed = 2 * weight_count
        self.check = self.seed + 1
        self.inputs = self.check + 1
        self.address = {node: self.inputs + index for index, node in enumerate(graph.inputs)}
        self.size = self.inputs + len(graph.inputs)
        for node in graph.nodes:
            if node.kind == "weight":
                self.address[node] = node.index
            elif node.kind == "seed":
                self.address[node] = self.seed
            elif node.kind == "item":  # it is one of the results of a matrix product
                self.address[node] = self.address[node.inputs[0]] + node.index
            elif node.kind != "input":
                self.address[node] = self.size
                self.size += node.detail.output_count if isinstance(node.detail, Matrix) else 1

    def list_of(self, nodes: Sequence[Node]) -> str:
        """Return a JavaScript array of these nodes' addresses."""
        return f"[{','.join(str(self.address[node]) for node in nodes)}]"


def _in_primitives(graph: Graph) -> Graph:
    """Return the same graph, with each op such as sigmoid spelled out by its own code."""
    graph = pruned(graph)
    plain = Graph(len(graph.inputs))
    new: dict[Node, Node] = {}
    for node in graph.nodes:
        inputs = tuple(new[source] for source in node.inputs)
        if isinstance(node.detail, Callback):
            raise ValueError(
                "one of your own ops can run only in Python, and so not on a page. Write it in "
                "arithmetic, ifs, tg. ops and the math functions of the same names"
            )
        if node.kind == "alias":
            new[node] = inputs[0]
        elif isinstance(node.kind, ops.Op):
            new[node] = spelled_out(plain, node.kind, inputs)
        else:
            new[node] = plain.node(node.kind, inputs, node.detail)
    plain.results = [new[node] for node in graph.results]
    return pruned(plain)


def _statements(node: Node, memory: _Memory) -> Iterator[str]:
    """Yield a node's statements. A number that is already in memory needs none."""
    if isinstance(node.detail, Matrix):
        if node.kind == "product":
            yield _product(node, node.detail, memory)
        else:
            yield from _outer_products(node, node.detail, memory)
    elif node.kind == "add_gradient":
        yield f"m[{memory.gradients + node.index}]+=m[{memory.address[node.inputs[0]]}]"
    elif node.kind == "check":  # x·0 is NaN unless x is finite
        yield f"m[{memory.check}]+=m[{memory.address[node.inputs[0]]}]*0"
    elif node.kind in _EXPRESSIONS:
        yield _assignment(node, memory.address, "PortableMath")


def _assignment(node: Node, address: dict[Node, int], math: str) -> str:
    operands = [f"m[{address[source]}]" for source in node.inputs]
    return f"m[{address[node]}]={_EXPRESSIONS[node.kind].format(*operands, math=math)}"


def _product(node: Node, matrix: Matrix, memory: _Memory) -> str:
    """Return the call that multiplies a matrix of weights by the node's inputs."""
    # These are the steps through the matrix from one input to the next, and one result to the next.
    strides = f"1,{matrix.stride}" if matrix.is_transposed else f"{matrix.stride},1"
    results = f"{memory.address[node]},{matrix.output_count}"
    return f"product(m,{matrix.start},{strides},{memory.list_of(node.inputs)},{results})"


def _outer_products(node: Node, matrix: Matrix, memory: _Memory) -> Iterator[str]:
    """Yield a call for each use of a matrix, which adds that use's share to its gradient.

    For each use, the node's inputs have a factor for each row, and then one for each column.
    """
    per_use = matrix.rows + matrix.columns
    for first in range(0, len(node.inputs), per_use):
        factors = node.inputs[first : first + per_use]
        rows = memory.list_of(factors[: matrix.rows])
        columns = memory.list_of(factors[matrix.rows :])
        yield f"addOuter(m,{memory.gradients + matrix.start},{matrix.stride},{rows},{columns})"
