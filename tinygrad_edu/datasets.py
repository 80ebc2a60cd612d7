"""Small classic problems, made from their rules. Each gives `(X, D)` as arrays, a row per pattern.

`D` is flat where there is one target, and classes are numbered from 0.
"""

from __future__ import annotations

import itertools
import random
from pathlib import Path
from typing import Any

import numpy as np

from .support.arguments import as_count, as_float
from .support.files import StrPath
from .support.tables import Array

__all__ = ["encoder", "monks", "moons", "parity", "read_monks", "spirals", "symmetry", "xor"]

MOST_BITS = 20
MONK_SIZES = (3, 3, 2, 3, 4, 2)  # how many values each attribute takes, counted from 1


def xor() -> tuple[Array, Array]:
    """The four cases of exclusive or.

    >>> xor()[1].tolist()
    [0.0, 1.0, 1.0, 0.0]
    """
    return parity(2)


def parity(bits: int = 3) -> tuple[Array, Array]:
    """Every string of `bits` bits; the target is 1 where an odd number are on."""
    X = _bit_strings(bits)
    return X, X.sum(axis=1) % 2


def symmetry(bits: int = 6) -> tuple[Array, Array]:
    """Every string of `bits` bits; the target is 1 where it equals its mirror image."""
    X = _bit_strings(bits)
    return X, np.array(np.equal(X, X[:, ::-1]).all(axis=1), dtype=np.float64)


def encoder(size: int = 8) -> tuple[Array, Array]:
    """`size` patterns with one unit on, each its own target."""
    return np.eye(as_count(size, "size")), np.eye(size)


def moons(n: int = 100, noise: float = 0.1, seed: int | None = None) -> tuple[Array, Array]:
    """`n` points on two interlocking half circles, plus Gaussian noise of that deviation."""
    classes, along = _arms(n, 2)
    upper = np.column_stack([np.cos(np.pi * along), np.sin(np.pi * along)])
    return _noisy(np.where(classes[:, None] == 0, upper, (1.0, 0.5) - upper), classes, noise, seed)


def spirals(
    n: int = 200, noise: float = 0.02, seed: int | None = None, arms: int = 2, turns: float = 1.5
) -> tuple[Array, Array]:
    """`n` points on interleaved spiral arms of radius 1, a class per arm, plus Gaussian noise."""
    classes, along = _arms(n, as_count(arms, "arms", 2))
    angle = 2 * np.pi * (as_float(turns, "turns") * along + classes / arms)
    points = (0.1 + 0.9 * along)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    return _noisy(points, classes, noise, seed)


def monks(problem: int = 1, one_hot: bool = True) -> tuple[Array, Array]:
    """All 432 cases of MONK's problem 1, 2 or 3 (Thrun et al., 1991), which is its test set.

    A row is the six attributes, as 17 inputs of 0 or 1 unless `one_hot` is off.
    """
    if problem not in (1, 2, 3):
        raise ValueError(f"MONK's problems are 1, 2 and 3, not {problem!r}")
    cases = np.array(list(itertools.product(*(range(1, size + 1) for size in MONK_SIZES))))
    a1, a2, _, a4, a5, _ = cases.T
    rules = {
        1: (a1 == a2) | (a5 == 1),
        2: (cases == 1).sum(axis=1) == 2,
        3: (a5 == 3) & (a4 == 1) | (a5 != 4) & (a2 != 3),
    }
    return _monk_inputs(cases, one_hot), rules[problem].astype(np.float64)


def read_monks(path: StrPath, one_hot: bool = True) -> tuple[Array, Array]:
    """One of the official MONK files, whose lines are `class a1 … a6 id`, encoded like `monks`."""
    allowed = [("0", "1"), *([str(v) for v in range(1, size + 1)] for size in MONK_SIZES)]
    rows = []
    text = Path(path).expanduser().read_text(encoding="utf-8-sig", errors="replace")
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        if len(fields) in (7, 8) and all(field in ok for field, ok in zip(fields, allowed)):
            rows.append([int(field) for field in fields[:7]])
        elif fields:
            raise ValueError(
                f"{path}, line {number}: expected a class of 0 or 1, six attributes from 1 up to "
                f"{MONK_SIZES} and an id, between spaces, in UTF-8; found {line[:60]!r}"
            )
    if not rows:
        raise ValueError(f"{path} has no rows")
    table = np.array(rows)
    return _monk_inputs(table[:, 1:], one_hot), table[:, 0].astype(np.float64)


def _monk_inputs(cases: Any, one_hot: bool) -> Array:
    if one_hot:
        cases = np.hstack([np.eye(size)[values - 1] for size, values in zip(MONK_SIZES, cases.T)])
    return np.array(cases, dtype=np.float64)


def _bit_strings(bits: int) -> Array:
    if as_count(bits, "bits") > MOST_BITS:
        raise ValueError(f"{bits} bits would make 2^{bits} rows; the limit is {MOST_BITS} bits")
    return ((np.arange(2**bits)[:, None] >> np.arange(bits)[::-1]) & 1).astype(np.float64)


def _arms(n: int, arms: int) -> tuple[Array, Array]:
    """Each point's class, and how far along that class's curve it lies, from 0 to 1."""
    position, classes = np.divmod(np.arange(as_count(n, "n"), dtype=np.float64), arms)
    return classes, position / max(position[-1], 1.0)


def _noisy(points: Array, classes: Array, noise: float, seed: int | None) -> tuple[Array, Array]:
    """Shuffled too, so that any slice of the rows is a fair sample."""
    if not as_float(noise, "noise") >= 0:
        raise ValueError(f"noise is a standard deviation, so it must be 0 or more, not {noise}")
    generator = np.random.default_rng(random.getrandbits(64) if seed is None else seed)
    order = generator.permutation(len(points))
    return (points + generator.normal(0.0, noise, points.shape))[order], classes[order]
