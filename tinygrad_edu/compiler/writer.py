"""Writing a tape: blocks of memory, and instructions that apply an op to many addresses.

A vector instruction may write past its end, up to a whole vector. That is safe because its
results go to a padded block of their own, which is filled from first to last.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from . import instructions as codes
from .layout import VECTOR, round_up
from .tape import Tape

SHORTEST_VECTOR = 4
Block = tuple[int, int]  # an address and a size
Run = tuple[int, int, Sequence[int], Sequence[int]]  # first row, count, addresses and steps


class Writer:
    """Appends to `tape`, whose memory is in use up to `size`."""

    def __init__(self, tape: Tape, size: int) -> None:
        self.tape, self.lanes, self.size = tape, tape.lanes, size
        self.taken: list[Block] = []  # since the caller last emptied this
        self._free: dict[int, list[int]] = defaultdict(list)
        self._spread_constants: dict[int, int] = {}

    def reserve(self, size: int) -> int:
        """The address of a block that nothing else will ever use."""
        address = self.size if size < SHORTEST_VECTOR else round_up(self.size)
        self.size = address + size
        return address

    def take(self, size: int) -> int:
        """The address of a block, to `release` when nothing needs it any more."""
        size = size if size < SHORTEST_VECTOR else round_up(size)
        address = self._free[size].pop() if self._free[size] else self.reserve(size)
        self.taken.append((address, size))
        return address

    def release(self, blocks: Sequence[Block]) -> None:
        """Let later instructions use these blocks, which keeps the memory within the cache."""
        for address, size in blocks:
            self._free[size].append(address)

    def add(self, code: int, *first: int, **named: int) -> None:
        """One instruction. Fields that are not given take their defaults, or 0."""
        rest = codes.FIELDS[code].split()[len(first) :]
        fields = codes.DEFAULTS | named
        self.tape.instructions.append([code, *first, *(fields.get(name, 0) for name in rest)])

    def scalar(self, op: int, to: int, *sources: int) -> None:
        """One op on single numbers."""
        instructions = self.tape.instructions
        if not instructions or instructions[-1][0] != codes.SCALARS:
            instructions.append([codes.SCALARS, 0])
        elif (last_result := instructions[-1][-4]) in sources:
            op += (1 + sources.index(last_result)) * len(codes.ARITY)
        instructions[-1][1] += 1
        instructions[-1] += (op, to, *_three(sources))

    def elementwise(self, name: str, rows: list[list[int]]) -> int:
        """Apply an op to each row of addresses, and give the address of the results."""
        op, lanes = codes.OP_CODES[name], self.lanes
        if lanes > 1:
            to = self.take(len(rows) * lanes)
            for first, count, sources, steps in runs(rows):
                self._vectors(op, to + first * lanes, sources, count, lanes, steps)
            return to
        if len(rows) < SHORTEST_VECTOR:
            to = self.take(len(rows))
            for place, sources in enumerate(rows, to):
                self.scalar(op, place, *sources)
            return to
        found = list(runs(rows, adjacent=True))
        to = self.take(max(first + (round_up(n) if n > 1 else 1) for first, n, _, _ in found))
        for first, count, sources, steps in found:
            if count == 1:
                self.scalar(op, to + first, *sources)
            else:
                sources = [x if step else self._spread(x) for x, step in zip(sources, steps)]
                jumps = [step * VECTOR for step in steps]
                self._vectors(op, to + first, sources, round_up(count) // VECTOR, VECTOR, jumps)
        return to

    def together(self, addresses: list[int]) -> int:
        """An address where these nodes lie one after another, copying them if need be."""
        if all(at == addresses[0] + i * self.lanes for i, at in enumerate(addresses)):
            return addresses[0]
        return self.elementwise("identity", [[address] for address in addresses])

    def check(self, addresses: list[int]) -> None:
        """Make sure that these nodes are finite."""
        spans: list[int] = []
        for address in sorted(set(addresses)):
            if spans and spans[-2] + spans[-1] == address:
                spans[-1] += self.lanes
            else:
                spans += (address, self.lanes)
        if spans:
            self.add(codes.CHECK, len(spans) // 2, *spans)

    def _vectors(
        self, op: int, to: int, sources: Sequence[int], count: int, width: int, steps: Sequence[int]
    ) -> None:
        shape = (1, count * width) if all(step == width for step in steps) else (count, width)
        self.add(codes.VECTORS, op, to, *_three(sources), *shape, *_three(steps))

    def _spread(self, address: int) -> int:
        """A whole vector of the number at an address."""
        if address not in self.tape.constants:
            self.add(codes.SPREAD, to := self.take(VECTOR), address, count=1, width=VECTOR)
            return to
        if address not in self._spread_constants:
            self._spread_constants[address] = to = self.reserve(VECTOR)
            self.tape.constants[to] = self.tape.constants[address][0], VECTOR
        return self._spread_constants[address]


def runs(rows: list[list[int]], adjacent: bool = False) -> Iterator[Run]:
    """Split rows of addresses into runs that advance by fixed steps.

    With `adjacent`, the steps must be 0 or 1, and a run is a single row unless it is long.
    """
    first = 0
    while first < len(rows):
        end = first + 1
        steps = [b - a for a, b in zip(rows[first], rows[min(end, len(rows) - 1)])]
        if not adjacent or {0, 1}.issuperset(steps):
            while end < len(rows) and [b - a for a, b in zip(rows[end - 1], rows[end])] == steps:
                end += 1
        count = 1 if adjacent and end - first < SHORTEST_VECTOR else end - first
        yield first, count, rows[first], steps
        first += count


def _three(fields: Sequence[int]) -> Sequence[int]:
    return (*fields, 0, 0)[:3]
