"""Every formula is written in a small markup. These functions write it and print it.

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

from ...support.tables import Array
from ...support.text import abridged
from . import tree
from .mathml import MathML, with_punctuation_tied
from .printer import print_prose
from .text import Markdown, SimpleHtml, Text
from .tree import DOLLAR, END, GAP, LITERAL

BLANK = tree.BLANK
_LONGEST_LABEL = 60
_MOST_IN_A_MATRIX = 8  # A matrix with more rows or columns has its middle left out.
# Unicode has these categories for control characters, line breaks and what is no character.
_UNPRINTABLE = ("Cc", "Cs", "Cn", "Zl", "Zp")
_BEFORE_PUNCTUATION = re.compile(r"\$[.,;:)]")
_TEXT = Text()
_MARKDOWN = Markdown()
_SIMPLE_HTML = SimpleHtml()
_MATHML = MathML()


def printable(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Return a user's text on one line, with control characters spelled out. Long text is cut."""
    shown = ""
    for char in str(text)[: longest + 1]:
        if unicodedata.category(char) in _UNPRINTABLE:
            shown += ascii(char).strip("'")
        else:
            shown += char
    if len(shown) > longest:
        return shown[: longest - 1] + "…"
    return shown


def literal(text: object, longest: int = _LONGEST_LABEL) -> str:
    """Return a user's text as markup that stays text in every format."""
    return LITERAL + printable(text, longest).replace("$", DOLLAR) + END


def number(x: float, digits: int = 4) -> str:
    """Write `x` to that many significant digits, so that nothing but 0 looks like 0.

    >>> number(0.59327), number(1e-6), number(12497500.0), number(-0.0)
    ('0.5933', '1e-06', '12497500', '0')
    """
    if 10**digits - 1 < abs(x) < 1e9:  # A whole number is easier to read than 1.25e+07.
        return f"{x:.0f}"
    return f"{x + 0.0:.{digits}g}"  # Adding 0.0 turns −0.0 into 0.0.


def factor(x: float, digits: int = 4) -> str:
    """Write `x` as `number` does, but in brackets if it is negative."""
    return f"({number(x, digits)})" if x < 0 else number(x, digits)


def fraction(numerator: str, denominator: str) -> str:
    """Write a fraction. Each part comes with the brackets that it would need on one line.

    >>> to_text(fraction("(a + b)", "2")), to_text(fraction("1", "3"))
    ('(a + b) / 2', '1/3')
    """
    if numerator.isdecimal() and denominator.isdecimal():
        return f"⟪{numerator}∕{denominator}⟫"
    return f"⟪{numerator} ∕ {denominator}⟫"


def gap(name: str) -> str:
    """Write a gap for a number that a page fills in. In MathML it is `<mn data-gap="name">`."""
    if not re.fullmatch(r"[\w ]+", name):
        raise ValueError(f"a gap's name may have only letters, digits, _ and spaces, not {name!r}")
    return GAP + name + END


def matrix(array: Array, digits: int = 4) -> str:
    """Write a vector or a matrix, with the middle left out if it is large."""

    def row(numbers: Array) -> str:
        return abridged(len(numbers), lambda i: number(numbers[i], digits), ", ", _MOST_IN_A_MATRIX)

    if array.ndim == 1:
        return f"⟦{row(array)}⟧"
    rows = abridged(len(array), lambda i: row(array[i]), "; ", _MOST_IN_A_MATRIX)
    return f"⟦{rows};⟧"


def to_text(markup: str) -> str:
    """Print markup as plain text.

    >>> to_text("$δ_{k} · x^{2}$ for " + literal("w_{ji}"))
    'δ_k · x² for w_{ji}'
    """
    return print_prose(markup, _TEXT, _TEXT)


def to_markdown(markup: str) -> str:
    """Print markup as Markdown that needs no maths extension."""
    return print_prose(markup, _MARKDOWN, _MARKDOWN)


def to_html(prose: str) -> str:
    """Print prose as an HTML fragment, in which each formula is MathML.

    >>> to_html("Let $x$ be small.")
    'Let <math><mi>x</mi></math> be small.'
    """
    text = print_prose(prose, _SIMPLE_HTML, _MATHML)
    return with_punctuation_tied(text) if _BEFORE_PUNCTUATION.search(prose) else text


def to_mathml(formula: str) -> str:
    """Print a formula that has no `$` signs around it as an HTML fragment."""
    return to_html(f"${formula}$")


def to_simple_html(markup: str, escape: Callable[[str], str] = html.escape) -> str:
    """Print markup as HTML with `<sub>` and `<sup>`, for Graphviz, SVG and Moodle.

    Users' text goes through `escape`.
    """
    printer = _simple_html(escape)
    return print_prose(markup, printer, printer)


@functools.lru_cache(16)
def _simple_html(escape: Callable[[str], str]) -> SimpleHtml:
    """Return the same printer each time, since templates are cached for each printer."""
    return SimpleHtml(escape)
