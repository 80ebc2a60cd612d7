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
from collections.abc import Callable

from .tree import END, GAP, LITERAL, Atom, Brackets, Fraction, Node, Row, Scripts, parse

_LEAF = re.compile(f"({LITERAL}.*?{END}|{GAP}.*?{END}|⟦.*?⟧)")
# Printers look at the 2 of ^{2} and at the 0 of 1e-06, so those stay in the outline.
_DIGITS = re.compile(r"(\d(?<!\^\{.)(?<!e[+-]0)\d*(?:\.\d+)?)")
_HOLE = "\x01"  # where digits were
# In the tree, a hole holds its own number, in six wide digits, which no printer writes otherwise.
_WIDE = str.maketrans("0123456789", "０１２３４５６７８９")
_NUMBERED_HOLE = re.compile(f"{LITERAL}?([０-９]{{6}}){END}?")
_CACHE_SIZE = 4096


class Printer(ABC):
    """A format, with a method for each kind of node. `small` is true inside a script."""

    def whole(self, row: Row) -> str:
        """All that stands between two `$` signs, or outside them."""
        return self.row(row)

    def row(self, row: Row, small: bool = False) -> str:
        """Nodes side by side."""
        return "".join([self.node(node, small) for node in row])

    def node(self, node: Node, small: bool = False) -> str:
        """Any node."""
        match node:
            case Atom("literal" | "matrix" | "gap", hole):
                return LITERAL + hole[1:7] + END  # `leaf` prints what goes here
            case Atom():
                return self.atom(node, small)
            case Brackets():
                return self.brackets(node, small)
            case Scripts():
                return self.scripts(node, small)
            case Fraction():
                return self.fraction(node, small)

    def leaf(self, markup: str) -> str:
        """A user's text, a gap or a matrix."""
        if markup[0] == LITERAL:
            return self.literal(markup[1:-1])
        return self.gap(markup[1:-1]) if markup[0] == GAP else self.matrix(markup[1:-1])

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
    leaves: list[str] = []
    if LITERAL in markup or GAP in markup or "⟦" in markup:
        parts = _LEAF.split(markup)
        leaves = parts[1::2]
        parts[1::2] = map(_outline_of_leaf, leaves)
        markup = "".join(parts)
    parts = _DIGITS.split(markup)
    template, leaf_printers = _template(_HOLE.join(parts[::2]), words, formulas)
    if not leaves:
        return template.format(*parts[1::2])
    return template.format(*parts[1::2], *[show(x) for show, x in zip(leaf_printers, leaves)])


@functools.lru_cache(_CACHE_SIZE)
def _outline_of_leaf(leaf: str) -> str:
    """The leaf's kind and its rough length, which decides where a line may break."""
    return leaf[0] + "x" * min(len(leaf) // 8 * 8, 32) + leaf[-1]


@functools.lru_cache(_CACHE_SIZE)
def _template(
    outline: str, words: Printer, formulas: Printer
) -> tuple[str, list[Callable[[str], str]]]:
    """A format string, which takes the digits and then the leaves, and what prints each leaf."""
    # The holes are numbered because a printer may change their order, as in x^{1}_{2}.
    numbers = (f"{i:06}".translate(_WIDE) for i in itertools.count())
    outline = re.sub(_HOLE, lambda _: next(numbers), outline)
    outline = _LEAF.sub(lambda leaf: leaf[0][0] + next(numbers) + leaf[0][1:], outline)
    text = ""
    leaf_printers: list[Callable[[str], str]] = []
    for part, printer in zip(outline.split("$"), itertools.cycle((words, formulas))):
        if part:
            text += printer.whole(parse(part))
            leaf_printers += [_cached_leaves(printer)] * len(_LEAF.findall(part))
    text = text.replace("{", "{{").replace("}", "}}")
    return _NUMBERED_HOLE.sub(lambda hole: f"{{{int(hole[1])}}}", text), leaf_printers


@functools.lru_cache(16)
def _cached_leaves(printer: Printer) -> Callable[[str], str]:
    return functools.lru_cache(_CACHE_SIZE)(printer.leaf)
