"""Scheduling turns a graph into a list of calls, and gives each number an address.

    v0 = matmul 3→20 x0 x1 x2            1. a matrix product, from the inputs' slots to 20 others
    v1 = add v0[0] w72
    v2 = tanh v1                 →       2. the kernel (load, load, add, tanh, store), in a loop
    v3 = add v0[1] w73                      over a table with 20 rows of addresses
    v4 = tanh v3
    … and 18 more such pairs

A node gets a slot only if it is read outside its own kernel. The others stay in registers.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .calls import (
    Kernel,
    KernelLoop,
    MatrixProduct,
    OuterProducts,
    PythonCall,
    ScheduledCall,
    Wiring,
    wiring_of,
)
from .graph import Callback, Graph, Matrix, Node, Scan
from .layout import WeightLayout
from .rolling import BasicBlock, cost, rolled
from .scan_kernels import ScanKernels
from .single_lane import vectorized, with_carries
from .slots import Allocator, Slots, is_uniform

_LEAVES = ("input", "weight", "constant", "seed", "item")
_MOST_COST_LEFT_UNROLLED = 450  # a graph this small is quickest as one kernel, all in registers


class Schedule(NamedTuple):
    """These are the calls that run a graph, and the addresses that a caller needs to know."""

    calls: list[ScheduledCall]
    allocator: Allocator
    lanes: int
    inputs: int  # the first of the inputs' slots
    input_count: int
    results: int  # the first of the results' slots
    result_count: int
    seed: int
    check: int  # this slot stays 0 for as long as all that is checked is finite
    gradients: int  # a weight's gradient is so far past the weight: at 0, it is added to the weight
    trained_size: int  # how many weights have gradients


def scheduled(
    graph: Graph, layout: WeightLayout, lanes: int, width: int, keeps_gradients_apart: bool
) -> Schedule:
    """Return the schedule for so many `lanes`, on a processor with `width` numbers to a vector.

    Unless it `keeps_gradients_apart`, a gradient is added straight to its weight.
    """
    return _Scheduler(graph, layout, lanes, width, keeps_gradients_apart).run()


class _AlikeBlocks(NamedTuple):
    """These basic blocks can all run on one kernel. A column has a node from each block."""

    kernel: Kernel  # its stores are not yet chosen
    node_columns: list[tuple[Node, ...]]  # one for each instruction
    load_columns: list[tuple[Node, ...]]  # one for each load


class _Scheduler:
    """This holds one graph's schedule while it is being made."""

    def __init__(
        self,
        graph: Graph,
        layout: WeightLayout,
        lanes: int,
        width: int,
        keeps_gradients_apart: bool,
    ) -> None:
        self.graph = graph
        self.lanes = lanes
        self.trained_size = layout.trained_size
        self.allocator = allocator = Allocator(layout.size, width)
        self.gradients = allocator.reserve(layout.trained_size) if keeps_gradients_apart else 0
        self.work: list[Node | ScheduledCall] = []  # in order. The nodes will be cut into kernels
        self.slots = Slots(allocator, lanes, add_copy=self.work.append)
        self.scans = ScanKernels(graph, self.slots)
        self.outputs: dict[Node, int] = {}  # where each product or callback puts its results
        self.check = allocator.reserve(lanes)
        self.seed = allocator.reserve(lanes)

    def run(self) -> Schedule:
        """Place all whose address is dictated, and then cut the other nodes into kernels."""
        inputs = self.slots.new_array(self.graph.inputs)
        for node in self.graph.nodes:
            if node.kind in _LEAVES:
                self._place_leaf(node)
            elif isinstance(node.detail, (Matrix, Callback)):
                self.work.append(self._call_on_arrays(node, node.detail))
            elif isinstance(node.detail, Scan):
                self.work.append(self.scans.as_loop(node, node.detail))
            else:
                self.work.append(node)
        results = self.slots.side_by_side(tuple(self.graph.results))
        return Schedule(
            self._calls(),
            self.allocator,
            self.lanes,
            inputs=inputs,
            input_count=len(self.graph.inputs),
            results=results,
            result_count=len(self.graph.results),
            seed=self.seed,
            check=self.check,
            gradients=self.gradients,
            trained_size=self.trained_size,
        )

    def _place_leaf(self, node: Node) -> None:
        """Note the address of a node that takes no work. The inputs have theirs already."""
        address = self.slots.address
        if node.number is not None:
            address[node] = self.allocator.constant(node.number)
        elif node.kind == "weight":
            address[node] = node.index
        elif node.kind == "seed":
            address[node] = self.seed
        elif node.kind == "item" and node.inputs[0].kind == "scan":
            address[node] = self.scans.address_of(node)
        elif node.kind == "item":
            address[node] = self.outputs[node.inputs[0]] + node.index * self.lanes

    def _call_on_arrays(self, node: Node, detail: Matrix | Callback) -> ScheduledCall:
        """Return the call for a node that needs the slots of its inputs side by side."""
        if isinstance(detail, Matrix) and node.kind == "add_outer":
            factors = detail.outer_factors(node.inputs)
            return OuterProducts(detail, [self.slots.side_by_side(nodes) for nodes in factors])
        inputs = self.slots.side_by_side(node.inputs)
        outputs = self.outputs[node] = self.allocator.reserve(detail.output_count * self.lanes)
        if isinstance(detail, Matrix):
            return MatrixProduct(detail, inputs, outputs)
        return PythonCall(detail, inputs, outputs, len(node.inputs))

    def _calls(self) -> list[ScheduledCall]:
        """Return the work, with each stretch of nodes replaced by loops over kernels."""
        work = list(self._in_blocks())
        loaded: set[Node] = set()
        for item in work:
            if isinstance(item, _AlikeBlocks):
                loaded.update(*item.load_columns)
        return [self._loop(x, loaded) if isinstance(x, _AlikeBlocks) else x for x in work]

    def _in_blocks(self) -> Iterator[ScheduledCall | _AlikeBlocks]:
        """Yield the work in order, with the nodes cut into basic blocks."""
        total_cost = sum(cost(item.kind) for item in self.work if isinstance(item, Node))
        for _, group in itertools.groupby(self.work, type):
            nodes = []
            for item in group:
                if isinstance(item, Node):
                    nodes.append(item)
                else:
                    yield item
            if nodes and total_cost <= _MOST_COST_LEFT_UNROLLED:
                yield from _alike([nodes])
            elif nodes:
                for blocks in rolled(nodes):
                    yield from _alike(blocks)

    def _loop(self, blocks: _AlikeBlocks, loaded: set[Node]) -> KernelLoop:
        """Return the loop that runs these blocks. It stores those nodes that are `loaded`."""
        address = self.slots.address
        load_columns = blocks.load_columns
        store_columns = {}
        for position, nodes in enumerate(blocks.node_columns):
            is_read_elsewhere = not (loaded.isdisjoint(nodes) and address.keys().isdisjoint(nodes))
            if is_read_elsewhere or nodes[0].kind == "add_gradient":
                store_columns[position] = nodes

        # The new addresses run the same way as the others, so that the loop can be vectorized.
        is_falling = self._addresses_fall([*store_columns.values(), *load_columns])
        for nodes in store_columns.values():
            for node in reversed(nodes) if is_falling else nodes:
                if node.kind == "add_gradient":
                    address[node] = self.gradients + node.index
                elif node not in address:
                    address[node] = self.allocator.reserve_slot(self.lanes)

        columns = [*load_columns, *store_columns.values()]
        table = np.array([list(map(address.__getitem__, nodes)) for nodes in columns], np.int64).T
        kernel = blocks.kernel._replace(stores=tuple(store_columns))
        loop = KernelLoop(kernel, table)
        if self.lanes > 1:
            return loop
        return vectorized(loop, self.allocator.width) or with_carries(loop)

    def _addresses_fall(self, columns: Sequence[tuple[Node, ...]]) -> bool:
        """Say whether the first column whose addresses are known to change goes downward."""
        for nodes in columns:
            first = self.slots.address.get(nodes[0])
            last = self.slots.address.get(nodes[-1])
            if first and last and first != last:
                return first > last
        return False


def _alike(blocks: list[BasicBlock]) -> Iterator[_AlikeBlocks]:
    """Group blocks that have the same ops. Some may be wired differently, as the first often is."""

    def signature(wiring: Wiring) -> tuple[list[tuple[int, ...]], list[bool]]:
        return wiring.operands, [not is_uniform(node) for node in wiring.loads]

    for (_, load_is_vector), group in itertools.groupby(map(wiring_of, blocks), signature):
        rows, loads = [], []
        for wiring in group:  # these are not kept, since a large graph has millions
            rows.append(wiring.block)
            loads.append(wiring.loads)
        kernel = Kernel(wiring.instructions(), tuple(load_is_vector), stores=())
        yield _AlikeBlocks(kernel, list(zip(*rows)), list(zip(*loads)))
