"""This prints markup as LaTeX that pdflatex compiles with nothing but the base packages."""

# `Printer` says what each method is for.
# ruff: noqa: D102

from __future__ import annotations

import itertools
import re
import unicodedata

from .printer import Printer, print_prose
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
    "∂": r"\partial ",
    "·": r"\cdot ",
    "×": r"\times ",
    "−": "-",
    "…": r"\dots ",
    "′": "'",
    "Σ": r"\sum\nolimits ",
    "½": r"\tfrac12 ",
    "←": r"\leftarrow ",
    "∞": r"\infty ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "∇": r"\nabla ",
    "√": r"\surd ",
    "±": r"\pm ",
    "⊙": r"\odot ",
    "∗": r"\ast ",
    "⊗": r"\otimes ",
    "⟨": r"\langle ",
    "⟩": r"\rangle ",
    "≈": r"\approx ",
    "≠": r"\ne ",
    "→": r"\rightarrow ",
    "+=": r"\mathrel{{+}{=}}",
    BLANK: r"\underline{\rule{0pt}{13pt}\hspace{5cm}}",
}
_GREEK_NAMES = r"""\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu
\nu \xi \pi \rho \sigma \tau \upsilon \varphi \chi \psi \omega
\Gamma \Delta \Theta \Lambda \Xi \Pi \Phi \Psi \Omega"""
_GREEK = dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΦΨΩ", _GREEK_NAMES.split(), strict=True))
_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": "`",
    "\N{COMBINING ACUTE ACCENT}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "^",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING MACRON}": "=",
    "\N{COMBINING DOT ABOVE}": ".",
    "\N{COMBINING DIAERESIS}": '"',
    "\N{COMBINING RING ABOVE}": "r",
    "\N{COMBINING CARON}": "v",
    "\N{COMBINING CEDILLA}": "c",
    "\N{COMBINING BREVE}": "u",
    "\N{COMBINING DOUBLE ACUTE ACCENT}": "H",
    "\N{COMBINING DOT BELOW}": "d",
}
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
_WIDEST_MATRIX = 72  # This many digits fit on a line.
_WIDEST_TERM = 60
_TALL_BRACKETS = {"(": r"\biggl(", "[": r"\biggl[", ")": r"\biggr)", "]": r"\biggr]"}


def prose(markup: str) -> str:
    """Print a sentence, whose formulas stand between `$` signs."""
    return print_prose(markup, _WORDS, _FORMULAS)


class Latex(Printer):
    """This prints formulas. TeX may end a line after any operator but for `\\nobreak`."""

    fence = "$"

    def line(self, row: MathRow) -> str:
        printed = "".join(map(self._term, terms(row)))
        return printed.replace("}'", "}{}'")  # TeX would take the ' for a second superscript.

    def _term(self, term: MathRow) -> str:
        if width(term) > _WIDEST_TERM:
            return self.row(term)
        first, *others = factors(term)
        printed = self.row(first)
        for operator, *factor in others:
            printed += self.node(operator) + r"\nobreak " + self.row(factor)
        return printed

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
        return _command("textnormal", _characters(sign))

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
            base = f"{{{base}}}"  # Otherwise TeX would see two superscripts on one base.
        for mark, row in node.scripts.items():
            base += mark + "{" + self.row(row, small=True) + "}"
        return base

    def fraction(self, node: Fraction, small: bool) -> str:
        above = self.row(unbracketed(node.numerator), small)
        below = self.row(unbracketed(node.denominator), small)
        command = r"\frac" if small else r"\dfrac"
        return f"{command}{{{above}}}{{{below}}}"

    def literal(self, text: str) -> str:
        if is_accented_letter(text):
            return _command("textit", _characters(unicodedata.normalize("NFC", text)))
        return _literal(text)

    def gap(self, name: str) -> str:
        return _literal(name)

    def matrix(self, content: str) -> str:
        blocks = []
        for columns in _column_blocks(cells(content)):
            rows = [" & ".join(map(_number, row)) for row in zip(*columns)]
            blocks.append(r" \\ ".join(rows))
        if len(blocks) == 1:
            return rf"\begin{{bmatrix}} {blocks[0]} \end{{bmatrix}}"
        # TeX cannot break a matrix, so a wide one is set in parts, and a line may end between them.
        parts = (rf"\begin{{matrix}} {block} \end{{matrix}}" for block in blocks)
        return r"\left[" + r"\right.\quad\allowbreak\left.".join(parts) + r"\right]"


class LatexWords(Text):
    """This prints the words between the formulas."""

    def line(self, row: MathRow) -> str:
        return _NEEDS_A_COMMAND.sub(lambda match: _character(match[0]), self.row(row))

    def literal(self, text: str) -> str:
        return _literal(text)


_WORDS = LatexWords()
_FORMULAS = Latex()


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
    """Put a matrix's columns into groups that each fit on a line."""
    blocks: list[list[tuple[str, ...]]] = [[]]
    used = 0
    for column in itertools.zip_longest(*rows, fillvalue=""):  # A row of "…" is short.
        # A power of ten is set two characters wider than it is written, and columns stand apart.
        needed = 2 + max(len(cell) + 2 * cell.count("e") for cell in column)
        if used and used + needed > _WIDEST_MATRIX:
            blocks.append([])
            used = 0
        blocks[-1].append(column)
        used += needed
    return blocks


def _literal(text: str) -> str:
    if len(text) == 1 and text.isascii() and text.isalpha():
        return _command("ensuremath", text)
    return _command("textnormal", _characters(unicodedata.normalize("NFC", text)))


def _command(name: str, argument: str) -> str:
    return "\\" + name + "{" + argument + "}"


def _characters(text: str) -> str:
    return "".join(map(_character, text))


def _character(char: str) -> str:
    """Return the LaTeX for one character of text."""
    if char.isascii() or char in _ESCAPES:
        return _ESCAPES.get(char, char)
    if char == "Σ":  # In a user's text it is a letter, and no sum.
        return _command("ensuremath", r"\Sigma")
    symbol = _GREEK.get(char) or _SYMBOLS.get(char)
    if symbol and char != BLANK:
        return _command("ensuremath", symbol)
    # Unicode takes é apart into e and an accent, and ₂ into a 2 of the kind "<sub>".
    base, *marks = list(unicodedata.normalize("NFKD", char))
    kind = unicodedata.decomposition(char).partition(" ")[0]
    if kind in ("<sub>", "<super>") and base.isascii() and not marks:
        command = "textsubscript" if kind == "<sub>" else "textsuperscript"
        return _command(command, _character(base))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return _command(_ACCENTS[marks[0]], base)
    return f"{{[U+{ord(char):04X}]}}"  # The fonts of pdflatex lack it.
