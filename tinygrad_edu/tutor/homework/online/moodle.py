"""Exercises as Moodle XML: a Cloze question for each variant."""

from __future__ import annotations

import base64
import functools
import html
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from ....judge.causes import CAUSES
from ....judge.rounding import EXACT, ON_PAPER, numbers_under, rounded
from ....sheet.precision import Precision
from ....sheet.writing.document import Heading, Prose
from ....sheet.writing.markup import printable, to_simple_html, to_text
from ....show.pictures.picture import Picture
from ....support.files import StrPath, write_atomically
from ..exercise import Exercise
from ..marking.rules import verdicts_for
from ..setting.questions import Questions
from ..setting.solutions import Solutions

# Braces in a teacher's own symbols would open or close a blank.
_WIDE_BRACES = str.maketrans("{}", "｛｝")
# Moodle reads numbers in the way of the learner's language pack, so both marks are mentioned.
_HOW_TO_TYPE = (
    "Type each answer as one plain number with a decimal point, such as -0.25, and not as a "
    "fraction. Use a decimal comma only if Moodle shows your grades with one."
)
_MOST_TIMES_TOLD = 8  # of one mistake. It spoils many later answers, and uploads must be small
Span = tuple[float, float]  # a value and its tolerance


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
        picture.text = _png(exercise.paper.diagram(with_numbers=False).picture().dot)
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
    return base64.b64encode(Picture(dot).small_png).decode()


def _question(exercise: Exercise) -> str:
    paper: Questions[Any] = exercise.paper
    fields = dict(zip(paper.blanks, _fields(exercise)))
    lines = [
        '<p><img src="@@PLUGINFILE@@/network.png" alt="The diagram" style="max-width: 100%"></p>'
    ]
    for block in [*paper.given, Prose(_HOW_TO_TYPE), *paper.questions()]:
        if block in fields:
            lines.append(f"<p>{_html(paper.question(block))} = {fields[block]}</p>")
        elif isinstance(block, str):
            tag = "h4" if isinstance(block, Heading) else "p"
            lines.append(f"<{tag}>{_html(block)}</{tag}>")
    return "\n".join(lines)


def _html(markup: str) -> str:
    return to_simple_html(markup).translate(_WIDE_BRACES)


def _fields(exercise: Exercise) -> Iterator[str]:
    """A field for each blank. The first answer that matches wins, so the right ones come first."""
    digits, told = exercise.decimals + 2, Counter[str]()

    def span(value: float, tolerance: float) -> str:
        return f"{value:.{digits}f}:{tolerance + 10.0**-digits:.{digits}f}"

    def advice(cause: str) -> str:
        """The rule is given only where the mistake first shows, which keeps the file small."""
        rule = "" if told[cause] else f" The rule: {to_text(exercise.advice(cause))}."
        return f"{CAUSES[cause]}.{rule}"

    for target, shorts in zip(exercise.targets, _right_to_fewer_decimals(exercise.solutions)):
        answers = [f"={span(target.value, target.tolerance)}#Right."]
        answers += [
            f"={span(x, 0)}#Right." for x in shorts if abs(x - target.value) > target.tolerance
        ]
        groups = target.grouped()
        answers += [f"%0%{span(*each)}#Not right." for each in _overlaps([s for _, s in groups])]
        for causes, found in groups:
            if all(told[cause] >= _MOST_TIMES_TOLD for cause in causes):
                continue
            perhaps = "Perhaps " + " Or: ".join(map(advice, causes))
            answers.append(f"%0%{span(*found)}#{_feedback(perhaps)}")
            if abs(found[0] - target.value) > target.tolerance + found[1]:
                told.update(causes)
        answers.append("*#Not right: check this step, and the numbers that it uses.")
        yield f"{{1:NUMERICAL:{'~'.join(answers)}}}"


def _right_to_fewer_decimals(solutions: Solutions) -> list[list[float]]:
    """For each blank, the answers with one decimal too few that `mark` takes as right."""
    fewer = Precision(solutions.precision.count - 1, True)
    found: list[set[float]] = [set() for _ in solutions.items]
    for habit in (EXACT, ON_PAPER):
        answers = rounded(solutions.in_blanks(numbers_under(solutions.sheet, habit, fewer)), fewer)
        for own, answer, verdict in zip(found, answers, verdicts_for(solutions, answers)):
            if verdict == "right":
                own.add(float(answer))
    return [sorted(own) for own in found]


def _overlaps(spans: Sequence[Span]) -> Iterator[Span]:
    """The answers that two mistakes both give. Advice could mislead there, so none is given."""
    for (one, its_room), (other, others_room) in itertools.combinations(spans, 2):
        low, high = (
            max(one - its_room, other - others_room),
            min(one + its_room, other + others_room),
        )
        if low <= high:
            yield (low + high) / 2, (high - low) / 2


def _feedback(text: str) -> str:
    """Moodle decodes entities once and then shows HTML. A bare # or ~ would end the feedback."""
    escaped = html.escape(html.escape(text, quote=False), quote=False)
    return escaped.translate(_WIDE_BRACES).replace("#", r"\#").replace("~", "&#126;")
