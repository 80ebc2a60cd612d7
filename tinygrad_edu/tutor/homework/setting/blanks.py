"""A blank is one number that a student must find. Its name can be typed on any keyboard."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from ....sheet.writing.markup import to_text


@dataclass(frozen=True, repr=False)
class Blank:
    """One number for a student to find. `name` is printed beside it, and `value` is not rounded.

    In a network, `kind` is "net", "out", "error", "slope", "delta", "change", "move" or "weight".
    `place` is (layer, unit), or (layer, unit, input) with None as a bias's input, or () for an
    error. `step` is the update that it belongs to, and `pattern` is its row, or None if it is for
    the whole step. All of these count from 0.

    In a graph, `kind` is "value" or "gradient", and `place` is (the node's name,).
    """

    name: str
    kind: str
    place: tuple[int | str | None, ...]
    value: float
    step: int = 0
    pattern: int | None = None

    def __repr__(self) -> str:
        return f"Blank({self.name!r}, {self.kind!r}, {self.place})"


def ascii_name(symbol: str, stand_in: str) -> str:
    """Return a symbol as a name that any keyboard and any spreadsheet can hold.

    Greek letters are spelled out. A word in any other script gives way to the `stand_in`.

    >>> ascii_name("∂C/∂θ^{ 2}_{1}", "b"), ascii_name("сумма_{h1}", "net")
    ('dC_dtheta2_1', 'net_h1')
    """
    text = re.sub(r"\^[\[(]?", "", to_text(symbol))  # w^(2) becomes w2), and in the end w2
    if not text.isascii():
        text = "".join(map(_spelled_out, unicodedata.normalize("NFKD", text)))
        text = re.sub(r"[^\W\x00-\x7f]+", stand_in, text)  # these letters are still not ASCII
    return re.sub(r"[\W_]+", "_", text).strip("_") or stand_in


def _spelled_out(char: str) -> str:
    """Return "delta" for δ, "d" for Δ and ∂, nothing for an accent, and else the character."""
    if char in "Δ∂":
        return "d"
    if unicodedata.category(char).startswith("M"):
        return ""
    unicode_name = unicodedata.name(char, "")  # such as "GREEK SMALL LETTER DELTA"
    if not unicode_name.startswith("GREEK ") or not char.isalpha():
        return char
    letter = unicode_name.split()[-1].replace("LAMDA", "LAMBDA")  # Unicode has its own spelling
    return letter.capitalize() if char.isupper() else letter.lower()
