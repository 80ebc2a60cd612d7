"""From a graph to a list of calls: loops over small kernels, and matrix products.

All numbers live in one array. First come the weights, then their gradients, and then a *slot* for
each node that outlives its kernel. A slot has a number for each of the `lanes`, which are the
patterns that run side by side.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ... import ops
from .graph import Callback, Graph, Kind, Matrix, Node, Scan, Source
from .layout import Places, round_up
from .rolling import cost, rolled

_LEAVES = ("input", "weight", "constant", "seed", "item")
_WHOLE = ("product", "python", "add_outer")
_MOST_LEFT_UNROLLED = 450  # a graph this small stays in registers
Steps = tuple[tuple[Kind, tuple[int, ...]], ...]


class Kernel(NamedTuple):
    """Straight code, with its addresses left open.

    A step's operands are earlier steps, or ~i for the i-th of the `loads`. A load is True if it is
    a vector, and False if it is one number for all lanes. `stores` are the steps to write down.
    """

    steps: Steps
    loads: tuple[bool, ...]
    stores: tuple[int, ...]
    is_across: bool = False  # with one lane: its vectors hold neighbouring nodes instead
    carried: tuple[tuple[int, int], ...] = ()  # loads that get what a step gave in the row before


class Loop(NamedTuple):
    """A kernel, run for each row of addresses: first those of its loads, and then its stores."""

    kernel: Kernel
    table: Places


class Whole(NamedTuple):
    """A product, an outer product or a callback. `blocks` are the addresses of its blocks of slots,
    and then for a callback the number of its inputs."""

    kind: Kind
    detail: Matrix | Callback
    blocks: list[int]


class Schedule:
    """`calls`, and the addresses of the `inputs`, the `results`, the `seed` and the `check`."""

    def __init__(self, graph: Graph, lanes: int, width: int, gradients: int, start: int) -> None:
        self.lanes, self.width, self.gradients, self.size = lanes, width, gradients, start
        self.calls: list[Loop | Whole] = []
        self.constants: dict[int, float | None] = {}  # by address
        self._address: dict[Node, int] = {}
        self._blocks: dict[tuple[Node, ...], int] = {}
        self.check, self.seed = self.reserve(lanes), self.reserve(lanes)
        self.inputs = self._place(graph.inputs)
        order: list[Node | Whole | Loop] = []
        products: dict[Node, int] = {}
        self._kept = _kept_by_scans(graph)
        self._columns: dict[tuple[Node, Node], int] = {}  # by a scan and a node of its body
        for node in graph.nodes:
            if node.kind in _WHOLE:
                order.append(whole := self._whole(node, order))
                products[node] = whole.blocks[1]
            elif isinstance(node.detail, Scan):
                order.append(self._scan(node, node.detail, order))
            elif node.kind in _LEAVES:
                self._address[node] = self._address_of_leaf(node, products)
            else:
                order.append(node)
        self.results = self._block(tuple(graph.results), order)
        runs: list[Whole | Loop | list[Sequence[Node]]] = []
        is_small = sum(cost(x.kind) for x in order if isinstance(x, Node)) <= _MOST_LEFT_UNROLLED
        for _, (*group,) in itertools.groupby(order, type):
            runs += [call for call in group if not isinstance(call, Node)]
            if nodes := [node for node in group if isinstance(node, Node)]:
                runs += [[nodes]] if is_small else rolled(nodes)
        pieces = [piece for run in runs if isinstance(run, list) for piece in run]
        self._wiring = {id(piece): _wiring(piece) for piece in pieces}
        self._stored = {node for _, loads in self._wiring.values() for node in loads}
        for run in runs:
            self.calls += self._loops(run) if isinstance(run, list) else [run]
        del self._address, self._blocks, self._wiring, self._stored, self._kept, self._columns

    def reserve(self, count: int) -> int:
        """Room for so many numbers, from the start of a vector. What pads it out stays 0."""
        start = round_up(self.size, self.width)
        self.size = round_up(start + count, self.width)
        return start

    def _address_of_leaf(self, node: Node, products: dict[Node, int]) -> int:
        if node.kind == "constant":
            self.constants[self.size], self.size = node.number, self.size + 1
            return self.size - 1
        if node.kind in ("seed", "weight"):
            return self.seed if node.kind == "seed" else node.index
        if node.inputs and isinstance(scan := node.inputs[0].detail, Scan):
            result, turn = divmod(node.index, scan.turns)
            return self._columns[node.inputs[0], scan.results[result]] + turn * self.lanes
        return (products[node.inputs[0]] if node.inputs else self.inputs) + node.index * self.lanes

    def _place(self, nodes: Sequence[Node]) -> int:
        start = self._blocks[tuple(nodes)] = self.reserve(len(nodes) * self.lanes)
        self._address.update(zip(nodes, itertools.count(start, self.lanes)))
        return start

    def _block(self, nodes: tuple[Node, ...], order: list[Node | Whole | Loop]) -> int:
        """Slots for these nodes, side by side. Those that have one elsewhere are copied."""
        if self.lanes > 1 and nodes and (first := self._address.get(nodes[0])) is not None:
            # They may lie side by side already, as a pattern does among the inputs. With one lane
            # that is not enough, since a product also reads the zeros that pad a block out.
            places = range(first, first + len(nodes) * self.lanes, self.lanes)
            is_slot = all(node.kind not in ("weight", "constant") for node in nodes)
            if is_slot and list(map(self._address.get, nodes)) == list(places):
                return first
        if nodes not in self._blocks:
            own: dict[Node, None] = {}
            for node in nodes:
                if node in self._address or node in own:
                    order.append(node := Node(ops.identity, (node,), None))
                own[node] = None
            self._blocks[nodes] = self._place(list(own))
        return self._blocks[nodes]

    def _whole(self, node: Node, order: list[Node | Whole | Loop]) -> Whole:
        detail, inputs = node.detail, node.inputs
        assert isinstance(detail, (Matrix, Callback))
        if isinstance(detail, Matrix) and node.kind == "add_outer":
            sizes = [detail.rows, detail.columns] * (len(inputs) // (detail.rows + detail.columns))
            cuts = itertools.pairwise(itertools.accumulate(sizes, initial=0))
            return Whole(node.kind, detail, [self._block(inputs[a:b], order) for a, b in cuts])
        count = detail.output_count if isinstance(detail, Matrix) else detail.size or 1
        blocks = [self._block(inputs, order), self.reserve(count * self.lanes)]
        return Whole(node.kind, detail, blocks + [len(inputs)] * isinstance(detail, Callback))

    def _loops(self, run: list[Sequence[Node]]) -> Iterable[Loop]:
        """Pieces with the same ops may yet be wired differently, as the first and the last are."""

        def shape(piece: Sequence[Node]) -> tuple[Steps, tuple[bool, ...]]:
            steps, loads = self._wiring[id(piece)]
            return steps, tuple([not _is_shared(node) for node in loads])

        for (steps, loads), group in itertools.groupby(run, shape):
            pieces = list(group)
            columns = {
                step: nodes
                for step, nodes in enumerate(zip(*pieces))
                if nodes[0].kind == "add_gradient"
                or not (self._stored.isdisjoint(nodes) and self._address.keys().isdisjoint(nodes))
            }
            read = list(zip(*(self._wiring[id(piece)][1] for piece in pieces)))
            address, written = self._address, list(columns.values())
            ends = [(address.get(n[0], 0), address.get(n[-1], 0)) for n in (*written, *read)]
            is_falling = next((a > b for a, b in ends if a != b and a and b), False)
            for nodes in written:  # in step with the others, so that vectors can be used
                for node in nodes[:: -1 if is_falling else 1]:
                    self._give_slot(node)
            table = [list(map(address.__getitem__, nodes)) for nodes in (*read, *written)]
            loop = Loop(Kernel(steps, loads, tuple(columns)), np.array(table, np.int64).T)
            yield (_across(loop, self.width) or _carrying(loop)) if self.lanes == 1 else loop

    def _scan(self, loop: Node, scan: Scan, order: list[Node | Whole | Loop]) -> Loop:
        """A scan as a kernel with a row for each turn. What it keeps has a slot for each turn."""
        kept, lanes = self._kept[loop], self.lanes
        piece = _needed(scan, kept)
        # What is kept must be the result of a step, and not only loaded.
        copies = {node: Node(ops.identity, (node,), None) for node in kept if node not in piece}
        steps, loads = _wiring([*piece, *copies.values()])
        step_of = {node: step for step, node in enumerate([*piece, *copies])}
        turns, stores = np.arange(scan.turns) * lanes, []
        for node in kept:
            self._columns[loop, node] = self.reserve(scan.turns * lanes)
            stores.append(self._columns[loop, node] + turns)

        def addresses(source: Source) -> Places:
            if source.kind == "kept":
                return self._columns[source.nodes[0], source.inner] + turns  # type: ignore[index]
            slots = {node: self._slot_for(node, order) for node in dict.fromkeys(source.nodes)}
            own = np.array([slots[node] for node in source.nodes])
            if source.inner is None:
                return np.broadcast_to(own, scan.turns)
            handed = self._columns[loop, source.inner] + turns
            return np.append(handed[1:], own) if scan.is_backward else np.append(own, handed[:-1])

        columns, are_vectors = [], []
        for node in loads:
            source = scan.sources.get(node)
            outer = [node] if source is None else source.nodes
            is_vector = not (source is None or source.inner is None) or not all(
                map(_is_shared, outer)
            )
            if source is None:  # a constant
                columns.append(np.full(scan.turns, self._address_of_leaf(node, {})))
            elif is_vector:
                columns.append(addresses(source))
            else:
                columns.append(np.broadcast_to([self._address[x] for x in outer], scan.turns))
            are_vectors.append(is_vector)
        table = np.array([*columns, *stores], np.int64).T[:: -1 if scan.is_backward else 1]
        made = Loop(Kernel(steps, tuple(are_vectors), tuple(step_of[x] for x in kept)), table)
        return _carrying(made) if lanes == 1 else made

    def _slot_for(self, node: Node, order: list[Node | Whole | Loop]) -> int:
        """Where a node has a number for each lane. One that all lanes share is copied."""
        if _is_shared(node):
            return self._block((node,), order)
        self._give_slot(node)
        return self._address[node]

    def _give_slot(self, node: Node) -> None:
        if node.kind == "add_gradient":
            self._address[node] = self.gradients + node.index
        elif node not in self._address:
            self.size = round_up(self.size, min(self.lanes, self.width)) + self.lanes
            self._address[node] = self.size - self.lanes


def _is_shared(node: Node) -> bool:
    """Whether it is one number for all lanes."""
    return node.kind == "weight" or node.kind == "constant"


def _kept_by_scans(graph: Graph) -> dict[Node, dict[Node, None]]:
    """For each scan, the nodes of its body that are read in another turn, or after the loop."""
    kept: dict[Node, dict[Node, None]] = {}
    for node in graph.nodes:
        if isinstance(node.detail, Scan):
            kept[node] = {}
            for source in node.detail.sources.values():
                if source.inner is not None:
                    kept[source.nodes[0] if source.kind == "kept" else node][source.inner] = None
        elif node.kind == "item" and isinstance(scan := node.inputs[0].detail, Scan):
            kept[node.inputs[0]][scan.results[node.index // scan.turns]] = None
    return kept


def _needed(scan: Scan, kept: Iterable[Node]) -> dict[Node, None]:
    """What a turn must compute, each node after its inputs."""
    needed: dict[Node, None] = {}
    checks = [node for node in scan.body.nodes if node.kind == "check" and not scan.is_backward]
    pending = [*checks, *kept]
    for node in pending:  # the list grows as we go
        if node not in needed and node not in scan.sources and node.number is None:
            needed[node] = None
            pending += node.inputs
    # The slopes that the backward loop asks for are not in this body, and so come last.
    order: dict[Node, None] = {}

    def place(node: Node) -> None:
        if node in needed and node not in order:
            for source in node.inputs:
                place(source)
            order[node] = None

    for node in (*scan.body.nodes, *kept):
        place(node)
    return order


def _carrying(loop: Loop) -> Loop:
    """The loop with what each row hands to the next left in registers, which is quicker."""
    kernel, table = loop
    loads = len(kernel.loads)
    if len(table) < 3 or any(kind == "add_gradient" for kind, _ in kernel.steps):
        return loop
    store_at = {address: column for column, address in enumerate(table[0, loads:].tolist())}
    carried = []
    for load, address in enumerate(table[1, :loads].tolist()):
        store = store_at.get(address)
        if store is not None and (table[1:, load] == table[:-1, loads + store]).all():
            carried.append((load, kernel.stores[store]))
    return Loop(kernel._replace(carried=tuple(carried)), table)


def _wiring(piece: Sequence[Node]) -> tuple[Steps, list[Node]]:
    """A piece's steps, and the nodes from outside it that it loads."""
    known: dict[Node, int] = {}
    steps, loads = [], list[Node]()
    for step, node in enumerate(piece):
        for source in node.inputs:
            if source not in known:
                known[source] = ~len(loads)
                loads.append(source)
        steps.append((node.kind, tuple([known[source] for source in node.inputs])))
        known[node] = step
    return tuple(steps), loads


def _across(loop: Loop, width: int) -> Loop | None:
    """The loop with a vector of rows at a time, if they are independent and lie side by side."""
    kernel, table = loop
    count, loads = len(table), len(kernel.loads)
    adds = any(kind == "add_gradient" for kind, _ in kernel.steps)
    if count < width or (adds and count % width) or not kernel.stores:
        return None
    table = table if table[0, -1] < table[-1, -1] else table[::-1]
    strides = np.diff(table, axis=0)
    is_vector = (strides == 1).all(axis=0)
    if not (is_vector | (strides == 0).all(axis=0)).all() or not is_vector[loads:].all():
        return None
    if not set(table[:, :loads].ravel().tolist()).isdisjoint(table[:, loads:].ravel().tolist()):
        return None
    # The last vector overlaps the one before, and so computes some numbers a second time.
    rows = np.minimum(np.arange(0, count, width), count - width)
    across = kernel._replace(loads=tuple(is_vector[:loads].tolist()), is_across=True)
    return Loop(across, table[rows])
