"""This is the closed form of a cross-entropy on probabilities: E = −Σ [a·log p + b·log(1 − p)].

Its −∂E/∂p is a/p − b/(1 − p), which is infinite once p has rounded to 0 or 1. But the f′ of a
sigmoid is p·(1 − p), and the two cancel: with a = d and b = 1 − d, δ is just d − p. This file does
that cancelling, and takes the logs from net, so that a saturated output keeps all its digits.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..support.tables import Array
from .transfers import SIGMOID, SOFTMAX, Transfer, log_softmax, logistic, softmax


class LogLoss(NamedTuple):
    """This is the loss at one output layer. Each array has the shape (units, patterns)."""

    errors: Array
    upstream: Array  # the part of −∂E/∂p that has still to go through f′
    direct_delta: Array | None  # the δ from the part in which f′ has cancelled


def log_loss_at(f: Transfer, net: Array, p: Array, a: Array, b: Array) -> LogLoss:
    """Return the loss at a layer whose outputs are p = f(net)."""
    if f is SIGMOID:
        return _at_sigmoid(net, p, a, b)
    if f is SOFTMAX:
        return _at_softmax(net, p, a, b)
    # Nothing cancels here, as in a mean of probabilities.
    upstream = _times(a, 1.0 / p) - _times(b, 1.0 / (1.0 - p))
    return LogLoss(_errors(a, np.log(p), b, np.log1p(-p)), upstream, direct_delta=None)


def _at_sigmoid(net: Array, p: Array, a: Array, b: Array) -> LogLoss:
    """Here δ = a·(1 − p) − b·p, and 1 − p is the sigmoid of −net."""
    log_p = -np.logaddexp(0.0, -net)
    log_1_minus_p = -np.logaddexp(0.0, net)
    delta = a * logistic(-net) - b * p
    return LogLoss(_errors(a, log_p, b, log_1_minus_p), np.zeros_like(a), delta)


def _at_softmax(net: Array, p: Array, a: Array, b: Array) -> LogLoss:
    """Here the terms a·log p give δ = a − p·Σa. Those with b go through f′, but for one."""
    log_p = log_softmax(net)
    log_1_minus_p = np.log1p(-p)
    delta = a - p * a.sum(axis=0)
    upstream = -_times(b, 1.0 / (1.0 - p))
    if b.any():
        # Only the largest p can round to 1. Its 1 − p is the sum of the others, exactly.
        is_top = np.arange(len(net))[:, None] == net.argmax(axis=0)
        log_others = np.where(is_top, -np.inf, log_p)
        log_1_minus_p = np.where(is_top, np.logaddexp.reduce(log_others), log_1_minus_p)
        delta += (b * p * is_top).sum(axis=0) * (softmax(log_others) - is_top)
        upstream = np.where(is_top, 0.0, upstream)
    return LogLoss(_errors(a, log_p, b, log_1_minus_p), upstream, delta)


def _errors(a: Array, log_p: Array, b: Array, log_1_minus_p: Array) -> Array:
    return -_times(a, log_p) - _times(b, log_1_minus_p)


def _times(weight: Array, term: Array) -> Array:
    """Return weight·term, taking 0·inf as 0: a term with no weight has no part in the loss."""
    return np.where(weight == 0, 0.0, weight * term)
