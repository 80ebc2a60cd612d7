"""A folder of the forms' files: which of them can be read, and whose each is."""

from __future__ import annotations

import re
from pathlib import Path

from .answer_file import AnswerFile, fingerprint, read_answer_file
from .roster import Roster, Student, Submission, loosely


def read_folder(folder: Path, roster: Roster) -> tuple[list[Submission], list[str]]:
    """The students' files, and a message for each other file."""
    if not folder.exists():
        raise FileNotFoundError(f"there is no folder {folder}")
    if not folder.is_dir():
        raise TypeError(
            f"answers must be a DataFrame or a folder, and {folder} is a file. "
            "Read a table with pd.read_csv(path), and unpack an archive"
        )
    owners, submissions, messages = _Owners(roster), [], []
    for path in sorted(folder.rglob("*")):
        if not path.is_file() or path.name == ".DS_Store" or path.name.startswith("._"):
            continue  # macOS adds those two kinds to folders and archives
        name = path.relative_to(folder).as_posix()
        try:
            submissions.append(owners.submission(read_answer_file(path), name))
        except (ValueError, OSError) as error:
            messages.append(f"The file {name!r} is not marked: {error}.")
    return submissions, messages


class _Owners:
    """Tells whose a file is, by its header."""

    def __init__(self, roster: Roster) -> None:
        self.roster = roster
        self.fingerprints = {each: fingerprint(own) for each, own in roster.exercises.items()}
        self.by_variant: dict[str, list[Student]] = {}
        for student, exercise in roster.exercises.items():
            self.by_variant.setdefault(loosely(exercise.variant), []).append(student)

    def submission(self, file: AnswerFile, path: str) -> Submission:
        student = self._student(file, path)
        entries: list[tuple[object, object]] = list(file.answers.items())
        submission = Submission(f"file {path!r}", student, [student], entries)
        if file.fingerprint != self.fingerprints[student]:
            submission.has_other_givens = True
            submission.made_for = next(iter(self._with_givens_of(file)), None)
        return submission

    def _with_givens_of(self, file: AnswerFile) -> list[Student]:
        students = self.by_variant.get(loosely(file.variant), [])
        return [each for each in students if self.fingerprints[each] == file.fingerprint]

    def _student(self, file: AnswerFile, path: str) -> Student:
        if len(named := self.roster.called(file.name)) == 1:
            return named[0]
        owners = self._with_givens_of(file) or self.by_variant.get(loosely(file.variant), [])
        if not owners:
            raise ValueError(f"nobody in this class has its variant, {file.variant[:60]!r}")
        if len(owners) == 1:
            return owners[0]
        # Students who share an exercise differ only in what their files and folders are called.
        words = {*re.findall(r"[^\W_]+", path), *Path(path).with_suffix("").parts}
        in_path = {each for word in words for each in self.roster.called(word)}.intersection(owners)
        if len(in_path) != 1:
            raise ValueError("several students have its exercise, so put the id in the file's name")
        return in_path.pop()
