"""The ops of the table in native code: each op's own `forward`, compiled, behind one switch."""

from __future__ import annotations

import contextlib
import functools
import re
import types as python_types
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from ... import ops
from ..instructions import ARITY, FUSED, OP_CODES
from ..layout import VECTOR
from ..rebinding import with_math
from .elementary import SUBSTITUTES
from .vectors import INT, SMALL_INT, Emitter, generated, inlined

_PAIRS = {name: pair for pair, name in FUSED.items()}


@generated(types.float64)
def apply_to_one(context: Any, builder: Any, memory: Any, last: Any, op: Any, *sources: Any) -> Any:
    """op(memory[a], memory[b], memory[c]), where `last` may stand in for one of the three."""
    emit, result = Emitter(builder, memory), cgutils.alloca_once_value(builder, last)
    for name, which in _cases(builder, op, 4):
        operands = [builder.load(emit.at(source)) for source in sources[: ARITY[name]]]
        operands = [last if i == which else x for i, x in enumerate(operands, 1)]
        builder.store(_call(context, builder, name, operands), result)
    return builder.load(result)


@generated(types.none)
def apply_to_many(context: Any, builder: Any, memory: Any, op: Any, to: Any, *fields: Any) -> None:
    """The same for `count` stretches of `width` numbers, which is a whole number of vectors."""
    emit, (a, b, c, count, width, *steps) = Emitter(builder, memory), fields
    width = builder.and_(width, INT(-VECTOR))  # tells LLVM that there is no remainder
    for name, _ in _cases(builder, op, 1):
        with cgutils.for_range(builder, count) as stretch:
            target = emit.offset(to, (stretch.index, width))
            starts = [emit.offset(x, (stretch.index, step)) for x, step in zip((a, b, c), steps)]
            with _vector_loop(builder, width, _calls_nothing(name)) as (lane, independent):
                places = [emit.at(builder.add(x, lane)) for x in starts[: ARITY[name]]]
                operands = [independent(builder.load(place)) for place in places]
                result = _call(context, builder, name, operands)
                independent(builder.store(result, emit.at(builder.add(target, lane))))


def _cases(builder: Any, op: Any, variants: int) -> Iterator[tuple[str, int]]:
    """A switch on the op's code. What is emitted after each yield is that case."""
    done, never = builder.append_basic_block("done"), builder.append_basic_block("never")
    switch = builder.switch(op, never)
    for name, code in OP_CODES.items():
        for variant in range(min(variants, ARITY[name] + 1)):
            switch.add_case(
                INT(code + variant * len(ARITY)), case := builder.append_basic_block(name)
            )
            builder.position_at_end(case)
            yield name, variant
            builder.branch(done)
    builder.position_at_end(never)
    builder.unreachable()
    builder.position_at_end(done)


@contextlib.contextmanager
def _vector_loop(builder: Any, count: Any, can_widen: bool) -> Iterator[Any]:
    """A loop that LLVM is to run a vector at a time, with no test for overlapping memory."""
    module = builder.module

    def unique(*operands: Any) -> Any:
        node = ir.values.MDValue(module, [], name=str(len(module.metadata)))
        node.operands = (node, *operands)  # a node that names itself is never merged with another
        return node

    def independent(access: Any) -> Any:
        access.set_metadata("llvm.mem.parallel_loop_access", loop)
        return access

    hints = {
        "vectorize.width": VECTOR if can_widen else 1,
        "interleave.count": 1,
        "unroll.count": 1,
    }
    loop = unique(
        *(module.add_metadata([f"llvm.loop.{k}", SMALL_INT(v)]) for k, v in hints.items())
    )
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    lane = builder.phi(INT)
    yield lane, independent
    following = builder.add(lane, INT(1), flags=["nuw", "nsw"])
    lane.add_incoming(INT(0), before)
    lane.add_incoming(following, builder.block)
    latch = builder.cbranch(builder.icmp_unsigned("!=", following, count), body, after)
    latch.set_metadata("llvm.loop", loop)
    builder.position_at_end(after)


def _call(context: Any, builder: Any, name: str, operands: list[Any]) -> Any:
    if name in _PAIRS:
        outer, side, inner = _PAIRS[name]
        others = operands[ARITY[inner.name] :]
        others.insert(side, _call(context, builder, inner.name, operands[: ARITY[inner.name]]))
        return _call(context, builder, outer.name, others)
    compiled = _compiled(name)
    context.add_linking_libs([compiled.library])
    return context.call_internal_no_propagate(
        builder, compiled.fndesc, compiled.signature, operands
    )[1]


def _calls_nothing(name: str) -> bool:
    """Whether an op is all machine instructions. One that calls the C library stays scalar."""
    if name in _PAIRS:
        return all(_calls_nothing(op.name) for op in _PAIRS[name][::2])
    called = re.findall(r'call [^@\n]*@"?([\w.]+)', _compiled(name).library.get_llvm_str())
    return all(
        re.fullmatch(r"llvm\.(fabs|sqrt|fma|copysign|is\.fpclass)\.f64", name) for name in called
    )


@functools.cache
def _compiled(name: str) -> Any:
    forward, arity = ops.TABLE[name].forward, ARITY[name]
    function = with_math(forward, SUBSTITUTES)
    if isinstance(function, python_types.BuiltinFunctionType):
        built_in = function
        function = (lambda x: built_in(x)) if arity == 1 else (lambda a, b: built_in(a, b))
    dispatcher = function if hasattr(function, "py_func") else inlined(function)
    return dispatcher.get_compile_result(types.float64(*[types.float64] * arity))
