"""Exercise: training steps to work on paper, which mark themselves."""

from __future__ import annotations

import copy
import functools
import itertools
import math
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from ... import losses, nn
from ...delta.network import Network
from ...delta.output_rules import output_rule
from ...delta.problem import NO_TARGET, Problem
from ...engine import Value
from ...sheet.network import NetworkSheet, TrainingSettings
from ...sheet.notation import Notation, notation_named
from ...sheet.precision import Precision
from ...sheet.worked_example import WorkedExample
from ...sheet.writing.document import Document, Prose
from ...sheet.writing.markup import literal, to_text
from ...show.pages.page import Page
from ...support.arguments import as_count, as_float
from ...support.sequences import as_list, is_sequence
from .marking.report import Marks, marked, marks_for
from .online.answer_page import form_page, practice_page
from .setting.graph_questions import GraphPaper
from .setting.network_questions import Paper
from .setting.solutions import Solutions, Target
from .typed import plain_id
from .variants import random_network, varied_graph, varied_network

MOST_WEIGHTS, MOST_DECIMALS = 500, 10
MOST_PATTERNS, MOST_PRODUCTS = 40, 2000  # in all epochs together: patterns, and weights times those
_OPTIONS = ("l2", "reduction", "momentum", "batch_size", "epochs", "ask", "formulas")


class Exercise:
    """Training on a teacher's numbers, to be worked to so many `decimals`.

    `x` and `d` are one pattern, or rows. The steps are those of `tg.fit` with
    `optim.SGD(lr, momentum)` and `shuffle=False`, and `reduction` is the course's own unless it is
    given. It has `model` (a copy), its other arguments by name, and the `blanks` to fill in.

    `ask` lists the kinds or the names of the blanks to set, if not all. With `formulas=False` the
    sheet says what is wanted, but not how to get it.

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
        ask: Iterable[str] | None = None,
        formulas: bool = True,
    ) -> None:
        self.lr, self.decimals = _checked_rate(lr), _checked_decimals(decimals)
        course, training = (
            notation_named(notation),
            TrainingSettings.checked(lr, momentum, batch_size, epochs),
        )
        self.model, self.loss, self.notation = copy.deepcopy(model), loss, notation
        self.x, self.d, self.variant = copy.deepcopy(x), copy.deepcopy(d), ""
        self.reduction = course.reduction if reduction is None else reduction
        problem = Problem.of_one_or_many(self.model, self.x, self.d, loss, l2, self.reduction)
        self.l2, self.momentum = problem.l2, training.momentum
        self.batch_size, self.epochs = training.batch_size, training.epochs
        weights = sum(layer.weights.size for layer in problem.network.layers)
        _require_small(weights, len(problem.X) * self.epochs)
        self.ask, self.formulas = _checked_ask(ask), _checked_flag(formulas, "formulas")
        example = WorkedExample(
            NetworkSheet(problem, course, training), Precision(self.decimals, True)
        )
        self._set(Paper(example, self.ask, self.formulas))

    def _set(self, paper: Paper | GraphPaper) -> None:
        self.paper, self.blanks = paper, list(paper.blanks.values())
        if not all(math.isfinite(blank.value) for blank in self.blanks):
            raise ValueError("some of this exercise's answers overflow: use smaller numbers")
        self.solutions = Solutions(paper.sheet, paper.items, Precision(self.decimals, True))

    @classmethod
    def of_graph(
        cls,
        value: Value,
        decimals: int = 4,
        *,
        ask: Iterable[str] | None = None,
        formulas: bool = True,
    ) -> Exercise:
        """An exercise on the graph that ends in `value`, whose labelled leaves are the givens.

        Each computed node has a blank of the kind "value", and each node but the output and the
        constants has one of the kind "gradient".

        >>> x, y = Value(-2.0, label="x"), Value(5.0, label="y")
        >>> [blank.value for blank in Exercise.of_graph(x * y, ask=["value"]).blanks]
        [-10.0]
        """
        exercise = cls.__new__(cls)  # `__init__` is for a network
        exercise.decimals, exercise.variant = _checked_decimals(decimals), ""
        exercise.ask, exercise.formulas = _checked_ask(ask), _checked_flag(formulas, "formulas")
        precision = Precision(exercise.decimals, True)
        exercise._set(GraphPaper(value, precision, exercise.ask, exercise.formulas))
        return exercise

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
        *,
        bias: bool = True,
        inactive: int | None = None,
        l2: float = 0,
        reduction: str | None = None,
        momentum: float = 0,
        batch_size: int | None = None,
        epochs: int = 1,
        ask: Iterable[str] | None = None,
        formulas: bool = True,
    ) -> Exercise:
        """A variant with numbers for a pocket calculator, on which each known mistake shows.

        `sizes` starts with the inputs. `seed` is a number or text, such as a student's id, and
        gives the same variant on every machine and in every release. It has one pattern, or
        `batch_size` of them. `inactive` is how many units of each hidden relu layer are off for
        the first pattern: by default one, if the layer has several.
        """
        sizes = [as_count(size, "each size") for size in as_list(sizes, "sizes")]
        if len(sizes) < 2:
            raise ValueError("sizes needs the inputs and then each layer, as in [2, 2, 1]")
        seed, bias = _checked_seed(seed), _checked_flag(bias, "bias")
        rows = 1 if batch_size is None else as_count(batch_size, "batch_size")
        _require_small(sum(a * b for a, b in itertools.pairwise(sizes)), rows)
        model = nn.MLP(sizes[0], sizes[1:], activation, output, init=0, seed=0, bias=bias)
        rule, zeros = output_rule(loss), [0.0] * sizes[0]
        network = Problem(
            model, zeros, NO_TARGET, losses.squared_error, 0, "sum", False, takes_functions=False
        ).network
        if list(network.keys) != list(model.state_dict()) or len(network.fixed):
            raise ValueError("a variant needs activations that have a name, such as 'tanh'")
        off = _units_off(network, inactive)
        first = random_network.draw(
            network, loss, _checked_rate(lr), _checked_decimals(decimals), seed, off
        )
        model.load_state_dict(network.by_key(first.parameters))
        patterns = random_network.patterns(network, rule, first, rows, seed, off)
        X, D = [each.x.tolist() for each in patterns], [each.target_for(rule) for each in patterns]
        x, d = (X, D) if rows > 1 else (X[0], D[0])
        exercise = cls(
            model,
            x,
            d,
            lr,
            loss,
            notation,
            decimals,
            l2=l2,
            reduction=reduction,
            momentum=momentum,
            batch_size=batch_size,
            epochs=epochs,
            ask=ask,
            formulas=formulas,
        )
        exercise.variant = seed
        return exercise

    def vary(self, seed: Any) -> Exercise:
        """The same exercise on other numbers, which suit a calculator.

        The same relus are off, and the same side of each maximum wins. In a network, inputs that
        are all 0 or 1 stay, and so do targets that name a class. `seed` is as for `random`.
        """
        seed = _checked_seed(seed)
        if isinstance(self.paper, GraphPaper):
            value = varied_graph.varied(self.paper.value, seed, self.decimals)
            exercise = self.of_graph(value, self.decimals, ask=self.ask, formulas=self.formulas)
        else:
            sheet = self.paper.sheet
            givens = varied_network.varied(sheet, seed, self.decimals)
            model, x, d = varied_network.as_arguments(givens, sheet.problem, self.x, self.d)
            exercise = type(self)(
                model, x, d, self.lr, self.loss, self.notation, self.decimals, **self._options()
            )
        exercise.variant = seed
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

    def form(self) -> Page:
        """One offline page to answer on, which downloads a file to hand in. It holds no answer."""
        return form_page(self)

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
        hidden, right = [], self.solutions.right
        for cause, (_, answers) in self.solutions.mistaken.items():
            if 1e-12 < abs(answers - right).max() < random_network.CLEAR * self.solutions.unit:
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
        heading = self.paper.heading()
        return f"{heading}, variant {literal(self.variant)}" if self.variant else heading

    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _OPTIONS}

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.paper, GraphPaper):
            build = functools.partial(type(self).of_graph, ask=self.ask, formulas=self.formulas)
            return build, (self.paper.value, self.decimals), {"variant": self.variant}
        given = self.model, self.x, self.d, self.lr, self.loss, self.notation, self.decimals
        return functools.partial(type(self), **self._options()), given, {"variant": self.variant}

    def __repr__(self) -> str:
        return f"<Exercise: {to_text(self.title)}; {len(self.blanks)} blanks. Print its .sheet()>"


def _checked_rate(lr: Any) -> float:
    if not 0 < as_float(lr, "lr") < np.inf:
        raise ValueError(f"lr must be above 0, not {lr}")
    return float(lr)


def _checked_decimals(decimals: int) -> int:
    if as_count(decimals, "decimals") > MOST_DECIMALS:
        raise ValueError(f"decimals can be {MOST_DECIMALS} at most, not {decimals}")
    return int(decimals)


def _checked_seed(seed: object) -> str:
    if not isinstance(seed, (str, Real)) or seed != seed:
        raise TypeError(f"seed must be a number or text, such as a student's id, not {seed!r}")
    return plain_id(seed)


def _checked_flag(flag: object, name: str) -> bool:
    if flag not in (True, False):
        raise TypeError(f"{name} must be True or False, not {flag!r}")
    return bool(flag)


def _checked_ask(ask: Iterable[str] | None) -> tuple[str, ...] | None:
    if ask is None:
        return None
    words = tuple(ask) if is_sequence(ask) else (ask,)
    if not words:
        raise ValueError(
            "ask is empty: list some kinds or names of blanks, or leave it out for all"
        )
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"ask lists the kinds or the names of blanks, as text, not {word!r}")
    return tuple(map(str, words))


def _units_off(network: Network, inactive: int | None) -> list[int]:
    """For each layer, how many of its units a variant has off."""
    count = None if inactive is None else as_count(inactive, "inactive", least=0)
    off = [0] * len(network.layers)
    for at, layer in enumerate(network.layers[:-1]):
        if layer.f.name == "relu":
            off[at] = min(1, layer.size - 1) if count is None else count
            if off[at] >= layer.size:
                raise ValueError(
                    f"inactive={count} leaves no unit on in a hidden layer of {layer.size}, and so "
                    f"no signal would pass: it can be {layer.size - 1} at most"
                )
    return off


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
