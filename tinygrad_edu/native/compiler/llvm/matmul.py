"""This writes the loops of a matrix product c = a·b, with register blocking.

    for i:                               for each block of c, such as 4 rows by 3 vectors:
        for j:                   →           for k:
            for k:                               load 3 vectors of b, and 4 numbers of a
                c[i,j] += a[i,k]·b[k,j]          add their 12 products to 12 registers
                                             store the 12 registers

Each number that is loaded thus serves several products. The rows of b and c must be padded to whole
vectors.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..layout import round_up
from .assembly import FunctionBuilder, Integer, Register
from .machine import Target

_DEPTH_IN_CACHE = 128  # so many rows of b at a time stay in the cache
_MOST_ROWS = 8  # in a block
_MOST_VECTORS = 12
_COST_OF_CODE = 0.002  # compiling one more sum is worth this share of a product's running time


class View(NamedTuple):
    """This is a matrix in memory. Its number [i, j] is at i·`row_stride` + j·`column_stride`."""

    start: Register
    rows: int
    columns: int
    row_stride: int
    column_stride: int = 1

    def at(self, i: Integer, j: Integer = 0) -> Register:
        """Return the pointer to one number."""
        return self.start.at(i, self.row_stride).at(j, self.column_stride)

    def moved(self, i: Integer, j: Integer) -> View:
        """Return the view that has this one's [i, j] as its [0, 0]."""
        return self._replace(start=self.at(i, j))

    def transposed(self) -> View:
        """Return the view of the same numbers with rows and columns swapped."""
        return View(self.start, self.columns, self.rows, self.column_stride, self.row_stride)


Factors = Callable[[Integer], tuple[View, View]]  # this gives a and b, for each of several products


class _Span(NamedTuple):
    """These are some neighbouring rows, or vectors in a row."""

    first: Integer
    size: int


def multiply(c: View, a: View, b: View, target: Target) -> None:
    """Write c = a·b."""
    depth = a.columns
    if c.rows > 1 and depth > 2 * _DEPTH_IN_CACHE:
        _multiply_in_parts(c, a, b, target)
        return
    f, width = c.start.function, target.width
    vector_count = round_up(c.columns, width) // width
    block = best_block(c.rows, vector_count, target.registers)

    def set_block(rows: _Span, vectors: _Span) -> None:
        pointers = _block_pointers(c, rows, vectors, width)
        zeros = [f.constant(0.0, width=width)] * len(pointers)
        for pointer, total in zip(pointers, _add_block(zeros, a, b, depth, rows, vectors)):
            pointer.store(total)

    def set_columns(vectors: _Span) -> None:  # meanwhile, these columns of b stay in the cache
        _for_each_span(f, c.rows, block.rows, lambda rows: set_block(rows, vectors))

    _for_each_span(f, vector_count, block.vectors, set_columns)


def _multiply_in_parts(c: View, a: View, b: View, target: Target) -> None:
    """Write c = a·b as a sum of products, each over so few rows of b that they stay in cache."""
    f, width = c.start.function, target.width
    depth = a.columns

    def add_part(part: Register) -> None:
        first = part * _DEPTH_IN_CACHE
        factors = a.moved(0, first), b.moved(first, 0)
        remaining = depth - first
        count = (remaining > _DEPTH_IN_CACHE).select(f.integer(_DEPTH_IN_CACHE), remaining)
        add_products(c, lambda _: factors, 1, count, target)

    zero = f.constant(0.0, width=width)
    f.repeat(c.rows * c.row_stride // width, lambda i: c.start.at(i, width).store(zero))
    f.repeat(round_up(depth, _DEPTH_IN_CACHE) // _DEPTH_IN_CACHE, add_part)


def add_products(c: View, factors: Factors, count: int, depth: Integer, target: Target) -> None:
    """Write c += a·b, for `count` pairs of factors. Each a has `depth` columns."""
    f, width = c.start.function, target.width
    vector_count = round_up(c.columns, width) // width
    block = best_block(c.rows, vector_count, target.registers)

    def add_to_block(rows: _Span, vectors: _Span) -> None:
        def add_pair(pair: Integer, *sums: Register) -> Sequence[Register]:
            a, b = factors(pair)
            return _add_block(sums, a, b, depth, rows, vectors)

        pointers = _block_pointers(c, rows, vectors, width)
        sums = [pointer.load(width) for pointer in pointers]
        for pointer, total in zip(pointers, f.repeat(count, add_pair, *sums)):
            pointer.store(total)

    # This goes through c once, row by row from the end. For c may be the weights, whose last rows
    # the forward pass has left in the cache, and whose first rows it will want next.
    def add_to_rows(from_end: _Span) -> None:
        def add_to_vectors(vectors: _Span) -> None:
            add_to_block(_Span(c.rows - from_end.size - from_end.first, from_end.size), vectors)

        _for_each_span(f, vector_count, block.vectors, add_to_vectors)

    _for_each_span(f, c.rows, block.rows, add_to_rows)


def _block_pointers(c: View, rows: _Span, vectors: _Span, width: int) -> list[Register]:
    """Return the pointer to each vector of a block, row by row."""
    corner = c.at(rows.first, vectors.first * width)
    cells = itertools.product(range(rows.size), range(vectors.size))
    return [corner.at(row * c.row_stride + vector * width) for row, vector in cells]


def _add_block(
    sums: Sequence[Register], a: View, b: View, depth: Integer, rows: _Span, vectors: _Span
) -> Sequence[Register]:
    """Write the innermost loop, which adds a block of a·b to these registers. Return the sums."""
    width = sums[0].width
    a = a.moved(rows.first, 0)
    b = b.moved(0, vectors.first * width)

    def add_terms(k: Integer, *sums: Register) -> list[Register]:
        column_of_a = a.moved(0, k)
        row_of_b = b.moved(k, 0)
        b_vectors = [row_of_b.at(0, v * width).load(width) for v in range(vectors.size)]
        new_sums: list[Register] = []
        for row in range(rows.size):
            a_number = column_of_a.at(row).load().splat(width)
            for v, b_vector in enumerate(b_vectors):
                new_sums.append(sums[row * vectors.size + v] + a_number * b_vector)
        return new_sums

    return a.start.function.repeat(depth, add_terms, *sums)


def multiply_by_vector(y: Register, a: View, x: Register, width: int) -> None:
    """Write y = a·x for one column x, as dot products, four rows at a time."""
    f = x.function

    def set_rows(rows: _Span) -> None:
        corner = a.moved(rows.first, 0)

        def add_terms(v: Integer, *sums: Register) -> list[Register]:
            part = corner.moved(0, v * width)
            x_vector = x.at(v, width).load(width)
            return [total + part.at(row).load(width) * x_vector for row, total in enumerate(sums)]

        zeros = [f.constant(0.0, width=width)] * rows.size
        sums = f.repeat(round_up(a.columns, width) // width, add_terms, *zeros)
        y.at(rows.first).store(f.vector([total.total() for total in sums]))

    _for_each_span(f, a.rows, 4, set_rows)


def _for_each_span(
    f: FunctionBuilder, total: int, size: int, body: Callable[[_Span], None]
) -> None:
    """Write a loop over spans of this size, and then the code for any smaller span that is left."""
    whole_spans, rest = divmod(total, size)
    f.repeat(whole_spans, lambda i: body(_Span(i * size, size)))
    if rest:
        body(_Span(total - rest, rest))


class RegisterBlock(NamedTuple):
    """So many `rows` and `vectors` of c are summed at once."""

    rows: int
    vectors: int
    cycles: float  # an estimate for the whole of c, for each k


@functools.lru_cache(maxsize=64)
def best_block(rows: int, vectors: int, registers: int) -> RegisterBlock:
    """Return the quickest block that fits the registers, for a c of so many rows and vectors."""
    candidates = []
    for height in range(1, min(rows, _MOST_ROWS) + 1):
        for length in range(1, min(vectors, _MOST_VECTORS) + 1):
            held_from_b = length if height > 1 else 1  # a single row uses each vector only once
            if height * length + held_from_b < registers:
                cycles = _cycles(_cut(rows, height), _cut(vectors, length))
                candidates.append(RegisterBlock(height, length, cycles))
    return min(candidates, key=lambda block: block.cycles)


def _cycles(heights: dict[int, int], lengths: dict[int, int]) -> float:
    """Estimate the time for blocks of these sizes. Each size needs code of its own."""
    cycles = 0.0
    code_size = 0
    for height, length in itertools.product(heights, lengths):
        # A cycle does two products or two loads, and a sum takes 4 cycles to be ready.
        arithmetic = max(height * length / 2, (height + length) / 2, 4)
        # The loop itself costs a little. So does each vector, which may come from a slower cache.
        cycles += heights[height] * lengths[length] * (arithmetic + 0.5 + length / 4)
        code_size += height * length + 8  # its loops count for about 8 sums
    return cycles * (1 + _COST_OF_CODE * code_size)


def _cut(total: int, size: int) -> dict[int, int]:
    """Return how many spans there are of each size. For 14 and 4, that is {4: 3, 2: 1}."""
    whole_spans, rest = divmod(total, size)
    counts = {size: whole_spans}
    if rest:
        counts[rest] = 1
    return counts
