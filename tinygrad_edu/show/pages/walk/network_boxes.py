"""This makes the boxes and lines of a network's walk-through, and their texts before any step."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ....sheet.lines import Link
from ....sheet.worked_example import WorkedExample
from ...pictures.network_layout import NetworkLayout, Stack
from ...pictures.network_parts import NetworkParts, PatternIndex
from .scene import FILL, STROKE, Box, Line, RowTexts, bend_id

_QUANTITIES = ["net", "out", "delta", "target"]  # the rows that a unit may have, below its bias
_MOST_UNITS_SHOWN = 16  # of one layer: so many rows of large numbers fit on a projector


class NetworkBoxes(NetworkParts):
    """A network's `boxes` and `lines`, by their ids.

    Each layer stands one column right of the last that it reads, in a recurrent net too.
    """

    def __init__(self, example: WorkedExample) -> None:
        sheet = example.sheet
        updates = 0 if sheet.training.lr is None else len(sheet.batches)
        layout = NetworkLayout(example.names, row_height=1, most_shown=_MOST_UNITS_SHOWN)
        super().__init__(example, layout, updates)
        self.boxes = {box.id: box for box in self._boxes()}
        self.lines: dict[str, Line] = {}
        for links in self.bundles.values():
            for link in links:
                source, target = self.ends(link)
                self._add_line(self.line_id(link), self.unit_id(source), self.unit_id(target))
        self._add_lines_of_gaps()

    def line_id(self, link: Link) -> str:
        """Return the id of a link's own line, or of the line that stands for it at a gap."""
        source, target = self.ends(link)
        if source in self.layout.positions and target in self.layout.positions:
            return "w{}x{}x{}".format(*link)
        return _gap_line_id(self.unit_id(source), self.unit_id(target))

    def first_weight_texts(self) -> RowTexts:
        """Return the texts of all the weights and biases that are shown, before any step."""
        biases = [self.bias_of(slot) for slot in self.layout.positions]
        texts = {}
        for place in dict.fromkeys([*self.links_of, *biases, *self.shared]):
            if place is not None:
                texts.update(self.weight_texts(place, updates=0))
        return texts

    def pattern_texts(self, pattern: PatternIndex) -> RowTexts:
        """Return the units' texts before a pattern's forward pass: just its inputs and targets."""
        texts = {}
        for slot in self.layout.positions:
            box = self.unit_id(slot)
            texts[box, FILL] = ""
            for quantity in self.quantities_of(slot, _QUANTITIES):
                if quantity == "target" or slot < self.network.inputs:
                    texts[box, quantity] = self.text(self.value(quantity, slot, pattern))
                else:
                    texts[box, quantity] = ""
        return texts

    def weight_texts(self, place: int, updates: int) -> RowTexts:
        """Return the texts that show a weight or a bias, as it is after so many updates."""
        weight = self.weights[updates, place]
        number = self.text(weight)
        texts = {}
        if self.is_shared(place):
            texts["legend", legend_row(place)] = number
        for at, j, i in self.names.uses.get(place, []):
            slot = self.network.layers[at].units.start + j
            is_bias = i is None
            if is_bias and slot in self.layout.positions:
                texts[self.unit_id(slot), "bias"] = number
        for link in self.links_of.get(place, ()):
            line = self.line_id(link)
            stroke = self.stroke_of(link, weight)
            texts[line, STROKE] = f"--own: {stroke.color}; --width: {stroke.penwidth}"
            if stroke.style == "dashed":
                texts[line, STROKE] += "; --dashes: 6 3"
            if self.is_fixed(place):
                texts[line, "weight"] = self.fixed_factor(link)
            elif not self.is_shared(place):
                texts[line, "weight"] = number
        return texts

    def _boxes(self) -> Iterator[Box]:
        """Yield the headings, units and gaps. The layout's y counts upward, and a box's down."""
        headings_so_far = set()
        for index, stack in enumerate(self.layout.stacks):
            first_column = self._column(stack, stack.slots[0])
            heading = self.heading(index), self.activation_name(index)
            # The time steps of one layer share a heading.
            if not self.layout.is_unrolled or heading not in headings_so_far:
                headings_so_far.add(heading)
                y = -self.layout.top_of(stack) - 0.1
                yield Box(f"head{index}", first_column, y, "heading", *heading)
            for slot in stack.shown:
                y = -self.layout.position_in(stack, slot).y
                if slot is None:
                    yield Box(f"gap{index}", first_column, y, "gap", f"{stack.hidden_count:,} more")
                else:
                    column = self._column(stack, slot)
                    title = self.names.title(slot)
                    yield Box(self.unit_id(slot), column, y, "unit", title, rows=self._rows(slot))

    def _rows(self, slot: int) -> dict[str, str]:
        rows = {}
        place = self.bias_of(slot)
        if place is not None:
            rows["bias"] = self.names.bias_label(place)
        for quantity in self.quantities_of(slot, _QUANTITIES):
            rows[quantity] = self.names.letter(quantity, slot)
        return rows

    def _column(self, stack: Stack, slot: int) -> int:
        """Inputs stand just before the first layer that reads any of their stack."""
        network = self.network
        if stack.family is not None:
            return network.depths[network.layer_of.item(slot)] + 1
        inputs = set(stack.slots)
        depths_of_readers = [
            depth
            for depth, layer in zip(network.depths, network.layers)
            if not inputs.isdisjoint(layer.sources.tolist())
        ]
        return min(depths_of_readers, default=0)

    def _add_lines_of_gaps(self) -> None:
        """One line stands for all the connections between a gap and another box."""
        for layer in self.network.layers:
            sources = self._boxes_of(layer.sources.tolist())
            targets = self._boxes_of(list(range(layer.units.start, layer.units.stop)))
            for source, target in itertools.product(sources, targets):
                if "gap" in (source.kind, target.kind) and source.column < target.column:
                    line_id = _gap_line_id(source.id, target.id)
                    self._add_line(line_id, source.id, target.id, "abridged")

    def _boxes_of(self, slots: list[int]) -> list[Box]:
        """Return each box that shows any of these slots. A constant has none."""
        ids = dict.fromkeys(self.unit_id(slot) for slot in slots)
        return [self.boxes[box_id] for box_id in ids if box_id in self.boxes]

    def _add_line(self, line_id: str, source: str, target: str, kind: str = "") -> None:
        """A line that skips a column runs below the units there."""
        bends = []
        for column in range(self.boxes[source].column + 1, self.boxes[target].column):
            bend = bend_id(source, column)
            self.boxes[bend] = Box(bend, column, -self.layout.bottom, "bend")
            bends.append(bend)
        self.lines[line_id] = Line(line_id, [source, *bends, target], kind)


def legend_row(place: int) -> str:
    """Return the key of the legend's row that has a shared weight's number."""
    return f"shared{place}"


def _gap_line_id(source: str, target: str) -> str:
    return f"{source}to{target}"
