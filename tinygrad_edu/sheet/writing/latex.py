"""Markup as LaTeX that pdflatex compiles with nothing but the base packages."""

from __future__ import annotations

import itertools
import re
import unicodedata

from .markup import BLANK, MATRIX, cells, render

PREAMBLE = r"""\documentclass[11pt]{article}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath,color}
\setlength{\parindent}{0pt}
\setlength{\parskip}{6pt}
\raggedright
"""

_SYMBOLS = {
    **{"∂": r"\partial ", "·": r"\cdot ", "×": r"\times ", "−": "-", "…": r"\dots ", "′": "'"},
    **{"Σ": r"\sum\nolimits ", "½": r"\tfrac12 ", "←": r"\leftarrow ", "∞": r"\infty "},
    **{"≤": r"\le ", "≥": r"\ge ", "∇": r"\nabla ", "√": r"\surd ", "±": r"\pm "},
    **{"⊙": r"\odot ", "∗": r"\ast ", "⊗": r"\otimes ", "⟨": r"\langle ", "⟩": r"\rangle "},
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
_WIDEST_MATRIX = 72  # in digits
_UNSEEN = str.maketrans("", "", "{}^")
_TOKEN = re.compile(r"(?<=\d)e([+-]\d+)|([A-Za-z]{2,}(?:_[a-z]+)?)|\+=|[^\x00-\x7f]")


def prose(markup: str) -> str:
    """A sentence, whose formulas stand between `$` signs."""

    def own(text: str) -> str:
        parts = text.split("$")
        parts[::2] = [part.replace("…", r"\dots{}") for part in parts[::2]]
        parts[1::2] = [_bracketed(_TOKEN.sub(_token, part)) for part in parts[1::2]]
        return "$".join(parts)

    return render(markup, own, _literal)


def _bracketed(formula: str) -> str:
    def matrix(match: re.Match[str]) -> str:
        blocks = [
            r" \\ ".join(" & ".join(row) for row in zip(*columns))
            for columns in _column_blocks(cells(match[1]))
        ]
        if len(blocks) == 1:
            return rf"\begin{{bmatrix}} {blocks[0]} \end{{bmatrix}}"
        # TeX cannot break a matrix, so a wide one is set in parts, and a line may end between them.
        parts = (rf"\begin{{matrix}} {block} \end{{matrix}}" for block in blocks)
        return r"\left[" + r"\right.\quad\allowbreak\left.".join(parts) + r"\right]"

    return MATRIX.sub(matrix, formula)


def _column_blocks(rows: list[list[str]]) -> list[list[tuple[str, ...]]]:
    """A matrix's columns, in groups that each fit on a line."""
    blocks: list[list[tuple[str, ...]]] = [[]]
    used = 0
    for column in itertools.zip_longest(*rows, fillvalue=""):  # a row of "…" is short
        width = 2 + max(len(re.sub(r"\\[a-z]+", "xx", cell).translate(_UNSEEN)) for cell in column)
        if used and used + width > _WIDEST_MATRIX:
            blocks.append([])
            used = 0
        blocks[-1].append(column)
        used += width
    return blocks


def _token(match: re.Match[str]) -> str:
    exponent, word = match.groups()
    if exponent:
        return rf"{{\times}}{{10^{{{int(exponent)}}}}}"
    if word:
        return rf"\mathrm{{{word}}}".replace("_", r"\_")
    if match[0] == "+=":
        return r"\mathrel{{+}{=}}"
    if match[0] in "⟦⟧":
        return match[0]
    return _SYMBOLS.get(match[0]) or _GREEK[match[0]] + " "


def _literal(text: str) -> str:
    if len(text) == 1 and text.isascii() and text.isalpha():
        return rf"\ensuremath{{{text}}}"
    return rf"\textnormal{{{''.join(map(_character, unicodedata.normalize('NFC', text)))}}}"


def _character(char: str) -> str:
    if char.isascii() or char in _ESCAPES:
        return _ESCAPES.get(char, char)
    if char != BLANK and (symbol := _GREEK.get(char) or _SYMBOLS.get(char)):
        return rf"\ensuremath{{{symbol}}}"
    base, *marks = list(unicodedata.normalize("NFKD", char))
    kind = unicodedata.decomposition(char).partition(" ")[0]
    if kind in ("<sub>", "<super>") and base.isascii() and not marks:
        return rf"\text{kind[1:-1]}script{{{_character(base)}}}"
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{base}}}"
    return f"{{[U+{ord(char):04X}]}}"  # pdflatex's fonts lack it
