"""`delta.diagnose` says where a learner's gradients first go wrong, and which mistake gives them.

findings.py makes the judgement, and this file puts it into words.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from .. import losses
from ..delta.network import Network
from ..losses import Loss
from ..nn import Module
from ..sheet.names import NetworkNames
from ..sheet.network import TrainingSettings
from ..sheet.notation import Notation, notation_named
from ..sheet.rules import rules
from ..sheet.writing.markup import number, to_text
from ..support.report import Report
from .causes import CAUSES
from .findings import findings
from .forward_pass import WrongOutput
from .layouts import GradientLayout, layouts, problems
from .mistakes import about_reduction, advice
from .mix_ups import doubt_about_model
from .search import Explanation
from .typed import TypedGradients


class Diagnosis(Report):
    """This report has a row for each of your numbers, and is `ok` if they are all right.

    `causes` names the mistakes that reproduce the numbers, and `place` is the first wrong number,
    going backward. `right_for` is another loss under which the numbers are right, or None.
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
    such as "dW1" and "db1". `loss` and `l2` are as in `backprop`, and `reduction` is the course's
    own unless you give one. Give the learning rate `lr` to test for "updated_weights" too. A cause
    is named only if it reproduces every number; up to two are found at once.

    >>> from tinygrad_edu import nn
    >>> mine = {"layers.0.weight": [[3, 6]], "layers.0.bias": [3]}
    >>> diagnose(nn.MLP(2, [1], init=0), [1, 2], 3, mine).causes
    ['sign']
    """
    course = notation_named(notation)
    if reduction is None:
        reduction = course.reduction
    rate = TrainingSettings.checked(lr, 0, None, 1).lr
    # Square arrays can be read in several ways, and the learner gets the benefit of the doubt.
    reports = []
    for problem in problems(course, model, x, d, loss, l2, reduction):
        for layout in layouts(gradients, problem.network, course):
            typed = TypedGradients(layout.arrays, problem, rate)
            report = _ReportWriter(typed, layout, course).report()
            if report.ok:
                return report
            reports.append(report)
    return min(reports, key=_how_much_is_unexplained)


def _how_much_is_unexplained(report: Diagnosis) -> tuple[bool, bool, int]:
    """Rank being right for another loss best, then few causes, and an unknown cause last."""
    return report.right_for is None, not report.causes, len(report.causes)


class _Row(NamedTuple):
    place: str
    theirs: float
    right: float
    verdict: str


class _ReportWriter:
    """It writes the report on one reading of the learner's numbers."""

    def __init__(self, gradients: TypedGradients, layout: GradientLayout, course: Notation) -> None:
        self.gradients = gradients
        self.layout = layout
        self.course = course
        self.problem = gradients.problem
        self.network = gradients.problem.network
        self.found = findings(gradients)

    def report(self) -> Diagnosis:
        rows = self._rows()
        wrong = [position for position, (_, _, _, verdict) in enumerate(rows) if verdict]
        first_wrong = _Row(*rows[wrong[0]]) if wrong else None

        if first_wrong is None:
            lines = ["Your gradients are right, to the digits given."]
        else:
            lines = self._opening(first_wrong)
            if not self.found.other_question:
                lines += self._causes()
                lines += self._remarks(len(wrong), len(rows))
        left_out = [key for key in self.network.keys if key not in self.layout.arrays]
        if left_out:
            lines.append(f"Not given, and so not judged: {', '.join(left_out)}.")

        error = self.course.total if self.problem.has_rows else self.course.error
        columns = (to_text(f"∂{error.filled()}/∂w"), "yours", "right", "")
        report = Diagnosis(not wrong, "\n".join(lines), columns, rows, wrong)
        report.causes = self.found.causes
        report.right_for = self.found.right_for
        report.place = None if first_wrong is None else first_wrong.place
        return report

    def _rows(self) -> list[tuple[str, float, float, str]]:
        """Return the fields of a _Row for each number, from the last layer to the first."""
        rows: list[tuple[str, float, float, str]] = []
        for key in _last_layer_first(self.layout.arrays, self.network):
            places = self.network.keys[key]
            if self.layout.is_flipped and places.ndim == 2:
                places = places.T
            names = [self.layout.names[key]]
            for length in places.shape:  # each axis adds an index: "dW1", "dW1[0]", "dW1[0][0]"
                names = [f"{name}[{index}]" for name in names for index in range(length)]
            places = places.ravel()
            theirs = self.gradients.numbers[places].tolist()
            right = self.gradients.right[places].tolist()
            verdicts = np.where(self.found.is_right[places], "", "WRONG").tolist()
            rows += zip(names, theirs, right, verdicts)
        return rows

    def _opening(self, first: _Row) -> list[str]:
        """Say what the numbers would be right for, if anything, and which is the first wrong."""
        first_wrong = (
            f"backward, the first wrong number is {first.place}: you have "
            f"{number(first.theirs, 6)}, and it should be {number(first.right, 6)}."
        )
        if self.found.right_for:
            name = f"losses.{self.found.right_for.__name__}"
            return [
                f"Your gradients are right for {name}. If that is your loss, pass loss={name}.",
                f"For losses.{self.problem.rule.name}, going {first_wrong}",
            ]
        if self.found.other_question:
            return [self.found.other_question, f"As it stands, going {first_wrong}"]
        return [f"Going {first_wrong}"]

    def _causes(self) -> list[str]:
        """Name each mistake, or say that none is known."""
        found = self.found
        if found.left_at_zero:
            names = ", ".join(self.layout.names[key] for key in found.left_at_zero)
            advised = "If you have not worked those out, leave them out."
            return [f"You have only zeros for {names}. {advised}"]
        if not found.causes:
            unknown = "The cause is unknown: no known mistake, or pair of them, gives your numbers."
            if self.gradients.lr is None and len(self.network.layers) > 1:
                unknown += " Pass your learning rate as lr to test for one more."
            return [unknown]

        lines = ["This reproduces all your numbers:"]
        if found.wrong_outputs:
            layers = [(self.network, output.layer) for output in found.wrong_outputs]
            lines += self._one_cause("forward_pass", self._in_layers(layers))
        for position, explanation in enumerate(found.explanations):
            if position > 0:
                lines.append("Or, just as well:")
            for cause in explanation.causes:
                lines += self._one_cause(cause, self._where(explanation, cause))
        return lines

    def _one_cause(self, cause: str, where: str) -> list[str]:
        """Say what was done and where, and give the rule that mends it."""
        general_rules = rules(self.course, self.problem.rule, self.network.layers[-1].f.name)
        details = [self._output_used(output) for output in self.found.wrong_outputs]
        details.append(f"The rule: {to_text(advice(cause, general_rules))}.")
        if cause == "batch_scale":
            details.append(about_reduction(self.problem.is_mean))
        return [f"  {cause} ({where}): {CAUSES[cause]}.", *(f"    {line}" for line in details)]

    def _where(self, explanation: Explanation, cause: str) -> str:
        if cause == "scaled":
            ref, factor = explanation.scaled[0]
            bank_of = self.gradients.sheet.banks.bank_of
            names = [
                name
                for key, name in self.layout.names.items()
                if (bank_of[self.network.keys[key]] == ref.at).any()
            ]
            return f"{', '.join(names)} is {factor:.3g} times the right one"
        sites = [slip.sites[0] for slip in explanation.slips if slip.cause == cause]
        sites.sort(key=lambda site: -site.cells.at)
        return self._in_layers([(site.of_pass.network, site.cells.at) for site in sites])

    def _in_layers(self, layers: list[tuple[Network, int]]) -> str:
        """Return words such as "in the hidden layer", for layers given by network and position."""
        networks = {network for network, _ in layers}
        names = {network: NetworkNames(network, self.course) for network in networks}
        titles = [names[network].family_of[at].title for network, at in layers]
        listed = ", ".join(dict.fromkeys(titles))
        return f"in {listed}" if self.course.first_layer else f"in the {listed}"

    def _output_used(self, output: WrongOutput) -> str:
        slot = self.network.layers[output.layer].units.start + output.unit
        symbol = to_text(f"${NetworkNames(self.network, self.course).unit('out', slot)}$")
        # The output is worked back from rounded numbers, so only its first digits can be trusted.
        digits = 3
        while digits < 6 and number(output.theirs, digits) == number(output.right, digits):
            digits += 1
        pattern = ""
        if len(self.problem.X) > 1:
            pattern = f" in pattern {output.pattern + self.course.first_index}"
        return (
            f"You seem to have used {symbol} = {number(output.theirs, digits)}{pattern}, "
            f"and it should be {number(output.right, digits + 1)}."
        )

    def _remarks(self, wrong: int, count: int) -> list[str]:
        """Give further hints, where `wrong` of the `count` numbers are wrong."""
        found = self.found
        factor = found.common_factor
        lr = self.gradients.lr
        remarks = []
        is_worth_saying = self.gradients.nonzero > 2 and not found.wrong_outputs
        if factor and is_worth_saying and number(factor, 3) != "1":
            remark = f"Every number is {number(factor, 3)} times the right one."
            if lr is not None and abs(lr) != 1 and abs(factor) == abs(lr):
                remark += " That is the size of the learning rate, which a gradient leaves out."
            remarks.append(remark)
        if found.causes or found.left_at_zero:
            return remarks
        if wrong == 1 and count > 3:
            remarks.append(f"The other {count - 1} numbers are right, so check its arithmetic.")
        if wrong > count / 2 and not found.right_for and not factor:
            remarks += doubt_about_model(self.problem)
        return remarks


def _last_layer_first(keys: Iterable[str], network: Network) -> list[str]:
    """Sort keys of `state_dict` into the order in which the backward pass comes to them."""
    last_use = np.zeros(network.parameters + len(network.fixed), int)  # a layer for each place
    for at, layer in enumerate(network.layers):
        last_use[layer.places] = at
    return sorted(keys, key=lambda key: -last_use[network.keys[key]].max())
