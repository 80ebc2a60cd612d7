"""This is the table of losses: each one's error E, and the −∂E/∂out that starts the backward pass.

Each loss is given twice, so that the two can check each other: in plain NumPy for the closed form,
and as the formulas that a course writes. Arrays have a row per output and a column per pattern.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .. import losses, ops
from ..sheet.expressions import SHARE_OVER, Expr, OpCall, OutputCount, ratio, times
from ..support.tables import Array
from .transfers import log_softmax, logistic


class AtOutputs(NamedTuple):
    """This is what the closed form of a loss returns."""

    errors: Array  # (patterns,)
    upstream: Array  # (outputs, patterns): −∂E/∂out


class OnProbabilities(NamedTuple):
    """This is a loss of the form −Σ [a·log p + b·log(1 − p)], with a and b as functions of d.

    log_losses.py works it out.
    """

    a: Callable[[Array], Array]
    b: Callable[[Array], Array]


class Signal(NamedTuple):
    """This is −∂E/∂out = factor·(first − second). A course with the other sign swaps the two."""

    factor: Expr
    first: Expr
    second: Expr = 0.0


class WrittenLoss(NamedTuple):
    """This is a loss as a course writes it. `count` is the number of outputs."""

    term: Callable[[Expr, Expr], Expr]  # (d, out): what one output adds to the sum
    whole: Callable[[Expr, OutputCount], Expr]  # (that sum, count): the error
    signal: Callable[[Expr, Expr, OutputCount], Signal]  # (d, out, count)


class OutputRule(NamedTuple):
    """This is all that the teaching tools know of the function `name` in losses.py."""

    name: str
    closed_form: Callable[[Array, Array], AtOutputs] | OnProbabilities  # of (out, d)
    written: WrittenLoss
    partner: str = ""  # for a loss on probabilities: the activation whose f′ it cancels
    squash_name: str = ""  # for a loss on logits: the activation that makes probabilities of them
    takes_index: bool = False  # the target may be the index of the right class

    def term(self, d: Expr, out: Expr) -> Expr:
        """Return the formula of what one output adds. For a loss on logits, `out` is p."""
        return self.written.term(d, out)

    def whole(self, summed: Expr, count: OutputCount) -> Expr:
        """Return the formula of the error, given the sum of those terms over `count` outputs."""
        return self.written.whole(summed, count)

    def signal(self, d: Expr, out: Expr, count: OutputCount, sign: int) -> Expr:
        """Return the formula of −∂E/∂out if `sign` is 1, and of +∂E/∂out if it is −1."""
        factor, first, second = self.written.signal(d, out, count)
        if second == 0:
            return times(factor, first if sign > 0 else ops.neg(first))
        return times(factor, ops.sub(first, second) if sign > 0 else ops.sub(second, first))


def output_rule(loss: object) -> OutputRule:
    """Return the rule for one of the functions in losses.py, and refuse any other function."""
    for name, rule in OUTPUT_RULES.items():
        if loss is getattr(losses, name):
            return rule
    raise ValueError(
        f"there is no closed form for the loss {getattr(loss, '__name__', loss)!r}: give one of "
        f"the functions losses.{', losses.'.join(OUTPUT_RULES)}, or check your own with "
        "tg.gradcheck(model, X, D, loss=...)"
    )


# These are the closed forms.


def _squared_error(out: Array, d: Array) -> AtOutputs:
    """E = ½ Σ (d − out)²."""
    miss = d - out
    return AtOutputs(errors=0.5 * (miss * miss).sum(axis=0), upstream=miss)


def _sum_of_squares(out: Array, d: Array) -> AtOutputs:
    """E = Σ (d − out)²."""
    miss = d - out
    return AtOutputs(errors=(miss * miss).sum(axis=0), upstream=2.0 * miss)


def _mse(out: Array, d: Array) -> AtOutputs:
    """E is the mean of (d − out)² over the outputs."""
    miss = d - out
    return AtOutputs(errors=(miss * miss).mean(axis=0), upstream=2.0 * miss / len(out))


def _cross_entropy(logit: Array, d: Array) -> AtOutputs:
    """E = −Σ d·log p, where p is the softmax of the logits."""
    log_p = log_softmax(logit)
    return AtOutputs(errors=-(d * log_p).sum(axis=0), upstream=d - np.exp(log_p))


def _binary_cross_entropy(logit: Array, d: Array) -> AtOutputs:
    """E is the mean of −d·log p − (1 − d)·log(1 − p), where p is the sigmoid of each logit."""
    terms = d * np.logaddexp(0.0, -logit) + (1.0 - d) * np.logaddexp(0.0, logit)
    miss = d * logistic(-logit) - (1.0 - d) * logistic(logit)  # d − p, with no digits lost
    return AtOutputs(errors=terms.mean(axis=0), upstream=miss / len(logit))


def _hinge(score: Array, d: Array) -> AtOutputs:
    """E is the mean of max(0, 1 − d·score), where d is 1 or −1."""
    shortfall = 1.0 - d * score
    return AtOutputs(
        errors=np.maximum(shortfall, 0.0).mean(axis=0),
        upstream=np.where(shortfall > 0, d, 0.0) / len(score),
    )


# These are pieces of the written forms.


def _squared_miss(d: Expr, out: Expr) -> Expr:
    return (d - out) ** 2.0


def _d_log_p(d: Expr, p: Expr) -> Expr:
    """Return d·log p, which is 0 where d is 0."""
    return OpCall(ops.xlogy, (d, p))


def _logs_of_both_classes(d: Expr, p: Expr) -> Expr:
    return _d_log_p(d, p) + _d_log_p(1.0 - d, 1.0 - p)


def _over(d: Expr, p: Expr) -> Expr:
    """Return d / p, which is 0 where d is 0, even if p has rounded to 0."""
    return OpCall(SHARE_OVER, (d, p))


def _mean(summed: Expr, count: OutputCount) -> Expr:
    return times(ratio(1.0, count), summed)


OUTPUT_RULES = {
    rule.name: rule
    for rule in (
        OutputRule(
            "squared_error",
            _squared_error,
            WrittenLoss(
                term=_squared_miss,
                whole=lambda summed, count: times(ratio(1.0, 2.0), summed),
                signal=lambda d, out, count: Signal(1.0, d, out),
            ),
        ),
        OutputRule(
            "log_loss",
            OnProbabilities(a=lambda d: d, b=lambda d: 1.0 - d),
            WrittenLoss(
                term=_logs_of_both_classes,
                whole=lambda summed, count: -summed,
                signal=lambda d, p, count: Signal(1.0, _over(d, p), _over(1.0 - d, 1.0 - p)),
            ),
            partner="sigmoid",
        ),
        OutputRule(
            "negative_log_likelihood",
            OnProbabilities(a=lambda d: d, b=np.zeros_like),
            WrittenLoss(
                term=_d_log_p,
                whole=lambda summed, count: -summed,
                signal=lambda d, p, count: Signal(1.0, _over(d, p)),
            ),
            partner="softmax",
            takes_index=True,
        ),
        OutputRule(
            "cross_entropy",
            _cross_entropy,
            WrittenLoss(
                term=_d_log_p,
                whole=lambda summed, count: -summed,
                signal=lambda d, p, count: Signal(1.0, d, p),
            ),
            squash_name="softmax",
            takes_index=True,
        ),
        OutputRule(
            "binary_cross_entropy",
            _binary_cross_entropy,
            WrittenLoss(
                term=_logs_of_both_classes,
                whole=lambda summed, count: -_mean(summed, count),
                signal=lambda d, p, count: Signal(ratio(1.0, count), d, p),
            ),
            squash_name="sigmoid",
        ),
        OutputRule(
            "mse",
            _mse,
            WrittenLoss(
                term=_squared_miss,
                whole=_mean,
                signal=lambda d, out, count: Signal(ratio(2.0, count), d, out),
            ),
        ),
        OutputRule(
            "sum_of_squares",
            _sum_of_squares,
            WrittenLoss(
                term=_squared_miss,
                whole=lambda summed, count: summed,
                signal=lambda d, out, count: Signal(2.0, d, out),
            ),
        ),
        OutputRule(
            "hinge",
            _hinge,
            WrittenLoss(
                term=lambda d, score: ops.maximum(0.0, 1.0 - d * score),
                whole=_mean,
                signal=lambda d, score, count: Signal(
                    ratio(1.0, count), d * ops.step(1.0 - d * score)
                ),
            ),
        ),
    )
}
