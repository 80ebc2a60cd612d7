"""A branch that is not taken has no part in the gradient, in any mode."""

import math

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, nn, optim

INF, NAN = math.inf, math.nan


def by_backward(f, x):
    leaf = Value(x)
    f(leaf).backward()
    return leaf.grad


def by_training(f, x, jit):
    model = nn.Module()
    model.w = Value(x)
    model.forward = lambda _: f(model.w)
    sgd = optim.SGD([model.w], 1.0)
    try:
        tg.fit(model, [0], [0], loss=lambda out, _: out, optimizer=sgd, epochs=1, jit=jit)
    except FloatingPointError:
        return NAN
    return x - model.w.data


MODES = {
    "backward": by_backward,
    "grad": lambda f, x: tg.grad(f)(x),
    "graph": lambda f, x: tg.grad(f)(Value(x)).data,
    "forward": lambda f, x: tg.jvp(f, x, 1.0)[1],
    "forward graph": lambda f, x: tg.jvp(f, Value(x), 1.0)[1].data,
    "explain": lambda f, x: tg.explain(f(Value(x))).steps[-1].value,
    "jit": lambda f, x: tg.jit(f).value_and_grad(x)[1],
    "grad in jit": lambda f, x: tg.jit(tg.grad(f))(x),
    "fit": lambda f, x: by_training(f, x, False),
    "native fit": lambda f, x: by_training(f, x, True),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (lambda x: tg.where(x, x.sqrt(), 0), 0.0, 0),
        (lambda x: x.relu().sqrt(), -1.0, 0),
        (lambda x: (x.sqrt() - 1).relu() + x, 0.0, 1),
        (lambda x: tg.maximum(2 * x + 1, x.sqrt().sin()), 0.0, 2),
        (lambda x: tg.minimum(x, -1).exp() + tg.minimum(x, 0).relu() ** 0.5, 3.0, 0),
        (lambda x: tg.take([x.sqrt(), 3 * x, x * INF], 1), 0.0, 3),
        (lambda x: tg.take([5 * x, x * NAN], tg.step(x)), -1.0, 5),
        (lambda x: tg.where(x + 1, 4 * x, (x * INF).exp()), 0.0, 4),
        (lambda x: x.sqrt() ** 2, 0.0, NAN),
        (lambda x: 0 * x.sqrt() + x, 0.0, NAN),
        (lambda x: (x * x).sqrt(), 0.0, NAN),
        (lambda x: abs(x).sqrt(), 0.0, NAN),
    ],
)
def test_an_untaken_branch_has_no_part_and_any_other_zero_times_inf_is_nan(mode, f, x, slope):
    np.testing.assert_equal(MODES[mode](f, x) + 0.0, float(slope))


def test_untaken_branches_in_second_derivatives_and_in_find_nan():
    assert tg.hessian(lambda x: x.relu().sqrt() + x**3)(-1.0) == -6
    assert tg.find_nan(Value(-1).relu().sqrt())
