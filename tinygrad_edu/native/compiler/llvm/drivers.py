"""A driver is the loop around a graph's code. These two are for rows of data, and for one point.

    for each tile of rows:
        copy each row into a lane of the inputs' slots
        graph(memory)
        copy the results' slots out

Each returns 0 if all was finite, and else NaN. Both x·0 and x − x are 0 for a finite x, and NaN for
any other, so a sum of those can stand for many tests.
"""

from collections.abc import Sequence

from ..layout import ALIGNMENT
from ..schedule import Schedule
from .assembly import FunctionBuilder, Integer, Register, minimum
from .tiling import Tile
from .transposition import transposed

_TILES_AHEAD = 2  # memory is slow to answer, so it is asked for this far in advance


def point_function(schedule: Schedule) -> FunctionBuilder:
    """Return a function of (memory), which runs the one pattern that is in the inputs' slots."""
    f = FunctionBuilder("point", "ptr", returns="double")
    (memory,) = f.arguments
    memory.at(schedule.check).store(f.constant(0.0))
    f.call("graph", memory)
    results = memory.at(schedule.results)

    def check_result(i: Integer, check: Register) -> list[Register]:
        return [check + results.at(i).load() * 0.0]

    (check,) = f.repeat(schedule.result_count, check_result, memory.at(schedule.check).load())
    f.ret(check)
    return f


def rows_function(schedule: Schedule, tile: Tile, columns: tuple[int, int]) -> FunctionBuilder:
    """Return a function of (memory, X, D, start, end, table, stride), which runs many patterns.

    It takes the rows from `start` until `end`, and puts result r of row i at table[r·stride + i].
    There must be a whole tile of rows before `end`, since the last tile overlaps the one before.
    """
    f = FunctionBuilder("rows", "ptr", "ptr", "ptr", "i64", "i64", "ptr", "i64", returns="double")
    memory, X, D, start, end, table, stride = f.arguments
    lanes = tile.lanes
    width = min(lanes, tile.width)

    def run_tile(t: Register, check: Register) -> Sequence[Register]:
        first_row = minimum(start + t * lanes, end - lanes)
        for data, count in zip((X, D), columns):
            _prefetch(data.at(first_row + _TILES_AHEAD * lanes, count), count * lanes)
        f.repeat(lanes // width, lambda vector: fill_vector(first_row, vector))
        f.call("graph", memory)
        return store_results(first_row, check)

    def fill_vector(first_row: Register, vector: Integer) -> None:
        """Put a row of X and of D in each lane of one vector, and clear its check."""
        slots = memory.at(schedule.inputs).at(vector, width)
        for data, count in zip((X, D), columns):
            _rows_to_lanes(data.at(first_row + vector * width, count), count, slots, lanes, width)
            slots = slots.at(count, lanes)
        memory.at(schedule.check).at(vector, width).store(f.constant(0.0, width=width))

    def store_results(first_row: Register, check: Register) -> Sequence[Register]:
        """Copy a tile's results to the table. In a lane whose check has failed, they are NaN."""
        checks = [memory.at(schedule.check + lane).load(width) for lane in range(0, lanes, width)]

        def store_result(r: Integer, check: Register) -> list[Register]:
            slot = memory.at(schedule.results).at(r, lanes)
            to = table.at(stride * r + first_row)
            values = [slot.at(v, width).load(width) + checks[v] for v in range(len(checks))]
            for v, value in enumerate(values):
                to.at(v, width).store(value)
                to.at(_TILES_AHEAD * lanes + v * width).prefetch(to_write=True)
            total = sum(values[1:], values[0])
            return [check + (total - total)]

        return f.repeat(schedule.result_count, store_result, check)

    tiles = (end - start + (lanes - 1)) / lanes
    (check,) = f.repeat(tiles, run_tile, f.constant(0.0, width=width))
    f.ret(check.total())
    return f


def _prefetch(start: Register, count: int) -> None:
    """Ask for so many numbers to be fetched into the cache, a line at a time."""
    start.function.repeat(count // ALIGNMENT, lambda line: start.at(line, ALIGNMENT).prefetch())


def _rows_to_lanes(rows: Register, columns: int, slots: Register, lanes: int, width: int) -> None:
    """Copy `width` rows, so that each of their columns becomes one vector of a slot."""

    def move_square(first_column: Integer) -> None:
        vectors = [rows.at(i, columns).at(first_column).load(width) for i in range(width)]
        for j, vector in enumerate(transposed(vectors)):
            slots.at(first_column + j, lanes).store(vector)

    if columns >= width:
        slots.function.repeat(columns // width, lambda square: move_square(square * width))
        if columns % width:  # the last square overlaps the one before
            move_square(columns - width)
    elif columns > 0:  # short rows are loaded all at once
        numbers = rows.load(columns * width)
        for j in range(columns):
            slots.at(j, lanes).store(numbers.shuffle(range(j, columns * width, columns)))
