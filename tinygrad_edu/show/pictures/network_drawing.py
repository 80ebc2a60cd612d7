"""A network's boxes, lines and legend, for the still picture and for the page."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import graphviz
import numpy as np

from ...sheet.expressions import Ref
from ...sheet.lines import Link, Step
from ...sheet.worked import Worked
from ...sheet.writing.markup import gap
from . import style
from .network_layout import Layout, clear_spots
from .picture import Picture

USUAL_RATE = 0.5  # as on a worksheet
MOST_COLUMNS = 100
_MOST_LABELLED_WEIGHTS = 16  # between two layers
_MOST_SHARED_WEIGHTS_LISTED = 16
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
Rows = list[tuple[str, str]]
Look = Callable[[int], tuple[Rows, str]]  # for a slot: its rows, and its colour


class Pattern(NamedTuple):
    """Where a pattern's numbers are on the sheet: in which pass, and in which column."""

    turn: int
    column: int


_FIRST = Pattern(0, 0)


def whole_error(worked: Worked, step: int = 0) -> float:
    """One step's error, with any penalty."""
    total = Ref("total", -1, step)
    cell = total if total in worked.numbers else worked.sheet.passes_of(step)[0].error
    return float(worked.numbers[cell].item())


class NetworkDrawing:
    """The boxes and lines of a network. The still picture and the page each fill them in.

    A page fits it to the screen, so its text is larger if it `is_compact`. If the network
    `learns` on that page, the page rewrites the weights. `weights` has those before each step.
    """

    def __init__(
        self, worked: Worked, rows: int, is_compact: bool = False, learns: bool = False
    ) -> None:
        self.worked, self.names, self.learns = worked, worked.names, learns
        self.network, self.notation, sheet = worked.network, worked.notation, worked.sheet
        self.text = worked.precision.text
        steps = range(len(sheet.batches) + 1 if learns else 1)
        by_step = (sheet.by_place(worked.numbers, "weight", step) for step in steps)
        self.weights = np.array([np.append(own, self.network.fixed) for own in by_step])
        longest = len(self.notation.units.delta.letter) + worked.precision.count
        self.box_width = max(100.0, 50 + 8.0 * longest)
        self.layout = Layout(self.names, 84.0 + 17 * rows, self.box_width)
        if (count := len(self.layout.steps) or max(self.network.depths) + 1) > MOST_COLUMNS:
            raise ValueError(
                f"{count} layers or steps are too many to draw; the limit is {MOST_COLUMNS}"
            )
        if is_compact and not self.layout.is_unrolled:
            into = Counter(self.layout.stack_of[self.ends(link)[1]] for link in self._links())
            labels = max(into.values(), default=0)
            spare = 0 if self.layout.is_deep else 9 * max(_MOST_LABELLED_WEIGHTS - labels, 0)
            self.layout = Layout(self.names, 56.0 + 17 * rows, self.box_width - min(spare, 99))
        self.lines_of: dict[int, list[Link]] = {}  # for a weight, its connections that are drawn
        self._bundles: dict[tuple[int, int], list[Link]] = {}  # from one stack to another
        for link in self._links():
            self.lines_of.setdefault(self._place(link), []).append(link)
            self._bundles.setdefault(self._bundle_of(link), []).append(link)
        self._largest = {
            bundle: style.largest(self.weights[:, list(map(self._place, links))].ravel().tolist())
            for bundle, links in self._bundles.items()
        }
        shared = [place for place, uses in self.names.uses.items() if len(uses) > 1]
        # Colours and lines of the legend are few, so the weights that are drawn come first.
        self.shared = sorted(
            shared, key=lambda p: (self.network.is_bias[p], p not in self.lines_of)
        )
        weights = [place for place in self.shared if not self.network.is_bias[place]]
        self.colours = dict(zip(weights, style.DISTINCT))
        layers = self.network.layers
        self.is_plain_stack = self.network.depths == list(range(len(layers))) and not (
            shared or len(self.network.fixed)
        )
        self.has_letters = self.is_plain_stack and not self.notation.first_layer

    def unit_id(self, slot: int) -> str:
        """The id of a unit's box, or of the gap that stands for it."""
        return f"u{slot}" if slot in self.layout.place else f"gap{self.layout.stack_of.get(slot)}"

    def link_ids(self, link: Link) -> list[str]:
        """The ids of a connection's lines and of its label."""
        return ["w{}x{}x{}".format(*link) + part for part in ("", "up", "down", "text")]

    def labels_of(self, place: int) -> list[str]:
        """The ids of all that shows a weight's number: labels, boxes, and the legend."""
        uses, layers = self.names.uses[place], self.network.layers
        ids = [f"shared{place}"] if place in self.shared[:_MOST_SHARED_WEIGHTS_LISTED] else []
        if self.network.is_bias[place]:
            slots = [layers[at].units.start + j for at, j, _ in uses]
            return ids + [self.unit_id(slot) for slot in slots if slot in self.layout.place]
        links = self.lines_of.get(place, []) if len(uses) == 1 else []
        return ids + [self.link_ids(link)[-1] for link in links if self._is_labelled(link)]

    def line_look(self, link: Link, weight: float) -> dict[str, str]:
        """A line's colour, width and style, for a weight of this size."""
        largest, is_labelled = self._largest[self._bundle_of(link)], self._is_labelled(link)
        look = style.stroke(weight, largest * (2 if is_labelled else 6))
        if not is_labelled:
            look["color"] += "99"  # many lines are fainter
        return look | {"style": "dashed" if weight < 0 else "solid"}

    def rows_of(self, slot: int, quantities: list[str]) -> list[str]:
        """Those of these quantities that a unit has."""
        at = self.network.layer_of[slot]
        lacks = {"net", "delta"} if at < 0 else {"net"} if self.network.layers[at].pool else set()
        lacks |= set() if slot in self.network.outputs else {"target"}
        return [quantity for quantity in quantities if quantity not in lacks]

    def value(self, quantity: str, slot: int, pattern: Pattern = _FIRST) -> float:
        """A unit's net, out, target or δ."""
        network, each = self.network, self.worked.sheet.passes[pattern.turn]
        if quantity == "target":
            ref, row = each.target, network.outputs.tolist().index(slot)
        elif slot < network.inputs:
            time, row = divmod(slot, network.inputs // len(each.inputs))
            ref = each.inputs[time]
        else:
            at = network.layer_of.item(slot)
            ref, row = Ref(quantity, at, each.turn), slot - network.layers[at].units.start
        return float(self.worked.numbers[ref][row, pattern.column])

    def number(self, quantity: str, slot: int, pattern: Pattern = _FIRST) -> str:
        """That value, as it is written."""
        return self.text(self.value(quantity, slot, pattern))

    @property
    def signals(self) -> str:
        """What the course calls δ, as prose."""
        units = self.notation.units
        return " or ".join(dict.fromkeys(f"${x.letter}$" for x in (units.delta, units.last_delta)))

    @property
    def has_signed_lines(self) -> bool:
        """Whether any line has the colour of its sign, and not that of a shared weight."""
        return bool(len(self.colours) < np.sum(~self.network.is_bias[list(self.names.uses)]))

    def shared_weights(self, has_error: bool) -> list[tuple[str | None, str]]:
        """The colour of each, and a line on it."""
        keys = [
            (self.colours.get(place), self._shared_weight(place, has_error))
            for place in self.shared[:_MOST_SHARED_WEIGHTS_LISTED]
        ]
        if (more := len(self.shared) - len(keys)) > 0:
            keys.append((None, f"… and {more:,} more shared weights"))
        return keys

    def legend(self, has_error: bool) -> str:
        """The caption: the signs, what the lines mean, and each shared weight."""
        worked, notation = self.worked, self.notation
        notes = []
        if has_error:
            name = f"${notation.error.filled()}$"
            if worked.problem.l2:
                name += " with the penalty"
            notes.append(f"{worked.rules['sign']}, and {name} = {self.text(whole_error(worked))}.")
        if self.has_signed_lines or not self.shared:
            notes.append(
                "A line is a weight: orange above 0, blue below 0 and dashed, and wider if larger."
            )
        if len(self.network.fixed):
            notes.append("A grey line leads into a sum or a pool, and has no weight that learns.")
        if self.shared:
            change = notation.change_of(notation.units.weight.letter)
            notes.append(
                f"A shared weight has one colour. Its ${change}$ is the sum over its uses."
            )
            if has_error and notation.rate_in_change:
                notes.append(f"Here ${notation.rate} = {USUAL_RATE}$.")
        return style.legend(self.signals, notes, has_error, self.shared_weights(has_error))

    def _shared_weight(self, place: int, has_error: bool) -> str:
        number = gap(f"shared{place}") if self.learns else self.text(self.weights[0, place])
        text = f"${self.names.weight(place)} = {number}$, used {len(self.names.uses[place])} times"
        if not has_error:
            return text
        sheet = self.worked.sheet
        bank = sheet.banks.bank_of.item(place)
        index = divmod(sheet.banks.position_of.item(place), sheet.banks[bank].places.shape[1])
        line = Step(self.worked.lines, sheet.bank_ref("change", bank), index)
        return f"{text}:  ${' = '.join(filter(None, (line.symbol, line.working, line.result)))}$"

    def picture(self, look: Look, caption: str = "", live: bool = False) -> Picture:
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
            self._text(graph, f"head{index}", self._heading(index), stack.x, top, 14)
            for slot in stack.shown:
                self._unit(graph, index, slot, look, live)
        self._lanes: dict[int, float] = {}
        for (source, target), links in self._bundles.items():
            self._weights(graph, links)
            if self.is_plain_stack and source + 1 == target:
                across = (layout.stacks[source].x + layout.stacks[target].x) / 2
                j, i = self._letter(target), self._letter(source)
                letters = self.notation.units.weight.filled(j=j, u=j, i=i, v=i)
                symbol = letters if self.has_letters else self.names.whole("weight", target - 1)
                self._text(graph, f"between{target}", symbol, across, layout.top - 14, 14)
        return Picture(graph.source)

    def ends(self, link: Link) -> tuple[int, int]:
        """The slots that a connection leads from and to."""
        layer = self.network.layers[link[0]]
        return int(layer.sources[link[2]]), layer.units.start + link[1]

    def _place(self, link: Link) -> int:
        return int(self.network.layers[link[0]].weights[link[1:]])

    def _bundle_of(self, link: Link) -> tuple[int, int]:
        source, target = self.ends(link)
        return self.layout.stack_of[source], self.layout.stack_of[target]

    def _is_labelled(self, link: Link) -> bool:
        has_room = self.layout.is_unrolled or not self.layout.is_deep
        return has_room and len(self._bundles[self._bundle_of(link)]) <= _MOST_LABELLED_WEIGHTS

    def _widest(self, place: int) -> str:
        """The longest that a weight's number gets, which the layout must leave room for."""
        return max(map(self.text, self.weights[:, place].tolist()), key=len)

    def _links(self) -> Iterator[Link]:
        shown = self.layout.place
        for at, layer in enumerate(self.network.layers):
            units = [j for j in range(layer.size) if layer.units.start + j in shown]
            inputs = [i for i, slot in enumerate(layer.sources.tolist()) if units and slot in shown]
            yield from itertools.product([at], units, inputs)

    def _unit(
        self, graph: graphviz.Digraph, index: int, slot: int | None, look: Look, live: bool
    ) -> None:
        stack = self.layout.stacks[index]
        x, y = self.layout.at(stack, slot)
        if slot is None:
            more = len(stack.slots) - len(stack.shown) + 1
            self._text(graph, f"gap{index}", f"… {more:,} more …", x, y, 12)
            return
        rows, colour = look(slot)
        at, bias, number = self.network.layer_of[slot], "", ""
        if at >= 0 and (places := self.network.layers[at].bias) is not None:
            place = places[slot - self.network.layers[at].units.start]
            bias, number = f"{self.names.bias_label(place)} = ", self._widest(place)
            if not self.learns:
                bias, number = bias + number, ""
        graph.node(
            self.unit_id(slot),
            style.box(self.names.title(slot), bias, rows, live, number),
            id=self.unit_id(slot),
            pos=f"{x},{y}!",
            shape="box",
            style="filled,rounded",
            fillcolor=colour,
            margin="0.07,0.03",
        )

    def _weights(self, graph: graphviz.Digraph, links: list[Link]) -> None:
        """The connections from one stack of units to another."""
        layout, weights, is_labelled = self.layout, self.weights[0], self._is_labelled(links[0])
        labels, lines = [], []
        for link, place in zip(links, map(self._place, links)):
            (source, target), ids = self.ends(link), self.link_ids(link)
            (x0, y0), (x1, y1) = layout.place[source], layout.place[target]
            look, label, ink = self.line_look(link, weights[place]), self._widest(place), style.INK
            if len(self.names.uses.get(place, ())) > 1:
                label = self.names.weight(place)
            elif self.learns and place < self.network.parameters:
                ink = style.WEIGHT_INK
            if place in self.colours:
                look = {"color": self.colours[place], "penwidth": "2"}
            elif place >= self.network.parameters:
                is_plain = weights[place] == 1 or self.network.layers[link[0]].pool
                look, label = {"color": style.LINE}, "" if is_plain else f"×{label}"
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
                labels.append((ids[-1], label, ink))
                lines.append(line)
        for (name, label, ink), (x, y) in zip(
            labels, clear_spots(np.array(lines)) if labels else ()
        ):
            self._text(graph, name, label, x, y, 11, ink)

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
        self,
        graph: graphviz.Digraph,
        name: str,
        markup: str,
        x: float,
        y: float,
        size: int,
        ink: str = style.INK,
    ) -> None:
        graph.node(
            name,
            f"<{style.text(markup, ink, size)}>",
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

    def _letter(self, index: int) -> str:
        """The article's letter for the units of a stack."""
        last = len(self.layout.stacks) - 1
        hidden = "j" + str(index).translate(_SUBSCRIPTS) if last > 2 else "j"
        return "i" if index == 0 else "k" if index == last else hidden

    def _heading(self, index: int) -> str:
        stack = self.layout.stacks[index]
        letter = f" {self._letter(index)}" if self.has_letters else ""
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


def _point(graph: graphviz.Digraph, stem: str, places: list[tuple[float, float]]) -> list[str]:
    """Unseen nodes, for a line to pass through."""
    for i, (x, y) in enumerate(places):
        graph.node(
            f"{stem}p{i}", "", pos=f"{x:.1f},{y:.1f}!", shape="point", width="0", style="invis"
        )
    return [f"{stem}p{i}" for i in range(len(places))]
