"""The small markup in which every formula is written, and its text, Markdown and HTML forms.

Markup is Unicode text with `_{…}` and `^{…}`. In prose, formulas stand between `$` signs.
A superscript that starts with a space is an index, and no power. `⟦1, 2; 3, 4;⟧` is a matrix.
A user's text goes in through `literal`, and no renderer ever reads it as markup.
"""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from ...support.text import abridged

BLANK = "□"  # where a learner writes the answer
_OPEN, _CLOSE = "\x02", "\x03"  # `printable` lets neither through
_LITERAL = re.compile(f"{_OPEN}(.*?){_CLOSE}")
_SCRIPT = re.compile(r"([_^])\{([^{}]*)\}")
MATRIX = re.compile("⟦(.*?)⟧")
_LONGEST_LABEL = 60


def printable(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text on one line, with control characters spelled out, cut if it is very long."""
    shown = "".join(
        ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs", "Cn", "Zl", "Zp") else char
        for char in str(text)[: longest + 1]
    )
    return shown if len(shown) <= longest else shown[: longest - 1] + "…"


def literal(text: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text, as markup that stays text in every format."""
    return _OPEN + printable(text, longest) + _CLOSE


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
    """Each has the brackets that it would need on one line."""
    return f"{numerator} / {denominator}"


def matrix(array: Any, digits: int = 4) -> str:
    """A flat array, or one of rows, with the middle left out if it is large."""

    def row(numbers: Any) -> str:
        return abridged(len(numbers), lambda i: number(numbers[i], digits), ", ", 8)

    if array.ndim == 1:
        return f"⟦{row(array)}⟧"
    return f"⟦{abridged(len(array), lambda i: row(array[i]), '; ', 8)};⟧"


def cells(content: str) -> list[list[str]]:
    """The rows of what stands between a matrix's brackets."""
    return [row.split(", ") for row in content.rstrip(";").split("; ")]


def render(markup: str, own: Callable[[str], str], users: Callable[[str], str]) -> str:
    """Convert the markup itself with `own`, and each literal with `users`."""
    literals = iter(_LITERAL.findall(markup))
    converted = own(_LITERAL.sub(_OPEN, markup))
    return re.sub(_OPEN, lambda _: users(next(literals)), converted)


def to_text(markup: str) -> str:
    """Plain text.

    >>> to_text("$δ_{k} · x^{2}$ for " + literal("w_{ji}"))
    'δ_k · x² for w_{ji}'
    """
    return render(markup, _own_text, str)


def to_html(markup: str, escape: Callable[[str], str] = html.escape) -> str:
    """An HTML fragment."""
    return render(markup, _own_html, escape)


def to_markdown(markup: str) -> str:
    """Markdown that needs no maths extension."""
    return render(markup, lambda own: _escape_markdown(_own_text(own), _ACTIVE), _escape_markdown)


def _own_text(markup: str) -> str:
    def script(match: re.Match[str]) -> str:
        mark, content = match.groups()
        if mark == "^" and content in ("2", "3"):
            return "²" if content == "2" else "³"
        content = content.strip()
        is_sum = re.search("^[^[(].*[ +−]", content)
        return (
            f"{mark}({content})" if is_sum or (mark == "^" and " " in content) else mark + content
        )

    def nested(match: re.Match[str]) -> str:
        rows = ", ".join(f"[{', '.join(row)}]" for row in cells(match[1]))
        return f"[{rows}]" if match[1].endswith(";") else rows

    return _SCRIPT.sub(script, MATRIX.sub(nested, markup)).replace("$", "").replace(BLANK, "_" * 12)


def _own_html(markup: str) -> str:
    def script(match: re.Match[str]) -> str:
        tag = "sub" if match[1] == "_" else "sup"
        return f"<{tag}>{match[2].strip()}</{tag}>"

    def table(match: re.Match[str]) -> str:
        rows = ("".join(_CELL.format(cell) for cell in row) for row in cells(match[1]))
        return _TABLE.format("".join(f'<span style="display: table-row">{r}</span>' for r in rows))

    unbroken = MATRIX.sub(table, html.escape(markup)).replace(
        "′(", "′&#8288;("
    )  # or a line may break there
    return _SCRIPT.sub(script, unbroken).replace("$", "").replace(BLANK, "_" * 12)


_CELL = '<span style="display: table-cell; padding: 0 0.35em; text-align: right">{}</span>'
_TABLE = (
    '<span style="display: inline-table; vertical-align: middle; margin: 0.2em; '
    'border: solid; border-width: 0 1.5px; border-radius: 0.3em">{}</span>'
)
_ACTIVE = re.compile(r"[\\`*|<>&^\[\]]|(?<!\w)_|_(?=_|\W|$)")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]|^ ")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def _escape_markdown(text: str, which: re.Pattern[str] = _PUNCTUATION) -> str:
    def escape(match: re.Match[str]) -> str:
        char = match[0]
        if char in "$()[] ":  # a backslash before these would open a formula in a notebook
            return f"&#{ord(char)};"
        return _ENTITIES.get(char, "\\" + char)

    return which.sub(escape, text)
