"""Worksheets: each line's arithmetic, several steps, and a teacher's own notation."""

import pickle
import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from networks import random_case

import tinygrad_edu as tg
from tinygrad_edu import delta, losses, nn
from tinygrad_edu.sheet.digits import value_of
from tinygrad_edu.sheet.expressions import Item
from tinygrad_edu.sheet.precision import Precision


def values(sheet, quantity):
    return [step.value for step in sheet.steps if step.quantity == quantity]


@pytest.mark.parametrize("seed", range(80))
def test_the_formula_for_one_number_gives_the_number_of_its_array(seed):
    model, X, D, loss = random_case(seed)
    notation = ["article", "ng", "cs231n", "han"][seed % 4]
    sheet = delta.worksheet(model, X[:2], D[:2], loss=loss, notation=notation, l2=seed % 2 / 10)
    for step in sheet.steps:
        found = value_of(
            step.formula, lambda x, s=step: s.lines.number_of(x) if isinstance(x, Item) else x
        )
        assert found == pytest.approx(step.value, rel=1e-8, abs=1e-12), step


@pytest.mark.parametrize("digits", [2, 4, 6])
@pytest.mark.parametrize("seed", range(4))
def test_each_line_works_out_from_its_printed_numbers(seed, digits):
    model = nn.MLP(2, [3, 1], "sigmoid", "sigmoid", seed=seed)
    model.layers[1].neurons[0].b.data = 12.0  # so that 1 − out is tiny
    options = {"digits": digits, "momentum": 0.9, "epochs": 2}
    names = {"f": lambda z: 1 / (1 + np.exp(-z))}
    names["slope"] = lambda z: names["f"](z) * names["f"](-z)
    steps = delta.worksheet(model, [0.35, -1.5], 1, **options).steps
    for step in (step for step in steps if step.working):
        typed = step.working.replace("f′", "slope").replace("^{2}", "**2").replace("½", "0.5")
        found = eval(typed.translate(str.maketrans("−·", "-*")), names)
        last_digit = 10.0 ** (np.floor(np.log10(abs(step.value) or 1)) - digits + 1)
        is_small = "e" in step.result
        assert abs(found - float(step.result)) <= 0.501 * (
            last_digit if is_small else max(last_digit, 10.0**-digits)
        ), step


def test_mitchells_exercise_4_7():
    model = nn.MLP(2, [1, 1], "sigmoid", "sigmoid")
    for parameter in model.parameters():
        parameter.data = 0.1
    options = {"momentum": 0.9, "batch_size": 1, "notation": "mitchell"}
    sheet = delta.worksheet(model, [[1, 0], [0, 1]], [1, 0], 0.3, **options)
    assert values(sheet, "weight")[-3:] == pytest.approx([0.11347, 0.10162, 0.09880], abs=5e-6)
    assert values(sheet, "bias")[-2:] == pytest.approx([0.12452, 0.10042], abs=5e-6)
    text = sheet.to_text()
    assert "Δw_o1,h1(2) = η · δ_o1 · o_h1 + α · Δw_o1,h1(1)" in text and "w_o1,0" in text


def test_han_and_kambers_letters():
    text = str(delta.worksheet(nn.MLP(1, [1], output="sigmoid"), [1], 1, notation="han"))
    for line in (
        "I_o1 = w_i1,o1 · O_i1 + θ_o1",
        "Δw_i1,o1 = l · Err_o1 · O_i1",
        "Δθ_o1 = l · Err_o1",
    ):
        assert line in text


@pytest.mark.parametrize(("notation", "share"), [("ng", 0.5), ("nielsen", 0.5), ("bishop", 1)])
def test_the_reduction_is_the_courses_own(notation, share):
    model, X, D = nn.MLP(1, [1], init=0), [[1], [2]], [1, 1]
    assert values(delta.worksheet(model, X, D, notation=notation), "dw") == [-3 * share]
    assert values(delta.worksheet(model, X, D, notation=notation, reduction="sum"), "dw") == [-3]


def test_rows_with_a_feature_that_the_model_builds():
    class Featured(nn.Module):
        def __init__(self):
            self.net = nn.MLP(3, [2, 1], seed=0)

        def forward(self, x):
            return self.net([x[0], x[1], x[0] * x[1]])

    model, X, D = Featured(), [[1, 2], [3, -1], [0.5, 0.5]], [0, 1, 1]
    sheet = delta.worksheet(model, X, D)
    sum(losses.squared_error(model(x), d) for x, d in zip(X, D)).backward()
    found = sorted(values(sheet, "dw") + values(sheet, "db"))
    assert found == pytest.approx(sorted(-p.grad for p in model.parameters()))


def test_a_function_as_activation():
    model = nn.MLP(1, [2, 1], activation=tg.sin, seed=0)
    sheet = delta.worksheet(model, [0.7], 1)
    losses.squared_error(model([0.7]), 1).backward()
    assert sorted(values(sheet, "dw") + values(sheet, "db")) == pytest.approx(
        sorted(-p.grad for p in model.parameters())
    )


@pytest.mark.parametrize("form", ["units", "matrix"])
def test_a_recurrent_net_has_cs231ns_own_letters(form):
    model, x = nn.RNN(1, 2, seed=1), [[0.5], [1.0]]
    text = str(delta.worksheet(model, x, [[0, 1], [1, 0]], notation="cs231n", form=form))
    assert all(word in text for word in ("Wx", "Wh", "h(2)", "dWh"))
    assert not re.search("scores|hidden|W1", text)


def test_a_teachers_notation_changes_letters_sign_and_order():
    ours = delta.Notation("bishop", net="s", delta="e", sign=1, order="from-to", rate="γ")
    sheet = delta.worksheet(nn.MLP(2, [1], init=0), [2, 5], 3, notation=ours)
    assert values(sheet, "delta") == [3] and values(sheet, "dw") == [6, 15]
    assert "Δw^(1)_21 = e^(1)_1 · x_2" in str(sheet) and "s^(1)_1" in str(sheet)
    again = delta.Notation(ours, sign=-1)
    assert values(delta.worksheet(nn.MLP(2, [1], init=0), [2, 5], 3, notation=again), "dw") == [
        -6,
        -15,
    ]


@pytest.mark.parametrize("word", ["<b>&", "a_b^c", "$x$", "\\input{x}", "@l{0}", "Δ'%#"])
def test_a_teachers_words_stay_text(word):
    sheet = delta.worksheet(nn.MLP(1, [1, 1]), [1], 1, notation=delta.Notation(net=word))
    assert f"{word}_h1 = " in sheet.to_text() and "\\input{" not in sheet.to_latex()
    formulas = re.findall("<math.*?</math>", sheet.to_html(), re.DOTALL)
    assert any(word in "".join(ET.fromstring(formula).itertext()) for formula in formulas)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"like": "goodfellow"}, "unknown notation"),
        ({"sign": 0}, "sign must be"),
        ({"order": "ij"}, "order must be"),
        ({"net": ""}, "net must be a letter"),
        ({"net": "d"}, "net and target would share the letter 'd'"),
        ({"net": "y", "out": "y"}, "net and out would share the letter 'y'"),
        ({"activation": "g"}, "has no 'activation'"),
    ],
)
def test_a_notation_that_cannot_work_is_refused(changes, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        delta.Notation(**changes)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [(4, {"epochs": 10**9}, "steps"), (100_000, {}, "too many"), (4, {"momentum": -1}, "momentum")],
)
def test_work_that_nobody_could_do_is_refused(rows, options, cause):
    with pytest.raises(ValueError, match=cause):
        delta.worksheet(nn.MLP(2, [2, 1]), np.ones((rows, 2)), np.ones(rows), **options)


@pytest.mark.parametrize("shape", [(2, 1), (1, 2)])
def test_a_courses_biases_load_as_it_keeps_them(shape):
    model = nn.MLP(1, [2])
    model.load_state_dict(
        {"layers.0.weight": [[1], [2]], "layers.0.bias": np.reshape([3, 4], shape)}
    )
    assert model.state_dict()["layers.0.bias"].tolist() == [3, 4]


@pytest.mark.parametrize("form", ["units", "matrix"])
def test_a_worksheet_can_be_pickled(form):
    sheet = delta.worksheet(nn.MLP(1, [1], init=0), [2], 3, form=form)
    again = pickle.loads(pickle.dumps(sheet))
    assert again.to_html() == sheet.to_html() and values(again, "dw") == [6]


def test_a_teachers_v_is_not_the_move_too():
    ours = delta.Notation(weight="v")
    assert "v ← v + move" in str(
        delta.worksheet(nn.MLP(1, [1]), [1], 1, momentum=0.5, notation=ours)
    )


def test_weight_decay_stands_outside_the_sum_over_patterns():
    text = str(delta.worksheet(nn.MLP(1, [1]), [[1], [2]], [1, 0], l2=0.1))
    assert "Δw_o1,i1 = (Σ_p δ_o1 · out_i1) − λ · w_o1,i1" in text


@pytest.mark.parametrize(
    ("output", "loss"), [("sigmoid", losses.log_loss), ("linear", losses.binary_cross_entropy)]
)
def test_the_error_is_exact_where_a_later_step_saturates(output, loss):
    model = nn.MLP(1, [1], output=output, init=0)
    sheet = delta.worksheet(model, [[10], [10]], [1, 0], lr=2, batch_size=1, loss=loss)
    assert values(sheet, "error") == pytest.approx([np.log(2), 101])


class Switching(nn.Module):
    """It takes the weight `a` while that is above 0, and then `b`. It counts its forward passes."""

    def __init__(self):
        self.a, self.b, self.passes = tg.Value(0.5), tg.Value(2.0), 0

    def forward(self, x):
        self.passes += 1
        return (self.a if self.a > 0 else self.b) * x[0]


def test_a_model_that_looks_at_its_weights_is_read_again_at_each_step():
    sheet = delta.worksheet(Switching(), [1], [-1], lr=0.25, epochs=4)
    # With the target −1, a goes from 0.5 to 0.125 and to −0.15625. Then b goes from 2 to 1.25.
    assert values(sheet, "out") == [0.5, 0.125, 2, 1.25]


@pytest.mark.parametrize("explain", [delta.worksheet, tg.explain_network])
def test_too_much_work_is_refused_before_each_pattern_is_read(explain):
    model = Switching()
    with pytest.raises(ValueError, match="too many"):
        explain(model, np.ones((300, 1)), np.ones(300), epochs=1000)
    assert model.passes < 10


def test_a_number_that_rounds_to_0_has_no_sign():
    assert [Precision(places, is_decimals=True).text(-0.004) for places in (0, 2)] == ["0", "0"]
