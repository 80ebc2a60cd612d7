"""A tape is a graph as machine code, together with the memory that the code works on."""

import ctypes
import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from ....core.conveniences import data_version, numbers_of
from ....support.tables import Array, Index
from ..graph import Graph
from ..layout import ALIGNMENT, WeightLayout, round_up
from ..listing import listing
from ..schedule import Schedule
from . import machine
from .assembly import FunctionBuilder
from .emission import Assembly
from .threads import cores, side_by_side
from .tiling import Tile, instruction_count

# Work is counted in instructions.
_INSTRUCTIONS_PER_CALL = 300_000_000  # about a tenth of a second, so that Ctrl-C is heard
_LEAST_WORK_OF_A_THREAD = 5_000_000  # less is over before the thread has woken
_WORK_OF_A_DRIVER = 50  # for each pattern
_WORK_OF_AN_UPDATE = 4  # for each weight
_WORK_OF_A_COPY = 20  # a thread must do this much for each number of the memory that it copies

_MOST_LINES_PRINTED = 200
_C_TYPES = {"ptr": ctypes.c_void_p, "i64": ctypes.c_int64, "double": ctypes.c_double}


class Tape:
    """A function in native code. Printing it lists its graph, and `llvm` is the generated text."""

    memory: Array
    gradients_address: int  # where the weights' gradients start, or 0 if they have no array
    rows_per_call: int  # so many take about a tenth of a second
    # A tape with one lane also runs on a point: fill in `inputs`, call `at_point`, and read the
    # `results`. The call gives 0 if all is finite.
    inputs: Array
    at_point: Callable[[], float]
    results: Array
    gradient: Array  # the results but for the first

    def __init__(
        self, graph: Graph, layout: WeightLayout, schedule: Schedule, tile: Tile, assembly: Assembly
    ) -> None:
        self.graph = graph
        self.layout = layout
        self._lanes = tile.lanes
        self._assembly = assembly
        self._weights_version = object()  # no version of the weights has been read yet

        self.memory = _initial_memory(schedule, assembly)
        self._memory_address = self.memory.ctypes.data
        self.gradients_address = schedule.gradients
        self.inputs = self.memory[schedule.inputs :][: schedule.input_count]
        self.results = self.memory[schedule.results :][: schedule.result_count]
        self.gradient = self.results[1:]

        self._work = _WORK_OF_A_DRIVER + instruction_count(graph)  # for one pattern
        if schedule.gradients:  # the patterns of a tile share one update
            self._work += _WORK_OF_AN_UPDATE * layout.trained_size // tile.used
        tiles_per_call = max(1, _INSTRUCTIONS_PER_CALL // (self._work * tile.lanes))
        self.rows_per_call = tiles_per_call * tile.lanes

        self._code = machine.Code(tuple(machine.modules(assembly.functions)), tile.target)
        self._drivers = {driver.name: self._callable(driver) for driver in assembly.drivers}
        if "point" in self._drivers:
            pointer = ctypes.c_void_p(self._memory_address)
            self.at_point = functools.partial(self._drivers["point"], pointer)

    @property
    def llvm(self) -> str:
        """The generated code, as LLVM's assembly."""
        return "\n".join(map(str, self._assembly.functions))

    def lines(self) -> Iterator[str]:
        """Yield the graph as text, a line for each node."""
        return listing(self.graph)

    def __repr__(self) -> str:
        lines = list(self.lines())
        hidden = len(lines) - _MOST_LINES_PRINTED
        if hidden > 0:
            lines[_MOST_LINES_PRINTED - 1 : -1] = [f"… {hidden:,} more lines, in .lines()"]
        return "\n".join(lines)

    def read_weights(self) -> None:
        """Copy in the present numbers of the Values that are not being trained."""
        if not self.layout.frozen:
            return
        version = data_version()
        if version is not self._weights_version:
            self.memory[self.layout.frozen_addresses] = numbers_of(self.layout.frozen)
            self._weights_version = version

    def on_rows(self, X: Array, D: Array) -> tuple[Array, list[int]]:
        """Return a row of results for each row of data, and the rows where one is not finite."""
        row_count = len(X)
        if row_count < self._lanes:  # copies of the last row fill the tile
            rows = np.arange(self._lanes)
            X = X.take(rows, axis=0, mode="clip")
            D = D.take(rows, axis=0, mode="clip")
        by_result = aligned_array(len(self.results) * round_up(len(X))).reshape(
            len(self.results), -1
        )
        is_finite = self._run_rows(X, D, by_result, self._thread_count(row_count))
        table = by_result[:, :row_count].T  # (rows, results)
        if is_finite:
            return table, []
        return table, np.flatnonzero(~np.isfinite(table).all(axis=1)).tolist()

    def _run_rows(self, X: Array, D: Array, by_result: Array, threads: int) -> bool:
        """Share the rows among some threads, and say whether all was finite.

        A row's results do not depend on its lane or its thread, so the bits are always the same.
        """
        driver = self._drivers["rows"]
        data = [X.ctypes.data, D.ctypes.data]
        table = by_result.ctypes.data
        stride = by_result.shape[1]

        def run(memory: int, start: int, end: int) -> float:
            return driver(memory, *data, start, end, table, stride)

        copies = [
            _aligned_copy(self.memory) for _ in range(threads - 1)
        ]  # each needs its own slots
        memories = [self._memory_address, *(copy.ctypes.data for copy in copies)]
        size = min(self.rows_per_call, round_up(math.ceil(len(X) / threads), self._lanes))
        is_finite = True
        for first in range(0, len(X), threads * size):  # Ctrl-C is heard between these rounds
            starts = range(first, len(X), size)
            calls = [(memory, i, min(i + size, len(X))) for memory, i in zip(memories, starts)]
            if any(side_by_side(run, calls)):  # a driver gives 0 or NaN
                is_finite = False
        return is_finite

    def _thread_count(self, rows: int) -> int:
        """Return how many threads have enough to do, and a core to do it on."""
        if self._assembly.callbacks.functions:  # Python runs only one thread at a time
            return 1
        least_work = max(_LEAST_WORK_OF_A_THREAD, _WORK_OF_A_COPY * self.memory.size)
        useful = rows * self._work // least_work
        return min(useful, cores()) if useful > 1 else 1

    def train(
        self,
        *,
        X: Array,
        D: Array,
        orders: Index,  # for each epoch, the rows in the order in which they are met
        losses: Array,  # each row's loss is added to its epoch's entry
        optimizer_memory: Array,  # its rows are m, v, and any settings that are per weight
        settings: Array,  # one number for each of the optimizer's settings
        start: int,  # how many entries of the orders are done already
        steps: int,
        step_number: int,  # the optimizer's count for the first of those steps
        rows: range,  # the part of each batch to do
        stop_at: float,  # it stops after an epoch whose mean loss is this low
    ) -> int:
        """Take up to so many `steps`, and return how many were completed, or NOT_FINITE.

        If a batch goes on past `rows`, the result is 0, and the next call must go on from there.
        """
        arrays = (X, D, orders, losses, optimizer_memory, settings)
        taken = self._drivers["train"](
            self._memory_address,
            *(array.ctypes.data for array in arrays),
            orders.shape[1],
            start,
            steps,
            step_number,
            rows.start,
            rows.stop,
            stop_at,
        )
        return int(taken)

    def _callable(self, driver: FunctionBuilder) -> Callable[..., float]:
        """Return a driver's machine code as a function that Python can call."""
        # A CFUNCTYPE lets other threads run meanwhile. For one small point, that does not pay.
        is_brief = driver.name == "point" and self._work < _LEAST_WORK_OF_A_THREAD // 100
        make_prototype = ctypes.PYFUNCTYPE if is_brief else ctypes.CFUNCTYPE
        argument_types = [_C_TYPES[argument.scalar] for argument in driver.arguments]
        prototype = make_prototype(_C_TYPES[driver.returns], *argument_types)
        function = prototype(self._code.address(driver.name))
        if not self._assembly.callbacks.functions:
            return function
        interruptions = self._assembly.callbacks.interruptions

        def call_and_pass_on_ctrl_c(*arguments: float) -> float:
            result: float = function(*arguments)
            if interruptions:
                raise interruptions.pop()
            return result

        return call_and_pass_on_ctrl_c


def _initial_memory(schedule: Schedule, assembly: Assembly) -> Array:
    """Return a tape's array, with the constants and the tables of addresses in place."""
    allocator = schedule.allocator
    memory = aligned_array(
        allocator.size + ALIGNMENT, np.zeros
    )  # a last vector may reach past the end
    memory[list(allocator.constants)] = list(allocator.constants.values())
    for start, table in assembly.tables.items():
        memory[start:].view(np.uint32)[: len(table)] = table
    return memory


def aligned_array(size: int, make: Callable[[int], Array] = np.empty) -> Array:
    """Return an array that starts at a cache line. A vector that lay across two would be slow."""
    spare = make(size + ALIGNMENT)
    skipped = -(spare.ctypes.data // spare.itemsize) % ALIGNMENT
    return spare[skipped : skipped + size]


def _aligned_copy(memory: Array) -> Array:
    copy = aligned_array(memory.size)
    copy[:] = memory
    return copy
