"""This file writes the page that a student answers on.

The form and the practice page are the same page. The form has a button that downloads the answers,
and the practice page has the marker in its place.
"""

from __future__ import annotations

import re

from ....sheet.writing.document import Heading, Prose
from ....sheet.writing.markup import to_html, to_text
from ....show.pages import answer
from ....show.pages.page import Page, assembled
from ..collecting.answer_file import file_header
from ..setting.questions import Question, Questions
from .marker_script import marker_script
from .needed_numbers import NeededNumbers

_BLANK = """<div class="blank"><div class="question"><label for="blank-{at}">{prompt}</label>
<input id="blank-{at}" name="{name}" placeholder="{name}" aria-describedby="verdict-{at}" \
autocomplete="off" autocapitalize="off" spellcheck="false" enterkeyhint="next"></div>
<p id="verdict-{at}" class="verdict" aria-live="polite"></p>
<div id="hints-{at}" aria-live="polite"></div></div>"""
_NAME_FIELD = '<p><label>Your name: <input id="student" autocomplete="off"></label></p>'
_LONGEST_FILE_NAME = 80  # characters


def form_page(questions: Questions, variant: str) -> Page:
    """Return a page with a field for each blank, and a button that downloads what is typed."""

    def write() -> str:
        return _page_html(
            "form",
            questions,
            variant,
            HOW="Type each answer. At the end, press Download and hand in that file.",
            BODY=f"{_NAME_FIELD}\n{_body(questions)}",
            BUTTON='<button id="download">Download</button>',
            MARKER="",
        )

    return Page(to_text(questions.title(variant)), write)


def practice_page(questions: Questions, variant: str) -> Page:
    """Return a page that marks each answer as `mark` does, names mistakes and gives hints."""

    def write() -> str:
        return _page_html(
            "practice",
            questions,
            variant,
            HOW="Type each answer and press Enter. For a hint, press the ? key or Hint.",
            BODY=_body(questions),
            BUTTON='<button id="hint">Hint</button>',
            MARKER=f"<script>{marker_script(questions)}</script>",
        )

    return Page(to_text(questions.title(variant)), write)


def _page_html(kind: str, questions: Questions, variant: str, **parts: str) -> str:
    """Fill in answer.html with these parts, and give its scripts their `data`."""
    needed = NeededNumbers(questions)
    header = file_header(questions, variant)
    file_name = re.sub(r"[^\w-]+", "_", f"answers {variant}".strip())[:_LONGEST_FILE_NAME]
    data = {
        "blanks": [needed.about_blank(question) for question in questions.asked],
        "givens": needed.about_givens(),
        "header": header,
        "key": f"{kind} {list(header.values())}",  # the browser keeps what is typed under this
        "file": f"{file_name}.json",
    }
    # The diagram stays in view, so over several steps it must not show the first step's weights.
    is_one_step = questions.blanks[-1].step == 0
    diagram = questions.diagram(with_numbers=is_one_step).figure().svg
    title = to_text(questions.title(variant))
    return assembled(answer.__name__, "answer", title, data, DIAGRAM=diagram, **parts)


def _body(questions: Questions) -> str:
    """Return what the printed sheet has, with a field in place of each blank."""
    lines = []
    at = 0
    for part in [Heading("Given"), *questions.given(), *questions.unanswered_work()]:
        if isinstance(part, Question):
            prompt = to_html(f"${questions.prompt(part)} =$")
            lines.append(_BLANK.format(at=at, name=part.blank.name, prompt=prompt))
            at += 1
        elif isinstance(part, Heading):
            lines.append(f"<h2>{to_html(part)}</h2>")
        elif isinstance(part, Prose):
            lines.append(f"<p>{to_html(part)}</p>")
    return "\n".join(lines)
