"""This decides which typed gradients are right, and what likeliest accounts for the others."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..losses import Loss
from ..support.tables import Mask
from .factors import to_digits
from .forward_pass import WrongOutput, wrong_outputs
from .mix_ups import common_factor, other_loss, other_question
from .search import MOST_CAUSES, Explanation, Scaling, Search, causes_in
from .slips import rewritten_sheet
from .typed import TypedGradients


@dataclass
class Findings:
    """`is_right` has a verdict for each parameter. The rest accounts for the wrong ones."""

    is_right: Mask
    explanations: list[Explanation] = field(default_factory=list)  # by known mistakes
    wrong_outputs: list[WrongOutput] = field(default_factory=list)  # by a wrong forward pass
    right_for: Loss | None = None  # another loss under which the numbers are right
    other_question: str = ""  # a sentence on what else they are right for
    left_at_zero: list[str] = field(default_factory=list)  # the keys of weights with only zeros
    common_factor: float | None = None  # by which every number is off

    @property
    def causes(self) -> list[str]:
        """The names of the mistakes."""
        if self.wrong_outputs:
            return ["forward_pass"]
        return causes_in(self.explanations)


def findings(gradients: TypedGradients) -> Findings:
    """Try each account in turn: rounding, known mistakes, mix-ups, and a wrong forward pass."""
    is_right_to_the_digit = gradients.agree(gradients.right, gradients.half_unit)
    if is_right_to_the_digit.all():
        return Findings(is_right_to_the_digit)
    found = Findings(is_right_to_the_digit | gradients.agree_with(gradients.sheet))
    if found.is_right.all():
        return found

    found.left_at_zero = _left_at_zero(gradients, found.is_right)
    if found.left_at_zero:  # there is no search, since some mistake would give zeros by chance
        found.other_question = other_question(gradients)
        return found

    found.explanations, is_exact = _known_mistakes(gradients, found.is_right)
    if is_exact:  # then nothing was rounded on the way, and a small difference is the mistake's too
        found.is_right = is_right_to_the_digit

    found.right_for = other_loss(gradients)
    found.common_factor = common_factor(gradients)
    if found.right_for:
        return found
    if not found.explanations:
        found.other_question = other_question(gradients)

    if not found.other_question and _is_weak(found, is_exact, gradients.lr):
        outputs = wrong_outputs(gradients)
        # Several outputs would hardly be wrong in just the way that scales all the numbers alike.
        is_coincidence = bool(found.common_factor) and len(outputs) > 1
        if outputs and not is_coincidence:
            found.explanations = []
            found.wrong_outputs = outputs
    return found


def _left_at_zero(gradients: TypedGradients, is_right: Mask) -> list[str]:
    """Return the keys of the weights that have only zeros, where they should not."""
    network = gradients.problem.network
    keys = []
    for key, array in gradients.arrays.items():
        places = network.keys[key]
        are_biases = network.is_bias[places].all()  # zeros there are the mistake "missing_bias"
        if not array.any() and not is_right[places].all() and not are_biases:
            keys.append(key)
    return keys


def _known_mistakes(gradients: TypedGradients, is_right: Mask) -> tuple[list[Explanation], bool]:
    """Return the likeliest explanations, and whether they need no rounding on the way."""
    to_the_digit = gradients.answers(gradients.half_unit)
    search = Search(gradients.sheet, to_the_digit.numbers)
    scaling = Scaling()
    if gradients.nonzero > 1:  # one number is always some multiple of the right one
        scaling = Scaling(gradients.wrong_cells(is_right))

    def search_on_paper(most: int) -> list[Explanation]:
        """Search with a wide tolerance, and then work what it finds with rounded steps."""
        if not gradients.may_be_on_paper:
            return []
        rough = gradients.answers(gradients.widest_tolerance)
        return search.explanations(
            rough, scaling, most=most, confirm=lambda each: _fits_on_paper(each, gradients)
        )

    exact = search.explanations(to_the_digit, scaling)
    if not exact:
        return search_on_paper(MOST_CAUSES), False
    # Among so many pairs of mistakes, one may by chance match what one and rounding explain.
    best = exact[0]
    if best.is_unusual or best.scaled or len(best.causes) > 1:
        simpler = search_on_paper(most=1)
        if simpler and simpler[0].cost < best.cost:
            return simpler, False
    return exact, True


def _fits_on_paper(explanation: Explanation, gradients: TypedGradients) -> bool:
    sheet = rewritten_sheet(gradients.sheet, explanation.slips)
    for ref, factor in explanation.scaled:
        sheet = sheet.with_formulas({ref: factor * sheet.cells[ref]})
    return bool(gradients.agree_with(sheet).all())


def _is_weak(found: Findings, is_exact: bool, lr: float | None) -> bool:
    """Tell whether the account should give way to a wrong output, which fits nearly any δ."""
    factor = found.common_factor
    if factor and lr and abs(factor) == abs(lr):
        return False
    if not found.explanations:
        return True
    causes = found.explanations[0].causes
    if causes == ["scaled"]:  # a factor of one digit, such as 3 or 0.1, is no accident
        return not factor or factor != to_digits(factor, 1)
    return not is_exact and len(causes) > 1
