"""Exercises on any graph: the published ones, the paper, the variants and the mistakes."""

import math
import pickle
import re
import shutil
import subprocess

import numpy as np
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, ops
from tinygrad_edu.core.graph import all_nodes
from tinygrad_edu.judge.graph_mistakes import GRAPH_MISTAKES, mistaken_sheets
from tinygrad_edu.sheet.evaluation import evaluate
from tinygrad_edu.sheet.graph import GraphSheet
from tinygrad_edu.tutor import Exercise
from tinygrad_edu.tutor.homework.exercise import questions_of
from tinygrad_edu.tutor.homework.variants.varied_graph import varied_graph


def leaves(**numbers):
    return [Value(number, name) for name, number in numbers.items()]


def named(label, node):
    node.label = label
    return node


def answers_to(exercise):
    return {blank.name: round(blank.value, exercise.decimals) for blank in exercise.blanks}


def givens_of(output):
    return {x.label: x.data for x in all_nodes(output) if x.op is None and not x.is_constant}


def with_everything():
    """It has a product, a maximum, a relu that is off, a log, a minus, and shared nodes."""
    x, y, z = leaves(x=1.5, y=2.5, z=-0.7)
    p, m = named("p", x * y), named("m", tg.maximum(x, z))
    g, r = named("g", p.log()), named("r", z.relu())
    return named("s", named("d", g - m) + r) * y


def test_cs231n_sum_times_z():
    x, y, z = leaves(x=-2, y=5, z=-4)
    exercise = Exercise.of_graph(named("f", named("q", x + y) * z))
    published = {"q": 3, "f": -12, "df_dq": -4, "df_dx": -4, "df_dy": -4, "df_dz": 3}
    assert answers_to(exercise) == published and exercise.mark(published).score == 1
    assert [(blank.kind, blank.place) for blank in exercise.blanks] == [
        *[("value", (name,)) for name in "qf"],
        *[("gradient", (name,)) for name in "qxyz"],
    ]


@pytest.mark.parametrize("sigmoid", [tg.sigmoid, lambda net: 1 / (1 + tg.exp(-net))])
def test_cs231n_sigmoid_neuron(sigmoid):
    w0, w1, w2, x0, x1 = leaves(w0=2, w1=-3, w2=-3, x0=-1, x1=-2)
    published = {"L": 0.73, "dL_dw0": -0.20, "dL_dw1": -0.39, "dL_dw2": 0.20}
    published |= {"dL_dx0": 0.39, "dL_dx1": -0.59}
    exercise = Exercise.of_graph(sigmoid(w0 * x0 + w1 * x1 + w2), 2, ask=list(published))
    assert answers_to(exercise) == published and exercise.mark(published).score == 1


def test_ng_three_times_a_plus_bc():
    a, b, c = leaves(a=5, b=3, c=2)
    published = {"J": 33, "dJ_da": 3, "dJ_db": 6, "dJ_dc": 9}
    exercise = Exercise.of_graph(named("J", 3 * (a + b * c)), ask=list(published))
    assert answers_to(exercise) == published and exercise.mark(published).score == 1


@pytest.mark.parametrize("name", sorted(set(ops.TABLE) - {"known_log", "take", "power"}))
def test_the_answers_are_the_engines_for_every_op(name):
    op = ops.TABLE[name]
    inputs = leaves(a=0.7, b=1.3, c=0.4, d=2.1)[: op.partials.__code__.co_argcount - 1 or 4]
    output = op(*inputs) * inputs[0]
    exercise = Exercise.of_graph(output)
    output.backward()
    found = {blank.name: blank.value for blank in exercise.blanks}
    assert [found[f"dL_d{x.label}"] for x in inputs] == pytest.approx([x.grad for x in inputs])
    assert found["L"] == pytest.approx(output.data)
    assert (
        f"= {questions_of(exercise).solutions.precision.text(output.data)}"
        in exercise.key().to_text()
    )


def test_a_loss_shows_a_plain_log_and_keeps_the_names_of_explain():
    output = losses.log_loss([Value(0.3, "z").sigmoid()], [1])
    assert any(node.op is ops.known_log for node in all_nodes(output))
    exercise = Exercise.of_graph(output)
    assert "softplus" not in exercise.key().to_text()
    sheet = GraphSheet(output)
    by_name = {name[1:-1]: node.data for node, name in sheet.names.items()}
    for blank in (blank for blank in exercise.blanks if blank.kind == "value"):
        assert blank.value == pytest.approx(by_name[blank.place[0]])


@pytest.mark.parametrize("formulas", [True, False])
def test_the_sheet_has_a_picture_and_no_answer_in_any_format(formulas):
    x, y = leaves(x=1.37, y=2.91)
    exercise = Exercise.of_graph((x * y).sin() * (x / y).exp(), formulas=formulas)
    for form in ("to_text", "to_markdown", "to_latex", "to_html"):
        sheet, key = (getattr(each, form)() for each in (exercise.sheet(), exercise.key()))
        for blank in exercise.blanks:
            digits = f"{abs(blank.value):.4f}".rstrip("0")
            assert digits in key and digits[:5] not in sheet
    assert "<svg" in exercise.sheet().to_html() and "{picture}" in exercise.sheet().to_latex()
    assert "sin(v1)" in exercise.sheet().to_text()


def test_the_exercise_and_the_teachers_graph_leave_each_other_alone():
    x, y = leaves(x=2, y=3)
    output, x.grad = x * y + x, 7.0
    exercise = Exercise.of_graph(output)
    before = answers_to(exercise), answers_to(exercise.vary(1))
    assert (x.data, x.grad, y.grad, output.grad, output.label) == (2, 7, 0, 0, "")
    x.data, y.label = 9.0, "other"
    assert (answers_to(exercise), answers_to(exercise.vary(1))) == before
    assert "x = 2, y = 3" in exercise.key().to_text()
    assert answers_to(pickle.loads(pickle.dumps(exercise))) == before[0]


def test_any_labels_give_distinct_names_and_stay_text(tmp_path):
    labels = ["x", "x", "X", "θ₁", "вес", "<b>$&_{", "dL_dx", "%"]
    inputs = [Value(i + 2, label) for i, label in enumerate(labels)]
    exercise = Exercise.of_graph(named("x", tg.total(inputs)) * 2)
    names = [blank.name.lower() for blank in exercise.blanks]
    assert len(set(names)) == len(names) == 11 and "dl_dtheta1" in names
    assert all(re.fullmatch(r"[a-z0-9_]+", name) for name in names)
    assert len({(blank.kind, blank.place) for blank in exercise.blanks}) == 11
    assert "<b>" not in exercise.key().to_html()
    assert exercise.mark(answers_to(exercise)).score == 1
    if shutil.which("pdflatex"):
        exercise.key().save(tmp_path / "key.tex")
        command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "key.tex"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


def stale():
    output = (x := Value(2, "x")) * x
    x.data = 3.0
    return output


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Value(2), "is a leaf"),
        (lambda: [Value(2) * 2], "needs one Value"),
        (lambda: tg.total([Value(i) for i in range(100)]), "101 nodes are too many"),
        (lambda: Value(math.inf, "x") * 2, "x is inf"),
        (lambda: Value(0, "x").sqrt(), "∂L/∂x is inf"),
        (lambda: Value(40, "x").exp(), "too large to give to 4 decimals"),
        (stale, "has changed"),
    ],
)
def test_refusals(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Exercise.of_graph(build())


def test_a_wrong_number_outside_a_users_ops_domain_is_just_wrong():
    root = ops.Op("root", math.sqrt, lambda out, x: (1 / (2 * out),))
    exercise = Exercise.of_graph(root(Value(2, "x") * 3))
    marks = exercise.mark({**answers_to(exercise), "v1": -6}).marks
    assert [name for name, mark in marks.items() if mark != "right"] == ["v1"]


def test_variants_go_the_same_way_at_each_kink_with_short_numbers():
    original, seen = with_everything(), set()
    for seed in range(60):
        variant = varied_graph(original, str(seed), 4)
        x, z, y = (givens_of(variant)[name] for name in "xzy")
        assert variant.data == pytest.approx((math.log(x * y) - x) * y) and z < 0
        assert all(round(number, 2) == number for number in (x, y, z))
        seen.add((x, y, z))
    assert len(seen) > 55


def test_variants_keep_constants_domains_close_contests_and_indices():
    a, b, i = leaves(a=2.1, b=2, i=1)
    original = 3 * (a - b).log() + tg.maximum(b, 1.9) + ops.take(a, b, i)
    for seed in range(30):
        variant = varied_graph(original, str(seed), 4)
        a, b, i = (givens_of(variant)[name] for name in "abi")
        assert a > b > 1.9 and i == 1
        assert variant.data == pytest.approx(3 * math.log(a - b) + 2 * b)


def test_a_graph_that_cannot_vary_says_so():
    with pytest.raises(ValueError, match="no other numbers"):
        Exercise.of_graph(Value(0, "x").relu()).vary(1)


def test_a_seed_gives_the_same_variant_in_every_release():
    exercise = Exercise.of_graph(with_everything())
    found = {
        seed: givens_of(questions_of(exercise.vary(seed)).output) for seed in ("s1001", "Zoë", 7)
    }
    assert found == {
        "s1001": {"x": 0.9, "y": 2.1, "z": -0.73},
        "Zoë": {"x": 1.9, "y": 1.5, "z": -0.6},
        7: {"x": 1.2, "y": 2.0, "z": -0.47},
    }


# Each is worked by hand from with_everything(), where s = log(3.75) − 1.5 = −0.1782.
BY_HAND = {
    "missing_chain": dict(dd=1, dr=1, dg=1, dm=-1, dp=0.2667, dx=3.5, dy=1.3218),
    "own_operand": dict(ds=-0.1782, dd=-0.1782, dr=-0.1782, dg=-0.1782, dm=0.1782)
    | dict(dp=-0.0475, dx=0.107, dy=2.3812),
    "wrong_branch": dict(dx=1.6667, dz=0.0),
    "overwritten_gradient": dict(dx=1.6667, dy=1.0),
    "log_base": dict(g=0.574, d=-0.926, s=-0.926, L=-2.3149, dy=0.074),
    "sign": dict(dm=2.5, dx=4.1667),
}


@pytest.mark.parametrize("cause", GRAPH_MISTAKES)
def test_each_mistake_gives_the_numbers_worked_by_hand_and_is_named(cause):
    exercise = Exercise.of_graph(with_everything())
    changed = {re.sub(r"^d(?=.)", "dL_d", name): x for name, x in BY_HAND[cause].items()}
    answers = answers_to(exercise) | changed
    numbers = evaluate(mistaken_sheets(questions_of(exercise).solutions.sheet)[cause])
    assert np.allclose(
        questions_of(exercise).solutions.as_answers(numbers), list(answers.values()), atol=1e-4
    )
    marks = exercise.mark(answers)
    assert marks.causes == [cause] and marks.score < 1


def test_a_slip_or_an_answer_that_fits_two_mistakes_names_no_cause():
    exercise = Exercise.of_graph(with_everything())
    assert exercise.mark(answers_to(exercise) | {"dL_dx": 0.4321}).causes == []
    # The right answer is −1. Both a lost minus and a missing chain rule would give 1.
    exercise = Exercise.of_graph(-(Value(2, "x") + 5), ask=["dL_dx"])
    assert exercise.mark({"dL_dx": 1}).causes == []


def test_without_formulas_the_sheet_defines_the_graph_but_hints_at_no_slope():
    exercise = Exercise.of_graph(with_everything(), formulas=False)
    sheet, key = exercise.sheet().to_text(), exercise.key().to_text()
    assert "m = maximum(x, z)" in sheet and "natural logarithm" in sheet
    assert "wins" not in sheet and "wins(s, t) is 1" in key


def test_a_users_slope_that_has_no_formula_is_named_after_its_op():
    wave = ops.Op("wave", math.sin, lambda out, x: (math.cos(x),))
    key = Exercise.of_graph(wave(Value(6, "x"))).key().to_text()
    assert "∂L/∂x = ∂L/∂L · ∂wave/∂x = 1 · 0.9602" in key
