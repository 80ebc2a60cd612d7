"""Diagnosis for any loss, on rows, in every notation. The learner here uses only NumPy."""

import itertools

import numpy as np
import pytest

from tinygrad_edu import delta, losses, nn
from tinygrad_edu.judge.diagnosis import diagnose

KINDS = {
    "squared": ("sigmoid", losses.squared_error),
    "log": ("sigmoid", losses.log_loss),
    "softmax": ("softmax", losses.negative_log_likelihood),
    "softmax squared": ("softmax", losses.squared_error),
    "logits": ("linear", losses.cross_entropy),
}


def setting(seed, kind, rows=3, sizes=(4, 5, 3)):
    numbers = np.random.default_rng(seed)
    model = nn.MLP(sizes[0], sizes[1:], "tanh", KINDS[kind][0], seed=seed)
    model.load_state_dict(
        {k: numbers.normal(0, 0.6, w.shape) for k, w in model.state_dict().items()}
    )
    return model, numbers.normal(size=(rows, sizes[0])), numbers.integers(0, sizes[-1], rows)


def learner(model, X, classes, kind, slips=(), mean=False, l2=0.0, rounded=lambda array: array):
    W1, b1, W2, b2 = model.state_dict().values()
    D, z1 = np.eye(len(b2))[classes], rounded(X @ W1.T + b1)
    h = rounded(np.tanh(z1))
    z2 = rounded(h @ W2.T + b2)
    p = rounded(
        1 / (1 + np.exp(-z2))
        if kind in ("squared", "log")
        else np.exp(z2) / np.exp(z2).sum(1)[:, None]
    )
    error = d2 = p - D
    if kind == "squared" or "extra_derivative" in slips:
        d2 = error * rounded(
            z2 * (1 - z2) if "shortcut_at_net" in slips and kind == "squared" else p * (1 - p)
        )
    if kind == "softmax squared":
        d2 = p * (error - (error * p).sum(1)[:, None])
    if "softmax_diagonal" in slips:
        d2 = error * p * (1 - p) if kind == "softmax squared" else -D * (1 - p)
    d2 = rounded(d2)
    back = (error if "raw_error" in slips else d2) @ W2
    d1 = rounded(back * rounded(1 - (z1 if "shortcut_at_net" in slips else h) ** 2))
    found, scale = {}, 1 / len(X) if mean != ("batch_scale" in slips) else 1
    for at, (signal, inputs, W) in enumerate(((d1, X, W1), (d2, h, W2))):
        dW = signal.T @ (np.ones_like(inputs) if "missing_input" in slips else inputs) * scale
        db = dW.sum(1) if "bias_from_weights" in slips else signal.sum(0) * scale
        found[f"layers.{at}.weight"] = rounded(dW + l2 * W)
        found[f"layers.{at}.bias"] = rounded(
            np.full_like(db, db.sum()) if "bias_summed" in slips else db
        )
    found["layers.0.weight"] *= 3.7 if "scaled" in slips else 1
    return found


def judged(model, X, classes, kind, answer, **options):
    loss = KINDS[kind][1]
    D = classes if loss is losses.cross_entropy else np.eye(len(model.layers[-1].neurons))[classes]
    return diagnose(model, X, D, answer, loss=loss, **options)


def to_digits(count):
    return np.vectorize(lambda x: float(f"{x:.{count}g}"))


EVERYWHERE = [
    "shortcut_at_net",
    "missing_input",
    "bias_from_weights",
    "bias_summed",
    "batch_scale",
    "scaled",
]
CASES = [
    *itertools.product(EVERYWHERE, KINDS),
    *itertools.product(["raw_error"], ["squared", "softmax squared"]),
    *itertools.product(["softmax_diagonal"], ["softmax", "softmax squared", "logits"]),
    *itertools.product(["extra_derivative"], ["log", "softmax", "logits"]),
]


@pytest.mark.parametrize(("cause", "kind"), CASES)
def test_each_further_cause_on_rows(cause, kind):
    for seed, (reduction, l2) in enumerate(itertools.product(("sum", "mean"), (0, 0.1))):
        model, X, classes = setting(seed, kind, rows=5)
        answer = learner(model, X, classes, kind, [cause], reduction == "mean", l2)
        answer = {key: to_digits(5)(array) if seed % 2 else array for key, array in answer.items()}
        report = judged(model, X, classes, kind, answer, reduction=reduction, l2=l2)
        assert report.causes == [cause] and not report


@pytest.mark.parametrize(
    "pair",
    [("raw_error", "bias_summed"), ("missing_input", "batch_scale"), ("shortcut_at_net", "scaled")],
)
def test_two_further_causes_at_once(pair):
    model, X, classes = setting(0, "squared", rows=5)
    answer = learner(model, X, classes, "squared", pair)
    assert set(judged(model, X, classes, "squared", answer).causes) == set(pair)


@pytest.mark.parametrize(
    ("cause", "key", "number"),
    [
        ("raw_error", "layers.0.weight", -0.106215),
        ("missing_input", "layers.1.weight", -0.0942162),
        ("bias_from_weights", "layers.1.bias", -0.0740384),
        ("scaled", "layers.1.weight", -0.148077),
    ],
)
def test_the_mistakes_of_public_bug_reports(cause, key, number):
    model = nn.MLP(1, [1, 1], "sigmoid", "sigmoid")
    model.load_state_dict(dict(zip(model.state_dict(), ([[0.5]], [0.3], [[0.8]], [-0.2]))))
    answer = dict(zip(model.state_dict(), (-0.0253703, -0.0126852, -0.0740384, -0.0942162)))
    assert diagnose(model, [2], 1, answer)
    answer[key] = number
    if cause == "raw_error":
        answer["layers.0.bias"] = number / 2
    assert diagnose(model, [2], 1, answer).causes == [cause]


def test_numbers_that_are_right_for_another_loss():
    model, X, classes = setting(0, "squared")
    report = judged(model, X, classes, "squared", learner(model, X, classes, "log"))
    assert report.right_for is losses.log_loss and not report
    assert report.summary.startswith("Your gradients are right for losses.log_loss")
    assert judged(model, X, classes, "log", learner(model, X, classes, "log")).right_for is None


@pytest.mark.parametrize("kind", KINDS)
def test_rounding_is_never_blamed_and_zeros_are_not_right(kind):
    roundings = [*(lambda a, n=n: a.round(n) for n in (1, 2, 3, 6)), *map(to_digits, (1, 2, 3))]
    for seed in range(20):
        model, X, classes = setting(seed, kind, 1 + seed % 2, [(2, 2, 2), (4, 5, 3)][seed % 3 > 0])
        right = learner(model, X, classes, kind)
        answers = [{key: rounded(a) for key, a in right.items()} for rounded in roundings]
        answers.append({key: a.round(2).astype(np.float32) for key, a in right.items()})
        answers += [learner(model, X, classes, kind, rounded=roundings[i]) for i in (1, 2, 6)]
        for answer in answers:
            is_blank = not any(array.any() for array in answer.values())
            assert judged(model, X, classes, kind, answer).ok != is_blank
        assert not judged(model, X, classes, kind, {key: 0 * a for key, a in right.items()})
        if max(np.abs(a).max() for a in right.values()) > 0.05:
            flipped = {key: -a.round(2) for key, a in right.items()}
            assert "sign" in judged(model, X, classes, kind, flipped).causes


def test_partial_answers():
    model, X, classes = setting(0, "squared")
    for slips in ([], ["raw_error"], ["shortcut_at_net"]):
        answer = learner(model, X, classes, "squared", slips)
        report = judged(
            model, X, classes, "squared", {"layers.0.weight": answer["layers.0.weight"]}
        )
        assert report.causes[:1] == slips and "not judged: layers.0.bias" in report.summary


@pytest.mark.parametrize("sizes", [(4, 5, 3), (3, 3, 3)])
@pytest.mark.parametrize(
    ("notation", "laid_out", "symbol"),
    [
        ("nielsen", lambda a: a.reshape(len(a), -1), "δ^l_j"),
        ("ng", lambda a: a.reshape(len(a), -1), "dz^[l]_j"),
        ("bishop", lambda a: a, "δ^(l)_j"),
        ("cs231n", lambda a: a.T, "dhidden_l[j]"),
        ("cs231n", lambda a: a, "dhidden_l[j]"),
    ],
)
def test_each_courses_layout_and_symbols(sizes, notation, laid_out, symbol):
    model, X, classes = setting(1, "softmax", sizes=sizes)
    for slips in ([], ["bias_summed"]):
        answer = learner(model, X, classes, "softmax", slips, mean=notation != "bishop")
        answer = {key: laid_out(array) for key, array in answer.items()}
        report = judged(model, X, classes, "softmax", answer, notation=notation)
        assert report.causes == slips and report.ok != (symbol in report.summary)


def test_a_recurrent_net():
    model, x, d = nn.RNN(1, 2, seed=0), [[1], [0.5], [-1]], np.ones((3, 2))
    changes = delta.backprop(model, x, d).changes
    assert diagnose(model, x, d, {key: -change for key, change in changes.items()})
    assert diagnose(model, x, d, changes).causes == ["sign"]


def homework():
    """A 2-2-1 net of sigmoids on two patterns in columns, and its gradients by plain NumPy."""
    W1, b1, W2, b2 = map(np.array, ([[0.2, -0.3], [0.7, 0.1]], [-0.4, 0.2], [[-0.3, 0.9]], [0.1]))
    X, Y = np.array([[1, 0.5], [2, -1]]), np.array([[1, 0]])
    h = 1 / (1 + np.exp(-(W1 @ X + b1[:, None])))
    out = 1 / (1 + np.exp(-(W2 @ h + b2[:, None])))
    last = (out - Y) * out * (1 - out)
    first = W2.T @ last * h * (1 - h)
    model = nn.MLP(2, [2, 1], "sigmoid", "sigmoid")
    model.load_state_dict(dict(zip(model.state_dict(), (W1, b1, W2, b2))))
    arrays = first @ X.T, first.sum(axis=1), last @ h.T, last.sum(axis=1)
    return model, X, Y, {key: array.round(4) for key, array in zip(model.state_dict(), arrays)}


def test_patterns_may_be_columns_where_the_course_has_them_so():
    model, X, Y, summed = homework()
    mine = {key: array / 2 for key, array in summed.items()}
    assert diagnose(model, X, Y, summed, reduction="sum", notation="ng")
    assert diagnose(model, X, Y, mine, notation="ng")
    assert diagnose(model, X, Y[0], mine, notation="ng")  # which rows would fit too
    assert diagnose(model, X.T, Y[0], mine, notation="ng")
    one = {key: -array for key, array in delta.backprop(model, X[:, 0], 1).changes.items()}
    assert diagnose(model, X[:, :1], [[1]], one, notation="nielsen")
    with pytest.raises(ValueError, match=r"pass x\.T and d\.T"):
        delta.worksheet(model, X[:, :1], [[1]], notation="ng")


def test_right_numbers_for_a_model_left_at_its_default_activations():
    model, X, Y, mine = homework()
    default = nn.MLP(2, [2, 1])
    default.load_state_dict(model.state_dict())
    report = diagnose(default, X.T, Y.T, mine)
    assert not report
    assert report.summary.startswith(
        'Your gradients are right for activation="sigmoid", output="sigmoid", but the model has '
        'activation="relu", output="linear".'
    )


def test_new_weights_rounded_steps_a_lone_slip_and_an_unknown_key_are_each_named():
    model, X, Y, mine = homework()
    new = {key: (w - 0.3 * mine[key]).round(4) for key, w in model.state_dict().items()}
    steps = {key: (-0.3 * array).round(4) for key, array in mine.items()}
    for answer, lr, words in (
        (new, None, "right new weights, at a learning rate of 0.3"),
        (steps, 0.3, "-0.3 times the right one. That is the size of the learning rate"),
        (mine | {"layers.0.bias": mine["layers.0.bias"] + [0, 0.03]}, None, "other 8 numbers"),
    ):
        assert words in diagnose(model, X.T, Y.T, answer, lr).summary
    with pytest.raises(ValueError, match=r"unknown keys \['dW2'\]"):
        diagnose(model, X.T, Y.T, {"dW2": [[0, 0]]})


def test_mistakes_that_reuse_a_penalised_gradient():
    model, X, classes = setting(0, "log")
    right, state = learner(model, X, classes, "log", mean=True, l2=0.1), model.state_dict()
    summed = {f"layers.{at}.bias": right[f"layers.{at}.weight"].sum(1) for at in (0, 1)}
    h = np.tanh(X @ state["layers.0.weight"].T + state["layers.0.bias"])
    moved = state["layers.1.weight"] - 0.5 * right["layers.1.weight"]
    late = ((model.predict(X) - np.eye(3)[classes]) @ moved * (1 - h**2)).mean(0)
    for answer, cause in (
        (right | summed, "bias_from_weights"),
        ({"layers.0.bias": late}, "updated_weights"),
    ):
        report = judged(model, X, classes, "log", answer, lr=0.5, l2=0.1, reduction="mean")
        assert report.causes == [cause]


@pytest.mark.parametrize(
    ("on_weights", "on_biases", "words"),
    [(0, 0, "but for the penalty"), (0.2, 0, "for l2=0.2."), (0.1, 0.1, "on the biases too")],
)
def test_another_penalty_is_named(on_weights, on_biases, words):
    model, X, classes = setting(0, "log")
    answer = learner(model, X, classes, "log", l2=on_weights)
    for key in ("layers.0.bias", "layers.1.bias"):
        answer[key] += on_biases * model.state_dict()[key]
    report = judged(model, X, classes, "log", answer, l2=0.1)
    assert not report.ok and not report.causes and words in report.summary


def test_a_short_bias_does_not_hide_that_the_work_was_rounded():
    model = nn.MLP(1, [1, 1])
    model.load_state_dict(dict(zip(model.state_dict(), ([[0.77]], [0.1], [[0.53]], [0.2]))))
    # To 2 decimals: out = 2.52, the output is 1.54, and its δ is 0.9, for 0.8944.
    assert diagnose(model, [3.14], 0.64, {"layers.1.weight": [[2.27]], "layers.1.bias": [0.9]})


def test_a_raw_error_that_passes_through_a_dead_layer():
    model = nn.MLP(1, [1, 1, 1], output="sigmoid", bias=False)
    model.load_state_dict(dict(zip(model.state_dict(), ([[0.7]], [[-0.3]], [[0.9]]))))
    answer = dict(zip(model.state_dict(), ([[-0.5 * 0.9 * -0.3 * 1.7]], [[0]], [[0]])))
    assert "raw_error" in diagnose(model, [1.7], 1, answer).causes


def test_a_factor_that_undoes_a_slip_is_no_cause():
    model = nn.MLP(3, [1])
    model.load_state_dict({"layers.0.weight": [[0.2, 0, 0]], "layers.0.bias": [0]})
    # δ is 0.6445, which on paper is 0.64.
    answer = {"layers.0.weight": [[4.62, 5.82, 3.39]], "layers.0.bias": [0.64]}
    assert diagnose(model, [7.2225, 9.1, 5.3], 0.8, answer)
    del answer["layers.0.bias"]
    assert diagnose(model, [7.2225, 9.1, 5.3], 0.8, answer)
