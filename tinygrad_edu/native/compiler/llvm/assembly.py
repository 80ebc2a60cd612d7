"""Writing LLVM's assembly with Python's own operators: `a * b + 1` emits two instructions."""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass


def vector_of(scalar: str, width: int) -> str:
    """The name of a type."""
    return scalar if width == 1 else f"<{width} x {scalar}>"


def _arithmetic(on_floats: str, on_ints: str, order: int = 1) -> Callable[..., Register]:
    def method(self: Register, other: Register | float) -> Register:
        a, b = (self, self.like(other))[::order]
        name = on_floats + self.function.flags if self.scalar == "double" else on_ints
        return self.function.emit(f"{name} {a}, {b.name}", self.scalar, self.width)

    return method


def _comparison(on_floats: str, on_ints: str) -> Callable[..., Register]:
    def method(self: Register, other: Register | float) -> Register:
        name = f"fcmp {on_floats}" if self.scalar == "double" else f"icmp {on_ints}"
        return self.function.emit(f"{name} {self}, {self.like(other).name}", "i1", self.width)

    return method


@dataclass(eq=False, slots=True)
class Register:
    """A value in a function: one "double", "i64", "i1" or "ptr", or a vector of them."""

    function: Function
    name: str
    scalar: str
    width: int = 1

    def __str__(self) -> str:
        return f"{vector_of(self.scalar, self.width)} {self.name}"

    __add__, __radd__ = _arithmetic("fadd", "add"), _arithmetic("fadd", "add", -1)
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", -1)
    __mul__, __rmul__ = _arithmetic("fmul", "mul"), _arithmetic("fmul", "mul", -1)
    __truediv__, __rtruediv__ = _arithmetic("fdiv", "sdiv"), _arithmetic("fdiv", "sdiv", -1)
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "ashr")
    __and__, __or__, __xor__ = _arithmetic("", "and"), _arithmetic("", "or"), _arithmetic("", "xor")
    __lt__, __le__ = _comparison("olt", "slt"), _comparison("ole", "sle")
    __gt__, __ge__ = _comparison("ogt", "sgt"), _comparison("oge", "sge")
    equals = _comparison("oeq", "eq")

    def __neg__(self) -> Register:
        return self.function.emit(f"fneg {self}", self.scalar, self.width)

    def __abs__(self) -> Register:
        return self.intrinsic("fabs")

    def like(self, x: Register | float) -> Register:
        """A number as a constant of this type."""
        return x if isinstance(x, Register) else self.function.constant(x, self.scalar, self.width)

    def select(self, a: Register, b: Register | float) -> Register:
        """`a` where this is true, and `b` elsewhere."""
        return self.function.emit(f"select {self}, {a}, {a.like(b)}", a.scalar, a.width)

    def cast(self, how: str, scalar: str) -> Register:
        """The same value, or for "bitcast" the same bits, in another type."""
        text = f"{how} {self} to {vector_of(scalar, self.width)}"
        return self.function.emit(text, scalar, self.width)

    def intrinsic(self, name: str, *others: Register | float) -> Register:
        """One of LLVM's own functions, such as sqrt."""
        name = f"llvm.{name}.f64" if self.width == 1 else f"llvm.{name}.v{self.width}f64"
        return self.function.call(name, self, *map(self.like, others), gives=self)

    def spread(self, width: int) -> Register:
        """This one number in every lane."""
        if width == 1:
            return self
        kind, emit = vector_of(self.scalar, width), self.function.emit
        first = emit(f"insertelement {kind} poison, {self}, i64 0", self.scalar, width)
        text = f"shufflevector {first}, {kind} poison, <{width} x i32> zeroinitializer"
        return emit(text, self.scalar, width)

    def lane(self, i: int) -> Register:
        """One number of a vector."""
        text = f"extractelement {self}, i64 {i}"
        return self if self.width == 1 else self.function.emit(text, self.scalar)

    def picked(self, lanes: Sequence[int], other: Register | None = None) -> Register:
        """A vector of these lanes. The `other` vector's are counted on from this one's."""
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        text = f"shufflevector {self}, {other or self}, <{len(lanes)} x i32> <{mask}>"
        return self.function.emit(text, self.scalar, len(lanes))

    def total(self) -> Register:
        """The sum over the lanes."""
        if self.width == 1:
            return self
        zero, name = self.function.constant(-0.0), f"llvm.vector.reduce.fadd.v{self.width}f64"
        return self.function.call(name, zero, self, gives=zero, flags="reassoc ")

    # For a pointer.

    def at(self, index: Index, stride: int = 1, scalar: str = "double") -> Register:
        """The pointer `index` strides further on."""
        if isinstance(index, int) and index * stride == 0:
            return self
        count = index if stride == 1 else index * stride
        offset = f"i64 {count}" if isinstance(count, int) else count
        return self.function.emit(f"getelementptr {scalar}, {self}, {offset}", "ptr")

    def load(self, width: int = 1, scalar: str = "double") -> Register:
        """What it points to."""
        text = f"load {vector_of(scalar, width)}, {self}, align {4 if scalar == 'i32' else 8}"
        return self.function.emit(text, scalar, width)

    def prefetch(self, to_write: bool = False) -> None:
        """Have what it points to fetched into the cache meanwhile. Any address will do."""
        options = (self.function.constant(x, "i32") for x in (to_write, 3, 1))  # to keep; data
        self.function.call("llvm.prefetch.p0", self, *options)

    def look_up(self, table: Register, index: Index) -> Register:
        """The pointer that is further on by one of a table's 32-bit entries."""
        return self.at(table.at(index, 1, "i32").load(1, "i32").cast("zext", "i64"))

    def add(self, value: Register) -> None:
        """Add to what it points to."""
        self.store(self.load(value.width) + value)

    def store(self, value: Register) -> None:
        """Write where it points."""
        self.function.lines.append(f"store {value}, {self}, align 8")


Index = Register | int  # a number if it is known while compiling
Body = Callable[..., Sequence[Register] | None]


class Function:
    """One function's text. Its `arguments` are registers."""

    def __init__(self, name: str, *arguments: str, gives: str = "void") -> None:
        self.name, self.gives, self.flags = name, gives, ""
        self.arguments = [Register(self, f"%a{i}", kind) for i, kind in enumerate(arguments)]
        self.lines, self.block = ["entry:"], "entry"
        self.declarations: dict[str, str] = {}  # of the functions that it calls

    def __str__(self) -> str:
        head = f"define {self.gives} @{self.name}({', '.join(map(str, self.arguments))}) nounwind"
        end = "ret void" if self.gives == "void" else "unreachable"
        return "\n".join([head + " {", *self.lines, end, "}"])

    def emit(self, text: str, scalar: str, width: int = 1) -> Register:
        """Add an instruction, and give its result."""
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return Register(self, f"%v{len(self.lines) - 1}", scalar, width)

    def constant(self, number: float, scalar: str = "double", width: int = 1) -> Register:
        """A number, or a vector with it in every lane."""
        text = "0x" + struct.pack(">d", number).hex() if scalar == "double" else str(int(number))
        return Register(self, text if width == 1 else f"splat ({scalar} {text})", scalar, width)

    def gathered(self, numbers: Sequence[Register]) -> Register:
        """A vector of these numbers."""
        if len(numbers) == 1:
            return numbers[0]
        vector = Register(self, "poison", "double", len(numbers))
        for i, number in enumerate(numbers):
            vector = self.emit(f"insertelement {vector}, {number}, i64 {i}", "double", len(numbers))
        return vector

    def call(
        self, name: str, *arguments: Register, gives: Register | None = None, flags: str = ""
    ) -> Register:
        """Call a function whose result has the type of `gives`, if it has one."""
        kind = "void" if gives is None else vector_of(gives.scalar, gives.width)
        types = ", ".join(vector_of(each.scalar, each.width) for each in arguments)
        self.declarations[name] = f"declare {kind} @{name}({types})"
        text = f"call {flags}{kind} @{name}({', '.join(map(str, arguments))})"
        if gives is None:
            self.lines.append(text)
        return self.constant(0) if gives is None else self.emit(text, gives.scalar, gives.width)

    def repeat(self, count: Index, body: Body, *carried: Register) -> Sequence[Register]:
        """Emit `body(i, *carried)` for i from 0, at least once. It gives what to carry on."""
        if isinstance(count, int) and count <= 1:
            return (body(0, *carried) or ()) if count else carried
        first, before, top = [self.constant(0, "i64"), *carried], self.block, self._start_block()
        place = len(self.lines)
        phis = [self.emit("", each.scalar, each.width) for each in first]
        following = [*(body(*phis) or ())]
        following.insert(0, phis[0] + 1)
        for i, (phi, start, later) in enumerate(zip(phis, first, following), place):
            sources = f"[{start.name}, %{before}], [{later.name}, %{self.block}]"
            self.lines[i] += f"phi {vector_of(phi.scalar, phi.width)} {sources}"
        self._start_block(f"br {following[0] < count}, label %{top}, label %{{}}")
        return following[1:]

    @contextlib.contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        """What is emitted inside runs only if the condition holds."""
        end = f"end{len(self.lines)}"
        self._start_block(f"br {condition}, label %{{}}, label %{end}")
        yield
        self.lines += [f"br label %{end}", f"{end}:"]
        self.block = end

    def either(self, condition: Register, *ways: Callable[[], Register]) -> Register:
        """What the first way gives if the condition holds, and else the second. Only one runs."""
        other, end = f"other{len(self.lines)}", f"end{len(self.lines)}"
        self._start_block(f"br {condition}, label %{{}}, label %{other}")
        sources = []
        for way, following in zip(ways, (other, end)):
            result = way()
            sources.append(f"[{result.name}, %{self.block}]")
            self.lines += [f"br label %{end}", f"{following}:"]
            self.block = following
        text = f"phi {vector_of(result.scalar, result.width)} {', '.join(sources)}"
        return self.emit(text, result.scalar, result.width)

    def give(self, result: Register) -> None:
        """Return."""
        self._start_block(f"ret {result}")

    def _start_block(self, jump: str = "br label %{}") -> str:
        self.block = f"b{len(self.lines)}"
        self.lines += [jump.format(self.block), f"{self.block}:"]
        return self.block


def least(a: Register, b: Index) -> Register:
    """The smaller of two integers."""
    return (a < b).select(a, b)
