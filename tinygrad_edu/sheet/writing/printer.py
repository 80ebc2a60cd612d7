"""This is what every format has in common: a walk over the tree, and a cache that makes it quick.

A worksheet may have 400,000 lines, but they differ in little more than their digits. So the digits
are taken out of a line, and so are its insets: users' texts, matrices and gaps. The outline that is
left is parsed and printed only once, as a template, and each line fills the template in:

    markup      δ_{h1} = 0.25
    outline     δ_{h•} = •
    template    δ<sub>h{0}</sub> = {1}
"""

from __future__ import annotations

import functools
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator

from .tree import (
    DOLLAR,
    END,
    GAP,
    LITERAL,
    Atom,
    Brackets,
    Fraction,
    MathNode,
    MathRow,
    Scripts,
    parse,
)

_INSET = re.compile(f"({LITERAL}.*?{END}|{GAP}.*?{END}|⟦.*?⟧)")
# Printers look at the 2 of ^{2} and at the 0 of 1e-06, so those stay in the outline.
_DIGITS = re.compile(r"(\d(?<!\^\{.)(?<!e[+-]0)\d*(?:\.\d+)?)")
_HOLE = "\x01"  # This stands where digits were.
# In the tree, a hole holds its own number, in six wide digits, which no printer writes otherwise.
_WIDE = str.maketrans("0123456789", "０１２３４５６７８９")
_NUMBERED_HOLE = re.compile(f"{LITERAL}?([０-９]{{6}}){END}?")
_CACHE_SIZE = 4096
_LONGEST_OUTLINE = 400


class Printer(ABC):
    """A printer writes one format, and has a method for each kind of node.

    In each method, `small` is true inside a subscript or a superscript.
    """

    fence = ""  # This stands on either side of a formula.

    def line(self, row: MathRow) -> str:
        """Print the outermost row, in which a line may break."""
        return self.row(row)

    def row(self, row: MathRow, small: bool = False) -> str:
        """Print nodes side by side."""
        return "".join([self.node(node, small) for node in row])

    def node(self, node: MathNode, small: bool = False) -> str:
        """Print any node, by the method for its kind."""
        match node:
            case Atom("literal" | "matrix" | "gap", inset):
                hole_number = inset[1:7]  # Each line puts its own inset here later.
                return LITERAL + hole_number + END
            case Atom():
                return self.atom(node, small)
            case Brackets():
                return self.brackets(node, small)
            case Scripts():
                return self.scripts(node, small)
            case Fraction():
                return self.fraction(node, small)

    @abstractmethod
    def atom(self, atom: Atom, small: bool) -> str:
        """Print a number, a name, an operator or any other sign."""

    @abstractmethod
    def brackets(self, node: Brackets, small: bool) -> str:
        """Print a row in brackets."""

    @abstractmethod
    def scripts(self, node: Scripts, small: bool) -> str:
        """Print a base with its indices or its power."""

    @abstractmethod
    def fraction(self, node: Fraction, small: bool) -> str:
        """Print a fraction or a derivative."""

    @abstractmethod
    def literal(self, text: str) -> str:
        """Print a user's text so that it stays text."""

    @abstractmethod
    def gap(self, name: str) -> str:
        """Print the place for a number that a page fills in."""

    @abstractmethod
    def matrix(self, content: str) -> str:
        """Print a matrix of numbers, given what stands between its brackets."""


def print_prose(markup: str, words: Printer, formulas: Printer) -> str:
    """Print prose. `formulas` prints what is between `$` signs, and `words` prints the rest."""
    text = ""
    for position, part in enumerate(markup.split("$")):
        if not part:
            continue
        printer = formulas if position % 2 else words
        if len(part) > _LONGEST_OUTLINE and "⟦" not in part and "⟪" not in part:
            # The terms of a long sum repeat their outlines, though the whole sum does not.
            printed = "".join([_print_by_template(term, printer) for term in _summands(part)])
        else:
            printed = _print_by_template(part, printer)
        text += printer.fence + printed + printer.fence
    return text


def _summands(markup: str) -> Iterator[str]:
    """Cut a sum before each +."""
    term, *others = markup.split(" + ")
    for other in others:
        is_in_script = term.count("{") != term.count("}")
        is_in_literal = term.rfind(LITERAL) > term.rfind(END)
        if is_in_script or is_in_literal:
            term += " + " + other
        else:
            yield term
            term = " + " + other
    yield term


def _print_by_template(markup: str, printer: Printer) -> str:
    """Take the insets and the digits out of the markup, and put them into its template."""
    insets: list[str] = []
    if LITERAL in markup or GAP in markup or "⟦" in markup:
        parts = _INSET.split(markup)  # The insets are at the odd positions.
        for i in range(1, len(parts), 2):
            insets.append(_print_inset(parts[i], printer))
            parts[i] = _outline_of_inset(parts[i])
        markup = "".join(parts)
    parts = _DIGITS.split(markup)  # The digits are at the odd positions.
    outline = _HOLE.join(parts[::2])
    return _template(outline, printer).format(*parts[1::2], *insets)


@functools.lru_cache(_CACHE_SIZE)
def _print_inset(inset: str, printer: Printer) -> str:
    opener, content = inset[0], inset[1:-1]
    if opener == LITERAL:
        return printer.literal(content.replace(DOLLAR, "$"))
    if opener == GAP:
        return printer.gap(content)
    return printer.matrix(content)


def _outline_of_inset(inset: str) -> str:
    """Keep only the inset's kind and its rough length, which decides where a line may break."""
    rough_length = min(len(inset) // 8 * 8, 32)
    return inset[0] + "x" * rough_length + inset[-1]


@functools.lru_cache(_CACHE_SIZE)
def _template(outline: str, printer: Printer) -> str:
    """Print the outline as a template for `str.format`: the digits come first, then the insets."""
    # The holes are numbered because a printer may change their order, as in x^{1}_{2}.
    numbers = (f"{i:06}".translate(_WIDE) for i in itertools.count())

    def numbered_inset(match: re.Match[str]) -> str:
        inset = match[0]
        return inset[0] + next(numbers) + inset[1:]

    outline = re.sub(_HOLE, lambda _: next(numbers), outline)
    outline = _INSET.sub(numbered_inset, outline)
    printed = printer.line(parse(outline)).replace("{", "{{").replace("}", "}}")
    return _NUMBERED_HOLE.sub(lambda hole: "{" + str(int(hole[1])) + "}", printed)
