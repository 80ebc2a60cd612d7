"""These are the dice that choose a variant's numbers, and the numbers that they choose from."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from numpy.typing import ArrayLike

from .... import nn

# These suit a pocket calculator. No weight is 0 or 1, which would hide whether it was used.
INPUTS = (-2.0, -1.5, -1.0, -0.5, 0.5, 0.8, 1.2, 1.5, 2.0)
WEIGHTS = [tenths / 10 for tenths in range(-14, 15) if abs(tenths) not in (0, 1, 10)]
BIASES = [tenths / 10 for tenths in range(-6, 7) if tenths != 0]
SMALLEST_ANSWER = 4  # units of the last decimal. An answer below this is too easily taken for 0


class NetworkVariant(NamedTuple):
    """These are the first three arguments of an `Exercise`."""

    model: nn.Module
    x: ArrayLike
    d: ArrayLike


class Dice:
    """Dice make random choices that are the same on every machine, and in every Python.

    Neither `random` nor NumPy promises that, so each throw is a hash of the seed and a count.
    """

    def __init__(self, seed: str) -> None:
        self._seed = seed
        self._throws = 0

    def pick(self, options: Sequence[float]) -> float:
        """Return one of the options."""
        text = f"{self._seed}:{self._throws}".encode(errors="surrogatepass")
        self._throws += 1
        throw = int.from_bytes(hashlib.sha256(text).digest()[:4])
        return options[throw % len(options)]


def round_targets(activation: str) -> Sequence[float]:
    """Return the targets to choose from, for a unit whose output is no probability."""
    if activation == "tanh":
        return (-1, -0.5, 0.5, 1)
    return (-2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2)
