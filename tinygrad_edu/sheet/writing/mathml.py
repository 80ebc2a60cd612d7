"""This prints formulas as MathML Core, which browsers typeset with no script or stylesheet."""

# `Printer` says what each method is for.
# ruff: noqa: D102

from __future__ import annotations

import html
import re

from .printer import Printer
from .tree import BLANK, Atom, Brackets, Fraction, MathRow, Scripts, cells, is_a
from .typesetting import (
    SHORT,
    base_of,
    factors,
    is_accented_letter,
    is_tall,
    is_word,
    power_of_ten,
    terms,
    unbracketed,
    width,
)

_TIGHT = '<mo lspace="0" rspace="0">{}</mo>'
_SIGNS = {
    "": "<mrow></mrow>",
    "½": '<mfrac displaystyle="false"><mn>1</mn><mn>2</mn></mfrac>',
    "Σ": '<mo largeop="false" movablelimits="false" lspace="0" rspace="0">∑</mo>',
    "∂": '<mi style="margin-right: 0.05em">∂</mi>',
    "…": "<mi>…</mi>",
    BLANK: '<mn style="padding: 1em 0 0 7em; border-bottom: 1px solid"></mn>',
    **{char: f'<mo stretchy="false">{char}</mo>' for char in "()[]⟨⟩"},
    **{char: f'<mo stretchy="false" lspace="0" rspace="0">{char}</mo>' for char in "|/"},
    "√": '<mtext style="font-family: serif">√</mtext>',  # A maths font hangs it too low.
}
_TALL_BRACKET = '<mrow><mo minsize="2em">{}</mo></mrow>'
# Firefox would make an inline-block a little too narrow, and then break a term that has room.
_WRAPPING = (
    '<span style="display: inline-flex; flex-wrap: wrap; align-items: baseline; max-width: 100%; '
    'text-indent: 0">{}</span>'
)
_SCROLLING = (
    '<span style="display: inline-flex; max-width: 100%; overflow: auto hidden; '
    'padding: 0.2em 0.05em; box-sizing: border-box">{}</span>'
)
# These italic letters reach over the space to their right.
_LEANS_RIGHT = re.compile("<mi>[fFPTVWY]</mi>(</mrow>)?$")
# This finds a formula, the spans that end after it, and the punctuation that follows.
_PUNCTUATED = re.compile(r"(<math>(?:[^<]++|<(?!/math>))*+</math>)((?:</span>)*+)([.,;:)]+)")
# A matrix's brackets are drawn with borders, since only a maths font can stretch a character.
_MATRIX = (
    '<mrow style="margin: 0.2em 0.15em; padding: 0 0.2em; border: solid; border-width: 0 1px; '
    "--tip: linear-gradient(currentColor 0 0); background: var(--tip) 0 0, var(--tip) 100% 0, "
    "var(--tip) 0 100%, var(--tip) 100% 100%; background-size: 0.3em 1px; "
    'background-repeat: no-repeat; print-color-adjust: exact"><mtable>{}</mtable></mrow>'
)


class MathML(Printer):
    """Each term is a `<math>` of its own, so that a line breaks between terms and only there.

    Chromium never breaks a line inside a `<math>`. Firefox does, unless it holds a single element.
    """

    def line(self, row: MathRow) -> str:
        return "".join(map(self._term, terms(row)))

    def _term(self, term: MathRow) -> str:
        if width(term) <= SHORT:
            return f"<math>{self._as_one(term, False)}</math>"
        # The term moves to a new line as one. Only if it is too long even there does it break.
        return _WRAPPING.format("".join(map(self._factor, factors(term))))

    def _factor(self, factor: MathRow) -> str:
        math = f"<math>{self._as_one(factor, False)}</math>"
        return math if width(factor) <= SHORT else _SCROLLING.format(math)

    def _as_one(self, row: MathRow, small: bool) -> str:
        """Print the row as a single element, as each part of a fraction or a script must be."""
        if row and is_a(row[0], "space"):
            row = row[1:]
        if len(row) == 1:
            return self.node(row[0], small)
        return f"<mrow>{self.row(row, small)}</mrow>"

    def atom(self, atom: Atom, small: bool) -> str:
        if atom.kind == "number":
            return _number(atom.text)
        if atom.kind == "name":
            return _name(atom.text, small)
        if atom.kind == "space":
            return "" if small else '<mspace width="0.2em"></mspace>'
        sign = html.escape(atom.text.strip().replace("-", "−"))
        if atom.kind == "tall":
            return _TALL_BRACKET.format(sign)
        if atom.kind in ("operator", "comma") and not small:
            return f'<mo form="infix">{sign}</mo>'  # It is infix even at the start of a term.
        return _SIGNS.get(sign) or _TIGHT.format(sign)

    def brackets(self, node: Brackets, small: bool) -> str:
        inside = self.row(node.inside, small)
        if is_tall(node.inside):
            return f"<mrow><mo>{node.left}</mo>{inside}<mo>{node.right}</mo></mrow>"
        return f"<mrow>{_SIGNS[node.left]}{inside}{_SIGNS[node.right]}</mrow>"

    def scripts(self, node: Scripts, small: bool) -> str:
        base = self.node(base_of(node), small)
        scripts = {mark: self._as_one(row, True) for mark, row in node.scripts.items()}
        if "^" not in scripts:
            return f"<msub>{base}{scripts['_']}</msub>"
        if _LEANS_RIGHT.search(base):  # Chromium would let the W touch its superscript
            scripts["^"] = f'<mrow style="margin-left: 0.15em">{scripts["^"]}</mrow>'
        if "_" not in scripts:
            return f"<msup>{base}{scripts['^']}</msup>"
        return f"<msubsup>{base}{scripts['_']}{scripts['^']}</msubsup>"

    def fraction(self, node: Fraction, small: bool) -> str:
        above = self._as_one(unbracketed(node.numerator), small)
        below = self._as_one(unbracketed(node.denominator), small)
        look = "" if small else ' displaystyle="true" style="margin: 0.2em 0"'
        return f"<mfrac{look}>{above}{below}</mfrac>"

    def literal(self, text: str) -> str:
        # An <mtext> would count as a space, and an operator before it would lose its own.
        if is_accented_letter(text):
            return f'<mi style="font-family: serif; font-style: italic">{text}</mi>'
        return f"<mi>{html.escape(text)}</mi>"

    def gap(self, name: str) -> str:
        return f'<mn data-gap="{name}"></mn>'

    def matrix(self, content: str) -> str:
        rows = ("</mtd><mtd>".join(map(_number, row)) for row in cells(content))
        return _MATRIX.format("".join(f"<mtr><mtd>{row}</mtd></mtr>" for row in rows))


def with_punctuation_tied(fragment: str) -> str:
    """Change the fragment so that no line starts with the full stop that follows a formula."""
    return _PUNCTUATED.sub(_tied, fragment)


def _tied(match: re.Match[str]) -> str:
    math, span_ends, punctuation = match.groups()
    return f'<span style="white-space: nowrap">{math}{punctuation}</span>{span_ends}'


def _number(text: str) -> str:
    if "e" not in text:
        return f"<mn>{text.replace('-', '−').replace('inf', '∞')}</mn>"
    digits, exponent = map(_number, power_of_ten(text))
    return f"<mrow>{digits}{_TIGHT.format('×')}<msup><mn>10</mn>{exponent}</msup></mrow>"


def _name(name: str, is_index: bool) -> str:
    if name == "inf":
        return _number(name)
    if is_word(name, is_index):
        return f"<mi>{name}</mi>"  # A browser slants only a single letter.
    if "Α" <= name <= "Ω":
        return _TIGHT.format(name)  # Firefox would part the Δ of Δw from its w, if it were an <mi>
    parts = []
    for letter_or_digits in re.findall(r"\d+|.", name):
        tag = "mn" if letter_or_digits.isdigit() else "mi"
        parts.append(f"<{tag}>{letter_or_digits}</{tag}>")
    return parts[0] if len(parts) == 1 else f"<mrow>{''.join(parts)}</mrow>"
