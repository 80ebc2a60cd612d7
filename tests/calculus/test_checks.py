"""gradcheck and find_nan."""

import math
import re

import numpy as np
import pytest
from helpers import weights

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn

cube = tg.Op("cube", lambda x: x**3, lambda out, x: (3 * x * x,))

slightly_off = tg.Op("off", lambda x: x, lambda out, x: (1.001,))


@pytest.mark.parametrize("x", [1e-7, 0.02, 0.7, 30.0, 1e9])
@pytest.mark.parametrize(
    "f",
    [
        cube,
        tg.log,
        tg.sqrt,
        tg.sin,
        tg.cos,
        tg.softplus,
        lambda x: 1 / x,
        lambda x: x + x.sin(),
        lambda x: x.relu() + 1,
    ],
)
def test_gradcheck_passes_right_rules_and_catches_a_thousandth_at_any_scale(f, x):
    assert tg.gradcheck(f, x, order=2)
    assert not tg.gradcheck(lambda x: f(slightly_off(x)), x)


def test_gradcheck_names_the_input_and_the_order():
    report = tg.gradcheck(lambda x: x[0] * slightly_off(x[1]) + x[2], [1, 2, 3])
    assert [row[0] for row in report.rows if row[-1] != "agrees"] == ["∂f/∂x[1]"]
    assert "x[1]" in report.summary and "<table>" in report._repr_html_()
    frozen = tg.Op("square", lambda x: x * x, lambda out, x: (2 * getattr(x, "data", x),))
    assert tg.gradcheck(frozen, 3.0) and not tg.gradcheck(frozen, 3.0, order=2)


def test_gradcheck_on_and_near_a_kink():
    for f in (tg.relu, abs, lambda x: tg.maximum(x, 0) + 1):
        assert "kink" in str(tg.gradcheck(f, 0.0))
        for x in (1e-7, -1e-7):
            assert tg.gradcheck(f, x) and "kink" not in str(tg.gradcheck(f, x))
    assert "no finite slope" in str(tg.gradcheck(tg.sqrt, 0.0)) and not tg.gradcheck(tg.sqrt, 0.0)


@pytest.mark.parametrize(
    ("f", "x", "op", "words"),
    [
        (lambda x: x.sqrt() + x, 0, "sqrt", "slope of inf"),
        (lambda x: x.sqrt() * 0, 0, "sqrt", "0 × inf"),
        (lambda x: (-2) ** x, 2, "pow", "no derivative"),
        (lambda x: (x * x - x * x).tanh(), 1e200, "mul", "forward.*too large"),
        (lambda x: (x * 1e200).sin() * 1e200, 1, "mul", "backward.*too large"),
        (lambda x: x.relu() + 1, math.nan, None, "leaf x is nan"),
    ],
)
def test_find_nan_names_the_first_node_and_why(f, x, op, words):
    x = Value(x, "x")
    report = tg.find_nan(f(x))
    assert not report and getattr(report.node.op, "name", None) == op and x.grad == 0
    assert re.search(words, report.summary)


def test_find_nan_ignores_an_infinity_that_does_no_harm():
    assert tg.find_nan(tg.logsumexp([Value(1), -math.inf]))


def test_gradcheck_refuses_a_function_that_goes_round_its_argument():
    model = nn.MLP(2, [1], seed=0)
    with pytest.raises(ValueError, match=r"delta\.check"):
        tg.gradcheck(lambda _: model([1, 2]), model.parameters())


@pytest.mark.parametrize("point", [[25, 0, 1], [40, 0, 0], [1, 2, 3], [13, -2, 17]])
def test_gradcheck_allows_for_cancellation_in_autograds_own_sums(point):
    for f in (
        lambda x: tg.losses.cross_entropy([x[0] + x[2], x[1] + x[2]], 0),
        lambda x: tg.total(tg.softmax(x)),
        tg.log_softmax,
    ):
        assert tg.gradcheck(f, point, order=2)


def test_gradcheck_runs_a_large_function_only_a_few_times_and_finds_one_wrong_slope():
    off, runs = tg.Op("off", math.sin, lambda out, x: (1.00001 * tg.cos(x),)), []

    def f(x):
        runs.append(1)
        terms = [(x[i + 1] - x[i] ** 2) ** 2 for i in range(len(x) - 1)]
        return sum(terms) + off(x[321])

    report = tg.gradcheck(f, np.linspace(-1, 1, 600))
    assert [report.rows[i][0] for i in report.flagged] == ["∂f/∂x[321]"] and len(runs) < 10


@pytest.mark.parametrize("leak", [lambda v: v.data, Value.detach])
def test_gradcheck_sees_a_faint_path_that_the_graph_lacks(leak):
    report = tg.gradcheck(lambda x: tg.dot(x, x) + 1e-4 * leak(x[17]), np.linspace(1, 2, 40))
    assert [report.rows[i][0] for i in report.flagged] == ["∂f/∂x[17]"]


def test_gradcheck_sees_a_cut_path_beside_a_far_stronger_one():
    report = tg.gradcheck(lambda x: 1e6 * x[0] + 1e-3 * x[1].data, [0.5, 1.5])
    assert [report.rows[i][0] for i in report.flagged] == ["∂f/∂x[1]"]


def test_gradcheck_blames_neither_a_slight_kink_nor_rounding_inside_f():
    assert "kink" in tg.gradcheck(lambda x: 1e6 * x + tg.relu(x), 0.0).summary
    for seed in range(25):
        point = np.random.default_rng(seed).normal(size=20)
        assert tg.gradcheck(lambda x: tg.total(x - tg.mean(x)), point), seed


def test_gradcheck_serves_a_model_of_thousands_of_weights():
    X, D = np.random.default_rng(0).random((3, 64)).round(1), [3, 1, 4]
    wrong = tg.Op("wrong", math.tanh, lambda out, x: (1 - out,))
    right, off = (
        tg.gradcheck(tg.nn.MLP(64, [32, 10], f, seed=0), X, D, tg.losses.cross_entropy)
        for f in ("relu", wrong)
    )
    assert right.ok and right.summary.endswith("(2410 checked).")
    assert not off.ok and "no closer look" in off.summary
    assert {row[-1] for row in off.rows if "layers.1" in row[0]} == {"agrees"}


def test_gradcheck_refuses_a_job_past_its_limit():
    with pytest.raises(ValueError, match="up to 1,000,000 derivatives"):
        tg.gradcheck(lambda x: tg.dot(x, x), np.ones(1001), order=2)
    with pytest.raises(ValueError, match="inputs × nodes"):
        tg.gradcheck(tg.nn.MLP(100, [100, 1]), np.ones((2000, 100)), np.ones(2000))


@pytest.mark.parametrize(
    ("x", "order", "words"),
    [
        (np.broadcast_to(1.0, 10**12), 1, "up to 1,000,000 derivatives"),
        ([1.0] * 1001, 2, "up to 1,000,000 derivatives"),
        (0.3, 13, "up to order 12, not 13"),
        ([1.0, 2.0], 10**9, "up to order 12"),
    ],
)
def test_gradcheck_refuses_a_huge_job_before_it_runs_the_function(x, order, words):
    with pytest.raises(ValueError, match=words):
        tg.gradcheck(lambda x: pytest.fail("f was run"), x, order=order)


def test_gradcheck_does_not_pass_what_it_has_not_checked():
    p = Value(1.0)

    def through_data(x):
        p.data = x[0].data
        return p * p

    for report in (tg.gradcheck(lambda x: 3.0, 1.0), tg.gradcheck(through_data, [2.0])):
        assert not report and "does not depend" in report.summary
    assert tg.gradcheck(tg.relu, -1.0)


def test_gradcheck_of_a_models_weights():
    off = tg.Op("off", math.tanh, lambda out, x: (1.001 * (1 - out * out),))
    X, D = np.random.default_rng(0).normal(size=(5, 3)), [0, 1, 1, 0, 1]
    for activation, ok in (("tanh", True), ("relu", True), (off, False)):
        model = nn.MLP(3, [4, 2], activation, seed=0)
        before = weights(model)
        report = tg.gradcheck(model, X, D, loss=losses.cross_entropy)
        assert report.ok == ok and len(report.rows) == 26
        assert report.rows[1][0] == "∂E/∂layers.0.weight[0, 1]"
        assert list(weights(model)) == list(before) and not any(p.grad for p in model.parameters())
