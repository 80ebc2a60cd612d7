"""A small program, which can be printed as Python, and whose right numbers we can work out."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ....ops.op import TABLE

SYMBOLS = {"add": "+", "mul": "*", "sub": "-", "truediv": "/", "pow": "**"}
NameOrNumber = str | float  # an operand is the name of a node, or a plain number
SamplePoint = Sequence[float]  # a number for each operand of an op


class Usage(NamedTuple):
    """One way to write an op. In `operands`, V is a Value and n a number: "nV" is as in `2 - a`.

    Where the learner may choose the function, `measured` has its (x, value, slope) at some points.
    """

    op: str
    method: str
    operands: str
    measured: tuple[tuple[float, float, float], ...] = ()

    def evaluate(self, numbers: list[float]) -> tuple[float, Sequence[float]]:
        """The right value, and the right slope for each operand."""
        if not self.measured:
            return TABLE[self.op].evaluate(numbers)
        return next((value, [slope]) for x, value, slope in self.measured if [x] == numbers)

    def apply(self, *operands: object) -> object:
        """The result on the learner's nodes."""
        if self.method.startswith("__"):
            return getattr(operator, self._operator())(*operands)
        return getattr(operands[0], self.method)(*operands[1:])

    def as_python(self, first: NameOrNumber, second: NameOrNumber = "") -> str:
        """The expression that the learner would type."""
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
    """Inputs and then statements, each under its name. The last name is the output."""

    inputs: dict[str, float]
    statements: dict[str, Statement] = field(default_factory=dict)

    @property
    def output(self) -> str:
        """The name of the node at which the backward pass starts."""
        return [*self.inputs, *self.statements][-1]

    def then(self, name: str, usage: Usage, *operands: NameOrNumber, **inputs: float) -> Program:
        """This program with one more statement, and any new inputs that it needs."""
        return Program(self.inputs | inputs, self.statements | {name: (usage, operands)})

    def followed_by(self, other: Program) -> Program:
        """Both programs as one. Where the other has an input that this one computes, they join."""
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
    """The program that applies one op to the numbers in `point`."""
    inputs: dict[str, float] = {}
    operands: list[NameOrNumber] = []
    for name, kind, number in zip(names, usage.operands, point):
        if kind == "V":
            inputs[name] = float(number)
            operands.append(name)
        else:
            operands.append(number)
    return Program(inputs).then(output, usage, *operands)


def numbers_of(operands: Sequence[NameOrNumber], values: dict[str, float]) -> list[float]:
    """The operands, with each name replaced by its value."""
    return [values[x] if isinstance(x, str) else x for x in operands]


def close(a: float, b: float) -> bool:
    """This allows for float32, and for a small epsilon in a log. Mistakes are far larger."""
    return math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-4)
