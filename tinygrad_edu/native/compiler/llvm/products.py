"""Matrix products. One routine does them all, a block of the result at a time, in registers."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..graph import Matrix
from ..layout import round_up
from .assembly import Function, Index, Register
from .machine import Target
from .transposition import Table, transpose

_DEPTH = 128  # so many rows of weights at a time stay in the cache
_CYCLES_TO_TRANSPOSE = 3  # for each vector
_COST_OF_CODE = 0.002  # compiling one more sum is worth this share of a product's running time


class Tile(NamedTuple):
    """The `lanes` of each slot, how many of them are `used` by patterns, and the processor."""

    lanes: int
    used: int
    target: Target


class Strided(NamedTuple):
    """A table in memory. Its number [i, j] is `down`·i + `across`·j past `start`."""

    start: Register
    down: int
    across: int = 1

    def at(self, i: Index, j: Index = 0) -> Register:
        """The pointer to one number."""
        return self.start.at(i, self.down).at(j, self.across)

    def moved(self, i: Index, j: Index) -> Strided:
        """The part that starts there."""
        return self._replace(start=self.at(i, j))


Sizes = tuple[int, ...]
Factors = Callable[[Index], tuple[Strided, Strided]]  # of each use


def product_function(name: str, matrix: Matrix, tile: Tile) -> Function:
    """A function of (weights, inputs, results, scratch)."""
    f = Function(name, "ptr", "ptr", "ptr", "ptr")
    f.flags, (start, x, y, scratch) = " contract", f.arguments
    (lanes, used, target), (inputs, outputs) = tile, matrix.sizes
    weights = Strided(start, matrix.stride)
    if lanes == 1 and matrix.is_transposed:
        _dots(weights, x, y, matrix, target.width)
    elif lanes == 1:
        _product(Strided(y, 0), Strided(x, 0), weights, (1, outputs, inputs), target)
    elif matrix.is_transposed or _is_quicker_along_lanes(matrix, tile):
        by_output = weights if matrix.is_transposed else Strided(start, 1, matrix.stride)
        _product(Strided(y, lanes), by_output, Strided(x, lanes), (outputs, lanes, inputs), target)
    else:  # vectors run along the weights' rows, which gives the results pattern by pattern
        found = Strided(scratch, round_up(outputs))
        _product(found, Strided(x, 1, lanes), weights, (used, outputs, inputs), target)
        table = Table(scratch, found.down, used, outputs)
        transpose(table, y, lanes, target.width, pads_with_0=matrix.is_backward)
    return f


def outer_function(name: str, matrix: Matrix, tile: Tile, uses: int) -> Function:
    """A function of (gradients, memory, table, scratch), which adds up all the matrix's uses."""
    f = Function(name, "ptr", "ptr", "ptr", "ptr")
    f.flags, (start, memory, table, scratch) = " contract", f.arguments
    lanes, used, target = tile
    pitch = round_up(matrix.columns, target.width)

    def block(use: Index, side: int) -> Register:
        return memory.look_up(table.at(use, 2, "i32"), side)

    def by_pattern(use: Index) -> Register:
        return block(use, 1) if lanes == 1 else scratch.at(use, pitch * lanes)

    def turn(use: Index) -> None:
        by_lane = Table(block(use, 1), lanes, matrix.columns, lanes)
        transpose(by_lane, by_pattern(use), pitch, target.width, pads_with_0=True)

    def factors(use: Index) -> tuple[Strided, Strided]:
        return Strided(block(use, 0), lanes), Strided(by_pattern(use), pitch)

    if lanes > 1:
        f.repeat(uses, turn)
    gradients = Strided(start, matrix.stride)
    _multiply(gradients, (matrix.rows, matrix.columns), used, factors, target, uses)
    return f


def _is_quicker_along_lanes(matrix: Matrix, tile: Tile) -> bool:
    """Vectors along the lanes need no transposing, but they waste each lane that is not used."""
    (inputs, outputs), (lanes, used, target) = matrix.sizes, tile
    vectors = round_up(outputs, target.width) // target.width
    along_lanes = _best_block(outputs, lanes // target.width, target.registers).cycles * inputs
    along_rows = _best_block(used, vectors, target.registers).cycles * inputs
    return along_lanes <= along_rows + _CYCLES_TO_TRANSPOSE * vectors * lanes


def _product(c: Strided, a: Strided, b: Strided, sizes: Sizes, target: Target) -> None:
    """c[i, j] = Σ_k a[i, k]·b[k, j], for `sizes` of i, j and k."""
    f, (rows, columns, depth) = c.start.function, sizes
    if rows == 1 or depth <= 2 * _DEPTH:
        _multiply(c, (rows, columns), depth, lambda _: (a, b), target)
        return

    def add_part(part: Register) -> None:
        first = part * _DEPTH
        factors, left = (a.moved(0, first), b.moved(first, 0)), depth - first
        count = (left > _DEPTH).select(left.like(_DEPTH), left)
        _multiply(c, (rows, columns), count, lambda _: factors, target, uses=1)

    zero = f.constant(0.0, width=target.width)
    f.repeat(rows * c.down // target.width, lambda i: c.start.at(i, target.width).store(zero))
    f.repeat(round_up(depth, _DEPTH) // _DEPTH, add_part)


def _multiply(
    c: Strided, shape: Sizes, depth: Index, factors: Factors, target: Target, uses: int = 0
) -> None:
    """Set c, of this shape, to the product of the factors. With `uses`, add so many to it."""
    f, width, (rows, columns) = c.start.function, target.width, shape
    vectors = round_up(columns, width) // width
    high, wide, _ = _best_block(rows, vectors, target.registers)

    def block(i: Index, height: int, j: Index, count: int) -> None:
        corner, cells = c.moved(i, j * width), itertools.product(range(height), range(count))
        places = [corner.start.at(r * c.down + v * width) for r, v in cells]
        sums = [place.load(width) if uses else f.constant(0.0, width=width) for place in places]

        def one_use(use: Index, *sums: Register) -> Sequence[Register]:
            a, b = factors(use)
            a, b = a.moved(i, 0), b.moved(0, j * width)

            def step(k: Index, *sums: Register) -> list[Register]:
                column, line = a.moved(0, k), b.moved(k, 0)
                bs = [line.at(0, v * width).load(width) for v in range(count)]
                spread = (column.at(r).load().spread(width) for r in range(height))
                return [total + p for total, p in zip(sums, (x * y for x in spread for y in bs))]

            return f.repeat(depth, step, *sums)

        for place, total in zip(places, f.repeat(uses or 1, one_use, *sums)):
            place.store(total)

    def from_the_end(i: Index, height: int) -> None:
        _in_blocks(f, vectors, wide, lambda *j: block(rows - height - i, height, *j))

    # What is added to is streamed through once, row by row. That goes from the end, because the
    # forward pass has left the last rows of weights in the cache, and will next want the first.
    # Else b's columns stay in the cache.
    if uses:
        _in_blocks(f, rows, high, from_the_end)
    else:
        _in_blocks(f, vectors, wide, lambda *j: _in_blocks(f, rows, high, lambda *i: block(*i, *j)))


class Block(NamedTuple):
    """The rows and vectors that are summed at once, and the cycles for each k of the product."""

    height: int
    vectors: int
    cycles: float


@functools.lru_cache(maxsize=64)
def _best_block(rows: int, vectors: int, registers: int) -> Block:
    """The quickest block that fits the registers. What it leaves over needs code of its own."""

    def block(height: int, count: int) -> Block:
        cycles, code = 0.0, 0
        for (m, h), (n, w) in itertools.product(_parts(rows, height), _parts(vectors, count)):
            # A cycle does two loads or two products, and a sum takes 4 to land. The loop itself
            # costs a little, and so does each vector, which may come from a slower cache.
            cycles += m * n * (max(h * w / 2, (h + w) / 2, 4) + 0.5 + w / 4)
            code += h * w + 8  # its loops count for about 8 sums
        return Block(height, count, cycles * (1 + _COST_OF_CODE * code))

    shapes = itertools.product(range(1, min(rows, 8) + 1), range(1, min(vectors, 12) + 1))
    blocks = [block(h, w) for h, w in shapes if h * w + (w if h > 1 else 1) < registers]
    return min(blocks, key=lambda block: block.cycles)


def _parts(total: int, size: int) -> Iterator[tuple[int, int]]:
    """(how many, how large): the whole blocks, and then the rest."""
    return ((n, each) for n, each in ((total // size, size), (1, total % size)) if n and each)


def _in_blocks(f: Function, total: int, size: int, body: Callable[[Index, int], None]) -> None:
    f.repeat(total // size, lambda i: body(i * size, size))
    if total % size:
        body(total - total % size, total % size)


def _dots(weights: Strided, x: Register, y: Register, matrix: Matrix, width: int) -> None:
    """y[i] = Σ_j weights[i, j]·x[j], for one pattern, four rows at a time."""
    f = x.function

    def rows(i: Index, height: int) -> None:
        corner = weights.moved(i, 0)

        def step(j: Index, *sums: Register) -> list[Register]:
            part, xs = corner.moved(0, j * width), x.at(j, width).load(width)
            return [total + part.at(r).load(width) * xs for r, total in enumerate(sums)]

        zeros = [f.constant(0.0, width=width)] * height
        sums = f.repeat(round_up(matrix.columns, width) // width, step, *zeros)
        y.at(i).store(f.gathered([total.total() for total in sums]))

    _in_blocks(f, matrix.rows, 4, rows)
