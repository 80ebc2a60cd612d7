"""Storage allocation gives an address to each number that has to be kept in memory.

All numbers live in one array:

    | weights | their gradients | check | seed | x0 x0 x0 x0 | x1 x1 x1 x1 | 0.5 | v3 v3 v3 v3 | …

Several patterns run side by side, each in its own *lane*. So a node's *slot* has a number for each
lane, which is four here. A weight or a constant is the same in all lanes, and is kept just once.
"""

import itertools
from collections.abc import Callable, Sequence

from ... import ops
from .graph import Node
from .layout import round_up


class Allocator:
    """This hands out the array from front to back. `width` numbers make a vector."""

    def __init__(self, size: int, width: int) -> None:
        self.size = size
        self.width = width
        self.constants: dict[int, float] = {}  # by address

    def reserve(self, count: int) -> int:
        """Return the start of room for so many numbers. It is padded to whole vectors with 0."""
        start = round_up(self.size, self.width)
        self.size = round_up(start + count, self.width)
        return start

    def reserve_slot(self, lanes: int) -> int:
        """Return the start of one slot. Those of a single lane follow each other with no gap."""
        start = round_up(self.size, min(lanes, self.width))
        self.size = start + lanes
        return start

    def constant(self, number: float) -> int:
        """Return a new address that will hold this number."""
        address = self.reserve_slot(1)
        self.constants[address] = number
        return address


class Slots:
    """This knows each node's `address`. If it needs a node copied, it hands that to `add_copy`."""

    def __init__(self, allocator: Allocator, lanes: int, add_copy: Callable[[Node], None]) -> None:
        self.allocator = allocator
        self.lanes = lanes
        self.address: dict[Node, int] = {}
        self._add_copy = add_copy
        self._arrays: dict[tuple[Node, ...], int] = {}

    def slot_for(self, node: Node) -> int:
        """Return an address at which the node has a number for each lane."""
        if is_uniform(node):
            return self.side_by_side((node,))
        if node not in self.address:
            self.address[node] = self.allocator.reserve_slot(self.lanes)
        return self.address[node]

    def side_by_side(self, nodes: tuple[Node, ...]) -> int:
        """Return the start of an array with these nodes' slots, as a matrix product needs.

        A node that has an address elsewhere is copied.
        """
        # One lane is an exception, since a product then also reads the zeros that pad an array.
        if self.lanes > 1 and self._are_side_by_side(nodes):
            return self.address[nodes[0]]
        if nodes not in self._arrays:
            members: dict[Node, None] = {}
            for node in nodes:
                if node in self.address or node in members:
                    node = copy_of(node)
                    self._add_copy(node)
                members[node] = None
            self._arrays[nodes] = self.new_array(list(members))
        return self._arrays[nodes]

    def new_array(self, nodes: Sequence[Node]) -> int:
        """Give neighbouring slots to nodes that have none, and return where they start."""
        start = self.allocator.reserve(len(nodes) * self.lanes)
        self._arrays[tuple(nodes)] = start
        self.address.update(zip(nodes, itertools.count(start, self.lanes)))
        return start

    def _are_side_by_side(self, nodes: tuple[Node, ...]) -> bool:
        if not nodes or nodes[0] not in self.address or any(map(is_uniform, nodes)):
            return False
        first = self.address[nodes[0]]
        wanted = range(first, first + len(nodes) * self.lanes, self.lanes)
        return list(map(self.address.get, nodes)) == list(wanted)


def is_uniform(node: Node) -> bool:
    """Say whether a node has the same number in all lanes."""
    return node.kind == "weight" or node.kind == "constant"


def copy_of(node: Node) -> Node:
    """Return a new node with the same number. `Graph.apply` would simplify it away."""
    return Node(ops.identity, (node,), None)
