"""Native speed for scalar code: trace → program → tape → kernels.

`tracing` records one run of a function. `lowering` turns that into a `program` of simple ops and
matrix products, and `reverse` appends its gradient, from the op table's rules. `schedule` groups
like ops, `assembly` writes them out as a `tape`, and the Numba kernels in `native` run it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .function import Jitted


def jit(f: Callable[[Any], Any]) -> Jitted:
    """`f`, of one flat sequence and with one output, in native code. It needs the `fast` extra.

    `fast(x)` and `fast.value_and_grad(x)` take one point, or rows for many. Values that `f`
    closes over are read afresh at each call. Python branches on the data raise `TraceError`.

    >>> fast = jit(lambda x: x[0] * x[1].relu())
    >>> fast([2, 3]), fast([[2, 3], [2, -3]]).tolist()
    (6.0, [6.0, 0.0])
    """
    from .function import Jitted  # Numba takes a while to import

    return Jitted(f)
