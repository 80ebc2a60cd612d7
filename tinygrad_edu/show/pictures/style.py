"""All pictures share these colours, and these labels for boxes and legends.

A label is written in Graphviz's "HTML-like" language, between one more pair of angle brackets.
"""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import graphviz

from ...sheet.writing.markup import to_simple_html

FONT = "Helvetica,Arial,sans-serif"
INK = "#1a1a1a"
SOFT_INK = "#444444"
FAINT = "#666666"
LINE = "#999999"
WHITE = "#ffffff"
# Orange and blue are from Okabe and Ito: they stay distinct under every common colour blindness.
POSITIVE = "#e69f00"
NEGATIVE = "#56b4e9"
POSITIVE_LINE = "#c26a00"
NEGATIVE_LINE = "#0072b2"
# These tell shared weights apart. The first six are Okabe and Ito's, and most others Paul Tol's.
DISTINCT = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]
DISTINCT += ["#332288", "#999933", "#882255", "#44aa99", "#000000", "#aa4499"]


class Stroke(NamedTuple):
    """How a line is drawn. The fields have Graphviz's names."""

    color: str
    penwidth: str
    style: str = "solid"


class LegendLine(NamedTuple):
    """A line of a legend, in markup, and the colour that it explains, if it has one."""

    text: str
    colour: str | None = None


def new_graph(layout: str, **attributes: str) -> graphviz.Digraph:
    """Return an empty picture, which the Graphviz program named `layout` will lay out."""
    return graphviz.Digraph(
        graph_attr={
            "layout": layout,
            "fontname": FONT,
            "fontsize": "11",
            "pad": "0.2",
            **attributes,
        },
        node_attr={"fontname": FONT, "fontsize": "12", "fontcolor": INK, "color": FAINT},
        edge_attr={"fontname": FONT, "fontsize": "11", "color": LINE, "arrowsize": "0.7"},
    )


def new_pinned_graph(**attributes: str) -> graphviz.Digraph:
    """Return an empty picture in which each node stays at the `pos` that it is given, in points."""
    return new_graph(
        "neato", inputscale="72", splines="line", outputorder="edgesfirst", **attributes
    )


# Colours. A number whose size is `scale` or more gets the deepest colour and the widest line.


def largest(numbers: Iterable[float]) -> float:
    """Return the largest finite size among these numbers, to serve as a `scale`."""
    return max((abs(x) for x in numbers if math.isfinite(x)), default=0.0)


def fill(x: float, scale: float) -> str:
    """Return a box's colour: white for 0, orange above and blue below, and deeper if larger."""
    if math.isnan(x):
        return "#cccccc"
    colour = POSITIVE if x > 0 else NEGATIVE
    share = _share_of_colour(x, scale)
    channels = bytes.fromhex(colour.removeprefix("#"))
    mixed_with_white = bytes(round(255 + share * (channel - 255)) for channel in channels)
    return "#" + mixed_with_white.hex()


def themed_fill(x: float, scale: float) -> str:
    """Return the colour of `fill` as CSS, which follows a page's light or dark theme."""
    if math.isnan(x):
        return "var(--line)"
    colour = "positive" if x > 0 else "negative"
    return f"color-mix(in srgb, var(--{colour}) {_share_of_colour(x, scale):.0%}, var(--paper))"


def stroke(x: float, scale: float) -> Stroke:
    """Return the colour and the width of a line that carries the number `x`."""
    if x > 0:
        colour = POSITIVE_LINE
    elif x < 0:
        colour = NEGATIVE_LINE
    else:
        colour = LINE
    return Stroke(colour, f"{0.8 + 2.7 * _strength(x, scale):.2f}")


def _share_of_colour(x: float, scale: float) -> float:
    """Even the tiniest number gets a tint, so that it does not look like 0."""
    if x == 0:
        return 0.0
    return 0.1 + 0.75 * _strength(x, scale)


def _strength(x: float, scale: float) -> float:
    """Return a number from 0 to 1. The root keeps small gradients visible beside large ones."""
    if x == 0:
        return 0.0
    if abs(x) < scale:
        return math.sqrt(abs(x) / scale)
    return 1.0


# Labels.


def label(markup: str, colour: str = INK, size: int | None = None) -> str:
    """Return a label that has just this text."""
    return f"<{_text(markup, colour, size)}>"


def box_label(title: str, corner: str, rows: Sequence[tuple[str, str]]) -> str:
    """Return a box's label: its title, a small text in the corner, and rows of (name, content).

    A row with no name is as wide as the box.
    """
    lines = [_cell(f"<B>{_text(title, size=14)}</B>") + _cell(_text(corner, FAINT, 10), "RIGHT")]
    for name, content in rows:
        if name:
            lines.append(_cell(_text(name, SOFT_INK, 11)) + _cell(_text(content)))
        else:
            lines.append(_cell(_text(content, size=11), span=2))
    return f"<{_table(lines)}>"


def legend(
    coloured_by: str | None, notes: Sequence[str], entries: Sequence[LegendLine] = ()
) -> str:
    """Return the label that goes under a picture.

    It says which quantity the boxes are `coloured_by`, if any. Then come the notes and the entries.
    """
    lines = ["<TD> </TD>"]  # a gap below the picture
    if coloured_by is not None:
        lines.append(_cell(_key_to_colours(coloured_by), "CENTER"))
    lines += [_cell(_text(note, FAINT), "CENTER") for note in notes]
    if entries:
        rows = [_swatch(x.colour or WHITE, 22, 8) + _cell(_text(f" {x.text}")) for x in entries]
        lines.append(_cell(_table(rows), "CENTER"))
    return f"<{_table(lines)}>"


def _key_to_colours(quantity: str) -> str:
    cells = [
        _swatch(fill(1.0, 1.0), 14, 14),
        _cell(_text(f" {quantity} above 0  ", FAINT)),
        _swatch(fill(-1.0, 1.0), 14, 14),
        _cell(_text(f" {quantity} below 0  ", FAINT)),
        _cell(_text("darker is larger", FAINT)),
    ]
    return _table(["".join(cells)])


def _text(markup: str, colour: str = INK, size: int | None = None) -> str:
    content = to_simple_html(markup, _escape)
    points = f' POINT-SIZE="{size}"' if size else ""
    return f'<FONT COLOR="{colour}"{points}>{content or " "}</FONT>'


def _escape(text: str) -> str:
    """Backslashes are doubled, or Graphviz would replace `\\N` with the node's name."""
    return html.escape(text).replace("\\", "\\\\")


def _swatch(colour: str, width: int, height: int) -> str:
    return f'<TD BGCOLOR="{colour}" WIDTH="{width}" HEIGHT="{height}" FIXEDSIZE="TRUE"></TD>'


def _cell(content: str, align: str = "LEFT", span: int = 1) -> str:
    return f'<TD ALIGN="{align}" COLSPAN="{span}">{content}</TD>'


def _table(lines: Sequence[str]) -> str:
    rows = "".join(f"<TR>{line}</TR>" for line in lines)
    return f'<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="2">{rows}</TABLE>'
