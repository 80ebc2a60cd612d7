"""The practice page's marker: its scripts, and the exercise's formulas, mistakes and hints."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import TYPE_CHECKING

from ....judge.causes import CAUSES
from ....judge.graph_mistakes import GRAPH_MISTAKES
from ....judge.mistakes import every_slip
from ....judge.rounding import HABITS, with_slopes_from_outs
from ....judge.slips import making
from ....sheet.cells import Sheet
from ....sheet.expressions import ActivationCall, Ref
from ....sheet.graph import GraphSheet
from ....sheet.lines import NetworkEquation
from ....sheet.rules import describe
from ....sheet.writing.document import Equation
from ....sheet.writing.markup import to_html
from ....show.pages import answer
from ....show.pages.answer.sheet_script import SheetScript
from ..marking.rules import CARRIED, FAILED_PER_WORKED, REASONS, RIGHT, SHORT
from ..setting.network_questions import Paper

if TYPE_CHECKING:
    from ..exercise import Exercise

_SCRIPTS = ("marker-sheet.js", "marker-rules.js", "marker.js")


def marker_script(exercise: Exercise) -> str:
    """JavaScript that defines `markedSheet`, and the marker that reads it."""
    solutions, sheet = exercise.solutions, exercise.solutions.sheet
    script = SheetScript(sheet)
    blanks: dict[Ref, list[object]] = {ref: [] for ref in sheet.cells}
    for at, item in enumerate(solutions.items):
        blanks[item.ref].append([at, item.row, item.column])
    cells = [
        _object(
            {"at": script.places[ref], "role": ref.role, "shape": sheet.shapes[ref]}
            | {"blanks": blanks[ref]},
            formula=script.formula(formula),
        )
        for ref, formula in sheet.cells.items()
    ]
    advice, slips = dict[str, int](), []
    for words, is_common, mistaken in _slips(exercise):
        about = {"advice": advice.setdefault(words, len(advice)), "isCommon": is_common}
        slips.append(_object(about, formulas=script.changes(mistaken)))
    throughout = [
        {"advice": advice.setdefault(_words(exercise, cause), len(advice)), "found": found.tolist()}
        for cause, (_, found) in solutions.mistaken.items()
    ]
    data = {
        "decimals": exercise.decimals,
        "unit": solutions.unit,
        "room": {"right": RIGHT, "carried": CARRIED, "short": SHORT},
        "failedPerWorked": FAILED_PER_WORKED,
        "reasons": REASONS,
        "right": solutions.right.tolist(),
        "fromZeros": solutions.from_zeros.tolist(),
        "extraRoom": solutions.extra_room.tolist(),
        "mistaken": throughout,
        "lookalikes": solutions.lookalikes.tolist(),
        "givens": [numbers.tolist() for numbers in sheet.givens.values()],
        "habits": [habit._asdict() for habit in HABITS],
        "advice": [to_html(words) for words in advice],
        "hints": [_hints(line) for line in exercise.paper.blanks],
    }
    whole = _object(
        data,
        cells=f"[{','.join(cells)}]",
        slips=f"[{','.join(slips)}]",
        fromOuts=script.changes(with_slopes_from_outs(sheet)),
    )
    files = [resources.files(answer).joinpath(name).read_text("utf-8") for name in _SCRIPTS]
    return "\n".join([*files, f"window.markedSheet=((ops)=>({whole}))({script.functions()});"])


def _object(data: Mapping[str, object], **code: str) -> str:
    """A JavaScript object, some of whose entries are data and some code."""
    texts = {name: json.dumps(value).replace("<", "\\u003c") for name, value in data.items()}
    return "{" + ",".join(f"{name}:{text}" for name, text in (texts | code).items()) + "}"


def _slips(exercise: Exercise) -> Iterator[tuple[str, bool, Sheet]]:
    """For each known way to go wrong: what to say, whether it is common, and the sheet with it."""
    sheet, paper = exercise.solutions.sheet, exercise.paper
    if isinstance(sheet, GraphSheet):
        for cause, mistake in GRAPH_MISTAKES.items():
            for rewrite in filter(None, mistake.ways(sheet)):
                yield _words(exercise, cause), True, sheet.with_formulas(rewrite)
        return
    assert isinstance(paper, Paper)
    for slip in every_slip(paper.sheet):
        words = _words(exercise, slip.cause)
        if slip.target == "update":  # the δs and the changes are not at fault
            rule = paper.example.rules["update"]
            words = f"the weight is moved the wrong way. The rule: {rule}."
        yield words, slip.is_common, making(paper.sheet, [slip])


def _words(exercise: Exercise, cause: str) -> str:
    return f"{CAUSES[cause]}. The rule: {exercise.advice(cause)}."


def _hints(line: Equation) -> list[str]:
    """The rule, the rule in numbers, and the answer."""
    hints = [f"The rule: ${line.rule}$"]
    if isinstance(line, NetworkEquation) and isinstance(
        line.formula, ActivationCall
    ):  # which says what f is
        symbols, layers = line.lines.symbols, line.lines.sheet.passes[line.turn].layers
        f, is_last = symbols.names(line.turn).f(line.layer), line.layer == len(layers) - 1
        hints = [f"The rule: {describe(line.formula.f, f, symbols.notation, is_last)}"]
    if line.working:
        hints.append(f"With the right numbers: ${line.working}$")
    return [to_html(hint) for hint in (*hints, f"The answer: ${line.result}$")]
