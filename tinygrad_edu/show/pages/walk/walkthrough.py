"""A `Walkthrough` is a document of steps that is also an interactive page."""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Callable, Iterator, Sequence

from ....sheet.graph_lines import NodeEquation
from ....sheet.lines import ArrayEquation, NetworkEquation
from ....sheet.writing.document import Document, DocumentBlock, Heading, Prose
from ....sheet.writing.markup import to_html, to_mathml, to_simple_html, to_text
from ....support.report import for_notebook
from ..page import assembled, framed
from .scene import Box, Frame, LegendEntry, NoPageError, RowTexts, Scene, StepNumber

# The same few names stand in every box, and many steps rest on the same convention.
_name_as_html = functools.lru_cache(4096)(to_simple_html)
_prose_as_html = functools.lru_cache(256)(to_html)


class Walkthrough(Document):
    """The steps of a forward and a backward pass. As HTML, it is an interactive page."""

    def __init__(
        self, title: str, blocks: Sequence[DocumentBlock], scene: Callable[[], Scene]
    ) -> None:
        super().__init__(title, blocks)
        self._scene = scene  # only a page needs it, so it is not made until then

    def to_html(self) -> str:
        """Return the interactive page, which needs no other file and no network."""
        scene = self._scene()
        results = "".join(f"<li>{to_html(result)}</li>" for result in scene.results)
        data = {
            "boxes": [_box_data(box) for box in scene.boxes],
            "lines": [line._asdict() for line in scene.lines],
            "isSeenWhole": scene.is_seen_whole,
            "start": _texts_data(scene.start),
            "steps": list(self._steps_data(scene.frames)),
            "hasMatrices": any(isinstance(block, ArrayEquation) for block in self.blocks),
            "summary": f"{_paragraphs(scene.summary)}<ul>{results}</ul>",
        }
        return assembled(
            __package__,
            "walk",
            to_text(self.title),
            data,
            LEGEND="".join(_legend_item(entry) for entry in scene.legend),
            CONVENTIONS=_paragraphs(scene.conventions),
        )

    def _repr_html_(self) -> str:
        text = self._simple_fragment()
        try:
            page = self.to_html()
        except NoPageError as error:
            return for_notebook(f"{text}<p>{html.escape(str(error))}</p>")
        return framed(page, text)

    def _steps_data(self, frames: list[Frame]) -> Iterator[dict[str, object]]:
        """Yield each step for the script, with the heading and the prose that it stands under."""
        remaining_frames = iter(frames)
        section = ""
        note = ""
        for block in self.blocks:
            if isinstance(block, Heading):
                section = to_html(block)
                note = ""
            elif isinstance(block, Prose):
                note = to_html(block)
            elif isinstance(block, (NetworkEquation, NodeEquation)):
                frame = next(remaining_frames)
                yield (
                    {"section": section, "note": note} | _equation_data(block) | _frame_data(frame)
                )


def _equation_data(step: NetworkEquation | NodeEquation) -> dict[str, object]:
    working = step.question.removeprefix(step.rule)
    if _without_brackets(step.working) == _without_brackets(step.result):
        working = ""  # a working such as (−3) would give the result −3 away
    return {
        "name": to_text(step.symbol),
        "rule": to_mathml(step.rule),
        "working": to_mathml(working) if working else "",
        "result": to_mathml(step.result),
        "answer": to_text(step.result),
        "remark": _prose_as_html(step.remark),
    }


def _frame_data(frame: Frame) -> dict[str, object]:
    return {
        "focus": frame.focus,
        "lit": frame.lit,
        "reads": _numbers_data(frame.reads),
        "finds": _numbers_data(frame.finds),
        "omitsNumbers": frame.omits_numbers,
        "setup": _texts_data(frame.setup),
        "masks": _texts_data(frame.masks),
        "writes": _texts_data(frame.writes),
        "about": _prose_as_html(frame.about),
        "hint": _prose_as_html(frame.hint),
        "caption": _prose_as_html(frame.caption),
        "count": frame.count,
        "right": frame.right,
        "running": frame.running,
    }


def _box_data(box: Box) -> dict[str, object]:
    return box._replace(
        title=_name_as_html(box.title),
        subtitle=_name_as_html(box.subtitle),
        rows={key: _name_as_html(name) for key, name in box.rows.items()},
    )._asdict()


def _texts_data(texts: RowTexts) -> list[tuple[str, str, str]]:
    """JSON has no pairs as keys, so each text becomes [part, row, text]."""
    return [(part, row, text) for (part, row), text in texts.items()]


def _numbers_data(numbers: Sequence[StepNumber]) -> list[StepNumber]:
    """In JSON, each number becomes [part, row, name, text]."""
    return [number._replace(name=_name_as_html(number.name)) for number in numbers]


def _legend_item(entry: LegendEntry) -> str:
    sample = f'<i class="{entry.sample}" style="--own: {entry.colour or "initial"}"></i>'
    return f"<li>{sample}{to_html(entry.meaning)}</li>"


def _paragraphs(lines: Sequence[str]) -> str:
    return "".join(f"<p>{to_html(line)}</p>" for line in lines)


def _without_brackets(numbers: str) -> str:
    return re.sub(r"[()]", "", numbers).replace("−", "-")
