"""check_backprop on networks in the styles that learners copy, each with its usual slips."""

import functools

import numpy as np
import pytest

from tinygrad_edu import losses
from tinygrad_edu.judge.causes import CAUSES
from tinygrad_edu.tutor import check_backprop


def sigmoid(z):
    return 1 / (1 + np.exp(-np.clip(z, -500, 500)))


def style(**options):
    """Makes `network(**slips)` a report. Keywords that the network lacks go to the check."""

    def decorate(network):
        def report(**keywords):
            slips = {k: v for k, v in keywords.items() if k in network.__kwdefaults__}
            more = {k: v for k, v in keywords.items() if k not in slips}
            return check_backprop(functools.partial(network, **slips), **{**options, **more})

        report.__name__ = network.__name__
        return report

    return decorate


@style(notation="nielsen")
def with_lists(ws, bs, x, y, *, f=sigmoid, slope=lambda a: a * (1 - a), decay=0, bias_decay=0):
    outs = [x]
    for w, b in zip(ws, bs):
        outs.append(f(w @ outs[-1] + b))
    back, gw, gb = outs[-1] - y, [], []
    for k in range(1, len(ws) + 1):
        delta = back * slope(outs[-k])
        gw.append(delta @ outs[-k - 1].T + decay * ws[-k])
        gb.append(delta + bias_decay * bs[-k])
        back = ws[-k].T @ delta
    return gw[::-1], gb[::-1]


@style(notation="ng", activation="relu", loss=losses.log_loss, batch=True)
def with_dicts(ws, bs, X, Y, *, lambd=0, eps=0, keep=True, slope=lambda A: A > 0, mean=True):
    L, m = len(ws), X.shape[1] if mean else 1
    cache, grads = {"A0": X}, {}
    for n in range(1, L + 1):
        Z = ws[n - 1] @ cache[f"A{n - 1}"] + bs[n - 1]
        cache[f"A{n}"] = sigmoid(Z) if n == L else np.maximum(0, Z)
    AL = cache[f"A{L}"]
    dZ = ((1 - Y) / (1 - AL + eps) - Y / (AL + eps)) * AL * (1 - AL)
    for n in range(L, 0, -1):
        grads[f"dW{n}"] = dZ @ cache[f"A{n - 1}"].T / m + lambd / X.shape[1] * ws[n - 1]
        grads[f"db{n}"] = np.sum(dZ, axis=1, keepdims=keep) / m
        dZ = ws[n - 1].T @ dZ * slope(cache[f"A{n - 1}"])
    return [[grads[f"{name}{n}"] for n in range(1, L + 1)] for name in ("dW", "db")]


CLASSES = {"notation": "cs231n", "activation": "relu", "layers": 2, "batch": True}


@style(**CLASSES, output="linear", loss=losses.cross_entropy)
def with_scores(ws, bs, X, y, *, reg=0, first_reg=None, mean=True, mask=True, dtype=float):
    W1, W2, b1, b2, X = (array.astype(dtype) for array in (*ws, *bs, X))
    h = np.maximum(0, X @ W1 + b1.reshape(1, -1))
    e = np.exp(h @ W2 + b2.reshape(1, -1))
    ds = e / e.sum(axis=1, keepdims=True)
    ds[np.arange(len(X)), y] -= 1
    if mean:
        ds /= len(X)
    dh = ds @ W2.T
    if mask:
        dh[h <= 0] = 0
    dW1 = X.T @ dh + (reg if first_reg is None else first_reg) * W1
    return [dW1, h.T @ ds + reg * W2], [dh.sum(0, keepdims=True), ds.sum(0, keepdims=True)]


@style(**{**CLASSES, "notation": "ng"}, output="softmax", loss=losses.negative_log_likelihood)
def with_one_hot(
    ws, bs, X, labels, *, count=lambda labels: labels.max() + 1, add=None, eps=0, digits=20
):
    Z1 = ws[0] @ X + bs[0]
    A1 = np.maximum(Z1, 0)
    A2 = np.exp(ws[1] @ A1 + bs[1])
    A2 = np.clip(A2 / sum(A2), 1e-7, 1 - 1e-7)
    hot = np.zeros((labels.size, count(labels)))
    hot[np.arange(labels.size), labels] = 1
    dA2 = -hot.T / (A2 + eps) / labels.size
    dZ2 = A2 * (dA2 - sum(dA2 * A2))
    dZ1 = ws[1].T @ dZ2 * (Z1 > 0)
    dW, db = [dZ1 @ X.T, dZ2 @ A1.T], [dZ.sum(add, keepdims=True) for dZ in (dZ1, dZ2)]
    return [[array.round(digits) for array in part] for part in (dW, db)]


ROWS = {"notation": "cs231n", "batch": True, "reduction": "sum"}


@style(**ROWS)
def without_biases(ws, bs, X, y, *, give=lambda ws: None, sign=-1, decay=0):
    layers = [X]
    for syn in ws:
        layers.append(sigmoid(layers[-1] @ syn))
    error, found = y - layers[-1], []
    for syn in ws[::-1]:
        out = layers.pop()
        delta = error * out * (1 - out)
        found.insert(0, sign * layers[-1].T @ delta + decay * syn)
        error = delta @ syn.T
    return found, give(ws)


@style(**ROWS, layers=2, lr=1)
def with_plus_equals(ws, bs, X, y, *, rate=1, early=False):
    syn0, syn1 = ws
    l1 = sigmoid(X @ syn0)
    l2 = sigmoid(l1 @ syn1)
    l2_delta = (y - l2) * l2 * (1 - l2)
    if early:
        syn1 += rate * l1.T @ l2_delta
    l1_delta = l2_delta @ syn1.T * l1 * (1 - l1)
    if not early:
        syn1 += rate * l1.T @ l2_delta
    syn0 += rate * X.T @ l1_delta


@style(notation="ng", activation="tanh", output="linear", batch=True, lr=0.1)
def with_rebinding(
    ws,
    bs,
    X,
    Y,
    *,
    rate=0.1,
    bias_rate=None,
    keep=True,
    decay=0,
    dtype=float,
    early=False,
    give=None,
):
    A = [X]
    for i in range(len(ws)):
        Z = ws[i] @ A[-1] + bs[i]
        A.append(Z if i == len(ws) - 1 else np.tanh(Z))
    dZ = (A[-1] - Y) / X.shape[1]
    for i in reversed(range(len(ws))):
        old = ws[i]
        ws[i] = (ws[i] - rate * (dZ @ A[i].T + decay * ws[i])).astype(dtype)
        step = (rate if bias_rate is None else bias_rate) * dZ.sum(axis=1, keepdims=keep)
        bs[i] = (bs[i] - step).astype(dtype)
        dZ = (ws[i] if early else old).T @ dZ * (1 - A[i] ** 2)
    return give(ws, bs) if give else None


@style(activation="leaky_relu", output="linear")
def with_a_leak(ws, bs, x, d, *, leak=0.01, back=None, last_bias=True, factor=1, rate=None):
    outs = [x]
    for w, b in zip(ws[:-1], bs):
        z = w @ outs[-1] + b
        outs.append(np.where(z > 0, z, leak * z))
    delta = factor * (ws[-1] @ outs[-1] + (bs[-1] if last_bias else 0) - d)
    gw, gb = [], []
    for w, out in zip(ws[::-1], outs[::-1]):
        gw.insert(0, np.outer(delta, out))
        gb.insert(0, delta if gb or last_bias else None)
        delta = w.T @ delta * np.where(out > 0, 1, leak if back is None else back)
    if rate is None:
        return gw, gb
    return [[p - rate * g for p, g in zip(*pair)] for pair in ((ws, gw), (bs, gb))]


@style(layers=2)
def with_a_bias_per_layer(ws, bs, x, d, *, pick=lambda b: b[0], sign=1):
    h = sigmoid(ws[0] @ x + pick(bs[0]))
    o = sigmoid(ws[1] @ h + pick(bs[1]))
    do = sign * (o - d) * o * (1 - o)
    dh = ws[1].T @ do * h * (1 - h)
    return [np.outer(dh, x), np.outer(do, h)], [dh.sum(), do.sum()]


def named(value):
    return getattr(value, "__name__", None)


RIGHT = [
    (with_lists, {}, "gradients are right"),
    (with_lists, {"decay": 0.01, "l2": 0.01}, "gradients are right"),
    (with_dicts, {"eps": 1e-4}, "gradients are right"),
    (with_scores, {"reg": 1e-3, "l2": 1e-3, "dtype": np.float32}, "class indices"),
    (with_one_hot, {"add": 1}, "class indices"),
    (with_one_hot, {"add": 1, "count": lambda labels: len(set(labels))}, "class indices"),
    (without_biases, {}, "biases of 0"),
    (without_biases, {"give": lambda ws: [None for _ in ws]}, "biases of 0"),
    (without_biases, {"give": lambda ws: [], "decay": 0.1, "l2": 0.1}, "biases of 0"),
    (with_plus_equals, {}, "biases of 0"),
    (with_rebinding, {}, "updates are right"),
    (with_rebinding, {"rate": 1e-3, "lr": 1e-3, "dtype": np.float32}, "updates are right"),
    (with_rebinding, {"decay": 0.5, "l2": 0.5, "give": lambda w, b: 0.25}, "updates are right"),
    (with_rebinding, {"give": lambda w, b: (w, b)}, "updates are right"),
    (with_rebinding, {"rate": 1e-3, "lr": 1e-3, "dtype": "f", "decay": 1e-4, "l2": 1e-4}, "right"),
    (with_one_hot, {"add": 1, "eps": 1e-4, "digits": 4}, "class indices"),
    (with_a_leak, {}, "gradients are right"),
    (with_a_leak, {"leak": 0.2}, "slope 0.2"),
    (with_a_leak, {"leak": 1 / 5.5, "last_bias": False, "layers": 3}, "slope 0.1818"),
    (with_a_bias_per_layer, {}, "share one bias"),
    (with_a_bias_per_layer, {"pick": np.mean}, "share one bias"),
]


@pytest.mark.parametrize(("network", "options", "text"), RIGHT, ids=named)
def test_right_code_passes(network, options, text):
    report = network(**options)
    assert report, str(report)
    assert text in report.summary


WRONG = [
    # A penalty is told with its factor, whatever else is wrong.
    (with_lists, {"decay": 0.01}, [], "a weight penalty of 0.01? The rest is right"),
    (with_lists, {"decay": 5e-6}, [], "pass l2=5e-06"),
    (with_lists, {"l2": 0.1}, [], "lack the weight penalty"),
    (with_lists, {"decay": -0.1, "l2": 0.1}, [], "Its sign is reversed"),
    (with_lists, {"decay": 0.1, "bias_decay": 0.1}, [], "bias_gradients[0] has a penalty of 0.1"),
    (with_lists, {"decay": 0.02, "slope": np.ones_like}, ["missing_derivative"], "of 0.02?"),
    (with_dicts, {"lambd": 0.7}, [], "penalty of 0.7/m"),
    (with_dicts, {"lambd": 0.7, "l2": 0.7, "eps": 1e-5}, [], "penalty of 0.7/m"),
    (with_dicts, {"lambd": 0.7, "mean": False}, ["batch_scale"], "penalty of 0.7/m"),
    (with_scores, {"reg": 2 * 0.05, "l2": 0.05}, [], "penalty of 0.1?"),
    (with_scores, {"reg": 0.05, "first_reg": 0, "l2": 0.05}, [], "[0] has no penalty"),
    (with_scores, {"reg": 0.05, "mask": False, "l2": 0.05}, ["missing_derivative"], "Likely"),
    (with_scores, {"reg": 0.05, "mean": False, "dtype": "f"}, ["batch_scale"], "of 0.05?"),
    (without_biases, {"decay": 0.01}, [], "penalty of 0.01?"),
    (without_biases, {"decay": -0.01, "sign": 1}, ["sign"], "0.01? The rest of this report"),
    (with_rebinding, {"decay": 0.01}, [], "penalty of 0.01?"),
    (with_rebinding, {"decay": 0.3, "early": True}, ["updated_weights"], "penalty of 0.3?"),
    # The slope of the activation that the code had before.
    (with_lists, {"f": np.tanh, "activation": "tanh", "output": "tanh"}, ["other_slope"], "tanh"),
    (with_lists, {"slope": lambda a: 1 - a**2}, ["other_slope"], "Likely"),
    (with_dicts, {"slope": lambda A: A * (1 - A), "eps": 1e-5}, ["other_slope"], "hidden"),
    (with_a_leak, {"leak": 0.1, "back": 0.01}, ["other_slope"], "Likely"),
    (with_a_leak, {"back": 0}, ["other_slope"], "Likely"),
    (with_a_leak, {"leak": 0.1, "factor": 2}, ["factor_two"], "sum_of_squares"),
    (with_a_leak, {"leak": 0.1, "activation": "relu"}, [], 'right for activation="leaky_relu"'),
    # Shapes.
    (with_dicts, {"keep": False}, ["wrong_shape"], "broadcast the two to (5, 5)"),
    (with_rebinding, {"keep": False}, ["wrong_shape"], "your update makes it (5, 5)"),
    (with_one_hot, {}, ["bias_summed"], "one number for all the biases"),
    (with_a_bias_per_layer, {"pick": lambda b: b}, ["bias_summed"], "each unit has its own"),
    (with_a_bias_per_layer, {"sign": -1}, ["sign"], "Likely"),
    # Without biases.
    (without_biases, {"sign": 1}, ["sign"], "Likely"),
    (
        without_biases,
        {"give": lambda ws: [np.zeros(w.shape[1]) for w in ws]},
        ["forgotten_bias", "missing_bias"],
        "give None",
    ),
    # Updates.
    (with_plus_equals, {"early": True}, ["updated_weights"], "old weights"),
    (with_plus_equals, {"lr": 0.1}, ["missing_rate"], "learning rate"),
    (with_plus_equals, {"rate": -1}, ["sign"], "The update:"),
    (with_plus_equals, {"lr": None}, [], "Pass its learning rate as lr"),
    (with_rebinding, {"early": True, "rate": 1e-3, "lr": 1e-3}, ["updated_weights"], "Likely"),
    (with_rebinding, {"rate": 0}, [], "leaves the weights as they were"),
    (with_rebinding, {"rate": np.nan}, [], "you have nan"),
    (with_rebinding, {"rate": 0.03}, [], "right for lr=0.03."),
    (with_rebinding, {"bias_rate": 0}, ["missing_bias"], "Likely"),
    (with_rebinding, {"bias_rate": 1}, ["scaled"], "the step of biases[0] is 10 times"),
    (with_a_leak, {"rate": 0.05}, [], "returns the new weights, for a learning rate of 0.05"),
    (with_a_leak, {"rate": 0.05, "factor": -1}, [], "seems to return the new weights"),
]


@pytest.mark.parametrize(("network", "options", "causes", "text"), WRONG, ids=named)
def test_wrong_code_gets_its_cause(network, options, causes, text):
    report = network(**options)
    assert (report.ok, sorted(report.causes)) == (False, causes), str(report)
    assert text in report.summary
    assert all(CAUSES[cause] in report.summary for cause in causes)
    assert "weights = [" in report.example


def test_a_hint_names_no_call_that_the_code_may_lack():
    def f(weights, biases, x, d):
        delta = x @ weights[0] + biases[0] - d
        if len(x[0]) == 1:
            delta += 0.1
        return [x.T @ delta], [delta.sum(axis=0)]

    report = check_backprop(f, output="linear", layers=1, **ROWS)
    assert "only where an array has an axis of length 1" in report.summary
    assert "squeeze" not in str(report)
