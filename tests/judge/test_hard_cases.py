"""Answers that diagnose once misjudged, and others of the same kinds. The learners use NumPy."""

import numpy as np
import pytest

from tinygrad_edu import Value, delta, losses, nn
from tinygrad_edu.delta.problem import Problem
from tinygrad_edu.judge.diagnosis import diagnose
from tinygrad_edu.judge.mistakes import with_mistake
from tinygrad_edu.sheet.evaluation import evaluate
from tinygrad_edu.sheet.network import NetworkSheet
from tinygrad_edu.sheet.notation import NOTATIONS, Notation


def sigmoid(net):
    return 1 / (1 + np.exp(-net))


def net_with(*arrays, activation="sigmoid", output="sigmoid"):
    sizes = [len(bias) for bias in arrays[1::2]]
    model = nn.MLP(len(arrays[0][0]), sizes, activation, output)
    model.load_state_dict(dict(zip(model.state_dict(), arrays)))
    return model


def homework(activation="sigmoid"):
    arrays = [[0.2, -0.3], [0.7, 0.1], [-0.5, 0.6]], [-0.4, 0.2, 0.3], [[-0.3, 0.9, 0.4]], [0.1]
    return net_with(*arrays, activation=activation)


X, D = np.array([[1.5, 2], [0.5, -1], [-2, 0.3]]), np.array([[1], [0], [1]])


def by_hand(model, X, D, f=sigmoid, slope=lambda out: out * (1 - out), off=(0, 0), biases=1):
    """The summed gradients of a net with a hidden layer. `off` is added to each layer's nets."""
    W1, b1, W2, b2 = model.state_dict().values()
    hidden = f(X @ W1.T + biases * b1 + off[0])
    out = sigmoid(hidden @ W2.T + biases * b2 + off[1])
    last = (out - D) * out * (1 - out)
    first = last @ W2 * slope(hidden)
    arrays = first.T @ X, first.sum(axis=0), last.T @ hidden, last.sum(axis=0)
    return dict(zip(model.state_dict(), arrays))


def to(decimals, gradients):
    return {key: array.round(decimals) for key, array in gradients.items()}


@pytest.mark.parametrize("weight", [13, 8, 5, 4])
@pytest.mark.parametrize("answer", [-0.000321, 0.000123, 0.00213, -0.05, 0.7])
def test_a_far_off_answer_in_a_saturated_unit_is_not_rounding(weight, answer):
    report = diagnose(net_with([[weight]], [0]), [2], 0, {"layers.0.weight": [[answer]]})
    assert not report.ok and report.causes == []


def test_a_long_number_is_not_rounded_to_its_first_digit():
    model = net_with([[12]], [0], output="linear")
    assert diagnose(model, [2], -46.2, {"layers.0.weight": [[140]]})
    assert not diagnose(model, [2], -46.2, {"layers.0.weight": [[100]]})


def test_where_nothing_is_rounded_the_last_digit_counts():
    model = net_with([[0.5]], [0], output="linear")
    assert diagnose(model, [0.5], 0, {"layers.0.weight": [[0.125]]})
    assert not diagnose(model, [0.5], 0, {"layers.0.weight": [[0.126]]})


@pytest.mark.parametrize("bias", [{}, {"layers.0.bias": [-0.1438]}])
def test_a_wrong_net_is_a_wrong_forward_pass(bias):
    answer = {"layers.0.weight": [[-0.1438, -0.2877]], **bias}
    report = diagnose(net_with([[0.5, -0.5]], [0]), [1, 2], 1, answer)
    assert report.causes == ["forward_pass"]
    assert "used out_o1 = 0.401, and it should be 0.3775" in report.summary
    assert "one line" not in report.summary


@pytest.mark.parametrize("decimals", [4, 12])
def test_a_wrong_net_in_a_hidden_unit_or_in_one_pattern(decimals):
    model = homework()
    answer = to(decimals, by_hand(model, X[:1], D[:1], off=([0, 0.25, 0], 0)))
    report = diagnose(model, X[0], D[0], answer)
    assert report.causes == ["forward_pass"]
    assert f"used out_h2 = {sigmoid(1.45 + 0.25):.3f}," in report.summary
    answer = to(decimals, by_hand(model, X, D, off=(0, [[0], [0], [0.7]])))
    report = diagnose(model, X, D, answer)
    assert report.causes == ["forward_pass"] and "in pattern 3" in report.summary


def test_a_learning_rate_or_a_round_factor_is_no_wrong_forward_pass():
    model, right = net_with([[0.5, -0.5]], [0]), np.array([[-0.14628, -0.29256]])
    assert diagnose(model, [1, 2], 1, {"layers.0.weight": 0.1 * right}).causes == ["scaled"]
    answer = {"layers.0.weight": 0.15 * right, "layers.0.bias": 0.15 * right[:, 0]}
    report = diagnose(model, [1, 2], 1, answer, lr=0.15)
    assert report.causes == [] and "size of the learning rate" in report.summary


def test_no_cause_is_named_that_does_not_give_the_learners_zeros():
    for seed in range(60):
        model = nn.MLP(2, [2, 1 + seed % 2], "sigmoid", "sigmoid", seed=seed)
        d = np.ones((1, 1 + seed % 2))
        right = by_hand(model, X[1:2], d)
        answer = to(3, right) | {key: 0 * right[key] for key in list(right)[:2]}
        report = diagnose(model, X[1], d[0], answer, lr=0.5)
        largest = np.abs(right["layers.0.weight"]).max()
        assert report.causes == [] and (not report.ok or largest < 0.001)
        assert report.ok or "only zeros for layers.0.weight" in report.summary


def test_further_causes():
    model = homework("tanh")
    answer = by_hand(model, X, D, f=np.tanh)
    assert diagnose(model, X, D, to(4, answer)).causes == ["other_slope"]
    answer = by_hand(homework(), X, D, biases=0)
    assert diagnose(homework(), X, D, to(4, answer)).causes == ["forgotten_bias"]


@pytest.mark.parametrize("step", [0, -1])
def test_one_use_of_a_shared_weight_in_place_of_their_sum(step):
    model, x, d = nn.RNN(1, 1, seed=0), np.array([1, 0.5, -1]), np.ones(3)
    w, u, b = (array.item() for array in model.state_dict().values())
    states, deltas = [0.0], [0.0]
    for each in x:
        states.append(np.tanh(w * each + u * states[-1] + b))
    for state, target in zip(states[:0:-1], d):
        deltas.insert(0, (state - target + u * deltas[0]) * (1 - state**2))
    key, _, bias = model.state_dict()
    answer = {key: [[deltas[:3][step] * x[step]]], bias: [deltas[:3][step]]}
    assert diagnose(model, x[:, None], d[:, None], answer).causes == ["overwritten_gradient"]


@pytest.mark.parametrize("name", NOTATIONS)
def test_reduction_is_the_courses_own(name):
    model, summed = homework(), by_hand(homework(), X, D)
    mean = {key: array / 3 for key, array in summed.items()}
    is_mean = name in ("nielsen", "ng", "cs231n")
    own, other, word = (mean, summed, "sum") if is_mean else (summed, mean, "mean")
    assert diagnose(model, X, D, own, notation=name)
    report = diagnose(model, X, D, other, notation=name)
    assert report.causes == ["batch_scale"] and f'pass reduction="{word}"' in report.summary
    assert diagnose(model, X, D, other, reduction=word, notation=name)


def test_a_courses_own_keys():
    model = homework()
    W1, b1, W2, b2 = (array / 3 for array in by_hand(model, X, D).values())
    ng = {"dW1": W1, "db1": b1[:, None], "dW2": W2, "db2": b2[:, None], "dA1": np.ones((3, 3))}
    assert diagnose(model, X.T, D.T, ng, notation="ng")
    assert diagnose(model, X, D, {"W1": W1.T, "b1": b1, "dW2": W2.T}, notation="cs231n")
    assert diagnose(model, X, D, {"nabla_w": [W1, W2], "nabla_b": [b1, b2]}, notation="nielsen")
    assert diagnose(model, X, D, {"w3": W2, "b2": b1}, notation="nielsen")
    report = diagnose(model, X, D, ng | {"dW1": 3.7 * W1}, notation="ng")
    assert report.place == "dW1[0][0]" and "dW1 is 3.7 times" in report.summary
    for answer, words in (
        ({"dW3": W2}, r"unknown keys \['dW3'\]"),
        ({"dA1": W2}, r"unknown keys \['dA1'\]"),
        ({"dW1": W1.T}, "'dW1' has shape"),
        ({"dW1": W1, "layers.0.weight": W1}, "the same array"),
    ):
        with pytest.raises(ValueError, match=words):
            diagnose(model, X, D, answer, notation="ng")


def test_the_keys_of_a_recurrent_net_in_cs231n():
    model, x, d = nn.RNN(1, 2, seed=0), [[1], [0.5], [-1]], np.ones((3, 2))
    Wx, Wh, b = (-change for change in delta.backprop(model, x, d).changes.values())
    assert diagnose(model, x, d, {"dWx": Wx.T, "dWh": Wh.T, "db": b}, notation="cs231n")


class WithProduct(nn.Module):
    def __init__(self):
        self.net = nn.MLP(3, [2, 1], "tanh", "sigmoid", seed=0)

    def forward(self, x):
        return self.net([x[0], x[1], x[0] * x[1]])


class Branching(nn.Module):
    def __init__(self):
        self.first = nn.Layer(2, 2, "tanh", seed=0)
        self.heads = [nn.Neuron(2, "sigmoid", seed=1), nn.Neuron(2, "tanh", seed=2)]

    def forward(self, x):
        return self.heads[int(x[0] > 1)](self.first(x))


def by_the_engine(model):
    model.zero_grad()
    sum((losses.squared_error(model(list(x)), d[0]) for x, d in zip(X, D)), Value(0)).backward()
    for parameter in model.parameters():
        parameter.data, parameter.grad = parameter.grad, parameter.data
    grads = model.state_dict()
    for parameter in model.parameters():
        parameter.data = parameter.grad
    return grads


@pytest.mark.parametrize("kind", [WithProduct, Branching])
def test_models_that_are_wired_anew_for_each_row(kind):
    model = kind()
    right = by_the_engine(model)
    assert diagnose(model, X, D, right) and diagnose(model, X, D, to(3, right))
    for factor, cause in ((-1, "sign"), (1 / 3, "batch_scale")):
        answer = {key: factor * array for key, array in right.items()}
        assert diagnose(model, X, D, to(5, answer)).causes == [cause]
    answer = {key: array * ("bias" not in key) for key, array in right.items()}
    assert diagnose(model, X, D, answer).causes == ["missing_bias"]


@pytest.mark.parametrize(
    ("notation", "symbol"),
    [("mitchell", "δ_j"), ("han", "Err_j"), (Notation("bishop", delta="e", sign=1), "e^(l)_j")],
)
def test_any_notation_takes_the_plain_gradients(notation, symbol):
    model, right = homework(), by_hand(homework(), X, D)
    right = {key: array.T if notation == "han" else array for key, array in right.items()}
    assert diagnose(model, X, D, right, notation=notation)
    report = diagnose(model, X, D, {key: -a for key, a in right.items()}, notation=notation)
    assert report.causes == ["sign"] and symbol in report.summary


def test_a_factor_of_two_is_named_beside_the_loss_that_it_is_right_for():
    model, targets = nn.MLP(2, [3, 2], "sigmoid", "sigmoid", seed=0), np.hstack([D, 1 - D])
    answer = {key: 2 * array for key, array in by_hand(model, X, targets).items()}
    report = diagnose(model, X, targets, to(4, answer))
    assert report.causes == ["factor_two"] and report.right_for is losses.sum_of_squares


def test_a_layer_with_a_bias_and_no_weights_is_judged():
    class LearnedInput(nn.Module):
        def __init__(self):
            self.w, self.start = Value(0.7), Value(0.4)

        def forward(self, x):
            return (self.w * self.start.tanh() + x[0]).tanh()

    model = LearnedInput()
    changes = delta.backprop(model, [0.3], 1).changes
    assert diagnose(model, [0.3], 1, {key: -dw for key, dw in changes.items()}).ok
    assert diagnose(model, [0.3], 1, changes).causes == ["sign"]


def test_an_error_passed_back_raw_through_many_time_steps():
    numbers, steps = np.random.default_rng(0), 200
    x, d = numbers.normal(size=(steps, 1)), numbers.normal(size=(steps, 1))
    model = nn.RNN(1, 1)
    keys = list(model.state_dict())
    wx, wh, b = 0.8, 0.5, 0.1
    model.load_state_dict(dict(zip(keys, ([[wx]], [[wh]], [b]))))
    h = [0.0]
    for t in range(steps):
        h.append(np.tanh(wx * x[t, 0] + wh * h[-1] + b))
    mine, upstream = np.zeros(3), 0.0
    for t in reversed(range(steps)):
        upstream = h[t + 1] - d[t, 0] + wh * upstream  # f′ is left out of what goes back
        mine += upstream * (1 - h[t + 1] ** 2) * np.array([x[t, 0], h[t], 1])
    assert diagnose(model, x, d, dict(zip(keys, mine))).causes == ["raw_error"]

    problem = Problem(model, [x], [d], losses.squared_error, 0, "sum")
    sheet = with_mistake(NetworkSheet(problem), "raw_error")
    changes = problem.network.by_key(sheet.by_place(evaluate(sheet), "change"))
    assert [-changes[key].item() for key in keys] == pytest.approx(mine)
