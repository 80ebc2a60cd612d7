"""This file marks one student's answers, names their mistakes, and writes the report."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from ....judge.causes import CAUSES
from ....judge.wrong_answers import causes_in_graph, causes_in_network
from ....sheet.graph import GraphSheet
from ....sheet.writing.document import Document, DocumentBlock, Heading, Prose
from ....sheet.writing.markup import literal, to_text
from ....support.files import StrPath
from ....support.report import Report
from ....support.tables import Array
from ....support.text import abridged
from ..setting.questions import Questions
from ..setting.solutions import Solutions
from .reading import Entry, read_answers
from .rules import CARRIED_TOLERANCE, REASONS, verdicts_for

_LONGEST_LINE = 1000  # characters
_MOST_NAMES_LISTED = 12
_NEVER_HIDDEN = 6  # units of the last decimal. A mistake that moves an answer so far costs a mark


class Marks(Report):
    """The report on one student's answers. It is `ok` if they earn every mark.

    `marks` has "right", "carried", "wrong" or "blank" for each blank's name. `score` is the share
    that is right or carried, from 0 to 1. `causes` names the known mistakes that were made, and
    `notes` says which answers could not be read.
    """

    def __init__(
        self,
        title: str,
        summary: str,
        rows: Sequence[tuple[str, float | str, float, str]],
        causes: list[str],
        notes: list[str],
    ) -> None:
        self.marks = {name: mark for name, _, _, mark in rows}
        self.score = _count_earned(self.marks.values()) / len(rows)
        self.causes = causes
        self.notes = notes
        self._title = title  # the exercise's, as markup
        wrong = [at for at, mark in enumerate(self.marks.values()) if mark == "wrong"]
        super().__init__(self.score == 1, summary, ("blank", "yours", "right", "mark"), rows, wrong)

    def document(self) -> Document:
        """Return the feedback for the student: the summary, and then a line for each blank."""
        blocks: list[DocumentBlock] = []
        for line in self.summary.splitlines():
            blocks.append(_as_prose(line.strip()))
        blocks.append(Heading("Blank by blank"))
        for name, yours, right, mark in self.rows:
            line = f"{name}: blank." if mark == "blank" else f"{name} = {yours:.12g}: {mark}."
            if mark != "right":
                line += f" The key has {right:z.12g}."
            blocks.append(_as_prose(line))
        return Document(f"Marks for: {self._title}", blocks)

    def save(self, path: StrPath) -> Path:
        """Write the student's feedback as `.txt`, `.md`, `.tex` or `.html`, and return its path."""
        return self.document().save(path)


def mark_answers(
    questions: Questions, variant: str, entries: Iterable[Entry]
) -> tuple[Marks, list[str]]:
    """Return the report on these entries, and a message for each name that no blank has."""
    read = read_answers(questions.blanks, entries)
    answers = read.answers.tolist()
    verdicts = verdicts_for(questions.solutions, read.answers)
    marks = [mark_for(verdict) for verdict in verdicts]

    simply_wrong = [at for at, verdict in enumerate(verdicts) if verdict == "wrong"]
    causes = _causes(questions.solutions, read.answers, simply_wrong)
    notes = [
        note.text
        for note in read.notes
        if marks[note.at] == "wrong" or not note.matters_only_if_wrong
    ]
    summary = [
        _tally(marks),
        *_advice_on(questions, causes),
        *_reasons_for_no_mark(questions, verdicts),
        *_remark_on_decimals(questions, answers, simply_wrong),
        *notes,
    ]
    rows = []
    for blank, answer, mark in zip(questions.blanks, answers, marks):
        yours = "" if math.isnan(answer) else answer
        rows.append((blank.name, yours, round(blank.value, questions.decimals), mark))
    report = Marks(questions.title(variant), "\n".join(summary), rows, list(causes), notes)
    return report, read.unknown_names


def mark_for(verdict: str) -> str:
    """Return the mark that a verdict comes to: "right", "carried", "wrong" or "blank"."""
    return "wrong" if verdict in REASONS else verdict


def mistakes_that_cost_nothing(solutions: Solutions) -> list[str]:
    """Return the known mistakes that change the answers, but by too little to cost a mark."""
    hidden = []
    for cause, mistaken in solutions.mistaken.items():
        largest_change = abs(mistaken.answers - solutions.right).max()
        if 1e-12 < largest_change < _NEVER_HIDDEN * solutions.unit:
            written = [round(x, solutions.precision.count) for x in mistaken.answers.tolist()]
            if "wrong" not in map(mark_for, verdicts_for(solutions, np.array(written))):
                hidden.append(cause)
    return hidden


def _causes(solutions: Solutions, answers: Array, wrong: Sequence[int]) -> dict[str, int]:
    """Return each known mistake that was made, with the first `wrong` blank that it explains."""
    positions = {solutions.items[at]: at for at in wrong}
    written = solutions.as_cells(answers)
    tolerance = CARRIED_TOLERANCE * solutions.unit
    if isinstance(solutions.sheet, GraphSheet):
        first_items = causes_in_graph(solutions.sheet, written, positions, tolerance)
    else:
        items = list(positions)
        deltas = [numbers for cell, numbers in written.items() if cell.role == "delta"]
        if not any(np.nan_to_num(numbers).any() for numbers in deltas):
            # A mistake can make every δ 0, but it is far likelier that none was worked out.
            items = [item for item in items if item.ref.role != "delta"]
        first_items = causes_in_network(solutions.sheet, written, items, tolerance)
    return {cause: positions[item] for cause, item in first_items.items()}


def _count_earned(marks: Iterable[str]) -> int:
    return sum(mark in ("right", "carried") for mark in marks)


def _tally(marks: list[str]) -> str:
    """Return a line such as "5 of 6 marks: 5 right, 1 wrong."."""
    kinds = [kind for kind in ("right", "carried", "wrong", "blank") if kind in marks]
    counts = ", ".join(f"{marks.count(kind)} {kind}" for kind in kinds)
    line = f"{_count_earned(marks)} of {len(marks)} marks: {counts}."
    if "carried" in marks:
        line += " A carried answer follows from your own earlier ones."
    return line


def _advice_on(questions: Questions, causes: dict[str, int]) -> Iterator[str]:
    for cause, first in causes.items():
        yield f"{cause} (first at {questions.blanks[first].name}): {CAUSES[cause]}."
        yield f"  The rule: {to_text(questions.advice(cause))}."


def _reasons_for_no_mark(questions: Questions, verdicts: Sequence[str]) -> Iterator[str]:
    for verdict, reason in REASONS.items():
        names = [blank.name for blank, own in zip(questions.blanks, verdicts) if own == verdict]
        if names:
            listed = abridged(len(names), names.__getitem__, ", ", _MOST_NAMES_LISTED)
            yield f"No mark for {listed}: {reason}."


def _remark_on_decimals(
    questions: Questions, answers: Sequence[float], wrong: Sequence[int]
) -> Iterator[str]:
    """Tell a student whose answers are wrong only because they are rounded too far."""
    count = 0
    for at in wrong:
        right = questions.blanks[at].value
        if any(answers[at] == round(right, fewer) for fewer in range(2, questions.decimals)):
            count += 1
    if count:
        yield (
            f"Of the wrong answers, {count} would be right to fewer decimals. "
            f"The sheet asks for {questions.decimals}."
        )


def _as_prose(text: str) -> Prose:
    """Return a line as plain text. It may quote a student, so none of it is taken for markup."""
    return Prose(literal(text, _LONGEST_LINE))
