"""Precision: how many digits a number is written with."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..support.tables import Array
from .writing.markup import number


class Precision(NamedTuple):
    """So many significant digits, or with `is_decimals`, so many places after the point."""

    count: int  # type: ignore[assignment]
    is_decimals: bool = False

    def text(self, x: float, more: int = 0) -> str:
        """The number as it is written, with `more` digits than usual, and no zeros at its end."""
        if not self.is_decimals:
            return number(x, self.count + more)
        places = self.count + more
        return (
            f"{round(x, places) + 0.0:.{places}f}".rstrip("0").rstrip(".") if places else f"{x:.0f}"
        )

    def written(self, numbers: Array, more: int = 0) -> Array:
        """The numbers as a reader gets them from the page."""
        texts = [self.text(x, more) for x in numbers.ravel().tolist()]
        return np.array(texts, dtype=np.float64).reshape(numbers.shape)

    def last_place(self, numbers: Array) -> Array:
        """What one unit of each number's last digit is worth."""
        if self.is_decimals:
            return np.full(np.shape(numbers), 10.0**-self.count)
        leading = np.floor(np.log10(np.maximum(np.abs(numbers), 1e-300)))
        return np.asarray(10.0 ** (leading + 1 - self.count))
