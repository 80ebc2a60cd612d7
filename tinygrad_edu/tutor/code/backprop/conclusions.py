"""This file decides what explains a learner's numbers.

That may be a constant of their own, known mistakes, or a *mix-up*: the numbers are right, but for
another question, such as another loss.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ....judge.computed import ComputedGradients
from ....judge.mix_ups import penalty_by_array, rate_of_new_weights
from ....judge.several_nets import Account, account_of, factor_of_all, loss_of_all, most_telling
from ....losses import Loss
from ....support.tables import Array
from .calling import NetResult
from .constants import own_leak, with_own_penalty
from .nets import BackpropTask
from .surveys import Survey


@dataclass
class Conclusion:
    """This is all that was found out about the code."""

    given: BackpropTask  # as the learner set it
    survey: Survey  # its task has the constants that the code was found to have
    account: Account = field(default_factory=Account)  # the mistakes that the search found
    right_for: Loss | None = None  # another loss under which the code is right
    other_task: BackpropTask | None = None  # under which the code is right
    gives_new_weights: bool = False
    penalties: dict[str, float] = field(default_factory=dict)  # if each array has an l2 of its own

    @property
    def has_own_penalty(self) -> bool:
        """Whether the code's penalty is not the one that was given."""
        task = self.survey.task
        return task.l2 != self.given.l2 or task.divides_l2

    @property
    def ok(self) -> bool:
        """Whether the code is right."""
        return self.survey.is_right() and not self.account.causes and not self.has_own_penalty

    @property
    def is_mix_up(self) -> bool:
        """Whether the numbers answer another question."""
        return bool(self.right_for or self.other_task or self.gives_new_weights or self.penalties)

    @property
    def is_explained(self) -> bool:
        """Whether nothing about the numbers is left unknown."""
        has_right_numbers = bool(self.survey.gradients) and self.survey.has_right_numbers
        return has_right_numbers or self.is_mix_up or bool(self.account.causes)

    @property
    def causes(self) -> list[str]:
        """The mistakes, by name. A crash or a wrong shape that follows from another is left out."""
        causes = self.account.causes
        other = self.other_task
        if other and other.course.weights_to_from != self.given.course.weights_to_from:
            causes.append("transposed")
        crashes = [each for each in self.survey.results if each.crash]
        complaints = self.survey.complaints
        if "transposed" in causes:  # which accounts for any failure on a net that is not square
            crashes = [each for each in crashes if each.net.is_square]
            complaints = [each for each in complaints if each.net.is_square]
        # The largest net decides: on a thin one, swapped lists look like a mere wrong shape.
        if complaints and complaints[-1].has_wrong_shape and not other:
            causes.append("wrong_shape")
        if crashes:
            causes.append("crash")
        return causes

    @property
    def failures(self) -> list[NetResult]:
        """The results that are not right, from the smallest net upward."""
        return [each for each in self.survey.results if not each.is_right(self.account.is_exact)]


def conclusion_from(survey: Survey) -> Conclusion:
    """Allow for the code's own constants, then look for a mix-up, and only then for mistakes."""
    given = survey.task
    if survey.is_endless or not survey.gradients:
        return Conclusion(given, survey, _account(survey))
    leak = own_leak(survey)
    if leak:
        survey = survey.again(given._replace(leak=leak))
    lr = _own_rate(survey)
    if lr:
        return Conclusion(given, survey, _account(survey), other_task=given._replace(lr=lr))
    task = with_own_penalty(survey)
    penalised = survey.again(task) if task else None
    if penalised and penalised.has_right_numbers:
        return _with_account(given, penalised)

    telling = most_telling(survey.gradients)
    if not telling.are_right().all():
        if not survey.result_with(telling).is_update and _are_new_weights(telling):
            return Conclusion(given, survey, gives_new_weights=True)
        penalties = penalty_by_array(telling)
        if penalties:
            return Conclusion(given, survey, Account(telling=telling), penalties=penalties)

    if penalised is None:
        return _with_account(given, survey)
    return _with_penalty_and_account(given, survey, penalised)


def _with_penalty_and_account(given: BackpropTask, survey: Survey, penalised: Survey) -> Conclusion:
    """Search for mistakes in code whose penalty is not the given one.

    A mistake such as a wrong sign changes the penalty along with all the rest. So we first try
    the penalty that the learner probably meant, and only then the one that we measured.
    """
    own = penalised.task
    if given.l2 or own.l2 < 0:
        meant = survey if given.l2 else survey.again(own._replace(l2=-own.l2))
        conclusion = _with_account(given, meant)
        if conclusion.account.causes:
            return conclusion
    return _with_account(given, penalised)


def _with_account(given: BackpropTask, survey: Survey) -> Conclusion:
    """Conclude with the mistakes that the search finds, and any other loss that fits."""
    conclusion = Conclusion(given, survey, _account(survey))
    if survey.has_numbers_everywhere and not survey.has_right_numbers:
        conclusion.right_for = loss_of_all(survey.gradients)
    return conclusion


def _account(survey: Survey) -> Account:
    """Search for the mistakes. Be careful if the code gave numbers on only some of the nets."""
    account = account_of(survey.gradients)
    if survey.has_numbers_everywhere:
        return account
    if not account.causes:
        # Unless the net is square, a transposed matrix crashes or is broadcast into anything.
        square = [each for each in survey.gradients if survey.result_with(each).net.is_square]
        on_square = account_of(square) if len(square) < len(survey.gradients) else account
        if "transposed" in on_square.causes:
            account = on_square
    # The nets that would have decided a tie gave no numbers, so any choice would be a guess.
    return Account() if len(account.explanations) > 1 else account


def _own_rate(survey: Survey) -> float | None:
    """Return another learning rate, if all the code's updates are right for that one."""
    lr = survey.task.lr
    if not lr or not all(result.is_update and not result.error_text for result in survey.results):
        return None
    factor = factor_of_all(survey.gradients)
    return factor * lr if factor and factor > 0 else None


def _are_new_weights(gradients: ComputedGradients) -> bool:
    """Return whether the code has returned updated weights in place of gradients."""

    def distance(numbers: Array | float) -> float:
        return float(np.abs(gradients.numbers - numbers)[gradients.is_given].sum())

    # Even after a wrong step, they are far nearer to the old weights than to the gradients or 0.
    if 3 * distance(gradients.problem.weights) < min(distance(gradients.right), distance(0.0)):
        return True
    return rate_of_new_weights(gradients) is not None
