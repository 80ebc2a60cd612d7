"""The loop around a graph's code that takes the steps of training."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .... import ops
from ..graph import Node
from ..symbols import SettingKind, UpdateRule, update_graph
from .assembly import Function, Index, Register, least
from .drivers import Shape
from .kernels import emitted
from .machine import Target
from .transposition import Table, transpose

NOT_FINITE = -1
_FLUSH_TO_ZERO = 1 << 15  # a bit in x86's control register
_FEWEST_FLUSHED = 200  # for fewer weights, setting that bit takes longer than it can save


class TrainingOptions(NamedTuple):
    """How a step is made. With no `rule`, the gradients are only summed."""

    batch: int
    is_mean: bool = False
    rule: UpdateRule | None = None
    has_averages: bool = False  # whether the rule may use m and v
    keeps_gradients: bool = True  # for Python to read. If not, the update sets them back to 0
    is_in_place: bool = False  # the seed is −lr, and gradients are added straight to the weights


def train_function(shape: Shape, training: TrainingOptions, size: int) -> Function:
    """The function that takes up to `steps` steps. `size` is that of the trained weights.

    It begins `start` entries into the `orders`, which have so many `rows` to an epoch. Of each
    batch it takes only the rows from `first` until `last`: if the batch has more, the next call
    must go on from there. It gives the number of whole steps that it took, or NOT_FINITE.
    """
    f = Function("train", *["ptr"] * 7, *["i64"] * 3, "double", "i64", "i64", "double", gives="i64")
    memory, X, D, orders, losses, averages, settings = f.arguments[:7]
    rows, start, steps, step_number, first, last, stop_at = f.arguments[7:]
    plan, (lanes, used, target) = shape.plan, shape.tile
    seeds, results, checks = map(memory.at, (plan.seed, plan.results, plan.check))
    gradients, has_many_tiles = memory.at(plan.gradients), used < training.batch
    is_flushed = target.is_x86 and training.has_averages and size >= _FEWEST_FLUSHED
    f.flags, spare = " contract", f.emit("alloca i64", "ptr")
    rate = -settings.load() if training.is_in_place else f.constant(1.0)

    def run_tile(order: Register, filled: Register, seed: Register, loss: Register) -> Register:
        """Run the first `filled` rows of the order, and add their losses to `loss`."""

        def prepare(lane: Index) -> None:
            seeds.at(lane).store((filled > lane).select(seed, 0.0))
            checks.at(lane).store(f.constant(0.0))

        def add(lane: Index, loss: Register) -> list[Register]:
            return [loss + (results.at(lane).load() + checks.at(lane).load())]

        f.repeat(lanes, prepare)
        inputs = memory.at(plan.inputs)
        for data, columns in zip((X, D), shape.columns):
            _fill_lanes(Table(data, columns, filled, columns, order), inputs, lanes, plan.width)
            inputs = inputs.at(columns, lanes)
        f.call("graph", memory)
        return f.repeat(filled if lanes > 1 else 1, add, loss)[0]

    def run_batch(order: Register, count: Register) -> Register:
        """Add up the gradients of the batch's rows from `first` until `last`. Give their loss."""
        is_shared = training.is_mean and training.batch > 1
        seed = rate / count.cast("sitofp", "double") if is_shared else rate
        if not has_many_tiles:
            return run_tile(order, count, seed, f.constant(0.0))
        end = least(count, last)

        def tile(t: Register, loss: Register) -> list[Register]:
            row = first + t * used
            return [run_tile(order.at(row), least(end - row, used), seed, loss)]

        return f.repeat((end - first + (used - 1)) / used, tile, f.constant(0.0))[0]

    def step(i: Register, at: Register, epoch: Register, left: Register) -> Sequence[Register]:
        """`at` is the place in the orders, and `left` counts the rows to the end of the epoch."""
        count = least(left, training.batch) if training.batch > 1 else left.like(1)
        if training.keeps_gradients:
            zero = f.constant(0.0, width=plan.width)
            with f.when(first.equals(0)):
                f.repeat(size // plan.width, lambda v: gradients.at(v, plan.width).store(zero))
        loss = run_batch(orders.at(at), count)
        with f.when((loss - loss).equals(0.0) ^ 1):
            f.give(i.like(NOT_FINITE))
        total = losses.at(epoch).load() + loss
        losses.at(epoch).store(total)
        if has_many_tiles:
            with f.when(last < count):
                f.give(i)
        if training.rule is not None and not training.is_in_place:
            row_count = 2 + training.rule.setting_kinds.count(SettingKind.PER_WEIGHT)
            arrays = [memory, gradients, *(averages.at(row * size) for row in range(row_count))]
            number = step_number + i.cast("sitofp", "double")
            with _flushing(spare) if is_flushed else contextlib.nullcontext():
                _update(training, arrays, settings, number, size, target)
        is_over = left.equals(count)
        with f.when(is_over), f.when(total / rows.cast("sitofp", "double") <= stop_at):
            f.give(i + 1)
        return [at + count, is_over.select(epoch + 1, epoch), is_over.select(rows, left - count)]

    epoch = start / rows
    f.repeat(steps, step, start, epoch, rows * (epoch + 1) - start)
    f.give(steps)
    return f


def _fill_lanes(table: Table, to: Register, lanes: int, width: int) -> None:
    """Put a row in each lane. Spare lanes repeat the last row, so that they too stay finite."""
    if lanes > 1:
        transpose(table, to, lanes, width, pads_with_0=False)
        return
    assert table.order is not None
    row = table.start.at(table.order.load(1, "i64"), table.pitch)
    vectors = table.columns // width if table.columns > 2 * width else 0
    to.function.repeat(vectors, lambda v: to.at(v, width).store(row.at(v, width).load(width)))
    for column in range(vectors * width, table.columns):
        to.at(column).store(row.at(column).load())


def _update(
    training: TrainingOptions,
    arrays: list[Register],
    settings: Register,
    step: Register,
    size: int,
    target: Target,
) -> None:
    """Emit an optimizer's rule. The `arrays` are w, g, m, v, and the per-weight settings."""
    assert training.rule is not None
    f, width, graph = step.function, target.width, update_graph(training.rule)
    w, g, m, v, step_input, *setting_inputs = graph.inputs
    per_weight = [w, g, m, v]
    for node, kind in zip(setting_inputs, training.rule.setting_kinds):
        if kind is SettingKind.PER_WEIGHT:
            per_weight.append(node)

    def number(node: Node) -> Register:
        if node is step_input:
            return step
        if node in setting_inputs:
            return settings.at(setting_inputs.index(node)).load()
        return f.constant(node.number or 0.0)

    # What is the same for every weight, such as Adam's factors, is found once, before the loop.
    varying, fixed = set(per_weight), dict[Node, Register]()
    for node in graph.nodes:
        if node in varying or not varying.isdisjoint(node.inputs):
            varying.add(node)
        else:
            emitted(node, fixed, number)
    spread = {node: register.spread(width) for node, register in fixed.items()}

    def vector(i: Index) -> None:
        known, places = spread.copy(), dict(zip(per_weight, (a.at(i, width) for a in arrays)))

        def value(node: Node) -> Register:
            return emitted(node, known, lambda leaf: places[leaf].load(width))

        if target.has_avx512:
            for node in graph.nodes:
                if node.kind is ops.sqrt and node in varying:
                    known[node] = _square_root(value(node.inputs[0]))
        values = list(map(value, graph.results))
        for old, new, result in zip((w, m, v), graph.results, values):
            if new is not old:
                places[old].store(result)
        if not training.keeps_gradients:
            places[g].store(f.constant(0.0, width=width))

    f.repeat(size // width, vector)


@contextlib.contextmanager
def _flushing(spare: Register) -> Iterator[None]:
    """In here, a result below 2e-308 becomes 0. `spare` points to room for one integer.

    The averages and weights of an unused input decay that far, and such subnormal numbers can
    take an x86 processor a hundred times as long.
    """
    f = spare.function
    f.call("llvm.x86.sse.stmxcsr", spare)
    usual = spare.load(1, "i32")
    spare.store(usual | _FLUSH_TO_ZERO)
    f.call("llvm.x86.sse.ldmxcsr", spare)
    yield
    spare.store(usual)
    f.call("llvm.x86.sse.ldmxcsr", spare)


def _square_root(x: Register) -> Register:
    """√x by products alone, which leaves the processor's slow divider free for Adam's division.

    AVX-512 estimates 1/√x to 14 bits, and each step of Newton's method doubles them.
    """
    f, is_zero = x.function, x.equals(0.0)
    name, every_lane = "llvm.x86.avx512.rsqrt14.pd.512", f.constant(-1, "i8")
    estimate = is_zero.select(x, f.call(name, x, x, every_lane, gives=x))
    root, half_reciprocal = x * estimate, 0.5 * estimate
    error = 0.5 - root * half_reciprocal
    root, half_reciprocal = root + root * error, half_reciprocal + half_reciprocal * error
    return root + (x - root * root) * half_reciprocal
