"""These are exp, log and their kin as straight arithmetic, which runs on a whole vector at once.

The C library's versions take one number per call. These agree with them but for the last few bits.
Each first brings its argument near to 0, which is called range reduction, and then sums a series:

    exp(10)  =  2¹⁴ · exp(0.296)  =  2¹⁴ · (1 + 0.296 + 0.296²/2 + …)

A float's 64 bits are a sign, 11 bits for the exponent plus 1023, and 52 bits for the fraction.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .assembly import Register

_FRACTION_BITS = 52
_SIGN_BIT = 63
_EXPONENT_BIAS = 1023
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD

# A float this large has no room for a fraction. So adding it to x rounds x to a whole number,
# which can then be read from the lowest bits.
_ROUNDER = 1.5 * 2.0**52
_BITS_OF_ROUNDER = 0x4338 << 48

# Each of these constants is a sum of floats, which is more exact than one float can be.
_LOG_2_HIGH = 0.6931471803691238  # its last 21 bits are 0, so k times it is exact
_LOG_2_LOW = 1.9082149292705877e-10
_PI_PARTS = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)

# These are the coefficients of Taylor's series, without the leading terms.
_EXP = [1.0 / math.factorial(n) for n in range(2, 14)]
_SINE = [(-1.0) ** n / math.factorial(2 * n + 1) for n in range(1, 11)]
_COSINE = [(-1.0) ** n / math.factorial(2 * n) for n in range(1, 10)]
_TWICE_ARTANH = [2.0 / n for n in range(3, 23, 2)]


def exp(x: Register) -> Register:
    """Return eˣ."""
    a, b, p = _exp_in_parts(x)
    return (a + a * p) * b


def tanh(x: Register) -> Register:
    """Return (1 − e⁻²ˣ) / (1 + e⁻²ˣ). The numerator is found without cancellation."""
    a, b, p = _exp_in_parts(-2.0 * abs(x))  # its slope needs the same, and LLVM will share it
    exp_minus_one = (a * b) * p + (a * b - 1.0)
    return (exp_minus_one / (exp_minus_one + 2.0)).intrinsic("copysign", x)


class _ExpParts(NamedTuple):
    """exp(x) is a·b·(1 + p), where p is small.

    a·b is a power of 2. It comes in two halves, since it may be past the range of one float.
    """

    a: Register
    b: Register
    p: Register


def _exp_in_parts(x: Register) -> _ExpParts:
    """Write x as k·log 2 + r, with a whole k and a small r. Then exp(x) is 2ᵏ·exp(r)."""
    x = (x < -746.0).select(x.like(-746.0), x)  # beyond these two, the result is 0 or inf anyway
    x = (x > 710.0).select(x.like(710.0), x)
    shifted = x * math.log2(math.e) + _ROUNDER
    exponents = _bits(shifted) - _BITS_OF_ROUNDER + 2 * _EXPONENT_BIAS  # a's and b's together
    k = shifted - _ROUNDER
    r = x - k * _LOG_2_HIGH - k * _LOG_2_LOW
    return _ExpParts(
        a=_from_bits((exponents >> 1) << _FRACTION_BITS),
        b=_from_bits((exponents - (exponents >> 1)) << _FRACTION_BITS),
        p=r + (r * r) * _polynomial(_EXP, r),
    )


def log(x: Register) -> Register:
    """Return k·log 2 + 2·artanh((m − 1) / (m + 1)), where x = 2ᵏ·m and m is from √½ to √2."""
    is_tiny = x < 1e-300  # the tiniest floats have no exponent of their own, so scale them up
    bits = _bits(is_tiny.select(x * 2.0**54, x))
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _FRACTION_BITS
    m = _from_bits(bits - (exponent << _FRACTION_BITS))
    exponent = is_tiny.select(exponent - 54, exponent)
    k = _from_bits(exponent + _BITS_OF_ROUNDER) - _ROUNDER  # the same number, as a float

    s = (m - 1.0) / (m + 1.0)
    square = s * s
    large = k * _LOG_2_HIGH
    medium = 2.0 * s
    small = s * square * _polynomial(_TWICE_ARTANH, square) + k * _LOG_2_LOW
    result = large + (medium + small)

    # The log of 0 is −inf, that of inf is inf, and that of a negative number is NaN.
    special = x.equals(0.0).select(x.like(-math.inf), (x > 0.0).select(x, math.nan))
    is_ordinary = (x > 0.0) & (x < math.inf)
    return is_ordinary.select(result, special)


def log1p(x: Register) -> Register:
    """Return log(1 + x), with what rounding took from 1 + x put back."""
    rounded = 1.0 + x
    correction = (x - (rounded - 1.0)) / rounded
    result = log(rounded)
    is_a_number = correction.equals(correction)  # NaN does not equal itself
    return result + is_a_number.select(correction, 0.0)


def sin(x: Register) -> Register:
    """Return the sine. A lone small angle takes a short cut, since a simulation waits for it."""
    if x.width > 1:
        return _sine(x, 0)
    return x.function.either(abs(x) < 1.5, lambda: _sine_near_zero(x, 10), lambda: _sine(x, 0))


def cos(x: Register) -> Register:
    """Return the cosine, with a short cut like the sine's."""
    if x.width > 1:
        return _sine(x, 1)
    return x.function.either(abs(x) < 1.2, lambda: _cosine_near_zero(x, 9), lambda: _sine(x, 1))


def _sine(x: Register, quarter_turns: int) -> Register:
    """Return sin(x + quarter_turns·π/2), by a series around the nearest multiple of π/2.

    For a huge x this is NaN, and so the point is handed to eager mode.
    """
    shifted = x * (2 / math.pi) + _ROUNDER
    r = (abs(x) < 1e12).select(x, math.nan)
    for part in _PI_PARTS:  # take k·π/2 away, with multiply-adds that round only once
        k = shifted - _ROUNDER
        r = k.intrinsic("fma", -part / 2, r)
    # In the quadrants 0, 1, 2 and 3, the sine is sin r, cos r, −sin r and −cos r.
    quadrant = _bits(shifted) + quarter_turns
    cosine = _cosine_near_zero(r, 8)
    is_odd = (quadrant << _SIGN_BIT) < 0
    unsigned = is_odd.select(cosine, _sine_near_zero(r, 8))
    return _from_bits(_bits(unsigned) ^ ((quadrant >> 1) << _SIGN_BIT))


def _sine_near_zero(r: Register, terms: int) -> Register:
    return r + (r * (r * r)) * _polynomial(_SINE[:terms], r * r)


def _cosine_near_zero(r: Register, terms: int) -> Register:
    return 1.0 + (r * r) * _polynomial(_COSINE[:terms], r * r)


def _polynomial(coefficients: Sequence[Register | float], x: Register) -> Register:
    """Return c₀ + c₁·x + c₂·x² + … as (c₀ + c₁·x) + (c₂ + c₃·x)·x² + …

    This is Estrin's scheme. The processor can work on all the pairs at once.
    """
    pairs = [a + b * x for a, b in zip(coefficients[::2], coefficients[1::2])]
    if len(coefficients) == 2:
        return pairs[0]
    left_over = coefficients[2 * len(pairs) :]
    return _polynomial([*pairs, *left_over], x * x)


def _bits(x: Register) -> Register:
    return x.cast("bitcast", "i64")


def _from_bits(bits: Register) -> Register:
    return bits.cast("bitcast", "double")
