"""The loops around a graph's code, for one point and for rows of data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..matrices import ALIGNMENT
from ..schedule import Schedule
from .assembly import Function, Index, Register
from .products import Tile

_TILES_AHEAD = 2


class Shape(NamedTuple):
    """What every driver needs to know."""

    plan: Schedule
    tile: Tile
    columns: list[int]  # of X and of D
    results: int


def run_on_tile(
    shape: Shape,
    memory: Register,
    X: Register,
    D: Register,
    rows: Register | Callable[..., Register],
) -> None:
    """Put a row of X and D in each lane, and run the graph.

    `rows` gives the row for each lane. If it is a number, they follow on from that row.
    """
    f, plan, lanes = memory.function, shape.plan, shape.tile.lanes
    width = min(lanes, plan.width)
    row_at = rows if callable(rows) else rows.__add__

    def vector(v: Index) -> None:
        numbers = [row_at(v * width + i) for i in range(width)]
        to = memory.at(plan.inputs).at(v, width)
        for data, count in zip((X, D), shape.columns):
            starts = [data.at(row, count) for row in numbers]
            if not callable(rows) and 0 < count < width:  # short rows are loaded as one block
                block = starts[0].load(count * width)
                for j in range(count):
                    to.at(j, lanes).store(block.picked(range(j, count * width, count)))
            else:
                _copy(starts, to, count, lanes, plan.width)
            to = to.at(count, lanes)
        memory.at(plan.check).at(v, width).store(f.constant(0.0, width=width))

    f.repeat(lanes // width, vector)
    f.call("graph", memory)


def _copy(rows: list[Register], to: Register, count: int, lanes: int, width: int) -> None:
    """Each of `count` columns of these rows goes to a slot. Long rows go a vector at a time."""
    f = to.function

    def square(j: Index) -> None:
        vectors = [row.at(j).load(width) for row in rows]
        for i, column in enumerate(_transposed(vectors)):
            to.at(j + i, lanes).store(column)

    if count < width:
        for j in range(count):
            to.at(j, lanes).store(f.gathered([row.at(j).load() for row in rows]))
        return
    f.repeat(count // width, lambda j: square(j * width))
    if count % width:  # the last overlaps the one before
        square(count - width)


def _transposed(vectors: list[Register]) -> list[Register]:
    """Rows as columns. Parting the even lanes from the odd, again and again, does that."""
    count = len(vectors)
    for _ in range(count.bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2]))
        vectors = [a.picked(range(odd, 2 * count, 2), b) for odd in (0, 1) for a, b in pairs]
    return vectors


def least(a: Register, b: Index) -> Register:
    """The smaller of two integers."""
    return (a < b).select(a, b)


def point_function(shape: Shape) -> Function:
    """(memory) → 0 if all is finite. It runs one pattern, which is in memory already."""
    f = Function("point", "ptr", gives="double")
    (memory,), plan = f.arguments, shape.plan
    memory.at(plan.check).store(f.constant(0.0))
    f.call("graph", memory)
    results, check = memory.at(plan.results), memory.at(plan.check).load()
    f.give(f.repeat(shape.results, lambda i, zero: [zero + results.at(i).load() * 0.0], check)[0])
    return f


def rows_function(shape: Shape) -> Function:
    """(memory, X, D, start, end, table, pitch) → 0 if all is finite. A table row is a result.

    There must be a whole tile of rows before `end`, since the last tile overlaps the one before.
    """
    f = Function("rows", "ptr", "ptr", "ptr", "i64", "i64", "ptr", "i64", gives="double")
    memory, X, D, start, end, table, pitch = f.arguments
    plan, lanes = shape.plan, shape.tile.lanes
    width = min(lanes, plan.width)

    def tile(t: Register, zero: Register) -> Sequence[Register]:
        first = least(start + t * lanes, end - lanes)
        # Memory is slow to answer, so a later tile's rows are asked for before this one's work.
        for data, count in zip((X, D), shape.columns):
            later = data.at(first + _TILES_AHEAD * lanes, count)
            f.repeat(count * lanes // ALIGNMENT, lambda i, at=later: at.at(i, ALIGNMENT).prefetch())
        run_on_tile(shape, memory, X, D, first)
        checks = [memory.at(plan.check + v).load(width) for v in range(0, lanes, width)]

        def result(r: Index, zero: Register) -> list[Register]:
            source, to = memory.at(plan.results).at(r, lanes), table.at(pitch * r + first)
            values = [source.at(v, width).load(width) + check for v, check in enumerate(checks)]
            for v, value in enumerate(values):
                to.at(v, width).store(value)
                to.at(_TILES_AHEAD * lanes + v * width).prefetch(to_write=True)
            total = sum(values[1:], values[0])
            return [zero + (total - total)]

        return f.repeat(shape.results, result, zero)

    tiles = (end - start + (lanes - 1)) / lanes
    f.give(f.repeat(tiles, tile, f.constant(0.0, width=width))[0].total())
    return f
