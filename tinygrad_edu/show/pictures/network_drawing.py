"""This writes a network's still picture as DOT, with every box and label at a fixed position."""

from __future__ import annotations

import itertools

import numpy as np

from ...sheet.conventions import change_of
from ...sheet.lines import Link, NetworkEquation
from ...sheet.worked_example import WorkedExample
from . import style
from .network_layout import USUAL_BOX_WIDTH, NetworkLayout, Position, Stack, clear_spots
from .network_parts import USUAL_RATE, NetworkParts, total_error
from .picture import Picture

_LANE_HEIGHT = 18  # points, between the skip connections that run below the layers


def network_drawing(example: WorkedExample, quantities: list[str]) -> Picture:
    """Return the picture, in which each unit shows those of these quantities that it has."""
    return _NetworkDrawing(example, quantities).picture()


class _NetworkDrawing(NetworkParts):
    """This adds a network's units, lines and texts to a Graphviz graph."""

    def __init__(self, example: WorkedExample, quantities: list[str]) -> None:
        longest_row = len(example.notation.units.delta.letter) + example.precision.count
        self.box_width = max(USUAL_BOX_WIDTH, 50 + 8.0 * longest_row)
        row_count = len([x for x in quantities if x != "target"])  # only outputs have a target
        super().__init__(
            example, NetworkLayout(example.names, 84.0 + 17 * row_count, self.box_width)
        )
        self.quantities = quantities
        self.has_error = "delta" in quantities
        deltas = [example.numbers[cells.delta] for cells in example.sheet.passes[0].layers]
        self.largest_delta = style.largest(np.concatenate(deltas).ravel().tolist())
        self.lanes: dict[int, float] = {}  # the height at which each slot's skip connections run
        self.graph = style.new_pinned_graph(label=self._legend())

    def picture(self) -> Picture:
        """Add all the parts, and return the picture."""
        self._add_time_steps()
        for index, stack in enumerate(self.layout.stacks):
            self._add_heading(index, stack)
            for slot in stack.shown:
                position = self.layout.position_in(stack, slot)
                if slot is None:
                    self._add_text(f"gap{index}", f"… {stack.hidden_count:,} more …", position, 12)
                else:
                    self._add_unit(slot, position)
        for (source, target), links in self.bundles.items():
            self._add_links(links)
            if self.is_mlp and source + 1 == target:
                self._add_symbol_of_weights(source, target)
        return Picture(self.graph.source)

    # Headings and units.

    def _add_time_steps(self) -> None:
        """Number the steps of a recurrent net, and part them with dotted lines."""
        top = self.layout.top
        for step, (left, right) in enumerate(self.layout.time_steps):
            middle = Position((left + right) / 2, top + 30)
            self._add_text(f"step{step}", f"step {step + 1}", middle, 16)
            if step > 0:
                ends = [Position(left, self.layout.bottom), Position(left, top + 40)]
                start, end = self._add_waypoints(f"rule{step}", ends)
                self.graph.edge(start, end, arrowhead="none", color="#cccccc", style="dotted")

    def _add_heading(self, index: int, stack: Stack) -> None:
        """Headings stand in one row, unless stacks stand above one another."""
        layout = self.layout
        shares_column = any(other.x == stack.x and other is not stack for other in layout.stacks)
        y = layout.top_of(stack) - 8 if layout.is_unrolled or shares_column else layout.top
        heading = self.heading(index)
        if self.activation_name(index):
            heading += f", {self.activation_name(index)}"
        self._add_text(f"head{index}", heading, Position(stack.x, y), 14)

    def _add_unit(self, slot: int, position: Position) -> None:
        quantities = self.quantities_of(slot, self.quantities)
        rows = [(self.names.letter(x, slot), self.text(self.value(x, slot))) for x in quantities]
        colour = style.WHITE
        if "delta" in quantities:
            colour = style.fill(self.value("delta", slot), self.largest_delta)
        bias = ""
        place = self.bias_of(slot)
        if place is not None:
            bias = f"{self.names.bias_label(place)} = {self.text(self.weights[0, place])}"
        self.graph.node(
            self.unit_id(slot),
            style.box_label(self.names.title(slot), bias, rows),
            pos=f"{position.x},{position.y}!",
            shape="box",
            style="filled,rounded",
            fillcolor=colour,
            margin="0.07,0.03",
        )

    # Links.

    def _add_links(self, links: list[Link]) -> None:
        """Add the lines from one stack to another, and their labels if there is room."""
        last_stretches = {link: self._add_line(link) for link in links}
        if not self.is_labelled(links[0]):
            return
        labelled = [link for link in links if self._label_of(link)]
        spots = clear_spots([last_stretches[link] for link in labelled])
        for link, spot in zip(labelled, spots):
            self._add_text("w{}x{}x{}text".format(*link), self._label_of(link), spot, 11)

    def _add_line(self, link: Link) -> tuple[Position, Position]:
        """Add a link's line, and return the ends of the stretch on which its label may go."""
        layout = self.layout
        source, target = self.ends(link)
        source_at = layout.positions[source]
        target_at = layout.positions[target]
        start = Position(source_at.x + self.box_width / 2, source_at.y)
        end = Position(target_at.x - self.box_width / 2, target_at.y)

        waypoints = []
        is_skip = not layout.is_unrolled and target_at.x - source_at.x > 1.5 * layout.column_width
        if is_skip:  # it runs below the layers that it skips, in a lane for each source
            y = self.lanes.setdefault(source, layout.bottom - _LANE_HEIGHT * len(self.lanes))
            ramp = 0.7 * layout.column_width
            lane = [Position(source_at.x + ramp, y), Position(target_at.x - ramp, y)]
            waypoints = self._add_waypoints(f"lane{source}x{layout.stack_of[target]}", lane)
            start = lane[-1]

        # The line leaves the east side of one box, and enters the west side of the other.
        stops = [f"{self.unit_id(source)}:e", *waypoints, f"{self.unit_id(target)}:w"]
        stroke = self.stroke_of(link, self.weights[0, self.place_of(link)])
        for tail, head in itertools.pairwise(stops):
            self.graph.edge(tail, head, arrowhead="none", **stroke._asdict())
        return start, end

    def _label_of(self, link: Link) -> str:
        place = self.place_of(link)
        if self.is_shared(place):  # its number is in the legend
            return self.names.weight(place)
        if self.is_fixed(place):
            return self.fixed_factor(link)
        return self.text(self.weights[0, place])

    def _add_symbol_of_weights(self, source: int, target: int) -> None:
        """Write a symbol such as w_ji or W¹ above the lines between two stacks."""
        if self.has_index_letters:
            i = self.index_letter(source)
            j = self.index_letter(target)
            symbol = self.notation.units.weight.filled(j=j, u=j, i=i, v=i)
        else:
            symbol = self.names.whole("weight", target - 1)  # stack 0 is the input
        x = (self.layout.stacks[source].x + self.layout.stacks[target].x) / 2
        self._add_text(f"between{target}", symbol, Position(x, self.layout.top - 14), 14)

    # The legend.

    def _legend(self) -> str:
        notes = []
        if self.has_error:
            error = f"${self.notation.error.filled()}$"
            if self.example.problem.l2:
                error += " with the penalty"
            number = self.text(total_error(self.example))
            notes.append(f"{self.example.rules['sign']}, and {error} = {number}.")
        if self.has_signed_lines or not self.shared:
            notes.append(
                "A line is a weight: orange above 0, blue below 0 and dashed, and wider if larger."
            )
        if len(self.network.fixed):
            notes.append("A grey line leads into a sum or a pool, and has no weight that learns.")
        if self.shared:
            change = change_of(self.notation, self.notation.units.weight.letter)
            notes.append(
                f"A shared weight has one colour. Its ${change}$ is the sum over its uses."
            )
            if self.has_error and self.notation.rate_in_change:
                notes.append(f"Here ${self.notation.rate} = {USUAL_RATE}$.")
        coloured_by = self.delta_symbols if self.has_error else None
        return style.legend(coloured_by, notes, self.shared_weight_lines(self._shared_weight))

    def _shared_weight(self, place: int) -> str:
        """Describe a shared weight. If there is an error, work out the weight's change too."""
        description = self.describe_shared_weight(place, self.text(self.weights[0, place]))
        if not self.has_error:
            return description
        sheet = self.example.sheet
        bank = sheet.banks.bank_of.item(place)
        index = divmod(sheet.banks.position_of.item(place), sheet.banks[bank].places.shape[1])
        change = NetworkEquation(self.example.lines, sheet.bank_ref("change", bank), index)
        sides = [side for side in (change.symbol, change.working, change.result) if side]
        return f"{description}:  ${' = '.join(sides)}$"

    # Graphviz has only nodes and edges, so a free text and a bend in a line are nodes too.

    def _add_text(self, name: str, markup: str, position: Position, size: int) -> None:
        self.graph.node(
            name,
            style.label(markup, size=size),
            pos=_pinned(position),
            shape="box",
            style="filled",
            fillcolor=style.WHITE,
            penwidth="0",
            margin="0.04,0.025",
            width="0",
            height="0",
        )

    def _add_waypoints(self, stem: str, positions: list[Position]) -> list[str]:
        """Add invisible nodes for a line to pass through, and return their names."""
        names = [f"{stem}p{i}" for i in range(len(positions))]
        for name, position in zip(names, positions):
            self.graph.node(
                name, "", pos=_pinned(position), shape="point", width="0", style="invis"
            )
        return names


def _pinned(position: Position) -> str:
    """The ! tells Graphviz not to move a node."""
    return f"{position.x:.1f},{position.y:.1f}!"
