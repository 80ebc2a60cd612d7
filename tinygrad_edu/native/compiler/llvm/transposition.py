"""Transposing a table, between a row for each pattern and a lane for each pattern.

Wide tables share one routine, which takes the sizes as arguments, since every line of code costs
time to compile.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from .assembly import Function, Index, Register, least


class Table(NamedTuple):
    """`rows` of `columns`, `pitch` apart. With an `order`, its rows are those listed there."""

    start: Register
    pitch: int
    rows: Index
    columns: int
    order: Register | None = None


def transpose(source: Table, to: Register, pitch: int, width: int, pads_with_0: bool) -> None:
    """to[j, i] = source[i, j], for each i below `pitch`, which is a whole number of vectors.

    The rows that the source lacks are taken as 0, or else as copies of its last row.
    """
    if source.columns < width:
        _number_by_number(source, to, pitch, pads_with_0)
        return
    f, routine = to.function, _routine(width)
    sizes = source.pitch, source.rows, source.columns, pitch, source.rows if pads_with_0 else pitch
    order = source.order or Register(f, "null", "ptr")
    f.call(routine.name, source.start, order, to, *map(f.constant(0, "i64").like, sizes))
    f.declarations[routine.name] = str(routine).replace("define", "define internal")


def _number_by_number(source: Table, to: Register, pitch: int, pads_with_0: bool) -> None:
    """The way for a table whose rows are too short to fill a vector."""
    f = to.function
    last = f.constant(0, "i64").like(source.rows - 1)

    def row(i: Index) -> None:
        present = least(last, i)
        listed = source.order.at(present).load(1, "i64") if source.order else present
        start, place = source.start.at(listed, source.pitch), to.at(i)
        for j in range(source.columns):
            number = start.at(j).load()
            place.at(j, pitch).store((last >= i).select(number, 0.0) if pads_with_0 else number)

    f.repeat(pitch, row)


@functools.cache
def _routine(width: int) -> Function:
    """The function that transposes a table, a square of `width` rows and columns at a time."""
    f = Function("transpose", *["ptr"] * 3, *["i64"] * 5)
    source, order, to, source_pitch, rows, columns, pitch, first_zero = f.arguments
    is_in_order = order.equals(Register(f, "null", "ptr"))
    counting = Register(f, f"<{', '.join(f'i64 {i}' for i in range(width))}>", "i64", width)

    def start_of(row: Register) -> Register:
        # A branch is slow to compile. So with no order it reads the source, and ignores that.
        listed = is_in_order.select(source, order.at(row)).load(1, "i64")
        return source.at(is_in_order.select(row, listed) * source_pitch)

    def strip(v: Register) -> None:
        first, last = v * width, rows - 1
        starts = [start_of(least(first + i, last)) for i in range(width)]
        is_kept = counting < (first_zero - first).spread(width)

        def block(b: Register) -> None:
            column = least(b * width, columns - width)  # the last block overlaps the one before
            pieces = [start.at(column).load(width) for start in starts]
            place = to.at(column * pitch + first)
            for vector in transposed(pieces):
                place.store(is_kept.select(vector, 0.0))
                place = place.at(pitch)

        f.repeat((columns + (width - 1)) / width, block)

    f.repeat(pitch / width, strip)
    return f


def transposed(vectors: list[Register]) -> list[Register]:
    """A square of numbers, by swapping the corners of its squares of 2, then of 4, and so on."""
    width, half = len(vectors), 1
    while half < width:
        # A shuffle counts through the lanes of its first vector, and then those of its second.
        upper = [width + j - half if j & half else j for j in range(width)]
        lower = [lane + half for lane in upper]
        vectors = [
            vectors[i & ~half].picked(lower if i & half else upper, vectors[i | half])
            for i in range(width)
        ]
        half *= 2
    return vectors
