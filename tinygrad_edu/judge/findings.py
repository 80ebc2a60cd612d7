"""Which of a learner's gradients are right, and the likeliest account of those that are not."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..losses import Loss
from ..support.tables import Mask
from .forward_pass import WrongOutput, wrong_outputs
from .mix_ups import common_factor, other_loss, other_question
from .search import MOST_CAUSES, Explanation, Scaling, Search
from .slips import making
from .typed import TypedGradients


@dataclass
class Findings:
    """`is_right` has a verdict for each parameter. The rest accounts for the wrong ones."""

    is_right: Mask
    explanations: list[Explanation] = field(default_factory=list)
    wrong_outputs: list[WrongOutput] = field(default_factory=list)
    right_for: Loss | None = None
    other_question: str = ""
    left_at_zero: list[str] = field(default_factory=list)
    common_factor: float | None = None

    @property
    def causes(self) -> list[str]:
        """The mistakes, by name."""
        if self.wrong_outputs:
            return ["forward_pass"]
        return list(dict.fromkeys(cause for each in self.explanations for cause in each.causes))


def findings(gradients: TypedGradients) -> Findings:
    """Rounding is the first account to be tried, and a wrong forward pass the last."""
    to_the_digit = gradients.agree(gradients.right, gradients.half_unit)
    if to_the_digit.all():
        return Findings(to_the_digit)
    found = Findings(to_the_digit | gradients.agree_with(gradients.sheet))
    if found.is_right.all():
        return found
    found.left_at_zero = _left_at_zero(gradients, found.is_right)
    if found.left_at_zero:  # among so many mistakes, some would give zeros by chance
        found.other_question = other_question(gradients)
        return found
    found.explanations, is_exact = _explanations(gradients, found.is_right)
    if is_exact:  # then nothing was rounded on the way, and a small difference is the mistake's too
        found.is_right = to_the_digit
    found.right_for, found.common_factor = other_loss(gradients), common_factor(gradients)
    if not found.explanations and not found.right_for:
        found.other_question = other_question(gradients)
    if not found.right_for and not found.other_question:
        _try_forward_pass(gradients, found, is_exact)
    return found


def _left_at_zero(gradients: TypedGradients, is_right: Mask) -> list[str]:
    """The keys of the weights that have only zeros, where they should not."""
    network = gradients.problem.network
    return [
        key
        for key, array in gradients.arrays.items()
        if not array.any()
        and not is_right[network.keys[key]].all()
        and not network.is_bias[network.keys[key]].all()
    ]


def _explanations(gradients: TypedGradients, is_right: Mask) -> tuple[list[Explanation], bool]:
    """The likeliest, and whether they give the numbers with no rounding on the way."""
    sheet = gradients.sheet
    to_the_digit = gradients.answers(gradients.half_unit)
    search = Search(sheet, to_the_digit.numbers)
    # No array that is right is "scaled", by a factor that only undoes some other slip.
    may_be_scaled = [
        ref for ref in to_the_digit.numbers if not is_right[sheet.banks[ref.at].places].all()
    ]
    if gradients.nonzero < 2:  # one number is always some multiple of the right one
        may_be_scaled = []
    scaling = Scaling(may_be_scaled)

    def gives_the_numbers(explanation: Explanation) -> bool:
        mistaken = making(sheet, explanation.slips)
        for ref, factor in explanation.scaled:
            mistaken = mistaken.with_formulas({ref: factor * mistaken.cells[ref]})
        return bool(gradients.agree_with(mistaken).all())

    def on_paper(most: int) -> list[Explanation]:
        if not gradients.may_be_on_paper:
            return []
        rough = gradients.answers(gradients.widest_tolerance)
        return search.explanations(rough, scaling=scaling, most=most, confirm=gives_the_numbers)

    exact = search.explanations(to_the_digit, scaling=scaling)
    if not exact:
        return on_paper(MOST_CAUSES), False
    # Among so many pairs of mistakes, one may by chance match what one and rounding explain.
    if exact[0].is_unusual or exact[0].scaled or len(exact[0].causes) > 1:
        simpler = on_paper(1)
        if simpler and simpler[0].cost < exact[0].cost:
            return simpler, False
    return exact, True


def _try_forward_pass(gradients: TypedGradients, found: Findings, is_exact: bool) -> None:
    """A wrong output can account for nearly any δ, so it takes the place of weak accounts only."""
    factor = found.common_factor
    if factor and gradients.lr and abs(factor) == abs(gradients.lr):
        return
    if found.explanations:
        best = found.explanations[0]
        if best.causes == ["scaled"]:
            # A factor of one digit, such as 3 or 0.1, is no accident.
            if factor and factor == float(f"{factor:.1g}"):
                return
        elif is_exact or len(best.causes) == 1:
            return
    outputs = wrong_outputs(gradients)
    # Several outputs would hardly be wrong in just the way that scales all the numbers alike.
    if outputs and not (factor and len(outputs) > 1):
        found.explanations, found.wrong_outputs = [], outputs
