"""Marking a whole class, from a folder of the forms' files or from a table."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ....support.files import StrPath
from ..exercise import Exercise
from ..marking.report import Marks, marked
from ..typed import plain_name
from .feedback import write_feedback
from .from_folder import read_folder
from .from_table import Table, number_in
from .roster import Roster, Student, Submission
from .wrong_givens import Answers, Classmates, has_other_givens

if TYPE_CHECKING:
    from pandas import DataFrame

_ABSENT = "No answers were found."
_OTHER_GIVENS = "These answers are worked from other givens than this student's."


@dataclass
class _Result:
    """A row of the scores. Where there are no `marks`, the first of the notes says why."""

    submission: Submission | None
    marks: Marks | None
    notes: list[str]

    @property
    def rank(self) -> float:
        return -1.0 if self.marks is None else self.marks.score


def mark_class(
    exercises: Mapping[Any, Exercise], answers: DataFrame | StrPath, feedback: StrPath | None = None
) -> DataFrame:
    """Mark a folder of the forms' files, or a DataFrame with the ids and a column per blank.

    It gives a DataFrame with a row for every student, and the columns `score` and `causes`. The
    score is NaN for a student who is absent, or whose answers are for another's variant or for
    other givens. A column `notes` and a warning say so, and name whatever else cannot be placed.
    The folder `feedback` gets a page for each student.

    Of a student's several files or rows, the best counts. But a table that is indexed by student
    keeps its index, and each of its rows.
    """
    import pandas as pd

    if not hasattr(exercises, "items"):
        raise TypeError("exercises must map each student to their Exercise")
    roster, table = Roster(exercises), None
    if not roster.exercises:
        raise ValueError("exercises is empty, so there is nobody to mark")
    if isinstance(answers, (str, os.PathLike)):
        submissions, messages = read_folder(Path(answers).expanduser(), roster)
    elif isinstance(answers, pd.DataFrame):
        table = Table(answers, roster)
        submissions, messages = table.submissions, table.messages()
    else:
        raise TypeError("answers must be a DataFrame, as from pd.read_csv(path), or a folder")

    results = _marked(roster, submissions)
    best = _best_results(roster, results)
    if table is not None and table.ids.is_index:
        rows = [(_label(each), result) for each, result in zip(submissions, results)]
        rows += [(student, own) for student, own in best.items() if own.submission is None]
    else:
        unknown = [pair for pair in zip(submissions, results) if len(pair[0].students) != 1]
        rows = [*best.items(), *((_label(each), result) for each, result in unknown)]

    for label, result in rows:
        if result.submission is not None and result.notes:
            messages.append(f"{label}: {' '.join(result.notes)}")
    if absent := [str(student) for student, own in best.items() if own.submission is None]:
        messages.append(f"No answers from: {', '.join(absent)}.")
    if feedback is not None:
        outcomes = {student: _outcome(own) for student, own in best.items()}
        write_feedback(Path(feedback).expanduser(), outcomes)
    if messages:
        warnings.warn("mark_class:\n" + "\n".join(messages), stacklevel=2)
    name = None if table is None else table.ids.header or None
    index = pd.Index([label for label, _ in rows], name=name, tupleize_cols=False)
    return pd.DataFrame(_columns([result for _, result in rows]), index=index)


def _marked(roster: Roster, submissions: Sequence[Submission]) -> list[_Result]:
    names = dict.fromkeys(b.name for own in roster.exercises.values() for b in own.blanks)
    plain_names = {plain_name(name): name for name in names}
    numbers = [_numbers(each, plain_names) for each in submissions]
    classmates = Classmates(roster.exercises)
    for each, answers in zip(submissions, numbers):
        if len(each.students) == 1:
            classmates.add(each.students[0], answers)
    with np.errstate(all="ignore"):  # an answer may lead to inf, and then nothing follows from it
        return [_result(roster, classmates, *pair) for pair in zip(submissions, numbers)]


def _numbers(submission: Submission, names: Mapping[str, str]) -> Answers:
    """The answers that can be read, in the order of the blanks."""
    read = {plain_name(name): number_in(entry) for name, entry in submission.entries}
    return {name: n for plain, name in names.items() if (n := read.get(plain)) is not None}


def _result(roster: Roster, classmates: Classmates, each: Submission, answers: Answers) -> _Result:
    own = roster.exercises[each.students[0]] if len(each.students) == 1 else None
    source = each.made_for if each.has_other_givens else classmates.source_of(answers, own)
    fits = [] if source is None else [f"They fit the variant of {source}."]
    if own is None:
        could_be = " or ".join(map(repr, each.students))
        which = f"It could be {could_be}." if could_be else "No exercise has it."
        notes = ["The id is not known, so these answers are not marked.", which, *fits]
        return _Result(each, None, notes)
    if fits:
        return _Result(each, None, [_OTHER_GIVENS, *fits])
    if each.has_other_givens or has_other_givens(own, answers):
        hint = "Was the exercise made from the same arguments and id, with any zeros in front?"
        return _Result(each, None, [_OTHER_GIVENS, hint])
    marks, unknown = marked(own, each.entries)
    return _Result(each, marks, [*marks.notes, *unknown])


def _best_results(roster: Roster, results: Sequence[_Result]) -> dict[Student, _Result]:
    """One for every student. Anyone can hand in a file in another's name, so the best counts."""
    handed_in: dict[Student, list[tuple[str, _Result]]] = {each: [] for each in roster.exercises}
    for result in results:
        if result.submission is not None and len(result.submission.students) == 1:
            handed_in[result.submission.students[0]].append((result.submission.source, result))
    best = {}
    for student, own in handed_in.items():
        absent = "", _Result(None, None, [_ABSENT])
        source, best[student] = max(own, key=lambda pair: pair[1].rank, default=absent)
        if len(own) > 1:
            others = ", ".join(other for other, _ in own if other != source)
            kind = source.split()[0]
            best[student].notes.append(
                f"This student has another {kind} too: {others}. The best is {source}."
            )
    return best


def _outcome(result: _Result) -> Marks | str:
    """What the student is told. The other notes are for the teacher, and may name a classmate."""
    return result.notes[0] if result.marks is None else result.marks


def _label(submission: Submission) -> Student:
    label = submission.source if submission.label is None else submission.label
    return _as_text(label) if isinstance(label, str) and label not in submission.students else label


def _as_text(text: str) -> str:
    """A spreadsheet would run a cell such as =A1 as a formula, but not after an apostrophe."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _columns(results: Sequence[_Result]) -> dict[str, list[object]]:
    columns: dict[str, list[object]] = {
        "score": [math.nan if each.marks is None else each.marks.score for each in results],
        "causes": [[] if each.marks is None else each.marks.causes for each in results],
    }
    if any(each.notes for each in results):
        columns["notes"] = [_as_text(" ".join(each.notes)) for each in results]
    return columns
