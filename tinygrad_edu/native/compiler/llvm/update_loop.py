"""This writes an optimizer's update, as a loop over all the weights, a vector at a time.

    for each w:                                  factor = lr / (1 − β**step)
        w −= lr / (1 − β**step) · m      →       for each vector of w:  w −= factor · m

What is the same for every weight is computed once, before the loop. That is called loop-invariant
code motion.
"""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from .... import ops
from ..graph import Node
from ..updates import SettingKind, UpdateRule, update_graph
from .assembly import Integer, Register
from .kernels import NodeWriter
from .machine import Target

_FLUSH_TO_ZERO = 1 << 15  # a bit in x86's control register


class UpdateArrays(NamedTuple):
    """These point to what an update reads and writes."""

    w: Register
    g: Register
    m: Register
    v: Register
    per_weight_settings: list[Register]
    shared_settings: Register  # this array has one number for each setting
    size: int  # each of the others has so many


def write_update(
    rule: UpdateRule, arrays: UpdateArrays, step: Register, target: Target, keeps_gradients: bool
) -> None:
    """Write one update. Unless it `keeps_gradients`, it also sets them back to 0."""
    f, width = step.function, target.width
    graph = update_graph(rule)
    w, g, m, v, step_input, *settings = graph.inputs
    kinds = zip(settings, rule.setting_kinds)
    per_weight = [node for node, kind in kinds if kind is SettingKind.PER_WEIGHT]
    array_for = {w: arrays.w, g: arrays.g, m: arrays.m, v: arrays.v}
    array_for.update(zip(per_weight, arrays.per_weight_settings))

    def load_shared(leaf: Node) -> Register:
        if leaf.number is not None:
            return f.constant(leaf.number)
        if leaf is step_input:
            return step
        return arrays.shared_settings.at(settings.index(leaf)).load()

    before_loop = NodeWriter(load_shared)
    varying = set(array_for)
    for node in graph.nodes:
        if node in varying or not varying.isdisjoint(node.inputs):
            varying.add(node)
        else:
            before_loop.register_for(node)
    invariants = {node: x.splat(width) for node, x in before_loop.registers.items()}

    def update_vector(i: Integer) -> None:
        pointers = {node: array.at(i, width) for node, array in array_for.items()}
        writer = NodeWriter(lambda leaf: pointers[leaf].load(width))
        writer.registers.update(invariants)
        if target.has_avx512:
            for node in graph.nodes:
                if node.kind is ops.sqrt and node in varying:
                    writer.registers[node] = _square_root(writer.register_for(node.inputs[0]))
        results = [writer.register_for(node) for node in graph.results]
        for old, new, result in zip((w, m, v), graph.results, results):
            if new is not old:
                pointers[old].store(result)
        if not keeps_gradients:
            pointers[g].store(f.constant(0.0, width=width))

    f.repeat(arrays.size // width, update_vector)


@contextlib.contextmanager
def flushing_subnormals(scratch: Register) -> Iterator[None]:
    """Make each result below 2e-308 become 0, in the code that is written inside the `with`.

    The averages and weights of an unused input decay that far, and such subnormal numbers can
    take an x86 processor a hundred times as long. `scratch` points to room for one integer.
    """
    f = scratch.function
    f.call("llvm.x86.sse.stmxcsr", scratch)  # this stores the control register
    usual = scratch.load(scalar="i32")
    scratch.store(usual | _FLUSH_TO_ZERO)
    f.call("llvm.x86.sse.ldmxcsr", scratch)  # this loads it
    yield
    scratch.store(usual)
    f.call("llvm.x86.sse.ldmxcsr", scratch)


def _square_root(x: Register) -> Register:
    """Return √x by products alone, which leaves the slow divider free for Adam's division.

    AVX-512 estimates 1/√x to 14 bits, and each of two steps of Newton's method doubles them.
    """
    f = x.function
    is_zero = x.equals(0.0)
    every_lane = f.constant(-1, "i8")
    estimate = f.call_for(x, "llvm.x86.avx512.rsqrt14.pd.512", x, x, every_lane)
    estimate = is_zero.select(x, estimate)  # or the root would be 0 × inf
    root = x * estimate
    half_reciprocal = 0.5 * estimate
    error = 0.5 - root * half_reciprocal
    root = root + root * error
    half_reciprocal = half_reciprocal + half_reciprocal * error
    return root + (x - root * root) * half_reciprocal
