"""This file reads numbers, names and ids as people type them, and as spreadsheets save them.

The pages read numbers with `readNumber` in show/pages/shell/numbers.js, which takes the same steps
as `_number_in_text`. Change both: tests/tutor/test_answer_page.py compares them.
"""

from __future__ import annotations

import math
import re
import unicodedata
from decimal import Decimal
from numbers import Real
from typing import SupportsInt

_NO_ANSWER = ("", "-", "?", "nan", "n/a")
_DASHES = re.compile("[−‐‑‒–—﹣]")
_DECIMAL = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"  # as in -0.25, .25 or 2.5e-1
_FRACTION = re.compile(rf"(?P<numerator>{_DECIMAL})(?:/(?P<denominator>{_DECIMAL}))?", re.ASCII)
# This matches 1,234.5 and 1.234,5. The first separator is the one between the thousands.
_WITH_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([., ])\d{3}(\1\d{3})*(?!\1)[.,]\d+")


def read_number(cell: object) -> float | None:
    """Return the number in a cell, or None if it is empty. Raise a ValueError for anything else.

    >>> [read_number(cell) for cell in ("−0,25", " 1 / 4 ", "2.5 × 10^-1", "")]
    [-0.25, 0.25, 0.25, None]
    """
    if getattr(cell, "ndim", None) == 0 and hasattr(cell, "tolist"):  # one of NumPy's scalars
        cell = cell.tolist()
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):  # pandas' empty cells
        return None
    if hasattr(cell, "isoformat"):
        raise ValueError(f"{cell} is a date: a spreadsheet may have made it of a fraction")

    if isinstance(cell, str):
        number = _number_in_text(cell)
    elif isinstance(cell, bool) or not isinstance(cell, (int, Real, Decimal)):
        raise ValueError(f"{cell!r} is not a number")
    elif isinstance(cell, int):
        number = float(Decimal(cell))  # a huge int becomes inf, where `float` alone would raise
    else:
        number = float(cell)

    if math.isinf(number):
        raise ValueError(f"{cell!r} is infinite")
    return None if math.isnan(number) else number


def number_or_none(cell: object) -> float | None:
    """Return the number in a cell, or None if it is empty or cannot be read."""
    try:
        return read_number(cell)
    except ValueError:
        return None


def _number_in_text(typed: str) -> float:
    """Return the number that was typed, or NaN if the text says that there is no answer."""
    text = _tidied(typed)
    if text in _NO_ANSWER:
        return math.nan
    fraction = _FRACTION.fullmatch(text)
    if fraction:
        denominator = float(fraction["denominator"] or 1)
        if denominator != 0:
            return float(fraction["numerator"]) / denominator
    raise ValueError(f"{typed!r} is not one plain number: write it like -0.25 or 1/4")


def _tidied(text: str) -> str:
    """Respell a number as Python would. What would become another number, as `1 1/4`, stays."""
    # A raised digit is a power after 10. Anywhere else it must not join the digits before it.
    text = re.sub("(?<=10)(?=[⁻⁰¹²³⁴-⁹])", "^", text)
    text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞⁰¹²³⁴-⁹])", " ", text)

    # NFKC turns wide and raised digits into plain ones. The characters of "Cf" are invisible.
    text = unicodedata.normalize("NFKC", text)
    text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    text = _DASHES.sub("-", text).replace("⁄", "/")
    text = text.lower().strip().lstrip("'=≈").strip()

    # Once the separators of thousands are gone, any comma is a decimal comma.
    with_thousands = _WITH_THOUSANDS.fullmatch(text)
    if with_thousands:
        text = text.replace(with_thousands[1], "")
    text = text.replace(",", ".")
    text = re.sub(r"\s*[×x*·]\s*10\^\(?([+-]?\d+)\)?$", r"e\1", text)  # 2 × 10^-3 is 2e-3

    # Spaces may group decimals or surround a sign, but "1 2" is not 12.
    text = re.sub(r"\.(\d{3,} )+\d+$", lambda decimals: decimals[0].replace(" ", ""), text)
    return re.sub(r"(?<!\d)\s+|\s+(?![\d\s])", "", text)


def plain_name(name: object) -> str:
    """Return a blank's name in lower case, with one underscore for each gap.

    >>> plain_name(" Net H1 ")
    'net_h1'
    """
    text = unicodedata.normalize("NFKC", str(name))
    return re.sub(r"[\s_\ufeff]+", "_", text).strip("_").lower()


def plain_id(student: object) -> str:
    """Return an id as text. A spreadsheet may have turned "1001" into 1001, or into 1001.0."""
    is_whole = isinstance(student, Real) and math.isfinite(student) and student % 1 == 0
    if is_whole and isinstance(student, SupportsInt):
        return str(int(student))
    return unicodedata.normalize("NFC", str(student)).strip()
