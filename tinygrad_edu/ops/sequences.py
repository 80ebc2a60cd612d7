"""These ops have any number of inputs. Users reach them through core/functions.py.

An op's inputs are always one flat row. So `tg.dot([a, b], [c, d])` calls `dot(a, b, c, d)`, and
`tg.take([a, b], i)` calls `take(a, b, i)`.
"""

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np

from ..support.tables import Array
from .basic import exp
from .kinks import equals
from .op import BuiltIn, Op


def _dot(*xs_and_ys: float) -> float:
    ys = xs_and_ys[len(xs_and_ys) // 2 :]
    return sum(map(operator.mul, xs_and_ys, ys), 0.0)  # `map` stops at the end of the shorter


def _dot_rule(out: float, *xs_and_ys: float) -> Sequence[float]:
    """The slope for xᵢ is yᵢ, and the slope for yᵢ is xᵢ, so the two halves change places."""
    half = len(xs_and_ys) // 2
    return xs_and_ys[half:] + xs_and_ys[:half]


dot: Op = BuiltIn("dot", _dot, _dot_rule, on_arrays=_dot)


def _total(*xs: float) -> float:
    return sum(xs, 0.0)


def _mean(*xs: float) -> float:
    return sum(xs) / len(xs)


total: Op = BuiltIn("total", _total, lambda out, *xs: (1.0,) * len(xs), on_arrays=_total)
mean: Op = BuiltIn("mean", _mean, lambda out, *xs: (1.0 / len(xs),) * len(xs), on_arrays=_mean)


def _logsumexp(*xs: float) -> float:
    """Compute log Σ exp(xᵢ) as top + log(1 + Σ exp(other − top)), where no exp can overflow."""
    if any(map(math.isnan, xs)):
        return math.nan
    *others, top = sorted(xs)
    if math.isinf(top):
        return top
    return top + math.log1p(sum([math.exp(x - top) for x in others]))


def _logsumexp_rule(out: float, *xs: float) -> Sequence[float]:
    """The slopes are the softmax of the inputs."""
    exps = [exp(x - out) for x in xs]
    denominator = total(*exps)  # this is 1, unless the inputs are so large that `out` was rounded
    return [numerator / denominator for numerator in exps]


def _logsumexp_on_arrays(*xs: Array) -> Array:
    top = _largest_on_arrays(*xs)
    others = np.zeros(np.shape(top))
    has_met_top = np.zeros(np.shape(top), dtype=bool)
    for x in xs:
        is_first_top = (x == top) & ~has_met_top  # that one is the 1 in log(1 + …)
        others += np.where(is_first_top, 0.0, np.exp(x - top))
        has_met_top |= is_first_top
    return np.where(np.isinf(top), top, top + np.log1p(others))


logsumexp: Op = BuiltIn("logsumexp", _logsumexp, _logsumexp_rule, on_arrays=_logsumexp_on_arrays)


def _take(*xs_and_index: float) -> float:
    index = xs_and_index[-1]
    count = len(xs_and_index) - 1
    if not (0 <= index < count and index == int(index)):
        raise IndexError(f"the index must be a whole number from 0 to {count - 1}, not {index:g}")
    return xs_and_index[int(index)]


def _take_rule(out: float, *xs_and_index: float) -> Sequence[float]:
    """The slope is 1 for the item that was taken, and 0 for the others and for the index."""
    *xs, index = xs_and_index
    is_equal = equals.forward if type(index) is float else equals  # floats need no dispatch
    return [is_equal(index, position) for position in range(len(xs))] + [0.0]


take: Op = BuiltIn("take", _take, _take_rule, selects=True, needs="the index must be in range")


def _largest(*xs: float) -> float:
    return math.nan if any(map(math.isnan, xs)) else max(xs)


def _largest_rule(out: float, *xs: float) -> Sequence[float]:
    """The first input that equals `out` gets the whole gradient, as in PyTorch's max pooling."""
    slopes = []
    remaining = 1.0  # this falls to 0 once that input has been found
    for x in xs:
        slope = remaining * equals(x, out)
        slopes.append(slope)
        remaining = remaining - slope
    return slopes


def _largest_on_arrays(*xs: Array) -> Array:
    return functools.reduce(np.maximum, xs)


largest: Op = BuiltIn(
    "largest", _largest, _largest_rule, selects=True, on_arrays=_largest_on_arrays
)
