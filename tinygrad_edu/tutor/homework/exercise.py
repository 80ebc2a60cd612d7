"""An `Exercise` is backpropagation for a student to work by hand. It can mark their answers."""

from __future__ import annotations

import copy
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Protocol, SupportsFloat, runtime_checkable

from numpy.typing import ArrayLike

from ... import losses, nn
from ...delta.problem import Problem
from ...engine import Value
from ...losses import Loss
from ...sheet.network import NetworkSheet, TrainingSettings
from ...sheet.notation import Notation, notation_named
from ...sheet.precision import Precision
from ...sheet.worked_example import WorkedExample
from ...sheet.writing.document import Document, Prose
from ...sheet.writing.markup import literal, to_text
from ...show.pages.page import Page
from ...support.arguments import as_count
from .marking.report import Marks, mark_answers, mistakes_that_cost_nothing
from .online.answer_page import form_page, practice_page
from .setting import checks
from .setting.graph_questions import GraphQuestions
from .setting.network_questions import NetworkQuestions
from .setting.questions import Questions
from .variants.random_network import random_network
from .variants.varied_graph import varied_graph
from .variants.varied_network import varied_network

# For `pickle` and `copy`: a call that builds the exercise, its arguments, and attributes to set.
_Recipe = tuple[Callable[..., "Exercise"], tuple[object, ...], dict[str, str]]


@runtime_checkable
class NamedAnswers(Protocol):
    """Answers under the names of their blanks, such as a dict or a row of a DataFrame."""

    def items(self) -> Iterable[tuple[object, object]]:
        """Return each name with its answer."""


class Exercise:
    """An exercise in which a student trains `model` by hand, to so many `decimals`.

    `x` and `d` are the inputs and the targets of one pattern, or rows of them. The steps are those
    of `tg.fit` with this `loss`, `l2`, `batch_size` and `epochs`, with `optim.SGD(lr, momentum)`
    and `shuffle=False`. `notation` is the course's, and so is `reduction` unless you give one.

    `ask` lists the kinds or the names of the blanks to set, if not all. With `formulas=False` the
    sheet says what is wanted, but not how to get it.

    The exercise keeps its arguments under their names, with a copy of the model. `blanks` lists the
    numbers to find, and `variant` is the seed of `random` or `vary`, as text.

    >>> exercise = Exercise.random([2, 2, 1], seed="s1042")
    >>> exercise.blanks[0]
    Blank('net_h1', 'net', (0, 0))
    >>> exercise.mark({blank.name: f"{blank.value:.4f}" for blank in exercise.blanks}).score
    1.0
    """

    def __init__(
        self,
        model: nn.Module,
        x: ArrayLike,
        d: ArrayLike,
        lr: float = 0.5,
        loss: Loss = losses.squared_error,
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
        self.lr = checks.as_rate(lr)
        self._keep_options(decimals, ask, formulas)
        course = notation_named(notation)
        training = TrainingSettings.checked(lr, momentum, batch_size, epochs)
        checks.require_few_rows(x, d)

        self.model = copy.deepcopy(model)
        self.x = copy.deepcopy(x)
        self.d = copy.deepcopy(d)
        self.loss = loss
        self.notation = notation
        self.reduction = course.reduction if reduction is None else reduction
        self.momentum = training.momentum
        self.batch_size = training.batch_size
        self.epochs = training.epochs

        problem = Problem.of_one_or_many(self.model, self.x, self.d, loss, l2, self.reduction)
        self.l2 = problem.l2
        weights = sum(layer.weights.size for layer in problem.network.layers)
        checks.require_small(weights, patterns=len(problem.X) * self.epochs)

        self._sheet = NetworkSheet(problem, course, training)
        example = WorkedExample(self._sheet, Precision(self.decimals, True))
        self._keep_questions(NetworkQuestions(example, self.ask, self.formulas))

    def _keep_options(self, decimals: int, ask: Iterable[str] | None, formulas: bool) -> None:
        self.decimals = checks.as_decimals(decimals)
        self.ask = checks.as_ask(ask)
        self.formulas = checks.as_flag(formulas, "formulas")

    def _keep_questions(self, questions: Questions) -> None:
        self._questions = questions
        self.blanks = list(questions.blanks)
        self.variant = ""

    @staticmethod
    def of_graph(
        value: Value,
        decimals: int = 4,
        *,
        ask: Iterable[str] | None = None,
        formulas: bool = True,
    ) -> Exercise:
        """Return an exercise on the graph that ends in `value`. Its leaves are the givens.

        Each computed node has a blank of the kind "value", and each node but the output and the
        constants has one of the kind "gradient". The other arguments are those of `Exercise`.

        >>> x, y = Value(-2.0, label="x"), Value(5.0, label="y")
        >>> [blank.value for blank in Exercise.of_graph(x * y, ask=["value"]).blanks]
        [-10.0]
        """
        return GraphExercise(value, decimals, ask, formulas)

    @classmethod
    def random(
        cls,
        sizes: Iterable[int],
        seed: str | SupportsFloat,
        activation: str = "sigmoid",
        output: str = "sigmoid",
        lr: float = 0.5,
        loss: Loss = losses.squared_error,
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
        """Return an exercise on an MLP, with numbers for a calculator that show up known mistakes.

        `sizes` counts the inputs and then each layer's units, as in `[2, 2, 1]`. `activation`,
        `output` and `bias` are as for `nn.MLP`. `seed` is a number or text, such as a student's id,
        and gives the same variant on every machine and in every release.

        There is one pattern, or `batch_size` of them. `inactive` is how many units of each hidden
        relu layer are off for the first pattern: by default one, if the layer has several. The
        other arguments are those of `Exercise`.
        """
        sizes = checks.as_sizes(sizes)
        seed = checks.as_seed(seed)
        bias = checks.as_flag(bias, "bias")
        patterns = 1 if batch_size is None else as_count(batch_size, "batch_size")
        weights = sum(inputs * units for inputs, units in itertools.pairwise(sizes))
        checks.require_small(weights, patterns)

        model = nn.MLP(sizes[0], sizes[1:], activation, output, init=0, seed=0, bias=bias)
        drawn = random_network(
            model,
            inputs=sizes[0],
            patterns=patterns,
            inactive=inactive,
            loss=loss,
            lr=checks.as_rate(lr),
            decimals=checks.as_decimals(decimals),
            seed=seed,
        )
        exercise = cls(
            drawn.model,
            drawn.x,
            drawn.d,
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

    def vary(self, seed: str | SupportsFloat) -> Exercise:
        """Return the same exercise on other numbers, which suit a calculator.

        The same relus are off, and the same side of each maximum wins. In a network, inputs that
        are all 0 or 1 stay, and so do targets that name a class. `seed` is as for `random`.
        """
        seed = checks.as_seed(seed)
        exercise = self._on_other_numbers(seed)
        exercise.variant = seed
        return exercise

    def sheet(self) -> Document:
        """Return the sheet to hand out, with the diagram, the givens, and a blank for each step."""
        return self._questions.question_sheet(self.variant)

    def key(self) -> Document:
        """Return the answer key, which is the sheet with every step worked."""
        key = self._questions.answer_key(self.variant)
        hidden = self.hidden_mistakes()
        if hidden:
            note = f"At {self.decimals} decimals, these mistakes give the right answers too: "
            key.blocks = [*key.blocks, Prose(note + literal(", ".join(hidden), 500) + ".")]
        return key

    def form(self) -> Page:
        """Return a page to answer on, which downloads a file to hand in. It holds no answer."""
        return form_page(self._questions, self.variant)

    def practice(self) -> Page:
        """Return a page that checks each typed answer, and names the likely mistake."""
        return practice_page(self._questions, self.variant)

    def mark(self, answers: NamedAnswers) -> Marks:
        """Mark one student's `answers`, and return the report on them.

        `answers` maps the blanks' names to numbers, or to text as people type numbers. An answer is
        "right" within one unit of the last decimal, of the exact value or of what honest rounding
        gives. It is "carried" if it follows from earlier wrong answers.
        """
        if not isinstance(answers, NamedAnswers):
            raise TypeError(
                f"answers must map names to numbers, as in {{{self.blanks[0].name!r}: 0.5}}"
            )
        marks, unknown_names = mark_answers(self._questions, self.variant, answers.items())
        if unknown_names:
            raise ValueError(" ".join(unknown_names) + " The names are those in exercise.blanks.")
        return marks

    def hidden_mistakes(self) -> list[str]:
        """Return the known mistakes that change these answers, but by too little to cost a mark."""
        return mistakes_that_cost_nothing(self._questions.solutions)

    def _on_other_numbers(self, seed: str) -> Exercise:
        varied = varied_network(self._sheet, self.x, self.d, seed, self.decimals)
        return self._builder()(varied.model, varied.x, varied.d)

    def _builder(self) -> Callable[[nn.Module, ArrayLike, ArrayLike], Exercise]:
        """Return a function that builds an exercise like this one from a model, an x and a d."""
        return functools.partial(
            type(self),
            lr=self.lr,
            loss=self.loss,
            notation=self.notation,
            decimals=self.decimals,
            l2=self.l2,
            reduction=self.reduction,
            momentum=self.momentum,
            batch_size=self.batch_size,
            epochs=self.epochs,
            ask=self.ask,
            formulas=self.formulas,
        )

    def __reduce__(self) -> _Recipe:
        return self._builder(), (self.model, self.x, self.d), {"variant": self.variant}

    def __repr__(self) -> str:
        title = to_text(self._questions.title(self.variant))
        return f"<Exercise: {title}; {len(self.blanks)} blanks. Print its .sheet()>"


class GraphExercise(Exercise):
    """This is what `Exercise.of_graph` returns. It has a graph in place of a model and its data."""

    def __init__(
        self, value: Value, decimals: int, ask: Iterable[str] | None, formulas: bool
    ) -> None:
        self._keep_options(decimals, ask, formulas)
        questions = GraphQuestions(value, Precision(self.decimals, True), self.ask, self.formulas)
        self._keep_questions(questions)
        self._output = questions.output

    def _on_other_numbers(self, seed: str) -> Exercise:
        output = varied_graph(self._output, seed, self.decimals)
        return GraphExercise(output, self.decimals, self.ask, self.formulas)

    def __reduce__(self) -> _Recipe:
        arguments = self._output, self.decimals, self.ask, self.formulas
        return GraphExercise, arguments, {"variant": self.variant}


def questions_of(exercise: Exercise) -> Questions:
    """Return an exercise's questions and solutions, for `mark_class` and `to_moodle` to work on."""
    return exercise._questions
