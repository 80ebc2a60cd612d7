"""delta.diagnose: where a learner's gradients first go wrong, and which mistake explains them."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import losses
from ..nn.module import checked_state
from ..sheet.writing.markup import number, to_text
from ..support.arguments import as_float
from ..support.report import Report
from ..support.tables import as_numpy
from .answers import NEARLY, ON_PAPER, ROUNDED, Answer
from .mistakes import MISTAKES, Setting
from .mix_ups import common_factor, doubt_about_model, other_loss, other_question, right_gradients
from .network import Array
from .notation import Notation, notation_named
from .problem import Problem
from .search import Explanation, Search
from .symbols import Names, advice_for


class Diagnosis(Report):
    """`causes` names the mistakes that reproduce the numbers. `place` is the first wrong one.

    `right_for` is another loss under which the numbers are right, or None.
    """

    causes: list[str]
    place: str | None
    right_for: Any


def diagnose(
    model: Any,
    x: Any,
    d: Any,
    gradients: Any,
    lr: float | None = None,
    loss: Any = losses.squared_error,
    l2: float = 0,
    reduction: str = "sum",
    notation: str = "article",
) -> Diagnosis:
    """Check a learner's own ∂E/∂w, keyed like `state_dict()`, and find their mistake.

    `x` and `d` are one pattern, or rows. A key that is left out is not judged, and rounded numbers
    are fine. Patterns and gradients may also be laid out as in the notation's course. Give the
    learning rate `lr` to test for "updated_weights" too. A cause is named only if it reproduces
    every number; up to two are found at once.

    >>> from tinygrad_edu import nn
    >>> mine = {"layers.0.weight": [[3, 6]], "layers.0.bias": [3]}
    >>> diagnose(nn.MLP(2, [1], init=0), [1, 2], 3, mine).causes
    ['sign']
    """
    course = notation_named(notation)
    problems = _problems(course, model, x, d, loss, l2, reduction)
    rate = None if lr is None else as_float(lr, "lr")
    reports = [
        judged(problem, arrays, rate, course, is_flipped)
        for problem in problems
        for arrays, is_flipped in _readings(gradients, problem, course)
    ]
    return min(reports, key=lambda r: (not r.ok, not r.right_for, not r.causes, len(r.causes)))


def _problems(course: Notation, *given: Any) -> list[Problem]:
    """The ways to read the patterns. A square matrix may be meant in two."""
    columns = Problem.of_columns(*given) if course.patterns_in_columns else None
    try:
        rows = Problem.of_one_or_many(*given)
    except (ValueError, TypeError):
        if columns is None:
            raise
        return [columns]
    return [rows] if columns is None or columns.X.shape != rows.X.shape else [rows, columns]


def judged(
    problem: Problem,
    arrays: Mapping[str, Array],
    lr: float | None,
    course: Notation,
    is_flipped: bool,
) -> Diagnosis:
    """The report on arrays in `state_dict`'s layout. `is_flipped` if the learner's were not."""
    answer, right = Answer(arrays, problem), right_gradients(problem)
    rounding, found = _explain(answer, right, lr)
    rows: list[Any] = []
    flagged: list[int] = []
    for key in _backward_order(problem, arrays):
        parts = [arrays[key], right[key], answer.fits(rounding, key, right[key])]
        theirs, ours, fits = (part.T if is_flipped else part for part in parts)
        flagged += (len(rows) + np.flatnonzero(np.logical_not(fits))).tolist()
        places = (key + "".join(f"[{i}]" for i in index) for index in np.ndindex(theirs.shape))
        verdicts = np.where(fits, "", "WRONG").ravel().tolist()
        rows += zip(places, theirs.ravel().tolist(), ours.ravel().tolist(), verdicts)

    lines, other = ["Your gradients are right, to the digits given."], None
    if flagged:
        place, theirs, ours, _ = rows[flagged[0]]
        lines = [
            f"Going backward, the first wrong number is {place}: you have {number(theirs, 6)}, "
            f"and it should be {number(ours, 6)}.",
            *_advice(found, problem, course, lr),
            *common_factor(answer, right, lr),
        ]
        if not found and len(flagged) == 1 < len(rows) - 2:
            lines.append(f"The other {len(rows) - 1} numbers are right, so check its arithmetic.")
        if other := other_loss(answer):
            lines[0] = (
                f"Your gradients are right for losses.{other.__name__}. If that is your loss, pass "
                f"loss=losses.{other.__name__}.\nFor losses.{problem.rule.name}, g{lines[0][1:]}"
            )
        elif not found and (mix_up := other_question(answer, right, lr)):
            lines = [mix_up, f"As it stands, g{lines[0][1:]}"]
        elif not found and len(flagged) > len(rows) / 2:
            lines += doubt_about_model(problem)
    if left_out := [key for key in right if key not in arrays]:
        lines.append(f"Not given, and so not judged: {', '.join(left_out)}.")
    heading = to_text(f"∂{course.total if problem.has_rows else course.error}/∂w")
    report = Diagnosis(
        not flagged, "\n".join(lines), (heading, "yours", "right", ""), rows, flagged
    )
    report.causes = list(dict.fromkeys(cause for each in found for cause in each.causes))
    report.place, report.right_for = rows[flagged[0]][0] if flagged else None, other
    return report


def _readings(
    given: Any, problem: Problem, course: Notation
) -> list[tuple[dict[str, Array], bool]]:
    """The learner's arrays in `state_dict`'s layout. Square ones may be meant in two ways."""
    shapes = {key: places.shape for key, places in problem.network.keys.items()}
    if not isinstance(given, Mapping) or not given:
        checked_state(given, shapes)  # which says what is expected
    if not set(given) <= set(shapes):  # the fault is the unknown key, since any may be left out
        checked_state({**shapes, **given}, shapes)
    readings, faults = [], []
    for is_flipped in (False,) if course.weights_to_from else (True, False):
        arrays = {key: as_numpy(given[key]) for key in shapes if key in given}
        wanted = {
            key: shapes[key][:: -1 if is_flipped and len(shapes[key]) == 2 else 1] for key in arrays
        }
        for key, shape in wanted.items():
            with contextlib.suppress(ValueError):  # a ragged array gets its own message below
                is_line = len(np.squeeze(np.empty(shape)).shape) <= 1
                if (
                    is_line
                    and np.shape(np.squeeze(arrays[key])) == np.squeeze(np.empty(shape)).shape
                ):
                    arrays[key] = np.reshape(arrays[key], shape)
        try:
            arrays = checked_state(arrays, wanted)
        except ValueError as error:
            faults.append(
                str(error).replace("[to][from]", "[from][to]") if is_flipped else str(error)
            )
            continue
        flip = is_flipped
        readings.append(({k: a.T if flip and a.ndim == 2 else a for k, a in arrays.items()}, flip))
    if not readings:
        raise ValueError(faults[0])
    return readings


def _backward_order(problem: Problem, keys: Any) -> list[str]:
    network = problem.network
    last_use = np.zeros(network.parameters + len(network.fixed), int)
    for at, layer in enumerate(network.layers):
        last_use[layer.places] = at
    return sorted(keys, key=lambda key: -last_use[network.keys[key]].max())


def _explain(
    answer: Answer, right: dict[str, Array], lr: float | None
) -> tuple[int, list[Explanation]]:
    """The least rounding under which the answer is right or is explained, and the explanations."""
    if answer.is_all(ROUNDED, right):
        return ROUNDED, []
    problem = answer.problem
    setting = Setting(problem.run(), lr, problem.scale, problem.l2)
    search = Search(problem, setting, list(answer.arrays))

    def factor(rounding: int, key: str, gradient: Array) -> float | None:
        """No array that is right is "scaled", by a factor that only undoes some other slip."""
        is_right = answer.fits(ON_PAPER, key, right[key]).all()
        return None if is_right else answer.factor(rounding, key, gradient)

    # A number that is a few off in its last place is no evidence of a mistake.
    for to_be_right, rounding in ((NEARLY, ROUNDED), (ON_PAPER, ON_PAPER)):
        if answer.is_all(to_be_right, right):
            return to_be_right, []
        found = search.explanations(
            lambda key, gradient, level=rounding: answer.fits(level, key, gradient).all(),  # type: ignore[misc]
            functools.partial(factor, rounding),
        )
        # Among so many pairs of mistakes, one may by chance match what rounding explains.
        if found and not (len(found[0].causes) > 1 and answer.is_all(ON_PAPER, right)):
            return rounding, found
    return ON_PAPER, []


def _advice(
    found: list[Explanation], problem: Problem, course: Notation, lr: float | None
) -> list[str]:
    if not found:
        is_deep = len(problem.network.layers) > 1
        hint = " Pass your learning rate as lr to test for one more." * (lr is None and is_deep)
        return [
            f"The cause is unknown: no known mistake, or pair of them, gives your numbers.{hint}"
        ]
    names, lines = Names(problem.network, course), list[str]()
    for explanation in found:
        lines.append("Or, just as well:" if lines else "This reproduces all your numbers:")
        for cause in explanation.causes:
            layers = [ats[0] for ats, slip in explanation.slips if slip.cause == cause]
            where = "in the " * (not course.first_layer) or "in "
            where += ", ".join(dict.fromkeys(names.family_of[at].title for at in layers))
            if explanation.scaled and cause == "scaled":
                where = (
                    f"{explanation.scaled[0]} is {explanation.scaled[1]:.3g} times the right one"
                )
            lines.append(f"  {cause} ({where}): {MISTAKES[cause].what}.")
            lines.append(f"    The rule: {to_text(advice_for(cause, names, problem.rule))}.")
    return lines
