"""Losses for one pattern. `out` and `d` are each one number or a sequence of them."""

from __future__ import annotations

from typing import Any

from . import ops
from .functions import dot, logsumexp, mean, take
from .tables import one_or_many

__all__ = ["binary_cross_entropy", "cross_entropy", "hinge", "mse", "squared_error"]


def squared_error(out: Any, d: Any) -> Any:
    """The article's E_p = ½ Σ (d − o)².

    >>> squared_error([1, 2], [0, 0])
    2.5
    """
    misses = _misses(out, d, "squared_error")
    return 0.5 * dot(misses, misses)


def mse(out: Any, d: Any) -> Any:
    """The mean of (d − o)² over the outputs."""
    misses = _misses(out, d, "mse")
    return dot(misses, misses) / len(misses)


def cross_entropy(logits: Any, index: Any) -> Any:
    """−log softmax(logits)[index], for a class index that counts from 0.

    >>> cross_entropy([800, 0], 1)
    800.0
    """
    logits, indices = one_or_many(logits, "cross_entropy"), one_or_many(index, "cross_entropy")
    if len(logits) < 2:
        raise ValueError(
            "cross_entropy needs one logit per class; for one output, use binary_cross_entropy"
        )
    if len(indices) != 1:
        raise ValueError(
            f"cross_entropy needs one class index, not {len(indices)} targets: "
            "turn one-hot rows into indices with argmax"
        )
    try:
        right = take(logits, indices[0])
    except IndexError:
        raise IndexError(
            f"cross_entropy has {len(logits)} logits, so the class index must be a whole number "
            f"from 0 to {len(logits) - 1}, not {indices[0]:g}"
        ) from None
    # Subtracting first keeps a small loss from being lost beside large logits.
    return logsumexp([logit - right for logit in logits])


def binary_cross_entropy(logit: Any, d: Any) -> Any:
    """−d·log σ(z) − (1 − d)·log(1 − σ(z)), for d from 0 to 1; the mean over several outputs.

    Give it the logit z, from a linear output, and not a probability.
    """
    terms = []
    for z, target in _pairs(logit, d, "binary_cross_entropy"):
        other = ops.sub(1.0, target)
        _require(target * other, target, "binary_cross_entropy needs a target from 0 to 1")
        terms.append(target * ops.softplus(ops.neg(z)) + other * ops.softplus(z))
    return terms[0] if len(terms) == 1 else mean(terms)


def hinge(score: Any, d: Any) -> Any:
    """max(0, 1 − d·score), for d = ±1; the mean over several outputs."""
    terms = []
    for s, target in _pairs(score, d, "hinge"):
        off = abs(ops.absolute(target) - 1.0)
        _require(-off, target, "hinge needs a target of -1 or 1 (for 0 and 1, use 2*d - 1)")
        terms.append(ops.relu(1.0 - ops.mul(target, s)))
    return terms[0] if len(terms) == 1 else mean(terms)


def _misses(out: Any, d: Any, taker: str) -> list[Any]:
    return [ops.sub(target, output) for output, target in _pairs(out, d, taker)]


def _pairs(out: Any, d: Any, taker: str) -> list[tuple[Any, Any]]:
    outputs, targets = one_or_many(out, taker), one_or_many(d, taker)
    if len(outputs) != len(targets) or not outputs:
        hint = "; for a class index, use losses.cross_entropy" if len(targets) == 1 else ""
        raise ValueError(
            f"{taker} needs one target per output, but has {len(outputs)} outputs "
            f"and {len(targets)} targets{hint}"
        )
    return list(zip(outputs, targets))


def _require(margin: Any, target: Any, rule: str) -> None:
    """Refuse a target whose margin is negative. An op does it, since `jit` cannot replay an if."""
    try:
        ops.sqrt(margin)
    except ValueError:
        raise ValueError(f"{rule}, not {target:g}") from None
