"""Matrix products. One routine does them all, a block of the result at a time, in registers."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..graph import Matrix
from ..matrices import ALIGNMENT, round_up
from .assembly import Function, Index, Register
from .machine import Target

_DEPTH = 64  # so many rows of weights at a time stay in the cache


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
    f.flags, (start, x, y, scratch), lanes = " contract", f.arguments, tile.lanes
    weights, rows, columns = Strided(start, matrix.pitch), matrix.rows, matrix.columns
    if matrix.turned and lanes == 1:
        _dots(weights, x, y, matrix, tile.target.width)
    elif matrix.turned:  # vectors run along the lanes
        factors = weights, Strided(x, lanes)
        _multiply(Strided(y, lanes), (rows, lanes, columns), lambda _: factors, tile)
    else:  # vectors run along the weights' rows, which gives the results pattern by pattern
        found = Strided(y if lanes == 1 else scratch, round_up(columns))
        is_deep, zero = lanes > 1 and rows > 2 * _DEPTH, f.constant(0.0, width=ALIGNMENT)

        def part(first: Index, depth: int) -> None:
            factors = Strided(x, 1, lanes).moved(0, first), weights.moved(first, 0)
            _multiply(found, (tile.used, columns, depth), lambda _: factors, tile, int(is_deep))

        vectors = tile.used * found.down // ALIGNMENT
        f.repeat(vectors * is_deep, lambda i: found.start.at(i, ALIGNMENT).store(zero))
        _in_blocks(f, rows, _DEPTH if is_deep else rows, part)
        if lanes > 1:
            pad, width = 0.0 if matrix.is_backward else None, tile.target.width
            _turn(found, Strided(y, lanes), (tile.used, columns), width, pad)
    return f


def outer_function(name: str, matrix: Matrix, tile: Tile, uses: int) -> Function:
    """A function of (gradients, memory, table, scratch), which adds up all the matrix's uses."""
    f = Function(name, "ptr", "ptr", "ptr", "ptr")
    f.flags, (start, memory, table, scratch), lanes = " contract", f.arguments, tile.lanes
    pitch = round_up(matrix.columns, tile.target.width)

    def block(use: Index, side: int) -> Register:
        return memory.look_up(table.at(use, 2, "i32"), side)

    def by_pattern(use: Index) -> Strided:
        return Strided(block(use, 1) if lanes == 1 else scratch.at(use, pitch * lanes), pitch)

    def turn(use: Index) -> None:
        shape = (matrix.columns, tile.used)
        _turn(Strided(block(use, 1), lanes), by_pattern(use), shape, tile.target.width, pad=0.0)

    f.repeat(uses * (lanes > 1), turn)
    c, sizes = Strided(start, matrix.pitch), (matrix.rows, matrix.columns, tile.used)
    _multiply(c, sizes, lambda i: (Strided(block(i, 0), lanes), by_pattern(i)), tile, uses)
    return f


def _multiply(c: Strided, sizes: Sizes, factors: Factors, tile: Tile, uses: int = 0) -> None:
    """c[i, j] = Σ_k a[i, k]·b[k, j], for `sizes` of i, j and k. With `uses`, add so many to c."""
    f, width, (rows, columns, depth) = c.start.function, tile.target.width, sizes
    vectors = round_up(columns, width) // width
    registers = 16 if tile.target.triple.startswith("x86") and width < 8 else 32
    high, wide = _block_shape(rows, vectors, registers)

    def block(i: Index, height: int, j: Index, count: int) -> None:
        cells, corner = list(itertools.product(range(height), range(count))), c.moved(i, j * width)
        zero = f.constant(0.0, width=width)
        sums = [corner.at(r, v * width).load(width) if uses else zero for r, v in cells]

        def one_use(use: Index, *sums: Register) -> Sequence[Register]:
            a, b = factors(use)
            a, b = a.moved(i, 0), b.moved(0, j * width)

            def step(k: Index, *sums: Register) -> list[Register]:
                column, line = a.moved(0, k), b.moved(k, 0)
                bs = [line.at(0, v * width).load(width) for v in range(count)]
                spread = (column.at(r).load().spread(width) for r in range(height))
                return [total + p for total, p in zip(sums, (x * y for x in spread for y in bs))]

            return f.repeat(depth, step, *sums)

        for (r, v), total in zip(cells, f.repeat(uses or 1, one_use, *sums)):
            corner.at(r, v * width).store(total)

    # What is added to is streamed through once, row by row. Else b's columns stay in the cache.
    if uses:
        _in_blocks(f, rows, high, lambda *i: _in_blocks(f, vectors, wide, lambda *j: block(*i, *j)))
    else:
        _in_blocks(f, vectors, wide, lambda *j: _in_blocks(f, rows, high, lambda *i: block(*i, *j)))


def _block_shape(rows: int, vectors: int, registers: int) -> tuple[int, int]:
    """The quickest block. A cycle does two loads or products, and a sum takes 4 to land."""

    def cycles(shape: tuple[int, int]) -> float:
        parts = itertools.product(_parts(rows, shape[0]), _parts(vectors, shape[1]))
        return sum(m * n * (max(h * w / 2, h + w / 2, 4) + 0.5) + 0.02 for (m, h), (n, w) in parts)

    shapes = itertools.product(range(1, min(rows, 8) + 1), range(1, min(vectors, 12) + 1))
    return min(((h, w) for h, w in shapes if h * w + (w if h > 1 else 1) < registers), key=cycles)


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


def _turn(source: Strided, to: Strided, shape: Sizes, width: int, pad: float | None) -> None:
    """to[j, i] = source[i, j]. Rows are filled to whole vectors, with `pad` or their last."""
    f, (rows, columns) = to.start.function, shape

    def strip(first: Index, height: int) -> None:
        def column(j: Index) -> None:
            part = source.moved(first, j)
            numbers = [part.at(r).load() for r in range(height)]
            filler = numbers[-1] if pad is None else f.constant(pad)
            to.at(j, first).store(f.gathered(numbers + [filler] * (width - height)))

        f.repeat(columns, column)

    _in_blocks(f, rows, width, strip)
