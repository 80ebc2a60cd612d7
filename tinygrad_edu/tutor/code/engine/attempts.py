"""An `Attempt` runs a program on the learner's class, and can write it out as an example."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from ..objects import is_required, parameters_of
from ..running import Crash, run
from .nodes import results_below, sets_ordered
from .programs import Program, close

SET_ORDERS = 24  # an example must fail in so many orders before we say that it always does
NodesByName = dict[str, object]


class MethodCall(NamedTuple):
    """This holds the name of one of a node's methods, and what that method must be given."""

    name: str
    takes: Literal["nothing", "gradient", "node"] = "nothing"

    def make(self, node: object, gradient: object) -> None:
        """Call the method on this node."""
        method = getattr(node, self.name)
        if self.takes == "gradient":
            method(gradient)
        elif self.takes == "node":
            method(node)
        else:
            method()

    def as_python(self, node: str, gradient: str) -> str:
        """Return the same call as a line of Python."""
        if self.takes == "gradient":
            return f"{node}.{self.name}({gradient})"
        if self.takes == "node":
            return f"{node}.{self.name}({node})"
        return f"{node}.{self.name}()"


@dataclass(frozen=True)
class Engine:
    """This is a learner's class, with its names for things. Those that it lacks are empty."""

    cls: type
    orders_sets: bool = False  # whether we give its sets of nodes a fixed order
    value_name: str = "data"
    gradient_name: str = ""
    driver: MethodCall | None = None  # runs the whole backward pass, as micrograd's `backward`
    step: MethodCall | None = None  # passes one node's gradient on, as micrograd's `_backward`
    stopped_methods: tuple[str, ...] = ()  # might be the driver, but were not safe to try
    # To see past a mistake in the driver, we can do a part of its work for it.
    we_seed: bool = False  # we set the output's gradient to 1
    we_drive: bool = False  # we take the steps as well

    def attempt(self, program: Program, set_order: int = 0) -> Attempt:
        """Run the program forward and then backward."""
        return self.forward(program, lambda nodes: self.backward(program, nodes), set_order)

    def forward(
        self,
        program: Program,
        afterwards: Callable[[NodesByName], None] | None = None,
        set_order: int = 0,
    ) -> Attempt:
        """Run the program forward. If there is work to do `afterwards`, read the gradients too."""
        attempt = Attempt(self, program)

        def work() -> None:
            attempt.nodes = self._build(program)
            attempt.values = self._read(attempt.nodes, self.value_name)
            if afterwards:
                attempt.went_backward = True
                afterwards(attempt.nodes)
                attempt.gradients = self._read(attempt.nodes, self.gradient_name)

        with contextlib.ExitStack() as stack:
            if self.orders_sets:
                attempt.hashed_nodes = stack.enter_context(sets_ordered(self.cls, set_order))
            try:
                run(work)
            except Crash as crash:
                attempt.crash = crash.text
                attempt.error = crash.__cause__
                attempt.was_stopped = crash.is_endless
        if attempt.was_stopped:
            raise NeverEnds(attempt)
        return attempt

    def backward(self, program: Program, nodes: NodesByName) -> None:
        """Run the backward pass. `Attempt._backward_lines` writes the same as Python."""
        out = nodes[program.output]
        if self.driver and not self.we_drive:
            if self.we_seed:
                setattr(out, self.gradient_name, 1.0)
            self.driver.make(out, 1.0)
        elif self.step:
            setattr(out, self.gradient_name, 1.0)
            results = results_below(out, self.cls)
            if not self.driver:  # an unfinished class may not record a node's inputs yet
                results = [nodes[name] for name in program.statements]
            for node in reversed(results):
                self.step.make(node, getattr(node, self.gradient_name, 0.0))

    def new_node(self, name: str, number: float) -> object:
        """Make the node for an input of a program."""
        return self.cls(number, **self.keywords(name))

    def starts_with_gradient(self) -> bool:
        """Return whether a new node has an attribute for its gradient."""
        return hasattr(self.forward(Program({"a": 2.0})).nodes["a"], self.gradient_name)

    def keywords(self, name: str) -> dict[str, object]:
        """Return what the class needs for the input of this name, besides its number."""
        return {key: True if key == "requires_grad" else name for key in self._needed_keywords}

    @functools.cached_property
    def _needed_keywords(self) -> list[str]:
        return [
            parameter.name
            for parameter in parameters_of(self.cls)[1:]
            if (parameter.name == "requires_grad" and parameter.default is not True)
            or (parameter.name in ("name", "label") and is_required(parameter))
        ]

    def _build(self, program: Program) -> NodesByName:
        nodes = {name: self.new_node(name, x) for name, x in program.inputs.items()}
        for name, (usage, operands) in program.statements.items():
            node = usage.apply(*[nodes[x] if isinstance(x, str) else x for x in operands])
            if node is NotImplemented:
                raise NotImplementedError
            if node is None or type(node) in (int, float):
                raise TypeError(f"{name} is {node!r}: an op must return a {self.cls.__name__}")
            nodes[name] = node
        return nodes

    def _read(self, nodes: NodesByName, attribute: str) -> dict[str, float]:
        numbers = {}
        for name, node in nodes.items():
            x = getattr(node, attribute, None)
            numbers[name] = x if type(x) is float else self._as_float(name, node, attribute)
        return numbers

    def _as_float(self, name: str, node: object, attribute: str) -> float:
        if attribute == self.gradient_name and getattr(node, attribute, None) is None:
            return 0.0  # a gradient may be made only when something is added to it
        number = getattr(node, attribute)
        if attribute == self.gradient_name and isinstance(number, self.cls):
            number = getattr(number, self.value_name)  # the engine can take second derivatives
        try:
            return float(np.asarray(number, dtype=float).item())
        except (TypeError, ValueError):
            kind = type(number).__name__
            raise TypeError(f"{name}.{attribute} should be a number, but is a {kind}") from None


@dataclass
class Attempt:
    """This is what the learner's engine made of a program."""

    engine: Engine
    program: Program
    nodes: NodesByName = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    gradients: dict[str, float] = field(default_factory=dict)
    crash: str = ""
    error: BaseException | None = None
    was_stopped: bool = False
    went_backward: bool = False
    hashed_nodes: dict[int, object] = field(default_factory=dict)  # those put in a set or a dict

    def value(self, name: str) -> float:
        """Return the learner's value of a node, or NaN after a crash."""
        return self.values.get(name, math.nan)

    def gradient(self, name: str) -> float:
        """Return the learner's gradient of a node, or NaN after a crash."""
        return self.gradients.get(name, math.nan)

    @property
    def wrong_values(self) -> list[str]:
        """The nodes whose value is wrong, from the output back."""
        return _wrong_names(self.values, self.program.values)[::-1]

    @property
    def wrong_gradients(self) -> list[str]:
        """The inputs whose gradient is wrong."""
        return _wrong_names(self.gradients, self.program.gradients)

    @property
    def failed(self) -> bool:
        """Whether it crashed, or gave a wrong number."""
        return bool(self.crash or self.wrong_values or self.wrong_gradients)

    def example(self) -> str:
        """Write the program as Python, with the learner's numbers beside the right ones."""
        engine, program = self.engine, self.program
        lines = []
        for name, number in program.inputs.items():
            keywords = [f"{key}={x!r}" for key, x in engine.keywords(name).items()]
            arguments = ", ".join([str(number), *keywords])
            lines.append(f"{name} = {engine.cls.__name__}({arguments})")
        for name, (usage, operands) in program.statements.items():
            lines.append(f"{name} = {usage.as_python(*operands)}")

        if self.went_backward and not self.wrong_values:
            lines += self._backward_lines()
            first_input = next(iter(program.inputs))
            for name in self.wrong_gradients or [first_input]:
                lines.append(
                    _print_line(name, engine.gradient_name, self.gradients, program.gradients)
                )
        else:
            for name in self.wrong_values or [program.output]:
                lines.append(_print_line(name, engine.value_name, self.values, program.values))
        return "\n".join(lines)

    def _backward_lines(self) -> list[str]:
        engine, out = self.engine, self.program.output
        lines = []
        if engine.we_seed or not engine.driver:
            lines.append(f"{out}.{engine.gradient_name} = 1.0")
        if engine.driver:
            lines.append(engine.driver.as_python(out, "1.0"))
        elif engine.step:
            for name in reversed(self.program.statements):
                lines.append(engine.step.as_python(name, f"{name}.{engine.gradient_name}"))
        return lines


def _print_line(name: str, attribute: str, yours: dict[str, float], right: dict[str, float]) -> str:
    shown = f"{yours[name] + 0.0:.6g}" if name in yours else "a crash"  # −0 + 0 is 0
    return f"print({name}.{attribute})  # yours: {shown}, right: {right[name]:.6g}"


def _wrong_names(yours: dict[str, float], right: dict[str, float]) -> list[str]:
    return [name for name in right if name in yours and not close(yours[name], right[name])]


class NeverEnds(Exception):
    """An attempt had to be stopped. That ends the check, since each further one takes as long."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
