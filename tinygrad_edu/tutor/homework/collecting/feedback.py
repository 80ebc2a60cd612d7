"""A page for each student, under a name that is safe on every system."""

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
_DEVICES = re.compile(r"(con|prn|aux|nul|com\w|lpt\w)(\..*)?", re.IGNORECASE)  # on Windows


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
    """The id itself where that is safe. Otherwise what is safe of it, and a hash of the whole.

    >>> list(file_names(["s1001", "../Ada"]).values())
    ['s1001.html', '_._Ada~fd3729cbfd.html']
    """
    stems = {student: _stem(plain_id(student)) for student in students}
    counts, names = Counter(map(_folded, stems.values())), {}
    for student, stem in stems.items():
        if stem != plain_id(student) or counts[_folded(stem)] > 1:
            stem += "~" + hashlib.sha256(ascii(student).encode()).hexdigest()[:10]
        names[student] = f"{stem}.html"
    return names


def _stem(student: str) -> str:
    stem = re.sub(r"^\W|[^\w@. -]", "_", student)[:_LONGEST_STEM]
    return f"_{stem}" if not stem or _DEVICES.fullmatch(stem) else stem


def _folded(stem: str) -> str:
    """Windows and macOS take Ada.html and ada.html for one file."""
    return unicodedata.normalize("NFKD", stem).upper().casefold()
