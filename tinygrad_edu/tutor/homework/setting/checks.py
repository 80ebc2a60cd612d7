"""These functions check the arguments of an `Exercise`, and return them in their plain form."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sized
from numbers import Real

from ....support.arguments import as_count, as_float
from ....support.sequences import as_list, is_sequence
from ..typed import plain_id

MOST_DECIMALS = 10
MOST_WEIGHTS = 500
MOST_PATTERNS = 40  # in all epochs together
MOST_PRODUCTS = 2000  # the weights times those patterns


def require_small(weights: int, patterns: int) -> None:
    """Refuse a network that nobody could train by hand on so many patterns."""
    if weights > MOST_WEIGHTS:
        raise ValueError(
            f"{weights:,} weights are too many to work on paper: the limit is {MOST_WEIGHTS}"
        )
    most = min(MOST_PATTERNS, MOST_PRODUCTS // max(weights, 1))
    if patterns > most:
        raise ValueError(
            f"{patterns:,} patterns, counting each epoch, are too many to work on paper: for this "
            f"network the limit is {most}. Use fewer rows or fewer epochs"
        )


def require_few_rows(x: object, d: object) -> None:
    """Refuse a whole data set at once, before it is copied and run through the model."""
    if is_sequence(x) and is_sequence(d) and isinstance(x, Sized) and isinstance(d, Sized):
        rows = min(len(x), len(d))
        if rows > MOST_PRODUCTS:  # one pattern with so many inputs and targets is too large as well
            raise ValueError(
                f"{rows:,} patterns are too many to work on paper: the limit is {MOST_PATTERNS}"
            )


def as_sizes(sizes: Iterable[int]) -> list[int]:
    """Return the number of inputs, and then that of each layer's units."""
    counts = [as_count(size, "each size") for size in as_list(sizes, "sizes")]
    if len(counts) < 2:
        raise ValueError("sizes needs the inputs and then each layer, as in [2, 2, 1]")
    return counts


def as_rate(lr: float) -> float:
    """Return the learning rate, which must be above 0."""
    if not 0 < as_float(lr, "lr") < math.inf:
        raise ValueError(f"lr must be above 0, not {lr}")
    return float(lr)


def as_decimals(decimals: int) -> int:
    """Return the number of decimals to ask for."""
    if as_count(decimals, "decimals") > MOST_DECIMALS:
        raise ValueError(f"decimals can be {MOST_DECIMALS} at most, not {decimals}")
    return int(decimals)


def as_seed(seed: object) -> str:
    """Return a seed as text, so that 1001, 1001.0 and "1001" give the same variant."""
    is_nan = isinstance(seed, Real) and math.isnan(seed)
    if is_nan or not isinstance(seed, (str, Real)):
        raise TypeError(f"seed must be a number or text, such as a student's id, not {seed!r}")
    return plain_id(seed)


def as_flag(flag: object, name: str) -> bool:
    """Return the option called `name` as True or False."""
    if flag not in (True, False):
        raise TypeError(f"{name} must be True or False, not {flag!r}")
    return bool(flag)


def as_ask(ask: Iterable[str] | None) -> tuple[str, ...] | None:
    """Return the kinds and the names of the blanks to set, or None for all the blanks."""
    if ask is None:
        return None
    words = tuple(ask) if is_sequence(ask) else (ask,)
    if not words:
        raise ValueError(
            "ask is empty: list some kinds or names of blanks, or leave it out for all"
        )
    for word in words:
        if not isinstance(word, str):
            raise TypeError(f"ask lists the kinds or the names of blanks, as text, not {word!r}")
    return tuple(map(str, words))
