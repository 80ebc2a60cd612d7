"""What a teacher can choose: the blanks, the formulas, the variants, and how the sheet prints."""

import copy
import pickle
import re
import shutil
import subprocess

import networks
import numpy as np
import pandas as pd
import pytest

import tinygrad_edu as tg
from tinygrad_edu import Value, losses, nn
from tinygrad_edu.tutor import Exercise


def answers(exercise):
    return {blank.name: round(blank.value, exercise.decimals) for blank in exercise.blanks}


def of_kind(exercise, kind):
    return np.array([blank.value for blank in exercise.blanks if blank.kind == kind])


def weights(exercise):
    return [parameter.data for parameter in exercise.model.parameters()]


def graph(**options):
    x, y, z = Value(-2.0, label="x"), Value(5.0, label="y"), Value(-4.0, label="z")
    q = x + y
    q.label = "q"
    return Exercise.of_graph(q * z, **options)


def mitchell():
    model = nn.MLP(2, [1, 1], "sigmoid", "sigmoid")
    for parameter in model.parameters():
        parameter.data = 0.1
    options = {"notation": "mitchell", "momentum": 0.9, "batch_size": 1}
    return Exercise(model, [[1, 0], [0, 1]], [1, 0], 0.3, **options)


def test_only_what_is_asked_has_a_blank_and_counts():
    whole, part = (Exercise.random([2, 2, 1], 1, ask=ask) for ask in (None, ["delta", "OUT_h1"]))
    assert list(answers(part)) == ["out_h1", "delta_o1", "delta_h1", "delta_h2"]
    assert set(part.blanks) < set(whole.blanks)
    assert part.mark(answers(part)).score == 1
    assert part.mark(answers(part) | {"delta_h2": 0.5}).score == 0.75
    text = part.sheet().to_text()
    assert "On the way: net_o1 = w_o1,h1 · out_h1" in text and "New weights" not in text
    assert list(answers(graph(ask=["q", "dL_dx"]))) == ["q", "dL_dx"]


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"ask": ["deltas"]}, ValueError, "Is it 'delta'"),
        ({"ask": ["move"]}, ValueError, "The kinds are net, out"),
        ({"ask": []}, ValueError, "ask is empty"),
        ({"ask": [3]}, TypeError, "as text, not 3"),
        ({"formulas": "no"}, TypeError, "formulas must be True or False"),
        ({"inactive": 2}, ValueError, "1 at most"),
        ({"inactive": -1}, ValueError, "inactive must be at least 0"),
        ({"batch_size": 10**9}, ValueError, "too many"),
    ],
)
def test_a_bad_option_is_named(options, error, words):
    with pytest.raises(error, match=words):
        Exercise.random([2, 2, 1], 1, "relu", **options)


def test_without_formulas_a_sheet_says_what_is_wanted_but_not_how():
    options = {"batch_size": 2, "epochs": 2, "l2": 0.1, "reduction": "mean"}
    exercise = Exercise.random([2, 2, 1], 1, formulas=False, **options)
    assert all("=" not in step.rule and "←" not in step.rule for step in exercise.sheet().steps)
    text = exercise.sheet().to_text()
    for needed in ("E_p = ½", "the mean of", "λ/2", "Δw = −∂E_tot/∂w", "in turn: 1, 2; 1, 2"):
        assert needed in text
    assert "f′(net) =" not in text and "On the way" not in text
    assert "δ_k" not in text and "δ_k" in exercise.key().to_text()
    form = exercise.form().to_html()
    assert "On the way" not in form and ">Name: " not in form
    assert ">Name: " in exercise.sheet().to_html()


def test_without_formulas_a_graph_or_an_unusual_wiring_is_still_defined():
    text = graph(ask="gradient", formulas=False).sheet().to_text()
    assert "q = x + y, L = q · z" in text and "∂L/∂x = ___" in text and "Forward" not in text
    tied = Exercise(networks.tied(0, "tanh"), [1, 2, 3], [0, 1, 0], ask="change", formulas=False)
    assert tied.sheet().to_text().count("Wiring: net_") == 6


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize(
    "sizes, inactive, off",
    [([2, 2, 1], None, [1]), ([2, 1, 3, 1], None, [0, 1]), ([3, 4, 2], 2, [2])],
)
def test_so_many_relus_are_off(sizes, inactive, off, bias):
    for seed in range(3):
        exercise = Exercise.random(sizes, seed, "relu", inactive=inactive, bias=bias)
        dead = [b.place[0] for b in exercise.blanks if b.kind == "slope" and b.value == 0]
        assert [dead.count(layer) for layer in range(len(off))] == off
        assert any("bias" in key for key in exercise.model.state_dict()) == bias


@pytest.mark.parametrize("seed", range(4))
def test_a_student_who_ignores_relu_loses_marks(seed):
    exercise = Exercise.random([2, 2, 1], seed, "relu")
    linear = nn.MLP(2, [2, 1], "linear", "sigmoid")
    linear.load_state_dict(exercise.model.state_dict())
    work = dict.fromkeys(answers(exercise), 1.0) | answers(Exercise(linear, exercise.x, exercise.d))
    assert list(exercise.mark(work).marks.values()).count("wrong") >= 2


def test_a_seed_gives_the_same_numbers_in_every_release():
    found = [
        Exercise.random([2, 2, 1], "s1", "relu"),
        Exercise.random([2, 2, 1], 2, "relu", bias=False, batch_size=2),
        mitchell().vary("s1042"),
        Exercise.random([2, 2, 1], 3, "relu", "linear", 0.1, batch_size=2, epochs=2).vary(7),
    ]
    assert [(each.x, each.d, weights(each)) for each in found] == [
        ([-2.0, 1.2], [1.0], [0.4, 0.7, 0.3, 1.2, 1.2, -0.3, -1.1, -1.1, -0.4]),
        ([[0.8, 1.2], [-1.5, 1.2]], [[1.0], [0.0]], [0.6, 1.2, 0.2, -0.7, -0.6, 0.9]),
        ([[1, 0], [0, 1]], [1, 0], [0.9, -0.2, -0.3, -1.1, -0.1]),
        (
            [[-1.5, -1.0], [-0.5, 0.5]],
            [[1.5], [0.5]],
            [1.4, -0.6, 0.1, -1.4, 1.4, -0.1, -0.3, -0.4, 0.4],
        ),
    ]


@pytest.mark.parametrize("seed", [2, 6, 7, 12, 15, 16])
def test_any_network_varies_to_short_numbers_with_the_same_relus_off(seed):
    model, X, D, loss = networks.random_case(seed)
    exercise = Exercise(model, X[:2], D[:2], 0.3, loss, epochs=1 + seed % 2, momentum=0.5)
    before = weights(exercise)
    variant = exercise.vary(1001.0)
    assert variant.variant == "1001" and list(answers(variant)) == list(answers(exercise))
    assert weights(exercise) == before != weights(variant)
    assert all(round(x, 2) == x for x in [*weights(variant), *np.ravel(variant.x)])
    assert np.array_equal(of_kind(variant, "slope") == 0, of_kind(exercise, "slope") == 0)


class Branching(nn.Module):
    def __init__(self):
        self.first, self.last = nn.Layer(2, 3, "tanh", seed=0), nn.Layer(1, 1, "linear", seed=1)

    def forward(self, x):
        a, b, c = self.first(x)
        return self.last([tg.maximum(a if a.data > b.data else b, c)])


def test_the_same_side_of_a_maximum_wins_and_inputs_keep_their_names():
    exercise = Exercise(Branching(), pd.Series({"dose": 0.37, "age": 1.21}), 0.33)
    for seed in range(3):
        variant = exercise.vary(seed)
        assert list(variant.x.index) == ["dose", "age"] and variant.x["age"] != 1.21
        assert list(answers(variant)) == list(answers(exercise))
        assert np.array_equal(of_kind(variant, "delta") == 0, of_kind(exercise, "delta") == 0)


def test_pickles_copies_and_variants_keep_every_option():
    options = {"l2": 0.1, "reduction": "mean", "momentum": 0.5, "batch_size": 2, "epochs": 2}
    options |= {"ask": ("move",), "formulas": False}
    network = Exercise.random([2, 1], 1, loss=losses.log_loss, bias=False, **options).vary("b")
    assert {name: getattr(network, name) for name in options} == options
    for exercise in (network, graph(decimals=2, ask="gradient", formulas=False).vary("b")):
        for other in (pickle.loads(pickle.dumps(exercise)), copy.deepcopy(exercise)):
            assert (other.variant, other.blanks) == ("b", exercise.blanks)
            assert other.sheet().to_html() == exercise.sheet().to_html()


def test_a_weight_is_printed_as_it_was_given():
    model = nn.MLP(1, [1], init=0)
    model.layers[0].neurons[0].w[0].data = 1.255
    sheet = Exercise(model, [1], [0], decimals=2).sheet()
    for text in (sheet.to_html(), sheet.to_latex()):
        assert re.findall(r"1\.2\d*", text) == ["1.255"] * 2  # in the diagram, and in the givens


def test_a_2_3_2_network_prints_on_two_pages(show):
    page = show(Exercise.random([2, 3, 2], 1).sheet().to_html())
    assert "Name:" in page.inner_text("body")
    pdf = page.pdf(format="Letter", margin=dict.fromkeys(("top", "bottom", "left", "right"), "1cm"))
    assert len(re.findall(rb"/Type /Page\b", pdf)) == 2


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_a_2_3_2_network_takes_two_pages_of_latex(tmp_path):
    path = Exercise.random([2, 3, 2], 1).sheet().save(tmp_path / "sheet.tex")
    command = ["pdflatex", "-halt-on-error", path]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert b"(2 pages" in log.replace(b"\n", b"") and "Name:" in path.read_text("utf-8")


def test_a_table_that_is_not_from_pandas_varies_too():
    class Frame:
        """Like a Polars DataFrame, it is built from named columns, and has no `columns=`."""

        def __init__(self, data):
            self.columns, self._rows = list(data), np.array(list(data.values())).T

        def to_numpy(self):
            return self._rows

        def __iter__(self):
            return iter(self._rows)

        def __len__(self):
            return len(self._rows)

    model, rows = nn.MLP(2, [1], seed=0), [[0.5, 1.5], [2, 0.3]]
    varied = Exercise(model, Frame({"a": [0.5, 2], "b": [1.5, 0.3]}), [1, 0]).vary(1)
    assert varied.x.columns == ["a", "b"]
    assert varied.x.to_numpy().tolist() == Exercise(model, rows, [1, 0]).vary(1).x
