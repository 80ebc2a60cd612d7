"""Many rows at once, and one point after another."""

import math
import multiprocessing
import os

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, nn
from tinygrad_edu.native.compiler.llvm import tape


@pytest.mark.parametrize("columns", [1, 2, 3, 7, 8, 9, 17, 70])
def test_every_count_of_rows_and_columns(columns, no_replay):
    factors = np.arange(1.0, columns + 1)
    fast = tg.jit(lambda x: tg.dot(x, x * factors))
    for count in (1, 2, 3, 8, 9, 17, 31, 32, 33, 100):
        X = np.random.default_rng(count).normal(size=(count, columns))
        values, slopes = fast.value_and_grad(X)
        np.testing.assert_allclose(values, X**2 @ factors)
        np.testing.assert_allclose(slopes, 2 * X * factors)


@pytest.fixture
def on_cores(monkeypatch):
    monkeypatch.setattr(tape, "_LEAST_WORK_OF_A_THREAD", 1)
    return lambda count: monkeypatch.setattr(tape, "cores", lambda: count)


def test_the_bits_are_the_same_on_any_number_of_cores(on_cores, monkeypatch):
    model, X = nn.MLP(5, [9, 1], "tanh", seed=0), np.random.default_rng(0).normal(size=(20_011, 5))
    fast, found, calls = tg.jit(lambda x: model(x) + x[0].sin()), set(), []
    X[-3, 0], run = 1e15, tape.side_by_side  # which only eager mode can do
    monkeypatch.setattr(tape, "side_by_side", lambda f, xs: calls.append(len(xs)) or run(f, xs))
    for count in (1, 2, 3, 7):
        on_cores(count)
        found.add(np.column_stack(fast.value_and_grad(X)).tobytes())
    assert len(found) == 1 and calls == [1, 2, 3, 7]
    np.testing.assert_allclose(fast(X), model.predict(X)[:, 0] + np.sin(X[:, 0]), atol=1e-14)


def total_of_squares(_):
    return float(tg.jit(lambda x: x[0] * x[0])(np.ones((50_000, 1))).sum())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_has_threads_of_its_own(on_cores):
    on_cores(2)
    assert total_of_squares(0) == 50_000
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(total_of_squares, [0]).get(60) == [50_000]


def test_a_point_of_another_form_than_the_last_is_not_misread():
    fast = tg.jit(lambda x: np.sum(x * x if isinstance(x, Value) else np.square(x)))
    points = [[1.0, 2.0], [1.0, 2.0, 2.0], [1, 2], np.array([1.0, 2.0]), np.array([1, 2]), 3.0]
    points += [np.array([[1.0, 2.0]]), np.array([1.0, 9, 2])[::2], [math.inf, 1.0]]
    for before in points:
        for x in points:
            fast.value_and_grad(before)
            value, slopes = fast.value_and_grad(x)
            assert value == np.sum(np.square(x)) and np.array_equal(slopes, np.multiply(2, x))
    fast([1.0, 2.0])
    assert fast([Value(1), 2.0]).data == 5


def test_results_for_rows_do_not_cut_a_gradient_in_silence():
    w = Value(2.0)
    fast = tg.jit(lambda x: w * x[0])
    for results in (fast([[1.0], [2.0]]), *(fast.value_and_grad([1.0])[1] for _ in range(2))):
        for use in (lambda r: w * r, lambda r: np.maximum(w, r), lambda r: tg.array([w]) + r):
            with pytest.raises(tg.TraceError, match="no gradient"):
                use(results)
        assert (w * np.asarray(results))[0].data == 4
