"""What a paper asks, be it on a network or on a graph: which blanks, and with how much help."""

from __future__ import annotations

import abc
import difflib
from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from ....sheet.writing.document import Document, DocumentBlock, Equation, Heading, Prose
from ....sheet.writing.markup import BLANK, literal
from ....show.pictures.diagram import Diagram
from ..typed import plain_name
from .blanks import Blank
from .print_styles import Handout, Key

Line = TypeVar("Line", bound=Equation)
NAME_LINE = Prose(f"Name: ${BLANK * 3}$")


class Questions(abc.ABC, Generic[Line]):
    """`work` has every line and heading, and `blanks` the blank of each line that is asked."""

    def __init__(
        self,
        work: Sequence[DocumentBlock],
        blanks: Mapping[Line, Blank],
        ask: Sequence[str] | None,
        formulas: bool,
    ) -> None:
        asked = set(chosen(list(blanks.values()), ask))
        self.blanks = {line: blank for line, blank in blanks.items() if blank in asked}
        # Nothing that is asked depends on the lines after the last blank.
        self.work = list(work[: work.index(list(self.blanks)[-1]) + 1])
        self.formulas = formulas

    @property
    @abc.abstractmethod
    def given(self) -> list[DocumentBlock]:
        """All that it takes to work the exercise, even with no formulas."""

    @abc.abstractmethod
    def diagram(self, with_numbers: bool) -> Diagram:
        """The diagram, which gives no answer away."""

    @abc.abstractmethod
    def wanted(self, line: Line) -> str:
        """What the line finds, as markup."""

    def question(self, line: Line) -> str:
        """What stands before the line's blank."""
        return line.rule if self.formulas else self.wanted(line)

    def questions(self) -> Iterator[DocumentBlock]:
        """The work without its answers. The only equations left are those that have a blank."""
        heading: list[DocumentBlock] = []  # with no formulas, a heading waits for its first blank
        for block in self.work:
            if block in self.blanks:
                yield from (*heading, block)
                heading = []
            elif not self.formulas:
                heading = [block] if isinstance(block, Heading) else heading
            elif not isinstance(block, Equation):
                yield block
            elif block.rule != self.wanted(block):  # type: ignore[arg-type]
                yield Prose(f"On the way: ${block.rule}$.")

    def handout(self, title: str, with_answers: bool) -> Document:
        """The sheet, or its key, which always has the formulas."""
        blocks: list[DocumentBlock] = [] if with_answers else [NAME_LINE]
        blocks += [self.diagram(with_numbers=True).figure(), Heading("Given"), *self.given]
        lines: dict[DocumentBlock, Equation] = {
            line: Equation(line.rule, line.working, line.result, literal(blank.name, 200))
            if with_answers
            else Equation(self.question(line), "", BLANK, literal(blank.name, 200))
            for line, blank in self.blanks.items()
        }
        work = self.work if with_answers else self.questions()
        return (Key if with_answers else Handout)(
            title, blocks + [lines.get(block, block) for block in work]
        )


def chosen(blanks: Sequence[Blank], ask: Sequence[str] | None) -> list[Blank]:
    """The blanks whose kind or name is listed, in their own order. With no list, all of them."""
    if ask is None:
        return list(blanks)
    kinds = list(dict.fromkeys(blank.kind for blank in blanks))
    known = {plain_name(word): word for word in [*(blank.name for blank in blanks), *kinds]}
    for word in ask:
        if plain_name(word) not in known:
            near = difflib.get_close_matches(plain_name(word), known, 1)
            hint = f" Is it {known[near[0]]!r}?" if near else ""
            raise ValueError(
                f"ask has {word!r}, which is no kind and no name of a blank here.{hint} The kinds "
                f"are {', '.join(kinds)}, and the names are such as {blanks[0].name!r}."
            )
    words = set(map(plain_name, ask))
    return [blank for blank in blanks if words & {blank.kind, plain_name(blank.name)}]
