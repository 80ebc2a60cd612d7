"""This tells how a learner's numbers were rounded, from the digits that they show."""

from __future__ import annotations

from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from ..sheet.precision import Precision
from ..support.tables import Array, Index

_MOST_NUMBERS_READ = 2000  # of one array


class DigitsShown(NamedTuple):
    """Each number shows so many significant `digits` and `decimals`: 0.012 shows 2 and 3."""

    digits: Index
    decimals: Index

    @classmethod
    def of(cls, array: Array) -> DigitsShown:
        """Count them in each number of the array, or in a sample if it is large."""
        numbers = _sample(array.ravel())
        if is_single_precision(numbers):  # as a float64, float32's 0.1 would show 15 digits
            texts = [str(number) for number in numbers.astype(np.float32)]
        else:
            texts = [f"{number:.15g}" for number in numbers.tolist()]
        forms = [Decimal(text).normalize().as_tuple() for text in texts]
        digits = np.array([len(form.digits) for form in forms])
        decimals = np.array([-int(form.exponent) for form in forms])
        digits[(digits == 1) & (decimals < 0)] = 2  # nobody writes 100 for 140
        digits[numbers == 0] = 0
        return cls(digits, decimals)

    @classmethod
    def joined(cls, parts: Iterable[DigitsShown]) -> DigitsShown:
        """Put the counts of several arrays together."""
        digits, decimals = zip(*parts)
        return cls(np.concatenate(digits), np.concatenate(decimals))

    @property
    def most_digits(self) -> int:
        """The most significant digits in any number. Zeros alone show no rounding."""
        return int(self.digits.max()) if self.digits.any() else 15

    @property
    def most_decimals(self) -> int:
        """The most decimals in any number. Zeros are not right to the nearest whole number."""
        return max(int(self.decimals.max()), 0) if self.digits.any() else 300


def _sample(numbers: Array) -> Array:
    """Keep the smallest numbers, which have most decimals, and the largest, with most digits."""
    if len(numbers) <= _MOST_NUMBERS_READ:
        return numbers
    ranked = np.sort(np.abs(numbers[numbers != 0]))
    half = _MOST_NUMBERS_READ // 2
    return np.concatenate([[0.0], ranked[:half], ranked[-half + 1 :]])


def last_digit_unit(numbers: Array, digits: int, decimals: int) -> Array:
    """Return what 1 in each number's last place is worth, by the coarser of the two roundings."""
    return np.maximum(10.0**-decimals, Precision(digits).last_place(numbers))


def is_single_precision(numbers: Array) -> bool:
    """Tell whether float32 holds every one of the numbers exactly."""
    with np.errstate(over="ignore"):
        return bool((numbers.astype(np.float32) == numbers).all())
