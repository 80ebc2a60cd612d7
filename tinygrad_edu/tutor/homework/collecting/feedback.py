"""This file saves a page for each student, under a name that is safe on every system."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from ....sheet.writing.document import Document, Prose
from ....sheet.writing.markup import literal
from ..marking.report import Marks
from ..typed import plain_id
from .roster import Student

_LONGEST_STEM = 50  # letters, which may take four bytes each
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\w|lpt\w)(\..*)?", re.IGNORECASE)


def write_feedback(folder: Path, outcomes: Mapping[Student, Marks | str]) -> None:
    """Save each student's marks, or the reason why they have none."""
    for student, name in file_names(outcomes).items():
        outcome = outcomes[student]
        if isinstance(outcome, str):
            title = f"No marks for {literal(plain_id(student))}"
            Document(title, [Prose(f"{outcome} Please ask your teacher.")]).save(folder / name)
        else:
            outcome.save(folder / name)


def file_names(students: Iterable[Student]) -> dict[Student, str]:
    """Name each file by its student's id. If that is unsafe, use what is safe of it, and a hash.

    >>> list(file_names(["s1001", "../Ada"]).values())
    ['s1001.html', '_._Ada~fd3729cbfd.html']
    """
    stems = {student: _safe_stem(plain_id(student)) for student in students}
    counts = Counter(map(_without_case, stems.values()))
    names = {}
    for student, stem in stems.items():
        is_shared = counts[_without_case(stem)] > 1
        if is_shared or stem != plain_id(student):
            stem += "~" + hashlib.sha256(ascii(student).encode()).hexdigest()[:10]
        names[student] = f"{stem}.html"
    return names


def _safe_stem(student: str) -> str:
    """Return an id with _ for each character that a file's name cannot have or start with."""
    stem = re.sub(r"^\W|[^\w@. -]", "_", student)[:_LONGEST_STEM]
    if not stem or _RESERVED_ON_WINDOWS.fullmatch(stem):
        return f"_{stem}"
    return stem


def _without_case(stem: str) -> str:
    """Return a name as Windows and macOS compare it. They take Ada and ada for one file."""
    return unicodedata.normalize("NFKD", stem).upper().casefold()
