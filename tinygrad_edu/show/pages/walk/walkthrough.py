"""Walkthrough: a document of steps that is also an interactive page."""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Callable, Iterable, Sequence

from ....sheet.graph_lines import NodeEquation
from ....sheet.lines import ArrayEquation, NetworkEquation
from ....sheet.writing.document import Document, DocumentBlock, Heading, Prose
from ....sheet.writing.markup import to_html, to_mathml, to_simple_html, to_text
from ....support.report import for_notebook
from ..page import assembled, framed
from .scene import Box, Frame, NoPageError, Number, Scene, Slot


class Walkthrough(Document):
    """The steps of a forward and a backward pass. As HTML, it is an interactive page."""

    def __init__(
        self, title: str, blocks: Sequence[DocumentBlock], scene: Callable[[], Scene]
    ) -> None:
        super().__init__(title, blocks)
        self._scene = scene

    def to_html(self) -> str:
        """One self-contained page. Its numbers are computed here; its script only shows them."""
        scene = self._scene()
        data = {
            "boxes": [_box(box) for box in scene.boxes],
            "lines": [line._asdict() for line in scene.lines],
            "isSeenWhole": scene.is_seen_whole,
            "start": _writes(scene.start),
            "steps": list(self._page_steps(scene.frames)),
            "hasMatrices": any(isinstance(block, ArrayEquation) for block in self.blocks),
            "summary": _paragraphs(scene.summary) + _listed(scene.results),
        }
        legend = "".join(
            f'<li><i class="{sample}" style="--own: {colour or "initial"}"></i>{to_html(text)}</li>'
            for sample, text, colour in scene.legend
        )
        parts = {"LEGEND": legend, "CONVENTIONS": _paragraphs(scene.conventions)}
        return assembled(__package__, "walk", to_text(self.title), data, **parts)

    def _repr_html_(self) -> str:
        text = self._simple_fragment()
        try:
            page = self.to_html()
        except NoPageError as error:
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
            elif isinstance(block, (NetworkEquation, NodeEquation)):
                frame = next(remaining)
                is_answer = _bare(block.working) == _bare(block.result)  # such as (−3) for −3
                working = "" if is_answer else block.question[len(block.rule) :]
                formulas = {"rule": block.rule, "working": working, "result": block.result}
                words = {"remark": block.remark, "hint": frame.hint, "about": frame.about}
                words["caption"] = frame.caption
                yield {
                    **vars(frame),
                    **{name: to_mathml(text) if text else "" for name, text in formulas.items()},
                    **{name: as_html(text) for name, text in words.items()},
                    "name": to_text(block.symbol),
                    "answer": to_text(block.result),
                    **{name: _writes(vars(frame)[name]) for name in ("setup", "masks", "writes")},
                    "reads": _numbers(frame.reads),
                    "finds": _numbers(frame.finds),
                    "section": section,
                    "note": note,
                }


def _bare(numbers: str) -> str:
    return re.sub(r"[()]", "", numbers).replace("−", "-")


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(f"<p>{to_html(line)}</p>" for line in lines)


def _listed(results: Sequence[str]) -> str:
    return "<ul>" + "".join(f"<li>{to_html(item)}</li>" for item in results) + "</ul>"


def _writes(writes: dict[Slot, str]) -> list[tuple[str, str, str]]:
    return [(part, row, text) for (part, row), text in writes.items()]


def _box(box: Box) -> dict[str, object]:
    names = {"title": _name(box.title), "subtitle": _name(box.subtitle)}
    return box._asdict() | names | {"rows": {row: _name(name) for row, name in box.rows.items()}}


def _numbers(numbers: Sequence[Number]) -> list[tuple[str, str, str, str]]:
    return [(part, row, _name(name), text) for part, row, name, text in numbers]


_name = functools.lru_cache(4096)(to_simple_html)  # the same few stand in every box
