"""Each loss in closed form: its error, and where the backward pass starts.

Arrays have a row per output and a column per pattern.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import ops
from ..sheet.expressions import SHARE_OVER, Expr, Formula, OpCall, OutputCount, ratio, times
from .transfers import log_softmax, logistic


class Written(NamedTuple):
    """A loss as a course writes it, for the sheet. These owe nothing to the closed form.

    The `signal` is −∂E/∂out in three parts, factor·(first − second), so either sign reads well.
    """

    term: Callable[[Any, Any], Expr]
    whole: Callable[[Any, OutputCount], Expr]
    signal: Callable[[Any, Any, OutputCount], tuple[Expr, Expr, Expr]]


def _square(d: Formula, out: Formula) -> Expr:
    return (d - out) ** 2.0


def _log_of_one(d: Formula, p: Formula) -> Expr:
    return OpCall(ops.xlogy, (d, p))


def _logs_of_both(d: Formula, p: Formula) -> Expr:
    return OpCall(ops.xlogy, (d, p)) + OpCall(ops.xlogy, (1.0 - d, 1.0 - p))


def _over(d: Expr, p: Expr) -> Expr:
    """d / p, which is 0 for a d of 0, even if p has rounded to 0."""
    return OpCall(SHARE_OVER, (d, p))


def _mean(summed: Expr, count: OutputCount) -> Expr:
    return times(ratio(1.0, count), summed)


class OutputRule(NamedTuple):
    """`rule(out, d)` gives each pattern's error and each output's −∂E/∂out.

    A loss on probabilities is −Σ [a·log p + b·log(1 − p)]. Its `rule` gives a and b, so that the
    closed form can cancel the 1/p against f′.
    """

    name: str
    rule: Callable[[Any, Any], tuple[Any, Any]]
    written: Written
    partner: str = ""  # for a loss on probabilities: the activation whose f′ cancels
    squash_name: str = ""  # for a loss on logits: the activation that makes probabilities of them
    takes_index: bool = False

    def term(self, d: Expr, out: Expr) -> Expr:
        """What one output adds to the error, as a formula. For a loss on logits, `out` is p."""
        return self.written.term(d, out)

    def whole(self, summed: Expr, count: OutputCount) -> Expr:
        """The error, from the sum of those terms over `count` outputs."""
        return self.written.whole(summed, count)

    def signal(self, d: Expr, out: Expr, count: OutputCount, sign: int) -> Expr:
        """−∂E/∂out as a formula if `sign` is 1, and +∂E/∂out if it is −1."""
        factor, first, second = self.written.signal(d, out, count)
        if second == 0:
            return times(factor, first if sign > 0 else ops.neg(first))
        return times(factor, ops.sub(first, second) if sign > 0 else ops.sub(second, first))


def _squared_error(out: Any, d: Any) -> tuple[Any, Any]:
    miss = d - out
    return 0.5 * (miss * miss).sum(axis=0), miss


def _sum_of_squares(out: Any, d: Any) -> tuple[Any, Any]:
    miss = d - out
    return (miss * miss).sum(axis=0), 2.0 * miss


def _mse(out: Any, d: Any) -> tuple[Any, Any]:
    return ((d - out) ** 2).mean(axis=0), 2.0 * (d - out) / len(out)


def _cross_entropy(logit: Any, d: Any) -> tuple[Any, Any]:
    log_p = log_softmax(logit)
    return -(d * log_p).sum(axis=0), d - np.exp(log_p)


def _binary_cross_entropy(logit: Any, d: Any) -> tuple[Any, Any]:
    errors = d * np.logaddexp(0.0, -logit) + (1.0 - d) * np.logaddexp(0.0, logit)
    return errors.mean(axis=0), (d * logistic(-logit) - (1.0 - d) * logistic(logit)) / len(logit)


def _hinge(score: Any, d: Any) -> tuple[Any, Any]:
    shortfall = 1.0 - d * score
    return np.maximum(shortfall, 0.0).mean(axis=0), d * (shortfall > 0) / len(score)


OUTPUT_RULES = {
    rule.name: rule
    for rule in (
        OutputRule(
            "squared_error",
            _squared_error,
            Written(
                _square,
                lambda summed, k: times(ratio(1.0, 2.0), summed),
                lambda d, out, k: (1.0, d, out),
            ),
        ),
        OutputRule(
            "log_loss",
            lambda p, d: (d, 1.0 - d),
            Written(
                _logs_of_both,
                lambda summed, k: -summed,
                lambda d, p, k: (1.0, _over(d, p), _over(1.0 - d, 1.0 - p)),
            ),
            partner="sigmoid",
        ),
        OutputRule(
            "negative_log_likelihood",
            lambda p, d: (d, 0.0 * d),
            Written(
                _log_of_one, lambda summed, k: -summed, lambda d, p, k: (1.0, _over(d, p), 0.0)
            ),
            partner="softmax",
            takes_index=True,
        ),
        OutputRule(
            "cross_entropy",
            _cross_entropy,
            Written(_log_of_one, lambda summed, k: -summed, lambda d, p, k: (1.0, d, p)),
            squash_name="softmax",
            takes_index=True,
        ),
        OutputRule(
            "binary_cross_entropy",
            _binary_cross_entropy,
            Written(
                _logs_of_both,
                lambda summed, k: ops.neg(_mean(summed, k)),
                lambda d, p, k: (ratio(1.0, k), d, p),
            ),
            squash_name="sigmoid",
        ),
        OutputRule(
            "mse",
            _mse,
            Written(_square, _mean, lambda d, out, k: (ratio(2.0, k), d, out)),
        ),
        OutputRule(
            "sum_of_squares",
            _sum_of_squares,
            Written(_square, lambda summed, k: summed, lambda d, out, k: (2.0, d, out)),
        ),
        OutputRule(
            "hinge",
            _hinge,
            Written(
                lambda d, score: ops.maximum(0.0, 1.0 - d * score),
                _mean,
                lambda d, score, k: (ratio(1.0, k), d * ops.step(1.0 - d * score), 0.0),
            ),
        ),
    )
}
