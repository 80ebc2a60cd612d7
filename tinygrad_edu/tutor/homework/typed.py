"""Numbers and names as people type them, and as spreadsheets save them."""

from __future__ import annotations

import math
import re
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import Any

_DASHES = re.compile("[−‐‑‒–—﹣]")
_UNSIGNED = r"(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_FRACTION = re.compile(rf"([+-]?{_UNSIGNED})(?:/([+-]?{_UNSIGNED}))?", re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*(?!\1)[.,]\d+")


def read_number(cell: Any) -> float | None:
    """The number in a cell, or None if it is empty. A ValueError says why it has neither.

    >>> [read_number(cell) for cell in ("−0,25", " 1 / 4 ", "2.5 × 10^-1", "")]
    [-0.25, 0.25, 0.25, None]
    """
    cell = cell.tolist() if getattr(cell, "ndim", None) == 0 else cell
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if hasattr(cell, "isoformat"):
        raise ValueError(f"{cell} is a date: a spreadsheet may have made it of a fraction")
    if isinstance(cell, (Real, Decimal)) and not isinstance(cell, bool):
        number = float(Decimal(cell) if isinstance(cell, int) else cell)  # a huge int becomes inf
        if math.isnan(number):
            return None
    elif not isinstance(cell, str):
        raise ValueError(f"{cell!r} is not a number")
    elif (text := _plain(cell)) in ("", "-", "?", "nan", "n/a"):
        return None
    elif (parts := _FRACTION.fullmatch(text)) and float(parts[2] or 1):
        number = float(parts[1]) / float(parts[2] or 1)
    else:
        raise ValueError(f"{cell!r} is not one plain number: write it like -0.25 or 1/4")
    if math.isinf(number):
        raise ValueError(f"{cell!r} is infinite")
    return number


def _plain(text: str) -> str:
    """Whatever would become another number by being tidied, such as `1 1/4`, is left unreadable."""
    text = re.sub("(?<=10)(?=[⁻⁰¹²³⁴-⁹])", "^", text)
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞⁰¹²³⁴-⁹])", " ", text)
    text = "".join(
        c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf"
    )
    text = _DASHES.sub("-", text).replace("⁄", "/").lower().strip().lstrip("'=≈").strip()
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    text = re.sub(r"\s*[×x*·]\s*10\^\(?([+-]?\d+)\)?$", r"e\1", text.replace(",", "."))
    text = re.sub(r"\.(\d{3,} )+\d+$", lambda digits: digits[0].replace(" ", ""), text)
    return re.sub(r"(?<!\d)\s+|\s+(?![\d\s])", "", text)


def may_be_thousands(cell: Any) -> bool:
    """Whether this is like `1,234`, which some write for a number above a thousand."""
    return isinstance(cell, str) and bool(re.fullmatch(r"\s*\D?[1-9]\d{0,2},\d{3}\s*", cell))


def plain_name(name: Any) -> str:
    """A blank's name, whatever its case and its spacing."""
    return re.sub(r"[\s_\ufeff]+", "_", unicodedata.normalize("NFKC", str(name))).strip("_").lower()


def plain_id(student: Any) -> str:
    """An id as text. A spreadsheet may have turned "1001" into 1001, or into 1001.0."""
    if isinstance(student, Real) and math.isfinite(student) and student == int(student):  # type: ignore[call-overload]
        return str(int(student))  # type: ignore[call-overload]
    return unicodedata.normalize("NFC", str(student)).strip()
