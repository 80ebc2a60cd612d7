"""What every format has in common: a walk over the tree, and a cache that makes it quick.

A worksheet may have 400,000 lines, but they differ in little more than their digits. So the digits
are taken out of a line, and so are its leaves: users' texts, matrices and gaps. The outline that is
left is parsed and printed only once, as a template, and each line fills the template in.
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

_LEAF = re.compile(f"({LITERAL}.*?{END}|{GAP}.*?{END}|⟦.*?⟧)")
# Printers look at the 2 of ^{2} and at the 0 of 1e-06, so those stay in the outline.
_DIGITS = re.compile(r"(\d(?<!\^\{.)(?<!e[+-]0)\d*(?:\.\d+)?)")
_HOLE = "\x01"  # where digits were
# In the tree, a hole holds its own number, in six wide digits, which no printer writes otherwise.
_WIDE = str.maketrans("0123456789", "０１２３４５６７８９")
_NUMBERED_HOLE = re.compile(f"{LITERAL}?([０-９]{{6}}){END}?")
_CACHE_SIZE, _LONGEST_OUTLINE = 4096, 400


class Printer(ABC):
    """A format, with a method for each kind of node. `small` is true inside a script."""

    fence = ""  # what stands on either side of a formula

    def line(self, row: MathRow) -> str:
        """The outermost row, in which a line may break."""
        return self.row(row)

    def row(self, row: MathRow, small: bool = False) -> str:
        """Nodes side by side."""
        return "".join([self.node(node, small) for node in row])

    def node(self, node: MathNode, small: bool = False) -> str:
        """Any node."""
        match node:
            case Atom("literal" | "matrix" | "gap", hole):
                return LITERAL + hole[1:7] + END  # filled in later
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
        """A number, a name, an operator or any other sign."""

    @abstractmethod
    def brackets(self, node: Brackets, small: bool) -> str:
        """A row in brackets."""

    @abstractmethod
    def scripts(self, node: Scripts, small: bool) -> str:
        """A base with its indices or its power."""

    @abstractmethod
    def fraction(self, node: Fraction, small: bool) -> str:
        """A fraction or a derivative."""

    @abstractmethod
    def literal(self, text: str) -> str:
        """A user's text."""

    @abstractmethod
    def gap(self, name: str) -> str:
        """The place for a number that a page fills in."""

    @abstractmethod
    def matrix(self, content: str) -> str:
        """A matrix of numbers, given what stands between its brackets."""


def printed(markup: str, words: Printer, formulas: Printer) -> str:
    """Prose in some format. `formulas` prints what is between `$` signs, and `words` the rest."""
    text = ""
    printer, other = words, formulas
    for part in markup.split("$"):
        if len(part) > _LONGEST_OUTLINE and "⟦" not in part and "⟪" not in part:
            filled = "".join([_filled(term, printer) for term in _summands(part)])
            text += printer.fence + filled + printer.fence
        elif part:
            text += printer.fence + _filled(part, printer) + printer.fence
        printer, other = other, printer
    return text


def _summands(markup: str) -> Iterator[str]:
    """A long sum, cut before each +. Its terms repeat their outlines, though the whole does not."""
    term, *others = markup.split(" + ")
    for other in others:
        if term.count("{") != term.count("}") or term.rfind(LITERAL) > term.rfind(END):
            term += " + " + other  # this + is inside a script or a user's text
        else:
            yield term
            term = " + " + other
    yield term


def _filled(markup: str, printer: Printer) -> str:
    """The markup's template, with its digits and its leaves put back in."""
    leaves: list[str] = []
    if LITERAL in markup or GAP in markup or "⟦" in markup:
        parts = _LEAF.split(markup)
        for i in range(1, len(parts), 2):
            parts[i], leaf = _leaf(parts[i], printer)
            leaves.append(leaf)
        markup = "".join(parts)
    parts = _DIGITS.split(markup)
    template, order = _template(_HOLE.join(parts[::2]), printer)
    fillings = parts[1::2] + leaves
    filled = template.copy()
    filled[1::2] = [fillings[i] for i in order]
    return "".join(filled)


@functools.lru_cache(_CACHE_SIZE)
def _leaf(leaf: str, printer: Printer) -> tuple[str, str]:
    """A leaf's outline, and the leaf in print."""
    # The outline keeps the rough length, which decides where a line may break.
    outline = leaf[0] + "x" * min(len(leaf) // 8 * 8, 32) + leaf[-1]
    content = leaf[1:-1]
    if leaf[0] == LITERAL:
        return outline, printer.literal(content.replace(DOLLAR, "$"))
    return outline, printer.gap(content) if leaf[0] == GAP else printer.matrix(content)


@functools.lru_cache(_CACHE_SIZE)
def _template(outline: str, printer: Printer) -> tuple[list[str], list[int]]:
    """The outline in print, with a hole at each odd place, and the numbers of those holes."""
    # The holes are numbered because a printer may change their order, as in x^{1}_{2}.
    numbers = (f"{i:06}".translate(_WIDE) for i in itertools.count())
    outline = re.sub(_HOLE, lambda _: next(numbers), outline)
    outline = _LEAF.sub(lambda leaf: leaf[0][0] + next(numbers) + leaf[0][1:], outline)
    template = _NUMBERED_HOLE.split(printer.line(parse(outline)))
    return template, [int(number) for number in template[1::2]]
