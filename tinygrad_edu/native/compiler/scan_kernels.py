"""This schedules a scan. Its body becomes a kernel, with a row of addresses for each iteration.

    y = x0                               load y    load x1    store y
    repeat 3 times:              →       x0's      x1's       200
        y = sin(y · x1)                  200       x1's       208
                                         208       x1's       216

A node of the body that is read in another iteration, or after the loop, is *saved*: it has a slot
for each iteration.
"""

import numpy as np

from ...support.tables import Index
from .calls import Kernel, KernelLoop, wiring_of
from .graph import Graph, Node, Scan, append_in_order
from .single_lane import with_carries
from .slots import Slots, copy_of, is_uniform


class ScanKernels:
    """This schedules the scans of one graph, and knows where they have saved their numbers."""

    def __init__(self, graph: Graph, slots: Slots) -> None:
        self.slots = slots
        self.to_save = _nodes_to_save(graph)
        # For a scan and a node of its body, this has the address in each iteration.
        self.saved: dict[tuple[Node, Node], Index] = {}

    def as_loop(self, loop: Node, scan: Scan) -> KernelLoop:
        """Return the call that runs a scan."""
        lanes, to_save = self.slots.lanes, self.to_save[loop]
        nodes = _nodes_to_compute(scan, to_save)
        # A kernel stores only what an instruction gives. So what is merely loaded is copied.
        to_copy = [node for node in to_save if node not in nodes]
        wiring = wiring_of([*nodes, *map(copy_of, to_copy)])
        position_of = {node: position for position, node in enumerate([*nodes, *to_copy])}
        kernel = Kernel(
            wiring.instructions(),
            load_is_vector=tuple(_is_vector(scan, node) for node in wiring.loads),
            stores=tuple(position_of[node] for node in to_save),
        )

        for node in to_save:
            start = self.slots.allocator.reserve(scan.iterations * lanes)
            self.saved[loop, node] = start + np.arange(scan.iterations) * lanes
        columns = [self._load_addresses(loop, scan, node) for node in wiring.loads]
        columns += [self.saved[loop, node] for node in to_save]
        table = np.array(columns, np.int64).T
        call = KernelLoop(kernel, table[::-1] if scan.is_backward else table)
        return with_carries(call) if lanes == 1 else call

    def address_of(self, item: Node) -> int:
        """Return where a scan has left one of its results."""
        (loop,) = item.inputs
        assert isinstance(loop.detail, Scan)
        result, iteration = loop.detail.locate(item)
        return int(self.saved[loop, loop.detail.results[result]][iteration])

    def _load_addresses(self, loop: Node, scan: Scan, node: Node) -> Index:
        """Return where an input or a constant of the body is, in each iteration."""
        if node.number is not None:
            return np.full(scan.iterations, self.slots.allocator.constant(node.number))
        source = scan.sources[node]
        if source.inner is None:  # it is invariant, or has a node for each iteration
            if _is_vector(scan, node):
                address = {x: self.slots.slot_for(x) for x in dict.fromkeys(source.nodes)}
            else:
                address = self.slots.address
            return np.broadcast_to([address[x] for x in source.nodes], scan.iterations)
        if source.kind == "saved":
            return self.saved[source.nodes[0], source.inner]
        # It is carried, so each iteration but the first reads what the one before it has saved.
        initial = self.slots.slot_for(source.nodes[0])
        saved = self.saved[loop, source.inner]
        if scan.is_backward:
            return np.append(saved[1:], initial)
        return np.append(initial, saved[:-1])


def _is_vector(scan: Scan, node: Node) -> bool:
    """Say whether something that the body loads may differ from lane to lane."""
    if node.number is not None:
        return False
    source = scan.sources[node]
    return source.inner is not None or not all(map(is_uniform, source.nodes))


def _nodes_to_save(graph: Graph) -> dict[Node, list[Node]]:
    """Return for each scan the nodes of its body that are read in another iteration, or later."""
    found: dict[Node, list[Node]] = {}
    for node in graph.nodes:
        if isinstance(node.detail, Scan):
            found[node] = []
            for source in node.detail.sources.values():
                if source.inner is not None:
                    owner = source.nodes[0] if source.kind == "saved" else node
                    found[owner].append(source.inner)
        elif node.kind == "item" and isinstance(node.inputs[0].detail, Scan):
            scan = node.inputs[0].detail
            result, _ = scan.locate(node)
            found[node.inputs[0]].append(scan.results[result])
    return {loop: list(dict.fromkeys(nodes)) for loop, nodes in found.items()}


def _nodes_to_compute(scan: Scan, to_save: list[Node]) -> dict[Node, None]:
    """Return what one iteration must compute, as an ordered set with each node after its inputs."""
    pending = to_save.copy()
    if not scan.is_backward:  # the forward loop has done the checks
        pending += [node for node in scan.body.nodes if node.kind == "check"]
    computed: set[Node] = set()
    loaded: set[Node] = set()
    for node in pending:  # the list grows as we go
        if node in scan.sources or node.number is not None:
            loaded.add(node)
        elif node not in computed:
            computed.add(node)
            pending += node.inputs

    # The slopes that are saved for the backward loop are not in this body, and so come last.
    order = dict.fromkeys(loaded)
    append_in_order([node for node in (*scan.body.nodes, *to_save) if node in computed], order)
    return {node: None for node in order if node in computed}
