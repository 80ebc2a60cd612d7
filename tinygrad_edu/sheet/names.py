"""This names a network's units and weights in one course's notation.

A *slot* numbers an input, a constant or a unit, and a *place* a weight: see delta/network.py.
"""

from __future__ import annotations

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np

from ..delta.network import Network
from .conventions import OF_A_LAYER, Symbol, fill, with_output
from .notation import Notation
from .writing.markup import factor, number

# A weight is used at (layer, unit, input). For a bias, the input is None.
Use = tuple[int, int, int | None]


class Family(NamedTuple):
    """These layers use the same neurons: just one, or time steps, or a convolution's positions."""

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
    """A slot's symbols are made from these."""

    family: Family | None  # None for an input
    position: str  # its index, as the course counts
    use: str  # such as "(2)" for the second time step


class NetworkNames:
    """This gives each slot's symbols, and each weight's, as markup."""

    def __init__(self, network: Network, notation: Notation) -> None:
        self.network = network
        self.notation = with_output(notation, network.layers[-1].f.name)
        self.has_steps = network.time_steps > 0
        self.families = self._families()
        self.family_of = {at: family for family in self.families for at in family.layers}
        self.use_of: dict[int, str] = {}  # For each layer, this tells it from others of its family.
        self._names: dict[int, _Name] = {}
        for family in self.families:
            self._name_units(family)
        self._unit_symbols: dict[tuple[str, int, bool], str] = {}
        self._recurrent_families = sum(family.is_recurrent for family in self.families)
        widest = max(max(layer.weights.shape) for layer in network.layers)
        self._comma = "," if widest + notation.first_index > 10 else ""

    # Layers.

    def _families(self) -> list[Family]:
        kinds = [self.network.kinds[layers[0]] for layers in self.network.families]
        in_all = Counter(kinds)
        so_far = Counter[str]()
        families = []
        for position, (layers, kind) in enumerate(zip(self.network.families, kinds)):
            so_far[kind] += 1
            which = str(so_far[kind]) if in_all[kind] > 1 else ""
            layer_number = position + max(self.notation.first_layer, 1)
            if self.notation.first_layer:  # The course numbers its layers.
                title = f"layer {layer_number} ({kind})"
            else:
                title = f"{kind} layer {which}".strip()
            stem = kind[0] + which
            is_recurrent = self.network.is_recurrent(layers)
            families.append(Family(layers, layer_number, stem, title, kind, is_recurrent))
        return families

    def symbol(self, quantity: str, family: Family | None, is_matrix: bool = False) -> Symbol:
        """Return how the course writes a quantity in these layers, or with None, in the input."""
        recurrent = self.notation.recurrent
        if recurrent and family and family.is_recurrent:
            symbols = recurrent.matrices if is_matrix else recurrent.units
        else:
            symbols = self.notation.matrices if is_matrix else self.notation.units
        if family is None:
            return symbols.input if quantity in OF_A_LAYER else symbols.of(quantity)
        return symbols.of(quantity, family.is_last)

    def whole(self, quantity: str, at: int, block: int = 0) -> str:
        """Return the symbol for a whole layer's vector or matrix."""
        family = self.family_of[at]
        symbol = self.symbol(quantity, family, is_matrix=True)
        if quantity == "weight":
            symbol = self._of_block(symbol, at, block)
        return symbol.filled(l=self._layer_number(family), u=family.stem, t=self.use_of[at])

    def whole_input(self, step: int) -> str:
        """Return the symbol for all the inputs, or for those of one time step."""
        use = fill(self.notation.use, t=step + 1) if self.has_steps else ""
        return self.notation.matrices.input.filled(l=0, u="i", t=use)

    def f(self, at: int) -> str:
        """Return the symbol for a layer's activation."""
        family = self.family_of[at]
        return fill(self.notation.last_f if family.is_last else self.notation.f, l=family.number)

    def _layer_number(self, family: Family | None) -> int | str:
        if family is None:
            return 0
        if self.notation.recurrent and family.is_recurrent and self._recurrent_families == 1:
            return ""  # The course's own words, such as h, already say which layer it is.
        return family.number

    def _of_block(self, weight: Symbol, at: int, block: int) -> Symbol:
        """Call a recurrent layer's weights Wx on its input, and Wh on its state."""
        if len(self.network.blocks(at)) == 1:
            return weight
        return Symbol(weight.letter + ("x" if block == 0 else "h"), weight.indices)

    # Units.

    def unit(self, quantity: str, slot: int, with_use: bool = True) -> str:
        """Return the symbol for a unit's "net", "out", "delta" or "target"."""
        key = (quantity, slot, with_use)
        if key not in self._unit_symbols:
            self._unit_symbols[key] = self._unit(quantity, slot, with_use)
        return self._unit_symbols[key]

    def _unit(self, quantity: str, slot: int, with_use: bool) -> str:
        if self.is_constant(slot):
            return number(self.network.constants[slot - self.network.inputs])
        name = self._name(slot)
        return self.symbol(quantity, name.family).filled(
            l=self._layer_number(name.family),
            j=name.position,
            u=self.short(slot, with_use=False),
            t=name.use if with_use else "",
        )

    def short(self, slot: int, with_use: bool = True) -> str:
        """Return the article's name for a unit: i1, h1, o1, or h2.1 in a second hidden layer."""
        name = self._name(slot)
        stem = name.family.stem if name.family else "i"
        if stem[-1].isdigit():
            stem += "."
        return stem + name.position + (name.use if with_use else "")

    def title(self, slot: int, with_use: bool = True) -> str:
        """Return what a unit is called: by a name if the course has those, and else by its out."""
        has_names = "@u" in self.notation.units.out.indices
        return self.short(slot, with_use) if has_names else self.unit("out", slot, with_use)

    def letter(self, quantity: str, slot: int) -> str:
        """Return a unit's symbol without its indices."""
        return self.symbol(quantity, self._name(slot).family).letter

    def indexed_like(self, letter: str, quantity: str, slot: int) -> str:
        """Return another letter with the indices of one of a unit's symbols."""
        return letter + self.unit(quantity, slot).removeprefix(self.letter(quantity, slot))

    def is_constant(self, slot: int) -> bool:
        """Return whether this slot holds a fixed number, which has no name."""
        return self.network.inputs <= slot < self.network.first_unit

    def _name(self, slot: int) -> _Name:
        if slot not in self._names:  # An image has many inputs, so each is named when needed.
            self._names[slot] = self._name_input(slot)
        return self._names[slot]

    def _name_input(self, slot: int) -> _Name:
        shape = self.network.shape
        indices = [str(i + self.notation.first_index) for i in np.unravel_index(slot, shape)]
        if self.has_steps:  # The shape is (time steps, inputs).
            return _Name(None, indices[1], fill(self.notation.use, t=slot // shape[1] + 1))
        if len(shape) > 2 and shape[0] == 1:  # A single channel needs no number.
            del indices[0]
        return _Name(None, ",".join(indices), "")

    def _name_units(self, family: Family) -> None:
        """Number a family's units. A neuron that is used again keeps its number."""
        layers = [self.network.layers[at] for at in family.layers]
        first = self.notation.first_index
        for use, at in enumerate(family.layers, 1):
            self.use_of[at] = fill(self.notation.use, t=use) if len(layers) > 1 else ""

        is_shared = len(layers) > 1 and (layers[0].places < self.network.parameters).any()
        if not is_shared:
            slots = [
                slot for layer in layers for slot in range(layer.units.start, layer.units.stop)
            ]
            for position, slot in enumerate(slots, first):
                self._names[slot] = _Name(family, str(position), "")
            return
        # A neuron is known by the places of its weights.
        neurons = sorted({tuple(row) for layer in layers for row in layer.places.tolist()})
        position_of = {neuron: position for position, neuron in enumerate(neurons, first)}
        for at, layer in zip(family.layers, layers):
            for slot, row in enumerate(layer.places.tolist(), layer.units.start):
                self._names[slot] = _Name(family, str(position_of[tuple(row)]), self.use_of[at])

    # Weights.

    def weight(self, place: int) -> str:
        """Return the one symbol of a weight, however often it is used. A fixed one is a number."""
        if place in self._weights:
            return self._weights[place]
        return factor(self.network.fixed[place - self.network.parameters])

    def bias_label(self, place: int) -> str:
        """Return just b, for a unit's box, or the whole symbol if it is written as a weight."""
        letter = self.notation.units.bias.letter
        return self.weight(place) if letter == self.notation.units.weight.letter else letter

    @functools.cached_property
    def uses(self) -> dict[int, list[Use]]:
        """For each parameter's place, the connections that use it."""
        uses: dict[int, list[Use]] = {}
        parameters = self.network.parameters
        for at, layer in enumerate(self.network.layers):
            columns = [*range(len(layer.sources)), None]
            for j, row in enumerate(layer.places.tolist()):
                for i, place in zip(columns, row):
                    if place < parameters:
                        uses.setdefault(place, []).append((at, j, i))
        return uses

    @functools.cached_property
    def _weights(self) -> dict[int, str]:
        """Each weight's symbol. Where two would be alike, they are named by position instead."""
        symbols = {place: self._weight(place, by_source=True) for place in self.uses}
        counts = Counter(symbols.values())
        for place, symbol in symbols.items():
            if counts[symbol] > 1:
                symbols[place] = self._weight(place, by_source=False)
        return symbols

    def _weight(self, place: int, by_source: bool) -> str:
        """Name a weight by the unit that it reads, as w_h1,i2, or by its position, as w_h1,2."""
        at, j, i = self.uses[place][0]
        slot = self.network.layers[at].units.start + j
        name = self._names[slot]
        marks = {
            "l": self._layer_number(name.family),
            "j": name.position,
            "u": self.short(slot, with_use=False),
            "s": self._comma,
            "c": ",",
        }
        if i is None:
            return self.notation.units.bias.filled(**marks)
        symbol, column = self._symbol_and_column(at, i)
        source = self._only_source(place) if by_source else None
        return symbol.filled(i=column, v=source or column, **marks)

    def _symbol_and_column(self, at: int, i: int) -> tuple[Symbol, int]:
        """Return the symbol of the weights on a layer's input i, and the course's number for i."""
        weight, first = self.notation.units.weight, self.notation.first_index
        if self.notation.recurrent:  # The course counts the columns of Wx and of Wh apart.
            inputs = range(len(self.network.layers[at].sources))
            for block, columns in enumerate(self.network.blocks(at)):
                if i in inputs[columns]:
                    return self._of_block(weight, at, block), inputs[columns].index(i) + first
        return weight, i + first

    def _only_source(self, place: int) -> str | None:
        """Return the name of the unit that a weight reads, if that is the same at every use."""
        names = set()
        for at, _, i in self.uses[place]:
            if i is not None:
                slot = self.network.layers[at].sources.item(i)
                if not self.is_constant(slot):
                    names.add(self.short(slot, with_use=False))
        return names.pop() if len(names) == 1 else None
