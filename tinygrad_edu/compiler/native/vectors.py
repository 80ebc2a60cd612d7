"""What Numba's Python cannot say: raw pointers, and vectors of eight floats in LLVM's terms.

LLVM splits such a vector to fit whatever registers the processor has.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from ..layout import VECTOR

Function = TypeVar("Function", bound=Callable[..., Any])
INT, SMALL_INT = ir.IntType(64), ir.IntType(32)
FLOATS = ir.VectorType(ir.DoubleType(), VECTOR)
ZEROS = ir.Constant(FLOATS, None)
# IEEE results in place of exceptions, and no reference counting, since nothing is allocated.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def native(function: Function, **options: Any) -> Function:
    """Compile a function for other native code to call."""
    return numba.njit(function, no_cpython_wrapper=True, **OPTIONS, **options)  # type: ignore[no-any-return]


def inlined(function: Function, **options: Any) -> Function:
    """Like `native`, for a function small enough to become part of its caller."""
    return native(function, forceinline=True, **options)


def generated(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Make a native function out of `write(context, builder, *arguments)`, which emits its IR."""

    def decorate(write: Callable[..., Any]) -> Any:
        def typer(_: Any, *kinds: Any) -> Any:
            def codegen(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                parts = zip(cgutils.unpack_tuple(builder, packed[0]), signature.args[0])
                arguments = [
                    context.cast(builder, part, kind, types.int64)
                    if isinstance(kind, types.Integer)
                    else part
                    for part, kind in parts
                ]
                value = write(context, builder, *arguments)
                return context.get_dummy_value() if value is None else value

            return result(
                types.StarArgTuple.from_types([types.unliteral(k) for k in kinds])
            ), codegen

        function = intrinsic(typer)
        function.py_func = write  # for the fingerprint
        return function

    return decorate


@intrinsic  # type: ignore[untyped-decorator]
def pointer(_: Any, array: Any) -> Any:
    """The start of an array. Indexing it costs no check for a negative index."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), codegen


class Emitter:
    """Writes IR that works on vectors in one memory."""

    def __init__(self, builder: Any, memory: Any) -> None:
        self.builder, self.memory = builder, memory

    def offset(self, start: Any, *products: tuple[Any, Any]) -> Any:
        """start + Σ count·step, where any of them may be a Python int."""
        for count, step in products:
            start = self.builder.add(_int(start), self.builder.mul(_int(count), _int(step)))
        return start

    def at(self, address: Any) -> Any:
        """The pointer to one number."""
        return self.builder.gep(self.memory, [address], inbounds=True)

    def first(self, count: Any) -> Any:
        """A mask of the first `count` lanes."""
        lanes = ir.Constant(ir.VectorType(INT, VECTOR), list(range(VECTOR)))
        return self.builder.icmp_signed("<", lanes, self.splat(count))

    def splat(self, number: Any) -> Any:
        """One number in every lane."""
        empty = ir.Constant(ir.VectorType(number.type, VECTOR), ir.Undefined)
        return self.shuffle(
            self.builder.insert_element(empty, number, SMALL_INT(0)), empty, [0] * VECTOR
        )

    def shuffle(self, a: Any, b: Any, lanes: Sequence[int]) -> Any:
        """Lanes picked from `a` (0 to 7) and `b` (8 to 15)."""
        return self.builder.shuffle_vector(
            a, b, ir.Constant(ir.VectorType(SMALL_INT, VECTOR), list(lanes))
        )

    def load(self, address: Any, mask: Any = None) -> Any:
        """A vector. Lanes outside the mask are 0, and their memory is not touched."""
        source = self.builder.bitcast(self.at(address), FLOATS.as_pointer())
        if mask is None:
            return self.builder.load(source, align=8)
        return self._call("llvm.masked.load.v8f64.p0", FLOATS, source, SMALL_INT(8), mask, ZEROS)

    def store(self, vector: Any, address: Any, mask: Any = None) -> None:
        """Write a vector, or the lanes in the mask."""
        target = self.builder.bitcast(self.at(address), FLOATS.as_pointer())
        if mask is None:
            self.builder.store(vector, target, align=8)
        else:
            self._call(
                "llvm.masked.store.v8f64.p0", ir.VoidType(), vector, target, SMALL_INT(8), mask
            )

    def accumulator(self) -> Any:
        """A running sum that starts at 0. LLVM keeps it in a register."""
        return cgutils.alloca_once_value(self.builder, ZEROS)

    def add_product(self, accumulator: Any, a: Any, b: Any) -> None:
        """accumulator += a·b."""
        total = self._call("llvm.fmuladd.v8f64", FLOATS, a, b, self.builder.load(accumulator))
        self.builder.store(total, accumulator)

    def interleave(self, a: Any, b: Any, size: int) -> tuple[Any, Any]:
        """The even and the odd blocks of `size` lanes, taken from `a` and `b` in turn."""
        evens = [i if i // size % 2 == 0 else i - size + VECTOR for i in range(VECTOR)]
        return self.shuffle(a, b, evens), self.shuffle(a, b, [i + size for i in evens])

    def totals(self, vectors: Sequence[Any]) -> Any:
        """One vector that holds the sum of each of eight."""
        for size in (1, 2, 4):
            pairs = zip(vectors[::2], vectors[1::2])
            vectors = [self.builder.fadd(*self.interleave(a, b, size)) for a, b in pairs]
        return vectors[0]

    def transposed(self, vectors: Sequence[Any]) -> list[Any]:
        """Eight vectors, with rows and columns swapped."""
        rows = list(vectors)
        for size in (1, 2, 4):
            for i in (i for i in range(VECTOR) if not i & size):
                rows[i], rows[i + size] = self.interleave(rows[i], rows[i + size], size)
        return rows

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, name), arguments
        )


def _int(number: Any) -> Any:
    return INT(number) if isinstance(number, int) else number
