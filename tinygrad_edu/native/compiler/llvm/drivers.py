"""The loops around a graph's code, for one point and for rows of data."""

from collections.abc import Sequence
from typing import NamedTuple

from ..layout import ALIGNMENT
from ..schedule import Schedule
from .assembly import Function, Index, Register, least
from .products import Tile
from .transposition import transposed

_TILES_AHEAD = 2


class Shape(NamedTuple):
    """What every driver needs to know."""

    plan: Schedule
    tile: Tile
    columns: list[int]  # of X and of D
    results: int


def _load_tile(shape: Shape, memory: Register, X: Register, D: Register, first: Register) -> None:
    """Put a row of X and of D in each lane, from the `first` row on."""
    f, plan, lanes = memory.function, shape.plan, shape.tile.lanes
    width = min(lanes, plan.width)

    def vector(v: Index) -> None:
        to = memory.at(plan.inputs).at(v, width)
        for data, count in zip((X, D), shape.columns):
            _load_columns(data.at(first + v * width, count), count, to, lanes, width)
            to = to.at(count, lanes)
        memory.at(plan.check).at(v, width).store(f.constant(0.0, width=width))

    f.repeat(lanes // width, vector)


def _load_columns(rows: Register, count: int, to: Register, lanes: int, width: int) -> None:
    """Each of the `count` columns of `width` rows becomes one vector of a slot."""

    def square(j: Index) -> None:
        pieces = [rows.at(i, count).at(j).load(width) for i in range(width)]
        for i, column in enumerate(transposed(pieces)):
            to.at(j + i, lanes).store(column)

    if count >= width:
        to.function.repeat(count // width, lambda j: square(j * width))
        if count % width:  # the last square overlaps the one before
            square(count - width)
    elif count:  # short rows are loaded as one block
        block = rows.load(count * width)
        for j in range(count):
            to.at(j, lanes).store(block.picked(range(j, count * width, count)))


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
        _load_tile(shape, memory, X, D, first)
        f.call("graph", memory)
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
