"""The small JSON file that a form downloads: a header, and the answers as they were typed."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .exercise import Exercise

FORMAT, VERSION = "tinygrad_edu answers", 1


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
