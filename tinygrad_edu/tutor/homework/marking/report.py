"""Marking one sheet: reading its answers, and the report on them."""

from __future__ import annotations

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ....judge.causes import CAUSES
from ....sheet.writing.document import Document, DocumentBlock, Heading, Prose
from ....sheet.writing.markup import literal, to_text
from ....support.files import StrPath
from ....support.report import Report
from ....support.tables import Array
from ....support.text import abridged
from ..setting.blanks import Blank
from ..setting.solutions import Solutions
from ..typed import may_be_thousands, plain_name, read_number
from .rules import CARRIED, REASONS, verdicts_for

if TYPE_CHECKING:
    from ..exercise import Exercise

_LONGEST_LINE, _MOST_NAMES = 1000, 12
Entries = Iterable[tuple[object, object]]  # names and answers, as they were typed


class Marks(Report):
    """`marks` has "right", "carried", "wrong" or "blank" for each name.

    `score` is the share that is right or carried, and `causes` names the known mistakes that were
    made. `notes` says which answers could not be read.
    """

    marks: dict[str, str]
    score: float
    causes: list[str]
    notes: list[str]
    title: str  # the exercise's, as markup

    def document(self) -> Document:
        """The feedback for the learner: the summary, and then a line for each blank."""
        blocks: list[DocumentBlock] = [
            _as_prose(line.strip()) for line in self.summary.splitlines()
        ]
        blocks.append(Heading("Blank by blank"))
        for name, yours, right, mark in self.rows:
            line = f"{name}: blank." if mark == "blank" else f"{name} = {yours:.12g}: {mark}."
            if mark != "right":
                line += f" The key has {right + 0.0:.12g}."
            blocks.append(_as_prose(line))
        return Document(f"Marks for: {self.title}", blocks)

    def save(self, path: StrPath) -> Path:
        """Write a `.txt`, `.md`, `.tex` or `.html` file, and return its path."""
        return self.document().save(path)


def _as_prose(text: str) -> Prose:
    """A line may quote what a learner typed, so none of it is taken for markup."""
    return Prose(literal(text, _LONGEST_LINE))


class _Note(NamedTuple):
    """A remark on how the answer in the blank `at` was read."""

    at: int
    text: str
    is_only_if_wrong: bool = False


def marked(exercise: Exercise, entries: Entries) -> tuple[Marks, list[str]]:
    """The report on some answers, and a message for each name that is no blank's."""
    blanks, decimals, solutions = exercise.blanks, exercise.decimals, exercise.solutions
    given, remarks, unknown = _read(blanks, entries)
    answers = np.array([given.get(at, np.nan) for at in range(len(blanks))])
    verdicts = verdicts_for(solutions, answers)
    marks = [_mark(verdict) for verdict in verdicts]
    wrong = [at for at, mark in enumerate(marks) if mark == "wrong"]
    slips = [at for at in wrong if verdicts[at] == "wrong"]
    causes = solutions.causes(answers, slips, CARRIED * solutions.unit)
    notes = [note.text for note in remarks if note.at in wrong or not note.is_only_if_wrong]
    counts = Counter(marks)
    earned = counts["right"] + counts["carried"]
    tally = (f"{counts[m]} {m}" for m in ("right", "carried", "wrong", "blank") if counts[m])
    lines = [f"{earned} of {len(blanks)} marks: {', '.join(tally)}."]
    if counts["carried"]:
        lines[0] += " A carried answer follows from your own earlier ones."
    for cause, first in causes.items():
        lines.append(f"{cause} (first at {blanks[first].name}): {CAUSES[cause]}.")
        lines.append(f"  The rule: {to_text(exercise.advice(cause))}.")
    for verdict, reason in REASONS.items():
        if names := [blank.name for blank, each in zip(blanks, verdicts) if each == verdict]:
            listed = abridged(len(names), names.__getitem__, ", ", _MOST_NAMES)
            lines.append(f"No mark for {listed}: {reason}.")
    if short := sum(
        given[at] in {round(blanks[at].value, n) for n in range(2, decimals)} for at in slips
    ):
        lines.append(
            f"Of the wrong answers, {short} would be right to fewer decimals. "
            f"The sheet asks for {decimals}."
        )
    rows = [
        (blank.name, given.get(at, ""), round(blank.value, decimals), marks[at])
        for at, blank in enumerate(blanks)
    ]
    columns = ("blank", "yours", "right", "mark")
    report = Marks(earned == len(blanks), "\n".join(lines + notes), columns, rows, wrong)
    report.marks = {blank.name: mark for blank, mark in zip(blanks, marks)}
    report.score, report.causes, report.notes = earned / len(blanks), list(causes), notes
    report.title = exercise.title
    return report, unknown


def _read(
    blanks: Sequence[Blank], entries: Entries
) -> tuple[dict[int, float], list[_Note], list[str]]:
    """The answers by position, remarks on how they were read, and the names that are unknown."""
    positions = {plain_name(blank.name): at for at, blank in enumerate(blanks)}
    given, notes, unknown = dict[int, float](), [], []
    for name, entry in entries:
        at = positions.get(plain_name(name))
        try:
            if (number := read_number(entry)) is None:
                continue
            if at is not None and given.get(at, number) != number:
                raise ValueError(f"it is given twice, as {given.pop(at):g} and as {number:g}")
        except ValueError as error:
            if at is not None:
                notes.append(_Note(at, f"{blanks[at].name} is left unmarked: {error}."))
                continue
        if at is None:
            near = difflib.get_close_matches(plain_name(name), positions, 1)
            hint = f" Is it {blanks[positions[near[0]]].name}?" if near else ""
            unknown.append(f"No blank is named {name!r}.{hint}")
        elif number is not None:
            if may_be_thousands(entry):
                if abs(1000 * number - blanks[at].value) < abs(number - blanks[at].value):
                    number *= 1000
                notes.append(
                    _Note(at, f"{blanks[at].name}: {entry!r} is read as {number:g}.", True)
                )
            given[at] = number
    return given, notes, unknown


def marks_for(solutions: Solutions, answers: Array) -> list[str]:
    """For each blank: "right", "carried", "wrong" or "blank"."""
    return [_mark(verdict) for verdict in verdicts_for(solutions, answers)]


def _mark(verdict: str) -> str:
    return "wrong" if verdict in REASONS else verdict
