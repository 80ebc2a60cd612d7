"""What the pages say around their steps, and which guesses they accept. No browser is needed."""

import contextlib
import math
import random
import re

import numpy as np
import pytest
from helpers import points, programs, run_program
from hypothesis import given
from test_walkthroughs import calculate

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn
from tinygrad_edu.sheet.writing.markup import number, to_text
from tinygrad_edu.show.pages.walk import glossary

NOTATIONS = ("article", "nielsen", "ng", "bishop", "cs231n")
OUTPUTS = {"squared_error": "softmax", "mse": "tanh", "log_loss": "sigmoid", "hinge": "linear"}
OUTPUTS |= {"cross_entropy": "linear", "binary_cross_entropy": "linear"}
OUTPUTS |= {"negative_log_likelihood": "softmax"}
F = {
    "linear": (lambda x: x, lambda x: 1),
    "tanh": (np.tanh, lambda x: 1 - np.tanh(x) ** 2),
    "sigmoid": (lambda x: 1 / (1 + np.exp(-x)), lambda x: 1 / (2 + 2 * np.cosh(x))),
    "softmax": (None, None),
}


def a_walk(seed, form, **more):
    """An MLP, a recurrent net or a convolution, with any loss and notation, on rows or not."""
    choose, numbers, loss = random.Random(seed), np.random.default_rng(seed), [*OUTPUTS][seed % 7]
    shape, *first = [
        ((2,), nn.Layer(2, 2, "tanh", seed=seed)),
        ((2, 1), nn.RNN(1, 1, seed=seed), nn.Flatten()),
        (
            (1, 3, 3),
            nn.Conv2d(1, 2, 2, activation="tanh", seed=seed),
            nn.MaxPool2d(2),
            nn.Flatten(),
        ),
    ][seed % 3]
    model = nn.Sequential(*first, nn.MLP(2, [2], output=OUTPUTS[loss], seed=seed))
    for weight in model.parameters():
        weight.data = choose.gauss(0, 1)
    X, D = numbers.normal(size=(2, *shape)), np.eye(2)
    D = {"hinge": 2 * D - 1, "cross_entropy": [0, 1]}.get(loss, D)
    options = {"loss": getattr(losses, loss), "notation": NOTATIONS[seed % 5], "form": form}
    options |= {"l2": choose.choice([0, 0.1]), "reduction": choose.choice(["sum", "mean"])}
    walk = tg.explain_network(model, *((X, D) if seed % 2 else (X[0], D[0])), **options, **more)
    return walk, OUTPUTS[loss]


def by_hand(working, activation):
    """A working's value, from its text alone."""
    text = to_text(working)
    text = re.sub(r"\b(?:[fhσ]|g\^\[\d\])(′?)\(", lambda m: "fp(" if m[1] else "f(", text)
    text = re.sub(r"(½|\(1/\d\)) (?=\[)", r"\1 · ", text).replace("½", "0.5")
    if "⟦" in working:
        text = re.sub(r"\[\[.*?\]\]|\[.*?\]", r"np.array(\g<0>)", text).replace("^T", ".T")
        text = re.sub(r"(?<=\d) · ", " * ", re.sub(r"(\(\d/\d\)) · ", r"\1 * ", text))
        text = text.replace(" · ", " @ ")
        text = re.sub(r"(np\.array\([^)]*\)) ⊗", r"\1[:, None] *", text)
    else:
        text = text.replace("[", "(").replace("]", ")")
    text = re.sub("[·⊙∗]", "*", text).replace("−", "-").replace("²", "**2")
    names = {"np": np, "log": np.log, "exp": np.exp, "step": lambda x: 1.0 * (x > 0)}
    return eval(text, names | dict(zip(("f", "fp"), F[activation])))


def shortened(working, digits):
    """With each number to so many digits. A 5 goes up, as at school."""
    return re.sub(r"\d+\.\d+(e-\d+)?", lambda x: number(float(x[0]) * (1 + 1e-12), digits), working)


def accepts(spans, numbers):
    pairs = zip(spans, np.ravel(numbers), strict=True)
    return all(low <= x <= high for (low, high), x in pairs)


@pytest.mark.parametrize("form", ["units", "matrix"])
@pytest.mark.parametrize("digits", [2, 4])
@pytest.mark.parametrize("steps", [{}, {"lr": 0.37, "momentum": 0.9, "epochs": 2}])
def test_a_guess_worked_from_a_networks_rounded_numbers_is_right(form, digits, steps):
    checked, widths = 0, []
    for seed in range(14 if steps else 42):
        walk, output = a_walk(seed, form, digits=digits, **steps)
        last = max(step.layer for step in walk.steps)
        for step, frame in zip(walk.steps, walk._scene().frames, strict=True):
            assert accepts(frame.right, step.value)
            sizes = zip(frame.right, np.abs(np.ravel(step.value)))
            widths += [(high - low) / size for (low, high), size in sizes if size]
            if not step.working or re.search(r"…|Σ|(max|sigmoid)\(⟦|⟧.*step|step.*⟦", step.working):
                continue
            # The line may have more digits than the picture, and a learner may work from either.
            rough = shortened(step.working, digits)
            for working in (step.working, rough):
                with np.errstate(all="ignore"), contextlib.suppress(ZeroDivisionError):
                    guess = by_hand(working, output if step.layer == last else "tanh")
                    if np.isfinite(guess).all():
                        assert accepts(frame.right, guess), (seed, step, guess, frame.right)
                        checked += 1
    assert checked > 600
    assert np.median(widths) < 6 * 10.0 ** (1 - digits)  # and not just any guess


@given(programs, points)
def test_a_guess_worked_from_a_graphs_rounded_numbers_is_right(program, point):
    walk = tg.explain(run_program(program[:6], [Value(x / 3) for x in point]))
    for step, frame in zip(walk.steps, walk._scene().frames, strict=True):
        assert accepts(frame.right, float(step.result))
        if step.working:
            ((low, high),) = frame.right
            rough = shortened(step.working, 4)
            for working in (step.working, rough):
                assert low - 1e-15 <= calculate(to_text(working)) <= high + 1e-15, step


def test_the_shortcut_from_a_rounded_out_is_right_though_far_off():
    model = nn.MLP(1, [1], output="sigmoid", init=0)
    model.layers[0].neurons[0].b.data = 9.0  # out shows as 0.9999, and f′ is 0.0001234
    for walk in (tg.explain_network(model, [1], [0]), tg.explain(Value(9.0).sigmoid())):
        index = [step.result for step in walk.steps].index("0.0001234")
        right = walk._scene().frames[index].right
        assert accepts(right, 0.9999 * (1 - 0.9999)) and not accepts(right, 0.0002)


def test_a_bad_target_for_a_sequence_is_not_blamed_on_rows():
    with pytest.raises(ValueError, match=r"shape \(2, 1\), but targets of \(2, 2\)"):
        tg.explain_network(nn.RNN(1, 1), [[1], [2]], [[0, 1], [1, 0]])


def test_exact_work_leaves_no_room():
    (right,) = tg.explain(Value(617) * 2)._scene().frames[0].right
    assert right == pytest.approx((1234, 1234), rel=1e-9)


def test_every_op_has_its_line_going_forward_and_back():
    assert set(glossary.LINES) == set(tg.ops.TABLE)
    cube = tg.Op("<cube>", lambda x: x**3, lambda out, x: (3 * x * x,))
    for op in (*tg.ops.TABLE.values(), cube):
        node = op(
            *[Value(0.0 if op.name == "take" else 0.5)]
            * (op.partials.__code__.co_argcount - 1 or 2)
        )
        frames = tg.explain(node)._scene().frames
        assert frames[0].about == frames[2].about == glossary.about(op)


@pytest.mark.filterwarnings("error")
def test_a_page_can_be_made_of_numbers_that_are_not_finite():
    model = nn.MLP(1, [1, 1], "relu", init=0)
    for weight in model.parameters():
        weight.data = 1e200
    with np.errstate(all="ignore"):
        walks = [tg.explain_network(model, [1e200], [0]), tg.explain(Value(0.0).sqrt() * math.inf)]
    assert all('"right": [null]' in walk.to_html() for walk in walks)


@pytest.mark.parametrize(
    ("notation", "slope", "sign"),
    [
        ("article", "f′(net) = 1 − out²", "Δw = −∂E_tot/∂w points downhill, so w ← w + η · Δw"),
        ("nielsen", "σ′(z) = 1 − a²", "∂C/∂w points uphill, so w ← w − η · ∂C/∂w"),
        ("ng", "g^[1]′(z) = 1 − a²", "dW = ∂J/∂W points uphill, so W ← W − α · dW"),
        ("bishop", "h′(a) = 1 − z²", "∂E/∂w points uphill, so w ← w − η · ∂E/∂w"),
        ("cs231n", "f′(scores) = 1 − hidden²", "dW = ∂L/∂W points uphill, so W ← W − step_size"),
        ("mitchell", "f′(net) = 1 − o²", "Δw = −η · ∂E_tot/∂w points downhill, so w ← w + Δw"),
        ("han", "f′(I) = 1 − O²", "Δw = −l · ∂E_tot/∂w points downhill, so w ← w + Δw"),
    ],
)
def test_the_conventions_and_the_summary_are_in_the_pages_notation(notation, slope, sign):
    model, X, D = nn.MLP(2, [2, 1], "tanh", seed=0), [[1, 2], [3, -4]], [[0], [1]]
    scene = tg.explain_network(model, X, D, notation=notation)._scene()
    is_mean = notation in ("nielsen", "ng", "cs231n")
    batch = tg.delta.batch(model, X, D, reduction="mean" if is_mean else "sum")
    conventions, summary = (to_text(" ".join(x)) for x in (scene.conventions, scene.summary))
    assert slope in conventions and sign in conventions
    top = max(np.concatenate([np.ravel(each) for each in batch.changes.values()]), key=abs)
    assert f"{batch.error:.4g}" in summary and f"goes {'up' if top > 0 else 'down'}" in summary
    first = top if notation == "article" else -top
    if notation in ("mitchell", "han"):  # these have a rate, and so end with the new weights
        weights = np.concatenate([np.ravel(each) for each in model.state_dict().values()])
        changes = np.concatenate([np.ravel(each) for each in batch.changes.values()])
        first = (weights + 0.5 * changes)[np.abs(changes).argmax()]
    assert scene.results[0].endswith(f"= {first:.4g}$")
