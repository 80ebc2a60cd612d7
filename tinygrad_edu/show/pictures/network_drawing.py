"""A network's still picture, as Graphviz draws it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

import graphviz
import numpy as np

from ...sheet.conventions import change_of
from ...sheet.lines import Link, NetworkEquation
from ...sheet.worked_example import WorkedExample
from . import style
from .network_layout import Layout, clear_spots
from .network_parts import NetworkParts, whole_error
from .picture import Picture

USUAL_RATE = 0.5  # as on a worksheet
Rows = list[tuple[str, str]]
Look = Callable[[int], tuple[Rows, str]]  # for a slot: its rows, and its colour


class NetworkDrawing(NetworkParts):
    """The boxes and lines of a network. A box has room for so many `rows` of numbers."""

    def __init__(self, example: WorkedExample, rows: int) -> None:
        longest = len(example.notation.units.delta.letter) + example.precision.count
        self.box_width = max(100.0, 50 + 8.0 * longest)
        super().__init__(example, Layout(example.names, 84.0 + 17 * rows, self.box_width))

    def legend(self, has_error: bool) -> str:
        """The caption: the signs, what the lines mean, and each shared weight."""
        example, notation = self.example, self.notation
        notes = []
        if has_error:
            name = f"${notation.error.filled()}$"
            if example.problem.l2:
                name += " with the penalty"
            notes.append(
                f"{example.rules['sign']}, and {name} = {self.text(whole_error(example))}."
            )
        if self.has_signed_lines or not self.shared:
            notes.append(
                "A line is a weight: orange above 0, blue below 0 and dashed, and wider if larger."
            )
        if len(self.network.fixed):
            notes.append("A grey line leads into a sum or a pool, and has no weight that learns.")
        if self.shared:
            change = change_of(notation, notation.units.weight.letter)
            notes.append(
                f"A shared weight has one colour. Its ${change}$ is the sum over its uses."
            )
            if has_error and notation.rate_in_change:
                notes.append(f"Here ${notation.rate} = {USUAL_RATE}$.")
        shared = self.shared_weights(lambda place: self._shared_weight(place, has_error))
        return style.legend(self.signals, notes, has_error, shared)

    def _shared_weight(self, place: int, has_error: bool) -> str:
        text = self.shared_weight(place, self.text(self.weights[0, place]))
        if not has_error:
            return text
        sheet = self.example.sheet
        bank = sheet.banks.bank_of.item(place)
        index = divmod(sheet.banks.position_of.item(place), sheet.banks[bank].places.shape[1])
        line = NetworkEquation(self.example.lines, sheet.bank_ref("change", bank), index)
        return f"{text}:  ${' = '.join(filter(None, (line.symbol, line.working, line.result)))}$"

    def picture(self, look: Look, caption: str) -> Picture:
        """`look(slot)` gives each unit's rows and colour."""
        layout = self.layout
        graph = style.new_graph(
            "neato", inputscale="72", splines="line", outputorder="edgesfirst", label=caption
        )
        for step, (left, right) in enumerate(layout.steps):
            self._text(
                graph, f"step{step}", f"step {step + 1}", (left + right) / 2, layout.top + 30, 16
            )
            if step:
                ends = [(left, layout.bottom), (left, layout.top + 40)]
                self._line(
                    graph, [_point(graph, f"rule{step}", ends)], color="#cccccc", style="dotted"
                )
        for index, stack in enumerate(layout.stacks):
            is_alone = not layout.is_unrolled and [s.x for s in layout.stacks].count(stack.x) == 1
            top = layout.top if is_alone else layout.top_of(stack) - 8
            self._text(graph, f"head{index}", self.heading(index), stack.x, top, 14)
            for slot in stack.shown:
                self._unit(graph, index, slot, look)
        self._lanes: dict[int, float] = {}
        for (source, target), links in self.bundles.items():
            self._weights(graph, links)
            if self.is_plain_stack and source + 1 == target:
                across = (layout.stacks[source].x + layout.stacks[target].x) / 2
                j, i = self.letter(target), self.letter(source)
                letters = self.notation.units.weight.filled(j=j, u=j, i=i, v=i)
                symbol = letters if self.has_letters else self.names.whole("weight", target - 1)
                self._text(graph, f"between{target}", symbol, across, layout.top - 14, 14)
        return Picture(graph.source)

    def _unit(self, graph: graphviz.Digraph, index: int, slot: int | None, look: Look) -> None:
        stack = self.layout.stacks[index]
        x, y = self.layout.at(stack, slot)
        if slot is None:
            more = len(stack.slots) - len(stack.shown) + 1
            self._text(graph, f"gap{index}", f"… {more:,} more …", x, y, 12)
            return
        rows, colour = look(slot)
        bias = ""
        if (place := self.bias_of(slot)) is not None:
            bias = f"{self.names.bias_label(place)} = {self.text(self.weights[0, place])}"
        graph.node(
            self.unit_id(slot),
            style.box(self.names.title(slot), bias, rows),
            id=self.unit_id(slot),
            pos=f"{x},{y}!",
            shape="box",
            style="filled,rounded",
            fillcolor=colour,
            margin="0.07,0.03",
        )

    def _weights(self, graph: graphviz.Digraph, links: list[Link]) -> None:
        """The connections from one stack of units to another."""
        layout, weights, is_labelled = self.layout, self.weights[0], self.is_labelled(links[0])
        labels, lines = [], []
        for link, place in zip(links, map(self.place_of, links)):
            source, target = self.ends(link)
            ids = [self.link_id(link) + part for part in ("", "up", "down", "text")]
            (x0, y0), (x1, y1) = layout.place[source], layout.place[target]
            look, label = self.line_look(link, weights[place]), self.text(weights[place])
            if len(self.names.uses.get(place, ())) > 1:
                label = self.names.weight(place)
            elif place >= self.network.parameters:
                label = self.fixed_factor(link)
            stops = [f"{self.unit_id(source)}:e", f"{self.unit_id(target)}:w"]
            line = [(x0 + self.box_width / 2, y0), (x1 - self.box_width / 2, y1)]
            if not layout.is_unrolled and x1 - x0 > 1.5 * layout.column_width:
                # A skip link runs below the layers that it skips, in a lane for each source.
                y = self._lanes.setdefault(source, layout.bottom - 18 * len(self._lanes))
                line = [(x0 + 0.7 * layout.column_width, y), (x1 - 0.7 * layout.column_width, y)]
                stops[1:1] = _point(graph, f"lane{source}x{layout.stack_of[target]}", line)
                ids[:2] = ids[1::-1]
                line = [line[1], (x1 - self.box_width / 2, y1)]
            self._line(graph, list(itertools.pairwise(stops)), ids, **look)
            if is_labelled and label:
                labels.append((ids[-1], label))
                lines.append(line)
        for (name, label), (x, y) in zip(labels, clear_spots(np.array(lines)) if labels else ()):
            self._text(graph, name, label, x, y, 11)

    def _line(
        self,
        graph: graphviz.Digraph,
        parts: Sequence[Sequence[str]],
        ids: Sequence[str] = ("",),
        **look: str,
    ) -> None:
        for (start, end), name in zip(parts, ids):
            graph.edge(start, end, id=name, arrowhead="none", **look)

    def _text(
        self, graph: graphviz.Digraph, name: str, markup: str, x: float, y: float, size: int
    ) -> None:
        graph.node(
            name,
            f"<{style.text(markup, size=size)}>",
            id=name,
            pos=f"{x:.1f},{y:.1f}!",
            shape="box",
            style="filled",
            fillcolor="#ffffff",
            penwidth="0",
            margin="0.04,0.025",
            width="0",
            height="0",
        )


def _point(graph: graphviz.Digraph, stem: str, places: list[tuple[float, float]]) -> list[str]:
    """Unseen nodes, for a line to pass through."""
    for i, (x, y) in enumerate(places):
        graph.node(
            f"{stem}p{i}", "", pos=f"{x:.1f},{y:.1f}!", shape="point", width="0", style="invis"
        )
    return [f"{stem}p{i}" for i in range(len(places))]
