"""A schedule is a list of these calls. Most are loops over a kernel.

A kernel is straight-line code whose addresses are left open. A table fills them in, row by row:

    load a, load b               a     b     store
    t0 = mul a b                 96    0     128
    t1 = tanh t0                 104   1     136
    store t1                     112   2     144
"""

from typing import NamedTuple

from ...support.tables import Index
from .graph import Callback, Kind, Matrix, Node
from .rolling import BasicBlock


class Instruction(NamedTuple):
    """This is one node of a kernel."""

    kind: Kind
    operands: tuple[int, ...]  # 0, 1, … are earlier instructions, and −1, −2, … the loads 0, 1, …


class Carry(NamedTuple):
    """This load reads what this instruction stored in the row before, so a register can hold it."""

    load: int
    instruction: int


class Kernel(NamedTuple):
    """A kernel loads some numbers, runs its instructions, and stores some of their results."""

    instructions: tuple[Instruction, ...]
    load_is_vector: tuple[bool, ...]  # if not, the load is one number for all lanes, as a weight is
    stores: tuple[int, ...]  # these instructions' results are written to memory
    is_vectorized: bool = False  # its lanes hold neighbouring nodes, in place of several patterns
    carries: tuple[Carry, ...] = ()

    @property
    def load_count(self) -> int:
        """How many loads it has."""
        return len(self.load_is_vector)

    @property
    def gradient_stores(self) -> list[int]:
        """The stores that add to a weight's gradient."""
        return [i for i in self.stores if self.instructions[i].kind == "add_gradient"]


class KernelLoop(NamedTuple):
    """This runs a kernel once for each row of a table."""

    kernel: Kernel
    table: Index  # a row has the addresses of the loads, and then those of the stores

    @property
    def loads(self) -> Index:
        """The table's columns for the loads."""
        return self.table[:, : self.kernel.load_count]

    @property
    def stores(self) -> Index:
        """The table's columns for the stores."""
        return self.table[:, self.kernel.load_count :]


class MatrixProduct(NamedTuple):
    """This multiplies the slots from one address on by a matrix."""

    matrix: Matrix
    inputs: int
    outputs: int


class OuterProducts(NamedTuple):
    """This adds to a matrix's gradient, for all its uses."""

    matrix: Matrix
    factors: list[int]  # two addresses for each use, in the order of `Matrix.outer_factors`


class PythonCall(NamedTuple):
    """This hands the slots from one address on to a user's function."""

    callback: Callback
    inputs: int
    outputs: int
    input_count: int


ScheduledCall = KernelLoop | MatrixProduct | OuterProducts | PythonCall


class Wiring(NamedTuple):
    """This says where each node of a basic block finds its inputs."""

    block: BasicBlock
    operands: list[tuple[int, ...]]  # for each node, numbered as in an Instruction
    loads: list[Node]  # the nodes from outside the block

    def instructions(self) -> tuple[Instruction, ...]:
        """Return the block as a kernel's instructions."""
        return tuple(map(Instruction, [node.kind for node in self.block], self.operands))


def wiring_of(block: BasicBlock) -> Wiring:
    """Number the nodes of a block, and the nodes from outside that it has to load."""
    number_of: dict[Node, int] = {}
    operands = []
    loads: list[Node] = []
    for position, node in enumerate(block):
        for source in node.inputs:
            if source not in number_of:
                loads.append(source)
                number_of[source] = -len(loads)
        operands.append(tuple([number_of[source] for source in node.inputs]))
        number_of[node] = position
    return Wiring(block, operands, loads)
