"""Names for a network's units and weights, and the general rules, in one course's notation."""

from __future__ import annotations

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np

from ..sheet.writing.markup import factor, number
from .mistakes import MISTAKES
from .network import Network
from .notation import Notation, fill
from .output_rules import OutputRule
from .transfers import SOFTMAX, Transfer


class Family(NamedTuple):
    """Layers that use the same neurons: just one, or time steps, or a convolution's positions."""

    layers: list[int]
    number: int  # as the course counts
    stem: str  # the article's: h, h2, o, and s or p for sums and pools
    title: str
    is_last: bool
    is_recurrent: bool


class _Name(NamedTuple):
    family: Family | None  # None for an input
    position: str
    use: str


class Names:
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
        self.has_steps = len(network.shape) == 2 and any(f.is_recurrent for f in self.families)
        widest = max(max(layer.weights.shape) for layer in network.layers)
        self._comma = "," if widest + notation.first_index > 10 else ""

    def _families(self) -> list[Family]:
        network, notation = self.network, self.notation
        kinds = []
        for layers in network.families:
            first = network.layers[layers[0]]
            is_learning = (first.places < network.parameters).any()
            kinds.append("hidden" if is_learning else "pool" if first.pool else "sum")
        if network.layer_of[network.outputs].min() >= network.families[-1][0]:
            kinds[-1] = "output"
        totals, seen, families = Counter(kinds), Counter[str](), []
        for position, (layers, kind) in enumerate(zip(network.families, kinds)):
            seen[kind] += 1
            count = str(seen[kind]) if totals[kind] > 1 else ""
            layer_number = position + max(notation.first_layer, 1)
            title = f"{kind} layer {count}".strip()
            if notation.first_layer:  # the course has numbers of its own
                title = f"layer {layer_number} ({kind})"
            is_deep = len({network.depths[at] for at in layers}) > 1
            family = layers, layer_number, kind[0] + count, title, kind == "output", is_deep
            families.append(Family(*family))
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
                self._names[slot] = _Name(family, str(j + first), self.use_of[at] * is_shared)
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
        return stem + "." * stem[-1].isdigit() + index + use * with_use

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
        parts = {"l": family.number if family else 0, "j": index, "u": self.short(slot, False)}
        return fill(self.template(quantity, slot), t=use * with_use, **parts)

    def template(self, quantity: str, slot: int) -> str:
        """That symbol, before its indices are filled in."""
        return str(getattr(self.notation.units, _field(quantity, self._name(slot).family)))

    def title(self, slot: int, with_use: bool = True) -> str:
        """What a unit is called: by a name of its own if the course has those, else by its out."""
        has_names = "@u" in self.notation.units.out
        return self.short(slot, with_use) if has_names else self.unit("out", slot, with_use)

    def whole(self, quantity: str, at: int) -> str:
        """The symbol for a whole layer's vector or matrix. Layer −1 is the input."""
        family = self.family_of.get(at)
        template = getattr(self.notation.matrices, _field(quantity, family))
        layer, stem = (family.number, family.stem) if family else (0, "i")
        return fill(template, l=layer, u=stem, t=self.use_of.get(at, ""))

    def f(self, at: int) -> str:
        """The symbol for a layer's activation."""
        family = self.family_of[at]
        return fill(self.notation.f[family.is_last], l=family.number)

    @functools.cached_property
    def uses(self) -> dict[int, list[tuple[int, int, int | None]]]:
        """For each parameter, its connections as (layer, unit, input), with None for a bias."""
        uses: dict[int, list[tuple[int, int, int | None]]] = {}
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
        letter = bare(self.notation.units.bias)
        return self.weight(place) if letter == bare(self.notation.units.weight) else letter

    def _weight(self, place: int, by_source: bool) -> str:
        layers, (at, j, i) = self.network.layers, self.uses[place][0]
        slot = layers[at].units.start + j
        family, index, _ = self._names[slot]
        assert family is not None
        parts = {"l": family.number, "j": index, "u": self.short(slot, False), "s": self._comma}
        if i is None:
            return fill(self.notation.units.bias, **parts)
        # Name it by what it reads, if that is one unit at every use, and else by its position.
        slots = {int(layers[a].sources[c]) for a, _, c in self.uses[place] if c is not None}
        sources = {self.short(s, False) for s in slots if not self.is_constant(s)}
        column = i + self.notation.first_index
        source = sources.pop() if by_source and len(sources) == 1 else column
        return fill(self.notation.units.weight, i=column, v=source, c=",", **parts)


def _field(quantity: str, family: Family | None) -> str:
    if quantity in ("target", "weight", "bias"):
        return quantity
    if family is None:
        return "input"
    return f"last_{quantity}" if family.is_last else quantity


def bare(symbol: str) -> str:
    """A template's letters, without its indices."""
    return symbol.partition("@")[0].partition("^")[0].partition("_")[0]


def describe(f: Transfer, symbol: str, notation: Notation, is_last: bool) -> str:
    """An activation and its derivative, in words."""
    net, out = bare(notation.units.net), bare(notation.units[4 if is_last else 3])
    if f is SOFTMAX:
        return f"softmax, ${out}_{{k}} = {fill(f.f_text, n=net)}$"
    slope = fill(f.f_prime_text, n=net, o=out)
    return f"${symbol}({net}) = {fill(f.f_text, n=net)}$, with ${prime(symbol)}({net}) = {slope}"


def prime(f: str) -> str:
    """f′, also where f has a superscript."""
    return f"{f[:-1]}′}}" if f.endswith("}") else f"{f}′"


def blame_text(loss: OutputRule, sign: int, is_cancelled: bool = False, **parts: str) -> str:
    """−∂E/∂out, or the whole δ if f′ is cancelled, with a notation's sign."""
    factor, first, second = ("", "@d", "@o") if is_cancelled else loss.blame_text
    factor = fill(factor, **parts).replace("(1/1) · ", "").replace("(2/1)", "2")
    blame = " − ".join((first, second)[::sign]) if second else "−" * (sign < 0) + first
    return f"{factor}({fill(blame, **parts)})"


def rules(
    notation: Notation, loss: OutputRule, output: str = "", has_biases: bool = True
) -> dict[str, str]:
    """The general rules, as prose. `output` is the name of the output layer's activation."""
    units, (j, i, k, m) = notation.with_output(output).units, notation.letters

    def symbol(template: str, layer: str, unit: str, source: str = "") -> str:
        layer = layer if "{" in template else f"_{{{layer}}}"  # W1 is a name, but Wl would be none
        return fill(template, l=layer, j=unit, u=unit, i=source, v=source)

    net, out, delta = (symbol(each, "l", j) for each in (units.net, units.out, units.delta))
    w, b, below = (
        symbol(units.weight, "l", j, i),
        symbol(units.bias, "l", j),
        symbol(units.out, "l−1", i),
    )
    f, last_f = fill(notation.f[0], l="l"), fill(notation.f[1], l="L")
    d, o, last_net = (
        symbol(each, "L", m) for each in (units.target, units.last_out, units.last_net)
    )
    parts = {"d": d, "o": o, "p": notation.chance + d[1:], "k": "K"}
    last = symbol(units.last_delta, "L", m)
    if loss.partner and loss.partner == output:
        output_rule = blame_text(loss, notation.sign, True, **parts)[1:-1]
    elif output == "softmax":
        output_rule = f"{o} · (e_{{{m}}} − Σ e · {bare(units.last_out)})"
        output_rule += f"$, where $e_{{{m}}} = {blame_text(loss, notation.sign, False, **parts)}"
    else:
        output_rule = (
            f"{blame_text(loss, notation.sign, False, **parts)} · {prime(last_f)}({last_net})"
        )
    above = f"{symbol(units.delta, 'l+1', k)} · {symbol(units.weight, 'l+1', k, j)}"
    minus, letter = "−" * (notation.sign > 0), bare(units.weight)
    error = fill(f"Σ_{{{m}}} ".join(loss.error_text), **parts)
    plus_bias = f" + {b}" * has_biases
    return {
        "net": f"${net} = Σ_{{{i}}} {w} · {below}{plus_bias}$ and ${out} = {f}({net})$",
        "error": f"${notation.error} = {error}$"
        + ", for $K$ outputs" * ("@k" in loss.error_text[0]),
        "sign": f"${delta} = {minus}∂{notation.error}/∂{net}$",
        "output": f"${last} = {output_rule}$",
        "hidden": f"${delta} = (Σ_{{{k}}} {above}) · {prime(f)}({net})$",
        "weight": f"${notation.change_of(w)} = {delta} · {below}$",
        "bias": f"${notation.change_of(b)} = {delta}$",
        "gradient": f"$∂{notation.error}/∂{w} = {minus}{delta} · {below}$",
        "update": f"${letter} ← {letter} {'+' if notation.sign > 0 else '−'} {notation.rate} · "
        f"{notation.change_of(letter)}$",
        "layout": "weights are indexed "
        + ("[to][from]" if notation.weights_to_from else "[from][to]"),
    }


def advice_for(cause: str, names: Names, loss: OutputRule) -> str:
    """What mends a mistake, as prose in the course's notation."""
    output = names.network.layers[-1].f.name
    return MISTAKES[cause].advice.format(**rules(names.notation, loss, output))
