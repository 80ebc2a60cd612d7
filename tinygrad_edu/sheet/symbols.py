"""This gives the symbols for the givens and cells of a network's sheet, and for their numbers."""

from __future__ import annotations

import functools
from typing import NamedTuple

from ..delta.network import Network
from .conventions import (
    Conventions,
    change_of,
    for_a_total,
    move_letter,
    upstream_letter,
    with_output,
)
from .expressions import ActivationCall, Axis, Item, Position, Ref, ref_of
from .formulas import ATOM, LeafWriter, Printed, prime
from .names import NetworkNames, Use
from .network import NetworkSheet
from .writing.markup import literal

# These are groups of roles. A cell with any other role belongs to a pass.
SETTINGS = ("rate", "momentum", "decay")
OF_WEIGHTS = ("weight", "bias", "dw", "db", "move")
OF_A_STEP = (*OF_WEIGHTS, "total", "squares")


class FirstUse(NamedTuple):
    """A parameter is first used in this pass, at this connection of its network."""

    turn: int
    use: Use


class NetworkSymbols(LeafWriter):
    """This writes each leaf of a formula as its symbol.

    With `marks_patterns`, a symbol says which pattern it is of, where each has its own pass.
    """

    def __init__(self, sheet: NetworkSheet, marks_patterns: bool = False) -> None:
        problem = sheet.problem
        self.sheet = sheet
        self.marks_patterns = marks_patterns
        self.notation = with_output(sheet.notation, problem.network.layers[-1].f.name)
        if problem.has_rows or problem.l2:
            self.notation = for_a_total(self.notation)
        self.times = self.notation.times
        self._marks_steps = len(sheet.batches) > 1 and sheet.training.momentum > 0
        self._names: dict[Network, NetworkNames] = {}
        self._written: dict[tuple[str, int, int, Position], str] = {}

    def leaf(self, leaf: Item | Ref) -> Printed:
        """Write a given or a cell, or one of its numbers, as its symbol."""
        if isinstance(leaf, Ref):
            return self._of_array(leaf) + self._pattern_mark(leaf), ATOM
        ref = leaf.ref
        if ref.role in OF_WEIGHTS:
            place = self.sheet.banks[ref.at].places.item(int(leaf.row), int(leaf.column))
            return self._about_weight(ref, self._weights[place]), ATOM
        # Any other symbol is in many lines. A tuple is quicker to look up than an Item.
        key = (ref.role, ref.at, ref.turn, leaf.row)
        if key not in self._written:
            self._written[key] = self._of_unit(ref, int(leaf.row)) + self._pattern_mark(ref)
        return self._written[key], ATOM

    def activation(self, applied: ActivationCall) -> str:
        """Return the course's name for a layer's f, or for its f′."""
        net = applied.inner
        turn = ref_of(net).turn if isinstance(net, (Item, Ref)) else 0
        f = self.names(turn).f(applied.at)
        return prime(f) if applied.is_slope else f

    def index(self, over: Axis) -> str | None:
        """Write a sum over the patterns with Σ, and one over units term by term."""
        return self.notation.letters.pattern if over == "patterns" else None

    def names(self, turn: int) -> NetworkNames:
        """Return the names in one pass's network."""
        network = self.sheet.passes[turn].network
        if network not in self._names:
            self._names[network] = NetworkNames(network, self.notation)
        return self._names[network]

    def weight(self, place: int) -> str:
        """Return a parameter's one symbol."""
        return self._weights[place]

    @functools.cached_property
    def first_uses(self) -> dict[int, FirstUse]:
        """The first use of each parameter that has any, by its place."""
        # We go from the last pass to the first, so that an earlier pass replaces a later one.
        turns = {one_pass.network: one_pass.turn for one_pass in reversed(self.sheet.passes)}
        first_uses = {}
        for turn in turns.values():
            for place, uses in self.names(turn).uses.items():
                first_uses[place] = FirstUse(turn, uses[0])
        return first_uses

    @functools.cached_property
    def _weights(self) -> dict[int, str]:
        symbols = {
            place: self.names(first.turn).weight(place) for place, first in self.first_uses.items()
        }
        if len(set(symbols.values())) < len(symbols):
            # Units on two branches share a name, so weights go by their keys in `state_dict`.
            for key, places in self.sheet.problem.network.keys.items():
                for position, place in enumerate(places.ravel().tolist()):
                    symbols[place] = literal(f"{key}[{position}]" if places.ndim else key)
        return symbols

    def _of_unit(self, ref: Ref, row: int) -> str:
        if ref.role in SETTINGS or ref.role in ("error", "total", "squares"):
            return self._of_array(ref)  # These are of no one unit.
        names = self.names(ref.turn)
        network = names.network
        if ref.role == "input":
            per_time_step, _ = self.sheet.shapes[ref]
            return names.unit("out", ref.at * per_time_step + row)
        if ref.role == "target":
            return names.unit("target", network.outputs.item(row))
        if ref.role == "probability":
            output = network.outputs.item(row)
            return names.indexed_like(self.notation.probability, "target", output)
        layer = network.layers[ref.at]
        if ref.role == "selected":  # It is 1 if the pool has taken this input.
            taken = names.unit("out", layer.sources.item(row))
            return f"[{taken} = {names.unit('out', layer.units.start)}]"
        slot = layer.units.start + row
        if ref.role == "slope":
            return f"{prime(names.f(ref.at))}({names.unit('net', slot)})"
        if ref.role == "upstream":
            return names.indexed_like(upstream_letter(self.notation), "target", slot)
        return names.unit(ref.role, slot)

    def _of_array(self, ref: Ref) -> str:
        notation = self.notation
        if ref.role in SETTINGS:
            return symbol_of_setting(ref.role, notation)
        if ref.role == "error":
            return notation.error.filled()
        if ref.role == "total":
            return notation.total.filled()
        if ref.role == "squares":
            letter = notation.units.weight.letter
            return f"Σ_{{{letter}}} {letter}^{{2}}"
        if ref.role in OF_WEIGHTS:
            bank = self.sheet.banks[ref.at]
            names = self.names(self.first_uses[bank.places.item(0)].turn)
            return self._about_weight(ref, names.whole(bank.role, bank.at, bank.block))
        if ref.role == "target":
            return notation.matrices.target.filled()
        if ref.role == "probability":
            return notation.probability
        names = self.names(ref.turn)
        if ref.role == "input":
            return names.whole_input(ref.at)
        if ref.role == "upstream":
            return upstream_letter(notation) + names.use_of[ref.at]
        if ref.role == "slope":
            return f"{prime(names.f(ref.at))}({names.whole('net', ref.at)})"
        return names.whole(ref.role, ref.at)

    def _about_weight(self, ref: Ref, weight: str) -> str:
        """Return the weight, its change or its move. What momentum carries on has a step."""
        if ref.role in ("weight", "bias"):
            return weight
        step = ref.turn + 1
        if ref.role == "move":
            move = move_letter(self.notation)
            return f"{move}_{{{step}}}({weight})" if self._marks_steps else f"{move}({weight})"
        change = change_of(self.notation, weight, self.sheet.problem.has_rows)
        if self._marks_steps and self.notation.rate_in_change:
            return f"{change}({step})"
        return change

    def _pattern_mark(self, ref: Ref) -> str:
        if not self.marks_patterns or ref.role in OF_A_STEP or ref.role in SETTINGS:
            return ""
        pattern = self.sheet.passes[ref.turn].rows.start + 1
        return f"({self.notation.letters.pattern}={pattern})"


def symbol_of_setting(role: str, notation: Conventions) -> str:
    """Return the course's symbol for one of the `SETTINGS`."""
    return {"rate": notation.rate, "momentum": notation.momentum, "decay": notation.decay}[role]
