"""What the two forms of a worked step share: the numbers, their names, and the givens."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..sheet.writing.document import Block, Equation, Heading, Prose
from ..sheet.writing.markup import factor, number
from ..support.arguments import as_count
from ..support.text import abridged
from .closed_form import Site
from .notation import Notation, fill
from .problem import Problem
from .symbols import Names, bare, describe, rules

MOST_CONNECTIONS = 200_000
_MOST_TERMS = 8  # of a sum, before its middle is left out
# A sheet shows each δ and each out once for every weight that it meets.
_number, _factor = (functools.lru_cache(maxsize=4096)(write) for write in (number, factor))


@dataclass(repr=False, eq=False)
class Step(Equation):
    """An equation that gives `value`, a `quantity` of one unit, or of a whole layer.

    `other` is the unit at the far end of the weight that the step concerns, if there is one.
    `links` are the connections that it reads, as (layer, unit, input).
    """

    quantity: str = ""
    layer: int = 0
    unit: int | None = None
    other: int | None = None
    value: Any = 0.0
    links: Sequence[tuple[int, int, int]] = ()


class Worked:
    """The closed form as equations. A subclass writes them, unit by unit or as matrices."""

    def __init__(
        self, problem: Problem, notation: Notation, digits: int, is_written: bool = True
    ) -> None:
        if notation.error == notation.total and (problem.has_rows or problem.l2):
            notation = replace(notation, error=f"{notation.error}_{{{notation.patterns[0]}}}")
        self.problem, self.network = problem, problem.network
        self.names, self.loss = Names(self.network, notation), problem.rule
        self.notation = notation = self.names.notation
        self.digits, self.patterns = as_count(digits, "digits"), len(problem.X)
        size = self.patterns * sum(layer.weights.size for layer in self.network.layers)
        if is_written and size > MOST_CONNECTIONS:
            raise ValueError(
                f"{size:,} weights are too many to work by hand (the limit is "
                f"{MOST_CONNECTIONS:,}, counting each use in each pattern): use a smaller network "
                "or fewer patterns, or take the arrays from delta.backprop"
            )
        self.run = problem.run()
        self.summed = self.run.backward()  # the article's Δw, before the mean and the decay
        self.changes = notation.sign * problem.changes(self.summed)
        self.outs = self.run.outs.copy()
        self.outs[: self.network.inputs] = problem.X.T
        # A signal that holds the 1/N is a derivative of the batch's error, not of a pattern's.
        output = self.network.layers[-1].f.name
        self.has_biases = any(layer.bias is not None for layer in self.network.layers)
        self.rules = rules(notation, self.loss, output, self.has_biases)
        if problem.has_rows:
            of_batch = rules(replace(notation, error=notation.total), self.loss)
            for name in ("update", "sign")[: 1 + notation.signal_holds_mean]:
                self.rules[name] = of_batch[name]
        last = self.outs[self.network.outputs]
        self.chances = self.loss.squash(last) if self.loss.squash else last  # a row per output
        self.outputs: dict[int, list[int]] = {}  # for a slot, its positions among the outputs
        for k, slot in enumerate(self.network.outputs.tolist()):
            self.outputs.setdefault(slot, []).append(k)
        self.mean = f"(1/{self.patterns}) · " if problem.scale != 1 else ""
        # What the article's δ is multiplied by, to give this course's.
        self.signal = notation.sign * (problem.scale if notation.signal_holds_mean else 1.0)
        self.readers: dict[int, list[tuple[int, int]]] = {}  # for a slot, (layer, input)
        for at, layer in enumerate(self.network.layers):
            for i, slot in enumerate(layer.sources.tolist()):
                self.readers.setdefault(slot, []).append((at, i))

    def title(self) -> str:
        """Such as "the 2-2-2 network"."""
        layers = self.network.layers
        sizes = [self.network.inputs, *(layer.size for layer in layers)]
        if len(self.names.families) == len(layers) and sizes[:-1] == [
            len(x.sources) for x in layers
        ]:
            return f"the {'-'.join(map(str, sizes))} network"
        return f"a network of {sum(sizes[1:]):,} units and {self.network.parameters:,} weights"

    def conventions(self) -> Iterator[Block]:
        """The activations, and the signs."""
        using: dict[str, list[str]] = {}
        for family in self.names.families:
            layer = self.network.layers[family.layers[0]]
            if family.stem[0] in "ho" or layer.f.name != "linear":
                symbol = self.names.f(family.layers[0])
                text = describe(layer.f, symbol, self.notation, family.is_last)
                using.setdefault(text, []).append(family.title)
        for text, titles in using.items():
            where = ", ".join(titles)
            yield Prose(f"Activation {f'in {where}' if '(' in where else f'({where})'}: {text}.")
        if self.problem.l2:
            yield Prose(f"Weight decay: ${self.notation.decay} = {self.n(self.problem.l2)}$.")
        yield Prose(f"Signs: {self.rules['sign']}, and {self.rules['update']}.")

    def total_error(self) -> Iterator[Block]:
        """The error over all patterns and with the penalty, if that is not one pattern's."""
        problem, notation, errors = self.problem, self.notation, self.run.errors
        if not (problem.has_rows or problem.l2):
            return
        rule = notation.error
        working = self.sum(len(errors), lambda p: self.f(errors[p]))
        if problem.has_rows:
            rule, working = (
                f"{self.mean}Σ_{{{notation.patterns[0]}}} {rule}",
                f"{self.mean}({working})",
            )
        if problem.l2:
            squares = float(np.sum(problem.decay * problem.weights)) / problem.l2
            rule += f" + ½ · {notation.decay} · Σ {bare(notation.units.weight)}^{{2}}"
            working += f" + ½ · {self.n(problem.l2)} · {self.n(squares)}"
        yield Heading("Total error")
        yield self.step(f"{notation.total} = {rule}", working, "total", -1, problem.error(errors))

    def error(self, p: int, symbol: str) -> Step:
        """One pattern's error."""
        outputs, count = self.network.outputs.tolist(), len(self.network.outputs)
        scale, term = (text.replace("@k", str(count)) for text in self.loss.error_text)
        scale = scale.replace("(1/1) ", "")

        def written(side: int) -> str:
            terms = self.sum(count, lambda k: fill(term, **self.output(outputs[k], k, p)[side]))
            return f"{scale}[{terms}]" if count > 1 else scale + terms

        rule, working = written(0), written(1)
        at = int(self.network.layer_of[outputs[0]])
        return self.step(f"{symbol} = {rule}", working, "error", at, self.run.errors[p], 0)

    def output(self, slot: int, k: int, p: int) -> tuple[dict[str, str], dict[str, str]]:
        """What a loss's texts name, for the output at position k: as symbols, and as numbers."""
        target, count = self.names.unit("target", slot), str(len(self.network.outputs))
        symbols = {
            "d": target,
            "o": self.names.unit("out", slot),
            "p": self.notation.chance + target[1:],
            "k": count,
        }
        numbers = {"d": self.f(self.problem.D[p, k]), "o": self.f(self.outs[slot, p]), "k": count}
        return symbols, {**numbers, "p": self.n(self.chances[k, p])}

    def is_cancelled(self, site: Site) -> bool:
        """Whether this layer's δ is just d − out, since the loss cancels its f′."""
        slots = range(site.layer.units.start, site.layer.units.stop)
        is_last = all(len(self.outputs.get(s, ())) == 1 and s not in self.readers for s in slots)
        is_whole = site.layer.f.name != "softmax" or (
            is_last and np.allclose(site.target.sum(0), 1)
        )
        return self.loss.partner == site.layer.f.name and is_last and is_whole

    def step(
        self,
        rule: str,
        working: str,
        quantity: str,
        at: int,
        value: Any,
        unit: int | None = None,
        other: int | None = None,
        links: Any = (),
    ) -> Step:
        """An equation with one number for its result."""
        value = value.item() if isinstance(value, np.generic) else value
        return Step(rule, working, self.n(value), "", quantity, at, unit, other, value, links)

    def sum(self, count: int, term: Any) -> str:
        """Terms with + between them, abridged."""
        return str(term(0) if count == 1 else abridged(count, term, " + ", _MOST_TERMS) or "0")

    def n(self, value: Any) -> str:
        """A number."""
        return _number(float(value), self.digits)

    def f(self, value: Any) -> str:
        """A number as a factor."""
        return _factor(float(value), self.digits)
