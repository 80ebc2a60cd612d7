"""These are small classic problems, made from their rules.

Each function returns `(X, D)`: the inputs and the targets, as arrays with a row for each pattern.
`D` is flat where there is one target, and classes are numbered from 0.
"""

from __future__ import annotations

import itertools
import random
from pathlib import Path

import numpy as np

from .support.arguments import as_count, as_float
from .support.files import StrPath
from .support.tables import Array, Index

__all__ = ["encoder", "monks", "moons", "parity", "read_monks", "spirals", "symmetry", "xor"]

MOST_BITS = 20
MONK_SIZES = (3, 3, 2, 3, 4, 2)  # how many values each attribute takes, counted from 1


def xor() -> tuple[Array, Array]:
    """Return `(X, D)` for the four cases of exclusive or.

    >>> xor()[1].tolist()
    [0.0, 1.0, 1.0, 0.0]
    """
    return parity(2)


def parity(bits: int = 3) -> tuple[Array, Array]:
    """Return `(X, D)` for every string of `bits` bits. The target is 1 if an odd number are on."""
    X = _bit_strings(bits)
    return X, X.sum(axis=1) % 2


def symmetry(bits: int = 6) -> tuple[Array, Array]:
    """Return `(X, D)` for every string of `bits` bits. The target is 1 for a palindrome."""
    X = _bit_strings(bits)
    is_symmetric = np.equal(X, X[:, ::-1]).all(axis=1)
    return X, np.array(is_symmetric, dtype=np.float64)


def _bit_strings(bits: int) -> Array:
    """Return the numbers from 0 to 2^bits − 1 in binary, with a row for each."""
    if as_count(bits, "bits") > MOST_BITS:
        raise ValueError(f"{bits} bits would make 2^{bits} rows; the limit is {MOST_BITS} bits")
    numbers = np.arange(2**bits)[:, np.newaxis]
    shifts = np.arange(bits)[::-1]  # the highest bit comes first
    return ((numbers >> shifts) & 1).astype(np.float64)


def encoder(size: int = 8) -> tuple[Array, Array]:
    """Return `(X, D)` for `size` patterns that have one unit on. Each is its own target."""
    size = as_count(size, "size")
    return np.eye(size), np.eye(size)


def moons(n: int = 100, noise: float = 0.1, seed: int | None = None) -> tuple[Array, Array]:
    """Return `(X, D)` for `n` points on two interlocking half circles, in random order.

    `noise` is the standard deviation of the Gaussian noise that is added. With no `seed`,
    `random.seed` governs.
    """
    classes, along = _deal_out(n, 2)
    upper = np.column_stack([np.cos(np.pi * along), np.sin(np.pi * along)])  # (n, 2)
    lower = np.array([1.0, 0.5]) - upper
    points = np.where(classes[:, np.newaxis] == 0, upper, lower)
    return _with_noise_and_shuffled(points, classes, noise, seed)


def spirals(
    n: int = 200, noise: float = 0.02, seed: int | None = None, arms: int = 2, turns: float = 1.5
) -> tuple[Array, Array]:
    """Return `(X, D)` for `n` points on interleaved spirals, with a class for each of the `arms`.

    Each arm winds `turns` times on its way out to radius 1. `noise` and `seed` are as for `moons`.
    """
    classes, along = _deal_out(n, as_count(arms, "arms", 2))
    angle = 2 * np.pi * (as_float(turns, "turns") * along + classes / arms)
    radius = 0.1 + 0.9 * along
    points = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
    return _with_noise_and_shuffled(points, classes, noise, seed)


def _deal_out(n: int, class_count: int) -> tuple[Array, Array]:
    """Deal `n` points to the classes in turn.

    Return each point's class, and how far along that class's curve it lies, from 0 to 1.
    """
    position, classes = np.divmod(np.arange(as_count(n, "n"), dtype=np.float64), class_count)
    return classes, position / max(position[-1], 1.0)


def _with_noise_and_shuffled(
    points: Array, classes: Array, noise: float, seed: int | None
) -> tuple[Array, Array]:
    """Add the noise, and shuffle the rows so that any slice of them is a fair sample."""
    if not as_float(noise, "noise") >= 0:  # written with `not`, this refuses NaN too
        raise ValueError(f"noise is a standard deviation, so it must be 0 or more, not {noise}")
    generator = np.random.default_rng(random.getrandbits(64) if seed is None else seed)
    order = generator.permutation(len(points))
    noisy = points + generator.normal(0.0, noise, points.shape)
    return noisy[order], classes[order]


def monks(problem: int = 1, one_hot: bool = True) -> tuple[Array, Array]:
    """Return `(X, D)` for all 432 cases of MONK's problem 1, 2 or 3 (Thrun et al., 1991).

    That is the problem's test set. A row is the six attributes, as 17 inputs of 0 or 1 unless
    `one_hot` is off.
    """
    values = [range(1, size + 1) for size in MONK_SIZES]
    cases = np.array(list(itertools.product(*values)))  # (432, 6)
    a1, a2, _, a4, a5, _ = cases.T
    if problem == 1:
        targets = (a1 == a2) | (a5 == 1)
    elif problem == 2:
        targets = (cases == 1).sum(axis=1) == 2
    elif problem == 3:
        targets = ((a5 == 3) & (a4 == 1)) | ((a5 != 4) & (a2 != 3))
    else:
        raise ValueError(f"MONK's problems are 1, 2 and 3, not {problem!r}")
    return _monk_inputs(cases, one_hot), targets.astype(np.float64)


def read_monks(path: StrPath, one_hot: bool = True) -> tuple[Array, Array]:
    """Return `(X, D)` from an official MONK file, whose lines are `class a1 … a6 id`.

    The inputs are encoded as in `monks`.
    """
    text = Path(path).expanduser().read_text(encoding="utf-8-sig", errors="replace")
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        if not fields:
            continue
        if not _is_monk_case(fields):
            raise ValueError(
                f"{path}, line {number}: expected a class of 0 or 1, six attributes from 1 up to "
                f"{MONK_SIZES} and an id, between spaces, in UTF-8; found {line[:60]!r}"
            )
        rows.append([int(field) for field in fields[:7]])
    if not rows:
        raise ValueError(f"{path} has no rows")
    table = np.array(rows)
    return _monk_inputs(table[:, 1:], one_hot), table[:, 0].astype(np.float64)


def _is_monk_case(fields: list[str]) -> bool:
    """Tell whether these are a class and six attributes, with or without an id after them."""
    if len(fields) not in (7, 8) or fields[0] not in ("0", "1"):
        return False
    for field, size in zip(fields[1:], MONK_SIZES):
        if field not in [str(value) for value in range(1, size + 1)]:
            return False
    return True


def _monk_inputs(cases: Index, one_hot: bool) -> Array:
    if not one_hot:
        return cases.astype(np.float64)
    # Row k of an identity matrix is the one-hot code for k.
    codes = [np.eye(size)[values - 1] for size, values in zip(MONK_SIZES, cases.T)]
    return np.hstack(codes)
