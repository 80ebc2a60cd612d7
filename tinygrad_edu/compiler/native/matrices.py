"""Matrix products, in blocks that fit the processor's vector registers."""

from __future__ import annotations

from typing import Any

from llvmlite import binding
from numba.core import cgutils, types

from ..layout import VECTOR
from .vectors import INT, ZEROS, Emitter, generated, inlined, native

# How many vectors of running sums fit in registers, beside the operands.
_SUMS = 24 if binding.get_host_cpu_features().get("avx512f") else 6
_WIDEST = 4 if _SUMS == 24 else 2
# The (rows, vectors) of the blocks of a product. Each is a separate piece of machine code.
_BLOCKS = [(m, n) for m in (8, 6, 4, 2, 1) for n in range(1, _WIDEST + 1) if m * n <= _SUMS]
_BLOCKS = [(m, n) for m, n in _BLOCKS if m != 6 or 8 * n > _SUMS]
_TALLEST = tuple(
    max(m for m, n in _BLOCKS if n == max(vectors, 1)) for vectors in range(_WIDEST + 1)
)
_DOT_ROWS = 2 if _SUMS == 24 else 1


@generated(types.none)
def _product_block(
    _: Any, builder: Any, memory: Any, rows: Any, vectors: Any, *fields: Any
) -> None:
    """`rows` × `vectors` of a product, of which the last vector has `tail` lanes."""
    to, a, b, tail, bias, k, adds, to_step, a_step, a_k_step, b_step = fields
    emit = Emitter(builder, memory)
    done, mask = builder.append_basic_block(), emit.first(tail)
    switch = builder.switch(emit.offset(vectors, (rows, VECTOR)), done)
    for m, n in _BLOCKS:
        switch.add_case(INT(m * VECTOR + n), case := builder.append_basic_block())
        builder.position_at_end(case)
        sums = {(i, j): emit.accumulator() for i in range(m) for j in range(n)}
        places = {(i, j): emit.offset(to, (i, to_step), (j, VECTOR)) for i, j in sums}
        with builder.if_then(adds):
            for at, total in sums.items():
                builder.store(emit.load(places[at]), total)
        with builder.if_then(builder.icmp_signed(">=", bias, INT(0))):
            for (i, _), total in sums.items():
                builder.store(emit.splat(builder.load(emit.at(builder.add(bias, INT(i))))), total)
        with cgutils.for_range(builder, k) as loop:
            across = [
                emit.load(emit.offset(b, (loop.index, b_step), (j, VECTOR))) for j in range(n)
            ]
            for i in range(m):
                factor = builder.load(emit.at(emit.offset(a, (i, a_step), (loop.index, a_k_step))))
                for j in range(n):
                    emit.add_product(sums[i, j], emit.splat(factor), across[j])
        for (i, j), total in sums.items():
            emit.store(builder.load(total), places[i, j], mask if j == n - 1 else None)
        builder.branch(done)
    builder.position_at_end(done)


@inlined
def _widest_block(vectors: int) -> int:
    """As wide as fits, but not so as to leave a single vector, which would run slowly."""
    return _WIDEST - 1 if vectors == _WIDEST + 1 else min(vectors, _WIDEST)


@inlined
def _tallest_block(rows: int, wide: int) -> int:
    return _TALLEST[wide] if rows >= _TALLEST[wide] else 4 if rows >= 4 else min(rows, 2)


@native
def matmul(
    memory: Any, to: int, a: int, b: int, m: int, n: int, k: int, steps: Any, adds: bool, bias: int
) -> None:
    """to[i, j] = bias[i] + Σ_k a[i, k]·b[k, j], where j runs along memory."""
    to_step, a_step, _, _ = steps
    vectors = (n + VECTOR - 1) // VECTOR
    # Whichever operand is reused from the first-level cache, the other streams past it.
    band = m if 4 < k <= 128 else _TALLEST[min(vectors, _WIDEST)]
    for turn in range((m + band - 1) // band):
        # An update starts where the forward pass ended, since those rows are still in the cache.
        top = (m - 1) // band * band - turn * band if adds else turn * band
        j, bottom = 0, min(top + band, m)
        while j < vectors:
            wide = _widest_block(vectors - j)
            tail, i = n - (j + wide - 1) * VECTOR, top
            while i < bottom:
                tall, row_bias = _tallest_block(bottom - i, wide), bias + i if bias >= 0 else bias
                place = (to + i * to_step + j * VECTOR, a + i * a_step, b + j * VECTOR)
                _product_block(memory, tall, wide, *place, tail, row_bias, k, adds, *steps)
                i += tall
            j += wide


def _dot_block(rows: int) -> Any:
    @generated(types.none)
    def block(_: Any, builder: Any, memory: Any, *fields: Any) -> None:
        """The dots of `rows` rows of a with `count` rows of b, eight at most."""
        to, a, b, k, count, to_step, to_j_step, a_step, b_step, adds, bias = fields
        emit = Emitter(builder, memory)
        sums = [[emit.accumulator() for _ in range(VECTOR)] for _ in range(rows)]
        exists = [builder.icmp_signed("<", INT(j), count) for j in range(VECTOR)]
        starts = [builder.select(exists[j], emit.offset(b, (j, b_step)), b) for j in range(VECTOR)]

        def step(at: Any, mask: Any) -> None:
            left = [emit.load(emit.offset(a, (i, a_step), (1, at)), mask) for i in range(rows)]
            for j, start in enumerate(starts):
                right = emit.load(builder.add(start, at), mask)
                for i in range(rows):
                    emit.add_product(sums[i][j], left[i], right)

        whole = builder.and_(k, INT(-VECTOR))
        with cgutils.for_range_slice(builder, INT(0), whole, INT(VECTOR)) as (at, _):
            step(at, None)
        with builder.if_then(builder.icmp_signed("<", whole, k)):
            step(whole, emit.first(builder.sub(k, whole)))
        for i in range(rows):
            totals = emit.totals([builder.load(total) for total in sums[i]])
            place = emit.offset(to, (i, to_step))
            with builder.if_else(builder.icmp_signed("==", to_j_step, INT(1))) as (adjacent, apart):
                with adjacent:
                    has_bias = builder.icmp_signed(">=", bias, INT(0))
                    old = emit.load(builder.select(has_bias, bias, place))
                    old = builder.select(builder.or_(adds, has_bias), old, ZEROS)
                    emit.store(builder.fadd(old, totals), place, emit.first(count))
                with apart, cgutils.for_range(builder, count) as loop:
                    target = emit.at(emit.offset(place, (loop.index, to_j_step)))
                    old = builder.select(adds, builder.load(target), target.type.pointee(0))
                    builder.store(
                        builder.fadd(old, builder.extract_element(totals, loop.index)), target
                    )

    return block


_one_row_of_dots, _rows_of_dots = _dot_block(1), _dot_block(_DOT_ROWS)


@native
def dots(
    memory: Any, to: int, a: int, b: int, m: int, n: int, k: int, steps: Any, adds: bool, bias: int
) -> None:
    """to[i, j] = bias[j] + Σ_k a[i, k]·b[j, k], where k runs along memory."""
    to_step, to_j_step, a_step, b_step = steps
    for j in range(0, n, VECTOR):
        column_bias = bias + j if bias >= 0 else bias
        for i in range(0, m, _DOT_ROWS):
            place = (to + i * to_step + j * to_j_step, a + i * a_step, b + j * b_step)
            rest = (k, min(n - j, VECTOR), to_step, to_j_step, a_step, b_step, adds, column_bias)
            if i + _DOT_ROWS <= m:
                _rows_of_dots(memory, *place, *rest)
            else:
                _one_row_of_dots(memory, *place, *rest)
