"""One account of a learner's code, from its gradients on several nets.

On a tiny net, many mistakes give the same numbers. So each account is looked for on the most
telling net, and must then hold on all the others.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ..losses import Loss
from .computed import ComputedGradients
from .gradients import right_gradients
from .mix_ups import common_factor, other_loss
from .search import MOST_CAUSES, Explanation, Scaling

Nets = Sequence[ComputedGradients]

_BEYOND_CHANCE = 4  # half units. A smaller miss may be closed by a mistake that was never made


class Account(NamedTuple):
    """The likeliest `explanations` of the `telling` net. There are several only if they tie.

    If it `is_exact`, the code approximates nothing, and so a small difference is a mistake too.
    """

    explanations: Sequence[Explanation] = ()
    telling: ComputedGradients | None = None
    is_exact: bool = False

    @property
    def causes(self) -> list[str]:
        """The mistakes, by name."""
        return list(dict.fromkeys(cause for each in self.explanations for cause in each.causes))


def account_of(nets: Nets) -> Account:
    """The fewest known mistakes that give the learner's numbers on every net."""
    # A mistake may change less than an epsilon does, as when a small learning rate has moved the
    # weights too early. It is named all the same, if it gives the numbers exactly.
    most_causes = MOST_CAUSES
    if all(net.are_right().all() for net in nets):
        if all(net.agree(net.right, _BEYOND_CHANCE * net.half_unit).all() for net in nets):
            return Account()
        most_causes = 1
    for is_exact in (True, False):
        wrong = [net for net in nets if not net.are_right(is_exact).all()]
        if not wrong:
            break
        for most in range(1, most_causes + 1):
            account = _account(wrong, most, is_exact)
            if account.explanations:
                return account
    return Account()


def most_telling(nets: Nets) -> ComputedGradients:
    """Wide layers fit nothing by chance, and three of them show a first, a middle and a last."""

    def rank(net: ComputedGradients) -> tuple[bool, int, int, int]:
        layers = net.problem.network.layers
        is_wide = min(layer.weights.shape[1] for layer in layers) >= 3
        return is_wide, -abs(len(layers) - 3), len(net.numbers), len(net.problem.X)

    return max(nets, key=rank)


def _account(wrong: Nets, most: int, is_exact: bool) -> Account:
    telling = most_telling(wrong)

    def search(
        net: ComputedGradients, causes: frozenset[str], factors: tuple[float, ...]
    ) -> list[Explanation]:
        answers = net.answers(net.room(is_exact))
        scaling = Scaling(answers.numbers if factors else (), len(answers.numbers), factors)
        return net.search.explanations(answers, causes, scaling)

    @functools.cache
    def hold_on_the_others(causes: frozenset[str], factors: tuple[float, ...]) -> bool:
        return all(search(net, causes, factors) for net in wrong if net is not telling)

    def confirm(explanation: Explanation) -> bool:
        factors = tuple(factor for _, factor in explanation.scaled)
        if factors and len(wrong) == 1:  # nothing shows that the factor is a constant
            return False
        return hold_on_the_others(frozenset(explanation.causes), factors)

    answers = telling.answers(telling.room(is_exact))
    # No array that is right is "scaled", by a factor that only undoes some other slip.
    is_right, banks = telling.are_right(), telling.sheet.banks
    cells = [ref for ref in answers.numbers if not is_right[banks[ref.at].places].all()]
    scaling = Scaling(cells, most=len(cells))
    found = telling.search.explanations(answers, scaling=scaling, most=most, confirm=confirm)
    return Account(found, telling, is_exact)


def loss_of_all(nets: Nets) -> Loss | None:
    """Another loss under which the numbers are right on every net, or None."""
    loss = other_loss(most_telling(nets))
    if loss is None:
        return None
    try:
        is_right = all(net.are_nearly(right_gradients(net.problem.with_loss(loss))) for net in nets)
    except ValueError:  # it does not fit some net's outputs or targets
        return None
    return loss if is_right else None


def factor_of_all(nets: Nets) -> float | None:
    """The constant by which every number on every net is off, if there is one."""
    telling = most_telling(nets)
    factor = None if telling.are_right().all() else common_factor(telling)
    if factor and all(net.are_nearly(factor * net.right) for net in nets):
        return factor
    return None
