"""The one page that a student answers on: as a form to hand in, or with the marker, to practise."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from ....sheet.writing.document import Equation, Heading
from ....sheet.writing.markup import to_html, to_text
from ....show.pages import answer
from ....show.pages.page import Page, assembled
from ..collecting.answer_file import header
from ..setting.questions import Questions
from .marker_script import marker_script
from .needed_numbers import Needs

if TYPE_CHECKING:
    from ..exercise import Exercise

_ROW = """<div class="blank"><div class="question"><label for="blank-{at}">{rule}</label>
<input id="blank-{at}" name="{name}" placeholder="{name}" aria-describedby="verdict-{at}" \
autocomplete="off" autocapitalize="off" spellcheck="false" enterkeyhint="next"></div>
<p id="verdict-{at}" class="verdict" aria-live="polite"></p>
<div id="hints-{at}" aria-live="polite"></div></div>"""
_NAME = '<p><label>Your name: <input id="student" autocomplete="off"></label></p>'


def form_page(exercise: Exercise) -> Page:
    """A field for each blank, and a button that downloads what is typed. It holds no answer."""
    return Page(to_text(exercise.title), lambda: _written(exercise, has_marker=False))


def practice_page(exercise: Exercise) -> Page:
    """The same page, which marks each answer as `mark` does, names mistakes and gives hints."""
    return Page(to_text(exercise.title), lambda: _written(exercise, has_marker=True))


def _written(exercise: Exercise, has_marker: bool) -> str:
    """The page has what the printed sheet has, with a field in place of each blank."""
    paper: Questions[Any] = exercise.paper
    needs = Needs(exercise)
    body, blanks = [] if has_marker else [_NAME], list[dict[str, object]]()
    for block in [Heading("Given"), *paper.given, *paper.questions()]:
        if isinstance(block, Equation):
            at, rule = len(blanks), to_html(f"${paper.question(block)} =$")
            body.append(_ROW.format(at=at, name=exercise.blanks[at].name, rule=rule))
            if paper.formulas:
                numbers, units = needs.numbers(at), needs.units(at)
            else:  # a choice of numbers would give the rule away
                numbers, units = None, needs.units(at)[:1]
            blanks.append({"symbol": needs.symbol(at), "needs": numbers, "units": units})
        elif isinstance(block, str):
            tag = "h2" if isinstance(block, Heading) else "p"
            body.append(f"<{tag}>{to_html(block)}</{tag}>")
    about = header(exercise)
    data = {
        "blanks": blanks,
        "givens": needs.givens(),
        "header": about,
        "key": f"{'practice' if has_marker else 'form'} {list(about.values())}",
        "file": re.sub(r"[^\w-]+", "_", f"answers {exercise.variant}".strip())[:80] + ".json",
    }
    # The diagram stays in view, so over several steps it must not show the first step's weights.
    diagram = paper.diagram(with_numbers=exercise.blanks[-1].step == 0)
    parts = {"DIAGRAM": diagram.figure().svg, "BODY": "\n".join(body), "MARKER": ""}
    if has_marker:
        parts["HOW"] = "Type each answer and press Enter. For a hint, press the ? key or Hint."
        parts["BUTTON"] = '<button id="hint">Hint</button>'
        parts["MARKER"] = f"<script>{marker_script(exercise)}</script>"
    else:
        parts["HOW"] = "Type each answer. At the end, press Download and hand in that file."
        parts["BUTTON"] = '<button id="download">Download</button>'
    return assembled(answer.__name__, "answer", to_text(exercise.title), data, **parts)
