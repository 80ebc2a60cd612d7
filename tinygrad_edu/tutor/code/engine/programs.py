"""A `Program` is a few lines of arithmetic, whose right values and gradients we can work out."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ....ops.op import TABLE

SYMBOLS = {"add": "+", "mul": "*", "sub": "-", "truediv": "/", "pow": "**"}
NameOrNumber = str | float  # an operand is the name of a node, or a plain number
SamplePoint = Sequence[float]  # a number for each operand of an op


class Measurement(NamedTuple):
    """This is the value and the slope that one of the learner's own functions has at x."""

    x: float
    value: float
    slope: float


class Usage(NamedTuple):
    """This is one way to write an op: `2 - a` is Usage("sub", "__rsub__", "nV").

    `operands` has a letter for each operand: V for a Value, and n for a plain number. Where the
    function is the learner's to choose, `measured` stands in for our own values and slopes.
    """

    op: str
    method: str
    operands: str
    measured: tuple[Measurement, ...] = ()

    def evaluate(self, numbers: list[float]) -> tuple[float, Sequence[float]]:
        """Return the right value, and the right slope for each operand."""
        if not self.measured:
            return TABLE[self.op].evaluate(numbers)
        found = next(each for each in self.measured if [each.x] == numbers)
        return found.value, [found.slope]

    def apply(self, *operands: object) -> object:
        """Apply the op to the learner's nodes, and return the result."""
        if self.method.startswith("__"):
            return getattr(operator, self._operator())(*operands)
        return getattr(operands[0], self.method)(*operands[1:])

    def as_python(self, first: NameOrNumber, second: NameOrNumber = "") -> str:
        """Return the expression that the learner would type."""
        if self.method == "__neg__":
            return f"-{first}"
        if self.method == "__abs__":
            return f"abs({first})"
        if not self.method.startswith("__"):
            return f"{first}.{self.method}({second})"
        return f"{first} {SYMBOLS[self._operator()]} {second}"

    def _operator(self) -> str:
        name = self.method.strip("_")
        return name.removeprefix("r") if self.operands == "nV" else name


Usages = dict[Usage, list[SamplePoint]]  # what an engine offers, and where to try each
Statement = tuple[Usage, tuple[NameOrNumber, ...]]  # an op and its operands


@dataclass
class Program:
    """This holds inputs and then statements, each under its name. The last name is the output.

    For `out = a * 3` at a = 2, the inputs are {"a": 2.0}, and the statements are
    {"out": (Usage("mul", "__mul__", "Vn"), ("a", 3))}.
    """

    inputs: dict[str, float]
    statements: dict[str, Statement] = field(default_factory=dict)

    @property
    def output(self) -> str:
        """The name of the node at which the backward pass starts."""
        return next(reversed(self.statements or self.inputs))

    def then(self, name: str, usage: Usage, *operands: NameOrNumber, **inputs: float) -> Program:
        """Return this program with one more statement, and any new inputs that it needs."""
        return Program(self.inputs | inputs, self.statements | {name: (usage, operands)})

    def followed_by(self, other: Program) -> Program:
        """Join two programs. The other's inputs may be results that this one computes."""
        inputs = {name: x for name, x in other.inputs.items() if name not in self.statements}
        return Program(self.inputs | inputs, self.statements | other.statements)

    @functools.cached_property
    def values(self) -> dict[str, float]:
        """The right value of every node."""
        values = dict(self.inputs)
        for name, (usage, operands) in self.statements.items():
            values[name], _ = usage.evaluate(numbers_of(operands, values))
        return values

    @functools.cached_property
    def gradients(self) -> dict[str, float]:
        """The right gradient of every input. A right engine may drop those of the other nodes."""
        gradients = dict.fromkeys(self.values, 0.0) | {self.output: 1.0}
        for name, (usage, operands) in reversed(self.statements.items()):
            _, slopes = usage.evaluate(numbers_of(operands, self.values))
            for operand, slope in zip(operands, slopes):
                if isinstance(operand, str):
                    gradients[operand] += slope * gradients[name]
        return {name: gradients[name] for name in self.inputs}


def one_op(usage: Usage, point: SamplePoint, output: str = "out", names: str = "ab") -> Program:
    """Return the program that applies one op to the numbers in `point`."""
    inputs: dict[str, float] = {}
    operands: list[NameOrNumber] = []
    for name, kind, number in zip(names, usage.operands, point):
        if kind == "V":
            inputs[name] = float(number)
            operands.append(name)
        else:
            operands.append(number)
    return Program(inputs).then(output, usage, *operands)


def on_two_nodes(usages: Iterable[Usage]) -> list[Usage]:
    """Return the usages that take two nodes. The first two are usually `a + b` and `a * b`."""
    return [usage for usage in usages if usage.operands == "VV"]


def numbers_of(operands: Sequence[NameOrNumber], values: dict[str, float]) -> list[float]:
    """Return the operands, with each name replaced by its value."""
    return [values[x] if isinstance(x, str) else x for x in operands]


def close(a: float, b: float) -> bool:
    """Compare loosely enough for float32, or a small epsilon in a log. Mistakes are far larger."""
    return math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-4)
