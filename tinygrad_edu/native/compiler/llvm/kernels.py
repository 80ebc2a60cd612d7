"""This writes a kernel as a function, with each op spelled out in LLVM's instructions.

load a, load b               for each row of the table:
t0 = mul a b                     for each vector of lanes:
t1 = relu t0         →               a = load, b = load, t0 = fmul a, b
store t1                             t1 = select (fcmp t0 > 0), t0, 0
                                     store t1
"""

import math
import operator
from collections.abc import Callable, Sequence

from .... import ops
from ....support.tables import Index
from ..calls import Kernel
from ..graph import EFFECTS, Graph, Kind, Node
from ..rolling import cost
from ..schedule import Schedule
from ..symbols import IN_MATH, spelled_out
from . import elementary
from .assembly import FunctionBuilder, Integer, Register

_MOST_COST_INTERLEAVED = 600  # instructions
_MOST_ADDRESSES_IN_REGISTERS = 8


def kernel_function(
    name: str, kernel: Kernel, schedule: Schedule, only_row: Index | None, may_fuse: bool
) -> FunctionBuilder:
    """Return a function of (memory, table, rows). If it has an `only_row`, that is built in."""
    f = FunctionBuilder(name, "ptr", "ptr", "i64")
    f.may_fuse = may_fuse
    memory, table, rows = f.arguments
    width = schedule.allocator.width
    if not kernel.is_vectorized:
        width = math.gcd(schedule.lanes, width * _vectors_at_once(kernel, may_fuse))

    def run_row(i: Integer, *carried: Register) -> list[Register]:
        entries = table.at(i, kernel.load_count + len(kernel.stores), "i32")
        row = _RowWriter(kernel, schedule, width, memory, entries if only_row is None else only_row)
        return row.write(carried)

    first_carried = [memory.look_up(table, carry.load).load() for carry in kernel.carries]
    f.repeat(rows if only_row is None else 1, run_row, *first_carried)
    return f


def _vectors_at_once(kernel: Kernel, is_training: bool) -> int:
    """With two, one goes on while the other waits for a result. But compiling takes longer."""
    total_cost = sum(cost(instruction.kind) for instruction in kernel.instructions)
    return 1 if is_training or total_cost > _MOST_COST_INTERLEAVED else 2


class _RowWriter:
    """This writes the work for one row of addresses, on `width` lanes at a time."""

    def __init__(
        self,
        kernel: Kernel,
        schedule: Schedule,
        width: int,
        memory: Register,
        addresses: Register | Index,  # a pointer to the row, or the row itself
    ) -> None:
        self.kernel = kernel
        self.schedule = schedule
        self.width = width
        self.memory = memory
        self.addresses = addresses
        self.store_column = {i: column for column, i in enumerate(kernel.stores, kernel.load_count)}
        self.carried: dict[int, Register] = {}  # by the load that they stand in for
        self.pointers: list[Register] = []  # for each column, if there are only a few
        columns = kernel.load_count + len(kernel.stores)
        if columns <= _MOST_ADDRESSES_IN_REGISTERS:
            self.pointers = [self._pointer(column) for column in range(columns)]

    def write(self, carried: Sequence[Register]) -> list[Register]:
        """Write the loop over the lanes. Take what is carried in, and return what is carried on."""
        f, kernel = self.memory.function, self.kernel
        self.carried = {carry.load: x for carry, x in zip(kernel.carries, carried)}
        gradients = kernel.gradient_stores
        values: list[Register] = []

        def run_vector(vector: Integer, *sums: Register) -> list[Register]:
            nonlocal values
            values = self._write_instructions(vector)
            return [total + values[i] for total, i in zip(sums, gradients)]

        # A gradient is summed over all lanes before it is stored. Plain gradient descent adds it
        # to the weight itself, which the later lanes have yet to read.
        zeros = [f.constant(-0.0, width=self.width)] * len(gradients)
        sums = f.repeat(max(1, self.schedule.lanes // self.width), run_vector, *zeros)
        for i, total in zip(gradients, sums):
            pointer = self._pointer(self.store_column[i])
            pointer.add(total if kernel.is_vectorized else total.total())
        return [values[carry.instruction] for carry in kernel.carries]

    def _write_instructions(self, vector: Integer) -> list[Register]:
        """Write the kernel for one vector of lanes, and return the result of each instruction."""
        check = self.memory.at(self.schedule.check)
        # The ops are spelled out in a small graph, whose inputs are the loads. So a value and its
        # slope share whatever they have in common.
        graph = Graph(self.kernel.load_count)
        writer = NodeWriter(lambda leaf: self._load(leaf, vector))
        nodes: list[Node] = []
        values, checked = [], []
        for position, (kind, operands) in enumerate(self.kernel.instructions):
            inputs = [nodes[i] if i >= 0 else graph.inputs[~i] for i in operands]
            if kind == "select" and inputs[0].kind == "input":  # memory holds a truth as 0.0 or 1.0
                inputs[0] = graph.node("less", (graph.zero, inputs[0]))
            nodes.append(inputs[0] if kind in EFFECTS else spelled_out(graph, kind, inputs))
            value = writer.register_for(nodes[-1])
            if kind == "check":
                checked.append(value)
            elif position in self.store_column and kind != "add_gradient":
                if value.scalar == "i1":
                    value = value.as_float()
                self._pointer(self.store_column[position]).at(vector, self.width).store(value)
            values.append(value)
        if checked:
            zero_or_nan = sum(checked[1:], checked[0]) * 0.0  # x·0 is NaN unless x is finite
            pointer = check.at(vector, self.width)
            pointer.add(zero_or_nan.total() if self.kernel.is_vectorized else zero_or_nan)
        return values

    def _load(self, leaf: Node, vector: Integer) -> Register:
        """Return the register for a constant, or for one of the kernel's loads."""
        if leaf.number is not None:
            return self.memory.function.constant(leaf.number, width=self.width)
        if leaf.index in self.carried:
            return self.carried[leaf.index]
        pointer = self._pointer(leaf.index)
        if self.kernel.load_is_vector[leaf.index]:
            return pointer.at(vector, self.width).load(self.width)
        return pointer.load().splat(self.width)

    def _pointer(self, column: int) -> Register:
        if self.pointers:
            return self.pointers[column]
        if isinstance(self.addresses, Register):
            return self.memory.look_up(self.addresses, column)
        return self.memory.at(int(self.addresses[column]))


class NodeWriter:
    """This writes nodes that are made of primitives, each just once. `load` reads a leaf."""

    def __init__(self, load: Callable[[Node], Register]) -> None:
        self.load = load
        self.registers: dict[Node, Register] = {}

    def register_for(self, node: Node) -> Register:
        """Return the register that holds a node. If need be, write it, after its inputs."""
        if node not in self.registers:
            if node.inputs:
                inputs = [self.register_for(source) for source in node.inputs]
                self.registers[node] = _INSTRUCTIONS_FOR[node.kind](*inputs)
            else:
                self.registers[node] = self.load(node)
        return self.registers[node]


def _from_c_library(name: str) -> Callable[..., Register]:
    """Return what writes a call of a C function, such as erf, for each lane in turn."""

    def write(*vectors: Register) -> Register:
        f, width = vectors[0].function, vectors[0].width
        lanes = [[vector.lane(i) for vector in vectors] for i in range(width)]
        return f.vector([f.call_for(numbers[0], name, *numbers) for numbers in lanes])

    return write


def _fusing(series: Callable[[Register], Register]) -> Callable[[Register], Register]:
    """Return what writes a series with fused multiply-adds, which are quicker and round less."""

    def write(x: Register) -> Register:
        before = x.function.may_fuse
        x.function.may_fuse = True
        result = series(x)
        x.function.may_fuse = before
        return result

    return write


# This is instruction selection. A function of `math` that is not named here comes from C.
_INSTRUCTIONS_FOR: dict[Kind, Callable[..., Register]] = {
    **{op: _from_c_library(op.forward.__name__) for op in IN_MATH},
    ops.add: operator.add,
    ops.sub: operator.sub,
    ops.mul: operator.mul,
    ops.div: operator.truediv,
    ops.neg: operator.neg,
    ops.absolute: abs,
    ops.sqrt: lambda x: x.intrinsic("sqrt"),
    ops.exp: _fusing(elementary.exp),
    ops.log: _fusing(elementary.log),
    ops.log1p: _fusing(elementary.log1p),
    ops.tanh: _fusing(elementary.tanh),
    ops.sin: _fusing(elementary.sin),
    ops.cos: _fusing(elementary.cos),
    ops.identity: lambda x: x,
    "alias": lambda x: x,
    "less": operator.lt,
    "at_most": operator.le,
    "equal": Register.equals,
    "select": Register.select,
}
