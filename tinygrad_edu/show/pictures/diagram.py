"""A network's small diagram. It needs no Graphviz, and stands inside an HTML or a LaTeX file."""

from __future__ import annotations

import decimal
from typing import NamedTuple

import numpy as np

from ...sheet.worked_example import WorkedExample
from ...sheet.writing import latex
from ...sheet.writing.document import Figure
from ...sheet.writing.markup import number, to_simple_html, to_text
from . import style
from .network_layout import Layout, clear_spots
from .picture import Picture

_ROW, _RADIUS, _MARGIN, _WIDEST = 64.0, 15, 26, 470  # in points
_TALLEST = 620
_MOST_LABELLED = 12  # weights into one layer
_MOST_DIGITS = 8
Point = tuple[int, int]


class Diagram(NamedTuple):
    """In points, with y upward. Labels are markup, and stand on white."""

    units: list[tuple[Point, str]]
    lines: list[tuple[Point, Point]]
    labels: list[tuple[Point, str]]
    size: Point
    title: str = "The network"

    def figure(self) -> Figure:
        """For a document."""
        return Figure(self._svg(), self._latex())

    def picture(self) -> Picture:
        """For a PNG file."""
        graph = style.new_graph("neato", inputscale="72", splines="line", outputorder="edgesfirst")
        plain = {"style": "filled", "fillcolor": "white", "width": "0", "height": "0"}
        for i, ((x, y), text) in enumerate([*self.units, *self.labels]):
            look = (
                {"shape": "ellipse"} if i < len(self.units) else {"penwidth": "0", "shape": "box"}
            )
            label = f"<{style.text(text)}>"
            graph.node(f"{x}_{y}", label, pos=f"{x},{y}!", margin="0.03", **look, **plain)
        graph.edges(("{}_{}".format(*start), "{}_{}".format(*end)) for start, end in self.lines)
        return Picture(graph.source)

    def _ends(self) -> list[list[int]]:
        """Each line, from the rim of one unit to that of the other."""
        ends = np.array(self.lines, float).reshape(-1, 2, 2)
        along = ends[:, 1] - ends[:, 0]
        along *= _RADIUS / np.linalg.norm(along, axis=1, keepdims=True)
        rims = np.hstack([ends[:, 0] + along, ends[:, 1] - along])
        return [[round(x) for x in line] for line in rims.tolist()]

    def _svg(self) -> str:
        width, top = self.size
        parts = [
            f'<path d="M{a} {top - b}L{c} {top - d}" stroke="#777"/>' for a, b, c, d in self._ends()
        ]
        parts += [
            f'<circle cx="{x}" cy="{top - y}" r="{_RADIUS}" fill="#fff" stroke="#222"/>'
            for (x, y), _ in self.units
        ]
        for i, ((x, y), text) in enumerate([*self.units, *self.labels]):
            content = to_simple_html(text)
            for tag, dy in (("sub", 2), ("sup", -4)):  # a zero-width space returns to the line
                content = content.replace(f"<{tag}>", f'<tspan dy="{dy}" font-size="7">')
                content = content.replace(f"</{tag}>", f'</tspan><tspan dy="{-dy}">&#8203;</tspan>')
            size = 10 if len(to_text(text)) < 9 else 7
            white_rim = 0 if i < len(self.units) else 4
            look = f'font-size="{size}" stroke-width="{white_rim}"'
            parts.append(f'<text x="{x}" y="{top - y + 3}" {look}>{content}</text>')
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {top}" role="img" '
            f'aria-label="{self.title}" '
            f'style="width: {width}pt; max-width: 100%; background: #fff" '
            'font-family="sans-serif" text-anchor="middle" fill="#111" stroke="#fff" '
            f'paint-order="stroke"><g>{"".join(parts)}</g></svg>'
        )

    def _latex(self) -> str:
        unit = min(1.0, _WIDEST / self.size[0], _TALLEST / self.size[1])  # to fit on the page
        parts = [
            rf"\qbezier({a},{b})({(a + c) / 2:g},{(b + d) / 2:g})({c},{d})"
            for a, b, c, d in self._ends()
        ]
        parts += [rf"\put({x},{y}){{\circle{{{2 * _RADIUS}}}}}" for (x, y), _ in self.units]
        for i, ((x, y), text) in enumerate([*self.units, *self.labels]):
            size = r"\footnotesize" if len(to_text(text)) < 9 and unit > 0.85 else r"\tiny"
            content = f"{size} {latex.prose(f'${text}$')}"
            content = content if i < len(self.units) else rf"\colorbox{{white}}{{{content}}}"
            parts.append(rf"\put({x},{y}){{\makebox(0,0){{{content}}}}}")
        begin = r"{\setlength{\fboxsep}{1pt}\setlength{\unitlength}"
        begin += rf"{{{unit:.3g}pt}}\begin{{picture}}"
        return "\n".join([begin + "({},{})".format(*self.size), *parts, r"\end{picture}}"])


def diagram_of(example: WorkedExample, with_numbers: bool) -> Diagram:
    """The units and their connections, labelled with the weights' numbers or with their symbols."""
    names, network = example.names, example.names.network
    weights = np.concatenate([example.sheet.problem.weights, network.fixed])
    layout = Layout(names, _ROW, 100.0)
    corner, far = np.min([*layout.place.values()], axis=0), np.max([*layout.place.values()], axis=0)
    stretch = min(0.55, (_WIDEST - 2 * _MARGIN) / (far[0] - corner[0])), 1.0

    def point(place: tuple[float, float]) -> Point:
        x, y = (place - corner) * stretch + _MARGIN
        return round(x), round(y)

    def label(place: int) -> str:
        return _as_given(weights[place]) if with_numbers else names.weight(place)

    spots = {slot: point(place) for slot, place in layout.place.items()}
    diagram = Diagram([(spots[slot], names.title(slot)) for slot in spots], [], [], (0, 0))
    for layer in network.layers:
        links = [
            ((spots[source], spots[slot]), layer.weights[j, i])
            for j, slot in enumerate(range(layer.units.start, layer.units.stop))
            for i, source in enumerate(layer.sources.tolist())
            if source in spots and slot in spots
        ]
        diagram.lines.extend(line for line, _ in links)
        if 0 < len(links) <= _MOST_LABELLED and not layer.pool:
            found = clear_spots(np.array([line for line, _ in links], float))
            diagram.labels.extend(
                ((round(x), round(y)), label(w)) for (x, y), (_, w) in zip(found, links)
            )
    gaps = [point(layout.at(stack, None)) for stack in layout.stacks if None in stack.shown]
    diagram.labels.extend((gap, "…") for gap in gaps)
    right, top = point(far)
    return diagram._replace(size=(right + _MARGIN, top + _MARGIN))


def _as_given(weight: float) -> str:
    """A learner works from the diagram, so it never rounds. A long number is seen to be cut."""
    text = number(weight, _MOST_DIGITS)
    if not np.isfinite(weight) or np.isclose(float(text), weight, rtol=1e-12, atol=0):
        return text
    start = decimal.Context(4, decimal.ROUND_DOWN).create_decimal(repr(float(weight)))
    return f"{start:f}…" if abs(weight) >= 1e-4 else number(weight, _MOST_DIGITS)
