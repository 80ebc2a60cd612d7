"""A loss says how wrong the outputs `out` are for one pattern, whose targets are `d`.

Each is one number, or a sequence of them. The result is a Value if any of them is, and a float if
not. That depends on the data, so its type is given as `Any`.

Any function `loss(out, d)` can be given to `fit`. The losses here choose with ops, such as `where`
and `minimum`, and never with an `if` on a number, so that `jit` can record them once for all rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, SupportsFloat, TypeVar

import numpy as np

from . import ops
from .core.functions import dot, logsumexp, mean, take, total
from .core.probabilities import exact_log_of_complement, exact_logs, is_sigmoid, is_softmax
from .engine import Operand, Value, binary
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

Numbers = Value | SupportsFloat | Iterable["Numbers"]  # one number, or a sequence of any shape
Loss = Callable[..., Operand]  # it is called as loss(out, d)
SomeLoss = TypeVar("SomeLoss", bound=Loss)


# Each loss below starts with `@_register(…)`, which tells the rest of the package two facts.


class Facts(NamedTuple):
    """This is what `fit` and the plots need to know of a loss."""

    # True if the outputs are logits or scores, and False if they should come close to the targets.
    takes_logits: bool
    # Given the targets of all the rows and the number of outputs, this marks each target that the
    # loss would refuse. So `fit` can name a bad row before it starts. None allows any number.
    wrong_targets: Callable[[Array, int], Mask] | None


FACTS: dict[Loss, Facts] = {}


def facts_of(loss: object) -> Facts | None:
    """Return the facts about one of the losses here, and None for a user's own."""
    for known, facts in FACTS.items():  # a user's loss may not be hashable
        if known is loss:
            return facts
    return None


def _register(
    *, takes_logits: bool = False, wrong_targets: Callable[[Array, int], Mask] | None = None
) -> Callable[[SomeLoss], SomeLoss]:
    def decorator(loss: SomeLoss) -> SomeLoss:
        FACTS[loss] = Facts(takes_logits, wrong_targets)
        return loss

    return decorator


def _not_from_0_to_1(D: Array, nout: int) -> Mask:
    return (D < 0) | (D > 1)


def _not_a_class(D: Array, nout: int) -> Mask:
    """A class is given by its index, or else by a target from 0 to 1 for each output."""
    if D.shape[1] == 1 and nout > 1:
        return ~np.isin(D, np.arange(nout))
    return _not_from_0_to_1(D, nout)


def _not_plus_or_minus_1(D: Array, nout: int) -> Mask:
    return ~np.isin(D, (-1, 1))


# These are the losses.


@_register()
def squared_error(out: Numbers, d: Numbers) -> Any:
    """Return the article's E_p = ½ Σ (d − o)², over the outputs `out` and their targets `d`.

    >>> squared_error([1, 2], [0, 0])
    2.5
    """
    errors = _errors(out, d, "squared_error")
    return 0.5 * dot(errors, errors)


@_register()
def sum_of_squares(out: Numbers, d: Numbers) -> Any:
    """Return Σ (d − o)². It has no ½, so its gradient is twice that of `squared_error`.

    >>> sum_of_squares([1, 2], [0, 0])
    5.0
    """
    errors = _errors(out, d, "sum_of_squares")
    return dot(errors, errors)


@_register()
def mse(out: Numbers, d: Numbers) -> Any:
    """Return the mean of (d − o)² over the outputs."""
    errors = _errors(out, d, "mse")
    return dot(errors, errors) / len(errors)


@_register(takes_logits=True, wrong_targets=_not_a_class)
def cross_entropy(logits: Numbers, index: Numbers) -> Any:
    """Return −log softmax(logits)[index], for a class index that counts from 0.

    >>> cross_entropy([800, 0], 1)
    800.0
    """
    scores = flat_items(logits, "cross_entropy")
    indices = flat_items(index, "cross_entropy")
    _refuse_probabilities(scores, "cross_entropy")
    if len(scores) < 2:
        raise ValueError(
            "cross_entropy needs one logit per class; for one output, use binary_cross_entropy"
        )
    if len(indices) != 1:
        raise ValueError(
            f"cross_entropy needs one class index, not {len(indices)} targets: "
            "turn one-hot rows into indices with argmax"
        )
    right_score = _take_class(scores, indices[0], f"cross_entropy has {len(scores)} logits")
    # This is logsumexp(scores) − right_score, but in that order a small loss would round to 0.
    return logsumexp([score - right_score for score in scores])


@_register(takes_logits=True, wrong_targets=_not_from_0_to_1)
def binary_cross_entropy(logit: Numbers, d: Numbers) -> Any:
    """Return −d·log σ(z) − (1 − d)·log(1 − σ(z)), for d from 0 to 1, averaged over the outputs.

    Give it the logit z, from a linear output, and not a probability: that is `log_loss`.
    """
    logits, targets = _matched(logit, d, "binary_cross_entropy")
    _refuse_probabilities(logits, "binary_cross_entropy")
    terms = []
    for z, target in zip(logits, targets):
        one_minus_d = _one_minus(target, "binary_cross_entropy needs a target from 0 to 1")
        # −log σ(z) is softplus(−z), and −log(1 − σ(z)) is softplus(z). Neither can overflow.
        terms.append(target * ops.softplus(ops.neg(z)) + one_minus_d * ops.softplus(z))
    return _average(terms)


@_register(wrong_targets=_not_from_0_to_1)
def log_loss(p: Numbers, d: Numbers) -> Any:
    """Return −Σ [d·log p + (1 − d)·log(1 − p)], for sigmoid outputs p and targets d from 0 to 1.

    >>> from tinygrad_edu import Value
    >>> log_loss(Value(800).sigmoid(), 0).data  # although p has rounded to 1
    800.0
    """
    outs, targets = _matched(p, d, "log_loss")
    terms = []
    for out, target, log_p in zip(outs, targets, exact_logs(outs)):
        one_minus_d = _one_minus(target, "log_loss needs a target from 0 to 1")
        if log_p is not None:  # a sigmoid or a softmax made p, so its logits give exact logs
            terms.append(_times(target, log_p))
            log_one_minus_p = exact_log_of_complement(out)
            assert log_one_minus_p is not None
            terms.append(_times(one_minus_d, log_one_minus_p))
        else:
            one_minus_p = _one_minus(out, _needs_probabilities("log_loss", "binary_cross_entropy"))
            log_for_small_p = ops.log1p(-ops.minimum(out, 0.5))  # 1 − p would lose a tiny p
            terms.append(_times_log(target, out))
            above_half = out - 0.5  # `where` asks whether this is positive
            for_large_p = _times_log(one_minus_d, one_minus_p)
            terms.append(ops.where(above_half, for_large_p, one_minus_d * log_for_small_p))
    return 0.0 - total(terms)  # plain negation would make a perfect score −0.0


@_register(wrong_targets=_not_a_class)
def negative_log_likelihood(p: Numbers, d: Numbers) -> Any:
    """Return −Σ d·log p, for softmax outputs p. `d` is a class index, or one target per output.

    >>> from tinygrad_edu import Value, softmax
    >>> negative_log_likelihood(softmax([Value(800), Value(0)]), 1).data
    800.0
    """
    name = "negative_log_likelihood"
    outs = flat_items(p, name)
    targets = flat_items(d, name)
    logs = exact_logs(outs)  # there is a None for each p that no softmax or sigmoid made
    for out, log_p in zip(outs, logs):
        if log_p is None:
            _one_minus(out, _needs_probabilities(name, "cross_entropy"))  # only for its check

    if len(targets) == 1 and len(outs) > 1:  # `d` is a class index
        all_logs = [_times_log(1.0, out) if log is None else log for out, log in zip(outs, logs)]
        return 0.0 - _take_class(all_logs, targets[0], f"{name} has {len(outs)} outputs")

    require_same_shape(shape_of(p), shape_of(d), name)
    _require_one_target_each(outs, targets, name)
    terms = []
    for out, target, log_p in zip(outs, targets, logs):
        _one_minus(target, f"{name} needs a target from 0 to 1")  # only for its check
        terms.append(_times_log(target, out) if log_p is None else _times(target, log_p))
    return 0.0 - total(terms)


@_register(takes_logits=True, wrong_targets=_not_plus_or_minus_1)
def hinge(score: Numbers, d: Numbers) -> Any:
    """Return max(0, 1 − d·score), for d = ±1, averaged over the outputs."""
    scores, targets = _matched(score, d, "hinge")
    requirement = "hinge needs a target of -1 or 1 (for 0 and 1, use 2*d - 1)"
    terms = []
    for out, target in zip(scores, targets):
        distance_from_1 = abs(ops.absolute(target) - 1.0)
        _require_not_negative(-distance_from_1, target, requirement)
        terms.append(ops.relu(1.0 - ops.mul(target, out)))
    return _average(terms)


# These helpers pair each output with its target.


def _errors(out: Numbers, d: Numbers, caller: str) -> list[Operand]:
    """Return d − o for each output."""
    outs, targets = _matched(out, d, caller)
    errors: list[Operand] = []
    for output, target in zip(outs, targets):
        if isinstance(output, Value):  # this makes the same node as `ops.sub`, in half the time
            errors.append(binary(ops.sub, target, output))
        else:
            errors.append(ops.sub(target, output))
    return errors


def _matched(out: Numbers, d: Numbers, caller: str) -> tuple[list[Operand], list[Operand]]:
    """Return the outputs and the targets as two flat lists, which must be of one length."""
    outs = flat_items(out, caller)
    targets = flat_items(d, caller)
    one_was_flat = outs is out or targets is d  # `flat_items` returns a flat list as it is
    if len(outs) > 1 and not one_was_flat:
        require_same_shape(shape_of(out), shape_of(d), caller)
    _require_one_target_each(outs, targets, caller)
    return outs, targets


def _require_one_target_each(outs: list[Operand], targets: list[Operand], caller: str) -> None:
    if len(outs) != len(targets) or not outs:
        message = (
            f"{caller} needs one target per output, but has {len(outs)} outputs "
            f"and {len(targets)} targets"
        )
        if len(targets) == 1:
            message += index_hint(has_softmax=bool(outs) and is_softmax(outs[0]))
        raise ValueError(message)


def shape_of(numbers: object) -> tuple[int, ...]:
    """Return an array's shape, or that of nested lists as far down as their items are alike.

    >>> shape_of([[1, 2, 3], [4, 5, 6]]), shape_of([[1, 2, 3], [4]]), shape_of(7)
    ((2, 3), (2,), ())
    """
    if not isinstance(numbers, (list, tuple)):
        return tuple(getattr(numbers, "shape", ()))
    item_shapes = {shape_of(item) for item in numbers}
    if len(item_shapes) == 1:
        return (len(numbers), *item_shapes.pop())
    return (len(numbers),)


def require_same_shape(out: tuple[int, ...], d: tuple[int, ...], caller: str) -> None:
    """Refuse a table of targets whose shape is not the outputs', such as a transposed one."""
    if len(out) <= 1 or len(d) <= 1:  # a flat sequence suits any shape
        return
    if [size for size in out if size != 1] != [size for size in d if size != 1]:
        raise ValueError(f"{caller} has outputs of shape {out}, but targets of {d}")


def index_hint(has_softmax: bool) -> str:
    """Return the advice for someone who gave one target for several outputs."""
    loss = "negative_log_likelihood" if has_softmax else "cross_entropy"
    return f"; for a class index, use losses.{loss}"


# These helpers do the arithmetic, and check its range.


def _average(terms: Sequence[Operand]) -> Operand:
    """Return the mean. A lone term is returned as it is, which keeps its graph small."""
    return terms[0] if len(terms) == 1 else mean(terms)


def _take_class(items: Sequence[Operand], index: Operand, error_start: str) -> Operand:
    """Return the item for the class with this index."""
    try:
        return take(items, index)
    except IndexError:
        raise IndexError(
            f"{error_start}, so the class index must be a whole number from 0 to "
            f"{len(items) - 1}, not {index:g}"
        ) from None


def _times(weight: Operand, log_p: Operand) -> Operand:
    """Return weight·log p. That is 0 for a plain weight of 0, even if log p is −inf."""
    if type(weight) in (float, int) and weight == 0:
        return 0.0
    return ops.mul(weight, log_p)


def _times_log(weight: Operand, p: Operand) -> Operand:
    """Return weight·log p. If both are 0, it takes log 1 instead, so that every slope is finite."""
    return ops.xlogy(weight, ops.where(ops.maximum(weight, p), p, 1.0))


def _one_minus(x: Operand, requirement: str) -> Operand:
    """Return 1 − x, and refuse an x that is not from 0 to 1."""
    one_minus_x = ops.sub(1.0, x)
    _require_not_negative(ops.mul(x, one_minus_x), x, requirement)
    return one_minus_x


def _require_not_negative(margin: Operand, culprit: Operand, requirement: str) -> None:
    """Raise "requirement, not culprit" if `margin` is negative.

    `jit` cannot record an `if`. But it records a square root, which raises for a negative number.
    """
    try:
        ops.sqrt(margin)
    except ValueError:
        raise ValueError(f"{requirement}, not {culprit:g}") from None


def _needs_probabilities(caller: str, for_logits: str) -> str:
    hint = f"for logits, use losses.{for_logits}"
    return f"{caller} needs probabilities ({hint}): numbers from 0 to 1"


def _refuse_probabilities(outs: list[Operand], caller: str) -> None:
    if outs and is_softmax(outs[0]):  # one softmax makes all the outputs, so the first will do
        source, right_loss = "softmax", "negative_log_likelihood"
    elif any(map(is_sigmoid, outs)):
        source, right_loss = "sigmoid", "log_loss"
    else:
        return
    raise ValueError(
        f"{caller} takes logits, but this is the output of a {source}, which would be squashed "
        f"twice: use losses.{right_loss}, or a linear output"
    )
