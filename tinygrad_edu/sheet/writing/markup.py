"""The small markup in which every formula is written: how to write it, and how to print it.

Markup is Unicode text with `_{…}` and `^{…}`, which may nest. In prose, formulas stand between `$`
signs. A superscript that starts with a space is an index, and no power. An operator has a space on
each side, and a sign has none. `⟦1, 2; 3, 4;⟧` is a matrix, and `∂y/∂x` is set as a fraction.
A user's text goes in through `literal`, and no printer ever reads it as markup.
"""

from __future__ import annotations

import functools
import html
import re
import unicodedata
from collections.abc import Callable
from typing import TYPE_CHECKING

from ...support.text import abridged
from . import tree
from .mathml import MathML, with_punctuation_tied
from .printer import printed
from .text import Markdown, SimpleHtml, Text
from .tree import DOLLAR, END, GAP, LITERAL

if TYPE_CHECKING:
    import numpy as np

BLANK = tree.BLANK
_LONGEST_LABEL = 60
_BEFORE_PUNCTUATION = re.compile(r"\$[.,;:)]")
_TEXT, _MARKDOWN, _SIMPLE_HTML, _MATHML = Text(), Markdown(), SimpleHtml(), MathML()


def printable(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text on one line, with control characters spelled out, cut if it is very long."""
    shown = "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Cn", "Zl", "Zp") else char
        for char in str(text)[: longest + 1]
    )
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def literal(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text, as markup that stays text in every format."""
    return LITERAL + printable(text, longest).replace("$", DOLLAR) + END


def number(x: float, digits: int = 4) -> str:
    """`x` to that many significant digits, so that nothing but 0 looks like 0.

    >>> number(0.59327), number(1e-6), number(12497500.0), number(-0.0)
    ('0.5933', '1e-06', '12497500', '0')
    """
    return f"{x:.0f}" if 10**digits - 1 < abs(x) < 1e9 else f"{x + 0.0:.{digits}g}"


def factor(x: float, digits: int = 4) -> str:
    """Like `number`, in brackets if it is negative."""
    return f"({number(x, digits)})" if x < 0 else number(x, digits)


def fraction(numerator: str, denominator: str) -> str:
    """A fraction. Each part comes with the brackets that it would need on one line.

    >>> to_text(fraction("(a + b)", "2")), to_text(fraction("1", "3"))
    ('(a + b) / 2', '1/3')
    """
    if numerator.isdecimal() and denominator.isdecimal():
        return f"⟪{numerator}∕{denominator}⟫"
    return f"⟪{numerator} ∕ {denominator}⟫"


def gap(name: str) -> str:
    """A number that a page fills in. In MathML it is `<mn data-gap="name">`."""
    if not re.fullmatch(r"[\w ]+", name):
        raise ValueError(f"a gap's name may have only letters, digits, _ and spaces, not {name!r}")
    return GAP + name + END


def matrix(array: np.ndarray, digits: int = 4) -> str:
    """A flat array, or one of rows, with the middle left out if it is large."""

    def row(numbers: np.ndarray) -> str:
        return abridged(len(numbers), lambda i: number(numbers[i], digits), ", ", 8)

    if array.ndim == 1:
        return f"⟦{row(array)}⟧"
    return f"⟦{abridged(len(array), lambda i: row(array[i]), '; ', 8)};⟧"


def to_text(markup: str) -> str:
    """Plain text.

    >>> to_text("$δ_{k} · x^{2}$ for " + literal("w_{ji}"))
    'δ_k · x² for w_{ji}'
    """
    return printed(markup, _TEXT, _TEXT)


def to_markdown(markup: str) -> str:
    """Markdown that needs no maths extension."""
    return printed(markup, _MARKDOWN, _MARKDOWN)


def to_html(prose: str) -> str:
    """An HTML fragment, in which each formula is MathML.

    >>> to_html("Let $x$ be small.")
    'Let <math><mi>x</mi></math> be small.'
    """
    text = printed(prose, _SIMPLE_HTML, _MATHML)
    return with_punctuation_tied(text) if _BEFORE_PUNCTUATION.search(prose) else text


def to_mathml(formula: str) -> str:
    """An HTML fragment for a formula that has no `$` signs around it."""
    return to_html(f"${formula}$")


def to_simple_html(markup: str, escape: Callable[[str], str] = html.escape) -> str:
    """HTML with `<sub>` and `<sup>`, for Graphviz, SVG and Moodle. `escape` is for users' text."""
    printer = _simple_html(escape)
    return printed(markup, printer, printer)


_simple_html = functools.lru_cache(16)(SimpleHtml)  # a printer's templates are cached with it
