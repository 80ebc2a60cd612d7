"""The processor to compile for, and machine code that is freed once it is out of use."""

import functools
import threading
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import llvmlite.binding as llvm

from .assembly import Function

_LINES_AT_ONCE = 4000  # Ctrl-C is heard between modules
_MOST_LINES_OPTIMISED = 30_000
_starting = threading.Lock()


class Target(NamedTuple):
    """A processor, as LLVM names it."""

    triple: str
    cpu: str
    features: str

    @property
    def width(self) -> int:
        """The numbers in a vector register."""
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
        """LLVM's code generator for it."""
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, level, jit=True)


@functools.cache
def host() -> Target:
    """The processor that this runs on."""
    with _starting:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def modules(functions: Sequence[Function]) -> Iterator[str]:
    """The functions' text, a few at a time."""
    batch: list[Function] = []
    for function in functions:
        batch.append(function)
        if function is functions[-1] or sum(len(f.lines) for f in batch) > _LINES_AT_ONCE:
            declared = {name: text for f in batch for name, text in f.declarations.items()}
            yield "\n".join((declared | {f.name: str(f) for f in batch}).values())
            batch = []


@functools.lru_cache(maxsize=8)  # a search trains the same net again and again
class Code:
    """Compiled modules. Each function must come after those that it calls."""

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
        """Where a function starts."""
        return int(self._engine.get_function_address(name))


def _close(engine: llvm.ExecutionEngine, context: llvm.ContextRef) -> None:
    engine.close()
    context.close()
