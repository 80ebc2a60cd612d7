"""This is the format of the small JSON file that a form downloads.

`file_header` gives its first four entries. `downloadAnswers` in show/pages/answer/answer.js adds
the other two:

    {"format": "tinygrad_edu answers", "version": 1, "variant": "s1001", "fingerprint": "9f86d0…",
     "name": "Ada", "answers": {"net_h1": "−0,25"}}
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from ..setting.questions import Questions

FORMAT = "tinygrad_edu answers"
VERSION = 1
MOST_BYTES = 1_000_000


class AnswerFile(NamedTuple):
    """This is what a form's file holds."""

    variant: str
    fingerprint: str
    name: str  # what the student typed as their name or id, if anything
    answers: dict[str, object]  # as they were typed


def file_header(questions: Questions, variant: str) -> dict[str, str | int]:
    """Return what a file says about the exercise that it answers."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "variant": variant,
        "fingerprint": fingerprint(questions),
    }


def fingerprint(questions: Questions) -> str:
    """Return a hash of the givens and the blanks' names. It holds no answer to give away."""
    givens = questions.solutions.sheet.givens.values()
    # Nine digits are kept, since the last few of a computed weight may differ between machines.
    numbers = [f"{number:z.9g}" for given in givens for number in given.flat]
    names = [blank.name for blank in questions.blanks]
    return hashlib.sha256(json.dumps([numbers, names]).encode()).hexdigest()[:16]


def read_answer_file(path: Path) -> AnswerFile:
    """Read a form's file. If it is something else, raise a ValueError that says what."""
    if path.stat().st_size > MOST_BYTES:
        raise ValueError("it is too large to be a form's file")
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        raise ValueError("it is damaged, or is not a form's file") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ValueError("it is not a form's file")
    if content.get("version") != VERSION:
        raise ValueError("it was made by another release of tinygrad_edu")
    match content:
        case {"variant": str(variant), "fingerprint": str(hashed), "answers": dict(answers)}:
            return AnswerFile(variant, hashed, str(content.get("name") or ""), answers)
    raise ValueError("it is damaged: its variant, its fingerprint or its answers are missing")
