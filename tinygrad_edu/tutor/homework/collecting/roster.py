"""This file says who is in a class, and what each of them hands in."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

from ..exercise import Exercise
from ..marking.reading import Entry
from ..typed import plain_id, plain_name

Student = Hashable  # an id, as the teacher has it


@dataclass
class Submission:
    """This is one row of a table, or one file, with a student's answers in it."""

    kind: Literal["row", "file"]
    location: int | str  # the row's number, or the file's path
    typed_id: Student  # as it was handed in, or None if its cell is empty
    students: list[Student]  # all those whom that id may mean
    entries: list[Entry]
    has_other_givens: bool = False  # a file's header can show that it is for another exercise
    made_for: Student | None = None  # the classmate who has that other exercise

    @property
    def source(self) -> str:
        """Words by which the teacher can find it, such as "row 3"."""
        return f"{self.kind} {self.location!r}"

    @property
    def has_one_owner(self) -> bool:
        """Whether its id means just one student, as it should."""
        return len(self.students) == 1


class Roster:
    """A roster has each student's exercise, and finds a student by an id as someone typed it."""

    def __init__(self, exercises: Iterable[tuple[Student, Exercise]]) -> None:
        self.exercises = dict(exercises)
        if not self.exercises:
            raise ValueError("exercises is empty, so there is nobody to mark")
        self._by_loose_id: dict[str, list[Student]] = {}
        names: dict[str, None] = {}
        for student, exercise in self.exercises.items():
            if not isinstance(exercise, Exercise):
                raise TypeError(
                    f"exercises must map each student to their Exercise, but {student!r} has a "
                    f"{type(exercise).__name__}"
                )
            self._by_loose_id.setdefault(loose_id(student), []).append(student)
            names.update(dict.fromkeys(blank.name for blank in exercise.blanks))
        self.blank_names = {plain_name(name): name for name in names}  # of all the exercises

    def students_called(self, typed: object) -> list[Student]:
        """Return the students whose id this may be. The number 7 may be "7" or "007"."""
        matches = self._by_loose_id.get(loose_id(typed), [])
        if isinstance(typed, str):  # text has lost no zeros, so an exact match settles it
            exact = [student for student in matches if plain_id(student) == plain_id(typed)]
            return exact or matches
        return matches


def loose_id(student: object) -> str:
    """Return an id without what a spreadsheet or a typist may change.

    >>> loose_id("S1001"), loose_id("007"), loose_id("7.0")
    ('s1001', '7', '7')
    """
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", plain_id(student).casefold())
