"""A course's conventions are data: its symbols, its signs, and how it lays out its arrays.

A symbol's indices are a template, in which these marks are filled in:

    @l      the layer's number
    @j, @i  the unit's number, and that of the unit which it reads
    @u, @v  the same two units by the article's names, such as h1
    @t      which use of the layer it is, such as the time step
    @s      a comma, but only where indices have several digits
    @c      a comma between two names

So `Symbol("w", "^{(@l)}_{@j@s@i}")` gives w^(2)_13, or w^(2)_1,13 in a wide network.
"""

from __future__ import annotations

import copy
import functools
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, TypeVar


class Symbol(NamedTuple):
    """A symbol is a letter or a word, and a template for its indices. Both are markup."""

    letter: str
    indices: str = ""

    def filled(self, **marks: object) -> str:
        """Return the symbol with these marks filled in, as by `filled(l=2, j=1)`."""
        return self.letter + fill(self.indices, **marks)


class SymbolSet(NamedTuple):
    """A course has a symbol for each of these. Those named `last_…` are for the output layer."""

    input: Symbol
    net: Symbol
    last_net: Symbol
    out: Symbol
    last_out: Symbol
    target: Symbol
    delta: Symbol
    last_delta: Symbol
    weight: Symbol
    bias: Symbol

    def of(self, quantity: str, is_last: bool = False) -> Symbol:
        """Return the symbol for a quantity, such as "net", in a hidden layer or in the last one."""
        if is_last and quantity in OF_A_LAYER:
            quantity = f"last_{quantity}"
        symbol: Symbol = getattr(self, quantity)
        return symbol


OF_A_LAYER = ("net", "out", "delta")  # The output layer may have its own symbols for these.


class RecurrentSymbols(NamedTuple):
    """A course may have other symbols for a recurrent layer, such as h for its state."""

    units: SymbolSet
    matrices: SymbolSet


class Letters(NamedTuple):
    """The general rules use these letters as indices, as in δ_j = (Σ_k δ_k·w_kj)·f′(net_j)."""

    unit: str
    below: str  # a unit that it reads
    above: str  # a unit that reads it
    output: str
    pattern: str


GRADIENT = "∂@E/∂@w"  # Here @E is the error and @w is the weight.
WEIGHT_CHANGE = "Δ@w"


@dataclass(kw_only=True, eq=False, repr=False)
class Conventions:
    """This is all that tells one course's notation from another's."""

    name: str
    source: str  # the book or the course; empty for a teacher's own notation

    # These are its symbols.
    units: SymbolSet  # for single numbers
    matrices: SymbolSet  # for a whole layer's vectors and matrices
    recurrent: RecurrentSymbols | None = None
    letters: Letters
    error: Symbol  # of one pattern
    total: Symbol  # of a batch
    f: str = "f"  # a hidden layer's activation
    last_f: str = "f"  # the output layer's activation
    rate: str = "η"
    momentum: str = "μ"
    decay: str = "λ"
    signal: str = "δ"  # what the course calls δ in prose
    change: str = GRADIENT  # what is found for a weight
    probability: str = "p"  # what a loss makes of logits
    softmax_out: str = ""  # the word for a softmax's outputs, if the course has one
    use: str = "(@t)"  # what marks a time step, or any other use of a shared layer
    times: str = "⊙"  # the product item by item

    # These change its numbers.
    sign: int = -1  # 1 if δ = −∂E/∂net, as in the article, and −1 if δ = +∂E/∂net
    rate_in_change: bool = False  # whether Δw holds the learning rate
    reduction: str = "sum"  # of a batch's errors, unless the user says otherwise
    signal_holds_mean: bool = False  # whether δ is divided by the number of patterns

    # These say how it counts, and how it lays out its arrays.
    first_layer: int = 1  # the number of the first layer with weights; 0 if layers have names
    first_index: int = 1
    weights_to_from: bool = True  # whether weights are indexed [to][from]
    patterns_in_columns: bool = False  # if so, biases have the shape (n, 1)
    vectors_are_flat: bool = True  # whether one pattern's vectors have the shape (n,)


SomeConventions = TypeVar("SomeConventions", bound=Conventions)


def change_of(notation: Conventions, weight: str, has_rows: bool = False) -> str:
    """Return the symbol for what is found for a weight, such as Δw or ∂C/∂w."""
    error = notation.total if has_rows else notation.error
    # An error's indices have no marks.
    before, _, after = notation.change.partition("@w")
    return before.replace("@E", error.letter + error.indices) + weight + after


def move_letter(notation: Conventions) -> str:
    """Return the letter for a weight's move under momentum, which is v unless that is taken."""
    return "move" if is_taken("v", notation) else "v"


def upstream_letter(notation: Conventions) -> str:
    """Return the letter for what comes back to a softmax's out, which is e unless that is taken."""
    return "upstream" if is_taken("e", notation) else "e"


def is_taken(letter: str, notation: Conventions) -> bool:
    """Return whether the notation has this letter for a quantity that a teacher can name."""
    if letter in (notation.rate, notation.momentum, notation.error.letter):
        return True
    return any(symbol.letter == letter for symbol in notation.units)


def with_output(notation: SomeConventions, activation: str) -> SomeConventions:
    """Return the notation for a network whose output layer has this activation."""
    if activation != "softmax" or not notation.softmax_out:
        return notation

    def renamed(symbols: SymbolSet) -> SymbolSet:
        return symbols._replace(last_out=Symbol(notation.softmax_out, symbols.last_out.indices))

    other = copy.copy(notation)
    other.units = renamed(notation.units)
    other.matrices = renamed(notation.matrices)
    return other


def with_recurrence(notation: SomeConventions, in_hidden: bool, in_last: bool) -> SomeConventions:
    """Return the notation for the general rules, where the hidden or the last layers recur."""
    if notation.recurrent is None:
        return notation
    other = copy.copy(notation)
    own = notation.recurrent.units
    if in_hidden:
        other.units = other.units._replace(net=own.net, out=own.out, delta=own.delta)
    if in_last:
        other.units = other.units._replace(
            last_net=own.last_net, last_out=own.last_out, last_delta=own.last_delta
        )
    return other


def for_a_total(notation: SomeConventions) -> SomeConventions:
    """Return the notation with one pattern's error told apart from the total, as C_x is from C."""
    if notation.error != notation.total:
        return notation
    other = copy.copy(notation)
    other.error = Symbol(notation.error.letter, f"_{{{notation.letters.pattern}}}")
    return other


def fill(template: str, **marks: object) -> str:
    """Replace the @ marks in a template. One that is not given is left out.

    >>> fill("^{[@l]@t}_{@j}", l=2, j=1)
    '^{[2]}_{1}'
    """
    return _as_format(template).format_map(defaultdict(str, marks))


@functools.lru_cache(maxsize=1024)
def _as_format(template: str) -> str:
    """Turn each @x into {x}, for `str.format`."""
    escaped = template.replace("{", "{{").replace("}", "}}")
    return re.sub("@([A-Za-z])", r"{\1}", escaped)
