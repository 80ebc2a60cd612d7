"""Losses for one pattern. `out` and `d` are each one number or a sequence of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from . import ops
from .core.functions import dot, logsumexp, mean, take, total
from .core.probabilities import exact_log_of_complement, exact_logs, is_sigmoid, is_softmax
from .engine import Value
from .support.sequences import flat_items
from .support.tables import Array, Mask

__all__ = [
    "binary_cross_entropy",
    "cross_entropy",
    "hinge",
    "log_loss",
    "mse",
    "negative_log_likelihood",
    "squared_error",
    "sum_of_squares",
]

_NOT_A_PROBABILITY = "{} needs probabilities (for logits, use losses.{}): numbers from 0 to 1"


TargetTest = Callable[[Array, int], Mask]
Loss = Callable[..., Value | float]  # loss(out, d), for one pattern
SameLoss = TypeVar("SameLoss", bound=Loss)


class Facts(NamedTuple):
    """What other parts need to know of a loss.

    `wrong_targets(D, outputs)` marks the cells that the loss would refuse in rows of targets, for a
    model with so many outputs. So `fit` can name a bad row before any weight has moved.
    """

    takes_logits: bool  # or else the outputs imitate the targets
    wrong_targets: TargetTest | None  # None if any number will do


FACTS: dict[Callable[..., Any], Facts] = {}


def facts_of(loss: object) -> Facts | None:
    """The facts about one of the losses here, and None for a user's own."""
    return next((facts for known, facts in FACTS.items() if known is loss), None)


def _loss(
    wrong_targets: TargetTest | None = None, *, takes_logits: bool = False
) -> Callable[[SameLoss], SameLoss]:
    def declared(loss: SameLoss) -> SameLoss:
        FACTS[loss] = Facts(takes_logits, wrong_targets)
        return loss

    return declared


def _from_0_to_1(D: Array, outputs: int) -> Mask:
    return (D < 0) | (D > 1)


def _class_index_or_from_0_to_1(D: Array, outputs: int) -> Mask:
    if D.shape[1] == 1 < outputs:
        return ~np.isin(D, np.arange(outputs))
    return _from_0_to_1(D, outputs)


def _plus_or_minus_1(D: Array, outputs: int) -> Mask:
    return ~np.isin(D, (-1, 1))


@_loss()
def squared_error(out: Any, d: Any) -> Any:
    """The article's E_p = ½ Σ (d − o)².

    >>> squared_error([1, 2], [0, 0])
    2.5
    """
    misses = _misses(out, d, "squared_error")
    return 0.5 * dot(misses, misses)


@_loss()
def sum_of_squares(out: Any, d: Any) -> Any:
    """Σ (d − o)², with no ½, so that its gradient is twice that of `squared_error`.

    >>> sum_of_squares([1, 2], [0, 0])
    5.0
    """
    misses = _misses(out, d, "sum_of_squares")
    return dot(misses, misses)


@_loss()
def mse(out: Any, d: Any) -> Any:
    """The mean of (d − o)² over the outputs."""
    misses = _misses(out, d, "mse")
    return dot(misses, misses) / len(misses)


@_loss(_class_index_or_from_0_to_1, takes_logits=True)
def cross_entropy(logits: Any, index: Any) -> Any:
    """−log softmax(logits)[index], for a class index that counts from 0.

    >>> cross_entropy([800, 0], 1)
    800.0
    """
    logits, indices = flat_items(logits, "cross_entropy"), flat_items(index, "cross_entropy")
    _refuse_probabilities(logits, "cross_entropy")
    if len(logits) < 2:
        raise ValueError(
            "cross_entropy needs one logit per class; for one output, use binary_cross_entropy"
        )
    if len(indices) != 1:
        raise ValueError(
            f"cross_entropy needs one class index, not {len(indices)} targets: "
            "turn one-hot rows into indices with argmax"
        )
    right = _of_class(logits, indices[0], f"cross_entropy has {len(logits)} logits")
    # Subtracting first keeps a small loss from being lost beside large logits.
    return logsumexp([logit - right for logit in logits])


@_loss(_from_0_to_1, takes_logits=True)
def binary_cross_entropy(logit: Any, d: Any) -> Any:
    """−d·log σ(z) − (1 − d)·log(1 − σ(z)), for d from 0 to 1; the mean over several outputs.

    Give it the logit z, from a linear output, and not a probability: that is `log_loss`.
    """
    terms, pairs = [], _pairs(logit, d, "binary_cross_entropy")
    _refuse_probabilities([z for z, _ in pairs], "binary_cross_entropy")
    for z, target in pairs:
        other = _complement(target, "binary_cross_entropy needs a target from 0 to 1")
        terms.append(target * ops.softplus(ops.neg(z)) + other * ops.softplus(z))
    return terms[0] if len(terms) == 1 else mean(terms)


@_loss(_from_0_to_1)
def log_loss(p: Any, d: Any) -> Any:
    """−Σ [d·log p + (1 − d)·log(1 − p)], for sigmoid outputs p and targets d from 0 to 1.

    >>> from tinygrad_edu import Value
    >>> log_loss(Value(800).sigmoid(), 0).data  # although p has rounded to 1
    800.0
    """
    pairs, terms = _pairs(p, d, "log_loss"), []
    for (out, target), log_p in zip(pairs, exact_logs([out for out, _ in pairs])):
        other = _complement(target, "log_loss needs a target from 0 to 1")
        if log_p is not None:
            terms += [_times(target, log_p), _times(other, exact_log_of_complement(out))]
            continue
        rest = _complement(out, _NOT_A_PROBABILITY.format("log_loss", "binary_cross_entropy"))
        near_one = ops.log1p(-ops.minimum(out, 0.5))  # 1 − p would round a tiny p away
        terms.append(_times_log(target, out))
        terms.append(ops.where(out - 0.5, _times_log(other, rest), other * near_one))
    return 0.0 - total(terms)


@_loss(_class_index_or_from_0_to_1)
def negative_log_likelihood(p: Any, d: Any) -> Any:
    """−Σ d·log p, for softmax outputs p. `d` is a class index, or one target per output.

    >>> from tinygrad_edu import Value, softmax
    >>> negative_log_likelihood(softmax([Value(800), Value(0)]), 1).data
    800.0
    """
    name = "negative_log_likelihood"
    outs, targets = flat_items(p, name), flat_items(d, name)
    logs = exact_logs(outs)
    for out in (out for out, log_p in zip(outs, logs) if log_p is None):
        _complement(out, _NOT_A_PROBABILITY.format(name, "cross_entropy"))
    if len(targets) == 1 < len(outs):
        logs = [_times_log(1.0, out) if log_p is None else log_p for out, log_p in zip(outs, logs)]
        return 0.0 - _of_class(logs, targets[0], f"{name} has {len(outs)} outputs")
    require_same_shape(shape_of(p), shape_of(d), name)
    terms = []
    for (out, target), log_p in zip(_pairs(outs, targets, name), logs):
        _complement(target, f"{name} needs a target from 0 to 1")
        terms.append(_times_log(target, out) if log_p is None else _times(target, log_p))
    return 0.0 - total(terms)


@_loss(_plus_or_minus_1, takes_logits=True)
def hinge(score: Any, d: Any) -> Any:
    """max(0, 1 − d·score), for d = ±1; the mean over several outputs."""
    terms = []
    for s, target in _pairs(score, d, "hinge"):
        off = abs(ops.absolute(target) - 1.0)
        _require(-off, target, "hinge needs a target of -1 or 1 (for 0 and 1, use 2*d - 1)")
        terms.append(ops.relu(1.0 - ops.mul(target, s)))
    return terms[0] if len(terms) == 1 else mean(terms)


def shape_of(numbers: Any) -> tuple[int, ...]:
    """An array's shape, or that of nested lists as far as their items are alike."""
    if isinstance(numbers, (list, tuple)):
        inner = set(map(shape_of, numbers))
        return len(numbers), *(inner.pop() if len(inner) == 1 else ())
    return tuple(numbers.shape) if getattr(numbers, "ndim", 0) else ()


def require_same_shape(out: tuple[int, ...], d: tuple[int, ...], taker: str) -> None:
    """Flat targets suit outputs of any shape, but a transposed table would be paired wrongly."""
    if min(len(out), len(d)) > 1 and [n for n in out if n != 1] != [n for n in d if n != 1]:
        raise ValueError(f"{taker} has outputs of shape {out}, but targets of {d}")


def index_hint(has_softmax: bool) -> str:
    """The way on, where one target is given for several outputs."""
    loss = "negative_log_likelihood" if has_softmax else "cross_entropy"
    return f"; for a class index, use losses.{loss}"


def _misses(out: Any, d: Any, taker: str) -> list[Any]:
    return [ops.sub(target, output) for output, target in _pairs(out, d, taker)]


def _pairs(out: Any, d: Any, taker: str) -> list[tuple[Any, Any]]:
    outputs, targets = flat_items(out, taker), flat_items(d, taker)
    if len(outputs) > 1 and outputs is not out and targets is not d:  # neither is a flat list
        require_same_shape(shape_of(out), shape_of(d), taker)
    if len(outputs) != len(targets) or not outputs:
        hint = index_hint(any(map(is_softmax, outputs[:1]))) * (len(targets) == 1)
        raise ValueError(
            f"{taker} needs one target per output, but has {len(outputs)} outputs "
            f"and {len(targets)} targets{hint}"
        )
    return list(zip(outputs, targets))


def _of_class(items: list[Any], index: Any, context: str) -> Any:
    try:
        return take(items, index)
    except IndexError:
        raise IndexError(
            f"{context}, so the class index must be a whole number from 0 to {len(items) - 1}, "
            f"not {index:g}"
        ) from None


def _times(weight: Any, log_p: Any) -> Any:
    """weight·log p, which is 0 for a weight of 0, even if p is 0 too."""
    return 0.0 if type(weight) in (float, int) and weight == 0 else ops.mul(weight, log_p)


def _times_log(weight: Any, p: Any) -> Any:
    """Likewise, from p itself."""
    return ops.xlogy(weight, ops.where(ops.maximum(weight, p), p, 1.0))


def _refuse_probabilities(outs: list[Any], taker: str) -> None:
    # One softmax makes all the outputs, so it is enough to look at the first.
    if any(map(is_softmax, outs[:1])):
        source, right = "softmax", "negative_log_likelihood"
    elif any(map(is_sigmoid, outs)):
        source, right = "sigmoid", "log_loss"
    else:
        return
    raise ValueError(
        f"{taker} takes logits, but this is the output of a {source}, which would be squashed "
        f"twice: use losses.{right}, or a linear output"
    )


def _complement(x: Any, rule: str) -> Any:
    """1 − x, for an x from 0 to 1."""
    rest = ops.sub(1.0, x)
    _require(ops.mul(x, rest), x, rule)
    return rest


def _require(margin: Any, target: Any, rule: str) -> None:
    """Refuse a number whose margin is negative. An op does it, since `jit` cannot replay an if."""
    try:
        ops.sqrt(margin)
    except ValueError:
        raise ValueError(f"{rule}, not {target:g}") from None
