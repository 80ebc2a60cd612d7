"""The small JSON file that a form downloads: a header, and the answers as they were typed."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..exercise import Exercise

FORMAT, VERSION = "tinygrad_edu answers", 1
MOST_BYTES = 1_000_000


class AnswerFile(NamedTuple):
    """What a file holds. `name` is what the student typed as their name or id, if anything."""

    variant: str
    fingerprint: str
    name: str
    answers: dict[str, object]


def header(exercise: Exercise) -> dict[str, str | int]:
    """What a file says about the exercise that it answers."""
    return {
        "format": FORMAT,
        "version": VERSION,
        "variant": exercise.variant,
        "fingerprint": fingerprint(exercise),
    }


def fingerprint(exercise: Exercise) -> str:
    """A hash of the givens and the blanks' names. No answer goes into it, so it gives none away."""
    givens = exercise.solutions.sheet.givens.values()
    # The last digits of a computed weight may differ from one machine to the next.
    numbers = [f"{number + 0.0:.9g}" for given in givens for number in given.flat]
    names = [blank.name for blank in exercise.blanks]
    return hashlib.sha256(json.dumps([numbers, names]).encode()).hexdigest()[:16]


def read_answer_file(path: Path) -> AnswerFile:
    """Read a form's file. A ValueError says what else it is."""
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
