"""Each loss in closed form: its error, and where the backward pass starts.

Arrays have a row per output and a column per pattern. The *blame* on an output is −∂E/∂out.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .transfers import log_softmax, logistic


class OutputRule(NamedTuple):
    """`rule(out, d)` gives each pattern's error and each output's blame.

    A loss on probabilities is −Σ [a·log p + b·log(1 − p)]. Its `rule` gives a and b, so that the
    closed form can cancel the 1/p against f′. In the texts, @d is the target, @o the output, @p the
    probability that a logit stands for, and @k the number of outputs.
    """

    name: str
    rule: Callable[[Any, Any], tuple[Any, Any]]
    error_text: tuple[str, str]  # a factor, and the term that is summed over the outputs
    blame_text: tuple[str, str, str]  # factor · (first − second)
    partner: str = ""  # for a loss on probabilities: the activation whose f′ cancels
    squash: Callable[[Any], Any] | None = None  # for a loss on logits: what makes p of them
    squash_text: str = ""
    takes_index: bool = False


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
        OutputRule("squared_error", _squared_error, ("½ ", "(@d − @o)^{2}"), ("", "@d", "@o")),
        OutputRule(
            "log_loss",
            lambda p, d: (d, 1.0 - d),
            ("−", "(@d · log(@o) + (1 − @d) · log(1 − @o))"),
            ("", "@d / @o", "(1 − @d) / (1 − @o)"),
            partner="sigmoid",
        ),
        OutputRule(
            "negative_log_likelihood",
            lambda p, d: (d, 0.0 * d),
            ("−", "@d · log(@o)"),
            ("", "@d / @o", ""),
            partner="softmax",
            takes_index=True,
        ),
        OutputRule(
            "cross_entropy",
            _cross_entropy,
            ("−", "@d · log(@p)"),
            ("", "@d", "@p"),
            squash=lambda logit: np.exp(log_softmax(logit)),
            squash_text="softmax",
            takes_index=True,
        ),
        OutputRule(
            "binary_cross_entropy",
            _binary_cross_entropy,
            ("−(1/@k) ", "(@d · log(@p) + (1 − @d) · log(1 − @p))"),
            ("(1/@k) · ", "@d", "@p"),
            squash=logistic,
            squash_text="sigmoid",
        ),
        OutputRule("mse", _mse, ("(1/@k) ", "(@d − @o)^{2}"), ("(2/@k) · ", "@d", "@o")),
        OutputRule("sum_of_squares", _sum_of_squares, ("", "(@d − @o)^{2}"), ("2 · ", "@d", "@o")),
        OutputRule(
            "hinge",
            _hinge,
            ("(1/@k) ", "max(0, 1 − @d · @o)"),
            ("(1/@k) · ", "@d · step(1 − @d · @o)", ""),
        ),
    )
}
