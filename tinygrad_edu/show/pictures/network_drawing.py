"""A network's boxes, lines and legend, for the still picture and for the page."""

from __future__ import annotations

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...delta.symbols import Names, bare, rules
from ...delta.worked import Worked
from ...support.tables import Array
from . import style
from .network_layout import Layout, clear_spots
from .picture import Picture

_MOST_LABELLED_WEIGHTS = 16  # between two layers
_MOST_SHARED_WEIGHTS_LISTED = 16
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
Rows = list[tuple[str, str]]
Look = Callable[[int], tuple[Rows, str]]  # for a slot: its rows, and its colour
Link = tuple[int, int, int]  # a connection: layer, unit, input


@dataclasses.dataclass
class NetworkSheet:
    """The boxes and lines of a network. The still picture and the page each fill them in."""

    worked: Worked
    rows: int
    is_compact: bool = False  # a page fits it to the screen, so the tighter, the larger its text

    def __post_init__(self) -> None:
        self.names: Names = self.worked.names
        self.network, self.notation = self.worked.network, self.worked.notation
        longest = len(bare(self.notation.units.delta)) + self.worked.digits
        self.box_width = max(100.0, 50 + 8.0 * longest)
        self.layout = Layout(self.names, 84.0 + 17 * self.rows, self.box_width)
        if self.is_compact and not self.layout.is_unrolled:
            into = Counter(self.layout.stack_of[self.ends(link)[1]] for link in self._links())
            labels = max(into.values(), default=0)
            spare = 0 if self.layout.is_deep else 9 * max(_MOST_LABELLED_WEIGHTS - labels, 0)
            self.layout = Layout(self.names, 56.0 + 17 * self.rows, self.box_width - min(spare, 99))
        shared = [place for place, uses in self.names.uses.items() if len(uses) > 1]
        # Colours and lines of the legend are few, so the weights that are drawn come first.
        drawn = {int(self.network.layers[at].weights[j, i]) for at, j, i in self._links()}
        self.shared = sorted(shared, key=lambda p: (self.network.is_bias[p], p not in drawn))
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

    def rows_of(self, slot: int, quantities: list[str]) -> list[str]:
        """Those of these quantities that a unit has."""
        at = self.network.layer_of[slot]
        lacks = {"net", "delta"} if at < 0 else {"net"} if self.network.layers[at].pool else set()
        lacks |= set() if slot in self.worked.outputs else {"target"}
        return [quantity for quantity in quantities if quantity not in lacks]

    def row_name(self, quantity: str, slot: int) -> str:
        """Such as net, or z."""
        return bare(self.names.template(quantity, slot))

    def number(self, quantity: str, slot: int, pattern: int = 0) -> str:
        """A unit's net, out, target or δ."""
        worked = self.worked
        if quantity == "out":
            return worked.n(worked.outs[slot, pattern])
        if quantity == "target":
            return worked.n(worked.problem.D[pattern, worked.outputs[slot][0]])
        site = worked.run.sites[self.network.layer_of[slot]]
        numbers = site.net if quantity == "net" else worked.signal * site.delta
        return worked.n(numbers[slot - site.layer.units.start, pattern])

    @property
    def signals(self) -> str:
        """What the course calls δ."""
        units = self.notation.units
        return " or ".join(dict.fromkeys(map(bare, (units.delta, units.last_delta))))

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
        notes = [
            "A line is a weight: orange above 0, blue below 0 and dashed, and wider if larger."
        ]
        if len(self.network.fixed):
            notes.append("A grey line leads into a sum or a pool, and has no weight that learns.")
        if has_error:
            error = worked.n(worked.problem.error(worked.run.errors))
            sign = rules(notation, worked.loss)["sign"]
            name = f"${notation.error}$" + " with the penalty" * bool(worked.problem.l2)
            notes.insert(0, f"{sign}, and {name} = {error}.")
        if self.shared:
            if not self.has_signed_lines:
                del notes[has_error]
            change = notation.change_of(bare(notation.units.weight))
            notes.append(f"A shared weight has one colour. Its {change} is the sum over its uses.")
        return style.legend(self.signals, notes, has_error, self.shared_weights(has_error))

    def _shared_weight(self, place: int, has_error: bool) -> str:
        worked, symbol, uses = self.worked, self.names.weight(place), self.names.uses[place]
        text = f"{symbol} = {worked.n(worked.problem.weights[place])}, used {len(uses)} times"
        if not has_error:
            return text
        sites = worked.run.sites
        terms = [
            worked.signal * sites[at].delta[j, 0] * (1 if i is None else sites[at].inputs[i, 0])
            for at, j, i in uses
        ]
        total = worked.sum(len(terms), lambda use: worked.f(terms[use]))
        if worked.problem.l2 and not self.network.is_bias[place]:
            total += f" + {worked.f(worked.changes[place] - sum(terms))} for the decay"
        change = worked.n(worked.changes[place])
        return f"{text}:  {self.notation.change_of(symbol)} = {total} = {change}"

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
        bundles: dict[tuple[int, int], list[Link]] = {}
        for link in self._links():
            source, target = self.ends(link)
            bundles.setdefault((layout.stack_of[source], layout.stack_of[target]), []).append(link)
        self._lanes: dict[int, float] = {}
        for (source, target), links in bundles.items():
            self._weights(graph, links)
            if self.is_plain_stack and source + 1 == target:
                across = (layout.stacks[source].x + layout.stacks[target].x) / 2
                letters = f"w_{{{self._letter(target)}{self._letter(source)}}}"
                symbol = letters if self.has_letters else self.names.whole("weight", target - 1)
                self._text(graph, f"between{target}", symbol, across, layout.top - 14, 14)
        return Picture(graph.source)

    def ends(self, link: Link) -> tuple[int, int]:
        """The slots that a connection leads from and to."""
        layer = self.network.layers[link[0]]
        return int(layer.sources[link[2]]), layer.units.start + link[1]

    def _links(self) -> Iterator[Link]:
        shown = self.layout.place
        for at, layer in enumerate(self.network.layers):
            units = [j for j in range(layer.size) if layer.units.start + j in shown]
            inputs = [i for i, slot in enumerate(layer.sources.tolist()) if units and slot in shown]
            yield from itertools.product([at], units, inputs)

    def _unit(self, graph: Any, index: int, slot: int | None, look: Look, live: bool) -> None:
        stack = self.layout.stacks[index]
        x, y = self.layout.at(stack, slot)
        if slot is None:
            more = len(stack.slots) - len(stack.shown) + 1
            self._text(graph, f"gap{index}", f"… {more:,} more …", x, y, 12)
            return
        rows, colour = look(slot)
        at, bias = self.network.layer_of[slot], ""
        if at >= 0 and (places := self.network.layers[at].bias) is not None:
            place = places[slot - self.network.layers[at].units.start]
            bias = (
                f"{self.names.bias_label(place)} = {self.worked.n(self.worked.run.weights[place])}"
            )
        graph.node(
            self.unit_id(slot),
            style.box(self.names.title(slot), bias, rows, live),
            id=self.unit_id(slot),
            pos=f"{x},{y}!",
            shape="box",
            style="filled,rounded",
            fillcolor=colour,
            margin="0.07,0.03",
        )

    def _weights(self, graph: Any, links: list[Link]) -> None:
        """The connections from one stack of units to another."""
        layout, weights = self.layout, self.worked.run.weights
        places = [int(self.network.layers[at].weights[j, i]) for at, j, i in links]
        is_labelled = len(links) <= _MOST_LABELLED_WEIGHTS and (
            layout.is_unrolled or not layout.is_deep
        )
        scale = style.largest(weights[places]) * (2 if is_labelled else 6)
        labels, lines = [], []
        for link, place in zip(links, places):
            (source, target), ids = self.ends(link), self.link_ids(link)
            (x0, y0), (x1, y1) = layout.place[source], layout.place[target]
            look = {
                **style.stroke(weights[place], scale),
                "style": "dashed" if weights[place] < 0 else "solid",
            }
            look["color"] += "" if is_labelled else "99"
            label = self.worked.n(weights[place])
            if len(self.names.uses.get(place, ())) > 1:
                label = self.names.weight(place)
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
                labels.append((ids[-1], label))
                lines.append(line)
        for (name, label), (x, y) in zip(labels, clear_spots(np.array(lines)) if labels else ()):
            self._text(graph, name, label, x, y, 11)

    def _line(self, graph: Any, parts: list[Any], ids: Any = ("",), **look: str) -> None:
        for (start, end), name in zip(parts, ids):
            graph.edge(start, end, id=name, arrowhead="none", **look)

    def _text(self, graph: Any, name: str, markup: str, x: float, y: float, size: int) -> None:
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

    def _letter(self, index: int) -> str:
        """The article's letter for the units of a stack."""
        last = len(self.layout.stacks) - 1
        hidden = "j" + str(index).translate(_SUBSCRIPTS) * (last > 2)
        return "i" if index == 0 else "k" if index == last else hidden

    def _heading(self, index: int) -> str:
        stack = self.layout.stacks[index]
        letter = f" {self._letter(index)}" * self.has_letters
        if stack.family is None:
            return f"input{letter}"
        layer = self.network.layers[stack.family.layers[0]]
        is_short = self.layout.is_deep and not self.layout.is_unrolled
        title = stack.family.title.replace(" layer", "")
        title = title.partition(" (")[0] if is_short or self.layout.is_unrolled else title
        if self.has_letters:
            title = title.split()[0] * (not is_short or stack.family.is_last) + letter
        is_plain = stack.family.stem[0] in "sp" and layer.f.name == "linear"
        return title if is_plain else f"{title}, {layer.f.name}"


def _point(graph: Any, stem: str, places: list[tuple[float, float]]) -> list[str]:
    """Unseen nodes, for a line to pass through."""
    for i, (x, y) in enumerate(places):
        graph.node(
            f"{stem}p{i}", "", pos=f"{x:.1f},{y:.1f}!", shape="point", width="0", style="invis"
        )
    return [f"{stem}p{i}" for i in range(len(places))]
