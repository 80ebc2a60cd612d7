"""Who is in a class, and what each of them hands in."""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

from ..exercise import Exercise
from ..typed import plain_id

Student = Hashable  # an id, as the teacher has it


@dataclass
class Submission:
    """A row or a file. `students` are those whose it may be, and so there should be just one."""

    source: str  # such as "row 3", for the teacher to find it by
    label: Student  # the id as it was handed in
    students: list[Student]
    entries: list[tuple[object, object]]  # names and answers, as they were typed
    has_other_givens: bool = False  # by a file's header
    made_for: Student | None = None  # the classmate who has those givens


class Roster:
    """Each student's exercise, and a way to find a student by an id as someone has typed it."""

    def __init__(self, exercises: Mapping[Any, Exercise]) -> None:
        self.exercises: dict[Student, Exercise] = dict(exercises.items())
        self._by_id: dict[str, list[Student]] = {}
        for student in self.exercises:
            self._by_id.setdefault(loosely(student), []).append(student)

    def called(self, typed: object) -> list[Student]:
        """The students whose id this may be."""
        matches = self._by_id.get(loosely(typed), [])
        if isinstance(typed, str):  # text has lost no zeros, so an exact match settles it
            return [each for each in matches if plain_id(each) == plain_id(typed)] or matches
        return matches


def loosely(student: object) -> str:
    """An id without what a spreadsheet or a typist may change: case, and zeros at either end."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", plain_id(student).casefold())
