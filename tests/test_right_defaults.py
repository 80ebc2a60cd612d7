"""Ordinary programs that could give a wrong number in silence. Those under `jit` are elsewhere."""

import collections
import copy
import math
import pickle

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from helpers import weights

import tinygrad_edu as tg
from tinygrad_edu import Value, delta, losses, nn, optim, plots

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


def test_a_label_is_text():
    x = Value(2)
    for attempt in (lambda: Value(4.0, (x,)), lambda: Value(4.0, (x, x), "*")):
        with pytest.raises(TypeError, match=r"tg\.Op"):
            attempt()
    for attempt in (lambda: Value(4.0, 3), lambda: setattr(x, "label", None)):
        with pytest.raises(TypeError, match="must be text"):
            attempt()


def test_micrograds_names():
    a, b = Value(2), Value(3)
    c = (a * b + a).relu()
    assert (a._prev, a._op, c._op, [x._op for x in c._prev]) == (set(), "", "ReLU", ["+"])
    assert (a * b)._prev == {a, b}
    for nonlin, name in ((True, "relu"), (False, "linear")):
        assert nn.Neuron(2, nonlin=nonlin).activation == nn.Neuron(2, nonlin).activation == name
        assert nn.Layer(2, 2, nonlin=nonlin).neurons[1].activation == name
    with pytest.raises(ValueError, match="contradicts"):
        nn.Neuron(2, "tanh", nonlin=False)


def test_sgd_takes_no_fourth_positional_argument():
    with pytest.raises(TypeError):
        optim.SGD([Value(1)], 0.1, 0.9, 0.5)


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


def test_pythons_own_errors_name_the_class_that_users_know():
    with pytest.raises(TypeError, match="'Value' and 'Value'"):
        (Value(1) * 2) % Value(1).tanh()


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


def test_softmax_of_rows():
    table = np.random.default_rng(0).normal(size=(4, 3))
    expected = np.exp(table) / np.exp(table).sum(axis=1, keepdims=True)
    for rows in (table, table.tolist(), pd.DataFrame(table)):
        np.testing.assert_allclose(tg.softmax(rows), expected)
        np.testing.assert_allclose(tg.log_softmax(rows), np.log(expected))
    assert tg.softmax(np.empty((0, 3))).shape == (0, 3)


@pytest.mark.parametrize("z", [-800, -250, -40, -3, 0, 0.5, 20, 40, 250, 800])
@pytest.mark.parametrize("d", [0, 0.25, 1])
def test_losses_on_probabilities_are_exact_in_saturation(z, d):
    with mp.workdps(900):
        p = mp.sigmoid(z)
        exact = [float(-d * mp.log(p) - (1 - d) * mp.log(1 - p)), float(p - d)]
    for f in (
        lambda z: losses.log_loss(tg.sigmoid(z), d),
        lambda z: losses.log_loss(tg.softmax([z, 0])[0], d),
        lambda z: losses.negative_log_likelihood(tg.softmax([z, 0]), [d, 1 - d]),
    ):
        for value, slope in (tg.value_and_grad(f)(z), tg.jit(f).value_and_grad(z)):
            assert value == pytest.approx(exact[0], rel=1e-13, abs=0)
            assert slope == pytest.approx(exact[1], rel=1e-13, abs=3e-16)
        assert tg.hessian(f)(z) == pytest.approx(float(p * (1 - p)), abs=1e-15)


def test_the_gradient_of_log_loss_passes_through_the_probability():
    p = Value(1.0).sigmoid()
    losses.log_loss(p, 1).backward()
    assert p.grad == pytest.approx(-1 / p.data, rel=1e-15)


def test_losses_on_plain_probabilities():
    assert losses.log_loss([0.5, 1.0, 0.0], [1, 1, 0]) == math.log(2)
    assert losses.log_loss(1e-20, 0) == 1e-20 and losses.log_loss(0, 1) == INF
    assert losses.negative_log_likelihood([0.25, 0.75, 0.0], 0) == math.log(4)
    slopes = tg.grad(
        lambda p: losses.negative_log_likelihood(p, [1, 0]) + losses.log_loss(p, [1, 0])
    )
    assert slopes([1.0, 0.0]).tolist() == [-2, 1]
    with pytest.raises(ValueError, match="binary_cross_entropy"):
        losses.log_loss(2.0, 1)
    with pytest.raises(ValueError, match="cross_entropy"):
        losses.negative_log_likelihood(tg.log_softmax([1, 2]), 0)


@pytest.mark.parametrize("jit", [False, True])
def test_losses_on_logits_refuse_probabilities(jit):
    with pytest.raises(ValueError, match="log_loss"):
        model = nn.MLP(1, [1], output="sigmoid")
        tg.fit(model, [0, 1], [0, 1], loss=losses.binary_cross_entropy, jit=jit)
    exps = [Value(1).exp(), Value(2).exp()]
    for p in (tg.softmax([Value(1), Value(2)]), [e / sum(exps) for e in exps]):
        with pytest.raises(ValueError, match="negative_log_likelihood"):
            losses.cross_entropy(p, 0)


def test_checking_targets_calls_the_loss_a_few_times_only(monkeypatch):
    calls, softplus = [], tg.ops.softplus.forward
    monkeypatch.setattr(tg.ops.softplus, "forward", lambda x: calls.append(x) or softplus(x))
    D = np.random.default_rng(0).random((500, 20))
    tg.fit(nn.MLP(1, [20]), D[:, 0], D, loss=losses.binary_cross_entropy, epochs=0)
    assert 0 < len(calls) < 100


@pytest.fixture
def fitted():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 3)), columns=["a", "b", 7])
    model = nn.MLP(3, [4, 1], "tanh", seed=0)
    tg.fit(model, frame, frame["a"], epochs=2)
    return model, frame


def test_columns_are_taken_by_name(fitted, tmp_path):
    model, frame = fitted
    model.save(tmp_path / "model.json")
    mixed, expected = frame[[7, "a", "b"]].assign(note="text"), model.predict(frame.to_numpy())
    for each in (model, nn.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(each.predict(mixed), expected)
        np.testing.assert_allclose(tg.jit(each)(mixed), expected[:, 0])
        assert each(mixed.iloc[2]).data == pytest.approx(expected[2, 0])
        assert delta.batch(each, mixed, [0] * 6).error == pytest.approx((expected**2).sum() / 2)
        assert delta.backprop(each, mixed.iloc[2], 0).error == pytest.approx(
            expected[2, 0] ** 2 / 2
        )
        with pytest.raises(ValueError, match="no column 'b'"):
            each.predict(frame.rename(columns={"b": "B"}))
    twin = pickle.loads(pickle.dumps(model))
    histories = [
        tg.fit(each, X, frame["a"], validation=(other, frame["b"]), epochs=2)
        for each, X, other in ((model, frame, mixed), (twin, mixed, frame))
    ]
    assert histories[0] == histories[1]


def test_columns_with_one_name_are_ambiguous(fitted):
    model, frame = fitted
    with pytest.raises(ValueError, match="several columns are named 'a'"):
        model.predict(pd.concat([frame, frame["a"]], axis=1))


@pytest.mark.parametrize(
    ("output", "loss", "cut"),
    [
        ("sigmoid", losses.log_loss, 0.5),
        ("linear", losses.binary_cross_entropy, 0.0),
        ("linear", losses.squared_error, 0.5),
    ],
)
def test_the_decision_boundary_of_a_barely_trained_model(output, loss, cut):
    X, D = np.random.default_rng(0).normal(size=(20, 2)), [0, 1] * 10
    model = nn.MLP(2, [1], output=output, init=0.05, seed=0)
    tg.fit(model, X, D, loss=loss, epochs=1)
    assert plots._threshold(model, X, np.array([0.0, 1.0])) == cut


def test_the_largest_of_an_array_keeps_a_nan_and_shares_a_tie():
    with np.errstate(invalid="ignore"):
        assert math.isnan(tg.value_and_grad(np.max)(np.array([1, math.nan, 0]))[0])
    assert tg.grad(np.max)(np.array([[1.0, 0], [1, 0]])).tolist() == [[0.5, 0], [0.5, 0]]
    assert tg.grad(lambda w: w.min(axis=1).sum())(np.eye(2)).tolist() == [[0, 1], [1, 0]]
    assert tg.jit(lambda w: w.max())(np.array([[1.0, 2], [4, 3]])).tolist() == [2, 4]


class Measured(Value):
    __slots__ = ("unit",)


def test_a_subclass_keeps_its_slots_in_a_copy():
    length = Measured(2)
    length.unit = "m"
    for twin in (copy.deepcopy(length), pickle.loads(pickle.dumps(length * 3)).inputs[0]):
        assert (twin.data, twin.unit) == (2, "m")
