"""Marking a whole class from a spreadsheet."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Mapping
from typing import Any

from .exercise import Exercise
from .marking import marked
from .typed import plain_id, plain_name


def mark_class(exercises: Mapping[Any, Exercise], answers: Any) -> Any:
    """Mark a DataFrame that is indexed by student, and has a column per blank.

    It gives a DataFrame with that index, and the columns `score` and `causes`. If a cell, a name or
    a student cannot be placed, a column `notes` and a warning say so, and the rest is marked.
    """
    if not hasattr(exercises, "items"):
        raise TypeError("exercises must map each student to their Exercise")
    if not hasattr(answers, "itertuples"):
        raise TypeError("answers must be a DataFrame, as from pd.read_csv(path, index_col=0)")
    students: dict[str, list[Any]] = {}
    for student, _ in exercises.items():
        students.setdefault(_loosely(student), []).append(student)
    rows: list[tuple[float, list[str], list[str]]] = []
    seen, messages = set(), _absent_columns(exercises, answers)
    for student, cells in zip(answers.index, answers.to_numpy(dtype=object)):
        matches = students.get(_loosely(student), [])
        if isinstance(student, str):  # text has lost no zeros, so an exact match settles it
            matches = [each for each in matches if plain_id(each) == plain_id(student)] or matches
        if len(matches) == 1:
            report, unknown = marked(exercises[matches[0]], zip(answers.columns, cells))
            again = ["This student has another row too."] if matches[0] in seen else []
            rows.append((report.score, report.causes, [*report.notes, *unknown, *again]))
            seen.add(matches[0])
        else:
            which = (
                f"It could be {' or '.join(map(repr, matches))}"
                if matches
                else "No exercise has it"
            )
            rows.append(
                (math.nan, [], [f"The id is not known, so the row is not marked. {which}."])
            )
        messages += [f"{student}: {note}" for note in rows[-1][2]]
    if absent := [str(student) for student, _ in exercises.items() if student not in seen]:
        hint = "" if seen else " Is the table indexed by student, as by .set_index(column)?"
        messages.append(f"No answers from: {', '.join(absent)}.{hint}")
    if messages:
        warnings.warn("mark_class:\n" + "\n".join(messages), stacklevel=2)
    columns = {"score": [row[0] for row in rows], "causes": [row[1] for row in rows]}
    if any(row[2] for row in rows):
        columns["notes"] = [" ".join(row[2]) for row in rows]
    return type(answers)(columns, index=answers.index)


def _absent_columns(exercises: Mapping[Any, Exercise], answers: Any) -> list[str]:
    """A blank with no column costs the whole class its mark, which is seldom meant."""
    names = dict.fromkeys(b.name for _, exercise in exercises.items() for b in exercise.blanks)
    columns = set(map(plain_name, answers.columns))
    absent = [name for name in names if plain_name(name) not in columns]
    if absent and len(absent) == len(names):
        return [
            f"No column has a blank's name, such as {absent[0]}. Give pd.read_csv the file's "
            'separator, as in sep=";", and skiprows= for any lines above the names.'
        ]
    return [f"No column for {', '.join(absent)}, so nobody earns marks there."] if absent else []


def _loosely(student: Any) -> str:
    """An id without what a spreadsheet or a typist may change: case, and zeros at either end."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", plain_id(student).casefold())
