"""Code generation writes a schedule as functions in LLVM's assembly.

    1. a matrix product                  m0(weights, inputs, outputs, scratch): …
    2. a kernel, on 20 rows      →       k1(memory, table, rows): …
    3. the same, on 5 rows               graph(memory): m0(…);  k1(…, 20);  k1(…, 5)

Equal kernels share one function. Python does not call `graph` itself, but a *driver*, which loops
over the data and calls `graph` for each tile.
"""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ....support.tables import Index
from ..calls import Kernel, KernelLoop, MatrixProduct, OuterProducts, PythonCall
from ..graph import Matrix
from ..layout import round_up
from ..schedule import Schedule
from .assembly import FunctionBuilder, Register
from .callbacks import Callbacks
from .drivers import point_function, rows_function
from .kernels import kernel_function
from .products import outer_function, product_function
from .tiling import Tile
from .training_driver import TrainingOptions, train_function

_CALLS_IN_A_PART = 200  # LLVM is slow on a long function, so `graph` is cut into parts


@dataclass
class Assembly:
    """These are a tape's functions, with what they need in order to run."""

    functions: list[FunctionBuilder] = field(default_factory=list)  # each after those it calls
    drivers: list[FunctionBuilder] = field(default_factory=list)  # Python calls these
    tables: dict[int, Index] = field(default_factory=dict)  # by where each goes in memory
    callbacks: Callbacks = field(default_factory=Callbacks)


def emitted(
    schedule: Schedule, tile: Tile, columns: tuple[int, int], training: TrainingOptions | None
) -> Assembly:
    """Return the code for a schedule, whose inputs are a row of X and of D, of these `columns`."""
    # Outside training, a kernel rounds after each op, just as eager mode does.
    assembly = _Emitter(schedule, tile, may_fuse=training is not None).run()
    if training is None:
        assembly.drivers = [rows_function(schedule, tile, columns), point_function(schedule)]
    else:
        assembly.drivers = [train_function(schedule, tile, columns, training)]
    assembly.functions += assembly.drivers
    return assembly


class _Emitter:
    """This writes `graph`, and a function for each distinct kernel and product."""

    def __init__(self, schedule: Schedule, tile: Tile, may_fuse: bool) -> None:
        self.schedule = schedule
        self.tile = tile
        self.may_fuse = may_fuse
        self.assembly = Assembly()
        self.written: dict[object, FunctionBuilder] = {}  # by all that their code depends on
        self.total_rows: Counter[Kernel] = Counter()
        for call in schedule.calls:
            if isinstance(call, KernelLoop):
                self.total_rows[call.kernel] += len(call.table)

    def run(self) -> Assembly:
        calls = self.schedule.calls
        graph = FunctionBuilder("graph", "ptr")
        parts = []
        for start in range(0, max(1, len(calls)), _CALLS_IN_A_PART):
            part = FunctionBuilder(f"part{start}", "ptr")
            (memory,) = part.arguments
            for call in calls[start : start + _CALLS_IN_A_PART]:
                match call:
                    case KernelLoop():
                        self._call_kernel(memory, call)
                    case MatrixProduct():
                        self._call_product(memory, call)
                    case OuterProducts():
                        self._call_outer(memory, call)
                    case PythonCall():
                        self._call_python(memory, call)
            parts.append(part)
            graph.call(part.name, *graph.arguments)
        self.assembly.functions = [*self.written.values(), *parts, graph]
        return self.assembly

    def _call_kernel(self, memory: Register, loop: KernelLoop) -> None:
        function = self.written.get(loop.kernel)
        if function is None:
            name = f"k{len(self.written)}"
            only_row = loop.table[0] if self.total_rows[loop.kernel] == 1 else None
            function = kernel_function(name, loop.kernel, self.schedule, only_row, self.may_fuse)
            self.written[loop.kernel] = function
        f = memory.function
        f.call(function.name, memory, self._table(memory, loop.table), f.integer(len(loop.table)))

    def _call_product(self, memory: Register, product: MatrixProduct) -> None:
        matrix = product.matrix
        key = ("product", matrix._replace(start=0))  # matrices of one shape share their code
        if key not in self.written:
            self.written[key] = product_function(f"m{len(self.written)}", matrix, self.tile)
        scratch = self._scratch(memory, matrix, uses=1)
        arrays = [memory.at(start) for start in (matrix.start, product.inputs, product.outputs)]
        memory.function.call(self.written[key].name, *arrays, scratch)

    def _call_outer(self, memory: Register, outer: OuterProducts) -> None:
        matrix, uses = outer.matrix, len(outer.factors) // 2
        key = ("outer", matrix._replace(start=0), uses)
        if key not in self.written:
            self.written[key] = outer_function(f"m{len(self.written)}", matrix, self.tile, uses)
        scratch = self._scratch(memory, matrix, uses)
        table = self._table(memory, np.array(outer.factors))
        gradients = memory.at(self.schedule.gradients + matrix.start)
        memory.function.call(self.written[key].name, gradients, memory, table, scratch)

    def _call_python(self, memory: Register, call: PythonCall) -> None:
        address = self.assembly.callbacks.add(call, self.tile.lanes)
        memory.function.lines.append(f"call void inttoptr (i64 {address} to ptr)({memory})")

    def _scratch(self, memory: Register, matrix: Matrix, uses: int) -> Register:
        """Return a pointer to room in which a product can transpose. One lane needs none."""
        lanes = self.tile.lanes
        size = uses * round_up(matrix.columns) * lanes if lanes > 1 else 0
        return memory.at(self.schedule.allocator.reserve(size))

    def _table(self, memory: Register, addresses: Index) -> Register:
        """Return a pointer to where this table will be. Two entries fit in place of one float."""
        start = self.schedule.allocator.reserve(addresses.size // 2 + 1)
        self.assembly.tables[start] = addresses.ravel()
        return memory.at(start)
