"""This file reads a folder of the forms' files, and finds out whose each of them is."""

from __future__ import annotations

import re
from pathlib import Path

from ..exercise import questions_of
from .answer_file import AnswerFile, fingerprint, read_answer_file
from .roster import Roster, Student, Submission, loose_id


def read_folder(folder: Path, roster: Roster) -> tuple[list[Submission], list[str]]:
    """Return a submission for each student's file, and a message for each other file."""
    if not folder.exists():
        raise FileNotFoundError(f"there is no folder {folder}")
    if not folder.is_dir():
        raise TypeError(
            f"answers must be a DataFrame or a folder, and {folder} is a file. "
            "Read a table with pd.read_csv(path), and unpack an archive"
        )
    owners = _FileOwners(roster)
    submissions = []
    messages = []
    for path in sorted(folder.rglob("*")):
        is_added_by_macos = path.name == ".DS_Store" or path.name.startswith("._")
        if is_added_by_macos or not path.is_file():
            continue
        name = path.relative_to(folder).as_posix()
        try:
            submissions.append(owners.submission(read_answer_file(path), name))
        except (ValueError, OSError) as error:
            messages.append(f"The file {name!r} is not marked: {error}.")
    return submissions, messages


class _FileOwners:
    """This tells whose a file is, by the name typed in it, by its header, or by its path."""

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._fingerprints: dict[Student, str] = {}
        # Each of these has a dict of students, which keeps their order and is quick to search.
        self._by_variant: dict[str, dict[Student, None]] = {}
        self._by_header: dict[tuple[str, str], dict[Student, None]] = {}
        for student, exercise in roster.exercises.items():
            variant = loose_id(exercise.variant)
            self._fingerprints[student] = fingerprint(questions_of(exercise))
            self._by_variant.setdefault(variant, {})[student] = None
            self._by_header.setdefault((variant, self._fingerprints[student]), {})[student] = None

    def submission(self, file: AnswerFile, path: str) -> Submission:
        """Return the file as its owner's submission. Raise a ValueError if the owner is unclear."""
        made_for = self._by_header.get((loose_id(file.variant), file.fingerprint), {})
        candidates = made_for or self._by_variant.get(loose_id(file.variant), {})
        student = self._owner(file, path, candidates)
        submission = Submission("file", path, student, [student], list(file.answers.items()))
        if file.fingerprint != self._fingerprints[student]:
            submission.has_other_givens = True
            submission.made_for = next(iter(made_for), None)
        return submission

    def _owner(self, file: AnswerFile, path: str, candidates: dict[Student, None]) -> Student:
        named = self._roster.students_called(file.name)
        if len(named) == 1:
            return named[0]
        if not candidates:
            raise ValueError(f"nobody in this class has its variant, {file.variant[:60]!r}")
        if len(candidates) == 1:
            return next(iter(candidates))

        # Students who share an exercise differ only in what their files and folders are called.
        words = {*re.findall(r"[^\W_]+", path), *Path(path).with_suffix("").parts}
        in_path: set[Student] = set()
        for word in words:
            in_path.update(
                each for each in self._roster.students_called(word) if each in candidates
            )
        if len(in_path) != 1:
            raise ValueError("several students have its exercise, so put the id in the file's name")
        return in_path.pop()
