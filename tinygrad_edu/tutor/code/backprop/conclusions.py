"""What accounts for a learner's numbers: a constant of their own, a mix-up, or known mistakes."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ....judge.computed import ComputedGradients
from ....judge.mix_ups import Loss, penalty_by_array, rate_of_new_weights
from ....judge.several_nets import Account, account_of, factor_of_all, loss_of_all, most_telling
from ....support.tables import Array
from .attempts import Attempt
from .calling import NetResult
from .constants import own_leak, with_own_penalty
from .nets import Task


@dataclass
class Conclusion:
    """The `attempt` is held to the constants that the code has, and `given` is the task as set."""

    given: Task
    attempt: Attempt
    account: Account = field(default_factory=Account)
    right_for: Loss | None = None
    other_task: Task | None = None  # under which the code is right
    gives_new_weights: bool = False
    penalties: dict[str, float] = field(default_factory=dict)  # if each array has an l2 of its own

    @property
    def has_own_penalty(self) -> bool:
        """Whether the code's penalty is not the one that was given."""
        task = self.attempt.task
        return task.l2 != self.given.l2 or task.divides_l2

    @property
    def ok(self) -> bool:
        """Whether the code is right."""
        return self.attempt.is_right() and not self.account.causes and not self.has_own_penalty

    @property
    def is_mix_up(self) -> bool:
        """Whether the numbers answer another question."""
        return bool(self.right_for or self.other_task or self.gives_new_weights or self.penalties)

    @property
    def is_explained(self) -> bool:
        """Whether nothing about the numbers is left unknown."""
        has_right_numbers = bool(self.attempt.gradients) and self.attempt.has_right_numbers
        return has_right_numbers or self.is_mix_up or bool(self.account.causes)

    @property
    def causes(self) -> list[str]:
        """The mistakes, by name. A crash or a wrong shape that follows from another is left out."""
        causes, other, results = self.account.causes, self.other_task, self.attempt.results
        if other and other.course.weights_to_from != self.given.course.weights_to_from:
            causes.append("transposed")
        if "transposed" in causes:  # which leaves only the square nets unharmed
            results = [result for result in results if result.net.is_square]
        # On a thin net, lists that are swapped or reversed look like a mere wrong shape.
        unreadable = [result for result in results if result.fault and not result.crash]
        if unreadable and unreadable[-1].has_wrong_shape and not other:
            causes.append("wrong_shape")
        if any(result.crash for result in results):
            causes.append("crash")
        return causes

    @property
    def failures(self) -> list[NetResult]:
        """The results that are not right, from the smallest net upward."""
        return [each for each in self.attempt.results if not each.is_right(self.account.is_exact)]


def conclusion_from(attempt: Attempt) -> Conclusion:
    """The simplest accounts are tried first."""
    given = attempt.task
    if attempt.is_endless or not attempt.gradients:
        return Conclusion(given, attempt, _account(attempt))
    if leak := own_leak(attempt):
        attempt = attempt.again(given._replace(leak=leak))
    if lr := _own_rate(attempt):
        return Conclusion(given, attempt, _account(attempt), other_task=given._replace(lr=lr))
    task = with_own_penalty(attempt)
    penalised = attempt.again(task) if task else None
    if penalised and penalised.has_right_numbers:
        return _with_account(given, penalised)

    telling = most_telling(attempt.gradients)
    if not telling.are_right().all():
        if not attempt.result_with(telling).is_update and _are_new_weights(telling):
            return Conclusion(given, attempt, gives_new_weights=True)
        if penalties := penalty_by_array(telling):
            return Conclusion(given, attempt, Account(telling=telling), penalties=penalties)

    if penalised is None:
        return _with_account(given, attempt)
    own = penalised.task
    if given.l2 or own.l2 < 0:
        # A mistake such as a wrong sign may have changed the penalty along with all the rest.
        meant = attempt if given.l2 else attempt.again(own._replace(l2=-own.l2))
        conclusion = _with_account(given, meant)
        if conclusion.account.causes:
            return conclusion
    return _with_account(given, penalised)


def _with_account(given: Task, attempt: Attempt) -> Conclusion:
    conclusion = Conclusion(given, attempt, _account(attempt))
    if len(attempt.gradients) == len(attempt.results) and not attempt.has_right_numbers:
        conclusion.right_for = loss_of_all(attempt.gradients)
    return conclusion


def _account(attempt: Attempt) -> Account:
    account = account_of(attempt.gradients)
    if len(attempt.gradients) == len(attempt.results):
        return account
    if not account.causes:
        # Unless the net is square, a transposed matrix crashes or is broadcast into anything.
        square = [each for each in attempt.gradients if attempt.result_with(each).net.is_square]
        on_square = account_of(square) if len(square) < len(attempt.gradients) else account
        if "transposed" in on_square.causes:
            account = on_square
    # The nets that would have decided a tie gave no numbers, so any choice would be a guess.
    return Account() if len(account.explanations) > 1 else account


def _own_rate(attempt: Attempt) -> float | None:
    """Another learning rate, if the code's updates are all right for that one."""
    lr = attempt.task.lr
    if not lr or not all(result.is_update and not result.fault for result in attempt.results):
        return None
    factor = factor_of_all(attempt.gradients)
    return factor * lr if factor and factor > 0 else None


def _are_new_weights(gradients: ComputedGradients) -> bool:
    """Even after a wrong step, they are far nearer to the old weights than to gradients or 0."""

    def distance(numbers: Array | float) -> float:
        return float(np.abs(gradients.numbers - numbers)[gradients.is_given].sum())

    if 3 * distance(gradients.problem.weights) < min(distance(gradients.right), distance(0.0)):
        return True
    return rate_of_new_weights(gradients) is not None
