"""Moving numbers into and out of lanes: transposing, spreading and summing."""

from __future__ import annotations

from typing import Any

from numba.core import cgutils, types

from ..layout import VECTOR
from .vectors import INT, Emitter, generated, inlined


@generated(types.none)
def _transpose_block(_: Any, builder: Any, memory: Any, source: Any, *fields: Any) -> None:
    """Eight rows of `source`, `count` long, become `count` rows of `memory`, eight long."""
    to, to_step, count, *starts = fields
    read, write = Emitter(builder, source), Emitter(builder, memory)
    with builder.if_else(builder.icmp_signed(">=", count, INT(VECTOR))) as (whole, part):
        with whole:
            for i, row in enumerate(read.transposed([read.load(start) for start in starts])):
                write.store(row, write.offset(to, (i, to_step)))
        with part:
            rows = read.transposed([read.load(start, read.first(count)) for start in starts])
            for i, row in enumerate(rows[:-1]):
                with builder.if_then(builder.icmp_signed("<", INT(i), count)):
                    write.store(row, write.offset(to, (i, to_step)))


@inlined
def transpose_rows(
    memory: Any, to: int, to_step: int, source: Any, starts: Any, length: int
) -> None:
    """The eight rows of `source` that begin at `starts`, as eight columns of `memory`."""
    s = starts
    for j in range(0, length, VECTOR):
        moved = (s[0] + j, s[1] + j, s[2] + j, s[3] + j, s[4] + j, s[5] + j, s[6] + j, s[7] + j)
        _transpose_block(memory, source, to + j * to_step, to_step, length - j, *moved)


@generated(types.none)
def sum_lanes(_: Any, builder: Any, memory: Any, to: Any, a: Any, lanes: Any) -> None:
    """memory[to] += the sum of a node's lanes."""
    emit = Emitter(builder, memory)
    total = emit.accumulator()
    with cgutils.for_range_slice(builder, INT(0), lanes, INT(VECTOR)) as (at, _):
        builder.store(builder.fadd(builder.load(total), emit.load(builder.add(a, at))), total)
    vector = builder.load(total)
    for size in (4, 2, 1):
        vector = builder.fadd(*emit.interleave(vector, vector, size))
    builder.store(
        builder.fadd(builder.load(emit.at(to)), builder.extract_element(vector, INT(0))),
        emit.at(to),
    )


@generated(types.none)
def spread(_: Any, builder: Any, memory: Any, to: Any, a: Any, width: Any) -> None:
    """Fill `width` numbers with memory[a]."""
    emit = Emitter(builder, memory)
    vector = emit.splat(builder.load(emit.at(a)))
    with cgutils.for_range_slice(builder, INT(0), width, INT(VECTOR)) as (at, _):
        emit.store(vector, builder.add(to, at))
