"""The practice page. Every verdict is worked out here: its script only looks them up."""

from __future__ import annotations

import hashlib
import json
from typing import TYPE_CHECKING

from ...delta.mistakes import MISTAKES
from ...delta.worked import Step
from ...sheet.writing.document import Heading
from ...sheet.writing.markup import to_simple_html, to_text
from ...show.pages import answer
from ...show.pages.page import Page, assembled
from .diagram import diagram_of

if TYPE_CHECKING:
    from .exercise import Exercise

_ROW = """<div class="blank"><label for="{name}">{rule} =</label>
<input id="{name}" name="{name}" autocomplete="off" autocapitalize="off" spellcheck="false" \
enterkeyhint="next" placeholder="{name}" aria-describedby="{name}-verdict">
<p id="{name}-verdict" aria-live="polite"></p></div>"""


def practice_page(exercise: Exercise) -> Page:
    """A box for each blank, and the ranges of answers that are right, or show a known mistake."""
    names = {step: blank.name for step, blank in zip(exercise.steps, exercise.blanks)}
    lines = [diagram_of(exercise.paper, with_numbers=True).figure().svg]
    for block in [Heading("Given"), *exercise.paper.given, *exercise.paper.work]:
        if isinstance(block, Step) and block in names:
            lines.append(_ROW.format(name=names[block], rule=to_simple_html(block.rule)))
        elif isinstance(block, Step):
            lines += [f"<p>On the way: {to_simple_html(block.rule)}.</p>"] * (
                block.quantity != "slope"
            )
        elif isinstance(block, str):
            tag = "h2" if isinstance(block, Heading) else "p"
            lines.append(f"<{tag}>{to_simple_html(block)}</{tag}>")
    blanks = {
        blank.name: {
            "right": [target.value, target.tolerance],
            "mistakes": [[*span, causes] for causes, span in target.grouped()],
        }
        for blank, target in zip(exercise.blanks, exercise.targets)
    }
    advice = {
        cause: f"{mistake.what} ({cause}). The rule: {to_simple_html(exercise.advice(cause))}."
        for cause, mistake in MISTAKES.items()
    }
    stamp = hashlib.sha256(json.dumps([lines, list(blanks)]).encode()).hexdigest()[:16]
    data = {"blanks": blanks, "advice": advice, "stamp": stamp}
    title = to_text(exercise.title)
    return Page(
        title, lambda: assembled(answer.__name__, "practice", title, data, BODY="\n".join(lines))
    )
