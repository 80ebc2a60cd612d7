"""check_backprop on right and wrong code, written in each course's style."""

import contextlib
import functools
import io
import sys
import threading

import numpy as np
import pytest

from tinygrad_edu import losses
from tinygrad_edu.sheet.notation import Notation
from tinygrad_edu.tutor.code import running
from tinygrad_edu.tutor.code.backprop.check import check_backprop
from tinygrad_edu.tutor.code.running import Crash, run

NOTATIONS = ["article", "nielsen", "ng", "bishop", "cs231n"]
TAKE_THE_MEAN = ["nielsen", "ng", "cs231n"]


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


def softmax(z):
    return np.exp(z) / np.exp(z).sum(axis=0)


F = {
    "sigmoid": (sigmoid, lambda z: sigmoid(z) * (1 - sigmoid(z))),
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "relu": (lambda z: z * (z > 0), lambda z: z >= 0),
    "linear": (lambda z: z, np.ones_like),
    "softmax": (softmax, None),
}
SLOPES = {  # ∂E/∂out, with the epsilons that learners add
    "squared_error": lambda a, y: a - y,
    "mse": lambda a, y: 2 * (a - y) / len(a),
    "log_loss": lambda a, y: (1 - y) / (1 - a + 1e-5) - y / (a + 1e-5),
    "negative_log_likelihood": lambda a, y: -y / (a + 1e-6),
    "cross_entropy": lambda a, y: softmax(a) - y,
    "binary_cross_entropy": lambda a, y: (sigmoid(a) - y) / len(a),
    "hinge": lambda a, y: -y * (a * y < 1) / len(a),
}


def in_columns(W, B, X, Y, bugs, activation, output, loss, reduction, lr):
    A, Z, names = [X], [], [activation] * (len(W) - 1) + [output]
    for w, b, name in zip(W, B, names):
        Z.append(w @ A[-1] + b)
        A.append(F[name][0](Z[-1]))
    dA = SLOPES[loss.__name__](A[-1], Y)
    dA = dA * (-1 if "sign" in bugs else 1) * (2 if "factor_two" in bugs else 1)
    dA = dA / (len(Y) if "mean_over_outputs" in bugs else 1)
    m = X.shape[1] if (reduction == "mean") != ("batch_scale" in bugs) else 1
    dW, dB = [], []
    for at in reversed(range(len(W))):
        a, z = A[at + 1], Z[at]
        if names[at] == "softmax":
            dZ = a * (dA - (dA * a if "softmax_diagonal" in bugs else (dA * a).sum(axis=0)))
        elif "missing_derivative" in bugs and at < len(W) - 1:
            dZ = dA
        elif "shortcut_at_net" in bugs:
            dZ = dA * z * (1 - z)
        else:
            dZ = dA * F[names[at]][1](a if "derivative_at_output" in bugs else z)
        if "extra_derivative" in bugs and at == len(W) - 1:
            dZ = dZ * a * (1 - a)
        dw = dZ @ (np.ones_like(A[at]) if "missing_input" in bugs else A[at]).T / m
        db = dw.sum(axis=1) if "bias_from_weights" in bugs else dZ.sum(axis=1) / m
        db = db.sum() if "bias_summed" in bugs else db
        dW.insert(0, dw * (3 if "scaled" in bugs and at == 0 else 1))
        dB.insert(0, db * ("missing_bias" not in bugs))
        if "updated_weights" in bugs:
            W[at] -= lr * dw
        back = dA if "raw_error" in bugs else dZ
        if at and "missing_sum" in bugs:
            dA = W[at][:1].T @ back[:1]
        elif at:
            dA = (W[at] if "transposed" in bugs else W[at].T) @ back
    return dW, dB


def learner(*bugs, notation="article", activation="sigmoid", output="sigmoid", **options):
    loss = options.get("loss", losses.squared_error)
    reduction = options.get("reduction", "mean" if notation in TAKE_THE_MEAN else "sum")

    def f(weights, biases, x, d):
        if notation == "cs231n":
            weights = [w.T for w in weights]
            d = np.eye(len(biases[-1]))[d] if d.ndim == 1 else d
        if notation not in ("nielsen", "ng"):
            biases, x, d = [b[:, None] for b in biases], np.atleast_2d(x).T, np.atleast_2d(d).T
        lr = options.get("lr", 0.5)
        dW, dB = in_columns(weights, biases, x, d, bugs, activation, output, loss, reduction, lr)
        if notation in ("nielsen", "ng"):
            dB = [np.reshape(db, (-1, 1)) for db in dB]
        return [w.T for w in dW] if notation == "cs231n" else dW, dB

    return f


def check(*bugs, **options):
    return check_backprop(learner(*bugs, **options), **options)


@pytest.mark.parametrize("notation", NOTATIONS)
@pytest.mark.parametrize(
    ("activation", "output", "loss"),
    [
        ("sigmoid", "sigmoid", losses.squared_error),
        ("tanh", "softmax", losses.squared_error),
        ("relu", "relu", losses.mse),
        ("relu", "sigmoid", losses.log_loss),
        ("tanh", "softmax", losses.negative_log_likelihood),
        ("relu", "linear", losses.cross_entropy),
        ("sigmoid", "linear", losses.binary_cross_entropy),
        ("tanh", "linear", losses.hinge),
    ],
)
def test_every_loss_and_notation(notation, activation, output, loss):
    options = {"notation": notation, "activation": activation, "output": output, "loss": loss}
    other = "sum" if notation in TAKE_THE_MEAN else "mean"
    for more in ({}, {"batch": True}, {"batch": True, "reduction": other}):
        report = check(**options, **more)
        assert report, report
        assert (report.causes, report.example, report.right_for) == ([], "", None)
    assert check("batch_scale", batch=True, **options).causes == ["batch_scale"]


BUGS = [
    *("sign", "factor_two", "mean_over_outputs", "batch_scale", "missing_derivative"),
    *("shortcut_at_net", "derivative_at_output", "missing_input", "bias_from_weights"),
    *("bias_summed", "missing_bias", "scaled", "updated_weights", "raw_error", "missing_sum"),
    "transposed",
]


@pytest.mark.parametrize("bug", BUGS)
@pytest.mark.parametrize(("notation", "layers"), [("article", None), ("ng", 2), ("cs231n", 3)])
def test_one_mistake(bug, notation, layers):
    report = check(bug, notation=notation, layers=layers, batch=True, reduction="mean", lr=0.5)
    assert not report
    assert report.causes == [bug]


@pytest.mark.parametrize(
    "bugs",
    [
        ("sign", "batch_scale"),
        ("factor_two", "missing_sum"),
        ("sign", "transposed"),
        ("missing_derivative", "bias_summed"),
        ("raw_error", "scaled"),
        ("derivative_at_output", "missing_input"),
    ],
)
def test_two_mistakes(bugs):
    assert set(check(*bugs, batch=True).causes) == set(bugs)


@pytest.mark.parametrize(
    ("bug", "output", "loss"),
    [
        ("softmax_diagonal", "softmax", losses.negative_log_likelihood),
        ("softmax_diagonal", "softmax", losses.squared_error),
        ("extra_derivative", "sigmoid", losses.log_loss),
    ],
)
def test_mistakes_at_the_output(bug, output, loss):
    assert check(bug, output=output, loss=loss, notation="cs231n", batch=True).causes == [bug]


RIGHT = learner()


def changed(change):
    return lambda *args: change(*RIGHT(*args))


def with_loops(weights, biases, x, d):
    outs = [list(x)]
    for w, b in zip(weights, biases):
        outs.append([sigmoid(sum(u * v for u, v in zip(r, outs[-1])) + c) for r, c in zip(w, b)])
    blame, dw, db = [o - t for o, t in zip(outs[-1], d)], [], []
    for w in weights[::-1]:
        db.append([e * o * (1 - o) for e, o in zip(blame, outs.pop())])
        dw.append([[delta * o for o in outs[-1]] for delta in db[-1]])
        blame = [sum(u * v for u, v in zip(column, db[-1])) for column in zip(*w)]
    print(dw)
    return reversed(dw), reversed(db)


def in_place(weights, biases, x, d):
    result = RIGHT(weights, biases, x, d)
    for array in (*weights, *biases, x, d):
        array *= np.exp(np.float64(1000))
    return result


def in_float32(weights, biases, x, d):
    weights, biases = ([a.astype("f") for a in part] for part in (weights, biases))
    return RIGHT(weights, biases, x.astype("f"), d.astype("f"))


@pytest.mark.parametrize(
    "f",
    [
        with_loops,
        in_place,
        in_float32,
        changed(lambda w, b: (tuple(w), (each[None] for each in b))),
        changed(lambda w, b: [[each[0] if len(each) == 1 else each for each in w], b]),
        changed(lambda w, b: ([each.round(7) for each in w], [each.round(7) for each in b])),
        changed(lambda w, b: ([each.round(4) for each in w], [each.round(4) for each in b])),
    ],
)
def test_no_false_alarm(f, capsys):
    report = check_backprop(f)
    assert report, report
    assert capsys.readouterr() == ("", "")


def two_layers(weights, biases, X, y, one_hot=False, scale=1):
    (W1, W2), (b1, b2) = weights, biases
    hidden = np.maximum(0, X @ W1 + b1)
    scores = softmax((hidden @ W2 + b2).T).T
    if one_hot:
        scores -= y
    else:
        scores[range(len(X)), y] -= 1
    scores *= scale / len(X)
    back = scores @ W2.T * (hidden > 0)
    return [X.T @ back, hidden.T @ scores], [back.sum(0), scores.sum(0)]


@pytest.mark.parametrize("one_hot", [False, True])
@pytest.mark.parametrize("batch", [False, True])
def test_classes_in_either_form(one_hot, batch):
    options = "relu", "linear", losses.cross_entropy, "cs231n", 2, batch, "mean"
    f = functools.partial(two_layers, one_hot=one_hot)
    assert check_backprop(f, *options)
    assert check_backprop(functools.partial(f, scale=-1), *options).causes == ["sign"]
    assert "layers=2" in check_backprop(f, *options[:4], None, *options[5:]).summary


@pytest.mark.parametrize(
    "change",
    [
        lambda w, b: ([each + 0.01 for each in w], b),
        lambda w, b: ([np.abs(each) for each in w], b),
        lambda w, b: ([each / each.shape[1] for each in w], b),
        lambda w, b: (w, [each[::-1] for each in b]),
        lambda w, b: (w, [each * np.nan for each in b]),
        lambda w, b: (w, [each * np.inf for each in b]),
        lambda w, b: ([0.1 * each for each in w], [0.1 * each for each in b]),
    ],
)
def test_an_unknown_mistake_gets_no_cause(change):
    report = check_backprop(changed(change))
    assert (report.ok, report.causes) == (False, [])
    assert "unknown" in report.summary
    assert "WRONG" in report.example


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda w, b: None, "returns None, and leaves the weights as they were"),
        (lambda w, b: (0.5, w, b), "a sequence of 3"),
        (lambda w, b: (b, w), "swapped"),
        (lambda w, b: (w[::-1], b[::-1]), "in reverse"),
        (lambda w, b: ([None] * len(w), b), "is None"),
        (lambda w, b: (dict(enumerate(w)), b), "dict"),
    ],
)
def test_a_wrong_structure_is_explained(change, text):
    report = check_backprop(changed(change))
    assert (report.ok, report.causes) == (False, [])
    assert text in report.summary


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda w, b: ([each.ravel() for each in w], b), "has the shape (20,)"),
        (lambda w, b: ([each.squeeze() for each in w], b), "broadcast the two to (2, 2)"),
        (lambda w, b: (w, [each[:, None] for each in b]), "broadcast the two to (3, 3)"),
    ],
)
def test_a_wrong_shape(change, text):
    report = check_backprop(changed(change), layers=2)
    assert (report.ok, report.causes) == (False, ["wrong_shape"])
    assert text in report.summary


def test_transposed_results_and_layouts():
    assert check_backprop(changed(lambda w, b: ([a.T for a in w], b))).causes == ["transposed"]
    report = check_backprop(learner(notation="cs231n"), batch=True)
    assert report.causes == ["transposed"]
    assert 'notation="cs231n"' in report.summary


def test_right_for_other_arguments():
    report = check_backprop(learner(loss=losses.log_loss))
    assert report.right_for is losses.log_loss
    assert report.summary.startswith("Your gradients are right for losses.log_loss")
    assert 'activation="tanh"' in check_backprop(learner(activation="tanh")).summary


@pytest.mark.parametrize("lr", [0.001, 0.01, 0.1, 3.0])
@pytest.mark.parametrize("batch", [False, True])
def test_updated_weights_at_any_rate(lr, batch):
    assert check("updated_weights", lr=lr, batch=batch).causes == ["updated_weights"]
    report = check("updated_weights", lr=lr, batch=batch, reduction="mean")
    assert report.causes == ["updated_weights"]
    assert check(lr=lr, batch=batch)
    assert check_backprop(in_float32, lr=lr, batch=batch)


@pytest.mark.parametrize(("notation", "lr"), [("article", None), ("cs231n", 0.1)])
def test_the_rate_of_an_update_in_place_is_seen(notation, lr):
    f = learner("updated_weights", notation=notation, lr=0.02)
    assert check_backprop(f, notation=notation, layers=2, lr=lr).causes == ["updated_weights"]


@pytest.mark.parametrize("bugs", [[], ["raw_error"], ["scaled"]])
def test_code_that_insists_on_one_output(bugs):
    def f(weights, biases, x, d):
        assert len(d) == 1
        return learner(*bugs)(weights, biases, x, d)

    report = check_backprop(f, layers=2)
    assert (report.ok, report.causes) == (not bugs, bugs)


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda w, b: ([w[0], w[1] + 0.01], b), "how its weight gradients are made"),
        (lambda w, b: ([w[0] + 0.01, w[1]], [b[0] + 0.01, b[1]]), "how δ is passed back"),
        (lambda w, b: ([w[0], w[1] + 0.01], [b[0], b[1] + 0.01]), "the forward pass"),
    ],
)
def test_an_unknown_mistake_is_narrowed_to_a_step(change, text):
    assert text in check_backprop(changed(change), layers=2).summary


def test_an_epsilon_does_not_hide_mistakes():
    report = check_backprop(learner(loss=losses.log_loss), batch=True, reduction="mean")
    assert report.causes == ["missing_derivative", "batch_scale"]


def test_the_example_is_smallest_and_can_be_repeated():
    report = check("raw_error")
    heading, *lines = report.example.splitlines()
    assert "1-1-1 net" in heading
    call = {}
    exec("\n".join(line.strip() for line in lines[:4]), {"np": np}, call)
    theirs, ours = (f(**call)[0][0].item() for f in (learner("raw_error"), RIGHT))
    assert any(f"{theirs:.6g}" in line and f"{ours:.6g}" in line for line in lines)
    with pytest.raises(AssertionError, match="raw_error"):
        assert report


def spins(*args):
    while True:
        with contextlib.suppress(Exception):
            args = args[::-1]


def recurses(*args):
    return recurses(*args)


@pytest.mark.parametrize(
    ("f", "text"),
    [
        (lambda w, b, x, d: np.linalg.inv(x), "np.linalg.inv(x)"),
        (lambda w, b, x, d: ((1 / 0 for _ in w), b), "1 / 0"),
        (lambda *args: sys.exit(), "sys.exit()"),
        (recurses, "return recurses(*args)"),
        (spins, "never ends"),
        (eval("lambda *args: exec('while True: pass')"), "never ends"),
    ],
)
def test_a_crash_is_a_finding(f, text, monkeypatch):
    monkeypatch.setattr(running, "MOST_SECONDS", 0.05)
    report = check_backprop(f)
    assert report.causes == ["crash"]
    assert text in report.summary


def test_run_in_a_thread_and_under_ctrl_c():
    def interrupted():
        raise KeyboardInterrupt

    def in_thread():
        try:
            run(recurses)
        except Crash as crash:
            log.write(crash.text)

    before, log = (sys.stdout, sys.gettrace()), io.StringIO()
    with pytest.raises(KeyboardInterrupt):
        run(interrupted)
    (thread := threading.Thread(target=in_thread)).start()
    thread.join()
    assert "RecursionError" in log.getvalue()
    assert before == (sys.stdout, sys.gettrace())


@pytest.mark.parametrize(
    ("f", "options", "text"),
    [
        (None, {}, "needs a function"),
        (lambda x, y: 0, {}, "these four"),
        (RIGHT, {"activation": "gelu"}, "unknown activation"),
        (RIGHT, {"layers": 0}, "layers"),
        (RIGHT, {"l2": -0.1}, "l2 must be 0 or more"),
        (RIGHT, {"l2": "much"}, "l2"),
        (RIGHT, {"reduction": "avg"}, "reduction"),
        (RIGHT, {"loss": losses.cross_entropy}, "takes logits"),
    ],
)
def test_bad_arguments(f, options, text):
    with pytest.raises((TypeError, ValueError), match=text):
        check_backprop(f, **options)


def by_differences(weights, biases, x, d):
    def error():
        out = x
        for w, b in zip(weights, biases):
            out = sigmoid(w @ out + b)
        return ((out - d) ** 2).sum() / 2

    def slopes(array):
        before, found = error(), np.empty_like(array)
        for index in np.ndindex(array.shape):
            array[index] += 1e-6
            found[index] = (error() - before) / 1e-6
            array[index] -= 1e-6
        return found

    return map(slopes, weights), map(slopes, biases)


def test_finite_differences_are_right():
    report = check_backprop(by_differences)
    assert report, report


def over_patterns(dZ):
    return dZ.sum(axis=1, keepdims=True)


def classifier(weights, biases, X, Y, count=lambda X: X.shape[1], add=over_patterns):
    A1 = np.tanh(weights[0] @ X + biases[0])
    dZ2 = sigmoid(weights[1] @ A1 + biases[1]) - Y
    dZ1 = weights[1].T @ dZ2 * (1 - A1**2)
    m = count(X)
    return [dZ1 @ X.T / m, dZ2 @ A1.T / m], [add(dZ1) / m, add(dZ2) / m]


@pytest.mark.parametrize(
    ("slip", "causes", "text"),
    [
        ({}, [], "are right"),
        ({"count": lambda X: 1}, ["batch_scale"], "only where there is more than one pattern"),
        ({"count": len}, [], "every number is 1.75 times"),
        ({"add": np.sum}, ["bias_summed"], "layer 1 (hidden)"),
        ({"add": lambda dZ: dZ}, ["wrong_shape"], "Add over the patterns"),
        ({"add": lambda dZ: dZ.sum(axis=0)}, ["wrong_shape"], "has the shape"),
        ({"add": lambda dZ: dZ.sum(axis=1)}, ["wrong_shape"], "reshape the gradient to (3, 1)"),
        (
            {"add": lambda dZ: dZ.sum(axis=1), "count": lambda X: 1},
            ["batch_scale", "wrong_shape"],
            "Likely",
        ),
        ({"add": lambda dZ: over_patterns(dZ) * dZ.shape[1]}, ["batch_scale"], "Likely cause"),
    ],
)
def test_wrong_axes_in_a_batch(slip, causes, text):
    f = functools.partial(classifier, **slip)
    report = check_backprop(f, "tanh", "sigmoid", losses.log_loss, "ng", 2, True, "mean")
    assert report.causes == causes
    assert text in report.summary
    assert "batch=False" not in report.summary


@pytest.mark.parametrize("layers", [None, 2])
def test_right_code_with_several_defaults_overlooked(layers):
    def mine(W, b, X, Y):
        A = [X]
        for at in range(len(W)):
            Z = W[at] @ A[-1] + b[at]
            A.append(sigmoid(Z) if at == len(W) - 1 else np.maximum(Z, 0))
        dZ, dW, db = (A[-1] - Y) / X.shape[1], [], []
        for at in reversed(range(len(W))):
            dW, db = [dZ @ A[at].T, *dW], [dZ.sum(axis=1, keepdims=True), *db]
            dZ = W[at].T @ dZ * (A[at] > 0)
        return dW, db

    report = check_backprop(mine, notation="ng", layers=layers, batch=True)
    assert report.summary.startswith(
        'Your code is right for activation="relu", loss=losses.log_loss.'
    )
    report = check_backprop(mine, notation="ng", layers=layers, batch=True, reduction="sum")
    assert not report
    assert report.summary.startswith(
        'Your code is right for activation="relu", loss=losses.log_loss, reduction="mean".'
    )


def test_reduction_is_the_courses_own():
    options = "tanh", "sigmoid", losses.log_loss, "ng", 2, True
    assert check_backprop(classifier, *options)
    report = check_backprop(functools.partial(classifier, count=lambda X: 1), *options)
    assert report.causes == ["batch_scale"] and 'pass reduction="sum"' in report.summary


def test_the_other_notation_that_is_suggested_works_as_it_is_written():
    for reduction, arguments in (("mean", ""), ("sum", ', reduction="sum"')):
        f = learner(notation="cs231n", reduction=reduction)
        assert f'right for notation="cs231n"{arguments}.' in check_backprop(f, batch=True).summary


def test_a_teachers_own_notation():
    ours = Notation("mitchell", delta="e")
    assert check_backprop(RIGHT, notation=ours, batch=True)
    report = check_backprop(learner("raw_error"), notation=ours)
    assert report.causes == ["raw_error"] and "e_j = " in report.summary

    def from_to(weights, biases, x, d):
        weight_gradients, bias_gradients = RIGHT([w.T for w in weights], biases, x, d)
        return [w.T for w in weight_gradients], bias_gradients

    assert check_backprop(from_to, notation="han")


def test_a_sigmoids_slope_on_tanh_units_and_a_forgotten_bias(monkeypatch):
    monkeypatch.setitem(F, "tanh", (np.tanh, lambda z: np.tanh(z) * (1 - np.tanh(z))))
    assert check(activation="tanh").causes == ["other_slope"]
    report = check_backprop(lambda w, b, x, d: RIGHT(w, [0 * each for each in b], x, d))
    assert report.causes == ["forgotten_bias"]


@pytest.mark.parametrize("layers", [101, 10**6])
def test_too_many_layers_are_refused(layers):
    with pytest.raises(ValueError, match="up to 100 layers"):
        check_backprop(lambda weights, biases, x, d: None, layers=layers)
