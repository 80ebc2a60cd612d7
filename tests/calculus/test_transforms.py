import collections
import math

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from scipy import optimize

import tinygrad_edu as tg
from tinygrad_edu import Value, grad, nn
from tinygrad_edu.calculus.sweeps import Edges
from tinygrad_edu.core.graph import all_nodes

cube = tg.Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,))


def test_nested_calls_keep_their_variables_apart():
    assert grad(lambda x: x * grad(lambda y: x + y)(x))(1.0) == 1
    assert grad(lambda x: x * grad(lambda y: x * y)(2.0))(3.0) == 6
    assert grad(lambda x: x * tg.jvp(lambda y: x * y * y, x, 1.0)[1])(2.0) == 24
    assert grad(lambda x: tg.jvp(lambda y: y * y, 3.0, x)[1])(2.0) == 6
    assert grad(lambda x: tg.hessian(lambda y: x * y**3)(2.0))(5.0) == 12
    assert grad(lambda x: grad(lambda v: v[0] * v[1] ** 2)([x, x])[1])(3.0) == 12


def test_a_value_from_outside_makes_values_come_out():
    w = Value(3.0)
    slope = grad(lambda x: w * x * x)(2.0)
    assert w.grad == 0
    slope.backward()
    assert (slope.data, w.grad) == (12, 4)
    assert type(grad(lambda x: Value(3.0) * x)(2.0)) is float
    assert isinstance(tg.hessian(lambda x: x * x + w)(2.0), Value)


def test_a_gradient_penalty_reaches_the_weights():
    model = nn.MLP(2, [1], output="tanh", seed=0)
    slopes = grad(model)([0.0, 0.0])
    tg.dot(slopes, slopes).backward()
    assert [w.grad for w in model.parameters()[:2]] == [2 * w.data for w in model.parameters()[:2]]


def test_zeros():
    assert grad(lambda x: x[0])([1, 2]).tolist() == [1, 0]
    assert grad(lambda x: 5)(1.0) == 0
    assert tg.hessian(lambda x: 2 * x[0])([1, 2]).tolist() == [[0, 0], [0, 0]]
    assert grad(grad(lambda x: x * x))(0.0) == 2
    assert grad(grad(grad(lambda x: x**2 + x**1 + x**0)))(0.0) == 0
    assert tg.jacobian(lambda x: [x[0].sqrt(), x[1]])([0, 1]).tolist() == [[math.inf, 0], [0, 1]]
    assert tg.jvp(lambda x: x[0] ** x[1], [-3, 2], [1, 0]) == (9, -6)


@pytest.mark.parametrize(("inputs", "outputs", "unused"), [(2, 5, "reverse"), (5, 2, "forward")])
def test_jacobian_takes_the_cheaper_direction(monkeypatch, inputs, outputs, unused):
    matrix = np.arange(10.0).reshape(outputs, inputs)
    monkeypatch.delattr(Edges, unused)
    np.testing.assert_array_equal(tg.jacobian(lambda x: matrix @ x)(np.ones(inputs)), matrix)


def test_a_jacobians_row_visits_only_the_nodes_under_its_output(monkeypatch):
    visited = []
    edges = Value._edges
    monkeypatch.setattr(Value, "_edges", lambda node: visited.append(node) or edges(node))
    x = np.linspace(0.1, 2, 20)
    np.testing.assert_allclose(
        tg.jacobian(lambda x: np.sin(x * x))(x), np.diag(2 * x * np.cos(x * x))
    )
    assert len(visited) == 2 * len(x)
    # After an output that uses the whole graph, the later rows are still right.
    mixed = tg.jacobian(lambda x: [x[0] * x[1], np.sum(x * x), x[2] * x[2]])(x)
    np.testing.assert_allclose(mixed[:, :3], [[x[1], x[0], 0], 2 * x[:3], [0, 0, 2 * x[2]]])


def test_forms_of_the_argument():
    for x in ([1, 2], (1, 2), np.array([1, 2], np.uint8), pd.Series([1, 2], index=[1, 0])):
        assert grad(lambda x, power: x[0] * x[1] ** power)(x, 3).tolist() == [8, 12]
    with pytest.raises(ValueError, match="jacobian"):
        grad(lambda x: x)([1, 2])
    with pytest.raises(ValueError, match="2 items, but v has 1"):
        tg.jvp(sum, [1, 2], [1])


def test_high_orders_are_right_and_stay_small():
    x = Value(0.3)
    y = x.tanh()
    for order in range(1, 8):
        y = tg.gradients(y, x)
        assert y.data == pytest.approx(float(mp.diff(mp.tanh, 0.3, order)), rel=1e-11)
    assert len(all_nodes(y)) < 400 and x.grad == 0


def test_a_gradient_through_softmax_is_a_multiple_of_its_function():
    def size(root):
        return sum(len(node.inputs) for node in all_nodes(root))

    xs = [Value(math.sin(i)) for i in range(10_000)]
    y = tg.dot(tg.softmax(xs), xs) + tg.logsumexp(xs)
    assert size(tg.total(tg.gradients(y, xs))) < 6 * size(y)


def test_gradients_refuse_a_stale_graph():
    a, b = Value(2, "a"), Value(3, "b")
    y = a * b + 1
    b.data += 7
    for attempt in (lambda: tg.gradients(y, [a]), lambda: tg.explain(y)):
        with pytest.raises(ValueError, match="forward pass again"):
            attempt()
    b.data = 3
    assert tg.gradients(y, a).data == 3


def test_a_users_op_works_in_every_mode():
    assert (grad(cube)(2), tg.hessian(cube)(2), tg.jvp(cube, 2, 10)) == (12, 12, (8, 120))
    assert grad(grad(grad(cube)))(2) == 6
    floats_only = tg.Op("wave", math.sin, lambda out, x: (math.cos(x),))
    with pytest.raises(TypeError, match=r"wave.*tg\.exp"):
        tg.hessian(floats_only)(1.0)


def test_scipy_minimize_takes_them_as_they_are():
    def f(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    x0 = np.array([1.3, 0.7, 0.8, 1.9])
    np.testing.assert_allclose(tg.hessian(f)(x0), optimize.rosen_hess(x0))
    found = optimize.minimize(
        tg.value_and_grad(f), x0, jac=True, hess=tg.hessian(f), method="trust-exact", tol=1e-9
    )
    np.testing.assert_allclose(found.x, 1, atol=1e-5)


def test_a_gradient_has_the_structure_of_the_argument():
    Pair = collections.namedtuple("Pair", "a b")
    x = {"W": np.arange(6).reshape(2, 3), "rest": [2, (3.0, np.ones((1, 1, 2))), Pair(4, 5)], 0: []}

    def f(p):
        first, (second, cube), pair = p["rest"]
        return (p["W"] ** 2).sum() + first * second + 7 * cube.sum() + pair.a * pair.b

    found = tg.grad(f)(x)
    expected = {
        "W": 2.0 * x["W"],
        "rest": [3, (2, np.full((1, 1, 2), 7.0)), Pair(5, 4)],
        0: [],
    }
    np.testing.assert_equal(found, expected)
    assert [type(part) for part in found["rest"]] == [float, tuple, Pair]
    assert type(found["W"]) is np.ndarray and found["W"].dtype == float
    report = tg.gradcheck(f, x)
    assert report and report.rows[5][0] == "∂f/∂x['W'][1, 2]"
    assert tg.jvp(lambda p: p["a"] * p["b"], {"a": 2, "b": 3}, {"b": 0, "a": 1}) == (6, 3)
    assert tg.jacobian(lambda m: m @ m)(np.eye(2)).shape == (2, 2, 2, 2)
    with pytest.raises(TypeError, match="one array"):
        tg.hessian(f)(x)
