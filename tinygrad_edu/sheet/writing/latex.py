"""Markup as LaTeX that pdflatex compiles with nothing but the base packages."""

# `Printer` says what each method is for.
# ruff: noqa: D102

from __future__ import annotations

import itertools
import re
import unicodedata

from .printer import Printer, printed
from .text import Text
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

PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[hmargin=2cm,vmargin=1.5cm,footskip=0.7cm]{geometry}
\usepackage{amsmath,color}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\setlength{\lineskip}{2pt}
\makeatletter % Headings take less room, since fractions take more.
\renewcommand{\subsection}{\@startsection{subsection}{2}{0pt}{-1.5ex}{0.3ex}{\large\bfseries}}
\makeatother
\raggedright
"""

_SYMBOLS = {
    **{"∂": r"\partial ", "·": r"\cdot ", "×": r"\times ", "−": "-", "…": r"\dots ", "′": "'"},
    **{"Σ": r"\sum\nolimits ", "½": r"\tfrac12 ", "←": r"\leftarrow ", "∞": r"\infty "},
    **{"≤": r"\le ", "≥": r"\ge ", "∇": r"\nabla ", "√": r"\surd ", "±": r"\pm "},
    **{"⊙": r"\odot ", "∗": r"\ast ", "⊗": r"\otimes ", "⟨": r"\langle ", "⟩": r"\rangle "},
    **{"≈": r"\approx ", "≠": r"\ne ", "→": r"\rightarrow ", "+=": r"\mathrel{{+}{=}}"},
    BLANK: r"\underline{\rule{0pt}{13pt}\hspace{5cm}}",
}
_GREEK_NAMES = r"""\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu
\nu \xi \pi \rho \sigma \tau \upsilon \varphi \chi \psi \omega
\Gamma \Delta \Theta \Lambda \Xi \Pi \Phi \Psi \Omega"""
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΦΨΩ", _GREEK_NAMES.split(), strict=True))
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0307\u0308\u030a\u030c\u0327", "`'^~=.\"rvc"))
_ACCENTS |= {"\u0306": "u", "\u030b": "H", "\u0323": "d"}
_LETTERS = dict(zip("ßøØłŁæÆœŒı", ("ss", "o", "O", "l", "L", "ae", "AE", "oe", "OE", "i")))
_ESCAPES = {
    **{char: rf"\{name}{{}}" for char, name in _LETTERS.items()},
    **{"‘": "{`}", "’": "{'}", "“": "{``}", "”": "{''}", "–": "{--}", "—": "{---}", "\xa0": "~"},
    **{char: "\\" + char for char in "#%&_{}"},
    "$": r"\texttt{\char36}",
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{'"': r"\texttt{\char34}", "`": r"\texttt{\`{}}", "'": "{'}", "-": "{-}", " ": "\\ "},
}
_SPECIAL = tuple("#%&_{}^~\\")
_NEEDS_A_COMMAND = re.compile(r"[#%&_{}^~\\<>|]|[^\x00-\x7f\d]")
_WIDEST_MATRIX = 72  # in digits
_WIDEST_TERM = 60
_TALL_BRACKETS = {"(": r"\biggl(", "[": r"\biggl[", ")": r"\biggr)", "]": r"\biggr]"}


def prose(markup: str) -> str:
    """A sentence, whose formulas stand between `$` signs."""
    return printed(markup, _WORDS, _FORMULAS)


class Latex(Printer):
    """Formulas. TeX may end a line after any operator, unless `\\nobreak` follows it."""

    fence = "$"

    def line(self, row: MathRow) -> str:
        return "".join(map(self._term, terms(row))).replace("}'", "}{}'")  # ' is a superscript

    def _term(self, term: MathRow) -> str:
        if width(term) > _WIDEST_TERM:
            return self.row(term)
        first, *others = factors(term)
        return self.row(first) + "".join(
            self.node(factor[0]) + r"\nobreak " + self.row(factor[1:]) for factor in others
        )

    def atom(self, atom: Atom, small: bool) -> str:
        if atom.kind == "number":
            return _number(atom.text)
        if atom.kind == "name":
            return _name(atom.text, small)
        if atom.kind == "space":
            return "" if small else r"\,"
        if atom.kind == "tall":
            return _TALL_BRACKETS[atom.text]
        sign = atom.text.strip()
        if sign == "′" and small:
            return r"\prime "
        if sign in _SYMBOLS:
            return f" {_SYMBOLS[sign].strip()} " if atom.kind == "operator" else _SYMBOLS[sign]
        if sign.isascii() and sign not in _SPECIAL:
            return atom.text
        return rf"\textnormal{{{''.join(map(_character, sign))}}}"

    def brackets(self, node: Brackets, small: bool) -> str:
        inside = self.row(node.inside, small)
        if any(is_a(each, "matrix") for each in node.inside) and width(node.inside) > SHORT:
            # Between \left and \right, a wide matrix could not break into its parts.
            return _TALL_BRACKETS[node.left] + inside + _TALL_BRACKETS[node.right]
        if is_tall(node.inside):
            return rf"\left{node.left}{inside}\right{node.right}"
        return node.left + inside + node.right

    def scripts(self, node: Scripts, small: bool) -> str:
        base = self.node(base_of(node), small)
        if isinstance(node.base, Scripts) or base in ("", "'"):
            base = f"{{{base}}}"  # or TeX would see two superscripts on one base
        return base + "".join(f"{m}{{{self.row(row, True)}}}" for m, row in node.scripts.items())

    def fraction(self, node: Fraction, small: bool) -> str:
        above, below = (self.row(unbracketed(x), small) for x in (node.numerator, node.denominator))
        command = r"\frac" if small else r"\dfrac"
        return f"{command}{{{above}}}{{{below}}}"

    def literal(self, text: str) -> str:
        if is_accented_letter(text):
            return rf"\textit{{{''.join(map(_character, unicodedata.normalize('NFC', text)))}}}"
        return _literal(text)

    def gap(self, name: str) -> str:
        return _literal(name)

    def matrix(self, content: str) -> str:
        blocks = [
            r" \\ ".join(" & ".join(map(_number, row)) for row in zip(*columns))
            for columns in _column_blocks(cells(content))
        ]
        if len(blocks) == 1:
            return rf"\begin{{bmatrix}} {blocks[0]} \end{{bmatrix}}"
        # TeX cannot break a matrix, so a wide one is set in parts, and a line may end between them.
        parts = (rf"\begin{{matrix}} {block} \end{{matrix}}" for block in blocks)
        return r"\left[" + r"\right.\quad\allowbreak\left.".join(parts) + r"\right]"


class LatexWords(Text):
    """What stands between the formulas."""

    def line(self, row: MathRow) -> str:
        return _NEEDS_A_COMMAND.sub(lambda match: _character(match[0]), self.row(row))

    def literal(self, text: str) -> str:
        return _literal(text)


_WORDS, _FORMULAS = LatexWords(), Latex()


def _number(text: str) -> str:
    if "e" not in text:
        return text.replace("inf", r"\infty").replace("nan", r"\mathrm{nan}").replace("…", r"\dots")
    digits, exponent = power_of_ten(text)
    return rf"{digits}{{\times}}{{10^{{{exponent}}}}}"


def _name(name: str, is_index: bool) -> str:
    if name == "inf":
        return _SYMBOLS["∞"]
    if is_word(name, is_index):
        return r"\mathrm{" + name.replace("_", r"\_").replace(",", "{,}") + "}"
    if name in _GREEK:
        return _GREEK[name] + " "
    return name if name[0].isascii() else _literal(name)


def _column_blocks(rows: list[list[str]]) -> list[list[tuple[str, ...]]]:
    """A matrix's columns, in groups that each fit on a line."""
    blocks: list[list[tuple[str, ...]]] = [[]]
    used = 0
    for column in itertools.zip_longest(*rows, fillvalue=""):  # a row of "…" is short
        needed = 2 + max(len(cell) + 2 * cell.count("e") for cell in column)
        if used and used + needed > _WIDEST_MATRIX:
            blocks.append([])
            used = 0
        blocks[-1].append(column)
        used += needed
    return blocks


def _literal(text: str) -> str:
    if len(text) == 1 and text.isascii() and text.isalpha():
        return rf"\ensuremath{{{text}}}"
    return rf"\textnormal{{{''.join(map(_character, unicodedata.normalize('NFC', text)))}}}"


def _character(char: str) -> str:
    if char.isascii() or char in _ESCAPES:
        return _ESCAPES.get(char, char)
    if char == "Σ":  # in a user's text it is a letter, and no sum
        return r"\ensuremath{\Sigma}"
    if char != BLANK and (symbol := _GREEK.get(char) or _SYMBOLS.get(char)):
        return rf"\ensuremath{{{symbol}}}"
    base, *marks = list(unicodedata.normalize("NFKD", char))
    kind = unicodedata.decomposition(char).partition(" ")[0]
    if kind in ("<sub>", "<super>") and base.isascii() and not marks:
        return rf"\text{kind[1:-1]}script{{{_character(base)}}}"
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[U+{ord(char):04X}]}}"  # pdflatex's fonts lack it
