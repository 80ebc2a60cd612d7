"""This file writes the script with which the practice page marks answers.

The scripts marker*.js in show/pages/answer/ are the same for every exercise. What they must know
about this one is written here, as the JavaScript object `markedSheet`. It holds data, which goes as
JSON, and formulas, which go as code.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from importlib import resources
from typing import NamedTuple

from ....judge.causes import CAUSES
from ....judge.graph_mistakes import GRAPH_MISTAKES
from ....judge.mistakes import every_slip
from ....judge.rounding import HABITS, with_slopes_from_outs
from ....judge.slips import rewritten_sheet
from ....sheet.cells import Sheet
from ....sheet.expressions import ActivationCall, Ref
from ....sheet.lines import NetworkEquation
from ....sheet.rules import describe
from ....sheet.writing.markup import to_html
from ....show.pages import answer
from ....show.pages.answer.sheet_script import SheetScript
from ..marking import rules
from ..setting.graph_questions import GraphQuestions
from ..setting.network_questions import NetworkQuestions
from ..setting.questions import Question, Questions
from ..setting.solutions import Solutions

_SCRIPTS = ("marker-sheet.js", "marker-rules.js", "marker.js")


class _WayToSlip(NamedTuple):
    """This is one way of making a known mistake, at one place."""

    advice: str
    is_common: bool
    sheet: Sheet  # with the slip in its formulas


def marker_script(questions: Questions) -> str:
    """Return the marker's scripts, followed by the definition of `markedSheet`."""
    solutions = questions.solutions
    script = SheetScript(solutions.sheet)
    # Many slips share their advice, so each text is sent once, and is referred to by its number.
    causes: dict[str, int] = {}

    def cause_for(advice: str) -> int:
        return causes.setdefault(advice, len(causes))

    cells = _cells(solutions, script)
    slips = []
    for slip in _ways_to_slip(questions):
        about = {"cause": cause_for(slip.advice), "isCommon": slip.is_common}
        slips.append(_js_object(about, code={"formulas": script.changes(slip.sheet)}))
    mistaken = [
        {"cause": cause_for(_advice(questions, cause)), "answers": solution.answers.tolist()}
        for cause, solution in solutions.mistaken.items()
    ]
    data = _for_the_rules(solutions) | {
        "mistaken": mistaken,
        "advice": [to_html(advice) for advice in causes],
        "hints": [_hints(question) for question in questions.asked],
    }
    code = {
        "cells": f"[{','.join(cells)}]",
        "slips": f"[{','.join(slips)}]",
        "slopesFromOuts": script.changes(with_slopes_from_outs(solutions.sheet)),
    }
    definition = f"window.markedSheet=((ops)=>({_js_object(data, code)}))({script.functions()});"
    scripts = [resources.files(answer).joinpath(name).read_text("utf-8") for name in _SCRIPTS]
    return "\n".join([*scripts, definition])


def _for_the_rules(solutions: Solutions) -> dict[str, object]:
    """Return all that marking/rules.py reads, for its twin marker-rules.js."""
    return {
        "tolerances": {
            "right": rules.RIGHT_TOLERANCE,
            "carried": rules.CARRIED_TOLERANCE,
            "short": rules.SHORT_TOLERANCE,
        },
        "failedPerWorked": rules.FAILED_PER_WORKED,
        "reasons": rules.REASONS,
        "habits": [
            {"rounds": h.rounds, "roundsTerms": h.rounds_terms, "slopeFromOut": h.slope_from_out}
            for h in HABITS
        ],
        "decimals": solutions.precision.count,
        "unit": solutions.unit,
        "givens": [numbers.tolist() for numbers in solutions.sheet.givens.values()],
        "right": solutions.right.tolist(),
        "fromZeros": solutions.from_zeros.tolist(),
        "knownWrongAnswers": solutions.known_wrong_answers.tolist(),
        "extraTolerance": solutions.extra_tolerance.tolist(),
    }


def _cells(solutions: Solutions, script: SheetScript) -> list[str]:
    """Return an object for each cell of the sheet, with its formula and the blanks in it."""
    sheet = solutions.sheet
    blanks_in: dict[Ref, list[object]] = {cell: [] for cell in sheet.cells}
    for at, item in enumerate(solutions.items):
        blanks_in[item.ref].append({"at": at, "row": item.row, "column": item.column})
    cells = []
    for cell, formula in sheet.cells.items():
        about = {
            "place": script.places[cell],
            "role": cell.role,
            "shape": sheet.shapes[cell],
            "blanks": blanks_in[cell],
        }
        cells.append(_js_object(about, code={"formula": script.formula(formula)}))
    return cells


def _ways_to_slip(questions: Questions) -> Iterator[_WayToSlip]:
    if isinstance(questions, GraphQuestions):
        for cause, mistake in GRAPH_MISTAKES.items():
            for formulas in mistake.ways(questions.sheet):
                if formulas:
                    sheet = questions.sheet.with_formulas(formulas)
                    yield _WayToSlip(_advice(questions, cause), True, sheet)
    elif isinstance(questions, NetworkQuestions):
        for slip in every_slip(questions.sheet):
            if slip.target == "update":  # the δs and the changes are not at fault
                rule = questions.example.rules["update"]
                advice = f"the weight is moved the wrong way. The rule: {rule}."
            else:
                advice = _advice(questions, slip.cause)
            yield _WayToSlip(advice, slip.is_common, rewritten_sheet(questions.sheet, [slip]))


def _advice(questions: Questions, cause: str) -> str:
    return f"{CAUSES[cause]}. The rule: {questions.advice(cause)}."


def _hints(question: Question) -> list[str]:
    """Return a blank's hints in the order they are given: the rule, its numbers, the answer."""
    equation = question.equation
    rule = f"${equation.rule}$"
    if isinstance(equation, NetworkEquation) and isinstance(equation.formula, ActivationCall):
        # The question already says out = f(net), so the hint says what f is.
        symbols = equation.lines.symbols
        f = symbols.names(equation.turn).f(equation.layer)
        is_last = equation.layer == len(equation.lines.sheet.passes[equation.turn].layers) - 1
        rule = describe(equation.formula.f, f, symbols.notation, is_last)

    hints = [f"The rule: {rule}"]
    if equation.working:
        hints.append(f"With the right numbers: ${equation.working}$")
    hints.append(f"The answer: ${equation.result}$")
    return [to_html(hint) for hint in hints]


def _js_object(data: Mapping[str, object], code: Mapping[str, str]) -> str:
    """Return the source of a JavaScript object that has all these entries."""
    # A "<" is escaped, so that no text can close the <script> that it stands in.
    entries = {name: json.dumps(value).replace("<", "\\u003c") for name, value in data.items()}
    entries.update(code)
    return "{" + ",".join(f"{name}:{source}" for name, source in entries.items()) + "}"
