"""Tracing: run a function once on Values, and keep what it did as a flat list of steps."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import ops
from ..core.clock import CONSTANT as CONSTANT_BIRTH
from ..core.clock import clock
from ..engine import Value, topological_order
from .stand_ins import StandIn

MOST_NODES, MOST_OPERANDS = 1_000_000, 30_000_000
INPUT, CONSTANT, DETACH = "input", "constant", "detach"

TraceStep = tuple[ops.Op | str, tuple[int, ...]]  # an op or one of those three, and its operands


@dataclass(eq=False)
class Trace:
    """Steps that refer to earlier ones by position. The first are the inputs.

    A weight is any Value from outside the function. The step of the first of the `weights` is
    −1, that of the next −2, and so on.
    """

    inputs: int
    steps: list[TraceStep] = field(default_factory=list)
    constants: dict[int, float] = field(default_factory=dict)  # the number at each CONSTANT step
    weights: list[Value] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    stand_ins: list[Value] = field(default_factory=list)  # the inputs that the function was given
    value: float = 0.0  # of the first output, at the point of the trace
    ops_used: set[ops.Op] = field(default_factory=set)
    # For each of the user's own ops: a step that uses it, the numbers there, and what it gave.
    samples: dict[ops.Op, tuple[int, list[float], str]] = field(default_factory=dict)


class Recorder:
    """Gives each node a step, as it hears of it."""

    def __init__(self, point: Sequence[float]) -> None:
        self.start = next(clock)
        self.inputs: list[Value] = [StandIn(number) for number in point]
        self.trace = Trace(len(point), [(INPUT, ())] * len(point))
        self.trace.stand_ins = self.inputs
        self.steps = {id(node): i for i, node in enumerate(self.inputs)}  # by a node's id
        self.made = list(self.inputs)  # which also keeps each id taken
        self.constants: dict[str, int] = {}
        self.fixed: set[int] = set()  # the steps that are constants
        self.floats = set(range(len(point)))  # those, and the steps that depend on no weight
        self.operands = 0
        self.youngest_weight = CONSTANT_BIRTH  # its birth
        self.weights_in_steps = 0  # a weight gets into `steps` only when an old Value is looked up
        self.layers_inputs: tuple[tuple[Value, ...], tuple[int, ...]] = (), ()  # and their steps

    def add(self, node: Value) -> None:
        """Give a step to a node that has just been made."""
        op, inputs, steps, trace = node.op, node.inputs, self.steps, self.trace
        assert op is not None
        operands = self._steps_of_dot(inputs) if op is ops.dot else self._steps_of(inputs)
        self.made.append(node)
        if self.fixed.issuperset(operands):
            steps[id(node)] = self._constant(node)
        else:
            step = steps[id(node)] = len(trace.steps)
            trace.steps.append((op, operands))
            if not op.is_built_in and op not in trace.samples:
                numbers = [x._data for x in inputs]
                trace.samples[op] = step, numbers, repr((node._data, node._slopes))
            if self.floats.issuperset(operands):
                self.floats.add(step)
                node.__class__ = StandIn
        self.operands += len(operands)
        if len(self.made) - len(self.inputs) > MOST_NODES or self.operands > MOST_OPERANDS:
            raise ValueError(
                f"the graph is too large to trace: the limits are {MOST_NODES:,} nodes and "
                f"{MOST_OPERANDS:,} operands. Trace one pattern and pass many as rows"
            )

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
            return self._weight(node)
        if node.op is None:
            return self._constant(node)
        for each in topological_order(node, since=self.start):  # another thread has made it
            if id(each) not in self.steps:
                self.add(each)
        return self.steps[id(node)]

    def _steps_of(self, nodes: tuple[Value, ...]) -> tuple[int, ...]:
        found: Any = tuple(map(self.steps.get, map(id, nodes)))
        return tuple(map(self.step_of, nodes)) if None in found else found

    def _steps_of_dot(self, both: tuple[Value, ...]) -> tuple[int, ...]:
        """The neurons of a layer share their inputs, and as a rule each brings new weights."""
        left, right = both[: len(both) // 2], both[len(both) // 2 :]
        first = self._new_weights(left) or self._steps_of(left)
        known = self.layers_inputs[0]
        if len(right) != len(known) or not all(map(operator.is_, right, known)):
            self.layers_inputs = right, self._steps_of(right)
        return first + self.layers_inputs[1]

    def _new_weights(self, nodes: tuple[Value, ...]) -> tuple[int, ...] | None:
        """Their steps, if they are weights that were born one after another, after all so far."""
        if not nodes or not self.youngest_weight < nodes[0].birth < self.start:
            return None
        births = [node.birth for node in nodes]
        if births[-1] >= self.start or not all(map(operator.lt, births, births[1:])):
            return None
        weights, self.youngest_weight = self.trace.weights, births[-1]
        weights += nodes
        return tuple(range(~(len(weights) - len(nodes)), ~len(weights), -1))

    def _weight(self, node: Value) -> int:
        weights = self.trace.weights
        if node.birth <= self.youngest_weight:  # so it may be among them
            pending = weights[self.weights_in_steps :]
            self.steps.update(zip(map(id, pending), itertools.count(~self.weights_in_steps, -1)))
            self.weights_in_steps = len(weights)
        if id(node) not in self.steps:
            self.steps[id(node)] = ~len(weights)
            weights.append(node)
            self.youngest_weight = max(self.youngest_weight, node.birth)
        return self.steps[id(node)]

    def _constant(self, node: Value) -> int:
        exact = node._data.hex()  # unlike the float, this equals itself when it is NaN
        if exact not in self.constants:
            step = self.constants[exact] = len(self.trace.steps)
            self.fixed.add(step)
            self.floats.add(step)
            self.trace.steps.append((CONSTANT, ()))
            self.trace.constants[step] = node._data
        return self.constants[exact]
