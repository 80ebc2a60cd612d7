"""The recorder hears of each node that a function makes, and writes it down as a step."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .. import ops
from ..core.clock import CONSTANT as CONSTANT_BIRTH
from ..core.clock import clock
from ..engine import Value, topological_order
from .limits import NodeCounter, check_size
from .stand_ins import StandIn, make_plain

INPUT = "input"
CONSTANT = "constant"
DETACH = "detach"

# A step is a pair: an op or one of those three kinds, and the steps that are its operands. It is
# a plain tuple, since a trace may have a million of them.
TraceStep = tuple[ops.Op | str, tuple[int, ...]]


class OpSample(NamedTuple):
    """This is one use of a user's op. It shows whether an op that is made anew does the same."""

    step: int
    numbers: list[float]  # of its operands
    results: str  # its value and its slopes, as text, in which NaN equals NaN


@dataclass(eq=False)
class Trace:
    """A trace is what one run of a function did, as steps that refer to earlier ones by position.

    A weight is any Value from outside the function. Weights have no entry in `steps`: −1 refers
    to `weights[0]`, −2 to `weights[1]`, and in general `~i` to `weights[i]`. This is the trace of
    `lambda x: x[0] * w + 3`:

        steps[0]   (INPUT, ())
        steps[1]   (mul, (0, -1))     weights = [w]
        steps[2]   (CONSTANT, ())     constants = {2: 3.0}
        steps[3]   (add, (1, 2))      outputs = [3]
    """

    inputs: int  # how many there are. They are the first steps
    steps: list[TraceStep] = field(default_factory=list)
    constants: dict[int, float] = field(default_factory=dict)
    weights: list[Value] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)

    # The compiler needs none of the rest.
    stand_ins: list[Value] = field(default_factory=list)  # the inputs that the function was given
    value: float = 0.0  # of the first output, at the point of the trace
    ops_used: set[ops.Op] = field(default_factory=set)  # even on constants, which leaves no step
    samples: dict[ops.Op, OpSample] = field(default_factory=dict)  # for each of the user's ops


class Recorder:
    """This builds a `trace` of a function that is given its `inputs`."""

    def __init__(self, point: Sequence[float]) -> None:
        check_size(len(point))
        self.start = next(clock)  # any Value that was born before this is a weight
        self.inputs: list[Value] = [StandIn(number) for number in point]
        self.trace = Trace(len(point), [(INPUT, ())] * len(point), stand_ins=self.inputs)
        self.counter = NodeCounter()

        self._steps = {id(node): step for step, node in enumerate(self.inputs)}  # by a node's id
        self._made: list[Value] = []  # while a node lives, no other can take its id
        self._step_of_number: dict[str, int] = {}  # equal constants share one step
        self._constant_steps: set[int] = set()
        # These steps depend on no weight, so eager code would have computed them on plain floats.
        self._float_steps = set(range(len(point)))

        # These make a network's many weights quick to record: see `_steps_of_dot`.
        self._youngest_weight_birth = CONSTANT_BIRTH
        self._indexed_weights = 0  # how many of the trace's weights have been put in `_steps`
        self._layer_inputs: tuple[Value, ...] = ()
        self._layer_input_steps: tuple[int, ...] = ()

    def add(self, node: Value) -> None:
        """Give a step to a node that has just been made."""
        op, inputs, trace = node.op, node.inputs, self.trace
        assert op is not None
        self._made.append(node)
        self.counter.hear("made", node)
        trace.ops_used.add(op)

        if op is ops.dot:
            operands = self._steps_of_dot(inputs)
        elif len(inputs) == 2:  # this is the usual case, and the quickest way for it
            operands = self.step_of(inputs[0]), self.step_of(inputs[1])
        else:
            operands = self._steps_of(inputs)
        if self._constant_steps.issuperset(operands):  # the result is a constant too
            self._steps[id(node)] = self._constant(node)
            return
        step = self._steps[id(node)] = len(trace.steps)
        trace.steps.append((op, operands))
        if self._float_steps.issuperset(operands):
            self._float_steps.add(step)
            node.__class__ = StandIn
        if not op.is_built_in and op not in trace.samples:
            numbers = [source._data for source in inputs]
            slopes = [slope for _, slope in node._edges()]
            trace.samples[op] = OpSample(step, numbers, repr((node._data, slopes)))

    def detach(self, node: Value) -> None:
        """Make a leaf of the copy that `Value.detach` has just made."""
        step = self._steps[id(node)]
        if step in self._constant_steps:
            del self._steps[id(node)]  # as a leaf, it may yet be given another number
        else:
            _, operands = self.trace.steps[step]
            self.trace.steps[step] = DETACH, operands

    def is_constant(self, node: Value) -> bool:
        """Say whether the node depends on no input and no weight."""
        return self.step_of(node) in self._constant_steps

    def release(self) -> None:
        """Turn the stand-ins into plain Values, in case the function has kept some."""
        make_plain(self.inputs)
        make_plain(self._made)

    def step_of(self, node: Value) -> int:
        """Return a node's step. One that was not heard of may be a weight or a constant."""
        step = self._steps.get(id(node))
        if step is not None:
            return step
        if 0 <= node.birth < self.start:
            return self._weight(node)
        if node.op is None:
            return self._constant(node)
        for each in topological_order(node, since=self.start):  # another thread has made it
            if id(each) not in self._steps:
                self.add(each)
        return self._steps[id(node)]

    def _steps_of(self, nodes: tuple[Value, ...]) -> tuple[int, ...]:
        try:
            return tuple(map(self._steps.__getitem__, map(id, nodes)))  # this loop runs in C
        except KeyError:
            return tuple(map(self.step_of, nodes))

    def _constant(self, node: Value) -> int:
        number = node._data.hex()  # unlike the float, this equals itself when it is NaN
        if number not in self._step_of_number:
            step = self._step_of_number[number] = len(self.trace.steps)
            self.trace.steps.append((CONSTANT, ()))
            self.trace.constants[step] = node._data
            self._constant_steps.add(step)
            self._float_steps.add(step)
        return self._step_of_number[number]

    def _weight(self, node: Value) -> int:
        weights = self.trace.weights
        if node.birth <= self._youngest_weight_birth:  # so `_new_weights` may have taken it in
            first = self._indexed_weights
            self._steps.update(zip(map(id, weights[first:]), itertools.count(~first, -1)))
            self._indexed_weights = len(weights)
        if id(node) not in self._steps:
            self._steps[id(node)] = ~len(weights)
            weights.append(node)
            self._youngest_weight_birth = max(self._youngest_weight_birth, node.birth)
        return self._steps[id(node)]

    def _steps_of_dot(self, operands: tuple[Value, ...]) -> tuple[int, ...]:
        """Return what `_steps_of` would, but more quickly for a neuron's weights and inputs.

        As a rule, each neuron brings new weights, and has the same inputs as the one before it.
        """
        half = len(operands) // 2
        weights, inputs = operands[:half], operands[half:]
        weight_steps = self._new_weights(weights) or self._steps_of(weights)
        before = self._layer_inputs
        if len(inputs) != len(before) or not all(map(operator.is_, inputs, before)):
            self._layer_input_steps = self._steps_of(inputs)
            self._layer_inputs = inputs
        return weight_steps + self._layer_input_steps

    def _new_weights(self, nodes: tuple[Value, ...]) -> tuple[int, ...] | None:
        """Take the nodes in as weights and return their steps, if their births show them to be new.

        They are if each is younger than all the weights before it, and older than the trace.
        """
        if not nodes or not self._youngest_weight_birth < nodes[0].birth < self.start:
            return None
        births = [node.birth for node in nodes]
        if births[-1] >= self.start or not all(map(operator.lt, births, births[1:])):
            return None
        self._youngest_weight_birth = births[-1]
        first = len(self.trace.weights)
        self.trace.weights += nodes
        return tuple(range(~first, ~len(self.trace.weights), -1))
