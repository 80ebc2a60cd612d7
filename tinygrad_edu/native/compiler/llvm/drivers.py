"""The loops around a graph's code, for one point and for rows of data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..schedule import Schedule
from .assembly import Function, Index, Register
from .products import Tile


class Shape(NamedTuple):
    """What every driver needs to know."""

    plan: Schedule
    tile: Tile
    columns: list[int]  # of X and of D
    results: int


def run_on_tile(
    shape: Shape, memory: Register, X: Register, D: Register, row_at: Callable[..., Register]
) -> None:
    """Put a row of X and D in each lane, and run the graph."""
    f, plan, lanes = memory.function, shape.plan, shape.tile.lanes
    width = min(lanes, plan.width)

    def vector(v: Index) -> None:
        rows = [row_at(v * width + i) for i in range(width)]
        to = memory.at(plan.inputs).at(v, width)
        for data, count in zip((X, D), shape.columns):
            _copy([data.at(row, count) for row in rows], to, count, lanes, plan.width)
            to = to.at(count, lanes)
        memory.at(plan.check).at(v, width).store(f.constant(0.0, width=width))

    f.repeat(lanes // width, vector)
    f.call("graph", memory)


def _copy(rows: list[Register], to: Register, count: int, lanes: int, width: int) -> None:
    f, run = to.function, width if lanes == 1 and count > 2 * width else 1

    def column(j: Index, run: int = 1) -> None:
        to.at(j, lanes).store(f.gathered([row.at(j).load(run) for row in rows]))

    looped = count // run if count > 6 else 0
    f.repeat(looped, lambda j: column(j * run, run))
    for j in range(looped * run, count):
        column(j)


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
    """(memory, X, D, start, end, table, pitch) → 0 if all is finite. A table row is a result."""
    f = Function("rows", "ptr", "ptr", "ptr", "i64", "i64", "ptr", "i64", gives="double")
    memory, X, D, start, end, table, pitch = f.arguments
    plan, lanes = shape.plan, shape.tile.lanes
    width, last, check = min(lanes, plan.width), end - 1, memory.at(plan.check)

    def tile(t: Register, zero: Register) -> Sequence[Register]:
        first = start + t * lanes
        run_on_tile(shape, memory, X, D, lambda lane: least(first + lane, last))

        def result(r: Index, zero: Register) -> Sequence[Register]:
            source, to = memory.at(plan.results).at(r, lanes), table.at(pitch * r + first)

            def vector(v: Index, zero: Register) -> list[Register]:
                value = source.at(v, width).load(width) + check.at(v, width).load(width)
                to.at(v, width).store(value)
                return [zero + (value - value)]

            return f.repeat(lanes // width, vector, zero)

        return f.repeat(shape.results, result, zero)

    tiles = (end - start + (lanes - 1)) / lanes
    f.give(f.repeat(tiles, tile, f.constant(0.0, width=width))[0].total())
    return f
