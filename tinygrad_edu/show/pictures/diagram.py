"""A `Diagram` is a small picture that needs no Graphviz, and stands in an HTML or a LaTeX file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...sheet.writing import latex
from ...sheet.writing.document import Figure
from ...sheet.writing.markup import to_simple_html, to_text
from . import style
from .picture import Picture

# All lengths are in points.
PAGE_WIDTH = 470
_PAGE_HEIGHT = 620
_RADIUS = 15
_LONGEST_LARGE_TEXT = 8  # characters. A longer text gets smaller type


class Point(NamedTuple):
    """A place in a diagram. `y` counts upward."""

    x: int
    y: int


class Label(NamedTuple):
    """A text in markup, and the point at its middle."""

    point: Point
    text: str


class Diagram(NamedTuple):
    """Circles with names, the lines between their centres, and further labels."""

    circles: list[Label]
    lines: list[tuple[Point, Point]]
    labels: list[Label]
    width: int
    height: int
    title: str

    def figure(self) -> Figure:
        """Return the diagram as SVG and as LaTeX, to stand in a document."""
        return Figure(self._svg(), self._latex())

    def picture(self) -> Picture:
        """Return the diagram for Graphviz, which can make a PNG file of it."""
        graph = style.new_pinned_graph()

        def node_id(point: Point) -> str:
            return f"{point.x}_{point.y}"

        def add_node(label: Label, **look: str) -> None:
            position = f"{label.point.x},{label.point.y}!"
            look.update(style="filled", fillcolor="white", width="0", height="0", margin="0.03")
            graph.node(node_id(label.point), style.label(label.text), pos=position, **look)

        for circle in self.circles:
            add_node(circle, shape="ellipse")
        for label in self.labels:
            add_node(label, shape="box", penwidth="0")
        graph.edges((node_id(start), node_id(end)) for start, end in self.lines)
        return Picture(graph.source)

    def _lines_between_rims(self) -> Iterator[tuple[Point, Point]]:
        """Yield each line, shortened so that it touches its two circles."""
        for start, end in np.array(self.lines, float):
            radius = (end - start) * (_RADIUS / np.linalg.norm(end - start))
            yield nearest_point(*(start + radius)), nearest_point(*(end - radius))

    # SVG. Its y counts downward.

    def _svg(self) -> str:
        top = self.height
        parts = [
            f'<path d="M{start.x} {top - start.y}L{end.x} {top - end.y}" stroke="#777"/>'
            for start, end in self._lines_between_rims()
        ]
        parts += [
            f'<circle cx="{x}" cy="{top - y}" r="{_RADIUS}" fill="#fff" stroke="#222"/>'
            for (x, y), _ in self.circles
        ]
        parts += [self._svg_text(circle, white_rim=0) for circle in self.circles]
        parts += [self._svg_text(label, white_rim=4) for label in self.labels]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self.width} {top}" role="img" '
            f'aria-label="{self.title}" '
            f'style="width: {self.width}pt; max-width: 100%; background: #fff" '
            'font-family="sans-serif" text-anchor="middle" fill="#111" stroke="#fff" '
            f'paint-order="stroke"><g>{"".join(parts)}</g></svg>'
        )

    def _svg_text(self, label: Label, white_rim: int) -> str:
        content = to_simple_html(label.text)
        for tag, dy in (("sub", 2), ("sup", -4)):
            content = content.replace(f"<{tag}>", f'<tspan dy="{dy}" font-size="7">')
            # A space of no width takes the text back to its line.
            content = content.replace(f"</{tag}>", f'</tspan><tspan dy="{-dy}">&#8203;</tspan>')
        size = 10 if _is_short(label.text) else 7
        place = f'x="{label.point.x}" y="{self.height - label.point.y + 3}"'
        return f'<text {place} font-size="{size}" stroke-width="{white_rim}">{content}</text>'

    # LaTeX's `picture` environment, which needs no package.

    def _latex(self) -> str:
        scale = min(1.0, PAGE_WIDTH / self.width, _PAGE_HEIGHT / self.height)

        def text_of(label: Label) -> str:
            size = r"\footnotesize" if _is_short(label.text) and scale > 0.85 else r"\tiny"
            return f"{size} {latex.prose(f'${label.text}$')}"

        def put(point: Point, content: str) -> str:
            return rf"\put({point.x},{point.y}){{{content}}}"

        def centred(point: Point, content: str) -> str:
            return put(point, rf"\makebox(0,0){{{content}}}")

        parts = [
            rf"{{\setlength{{\fboxsep}}{{1pt}}\setlength{{\unitlength}}{{{scale:.3g}pt}}"
            rf"\begin{{picture}}({self.width},{self.height})"
        ]
        for start, end in self._lines_between_rims():  # \line has only a few slopes
            middle = f"{(start.x + end.x) / 2:g},{(start.y + end.y) / 2:g}"
            parts.append(rf"\qbezier({start.x},{start.y})({middle})({end.x},{end.y})")
        for circle in self.circles:
            parts.append(put(circle.point, rf"\circle{{{2 * _RADIUS}}}"))
        for circle in self.circles:
            parts.append(centred(circle.point, text_of(circle)))
        for label in self.labels:
            parts.append(centred(label.point, rf"\colorbox{{white}}{{{text_of(label)}}}"))
        parts.append(r"\end{picture}}")
        return "\n".join(parts)


def nearest_point(x: float, y: float) -> Point:
    """Round a place to whole points."""
    return Point(round(x), round(y))


def _is_short(markup: str) -> bool:
    return len(to_text(markup)) <= _LONGEST_LARGE_TEXT
