"""Worksheets in each course's notation: the arithmetic, the symbols, and the printed page."""

import re
import shutil
import subprocess

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, delta, losses, nn
from tinygrad_edu.sheet.notation import NOTATIONS
from tinygrad_edu.sheet.writing.document import Document, Equation
from tinygrad_edu.sheet.writing.tree import BLANK, cells

FORMS = ["units", "matrix"]


class Wired(nn.Module):
    def __init__(self, wiring, **parts):
        self.wiring = wiring
        vars(self).update(parts)

    def forward(self, x):
        return self.wiring(self, x)


def layer(nin, nout, seed=0):
    return nn.Layer(nin, nout, "tanh", seed=seed)


def mlp(output):
    return nn.MLP(2, [3, 2], activation="tanh", output=output, seed=1)


def residual(net, x):
    hidden = net.a(x)
    return net.c([p + q for p, q in zip(hidden, net.b(hidden))])


def autoencoder():
    def wiring(net, x):
        code = [tg.tanh(each) for each in net.w @ np.array(x)]
        return [tg.tanh(each) for each in net.w.T @ np.array(code)]

    numbers = [[0.3, -0.5, 0.2], [0.7, 0.1, -0.4]]
    return Wired(wiring, w=np.array([[Value(w) for w in row] for row in numbers]))


def convolution():
    first = nn.Conv2d(1, 2, 2, activation="tanh", seed=1)
    return nn.Sequential(first, nn.MaxPool2d(2), nn.Flatten(), layer(2, 2))


# A model, a pattern's shape, the targets of one pattern, and the loss.
CASES = {
    "mlp": (mlp("tanh"), (2,), [0.2, 0.9], "squared_error"),
    "mse": (mlp("sigmoid"), (2,), [0.2, 0.9], "mse"),
    "hinge": (mlp("linear"), (2,), [1, -1], "hinge"),
    "logits": (mlp("linear"), (2,), 1, "cross_entropy"),
    "binary logits": (mlp("linear"), (2,), [0, 1], "binary_cross_entropy"),
    "log loss": (mlp("sigmoid"), (2,), [0, 1], "log_loss"),
    "softmax": (mlp("softmax"), (2,), 1, "negative_log_likelihood"),
    "softmax, squared": (mlp("softmax"), (2,), [0, 1], "squared_error"),
    "softmax, log loss": (mlp("softmax"), (2,), [0, 1], "log_loss"),
    "sigmoid, likelihood": (mlp("sigmoid"), (2,), [0, 1], "negative_log_likelihood"),
    "rnn": (nn.RNN(1, 2, seed=1), (2, 1), [[0.1, 0.2], [0.3, 0.4]], "squared_error"),
    "convolution": (convolution(), (1, 3, 3), [0.2, 0.9], "squared_error"),
    "tied": (autoencoder(), (3,), [0.1, 0.5, 0.9], "squared_error"),
    "residual": (
        Wired(residual, a=layer(2, 2), b=layer(2, 2, 1), c=layer(2, 1)),
        (2,),
        [0.5],
        "mse",
    ),
    "skip": (
        Wired(lambda net, x: net.b([*x, *net.a(x)]), a=layer(2, 2), b=layer(4, 1)),
        (2,),
        [0.5],
        "squared_error",
    ),
    "output twice": (
        Wired(lambda net, x: [net.a(x)[0]] * 2, a=layer(2, 2)),
        (2,),
        [0.1, 0.7],
        "squared_error",
    ),
    "logit twice": (
        Wired(lambda net, x: [*(h := net.a(x)), h[0]], a=layer(2, 2)),
        (2,),
        [0, 1, 1],
        "binary_cross_entropy",
    ),
    "fixed weight": (
        Wired(lambda net, x: tg.tanh(net.w * x[0] + 2 * x[1]), w=Value(0.3)),
        (2,),
        [0.5],
        "mse",
    ),
    "hidden output": (
        Wired(lambda net, x: [(h := net.a(x))[0], net.b(h)], a=layer(2, 2), b=layer(2, 1)),
        (2,),
        [0.1, 0.7],
        "squared_error",
    ),
}


def sheet(case, rows=0, **options):
    model, shape, d, loss = CASES[case]
    X = np.random.default_rng(0).normal(size=(max(rows, 1), *shape))
    if rows:
        options = {"l2": 0.1, "reduction": "mean", **options}
    x, d = (X, [d] * rows) if rows else (X[0], d)
    return delta.worksheet(model, x, d, loss=getattr(losses, loss), **options)


class Matrix(np.ndarray):
    """Here * is the sheet's ·, % its ⊙, and @ its ⊗, since all three bind alike."""

    def __mul__(self, other):
        return np.dot(self, other).view(Matrix)

    def __mod__(self, other):
        return np.multiply(self, other)

    def __matmul__(self, other):
        return np.outer(self, other).view(Matrix)


def evaluate(markup, activation, in_columns):
    """What a student gets who types this into a calculator."""

    def array(match):
        rows = [[float(cell) for cell in row] for row in cells(match[1])]
        arrays.append(np.array(rows if match[1].endswith(";") else rows[0]).view(Matrix))
        return f"A{len(arrays) - 1}"

    def over_units(a):
        return a.sum(axis=0 if in_columns or a.ndim == 1 else 1, keepdims=True)

    def sigmoid(z):
        return 1 / (1 + np.exp(-z))

    arrays = []
    text = re.sub("⟦(.*?)⟧", array, markup)
    for pattern, python in [
        (r"(g\^\{\[\d′?\]′\}|\b[fhσ]′)\(", "slope("),
        (r"(g\^\{\[\d\]\}|\b[hσ])\(", "f("),
        (r"Σ_\{\w\} (A\d+)", r"over_patterns(\1)"),
        (r"Σ (.*)", r"over_units(\1)"),
        (r"½ (?=[\[(])", "0.5 * "),
        (r"\) \[", ") * ["),
        (r"\^\{T\}", ".T"),
        (r"\^\{2\}", "**2"),
    ]:
        text = re.sub(pattern, python, text)
    text = text.translate(str.maketrans({**dict(zip("[]−·⊙∗⊗⟪∕⟫", "()-*%%@(/)")), "½": "0.5"}))
    f, slope = {
        "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
        "sigmoid": (sigmoid, lambda z: sigmoid(z) * (1 - sigmoid(z))),
    }.get(activation, (lambda z: z, lambda z: 1))
    names = {
        **{"f": f, "slope": slope, "sigmoid": sigmoid, "exp": np.exp, "log": np.log},
        "over_units": over_units,
        "over_patterns": lambda a: a.sum(axis=int(in_columns), keepdims=in_columns),
        "softmax": lambda z: np.exp(z) / over_units(np.exp(z)),
        "step": lambda z: (z > 0) * 1.0 if np.ndim(z) == 0 else (z > 0).astype(float),
        "max": lambda *a: (
            max(a)
            if len(a) > 1
            else a[0].max(axis=-1 if a[0].ndim == 1 else int(not in_columns), keepdims=True)
        ),
    }
    return eval(text, {**names, **{f"A{i}": a for i, a in enumerate(arrays)}})


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", CASES)
def test_each_working_gives_its_result(case, form, rows):
    model, shape, _, _ = CASES[case]
    wiring = delta.problem.Problem(
        model, np.ones(shape), delta.problem.NO_TARGET, losses.mse, 0, "sum", has_rows=False
    )
    for notation in NOTATIONS:
        steps = sheet(case, rows, notation=notation, form=form, digits=14).steps
        worked = [step for step in steps if step.working and "…" not in step.working]
        assert len(worked) > len(steps) / 2
        for step in worked:
            how = wiring.network.layers[step.layer].f.name, NOTATIONS[notation].patterns_in_columns
            got, want = evaluate(step.working, *how), evaluate(step.result, *how)
            assert np.shape(got) == np.shape(want), step
            assert np.allclose(got, want, rtol=0, atol=1e-11), step


@pytest.mark.parametrize(
    "notation, sign, shapes",
    [  # of the first layer's W, b and net, for 2 inputs, 3 units and 5 patterns
        ("article", 1, [(3, 2), (3,), (5, 3)]),
        ("nielsen", -1, [(3, 2), (3, 1), (3, 5)]),
        ("ng", -1, [(3, 2), (3, 1), (3, 5)]),
        ("bishop", -1, [(3, 2), (3,), (5, 3)]),
        ("cs231n", -1 / 5, [(2, 3), (3,), (5, 3)]),
    ],
)
def test_signs_and_shapes_are_the_courses(notation, sign, shapes):
    def first_layer(name):
        steps = sheet("mlp", 5, notation=name, form="matrix").steps
        return {step.quantity: step.value for step in steps if step.layer == 0}

    theirs, article = first_layer(notation), first_layer("article")
    assert [theirs[quantity].shape for quantity in ("dw", "db", "net")] == shapes
    by_pattern = theirs["delta"] if shapes[2] == (5, 3) else theirs["delta"].T
    assert np.allclose(by_pattern, sign * article["delta"], rtol=0, atol=1e-14)
    assert np.allclose(theirs["db"].ravel(), np.sign(sign) * article["db"], rtol=0, atol=1e-14)


@pytest.mark.parametrize(
    "notation, case, lines",
    [
        ("nielsen", "mlp", ["δ^2 = ((w^3)^T · δ^3) ⊙ σ′(z^2)", "+ (λ/n) · w^2"]),
        ("ng", "log loss", ["dZ^[2] = A^[2] − Y", "dW^[1] = ½ · dZ^[1] · X^T + (λ/m) · W^[1]"]),
        ("bishop", "softmax", ["δ^(2) = y − t", "z^(1) = h(a^(1))"]),
        ("cs231n", "softmax", ["probs = softmax(scores)", "dW1 = X^T · dhidden1 + reg · W1"]),
        ("cs231n", "logits", ["dscores = ½ · (probs − y)", "step_size · dW2", "= ∂L/∂scores"]),
    ],
)
def test_a_student_finds_the_lines_of_their_notes(notation, case, lines):
    text = sheet(case, 2, notation=notation, form="matrix").to_text()
    assert [line for line in lines if line not in text] == []


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", CASES)
def test_a_blank_sheet_has_no_number_but_the_givens(case, form):
    for notation in NOTATIONS:
        blocks = sheet(case, 2, notation=notation, form=form, answers=False).blocks
        start = next(i for i, block in enumerate(blocks) if isinstance(block, Equation))
        assert {block.result for block in blocks if isinstance(block, Equation)} == {BLANK}
        assert not re.search(r"\d\.\d{3}", Document("", blocks[start:]).to_text())


def test_rows_are_told_from_one_pattern_in_a_model_written_op_by_op():
    model = Wired(lambda net, x: (net.w * x[0] + x[1]).tanh(), w=Value(0.5))
    assert "pattern 2" in delta.worksheet(model, [[1, 2], [3, 4]], [0, 1]).to_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("notation", NOTATIONS)
def test_latex_compiles_and_stays_on_the_page(notation, tmp_path):
    wide = nn.MLP(8, [8, 8], activation="sigmoid", seed=0)
    small = np.full(8, -1.2345678e-5)
    sheets = [
        *(
            delta.worksheet(wide, small, small, digits=n, notation=notation, form="matrix")
            for n in (6, 12)
        ),
        *(
            sheet(case, 2, notation=notation, form=form)
            for case in ("softmax, squared", "logits", "rnn", "convolution", "tied")
            for form in FORMS
        ),
    ]
    Document("All", [block for each in sheets for block in each.blocks]).save(tmp_path / "all.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-600:]
    assert re.findall("Overfull .*", done.stdout) == []


@pytest.mark.parametrize(
    ("loss", "line"),
    [
        ("log_loss", "E_p = −(d_o1 · log(out_o1) + (1 − d_o1) · log(1 − out_o1)) = −(1 · log(0.5)"),
        ("mse", "E_p = (d_o1 − out_o1)² = (1 − 0.5)² = 0.25"),
        ("mse", "δ_o1 = 2 · (d_o1 − out_o1) · f′(net_o1)"),
    ],
)
def test_a_sheet_has_no_idle_brackets_factors_or_biases(loss, line):
    model = nn.MLP(1, [1], output="sigmoid", init=0, bias=False)
    text = str(delta.worksheet(model, [1], 1, loss=getattr(losses, loss)))
    assert line in text and "b_" not in text


def test_a_picture_names_a_bias_as_its_course_does():
    bishop, ng = (tg.draw_network(mlp("tanh"), notation=name).dot for name in ("bishop", "ng"))
    assert "w<sup>(1)</sup><sub>20</sub> = 0" in bishop and "b = " not in bishop and "b = 0" in ng


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "case, letters",
    [
        ("softmax, squared", {"delta": "e"}),
        ("softmax, squared", {"target": "e"}),
        ("logits", {"net": "p"}),
        ("logits", {"target": "p"}),
    ],
)
def test_a_teachers_letter_is_not_used_for_anything_else(case, letters, form):
    document = sheet(case, notation=delta.Notation(**letters), form=form)
    leaves = {leaf for step in document.steps for leaf in step.reads}
    symbols = document.steps[0].lines.symbols
    assert len({symbols.leaf(leaf) for leaf in leaves}) == len(leaves)
