"""The practice page. Every verdict is worked out here: its script only looks them up."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING

from ...judge.mistakes import MISTAKES
from ...sheet.lines import Step
from ...sheet.writing.document import Heading
from ...sheet.writing.markup import to_html, to_text
from ...show.pages import answer
from ...show.pages.page import Page, assembled
from ...show.pictures.diagram import diagram_of

if TYPE_CHECKING:
    from .exercise import Exercise

_ROW = """<div class="blank"><label for="{name}">{rule}</label>
<input id="{name}" name="{name}" autocomplete="off" autocapitalize="off" spellcheck="false" \
enterkeyhint="next" placeholder="{name}" aria-describedby="{name}-verdict">
<p id="{name}-verdict" aria-live="polite"></p></div>"""


def practice_page(exercise: Exercise) -> Page:
    """A box for each blank, and the ranges of answers that are right, or show a known mistake."""
    paper = exercise.paper
    lines = [diagram_of(paper.worked, with_numbers=True).figure().svg]
    for block in [Heading("Given"), *paper.given, *paper.questions()]:
        if isinstance(block, Step):
            rule = to_html(f"${block.rule} =$")
            lines.append(_ROW.format(name=paper.blanks[block].name, rule=rule))
        elif isinstance(block, str):
            tag = "h2" if isinstance(block, Heading) else "p"
            lines.append(f"<{tag}>{to_html(block)}</{tag}>")
    blanks = {
        blank.name: {
            "right": [target.value, target.tolerance],
            "mistakes": [[*span, causes] for causes, span in target.grouped()],
        }
        for blank, target in zip(exercise.blanks, exercise.targets)
    }
    advice = {
        cause: f"{MISTAKES[cause].what} ({cause}). The rule: {to_html(exercise.advice(cause))}."
        for cause in exercise.solutions.mistaken
    }
    stamp = hashlib.sha256(json.dumps([lines, list(blanks)]).encode()).hexdigest()[:16]
    data = {"blanks": blanks, "advice": advice, "stamp": stamp}
    title = to_text(exercise.title)
    return Page(
        title, lambda: assembled(answer.__name__, "practice", title, data, BODY="\n".join(lines))
    )
