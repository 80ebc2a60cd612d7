"""check_layer never blames a right layer, and names what is wrong with a wrong one."""

import base64
import copy
import functools
import io
import math
import random
import re

import layers
import numpy as np
import pytest
from layers import SLIPS, examples, slip

from tinygrad_edu.judge.causes import CAUSES
from tinygrad_edu.tutor import check_layer
from tinygrad_edu.tutor.code import running

EXAMPLES = examples()
X, W, B = (np.random.default_rng(1).normal(size=shape) for shape in [(4, 3), (3, 3), 3])
BUFFER = np.zeros_like(X)
ONE_HOT = np.eye(3)[[0, 2, 1, 1]]
CHANGES = {
    "as given": lambda x: x,
    "zeros": np.zeros_like,
    "ones": np.ones_like,
    "ties": np.round,
    "float16": lambda x: x.astype(np.float16),
    "saturated": lambda x: 1000 * x,
    "tiny": lambda x: 1e-8 * x,
    "huge": lambda x: 1e30 * x,
}


def changed(inputs, change):
    def is_floats(x):
        return isinstance(x, np.ndarray) and x.dtype.kind == "f" and np.isfinite(x).all()

    return [change(x) if is_floats(x) else x for x in inputs]


def assert_right(*arguments):
    report = check_layer(*arguments)
    assert report.ok and not report.causes and not report.inputs and not report.example, report
    return str(report)


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_right_layer_passes_on_any_values(name):
    forward, backward, *inputs = EXAMPLES[name]
    is_slow = name in ("conv", "lstm")
    for change in ["as given", "zeros", "saturated"] if is_slow else CHANGES:
        assert_right(forward, backward, *changed(inputs, CHANGES[change]))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("name", ["affine", "relu", "loss", "batchnorm", "pool", "attention"])
def test_a_right_layer_may_compute_in_a_shorter_float_and_hide_it(name, dtype):
    forward, backward, *inputs = EXAMPLES[name]

    def casts(*inputs):
        *outputs, cache = forward(*changed(inputs, lambda x: x.astype(dtype)))
        return *(np.asarray(out, dtype=float) for out in outputs), cache

    assert_right(casts, backward, *inputs)


@pytest.mark.parametrize("name", ["batchnorm", "conv", "pool", "attention"])
def test_the_right_jacobian_is_pytorchs(name):
    torch = pytest.importorskip("torch")
    F = torch.nn.functional
    forward, backward, x, *rest = EXAMPLES[name]
    a, b, *others = (torch.tensor(t) if isinstance(t, np.ndarray) else t for t in rest)
    oracle = {
        "batchnorm": lambda x: F.batch_norm(x, None, None, a, b, training=True),
        "conv": lambda x: F.conv2d(x, a, b, stride=2, padding=1),
        "pool": lambda x: F.max_pool2d(x, 3, 1),
        "attention": lambda x: F.scaled_dot_product_attention(x, a, b, *others),
    }[name]
    true = torch.autograd.functional.jacobian(oracle, torch.tensor(x)).reshape(-1, x.size).numpy()
    report = check_layer(forward, lambda dout, cache: backward(-dout, cache), x, *rest)
    found = report.jacobians[0]
    assert report.causes == ["sign"] and len(found.entries) == x.size
    np.testing.assert_allclose(found.right, true[found.outputs], atol=1e-7)
    np.testing.assert_allclose(found.yours, -true[found.outputs], atol=1e-12)


@pytest.mark.parametrize("name, old, new, causes, positions", SLIPS)
def test_a_slip_gets_its_cause_even_on_zeros(name, old, new, causes, positions):
    forward, backward, *inputs = EXAMPLES[name]
    for change in (CHANGES["as given"], np.zeros_like):
        report = check_layer(forward, slip(backward, old, new), *changed(inputs, change))
        assert not report and (report.causes, report.inputs) == (causes, positions), report
        assert report.example and all(CAUSES[cause] in report.summary for cause in causes)


@pytest.mark.parametrize("change", CHANGES)
def test_no_values_hide_a_wrong_slope(change):
    for name, old, new in [("relu", " * (x > 0)", ""), ("sigmoid", "1 - s", "1 + s")]:
        forward, backward, x = EXAMPLES[name]
        assert not check_layer(forward, slip(backward, old, new), CHANGES[change](x))


def softmax_loss(z, y):
    return -(y * np.log(layers.softmax_forward(z)[0])).sum()


def clipped_log_loss(p, y):
    p = np.clip(p, 1e-12, 1 - 1e-12)
    return -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p)), (p - y) / (p * (1 - p)) / p.size


def insists_on_float32(x):
    assert x.dtype == np.float32
    return np.tanh(x), np.tanh(x)


def centres_in_place(x):
    x -= x.mean()
    return x


def seeded_dropout(x, settings):
    np.random.seed(settings["seed"])
    mask = (np.random.rand(*x.shape) < 0.5) / 0.5
    return x * mask, mask


def newton_root(x):
    root = np.full_like(x, 2.0)
    while not (np.abs(root * root - x) < 1e-15).all():
        root = (root + x / root) / 2
    return root, root


RIGHT = {
    "no cache": (lambda x, w: x @ w, lambda d, x, w: [d @ w.T, x.T @ d], X, W),
    "unused inputs left out": (lambda x, b: x + b, lambda d: (d, d.sum(0)), X, B),
    "takes the output": (np.tanh, lambda d, out: d * (1 - out**2), X),
    "a ufunc": (np.sin, lambda d, x: d * np.cos(x), X),
    "star arguments": (lambda *a: a[0] * a[1], lambda d, *a: (d * a[1], d * a[0]), X, X),
    "a dict": (lambda x, w: x @ w, lambda d, x, w: {"dw": x.T @ d, "dx": d @ w.T}, X, W),
    "a dict of parameters": (
        lambda x, p: (x @ p["W"], (x, p["W"])),
        lambda d, c: {"dW": c[0].T @ d, "dx": d @ c[1].T},
        *(X, {"W": W}),
    ),
    "a setting after the cache": (lambda x, k: (k * x, None), lambda d, c, k: k * d, X, 0.5),
    "None for labels": (lambda i, w: w[i], lambda d, i, w: (None, np.eye(3)[i].T @ d), [0, 0], W),
    "one-hot labels": (softmax_loss, lambda d, z, y: d * (softmax(z) - y), X, ONE_HOT),
    "labels with a gradient": (
        softmax_loss,
        lambda d, z, y: (d * (softmax(z) - y), -d * np.log(softmax(z))),
        *(X, ONE_HOT),
    ),
    "zeros for labels": (softmax_loss, lambda d, z, y: (d * (softmax(z) - y), 0 * y), X, ONE_HOT),
    "a loss without dout": (lambda x: ((x**2).sum(), 2 * x), lambda cache: cache, X),
    "a tuple of outputs": (lambda x: ((x * x, x.sum()), x), lambda d, x: 2 * x * d[0] + d[1], X),
    "Python floats": (
        lambda a, b: a * math.log(b),
        lambda d, a, b: (d * math.log(b), d * a / b),
        2.0,
        3,
    ),
    "lists": (lambda x: x**2, lambda d, x: [2 * a * b for a, b in zip(d, x)], [1.0, -2.0]),
    "a list of arrays": (np.hstack, lambda d, parts: np.split(d, 2, axis=1), [X, 2 * X]),
    "eps": (lambda x, eps: np.log(x**2 + eps), lambda d, x, eps: 2 * d * x / (x**2 + eps), X, 1e-5),
    "integers": (layers.sigmoid_forward, layers.sigmoid_backward, np.arange(-2, 3)),
    "integers, in place": (centres_in_place, lambda d, x: d - d.mean(), np.arange(4)),
    "only float32": (insists_on_float32, lambda d, t: d * (1 - t * t), X.astype(np.float32)),
    "float32 backward": (np.exp, lambda d, x: d * np.exp(x.astype(np.float32)), X),
    "float16 branch": (
        lambda x: x + np.tanh(x.astype(np.float16)),
        lambda d, x: d + d / np.cosh(x) ** 2,
        X,
    ),
    "a reused buffer": (
        lambda x: np.multiply(x, x, out=BUFFER),
        lambda d, x: np.multiply(2 * d, x, out=BUFFER),
        X,
    ),
    "seeded dropout": (seeded_dropout, lambda d, mask: d * mask, X, {"seed": 3}),
    "half at a kink": (np.abs, lambda d, x: d * np.where(x == 0, 0.5, np.sign(x)), np.round(X)),
    "kinks that cancel": (
        lambda x: np.maximum(x, 0) - np.maximum(-x, 0),
        lambda d, x: d * (x != 0),
        np.round(X),
    ),
    "at a threshold": (
        lambda x: np.clip(x, -1, 1),
        lambda d, x: d * (abs(x) < 1),
        [1.0, 0.3, -2.0],
    ),
    "NaN at a kink": (np.abs, lambda d, x: d * x / np.abs(x), np.round(X)),
    "a step": (np.floor, lambda d, x: 0 * d, [1.0, 2.5, -3.0]),
    "log near 0": (np.log, lambda d, x: d / x, [1e-300, 1e-9, 0.5, 7.0]),
    "sqrt at 0": (np.sqrt, lambda d, x: d / 2 / np.sqrt(x), [0.0, 1.0, 4.0]),
    "sqrt of zeros": (np.sqrt, lambda d, x: d / 2 / np.sqrt(x), np.zeros(3)),
    "sure probabilities": (clipped_log_loss, lambda d, g: d * g, [0.0, 1.0, 0.5], [0.0, 1.0, 1.0]),
    "masked scores": (
        layers.softmax_forward,
        layers.softmax_backward,
        np.where(X > 0.8, -np.inf, X),
    ),
    "a fast wave": (np.sin, lambda d, x: d * np.cos(x), 1e9 * X),
    "a fine ripple": (lambda x: x + np.sin(x), lambda d, x: d + d * np.cos(x), 1e5 * X),
    "pooled integers": (
        layers.pool_forward,
        layers.pool_backward,
        np.arange(16).reshape(1, 1, 4, 4),
        2,
        2,
    ),
    "integers and float targets": (
        lambda p, y: ((p - y) ** 2).sum(),
        lambda d, p, y: 2 * d * (p - y),
        [1, 2],
        [0.5, 0.7],
    ),
    "a loss of its inputs": (lambda p, y: ((p - y) ** 2).sum(), lambda p, y: 2 * (p - y), X, X + 1),
    "six digits": (
        lambda x: np.tanh(x * (2 / np.pi) ** 0.5),
        lambda d, x: d * 0.797885 / np.cosh(0.797885 * x) ** 2,
        X,
    ),
    "a guarded division": (np.log, lambda d, p: d / (p + 1e-8), [0.002, 0.5, 0.9]),
    "one unit that is not saturated": (
        layers.sigmoid_forward,
        layers.sigmoid_backward,
        np.append(1000 * X, 1.2),
    ),
    "a batch of one": (layers.norm_forward, layers.norm_backward, X[:1], B, B, {"axis": 0}),
}


def softmax(z):
    return layers.softmax_forward(z)[0]


@pytest.mark.parametrize("name", RIGHT)
def test_code_as_it_is_written(name):
    forward, backward, *inputs = RIGHT[name]
    assert_right(forward, backward, *inputs)
    if name != "a step":  # whose gradient is 0
        assert not check_layer(spoiled(forward), backward, *inputs).ok


def spoiled(forward):
    def times(out):
        return tuple(map(times, out)) if isinstance(out, tuple) else 1.5 * out + 0.0

    @functools.wraps(forward)
    def other(*inputs):
        result = forward(*inputs)
        return (times(result[0]), result[1]) if isinstance(result, tuple) else times(result)

    return other


def test_an_output_that_hardly_moves_in_float16():
    def softplus(x):
        return np.log(1 + np.exp(x.astype(np.float16))).astype(float)

    assert_right(softplus, lambda dout, x: dout / (1 + np.exp(-x)), 1e-3 * X)
    assert not check_layer(softplus, lambda dout, x: -dout / (1 + np.exp(-x)), 1e-3 * X)


class Dense:
    def __init__(self, is_right=True):
        self.calls, self.dw, self.is_right = 0, 0, is_right

    def forward(self, x, w):
        self.x, self.w, self.calls = x, w, self.calls + 1
        return np.tanh(x @ w)

    def backward(self, dout):
        dout *= 1 - np.tanh(self.x @ self.w) ** 2
        self.dw += self.x.T @ dout
        return dout @ self.w.T, self.dw if self.is_right else self.dw.T


def test_a_layer_object_is_checked_and_left_as_it_was():
    layer = Dense()
    assert_right(layer.forward, layer.backward, X, W)
    assert vars(layer) == vars(Dense())
    layer = Dense(is_right=False)
    assert check_layer(layer.forward, layer.backward, X, W).causes == ["transposed"]


def test_a_layer_object_may_have_several_outputs():
    class Cell:
        def forward(self, x):
            self.x = x
            return x * x, np.sin(x)

        def backward(self, dh, dc):
            return 2 * self.x * dh + np.cos(self.x) * dc

    cell = Cell()
    assert_right(cell.forward, cell.backward, X)


def test_nothing_of_the_callers_changes_and_the_report_repeats():
    def forward(x, settings):
        settings["seen"] += x
        x *= 2
        random.random()
        return seeded_dropout(x, settings)

    inputs = X.copy(), {"seed": 1, "seen": np.zeros_like(X)}
    before = copy.deepcopy((inputs, np.random.get_state(), random.getstate()))
    first, second = (check_layer(forward, lambda d, m: d * m * X, *inputs) for _ in range(2))
    np.testing.assert_equal((inputs, np.random.get_state(), random.getstate()), before)
    assert not first and first._repr_html_() == second._repr_html_()


@pytest.mark.parametrize("x", [X, 0 * X, np.ones(1)])
@pytest.mark.parametrize("draw", [np.random.random, lambda n: np.random.default_rng().random(n)])
def test_a_random_forward_pass_is_not_judged(draw, x):
    def dropout(x):
        mask = draw(x.shape) < 0.7
        return x * mask, mask

    report = check_layer(dropout, lambda dout, mask: dout * mask, x)
    assert not report and not report.causes and not report.inputs and "at random" in report.summary


@pytest.mark.parametrize(
    "forward, backward, x, words",
    [
        (np.exp, lambda d, x: d, np.zeros((0, 3)), "empty"),
        (np.exp, lambda d, x: d, np.full(3, np.nan), "could not be checked"),
        (lambda x: x * np.nan, lambda d, x: d, X, "could not be checked"),
        (lambda x: 1.0, lambda d, x: None, "text", "Nothing could be checked"),
        (lambda x: None, lambda d, x: d, X, "gives None"),
        (np.exp, lambda d, x: None, X, "no gradient"),
        (np.exp, lambda d, x: "dx", X, "not an array"),
        (np.exp, lambda d, x: 0 * d, X, "0 everywhere"),
        (np.prod, lambda d, x: d * x.prod() / x, [0.0, 2.0, 3.0], "NaN"),
        (np.exp, lambda d, x: np.clip(d, -3, 3) * np.exp(x), X, "not linear"),
        (lambda a, b: a * b, lambda d, a, b: (d * a, d * b), None, "mind the order"),
    ],
)
def test_what_is_not_ok_says_why(forward, backward, x, words):
    report = check_layer(forward, backward, *([X, X + 1] if x is None else [x]))
    assert not report and words in report.summary, report


def test_the_wrong_entries_are_named_exactly():
    forward, backward, *inputs = EXAMPLES["conv"]
    report = check_layer(
        forward, slip(backward, "    return", "    dx[:, :, -1] = 0\n    return"), *inputs
    )
    assert report.entries == {0: [(0, c, 4, j) for c in range(2) for j in range(5)]}
    assert "10 of its 50 entries: dx[0, :, 4, :]" in report.summary and not report.causes
    assert re.search(r"dout\[0, \d, 2, \d\] = 1.*yours: 0, right: ", report.example, re.S)


def test_a_large_input_is_sampled_and_one_wrong_entry_is_still_found():
    x = np.random.default_rng(0).normal(size=(200, 150))
    assert "sample" in assert_right(layers.sigmoid_forward, layers.sigmoid_backward, x)
    assert "sample" not in assert_right(*EXAMPLES["conv"])
    factors = np.ones_like(x)
    factors[123, 45] = 1.05
    report = check_layer(layers.sigmoid_forward, lambda d, s: d * s * (1 - s) * factors, x)
    assert report.entries == {0: [(123, 45)]} and "sample" in report.summary and not report.causes


def test_a_loop_that_never_ends_is_stopped_and_a_slow_one_is_not(monkeypatch):
    monkeypatch.setattr(running, "MOST_SECONDS", 1e-4)

    def spins(dout, x):
        while True:
            dout = -dout

    def slow(x):
        for _ in range(50_000):
            pass
        return 2 * x

    report = check_layer(np.exp, spins, X)
    assert report.causes == ["crash"] and "backward" in report.summary and "never" in report.summary
    assert_right(slow, lambda dout, x: 2 * dout, B)
    # It never ends on the negative numbers that are tried in place of ones.
    assert_right(newton_root, lambda dout, root: dout / (2 * root), np.ones(8))


def test_the_notebook_shows_both_jacobians_and_text_as_text():
    image = pytest.importorskip("matplotlib.image")
    page = check_layer(layers.softmax_forward, lambda d, p: d * p * (1 - p), B)._repr_html_()
    files = re.findall(r'base64,([^"]+)', page)
    yours, right, _ = (image.imread(io.BytesIO(base64.b64decode(file))) for file in files)
    assert (yours[10, 10] == right[10, 10]).all()  # on the diagonal
    assert (yours[10, 40] == 1).all() and right[10, 40, 2] > right[10, 40, 0]  # white, and blue

    def fails(dout, x):
        raise ValueError("<script>")

    assert "&lt;script&gt;" in check_layer(np.exp, fails, X)._repr_html_()
    page = check_layer(lambda p: 2 * p["<b>"], lambda d, p: {"<b>": d}, {"<b>": B})._repr_html_()
    assert "<b>" not in page and "<img" in page


def test_bad_arguments():
    with pytest.raises(TypeError, match="without calling it"):
        check_layer(np.exp(X), np.exp, X)
    with pytest.raises(TypeError, match="needs inputs"):
        check_layer(np.exp, np.exp)


def test_a_layer_that_is_given_its_generator_is_checked_and_told_that_it_draws():
    def forward(x, rng):
        mask = rng.random(x.shape) < 0.5
        return 2 * x * mask, mask

    x, rng = np.arange(1.0, 21.0), np.random.default_rng(0)
    right = check_layer(forward, lambda dout, mask: 2 * dout * mask, x, rng)
    assert right.ok and "draw at random" in right.summary
    assert check_layer(forward, lambda dout, mask: dout * mask, x, rng).causes == ["scaled"]
    assert rng.random() == np.random.default_rng(0).random()


@pytest.mark.parametrize(
    ("shape", "wrong", "right"), [((3, 3), 1, "axis=0"), ((3, 3, 3), (0, 2), "axis=(0, 1)")]
)
def test_a_sum_over_the_wrong_axis_is_explained(shape, wrong, right):
    def backward(dout, x, gamma, beta):
        return dout * gamma, (dout * x).sum(wrong), dout.sum(wrong)

    x = np.random.default_rng(0).normal(size=shape)
    report = check_layer(lambda x, gamma, beta: gamma * x + beta, backward, x, B, W[0])
    assert report.inputs == [1, 2] and report.causes == ["wrong_axis"]
    assert report.summary.count(f"Sum with {right},") == 2


def test_another_mistake_in_a_square_layer_is_not_put_down_to_the_axis():
    report = check_layer(lambda x, b: x * b, lambda dout, x, b: (dout * b, dout.sum(1)), W, B)
    assert report.inputs == [1] and "wrong_axis" not in report.causes


def test_inputs_and_outputs_past_the_limits_are_refused():
    huge = np.broadcast_to(1.0, (50_000, 1000))
    for inputs in ([huge], [X, {"w": huge}]):
        with pytest.raises(ValueError, match="inputs of up to 5,000,000 numbers"):
            check_layer(np.exp, np.multiply, *inputs)
    with pytest.raises(ValueError, match="outputs of up to 2,000,000 numbers"):
        check_layer(lambda x: huge, np.multiply, X)
