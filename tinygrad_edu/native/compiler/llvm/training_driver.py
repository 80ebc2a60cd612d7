"""This driver is a whole training loop.

for each step:
    for each tile of the batch:
        copy each row into a lane of the inputs' slots
        graph(memory), which adds to the gradients
    stop if the loss is not finite
    update the weights
    stop if an epoch is over, and its loss is low enough
"""

import contextlib
from typing import NamedTuple

from ..schedule import Schedule
from ..updates import UpdateRule
from .assembly import FunctionBuilder, Integer, Register, minimum
from .tiling import Tile
from .transposition import RowTable, transpose
from .update_loop import UpdateArrays, flushing_subnormals, write_update

NOT_FINITE = -1
_FEWEST_WEIGHTS_FLUSHED = 200  # for fewer, turning flushing on takes longer than it can save


class TrainingOptions(NamedTuple):
    """This is all that the code of a training step depends on, besides the graph."""

    batch: int
    is_mean: bool = False  # whether a batch's gradient is the mean over its rows, or the sum
    rule: UpdateRule | None = None  # with none, the gradients are only summed
    has_averages: bool = False  # whether the rule may use m and v
    keeps_gradients: bool = True  # for Python to read. If not, the update sets them back to 0
    is_in_place: bool = False  # the seed is −lr, and gradients are added straight to the weights


class _Arguments(NamedTuple):
    """The function takes these. `Tape.train` explains them, and joins the two rows as `rows`."""

    memory: Register
    X: Register
    D: Register
    orders: Register
    losses: Register
    optimizer_memory: Register
    settings: Register
    rows_per_epoch: Register
    start: Register
    steps: Register
    step_number: Register
    first_row: Register
    end_row: Register
    stop_at: Register


_ARGUMENT_TYPES = ["ptr"] * 7 + ["i64", "i64", "i64", "double", "i64", "i64", "double"]


def train_function(
    schedule: Schedule, tile: Tile, columns: tuple[int, int], options: TrainingOptions
) -> FunctionBuilder:
    """Return the function that `Tape.train` calls."""
    f = FunctionBuilder("train", *_ARGUMENT_TYPES, returns="i64")
    f.may_fuse = True
    _TrainingWriter(f, schedule, tile, columns, options).write()
    return f


class _TrainingWriter:
    def __init__(
        self,
        f: FunctionBuilder,
        schedule: Schedule,
        tile: Tile,
        columns: tuple[int, int],
        options: TrainingOptions,
    ) -> None:
        self.f = f
        self.schedule = schedule
        self.tile = tile
        self.columns = columns
        self.options = options
        self.given = given = _Arguments(*f.arguments)
        self.seeds = given.memory.at(schedule.seed)
        self.results = given.memory.at(schedule.results)
        self.checks = given.memory.at(schedule.check)
        self.gradients = given.memory.at(schedule.gradients)
        self.scratch = f.emit("alloca i64", "ptr")  # room for one integer, on the stack
        # Each gradient is multiplied by this. The first setting is the learning rate.
        self.scale = -given.settings.load() if options.is_in_place else f.constant(1.0)
        self.has_many_tiles = tile.used < options.batch

    def write(self) -> None:
        """Write the loop over the steps."""
        given = self.given
        epoch = given.start / given.rows_per_epoch
        rows_left = given.rows_per_epoch * (epoch + 1) - given.start
        self.f.repeat(given.steps, self._step, given.start, epoch, rows_left)
        self.f.ret(given.steps)

    def _step(
        self, step: Register, position: Register, epoch: Register, rows_left: Register
    ) -> list[Register]:
        """Write one step. `position` is in the orders, and `rows_left` are this epoch's."""
        f, given = self.f, self.given
        options = self.options
        rows = minimum(rows_left, options.batch) if options.batch > 1 else f.integer(1)
        if options.keeps_gradients:
            with f.when(given.first_row.equals(0)):
                self._clear_gradients()

        loss = self._batch(given.orders.at(position), rows)
        is_finite = (loss - loss).equals(0.0)
        with f.when(~is_finite):
            f.ret(f.integer(NOT_FINITE))
        epoch_loss = given.losses.at(epoch).load() + loss
        given.losses.at(epoch).store(epoch_loss)
        if self.has_many_tiles:
            with f.when(given.end_row < rows):  # the next call will go on with this batch
                f.ret(step)

        if options.rule is not None and not options.is_in_place:
            self._update(options.rule, step)
        ends_epoch = rows_left.equals(rows)
        with f.when(ends_epoch):
            mean_loss = epoch_loss / given.rows_per_epoch.as_float()
            with f.when(mean_loss <= given.stop_at):
                f.ret(step + 1)
        return [
            position + rows,
            ends_epoch.select(epoch + 1, epoch),
            ends_epoch.select(given.rows_per_epoch, rows_left - rows),
        ]

    def _clear_gradients(self) -> None:
        width = self.tile.width
        zero = self.f.constant(0.0, width=width)
        vectors = self.schedule.trained_size // width
        self.f.repeat(vectors, lambda v: self.gradients.at(v, width).store(zero))

    def _batch(self, order: Register, rows: Register) -> Register:
        """Add up the gradients of this call's part of a batch, and return that part's loss."""
        f = self.f
        used = self.tile.used
        first_row = self.given.first_row
        seed = self.scale
        if self.options.is_mean and self.options.batch > 1:
            seed = seed / rows.as_float()
        if not self.has_many_tiles:
            return self._tile(order, rows, seed, f.constant(0.0))
        end = minimum(rows, self.given.end_row)

        def run_tile(t: Register, loss: Register) -> list[Register]:
            row = first_row + t * used
            return [self._tile(order.at(row), minimum(end - row, used), seed, loss)]

        tiles = (end - first_row + (used - 1)) / used
        (loss,) = f.repeat(tiles, run_tile, f.constant(0.0))
        return loss

    def _tile(self, order: Register, rows: Register, seed: Register, loss: Register) -> Register:
        """Run so many rows of the order side by side, and return `loss` plus their losses."""
        f, given = self.f, self.given
        lanes = self.tile.lanes

        def prepare(lane: Integer) -> None:
            self.seeds.at(lane).store((rows > lane).select(seed, 0.0))  # a spare lane counts for 0
            self.checks.at(lane).store(f.constant(0.0))

        def add_loss(lane: Integer, loss: Register) -> list[Register]:
            return [loss + (self.results.at(lane).load() + self.checks.at(lane).load())]

        f.repeat(lanes, prepare)
        slots = given.memory.at(self.schedule.inputs)
        for data, columns in zip((given.X, given.D), self.columns):
            if lanes == 1:
                row = data.at(order.load(scalar="i64"), columns)
                _copy(row, slots, columns, self.tile.width)
            else:  # spare lanes repeat the last row, so that they too stay finite
                table = RowTable(data, rows, columns, stride=columns, order=order)
                transpose(table, slots, lanes, self.tile.width, pads_with_0=False)
            slots = slots.at(columns, lanes)
        f.call("graph", given.memory)
        (loss,) = f.repeat(rows if lanes > 1 else 1, add_loss, loss)
        return loss

    def _update(self, rule: UpdateRule, step: Register) -> None:
        given, options = self.given, self.options
        size = self.schedule.trained_size
        m, v, *per_weight = [given.optimizer_memory.at(row * size) for row in range(rule.row_count)]
        arrays = UpdateArrays(given.memory, self.gradients, m, v, per_weight, given.settings, size)
        step_number = given.step_number + step.as_float()
        target = self.tile.target
        with contextlib.ExitStack() as stack:
            if target.is_x86 and options.has_averages and size >= _FEWEST_WEIGHTS_FLUSHED:
                stack.enter_context(flushing_subnormals(self.scratch))
            write_update(rule, arrays, step_number, target, options.keeps_gradients)


def _copy(source: Register, to: Register, count: int, width: int) -> None:
    """Copy so many numbers: in vectors if there are many, and the rest one by one."""
    vectors = count // width if count > 2 * width else 0
    to.function.repeat(vectors, lambda v: to.at(v, width).store(source.at(v, width).load(width)))
    for i in range(vectors * width, count):
        to.at(i).store(source.at(i).load())
