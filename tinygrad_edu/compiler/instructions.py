"""The tape's instruction set. An instruction is its code and then its fields, all 32-bit ints.

Addresses count float64s from the start of one memory. Each node holds `lanes` numbers side by
side, one for each pattern of a tile.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable

from .. import ops

END, SCALARS, VECTORS, SPREAD, MATMUL, DOTS, TRANSPOSE, SUM_LANES, CHECK, CALL = range(10)

FIELDS = {
    END: "",
    SCALARS: "count",  # then (op, to, a, b, c) for each
    VECTORS: "op to a b c count width a_step b_step c_step",
    SPREAD: "to a count width a_step",  # each number fills a whole width
    # to[i, j] = Σ_k a[i, k]·b[k, j]. A k of 0 means the lanes that hold patterns.
    MATMUL: "to a b m n k to_step a_step a_k_step b_step mode",
    DOTS: "to a b m n k to_step to_j_step a_step b_step mode",  # to[i, j] = Σ_k a[i, k]·b[j, k]
    TRANSPOSE: "to a count to_step",  # from node by node to pattern by pattern
    SUM_LANES: "to a count to_step a_step",  # adds to what is there
    CHECK: "count",  # then (address, length) for each
    CALL: "which",
}

# The mode of a product: a gradient is replaced by a batch's first tile, and added to by the rest.
REPLACE, ADD, REPLACE_FIRST = range(3)


def _arity(op: ops.Op) -> int | None:
    code = op.partials.__code__
    return None if code.co_flags & inspect.CO_VARARGS else code.co_argcount - 1


# Each op that works number by number, with its function and how many inputs that takes.
ELEMENTWISE: dict[str, tuple[Callable[..., float], int]] = {
    **{name: (op.forward, arity) for name, op in ops.TABLE.items() if (arity := _arity(op))},
    "mul_add": (lambda a, b, c: a * b + c, 3),
    "mul_sub": (lambda a, b, c: a * b - c, 3),
    "sub_mul": (lambda a, b, c: c - a * b, 3),
    "mul_mul": (lambda a, b, c: a * b * c, 3),
}
OP_CODES = {name: code for code, name in enumerate(ELEMENTWISE)}
