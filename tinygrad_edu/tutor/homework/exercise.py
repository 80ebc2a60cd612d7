"""Exercise: one training step to work on paper, which marks itself."""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import math
from numbers import Real
from typing import Any

import numpy as np

from ... import losses, nn
from ...delta.mistakes import MISTAKES
from ...delta.notation import notation_named
from ...delta.problem import NO_TARGET, Problem, output_rule
from ...delta.symbols import advice_for
from ...delta.worked import Step
from ...sheet.writing.document import Block, Document, Equation, Prose
from ...sheet.writing.markup import BLANK, literal, to_text
from ...show.pages.page import Page
from ...support.arguments import as_count, as_float
from ...support.tables import as_list
from . import variants
from .diagram import diagram_of
from .marking import Marks, marked
from .paper import KINDS, Paper
from .practice import practice_page
from .slips import Target, targets, with_mistake
from .typed import plain_id
from .working import Blank, Working, ascii_name, key_of

MOST_WEIGHTS, MOST_DECIMALS = 500, 10


class Exercise:
    """One training step on a teacher's numbers, to be worked to so many `decimals`.

    It has `model` (a copy), `x`, `d`, `lr`, and the `blanks` to fill in.

    >>> exercise = Exercise.random([2, 2, 1], seed="s1042")
    >>> exercise.blanks[0]
    Blank('net_h1', 'net', (0, 0))
    >>> exercise.mark({blank.name: f"{blank.value:.4f}" for blank in exercise.blanks}).score
    1.0
    """

    def __init__(
        self,
        model: Any,
        x: Any,
        d: Any,
        lr: float = 0.5,
        loss: Any = losses.squared_error,
        notation: str = "article",
        decimals: int = 4,
    ) -> None:
        self.lr, self.decimals = _checked(lr, decimals)
        self.model, self.loss, self.notation = copy.deepcopy(model), loss, notation
        self.x, self.d, self.variant = copy.deepcopy(x), copy.deepcopy(d), ""
        problem = Problem(self.model, self.x, self.d, loss, 0, "sum", has_rows=False)
        _require_small(sum(layer.weights.size for layer in problem.network.layers))
        self.paper = paper = Paper(problem, notation_named(notation), self.lr, self.decimals)
        self.working = Working(paper.run, self.lr, self.decimals, paper.notation.sign)
        self.steps: list[Step] = list(filter(paper.is_asked, paper.work))  # type: ignore[arg-type]
        self.blanks = _blanks(self.steps)
        if not all(math.isfinite(blank.value) for blank in self.blanks):
            raise ValueError("some of this exercise's answers overflow: use smaller numbers")
        self.keys = [key_of(problem.network, blank.kind, blank.place) for blank in self.blanks]
        self.order = {key: position for position, key in enumerate(self.keys)}

    @classmethod
    def random(
        cls,
        sizes: Any,
        seed: Any,
        activation: str = "sigmoid",
        output: str = "sigmoid",
        lr: float = 0.5,
        loss: Any = losses.squared_error,
        notation: str = "article",
        decimals: int = 4,
    ) -> Exercise:
        """A variant with numbers for a pocket calculator, on which each known mistake shows.

        `sizes` starts with the inputs. `seed` is a number or text, such as a student's id, and
        gives the same variant on every machine and in every release.
        """
        sizes = [as_count(size, "each size") for size in as_list(sizes, "sizes")]
        if len(sizes) < 2:
            raise ValueError("sizes needs the inputs and then each layer, as in [2, 2, 1]")
        if not isinstance(seed, (str, Real)) or seed != seed:
            raise TypeError(f"seed must be a number or text, such as a student's id, not {seed!r}")
        _require_small(sum(a * b for a, b in itertools.pairwise(sizes)))
        model = nn.MLP(sizes[0], sizes[1:], activation, output, init=0, seed=0)
        rule, blank = output_rule(loss), [0.0] * sizes[0]
        network = Problem(model, blank, NO_TARGET, losses.squared_error, 0, "sum", False).network
        if list(network.keys) != list(model.state_dict()) or len(network.fixed):
            raise ValueError("a variant needs activations that have a name, such as 'tanh'")
        found = variants.draw(network, rule, *_checked(lr, decimals), plain_id(seed))
        model.load_state_dict(network.by_key(found.parameters))
        d = [int(found.d.argmax())] if rule.name == "cross_entropy" else found.d.tolist()
        exercise = cls(model, found.x.tolist(), d, lr, loss, notation, decimals)
        exercise.variant = plain_id(seed)
        return exercise

    def sheet(self) -> Document:
        """The exercise to hand out: the diagram, the givens, and a named blank for each step."""
        return self._handout("", {step: Equation(step.rule, "", BLANK) for step in self.steps})

    def key(self) -> Document:
        """The same, with every step worked."""
        key = self._handout("Key to: ", {step: step for step in self.steps})
        if hidden := self.hidden_mistakes():
            note = f"At {self.decimals} decimals, these mistakes give the right answers too: "
            key.blocks = [*key.blocks, Prose(note + literal(", ".join(hidden), 500) + ".")]
        return key

    def practice(self) -> Page:
        """One offline page that checks each typed answer, and names the likely mistake."""
        return practice_page(self)

    def mark(self, answers: Any) -> Marks:
        """Mark a mapping from blanks' names to numbers, or to text as people type numbers.

        An answer is "right" within one unit of the last decimal, of the exact value or of what
        honest rounding gives. It is "carried" if it follows from earlier wrong answers.
        """
        if not hasattr(answers, "items"):
            raise TypeError(
                f"answers must map names to numbers, as in {{{self.blanks[0].name!r}: 0.5}}"
            )
        report, unknown = marked(self, answers.items())
        if unknown:
            raise ValueError(" ".join(unknown) + " The names are those in exercise.blanks.")
        return report

    def hidden_mistakes(self) -> list[str]:
        """The known mistakes that change these answers, but by too little to cost a mark."""
        hidden = []
        for cause in MISTAKES:
            sheet = with_mistake(self.working, cause)
            gaps = (
                [abs(sheet[k] - b.value) for k, b in zip(self.keys, self.blanks)] if sheet else [0]
            )
            if 1e-12 < max(gaps) < variants.CLEAR * self.working.unit:
                assert sheet is not None
                answers = [
                    (b.name, round(sheet[k], self.decimals)) for k, b in zip(self.keys, self.blanks)
                ]
                hidden += [cause] * marked(self, answers)[0].ok
        return hidden

    def advice(self, cause: str) -> str:
        """The rule that mends a mistake, as markup in this exercise's notation."""
        return advice_for(cause, self.paper.names, self.paper.loss)

    @functools.cached_property
    def targets(self) -> list[Target]:
        """For each blank, what to accept when it is marked by itself."""
        return targets(self.working, self.keys)

    @property
    def title(self) -> str:
        """As markup."""
        variant = f", variant {literal(self.variant)}" * bool(self.variant)
        return f"One step of backpropagation in {self.paper.title()}{variant}"

    def _handout(self, prefix: str, shown: dict[Step, Equation]) -> Document:
        names = {step: literal(blank.name) for step, blank in zip(self.steps, self.blanks)}
        work: list[Block] = []
        for block in self.paper.work:
            if isinstance(block, Step) and block in shown:
                work.append(dataclasses.replace(shown[block], remark=names[block]))
            elif isinstance(block, Step) and not prefix:  # a step on the way, which earns no mark
                work += [Prose(f"On the way: ${block.rule}$.")] * (block.quantity != "slope")
            else:
                work.append(block)
        return self.paper.handout(prefix + self.title, diagram_of(self.paper, True).figure(), work)

    def __reduce__(self) -> tuple[Any, ...]:
        given = self.model, self.x, self.d, self.lr, self.loss, self.notation, self.decimals
        return type(self), given, {"variant": self.variant}

    def __repr__(self) -> str:
        return f"<Exercise: {to_text(self.title)}; {len(self.blanks)} blanks. Print its .sheet()>"


def _blanks(steps: list[Step]) -> list[Blank]:
    blanks, taken = [], set[str]()
    for step in steps:
        kind, symbol = KINDS[step.quantity], step.rule.partition(" ← ")[0].partition(" = ")[0]
        if kind == "slope":
            symbol = "slope " + symbol.partition("(")[2]
        name = ascii_name(f"new {symbol}" if kind == "weight" else symbol)
        while name.lower() in taken:
            name += "x"
        taken.add(name.lower())
        where = (step.layer, step.unit, step.other)
        place = () if kind == "error" else where if kind in ("change", "weight") else where[:2]
        blanks.append(Blank(name, kind, place, step.value))
    return blanks


def _checked(lr: Any, decimals: Any) -> tuple[float, int]:
    if not 0 < as_float(lr, "lr") < np.inf:
        raise ValueError(f"lr must be above 0, not {lr}")
    if as_count(decimals, "decimals") > MOST_DECIMALS:
        raise ValueError(f"decimals can be {MOST_DECIMALS} at most, not {decimals}")
    return float(lr), int(decimals)


def _require_small(weights: int) -> None:
    if weights > MOST_WEIGHTS:
        raise ValueError(
            f"{weights:,} weights are too many to work on paper: the limit is {MOST_WEIGHTS}"
        )
