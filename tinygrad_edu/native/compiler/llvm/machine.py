"""This has LLVM turn assembly text into machine code, for the processor that it runs on."""

import functools
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import llvmlite.binding as llvm

from .assembly import FunctionBuilder

_LINES_AT_ONCE = 4000  # Ctrl-C is heard between modules
_MOST_LINES_OPTIMISED = 30_000  # past this, optimizing would take LLVM too long
_starting = threading.Lock()


class Target(NamedTuple):
    """This is a processor, as LLVM names it."""

    triple: str  # such as "x86_64-unknown-linux-gnu"
    cpu: str  # such as "skylake"
    features: str  # such as "+avx,+fma,-avx512f"

    @property
    def width(self) -> int:
        """How many numbers a vector register holds."""
        if self.has_avx512:
            return 8
        return 4 if "+avx" in self.features.split(",") else 2

    @property
    def is_x86(self) -> bool:
        """Whether it is of Intel's and AMD's family."""
        return self.triple.startswith("x86")

    @property
    def has_avx512(self) -> bool:
        """Whether it has the widest of x86's vector instructions."""
        return "+avx512f" in self.features.split(",")

    @property
    def registers(self) -> int:
        """How many vector registers it has."""
        return 16 if self.is_x86 and not self.has_avx512 else 32

    def machine(self, level: int) -> llvm.TargetMachine:
        """Return LLVM's code generator for it, at this level of optimization."""
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, level, jit=True)


@functools.cache
def host() -> Target:
    """Return the processor that this runs on."""
    with _starting:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def modules(functions: Sequence[FunctionBuilder]) -> Iterator[str]:
    """Yield the functions' text, a few at a time. LLVM calls such a text a module."""
    texts: dict[str, str] = {}  # by a function's name
    lines = 0
    for function in functions:
        for name, declaration in function.declarations.items():
            texts.setdefault(name, declaration)  # unless this module defines it
        texts[function.name] = str(function)
        lines += len(function.lines)
        if lines > _LINES_AT_ONCE or function is functions[-1]:
            yield "\n".join(texts.values())
            texts = {}
            lines = 0


@functools.lru_cache(maxsize=8)  # a search trains the same net again and again
class Code:
    """This is the machine code of some modules, which is freed once it is out of use.

    Each function must come after those that it calls.
    """

    def __init__(self, texts: tuple[str, ...], target: Target) -> None:
        is_huge = sum(text.count("\n") for text in texts) > _MOST_LINES_OPTIMISED
        # A context of its own lets LLVM free this code's types and constants along with it.
        context = llvm.create_context()
        empty = llvm.parse_assembly("", context)
        self._engine = llvm.create_mcjit_compiler(empty, target.machine(0 if is_huge else 1))
        # The garbage collector might free the two in any order, but the engine must go first.
        weakref.finalize(self, _close, self._engine, context).atexit = False
        for text in texts:
            self._engine.add_module(llvm.parse_assembly(text, context))
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        """Return where a function's machine code starts."""
        return int(self._engine.get_function_address(name))


def _close(engine: llvm.ExecutionEngine, context: llvm.ContextRef) -> None:
    engine.close()
    context.close()
