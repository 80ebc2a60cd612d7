"""This parser turns markup into a tree.

The tree says how a formula is laid out, and nothing of what it means. The parser accepts anything,
so that a part of a formula, such as `= (1 +`, can be printed too.
"""

from __future__ import annotations

import re
from typing import NamedTuple

BLANK = "□"  # A learner writes the answer here.
# These are control characters, which `printable` keeps out of users' text.
LITERAL = "\x02"  # A user's text starts here.
GAP = "\x04"  # The name of a gap starts here.
END = "\x03"  # Either of those ends here.
DOLLAR = "\x05"  # This stands for a user's $, which must not end a formula.


class Atom(NamedTuple):
    """An atom has no parts of its own. Its kind is the name of a group in `_TOKEN`.

    One more kind, "tall", is for half of a pair of tall brackets, which a line break may part.
    """

    kind: str
    text: str


class Brackets(NamedTuple):
    """This is a row between a pair of brackets."""

    left: str
    inside: MathRow
    right: str


class Scripts(NamedTuple):
    """A base has a subscript, a superscript or both, which are keyed by `_` and `^` as written."""

    base: MathNode
    scripts: dict[str, MathRow]


class Fraction(NamedTuple):
    """A numerator stands over a denominator. On one line, `slash` stands between them."""

    numerator: MathRow
    slash: str
    denominator: MathRow


MathNode = Atom | Brackets | Scripts | Fraction
MathRow = list[MathNode]

_OPERATOR = r"(?:\+=|[-+−=≈≠<>≤≥←→±·×⊙∗⊗/])"
_TOKEN = re.compile(
    rf"""(?P<literal>{LITERAL}.*?{END})
    | (?P<gap>{GAP}.*?{END})
    | (?P<matrix>⟦.*?⟧)
    | (?P<number>-?\d+(?:\.\d+)?(?:e[+-]\d+)?)
    | (?P<name>[A-Za-z](?:[A-Za-z\d]|_(?!\{{))*(?:\[[\w,]+\])? | [Α-ΡΤ-ω])
    | (?P<operator>[ ]{_OPERATOR}(?:[ ]|$) | ^{_OPERATOR}[ ])
    | (?P<slash>[ ]?∕[ ]?)
    | (?P<comma>[,;][ ])
    | (?P<space>[ ])
    | (?P<sign>[_^]\{{|.)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "_{": "}", "^{": "}", "⟪": "⟫"}
_PARTIAL = Atom("sign", "∂")
_SLASH = Atom("sign", "/")


class _Opener(NamedTuple):
    """This opening bracket waits for its closer. It lies at `start` in the row."""

    text: str
    start: int


def parse(markup: str) -> MathRow:
    """Return the nodes of a formula, from left to right.

    >>> parse("x^{2}")
    [Scripts(base=Atom(kind='name', text='x'), scripts={'^': [Atom(kind='number', text='2')]})]
    """
    row: MathRow = []
    unclosed: list[_Opener] = []
    for match in _TOKEN.finditer(markup):
        text = match[0]
        if unclosed and text == _CLOSERS[unclosed[-1].text]:
            opener, start = unclosed.pop()
            inside = _with_derivatives(row[start + 1 :])
            del row[start:]
            _close(row, opener, inside)
        else:
            if text in _CLOSERS:
                unclosed.append(_Opener(text, len(row)))
            row.append(Atom(str(match.lastgroup), text))
    return _with_derivatives(row)


def is_a(node: MathNode, *kinds: str) -> bool:
    """Return whether the node is an atom of one of these kinds."""
    return isinstance(node, Atom) and node.kind in kinds


def cells(content: str) -> list[list[str]]:
    """Split what stands between a matrix's brackets into rows of numbers."""
    return [row.split(", ") for row in content.rstrip(";").split("; ")]


def _close(row: MathRow, opener: str, inside: MathRow) -> None:
    """Add to the row what stood between an opener and its closer."""
    if opener in ("(", "["):
        row.append(Brackets(opener, inside, _CLOSERS[opener]))
    elif opener == "⟪":
        for at, node in enumerate(inside):
            if isinstance(node, Atom) and node.kind == "slash":
                row.append(Fraction(inside[:at], node.text.replace("∕", "/"), inside[at + 1 :]))
    else:
        mark = opener.removesuffix("{")
        base = row.pop() if row else Atom("sign", "")
        if isinstance(base, Scripts) and mark not in base.scripts:
            base.scripts[mark] = inside
            row.append(base)
        else:
            row.append(Scripts(base, {mark: inside}))


def _with_derivatives(row: MathRow) -> MathRow:
    """Turn each `∂y/∂x` in the row into a fraction, which reaches as far as the next space."""
    if _PARTIAL not in row:
        return row
    done: MathRow = []
    word: MathRow = []
    for node in row:
        if is_a(node, "operator", "comma", "space", "slash"):
            done += [*_derivative(word), node]
            word = []
        else:
            word.append(node)
    return done + _derivative(word)


def _derivative(word: MathRow) -> MathRow:
    """Turn nodes with no space between them into a fraction, if they spell `∂y/∂x`."""
    for at in range(len(word)):
        if word[at : at + 2] == [_SLASH, _PARTIAL] and _PARTIAL in word[:at]:
            start = word.index(_PARTIAL)  # A minus may come first.
            return [*word[:start], Fraction(word[start:at], "/", word[at + 1 :])]
    return word
