"""A kernel's code: its steps, spelled out in primitives, for each row of a table of addresses."""

import math
import operator
from collections.abc import Callable, Sequence

from .... import ops
from .. import symbols
from ..graph import EFFECTS, Graph, Kind, Node
from ..layout import Places
from ..schedule import Kernel, Schedule
from ..symbols import spelled_out
from . import elementary
from .assembly import Function, Index, Register

Emit = Callable[..., Register]


def _from_c(name: str) -> Emit:
    """A function of the C library, lane by lane."""

    def emit(*xs: Register) -> Register:
        function, lanes = xs[0].function, [[x.lane(i) for x in xs] for i in range(xs[0].width)]
        return function.gathered([function.call(name, *lane, gives=lane[0]) for lane in lanes])

    return emit


def _fusing(emit: Emit) -> Emit:
    """Inside a series, a product and a sum may be rounded once, as one instruction."""

    def fused(x: Register) -> Register:
        flags, x.function.flags = x.function.flags, " contract"
        result, x.function.flags = emit(x), flags
        return result

    return fused


_IN_SERIES = ("exp", "log", "log1p", "tanh", "sin", "cos")
PRIMITIVES: dict[Kind, Emit] = {
    **{op: _from_c(op.forward.__name__) for op in symbols.IN_MATH},
    **{op: op.forward for op in (ops.add, ops.sub, ops.mul, ops.div, ops.neg)},  # type: ignore[misc]
    **{ops.TABLE[name]: _fusing(getattr(elementary, name)) for name in _IN_SERIES},
    **{"less": operator.lt, "at_most": operator.le, "equal": Register.equals},
    **{"select": Register.select, ops.absolute: abs, ops.sqrt: lambda x: x.intrinsic("sqrt")},
    "alias": lambda x: x,
    ops.identity: lambda x: x,
}


def emitted(node: Node, known: dict[Node, Register], leaf: Callable[[Node], Register]) -> Register:
    """The register for a node of primitives. What it needs, if not yet `known`, comes first."""
    if node not in known:
        inputs = [emitted(each, known, leaf) for each in node.inputs]
        known[node] = PRIMITIVES[node.kind](*inputs) if inputs else leaf(node)
    return known[node]


def loop_function(
    name: str, kernel: Kernel, plan: Schedule, only: Places | None, flags: str, at_once: int
) -> Function:
    """A function of (memory, table, rows). A kernel that has `only` one row has it built in.

    It works on so many vectors `at_once`, so that one goes on while another waits for a result.
    """
    f = Function(name, "ptr", "ptr", "i64")
    f.flags, (memory, table, rows) = flags, f.arguments
    columns = len(kernel.loads) + len(kernel.stores)
    width = plan.width if kernel.is_across else math.gcd(plan.lanes, plan.width * at_once)
    adds = [step for step in kernel.stores if kernel.steps[step][0] == "add_gradient"]

    def row(i: Index, *carried: Register) -> Sequence[Register]:
        entries = table.at(i, columns, "i32")
        in_registers = {load: x for (load, _), x in zip(kernel.carried, carried)}
        values: list[Register] = []

        def find(column: int) -> Register:
            return memory.look_up(entries, column) if only is None else memory.at(int(only[column]))

        # A few addresses can stay in registers.
        address = find if columns > 8 else [*map(find, range(columns))].__getitem__

        def vector(lane: Index, *sums: Register) -> Sequence[Register]:
            values[:] = _steps(kernel, width, lane, address, in_registers, memory.at(plan.check))
            return [total + values[step] for total, step in zip(sums, adds)]

        # A gradient is summed over the lanes first, since plain descent adds it to the weight.
        zeros = [f.constant(-0.0, width=width)] * len(adds)
        for step, total in zip(adds, f.repeat(max(1, plan.lanes // width), vector, *zeros)):
            place = address(len(kernel.loads) + kernel.stores.index(step))
            place.add(total if kernel.is_across else total.total())
        return [values[step] for _, step in kernel.carried]

    first = [memory.look_up(table, load).load() for load, _ in kernel.carried]
    f.repeat(1 if only is not None else rows, row, *first)
    return f


def _steps(
    kernel: Kernel,
    width: int,
    lane: Index,
    address: Callable[[int], Register],
    in_registers: dict[int, Register],
    check: Register,
) -> list[Register]:
    """Emit the steps for one vector, and give their values."""
    graph, nodes, known = Graph(len(kernel.loads)), list[Node](), dict[Node, Register]()
    values, checked = [], []
    stores = {step: column for column, step in enumerate(kernel.stores, len(kernel.loads))}

    def leaf(node: Node) -> Register:
        if not isinstance(column := node.detail, int):
            return check.function.constant(node.number or 0.0, width=width)
        if column in in_registers:
            return in_registers[column]
        if kernel.loads[column]:
            return address(column).at(lane, width).load(width)
        return address(column).load().spread(width)

    for step, (kind, operands) in enumerate(kernel.steps):
        inputs = [nodes[i] if i >= 0 else graph.inputs[~i] for i in operands]
        if kind == "select" and inputs[0].kind == "input":  # its condition comes from memory
            inputs[0] = graph.node("less", (graph.zero, inputs[0]))
        nodes.append(inputs[0] if kind in EFFECTS else spelled_out(graph, kind, inputs))
        value = emitted(nodes[-1], known, leaf)
        if kind == "check":
            checked.append(value)
        elif step in stores and kind != "add_gradient":
            value = value.cast("uitofp", "double") if value.scalar == "i1" else value
            address(stores[step]).at(lane, width).store(value)
        values.append(value)
    if checked:
        zero = sum(checked[1:], checked[0]) * 0.0  # or NaN, for what is not finite
        check.at(lane, width).add(zero.total() if kernel.is_across else zero)
    return values
