"""The one page that a student answers on: as a form to hand in, or with the marker, to practise."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...sheet.writing.document import Equation, Figure, Heading
from ...sheet.writing.markup import BLANK, to_html, to_text
from ...show.pages import answer
from ...show.pages.page import Page, assembled
from .answer_files import header
from .asking import NAME_LINE
from .marker import marker_script
from .needs import Needs

if TYPE_CHECKING:
    from .exercise import Exercise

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
    needs, lines = Needs(exercise), list(exercise.paper.blanks)
    diagram, body, blanks = "", [] if has_marker else [_NAME], list[dict[str, object]]()
    for block in exercise.sheet().blocks:
        if isinstance(block, Figure):
            diagram = block.svg
        elif isinstance(block, Equation) and block.result == BLANK:
            at, rule = len(blanks), to_html(f"${block.rule} =$")
            body.append(_ROW.format(at=at, name=exercise.blanks[at].name, rule=rule))
            if block.rule == lines[at].rule:
                numbers, units = needs.numbers(at), needs.units(at)
            else:  # the rule is not printed, and a choice of numbers would give it away
                numbers, units = None, needs.units(at)[:1]
            blanks.append({"symbol": needs.symbol(at), "needs": numbers, "units": units})
        elif isinstance(block, Heading):
            body.append(f"<h2>{to_html(block)}</h2>")
        elif block is not NAME_LINE:
            body.append(f"<p>{to_html(block.line() if isinstance(block, Equation) else block)}</p>")
    about = header(exercise)
    data = {
        "blanks": blanks,
        "givens": needs.givens(),
        "header": about,
        "key": f"{'practice' if has_marker else 'form'} {list(about.values())}",
        "file": re.sub(r"[^\w-]+", "_", f"answers {exercise.variant}".strip())[:80] + ".json",
    }
    parts = {"DIAGRAM": diagram, "BODY": "\n".join(body), "MARKER": ""}
    if has_marker:
        parts["HOW"] = "Type each answer and press Enter. For a hint, press the ? key or Hint."
        parts["BUTTON"] = '<button id="hint">Hint</button>'
        parts["MARKER"] = f"<script>{marker_script(exercise)}</script>"
    else:
        parts["HOW"] = "Type each answer. At the end, press Download and hand in that file."
        parts["BUTTON"] = '<button id="download">Download</button>'
    return assembled(answer.__name__, "answer", to_text(exercise.title), data, **parts)
