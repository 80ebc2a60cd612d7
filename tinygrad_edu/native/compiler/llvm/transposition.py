"""This writes the code that transposes a table: data has a row for a pattern, and a slot a lane.

    pattern 0:  a0 b0 c0                 slot a:  a0 a1
    pattern 1:  a1 b1 c1        →        slot b:  b0 b1
                                         slot c:  c0 c1

All wide tables share one function, which takes the sizes as arguments, since every line of code
costs time to compile.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from .assembly import FunctionBuilder, Integer, Register, minimum


class RowTable(NamedTuple):
    """This is a table in memory, whose rows start `stride` apart."""

    start: Register
    rows: Integer
    columns: int
    stride: int
    order: Register | None = None  # if there is one, it lists which rows to take


def transpose(source: RowTable, to: Register, stride: int, width: int, pads_with_0: bool) -> None:
    """Write to[j, i] = source[i, j], for each i below `stride`, a whole number of vectors.

    The rows that the source lacks are taken as 0, or else as copies of its last row.
    """
    if source.columns < width:
        _number_by_number(source, to, stride, pads_with_0)
        return
    f = to.function
    shared = _transpose_function(width)
    order = source.order or Register(f, "null", "ptr")
    first_zero = source.rows if pads_with_0 else stride
    sizes = source.stride, source.rows, source.columns, stride, first_zero
    f.call(shared.name, source.start, order, to, *map(f.integer, sizes))
    # Each module that calls it gets a private copy, in place of a declaration.
    f.declarations[shared.name] = str(shared).replace("define", "define internal")


def _number_by_number(source: RowTable, to: Register, stride: int, pads_with_0: bool) -> None:
    """Transpose a table whose rows are too short to fill a vector."""
    f = to.function
    last_row = f.integer(source.rows - 1)

    def move_row(i: Integer) -> None:
        row = minimum(last_row, i)
        if source.order is not None:
            row = source.order.at(row).load(scalar="i64")
        start = source.start.at(row, source.stride)
        column = to.at(i)
        for j in range(source.columns):
            number = start.at(j).load()
            pointer = column.at(j, stride)
            pointer.store((last_row >= i).select(number, 0.0) if pads_with_0 else number)

    f.repeat(stride, move_row)


@functools.cache
def _transpose_function(width: int) -> FunctionBuilder:
    """Return the function that transposes a table, in squares of `width` rows and columns."""
    f = FunctionBuilder("transpose", "ptr", "ptr", "ptr", "i64", "i64", "i64", "i64", "i64")
    source, order, to, source_stride, rows, columns, stride, first_zero = f.arguments
    has_no_order = order.equals(Register(f, "null", "ptr"))
    lane_numbers = Register(f, f"<{', '.join(f'i64 {i}' for i in range(width))}>", "i64", width)

    def start_of(row: Register) -> Register:
        # A branch is slow to compile. So with no order this reads the source, and ignores that.
        listed = has_no_order.select(source, order.at(row)).load(scalar="i64")
        return source.at(has_no_order.select(row, listed) * source_stride)

    def move_strip(strip: Register) -> None:
        """Transpose `width` rows."""
        first_row = strip * width
        last_row = rows - 1
        starts = [start_of(minimum(first_row + i, last_row)) for i in range(width)]
        is_kept = lane_numbers < (first_zero - first_row).splat(width)

        def move_square(square: Register) -> None:
            column = minimum(square * width, columns - width)  # the last overlaps the one before
            vectors = [start.at(column).load(width) for start in starts]
            pointer = to.at(column * stride + first_row)
            for vector in transposed(vectors):
                pointer.store(is_kept.select(vector, 0.0))
                pointer = pointer.at(stride)

        f.repeat((columns + (width - 1)) / width, move_square)

    f.repeat(stride / width, move_strip)
    return f


def transposed(rows: list[Register]) -> list[Register]:
    """Return the columns of a square of numbers, whose rows are these vectors.

    It swaps the top right with the bottom left: in each square of 2, then of 4, and so on.

        a b c d        a e c g        a e i m
        e f g h   →    b f d h   →    b f j n
        i j k l        i m k o        c g k o
        m n o p        j n l p        d h l p
    """
    width = len(rows)
    half = 1  # half the side of the squares
    while half < width:
        # A shuffle counts through the lanes of the top row, and then on through the bottom one's.
        for_top = [width + j - half if j & half else j for j in range(width)]
        for_bottom = [lane + half for lane in for_top]
        swapped = []
        for i in range(width):
            if i & half:  # row i is in the bottom half of its square
                swapped.append(rows[i - half].shuffle(for_bottom, rows[i]))
            else:
                swapped.append(rows[i].shuffle(for_top, rows[i + half]))
        rows = swapped
        half *= 2
    return rows
