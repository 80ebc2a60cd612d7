"""Exercise: training steps to work on paper, which mark themselves."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from numbers import Real
from typing import Any

import numpy as np

from ... import losses, nn
from ...delta.problem import NO_TARGET, Problem, output_rule
from ...sheet.expressions import Item
from ...sheet.network import NetworkSheet, Training
from ...sheet.notation import Notation, notation_named
from ...sheet.precision import Precision
from ...sheet.worked import Worked
from ...sheet.writing.document import Document, Prose
from ...sheet.writing.markup import literal, to_text
from ...show.pages.page import Page
from ...support.arguments import as_count, as_float
from ...support.tables import as_list
from . import variants
from .marking import Marks, marked, marks_for
from .paper import Paper
from .practice import practice_page
from .solutions import Solutions, Target
from .typed import plain_id

MOST_WEIGHTS, MOST_DECIMALS = 500, 10
MOST_PATTERNS, MOST_PRODUCTS = 40, 2000  # in all epochs together: patterns, and weights times those
_OPTIONS = ("l2", "reduction", "momentum", "batch_size", "epochs")


class Exercise:
    """Training on a teacher's numbers, to be worked to so many `decimals`.

    `x` and `d` are one pattern, or rows. The steps are those of `tg.fit` with
    `optim.SGD(lr, momentum)` and `shuffle=False`, and `reduction` is the course's own unless it is
    given. It has `model` (a copy), its other arguments by name, and the `blanks` to fill in.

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
        notation: str | Notation = "article",
        decimals: int = 4,
        *,
        l2: float = 0,
        reduction: str | None = None,
        momentum: float = 0,
        batch_size: int | None = None,
        epochs: int = 1,
    ) -> None:
        self.lr, self.decimals = _checked(lr, decimals)
        course, training = (
            notation_named(notation),
            Training.checked(lr, momentum, batch_size, epochs),
        )
        self.model, self.loss, self.notation = copy.deepcopy(model), loss, notation
        self.x, self.d, self.variant = copy.deepcopy(x), copy.deepcopy(d), ""
        self.reduction = course.reduction if reduction is None else reduction
        problem = Problem.of_one_or_many(self.model, self.x, self.d, loss, l2, self.reduction)
        self.l2, self.momentum = problem.l2, training.momentum
        self.batch_size, self.epochs = training.batch_size, training.epochs
        weights = sum(layer.weights.size for layer in problem.network.layers)
        _require_small(weights, len(problem.X) * self.epochs)
        sheet, precision = NetworkSheet(problem, course, training), Precision(self.decimals, True)
        self.paper = Paper(Worked(sheet, precision))
        self.blanks = list(self.paper.blanks.values())
        if not all(math.isfinite(blank.value) for blank in self.blanks):
            raise ValueError("some of this exercise's answers overflow: use smaller numbers")
        items = [Item(line.cell, *line.index) for line in self.paper.blanks]
        self.solutions = Solutions(sheet, items, precision)

    @classmethod
    def random(
        cls,
        sizes: Any,
        seed: Any,
        activation: str = "sigmoid",
        output: str = "sigmoid",
        lr: float = 0.5,
        loss: Any = losses.squared_error,
        notation: str | Notation = "article",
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
        rule, zeros = output_rule(loss), [0.0] * sizes[0]
        network = Problem(
            model, zeros, NO_TARGET, losses.squared_error, 0, "sum", False, takes_functions=False
        ).network
        if list(network.keys) != list(model.state_dict()) or len(network.fixed):
            raise ValueError("a variant needs activations that have a name, such as 'tanh'")
        found = variants.draw(network, loss, *_checked(lr, decimals), plain_id(seed))
        model.load_state_dict(network.by_key(found.parameters))
        exercise = cls(
            model, found.x.tolist(), found.target_for(rule), lr, loss, notation, decimals
        )
        exercise.variant = plain_id(seed)
        return exercise

    def sheet(self) -> Document:
        """The exercise to hand out: the diagram, the givens, and a named blank for each step."""
        return self.paper.handout(self.title, with_answers=False)

    def key(self) -> Document:
        """The same, with every step worked."""
        key = self.paper.handout(f"Key to: {self.title}", with_answers=True)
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
        hidden, right = [], np.array([blank.value for blank in self.blanks])
        for cause, (_, answers) in self.solutions.mistaken.items():
            if 1e-12 < abs(answers - right).max() < variants.CLEAR * self.solutions.unit:
                written = np.array([round(x, self.decimals) for x in answers.tolist()])
                if "wrong" not in marks_for(self.solutions, written):
                    hidden.append(cause)
        return hidden

    def advice(self, cause: str) -> str:
        """The rule that mends a mistake, as markup in this exercise's notation."""
        return self.paper.advice(cause)

    @functools.cached_property
    def targets(self) -> list[Target]:
        """For each blank, what to accept when it is marked by itself."""
        return self.solutions.targets()

    @property
    def title(self) -> str:
        """As markup."""
        heading = self.paper.worked.heading()
        return f"{heading}, variant {literal(self.variant)}" if self.variant else heading

    def __reduce__(self) -> tuple[Any, ...]:
        given = self.model, self.x, self.d, self.lr, self.loss, self.notation, self.decimals
        options = {name: getattr(self, name) for name in _OPTIONS}
        return functools.partial(type(self), **options), given, {"variant": self.variant}

    def __repr__(self) -> str:
        return f"<Exercise: {to_text(self.title)}; {len(self.blanks)} blanks. Print its .sheet()>"


def _checked(lr: Any, decimals: Any) -> tuple[float, int]:
    if not 0 < as_float(lr, "lr") < np.inf:
        raise ValueError(f"lr must be above 0, not {lr}")
    if as_count(decimals, "decimals") > MOST_DECIMALS:
        raise ValueError(f"decimals can be {MOST_DECIMALS} at most, not {decimals}")
    return float(lr), int(decimals)


def _require_small(weights: int, patterns: int = 1) -> None:
    if weights > MOST_WEIGHTS:
        raise ValueError(
            f"{weights:,} weights are too many to work on paper: the limit is {MOST_WEIGHTS}"
        )
    if patterns > (most := min(MOST_PATTERNS, MOST_PRODUCTS // max(weights, 1))):
        raise ValueError(
            f"{patterns:,} patterns, counting each epoch, are too many to work on paper: for this "
            f"network the limit is {most}. Use fewer rows or fewer epochs"
        )
