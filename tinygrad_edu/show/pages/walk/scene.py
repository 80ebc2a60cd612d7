"""A page's picture as data: boxes in columns, lines between them, and what each step does to it.

It has no sizes. The page's script measures the texts in the reader's own font, and places them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ...pictures import style
from .guesses import Span

_MOST_RESULTS_LISTED = 24
_Result = TypeVar("_Result")
FILL, STROKE = "fill", "stroke"  # in place of a row's key: a box's colour, and a line's look
Slot = tuple[str, str]  # the id of a box or a line, and the key of one of its rows


class Box(NamedTuple):
    """It would like to stand at the height `y`, which counts boxes from the top.

    Its `kind` is a class of walk_picture.css. `rows` has a name, in markup, for each row's key.
    """

    id: str
    column: int
    y: float
    kind: str
    title: str = ""
    subtitle: str = ""
    rows: Mapping[str, str] = {}


class Line(NamedTuple):
    """It leads `through` one box in each column, from left to right."""

    id: str
    through: Sequence[str]
    kind: str = ""


class Number(NamedTuple):
    """A number that a step reads or finds. If the `part` has no such `row`, it gains it for now."""

    part: str
    row: str
    name: str
    text: str


@dataclass
class Frame:
    """What the page adds to a step, and what the step does to the picture."""

    focus: Sequence[str]  # the parts that it finds something for. A click on one leads here
    lit: Sequence[str] = ()  # the other parts that it reads
    reads: Sequence[Number] = ()
    finds: Sequence[Number] = ()
    setup: dict[Slot, str] = field(default_factory=dict)  # written before the step is asked
    masks: dict[Slot, str] = field(default_factory=dict)  # written only while it is asked
    writes: dict[Slot, str] = field(default_factory=dict)  # written once it is answered
    about: str = ""  # a line on the op or the rule at work
    hint: str = ""  # in place of the remark, while the step is asked
    caption: str = ""  # of the picture
    right: Sequence[Span] = ()  # the right guesses, for each number of the result
    count: int = 1  # of the result's numbers
    running: Sequence[Span] = ()  # for a term of a sum: the sum so far


class Key(NamedTuple):
    """An entry of the legend: the style of its sample, what that means, and its colour."""

    sample: str
    meaning: str
    colour: str = ""


@dataclass
class Scene:
    """A picture, what its rows say at first, a frame for each step, and words, in markup."""

    boxes: Sequence[Box]
    lines: Sequence[Line]
    start: dict[Slot, str]
    frames: list[Frame]
    legend: Sequence[Key]
    conventions: Sequence[str]
    summary: Sequence[str]
    results: Sequence[str]  # equations, to close the summary
    is_seen_whole: bool  # or else the view follows the steps, if the picture is large


class NoPageError(ValueError):
    """The picture would be too large to step through, or one picture would not do."""


def bend_id(source: str, column: int) -> str:
    """The unseen box by which the lines from one source pass through a column."""
    return f"{source}in{column}"


def first_results(results: Sequence[_Result], equation: Callable[[_Result], str]) -> list[str]:
    """An equation for each of as many results as a summary has room for."""
    lines = [equation(result) for result in results[:_MOST_RESULTS_LISTED]]
    if more := len(results) - len(lines):
        lines.append(f"… and {more:,} more")
    return lines


def fill_keys(quantity: str) -> list[Key]:
    """The legend's entries on the colours of the boxes."""
    return [
        Key("box", f"{quantity} above 0", style.themed_fill(1, 1)),
        Key("box", "below 0, and stronger if larger", style.themed_fill(-1, 1)),
        Key("lit", "what this step reads"),
    ]
