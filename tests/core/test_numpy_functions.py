"""NumPy's functions reach our ops, whatever holds the Values."""

import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import special

import tinygrad_edu as tg
from tinygrad_edu import Value, nn


def zeroed_in_place(w):
    w = w * 1
    w[w < 0] = 0
    return w


@pytest.mark.parametrize(
    "clip",
    [
        lambda w: np.maximum(w, 0),
        lambda w: -np.minimum(0, -w),
        lambda w: np.where(w > 0, w, 0),
        lambda w: np.clip(w, 0, 9),
        lambda w: np.fmax(w, np.zeros(2)),
        lambda w: np.concatenate([w.clip(0), [0]]),
        zeroed_in_place,
    ],
)
@pytest.mark.parametrize("w", [[-1.0, 2.0], [1.0, 2.0], [-1.0, -2.0]])
def test_numpy_code_works_for_all_data(clip, w):
    found = tg.grad(lambda w: np.exp(clip(w)).sum())(np.array(w))
    assert found.tolist() == [math.exp(x) * (x > 0) for x in w]


@pytest.mark.parametrize(
    ("f", "slope"),
    [
        (lambda w: np.clip(w, 0.5, 2), [0, 1, 1, 0]),
        (lambda w: w.clip(0.5, np.inf), [0, 1, 1, 1]),
        (lambda w: np.clip(w, 2, 1), [0, 0, 0, 0]),
        (lambda w: np.fabs(w - 1), [-1, -1, 1, 1]),
        (lambda w: np.logaddexp(w, w), [1, 1, 1, 1]),
        (lambda w: np.log2(2**w) + np.log10(10**w), [2, 2, 2, 2]),
    ],
)
def test_numpy_functions_that_are_no_methods_work_natively_too(f, slope):
    def total(w):
        return f(w).sum()

    w = np.array([0.25, 0.5, 2.0, 3.0])
    for value, gradient in (tg.value_and_grad(total)(w), tg.jit(total).value_and_grad(w)):
        assert [value, *gradient] == pytest.approx([total(w), *slope], rel=1e-14)


def test_the_largest_of_an_array_keeps_a_nan_and_shares_a_tie():
    with np.errstate(invalid="ignore"):
        assert math.isnan(tg.value_and_grad(np.max)(np.array([1, math.nan, 0]))[0])
    assert tg.grad(np.max)(np.array([[1.0, 0], [1, 0]])).tolist() == [[0.5, 0], [0.5, 0]]
    assert tg.grad(lambda w: w.min(axis=1).sum())(np.eye(2)).tolist() == [[0, 1], [1, 0]]
    assert tg.jit(lambda w: w.max())(np.array([[1.0, 2], [4, 3]])).tolist() == [2, 4]


def test_object_arrays_and_series():
    W, x = np.array([[Value(1), Value(2)], [Value(3), Value(4)]]), np.array([0.1, 0.2])
    np.mean(np.tanh(W @ x) * np.sum(np.exp(W * 0))).backward()
    assert W[1, 0].grad == pytest.approx(2 * 0.1 / math.cosh(1.1) ** 2)
    assert np.std(W[0]).data == 0.5
    assert (W[0, 1] * x)[1].data == 0.4
    assert tg.dot(pd.Series(W[0], index=[5, 0]), pd.Series([10, 1])).data == 12


# For each function of one number: the same in mpmath. The points include each kink.
FUNCTIONS = {
    "maximum": (lambda v: np.maximum(v, 0), lambda x: max(x, 0)),
    "minimum": (lambda v: np.minimum(0.5, v), lambda x: min(x, 0.5)),
    "fmax": (lambda v: np.fmax(np.fmax(v, math.nan), 0), lambda x: max(x, 0)),
    "fmin": (lambda v: np.fmin(math.nan, v), lambda x: x),
    "clip": (lambda v: np.clip(v, -1, 1), lambda x: max(-1, min(x, 1))),
    "clip above": (lambda v: np.clip(v, None, 1), lambda x: min(x, 1)),
    "logaddexp": (lambda v: np.logaddexp(v, 0), lambda x: mp.log1p(mp.exp(x))),
    "softplus": (
        lambda v: np.maximum(v, 0) + np.log1p(np.exp(-np.abs(v))),
        lambda x: mp.log1p(mp.exp(x)),
    ),
    "log2": (lambda v: np.log2(np.add(v, 3)), lambda x: mp.log(x + 3, 2)),
    "log10": (lambda v: np.log10(np.add(v, 3)), lambda x: mp.log10(x + 3)),
    "exp2": (np.exp2, lambda x: 2**x),
    "expm1": (np.expm1, mp.expm1),
    "sinh": (np.sinh, mp.sinh),
    "cosh": (np.cosh, mp.cosh),
    "fabs": (np.fabs, abs),
    "square": (np.square, lambda x: x * x),
    "power": (lambda v: np.power(2, v) + np.float_power(v, 2), lambda x: 2**x + x * x),
    "expit": (special.expit, mp.sigmoid),
    "erf": (special.erf, mp.erf),
}
HOLDERS = {
    "a bare Value": (lambda x: x, lambda f: f),
    "an array": (lambda x: np.array([x]), lambda f: lambda v: f(v)[0]),
    "a list": (lambda x: [x], lambda f: lambda v: f(v)[0]),
    "tg.array": (lambda x: x, lambda f: lambda v: f(tg.array([[v, 1]]))[0, 0]),
    "a product with an array": (lambda x: x, lambda f: lambda v: f(v * np.ones(2))[1]),
    "a module's outputs": (lambda x: x, lambda f: lambda v: f(nn.Flatten()([v, v]))[1]),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_gives_its_ops_value_and_slope_eagerly_and_natively(name, holder, no_replay):
    (f, exact), (hold, wrap) = FUNCTIONS[name], HOLDERS[holder]
    fast = tg.jit(wrap(f))
    for x in (-2.0, 0.0, 0.5, 1.5):
        with mp.workdps(60):
            slope = (exact(x + mp.mpf("1e-20")) - exact(x - mp.mpf("1e-20"))) / mp.mpf("2e-20")
            expected = pytest.approx([float(exact(mp.mpf(x))), float(slope)], rel=1e-14)
        with np.errstate(invalid="ignore"):
            assert np.hstack(tg.value_and_grad(wrap(f))(hold(x))).tolist() == expected
            assert np.hstack(fast.value_and_grad(hold(x))).tolist() == expected


def test_a_bare_value_comes_out_bare():
    v = Value(2)
    for result in (np.clip(v, 0, 1), np.where(True, v, 0), np.sum(v), np.float32(2) ** v):
        assert type(result) is Value
    assert np.log10(Value(1000)).data == 3 and np.shape(v) == () and (np.float64(1) < v)


@pytest.mark.parametrize("f", [np.arcsin, np.isnan, lambda v: np.hypot(v, 1), np.cbrt])
def test_a_function_with_no_op_says_what_to_write(f):
    for v in (Value(0.5), tg.array([Value(0.5)])):
        with pytest.raises(TypeError, match=r"has no op.*tg\.Op"):
            f(v)


def test_where_numpy_gives_no_way_in_jit_says_what_to_write():
    with pytest.raises(tg.TraceError, match=r"tg\.array"):
        tg.jit(lambda x: np.clip(np.array(x), 0, 1).sum())([0.5, 2])


def test_plain_numbers_in_our_lists_stay_plain():
    row = nn.Flatten()([[1.0, 4.0]])
    assert isinstance(row, list) and row == [1, 4] and type(np.sqrt(row)) is np.ndarray
    assert np.sqrt(row).dtype == np.clip(row, 0, 2).dtype == float and np.mean(row) == 2.5


def test_arithmetic_in_place_and_with_pandas():
    v = Value(2)
    table = same = np.array([Value(1), Value(3)])
    table *= v
    assert table is same and table[1].data == 6
    for series in (pd.Series([1.0, 3.0], ["a", "b"]) * v, np.maximum(pd.Series({"b": 6.0}), v)):
        assert type(series) is pd.Series and series["b"].data == 6


@pytest.mark.parametrize("outputs", [1, 3])
def test_a_clipped_log_loss_trains_natively_as_it_does_eagerly(outputs):
    def loss(p, d):
        p, d = np.clip(p, 1e-7, 1 - 1e-7), np.clip(d, 0.05, 0.95)
        return -np.sum(d * np.log(p) + (1 - d) * np.log(1 - p))

    X = np.random.default_rng(0).normal(size=(8, 2)) * 40
    D, curves = (X[:, :1] > np.arange(outputs)) * 1.0, []
    for jit in (False, True):
        model = nn.MLP(2, [outputs], output="sigmoid", seed=0)
        assert model.predict(X).min() < 1e-7
        curves.append(tg.fit(model, X, D, loss=loss, epochs=5, jit=jit).loss)
    assert curves[1] == pytest.approx(curves[0], rel=1e-9)
