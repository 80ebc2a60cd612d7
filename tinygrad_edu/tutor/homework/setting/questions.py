"""This is what exercises on networks and on graphs share: choosing questions, and printing them."""

from __future__ import annotations

import abc
import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ....sheet.expressions import Item
from ....sheet.graph import GraphSheet
from ....sheet.graph_by_hand import EquationByHand
from ....sheet.lines import NetworkEquation
from ....sheet.network import NetworkSheet
from ....sheet.precision import Precision
from ....sheet.writing.document import Document, DocumentBlock, Equation, Heading, Prose
from ....sheet.writing.markup import BLANK, literal
from ....show.pictures.diagram import Diagram
from ..typed import plain_name
from .blanks import Blank
from .print_styles import CompactDocument, TwoColumnDocument
from .solutions import Solutions

_NAME_LINE = Prose(f"Name: ${BLANK * 3}$")
_LONGEST_NAME = 200  # characters


@dataclass(frozen=True)
class Question:
    """A question is an equation of the worked example, with a blank in place of its result."""

    equation: NetworkEquation | EquationByHand
    blank: Blank

    @property
    def item(self) -> Item:
        """The place on the sheet of the number that is asked for."""
        return Item(self.equation.cell, *self.equation.index)

    @property
    def wanted(self) -> str:
        """The symbol of what is asked for, as markup."""
        if self.blank.kind == "weight":  # a new weight has the same symbol as the old one
            return literal("new ") + self.equation.symbol
        return self.equation.symbol


class Questions(abc.ABC):
    """These are the questions of one exercise, with their solutions.

    `work` is the whole worked example, and `possible` has all that could be asked about it. `ask`
    and `formulas` are the arguments of `Exercise`.
    """

    def __init__(
        self,
        sheet: NetworkSheet | GraphSheet,
        precision: Precision,
        work: Sequence[DocumentBlock],
        possible: Sequence[Question],
        ask: Sequence[str] | None,
        formulas: bool,
    ) -> None:
        self.asked = list(possible) if ask is None else _chosen(possible, ask)
        self.blanks = [question.blank for question in self.asked]
        if not all(math.isfinite(blank.value) for blank in self.blanks):
            raise ValueError("some of this exercise's answers overflow: use smaller numbers")
        self.solutions = Solutions(sheet, [question.item for question in self.asked], precision)
        self.decimals = precision.count
        self.shows_formulas = formulas
        # Nothing that is asked depends on the work after the last blank, so that is left out.
        self._work = work[: work.index(self.asked[-1].equation) + 1]
        self._question_for: Mapping[DocumentBlock, Question] = {
            question.equation: question for question in self.asked
        }

    @abc.abstractmethod
    def heading(self) -> str:
        """Return what the exercise is about, as markup."""

    @abc.abstractmethod
    def given(self) -> list[DocumentBlock]:
        """Return all that a student must be told, to work the exercise even without formulas."""

    @abc.abstractmethod
    def diagram(self, with_numbers: bool) -> Diagram:
        """Return the diagram, with or without the givens' numbers. It gives no answer away."""

    @abc.abstractmethod
    def symbol_of(self, item: Item) -> str:
        """Return the symbol for one number of the sheet, as markup."""

    @abc.abstractmethod
    def advice(self, cause: str) -> str:
        """Return the rule that mends a known mistake, as markup in the exercise's notation."""

    def title(self, variant: str) -> str:
        """Return the heading with the name of the variant, if it has one, as markup."""
        if not variant:
            return self.heading()
        return f"{self.heading()}, variant {literal(variant)}"

    def prompt(self, question: Question) -> str:
        """Return what stands before a blank: its formula, or else just its symbol."""
        return question.equation.rule if self.shows_formulas else question.wanted

    def unanswered_work(self) -> Iterator[DocumentBlock | Question]:
        """Yield the work as a student gets it, with each question in place of its equation."""
        waiting: Heading | None = None  # without formulas, a heading waits for its first question
        for block in self._work:
            if block in self._question_for:
                if waiting is not None:
                    yield waiting
                    waiting = None
                yield self._question_for[block]
            elif not self.shows_formulas:
                if isinstance(block, Heading):
                    waiting = block
            elif not isinstance(block, (NetworkEquation, EquationByHand)):
                yield block
            elif block.rule != block.symbol:  # it is not asked, but later questions may need it
                yield Prose(f"On the way: ${block.rule}$.")

    def question_sheet(self, variant: str) -> Document:
        """Return the sheet that is handed out."""
        blocks = [_NAME_LINE, *self._introduction()]
        for part in self.unanswered_work():
            if isinstance(part, Question):
                name = literal(part.blank.name, _LONGEST_NAME)
                blocks.append(Equation(self.prompt(part), "", BLANK, remark=name))
            else:
                blocks.append(part)
        return TwoColumnDocument(self.title(variant), blocks)

    def answer_key(self, variant: str) -> Document:
        """Return the worked example, with each blank's name beside its answer."""
        blocks = self._introduction()
        for block in self._work:
            if block in self._question_for:
                question = self._question_for[block]
                worked = question.equation
                name = literal(question.blank.name, _LONGEST_NAME)
                blocks.append(Equation(worked.rule, worked.working, worked.result, remark=name))
            else:
                blocks.append(block)
        return CompactDocument(f"Key to: {self.title(variant)}", blocks)

    def _introduction(self) -> list[DocumentBlock]:
        return [self.diagram(with_numbers=True).figure(), Heading("Given"), *self.given()]


def _chosen(possible: Sequence[Question], ask: Sequence[str]) -> list[Question]:
    """Return the questions whose kind or name is in `ask`, in their own order."""
    _require_known(ask, [question.blank for question in possible])
    words = {plain_name(word) for word in ask}
    return [
        question
        for question in possible
        if question.blank.kind in words or plain_name(question.blank.name) in words
    ]


def _require_known(ask: Sequence[str], blanks: Sequence[Blank]) -> None:
    names = [blank.name for blank in blanks]
    kinds = list(dict.fromkeys(blank.kind for blank in blanks))
    known = {plain_name(word): word for word in names + kinds}
    for word in ask:
        if plain_name(word) not in known:
            nearest = difflib.get_close_matches(plain_name(word), known, 1)
            hint = f" Is it {known[nearest[0]]!r}?" if nearest else ""
            raise ValueError(
                f"ask has {word!r}, which is no kind and no name of a blank here.{hint} The kinds "
                f"are {', '.join(kinds)}, and the names are such as {names[0]!r}."
            )
