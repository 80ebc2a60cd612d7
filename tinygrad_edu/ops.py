"""Every op, declared once: its value, and its partial derivative for each input.

A rule reads `lambda out, a, b: (∂out/∂a, ∂out/∂b)` and uses only arithmetic and other ops.
Run on floats, it gives the slopes that `backward` multiplies. Run on Values, it gives a graph,
and so higher derivatives, printed formulas and native code. That is why no rule has an `if`.
The few unfamiliar ops that the rules use, such as `step` and `ratio`, are at the end.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .errors import as_float, checked_result, checked_slopes, op_error

Rule = Callable[..., Sequence[Any]]


class Op:
    """A function of numbers, with the rule for its partial derivatives.

    `forward(*inputs)` gives the value, and `partials(out, *inputs)` one slope per input.

    >>> from tinygrad_edu import Value
    >>> cube = Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,))
    >>> x = Value(2)
    >>> cube(x).backward()
    >>> x.grad, cube(10)
    (12.0, 1000.0)
    """

    is_built_in = False

    def __init__(self, name: str, forward: Callable[..., float], partials: Rule) -> None:
        if not (isinstance(name, str) and callable(forward) and callable(partials)):
            raise TypeError("an Op takes a name, a function for its value and one for its partials")
        self.name, self.forward, self.partials = name, forward, partials

    def __call__(self, *operands: Any) -> Any:
        """A new node if any operand is a Value, and a float otherwise."""
        for operand in operands:
            if type(operand) is not float:
                return self._call_on_others(operands)
        try:
            out = self.forward(*operands)
            return out if type(out) is float else checked_result(out)
        except Exception as error:
            raise op_error(error, self, operands) from None

    def _call_on_others(self, operands: Sequence[Any]) -> Any:
        for operand in operands:
            if hasattr(operand, "from_op"):  # a Value, which this file cannot import
                return operand.from_op(self, operands)
        return self(*[as_float(number, self.name) for number in operands])

    def evaluate(self, numbers: Sequence[float]) -> tuple[float, Sequence[float]]:
        """The value and the slopes at a point."""
        out = checked_result(self.forward(*numbers))
        return out, checked_slopes(self.partials, out, numbers)

    def __repr__(self) -> str:
        return f"Op({self.name!r})"


class _BuiltIn(Op):
    """An op of the table below. The tests check its rule, so each call need not."""

    is_built_in = True

    def __init__(self, name: str, forward: Callable[..., float], partials: Rule) -> None:
        super().__init__(name, forward, partials)
        self.__doc__ = f"The op {name}, for Values or plain numbers. docs/ops.md has its rule."
        TABLE[name] = self

    def evaluate(self, numbers: Sequence[float]) -> tuple[float, Sequence[float]]:
        out = self.forward(*numbers)
        return out, self.partials(out, *numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return _built_in, (self.name,)


TABLE: dict[str, Op] = {}
LEAK = 0.01  # the slope of leaky_relu below zero


def _built_in(name: str) -> Op:
    return TABLE[name]


# Arithmetic. The slopes of aᵇ are b·aᵇ⁻¹ and out·log(a); `power` is for a fixed exponent.

add: Op = _BuiltIn("add", operator.add, lambda out, a, b: (1.0, 1.0))
sub: Op = _BuiltIn("sub", operator.sub, lambda out, a, b: (1.0, -1.0))
mul: Op = _BuiltIn("mul", operator.mul, lambda out, a, b: (b, a))
div: Op = _BuiltIn("div", operator.truediv, lambda out, a, b: (1.0 / b, -out / b))
neg: Op = _BuiltIn("neg", operator.neg, lambda out, x: (-1.0,))
pow: Op = _BuiltIn("pow", math.pow, lambda out, a, b: (monomial(b, a, b - 1.0), xlogy(out, a)))
power: Op = _BuiltIn("power", math.pow, lambda out, x, n: (monomial(n, x, n - 1.0), 0.0))

# Smooth functions.


def _sigmoid(x: float) -> float:
    small = math.exp(-abs(x))  # at most 1, so nothing overflows
    return (1.0 if x >= 0.0 else small) / (1.0 + small)


def _softplus(x: float) -> float:
    return (x if x > 0.0 else 0.0) + math.log1p(math.exp(-abs(x)))


exp: Op = _BuiltIn("exp", math.exp, lambda out, x: (out,))
log: Op = _BuiltIn("log", math.log, lambda out, x: (1.0 / x,))
log1p: Op = _BuiltIn("log1p", math.log1p, lambda out, x: (1.0 / (1.0 + x),))
sqrt: Op = _BuiltIn("sqrt", math.sqrt, lambda out, x: (ratio(0.5, out),))
sin: Op = _BuiltIn("sin", math.sin, lambda out, x: (cos(x),))
cos: Op = _BuiltIn("cos", math.cos, lambda out, x: (-sin(x),))
tan: Op = _BuiltIn("tan", math.tan, lambda out, x: (1.0 + out * out,))
arctan: Op = _BuiltIn("arctan", math.atan, lambda out, x: (1.0 / (1.0 + x * x),))
erf: Op = _BuiltIn("erf", math.erf, lambda out, x: (2.0 / math.sqrt(math.pi) * exp(-(x * x)),))
softplus: Op = _BuiltIn("softplus", _softplus, lambda out, x: (sigmoid(x),))
# These are the textbook's out·(1 − out) and 1 − out², in forms that survive out rounding to 1.
sigmoid: Op = _BuiltIn("sigmoid", _sigmoid, lambda out, x: (out * sigmoid(-x),))
tanh: Op = _BuiltIn("tanh", math.tanh, lambda out, x: (sech2(x),))

# Functions with a kink. There, relu and abs have slope 0, and a tie gives half to each side.
# Each comparison is written so that a NaN comes out again.

absolute: Op = _BuiltIn("abs", math.fabs, lambda out, x: (sign(x),))
relu: Op = _BuiltIn("relu", lambda x: 0.0 if x <= 0.0 else x, lambda out, x: (step(x),))
leaky_relu: Op = _BuiltIn(
    "leaky_relu",
    lambda x: x if x > 0.0 else LEAK * x,
    lambda out, x: (LEAK + (1.0 - LEAK) * step(x),),
)
maximum: Op = _BuiltIn(
    "maximum", lambda a, b: a if a > b or a != a else b, lambda out, a, b: (wins(a, b), wins(b, a))
)
minimum: Op = _BuiltIn(
    "minimum", lambda a, b: a if a < b or a != a else b, lambda out, a, b: (wins(b, a), wins(a, b))
)
where: Op = _BuiltIn(
    "where",
    lambda c, a, b: a if c > 0.0 else b if c <= 0.0 else c,
    lambda out, c, a, b: (0.0, step(c), 1.0 - step(c)),
)

# Many inputs. `dot` takes one vector after the other, and `take` has its index last.


def _dot(*both: float) -> float:
    return sum(map(operator.mul, both, both[len(both) // 2 :]), 0.0)


def _dot_rule(out: Any, *both: Any) -> Sequence[Any]:
    half = len(both) // 2  # each factor's slope is the factor that it is paired with
    return both[half:] + both[:half]


def _logsumexp(*xs: float) -> float:
    if any(map(math.isnan, xs)):
        return math.nan
    *others, top = sorted(xs)
    if math.isinf(top):
        return top
    return top + math.log1p(sum([math.exp(x - top) for x in others]))


def _logsumexp_rule(out: Any, *xs: Any) -> Sequence[Any]:
    shares = [exp(x - out) for x in xs]
    whole = total(*shares)  # 1, unless the inputs are so large that `out` was rounded
    return [share / whole for share in shares]


def _take(*xs_and_index: float) -> float:
    index, count = xs_and_index[-1], len(xs_and_index) - 1
    if not (0 <= index < count and index == int(index)):
        raise IndexError(f"the index must be a whole number from 0 to {count - 1}, not {index:g}")
    return xs_and_index[int(index)]


def _take_rule(out: Any, *xs_and_index: Any) -> Sequence[Any]:
    *xs, index = xs_and_index
    same = equals.forward if type(index) is float else equals  # the same op, called faster
    return [*[same(index, place) for place in range(len(xs))], 0.0]


dot: Op = _BuiltIn("dot", _dot, _dot_rule)
total: Op = _BuiltIn("total", lambda *xs: sum(xs, 0.0), lambda out, *xs: (1.0,) * len(xs))
mean: Op = _BuiltIn(
    "mean", lambda *xs: sum(xs) / len(xs), lambda out, *xs: (1.0 / len(xs),) * len(xs)
)
logsumexp: Op = _BuiltIn("logsumexp", _logsumexp, _logsumexp_rule)
take: Op = _BuiltIn("take", _take, _take_rule)

# Ops that the rules above are written in. A slope may be infinite where the value is fine,
# as for sqrt at 0, so these give inf or NaN where `/`, `**` and `log` would raise.


def _ratio(a: float, b: float) -> float:
    return a / b if b != 0.0 else a * math.inf


def _monomial(c: float, x: float, n: float) -> float:
    """c·xⁿ, which is 0 whenever c is."""
    try:
        return c * math.pow(x, n) if c != 0.0 else 0.0
    except Exception:  # a pole, or an overflow
        return c * (-math.inf if x < 0.0 and n % 2.0 == 1.0 else math.inf)


def _xlogy(c: float, y: float) -> float:
    """c·log(y), which is 0 where both are."""
    if y == 0.0:
        return 0.0 if c == 0.0 else c * -math.inf
    return c * math.log(y) if y > 0.0 else math.nan


def _sech2(x: float) -> float:
    """1 − tanh²(x)."""
    small = math.exp(-2.0 * abs(x))
    return 4.0 * small / ((1.0 + small) * (1.0 + small))


identity: Op = _BuiltIn("identity", lambda x: x, lambda out, x: (1.0,))
step: Op = _BuiltIn(
    "step", lambda x: 1.0 if x > 0.0 else 0.0 if x <= 0.0 else x, lambda out, x: (0.0,)
)
sign: Op = _BuiltIn(
    "sign", lambda x: 1.0 if x > 0.0 else -1.0 if x < 0.0 else x, lambda out, x: (0.0,)
)
wins: Op = _BuiltIn(
    "wins",
    lambda a, b: 1.0 if a > b else 0.0 if a < b else 0.5 if a == b else math.nan,
    lambda out, a, b: (0.0, 0.0),
)
equals: Op = _BuiltIn("equals", lambda a, b: 1.0 if a == b else 0.0, lambda out, a, b: (0.0, 0.0))
ratio: Op = _BuiltIn("ratio", _ratio, lambda out, a, b: (ratio(1.0, b), -ratio(out, b)))
sech2: Op = _BuiltIn("sech2", _sech2, lambda out, x: (-2.0 * out * tanh(x),))
xlogy: Op = _BuiltIn("xlogy", _xlogy, lambda out, c, y: (xlogy(1.0, y), ratio(c, y)))
monomial: Op = _BuiltIn(
    "monomial",
    _monomial,
    lambda out, c, x, n: (monomial(1.0, x, n), monomial(c * n, x, n - 1.0), xlogy(out, x)),
)
