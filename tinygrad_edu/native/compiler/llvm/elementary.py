"""exp, log and their kin as straight arithmetic, which runs on a whole vector at once.

The C library's versions take one number per call. These agree with them to a few last bits.
"""

import math
from collections.abc import Sequence

from .assembly import Register

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first has 21 spare bits
_ROUNDER, _ROUNDER_BITS = 1.5 * 2.0**52, 0x4338 << 48  # adding it rounds, into the low bits
_PI = (math.pi, 1.2246467991473532e-16, -2.9947698097183397e-33)  # each is what the last left out
_EXP = [1.0 / math.factorial(n) for n in range(2, 14)]
_SINE = [(-1.0) ** n / math.factorial(2 * n + 1) for n in range(1, 11)]
_COSINE = [(-1.0) ** n / math.factorial(2 * n) for n in range(1, 10)]
_ARTANH = [2.0 / n for n in range(3, 23, 2)]


def _series(coefficients: Sequence[Register | float], x: Register) -> Register:
    """c₀ + c₁·x + c₂·x² + …, in pairs (Estrin), so that the processor works on several at once."""
    terms = [a + b * x for a, b in zip(coefficients[::2], coefficients[1::2])]
    rest = [*terms, *coefficients[2 * len(terms) :]]
    return terms[0] if len(rest) == 1 else _series(rest, x * x)


def _bits(x: Register) -> Register:
    return x.cast("bitcast", "i64")


def _number(bits: Register) -> Register:
    """The float with these bits. Those of 2ᵏ are (k + 1023) << 52."""
    return bits.cast("bitcast", "double")


def _split(x: Register) -> tuple[Register, Register, Register]:
    """exp(x) is a·b·(1 + p). The power of 2 comes in halves, so that it runs out gently."""
    x = (x < -746.0).select(x.like(-746.0), x)
    x = (x > 710.0).select(x.like(710.0), x)
    shifted = x * 1.4426950408889634 + _ROUNDER
    k, whole = _bits(shifted) - _ROUNDER_BITS + 2046, shifted - _ROUNDER
    r = x - whole * _LN2_HIGH - whole * _LN2_LOW
    return _number(k >> 1 << 52), _number(k - (k >> 1) << 52), r + (r * r) * _series(_EXP, r)


def exp(x: Register) -> Register:
    """eˣ."""
    a, b, p = _split(x)
    return (a + a * p) * b


def tanh(x: Register) -> Register:
    """(1 − e⁻²ˣ) / (1 + e⁻²ˣ), with the numerator found without cancellation."""
    a, b, p = _split(-2.0 * abs(x))  # as in its slope, so that LLVM finds this once for both
    less_one = (a * b) * p + (a * b - 1.0)
    return (less_one / (less_one + 2.0)).intrinsic("copysign", x)


def log(x: Register) -> Register:
    """k·log 2 + 2·artanh((m − 1) / (m + 1)), where x = 2ᵏ·m and m is near 1."""
    is_tiny = x < 1e-300
    bits = _bits(is_tiny.select(x * 2.0**54, x))
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # the bits of √½
    m = _number(bits - (exponent << 52))
    k = _number(is_tiny.select(exponent - 54, exponent) + _ROUNDER_BITS) - _ROUNDER
    s = (m - 1.0) / (m + 1.0)
    square = s * s
    result = k * _LN2_HIGH + (2.0 * s + (s * square * _series(_ARTANH, square) + k * _LN2_LOW))
    special = x.equals(0.0).select(x.like(-math.inf), (x > 0.0).select(x, math.nan))
    return ((x > 0.0) & (x < math.inf)).select(result, special)


def log1p(x: Register) -> Register:
    """log(1 + x), with what rounding took from 1 + x put back."""
    whole = 1.0 + x
    lost = (x - (whole - 1.0)) / whole
    return log(whole) + lost.equals(lost).select(lost, 0.0)


def _sine_near_zero(r: Register, terms: int) -> Register:
    return r + (r * (r * r)) * _series(_SINE[:terms], r * r)


def _cosine_near_zero(r: Register, terms: int) -> Register:
    return 1.0 + (r * r) * _series(_COSINE[:terms], r * r)


def _sine(x: Register, quarters: int) -> Register:
    """sin(x + quarters·π/2), by Taylor's series around the nearest multiple of π/2.

    Far out this is NaN, and so the point is handed to eager mode.
    """
    shifted, r = x * (2 / math.pi) + _ROUNDER, (abs(x) < 1e12).select(x, math.nan)
    for part in _PI:
        r = (shifted - _ROUNDER).intrinsic("fma", -part / 2, r)
    turns, cosine = _bits(shifted) + quarters, _cosine_near_zero(r, 8)
    size = (turns << 63 < 0).select(cosine, _sine_near_zero(r, 8))
    return _number(_bits(size) ^ (turns >> 1 << 63))


def sin(x: Register) -> Register:
    """The sine. A lone small angle takes a short cut: a simulation's next step waits for it."""
    if x.width > 1:
        return _sine(x, 0)
    return x.function.either(abs(x) < 1.5, lambda: _sine_near_zero(x, 10), lambda: _sine(x, 0))


def cos(x: Register) -> Register:
    """The cosine, with a short cut like the sine's."""
    if x.width > 1:
        return _sine(x, 1)
    return x.function.either(abs(x) < 1.2, lambda: _cosine_near_zero(x, 9), lambda: _sine(x, 1))
