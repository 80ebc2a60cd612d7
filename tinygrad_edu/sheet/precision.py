"""A Precision says how many digits a number is written with."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..support.tables import Array
from .writing.markup import number


@dataclass(frozen=True)
class Precision:
    """It is `count` significant digits, or with `is_decimals`, so many places after the point."""

    count: int
    is_decimals: bool = False

    def text(self, x: float, more: int = 0) -> str:
        """Write a number, with `more` digits than usual, and with no zeros at its end."""
        if not self.is_decimals:
            return number(x, self.count + more)
        text = with_decimals(x, self.count + more)
        return text.rstrip("0").rstrip(".") if "." in text else text

    def written(self, numbers: Array, more: int = 0) -> Array:
        """Return the numbers as a reader gets them from the page."""
        texts = [self.text(x, more) for x in numbers.ravel().tolist()]
        return np.array(texts, dtype=np.float64).reshape(numbers.shape)

    def last_place(self, numbers: Array) -> Array:
        """Return what one unit of each number's last digit is worth."""
        if self.is_decimals:
            return np.full(np.shape(numbers), 10.0**-self.count)
        leading = np.floor(np.log10(np.maximum(np.abs(numbers), 1e-300)))
        return np.asarray(10.0 ** (leading + 1 - self.count))


def with_decimals(x: float, places: int) -> str:
    """Write a number with just so many places after the point."""
    rounded = round(x, places) + 0.0  # Adding 0.0 turns −0.0 into 0.0.
    return f"{rounded:.{places}f}"
