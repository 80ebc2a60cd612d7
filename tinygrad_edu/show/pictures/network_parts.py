"""The still picture and the walk-through both show these units, lines and headings of a network.

A unit is known by its *slot*, and a weight by its *place* among all the weights. A *link* is one
connection, as (layer, unit, input). Several links have the same place if a weight is shared.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...sheet.expressions import Ref
from ...sheet.lines import Link
from ...sheet.names import Use
from ...sheet.worked_example import WorkedExample
from . import style
from .network_layout import NetworkLayout

USUAL_RATE = 0.5  # as on a worksheet. It serves where a rate is needed and none was given
MOST_COLUMNS = 100
_MOST_LABELLED_WEIGHTS = 16  # between two stacks
_MOST_SHARED_WEIGHTS_LISTED = 16
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class PatternIndex(NamedTuple):
    """Where a pattern's numbers are on the sheet: in which pass, and in which column."""

    turn: int
    column: int


FIRST_PATTERN = PatternIndex(0, 0)


def total_error(example: WorkedExample, step: int = 0) -> float:
    """Return the error of one step of training, with any penalty."""
    cell = Ref("total", -1, step)
    if cell not in example.numbers:  # one pattern with no penalty has nothing to add up
        cell = example.sheet.passes_of(step)[0].error
    return float(example.numbers[cell].item())


class NetworkParts:
    """This answers questions about the units and the links that a `layout` shows.

    `weights[n, place]` is a weight after n steps of training, for n up to `updates`. `links_of`
    has the drawn links of each place, and `bundles` those from each stack to each other one.
    """

    def __init__(self, example: WorkedExample, layout: NetworkLayout, updates: int = 0) -> None:
        self.example = example
        self.layout = layout
        self.names = example.names
        self.network = example.network
        self.notation = example.notation
        self.text = example.precision.text
        self._require_few_columns()
        self.weights = np.array([self._weights_after(n) for n in range(updates + 1)])

        self.links_of: dict[int, list[Link]] = {}
        self.bundles: dict[tuple[int, int], list[Link]] = {}
        for link in self._drawn_links():
            self.links_of.setdefault(self.place_of(link), []).append(link)
            self.bundles.setdefault(self._bundle_of(link), []).append(link)
        self._largest_weight = {}
        for bundle, links in self.bundles.items():
            places = [self.place_of(link) for link in links]
            self._largest_weight[bundle] = style.largest(self.weights[:, places].flat)

        is_bias = self.network.is_bias
        self.shared = [place for place in self.names.uses if self.is_shared(place)]
        # There are few colours and few lines of the legend, so the drawn weights come first.
        self.shared.sort(key=lambda place: (is_bias[place], place not in self.links_of))
        self.colours = dict(zip((x for x in self.shared if not is_bias[x]), style.DISTINCT))

        is_chain = self.network.depths == list(range(len(self.network.layers)))
        self.is_mlp = is_chain and not self.shared and not len(self.network.fixed)
        # A course that does not number its layers calls their units i, j and k.
        self.has_index_letters = self.is_mlp and not self.notation.first_layer

    def _require_few_columns(self) -> None:
        if self.layout.is_unrolled:
            count = len(self.layout.time_steps)
        else:
            count = max(self.network.depths) + 1
        if count > MOST_COLUMNS:
            raise ValueError(
                f"{count} layers or steps are too many to draw; the limit is {MOST_COLUMNS}"
            )

    def _weights_after(self, steps: int) -> list[float]:
        learned = self.example.sheet.by_place(self.example.numbers, "weight", steps)
        return [*learned.tolist(), *self.network.fixed.tolist()]

    def _drawn_links(self) -> Iterator[Link]:
        shown = self.layout.positions
        for at, layer in enumerate(self.network.layers):
            units = [j for j in range(layer.size) if layer.units.start + j in shown]
            if units:
                inputs = [i for i, slot in enumerate(layer.sources.tolist()) if slot in shown]
                yield from itertools.product([at], units, inputs)

    def _bundle_of(self, link: Link) -> tuple[int, int]:
        source, target = self.ends(link)
        return self.layout.stack_of[source], self.layout.stack_of[target]

    # Units.

    def unit_id(self, slot: int) -> str:
        """Return the id of a unit's box, or of the gap that stands for the unit."""
        if slot in self.layout.positions:
            return f"u{slot}"
        return f"gap{self.layout.stack_of.get(slot)}"

    def quantities_of(self, slot: int, among: Sequence[str]) -> list[str]:
        """Return those of "net", "out", "delta" and "target" that are asked for and a unit has."""
        has = {"out"}
        if slot in self.network.outputs:
            has.add("target")
        at = self.network.layer_of[slot]
        if at >= 0:  # an input is in no layer
            has.add("delta")
            if not self.network.layers[at].pool:
                has.add("net")
        return [quantity for quantity in among if quantity in has]

    def bias_of(self, slot: int) -> int | None:
        """Return the place of a unit's bias, or None if it has none."""
        at = self.network.layer_of[slot]
        if at < 0:
            return None
        layer = self.network.layers[at]
        if layer.bias is None:
            return None
        return int(layer.bias[slot - layer.units.start])

    def value(self, quantity: str, slot: int, pattern: PatternIndex = FIRST_PATTERN) -> float:
        """Return a unit's "net", "out", "delta" or "target"."""
        network = self.network
        cells = self.example.sheet.passes[pattern.turn]
        if quantity == "target":
            ref = cells.target
            row = network.outputs.tolist().index(slot)
        elif slot < network.inputs:
            time_step, row = divmod(slot, network.inputs // len(cells.inputs))
            ref = cells.inputs[time_step]
        else:
            at = network.layer_of.item(slot)
            ref = Ref(quantity, at, cells.turn)
            row = slot - network.layers[at].units.start
        return float(self.example.numbers[ref][row, pattern.column])

    # Links and weights.

    def ends(self, link: Link) -> tuple[int, int]:
        """Return the slots that a link leads from and to."""
        at, j, i = link
        layer = self.network.layers[at]
        return layer.sources.item(i), layer.units.start + j

    def place_of(self, link: Link) -> int:
        """Return the place of a link's weight."""
        at, j, i = link
        return self.network.layers[at].weights.item(j, i)

    def is_fixed(self, place: int) -> bool:
        """Say whether a weight does not learn, as on a line into a sum or a pool."""
        return place >= self.network.parameters

    def is_shared(self, place: int) -> bool:
        """Say whether a weight or a bias is used more than once."""
        return len(self.names.uses.get(place, ())) > 1

    def uses_of(self, place: int) -> list[Use]:
        """Return a parameter's uses, but for those on padding or on the state before step 1."""
        return [
            (at, j, i)
            for at, j, i in self.names.uses.get(place, ())
            if i is None or not self.network.is_zero(self.network.layers[at].sources.item(i))
        ]

    def is_labelled(self, link: Link) -> bool:
        """Say whether a link's bundle has room for a label on each line."""
        has_room = self.layout.is_unrolled or not self.layout.is_deep
        return has_room and len(self.bundles[self._bundle_of(link)]) <= _MOST_LABELLED_WEIGHTS

    def stroke_of(self, link: Link, weight: float) -> style.Stroke:
        """Return how a link's line is drawn while its weight has this value."""
        place = self.place_of(link)
        if place in self.colours:
            return style.Stroke(self.colours[place], "2")
        if self.is_fixed(place):
            return style.Stroke(style.LINE, "1")
        largest = self._largest_weight[self._bundle_of(link)]
        if self.is_labelled(link):
            stroke = style.stroke(weight, 2 * largest)
        else:  # where there are many lines, they are thinner and partly transparent
            stroke = style.stroke(weight, 6 * largest)
            stroke = stroke._replace(color=stroke.color + "99")
        return stroke._replace(style="dashed" if weight < 0 else "solid")

    def fixed_factor(self, link: Link) -> str:
        """Return the label of a fixed link. It is empty if the link just passes its number on."""
        at, _, _ = link
        weight = self.weights[0, self.place_of(link)]
        if weight == 1 or self.network.layers[at].pool:
            return ""
        return f"×{self.text(weight)}"

    # Headings.

    def index_letter(self, stack_index: int) -> str:
        """Return the letter that counts a stack's units: i for inputs, j hidden, k for outputs."""
        last = len(self.layout.stacks) - 1
        if stack_index == 0:
            return "i"
        if stack_index == last:
            return "k"
        if last == 2:
            return "j"
        return "j" + str(stack_index).translate(_SUBSCRIPTS)

    def heading(self, stack_index: int) -> str:
        """Return the name above a stack, such as "hidden j" or "layer 2"."""
        stack = self.layout.stacks[stack_index]
        family = stack.family
        if self.has_index_letters:
            letter = self.index_letter(stack_index)
            if family is None:
                return f"input {letter}"
            if self.layout.is_deep and not family.is_last:
                return letter
            return f"{family.kind} {letter}"
        is_narrow = self.layout.is_deep or self.layout.is_unrolled
        if family is not None and self.notation.first_layer and is_narrow:
            return f"layer {family.number}"
        return stack.title

    def activation_name(self, stack_index: int) -> str:
        """Return the name of a stack's activation, or "" for inputs and plain sums and pools."""
        family = self.layout.stacks[stack_index].family
        if family is None:
            return ""
        name = self.network.layers[family.layers[0]].f.name
        if family.kind in ("sum", "pool") and name == "linear":
            return ""
        return name

    # The legend.

    @property
    def delta_symbols(self) -> str:
        """What the course calls δ, as prose. Its output layer may have a letter of its own."""
        units = self.notation.units
        letters = dict.fromkeys([units.delta.letter, units.last_delta.letter])
        return " or ".join(f"${letter}$" for letter in letters)

    @property
    def has_signed_lines(self) -> bool:
        """Whether any line has the colour of its weight's sign, and not that of a shared weight."""
        weight_count = np.count_nonzero(~self.network.is_bias[list(self.names.uses)])
        return len(self.colours) < int(weight_count)

    def shared_weight_lines(self, describe: Callable[[int], str]) -> list[style.LegendLine]:
        """Return a line of the legend for each shared weight. `describe(place)` gives its text."""
        listed = self.shared[:_MOST_SHARED_WEIGHTS_LISTED]
        lines = [style.LegendLine(describe(place), self.colours.get(place)) for place in listed]
        left_out = len(self.shared) - len(listed)
        if left_out:
            lines.append(style.LegendLine(f"… and {left_out:,} more shared weights"))
        return lines

    def describe_shared_weight(self, place: int, number: str) -> str:
        """Return a text such as "$w = 0.5$, used 3 times"."""
        count = len(self.uses_of(place))
        times = "once" if count == 1 else f"{count} times"
        return f"${self.names.weight(place)} = {number}$, used {times}"
