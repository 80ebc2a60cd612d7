"""These formats keep a formula on one line: plain text, Markdown and simple HTML."""

# `Printer` says what each method is for.
# ruff: noqa: D102

from __future__ import annotations

import html
import re
from collections.abc import Callable

from .printer import Printer
from .tree import BLANK, Atom, Brackets, Fraction, MathRow, Scripts, cells

_POWERS = {"2": "²", "3": "³"}
_LINE_TO_WRITE_ON = "_" * 12


class Text(Printer):
    """This prints plain text, such as `δ_k · x²`."""

    def atom(self, atom: Atom, small: bool) -> str:
        return _LINE_TO_WRITE_ON if atom.text == BLANK else atom.text

    def brackets(self, node: Brackets, small: bool) -> str:
        return node.left + self.row(node.inside) + node.right

    def scripts(self, node: Scripts, small: bool) -> str:
        scripts = (self.script(mark, row) for mark, row in node.scripts.items())
        return self.node(node.base) + "".join(scripts)

    def script(self, mark: str, row: MathRow) -> str:
        """Print one subscript or superscript, in brackets if its end would be unclear."""
        content = self.row(row)
        if mark == "^" and content in _POWERS:
            return _POWERS[content]
        content = content.strip()
        is_sum = re.search("^[^[(].*[ +−]", content)  # It has no brackets of its own yet.
        is_nested = any(isinstance(node, Scripts | Fraction) for node in row)
        if is_sum or is_nested or (mark == "^" and " " in content):
            return f"{mark}({content})"
        return mark + content

    def fraction(self, node: Fraction, small: bool) -> str:
        return self.row(node.numerator) + node.slash + self.row(node.denominator)

    def literal(self, text: str) -> str:
        return text

    def gap(self, name: str) -> str:
        return f"‹{name}›"

    def matrix(self, content: str) -> str:
        rows = "[" + content.rstrip(";").replace("; ", "], [") + "]"
        return f"[{rows}]" if content.endswith(";") else rows


class Markdown(Text):
    """This prints plain text, with all that Markdown would act on escaped."""

    def line(self, row: MathRow) -> str:
        return _ACTIVE.sub(_escaped, self.row(row))

    def literal(self, text: str) -> str:
        return _PUNCTUATION.sub(_escaped, text)

    def matrix(self, content: str) -> str:
        return _ACTIVE.sub(_escaped, super().matrix(content))


class SimpleHtml(Text):
    """This prints HTML with `<sub>` and `<sup>`, for places that know no MathML."""

    def __init__(self, escape: Callable[[str], str] = html.escape) -> None:
        self.escape = escape

    def line(self, row: MathRow) -> str:
        # The word joiner keeps a browser from breaking the line after the prime of f′(x).
        return self.row(row).replace("′(", "′&#8288;(")

    def atom(self, atom: Atom, small: bool) -> str:
        return html.escape(super().atom(atom, small))

    def script(self, mark: str, row: MathRow) -> str:
        tag = "sub" if mark == "_" else "sup"
        return f"<{tag}>{self.row(row).strip()}</{tag}>"

    def literal(self, text: str) -> str:
        return self.escape(text)

    def gap(self, name: str) -> str:
        return f'<span data-gap="{name}"></span>'

    def matrix(self, content: str) -> str:
        rows = ("".join(map(_CELL.format, row)) for row in cells(html.escape(content)))
        return _TABLE.format("".join(map(_ROW.format, rows)))


_CELL = '<span style="display: table-cell; padding: 0 0.35em; text-align: right">{}</span>'
_ROW = '<span style="display: table-row">{}</span>'
_TABLE = (
    '<span style="display: inline-table; vertical-align: middle; margin: 0.2em; '
    'border: solid; border-width: 0 1.5px; border-radius: 0.3em">{}</span>'
)
# Markdown would act on these characters. In a user's text, all punctuation is escaped.
_ACTIVE = re.compile(r"[\\`*|<>&^\[\]]|(?<!\w)_|_(?=_|\W|$)")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]|^ ")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def _escaped(match: re.Match[str]) -> str:
    char = match[0]
    if char in "$()[] ":  # A backslash before these would open a formula in a notebook.
        return f"&#{ord(char)};"
    return _ENTITIES.get(char, "\\" + char)
