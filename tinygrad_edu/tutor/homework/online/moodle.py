"""This file writes exercises as Moodle XML, with a Cloze question for each variant.

A Cloze question is HTML with fields in it. A field lists answers, with a ~ between them, and the
first that matches wins. Each has its grade, its value, its tolerance and its feedback:

    {1:NUMERICAL:=0.25:0.0001#Right.~%0%-0.25:0.0001#Perhaps the sign is reversed.~*#Not right.}
"""

from __future__ import annotations

import base64
import functools
import html
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ....judge.causes import CAUSES
from ....sheet.writing.document import Heading, Prose
from ....sheet.writing.markup import printable, to_simple_html, to_text
from ....show.pictures.picture import Picture
from ....support.files import StrPath, write_atomically
from ..exercise import Exercise, questions_of
from ..setting.questions import Question, Questions
from .answer_ranges import AnswerRange, BlankRanges, answer_ranges

VariantName = TypeVar("VariantName")

# Braces in a teacher's own symbols would open or close a field.
_WIDE_BRACES = str.maketrans("{}", "｛｝")
# Moodle reads numbers in the way of the student's language pack, so both marks are mentioned.
_HOW_TO_TYPE = (
    "Type each answer as one plain number with a decimal point, such as -0.25, and not as a "
    "fraction. Use a decimal comma only if Moodle shows your grades with one."
)
_DIAGRAM = '<p><img src="@@PLUGINFILE@@/network.png" alt="The diagram" style="max-width: 100%"></p>'
# A mistake spoils many later answers, but Moodle limits the size of an upload.
_MOST_FIELDS_PER_MISTAKE = 8


def to_moodle(
    exercises: Exercise | Iterable[Exercise] | Mapping[VariantName, Exercise],
    path: StrPath,
    category: str = "Backpropagation",
) -> Path:
    """Write a question bank to `path`, and return the path. A quiz can draw a variant from it.

    `exercises` is a list, or a mapping from names. Each becomes a question in the `category`.
    Moodle carries no errors forward, so each blank accepts all honest rounding, and a known
    mistake's answer gets its advice as feedback.
    """
    named = _with_names(exercises)
    quiz = Element("quiz")
    header = SubElement(quiz, "question", type="category")
    _add_text(header, "category", "$course$/top/" + printable(category, 200).replace("/", "//"))
    for name, exercise in named:
        questions = questions_of(exercise)
        cloze = SubElement(quiz, "question", type="cloze")
        _add_text(cloze, "name", f"{printable(category)}, variant {name}")
        body = _add_text(cloze, "questiontext", _cloze_html(questions), format="html")
        picture = SubElement(body, "file", name="network.png", path="/", encoding="base64")
        picture.text = _png_in_base64(questions.diagram(with_numbers=False).picture().dot)
        _add_text(cloze, "generalfeedback", "", format="html")
    indent(quiz)
    return write_atomically(path, tostring(quiz, "utf-8", xml_declaration=True))


def _with_names(
    exercises: Exercise | Iterable[Exercise] | Mapping[VariantName, Exercise],
) -> list[tuple[str, Exercise]]:
    """Return each exercise with its name. Those of a list get their number and their variant."""
    if isinstance(exercises, Exercise):
        exercises = [exercises]
    listed = list(exercises.values() if isinstance(exercises, Mapping) else exercises)
    if not listed or not all(isinstance(each, Exercise) for each in listed):
        raise TypeError("to_moodle needs a list of Exercises, or a mapping to them")
    if isinstance(exercises, Mapping):
        names = [printable(name) for name in exercises]
    else:
        names = [printable(f"{n} {each.variant}".strip()) for n, each in enumerate(listed, 1)]
    return list(zip(names, listed))


def _add_text(parent: Element, tag: str, text: str, **attributes: str) -> Element:
    element = SubElement(parent, tag, attributes)
    SubElement(element, "text").text = text
    return element


@functools.lru_cache(maxsize=8)
def _png_in_base64(dot: str) -> str:
    """Draw a diagram. It shows symbols and no numbers, so all variants of one shape share it."""
    return base64.b64encode(Picture(dot).small_png).decode()


def _cloze_html(questions: Questions) -> str:
    """Return what the printed sheet has, with a field in place of each blank."""
    writer = _FieldWriter(questions)
    ranges = dict(zip(questions.blanks, answer_ranges(questions.solutions)))
    lines = [_DIAGRAM]
    for part in [*questions.given(), Prose(_HOW_TO_TYPE), *questions.unanswered_work()]:
        if isinstance(part, Question):
            field = writer.field(ranges[part.blank])
            lines.append(f"<p>{_html(questions.prompt(part))} = {field}</p>")
        elif isinstance(part, Heading):
            lines.append(f"<h4>{_html(part)}</h4>")
        elif isinstance(part, Prose):
            lines.append(f"<p>{_html(part)}</p>")
    return "\n".join(lines)


def _html(markup: str) -> str:
    return to_simple_html(markup).translate(_WIDE_BRACES)


class _FieldWriter:
    """This writes a question's fields in turn, and counts how often it names each mistake."""

    def __init__(self, questions: Questions) -> None:
        self._questions = questions
        self._times_named: Counter[str] = Counter()

    def field(self, ranges: BlankRanges) -> str:
        """Return the next field. The first answer that matches wins, so the right ones lead."""
        right = ranges.right
        answers = [f"={self._range(right)}#Right."]
        for short in ranges.right_but_short:
            answers.append(f"={self._range(AnswerRange(short, 0))}#Right.")

        causes_by_range = _grouped_by_value(ranges.mistaken)
        for overlap in _overlaps(causes_by_range):  # advice could mislead there, so none is given
            answers.append(f"%0%{self._range(overlap)}#Not right.")
        for mistaken, causes in causes_by_range.items():
            if all(self._times_named[cause] >= _MOST_FIELDS_PER_MISTAKE for cause in causes):
                continue
            advice = "Perhaps " + " Or: ".join(map(self._advice, causes))
            answers.append(f"%0%{self._range(mistaken)}#{_as_feedback(advice)}")
            # If the range overlaps the right one, the student may never see this advice.
            if abs(mistaken.value - right.value) > right.tolerance + mistaken.tolerance:
                self._times_named.update(causes)

        answers.append("*#Not right: check this step, and the numbers that it uses.")
        return "{1:NUMERICAL:" + "~".join(answers) + "}"

    def _range(self, answers: AnswerRange) -> str:
        """Return `value:tolerance`. The tolerance grows by what printing the value may lose."""
        digits = self._questions.decimals + 2
        return f"{answers.value:.{digits}f}:{answers.tolerance + 10.0**-digits:.{digits}f}"

    def _advice(self, cause: str) -> str:
        """Name a mistake. Its rule is given only the first time, which keeps the file small."""
        if self._times_named[cause]:
            return f"{CAUSES[cause]}."
        return f"{CAUSES[cause]}. The rule: {to_text(self._questions.advice(cause))}."


def _grouped_by_value(mistaken: Mapping[str, AnswerRange]) -> dict[AnswerRange, list[str]]:
    """Put the mistakes that give the same answer together, under the range of the first of them."""
    first_ranges: dict[float, AnswerRange] = {}
    groups: dict[AnswerRange, list[str]] = {}
    for cause, answers in mistaken.items():
        first = first_ranges.setdefault(round(answers.value, 10), answers)
        groups.setdefault(first, []).append(cause)
    return groups


def _overlaps(ranges: Iterable[AnswerRange]) -> Iterator[AnswerRange]:
    """Yield the answers that lie in two of the ranges."""
    for one, other in itertools.combinations(ranges, 2):
        low = max(one.value - one.tolerance, other.value - other.tolerance)
        high = min(one.value + one.tolerance, other.value + other.tolerance)
        if low <= high:
            yield AnswerRange((low + high) / 2, (high - low) / 2)


def _as_feedback(text: str) -> str:
    """Escape text twice, since Moodle decodes it once and then shows it as HTML."""
    escaped = html.escape(html.escape(text, quote=False), quote=False)
    # A bare # or ~ would end the feedback.
    return escaped.translate(_WIDE_BRACES).replace("#", r"\#").replace("~", "&#126;")
