"""This finds one account of a learner's code, from its gradients on several nets.

It has no search of its own. On a tiny net many mistakes give the same numbers, so it runs search.py
and mix_ups.py on the most telling net, and keeps what holds on all the others too.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ..losses import Loss
from .computed import ComputedGradients
from .gradients import right_gradients
from .mix_ups import common_factor, other_loss
from .search import MOST_CAUSES, Explanation, Scaling, causes_in

Nets = Sequence[ComputedGradients]

# A miss of fewer half units than this may be closed by a mistake that was never made.
_BEYOND_CHANCE = 4


class Account(NamedTuple):
    """These are the likeliest `explanations` of the `telling` net. There are several if they tie.

    If it `is_exact`, the code approximates nothing, and so a small difference is a mistake too.
    """

    explanations: Sequence[Explanation] = ()
    telling: ComputedGradients | None = None
    is_exact: bool = False

    @property
    def causes(self) -> list[str]:
        """The names of the mistakes."""
        return causes_in(self.explanations)


def account_of(nets: Nets) -> Account:
    """Find the fewest known mistakes that give the learner's numbers on every net."""
    most_causes = MOST_CAUSES
    if all(net.are_right().all() for net in nets):
        if all(net.agree(net.right, _BEYOND_CHANCE * net.half_unit).all() for net in nets):
            return Account()
        # A mistake may change less than an epsilon does, as when a small learning rate has moved
        # the weights too early. One such is named all the same, if it gives the numbers.
        most_causes = 1
    for is_exact in (True, False):
        wrong = [net for net in nets if not net.are_right(is_exact).all()]
        if not wrong:
            break
        for most in range(1, most_causes + 1):
            account = _search_all(wrong, most, is_exact)
            if account.explanations:
                return account
    return Account()


def _search_all(wrong: Nets, most: int, is_exact: bool) -> Account:
    """Search the most telling of the nets, and confirm each explanation on the others."""
    telling = most_telling(wrong)
    others = [net for net in wrong if net is not telling]

    @functools.cache
    def hold_on_the_others(causes: frozenset[str], factors: tuple[float, ...]) -> bool:
        return all(_is_explained_by(net, causes, factors, is_exact) for net in others)

    def confirm(explanation: Explanation) -> bool:
        factors = tuple(factor for _, factor in explanation.scaled)
        if factors and not others:  # nothing shows that the factor is a constant
            return False
        return hold_on_the_others(frozenset(explanation.causes), factors)

    answers = telling.answers(telling.room(is_exact))
    wrong_cells = telling.wrong_cells(telling.are_right())
    scaling = Scaling(wrong_cells, most=len(wrong_cells))
    found = telling.search.explanations(answers, scaling, most=most, confirm=confirm)
    return Account(found, telling, is_exact)


def _is_explained_by(
    net: ComputedGradients, causes: frozenset[str], factors: tuple[float, ...], is_exact: bool
) -> bool:
    """Tell whether these mistakes, and arrays scaled by these factors, give the net's numbers."""
    answers = net.answers(net.room(is_exact))
    scaling = Scaling()
    if factors:
        scaling = Scaling(answers.numbers, most=len(answers.numbers), factors=factors)
    return bool(net.search.explanations(answers, scaling, among=causes))


def most_telling(nets: Nets) -> ComputedGradients:
    """Return the net on which mistakes are easiest to tell apart.

    Wide layers fit nothing by chance, and three of them show a first, a middle and a last.
    """

    def rank(net: ComputedGradients) -> tuple[bool, int, int, int]:
        layers = net.problem.network.layers
        is_wide = min(layer.weights.shape[1] for layer in layers) >= 3
        return is_wide, -abs(len(layers) - 3), len(net.numbers), len(net.problem.X)

    return max(nets, key=rank)


def loss_of_all(nets: Nets) -> Loss | None:
    """Return another loss under which the numbers are right on every net, or None."""
    loss = other_loss(most_telling(nets))
    if loss is None:
        return None
    try:
        is_right = all(net.are_nearly(right_gradients(net.problem.with_loss(loss))) for net in nets)
    except ValueError:  # it does not fit some net's outputs or targets
        return None
    return loss if is_right else None


def factor_of_all(nets: Nets) -> float | None:
    """Return the constant by which every number on every net is off, or None."""
    telling = most_telling(nets)
    if telling.are_right().all():
        return None
    factor = common_factor(telling)
    if factor and all(net.are_nearly(factor * net.right) for net in nets):
        return factor
    return None
