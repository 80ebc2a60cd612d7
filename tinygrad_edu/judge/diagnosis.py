"""delta.diagnose: where a learner's gradients first go wrong, and which mistake explains them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import losses
from ..delta.network import Network
from ..losses import Loss
from ..sheet.names import NetworkNames
from ..sheet.network import TrainingSettings
from ..sheet.notation import Notation, notation_named
from ..sheet.rules import rules
from ..sheet.writing.markup import number, to_text
from ..support.report import Report
from ..support.tables import Mask
from .causes import CAUSES
from .findings import Findings, findings
from .forward_pass import WrongOutput
from .layouts import GradientLayout, layouts, problems
from .mistakes import about_reduction, advice
from .mix_ups import doubt_about_model
from .search import Explanation
from .typed import TypedGradients

if TYPE_CHECKING:
    from ..nn import Module


class Diagnosis(Report):
    """`causes` names the mistakes that reproduce the numbers. `place` is the first wrong one.

    `right_for` is another loss under which the numbers are right, or None.
    """

    causes: list[str]
    place: str | None
    right_for: Loss | None


def diagnose(
    model: Module,
    x: object,
    d: object,
    gradients: Mapping[str, object],
    lr: float | None = None,
    loss: Loss = losses.squared_error,
    l2: float = 0,
    reduction: str | None = None,
    notation: str | Notation = "article",
) -> Diagnosis:
    """Check a learner's own ∂E/∂w, keyed like `state_dict()`, and find their mistake.

    `x` and `d` are one pattern, or rows. A key that is left out is not judged, and rounded numbers
    are fine. Patterns and gradients may also be laid out as in the notation's course, under keys
    such as "dW1" and "db1". `reduction` is the course's own unless you give one. Give the learning
    rate `lr` to test for "updated_weights" too. A cause is named only if it reproduces every
    number; up to two are found at once.

    >>> from tinygrad_edu import nn
    >>> mine = {"layers.0.weight": [[3, 6]], "layers.0.bias": [3]}
    >>> diagnose(nn.MLP(2, [1], init=0), [1, 2], 3, mine).causes
    ['sign']
    """
    course = notation_named(notation)
    reduction = course.reduction if reduction is None else reduction
    rate = TrainingSettings.checked(lr, 0, None, 1).lr
    reports = []
    for problem in problems(course, model, x, d, loss, l2, reduction):
        for layout in layouts(gradients, problem.network, course):
            reports.append(_report(TypedGradients(layout.arrays, problem, rate), layout, course))
            if reports[-1].ok:
                return reports[-1]
    return min(reports, key=lambda r: (not r.right_for, not r.causes, len(r.causes)))


class _Row(NamedTuple):
    place: str
    theirs: float
    right: float
    verdict: str


def _report(gradients: TypedGradients, layout: GradientLayout, course: Notation) -> Diagnosis:
    problem, found = gradients.problem, findings(gradients)
    rows, flagged = _rows(gradients, layout, found.is_right)
    lines = ["Your gradients are right, to the digits given."]
    if flagged:
        lines = _opening(gradients, found, _Row(*rows[flagged[0]]))
        if not found.other_question:
            lines += _causes(gradients, found, layout, course)
            lines += _remarks(gradients, found, len(flagged), len(rows))
    if left_out := [key for key in problem.network.keys if key not in layout.arrays]:
        lines.append(f"Not given, and so not judged: {', '.join(left_out)}.")
    error = course.total if problem.has_rows else course.error
    columns = (to_text(f"∂{error.filled()}/∂w"), "yours", "right", "")
    report = Diagnosis(not flagged, "\n".join(lines), columns, rows, flagged)
    report.causes, report.right_for = found.causes, found.right_for
    report.place = rows[flagged[0]][0] if flagged else None
    return report


def _rows(
    gradients: TypedGradients, layout: GradientLayout, is_right: Mask
) -> tuple[list[tuple[str, float, float, str]], list[int]]:
    """A row for each number, from the last layer to the first, and which rows are wrong."""
    network = gradients.problem.network
    rows: list[tuple[str, float, float, str]] = []
    flagged: list[int] = []
    for key in _backward(network, list(layout.arrays)):
        places = network.keys[key]
        places = places.T if layout.is_flipped and places.ndim == 2 else places
        names = [layout.names[key]]
        for length in places.shape:
            names = [f"{name}[{index}]" for name in names for index in range(length)]
        places = places.ravel()
        flagged += (len(rows) + np.flatnonzero(~is_right[places])).tolist()
        verdicts = np.where(is_right[places], "", "WRONG").tolist()
        theirs, right = gradients.numbers[places].tolist(), gradients.right[places].tolist()
        rows += zip(names, theirs, right, verdicts)
    return rows, flagged


def _backward(network: Network, keys: list[str]) -> list[str]:
    last_use = np.zeros(network.parameters + len(network.fixed), int)
    for at, layer in enumerate(network.layers):
        last_use[layer.places] = at
    return sorted(keys, key=lambda key: -last_use[network.keys[key]].max())


def _opening(gradients: TypedGradients, found: Findings, first: _Row) -> list[str]:
    """What the numbers would be right for, if anything, and the first that is wrong here."""
    wrong = (
        f"backward, the first wrong number is {first.place}: you have {number(first.theirs, 6)}, "
        f"and it should be {number(first.right, 6)}."
    )
    if found.right_for:
        name = f"losses.{found.right_for.__name__}"
        return [
            f"Your gradients are right for {name}. If that is your loss, pass loss={name}.",
            f"For losses.{gradients.problem.rule.name}, going {wrong}",
        ]
    if found.other_question:
        return [found.other_question, f"As it stands, going {wrong}"]
    return [f"Going {wrong}"]


def _causes(
    gradients: TypedGradients, found: Findings, layout: GradientLayout, course: Notation
) -> Iterator[str]:
    problem = gradients.problem
    if found.left_at_zero:
        names = ", ".join(layout.names[key] for key in found.left_at_zero)
        yield f"You have only zeros for {names}. If you have not worked those out, leave them out."
        return
    if not found.causes:
        unknown = "The cause is unknown: no known mistake, or pair of them, gives your numbers."
        if gradients.lr is None and len(problem.network.layers) > 1:
            unknown += " Pass your learning rate as lr to test for one more."
        yield unknown
        return
    general = rules(course, problem.rule, problem.network.layers[-1].f.name)

    def lines(cause: str, where: str) -> Iterator[str]:
        yield f"  {cause} ({where}): {CAUSES[cause]}."
        if cause == "forward_pass":
            yield from (f"    {_seems(gradients, each, course)}" for each in found.wrong_outputs)
        yield f"    The rule: {to_text(advice(cause, general))}."
        if cause == "batch_scale":
            yield f"    {about_reduction(problem.is_mean)}"

    yield "This reproduces all your numbers:"
    if found.wrong_outputs:
        layers = [(problem.network, each.layer) for each in found.wrong_outputs]
        yield from lines("forward_pass", _in_layers(layers, course))
    for count, explanation in enumerate(found.explanations):
        if count:
            yield "Or, just as well:"
        for cause in explanation.causes:
            yield from lines(cause, _where(gradients, explanation, cause, layout, course))


def _where(
    gradients: TypedGradients,
    explanation: Explanation,
    cause: str,
    layout: GradientLayout,
    course: Notation,
) -> str:
    if explanation.scaled and cause == "scaled":
        ref, factor = explanation.scaled[0]
        keys, bank_of = gradients.problem.network.keys, gradients.sheet.banks.bank_of
        names = [layout.names[key] for key in layout.arrays if (bank_of[keys[key]] == ref.at).any()]
        return f"{', '.join(names)} is {factor:.3g} times the right one"
    sites = [slip.sites[0] for slip in explanation.slips if slip.cause == cause]
    layers = [(site.of_pass.network, site.cells.at) for site in sites]
    return _in_layers(sorted(layers, key=lambda layer: -layer[1]), course)


def _in_layers(layers: list[tuple[Network, int]], course: Notation) -> str:
    names = {
        network: NetworkNames(network, course) for network in {network for network, _ in layers}
    }
    titles = ", ".join(dict.fromkeys(names[network].family_of[at].title for network, at in layers))
    return f"in {titles}" if course.first_layer else f"in the {titles}"


def _seems(gradients: TypedGradients, output: WrongOutput, course: Notation) -> str:
    network = gradients.problem.network
    slot = network.layers[output.layer].units.start + output.unit
    symbol = to_text(f"${NetworkNames(network, course).unit('out', slot)}$")
    # The output is worked back from rounded numbers, so only its first digits can be trusted.
    digits = next((n for n in (3, 4, 5) if number(output.theirs, n) != number(output.right, n)), 6)
    pattern = ""
    if len(gradients.problem.X) > 1:
        pattern = f" in pattern {output.pattern + course.first_index}"
    return (
        f"You seem to have used {symbol} = {number(output.theirs, digits)}{pattern}, "
        f"and it should be {number(output.right, digits + 1)}."
    )


def _remarks(gradients: TypedGradients, found: Findings, wrong: int, count: int) -> Iterator[str]:
    factor, lr = found.common_factor, gradients.lr
    if factor and gradients.nonzero > 2 and number(factor, 3) != "1" and not found.wrong_outputs:
        remark = f"Every number is {number(factor, 3)} times the right one."
        if lr is not None and abs(factor) == abs(lr) != 1:
            remark += " That is the size of the learning rate, which a gradient leaves out."
        yield remark
    if found.causes or found.left_at_zero:
        return
    if wrong == 1 and count > 3:
        yield f"The other {count - 1} numbers are right, so check its arithmetic."
    if wrong > count / 2 and not found.right_for and not factor:
        yield from doubt_about_model(gradients.problem)
