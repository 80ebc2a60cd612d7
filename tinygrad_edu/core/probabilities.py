"""Logs of probabilities that stay exact where a sigmoid or a softmax has rounded to 0 or 1.

The graph still has the scores that the probability came from, and the log is computed from those.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .. import ops
from ..engine import Value


def is_sigmoid(p: Any) -> bool:
    """Whether `p` is a node that a sigmoid made."""
    return isinstance(p, Value) and p.op is ops.sigmoid


def is_softmax(p: Any) -> bool:
    """Whether `p` is a node of the form exp(z) / (exp(z) + other exps)."""
    if not (isinstance(p, Value) and p.op is ops.div and p.inputs[0].op is ops.exp):
        return False
    share, shares = p.inputs[0], terms_of_sum(p.inputs[1])
    return len(shares) > 1 and any(x is share for x in shares) and _are_exps(shares)


def exact_logs(ps: Sequence[Any]) -> list[Any]:
    """log p for each p that a sigmoid or a softmax made, and None for the others."""
    logs: list[Any] = []
    wholes: dict[int, tuple[set[int], Any]] = {}  # once for a whole softmax, not for each class
    for p in ps:
        exact = None
        if is_sigmoid(p):
            exact = -ops.softplus(-p.inputs[0])
        elif isinstance(p, Value) and p.op is ops.div:
            share, whole = p.inputs
            if id(whole) not in wholes and is_softmax(p):
                shares = terms_of_sum(whole)
                wholes[id(whole)] = set(map(id, shares)), _log_of_sum(shares)
            members, log_whole = wholes.get(id(whole), ((), 0.0))
            if id(share) in members:
                exact = share.inputs[0] - log_whole
        logs.append(None if exact is None else ops.known_log(p, exact))
    return logs


def exact_log_of_complement(p: Any) -> Any:
    """log(1 − p) if a sigmoid or a softmax made `p`, and otherwise None."""
    if is_sigmoid(p):
        return ops.known_log(1.0 - p, -ops.softplus(p.inputs[0]))
    if is_softmax(p):
        share, whole = p.inputs
        others = terms_of_sum(whole)
        del others[[x is share for x in others].index(True)]
        return -ops.softplus(share.inputs[0] - _log_of_sum(others))
    return None


def terms_of_sum(whole: Value) -> list[Value]:
    """What a sum adds up, whether `tg.total` or `sum` made it."""
    terms, pending = [], [whole]
    while pending:
        node = pending.pop()
        if node.op is ops.total or (node.op is ops.add and node.inputs[1].op is ops.exp):
            pending += reversed(node.inputs)
        elif not (node.is_constant and node.data == 0.0):
            terms.append(node)
    return terms


def _are_exps(nodes: Sequence[Value]) -> bool:
    return all(node.op is ops.exp for node in nodes)


def _log_of_sum(exps: Sequence[Value]) -> Any:
    return ops.logsumexp(*[node.inputs[0] for node in exps])
