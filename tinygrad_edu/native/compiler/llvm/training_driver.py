"""The loop around a graph's code that takes the steps of training."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..graph import Graph, Node
from ..symbols import update_graph
from .assembly import Function, Index, Register
from .drivers import Shape, least, run_on_tile
from .kernels import emitted


class Training(NamedTuple):
    """How a step is made. With no `rule`, the gradients are only summed.

    `has_setting` says which of the rule's settings are not 0. `is_in_place` is for plain descent,
    where the seed holds the rate, and gradients are added straight to the weights.
    """

    batch: int
    is_mean: bool
    rule: Callable[..., Any] | None
    has_setting: tuple[bool, ...]
    is_in_place: bool


def train_function(shape: Shape, training: Training, size: int) -> Function:
    """(memory, X, D, order, averages, settings, losses, rows, start, steps, step, stop_at) → where
    in `order` it stopped, or −1 if a loss was not finite. `size` is that of the trained weights."""
    f = Function("train", *["ptr"] * 7, *["i64"] * 3, "double", "double", gives="i64")
    memory, X, D, order, averages, settings, losses, rows, start, steps, step, stop_at = f.arguments
    plan, (lanes, used, _) = shape.plan, shape.tile
    f.flags = " contract"
    rate = -settings.load() if training.is_in_place else f.constant(1.0)

    def one_step(i: Register, at: Register, epoch: Register, left: Register) -> list[Register]:
        """`left` counts the rows to the end of the epoch."""
        count = least(left, training.batch) if training.batch > 1 else left.like(1)
        is_shared = training.is_mean and training.batch > 1
        seed = rate / count.cast("sitofp", "double") if is_shared else rate
        if not training.is_in_place:
            zero, gradients = f.constant(0.0, width=plan.width), memory.at(plan.gradients)
            f.repeat(size // plan.width, lambda v: gradients.at(v, plan.width).store(zero))

        def tile(t: Index, loss: Register) -> Sequence[Register]:
            first, filled = order.at(at + t * used), least(count - t * used, used)
            seeds, results, checks = map(memory.at, (plan.seed, plan.results, plan.check))

            def row_at(j: Index) -> Register:
                return first.at(least(filled - 1, j) if lanes > 1 else 0).load(1, "i64")

            def add(j: Index, loss: Register) -> list[Register]:
                return [loss + (results.at(j).load() + checks.at(j).load())]

            f.repeat(lanes, lambda j: seeds.at(j).store((filled > j).select(seed, 0.0)))
            run_on_tile(shape, memory, X, D, row_at)
            return f.repeat(filled if lanes > 1 else 1, add, loss)

        tiles = 1 if used >= training.batch else (count + (used - 1)) / used
        (loss,) = f.repeat(tiles, tile, f.constant(0.0))
        with f.when((loss - loss).equals(0.0) ^ 1):
            f.give(at.like(-1))
        if training.rule is not None and not training.is_in_place:
            arrays = [memory, memory.at(plan.gradients), *map(averages.at, (0, size, 2 * size))]
            rule = update_graph(training.rule, training.has_setting)
            _update(rule, [*arrays, settings], step + i.cast("sitofp", "double"), size, plan.width)
        total, is_over = losses.at(epoch).load() + loss, left.equals(count)
        losses.at(epoch).store(total)
        with f.when(is_over), f.when(total / rows.cast("sitofp", "double") <= stop_at):
            f.give(at + count)
        return [at + count, is_over.select(epoch + 1, epoch), is_over.select(rows, left - count)]

    epoch = start / rows
    f.give(f.repeat(steps, one_step, start, epoch, rows * (epoch + 1) - start)[0])
    return f


def _update(graph: Graph, arrays: list[Register], step: Register, size: int, width: int) -> None:
    """An optimizer's rule, a vector at a time. `arrays`: w, g, m, v, which decay, and settings."""
    f, new, settings = step.function, graph.results, arrays.pop()
    # What is the same for every weight, such as Adam's factors, is found once, before the loop.
    varying, fixed = set(per_weight := graph.inputs[:4] + graph.inputs[11:]), dict[Node, Register]()

    def number(node: Node) -> Register:
        if not isinstance(column := node.detail, int):
            return f.constant(node.number or 0.0)
        return step if column == 4 else settings.at(column - 5).load()

    for node in graph.nodes:
        if node in varying or not varying.isdisjoint(node.inputs):
            varying.add(node)
        else:
            emitted(node, fixed, number)
    spread = {node: register.spread(width) for node, register in fixed.items()}

    def vector(v: Index) -> None:
        known, places = spread.copy(), dict(zip(per_weight, (a.at(v, width) for a in arrays)))
        values = [emitted(node, known, lambda leaf: places[leaf].load(width)) for node in new]
        for old, node, value in zip((graph.inputs[i] for i in (0, 2, 3)), new, values):
            if node is not old:
                places[old].store(value)

    f.repeat(size // width, vector)
