"""Every op of the table, in every mode, against mpmath. An op with no entry here fails."""

import itertools
import math
import re

import mpmath as mp
import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, ops
from tinygrad_edu.ops.arrays import on_arrays

ANY = [(-2.3,), (-0.4,), (1e-9,), (0.7,), (3.1,)]
WIDE = [*ANY, (-40.0,), (40.0,), (25.0,)]
POSITIVE = [(1e-3,), (0.7,), (1.0,), (42.0,)]
PAIRS = [(1.5, -2.5), (-0.3, 0.8), (4.0, 0.25)]
MANY = [(0.5, -1.2, 2.0, 0.1), (3.0, 3.5)]
# For each op: its definition, sample points, and the inputs that are held fixed.
ORACLES = {
    "add": (lambda a, b: a + b, PAIRS),
    "sub": (lambda a, b: a - b, PAIRS),
    "mul": (lambda a, b: a * b, [*PAIRS, (0.0, 1.0)]),
    "div": (lambda a, b: a / b, PAIRS),
    "ratio": (lambda a, b: a / b, PAIRS),
    "neg": (lambda x: -x, ANY),
    "identity": (lambda x: x, ANY),
    "pow": (mp.power, [(1.5, 2.5), (0.3, -1.2), (2.0, 0.0), (1.0, 1.0)]),
    "power": (mp.power, [(-3.0, 2.0), (0.0, 3.0), (0.0, 1.0), (2.0, -0.5), (1.7, 2.2)], 1),
    "monomial": (lambda c, x, n: c * x**n, [(2.0, 1.5, 2.5), (0.0, 0.7, -1.0)]),
    "xlogy": (lambda c, y: c * mp.log(y), [(2.0, 1.5), (0.0, 0.7)]),
    "exp": (mp.exp, WIDE),
    "expm1": (mp.expm1, [*ANY, (1e-17,), (40.0,), (-40.0,)]),
    "sinh": (mp.sinh, WIDE),
    "cosh": (mp.cosh, WIDE),
    "log2": (lambda x: mp.log(x, 2), POSITIVE),
    "log10": (mp.log10, POSITIVE),
    "log": (mp.log, POSITIVE),
    "log1p": (mp.log1p, [*POSITIVE, (1e-17,), (-0.9,)]),
    "sqrt": (mp.sqrt, POSITIVE),
    "sin": (mp.sin, [*WIDE, (1e6,)]),
    "cos": (mp.cos, [*WIDE, (1e6,)]),
    "tan": (mp.tan, ANY),
    "arctan": (mp.atan, WIDE),
    "erf": (mp.erf, ANY),
    "tanh": (mp.tanh, WIDE),
    "sech2": (lambda x: mp.sech(x) ** 2, WIDE),
    "sigmoid": (lambda x: 1 / (1 + mp.exp(-x)), WIDE),
    "softplus": (lambda x: mp.log1p(mp.exp(x)), WIDE),
    "abs": (abs, ANY),
    "relu": (lambda x: max(x, 0), ANY),
    "leaky_relu": (lambda x: max(x, x / 100), ANY),
    "step": (lambda x: mp.mpf(x > 0), ANY),
    "sign": (mp.sign, ANY),
    "equals": (lambda a, b: mp.mpf(a == b), PAIRS),
    "wins": (lambda a, b: mp.mpf(a > b), PAIRS),
    "maximum": (max, PAIRS),
    "minimum": (min, PAIRS),
    "where": (lambda c, a, b: a if c > 0 else b, [(0.5, 2.0, 3.0), (-0.5, 2.0, 3.0)]),
    "dot": (lambda *v: mp.fdot(v[: len(v) // 2], v[len(v) // 2 :]), MANY),
    "total": (lambda *xs: mp.fsum(xs), MANY),
    "mean": (lambda *xs: mp.fsum(xs) / len(xs), MANY),
    "logsumexp": (lambda *xs: mp.log(mp.fsum(map(mp.exp, xs))), [*MANY, (800.0, 799.0)]),
    "take": (lambda *v: v[int(v[-1])], [(5.0, 6.0, 7.0, 1.0), (5.0, 6.0, 7.0, 0.0)], 3),
    "largest": (max, MANY),
    "known_log": (mp.log, [*POSITIVE, (1e-90,)]),
}
CALLS = {"known_log": lambda p: ops.known_log(p, ops.log(p))}  # its two inputs must agree


def close(expected, floor=0.0):
    return pytest.approx(np.array(expected, dtype=float), rel=1e-12, abs=floor + 1e-60)


def cases(name):
    """For each sample: f of the free inputs, the point, and mpmath's value and derivatives."""
    definition, samples, *fixed = ORACLES[name]
    assert samples
    call = CALLS.get(name, ops.TABLE[name])
    for sample in samples:
        point, rest = (sample[: fixed[0]], sample[fixed[0] :]) if fixed else (sample, ())
        unit = np.eye(len(point), dtype=int)

        def exact(orders, point=point, rest=rest):
            with mp.workdps(120):
                return float(mp.diff(lambda *x: definition(*x, *rest), point, orders.tolist()))

        second = [[exact(i + j) for j in unit] for i in unit]
        f = lambda x, rest=rest: call(*x, *rest)  # noqa: E731
        yield f, list(point), exact(0 * unit[0]), [exact(i) for i in unit], second


@pytest.mark.parametrize("name", ops.TABLE)
def test_every_op_in_reverse_and_forward_mode_to_second_order(name):
    for f, point, value, gradient, hessian in cases(name):
        leaves, directions = [Value(x) for x in point], np.eye(len(point))
        out = f(leaves)
        out.backward()
        assert f(point) == out.data == close(value)
        assert [leaf.grad for leaf in leaves] == close(gradient)
        assert [slope.data for slope in tg.gradients(out, leaves)] == close(gradient)
        assert [tg.jvp(f, point, v)[1] for v in directions] == close(gradient)
        # A second derivative that is a difference of first ones is exact only to their rounding.
        second = close(hessian, floor=4e-16 * max(map(abs, gradient)))
        assert tg.hessian(f)(point) == second
        assert np.array([tg.jvp(tg.grad(f), point, v)[1] for v in directions]) == second
        twice_forward = [
            [tg.jvp(lambda x, f=f, v=v: tg.jvp(f, x, v)[1], point, u)[1] for u in directions]
            for v in directions
        ]
        assert np.array(twice_forward) == second


@pytest.mark.parametrize("name", ops.TABLE)
def test_every_op_in_native_code(name, no_replay):
    for f, point, value, gradient, _ in cases(name):
        fast = tg.jit(f)
        assert np.hstack(fast.value_and_grad(point)) == close([value, *gradient])
        assert np.column_stack(fast.value_and_grad([point] * 9))[-1] == close([value, *gradient])


@pytest.mark.parametrize("name", ops.TABLE)
def test_every_op_is_explained_by_its_own_rule(name):
    for f, point, _, gradient, _ in cases(name):
        leaves = [Value(x) for x in point]
        steps = tg.explain(f(leaves)).steps
        assert [step.value for step in steps if step.phase == "result"] == close(gradient)
        assert not any(re.search(r"· ∂", str(step)) for step in steps)  # the stand-in for a formula


@pytest.mark.parametrize("name", sorted(set(ops.TABLE) - {"equals", "take", "known_log"}))
def test_no_op_hides_a_nan(name):
    sample = [0.7, 0.8, 0.9, 1.1][: len(ORACLES[name][1][0])]
    for position in range(1 if name == "where" else len(sample)):
        assert math.isnan(ops.TABLE[name](*sample[:position], math.nan, *sample[position + 1 :]))


@pytest.mark.parametrize(
    ("f", "point", "expected"),
    [
        (lambda x: x[0].relu(), [0], [0]),
        (lambda x: abs(x[0]), [0], [0]),
        (lambda x: x[0].leaky_relu(), [0], [0.01]),
        (lambda x: tg.maximum(*x), [2, 2], [0.5, 0.5]),
        (lambda x: tg.minimum(*x), [2, 2], [0.5, 0.5]),
        (lambda x: tg.maximum(*x), [math.inf, math.inf], [0.5, 0.5]),
        (lambda x: tg.where(*x), [0, 5, 6], [0, 0, 1]),
        (lambda x: x[0] ** x[1], [0, 2], [0, 0]),
        (lambda x: x[0] ** -1, [1e-200], [-math.inf]),
        (lambda x: x[0] ** -2, [-1e-150], [math.inf]),
        (lambda x: tg.logsumexp(x), [-math.inf, 3], [0, 1]),
    ],
)
def test_slopes_at_kinks_and_edges(f, point, expected):
    assert tg.grad(f)(point).tolist() == expected
    assert tg.jit(f).value_and_grad(point)[1].tolist() == expected


@pytest.mark.parametrize("name", [name for name, op in ops.TABLE.items() if op.on_arrays])
def test_an_ops_form_for_arrays_has_its_values(name):
    op, numbers = ops.TABLE[name], [0.0, 1.0, -2.0, 0.3, -0.7, 40.0, -800.0, 1e-300, math.nan]
    code = op.partials.__code__
    rows = list(itertools.product(numbers, repeat=code.co_argcount - 1 or 2))
    for row, found in zip(rows, on_arrays(op, list(np.array(rows).T)), strict=True):
        try:
            assert found == pytest.approx(op.forward(*row), rel=1e-15, abs=0, nan_ok=True), row
        except (ArithmeticError, ValueError):
            assert not math.isfinite(found), row
