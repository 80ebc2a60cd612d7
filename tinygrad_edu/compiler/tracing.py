"""Tracing: run a function once on Values, and keep what it did as a flat list of steps."""

from __future__ import annotations

import itertools
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .. import engine, ops
from ..engine import Value, as_value
from ..errors import TraceError
from ..tables import one_or_many
from .surroundings import Surroundings

MOST_NODES, MOST_OPERANDS = 1_000_000, 30_000_000
INPUT, WEIGHT, CONSTANT, DETACH = "input", "weight", "constant", "detach"
_RUNS_IF_RANDOM = 50
_LIBRARIES = (str(Path(__file__).parents[1]), str(Path(np.__file__).parent))

Step = tuple[Any, Any]  # (op, operand steps), (DETACH, operand steps), or (kind of leaf, which)
Function = Callable[[list[Value]], Any]


@dataclass(eq=False)
class Trace:
    """Steps that refer to earlier ones by position. The first are the inputs.

    A weight is any Value from outside the function; `weights` maps it to its step.
    """

    inputs: int
    steps: list[Step] = field(default_factory=list)
    weights: dict[Value, int] = field(default_factory=dict)
    output: int = 0
    # For each of the user's own ops: a step that uses it, the numbers there, and what it gave.
    samples: dict[ops.Op, tuple[int, list[float], str]] = field(default_factory=dict)

    def is_like(self, other: Trace) -> bool:
        """Whether both did the same. A user's op may be made anew on each run."""
        if (self.output, len(self.steps)) != (other.output, len(other.steps)):
            return False
        is_same = self.weights == other.weights and (
            self.steps == other.steps
            or all(_likeness(*a) == _likeness(*b) for a, b in zip(self.steps, other.steps))
        )
        return is_same and self.has_ops_of(other)

    def has_ops_of(self, other: Trace) -> bool:
        """Whether the user's ops here give, now, what those of `other` gave when it was made."""
        return all(
            _outcome(self.steps[step][0], numbers) == outcome
            for step, numbers, outcome in other.samples.values()
        )


def trace(f: Function, point: Sequence[float], surroundings: Surroundings) -> Trace:
    """Record `f` at a point, and make sure that it does the same when run again."""
    first = record(f, point)
    dice = surroundings.dice()
    for run in range(_RUNS_IF_RANDOM):
        if not record(f, point).is_like(first):
            raise TraceError(
                "the function did something different when traced again, so it cannot be "
                "replayed. It may draw random numbers or keep a count: make those outside it, "
                "and pass them in as inputs"
            )
        if run == 0 and surroundings.dice() == dice:  # no coin was tossed that could fall otherwise
            break
    surroundings.look()
    return first


def record(f: Function, point: Sequence[float]) -> Trace:
    """One run of `f`."""
    recorder = _Recorder(point)
    engine.watchers.append(recorder.hear)
    try:
        result = f(list(recorder.inputs))
    finally:
        engine.watchers.remove(recorder.hear)
    if recorder.fault is not None:  # the function caught it
        raise recorder.fault
    recorder.trace.output = recorder[only_output(result)]
    return recorder.trace


def only_output(result: Any) -> Value:
    """What a function returned, as one Value."""
    outputs = one_or_many(result, "jit")
    if len(outputs) != 1:
        raise ValueError(
            f"jit needs a function with one output, not {len(outputs)}: combine them with tg.total"
        )
    return as_value(outputs[0], "the function's result")


class _Recorder(dict[Value, int]):
    """Maps each node to its step, as the engine tells of it."""

    def __init__(self, point: Sequence[float]) -> None:
        self.start, self.thread = next(engine.clock), threading.get_ident()
        self.inputs = [Value(number) for number in point]
        self.trace = Trace(len(point), [(INPUT, i) for i in range(len(point))])
        super().__init__((node, i) for i, node in enumerate(self.inputs))
        self.constants: dict[str, int] = {}
        self.fixed: set[int] = set()  # the steps that are constants
        self.nodes = self.operands = 0
        self.fault: Exception | None = None

    def __missing__(self, node: Value) -> int:
        """A node that no live op made: a weight if it is older than the trace, else a constant."""
        steps = self.trace.steps
        if engine.CONSTANT < node._birth < self.start:
            self._add_weights([node])
            return self[node]
        exact = node._data.hex()  # unlike the float, this equals itself when it is NaN
        if exact not in self.constants:
            self.constants[exact] = len(steps)
            self.fixed.add(len(steps))
            steps.append((CONSTANT, exact))
        return self.constants[exact]

    def _add_weights(self, nodes: list[Value]) -> None:
        steps = self.trace.steps
        found = dict(zip(dict.fromkeys(nodes), itertools.count(len(steps))))
        self.update(found)
        self.trace.weights.update(found)
        steps += [(WEIGHT, None)] * len(found)

    def hear(self, event: str, node: Value, source: Value | None = None) -> None:
        if threading.get_ident() != self.thread:
            return
        if event in ("made", "detached"):
            inputs = node.inputs if source is None else (source,)
            if len(inputs) > 8:  # a neuron's weights, all at once
                unseen = itertools.filterfalse(self.__contains__, inputs)
                self._add_weights([x for x in unseen if engine.CONSTANT < x._birth < self.start])
            operands = tuple(map(self.__getitem__, inputs))
            if not self.fixed.issuperset(operands):
                self[node] = len(self.trace.steps)
                self.trace.steps.append((node.op or DETACH, operands))
                if node.op and not node.op.is_built_in and node.op not in self.trace.samples:
                    numbers, outcome = [x._data for x in inputs], repr((node._data, node.slopes))
                    self.trace.samples[node.op] = self[node], numbers, outcome
            self.nodes += 1
            self.operands += len(operands)
            if self.nodes > MOST_NODES or self.operands > MOST_OPERANDS:
                raise ValueError(
                    f"the graph is too large to trace: the limits are {MOST_NODES:,} nodes and "
                    f"{MOST_OPERANDS:,} operands. Trace one pattern and pass many as rows"
                )
        elif self[node] not in self.fixed:
            self.fault = TraceError(_frozen_message(event))
            raise self.fault


def _frozen_message(event: str) -> str:
    frames = traceback.extract_stack()
    frame = next((f for f in reversed(frames) if not f.filename.startswith(_LIBRARIES)), frames[0])
    place = f"{frame.filename}, line {frame.lineno}" + (f" (`{frame.line}`)" if frame.line else "")
    if event == "written":
        return f"{place} changes the .data of an input or a weight, which jit cannot replay"
    return (
        f"{place} looks at the number in a Value that depends on an input or a weight, and jit "
        "would freeze what it saw. Use an op: tg.where(c, a, b) for an if, tg.maximum for max, "
        "tg.take(xs, i) for xs[i], v.detach() for v.data, tg.exp for math.exp, and tg.grad or "
        "tg.gradients for backward"
    )


def _likeness(kind: Any, operands: Any) -> tuple[Any, ...]:
    if isinstance(kind, ops.Op):
        return kind.name, getattr(kind.forward, "__code__", kind.forward), operands
    return kind, operands


def _outcome(op: ops.Op, numbers: list[float]) -> str | None:
    try:
        return repr(op.evaluate(numbers))  # as text, so that NaN equals itself
    except (ArithmeticError, ValueError):
        return None
