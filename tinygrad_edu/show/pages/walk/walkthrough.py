"""Walkthrough: a document of steps that is also an interactive page."""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ....sheet.graph_lines import NodeStep
from ....sheet.lines import ArrayStep, Step
from ....sheet.writing.document import Block, Document, Heading, Prose
from ....sheet.writing.markup import to_html, to_mathml, to_text
from ....support.report import for_notebook
from ...pictures import style
from ...pictures.picture import Picture
from ..page import assembled, framed
from .guesses import Span

# In place of a text's number: a shape's colour, a weight's number, and the look of a line.
FILL, WEIGHT, STROKE = -1, -2, -3
_MOST_RESULTS_LISTED = 24
Slot = tuple[str, int]  # an element's id, and which of its live texts


@dataclass
class Frame:
    """What the page adds to a step, and what the step does to the picture."""

    focus: str
    lit: Sequence[str] = ()
    owns: Sequence[str] = ()  # a click on one of these ids leads here
    setup: dict[Slot, str] = field(default_factory=dict)  # written before the step is asked
    masks: dict[Slot, str] = field(default_factory=dict)  # written only while it is asked
    writes: dict[Slot, str] = field(default_factory=dict)  # written once it is answered
    about: str = ""  # a line on the op or the rule at work
    hint: str = ""  # in place of the remark, while the step is asked
    caption: str = ""  # of the picture
    right: Sequence[Span] = ()  # the right guesses, for each number of the result
    count: int = 1  # of the result's numbers
    running: Sequence[Span] = ()  # for a term of a sum: the sum so far


class Key(NamedTuple):
    """An entry of the legend: the style of its sample, what that means, and its colour."""

    sample: str
    meaning: str
    colour: str = ""


@dataclass
class Scene:
    """A picture, what its live texts say at first, a frame for each step, and words, in markup."""

    picture: Picture
    start: dict[Slot, str]
    frames: list[Frame]
    legend: Sequence[Key]
    conventions: Sequence[str]
    summary: Sequence[str]
    results: Sequence[str]  # equations, to close the summary


class NoPageError(ValueError):
    """The picture would be too large to step through, or one picture would not do."""


class Walkthrough(Document):
    """The steps of a forward and a backward pass. As HTML, it is an interactive page."""

    def __init__(self, title: str, blocks: Sequence[Block], scene: Callable[[], Scene]) -> None:
        super().__init__(title, blocks)
        self._scene = scene

    def to_html(self) -> str:
        """One self-contained page. Its numbers are computed here; its script only shows them."""
        scene = self._scene()
        data = {
            "start": _writes(scene.start),
            "steps": list(self._page_steps(scene.frames)),
            "hasMatrices": any(isinstance(block, ArrayStep) for block in self.blocks),
            "summary": _paragraphs(scene.summary) + _listed(scene.results),
        }
        # Graphviz's titles would show as tooltips, and they are only ids.
        svg = re.sub(r"<title>.*?</title>|<!--.*?-->", "", scene.picture.svg)
        legend = "".join(
            f'<li><i class="{sample}" style="--own: {colour or "initial"}"></i>{to_html(text)}</li>'
            for sample, text, colour in scene.legend
        )
        parts = {"SVG": svg, "LEGEND": legend, "CONVENTIONS": _paragraphs(scene.conventions)}
        return assembled(__package__, "walk", to_text(self.title), data, **parts)

    def _repr_html_(self) -> str:
        text = self._simple_fragment()
        try:
            page = self.to_html()
        except (NoPageError, ImportError) as error:
            return for_notebook(f"{text}<p>{html.escape(str(error))}</p>")
        return framed(page, text)

    def _page_steps(self, frames: list[Frame]) -> Iterable[dict[str, object]]:
        section, note, remaining = "", "", iter(frames)
        as_html = functools.cache(to_html)  # many steps rest on the same convention
        for block in self.blocks:
            if isinstance(block, Heading):
                section, note = to_html(block), ""
            elif isinstance(block, Prose):
                note = to_html(block)
            elif isinstance(block, (Step, NodeStep)):
                frame = next(remaining)
                is_answer = _bare(block.working) == _bare(block.result)  # such as (−3) for −3
                working = "" if is_answer else block.question[len(block.rule) :]
                formulas = {"rule": block.rule, "working": working, "result": block.result}
                words = {"remark": block.remark, "hint": frame.hint, "about": frame.about}
                yield {
                    **vars(frame),
                    **{name: to_mathml(text) if text else "" for name, text in formulas.items()},
                    **{name: as_html(text) for name, text in words.items()},
                    "name": to_text(block.symbol),
                    "answer": to_text(block.result),
                    **{name: _writes(vars(frame)[name]) for name in ("setup", "masks", "writes")},
                    "section": section,
                    "note": note,
                }


def fill_keys(quantity: str) -> list[Key]:
    """The legend's entries on the colours of the boxes."""
    return [
        Key("box", f"{quantity} above 0", style.themed_fill(1, 1)),
        Key("box", "below 0, and stronger if larger", style.themed_fill(-1, 1)),
        Key("lit", "what this step reads"),
    ]


def widest_texts(start: dict[Slot, str], frames: list[Frame]) -> dict[Slot, str]:
    """For each live text, the longest that it ever gets, which the layout must leave room for."""
    widest = dict(start)
    for frame in frames:
        for slot, text in (*frame.setup.items(), *frame.writes.items()):
            if slot[1] < 0:
                continue
            widest[slot] = max(widest.get(slot, ""), text, key=lambda t: len(to_text(t)))
    return {slot: text + "0" for slot, text in widest.items()}  # letters differ in width


def _bare(numbers: str) -> str:
    return re.sub(r"[()]", "", numbers).replace("−", "-")


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(f"<p>{to_html(line)}</p>" for line in lines)


def _listed(results: Sequence[str]) -> str:
    items = list(results[:_MOST_RESULTS_LISTED])
    if more := len(results) - len(items):
        items.append(f"… and {more:,} more")
    return "<ul>" + "".join(f"<li>{to_html(item)}</li>" for item in items) + "</ul>"


def _writes(writes: dict[Slot, str]) -> list[tuple[str, int, str]]:
    return [(element, index, to_text(text)) for (element, index), text in writes.items()]
