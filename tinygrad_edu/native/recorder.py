"""Tracing: run a function once on Values, and keep what it did as a flat list of steps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import ops
from ..core.clock import clock
from ..engine import Value, topological_order
from .stand_ins import StandIn

MOST_NODES, MOST_OPERANDS = 1_000_000, 30_000_000
INPUT, CONSTANT, DETACH = "input", "constant", "detach"

Step = tuple[Any, Any]  # (op, operand steps), (DETACH, operand steps), or (kind of leaf, which)


@dataclass(eq=False)
class Trace:
    """Steps that refer to earlier ones by position. The first are the inputs.

    A weight is any Value from outside the function. The step of the first of the `weights` is
    −1, that of the next −2, and so on.
    """

    inputs: int
    steps: list[Step] = field(default_factory=list)
    weights: list[Value] = field(default_factory=list)
    step_of: dict[int, int] = field(default_factory=dict)  # by a node's id
    outputs: list[int] = field(default_factory=list)
    stand_ins: list[Value] = field(default_factory=list)  # the inputs that the function was given
    value: float = 0.0  # of the first output, at the point of the trace
    # For each of the user's own ops: a step that uses it, the numbers there, and what it gave.
    samples: dict[ops.Op, tuple[int, list[float], str]] = field(default_factory=dict)


class Recorder:
    """Gives each node a step, as it hears of it."""

    def __init__(self, point: Sequence[float]) -> None:
        self.start = next(clock)
        self.inputs: list[Value] = [StandIn(number) for number in point]
        self.trace = Trace(len(point), [(INPUT, i) for i in range(len(point))])
        self.trace.stand_ins = self.inputs
        self.steps = self.trace.step_of = {id(node): i for i, node in enumerate(self.inputs)}
        self.shared: tuple[tuple[Value, ...], tuple[int, ...]] = (), ()  # a layer's inputs
        self.made = list(self.inputs)  # which also keeps each id taken
        self.constants: dict[str, int] = {}
        self.fixed: set[int] = set()  # the steps that are constants
        self.floats = set(range(len(point)))  # those, and the steps that depend on no weight
        self.nodes = self.operands = 0

    def detach(self, node: Value) -> None:
        """The copy that was just made is to be a leaf."""
        if (step := self.steps[id(node)]) in self.fixed:
            del self.steps[id(node)]  # as a leaf, it may yet be given another number
        else:
            self.trace.steps[step] = DETACH, self.trace.steps[step][1]

    def is_fixed(self, node: Value) -> bool:
        """Whether the node depends on no input and no weight."""
        return self.step_of(node) in self.fixed

    def release(self) -> None:
        """Leave plain Values behind, in case the function has kept some."""
        for node in self.made:
            if type(node) is StandIn:
                node.retire()

    def step_of(self, node: Value) -> int:
        """A node that was not heard of is a weight if it is older than the trace."""
        if id(node) in self.steps:
            return self.steps[id(node)]
        if 0 <= node.birth < self.start:
            self.steps[id(node)] = ~len(self.trace.weights)
            self.trace.weights.append(node)
        elif node.op is None:
            return self._constant(node)
        else:  # another thread has made it
            for each in topological_order(node, since=self.start):
                if id(each) not in self.steps:
                    self.add(each)
        return self.steps[id(node)]

    def _constant(self, node: Value) -> int:
        exact = node._data.hex()  # unlike the float, this equals itself when it is NaN
        if exact not in self.constants:
            step = self.constants[exact] = len(self.trace.steps)
            self.fixed.add(step)
            self.floats.add(step)
            self.trace.steps.append((CONSTANT, exact))
        return self.constants[exact]

    def _steps_of(self, nodes: tuple[Value, ...]) -> tuple[int, ...]:
        """As `step_of`, but quick for all the new weights of a neuron."""
        ids, weights = list(map(id, nodes)), self.trace.weights
        if len(ids) > 8 and self.steps.keys().isdisjoint(ids) and len(set(ids)) == len(ids):
            births = [node.birth for node in nodes]
            if 0 <= min(births) <= max(births) < self.start:
                steps = tuple(range(~len(weights), ~len(weights) - len(ids), -1))
                self.steps.update(zip(ids, steps))
                weights += nodes
                return steps
        found: Any = tuple(map(self.steps.get, ids))
        return tuple(map(self.step_of, nodes)) if None in found else found

    def add(self, node: Value) -> None:
        """Give a step to a node that has just been made."""
        kind, inputs, trace = node.op, node.inputs, self.trace
        assert kind is not None
        if kind is ops.dot:
            left, right = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
            operands = self._steps_of(left)
            if right != self.shared[0]:
                self.shared = right, self._steps_of(right)
            operands += self.shared[1]
        else:
            operands = self._steps_of(inputs)
        self.made.append(node)
        if self.fixed.issuperset(operands):
            self.steps[id(node)] = self._constant(node)
        else:
            step = self.steps[id(node)] = len(trace.steps)
            trace.steps.append((kind, operands))
            if not kind.is_built_in and kind not in trace.samples:
                numbers = [x._data for x in inputs]
                trace.samples[kind] = step, numbers, repr((node._data, node._slopes))
            if self.floats.issuperset(operands):
                self.floats.add(step)
                node.__class__ = StandIn
        self.nodes += 1
        self.operands += len(operands)
        if self.nodes > MOST_NODES or self.operands > MOST_OPERANDS:
            raise ValueError(
                f"the graph is too large to trace: the limits are {MOST_NODES:,} nodes and "
                f"{MOST_OPERANDS:,} operands. Trace one pattern and pass many as rows"
            )
