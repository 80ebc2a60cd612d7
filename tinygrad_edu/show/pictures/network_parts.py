"""What the still picture and the page both show of a network: its units, lines and headings."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...sheet.expressions import Ref
from ...sheet.lines import Link
from ...sheet.names import Use
from ...sheet.worked_example import WorkedExample
from . import style
from .network_layout import Layout

MOST_COLUMNS = 100
_MOST_LABELLED_WEIGHTS = 16  # between two layers
_MOST_SHARED_WEIGHTS_LISTED = 16
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Pattern(NamedTuple):
    """Where a pattern's numbers are on the sheet: in which pass, and in which column."""

    turn: int
    column: int


FIRST_PATTERN = Pattern(0, 0)


def whole_error(example: WorkedExample, step: int = 0) -> float:
    """One step's error, with any penalty."""
    total = Ref("total", -1, step)
    cell = total if total in example.numbers else example.sheet.passes_of(step)[0].error
    return float(example.numbers[cell].item())


class NetworkParts:
    """The parts that a `layout` shows. `weights` has the weights after 0, 1, … `updates` steps."""

    def __init__(self, example: WorkedExample, layout: Layout, updates: int = 0) -> None:
        self.example, self.layout, self.names = example, layout, example.names
        self.network, self.notation = example.network, example.notation
        self.text = example.precision.text
        if (count := len(layout.steps) or max(self.network.depths) + 1) > MOST_COLUMNS:
            raise ValueError(
                f"{count} layers or steps are too many to draw; the limit is {MOST_COLUMNS}"
            )
        by_step = (example.sheet.by_place(example.numbers, "weight", n) for n in range(updates + 1))
        self.weights = np.array([np.append(own, self.network.fixed) for own in by_step])
        self.lines_of: dict[int, list[Link]] = {}  # for a weight, its connections that are drawn
        self.bundles: dict[tuple[int, int], list[Link]] = {}  # from one stack to another
        for link in self._links():
            self.lines_of.setdefault(self.place_of(link), []).append(link)
            self.bundles.setdefault(self._bundle_of(link), []).append(link)
        self._largest = {
            bundle: style.largest(self.weights[:, list(map(self.place_of, links))].ravel().tolist())
            for bundle, links in self.bundles.items()
        }
        shared = [place for place, uses in self.names.uses.items() if len(uses) > 1]
        # Colours and lines of the legend are few, so the weights that are drawn come first.
        self.shared = sorted(
            shared, key=lambda p: (self.network.is_bias[p], p not in self.lines_of)
        )
        weights = [place for place in self.shared if not self.network.is_bias[place]]
        self.colours = dict(zip(weights, style.DISTINCT))
        is_chain = self.network.depths == list(range(len(self.network.layers)))
        self.is_plain_stack = is_chain and not shared and not len(self.network.fixed)
        self.has_letters = self.is_plain_stack and not self.notation.first_layer

    # Units.

    def unit_id(self, slot: int) -> str:
        """The id of a unit's box, or of the gap that stands for it."""
        return f"u{slot}" if slot in self.layout.place else f"gap{self.layout.stack_of.get(slot)}"

    def rows_of(self, slot: int, quantities: list[str]) -> list[str]:
        """Those of these quantities that a unit has."""
        at = self.network.layer_of[slot]
        lacks = set() if slot in self.network.outputs else {"target"}
        if at < 0:
            lacks |= {"net", "delta"}
        elif self.network.layers[at].pool:
            lacks.add("net")
        return [quantity for quantity in quantities if quantity not in lacks]

    def bias_of(self, slot: int) -> int | None:
        """The place of a unit's bias among the weights, if it has one."""
        at = self.network.layer_of[slot]
        if at < 0 or (places := self.network.layers[at].bias) is None:
            return None
        return int(places[slot - self.network.layers[at].units.start])

    def value(self, quantity: str, slot: int, pattern: Pattern = FIRST_PATTERN) -> float:
        """A unit's net, out, target or δ."""
        network, each = self.network, self.example.sheet.passes[pattern.turn]
        if quantity == "target":
            ref, row = each.target, network.outputs.tolist().index(slot)
        elif slot < network.inputs:
            time, row = divmod(slot, network.inputs // len(each.inputs))
            ref = each.inputs[time]
        else:
            at = network.layer_of.item(slot)
            ref, row = Ref(quantity, at, each.turn), slot - network.layers[at].units.start
        return float(self.example.numbers[ref][row, pattern.column])

    def number(self, quantity: str, slot: int, pattern: Pattern = FIRST_PATTERN) -> str:
        """That value, as it is written."""
        return self.text(self.value(quantity, slot, pattern))

    # Lines.

    def link_id(self, link: Link) -> str:
        """The id of a connection's line."""
        return "w{}x{}x{}".format(*link)

    def ends(self, link: Link) -> tuple[int, int]:
        """The slots that a connection leads from and to."""
        layer = self.network.layers[link[0]]
        return layer.sources.item(link[2]), layer.units.start + link[1]

    def place_of(self, link: Link) -> int:
        """The place of a connection's weight. The fixed ones come after the parameters."""
        return self.network.layers[link[0]].weights.item(link[1:])

    def is_labelled(self, link: Link) -> bool:
        """Whether the lines beside it are few enough for each to have a label."""
        has_room = self.layout.is_unrolled or not self.layout.is_deep
        return has_room and len(self.bundles[self._bundle_of(link)]) <= _MOST_LABELLED_WEIGHTS

    def line_look(self, link: Link, weight: float) -> dict[str, str]:
        """A line's colour, width and style, for a weight of this size."""
        place = self.place_of(link)
        if place in self.colours:
            return {"color": self.colours[place], "penwidth": "2", "style": "solid"}
        if place >= self.network.parameters:
            return {"color": style.LINE, "penwidth": "1", "style": "solid"}
        largest, is_labelled = self._largest[self._bundle_of(link)], self.is_labelled(link)
        look = style.stroke(weight, largest * (2 if is_labelled else 6))
        if not is_labelled:
            look["color"] += "99"  # many lines are fainter
        return look | {"style": "dashed" if weight < 0 else "solid"}

    def fixed_factor(self, link: Link) -> str:
        """The label of a line whose weight does not learn. Most just pass their number on."""
        weight = self.weights[0, self.place_of(link)]
        if weight == 1 or self.network.layers[link[0]].pool:
            return ""
        return f"×{self.text(weight)}"

    def uses_of(self, place: int) -> list[Use]:
        """A parameter's uses. One on padding, or on the state before the first step, is none."""
        layers, is_zero = self.network.layers, self.network.is_zero
        return [
            (at, j, i)
            for at, j, i in self.names.uses.get(place, ())
            if i is None or not is_zero(layers[at].sources.item(i))
        ]

    def _bundle_of(self, link: Link) -> tuple[int, int]:
        source, target = self.ends(link)
        return self.layout.stack_of[source], self.layout.stack_of[target]

    def _links(self) -> Iterator[Link]:
        shown = self.layout.place
        for at, layer in enumerate(self.network.layers):
            units = [j for j in range(layer.size) if layer.units.start + j in shown]
            inputs = [i for i, slot in enumerate(layer.sources.tolist()) if units and slot in shown]
            yield from itertools.product([at], units, inputs)

    # Headings, and the legend.

    def letter(self, index: int) -> str:
        """The article's letter for the units of a stack."""
        last = len(self.layout.stacks) - 1
        if index in (0, last):
            return "i" if index == 0 else "k"
        return "j" + str(index).translate(_SUBSCRIPTS) if last > 2 else "j"

    def heading(self, index: int) -> str:
        """What stands above a stack."""
        stack = self.layout.stacks[index]
        letter = f" {self.letter(index)}" if self.has_letters else ""
        if (family := stack.family) is None:
            return stack.title + letter
        if self.has_letters:
            title = letter if self.layout.is_deep and not family.is_last else family.kind + letter
        elif self.notation.first_layer and (self.layout.is_deep or self.layout.is_unrolled):
            title = f"layer {family.number}"
        else:
            title = stack.title
        f = self.network.layers[family.layers[0]].f
        is_plain = family.kind in ("sum", "pool") and f.name == "linear"
        return title if is_plain else f"{title}, {f.name}"

    @property
    def signals(self) -> str:
        """What the course calls δ, as prose."""
        units = self.notation.units
        return " or ".join(dict.fromkeys(f"${x.letter}$" for x in (units.delta, units.last_delta)))

    @property
    def has_signed_lines(self) -> bool:
        """Whether any line has the colour of its sign, and not that of a shared weight."""
        return bool(len(self.colours) < np.sum(~self.network.is_bias[list(self.names.uses)]))

    def shared_weights(self, line_on: Callable[[int], str]) -> list[tuple[str | None, str]]:
        """The colour of each, and a line on it."""
        listed = self.shared[:_MOST_SHARED_WEIGHTS_LISTED]
        keys = [(self.colours.get(place), line_on(place)) for place in listed]
        if more := len(self.shared) - len(listed):
            keys.append((None, f"… and {more:,} more shared weights"))
        return keys

    def shared_weight(self, place: int, number: str) -> str:
        """Its symbol, this number, and how many terms its change has."""
        count = len(self.uses_of(place))
        times = "once" if count == 1 else f"{count} times"
        return f"${self.names.weight(place)} = {number}$, used {times}"
