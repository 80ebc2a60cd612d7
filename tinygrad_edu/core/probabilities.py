"""These functions find the exact log of a probability that has been rounded to 0 or 1.

σ(800) rounds to 1, so log(1 − σ(800)) would be log 0. But the graph still has the logit 800 that
the probability came from, and the log can be computed from that:

    log σ(z) = −softplus(−z)        log(1 − σ(z)) = −softplus(z)
    log softmax(z)ᵢ = zᵢ − logsumexp(z)
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeGuard

from .. import ops
from ..engine import Operand, Value


class _Denominator(NamedTuple):
    """This is the sum Σ exp(zⱼ), which all the outputs of one softmax share."""

    term_ids: set[int]  # the `id` of each exp(zⱼ)
    log: Value


def exact_logs(ps: Sequence[Operand]) -> list[Value | None]:
    """Return log p for each p that a sigmoid or a softmax made, and None for each other p."""
    denominators: dict[int, _Denominator] = {}  # by `id`: each is studied once, not once per class
    logs: list[Value | None] = []
    for p in ps:
        log_p = _log_from_logits(p, denominators)
        logs.append(None if log_p is None else ops.known_log(p, log_p))
    return logs


def _log_from_logits(p: Operand, denominators: dict[int, _Denominator]) -> Value | None:
    if is_sigmoid(p):
        return -ops.softplus(-p.inputs[0])
    if not (isinstance(p, Value) and p.op is ops.div):
        return None
    numerator, divisor = p.inputs
    if id(divisor) not in denominators and is_softmax(p):
        terms = terms_of_sum(divisor)
        denominators[id(divisor)] = _Denominator(set(map(id, terms)), _log_of_sum(terms))
    denominator = denominators.get(id(divisor))
    if denominator is None or id(numerator) not in denominator.term_ids:
        return None
    return numerator.inputs[0] - denominator.log


def exact_log_of_complement(p: Operand) -> Value | None:
    """Return log(1 − p) if a sigmoid or a softmax made `p`, and None otherwise."""
    if is_sigmoid(p):
        return ops.known_log(1.0 - p, -ops.softplus(p.inputs[0]))
    if is_softmax(p):
        # One output of a softmax is a sigmoid: p = σ(its logit − logsumexp(the other logits)).
        numerator, divisor = p.inputs
        others = terms_of_sum(divisor)
        position = next(i for i, term in enumerate(others) if term is numerator)
        del others[position]
        return -ops.softplus(numerator.inputs[0] - _log_of_sum(others))
    return None


def is_sigmoid(p: object) -> TypeGuard[Value]:
    """Tell whether `p` is a node that a sigmoid made."""
    return isinstance(p, Value) and p.op is ops.sigmoid


def is_softmax(p: object) -> TypeGuard[Value]:
    """Tell whether `p` is a node of the form exp(z) / (exp(z) + other exps)."""
    if not (isinstance(p, Value) and p.op is ops.div):
        return False
    numerator, divisor = p.inputs
    if numerator.op is not ops.exp:
        return False
    terms = terms_of_sum(divisor)
    has_numerator = any(term is numerator for term in terms)
    return len(terms) > 1 and has_numerator and all(term.op is ops.exp for term in terms)


def terms_of_sum(divisor: Value) -> list[Value]:
    """Return the terms of a sum of exps, whether `tg.total` or Python's `sum` added them up."""
    terms = []
    pending = [divisor]
    while pending:
        node = pending.pop()
        if node.op is ops.total or (node.op is ops.add and node.inputs[1].op is ops.exp):
            pending += reversed(node.inputs)
        elif not (node.is_constant and node.data == 0.0):  # `sum` starts from a 0
            terms.append(node)
    return terms


def _log_of_sum(exps: Sequence[Value]) -> Value:
    """Return log Σ exp(zⱼ), computed from the logits zⱼ under these exps."""
    return ops.logsumexp(*[node.inputs[0] for node in exps])
