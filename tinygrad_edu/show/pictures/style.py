"""The look that all pictures share: colours, and boxes as Graphviz's HTML-like labels."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Sequence

import graphviz

from ...sheet.writing.markup import to_simple_html

FONT = "Helvetica,Arial,sans-serif"
INK, FAINT, LINE = "#1a1a1a", "#666666", "#999999"
# Orange and blue, from Okabe and Ito: they stay distinct under every common colour blindness.
POSITIVE, NEGATIVE = "#e69f00", "#56b4e9"
POSITIVE_LINE, NEGATIVE_LINE = "#c26a00", "#0072b2"
# For telling shared weights apart: Okabe and Ito's colours, and then Paul Tol's.
DISTINCT = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#999933"]
DISTINCT += ["#882255", "#44aa99", "#000000", "#aa4499"]


def new_graph(layout: str, **attributes: str) -> graphviz.Digraph:
    """An empty picture."""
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


def largest(numbers: Iterable[float]) -> float:
    """The size that gets the deepest colour."""
    return max((abs(x) for x in numbers if math.isfinite(x)), default=0.0)


def strength(x: float, scale: float) -> float:
    """From 0 to 1. The root keeps small gradients visible beside large ones."""
    return math.sqrt(abs(x) / scale) if abs(x) < scale else float(x != 0.0)


def fill(x: float, scale: float) -> str:
    """White for 0; for other numbers orange or blue, by sign, and deeper by size."""
    if math.isnan(x):
        return "#cccccc"
    share = _depth(x, scale)
    colour = bytes.fromhex((POSITIVE if x > 0 else NEGATIVE)[1:])
    return "#" + bytes(round(255 + share * (channel - 255)) for channel in colour).hex()


def themed_fill(x: float, scale: float) -> str:
    """Like `fill`, as CSS in the colours of a page's theme."""
    if math.isnan(x):
        return "var(--line)"
    colour = "positive" if x > 0 else "negative"
    return f"color-mix(in srgb, var(--{colour}) {_depth(x, scale):.0%}, var(--paper))"


def _depth(x: float, scale: float) -> float:
    return 0.1 + 0.75 * strength(x, scale) if x else 0.0


def stroke(x: float, scale: float) -> dict[str, str]:
    """An edge's colour and width, for the number that it carries."""
    colour = POSITIVE_LINE if x > 0 else NEGATIVE_LINE if x < 0 else LINE
    return {"color": colour, "penwidth": f"{0.8 + 2.7 * strength(x, scale):.2f}"}


def text(markup: str, colour: str = INK, size: int | None = None) -> str:
    """Markup as part of a label. Graphviz would expand a lone backslash, as in `\\N`."""
    content = to_simple_html(markup, _escape)
    points = f' POINT-SIZE="{size}"' if size else ""
    return f'<FONT COLOR="{colour}"{points}>{content or " "}</FONT>'


def _escape(text: str) -> str:
    return html.escape(text).replace("\\", "\\\\")


def box(title: str, kind: str, rows: Sequence[tuple[str, str]]) -> str:
    """A node's label: its name and kind, then (name, content) rows; one with no name is wide."""
    corner = text(kind, FAINT, 10)
    lines = [_cell(f"<B>{text(title, size=14)}</B>") + _cell(corner, "RIGHT")]
    for name, content in rows:
        if name:
            lines.append(_cell(text(name, "#444444", 11)) + _cell(text(content)))
        else:
            lines.append(_cell(text(content, size=11), span=2))
    return _table(lines)


def legend(
    quantity: str,
    notes: Sequence[str],
    coloured: bool = True,
    entries: Sequence[tuple[str | None, str]] = (),
) -> str:
    """The caption: what the colours mean, any notes, and entries that may each have a colour."""
    keys = "".join(
        f'<TD BGCOLOR="{fill(sign, 1.0)}" WIDTH="14" HEIGHT="14" FIXEDSIZE="TRUE"></TD>'
        + _cell(text(f" {quantity} {word}  ", FAINT))
        for sign, word in ((1.0, "above 0"), (-1.0, "below 0"))
    )
    key_row = _table([keys + _cell(text("darker is larger", FAINT))])[1:-1]
    lines = [_cell(key_row, "CENTER")] if coloured else []
    lines += [_cell(text(note, FAINT), "CENTER") for note in notes]
    swatch = '<TD BGCOLOR="{}" WIDTH="22" HEIGHT="8" FIXEDSIZE="TRUE"></TD>'
    listed = [swatch.format(colour or "#ffffff") + _cell(text(f" {x}")) for colour, x in entries]
    return _table(
        ["<TD> </TD>", *lines, *([_cell(_table(listed)[1:-1], "CENTER")] if listed else [])]
    )


def _cell(content: str, align: str = "LEFT", span: int = 1) -> str:
    return f'<TD ALIGN="{align}" COLSPAN="{span}">{content}</TD>'


def _table(lines: Sequence[str]) -> str:
    rows = "".join(f"<TR>{line}</TR>" for line in lines)
    return f'<<TABLE BORDER="0" CELLSPACING="0" CELLPADDING="2">{rows}</TABLE>>'
