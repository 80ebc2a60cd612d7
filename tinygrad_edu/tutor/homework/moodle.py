"""Exercises as Moodle XML: a Cloze question for each variant."""

from __future__ import annotations

import base64
import functools
import html
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ...judge.mistakes import MISTAKES
from ...sheet.lines import Step
from ...sheet.writing.document import Heading
from ...sheet.writing.markup import printable, to_simple_html, to_text
from ...show.pictures.diagram import diagram_of
from ...show.pictures.picture import Picture
from ...support.files import StrPath, write_atomically
from .exercise import Exercise
from .solutions import Target

# Braces in a teacher's own symbols would open or close a blank.
_WIDE_BRACES = str.maketrans("{}", "｛｝")


def to_moodle(exercises: Any, path: StrPath, category: str = "Backpropagation") -> Path:
    """Write a question bank, from which a quiz can draw a variant at random.

    `exercises` is a list, or a mapping from names. Moodle carries no errors forward, so each blank
    accepts all honest rounding, and a known mistake's answer gets its advice as feedback.
    """
    if not isinstance(exercises, Mapping):
        listed = [exercises] if isinstance(exercises, Exercise) else list(exercises)
        exercises = {f"{i} {getattr(e, 'variant', '')}".strip(): e for i, e in enumerate(listed, 1)}
    if not exercises or not all(isinstance(each, Exercise) for each in exercises.values()):
        raise TypeError("to_moodle needs a list of Exercises, or a mapping to them")
    quiz = ElementTree.Element("quiz")
    header = ElementTree.SubElement(quiz, "question", type="category")
    _text(header, "category", "$course$/top/" + printable(category, 200).replace("/", "//"))
    for name, exercise in exercises.items():
        question = ElementTree.SubElement(quiz, "question", type="cloze")
        _text(question, "name", f"{printable(category)}, variant {printable(name)}")
        body = _text(question, "questiontext", _question(exercise), format="html")
        picture = ElementTree.SubElement(
            body, "file", name="network.png", path="/", encoding="base64"
        )
        picture.text = _png(diagram_of(exercise.paper.worked, with_numbers=False).picture().dot)
        _text(question, "generalfeedback", "", format="html")
    ElementTree.indent(quiz)
    return write_atomically(path, ElementTree.tostring(quiz, "utf-8", xml_declaration=True))


def _text(parent: Any, tag: str, text: str, **attributes: str) -> Any:
    element = ElementTree.SubElement(parent, tag, attributes)
    ElementTree.SubElement(element, "text").text = text
    return element


@functools.lru_cache(maxsize=8)
def _png(dot: str) -> str:
    """The diagram shows symbols, so all the variants of one shape share it."""
    return base64.b64encode(Picture(dot).png).decode()


def _question(exercise: Exercise) -> str:
    paper, targets = exercise.paper, dict(zip(exercise.paper.blanks, exercise.targets))
    advice = {
        cause: f"{MISTAKES[cause].what}. The rule: {to_text(exercise.advice(cause))}."
        for cause in exercise.solutions.mistaken
    }
    lines = [
        '<p><img src="@@PLUGINFILE@@/network.png" alt="The network" style="max-width: 100%"></p>'
    ]
    for block in [*paper.given, *paper.questions()]:
        if isinstance(block, Step):
            field = _field(targets[block], advice, exercise.decimals)
            lines.append(f"<p>{_html(block.rule)} = {field}</p>")
        elif isinstance(block, str):
            tag = "h4" if isinstance(block, Heading) else "p"
            lines.append(f"<{tag}>{_html(block)}</{tag}>")
    return "\n".join(lines)


def _html(markup: str) -> str:
    return to_simple_html(markup).translate(_WIDE_BRACES)


def _field(target: Target, advice: Mapping[str, str], decimals: int) -> str:
    """The first answer that matches wins, so the right one comes first."""

    def span(value: float, tolerance: float) -> str:
        digits = decimals + 2
        return f"{value:.{digits}f}:{tolerance + 10.0**-digits:.{digits}f}"

    answers = [f"={span(target.value, target.tolerance)}#Right."]
    for causes, found in target.grouped():
        perhaps = "Perhaps, here or earlier, " + " Or: ".join(advice[cause] for cause in causes)
        answers.append(f"%0%{span(*found)}#{_feedback(perhaps)}")
    answers.append("*#Not right: check this step, and the numbers that it uses.")
    return f"{{1:NUMERICAL:{'~'.join(answers)}}}"


def _feedback(text: str) -> str:
    """Moodle decodes entities once and then shows HTML. A bare # or ~ would end the feedback."""
    escaped = html.escape(html.escape(text, quote=False), quote=False)
    return escaped.translate(_WIDE_BRACES).replace("#", r"\#").replace("~", "&#126;")
