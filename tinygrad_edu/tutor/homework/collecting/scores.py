"""`mark_class` marks a whole class, from a folder of the forms' files or from a table."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ....support.errors import missing_extra
from ....support.files import StrPath
from ..exercise import Exercise, questions_of
from ..marking.report import Marks, mark_answers
from ..typed import number_or_none, plain_name
from .feedback import write_feedback
from .from_folder import read_folder
from .from_table import AnswerTable
from .roster import Roster, Student, Submission
from .wrong_givens import AnswersByName, Classmates, has_other_givens

if TYPE_CHECKING:
    from pandas import DataFrame

StudentId = TypeVar("StudentId", bound=Hashable)

_ABSENT = "No answers were found."
_UNKNOWN_ID = "The id is not known, so these answers are not marked."
_OTHER_GIVENS = "These answers are worked from other givens than this student's."


@dataclass
class _Result:
    """This is one row of the scores."""

    label: Student  # what the row is listed under
    submission: Submission | None  # None for a student who is absent
    outcome: Marks | str  # the student sees this: their marks, or the reason why they have none
    for_teacher: list[str] = field(default_factory=list)  # these notes may name a classmate

    @property
    def score(self) -> float:
        return math.nan if isinstance(self.outcome, str) else self.outcome.score

    @property
    def causes(self) -> list[str]:
        return [] if isinstance(self.outcome, str) else self.outcome.causes

    @property
    def notes(self) -> str:
        for_student = [self.outcome] if isinstance(self.outcome, str) else self.outcome.notes
        return " ".join(for_student + self.for_teacher)


def mark_class(
    exercises: Mapping[StudentId, Exercise],
    answers: DataFrame | StrPath,
    feedback: StrPath | None = None,
) -> DataFrame:
    """Mark a whole class, and return a DataFrame with each student's `score` and `causes`.

    `exercises` maps each student's id to their exercise. `answers` is a folder of the files that
    the forms download, or a DataFrame with the ids and a column for each blank. The folder
    `feedback` gets a page for each student.

    The score runs from 0 to 1. It is NaN for a student who is absent, or whose answers are for
    another's variant or for other givens. A column `notes` and a warning say so, and name whatever
    else cannot be placed.

    Of a student's several files or rows, the best counts. But a table that is indexed by student
    keeps its index, and each of its rows.
    """
    try:
        import pandas as pd
    except ImportError as error:
        raise missing_extra("mark_class", "pandas", "demos") from error

    if not hasattr(exercises, "items"):
        raise TypeError("exercises must map each student to their Exercise")
    roster = Roster(exercises.items())
    table = None
    if isinstance(answers, (str, os.PathLike)):
        submissions, messages = read_folder(Path(answers).expanduser(), roster)
    elif isinstance(answers, pd.DataFrame):
        table = AnswerTable(answers, roster)
        submissions = table.submissions
        messages = table.messages()
    else:
        raise TypeError("answers must be a DataFrame, as from pd.read_csv(path), or a folder")

    results = _mark_all(roster, submissions)
    best = _best_of_each_student(roster, submissions, results)
    absent = [result for result in best.values() if result.submission is None]
    if table is not None and table.ids.is_index:
        rows = results + absent
    else:
        rows = [replace(result, label=student) for student, result in best.items()]
        rows += [result for each, result in zip(submissions, results) if not each.has_one_owner]

    if feedback is not None:
        outcomes = {student: result.outcome for student, result in best.items()}
        write_feedback(Path(feedback).expanduser(), outcomes)
    for row in rows:
        if row.submission is not None and row.notes:
            messages.append(f"{row.label}: {row.notes}")
    if absent:
        messages.append(f"No answers from: {', '.join(str(row.label) for row in absent)}.")
    if messages:
        warnings.warn("mark_class:\n" + "\n".join(messages), stacklevel=2)
    return _as_data_frame(rows, index_name="" if table is None else table.ids.header)


def _mark_all(roster: Roster, submissions: Sequence[Submission]) -> list[_Result]:
    """Return a result for each submission."""
    all_answers = [_readable_answers(roster, submission) for submission in submissions]
    classmates = Classmates(roster.exercises)
    for submission, answers in zip(submissions, all_answers):
        if submission.has_one_owner:
            classmates.remember(submission.students[0], answers)
    with np.errstate(all="ignore"):  # an answer may lead to inf, and then nothing follows from it
        return [
            _mark_one(roster, classmates, submission, answers)
            for submission, answers in zip(submissions, all_answers)
        ]


def _readable_answers(roster: Roster, submission: Submission) -> AnswersByName:
    """Return the answers that are numbers, in the order of the blanks."""
    typed = {plain_name(name): answer for name, answer in submission.entries}
    answers = {}
    for plain, name in roster.blank_names.items():
        number = number_or_none(typed.get(plain))
        if number is not None:
            answers[name] = number
    return answers


def _mark_one(
    roster: Roster, classmates: Classmates, submission: Submission, answers: AnswersByName
) -> _Result:
    """Mark a submission, unless its student is unknown or it was worked from other givens."""
    label = _label_of(submission)
    exercise = roster.exercises[submission.students[0]] if submission.has_one_owner else None
    if submission.has_other_givens:
        classmate = submission.made_for
    else:
        classmate = classmates.whose_variant_fits(answers, exercise)
    whose_variant = [] if classmate is None else [f"They fit the variant of {classmate}."]

    if exercise is None:
        could_be = " or ".join(map(repr, submission.students))
        whose_id = f"It could be {could_be}." if could_be else "No exercise has it."
        return _Result(label, submission, _UNKNOWN_ID, [whose_id, *whose_variant])
    if classmate is not None:
        return _Result(label, submission, _OTHER_GIVENS, whose_variant)
    if submission.has_other_givens or has_other_givens(exercise, answers):
        hint = "Was the exercise made from the same arguments and id, with any zeros in front?"
        return _Result(label, submission, _OTHER_GIVENS, [hint])
    questions = questions_of(exercise)
    marks, unknown_names = mark_answers(questions, exercise.variant, submission.entries)
    return _Result(label, submission, marks, unknown_names)


def _best_of_each_student(
    roster: Roster, submissions: Sequence[Submission], results: Sequence[_Result]
) -> dict[Student, _Result]:
    """Return a result for every student. Anyone can use another's name, so the best one counts."""
    handed_in: dict[Student, list[int]] = {student: [] for student in roster.exercises}
    for at, submission in enumerate(submissions):
        if submission.has_one_owner:
            handed_in[submission.students[0]].append(at)

    def score_at(at: int) -> float:
        return -1 if math.isnan(results[at].score) else results[at].score

    best = {}
    for student, positions in handed_in.items():
        if not positions:
            best[student] = _Result(student, None, _ABSENT)
            continue
        best_at = max(positions, key=score_at)
        best[student] = results[best_at]
        if len(positions) > 1:
            chosen = submissions[best_at]
            others = ", ".join(submissions[at].source for at in positions if at != best_at)
            best[student].for_teacher.append(
                f"This student has another {chosen.kind} too: {others}. "
                f"The best is {chosen.source}."
            )
    return best


def _label_of(submission: Submission) -> Student:
    """Return the id as it was handed in. If there is none, say where the submission is."""
    label = submission.source if submission.typed_id is None else submission.typed_id
    if isinstance(label, str) and label not in submission.students:
        return _safe_in_spreadsheet(label)
    return label


def _safe_in_spreadsheet(text: str) -> str:
    """Put an apostrophe before text such as =A1, which a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _as_data_frame(rows: Sequence[_Result], index_name: str) -> DataFrame:
    import pandas as pd

    columns: dict[str, list[object]] = {
        "score": [row.score for row in rows],
        "causes": [row.causes for row in rows],
    }
    if any(row.notes for row in rows):
        columns["notes"] = [_safe_in_spreadsheet(row.notes) for row in rows]
    index = pd.Index([row.label for row in rows], name=index_name or None, tupleize_cols=False)
    return pd.DataFrame(columns, index=index)
