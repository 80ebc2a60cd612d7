"""Names for a network's units and weights, in one course's notation."""

from __future__ import annotations

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np

from ..delta.network import Network
from .notation import Notation, Symbol, SymbolSet, fill
from .writing.markup import factor, number

# Of a weight: the layer, the unit, and the input, or None for a bias.
Use = tuple[int, int, int | None]


class Family(NamedTuple):
    """Layers that use the same neurons: just one, or time steps, or a convolution's positions."""

    layers: list[int]
    number: int  # as the course counts
    stem: str  # the article's: h, h2, o, and s or p for sums and pools
    title: str
    kind: str  # "hidden", "output", "pool" or "sum"
    is_recurrent: bool

    @property
    def is_last(self) -> bool:
        """Whether it is the output layer."""
        return self.kind == "output"


class _Name(NamedTuple):
    family: Family | None  # None for an input
    position: str
    use: str


class NetworkNames:
    """Each slot's symbols, and each weight's."""

    def __init__(self, network: Network, notation: Notation) -> None:
        self.network, self.notation = network, notation.with_output(network.layers[-1].f.name)
        self.families = self._families()
        self.family_of = {at: family for family in self.families for at in family.layers}
        self.use_of: dict[int, str] = {}
        self._names: dict[int, _Name] = {}
        self._symbols: dict[tuple[str, int, bool], str] = {}
        for family in self.families:
            self._name_units(family)
        self.has_steps = network.time_steps > 0
        widest = max(max(layer.weights.shape) for layer in network.layers)
        self._comma = "," if widest + notation.first_index > 10 else ""

    def _families(self) -> list[Family]:
        network, notation = self.network, self.notation
        kinds = [network.kinds[layers[0]] for layers in network.families]
        totals, seen, families = Counter(kinds), Counter[str](), []
        for position, (layers, kind) in enumerate(zip(network.families, kinds)):
            seen[kind] += 1
            count = str(seen[kind]) if totals[kind] > 1 else ""
            layer_number = position + max(notation.first_layer, 1)
            title = f"{kind} layer {count}".strip()
            if notation.first_layer:  # the course has numbers of its own
                title = f"layer {layer_number} ({kind})"
            stem, is_recurrent = kind[0] + count, network.is_recurrent(layers)
            families.append(Family(layers, layer_number, stem, title, kind, is_recurrent))
        return families

    def _name_units(self, family: Family) -> None:
        network, first = self.network, self.notation.first_index
        layers = [network.layers[at] for at in family.layers]
        is_shared = len(layers) > 1 and bool((layers[0].places < network.parameters).any())
        neurons = sorted({tuple(row) for layer in layers for row in layer.places.tolist()})
        index_of, count = {neuron: j for j, neuron in enumerate(neurons)}, 0
        for use, (at, layer) in enumerate(zip(family.layers, layers), 1):
            self.use_of[at] = fill(self.notation.use, t=use) if len(layers) > 1 else ""
            for slot, row in enumerate(layer.places.tolist(), layer.units.start):
                j = index_of[tuple(row)] if is_shared else count
                self._names[slot] = _Name(
                    family, str(j + first), self.use_of[at] if is_shared else ""
                )
                count += 1

    def _name(self, slot: int) -> _Name:
        if slot not in self._names:
            self._names[slot] = self._name_input(slot)
        return self._names[slot]

    def _name_input(self, slot: int) -> _Name:
        indices = [
            int(i) + self.notation.first_index for i in np.unravel_index(slot, self.network.shape)
        ]
        if self.has_steps:
            step = slot // self.network.shape[1] + 1
            return _Name(None, str(indices[1]), fill(self.notation.use, t=step))
        if len(indices) > 2 and self.network.shape[0] == 1:  # one channel needs no number
            del indices[0]
        return _Name(None, ",".join(map(str, indices)), "")

    def short(self, slot: int, with_use: bool = True) -> str:
        """The article's name for a unit: i1, h1, o1, or h2.1 in the second of several layers."""
        family, index, use = self._name(slot)
        stem = family.stem if family else "i"
        name = f"{stem}.{index}" if stem[-1].isdigit() else stem + index
        return name + use if with_use else name

    def is_constant(self, slot: int) -> bool:
        """Whether this slot holds a fixed number, which has no name."""
        return self.network.inputs <= slot < self.network.first_unit

    def unit(self, quantity: str, slot: int, with_use: bool = True) -> str:
        """The symbol for a unit's "net", "out", "delta" or "target"."""
        if (key := (quantity, slot, with_use)) not in self._symbols:
            self._symbols[key] = self._unit(*key)
        return self._symbols[key]

    def _unit(self, quantity: str, slot: int, with_use: bool) -> str:
        if self.is_constant(slot):
            return number(self.network.constants[slot - self.network.inputs])
        family, index, use = self._name(slot)
        marks = {"l": self._number(family), "j": index, "u": self.short(slot, False)}
        return self.symbol(quantity, family).filled(t=use if with_use else "", **marks)

    def indexed_like(self, letter: str, quantity: str, slot: int) -> str:
        """Another letter, with the indices of one of a unit's symbols."""
        return letter + self.unit(quantity, slot).removeprefix(self.letter(quantity, slot))

    def letter(self, quantity: str, slot: int) -> str:
        """A unit's symbol, without its indices."""
        return self.symbol(quantity, self._name(slot).family).letter

    def symbol(self, quantity: str, family: Family | None, is_matrix: bool = False) -> Symbol:
        """How the course writes a quantity in these layers, or with None, in the input."""
        both: tuple[SymbolSet, SymbolSet] = self.notation.units, self.notation.matrices
        if family is not None and family.is_recurrent and self.notation.recurrent:
            both = self.notation.recurrent
        return getattr(both[is_matrix], _field(quantity, family))  # type: ignore[no-any-return]

    def _number(self, family: Family | None) -> int | str:
        """A course with words of its own for a recurrent layer gives the only one no number."""
        if family is None:
            return 0
        is_alone = sum(each.is_recurrent for each in self.families) == 1
        return "" if family.is_recurrent and is_alone and self.notation.recurrent else family.number

    def title(self, slot: int, with_use: bool = True) -> str:
        """What a unit is called: by a name of its own if the course has those, else by its out."""
        has_names = "@u" in self.notation.units.out.indices
        return self.short(slot, with_use) if has_names else self.unit("out", slot, with_use)

    def whole(self, quantity: str, at: int, block: int = 0) -> str:
        """The symbol for a whole layer's vector or matrix."""
        family = self.family_of[at]
        symbol = self.symbol(quantity, family, is_matrix=True)
        if quantity == "weight":
            symbol = self._of_block(symbol, at, block)
        return symbol.filled(l=self._number(family), u=family.stem, t=self.use_of[at])

    def whole_input(self, step: int) -> str:
        """The symbol for all the inputs, or for those of one time step."""
        use = fill(self.notation.use, t=step + 1) if self.has_steps else ""
        return self.notation.matrices.input.filled(l=0, u="i", t=use)

    def _of_block(self, weight: Symbol, at: int, block: int) -> Symbol:
        """A recurrent layer has Wx on its input, and Wh on its state."""
        if len(self.network.blocks(at)) == 1:
            return weight
        return weight._replace(letter=weight.letter + "xh"[block])

    def f(self, at: int) -> str:
        """The symbol for a layer's activation."""
        family = self.family_of[at]
        return fill(self.notation.last_f if family.is_last else self.notation.f, l=family.number)

    @functools.cached_property
    def uses(self) -> dict[int, list[Use]]:
        """For each parameter, its connections as (layer, unit, input), with None for a bias."""
        uses: dict[int, list[Use]] = {}
        for at, layer in enumerate(self.network.layers):
            columns = [*range(len(layer.sources)), None]
            for j, row in enumerate(layer.places.tolist()):
                for i, place in zip(columns, row):
                    if place < self.network.parameters:
                        uses.setdefault(place, []).append((at, j, i))
        return uses

    @functools.cached_property
    def _weights(self) -> dict[int, str]:
        symbols = {place: self._weight(place, by_source=True) for place in self.uses}
        counts = Counter(symbols.values())
        return {p: s if counts[s] == 1 else self._weight(p, False) for p, s in symbols.items()}

    def weight(self, place: int) -> str:
        """The one symbol of a weight, however often it is used. A fixed one is its number."""
        return self._weights.get(place) or factor(
            self.network.fixed[place - self.network.parameters]
        )

    def bias_label(self, place: int) -> str:
        """For a unit's box: just b, but the whole symbol in a course that writes it as a weight."""
        letter = self.notation.units.bias.letter
        return self.weight(place) if letter == self.notation.units.weight.letter else letter

    def _weight(self, place: int, by_source: bool) -> str:
        layers, (at, j, i) = self.network.layers, self.uses[place][0]
        slot = layers[at].units.start + j
        family, index, _ = self._names[slot]
        assert family is not None
        parts = {
            "l": self._number(family),
            "j": index,
            "u": self.short(slot, False),
            "s": self._comma,
            "c": ",",
        }
        if i is None:
            return self.notation.units.bias.filled(**parts)
        # Name it by what it reads, if that is one unit at every use, and else by its position.
        slots = {int(layers[a].sources[c]) for a, _, c in self.uses[place] if c is not None}
        sources = {self.short(s, False) for s in slots if not self.is_constant(s)}
        symbol, column = self.notation.units.weight, i + self.notation.first_index
        if self.notation.recurrent:  # the course counts the columns of Wx and of Wh apart
            for block, own in enumerate(self.network.blocks(at)):
                if i in (columns := range(len(layers[at].sources))[own]):
                    symbol, column = self._of_block(symbol, at, block), column - columns.start
        source = sources.pop() if by_source and len(sources) == 1 else column
        return symbol.filled(i=column, v=source, **parts)


def _field(quantity: str, family: Family | None) -> str:
    if quantity in ("target", "weight", "bias"):
        return quantity
    if family is None:
        return "input"
    return f"last_{quantity}" if family.is_last else quantity
