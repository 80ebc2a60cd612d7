"""Tape: a graph as machine code, with the memory that it works on."""

import ctypes
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ....core.conveniences import data_version, numbers_of
from ....ops.failures import checked_result, counted_slopes
from ....support.tables import Array
from ..dead_code import pruned
from ..graph import Callback, Graph, Matrix, Node, Scan
from ..layout import ALIGNMENT, Places, WeightLayout, round_up
from ..listing import listing
from ..rolling import cost
from ..schedule import Kernel, Loop, Schedule, Whole
from . import drivers, machine
from .assembly import Function, Register
from .drivers import Shape
from .kernels import loop_function
from .products import Sizes, Tile, outer_function, product_function
from .threads import cores, side_by_side
from .training_driver import TrainingOptions, train_function

_INSTRUCTIONS_PER_CALL = 300_000_000  # about a tenth of a second, so that Ctrl-C is heard
_MOST_LANES, _MOST_NUMBERS, _CALLS_AT_ONCE = 64, 1 << 19, 200
_MOST_INTERLEAVED = 600  # instructions
_LEAST_WORK_OF_A_THREAD = 5_000_000  # instructions: less is over before the thread has woken
_LIGHT_WORK, _MOST_MOVED = 20, 512  # instructions for each number in or out; numbers in a tile
_TYPES = {"ptr": ctypes.c_void_p, "i64": ctypes.c_int64, "double": ctypes.c_double}


def _tile_for(graph: Graph, rows: int) -> Tile:
    """So many patterns side by side that a batch takes few tiles, and a tile stays in the cache."""
    target = machine.host()
    most = max(target.width, min(_MOST_LANES, _MOST_NUMBERS // sum(map(_size, graph.nodes))))
    moved = len(graph.inputs) + len(graph.results)
    if sum(map(_instructions, graph.nodes)) < _LIGHT_WORK * moved:  # then memory sets the pace,
        most = max(target.width, min(most, _MOST_MOVED // moved))  # and it likes small requests
    used = math.ceil(rows / math.ceil(rows / (most - most % target.width)))
    return Tile(round_up(used, target.width) if rows > 1 else 1, used, target)


def _size(node: Node) -> int:
    """The nodes that this one stands for."""
    return node.detail.turns * len(node.detail.body.nodes) if isinstance(node.detail, Scan) else 1


def _instructions(node: Node) -> int:
    """Roughly those that it takes for one pattern."""
    if isinstance(node.detail, Matrix):
        return 2 * math.prod(node.detail.sizes)
    return 5000 if node.kind == "python" else cost(node.kind) * _size(node)


def _aligned(size: int, make: Callable[[int], Array] = np.empty) -> Array:
    """An array that starts at a cache line."""
    spare = make(size + ALIGNMENT)
    return spare[-spare.ctypes.data // 8 % ALIGNMENT :][:size]


def _copy_of(memory: Array) -> Array:
    copy = _aligned(memory.size)
    copy[:] = memory
    return copy


class Tape:
    """A function in native code. Printing it lists its graph, and `llvm` is the generated text."""

    def __init__(
        self,
        graph: Graph,
        layout: WeightLayout,
        sizes: Sizes,
        training: TrainingOptions | None = None,
    ) -> None:
        rows, *columns = sizes  # the patterns in a call or a batch, and the columns of X and of D
        tile = _tile_for(graph, rows)
        if training is None:
            tile = tile._replace(used=tile.lanes)
        elif tile.used < rows:  # the weights must hold still until the batch's last tile
            training = training._replace(is_in_place=False)
        self.graph, self.layout, self.tile = pruned(graph), layout, tile
        self._flags = " contract" if training else ""  # elsewhere, round just as eager mode does
        self.gradients_address = layout.size if training and not training.is_in_place else 0
        start = layout.size + layout.trained_size * bool(self.gradients_address)
        lanes, width = tile.lanes, tile.target.width
        self.plan = plan = Schedule(self.graph, lanes, width, self.gradients_address, start)
        self._work = 50 + sum(map(_instructions, self.graph.nodes))  # for one pattern
        if self.gradients_address:  # the update, which a tile's patterns share
            self._work += 4 * layout.trained_size // tile.used
        self._tables, self._callbacks = dict[int, Places](), list[object]()
        self._interruptions: list[BaseException] = []
        self._functions = self._graph_functions()
        shape = Shape(plan, tile, columns, len(graph.results))
        if training:
            self._functions.append(train_function(shape, training, layout.trained_size))
        else:
            self._functions += [drivers.rows_function(shape), drivers.point_function(shape)]
        self.memory = _aligned(plan.size + ALIGNMENT, np.zeros)
        self.memory[list(plan.constants)] = list(plan.constants.values())
        for start, table in self._tables.items():
            self.memory[start:].view(np.uint32)[: len(table)] = table
        self._address, self._read_in = self.memory.ctypes.data, object()
        self.inputs = self.memory[plan.inputs : plan.inputs + sum(columns)]
        self.results = self.memory[plan.results : plan.results + len(graph.results)]
        self.gradient = self.results[1:]
        self._code = machine.Code(tuple(machine.modules(self._functions)), tile.target)
        self._entries = {f.name: self._entry(f) for f in self._functions if f.gives != "void"}
        if not training:  # this runs on the `inputs`, and gives 0 if all is finite
            self.at_point = functools.partial(
                self._entries["point"], ctypes.c_void_p(self._address)
            )
        self.rows_per_call = max(1, _INSTRUCTIONS_PER_CALL // (self._work * lanes)) * lanes

    def read_weights(self) -> None:
        """Copy in the present numbers of the Values that are not being trained."""
        if self.layout.frozen and (spell := data_version()) is not self._read_in:
            self.memory[self.layout.frozen_addresses] = numbers_of(self.layout.frozen)
            self._read_in = spell

    def on_rows(self, X: Array, D: Array) -> tuple[Array, list[int]]:
        """The results for each row, and the rows where something was not finite."""
        count, lanes = len(X), self.tile.lanes
        if count < lanes:  # the last row fills the tile
            X, D = (rows.take(np.arange(lanes), axis=0, mode="clip") for rows in (X, D))
        table = _aligned(len(self.results) * round_up(len(X))).reshape(len(self.results), -1)
        rows, pitch = self._entries["rows"], table.shape[1]
        x, d, results = X.ctypes.data, D.ctypes.data, table.ctypes.data

        def run(memory: int, start: int, end: int) -> float:
            return rows(memory, x, d, start, end, results, pitch)

        # A row's results do not depend on its lane or its thread, so the bits are always the same.
        memories = [self.memory, *(_copy_of(self.memory) for _ in range(self._threads(count) - 1))]
        addresses = [memory.ctypes.data for memory in memories]
        size = min(self.rows_per_call, round_up(-(-len(X) // len(memories)), lanes))
        parts = [(start, min(start + size, len(X))) for start in range(0, len(X), size)]
        is_doubtful = False
        for at in range(0, len(parts), len(memories)):  # Ctrl-C is heard between these rounds
            calls = [(address, *part) for address, part in zip(addresses, parts[at:])]
            is_doubtful |= any(side_by_side(run, calls))
        table = table[:, :count].T
        return table, np.flatnonzero(~np.isfinite(table).all(1)).tolist() if is_doubtful else []

    def _threads(self, rows: int) -> int:
        """As many as have enough to do, and a core to do it on. Python's code runs on one."""
        useful = rows * self._work // max(_LEAST_WORK_OF_A_THREAD, 20 * self.memory.size)
        return 1 if useful < 2 or self._callbacks else min(useful, cores())

    def run(self, driver: str, *arguments: Array | Places | float) -> float:
        """Call one of the drivers."""
        pointers = [x.ctypes.data if isinstance(x, np.ndarray) else x for x in arguments]
        return self._entries[driver](self._address, *pointers)

    def _entry(self, function: Function) -> Callable[..., float]:
        types = [_TYPES[kind] for kind in (function.gives, *(x.scalar for x in function.arguments))]
        # One point is over so soon that letting other threads run meanwhile would not pay.
        is_brief = function.name == "point" and self._work < _LEAST_WORK_OF_A_THREAD // 100
        prototype = ctypes.PYFUNCTYPE if is_brief else ctypes.CFUNCTYPE
        entry = prototype(*types)(self._code.address(function.name))
        interruptions = self._interruptions

        def minding_ctrl_c(*arguments: float) -> float:
            result: float = entry(*arguments)
            if interruptions:
                raise interruptions.pop()
            return result

        return minding_ctrl_c if any(call[0] == "python" for call in self.plan.calls) else entry

    def _graph_functions(self) -> list[Function]:
        """A function for each distinct kernel and product, and `graph`, which calls them."""
        calls, made = self.plan.calls, dict[object, Function]()
        rows: Counter[object] = Counter()
        for call in calls:
            rows[call[0]] += len(call.table) if isinstance(call, Loop) else 0
        parts = [Function(f"part{i}", "ptr") for i in range(0, len(calls) or 1, _CALLS_AT_ONCE)]
        for at, call in enumerate(calls):
            f = parts[at // _CALLS_AT_ONCE]
            if isinstance(call, Whole):
                self._emit_whole(f, call, made)
                continue
            if call.kernel not in made:
                only = call.table[0] if rows[call.kernel] == 1 else None
                name = f"k{len(made)}"
                options = self._flags, self._vectors_at_once(call.kernel)
                made[call.kernel] = loop_function(name, call.kernel, self.plan, only, *options)
            count = f.constant(len(call.table), "i64")
            f.call(made[call.kernel].name, f.arguments[0], self._table(f, call.table), count)
        whole = Function("graph", "ptr")
        for part in parts:
            whole.call(part.name, *whole.arguments)
        return [*made.values(), *parts, whole]

    def _vectors_at_once(self, kernel: Kernel) -> int:
        """Several are quicker to run, but take as many times longer to compile."""
        if self._flags or sum(cost(kind) for kind, _ in kernel.steps) > _MOST_INTERLEAVED:
            return 1
        return 2

    def _emit_whole(self, f: Function, call: Whole, made: dict[object, Function]) -> None:
        (kind, detail, blocks), memory, tile = call, f.arguments[0], self.tile
        if isinstance(detail, Callback):
            self._callbacks.append(callback := _callback(detail, blocks, tile, self._interruptions))
            address = ctypes.cast(callback, ctypes.c_void_p).value
            f.lines.append(f"call void inttoptr (i64 {address} to ptr)({memory})")
            return
        uses, name = len(blocks) // 2, f"m{len(made)}"
        if (key := (kind, detail._replace(start=0), uses)) not in made:
            if kind == "add_outer":
                made[key] = outer_function(name, detail, tile, uses)
            else:
                made[key] = product_function(name, detail, tile)
        room = uses * round_up(detail.columns) * tile.lanes if tile.lanes > 1 else 0
        scratch = memory.at(self.plan.reserve(room))
        if kind == "add_outer":
            table = self._table(f, np.array(blocks))
            f.call(
                made[key].name,
                memory.at(self.gradients_address + detail.start),
                memory,
                table,
                scratch,
            )
        else:
            f.call(made[key].name, memory.at(detail.start), *map(memory.at, blocks), scratch)

    def _table(self, f: Function, addresses: Places) -> Register:
        self._tables[start := self.plan.reserve(addresses.size // 2 + 1)] = addresses.ravel()
        return f.arguments[0].at(start)

    @property
    def llvm(self) -> str:
        """The generated code, as LLVM's assembly."""
        return "\n".join(map(str, self._functions))

    def lines(self) -> Iterator[str]:
        """The graph in words."""
        return listing(self.graph)

    def __repr__(self) -> str:
        lines = list(self.lines())
        if len(lines) > 200:
            lines[199:-1] = [f"… {len(lines) - 200:,} more lines, in .lines()"]
        return "\n".join(lines)


def _callback(op: Callback, blocks: list[int], tile: Tile, raised: list[BaseException]) -> Any:
    """A user's op that only Python can run. NaN stands for an error, for eager mode to raise."""
    (function, size), (source, to, count), lanes = op, blocks, tile.lanes

    def run(numbers: Any) -> None:
        for lane in range(0 if raised else lanes):
            try:
                given = function(*numbers[source + lane : source + count * lanes : lanes])
                results = [given] if size is None else counted_slopes(given, size)
                results = list(map(checked_result, results))
            except Exception:
                results = [math.nan] * (size or 1)
            except BaseException as interruption:  # it cannot pass through machine code
                return raised.append(interruption)
            for i, result in enumerate(results):
                numbers[to + i * lanes + lane] = result

    return ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_double))(run)
