"""What `check_backprop` has found, in a learner's words and the course's symbols."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from ....judge import mistakes
from ....judge.causes import CAUSES
from ....sheet.evaluation import evaluate
from ....sheet.names import Names
from ....sheet.network import NetworkSheet
from ....sheet.rules import rules
from ....sheet.writing.markup import number, to_text
from ....support.report import Report
from ....support.tables import Array
from .cases import Case
from .causes import Theory
from .trials import Trial, arguments

_MOST_ROWS = 12
_TRAITS: dict[str, Callable[[Case], bool]] = {
    "there is more than one pattern": lambda case: case.rows > 1,
    "there is more than one output": lambda case: case.sizes[-1] > 1,
    "there is a hidden layer": lambda case: case.depth > 1,
    "there are two hidden layers or more": lambda case: case.depth > 2,
    "a size is 1, where squeeze() drops an axis": lambda case: (
        1 in case.sizes or (case.task.batch and case.rows == 1)
    ),
    "the layers differ in width": lambda case: not case.is_square,
}


def example(trial: Trial) -> str:
    """The call, ready to be repeated, and what came of it."""
    case, task = trial.case, trial.case.task
    weights, biases, x, d = arguments(case, trial.form)
    hidden = f"{task.activation} hidden units, " if case.depth > 1 else ""
    lines = [
        f"On {case} ({hidden}{task.output} output, {case.problem.rule.name}):",
        f"  weights = [{', '.join(map(_as_code, weights))}]",
        f"  biases = [{', '.join(map(_as_code, biases))}]",
        f"  x = {_as_code(x)}",
        f"  d = {_as_code(d)}",
    ]
    if trial.fault:
        return "\n".join([*lines, trial.fault])
    rows = list(_rows(trial))
    shown = rows if len(rows) <= _MOST_ROWS else [row for row in rows if row[-1]][:_MOST_ROWS]
    rest = f"... and {len(rows) - len(shown)} more" if len(shown) < len(rows) else ""
    table = Report(False, rest, ("gradient", "in your result", "yours", "right", ""), shown)
    return "\n".join([*lines, repr(table)]).rstrip()


def first_difference(trial: Trial) -> str:
    """Where to start looking."""
    symbol, place, theirs, ours, _ = next(row for row in _rows(trial) if row[-1])
    return (
        f"On {trial.case}, going backward, the first wrong number is {symbol} ({place}): "
        f"you have {number(theirs, 6)}, and it should be {number(ours, 6)}."
    )


def where_to_look(trial: Trial) -> Iterator[str]:
    """With no cause to name, the numbers that are right still narrow it down to one step."""
    case = trial.case
    wrong = [key for key, right in case.right.items() if not trial.fits(key, right).all()]
    at = max(int(key.split(".")[1]) for key in wrong)
    kinds = [kind for kind in ("weight", "bias") if f"layers.{at}.{kind}" in wrong]
    if len(kinds) == 1:  # both are made of δ, so either vouches for it
        step = kinds[0]
        yield f"That layer's δ is right, so look at how its {step} gradients are made from δ."
    elif at == case.depth - 1:
        step = "output"
        yield "Look at the forward pass, and then at the output layer's δ."
    else:
        step = "hidden"
        yield "The layers above are right, so look at how δ is passed back, and at this layer's f′."
    yield f"  The rule: {to_text(_rules(case)[step])}."
    sheet = NetworkSheet(case.problem, case.task.course)
    cells, right = sheet.passes[0].layers[at], evaluate(sheet)
    steps = {
        "weighted sums": right[cells.net],
        "outputs": right[cells.out],
        "δ": right[cells.delta],
    }
    numbers = (f"{name} {x[:, 0].round(6).tolist()}" for name, x in steps.items())
    pattern = ", on the first pattern" if case.rows > 1 else ""
    yield f"  That layer should have{pattern}: {', '.join(numbers)}."
    if step == "hidden" and trial.lr is None:
        yield "If your code also updates the weights, pass its learning rate as lr."


def advice(theories: list[Theory]) -> Iterator[str]:
    """Each cause, where it shows, and the rule that mends it."""
    for n, theory in enumerate(theories):
        yield "Or, just as well:" if n else "This reproduces your numbers:"
        for cause in theory.causes:
            shows = [t for t, found in theory.evidence.items() if cause in found.causes]
            shows = shows or [t for t in theory.evidence if theory.factors.get(t.case.depth)]
            # Three layers are enough to show whether it is the first, the last or all of them.
            trial = max(shows, key=lambda t: (-abs(t.case.depth - 3), t.case.sizes, t.case.rows))
            case = trial.case
            names = Names(case.problem.network, case.task.course)
            layers = {slip.layer for slip in theory.evidence[trial].slips if slip.cause == cause}
            where = [names.family_of[at].title for at in sorted(layers)] or [
                f"{_array_name(key)} is {factor:.3g} times the right one"
                for key, factor in theory.factors[case.depth].items()
            ]
            yield f"  {cause}: {CAUSES[cause]}."
            yield f"    Where, in {case}: {', '.join(where)}."
            yield f"    The rule: {to_text(mistakes.advice(cause, _rules(case)))}."
            if cause == "batch_scale":
                yield f"    {mistakes.about_reduction(case.problem.is_mean)}"


def _rules(case: Case) -> Mapping[str, str]:
    return rules(case.task.course, case.problem.rule, case.task.output)


def scope(trials: list[Trial]) -> Iterator[str]:
    """What the failing nets have in common, if others are right."""
    ran = {trial.case.depth for trial in trials if not trial.fault}
    if len(ran) == 1 < len({trial.case.depth for trial in trials}):
        yield f"If your code is meant for one depth only, pass layers={ran.pop()}."
    for trait, holds in _TRAITS.items():
        others = [trial for trial in trials if not holds(trial.case)]
        if others and all(trial.ok for trial in others):
            yield f"It goes wrong only where {trait}."
            return


def _rows(trial: Trial) -> Iterator[tuple[str, str, float, float, str]]:
    """Every gradient, from the last layer to the first."""
    case, course = trial.case, trial.case.task.course
    names = Names(case.problem.network, course)
    error = (course.total if case.task.batch else course.error).filled()
    for key in sorted(case.right, key=lambda key: -int(key.split(".")[1])):
        places, fits = case.problem.network.keys[key], trial.fits(key, case.right[key])
        for index in np.ndindex(places.shape):
            own = index if course.weights_to_from else index[::-1]
            yield (
                to_text(f"$∂{error}/∂{names.weight(int(places[index]))}$"),
                _array_name(key) + str(list(own)),
                float(f"{trial.arrays[key][index]:.6g}"),
                float(f"{case.right[key][index]:.6g}"),
                "" if fits[index] else "WRONG",
            )


def _array_name(key: str) -> str:
    _, at, kind = key.split(".")
    return f"{kind}_gradients[{at}]"


def _as_code(array: Array) -> str:
    return f"np.array({array.tolist()})" if array.ndim else str(array)
