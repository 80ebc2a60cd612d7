"""The boxes and lines of a network's page, and what they say before a step fills them in."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ....sheet.lines import Link
from ....sheet.worked_example import WorkedExample
from ...pictures.network_layout import Layout, Stack
from ...pictures.network_parts import NetworkParts, Pattern
from .scene import FILL, STROKE, Box, Line, Slot, bend_id

QUANTITIES = ["net", "out", "delta", "target"]  # the rows that a unit may have, below its bias
_MOST_UNITS_SHOWN = 16  # of one layer: so many rows of large numbers fit on a projector


class NetworkBoxes(NetworkParts):
    """Each layer stands one column right of the last that it reads, in a recurrent net too."""

    def __init__(self, example: WorkedExample) -> None:
        sheet = example.sheet
        updates = 0 if sheet.training.lr is None else len(sheet.batches)
        super().__init__(example, Layout(example.names, 1, most_shown=_MOST_UNITS_SHOWN), updates)
        self.boxes = {box.id: box for box in self._boxes()}
        self.lines: dict[str, Line] = {}
        for link in itertools.chain(*self.bundles.values()):
            source, target = self.ends(link)
            self._add_line(self.link_id(link), self.unit_id(source), self.unit_id(target))
        self._add_lines_of_gaps()

    def line_id(self, link: Link) -> str:
        """The id of a connection's own line, or of the one that stands for it at a gap."""
        source, target = self.ends(link)
        if source in self.layout.place and target in self.layout.place:
            return self.link_id(link)
        return f"{self.unit_id(source)}to{self.unit_id(target)}"

    def given(self, pattern: Pattern) -> dict[Slot, str]:
        """The units before a pattern's forward pass."""
        texts = {}
        for slot in self.layout.place:
            box = self.unit_id(slot)
            texts[box, FILL] = ""
            for quantity in self.rows_of(slot, QUANTITIES):
                is_given = quantity == "target" or slot < self.network.inputs
                texts[box, quantity] = self.number(quantity, slot, pattern) if is_given else ""
        return texts

    def weight(self, place: int, step: int) -> dict[Slot, str]:
        """A weight, wherever the picture or the legend shows it, as it is before this step."""
        weight, uses = self.weights[step, place], self.names.uses.get(place, [])
        texts, number = {}, self.text(weight)
        if len(uses) > 1:
            texts["legend", f"shared{place}"] = number
        for at, j, i in uses:
            slot = self.network.layers[at].units.start + j
            if i is None and slot in self.layout.place:
                texts[self.unit_id(slot), "bias"] = number
        for link in self.lines_of.get(place, ()):
            line = self.link_id(link)
            texts[line, STROKE] = "{color} {penwidth} {style}".format(
                **self.line_look(link, weight)
            )
            if place >= self.network.parameters:
                texts[line, "weight"] = self.fixed_factor(link)
            elif len(uses) == 1:
                texts[line, "weight"] = number
        return texts

    def _boxes(self) -> Iterator[Box]:
        headed = set()
        for index, stack in enumerate(self.layout.stacks):
            heading = self.heading(index)
            if not self.layout.is_unrolled or heading not in headed:  # time steps share theirs
                headed.add(heading)
                title, _, f = heading.partition(", ")
                column, top = self._column(stack, stack.slots[0]), self.layout.top_of(stack)
                yield Box(f"head{index}", column, -top - 0.1, "heading", title, f)
            for slot in stack.shown:
                y = -self.layout.at(stack, slot)[1]
                if slot is None:
                    title = f"{len(stack.slots) - len(stack.shown) + 1:,} more"
                    yield Box(f"gap{index}", self._column(stack, stack.slots[0]), y, "gap", title)
                else:
                    column, title = self._column(stack, slot), self.names.title(slot)
                    yield Box(self.unit_id(slot), column, y, "unit", title, rows=self._rows(slot))

    def _rows(self, slot: int) -> dict[str, str]:
        rows = {}
        if (place := self.bias_of(slot)) is not None:
            rows["bias"] = self.names.bias_label(place)
        return rows | {row: self.names.letter(row, slot) for row in self.rows_of(slot, QUANTITIES)}

    def _column(self, stack: Stack, slot: int) -> int:
        """Inputs stand just before the first layer that reads any of them."""
        network = self.network
        if stack.family is not None:
            return network.depths[network.layer_of.item(slot)] + 1
        inputs, layers = set(stack.slots), zip(network.depths, network.layers)
        depths = [depth for depth, layer in layers if inputs.intersection(layer.sources.tolist())]
        return min(depths, default=0)

    def _add_lines_of_gaps(self) -> None:
        """One line stands for all the connections between a gap and another box."""
        for layer in self.network.layers:
            sources = dict.fromkeys(map(self.unit_id, layer.sources.tolist()))
            targets = dict.fromkeys(map(self.unit_id, range(layer.units.start, layer.units.stop)))
            for source, target in itertools.product(sources, targets):
                ends = [self.boxes[end] for end in (source, target) if end in self.boxes]
                is_forward = len(ends) == 2 and ends[0].column < ends[1].column
                if is_forward and any(end.kind == "gap" for end in ends):
                    self._add_line(f"{source}to{target}", source, target, "abridged")

    def _add_line(self, name: str, source: str, target: str, kind: str = "") -> None:
        """A line that skips a column runs below the units there."""
        bends = []
        for column in range(self.boxes[source].column + 1, self.boxes[target].column):
            bend = bend_id(source, column)
            self.boxes[bend] = Box(bend, column, -self.layout.bottom, "bend")
            bends.append(bend)
        self.lines[name] = Line(name, [source, *bends, target], kind)
