"""Ops with many inputs. `dot` takes one vector after the other, and `take` has its index last."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .basic import exp
from .kinks import equals
from .op import BuiltIn, Op


def _dot(*both: float) -> float:
    return sum(map(operator.mul, both, both[len(both) // 2 :]), 0.0)


def _dot_rule(out: Any, *both: Any) -> Sequence[Any]:
    half = len(both) // 2  # each factor's slope is the factor that it is paired with
    return both[half:] + both[:half]


def _logsumexp(*xs: float) -> float:
    if any(map(math.isnan, xs)):
        return math.nan
    *others, top = sorted(xs)
    if math.isinf(top):
        return top
    return top + math.log1p(sum([math.exp(x - top) for x in others]))


def _logsumexp_on_arrays(*xs: Any) -> Any:
    top = functools.reduce(np.maximum, xs)
    others: Any = 0.0
    is_top_found = False  # as for floats, one largest item is left to log1p
    for x in xs:
        others = others + np.where((x == top) & ~np.asarray(is_top_found), 0.0, np.exp(x - top))
        is_top_found = is_top_found | (x == top)
    return np.where(np.isinf(top), top, top + np.log1p(others))


def _logsumexp_rule(out: Any, *xs: Any) -> Sequence[Any]:
    shares = [exp(x - out) for x in xs]
    whole = total(*shares)  # 1, unless the inputs are so large that `out` was rounded
    return [share / whole for share in shares]


def _take(*xs_and_index: float) -> float:
    index, count = xs_and_index[-1], len(xs_and_index) - 1
    if not (0 <= index < count and index == int(index)):
        raise IndexError(f"the index must be a whole number from 0 to {count - 1}, not {index:g}")
    return xs_and_index[int(index)]


def _take_rule(out: Any, *xs_and_index: Any) -> Sequence[Any]:
    *xs, index = xs_and_index
    same = equals.forward if type(index) is float else equals  # the same op, called faster
    return [*[same(index, place) for place in range(len(xs))], 0.0]


def _largest(*xs: float) -> float:
    return math.nan if any(map(math.isnan, xs)) else max(xs)


def _largest_rule(out: Any, *xs: Any) -> Sequence[Any]:
    slopes, is_open = [], 1.0
    for x in xs:  # the first that equals `out` takes it all
        slopes.append(is_open * equals(x, out))
        is_open = is_open - slopes[-1]
    return slopes


def _total(*xs: float) -> float:
    return sum(xs, 0.0)


def _mean(*xs: float) -> float:
    return sum(xs) / len(xs)


dot: Op = BuiltIn("dot", _dot, _dot_rule, on_arrays=_dot)
total: Op = BuiltIn("total", _total, lambda out, *xs: (1.0,) * len(xs), on_arrays=_total)
mean: Op = BuiltIn("mean", _mean, lambda out, *xs: (1.0 / len(xs),) * len(xs), on_arrays=_mean)
logsumexp: Op = BuiltIn("logsumexp", _logsumexp, _logsumexp_rule, on_arrays=_logsumexp_on_arrays)
take: Op = BuiltIn("take", _take, _take_rule, selects=True, needs="the index must be in range")
largest: Op = BuiltIn(
    "largest",
    _largest,
    _largest_rule,
    selects=True,
    on_arrays=lambda *xs: functools.reduce(np.maximum, xs),
)
