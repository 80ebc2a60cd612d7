"""A second back end for the compiler: a graph as JavaScript.

All numbers live in one array `m`: the weights, their gradients, and then a slot for each node.
The two loops that matrices need are in playground-programs.js. A program takes exp and the like
from playground-math.js, and a plain function from the browser. erf is in the shell's numbers.js.
"""

import json
from collections.abc import Iterator, Sequence

from .... import ops
from ....core.conveniences import numbers_of
from ....native.compiler.dead_code import pruned
from ....native.compiler.graph import Callback, Graph, Kind, Matrix, Node
from ....native.compiler.layout import WeightLayout
from ....native.compiler.symbols import IN_MATH, spelled_out

_AT_ONCE = 400  # statements: a browser does not optimise a very long function
_EXPRESSIONS: dict[Kind, str] = {
    **{ops.add: "{}+{}", ops.sub: "{}-{}", ops.mul: "{}*{}", ops.div: "{}/{}", ops.neg: "-{}"},
    **{op: f"{{math}}.{op.forward.__name__}({{}})" for op in IN_MATH},
    **{ops.pow: "{math}.pow({},{})", ops.power: "{math}.pow({},{})"},
    **{ops.absolute: "Math.abs({})", ops.erf: "erf({},{math})"},
    **{"less": "+({}<{})", "at_most": "+({}<={})", "equal": "+({}==={})", "select": "{}?{}:{}"},
    "alias": "{}",  # spelling an op out may leave one, as that of a power's slope does
}


def program(graph: Graph, layout: WeightLayout | None = None) -> str:
    """An expression for a `Program`, which takes the graph's inputs and gives its results."""
    graph, size = _in_primitives(pruned(graph)), layout.size if layout else 0
    seed, check, first = 2 * size, 2 * size + 1, 2 * size + 2
    slots = {node: first + column for column, node in enumerate(graph.inputs)}
    start = dict(zip(layout.frozen_addresses.tolist(), numbers_of(layout.frozen))) if layout else {}
    end = first + len(slots)
    for node in graph.nodes:
        if node.kind in ("weight", "seed"):
            slots[node] = seed if node.kind == "seed" else node.index
        elif node.kind == "item":
            slots[node] = slots[node.inputs[0]] + node.index
        elif node.kind != "input":
            slots[node] = end
            end += node.detail.output_count if isinstance(node.detail, Matrix) else 1
        if node.number is not None:
            start[slots[node]] = node.number
    lines = [line for node in graph.nodes for line in _statements(node, slots, size, check)]
    parts = (lines[at : at + _AT_ONCE] for at in range(0, len(lines), _AT_ONCE))
    addresses = {
        **{"size": end, "gradients": size, "seed": seed, "check": check, "inputs": first},
        "results": [slots[node] for node in graph.results],
        "places": layout.trained_addresses.tolist() if layout else [],
        "start": [[slot, float(number)] for slot, number in start.items()],
    }
    functions = ",\n".join(f"(m)=>{{{';'.join(part)}}}" for part in parts)
    return f"new Program({json.dumps(addresses, separators=(',', ':'))},[\n{functions}])"


def function(graph: Graph) -> str:
    """A plain function from a small graph's inputs to its one result."""
    graph = _in_primitives(pruned(graph))
    slots = {node: at for at, node in enumerate(dict.fromkeys([*graph.inputs, *graph.nodes]))}
    constants = (node for node in graph.nodes if node.number is not None)
    lines = [f"m[{slots[node]}]={json.dumps(node.number)}" for node in constants]
    lines += [line for node in graph.nodes for line in _statements(node, slots, 0, 0, "Math")]
    return f"(...m)=>{{{';'.join([*lines, f'return m[{slots[graph.results[0]]}]'])}}}"


def _in_primitives(graph: Graph) -> Graph:
    """The same graph, with each op such as sigmoid spelled out by its own code."""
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


def _statements(
    node: Node, slots: dict[Node, int], gradients: int, check: int, math: str = "PortableMath"
) -> Iterator[str]:
    def table(nodes: Sequence[Node]) -> str:
        return f"[{','.join(str(slots[each]) for each in nodes)}]"

    matrix, operands = node.detail, [f"m[{slots[source]}]" for source in node.inputs]
    if isinstance(matrix, Matrix) and node.kind == "product":
        strides = "{},{}".format(*(matrix.stride, 1)[:: -1 if matrix.is_transposed else 1])
        to = f"{slots[node]},{matrix.output_count}"
        yield f"product(m,{matrix.start},{strides},{table(node.inputs)},{to})"
    elif isinstance(matrix, Matrix):
        for at in range(0, len(node.inputs), matrix.rows + matrix.columns):
            rows, columns = node.inputs[at:][: matrix.rows], node.inputs[at + matrix.rows :]
            sides = f"{table(rows)},{table(columns[: matrix.columns])}"
            yield f"addOuter(m,{gradients + matrix.start},{matrix.stride},{sides})"
    elif node.kind == "add_gradient":
        yield f"m[{gradients + node.index}]+={operands[0]}"
    elif node.kind == "check":  # x·0 is NaN unless x is finite
        yield f"m[{check}]+={operands[0]}*0"
    elif node.kind in _EXPRESSIONS:
        yield f"m[{slots[node]}]={_EXPRESSIONS[node.kind].format(*operands, math=math)}"
