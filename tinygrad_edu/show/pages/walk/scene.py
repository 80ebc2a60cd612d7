"""A `Scene` describes a walk-through's picture, and what each step does to it.

The picture's *parts* are boxes, which stand in columns, and lines between them. A part has rows of
text, such as "net" and "out". Nothing here has a size: the page's script measures the texts in
the reader's own font, and places the parts.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from ...pictures import style
from .guesses import Interval

_MOST_RESULTS_LISTED = 24
_Result = TypeVar("_Result")

# Texts for some rows, by the part's id and the row's key, as in {("u3", "net"): "0.25"}.
RowTexts = dict[tuple[str, str], str]
# These two are written like rows, but their text is CSS: a box's colour, and a line's style.
FILL = "fill"
STROKE = "stroke"


class Box(NamedTuple):
    """A unit, a node or a heading. `y` is the height that suits it best, in boxes from the top.

    Its `kind` is a class in walk_picture.css, or "bend" for an invisible box that a line passes
    through. `rows` maps the key of each row to its name, in markup.
    """

    id: str
    column: int
    y: float
    kind: str
    title: str = ""
    subtitle: str = ""
    rows: Mapping[str, str] = {}


class Line(NamedTuple):
    """A connection. It leads `through` one box in each column, from left to right."""

    id: str
    through: Sequence[str]
    kind: str = ""


class StepNumber(NamedTuple):
    """A number that a step reads or finds, and where it stands.

    If the `part` has no such `row`, it gains one for this step.
    """

    part: str
    row: str
    name: str
    text: str


@dataclass
class Frame:
    """What one step does to the picture, and what the page says beside the step's formula.

    With "Guess first", a step is first *asked* and then *answered*. Without, it is only answered.
    """

    focus: Sequence[str]  # the parts that it finds something for. A click on one leads here
    lit: Sequence[str] = ()  # the other parts that it reads
    reads: Sequence[StepNumber] = ()
    finds: Sequence[StepNumber] = ()
    omits_numbers: bool = False  # whether some were too many to be put in `reads` or `finds`

    setup: RowTexts = field(default_factory=dict)  # written before the step is asked
    masks: RowTexts = field(default_factory=dict)  # written only while it is asked
    writes: RowTexts = field(default_factory=dict)  # written once it is answered

    about: str = ""  # a line on the op or the rule at work
    hint: str = ""  # in place of the remark, while the step is asked
    caption: str = ""  # of the picture

    count: int = 1  # of the numbers in the result
    right: Sequence[Interval] = ()  # the right guesses for each of those
    running: Sequence[Interval] = ()  # for a term of a sum: the right guesses for the sum so far


class LegendEntry(NamedTuple):
    """A small sample and its meaning. `sample` has the sample's classes in walk.css."""

    sample: str
    meaning: str
    colour: str = ""


@dataclass
class Scene:
    """A picture, a frame for each step, and the words around them, in markup."""

    boxes: Sequence[Box]
    lines: Sequence[Line]
    start: RowTexts  # what the rows say before the first step
    frames: list[Frame]
    legend: Sequence[LegendEntry]
    conventions: Sequence[str]
    summary: Sequence[str]
    results: Sequence[str]  # equations, to close the summary
    is_seen_whole: bool  # or else the view follows the steps, if the picture is large


class NoPageError(ValueError):
    """The picture would be too large to step through, or one picture would not do."""


def bend_id(source: str, column: int) -> str:
    """Return the id of the invisible box by which the lines from one source cross a column."""
    return f"{source}in{column}"


def first_results(results: Sequence[_Result], equation: Callable[[_Result], str]) -> list[str]:
    """Return an equation for each of as many results as a summary has room for."""
    lines = [equation(result) for result in results[:_MOST_RESULTS_LISTED]]
    left_out = len(results) - len(lines)
    if left_out:
        lines.append(f"… and {left_out:,} more")
    return lines


def legend_of_boxes(quantity: str) -> list[LegendEntry]:
    """Return the legend's entries for boxes that are coloured by this quantity."""
    return [
        LegendEntry("box", f"{quantity} above 0", style.themed_fill(1, 1)),
        LegendEntry("box", "below 0, and stronger if larger", style.themed_fill(-1, 1)),
        LegendEntry("lit", "what this step reads"),
    ]
