"""From a schedule to a tape: an address for each node, and instructions for each group.

A vector instruction may write past its end, up to a whole vector. That is safe because each
group has a padded block of its own, and fills it from first to last.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from . import instructions as codes
from . import program as kinds
from .layout import VECTOR, Layout, round_up
from .program import Matrix, Program
from .schedule import Schedule
from .tape import Tape

_SHORTEST_VECTOR = 4
_MOST_LANES = 128
_CACHE = 60_000  # numbers that a tile's nodes should stay within
Run = tuple[int, int, Sequence[int], Sequence[int]]  # first member, count, addresses and steps


def lanes_for(program: Program, rows: int) -> int:
    """How many patterns to run side by side: equal tiles, as wide as the cache allows."""
    if rows < 3:
        return 1
    widest = min(max(round_up(_CACHE // len(program.kinds)), 8 * VECTOR), _MOST_LANES)
    widest = widest if len(program.kinds) < _CACHE // 4 else VECTOR
    return round_up(-(-rows // -(-rows // widest)))


def assemble(
    program: Program,
    layout: Layout,
    lanes: int,
    results: Sequence[int],
    checks: Sequence[int],
    effects: Sequence[int] = (),
    in_place: bool = False,
) -> Tape:
    """The tape that computes `results`, makes sure that `checks` are finite, and has `effects`.

    With `in_place`, the effects add to the weights themselves, once nothing else reads those.
    """
    return _Assembler(program, layout, lanes, results, checks, effects, in_place).tape


class _Assembler:
    def __init__(
        self,
        program: Program,
        layout: Layout,
        lanes: int,
        results: Sequence[int],
        checks: Sequence[int],
        effects: Sequence[int],
        in_place: bool,
    ) -> None:
        schedule = Schedule(program, [*results, *checks, *effects])
        self.program, self.operands, self.lanes = program, schedule.operands, lanes
        self.tape = tape = Tape(lanes, gradients=layout.size, stale_from=layout.trained_size)
        self.size = layout.size + layout.trained_size
        late = [*results, *checks, *(x for node in effects for x in program.operands[node])]
        if in_place and all(program.kinds[schedule.real[x]] is not kinds.WEIGHT for x in late):
            schedule.groups.sort(key=lambda group, last=set(effects): group[0] in last)  # type: ignore[misc]
            tape.gradients, self.size = 0, layout.size
        self.free: dict[int, list[int]] = defaultdict(list)
        self.blocks: list[tuple[int, int]] = []  # those taken for the current group
        self.written = np.zeros(layout.trained_size, bool)
        self.spread_constants: dict[int, int] = {}
        tape.inputs, tape.seed = self._take(len(program.inputs) * lanes), self._take(lanes)
        self.address = {node: tape.inputs + i * lanes for i, node in enumerate(program.inputs)}
        results, checks = ([schedule.real[node] for node in nodes] for nodes in (results, checks))

        last_use = {
            x: turn
            for turn, group in enumerate(schedule.groups)
            for node in group
            for x in self.operands[node]
        }
        last_use.update(dict.fromkeys([*results, *checks], len(schedule.groups)))
        items = {
            self.operands[group[0]][0]: group
            for group in schedule.groups
            if schedule.kinds[group[0]] is kinds.ITEM
        }
        released: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for turn, group in enumerate(schedule.groups):
            self.blocks = []
            self._emit(schedule.kinds[group[0]], group)
            if self.blocks:  # the first holds the results, and the rest were for this turn only
                ends = [last_use.get(node, turn) for node in items.get(group[0], group)]
                released[max(ends)].append(self.blocks[0])
                released[turn] += self.blocks[1:]
            for address, size in released.pop(turn, ()):
                self.free[size].append(address)
        self._check(sorted({self.address[node] for node in checks}))
        tape.results = [self.address[node] for node in results]
        tape.work += len(program.inputs) * lanes + layout.trained_size
        tape.load(self.size)

    def _emit(self, kind: Any, group: list[int]) -> None:
        node, details, lanes = group[0], self.program.details, self.lanes
        self.tape.work += len(group) * lanes * 2
        if not isinstance(kind, str) or kind in codes.OP_CODES:
            rows = [[self.address[x] for x in self.operands[member]] for member in group]
            self._settle(group, self._elementwise(getattr(kind, "name", kind), rows))
        elif kind is kinds.CONSTANT:
            self._settle(group, self._reserve(len(group) * lanes))
            self.tape.constants.update(
                (self.address[x], (self.program.numbers[x], lanes)) for x in group
            )
        elif kind is kinds.SEED:
            self.address[node] = self.tape.seed
        elif kind is kinds.WEIGHT and lanes == 1:
            self.address.update((x, details[x]) for x in group)
        elif kind is kinds.WEIGHT:
            self._settle(group, to := self._take(len(group) * lanes))
            for first, count, (place,), (step,) in _runs([[details[x]] for x in group]):
                self._add(codes.SPREAD, to + first * lanes, place, count, lanes, step)
        elif kind is kinds.ITEM:
            whole = self.address[self.operands[node][0]]
            self.address.update((x, whole + details[x] * lanes) for x in group)
        elif kind is kinds.PRODUCT:
            self._product(node, details[node])
        elif kind is kinds.ADD_OUTER:
            self._add_outer(self.operands[node], details[node])
        elif kind is kinds.ADD_GRADIENT:
            self._add_gradients(group)
        elif kind is kinds.CALL:
            function, count = details[node]
            self.address[node] = to = self._take((count or 1) * lanes)
            source, arity = self._together(self.operands[node]), len(self.operands[node])
            self._add(codes.CALL, len(self.tape.calls))
            self.tape.calls.append((function, count, to, source, arity))
            self.tape.work += 3000 * lanes

    def _elementwise(self, name: str, rows: list[list[int]]) -> int:
        """Apply an op to each row of addresses, and give the address of the results."""
        op, lanes = codes.OP_CODES[name], self.lanes
        if lanes > 1:
            to = self._take(len(rows) * lanes)
            for first, count, sources, steps in _runs(rows):
                shape = (
                    (1, count * lanes) if all(step == lanes for step in steps) else (count, lanes)
                )
                self._add(
                    codes.VECTORS, op, to + first * lanes, *_three(sources), *shape, *_three(steps)
                )
            return to
        runs = list(_runs(rows, adjacent=True))
        to = self._take(max(first + (round_up(n) if n > 1 else 1) for first, n, _, _ in runs))
        for first, count, sources, steps in runs:
            if count == 1:
                self._scalar(op, to + first, *sources)
                continue
            sources = [x if step else self._spread(x) for x, step in zip(sources, steps)]
            shape = (1, round_up(count)) if all(steps) else (round_up(count) // VECTOR, VECTOR)
            jumps = _three([step * VECTOR for step in steps])
            self._add(codes.VECTORS, op, to + first, *_three(sources), *shape, *jumps)
        return to

    def _spread(self, address: int) -> int:
        """A whole vector of the number at an address."""
        if address not in self.tape.constants:
            self._add(codes.SPREAD, to := self._take(VECTOR), address, 1, VECTOR, 0)
            return to
        if address not in self.spread_constants:
            self.spread_constants[address] = to = self._reserve(VECTOR)
            self.tape.constants[to] = self.tape.constants[address][0], VECTOR
        return self.spread_constants[address]

    def _product(self, node: int, matrix: Matrix) -> None:
        start, rows, columns, down, across, bias = matrix
        lanes, replace = self.lanes, codes.REPLACE
        self.address[node] = to = self._take(round_up(rows * lanes))
        x = self._together(self.operands[node])
        self.tape.work += rows * columns * (lanes + 8) // 16
        if lanes > 1:
            self._add(
                codes.MATMUL,
                to,
                start,
                x,
                rows,
                lanes,
                columns,
                lanes,
                down,
                across,
                lanes,
                replace,
                bias,
            )
        elif across == 1:
            self._add(codes.DOTS, to, x, start, 1, rows, columns, 0, 1, 0, down, replace, bias)
        else:
            self._add(codes.MATMUL, to, x, start, 1, rows, columns, 0, 0, 1, across, replace, bias)

    def _add_outer(self, operands: Sequence[int], matrix: Matrix) -> None:
        """The gradient of a matrix gains Σ over lanes of left × right."""
        left, right = (
            self._together(operands[: matrix.rows]),
            self._together(operands[matrix.rows :]),
        )
        if matrix.column_step != 1:
            left, right, matrix = right, left, matrix.transposed
        (start, rows, columns, down, *_), lanes = matrix, self.lanes
        places = start + down * np.arange(rows)[:, None] + np.arange(columns)
        to, mode = self.tape.gradients + start, codes.ADD
        if self.tape.gradients and not self.written[places].any():
            mode = codes.REPLACE_FIRST
        elif not self.written[places].all():
            self.tape.stale_from = min(self.tape.stale_from, start)
        self.written[places] = True
        self.tape.work += rows * columns * (lanes + 8) // 16
        if lanes == 1:
            self._add(codes.MATMUL, to, left, right, rows, columns, 1, down, 1, 0, 0, mode, -1)
        elif columns < VECTOR and columns < rows:
            self._add(
                codes.DOTS, to, right, left, columns, rows, lanes, 1, down, lanes, lanes, mode, -1
            )
        elif 3 * rows < lanes // 2:  # few sums to finish, against many lanes to transpose
            self._add(
                codes.DOTS, to, left, right, rows, columns, lanes, down, 1, lanes, lanes, mode, -1
            )
        else:
            flipped = self._take(lanes * (pitch := round_up(columns)))
            self._add(codes.TRANSPOSE, flipped, right, columns, pitch)
            self._add(
                codes.MATMUL, to, left, flipped, rows, columns, 0, down, lanes, 1, pitch, mode, -1
            )

    def _add_gradients(self, group: list[int]) -> None:
        tape, places = self.tape, [self.program.details[node] for node in group]
        tape.stale_from = min(tape.stale_from, *places)
        self.written[places] = True
        rows = [
            [tape.gradients + at, self.address[self.operands[node][0]]]
            for at, node in zip(places, group)
        ]
        for _, count, (to, source), steps in _runs(rows):
            if self.lanes == 1 and count < _SHORTEST_VECTOR:
                for i in range(count):
                    at = to + i * steps[0]
                    self._scalar(codes.OP_CODES["add"], at, at, source + i * steps[1])
            else:
                self._add(codes.SUM_LANES, to, source, count, *steps)

    def _check(self, addresses: list[int]) -> None:
        spans: list[int] = []
        for address in addresses:
            if spans and spans[-2] + spans[-1] == address:
                spans[-1] += self.lanes
            else:
                spans += (address, self.lanes)
        if spans:
            self._add(codes.CHECK, len(spans) // 2, *spans)

    def _together(self, nodes: Sequence[int]) -> int:
        """An address where these nodes lie one after another, copying them if need be."""
        addresses = [self.address[node] for node in nodes]
        if addresses == list(
            range(addresses[0], addresses[0] + len(nodes) * self.lanes, self.lanes)
        ):
            return addresses[0]
        return self._elementwise("identity", [[address] for address in addresses])

    def _settle(self, group: list[int], start: int) -> None:
        for i, node in enumerate(group):
            self.address[node] = start + i * self.lanes

    def _take(self, size: int) -> int:
        """A block that goes back to the pool when nothing needs it any more."""
        size = size if size < _SHORTEST_VECTOR else round_up(size)
        address = self.free[size].pop() if self.free[size] else self._reserve(size)
        self.blocks.append((address, size))
        return address

    def _reserve(self, size: int) -> int:
        address = self.size if size < _SHORTEST_VECTOR else round_up(self.size)
        self.size = address + size
        return address

    def _add(self, *instruction: int) -> None:
        self.tape.instructions.append(list(instruction))

    def _scalar(self, op: int, to: int, *sources: int) -> None:
        instructions = self.tape.instructions
        if not instructions or instructions[-1][0] != codes.SCALARS:
            instructions.append([codes.SCALARS, 0])
        elif instructions[-1][-4] in sources:
            op += (1 + sources.index(instructions[-1][-4])) * len(codes.ARITY)
        instructions[-1][1] += 1
        instructions[-1] += (op, to, *_three(sources))


def _runs(rows: list[list[int]], adjacent: bool = False) -> Iterator[Run]:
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
        count = 1 if adjacent and end - first < _SHORTEST_VECTOR else end - first
        yield first, count, rows[first], steps
        first += count


def _three(fields: Sequence[int]) -> Sequence[int]:
    return (*fields, 0, 0)[:3]
