"""This writes LLVM's assembly with Python's own operators.

    f = FunctionBuilder("f", "double", returns="double")        define double @f(double %a0) {
    (x,) = f.arguments                                     →      %v1 = fmul double %a0, %a0
    f.ret(x * x + 1)                                              %v2 = fadd double %v1, 1.0
                                                                  ret double %v2

So code that uses it runs while compiling, and computes nothing: `x * x` only adds a line of text.
A Python `if` or `for` is decided while compiling. `f.when` and `f.repeat` are decided at run time.
"""

from __future__ import annotations

import contextlib
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

# A loop's body takes the counter and the carried registers, and returns the next ones to carry.
LoopBody = Callable[..., "Sequence[Register] | None"]


class FunctionBuilder:
    """This collects the lines of one function. It is given the types of the arguments."""

    def __init__(self, name: str, *argument_types: str, returns: str = "void") -> None:
        self.name = name
        self.returns = returns
        self.arguments = [Register(self, f"%a{i}", kind) for i, kind in enumerate(argument_types)]
        self.may_fuse = False  # whether a·b + c may become one instruction, which rounds only once
        self.lines = ["entry:"]
        self.block = "entry"  # the label of the basic block that is being written
        self.declarations: dict[str, str] = {}  # of the functions that it calls, by name

    def __str__(self) -> str:
        arguments = ", ".join(map(str, self.arguments))
        head = f"define {self.returns} @{self.name}({arguments}) nounwind {{"
        end = "ret void" if self.returns == "void" else "unreachable"
        return "\n".join([head, *self.lines, end, "}"])

    def emit(self, instruction: str, scalar: str, width: int = 1) -> Register:
        """Add an instruction whose result has this type, and return that result."""
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return Register(self, name, scalar, width)

    def constant(self, number: float, scalar: str = "double", width: int = 1) -> Register:
        """Return a number, or a vector with that number in every lane."""
        # A float is written as its bits, so that nothing is lost.
        text = "0x" + struct.pack(">d", number).hex() if scalar == "double" else str(int(number))
        if width > 1:
            text = f"splat ({scalar} {text})"
        return Register(self, text, scalar, width)

    def integer(self, x: Integer) -> Register:
        """Return an integer as a register, if it is not one yet."""
        return x if isinstance(x, Register) else self.constant(x, "i64")

    def vector(self, numbers: Sequence[Register]) -> Register:
        """Return a vector of these floats."""
        if len(numbers) == 1:
            return numbers[0]
        vector = Register(self, "poison", "double", len(numbers))  # LLVM's word for "not yet set"
        for i, number in enumerate(numbers):
            vector = self.emit(f"insertelement {vector}, {number}, i64 {i}", "double", len(numbers))
        return vector

    def call(self, name: str, *arguments: Register) -> None:
        """Call a function that has no result."""
        self.lines.append(f"call {self._declare('void', name, arguments)}")

    def call_for(
        self, like: Register, name: str, *arguments: Register, flags: str = ""
    ) -> Register:
        """Call a function, and return its result, which has the same type as `like`."""
        call = self._declare(like.type, name, arguments)
        return self.emit(f"call {flags}{call}", like.scalar, like.width)

    def _declare(self, returns: str, name: str, arguments: Sequence[Register]) -> str:
        """Declare a function, and return the text that applies it to these arguments."""
        types = ", ".join(argument.type for argument in arguments)
        self.declarations[name] = f"declare {returns} @{name}({types})"
        return f"{returns} @{name}({', '.join(map(str, arguments))})"

    # Control flow.

    def repeat(self, count: Integer, body: LoopBody, *carried: Register) -> Sequence[Register]:
        """Write the loop `for i in range(count): carried = body(i, *carried)`. Return `carried`.

        If `count` is a register, the loop runs at least once.
        """
        if isinstance(count, int) and count == 0:
            return carried
        if isinstance(count, int) and count == 1:
            return body(0, *carried) or ()
        initial = [self.constant(0, "i64"), *carried]
        block_before = self.block
        top = self._next_label()
        self._end_block(f"br label %{top}", top)

        # A register is assigned only once. So a variable is a `phi`, which takes one register on
        # the way in and another on the way back. Its line is finished when the second is known.
        first_phi = len(self.lines)
        counter, *variables = [self.emit("", each.scalar, each.width) for each in initial]
        results = body(counter, *variables) or ()
        next_counter = counter + 1
        for line, (first, later) in enumerate(zip(initial, [next_counter, *results]), first_phi):
            sources = f"[{first.name}, %{block_before}], [{later.name}, %{self.block}]"
            self.lines[line] += f"phi {first.type} {sources}"

        goes_on = next_counter < count
        after = self._next_label()
        self._end_block(f"br {goes_on}, label %{top}, label %{after}", after)
        return results

    @contextlib.contextmanager
    def when(self, condition: Register) -> Iterator[None]:
        """Make what is written inside the `with` run only if the condition holds."""
        then = self._next_label()
        end = self._next_label("end")
        self._end_block(f"br {condition}, label %{then}, label %{end}", then)
        yield
        self._end_block(f"br label %{end}", end)

    def either(
        self, condition: Register, if_true: Callable[[], Register], if_false: Callable[[], Register]
    ) -> Register:
        """Write `if_true() if condition else if_false()`. Only one of the two will run."""
        then = self._next_label()
        other = self._next_label("other")
        end = self._next_label("end")
        self._end_block(f"br {condition}, label %{then}, label %{other}", then)
        sources = []
        for branch, next_block in ((if_true, other), (if_false, end)):
            result = branch()
            sources.append(f"[{result.name}, %{self.block}]")
            self._end_block(f"br label %{end}", next_block)
        return self.emit(f"phi {result.type} {', '.join(sources)}", result.scalar, result.width)

    def ret(self, result: Register) -> None:
        """Write `return result`."""
        self._end_block(f"ret {result}", self._next_label())

    def _next_label(self, prefix: str = "b") -> str:
        return f"{prefix}{len(self.lines)}"

    def _end_block(self, jump: str, next_block: str) -> None:
        self.lines += [jump, f"{next_block}:"]
        self.block = next_block


def _arithmetic(
    on_floats: str, on_ints: str, *, is_reflected: bool = False
) -> Callable[[Register, Register | float], Register]:
    """Return a method such as `__sub__`, or `__rsub__`, from the names of LLVM's instructions."""

    def method(self: Register, other: Register | float) -> Register:
        a, b = (self.like(other), self) if is_reflected else (self, self.like(other))
        if self.scalar != "double":
            name = on_ints
        elif self.function.may_fuse:
            name = on_floats + " contract"
        else:
            name = on_floats
        return self.function.emit(f"{name} {a}, {b.name}", self.scalar, self.width)

    return method


def _comparison(on_floats: str, on_ints: str) -> Callable[[Register, Register | float], Register]:
    """Return a method such as `__lt__`, from the names of LLVM's conditions."""

    def method(self: Register, other: Register | float) -> Register:
        name = f"fcmp {on_floats}" if self.scalar == "double" else f"icmp {on_ints}"
        return self.function.emit(f"{name} {self}, {self.like(other).name}", "i1", self.width)

    return method


@dataclass(eq=False, slots=True)
class Register:
    """This is a value in a function: one `scalar`, or a vector of `width` of them.

    The scalar is a "double", an integer such as "i64", a truth value ("i1") or a pointer ("ptr").
    """

    function: FunctionBuilder
    name: str
    scalar: str
    width: int = 1

    @property
    def type(self) -> str:
        """LLVM's name for its type."""
        return _type(self.scalar, self.width)

    def __str__(self) -> str:
        return f"{_type(self.scalar, self.width)} {self.name}"

    __add__ = _arithmetic("fadd", "add")
    __radd__ = _arithmetic("fadd", "add", is_reflected=True)
    __sub__ = _arithmetic("fsub", "sub")
    __rsub__ = _arithmetic("fsub", "sub", is_reflected=True)
    __mul__ = _arithmetic("fmul", "mul")
    __rmul__ = _arithmetic("fmul", "mul", is_reflected=True)
    __truediv__ = _arithmetic("fdiv", "sdiv")  # on integers, this drops the remainder
    __rtruediv__ = _arithmetic("fdiv", "sdiv", is_reflected=True)
    __lshift__ = _arithmetic("", "shl")  # these five are for integers only
    __rshift__ = _arithmetic("", "ashr")
    __and__ = _arithmetic("", "and")
    __or__ = _arithmetic("", "or")
    __xor__ = _arithmetic("", "xor")
    __lt__ = _comparison("olt", "slt")
    __le__ = _comparison("ole", "sle")
    __gt__ = _comparison("ogt", "sgt")
    __ge__ = _comparison("oge", "sge")
    equals = _comparison("oeq", "eq")

    def __neg__(self) -> Register:
        return self.function.emit(f"fneg {self}", self.scalar, self.width)

    def __abs__(self) -> Register:
        return self.intrinsic("fabs")

    def __invert__(self) -> Register:
        """Return `not self`, for a truth value."""
        return self ^ 1

    def like(self, x: Register | float) -> Register:
        """Return a number as a constant of this register's type. A register stays as it is."""
        return x if isinstance(x, Register) else self.function.constant(x, self.scalar, self.width)

    def select(self, a: Register, b: Register | float) -> Register:
        """Return `a` in the lanes where this is true, and `b` in the others."""
        return self.function.emit(f"select {self}, {a}, {a.like(b)}", a.scalar, a.width)

    def cast(self, how: str, scalar: str) -> Register:
        """Return the same value in another type, or for "bitcast" the same bits."""
        text = f"{how} {self} to {_type(scalar, self.width)}"
        return self.function.emit(text, scalar, self.width)

    def as_float(self) -> Register:
        """Return an integer or a truth value as a float."""
        return self.cast("uitofp" if self.scalar == "i1" else "sitofp", "double")

    def intrinsic(self, name: str, *others: Register | float) -> Register:
        """Apply one of LLVM's own functions, such as sqrt, to this and any other operands."""
        suffix = "f64" if self.width == 1 else f"v{self.width}f64"
        return self.function.call_for(self, f"llvm.{name}.{suffix}", self, *map(self.like, others))

    # These work on the lanes of a vector.

    def splat(self, width: int) -> Register:
        """Return a vector with this one number in every lane."""
        if width == 1:
            return self
        empty = f"{_type(self.scalar, width)} poison"
        first = self.function.emit(f"insertelement {empty}, {self}, i64 0", self.scalar, width)
        text = f"shufflevector {first}, {empty}, <{width} x i32> zeroinitializer"
        return self.function.emit(text, self.scalar, width)

    def lane(self, i: int) -> Register:
        """Return one number of a vector."""
        if self.width == 1:
            return self
        return self.function.emit(f"extractelement {self}, i64 {i}", self.scalar)

    def shuffle(self, lanes: Sequence[int], other: Register | None = None) -> Register:
        """Return a vector of these lanes. The `other` vector's are counted on from this one's."""
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        text = f"shufflevector {self}, {other or self}, <{len(lanes)} x i32> <{mask}>"
        return self.function.emit(text, self.scalar, len(lanes))

    def total(self) -> Register:
        """Return the sum over the lanes, added in any order."""
        if self.width == 1:
            return self
        zero = self.function.constant(-0.0)
        name = f"llvm.vector.reduce.fadd.v{self.width}f64"
        return self.function.call_for(zero, name, zero, self, flags="reassoc ")

    # These work on a pointer.

    def at(self, index: Integer, stride: int = 1, scalar: str = "double") -> Register:
        """Return the pointer that is `index`·`stride` scalars further on."""
        if isinstance(index, int) and index * stride == 0:
            return self
        count = index if stride == 1 else index * stride
        offset = f"i64 {count}" if isinstance(count, int) else count
        return self.function.emit(f"getelementptr {scalar}, {self}, {offset}", "ptr")

    def look_up(self, table: Register, index: Integer) -> Register:
        """Return the pointer that is `table[index]` floats further on. An entry has 32 bits."""
        entry = table.at(index, scalar="i32").load(scalar="i32")
        return self.at(entry.cast("zext", "i64"))

    def load(self, width: int = 1, scalar: str = "double") -> Register:
        """Read `width` numbers from memory."""
        alignment = 4 if scalar == "i32" else 8  # in bytes
        text = f"load {_type(scalar, width)}, {self}, align {alignment}"
        return self.function.emit(text, scalar, width)

    def store(self, value: Register) -> None:
        """Write a value to memory."""
        self.function.lines.append(f"store {value}, {self}, align 8")

    def add(self, value: Register) -> None:
        """Add a value to what is in memory."""
        self.store(self.load(value.width) + value)

    def prefetch(self, to_write: bool = False) -> None:
        """Ask for this memory to be fetched into the cache. Even a bad address does no harm."""
        keep_in_every_cache, is_data = 3, 1
        options = [
            self.function.constant(x, "i32") for x in (to_write, keep_in_every_cache, is_data)
        ]
        self.function.call("llvm.prefetch.p0", self, *options)


Integer = Register | int  # it is an int if it is known while compiling


def minimum(a: Register, b: Integer) -> Register:
    """Return the smaller of two integers."""
    return (a < b).select(a, b)


def _type(scalar: str, width: int) -> str:
    return scalar if width == 1 else f"<{width} x {scalar}>"
