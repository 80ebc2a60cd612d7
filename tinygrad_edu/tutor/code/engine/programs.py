"""Small programs, which can be printed, run on a learner's engine, and worked out by ours."""

from __future__ import annotations

import functools
import inspect
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ....ops.op import TABLE
from ..running import Crash, run
from .insides import walk, watch

SYMBOLS = {"add": "+", "mul": "*", "sub": "-", "truediv": "/", "pow": "**"}
RUNS = 8  # the order of a set of nodes changes from run to run, and so may the mistake
Operand = str | float  # the name of a node, or a plain number


class Form(NamedTuple):
    """One way to write an op. In `kinds`, V is a Value and n a number: "nV" is as in `2 - a`.

    Where the learner may choose the function, `measured` has its (x, value, slope) at some points.
    """

    op: str
    method: str
    kinds: str
    measured: tuple[tuple[float, float, float], ...] = ()

    def right(self, numbers: list[float]) -> tuple[float, Sequence[float]]:
        """The value, and a slope for each operand."""
        if not self.measured:
            return TABLE[self.op].evaluate(numbers)
        return next((value, [slope]) for x, value, slope in self.measured if [x] == numbers)

    def apply(self, *operands: Any) -> Any:
        """The result on the learner's nodes."""
        if self.method == "__abs__":
            return abs(operands[0])
        if self.method.startswith("__"):
            return getattr(operator, self._operator())(*operands)
        return getattr(operands[0], self.method)()

    def text(self, *operands: Operand) -> str:
        """The same as Python."""
        if len(operands) == 2:
            return f"{operands[0]} {SYMBOLS[self._operator()]} {operands[1]}"
        spelling = {"__neg__": "-{}", "__abs__": "abs({})"}.get(self.method, "{}.{}()")
        return spelling.format(operands[0], self.method)

    def _operator(self) -> str:
        return self.method.strip("_").removeprefix("r" if self.kinds == "nV" else "")


Step = tuple[Form, tuple[Operand, ...]]


@dataclass
class Program:
    """Inputs and then steps, by name. The last name is the output."""

    inputs: dict[str, float]
    steps: dict[str, Step] = field(default_factory=dict)

    @property
    def output(self) -> str:
        """The name that `backward` is called on."""
        return [*self.inputs, *self.steps][-1]

    def then(self, name: str, form: Form, *operands: Operand, **inputs: float) -> Program:
        """This program with one more step, and any new inputs that the step needs."""
        return Program(self.inputs | inputs, self.steps | {name: (form, operands)})

    def lines(self, options: Mapping[str, object]) -> list[str]:
        """The forward pass as Python. Each input is made with these keyword arguments."""
        more = "".join(f", {key}={option}" for key, option in options.items())
        return [f"{name} = Value({x}{more})" for name, x in self.inputs.items()] + [
            f"{name} = {form.text(*operands)}" for name, (form, operands) in self.steps.items()
        ]

    def right(self) -> dict[str, float]:
        """The right numbers, under keys such as "out.data" and "a.grad"."""
        data, slopes = dict(self.inputs), {}
        for name, (form, operands) in self.steps.items():
            numbers = [data[x] if isinstance(x, str) else x for x in operands]
            data[name], slopes[name] = form.right(numbers)
        grad = dict.fromkeys(data, 0.0) | {self.output: 1.0}
        for name, (_, operands) in reversed(self.steps.items()):
            for x, slope in zip(operands, slopes[name]):
                if isinstance(x, str):
                    grad[x] += slope * grad[name]
        # Only the inputs' gradients are judged: a right engine may drop the others.
        return {f"{name}.data": x for name, x in reversed(data.items())} | {
            f"{name}.grad": grad[name] for name in self.inputs
        }


def one_step(form: Form, point: Sequence[float], output: str = "out", names: str = "ab") -> Program:
    """The program that applies one op to the numbers in `point`."""
    places = list(zip(names, form.kinds, point))
    inputs = {name: float(x) for name, kind, x in places if kind == "V"}
    return Program(inputs).then(output, form, *[n if n in inputs else x for n, _, x in places])


def close(a: float, b: float) -> bool:
    """Wide enough for float32 and for a small epsilon in a log. Mistakes are far larger."""
    return math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-4)


@dataclass
class Trial:
    """What a learner's engine made of a program."""

    program: Program
    engine: Engine
    numbers: dict[str, float] = field(default_factory=dict)
    crash: str = ""
    error: Exception | None = None
    reached_backward: bool = False
    in_order: bool = True  # as far as was seen

    def __getitem__(self, key: str) -> float:
        return self.numbers.get(key, math.nan)

    def wrong(self, ending: str = "") -> list[str]:
        """The keys of the wrong numbers, values first."""
        return [
            key
            for key, right in self.program.right().items()
            if key in self.numbers and key.endswith(ending) and not close(self[key], right)
        ]

    @property
    def failed(self) -> bool:
        """Whether it crashed, or gave a wrong number."""
        return bool(self.crash or self.wrong())

    def example(self) -> str:
        """The program as Python, with the learner's numbers beside the right ones."""
        engine, out, right = self.engine, self.program.output, self.program.right()
        lines = self.program.lines(engine.options)
        keys = self.wrong(".data") or self.wrong()
        if self.reached_backward and not self.wrong(".data"):
            lines += [f"{out}.grad = 1.0"] * engine.seeded
            lines.append(f"{out}.backward({', '.join(map(str, engine.seed))})")
        lines += [f"print({k})  # yours: {self[k] + 0.0:.6g}, right: {right[k]:.6g}" for k in keys]
        if self.crash and not keys:
            key = f"{next(iter(self.program.inputs))}.grad"
            key = key if self.reached_backward else f"{out}.data"
            lines.append(f"print({key})  # yours: a crash, right: {right[key]:.6g}")
        return "\n".join(lines)


class Endless(Exception):
    """A trial that had to be stopped. It ends the check, since each more would take as long."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial


@dataclass
class Engine:
    """A learner's class. To see past a mistake in its `backward`, we can do that part for it."""

    cls: Any
    seeded: bool = False  # we set the output's gradient
    walked: bool = False  # and take the nodes' steps too

    @functools.cached_property
    def options(self) -> dict[str, bool]:
        """What an input needs to get a gradient at all, where the class follows PyTorch."""
        flags = [p for p in _parameters(self.cls) if p.name == "requires_grad"]
        return {flag.name: True for flag in flags if flag.default is not True}

    @functools.cached_property
    def seed(self) -> list[float]:
        """The arguments of `backward`, which may ask for the output's gradient."""
        after_self = _parameters(getattr(self.cls, "backward", None))[1:2]
        return [1.0 for p in after_self if p.default is p.empty and p.kind < p.VAR_POSITIONAL]

    def attempt(self, program: Program, backwards: int = 1, watched: bool = False) -> Trial:
        """Run the program, and call `backward` so many times."""
        trial = Trial(program, self)
        try:
            run(self._fill_in, trial, backwards, watched)
        except Crash as crash:
            trial.crash = crash.text
            if crash.is_endless:
                raise Endless(trial) from None
        return trial

    def _fill_in(self, trial: Trial, backwards: int, watched: bool) -> None:
        program = trial.program
        try:
            nodes = {name: self.cls(x, **self.options) for name, x in program.inputs.items()}
            for name, (form, operands) in program.steps.items():
                nodes[name] = form.apply(*[nodes[x] if isinstance(x, str) else x for x in operands])
            trial.numbers |= _read(nodes, "data")
            out = nodes[program.output]
            for _ in range(backwards):
                trial.reached_backward = True
                if self.seeded:
                    out.grad = 1.0
                if self.walked:
                    walk(out)
                elif watched:
                    trial.in_order = watch(out, lambda: out.backward(*self.seed))
                else:
                    out.backward(*self.seed)
            if backwards:
                trial.numbers |= _read(nodes, "grad")
        except Exception as error:
            trial.error = error
            raise


def _parameters(function: Any) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # it is not there, or is written in C
        return []


def _read(nodes: Mapping[str, Any], attribute: str) -> dict[str, float]:
    numbers = {}
    for name, node in nodes.items():
        if node is NotImplemented:
            raise NotImplementedError
        if node is None or isinstance(node, int | float):
            raise TypeError(f"{name} is {node!r}, not a Value: an op must `return` a new Value")
        x = getattr(node, attribute)
        if attribute == "grad":  # it may start as None, or be a node itself
            x = 0.0 if x is None else x.data if isinstance(x, type(node)) else x
        try:
            numbers[f"{name}.{attribute}"] = float(np.asarray(x, dtype=float).item())
        except (TypeError, ValueError):
            kind = type(x).__name__
            raise TypeError(f"{name}.{attribute} should be a number, but is a {kind}") from None
    return numbers


class Finding(NamedTuple):
    """What to say (a key of `ADVICE`), the failed trial, and the op at fault if there is one."""

    kind: str
    trial: Trial
    form: Form | None = None
