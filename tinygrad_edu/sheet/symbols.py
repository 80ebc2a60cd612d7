"""The symbol for each given and each cell of a network's sheet, and for each of their numbers."""

from __future__ import annotations

import functools

from .expressions import ActivationCall, Axis, Item, Ref
from .formulas import ATOM, LeafWriter, Printed, prime
from .names import NetworkNames
from .network import NetworkSheet
from .notation import Notation
from .writing.markup import literal

SETTINGS = ("rate", "momentum", "decay")
OF_WEIGHTS = ("weight", "bias", "dw", "db", "move")
OF_A_STEP = (*OF_WEIGHTS, "total", "squares")


def notation_for(sheet: NetworkSheet) -> Notation:
    """The sheet's notation, with the symbols that its output layer and its total need."""
    notation = sheet.notation.with_output(sheet.problem.network.layers[-1].f.name)
    return notation.for_a_total() if sheet.problem.has_rows or sheet.problem.l2 else notation


class NetworkSymbols(LeafWriter):
    """With `marks_patterns`, a symbol says which pattern it is of, where each has its own pass."""

    def __init__(self, sheet: NetworkSheet, marks_patterns: bool = False) -> None:
        self.sheet, self.notation, self.marks_patterns = sheet, notation_for(sheet), marks_patterns
        self.times = self.notation.times
        self._names_of = functools.cache(lambda network: NetworkNames(network, self.notation))
        self._known: dict[tuple[str, int, int, object], str] = {}

    def names(self, turn: int) -> NetworkNames:
        """Those of one pass's network."""
        return self._names_of(self.sheet.passes[turn].network)

    def leaf(self, leaf: Item | Ref) -> Printed:
        """Its symbol."""
        ref = leaf.ref if isinstance(leaf, Item) else leaf
        if isinstance(leaf, Ref):
            symbol = self._whole(leaf)
        elif ref.role in OF_WEIGHTS:
            place = self.sheet.banks[ref.at].places.item(leaf.row, leaf.column)  # type: ignore[arg-type]
            return self._about_weight(ref, self.weight(place)), ATOM
        elif (symbol := self._known.get(key := (ref.role, ref.at, ref.turn, leaf.row), "")) == "":
            symbol = self._known[key] = self._of_unit(ref, int(leaf.row))
        if self.marks_patterns and ref.role not in (*OF_A_STEP, *SETTINGS):
            symbol += (
                f"({self.notation.letters.pattern}={self.sheet.passes[ref.turn].rows.start + 1})"
            )
        return symbol, ATOM

    def activation(self, applied: ActivationCall) -> str:
        """The course's name for a layer's f, or its f′."""
        inner = applied.inner
        turn = inner.ref.turn if isinstance(inner, Item) else getattr(inner, "turn", 0)
        f = self.names(turn).f(applied.at)
        return prime(f) if applied.is_slope else f

    def index(self, over: Axis) -> str | None:
        """A sum over the patterns is written with Σ, and one over units term by term."""
        return self.notation.letters.pattern if over == "patterns" else None

    def weight(self, place: int) -> str:
        """A parameter's one symbol."""
        return self._weights[place]

    @functools.cached_property
    def first_uses(self) -> dict[int, tuple[int, tuple[int, int, int | None]]]:
        """For each parameter that is used: the first pass that does, and the connection there."""
        found = {}
        for turn in {each.network: each.turn for each in reversed(self.sheet.passes)}.values():
            found.update({place: (turn, uses[0]) for place, uses in self.names(turn).uses.items()})
        return found

    @functools.cached_property
    def _weights(self) -> dict[int, str]:
        symbols = {p: self.names(turn).weight(p) for p, (turn, _) in self.first_uses.items()}
        if len(set(symbols.values())) < len(symbols):  # units on two branches may share a name
            for key, places in self.sheet.problem.network.keys.items():
                for position, place in enumerate(places.ravel().tolist()):
                    symbols[place] = literal(f"{key}[{position}]" if places.ndim else key)
        return symbols

    def _about_weight(self, ref: Ref, weight: str) -> str:
        """The weight itself, its change or its move. With momentum, the last two have a step."""
        if ref.role in ("weight", "bias"):
            return weight
        has_steps = len(self.sheet.batches) > 1 and self.sheet.training.momentum
        if ref.role == "move":
            move = self.notation.move
            return f"{move}_{{{ref.turn + 1}}}({weight})" if has_steps else f"{move}({weight})"
        change = self.notation.change_of(weight, self.sheet.problem.has_rows)
        return f"{change}({ref.turn + 1})" if has_steps and self.notation.rate_in_change else change

    def _of_unit(self, ref: Ref, row: int) -> str:
        if ref.role in (*SETTINGS, *OF_A_STEP, "error"):
            return self._whole(ref)
        names = self.names(ref.turn)
        network = names.network
        if ref.role == "input":
            return names.unit("out", ref.at * self.sheet.shapes[ref][0] + row)
        if ref.role in ("target", "probability"):
            letter = (
                self.notation.probability
                if ref.role == "probability"
                else self.notation.units.target.letter
            )
            return names.indexed_like(letter, "target", network.outputs.item(row))
        layer = network.layers[ref.at]
        if ref.role == "selected":  # 1 if the pool has taken this input
            taken, largest = layer.sources.item(row), layer.units.start
            return f"[{names.unit('out', taken)} = {names.unit('out', largest)}]"
        slot = layer.units.start + row
        if ref.role == "slope":
            return f"{prime(names.f(ref.at))}({names.unit('net', slot)})"
        if ref.role == "upstream":
            return names.indexed_like("e", "target", slot)
        return names.unit(ref.role, slot)

    def _whole(self, ref: Ref) -> str:
        notation = self.notation
        if ref.role in SETTINGS:
            return str(getattr(notation, ref.role))
        if ref.role in ("error", "total"):
            return (notation.error if ref.role == "error" else notation.total).filled()
        if ref.role == "squares":
            letter = notation.units.weight.letter
            return f"Σ_{{{letter}}} {letter}^{{2}}"
        if ref.role in OF_WEIGHTS:
            bank = self.sheet.banks[ref.at]
            names = self.names(self.first_uses[bank.places.item(0)][0])
            return self._about_weight(ref, names.whole(bank.role, bank.at, bank.block))
        names = self.names(ref.turn)
        if ref.role == "input":
            return names.whole_input(ref.at)
        if ref.role == "target":
            return notation.matrices.target.filled()
        if ref.role == "probability":
            return notation.probability
        if ref.role == "upstream":
            return "e" + names.use_of[ref.at]
        if ref.role == "slope":
            return f"{prime(names.f(ref.at))}({names.whole('net', ref.at)})"
        return names.whole(ref.role, ref.at)
